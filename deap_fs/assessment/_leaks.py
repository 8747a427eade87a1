"""Causes, other than real signal, that could give a pick a low error."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special, stats

from deap_fs.assessment._report import CHANCE, ROW_ORDER, Assessment
from deap_fs.assessment._statistics import is_clear_gain
from deap_fs.data import Dataset, Folds, names_groups, representative_rows

# All columns are tried on so many rows, and only those that pass on the rest.
_SCREENED_ROWS = 100
# A column is named only if so few of the table's would predict as well by luck.
_BY_LUCK = 0.001
# A rounded or slightly noisy copy of a regression target has at least this rank correlation.
_PERFECT, _SCREENED = 0.999, 0.99
# Values count as a code for the target if this share of the rows have theirs in another row too.
_REPEATED = 0.9


def perfect_columns(data: Dataset) -> list[int]:
    """Return the columns that alone tell the target, or one of its outputs, for every row."""
    found: set[int] = set()
    for output in () if data.has_records else data.outputs:
        limit = max(_SCREENED_ROWS, 3 * len(output.classes))
        rows = representative_rows(output.target, output.classification, limit)
        for columns in data.table.column_blocks(len(rows)):
            suspects = columns[_may_be_perfect(output, columns, rows)]
            found.update(c for c in suspects.tolist() if _is_perfect(output, c))
    return sorted(found)


def _in_order(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sort the rows by each column. Return their targets, and where the value stays the same."""
    values = (
        data.table.dense(columns)[:, rows] if len(columns) == 1 else data.table.unit(columns, rows)
    )
    values = np.nan_to_num(values, nan=np.inf)
    order = values.argsort(axis=1)
    values = np.take_along_axis(values, order, axis=1)
    return data.target[rows][order], values[:, 1:] == values[:, :-1]


def _may_be_perfect(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    targets, ties = _in_order(data, columns, rows)
    changes = targets[:, 1:] != targets[:, :-1]
    is_pure = ~(ties & changes).any(axis=1)
    if data.classification:
        # Missing values have been put in the middle of the column, where they may split a class.
        is_sorted = is_pure & (changes.sum(axis=1) <= len(data.classes) + 1)
    else:
        ranks = np.sort(data.target[rows]).searchsorted(targets)
        is_sorted = abs(_correlations(ranks, np.arange(len(rows)))) >= _SCREENED
    return ~data.table.constant[columns] & (is_sorted | (is_pure & ties.any(axis=1)))


def _is_perfect(data: Dataset, column: int) -> bool:
    (targets,), (ties,) = _in_order(data, np.array([column]), np.arange(data.n_rows))
    changes, n_rows = targets[1:] != targets[:-1], data.n_rows
    counts = np.unique_counts(targets).counts
    is_pure, log_bar = not (ties & changes).any(), math.log(_BY_LUCK / data.n_columns)
    # The log of the number of ways in which the targets could be ordered.
    orders = special.gammaln(n_rows + 1) - special.gammaln(counts + 1).sum()
    is_repeated = np.r_[ties, False] | np.r_[False, ties]
    if is_pure and is_repeated.mean() >= _REPEATED and ties.sum() >= n_rows / 2:
        # A row that shares its value with the one before has its target by luck this often.
        shares = counts[np.unique_inverse(targets).inverse_indices] / n_rows
        if np.log(shares[1:][ties]).sum() < log_bar and len(np.unique(targets[is_repeated])) > 1:
            return True
    if data.table.categorical[column]:  # The order of its codes means nothing.
        return False
    if data.classification:
        n_runs = len(counts) + data.table.missing[column]
        return bool(
            is_pure and changes.sum() < n_runs and _runs(n_runs, n_rows, counts) - orders < log_bar
        )
    ranks = stats.rankdata(np.r_[0, (~ties).cumsum()])
    is_monotone = abs(_correlations(stats.rankdata(targets)[None], ranks)[0]) >= _PERFECT
    return bool(is_monotone and math.log(2) - orders < log_bar)


def _runs(n_runs: int, n_rows: int, counts: np.ndarray) -> float:
    """Return the log of at most how many orders of the classes have so few runs."""
    return math.lgamma(n_runs + 1) + (n_runs - len(counts)) * math.log(n_rows)


def _correlations(rows: np.ndarray, other: np.ndarray) -> np.ndarray:
    rows, other = rows - rows.mean(axis=1, keepdims=True), other - other.mean()
    return rows @ other / (np.linalg.norm(rows, axis=1) * np.linalg.norm(other)).clip(1e-300)


def doubts(report: Assessment, data: Dataset, folds: Folds) -> Iterator[str]:
    """Yield each cause, other than real signal, that could give the pick a low error."""
    # Recalling copies removes their share of the error, or twice that if pairs of rows are scored.
    recalling = report.baselines[CHANCE] * max(0.0, 1 - 2 * folds.copied_share)
    if folds.copied_share and not is_clear_gain(
        report.fold_errors, recalling, report.n_test / report.n_train
    ):
        yield "the folds of cv train on copies of their test rows"
    if folds.mix_time and not report.beats(ROW_ORDER):
        yield "the rows seem to be in time order, and the folds of cv mix them"
    by_order = report.baselines.get(ROW_ORDER, ())
    if not data.is_single_output and not np.isfinite(by_order).all():
        yield "the rows seem to be in time order, and the scorer can't judge the order alone"
    picked, structure, table = report.supports.sum(axis=0), data.structure, data.table
    if suspects := [column for column in structure.telling_counters if picked[column]]:
        yield f"the pick has {table.describe(suspects)}, which may only number the rows"
    judged = table, data.target, data.classification
    suspects = [c for c in np.flatnonzero(picked).tolist() if names_groups(*judged, c, folds)]
    if suspects and not folds.copied_share:
        yield (
            f"rows with the same value in {table.describe(suspects)} share their target and "
            "were both trained and tested on, so pass groups if they are of one subject"
        )
