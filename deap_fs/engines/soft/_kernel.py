"""Kernels for soft neighbours: the vote on whole subsets, and with each of many columns added."""

import math
from typing import Any

import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs._runtime.simd import (
    LANES,
    TILE,
    add_squared_diffs,
    add_tile,
    aligned,
    higher,
    load,
    lower,
    padded,
    plus_square,
    splat,
    store,
    zero_tile,
)

N_NEAR = 3
# This is added to both distances of a margin, since a ratio of tiny distances is noise.
_MARGIN_FLOOR = 0.1


@helper
def _weight(distance: Any, step: Any) -> Any:
    """Return about exp(-64 * step * distance), as (1 - x/64)^64 stands in for exp(-x)."""
    weight = higher(splat(1.0) - distance * step, splat(0.5))  # The floor prevents underflow.
    for _ in range(6):
        weight = weight * weight
    return weight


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
    one, step = splat(1.0), splat(1 / (64 * temperature))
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
                    weight = _weight(distance - nearest, step)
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


def wrong_shares(
    values: np.ndarray,
    spreads: np.ndarray,
    members: np.ndarray,
    edges: np.ndarray,
    trained: np.ndarray,
    tested: np.ndarray,
    temperature: float,
) -> np.ndarray:
    """Return, by subset and test row, the share of the soft vote that goes to other classes.

    ``values[column]`` holds the standardised training rows and then the test rows, whose classes
    are ``trained`` and ``tested``. In the distances, each column is stretched by its spread.
    """
    width, n_queries = padded(len(trained), TILE), padded(len(tested), LANES)
    labels = np.zeros(len(trained) + n_queries, np.float32)
    labels[: values.shape[1]] = np.concatenate([trained, tested])
    room = aligned(np.float32, np.diff(edges).max() * len(labels) + TILE, (TILE + width) * LANES)
    shares = np.empty((len(edges) - 1, n_queries), np.float32)
    _vote(values, spreads, members, edges, labels, temperature, room[0], room[1], shares)
    return shares[:, : len(tested)]


@kernel
def _vote(
    values: np.ndarray,
    spreads: np.ndarray,
    members: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray,
    temperature: float,
    table: np.ndarray,
    distances: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Write the shares. Each lane is a test row, and values past the last row are unused.

    The first tile of ``distances`` stays 0.
    """
    stride, n_trained = len(labels), len(labels) - shares.shape[1]
    zero, one, step = splat(0.0), splat(1.0), splat(1 / (64 * temperature))
    for subset in range(len(shares)):
        columns = members[edges[subset] : edges[subset + 1]]
        # Squared distances vary as the root of the summed squares of the columns' variances, which
        # is therefore their unit. Dividing by the widest spread prevents overflow.
        widest, unit = 1e-300, 0.0
        for column in columns:
            widest = max(widest, spreads[column])
        for column in columns:
            ratio = spreads[column] / widest
            unit += ratio * ratio * ratio * ratio
        unit = math.sqrt(math.sqrt(max(unit, 1.0)))
        for i in range(len(columns)):
            source, target = values[columns[i]], table[i * stride :]
            factor = np.float32(spreads[columns[i]] / widest / unit)
            for row in range(len(source)):
                target[row] = source[row] * factor
        for first in range(n_trained, stride, LANES):
            for row in range(0, n_trained, TILE):
                tile = zero_tile()
                for at in range(0, len(columns) * stride, stride):
                    tile = add_squared_diffs(tile, load(table, at + first), table, at + row)
                add_tile(tile, distances, 0, (TILE + row) * LANES)
            nearest, own, total, wrong = splat(1e30), load(labels, first), zero, zero
            for row in range(n_trained):
                nearest = lower(nearest, load(distances, (TILE + row) * LANES))
            for row in range(n_trained):
                weight = _weight(load(distances, (TILE + row) * LANES) - nearest, step)
                gap = own - splat(labels[row])
                total, wrong = total + weight, wrong + weight * lower(gap * gap, one)
            store(shares[subset], first - n_trained, wrong / total)
