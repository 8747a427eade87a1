"""Columns that number the rows, and columns that may number them or name their subjects.

A row number predicts the target whenever the rows were collected class by class, and says nothing
about a new row. Only a column that plainly is one is kept from the searches. A suspect stays
selectable, and `assess` withholds its verdict if it is picked.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import stats

from deap_fs.data._column import read_columns
from deap_fs.data._frames import take_columns, take_rows
from deap_fs.data._table import Table

# Fewer values than this can be evenly spaced by accident.
_MIN_ROWS = 12
# Columns are screened on this many evenly spaced rows, so that wide tables cost little.
_SCREENED_ROWS = 32
# A table with more shuffled numberings than this holds ranks, or the factors of a design.
_MAX_SHUFFLED = 3
# Fewer values than this are categories, not subjects.
_MIN_SUBJECTS = 20
# Targets agree above the first of these levels of `_agreement`, and are unrelated below the
# second, which leaves room for chance among twenty pairs.
_AGREE, _DISAGREE = 0.8, 0.4
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|rownames?|unnamed)($|[\W_])|^(idx|index|row)$)|[a-z]I[Dd]$"
)


def find_counters(table: Table) -> list[int]:
    """Return the columns that are distinct in each row, and in even steps or named as an id."""
    if table.n_rows < _MIN_ROWS:
        return []
    rows = np.linspace(0, table.n_rows - 1, min(table.n_rows, _SCREENED_ROWS)).astype(int)
    columns = np.setdiff1d(filled_columns(table, 0.5), np.flatnonzero(table.missing), True)
    sample = table.values[:, rows][columns]
    sample = sample.toarray() if table.is_sparse else sample
    # Decimals number the rows only if they come in order, as those of `np.linspace` do.
    in_order = _is_monotone(sample)
    is_whole = (sample == sample.round()).all(axis=1)
    is_candidate = in_order | is_whole
    is_candidate[is_candidate] = _is_monotone(np.sort(sample[is_candidate]))
    counters: list[int] = []
    shuffled: list[int] = []
    for place in np.flatnonzero(is_candidate):
        column = int(columns[place])
        if not (gaps := np.diff(np.sort(table.dense([column])[0]) / 2)).all():
            continue
        if is_whole[place] and _is_named_as_id(table, column):
            counters.append(column)
        elif table.text[column] and table.categorical[column]:
            counters += [column] * _is_serial_text(table, column, rows)
        elif np.mean(abs(gaps - (usual := np.median(gaps))) < usual / 100) > 0.5:
            (counters if in_order[place] else shuffled).append(column)
    counters += shuffled * (len(shuffled) <= _MAX_SHUFFLED)
    # If a table has nothing else, they are all that can be selected.
    return sorted(counters) if len(counters) < np.count_nonzero(~table.constant) else []


def filled_columns(table: Table, share: float) -> np.ndarray:
    """Return the columns that vary, without sparse ones that fill under ``share`` of the rows."""
    usable = ~table.constant
    if table.is_sparse:
        usable &= np.diff(table.values.indptr) >= share * table.n_rows
    return np.flatnonzero(usable)


def _is_monotone(series: np.ndarray) -> np.ndarray:
    """Return which series rise at every step, or fall at every step."""
    later, earlier = series[..., 1:], series[..., :-1]
    return np.logical_or((later > earlier).all(axis=-1), (later < earlier).all(axis=-1))


def _is_named_as_id(table: Table, column: int) -> bool:
    return bool(_ID_NAME.search(table.names[column]))


def _is_serial_text(table: Table, column: int, rows: np.ndarray) -> bool:
    """Say whether text follows a template with a number in it, as "P0417" does, and no prose."""
    (texts,) = read_columns(take_rows(take_columns(table.X, [column]), rows))
    templates = {re.sub(r"[\da-fA-F]+", "0", str(text)) for text in texts.values}
    return len(templates) <= len(rows) / 4 and all(len(each.split()) <= 2 for each in templates)


def may_number_rows(
    table: Table, column: int, rows: np.ndarray, target: np.ndarray, classification: bool
) -> bool:
    """Say whether a column tells the target, and could be an id with gaps or a timestamp.

    Such a column has distinct whole parts that are spread evenly over their range. It is in row
    order, or so dense that a sample of whole numbers would have ties.
    """
    values = table.dense([column])[0, rows]
    rows, values = rows[~np.isnan(values)], np.floor(values[~np.isnan(values)])
    order = np.argsort(values)
    gaps = np.diff(values[order] / 2)
    if len(rows) < _MIN_ROWS or table.text[column] & table.categorical[column] or not gaps.all():
        return False
    is_dense = np.mean(gaps == gaps.min()) > 0.2
    is_steady = stats.kstest(np.cumsum(gaps / gaps.sum()), "uniform").pvalue > 1e-3
    tells = _agreement(target, classification, rows[order[1:]], rows[order[:-1]]) > _luck(rows)
    return bool(tells and (is_dense or (is_steady and _is_monotone(values))))


def may_name_subjects(
    table: Table,
    column: int,
    target: np.ndarray,
    classification: bool,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    by_name_only: bool,
) -> bool:
    """Say whether a column's repeated values give away the target across the folds.

    Rows with one value then share their target, as a patient's rows do. A measurement can do that
    too, but its neighbouring values have similar targets, and it is not named as an id.
    """
    values = table.dense([column])[0]
    order = np.argsort(values)
    steps = np.diff(values[order] / 2)
    is_repeat, is_step = steps == 0, steps > 0
    is_seen = np.concatenate([np.isin(values[test], values[train]) for train, test in folds[:10]])
    if min(is_repeat.sum(), is_step.sum() + 1) < _MIN_SUBJECTS or is_seen.mean() <= 0.5:
        return False
    within, between = (
        _agreement(target, classification, order[1:][pairs], order[:-1][pairs])
        for pairs in (is_repeat, is_step)
    )
    if (is_named := _is_named_as_id(table, column)) or by_name_only:
        return is_named and within > _luck(order[1:][is_repeat])
    # Subjects that were numbered class by class have like neighbours, but each has as many rows.
    is_balanced = np.ptp(np.unique_counts(values).counts) == 0 and within == 1
    return bool(
        within > _AGREE and (between < _DISAGREE or table.categorical[column] or is_balanced)
    )


def _agreement(target: np.ndarray, classification: bool, a: np.ndarray, b: np.ndarray) -> float:
    """Return 1 if rows ``a`` have the targets of rows ``b``, and about 0 if these are unrelated."""
    if classification:
        by_chance = 1 - (np.bincount(target) / len(target))[target[a]].mean()
        return 1 - np.mean(target[a] != target[b]) / by_chance if by_chance else 0.0
    ranks = np.searchsorted(np.sort(target), target).astype(float)
    return 1 - np.mean((ranks[a] - ranks[b]) ** 2) / (2 * ranks.var()) if ranks.any() else 0.0


def _luck(pairs: np.ndarray) -> float:
    """Return two standard deviations of the agreement of unrelated pairs."""
    return 2 / len(pairs) ** 0.5
