"""Whether the target is autocorrelated: along a column of dates, or from one row to the next.

Shuffled folds leak when neighbouring rows have similar targets and some column is similar in them
too, so that a model can find a test row's neighbours. Sorting has both effects as well, but what
it makes is a smooth trend. The similarity of a time series remains once that is removed.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import norm, rankdata

from deap_fs.data._frames import dates_in_index
from deap_fs.data._table import Table

RowOrder = Literal["none", "sorted", "ambiguous"]

# An autocorrelation is judged only from this many dates, or twice as many rows.
_MIN_DATES = 10
# Lags up to this one are tried, for seasons and for several series whose rows alternate.
MAX_LAG = 32
# The autocorrelations from which a leak matters. Lower ones would put more tables into blocks,
# which test on rows less like the training rows.
_TARGET_CORRELATION, _COLUMN_CORRELATION = 0.25, 0.5
# Consecutive steps of a random walk have a correlation of 0, and those of noise around a trend one
# of -0.5. The bar is nearer the second, as missing a walk costs more than a second set of folds.
_STEP_CORRELATION = -0.3
# A series goes against its drift in over this share of its steps, and a second sort key in fewer.
_REVERSALS = 0.01
# A smooth trend is a polynomial with a degree for every ten rows, up to this one. A higher degree
# would absorb a short random walk.
_DEGREE = 5
# Only the commonest classes are examined, and only the smoothest columns are ranked.
_MAX_CLASSES, _SHORTLIST = 32, 64
# The chance that some unrelated column of a table seems to change with the target.
_FALSE_ALARM = 0.01


class Dates(NamedTuple):
    """A column or an index of dates along which the target is autocorrelated."""

    name: str
    values: np.ndarray
    """A row without a date has that of a random other row, which spreads such rows over time."""


def telling_dates(table: Table, target: np.ndarray, classification: bool) -> Dates | None:
    """Return the dates along which the target is most autocorrelated, if there are any."""
    best, found = 0.0, None
    columns = [(table.names[c], table.dense([c])[0]) for c in np.flatnonzero(table.dates)]
    for name, dates in [*columns, *dates_in_index(table.X)]:
        known = ~np.isnan(dates)
        _, codes, counts = np.unique(dates[known], return_inverse=True, return_counts=True)
        if len(counts) < _MIN_DATES or known.mean() < 0.5:
            continue
        # The mean for each date does not depend on the order in which the rows come.
        series = _as_series(target[known], classification)
        means = np.array([np.bincount(codes, each) / counts for each in series])
        if (correlation := _serial(means - means.mean(axis=1, keepdims=True))[0]) > best:
            dates[~known] = np.random.default_rng(0).choice(dates[known], np.sum(~known))
            best, found = correlation, Dates(name, dates)
    return found


def row_order(
    table: Table, columns: np.ndarray, rows: np.ndarray, target: np.ndarray, classification: bool
) -> RowOrder:
    """Say whether ``rows`` show no order, only a smooth trend, or what could be a time series.

    Rows that are only grouped by class show none, since stratified folds undo that order.
    """
    y = target[rows]
    if len(y) < 4 or y.min() == y.max():
        return "none"
    series, everywhere = _as_series(y, classification), np.zeros(len(y), dtype=int)
    rest = _without_trend(series, everywhere)
    correlation, lag = _serial(rest) if len(y) >= 2 * _MIN_DATES else (0.0, 0)
    # The steps of a target that is exactly sorted are no smooth trend, but no series either.
    is_sorted = (y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all()
    if correlation and (classification or not is_sorted):
        # Columns differ between classes, so each class has a trend of its own.
        strata = y if classification else everywhere
        if _has_serial_column(table, columns, rows, strata, lag):
            return "ambiguous"
    if classification and np.count_nonzero(np.diff(y)) < 2 * len(np.unique(y)):
        return "none"
    # A short or strongly drifting random walk is mostly trend, but its steps show what it is.
    may_walk = not classification and len(y) >= 2 * _MIN_DATES and _walks(y[None] / abs(y).max())
    if may_walk and any(map(_walks, _blocks(table, columns, rows))):
        return "ambiguous"
    explained = 1 - rest.var(axis=1).sum() / series.var(axis=1).sum()
    return "sorted" if explained > _least_correlation(len(y)) else "none"


def has_wandering_column(table: Table, columns: np.ndarray, rows: np.ndarray) -> bool:
    """Say whether one of the columns wanders along ``rows``, as a time series does."""
    return any(_wander(block, _REVERSALS).any() for block in _blocks(table, columns, rows))


def changes_with_target(
    table: Table, columns: np.ndarray, rows: np.ndarray, target: np.ndarray, classification: bool
) -> bool:
    """Say whether one of the columns changes with the target from each of ``rows`` to the next.

    Unrelated series can follow each other closely, but their differences are uncorrelated.
    """
    y = target[rows]
    series = _as_series(y, True) if classification else y[None] / abs(y).max()
    steps = _centred_steps(series)
    bar = norm.isf(_FALSE_ALARM / (2 * table.n_columns * len(series)))
    for block in _blocks(table, columns, rows):
        moves = _centred_steps(block)
        # Consecutive differences of independent noise overlap, which adds half to the variance.
        if ((moves @ steps.T) ** 2 > 1.5 * bar**2 * (moves**2 @ steps.T**2)).any():
            return True
    return False


def _wander(series: np.ndarray, reversals: float = 0.0) -> np.ndarray:
    """Return which series are autocorrelated, move at most steps, and go both up and down."""
    steps, centred = np.diff(series), series - series.mean(axis=1, keepdims=True)
    up, down = (steps > 0).mean(axis=1), (steps < 0).mean(axis=1)
    goes_both_ways = (up + down > 0.5) & (np.minimum(up, down) > reversals)
    return goes_both_ways & _exceed(centred, _COLUMN_CORRELATION)


def _walks(series: np.ndarray) -> bool:
    """Say whether some series wanders, in steps that do not undo one another."""
    ranks = rankdata(np.diff(series[_wander(series)]), axis=1) - series.shape[1] / 2
    return bool(_exceed(ranks, _STEP_CORRELATION).any())


def _exceed(centred: np.ndarray, correlation: float) -> np.ndarray:
    """Return which series have an autocorrelation at lag 1 above the given one."""
    return np.vecdot(centred[:, 1:], centred[:, :-1]) > correlation * np.vecdot(centred, centred)


def _centred_steps(series: np.ndarray) -> np.ndarray:
    steps = np.diff(series)
    return (steps - steps.mean(axis=1, keepdims=True)).round(12)  # Even steps leave exact zeros.


def _as_series(y: np.ndarray, classification: bool) -> np.ndarray:
    """Return the ranks of amounts as one series, or a 0/1 series for each of the main classes."""
    if classification:
        commonest = np.argsort(-np.bincount(y), kind="stable")[:_MAX_CLASSES]
        return (commonest[:, None] == y).astype(float)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(y))[None, codes]


def _least_correlation(n: int) -> float:
    return max(_TARGET_CORRELATION, min(0.6, 4 / n**0.5))  # That is four standard deviations.


def _serial(series: np.ndarray) -> tuple[float, int]:
    """Return the highest autocorrelation of centred series, taken together, and its lag.

    The correlation is 0 if it is too low to matter, or if chance could explain it.
    """
    n, total = series.shape[1], np.einsum("ij,ij", series, series)
    lags = range(1, min(MAX_LAG, n // 10) + 1)
    products = np.array([np.einsum("ij,ij", series[:, k:], series[:, :-k]) for k in lags])
    is_serial = products.max() > max(_least_correlation(n) * total, 1e-12)
    return products.max() / total if is_serial else 0.0, int(products.argmax()) + 1


def _without_trend(series: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return what is left of each series once a smooth trend is removed from each stratum."""
    rest, by_stratum = np.empty(series.shape), np.argsort(strata, kind="stable")
    for rows in np.split(by_stratum, np.flatnonzero(np.diff(strata[by_stratum])) + 1):
        places = 2 * (rows - rows[0]) / max(rows[-1] - rows[0], 1) - 1
        degree = min(_DEGREE, max(1, len(rows) // 10))
        basis = np.linalg.qr(np.polynomial.legendre.legvander(places, degree))[0]
        rest[:, rows] = (own := series[:, rows]) - own @ basis @ basis.T
    return rest


def _has_serial_column(
    table: Table, columns: np.ndarray, rows: np.ndarray, strata: np.ndarray, lag: int
) -> bool:
    """Say whether some column stays autocorrelated, at lag 1 or ``lag``, without its trend."""

    def correlations(series: np.ndarray) -> np.ndarray:
        rest = _without_trend(series, strata)
        products = np.max([np.vecdot(rest[:, k:], rest[:, :-k]) for k in {1, lag}], axis=0)
        return products / np.maximum(np.vecdot(rest, rest), 1e-9)

    if not len(columns):
        return False
    rough = np.concatenate([correlations(block) for block in _blocks(table, columns, rows)])
    smoothest = columns[np.argsort(-rough, kind="stable")[:_SHORTLIST]]
    # The highest of many correlations is high by chance alone.
    luck = np.sqrt(2 * np.log(len(columns) + 1) / len(rows))
    least = np.tanh(np.arctanh(_COLUMN_CORRELATION) + luck)
    # The ranks of a column by which the rows are sorted lie on a line, whatever its distribution.
    ranks = (rankdata(block, axis=1) / len(rows) for block in _blocks(table, smoothest, rows))
    return any((correlations(block) > least).any() for block in ranks)


def _blocks(table: Table, columns: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield a few columns at a time, scaled to 0..1. Labels get numbers that ignore spelling."""
    for part in table.column_blocks(len(rows), columns):
        values = table.unit(part, rows)
        for place in np.flatnonzero(table.categorical[part]):
            codes = table.label_codes(part[place], rows)
            values[place] = np.random.default_rng(0).random(codes.max() + 1)[codes]
        yield values
