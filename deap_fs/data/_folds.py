"""Cross-validation folds, drawn once."""

import copy
from contextlib import nullcontext
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn import model_selection

from deap_fs._checks import check_integer
from deap_fs._runtime.relay import recorded
from deap_fs.data._dataset import Dataset
from deap_fs.data._limits import check_fold_count

Fold = tuple[np.ndarray, np.ndarray]


class Folds(list[Fold]):
    """The training and test rows of each fold, with ``notes`` on how they were drawn."""

    notes: tuple[str, ...] = ()


def is_a_count(cv: Any) -> bool:
    """Say whether ``cv`` leaves it to the library to draw the folds."""
    return cv is None or isinstance(cv, Integral)


def draw_folds(cv: Any, data: Dataset, seed: int | None = None) -> Folds:
    """Return the folds for any ``cv``. A seed shuffles the rows, and seeds an unseeded splitter."""
    if isinstance(cv, Folds):
        return cv
    X, y, groups = data.table.X, data.y, data.groups
    check_fold_count(cv, X, y, groups)
    is_drawn_here = is_a_count(cv) and seed is not None
    if is_a_count(cv):
        # Consecutive folds of a sorted target would test only on values never trained on.
        if seed is None and not data.classification and _follows_row_order(y):
            seed = 0
        cv = _k_fold(5 if cv is None else cv, data, seed)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        cv = copy.deepcopy(cv)  # It may own a generator.
        is_unseeded = getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True)
        if seed is not None and is_unseeded:
            cv.random_state = seed % 2**32
    elif isinstance(cv, str) or not np.iterable(cv):
        raise ValueError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}.")
    if groups is not None and _ignores_groups(cv):
        raise ValueError(
            f"cv={type(cv).__name__} ignores groups, so one group's rows would be both trained "
            "and tested on: use a number of folds, or a group splitter such as GroupKFold."
        )
    rows = np.arange(len(y))
    if groups is not None and type(cv) is model_selection.TimeSeriesSplit:
        cv = _without_shared_groups(cv.split(X), groups)
    # A class with fewer rows than folds is routine in wide data, and does no harm to a selector.
    with recorded() if is_drawn_here else nullcontext():
        splits = cv.split(X, y, groups) if hasattr(cv, "split") else cv
        folds = Folds((rows[train], rows[test]) for train, test in splits)
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    return folds


def most_folds(data: Dataset) -> int:
    """Return how many folds the rows can fill."""
    most = np.bincount(data.target).max() if data.classification else data.n_rows // 2
    if data.groups is not None:
        most = min(most, len(np.unique(data.groups)))
    if most < 2:
        raise ValueError(
            f"{data.n_rows} sample(s) are too few to cross-validate on: give at least two groups, "
            "and two rows of some class, or four rows for regression."
        )
    return int(most)


def _k_fold(n_splits: int, data: Dataset, seed: int | None) -> Any:
    kinds = {
        (False, False): model_selection.KFold,
        (True, False): model_selection.StratifiedKFold,
        (False, True): model_selection.GroupKFold,
        (True, True): model_selection.StratifiedGroupKFold,
    }
    return kinds[data.classification, data.groups is not None](
        check_integer("cv", n_splits, minimum=2),
        shuffle=seed is not None,
        random_state=None if seed is None else seed % 2**32,
    )


def _without_shared_groups(splits: Any, groups: np.ndarray) -> list[Fold]:
    folds = [(train[~np.isin(groups[train], groups[test])], test) for train, test in splits]
    if not all(len(train) for train, _ in folds):
        raise ValueError(
            "With these groups, a TimeSeriesSplit has no earlier rows outside the groups that it "
            "tests on: drop groups to predict their own future, or use a group splitter."
        )
    return folds


def _follows_row_order(y: np.ndarray) -> bool:
    return abs(np.corrcoef(rankdata(y), np.arange(len(y)))[0, 1]) > 0.5


def _ignores_groups(cv: Any) -> bool:
    return type(cv) in (
        model_selection.KFold,
        model_selection.LeaveOneOut,
        model_selection.LeavePOut,
        model_selection.RepeatedKFold,
        model_selection.RepeatedStratifiedKFold,
        model_selection.ShuffleSplit,
        model_selection.StratifiedKFold,
        model_selection.StratifiedShuffleSplit,
    )
