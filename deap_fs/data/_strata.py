"""The kinds of rows that default folds spread out, and which of them a scorer needs in each fold.

Strata are numbered from 0. A row lies in one stratum for each column of the array of strata.
"""

from typing import Any

import numpy as np

from deap_fs._tables import name_list
from deap_fs.data._dataset import Dataset
from deap_fs.data._stand_ins import predicting, predicting_rows, try_scorer

# Of survival records: an early event, and a row that outlasts all of those. A concordance index
# needs such a pair. In a second column, the longest follow-up is set apart from all other rows.
_EARLY_EVENT, _LATE, _SHORTER, LONGEST = 1, 2, 3, 4
# Whether a scorer needs every label is tried on this many rows at most, and a row of each label.
_TRIAL_ROWS = 100


def strata_of(data: Dataset) -> np.ndarray:
    """Return the strata of each row, with shape (rows, outputs).

    They are the classes, or for regression whether a row differs from a value that most rows have.
    """
    if data.survival is not None:
        event, time = data.survival
        cuts = np.unique(time)
        n_early = np.searchsorted(np.sort(time[event]), cuts, "right")
        n_late = len(time) - np.searchsorted(np.sort(time), cuts, "right")
        is_late = time > cuts[np.minimum(n_early, n_late).argmax()]
        kinds = np.where(is_late, _LATE, event * _EARLY_EVENT)
        return np.column_stack([kinds, np.where(time == cuts[-1], LONGEST, _SHORTER)])
    columns, start = [], 0
    for output in data.outputs:
        codes = output.target
        if not data.classification:
            differs = codes != np.sort(codes)[data.n_rows // 2]
            codes = (differs & (differs.mean() < 0.5)).astype(np.intp)
        columns.append(codes + start)
        start += codes.max() + 1
    return np.column_stack(columns)


def needs(data: Dataset, strata: np.ndarray, scoring: Any) -> tuple[np.ndarray, bool]:
    """Return which strata a test fold needs for a true score, and whether it has none without."""
    count = strata.max() + 1
    if isinstance(scoring, list):  # The folds must serve each of a problem's scorers.
        needed, required = zip(*(needs(data, strata, each) for each in scoring))
        return np.logical_or.reduce(needed), any(required)
    if data.survival is not None:
        return np.isin(np.arange(count), (_EARLY_EVENT, _LATE)), False
    if not data.classification:  # R² is undefined on a constant target.
        return np.full(count, True), False

    def score(model: Any, truth: np.ndarray) -> float:
        return try_scorer("accuracy" if scoring is None else scoring, model.with_accuracy(), truth)

    if data.is_single_output:
        every, classes = np.arange(count), data.classes
        whole, part = (score(predicting(classes, t), classes[t]) for t in (every, every[1:]))
    else:
        rows = np.union1d(
            np.unique(strata, return_index=True)[1] // strata.shape[1],
            np.arange(min(_TRIAL_ROWS, data.n_rows)),
        )
        others = rows[(strata[rows] != np.bincount(strata.ravel()).argmin()).all(axis=1)]
        whole, part = (score(predicting_rows(data.y[r]), data.y[r]) for r in (rows, others))
    is_needed = np.isfinite(whole) and not np.isclose(whole, part)
    if data.is_single_output and count == 2:
        # On one class, only a mean over rows, such as accuracy, still measures the same thing.
        model = predicting(classes, np.zeros(4, dtype=np.intp))
        scores = [score(model, classes[truth]) for truth in ([0, 0, 0, 1], [0, 1, 1, 1])]
        is_needed = not np.allclose(scores, [0.75, 0.25])
    return np.full(count, is_needed), bool(np.isfinite(whole) and not np.isfinite(part))


def describe_classes(data: Dataset, flags: np.ndarray) -> str:
    """Name the flagged strata of a classification for a message."""
    names = [
        repr(label) if data.is_single_output else f"{label!r} in column {output.number} of y"
        for output in data.outputs
        for label in output.classes.tolist()
    ]
    return f"class {name_list([name for name, flag in zip(names, flags) if flag], 5)}"
