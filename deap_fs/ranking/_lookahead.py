"""A cheap guess at which column would most help a subset, from a smooth neighbours loss.

Cross-validated error moves in steps of one row and needs a fit per subset. This loss moves with
every distance, and is computed for thousands of columns at once. It only proposes: it is never
reported, and the estimator's own error decides.
"""

from collections.abc import Sequence

import numpy as np

from deap_fs._runtime.simd import LANES
from deap_fs.data import Dataset, Fold, representative_rows
from deap_fs.engines import add_squared_distances, try_columns
from deap_fs.ranking._raw_columns import proxies, standardised

# These sizes keep one step to a few milliseconds. Errors are always computed on all rows.
MAX_POOL = 2000
_MAX_ROWS = 1000
_MAX_QUERIES = 300
# A bit mask that is wide enough for any row number below _MAX_ROWS.
_ROW_BITS = 1023
# This is added to a row's vote before its logarithm, so that no hopeless row outweighs the rest.
_VOTE_FLOOR = 0.3
# Blocks of time, within which rows are not neighbours. Fewer blocks would leave no near rows.
_TIME_BLOCKS = 10


class Lookahead:
    """Judges each column of a pool as an addition to a subset, on standardised columns.

    For classes, a row's loss is the log loss of a soft neighbours vote plus a margin, h³/(h³ + m³),
    where h and m are its mean squared distances to the 3 nearest of its own and of other classes.
    Rare classes weigh more. For regression it is the squared error of a soft neighbours mean.

    Parameters
    ----------
    data : Dataset
    pool : ndarray
        The candidate columns.
    rows : ndarray
        The only rows that are looked at; if they are many, a sample of them.
    folds : sequence of (train, test) rows, optional
        A row's neighbours are then those that the folds give it. Without folds, they are all rows
        outside its group, its copies and its block of time.
    """

    def __init__(
        self, data: Dataset, pool: np.ndarray, rows: np.ndarray, folds: Sequence[Fold] = ()
    ) -> None:
        self.data, self.pool, self.classification = data, pool, data.classification
        weights = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
        self.rows = sample_rows(data, rows)
        target = data.target[self.rows]
        allowed = _fold_pairs(folds, self.rows) if folds else _unrelated_pairs(data, self.rows)
        usable = np.flatnonzero(allowed.any(axis=1))
        self.queries = usable[
            representative_rows(target[usable], data.classification, _MAX_QUERIES)
        ]
        own, weights = target[self.queries], weights[self.rows[self.queries]]
        if data.classification:
            alike = own[:, None] == target
            weights = weights / np.sqrt(np.bincount(own)[own])
        else:
            alike = np.ones((len(own), len(target)), dtype=bool)
            self.target = ((target - target.mean()) / (target.std() or 1.0)).astype(np.float32)
        self.weights = (weights / (weights.sum() or 1.0)).astype(np.float32)
        sides = np.array([alike, ~alike]) & allowed[self.queries]
        self.counts = sides.sum(axis=2)
        self.barriers = np.where(sides, np.float32(0), np.float32(np.inf))
        self.values = self._standardised(pool)
        self.blocks = _in_blocks(self.values)
        self._columns = dict(zip(pool.tolist(), self.values))
        self._summed: tuple[int, ...] = ()
        self._sums = np.zeros(sides.shape[1:], dtype=np.float32)
        self._suggestions: dict[tuple[int, ...], list[int]] = {}

    def shortlist(
        self, subset: Sequence[int], places: np.ndarray, count: int, n_near: int = 48
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the most promising of some places in the pool, and the loss with each added.

        All are screened with a few neighbours for each row. The best ``count`` are then judged
        with ``n_near`` neighbours of the row's own class and twice as many of the others.
        """
        neighbours = self._neighbours(tuple(subset), n_near)
        if len(places) > count:
            rough = self._losses(self.blocks, neighbours, 4, len(subset))[places]
            places = places[np.argsort(rough, kind="stable")[:count]]
        blocks = _in_blocks(self.values[places])
        return places, self._losses(blocks, neighbours, n_near, len(subset))[: len(places)]

    def suggestions(self, subset: tuple[int, ...]) -> list[int]:
        """Return a few columns to add, best first. They are remembered, for a search asks often."""
        if subset not in self._suggestions:
            if len(self._suggestions) > 10_000:
                self._suggestions.clear()
            places = np.flatnonzero((self.pool != np.array(subset)[:, None]).all(axis=0))
            places, losses = self.shortlist(subset, places, 32, n_near=12)
            best = places[np.argsort(losses, kind="stable")[:20]]
            self._suggestions[subset] = self.pool[best].tolist()
        return self._suggestions[subset]

    def _n_listed(self, n_near: int) -> tuple[int, int]:
        return (n_near, 2 * n_near) if self.classification else (3 * n_near, 0)

    def _standardised(self, columns: np.ndarray) -> np.ndarray:
        return standardised(proxies(self.data, columns, self.rows)).astype(np.float32)

    def _values_of(self, columns: Sequence[int]) -> np.ndarray:
        """Return standardised columns, and keep those outside the pool for the next time."""
        if new := [column for column in columns if column not in self._columns]:
            self._columns.update(zip(new, self._standardised(np.array(new))))
        return np.array([self._columns[column] for column in columns])

    def _neighbours(self, subset: tuple[int, ...], n_near: int) -> tuple[np.ndarray, ...]:
        """List each query's nearest rows on each side: their numbers, distances and values."""
        # Extending the last sum adds in the same order as starting anew, so the bits are the same.
        if subset[: len(self._summed)] != self._summed:
            self._sums[:], self._summed = 0, ()
        if added := subset[len(self._summed) :]:
            add_squared_distances(self._values_of(added), self.queries, self._sums)
        self._summed = subset

        width = min(max(self._n_listed(n_near)), len(self.rows))
        # The bits of a positive float sort as the float does. With the row's number in the lowest
        # bits, one quick sort of integers orders the distances and the rows together.
        keys = (self._sums + self.barriers).view(np.int32) & ~_ROW_BITS
        keys |= np.arange(len(self.rows), dtype=np.int32)
        keys.partition(width - 1)
        keys = np.sort(keys[:, :, :width])
        references, distances = keys & _ROW_BITS, (keys & ~_ROW_BITS).view(np.float32)
        if not self.classification:
            return references, distances, self.target[references]
        is_alike = np.zeros_like(distances)
        is_alike[0] = 1
        return references, distances, is_alike

    def _losses(self, blocks: np.ndarray, neighbours: tuple, n_near: int, size: int) -> np.ndarray:
        counts = np.minimum(self.counts, np.array(self._n_listed(n_near))[:, None])
        estimate, losses = np.empty((2, len(self.queries), len(blocks) * LANES), dtype=np.float32)
        # Squared distances vary as the root of the number of columns, so the temperature does too.
        temperature = (size + 1) ** 0.5
        try_columns(blocks, self.queries, *neighbours, counts, temperature, estimate, losses)
        if self.classification:  # The arrays are large, so the losses are computed in place.
            losses -= np.log(np.add(estimate, _VOTE_FLOOR, out=estimate), out=estimate)
        else:
            losses = (estimate - self.target[self.queries, None]) ** 2
        return np.einsum("i,ij->j", self.weights, losses)


def sample_rows(data: Dataset, rows: np.ndarray, limit: int = _MAX_ROWS) -> np.ndarray:
    """Return those of the rows that have a weight or, if they are many, a sample of them."""
    if data.sample_weight is not None and data.sample_weight[rows].any():
        rows = rows[data.sample_weight[rows] > 0]
    return rows[representative_rows(data.target[rows], data.classification, limit)]


def _in_blocks(values: np.ndarray) -> np.ndarray:
    padded = np.vstack([values, np.zeros((-len(values) % LANES, values.shape[1]), values.dtype)])
    return np.ascontiguousarray(padded.reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1))


def _fold_pairs(folds: Sequence[Fold], rows: np.ndarray) -> np.ndarray:
    allowed = np.zeros((len(rows), len(rows)), dtype=bool)
    for train, test in folds:
        allowed[np.isin(rows, test)] |= np.isin(rows, train)
    return allowed


def _unrelated_pairs(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return which rows may be neighbours: those of different groups, copies or blocks of time."""
    families = data.units[rows]
    if data.dates:
        dates = data.dates.values[rows]
        families = np.searchsorted(np.sort(dates), dates) * _TIME_BLOCKS // len(rows)
    return families[:, None] != families
