"""The folds of a fit."""

import copy
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from deap_fs.data import Fold, check_fold_count, draw_folds, k_fold


def is_a_count(cv: Any) -> bool:
    """Say whether ``cv`` leaves it to us to draw the folds."""
    return cv is None or isinstance(cv, Integral)


def seeded_splitter(cv: Any, seed: int) -> Any:
    """Return ``cv``, or a seeded copy if it would shuffle by NumPy's global stream."""
    if getattr(cv, "random_state", seed) is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = seed % 2**32
    return cv


def shuffled_folds(
    n_folds: int, y: np.ndarray, groups: np.ndarray | None, classification: bool, seed: int
) -> list[Fold]:
    """Draw folds that keep groups together and classes in proportion."""
    check_fold_count(n_folds, y, y, groups)
    splitter = k_fold(n_folds, classification, groups is not None, seed % 2**32)
    with warnings.catch_warnings():
        # A class with fewer rows than folds is routine in wide data, and does no harm here.
        warnings.filterwarnings("ignore", "The least populated class")
        return draw_folds(splitter, np.empty((len(y), 0)), y, groups, classification)


def most_folds(y: np.ndarray, groups: np.ndarray | None, classification: bool) -> int:
    """Return how many folds the rows can fill."""
    most = np.unique(y, return_counts=True)[1].max() if classification else len(y) // 2
    if groups is not None:
        most = min(most, len(np.unique(groups)))
    if most < 2:
        raise ValueError(
            f"{len(y)} sample(s) are too few to cross-validate on: give at least two groups, and "
            "two rows of some class, or four rows for a quantity."
        )
    return int(most)


def warn_of_lone_rows(y: np.ndarray) -> None:
    """Warn, once, of classes that can never be both trained and tested on."""
    classes, counts = np.unique(y, return_counts=True)
    if (counts == 1).any():
        warnings.warn(
            f"The least populated classes in y, {classes[counts == 1].tolist()[:5]}, have only 1 "
            "member, which no fold can predict: merge or drop them.",
            stacklevel=2,
        )
