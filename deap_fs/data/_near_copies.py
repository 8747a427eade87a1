"""Find tight sets of nearly equal rows with one target, as jitter or repeated measurements make.

Among independent points in d dimensions, the ratio r of the distances to neighbours m + 1 and m has
P(ratio > r) = r ** (-d * m). Near-copies are the neighbours before a gap that is both wide and
improbable. A sample of the rows is screened first, so that a table without any costs little.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from deap_fs.data._copies import (
    EXCESS,
    MIN_SETS,
    MIN_SHARE,
    components,
    exceed_chance,
    highest_share,
    identical_rows,
)
from deap_fs.data._samples import representative_rows, sampled_columns, standardised
from deap_fs.data._table import Table

# Distances are taken in at most this many dimensions, and screened for this many rows.
_DIMENSIONS, _SCREENED_ROWS = 64, 96
# The neighbours listed for each row, and for a screened row. The latter bounds a set of copies.
_NEIGHBOURS, _SCREENED_NEIGHBOURS = 64, 256
# Wider rows share no profile by chance, and comparing them would be slow.
_PROFILE_COLUMNS = 1024
# Past this many rows, neighbours are sought within cells of rows, which keeps the time linear.
_CELL_ROWS = 2000
# Near-copies are this many times nearer to each other than to any other row. The weaker ratio
# counts only for small sets that hold most rows of a class, as repeated measurements do.
_RATIO, _WEAK_RATIO, _SMALL_SET = 4.0, 1.5, 10
# The least -log probability of such a gap among independent rows.
_SURPRISE = 6.0
# Two amounts are one target if they differ by at most this share of the standard deviation.
_SAME_AMOUNT = 0.05
# Some pairs are near by chance, so near pairs may differ in y this often, relative to any pairs.
_DIFFERING = 0.2


class _Gaps(NamedTuple):
    """The gap that sets near-copies apart from other rows."""

    least_ratio: float
    inner: float
    """The usual distance to a row's last copy."""
    outer: float
    """The usual distance to the first row beyond it."""


def near_copies(
    table: Table, columns: np.ndarray, rows: np.ndarray, target: np.ndarray, classification: bool
) -> np.ndarray | None:
    """Return for each of ``rows`` the place of its first near-copy, or None if too few have any."""
    labelled, numeric = columns[table.categorical[columns]], columns[~table.categorical[columns]]
    n, y = len(rows), target[rows]
    if n < 2 * MIN_SETS or not len(numeric):
        return None
    classes = target if classification else np.zeros(len(target), dtype=int)
    points = _points(table, numeric, rows)
    # A cluster that holds much of its class is that class, and not one row repeated.
    most = np.minimum(np.bincount(classes[rows])[classes[rows]] / 4, n / 8) - 1
    if (screened := _screen(points, classes[rows], most)) is None:
        return None
    gaps, tight, nearest = screened

    y = y if classification else y / abs(target).max()
    tolerance = 0.0 if classification else _SAME_AMOUNT * y.std()
    kinds = identical_rows(table, labelled)[rows]  # Labels have no distance, so they must be equal.

    def differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (abs(y[a] - y[b]) > tolerance) | (kinds[a] != kinds[b])

    strangers = y[np.linspace(0, n - 1, _NEIGHBOURS).astype(int)]
    by_chance = np.mean(abs(y[tight, None] - strangers) > tolerance)
    if differ(tight, nearest).mean() >= _DIFFERING * by_chance:
        return None

    # Discrete columns make tight sets by themselves. If chance explains the values that near rows
    # share exactly, the other columns alone must show the copies.
    some = numeric if len(numeric) <= _PROFILE_COLUMNS else numeric[:0]
    own, theirs = np.split(table.unit(some, rows[np.r_[tight, nearest]]), 2, axis=1)
    shared = some[(own == theirs).mean(axis=1) > 0.9]
    if len(shared) and not exceed_chance(table, shared, classes, identical_rows(table, shared)):
        others = np.r_[labelled, np.setdiff1d(some, shared)]
        return near_copies(table, others, rows, target, classification)

    a, b, before_gap = _links(points, most, gaps)
    for kept in ~differ(a, b), ~differ(a, b) & (before_gap > 0):
        labels = components(n, a[kept], b[kept])
        if np.bincount(labels).max() <= n / 6:  # A larger set is a dense region, chained together.
            return labels if len(np.unique(labels)) >= MIN_SETS else None
    return None


