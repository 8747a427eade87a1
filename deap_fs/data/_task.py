"""Whether a target of bare whole numbers holds class codes or amounts, judged from the data."""

from typing import Any

import numpy as np
from scipy import special, stats

from deap_fs.data._samples import standardised
from deap_fs.data._table import Table

# Up to five values are always classes: even ordered, as ratings are, they classify well.
_ALWAYS_CLASSES = 5
# Up to twenty values that start at 0 or 1 are classes unless the columns follow their order.
_USUALLY_CLASSES = 20
# More rows or columns than these would cost time without changing the answer.
_MAX_ROWS = 3000
_MAX_COLUMNS = 10
# The chance that a table without any signal has a column that seems to depend on y.
_FALSE_ALARM = 0.01
# The degree of a trend in y, and the share of the differences between classes that it must explain.
# Arbitrary codes give about degree / (classes - 1), so under ten classes need a stricter test.
_TREND_OF_FEW, _TREND_OF_MANY, _MANY = (1, 0.85), (2, 0.7), 10


def holds_classes(table: Table, y: np.ndarray) -> bool:
    """Say whether the whole numbers in y are class codes, and not ages, years or counts.

    Class codes have no order: the mean of a column jumps from one code to the next. For an amount
    it changes smoothly. Where no column depends on y, the values of y decide alone.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) <= _ALWAYS_CLASSES:
        return True
    are_few = len(values) <= _USUALLY_CLASSES
    if (counts == 1).mean() >= (0.6 if are_few else 0.2):
        return False  # Many values that occur once could never be predicted as classes.
    degree, least_share = _TREND_OF_FEW if len(values) < _MANY else _TREND_OF_MANY
    if (share := _trend_share(table, y, degree)) is not None:
        return share < least_share
    is_even = values[-1] - values[0] == len(values) - 1 and counts.max() <= 3 * counts.min()
    return bool(values[0] in (0, 1) and (are_few or is_even))


def _trend_share(table: Table, y: np.ndarray, degree: int) -> float | None:
    """Return how much of the columns' dependence on y is a trend, or None if they show none."""
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MAX_ROWS])
    _, codes, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    n_rows, n_between = len(rows), len(counts) - 1
    columns = np.flatnonzero(~table.constant & ~table.categorical)  # Categories have no order.
    if n_between <= degree or n_rows <= len(counts) or not len(columns):
        return None
    # Orthonormal bases, over the rows, of the class means and of the polynomials in y's rank.
    by_class = (codes[:, None] == np.arange(len(counts))) / np.sqrt(counts)
    trends = np.linalg.qr(np.vander(stats.rankdata(codes) / n_rows, degree + 1, True))[0][:, 1:]

    def explained(block: np.ndarray, factors: Any = 1.0) -> np.ndarray:
        """Return centred columns' sums of squares: between classes, of the trend and of noise."""
        between, trend = (((block @ basis) ** 2).sum(axis=1) for basis in (by_class, trends))
        noise = (np.vecdot(block, block) - between) / (n_rows - len(counts))
        return np.array([between, trend, np.maximum(noise, 1e-12 / factors**2)])

    blocks = standardised(table, columns, rows)
    between, trend, noise = np.hstack([explained(*each) for each in blocks])
    # The quantiles of the F distribution; scipy.stats would take longer than all the rest.
    level = 1 - _FALSE_ALARM / table.n_columns
    bars = special.fdtri([n_between, degree], n_rows - len(counts), level)
    strength = np.maximum(between / n_between / bars[0], trend / degree / bars[1]) / noise
    telling = np.argsort(-strength, kind="stable")[: min(_MAX_COLUMNS, (strength > 1).sum())]
    if not len(telling):
        return None
    # On ranks, any monotone relation is close to a straight line.
    ranks = stats.rankdata(table.unit(columns[telling], rows), axis=1)
    between, trend, noise = explained(ranks - (n_rows + 1) / 2)
    signal = (between - n_between * noise).sum()
    return float((trend - degree * noise).sum() / signal) if signal > 0 else 1.0
