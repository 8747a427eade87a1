"""Tell rows that follow one another in time from rows that are merely sorted.

Shuffled folds leak when two things hold together: neighbouring rows have similar targets, and some
column is similar in neighbouring rows too, so that a model can find a test row's neighbours.
Sorting by the target or by a column has both effects as well. But the similarity that sorting makes
is gone once the sort key is regressed out, and that of a time series remains.
"""

from typing import Literal

import numpy as np
from scipy.stats import rankdata, spearmanr

from deap_fs.data._counters import filled_columns, is_regular
from deap_fs.data._table import Table

Order = Literal["none", "sorted", "time"]

_MIN_ROWS = 20
# Lags up to this one are tried, for seasons and for several series whose rows alternate.
_MAX_LAG = 32
# The autocorrelations from which a leak matters. Lower ones would put more tables into blocks,
# which test on rows less like the training rows. Classes that were collected one after another
# commonly drift a little, so they need stronger evidence.
_TARGET_CORRELATION = 0.25
_COLUMN_CORRELATION = {"trend": 0.2, "other": 0.5, "sorted": 0.75}
# A sort key with at most this many values is regressed out by their means, others by a polynomial.
_MAX_LEVELS = 32
_DEGREE = 5
# Only so many of the smoothest columns are examined, and none with a lower autocorrelation.
_SHORTLIST, _LEAST_SMOOTHNESS = 64, 0.05
# Further sort keys are sought among so many of the first columns, where tables usually have them.
_MAX_KEY_COLUMNS = 100
# Fewer bands of a column than this could be a series that changed its level once.
_MIN_BANDS = 3


def find_order(
    table: Table, target: np.ndarray, classification: bool, rows: np.ndarray, skip: list[int]
) -> Order:
    """Return how ``rows`` are ordered, judging by the target and the columns outside ``skip``.

    "sorted" means that consecutive folds would test on values that they never train on. Rows that
    are only grouped by class count as "none", since stratified folds undo that order.
    """
    y = target[rows]
    if len(rows) < 4 or y.min() == y.max():
        return "none"
    runs, is_sorted = _runs(y) if classification else (np.zeros(len(y), int), _is_sorted(y))
    series = _indicators(y) if classification else _ranks(y)[None]
    lag = _serial_lag(series) if len(rows) >= _MIN_ROWS else 0
    trends = abs(np.corrcoef(series[0], np.arange(len(y)))[0, 1]) > 0.5
    if not lag:
        return "sorted" if trends and not classification else "none"

    columns = np.setdiff1d(filled_columns(table, 0.1), skip)
    smooth = _smoothest(table, columns, rows, runs, lag)
    values = _series(table, smooth, rows)
    # Rows may be sorted by class, and within each class by a column.
    moves = np.diff(values)[:, runs[1:] == runs[:-1] if is_sorted else slice(None)]
    monotone = (moves >= 0).all(axis=1) | (moves <= 0).all(axis=1)
    keys = values[monotone & moves.any(axis=1)]
    if not classification and any(_is_a_clock(key, y) for key in keys):
        return "time"
    if not len(keys):
        is_in_bands = np.fromiter(map(_is_in_bands, values), bool)
        keys, monotone = values[is_in_bands], monotone | is_in_bands
    key = max(keys, key=lambda each: len(np.unique(each)), default=None)
    # A table that is sorted by several columns, or a factorial design, has further keys.
    inner = {} if key is None else _inner_keys(table, columns, rows, key)
    monotone |= np.isin(smooth, list(inner))
    if key is not None and inner and not classification:
        *outer, last = key, *inner.values()
        cells = np.cumsum(np.diff(outer, prepend=0).any(axis=0))
        rest = _without(last, _without_means(cells, y[None] / abs(y).max()))
        if _wanders(rest)[0] and _serial_lag(rest):  # The keys are a date, such as year and month.
            return "time"
    if is_sorted and not classification:
        key = y

    unexplained = key is None or bool(_serial_lag(_without(key, series)))
    if is_sorted or unexplained:
        others = values[~monotone]
        if is_sorted:  # clusters that follow one another change in a few jumps, and are no series
            others = others[_wanders(others)]
        others = _without_means(runs, rankdata(others, axis=1))
        others = others if key is None else _without(key, others)
        kind = "sorted" if is_sorted else "trend" if trends and len(series) <= 2 else "other"
        # The highest of many correlations is high by chance alone.
        luck = np.sqrt(2 * np.log(len(columns) + 1) / len(rows))
        least = np.tanh(np.arctanh(_COLUMN_CORRELATION[kind]) + luck)
        if (_autocorrelation(others, runs, lag) > least).any():
            return "time"
    # A key with few values, such as the year, does not explain a trend that goes on within them.
    if key is None or (unexplained and not is_sorted and not inner and _has_levels(key)):
        return "none"
    return "sorted"


