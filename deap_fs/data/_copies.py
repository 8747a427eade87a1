"""Find rows that are equal in X and in y more often than chance explains.

A model that has trained on a copy of a test row recalls its target, even if the columns are noise.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from deap_fs.data._samples import sampled_columns
from deap_fs.data._table import Table

# Copies count once they make up this share of some class. Fewer move an error by less than that
# share, which is no reason to depart from scikit-learn's folds.
MIN_SHARE = 0.02
# With fewer sets than this, rows are clusters or categories: holding one out would hide its signal.
MIN_SETS = 12
# Equal or near rows are copies if they are this many times as frequent as chance would make them.
EXCESS = 3.0
# The repeats that chance would give are estimated from a sample of this shape.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 500, 1024


def identical_rows(table: Table, columns: np.ndarray) -> np.ndarray:
    """Return, for each row, the first row that equals it in ``columns``."""
    # A continuous column among the first few spares reading the others.
    if any(len(np.unique(table.dense([column]))) == table.n_rows for column in columns[:8]):
        return np.arange(table.n_rows)
    values = table.values[columns]
    stored = values.data if table.is_sparse else values
    stored += 0.0  # Equal values must have equal bytes, which -0 and some NaNs have not.
    stored[np.isnan(stored)] = np.nan
    rows = values.T
    if table.is_sparse:
        rows = rows.tocsr()
        rows.eliminate_zeros()
        rows = np.split(np.column_stack([rows.indices, rows.data]), rows.indptr[1:-1])
    return first_equal(np.array([hash(row.tobytes()) for row in rows]))


def exceed_chance(
    table: Table, columns: np.ndarray, classes: np.ndarray, first: np.ndarray
) -> bool:
    """Say whether rows repeat clearly more often than independent rows would.

    ``first`` has for each row the first row with its X and y, and ``classes`` its class, or 0 for
    regression.
    """
    counts = np.bincount(first)
    if highest_share(counts[first] > 1, classes) < MIN_SHARE:
        return False
    expected = _pairs_by_chance(table, columns, classes, counts)
    return bool((counts * (counts - 1)).sum() > EXCESS * (expected + 1))


def _pairs_by_chance(
    table: Table, columns: np.ndarray, classes: np.ndarray, counts: np.ndarray
) -> float:
    """Estimate how many ordered pairs of one class would be equal in X if rows were independent.

    ``counts`` has the number of copies at the first row of each set, and 0 elsewhere.
    """
    distinct = np.flatnonzero(counts)
    sample = np.random.default_rng(0).permutation(distinct)[:_SAMPLED_ROWS]
    values = table.unit(sampled_columns(columns, _SAMPLED_COLUMNS), sample).T
    scale, expected = len(distinct) / len(sample), 0.0
    for label in np.unique(classes[sample]):
        own = classes[sample] == label
        weights = counts[sample[own]].astype(float)
        pairs = scale**2 * np.outer(weights, weights)
        # A row is no pair with itself, and a sample overstates the pairs within a set.
        surplus = (scale**2 - scale) * (weights**2).sum() + scale * weights.sum()
        codes = rankdata(values[own], method="dense", axis=0).T.astype(np.intp)
        equal = np.array([(np.bincount(each, scale * weights) ** 2).sum() for each in codes])
        n_pairs = max(pairs.sum() - surplus, 1.0)
        agree = (equal - surplus).clip(1) / n_pairs  # the chance that two rows agree in a column
        # Dependent columns repeat more than their shares suggest, but then rows also just miss
        # more often: they differ in one column, or in two if the columns are one-hot.
        differences = squareform(pdist(values[own], "hamming") * values.shape[1]).round()
        is_near = (differences == 1) if (differences == 1).any() else (differences == 2)
        near_misses = pairs[is_near & (differences < values.shape[1])].sum()
        odds = max((1 / agree - 1).sum(), 1.0)
        expected += max(agree.prod() * n_pairs, near_misses / odds)
    return expected


def highest_share(flags: np.ndarray, classes: np.ndarray) -> float:
    """Return the highest share of flagged rows in a class. A small class counts as a fifth."""
    sizes = np.maximum(np.bincount(classes), min(len(classes) / 5, 200))
    return float((np.bincount(classes, flags) / sizes).max())


def first_equal(values: np.ndarray) -> np.ndarray:
    """Return for each value the position at which it first occurs."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return first[codes]


def components(n: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return for each of ``n`` rows the first row that links between ``a`` and ``b`` lead to."""
    graph = sparse.coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(n, n))
    return first_equal(connected_components(graph, directed=False)[1])


def joined(units: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Merge the units that share copies, unless that would leave under half of them.

    Both arguments, and the result, have for each row the first row of its set.
    """
    rows = np.arange(len(units))
    merged = components(len(rows), np.r_[rows, rows], np.r_[units, copies])
    return merged if 2 * np.sum(merged == rows) > np.sum(units == rows) + 2 else units
