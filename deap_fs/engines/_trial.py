"""Trying the estimator before a search, to find the columns on which it always fails.

Without this, every subset with such a column would rank last, and the pick would quietly lack it.
"""

import math
from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np

from deap_fs._runtime.relay import recorded
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs.data import Fold, check_labels, representative_rows, take_rows
from deap_fs.preparation import is_tabular
from deap_fs.scoring import TRIAL_ROWS, CrossValidation

# Without this limit, an estimator that fails on any input would be tried on every column in turn.
_MAX_TRIALS = 200
# A wide table is tried in blocks, as a model meant for few columns may not fit in memory with all.
_BLOCK_COLUMNS, _MAX_BLOCKS = 64, 32


def check_columns(validation: CrossValidation, columns: np.ndarray, suspects: np.ndarray) -> None:
    """Raise an error that names those of the ``suspects`` on which the estimator always fails.

    ``columns`` are all that a search may select. The estimator is tried on a few rows first, and
    on the folds themselves only if that fails, as it may just need more rows.
    """
    if not len(suspects):
        return
    blocks = np.array_split(suspects, min(_MAX_BLOCKS, math.ceil(len(suspects) / _BLOCK_COLUMNS)))
    # An estimator's own workers would print their warnings, or fail under an "error" filter.
    with recorded(), single_threaded(), joblib.parallel_config("sequential"):
        # A sample of rows can't show whether a sum overflows, so extreme columns skip this trial.
        failing = [
            block
            for block in blocks
            if validation.data.table.extreme[block].any()
            or _failure(validation, block, [_small_fold(validation, block)])
        ]
        if not failing:
            return
        check_labels(validation.table_of(np.concatenate(failing)))
        others = np.setdiff1d(columns, np.concatenate(failing))[:_BLOCK_COLUMNS]
        culprits = _culprits(validation, [others, *failing[::-1]])
    if culprits:
        raise ValueError(_message(validation, culprits)) from next(iter(culprits.values()))


def _failure(
    validation: CrossValidation, columns: np.ndarray, folds: Sequence[Fold], X: Any = None
) -> Exception | None:
    try:
        X = validation.table_of(columns) if X is None else X
        for train, test in folds:
            model = validation.fit(validation.model_for(columns), take_rows(X, train), train)
            if hasattr(model, "predict"):
                model.predict(take_rows(X, test))
    except Exception as error:
        return error
    return None


def _small_fold(validation: CrossValidation, columns: np.ndarray) -> Fold:
    """Return few rows that hold each column's extremes and a missing value, and rows to test on.

    The test rows hold the rarest category of each text column, which an encoder may not know.
    """
    data, table = validation.data, validation.data.table
    sample = representative_rows(data.target, data.classification, TRIAL_ROWS)
    if table.is_sparse:  # The highest value is left out, as only a negative one is ever refused.
        values = table.values[columns]
        stored = values.indices[np.isnan(values.data)][:TRIAL_ROWS]
        lowest = np.asarray(values.argmin(axis=1)).ravel()[table.ranges[0][columns] < 0]
        return np.unique(np.concatenate([sample, stored, lowest])), sample
    train, rare = [sample], []
    for column in columns:
        values = table.values[column]
        # argmax stops at a missing value, which fmin and fmax skip.
        ends = values == table.ranges[0][column], values == table.ranges[1][column]
        train.append(np.array([values.argmax(), *(end.argmax() for end in ends)]))
        if table.text[column]:
            _, first, counts = np.unique(values, return_index=True, return_counts=True)
            rare.append(first[counts.argmin()])
    return np.setdiff1d(np.concatenate(train), rare), np.union1d(sample, rare).astype(np.intp)


def _culprits(validation: CrossValidation, pending: list[np.ndarray]) -> dict[int, Exception]:
    """Halve sets of columns until single ones fail, and keep those that spoil a working subset."""
    table, folds = validation.data.table, validation.folds
    failing: dict[int, Exception] = {}
    working = None
    for _ in range(_MAX_TRIALS):
        if not (pending := [part for part in pending if len(part)]):
            break
        part = pending.pop()
        error = _failure(validation, part, folds)
        if error is None:
            working = part if working is None or len(part) < len(working) else working
        elif len(part) > 1:
            pending += np.array_split(part, 2)[::-1]
        else:
            failing[int(part[0])] = error
    if working is None:  # If nothing works, only missing values and text point to a column.
        return {
            column: error
            for column, error in failing.items()
            if (table.missing[column] or table.text[column])
            and repr(error) != repr(_failure_on_numbers(validation, column))
        }
    # An estimator may need several columns, or take only a few. So a column is blamed only if it
    # also fails in a subset that works without it.
    return {
        column: error
        for column, error in failing.items()
        if all(
            _failure(validation, np.union1d(rest, [column]), folds)
            for rest in (working, working[1:])
        )
    }


def _failure_on_numbers(validation: CrossValidation, column: int) -> Exception | None:
    """Try plain numbers in a column's place. An error that remains is that of y or of a setting."""
    data, columns = validation.data, np.array([column])
    numbers = data.table.unit(columns, np.arange(data.n_rows)).T
    return _failure(validation, columns, validation.folds[:1], numbers)


def _message(validation: CrossValidation, culprits: dict[int, Exception]) -> str:
    table, columns = validation.data.table, np.array(sorted(culprits))
    remedy = "pass deap_fs.tabular(model) as estimator, which {} inside each fold"
    causes = [
        (table.text, "text in", remedy.format("encodes it")),
        (table.missing, "missing values (NaN) in", remedy.format("fills them")),
        (table.extreme, "values of extreme magnitude in", "rescale or replace them"),
        (np.ones_like(table.text), "the name or the values of", "rename, transform or drop it"),
    ]
    if is_tabular(validation.estimator):  # Its encoder has dealt with text and missing values.
        del causes[:2]
    sentences = []
    for applies, cause, advice in causes:
        if len(named := columns[applies[columns]]):
            error = culprits[named[0]]
            first_line = str(error).strip().partition("\n")[0]
            sentences.append(
                f"The estimator always fails on {cause} {table.describe(named, 20)}: {advice}. "
                f"It raised {type(error).__name__}: {first_line}"
            )
        columns = columns[~applies[columns]]
    return "\n".join(sentences)
