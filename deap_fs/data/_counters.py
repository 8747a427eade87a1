"""Find the columns that only count or name the rows: row numbers, ids and timestamps.

Such a column predicts the target whenever the rows were collected class by class, and says nothing
about a new row. It differs from a measurement by which the rows are sorted in its spacing: a sorted
sample has irregular gaps, and has ties wherever it is dense.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from deap_fs.data._column import read_columns
from deap_fs.data._frames import take_columns, take_rows
from deap_fs.data._table import Table

# Fewer values than this can be evenly spaced by accident.
_MIN_VALUES = 12
# A sample of whole numbers has about one tie for every two gaps of 1. So this many smallest gaps
# without any tie have a probability near exp(-8).
_MIN_SMALLEST_GAPS = 16
# Columns are screened on this many evenly spaced rows, so that wide tables cost little.
_SCREENED_ROWS = 32
# A table with more shuffled permutations than this holds ranks, not ids.
_MAX_SHUFFLED_IDS = 3
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|rownames?|unnamed)($|[\W_])|^(idx|index|row)$)|[a-z]I[Dd]$"
)


class Counters(NamedTuple):
    """The columns that count the rows, and those that may be either ids or measurements."""

    certain: list[int]
    doubtful: list[int]


def find_counters(table: Table, target: np.ndarray, first: np.ndarray) -> Counters:
    """Return the counters of a table. ``first`` has the first row that equals each row."""
    # An exact copy repeats the id of its original, so copies are left out.
    rows = np.flatnonzero(first == np.arange(table.n_rows))
    if len(rows) < _MIN_VALUES:
        return Counters([], [])
    columns = filled_columns(table, 0.5)
    places = np.linspace(0, len(rows) - 1, min(len(rows), _SCREENED_ROWS)).astype(int)
    sample = table.values[:, rows[places]][columns]
    sample = sample.toarray() if table.is_sparse else sample
    rises, falls = sample[:, 1:] > sample[:, :-1], sample[:, 1:] < sample[:, :-1]
    ordered = (rises.sum(axis=1) >= 6 * falls.sum(axis=1)) & (rises.mean(axis=1) > 0.3)
    ordered |= (falls.sum(axis=1) >= 6 * rises.sum(axis=1)) & (falls.mean(axis=1) > 0.3)
    ranked = np.sort(sample, axis=1)
    distinct = (ranked[:, 1:] > ranked[:, :-1]).all(axis=1) & (sample == sample.round()).all(axis=1)

    counters: list[int] = []
    doubtful: list[int] = []
    for column in columns[ordered].tolist():
        is_words = table.text[column] and table.categorical[column]
        if is_words and not _is_serial_text(table, column, rows[places]):
            continue  # The alphabetical order of words means nothing.
        values = table.dense([column])[0, rows]
        known = ~np.isnan(values)
        values = values[known]
        if _counts(values, target[rows][known]) or _tells_time(table, column, values, rows[places]):
            counters.append(column)
        elif _could_count(values):
            # Only a target that follows the column loosely suggests a measurement.
            steps = target[rows[1:]] != target[rows[:-1]]
            is_sorted = np.count_nonzero(steps) < len(np.unique(target)) < len(rows) / 2
            follows = abs(stats.spearmanr(target[rows], rows)[0]) > 3 / len(rows) ** 0.5
            (doubtful if follows and not is_sorted else counters).append(column)

    rest = np.setdiff1d(columns[distinct], counters + doubtful)
    shuffled = []
    for column, ranked in _without_ties(table, rest, rows):
        is_coded = ranked[0] == 0  # Text has codes from 0, but dates, such as of birth, do not.
        is_serial = is_coded and _is_serial_text(table, column, rows[places])
        if is_serial or _ID_NAME.search(table.names[column]):
            counters.append(column)
        elif not table.text[column] and _is_too_dense(_rising_gaps(ranked), len(rows) // 5):
            shuffled.append(column)
    if len(shuffled) <= _MAX_SHUFFLED_IDS:
        doubtful += shuffled
    if len(counters) == np.count_nonzero(~table.constant):  # nothing else is left to select
        return Counters([], sorted(counters))
    return Counters(sorted(counters), sorted(doubtful))


def filled_columns(table: Table, share: float) -> np.ndarray:
    """Return the columns that vary, without sparse ones that fill under ``share`` of the rows."""
    usable = ~table.constant
    if table.is_sparse:
        usable &= np.diff(table.values.indptr) >= share * table.n_rows
    return np.flatnonzero(usable)


def _without_ties(
    table: Table, columns: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield those of the columns in which no value repeats, each with its sorted values."""
    width = max(1, 500_000 // table.n_rows)
    for part in np.split(columns, range(width, len(columns), width)):
        values = np.sort(table.dense(part)[:, rows], axis=1)
        unique = (values[:, 1:] > values[:, :-1]).all(axis=1)
        yield from zip(part[unique].tolist(), values[unique])


def _counts(values: np.ndarray, target: np.ndarray) -> bool:
    """Say whether values advance more regularly than a sorted sample can."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    if len(starts) < _MIN_VALUES:
        return False
    run_lengths = np.diff(starts)
    # An id may cover a fixed number of rows, which then share their target. The replicates of a
    # measurement, such as three people of each age, differ in theirs.
    same_target = (target[1:] == target[:-1])[values[1:] == values[:-1]]
    if (run_lengths == run_lengths[0]).all() and same_target.sum() >= 0.95 * len(same_target):
        values = values[starts]
    gaps = _rising_gaps(values)
    usual = np.median(gaps)
    if usual > 0 and np.mean(abs(gaps - usual) < usual / 100) >= 0.9:
        # It may restart, as in two files joined, but not as often as the hour of the day does.
        return len(np.unique(values)) > len(values) / 3
    if (gaps <= 0).any():
        return False
    return _is_too_dense(gaps) or (is_regular(gaps) and not (values % 1).any())


def is_regular(gaps: np.ndarray) -> bool:
    """Say whether positive gaps are too alike to lie between the values of a sorted sample.

    Those are about exponential, so that 16% of them are under a quarter of their median.
    """
    n_small = np.count_nonzero(gaps < np.median(gaps) / 4)
    return bool(stats.binom.cdf(n_small, len(gaps), 0.16) < 1e-5)


def _tells_time(table: Table, column: int, values: np.ndarray, sample: np.ndarray) -> bool:
    """Say whether a column holds timestamps in order, which may be irregular and may repeat."""
    gaps = _rising_gaps(values)
    if (gaps < 0).any() or np.count_nonzero(gaps) < _MIN_VALUES:
        return False
    # Seconds since 1970, and dates written as 20240131, are far from zero for the span they cover.
    is_far = abs(values).min() > max(1e7, 3 * gaps.sum()) and not table.extreme[column]
    return is_far or _is_serial_text(table, column, sample)


def _could_count(values: np.ndarray) -> bool:
    """Say whether values rise at a steady rate, as sparse ids and elapsed times do."""
    if len(values) < _MIN_VALUES:
        return False
    gaps = _rising_gaps(values)
    if (gaps <= 0).any():
        return False
    # The gaps of a sample are independent. Those of a transformed row number change smoothly.
    if np.median(abs(np.diff(np.log(gaps)))) < 0.1:
        return True
    if (values % 1).any() and not is_regular(gaps):
        return False
    return stats.kstest(np.cumsum(gaps) / gaps.sum(), "uniform").pvalue > 1e-3


def _rising_gaps(values: np.ndarray) -> np.ndarray:
    gaps = np.diff(values / 2)  # halved, so that no difference overflows
    return gaps if np.count_nonzero(gaps > 0) >= np.count_nonzero(gaps < 0) else -gaps


def _is_too_dense(gaps: np.ndarray, least: int = 0) -> bool:
    n_smallest = np.count_nonzero(gaps <= 1.01 * gaps.min())
    return bool(n_smallest >= min(max(least, _MIN_SMALLEST_GAPS), len(gaps)))


def _is_serial_text(table: Table, column: int, rows: np.ndarray) -> bool:
    """Say whether text follows a template with a number in it, as ids and dates do."""
    if not table.text[column]:
        return False
    (texts,) = read_columns(take_rows(take_columns(table.X, [column]), rows))
    templates = {re.sub(r"[\da-fA-F]+", "0", str(text)) for text in texts.values}
    return len(templates) <= len(rows) / 4 and not texts.has_amounts
