"""Gradient boosting of shallow trees on binned columns, stripped to what ranking needs."""

import numpy as np

from deap_fs._runtime.jit import helper, kernel

N_BINS = 32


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
    (n_directions, n_rows), n_leaves = data[0].shape, 1 << settings[0]
    trained = np.flatnonzero(data[1]).astype(np.uint32)
    # The rows of `steps` hold the negative gradients of the training rows, and last the Hessians.
    steps, sums, totals = (
        np.empty((n_directions + 1, n)) for n in (len(trained), N_BINS * n_leaves, n_leaves)
    )
    by_row = trained, steps, np.empty(n_rows, np.uint32), np.empty(len(trained), np.uint32)
    by_node = (
        sums,
        totals,
        np.empty_like(totals),
        np.empty(n_leaves),
        np.empty((n_leaves, 2), np.intp),
    )
    _boost(
        bins, allowed, data, settings, (by_row, by_node, np.empty(n_directions + 1)), outputs, gains
    )


@kernel
def _boost(
    bins: np.ndarray,
    allowed: np.ndarray,
    data: tuple,
    settings: tuple,
    room: tuple,
    outputs: np.ndarray,
    gains: np.ndarray,
) -> None:
    target, weights, is_logistic = data
    depth, rate, least_weight = settings
    (trained, steps, nodes, cells), (sums, totals, lefts, best, splits), left = room
    n_directions, n_rows = target.shape
    for columns in allowed:
        for direction in range(n_directions):
            for i, row in enumerate(trained):
                output = outputs[direction, row]
                output = 1 / (1 + np.exp(-output)) if is_logistic else output
                steps[direction, i] = weights[row] * (target[direction, row] - output)
                steps[-1, i] = weights[row] * (output * (1 - output) if is_logistic else 1.0)
        for k in range(n_directions + 1):
            whole = 0.0
            for step in steps[k]:
                whole += step
            totals[k, 0] = whole
        least = least_weight * (totals[-1, 0] / len(trained))
        for i in range(n_rows):
            nodes[i] = 0
        for level in range(depth):
            n_nodes = 1 << level
            for i, row in enumerate(trained):
                cells[i] = nodes[row] * N_BINS
            for node in range(n_nodes):
                best[node], splits[node, 0], splits[node, 1] = 1e-12, 0, N_BINS
                for k in range(n_directions + 1):
                    lefts[k, node] = totals[k, node]
            for column in columns:
                _clear(sums, n_nodes * N_BINS)
                _add_up(bins[column], trained, cells, steps, sums)
                for node in range(n_nodes):
                    gain, cut = _best_cut(sums, node, totals, least, left)
                    if gain > best[node]:
                        best[node], splits[node, 0], splits[node, 1] = gain, column, cut
                        for k in range(n_directions + 1):
                            lefts[k, node] = 0.0
                            for cell in range(node * N_BINS, node * N_BINS + cut + 1):
                                lefts[k, node] += sums[k, cell]
            for node in range(n_nodes - 1, -1, -1):  # Children take the places of later nodes.
                gains[splits[node, 0]] += best[node] if splits[node, 1] < N_BINS else 0.0
                for k in range(n_directions + 1):
                    totals[k, 2 * node + 1] = totals[k, node] - lefts[k, node]
                    totals[k, 2 * node] = lefts[k, node]
            for i in range(n_rows):
                node = nodes[i]
                nodes[i] = 2 * node + (bins[np.uintp(splits[node, 0]), i] > splits[node, 1])
        for direction in range(n_directions):
            for node in range(1 << depth):
                best[node] = rate * totals[direction, node] / (totals[-1, node] + least / 10)
            for i in range(n_rows):
                outputs[direction, i] += best[nodes[i]]


@helper
def _clear(table: np.ndarray, width: int) -> None:
    for k in range(len(table)):
        for i in range(width):
            table[k, i] = 0.0


@helper
def _add_up(
    bins: np.ndarray, trained: np.ndarray, cells: np.ndarray, steps: np.ndarray, sums: np.ndarray
) -> None:
    """Sum the gradients and the Hessians by node and bin."""
    for i in range(len(trained)):
        cell, first, second = np.uintp(cells[i] + bins[trained[i]]), steps[0, i], steps[1, i]
        sums[0, cell] += first
        sums[1, cell] += second
    for k in range(2, len(steps)):
        for i in range(len(trained)):
            sums[k, cells[i] + bins[trained[i]]] += steps[k, i]


@helper
def _best_cut(
    sums: np.ndarray, node: int, totals: np.ndarray, least: float, left: np.ndarray
) -> tuple[float, int]:
    """Return the gain of a node's best cut that leaves each side a Hessian of ``least``."""
    last, best, cut = len(left) - 1, 0.0, 0
    whole = totals[last, node]
    for k in range(last + 1):
        left[k] = 0.0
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
                gap = left[k] * whole - totals[k, node] * left[last]
                squares += gap * gap
            gain = squares / (left[last] * (whole - left[last]) * whole)
            if gain > best:
                best, cut = gain, place
    return best, cut
