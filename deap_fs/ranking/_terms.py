"""Raw columns and the target as terms for tests of association.

A proxy is fitted to the target of its own row, so it can't be tested against that target. No term
here is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from deap_fs.data import MAX_DUMMIES, Dataset
from deap_fs.ranking._raw_columns import standardised

# How a numeric column's chance of a false alarm is shared among its normal scores, their squares
# and its values. Most relations are monotone, so the scores get most.
_SHARES = 0.8, 0.15, 0.05
# Only the commonest categories get a dummy, as adjusting for them costs the cube of their number.
_MOST_DUMMIES = 200


class Terms(NamedTuple):
    """Standardised vectors that describe some columns."""

    values: np.ndarray
    """A row for each term."""
    columns: np.ndarray
    """The column of each term."""
    shares: np.ndarray
    """Each term's weight in the test of its column. Those of a column sum to 1."""

    def take(self, chosen: np.ndarray) -> "Terms":
        """Return some of the terms."""
        return Terms(*(each[chosen] for each in self))


def target_terms(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return a row for each class, or the normal scores of an amount, for each output."""
    if data.classification or data.survival is not None:
        return standardised(data.target_matrix(rows).T.copy())
    return standardised(_normal_scores(np.array([each.target[rows] for each in data.outputs])))


def column_terms(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> Iterator[Terms]:
    """Yield the terms of some columns, a few columns at a time."""
    table, is_category = data.table, data.table.categorical[columns]
    for block in table.column_blocks(len(rows), columns[~is_category]):
        values = table.dense(block)[:, rows]
        scores, is_incomplete = _normal_scores(values), table.missing[block]
        parts = scores, scores**2, table.unit(block, rows), np.isnan(values[is_incomplete])
        shares = np.outer(_SHARES, 1 - is_incomplete / 2).ravel()
        yield Terms(
            standardised(np.vstack(parts)),
            np.r_[block, block, block, block[is_incomplete]],
            np.r_[shares, np.full(is_incomplete.sum(), 0.5)],
        )
    for block in table.column_blocks(len(rows) * MAX_DUMMIES, columns[is_category]):
        each = [_category_terms(data, column, rows) for column in block]
        counts = np.array([*map(len, each)])
        yield Terms(
            standardised(np.vstack(each)), block.repeat(counts), (1 / counts).repeat(counts)
        )


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Replace the values of each row by the normal quantiles of their ranks, and NaN by 0."""
    known = ~np.isnan(values)
    ranks = stats.rankdata(np.where(known, values, np.inf), axis=1)
    return special.ndtri(np.where(known, ranks / (known.sum(axis=1, keepdims=True) + 1), 0.5))


def _category_terms(data: Dataset, column: int, rows: np.ndarray) -> np.ndarray:
    codes = data.table.label_codes(column, rows)
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_DUMMIES]
    commonest = commonest[: max(1, np.count_nonzero(counts > 1))]
    dummies = (codes == commonest[:, None]).astype(np.float64)
    if len(counts) <= MAX_DUMMIES:
        return dummies
    # Many small categories can matter although none stands out.
    return np.vstack([_earlier_means(codes, data.units[rows], target_terms(data, rows)), dummies])


def _earlier_means(codes: np.ndarray, units: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return for each row the mean target of its category in earlier units, in a random order.

    Cross-fitting would use each pair of rows twice, which doubles the variance of a test.
    """
    turns = np.random.default_rng(0).permutation(units.max() + 1)[units]
    keys = codes * (turns.max() + 1) + turns
    order = np.argsort(keys)
    sums = np.pad(target[:, order].cumsum(axis=1), [(0, 0), (1, 0)])
    start, end = keys[order].searchsorted([keys - turns, keys])
    return (sums[:, end] - sums[:, start]) / (end - start + 1)
