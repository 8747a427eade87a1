"""Gradient boosting of shallow trees on binned columns, stripped to what ranking needs."""

import numpy as np

from deap_fs._runtime.jit import kernel

N_BINS = 32


@kernel
def boost(
    bins: np.ndarray,
    allowed: np.ndarray,
    data: tuple,
    settings: tuple,
    outputs: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add trees to ``outputs[direction, row]``, and what their splits gain to ``gains[column]``.

    Tree t splits on the rows ``allowed[t]`` of ``bins``. Rows of weight 0 are only predicted.
    With ``is_logistic``, the target is 0 or 1 and the outputs are log odds.
    """
    target, weights, is_logistic = data
    depth, rate, least_weight = settings
    n_directions, n_rows = target.shape
    trained = np.flatnonzero(weights).astype(np.uint32)
    # The rows of `steps` hold the negative gradients of the training rows, and last the Hessians.
    steps = np.empty((n_directions + 1, len(trained)))
    sums = np.empty((n_directions + 1, N_BINS << depth))
    totals, left = np.empty((n_directions + 1, 1 << depth)), np.empty(n_directions + 1)
    nodes, cells = np.empty(n_rows, np.uint32), np.empty(len(trained), np.uint32)
    best, splits = np.empty(1 << depth), np.empty((1 << depth, 2), np.intp)
    for columns in allowed:
        for direction in range(n_directions):
            for i, row in enumerate(trained):
                output = outputs[direction, row]
                output = 1 / (1 + np.exp(-output)) if is_logistic else output
                steps[direction, i] = weights[row] * (target[direction, row] - output)
                steps[-1, i] = weights[row] * (output * (1 - output) if is_logistic else 1.0)
        least = least_weight * steps[-1].mean()
        nodes[:] = 0
        for level in range(depth + 1):
            n_nodes = 1 << level
            totals[:, :n_nodes] = 0.0
            for k in range(n_directions + 1):
                for i, row in enumerate(trained):
                    totals[k, nodes[row]] += steps[k, i]
            if level == depth:
                break
            for i, row in enumerate(trained):
                cells[i] = nodes[row] * N_BINS
            best[:], splits[:, 0], splits[:, 1] = 1e-12, 0, N_BINS
            for column in columns:
                sums[:, : n_nodes * N_BINS] = 0.0
                _add_up(bins[column], trained, cells, steps, sums)
                for node in range(n_nodes):
                    gain, cut = _best_cut(sums, node, totals, least, left)
                    if gain > best[node]:
                        best[node], splits[node, 0], splits[node, 1] = gain, column, cut
            for node in range(n_nodes):
                gains[splits[node, 0]] += best[node] if splits[node, 1] < N_BINS else 0.0
            for i in range(n_rows):
                node = nodes[i]
                nodes[i] = 2 * node + (bins[splits[node, 0], i] > splits[node, 1])
        for direction in range(n_directions):
            for node in range(1 << depth):
                best[node] = rate * totals[direction, node] / (totals[-1, node] + least / 10)
            for i in range(n_rows):
                outputs[direction, i] += best[nodes[i]]


@kernel
def _add_up(
    bins: np.ndarray, trained: np.ndarray, cells: np.ndarray, steps: np.ndarray, sums: np.ndarray
) -> None:
    """Sum the gradients and the Hessians by node and bin."""
    for i in range(len(trained)):
        cell = cells[i] + bins[trained[i]]
        sums[0, cell] += steps[0, i]
        sums[1, cell] += steps[1, i]
    for k in range(2, len(steps)):
        for i in range(len(trained)):
            sums[k, cells[i] + bins[trained[i]]] += steps[k, i]


@kernel
def _best_cut(
    sums: np.ndarray, node: int, totals: np.ndarray, least: float, left: np.ndarray
) -> tuple[float, int]:
    """Return the gain of a node's best cut that leaves each side a Hessian of ``least``."""
    last, best, cut = len(left) - 1, 0.0, 0
    whole, left[:] = totals[last, node], 0.0
    for place in range(N_BINS - 1):
        cell = node * N_BINS + place
        if sums[last, cell] == 0:
            continue
        for k in range(last + 1):
            left[k] += sums[k, cell]
        if whole - left[last] < least:
            break
        if left[last] >= least:
            squares = 0.0
            for k in range(last):
                squares += (left[k] * whole - totals[k, node] * left[last]) ** 2
            gain = squares / (left[last] * (whole - left[last]) * whole)
            if gain > best:
                best, cut = gain, place
    return best, cut
