"""ReliefF (Kononenko 1994) and RReliefF (Robnik-Šikonja and Kononenko 1997), for regression."""

from functools import partial

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.threads import share_out, thread_count
from deap_fs.data import Dataset, representative_rows
from deap_fs.ranking._raw_columns import distance_blocks

# The time grows with the square of the rows, and more than these barely change the ranking.
_MAX_ROWS = 3000
# Past about a second of work, only some of the rows look for their neighbours, but at least 200.
_MAX_OPERATIONS = 5 * 10**9
_MIN_INSTANCES = 200
# Such operations per second on an ordinary core.
_PER_SECOND = 3e9

Pairs = tuple[np.ndarray, np.ndarray]


def relief_weights(data: Dataset, k: int = 10, n_jobs: int | None = None) -> np.ndarray:
    """Return each column's weight: a signed sum of its differences between neighbouring rows."""
    classification = data.classification
    rows = representative_rows(data.target, classification, _MAX_ROWS)
    target = data.target[rows]
    affordable = max(_MIN_INSTANCES, _MAX_OPERATIONS // (len(rows) * data.n_columns))
    instances = representative_rows(target, classification, affordable)
    n_threads = thread_count(n_jobs)

    distances = np.zeros((len(instances), len(rows)))
    for block, _ in distance_blocks(data, rows):
        work = partial(_add_manhattan, block, instances, distances)
        share_out(work, len(instances), n_threads, distances.size * len(block) / _PER_SECOND)
    if len(instances) == len(rows):
        distances += distances.T
    distances[np.arange(len(instances)), instances] = np.inf
    pairs = _class_pairs if classification else _regression_pairs
    neighbours, signs = pairs(distances, target[instances], target, k)

    weights = np.zeros(data.n_columns)
    for block, columns in distance_blocks(data, rows):
        by_row, sums = np.ascontiguousarray(block.T), np.zeros(len(block))
        work = partial(_add_differences, by_row, instances, neighbours, signs, sums)
        share_out(work, len(block), n_threads)
        np.add.at(weights, columns, sums)
    return weights


def _nearest(distances: np.ndarray, k: int) -> Pairs:
    """Return each row's nearest columns, and which of those are not the row itself."""
    k = min(k, distances.shape[1])
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    return nearest, np.isfinite(np.take_along_axis(distances, nearest, axis=1))


def _class_pairs(distances: np.ndarray, own: np.ndarray, labels: np.ndarray, k: int) -> Pairs:
    shares = np.bincount(labels) / len(labels)
    neighbours, signs = [], []
    for label in np.flatnonzero(shares):
        members = np.flatnonzero(labels == label)
        nearest, real = _nearest(distances[:, members], k)
        sign = np.where(own == label, -1.0, shares[label] / (1 - shares[own]))
        neighbours.append(members[nearest])
        signs.append(real * (sign / np.maximum(real.sum(axis=1), 1) / len(own))[:, None])
    return np.hstack(neighbours), np.hstack(signs)


def _regression_pairs(distances: np.ndarray, own: np.ndarray, values: np.ndarray, k: int) -> Pairs:
    nearest, real = _nearest(distances, k)
    unlike = real * np.abs(values[nearest] - own[:, None]) / (np.ptp(values) or 1.0)
    alike = real - unlike
    return np.ascontiguousarray(nearest), unlike / (unlike.sum() or 1) - alike / (alike.sum() or 1)


@kernel
def _add_manhattan(
    block: np.ndarray, instances: np.ndarray, distances: np.ndarray, start: int, stop: int
) -> None:
    """Add each instance's distances to all rows or, if all are instances, to the earlier ones."""
    n = len(instances)
    for first in range(0, len(block), 32):  # These columns stay in the cache.
        last = min(first + 32, len(block))
        for turn in range(start, stop):
            i = n - 1 - turn // 2 if turn % 2 else turn // 2  # Threads then get equal work.
            row, total = instances[i], distances[i, : i if n == block.shape[1] else block.shape[1]]
            for column in range(first, last - 1, 2):
                a, b = block[column], block[column + 1]
                own_a, own_b = a[row], b[row]
                for j in range(len(total)):
                    total[j] += abs(a[j] - own_a) + abs(b[j] - own_b)
            if (last - first) % 2:
                for j in range(len(total)):
                    total[j] += abs(block[last - 1, j] - block[last - 1, row])


@kernel
def _add_differences(
    by_row: np.ndarray,
    instances: np.ndarray,
    neighbours: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> None:
    total = weights[start:stop]
    for i in range(len(instances)):
        own = by_row[instances[i], start:stop]
        for place in range(neighbours.shape[1]):
            other, sign = by_row[neighbours[i, place], start:stop], signs[i, place]
            for column in range(len(total)):
                total[column] += sign * abs(own[column] - other[column])
