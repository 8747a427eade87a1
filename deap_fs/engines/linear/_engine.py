"""The fast path for LinearRegression, Ridge and RidgeClassifier."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from deap_fs.data import WORKING_VALUES
from deap_fs.engines._base import FastPath, Subsets, batch_size_for
from deap_fs.engines._metrics import PredictionScorer, SquaredErrorScorer
from deap_fs.engines._task import Task
from deap_fs.engines.linear._least_squares import Columns, Regression

# Up to this many columns, one Gram matrix per fold is cheap however few the rows.
_FEW_COLUMNS = 128
# Two classes' decision values this close are told apart by rounding alone.
_TIE = 1e-9
# A squared error this small beside the terms that it is summed from has lost too many digits.
_CANCELLED = 1e-6


class LinearPath(FastPath):
    """Solves each subset from its fold's Gram matrix, so the rows are read only once.

    With many columns, the matrices are built for those that a batch uses.
    """

    models = LinearRegression, Ridge, RidgeClassifier

    @staticmethod
    def supports(task: Task, scaler: Any, model: Any) -> bool:
        weights, trains = task.sample_weight, [train for train, _ in task.folds]
        class_weight = getattr(model, "class_weight", None)
        return (
            not task.table.is_sparse  # scikit-learn's solvers for it stop at a tolerance
            and len(trains) * task.table.n_columns <= WORKING_VALUES
            and not model.positive
            and getattr(model, "solver", "auto") in ("auto", "cholesky", "svd")
            and isinstance(getattr(model, "alpha", 0.0), Real)
            and (model.fit_intercept or scaler is None)
            and (weights is None or all(weights[train].any() for train in trains))
            and (not task.classification or _trained_classes(task).sum(axis=1).min() > 1)
            and (not isinstance(class_weight, dict) or _weighs_every_fold(task, class_weight))
        )

    def __init__(
        self, task: Task, scaler: Any, model: Any, score: PredictionScorer, n_jobs: int | None
    ) -> None:
        super().__init__(task, scaler, model, score, n_jobs)
        self.regression = regression = Regression(task, scaler, model)
        table, n_folds, n_targets = task.table, len(task.folds), len(regression.targets)
        self.max_columns = max(1, int((WORKING_VALUES / n_folds) ** 0.5) - n_targets)
        self.whole = None
        if table.n_columns <= min(self.max_columns, max(_FEW_COLUMNS, table.n_rows)):
            self.whole = Columns(regression, np.arange(table.n_columns))
        self.predicts_rows = not (self.whole and isinstance(score, SquaredErrorScorer))
        each = n_folds * min(table.n_columns, self.max_columns) + self.predicts_rows * self.n_tested
        self.batch_size = batch_size_for(n_targets * each)
        if task.classification:
            self.trained = _trained_classes(task)

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        if self.whole:
            yield from super().batches(subsets)
            return
        # Subsets share a Gram matrix for as long as that is about as cheap as one each.
        start, in_use, apart = 0, set[int](), 0
        for position, columns in enumerate(subsets):
            in_use.update(columns.tolist())
            apart += len(columns) ** 2
            limit = min(self.max_columns, max(_FEW_COLUMNS, apart**0.5))
            if position > start and (len(in_use) > limit or position - start == self.batch_size):
                yield subsets[start:position]
                start, in_use, apart = position, set(columns.tolist()), len(columns) ** 2
        if start < len(subsets):
            yield subsets[start:]

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        part, folds = self.whole, self.task.folds
        if part is None:
            used = np.unique(np.concatenate(batch))
            n_rows = min(len(train) for train, _ in folds)
            if len(folds) * len(used) * min(len(used), n_rows) > WORKING_VALUES:
                return np.full((len(batch), len(folds)), np.nan)
            part, batch = Columns(self.regression, used), [used.searchsorted(c) for c in batch]
        coefficients = part.solve(batch)
        doubtful = np.isnan(coefficients).any(axis=(0, 2, 3))
        coefficients[:, doubtful] = 0.0
        if isinstance(self.score, SquaredErrorScorer) and not self.predicts_rows:
            scores = self.score.of_mean_squares(_mean_squares(part, coefficients[:, :, 0]))
            for subset in np.flatnonzero(np.isnan(scores).any(axis=1)):
                scores[subset] = self._score_rows(part, coefficients[:, [subset]])[0]
        else:
            scores = self._score_rows(part, coefficients)
        scores[doubtful] = np.nan
        return scores

    def _score_rows(self, part: Columns, coefficients: np.ndarray) -> np.ndarray:
        """Predict every test row, and score the predictions."""
        _, n_subsets, n_targets, n_columns = coefficients.shape
        predicted, margins = [], np.full(n_subsets, np.inf)
        for fold, (_, test) in enumerate(self.task.folds):
            for block in part.blocks(fold, test, None):
                output = coefficients[fold].reshape(-1, n_columns) @ block[:n_columns]
                output = output.reshape(n_subsets, n_targets, -1)
                output += part.origins[fold, n_columns:, None]
                if self.task.classification:
                    labels, margin = _decide(output, self.trained[fold])
                    margins = np.minimum(margins, margin)
                predicted.append(labels if self.task.classification else output[:, 0])
        scores = self.score(np.concatenate(predicted, axis=1))
        return np.where(margins[:, None] > _TIE, scores, np.nan)


def _mean_squares(part: Columns, coefficients: np.ndarray) -> np.ndarray:
    """Return each subset's mean squared error in each fold, or NaN for a near perfect fit."""
    residual = np.concatenate([coefficients, np.full((*coefficients.shape[:2], 1), -1.0)], axis=2)
    squares = np.vecdot(residual @ part.test_grams, residual)
    terms = np.vecdot(residual**2, np.diagonal(part.test_grams, axis1=1, axis2=2)[:, None])
    return np.where(squares > _CANCELLED * terms, squares, np.nan).T


def _decide(decisions: np.ndarray, trained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the class for each subset and row, and the narrowest lead in each subset."""
    if decisions.shape[1] == 1:
        return (decisions[:, 0] > 0).view(np.int8), np.abs(decisions[:, 0]).min(axis=1)
    labels = np.zeros(decisions[:, 0].shape, dtype=np.intp)
    best = second = np.full(labels.shape, -np.inf)
    for label in np.flatnonzero(trained):
        value = decisions[:, label]
        labels = np.where(value > best, label, labels)
        best, second = np.maximum(best, value), np.maximum(second, np.minimum(best, value))
    return labels, (best - second).min(axis=1)


def _trained_classes(task: Task) -> np.ndarray:
    """Return which classes each fold's training rows have."""
    return task.class_totals(None) > 0


def _weighs_every_fold(task: Task, class_weight: dict[Any, float]) -> bool:
    return bool(_trained_classes(task).all()) and min(class_weight.values(), default=1) > 0
