"""Cross-validation folds, drawn once."""

import copy
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn import model_selection

from deap_fs._checks import check_integer

Fold = tuple[np.ndarray, np.ndarray]


def k_fold(n_splits: int, stratified: bool, grouped: bool, seed: int | None = None) -> Any:
    """Return the splitter that a number of folds stands for. A seed shuffles the rows."""
    kinds = {
        (False, False): model_selection.KFold,
        (True, False): model_selection.StratifiedKFold,
        (False, True): model_selection.GroupKFold,
        (True, True): model_selection.StratifiedGroupKFold,
    }
    n_splits = check_integer("cv", n_splits, minimum=2)
    return kinds[stratified, grouped](n_splits, shuffle=seed is not None, random_state=seed)


def draw_folds(
    cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, classification: bool
) -> list[Fold]:
    """Return the training and test rows of each fold."""
    if cv is None or isinstance(cv, Integral):
        # Consecutive folds of a sorted target would test only on values never trained on.
        seed = 0 if not classification and _follows_row_order(y) else None
        cv = k_fold(5 if cv is None else int(cv), classification, groups is not None, seed)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        cv = copy.deepcopy(cv)  # it may own a generator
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
    splits = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    return folds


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
