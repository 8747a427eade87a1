"""Fold scores from predictions, for a whole batch of subsets at once.

Predictions have a row per subset, and a column per test row, fold after fold. For classification
they are positions in ``task.classes``.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from deap_fs.evaluation.task import Task

PredictionScorer = Callable[[np.ndarray], np.ndarray]


def prediction_scorer(task: Task) -> PredictionScorer | None:
    """Return a function from predictions to fold scores, or None if the scorer needs more."""
    name = task.scoring or ("accuracy" if task.classification else "r2")
    truth = _Truth(task)
    if not truth.totals.all():
        return None  # a fold without weight: the scorer itself must say what that means
    metrics = _CLASS_METRICS if task.classification else _QUANTITY_METRICS
    if isinstance(name, str) and name in metrics:
        return partial(metrics[name], truth)
    # A plain function may look at X or at the fitted model; what make_scorer builds can't.
    if type(task.scorer) is not type(get_scorer("accuracy")):
        return None
    scorer = partial(_through_scorer, task, truth)
    try:
        scorer(truth.y[None])
    except Exception:  # it wants probabilities, or it is broken: the general path will tell
        return None
    if name == "f1" and len(task.classes) == 2 and 1 in task.classes:
        return partial(_f1, truth, average=task.classes.tolist().index(1))
    return scorer


class _Truth:
    """The test rows of all folds, end to end."""

    def __init__(self, task: Task) -> None:
        rows = np.concatenate([test for _, test in task.folds])
        self.sizes = np.array([len(test) for _, test in task.folds])
        self.starts = self.sizes.cumsum() - self.sizes
        self.y = task.target[rows]
        weights = task.sample_weight
        self.weights = np.ones(len(rows)) if weights is None else weights[rows]
        self.totals = np.add.reduceat(self.weights, self.starts)
        self.n_classes = len(task.classes)
        if self.n_classes:
            self.fold_offsets = np.arange(len(self.sizes)).repeat(self.sizes) * self.n_classes
            self.support = self.by_class(self.y[None], self.weights)[0]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values of the test rows within each fold."""
        return np.add.reduceat(values * self.weights, self.starts, axis=-1) / self.totals

    def by_class(self, labels: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Sum amounts by subset, fold and label."""
        shape = (len(labels), len(self.sizes), self.n_classes)
        cells = labels + self.fold_offsets + np.arange(len(labels))[:, None] * shape[1] * shape[2]
        amounts = np.broadcast_to(amounts, cells.shape)
        sums = np.bincount(cells.astype(np.intp).ravel(), amounts.ravel(), int(np.prod(shape)))
        return sums.reshape(shape)


def _accuracy(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return truth.mean(predicted == truth.y)


def _balanced_accuracy(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    support = truth.support.ravel()[truth.fold_offsets + truth.y]
    shares = truth.weights / np.where(support > 0, support, 1.0)
    recalls = np.add.reduceat((predicted == truth.y) * shares, truth.starts, axis=1)
    return recalls / (truth.support > 0).sum(axis=1)


def _f1(truth: _Truth, predicted: np.ndarray, average: str | int) -> np.ndarray:
    hits = truth.by_class(predicted, (predicted == truth.y) * truth.weights)
    both = truth.by_class(predicted, truth.weights) + truth.support
    f1 = 2 * hits / np.where(both > 0, both, 1.0)
    if average == "weighted":
        return (f1 * truth.support).sum(axis=2) / truth.totals
    if average == "macro":
        one = np.ones(1)
        present = truth.by_class(predicted, one) + truth.by_class(truth.y[None], one) > 0
        return f1.sum(axis=2) / present.sum(axis=2)
    return f1[:, :, int(average)]


def _neg_mse(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return -truth.mean((predicted - truth.y) ** 2)


def _neg_rmse(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return -np.sqrt(-_neg_mse(truth, predicted))


def _neg_mae(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return -truth.mean(np.abs(predicted - truth.y))


def _r2(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    residual = -_neg_mse(truth, predicted)
    variance = -_neg_mse(truth, truth.mean(truth.y).repeat(truth.sizes))
    r2 = np.where(variance > 0, 1 - residual / np.where(variance > 0, variance, 1.0), residual == 0)
    return np.where(truth.sizes > 1, r2, np.nan)


_CLASS_METRICS: dict[str, Callable[..., np.ndarray]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": partial(_f1, average="macro"),
    "f1_micro": _accuracy,
    "f1_weighted": partial(_f1, average="weighted"),
}
_QUANTITY_METRICS: dict[str, Callable[..., np.ndarray]] = {
    "neg_mean_absolute_error": _neg_mae,
    "neg_mean_squared_error": _neg_mse,
    "neg_root_mean_squared_error": _neg_rmse,
    "r2": _r2,
}


class _Echo(BaseEstimator):
    """Stands in for the fitted model: the scorer's X is the predictions themselves."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


class _EchoClassifier(ClassifierMixin, _Echo):
    classes_: np.ndarray


class _EchoRegressor(RegressorMixin, _Echo):
    pass


def _through_scorer(task: Task, truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    echo: Any = _EchoClassifier() if task.classification else _EchoRegressor()
    scores = np.empty((len(predicted), len(task.folds)))
    if task.classification:
        predicted = task.classes[predicted.astype(np.intp)]
    # Metrics warn about classes never predicted, which in a search is routine.
    with warnings.catch_warnings(action="ignore"), config_context(enable_metadata_routing=False):
        for fold, ((train, test), start) in enumerate(zip(task.folds, truth.starts)):
            if task.classification:
                echo.classes_ = np.unique(task.y[train])
            weights = (
                {} if task.sample_weight is None else {"sample_weight": task.sample_weight[test]}
            )
            for subset, row in enumerate(predicted[:, start : start + len(test)]):
                scores[subset, fold] = task.scorer(echo, row, task.y[test], **weights)
    return scores
