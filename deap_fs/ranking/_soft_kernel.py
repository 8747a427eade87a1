"""A kernel for soft neighbours: the effect of adding each of many columns to a subset."""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import LANES, higher, load, lower, plus_square, splat, store

N_NEAR = 3
# This is added to both distances of a margin, since a ratio of tiny distances is noise.
_MARGIN_FLOOR = 0.1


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
def try_columns(
    blocks: np.ndarray,
    queries: np.ndarray,
    references: np.ndarray,
    distances: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    temperature: float,
    estimates: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add each column of ``blocks[block, row, lane]`` in turn to the listed pairs' distances.

    Query i lists ``counts[side, i]`` references, nearest first: on side 0 those of its class.
    Write ``estimates[query, column]``, the mean of their values with the weights
    exp(-distance / temperature), and the ``margins`` that `Lookahead` describes.
    """
    one, half, step = splat(1.0), splat(0.5), splat(1 / (64 * temperature))
    for block in range(len(blocks)):
        table = blocks[block].reshape(-1)
        for i in range(len(queries)):
            own = load(table, queries[i] * LANES)
            nearest = splat(min(distances[0, i, 0], distances[1, i, 0]))
            total = weighted = alike = unlike = splat(0.0)
            for side in range(2):
                count = counts[side, i]
                first = second = third = splat(1e30)
                for j in range(count):
                    gap = own - load(table, references[side, i, j] * LANES)
                    distance = plus_square(splat(distances[side, i, j]), gap)
                    # (1 - x/64)^64 stands in for exp(-x). The floor keeps it from underflowing.
                    weight = higher(one - (distance - nearest) * step, half)
                    for _ in range(6):
                        weight = weight * weight
                    total = total + weight
                    weighted = weighted + weight * splat(values[side, i, j])
                    first, distance = lower(first, distance), higher(first, distance)
                    second, distance = lower(second, distance), higher(second, distance)
                    third = lower(third, distance)
                second = second if count > 1 else first
                third = third if count > 2 else first
                mean = (first + second + third) * splat(1 / N_NEAR)
                alike, unlike = unlike, mean + splat(_MARGIN_FLOOR)
            ratio = lower(unlike / alike, splat(1e6))
            store(margins[i], block * LANES, one / (ratio * ratio * ratio + one))
            store(estimates[i], block * LANES, weighted / total)