def _series(table: Table, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return columns scaled to 0..1, in which labels get numbers that ignore their spelling.

    Labels are numbered as they appear, so that rows which are grouped by them count as sorted.
    Many scattered labels would then rise with the row number, so their numbers are shuffled.
    """
    values = table.unit(columns, rows)
    for place in np.flatnonzero(table.categorical[columns]):
        codes = table.label_codes(columns[place], rows)
        if not _has_levels(codes) and np.mean(codes[1:] == codes[:-1]) < 0.5:
            codes = np.random.default_rng(0).permutation(codes.max() + 1)[codes]
        values[place] = codes / max(codes.max(), 1)
    return values


def _ranks(y: np.ndarray) -> np.ndarray:
    """Return what ``rankdata`` does, without its slow stable sort."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[codes]


def _runs(y: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the sets of rows that share a mean if rows are independent, and whether y is sorted.

    These are the classes, or the runs of one class if runs are long: each may be another cluster.
    A stray label or two do not end a run.
    """
    starts = np.flatnonzero(np.r_[True, y[1:] != y[:-1]])
    n_classes = len(np.unique(y))
    if len(starts) == n_classes:
        return y, True
    lengths = np.diff(starts, append=len(y))
    long = starts[lengths > 2]
    long = long[np.diff(y[long], prepend=-1) != 0]
    if lengths[lengths > 2].sum() < 0.9 * len(y) or len(long) > len(y) / _MIN_ROWS:
        return y, len(starts) < 2 * n_classes
    runs = np.searchsorted(long[1:], np.arange(len(y)), "right")
    # Strays that nearly all lie where one class gives way to the next are those of a noisy trend.
    strays = np.flatnonzero(y != y[long][runs])
    distances = abs(strays[:, None] - long[1:]).min(axis=1, initial=len(y))
    is_gradual = len(strays) >= 3 and np.mean(distances < len(y) / (2 * len(long))) >= 0.85
    return runs, len(long) == n_classes and not is_gradual


def _is_sorted(y: np.ndarray) -> bool:
    """Say whether a regression target is a sorted sample, and not a series that keeps rising."""
    steps = np.diff(y / abs(y).max())
    along, against = sorted([steps[steps > 0], -steps[steps < 0]], key=len, reverse=True)
    if len(against):  # a misplaced row or the start of another sorted file is a long way back
        return len(against) < len(along) / 8 and np.median(against) > 5 * np.median(along)
    is_a_grid = len(along) < len(steps) or np.mean(along < 1.01 * along.min()) > 0.5
    return bool(is_a_grid or not is_regular(along))


def _wanders(series: np.ndarray) -> np.ndarray:
    """Return which series are typically further from their fourth neighbour than from the first.

    A random walk is twice as far, and independent noise around a slowly changing mean no further.
    """
    near, far = (np.median(abs(series[:, k:] - series[:, :-k]), axis=1) for k in (1, 4))
    return far > 1.4 * near


def _indicators(y: np.ndarray) -> np.ndarray:
    """Return a 0/1 series for each of the commonest classes."""
    commonest = np.argsort(-np.bincount(y), kind="stable")[:_MAX_LEVELS]
    return (commonest[:, None] == y).astype(float)


def _serial_lag(series: np.ndarray) -> int:
    """Return the lag at which the series, taken together, resemble themselves most; 0 if none."""
    n = series.shape[1]
    series = series - series.mean(axis=1, keepdims=True)
    lags = range(1, min(_MAX_LAG, n // 10) + 1)
    products = np.array([np.einsum("ij,ij", series[:, k:], series[:, :-k]) for k in lags])
    least = max(_TARGET_CORRELATION, min(0.6, 4 / n**0.5)) * np.einsum("ij,ij", series, series)
    return int(products.argmax()) + 1 if products.max() > max(least, 1e-9) else 0


def _autocorrelation(series: np.ndarray, runs: np.ndarray, lag: int) -> np.ndarray:
    """Return the higher of each centred series' autocorrelations at 1 and ``lag``, within runs."""
    variances = np.einsum("ij,ij->i", series, series) / series.shape[1]
    halves = variances
    for k in {1, lag}:
        within = runs[k:] == runs[:-k]
        if np.count_nonzero(within) >= len(runs) / 4:
            squares = (series[:, k:] - series[:, :-k]) ** 2
            halves = np.minimum(halves, squares @ (within / (2 * within.sum())))
    return 1 - np.divide(halves, variances, out=np.ones(len(series)), where=variances > 1e-12)


def _smoothest(
    table: Table, columns: np.ndarray, rows: np.ndarray, runs: np.ndarray, lag: int
) -> np.ndarray:
    """Return the columns that change least from row to row, within the runs."""
    smoothness = np.empty(len(columns))
    width = max(1, 200_000 // len(rows))
    for start in range(0, len(columns), width):
        block = _series(table, columns[start : start + width], rows)
        # A column that nearly always has one value can't tell where a row lies.
        means = block.mean(axis=1)
        rare = np.flatnonzero(abs(means - 0.5) > 0.45)
        rare = rare[(block[rare] == means[rare, None].round()).mean(axis=1) > 0.95]
        best = _autocorrelation(_without_means(runs, block), runs, lag)
        best[rare] = -np.inf
        smoothness[start : start + width] = best
    order = np.argsort(-smoothness, kind="stable")[:_SHORTLIST]
    return columns[order[smoothness[order] > _LEAST_SMOOTHNESS]]


def _inner_keys(
    table: Table, columns: np.ndarray, rows: np.ndarray, key: np.ndarray
) -> dict[int, np.ndarray]:
    """Return the columns, with their values, by which rows with equal earlier keys are sorted."""
    tied, found = np.diff(key) == 0, dict[int, np.ndarray]()
    if np.count_nonzero(tied) < _MIN_ROWS // 2:
        return found
    columns = columns[:_MAX_KEY_COLUMNS]
    values = _series(table, columns, rows)
    while np.count_nonzero(tied) >= _MIN_ROWS // 2:
        moves = np.diff(values)[:, tied]
        is_key = ((moves >= 0).all(axis=1) | (moves <= 0).all(axis=1)) & moves.any(axis=1)
        if not is_key.any():
            break
        found.update(zip(columns[is_key].tolist(), values[is_key]))
        tied &= ~np.diff(values[is_key]).any(axis=0)
    return found


def _is_in_bands(column: np.ndarray) -> bool:
    """Say whether rows are sorted by bands of a column, such as decades of age, but not within."""
    rising = column if column[0] < column[-1] else -column
    is_cut = np.maximum.accumulate(rising)[:-1] < np.minimum.accumulate(rising[::-1])[-2::-1]
    bands = np.cumsum(np.r_[False, is_cut])
    is_large = np.bincount(bands) >= _MIN_ROWS // 2
    if is_large.sum() < _MIN_BANDS or is_large[bands].mean() < 0.9:
        return False
    within = _autocorrelation(_without_means(bands, column[None]), bands, 1)[0]
    return bool(within < _COLUMN_CORRELATION["other"])


def _has_levels(key: np.ndarray) -> bool:
    return len(np.unique(key)) <= min(_MAX_LEVELS, len(key) / 4)


def _without(key: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Return what is left of each series once a smooth function of ``key`` is taken out."""
    if _has_levels(key):
        return _without_means(key, series)
    basis = np.polynomial.legendre.legvander(2 * rankdata(key) / len(key) - 1, _DEGREE)
    basis = np.linalg.qr(basis)[0]
    return series - series @ basis @ basis.T


def _without_means(levels: np.ndarray, series: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(levels, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(series[:, np.argsort(codes)], np.cumsum(counts) - counts, axis=1)
    return series - (sums / counts)[:, codes]


def _is_a_clock(key: np.ndarray, y: np.ndarray) -> bool:
    """Say whether ``y`` wanders along a rising column, and is no function of it.

    A function of the key plus noise is as far from its fourth neighbour as from its first, and one
    without noise takes its large steps where the key does. A random walk does neither.
    """
    if _has_levels(key):
        return False
    y = y / abs(y).max()
    near = abs(np.diff(y))
    # A steep function of the key seems to wander too, but what it leaves over does not.
    wanders = _wanders(y[None])[0] and _serial_lag(_without(key, y[None]))
    if not wanders or np.ptp(near) < 1e-12 or np.ptp(np.diff(key)) < 1e-12:
        return False
    return bool(spearmanr(near, abs(np.diff(key)))[0] < 0.15)