def _screen(
    points: np.ndarray, classes: np.ndarray, most: np.ndarray
) -> tuple[_Gaps, np.ndarray, np.ndarray] | None:
    """Return the gaps in a sample, the points that have one, and their nearest neighbours."""
    n, count = len(points), min(_NEIGHBOURS, len(points) - 1)
    queries = representative_rows(classes, True, _SCREENED_ROWS)
    found, distances = _nearest(points, queries, min(_SCREENED_NEIGHBOURS, max(count, n // 8)))
    counts, ratios = _widest_gaps(distances, most[queries])
    dimension = min(_dimension(distances[:, :count]), points.shape[1])
    improbable = dimension * counts * np.log(ratios) >= _SURPRISE
    tight, least_ratio = improbable & (ratios >= _RATIO), _RATIO
    loose = tight | (improbable & (ratios >= _WEAK_RATIO) & (counts < _SMALL_SET))
    if highest_share(loose, classes[queries]) >= 0.5:
        tight, least_ratio = loose, _WEAK_RATIO
    elif np.count_nonzero(tight) < 4 or highest_share(tight, classes[queries]) < 2 * MIN_SHARE:
        return None
    # In few dimensions, independent rows come as near. Shuffling each column shows how often.
    reach, shuffled = (
        np.median(distances[tight, 0]),
        np.random.default_rng(0).permuted(points, axis=0),
    )
    by_chance = np.count_nonzero(_nearest(shuffled, queries, 1)[1] <= reach)
    if EXCESS * by_chance > np.count_nonzero(distances[:, 0] <= reach):
        return None
    inner, outer = (np.median(distances[tight, counts[tight] - side]) for side in (1, 0))
    return _Gaps(least_ratio, inner, outer), queries[tight], found[tight, 0]


def _links(points: np.ndarray, most: np.ndarray, gaps: _Gaps) -> np.ndarray:
    """Return the two ends of each link between near points, and whether a gap follows it."""
    # Copies that lie near other rows show no gap, but are as close together as those that do.
    radius, links = min(3 * gaps.inner, np.sqrt(gaps.inner * gaps.outer)), []
    for cell in _cells(points):
        count = min(_NEIGHBOURS, len(cell) - 1)
        found, distances = _nearest(points[cell], np.arange(len(cell)), count)
        counts, ratios = _widest_gaps(distances, most[cell])
        before_gap = np.arange(count) < (counts * (ratios >= gaps.least_ratio))[:, None]
        a, place = np.nonzero((distances <= radius) | (before_gap & (distances <= gaps.outer)))
        links.append([cell[a], cell[found[a, place]], before_gap[a, place]])
    return np.hstack(links)


def _points(table: Table, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the scaled rows in few dimensions."""
    if table.is_sparse and len(columns) > _DIMENSIONS:
        # A sample of sparse columns would miss most of a row, so each is added to some dimension.
        rng, values = np.random.default_rng(0), table.values[columns][:, rows]
        values.data = np.nan_to_num(values.data)
        scales = np.maximum(abs(values).max(axis=1).toarray().ravel(), 1e-300)
        places = rng.permutation(len(columns)) % _DIMENSIONS, np.arange(len(columns))
        sketch = sparse.coo_array((rng.choice([-1.0, 1.0], len(columns)) / scales, places))
        return (sketch @ values).toarray().T
    columns = sampled_columns(columns, _DIMENSIONS)
    points, start = np.empty((len(rows), len(columns))), 0
    for block, factors in standardised(table, columns, rows):  # A tall table is copied only once.
        np.multiply(block.T, factors, out=points[:, start : start + len(block)])
        start += len(block)
    return points


def _nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest other points of each query, nearest first, and their distances."""
    index = NearestNeighbors(algorithm="brute").fit(points)
    distances, found = index.kneighbors(points[queries], count + 1)
    # Among equal points, the query need not come first in its own list.
    found = np.where(found == queries[:, None], found[:, :1], found)
    return found[:, 1:], distances[:, 1:].clip(1e-6)  # The floor is above the rounding error.


def _widest_gaps(distances: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how many neighbours come before each row's widest gap, and the ratio across it."""
    ratios = distances[:, 1:] / distances[:, :-1]
    ratios[np.arange(1, distances.shape[1]) > most[:, None]] = 1.0
    # Two of several copies can be very near by chance, so the last wide gap is the one to take.
    wide = ratios >= np.minimum(ratios.max(axis=1, keepdims=True), _RATIO)
    counts = ratios.shape[1] - wide[:, ::-1].argmax(axis=1)
    return counts, ratios[np.arange(len(counts)), counts - 1]


def _dimension(distances: np.ndarray) -> float:
    """Estimate the dimension from how distances grow with rank (Levina and Bickel, 2004)."""
    near, far = distances.shape[1] // 8, distances.shape[1] // 2
    growth = np.median(np.log(distances[:, far] / distances[:, near]))
    return float(np.log((far + 1) / (near + 1)) / max(growth, 1e-3))


def _cells(points: np.ndarray) -> list[np.ndarray]:
    """Return overlapping sets of points, such that near-copies almost surely share one of them."""
    if len(points) <= _CELL_ROWS:
        return [np.arange(len(points))]
    rng, cells = np.random.default_rng(0), []
    pending = [np.arange(len(points))] * 4  # four trees of random cuts
    while pending:
        cell = pending.pop()
        if len(cell) <= _CELL_ROWS / 4:
            cells.append(cell)
        else:
            heights = points[cell] @ rng.normal(size=points.shape[1])
            pending += np.array_split(cell[np.argsort(heights)], 2)
    return cells
