"""The kinds of rows that default folds spread out, and which of them a scorer needs in each fold.

Strata are numbered from 0. A row lies in one stratum for each column of the array of strata.
"""

from collections.abc import Callable

import numpy as np

from deap_fs._tables import name_list
from deap_fs.data._dataset import Dataset

# Of survival records: an early event, and a row that outlasts all of those. A concordance index
# needs such a pair. In a second column, the longest follow-up is set apart from all other rows.
_EARLY_EVENT, _LATE, _SHORTER, LONGEST = 1, 2, 3, 4

Needs = Callable[[Dataset, np.ndarray], tuple[bool, bool]]
"""Says whether a test fold that lacks a class gets a wrong score, and whether it gets none."""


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


def needed_strata(
    data: Dataset, strata: np.ndarray, needs: Needs | None
) -> tuple[np.ndarray, bool]:
    """Return the strata that each test fold needs, and whether a score is undefined without."""
    count = strata.max() + 1
    if data.survival is not None:
        return np.isin(np.arange(count), (_EARLY_EVENT, _LATE)), False
    if not data.classification:  # R² is undefined on a constant target.
        return np.full(count, True), False
    is_needed, is_required = needs(data, strata) if needs else (False, False)
    return np.full(count, is_needed), is_required


def describe_classes(data: Dataset, flags: np.ndarray) -> str:
    """Name the flagged strata of a classification for a message."""
    names = [
        repr(label) if data.is_single_output else f"{label!r} in column {output.number} of y"
        for output in data.outputs
        for label in output.classes.tolist()
    ]
    return f"class {name_list([name for name, flag in zip(names, flags) if flag], 5)}"
