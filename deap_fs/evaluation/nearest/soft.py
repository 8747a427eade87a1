"""A kernel for soft neighbours: what each of many columns would do if it joined a subset."""

import numpy as np

from deap_fs.evaluation.nearest.lanes import LANES, higher, load, lower, plus_square, splat, store
from deap_fs.jit import kernel

# What the kernel reports for each block of columns, query and lane.
WEIGHT, WEIGHTED_VALUE, NEAR_ALIKE, NEAR_UNLIKE = range(4)
N_NEAR = 3


@kernel
def add_squared_distances(columns: np.ndarray, queries: np.ndarray, distances: np.ndarray) -> None:
    """Add the distance from each query to each row."""
    for i in range(len(queries)):
        total = distances[i]
        for column in columns:
            own = column[queries[i]]
            for j in range(len(total)):
                total[j] += (column[j] - own) * (column[j] - own)


@kernel
def list_neighbours(
    distances: np.ndarray,
    order: np.ndarray,
    alike: np.ndarray,
    unlike: np.ndarray,
    most_alike: int,
    most_unlike: int,
) -> tuple:
    """List each query's nearest alike rows, then its nearest unlike ones, and where each ends."""
    n, width = len(order), min(order.shape[1], most_alike + most_unlike)
    references, listed = np.zeros((n, width), np.int64), np.zeros((n, width), np.float32)
    ends = np.zeros((2, n), np.int64)
    for i in range(n):
        count = 0
        for side in range(2):
            kind, stop = unlike if side else alike, count + (most_unlike if side else most_alike)
            for j in order[i]:
                if count == stop:
                    break
                if kind[i, j]:
                    references[i, count], listed[i, count] = j, distances[i, j]
                    count += 1
            ends[side, i] = count
    return references, listed, ends


@kernel
def try_columns(
    blocks: np.ndarray,
    queries: np.ndarray,
    references: np.ndarray,
    distances: np.ndarray,
    values: np.ndarray,
    n_alike: np.ndarray,
    n_listed: np.ndarray,
    temperature: float,
    reports: np.ndarray,
) -> None:
    """Add each column of ``blocks[block, row, lane]`` in turn to the listed pairs' distances.

    Query i has ``n_listed[i]`` references, of which the first ``n_alike[i]`` are of its class.
    Each gets the weight exp(-distance / temperature), and the nearest of either kind are averaged.
    """
    one, half, step = splat(1.0), splat(0.5), splat(1 / (64 * temperature))
    for block in range(len(blocks)):
        table = blocks[block].ravel()
        for i in range(len(queries)):
            own = load(table, queries[i] * LANES)
            nearest = splat(min(distances[i, 0], distances[i, min(n_alike[i], n_listed[i] - 1)]))
            total = weighted = splat(0.0)
            for side in range(2):
                start, stop = n_alike[i] * side, n_listed[i] if side else n_alike[i]
                first = second = third = splat(1e30)
                for j in range(start, stop):
                    gap = own - load(table, references[i, np.uint64(j)] * LANES)
                    distance = plus_square(splat(distances[i, np.uint64(j)]), gap)
                    # (1 - x/64)^64 stands in for exp(-x). The floor keeps it from underflowing.
                    weight = higher(one - (distance - nearest) * step, half)
                    for _ in range(6):
                        weight = weight * weight
                    total = total + weight
                    weighted = weighted + weight * splat(values[i, np.uint64(j)])
                    first, distance = lower(first, distance), higher(first, distance)
                    second, distance = lower(second, distance), higher(second, distance)
                    third = lower(third, distance)
                second = second if stop - start > 1 else first
                third = third if stop - start > 2 else first
                mean = (first + second + third) * splat(1 / N_NEAR)
                store(reports[NEAR_ALIKE + side, i], block * LANES, mean)
            store(reports[WEIGHT, i], block * LANES, total)
            store(reports[WEIGHTED_VALUE, i], block * LANES, weighted)
