"""Everything that defines a subset's error: data, estimator, scorer and folds."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring

from deap_fs.data import Table, check_fold_count, draw_folds, per_row
from deap_fs.engines._estimators import (
    check_estimator_takes,
    default_estimator,
    looks_like_classes,
)


class Path(Protocol):
    """A way to cross-validate subsets."""

    def fold_scores(self, subsets: Sequence[np.ndarray]) -> Iterable[Any]:
        """For each array of column positions give the score of each fold, or what it raised."""

    def close(self) -> None:
        """Let workers drop their copies of the data."""


class Task:
    """The checked arguments of a `FeatureSelectionProblem`.

    Attributes
    ----------
    target : ndarray
        ``y`` as numbers: positions in ``classes`` for classification, float64 otherwise.
    is_loss : bool
        Whether the scorer is a negated loss, so that error is -score and not 1 - score.
    """

    def __init__(
        self,
        table: Table,
        y: Any,
        estimator: Any = None,
        cv: Any = 3,
        scoring: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> None:
        self.table = table
        self.y = y = per_row("y", y, table.n_rows)
        self.groups = None if groups is None else per_row("groups", groups, table.n_rows)
        self.sample_weight = _checked_weights(sample_weight, table.n_rows)
        self.classification = is_classification(estimator, y, scoring)
        if estimator is None:
            estimator = default_estimator(self.classification, table.is_sparse)
        self.estimator = clone(estimator)
        self.classes, self.target = encode_target(y, self.classification)
        check_estimator_takes(table, self.estimator)
        if isinstance(scoring, list | tuple | set | dict):
            raise ValueError(
                "scoring must be one scorer: a name such as 'accuracy', or a callable."
            )
        self.scoring = scoring
        self.scorer = check_scoring(self.estimator, scoring)
        # A scorer's repr is the only public place that tells its sign.
        self.is_loss = "greater_is_better=False" in repr(self.scorer) and scoring is not None
        check_fold_count(cv, table.X, y, self.groups)
        self.folds = draw_folds(cv, table.X, y, self.groups, self.classification)

    @property
    def dtypes(self) -> set[Any]:
        """The types of X's columns."""
        X = self.table.X
        return set(X.dtypes) if hasattr(X, "iloc") else {X.dtype}

    def class_totals(self, weights: np.ndarray | None) -> np.ndarray:
        """Return the weight of each class in each fold's training rows, a row per fold."""
        weights = np.ones(len(self.y)) if weights is None else weights
        n_classes = len(self.classes)
        return np.array([np.bincount(self.target[t], weights[t], n_classes) for t, _ in self.folds])

    def errors(self, scores: Any) -> Any:
        """Turn scores, where higher is better, into errors."""
        return 0.0 - scores if self.is_loss else 1.0 - scores


def is_classification(estimator: Any, y: np.ndarray, scoring: Any) -> bool:
    """Follow the estimator's type; where it has none, the look of ``y``."""
    if estimator is not None:
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise TypeError(
                f"estimator must be an instance of a scikit-learn estimator, got {estimator!r}."
            )
        if is_classifier(estimator) or is_regressor(estimator):
            return is_classifier(estimator)
    return looks_like_classes(y, scoring)


def encode_target(y: np.ndarray, classification: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, of which a quantity has none, and ``y`` as numbers."""
    values, codes = np.unique(y, return_inverse=True)
    if len(values) == 1:
        raise ValueError(
            f"y has only one class or value, {values.tolist()[0]!r}, so there is nothing to "
            "predict: include rows with another."
        )
    if classification and y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("y is continuous, but the estimator is a classifier: use a regressor.")
    if not classification and y.dtype.kind not in "biuf":
        raise ValueError("y holds labels, but the estimator is a regressor: use a classifier.")
    return (values, codes) if classification else (values[:0], y.astype(np.float64))


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = per_row("sample_weight", sample_weight, n_rows).astype(np.float64)
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must not be negative, nor zero in every row.")
    return weights
