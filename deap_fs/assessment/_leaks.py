"""Causes, other than real signal, that could give a pick a low error."""

import math
from collections.abc import Collection, Iterator

import numpy as np
from scipy import special, stats

from deap_fs.assessment._comparison import CHANCE
from deap_fs.assessment._figures import Figures
from deap_fs.data import Dataset, Folds, may_name_subjects, may_number_rows, representative_rows

# Every column is screened on a sample of this many rows. Those that pass are checked on all rows.
_SCREENED_ROWS = 100
# A column is named only if the chance that any column predicts as well by luck is below this.
_BY_LUCK = 0.001
# A rounded or slightly noisy copy of a regression target has at least this rank correlation.
_PERFECT, _SCREENED = 0.999, 0.99
# A column can be a code for the target only if at least this share of its values are repeated.
_REPEATED = 0.9


def perfect_columns(data: Dataset, picked: Collection[int]) -> list[int]:
    """Return the columns that alone tell the target, or one of its outputs, for every row.

    A row number that was left out is no leak.
    """
    found: set[int] = set()
    for output in () if data.has_records else data.outputs:
        everything, limit = np.arange(data.n_rows), max(_SCREENED_ROWS, 3 * len(output.classes))
        # Copies of a row, and the rows of a group, agree in any column without its being a leak.
        codes = np.unique_inverse(output.target).inverse_indices
        unrelated = np.unique(data.units * data.n_rows + codes, return_index=True)[1]
        sample = unrelated[
            representative_rows(output.target[unrelated], output.classification, limit)
        ]
        for columns in data.table.column_blocks(len(sample)):
            suspects = columns[_may_be_perfect(output, columns, sample)].tolist()
            suspects = [c for c in suspects if _is_perfect(output, c, unrelated)]
            found.update(c for c in suspects if _is_perfect(output, c, everything))
    return sorted(found - (set(data.counters) - set(picked)))


def _in_order(values: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the rows by each column. Return their targets, and where the value stays the same."""
    values = np.where(np.isnan(values), np.inf, values)
    order = values.argsort(axis=1)
    values = np.take_along_axis(values, order, axis=1)
    return target[order], values[:, 1:] == values[:, :-1]


def _may_be_perfect(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    targets, ties = _in_order(data.table.unit(columns, rows), data.target[rows])
    changes = targets[:, 1:] != targets[:, :-1]
    is_pure = ~(ties & changes).any(axis=1)
    if data.classification:
        # Missing values have been put in the middle of the column, where they may split a class.
        is_sorted = is_pure & (changes.sum(axis=1) <= len(data.classes) + 1)
    else:
        ranks = np.sort(data.target[rows]).searchsorted(targets)
        is_sorted = abs(_correlations(ranks, np.arange(len(rows)))) >= _SCREENED
    return ~data.table.constant[columns] & (is_sorted | (is_pure & ties.any(axis=1)))


def _is_perfect(data: Dataset, column: int, rows: np.ndarray) -> bool:
    """Say whether a column is a code for the target, or puts it in order, and not by luck."""
    (targets,), (ties,) = _in_order(data.table.dense([column])[:, rows], data.target[rows])
    changes, log_bar = targets[1:] != targets[:-1], math.log(_BY_LUCK / data.n_columns)
    _, codes, counts = np.unique(targets, return_inverse=True, return_counts=True)
    is_pure, is_repeated = not (ties & changes).any(), np.r_[ties, False] | np.r_[False, ties]
    # A rare class must have repeated values too, or a column of zeros and a few ids would pass.
    shares = np.bincount(codes, is_repeated) / counts if data.classification else is_repeated.mean()
    is_code = is_pure and np.min(shares) > 0 and is_repeated.mean() >= _REPEATED
    # By luck, a row has the target of the one before as often as that target occurs.
    if is_code and np.log(counts[codes[1:]][ties] / len(rows)).sum() < log_bar:
        return True
    if data.table.categorical[column]:  # The order of its codes means nothing.
        return False
    log_orders = special.gammaln(len(rows) + 1) - special.gammaln(counts + 1).sum()
    if data.classification:
        n_runs = 1 + int(changes.sum())
        is_sorted = is_pure and n_runs <= len(counts) + data.table.missing[column]
        # This bounds the number of orders of the targets that have no more runs.
        log_sorted = math.lgamma(n_runs + 1) + (n_runs - len(counts)) * math.log(len(rows))
        return bool(is_sorted and log_sorted - log_orders < log_bar)
    ranks = stats.rankdata([targets, np.r_[0, (~ties).cumsum()]], axis=1)
    is_monotone = abs(_correlations(ranks[:1], ranks[1])[0]) >= _PERFECT
    return bool(is_monotone and math.log(2) - log_orders < log_bar)


def _correlations(rows: np.ndarray, other: np.ndarray) -> np.ndarray:
    rows, other = rows - rows.mean(axis=1, keepdims=True), other - other.mean()
    return rows @ other / (np.linalg.norm(rows, axis=1) * np.linalg.norm(other)).clip(1e-300)


def picked_counters(data: Dataset, picked: Collection[int], is_foreign: bool) -> list[int]:
    """Return the picked columns that may only number the rows.

    Our own selector takes a plain row number only on request, so that counts only if it tells the
    target. A selector of another kind takes one unasked.
    """
    copies = data.structure.copies
    rows = np.arange(data.n_rows) if copies is None else np.unique(copies)
    return [
        column
        for column in sorted(picked)
        if (is_foreign and column in data.counters)
        or may_number_rows(data.table, column, rows, data.target, data.classification)
    ]


def doubts(report: Figures, data: Dataset, folds: Folds, is_foreign: bool) -> Iterator[str]:
    """Yield each cause, other than real signal, that could give the pick a low error."""
    # Recalling copies removes their share of the error, or twice that if pairs of rows are scored.
    left = max(0.0, 1 - 2 * folds.copied_share)
    over_recalling = report.paired_test.of(
        report.fold_errors, report.baselines[CHANCE], CHANCE, left
    )
    if folds.copied_share and not over_recalling.interval[0] > 0:
        yield "the folds of cv train on copies of their test rows"
    if data.is_single_output and data.structure.interpolated:
        yield (
            "a class looks oversampled by interpolation, so assess the original rows, with the "
            "oversampler inside the model"
        )
    picked, table = np.flatnonzero(report.supports.any(axis=0)).tolist(), data.table
    if suspects := picked_counters(data, picked, is_foreign):
        yield f"the pick has {table.describe(suspects)}, which may only number the rows"
    # The caller's own folds or groups say which rows are new, unless a column's name says more.
    if subjects := _subjects(data, picked, folds, folds.are_given or data.groups is not None):
        yield f"{subjects}, so pass groups if they are of one subject, or else a splitter as cv"


def subject_notes(report: Figures, data: Dataset, folds: Folds) -> Iterator[str]:
    """Yield a note if the caller's own folds may split subjects, though that raises no doubt."""
    picked = np.flatnonzero(report.supports.any(axis=0)).tolist()
    if folds.are_given and not report.doubts and (found := _subjects(data, picked, folds, False)):
        yield f"Under your cv, {found}. If they are of one subject, pass groups."


def _subjects(data: Dataset, picked: list[int], folds: Folds, by_name_only: bool) -> str:
    """Describe the picked columns that may name subjects, if there are any."""
    suspects = [
        c
        for c in picked
        if may_name_subjects(data.table, c, data.target, data.classification, folds, by_name_only)
    ]
    if not suspects or folds.copied_share:
        return ""
    return (
        f"rows with the same value in {data.table.describe(suspects)} share their target and "
        "were both trained and tested on"
    )
