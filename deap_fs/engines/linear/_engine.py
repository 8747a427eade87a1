"""The fast engine for LinearRegression, Ridge and RidgeClassifier."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from deap_fs.data import WORKING_VALUES
from deap_fs.engines._base import FastEngine, Subsets, batch_size_for, cut_batches
from deap_fs.engines._metrics import SquaredErrorScorer
from deap_fs.engines._scaling import ScaledColumns
from deap_fs.engines._validation import CrossValidation
from deap_fs.engines.linear._least_squares import Columns, Regression

# Up to this many columns, one Gram matrix per fold is cheap however few the rows.
_FEW_COLUMNS = 128
# Two classes' decision values this close are told apart by rounding alone.
_TIE = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-5}
# A squared error this small beside the terms that it is summed from has lost too many digits.
_CANCELLED = 1e-6


class LinearEngine(FastEngine):
    """Solves each subset from its fold's Gram matrix, so the rows are read only once.

    With many columns, the matrices are built for just the columns that a batch uses.
    """

    models = LinearRegression, Ridge, RidgeClassifier

    @staticmethod
    def supports(validation: CrossValidation, scaler: Any, model: Any) -> bool:
        data, weights = validation.data, validation.weights.of_model
        if data.classification:
            trained, class_weight = validation.class_totals(None) > 0, model.class_weight
            if trained.sum(axis=1).min() < 2 or (
                isinstance(class_weight, dict)
                and not (trained.all() and min(class_weight.values(), default=1) > 0)
            ):
                return False
        return (
            not data.table.is_sparse  # scikit-learn's solvers for it stop at a tolerance.
            and len(validation.folds) * data.table.n_columns <= WORKING_VALUES
            and not model.positive
            and getattr(model, "solver", "auto") in ("auto", "cholesky", "svd")
            and isinstance(getattr(model, "alpha", 0.0), Real)
            and (model.fit_intercept or scaler is None)
            and (weights is None or all(weights[train].any() for train, _ in validation.folds))
        )

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, n_jobs: int | None
    ) -> None:
        super().__init__(validation, columns, n_jobs)
        self.regression = regression = Regression(validation, columns, self.model)
        table, n_folds = validation.data.table, len(validation.folds)
        n_targets = len(regression.targets)
        self.max_columns = max(1, int((WORKING_VALUES / n_folds) ** 0.5) - n_targets)
        self.whole = None
        if table.n_columns <= min(self.max_columns, max(_FEW_COLUMNS, table.n_rows)):
            self.whole = Columns(regression, np.arange(table.n_columns))
        # A squared error follows from the Gram matrix of the test rows, without predicting each.
        self.predicts_rows = not (self.whole and isinstance(self.scorer, SquaredErrorScorer))
        values_each = n_folds * min(table.n_columns, self.max_columns)
        values_each += self.predicts_rows * len(validation.tested.rows)
        self.batch_size = batch_size_for(n_targets * values_each)
        if validation.data.classification:
            self.trained = validation.class_totals(None) > 0

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        return cut_batches(subsets, self.batch_size, None if self.whole else self._shared_width)

    def _shared_width(self, batch: Subsets) -> float:
        """Return the width up to which a shared Gram matrix is as cheap as one for each subset."""
        apart = sum([len(columns) ** 2 for columns in batch]) ** 0.5
        return min(self.max_columns, max(_FEW_COLUMNS, apart))

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        if self.predicts_rows or not self.whole or not isinstance(self.scorer, SquaredErrorScorer):
            return super().batch_scores(batch)
        squares = _mean_squares(self.whole, self.whole.solve(batch)[:, :, 0])
        scores = self.scorer.of_mean_squares(squares)
        for subset in np.flatnonzero(np.isnan(scores).any(axis=1)).tolist():
            scores[subset] = super().batch_scores([batch[subset]])[0]
        return scores

    def responses(self, batch: Subsets) -> np.ndarray:
        part, folds = self.whole, self.validation.folds
        if part is None:
            used = np.unique(np.concatenate(batch))
            n_rows = min(len(train) for train, _ in folds)
            if len(folds) * len(used) * min(len(used), n_rows) > WORKING_VALUES:
                return np.full((len(batch), len(self.validation.tested.rows)), np.nan)
            part, batch = Columns(self.regression, used), [used.searchsorted(c) for c in batch]
        coefficients, predicted = part.solve(batch), []
        _, n_subsets, n_targets, n_columns = coefficients.shape
        for fold, (_, test) in enumerate(folds):
            for block in part.blocks(fold, test, None):
                output = coefficients[fold].reshape(-1, n_columns) @ block[:n_columns]
                output = output.reshape(n_subsets, n_targets, -1)
                output += part.origins[fold, n_columns:, None]
                if self.validation.data.classification:
                    predicted.append(_decide(output, self.trained[fold], _TIE[self.columns.dtype]))
                else:
                    predicted.append(output[:, 0])
        return np.concatenate(predicted, axis=1)


def _mean_squares(part: Columns, coefficients: np.ndarray) -> np.ndarray:
    """Return each subset's mean squared error in each fold, or NaN for a near perfect fit."""
    residual = np.concatenate([coefficients, np.full((*coefficients.shape[:2], 1), -1.0)], axis=2)
    squares = np.vecdot(residual @ part.test_grams, residual)
    terms = np.vecdot(residual**2, np.diagonal(part.test_grams, axis1=1, axis2=2)[:, None])
    return np.where(squares > _CANCELLED * terms, squares, np.nan).T


def _decide(decisions: np.ndarray, trained: np.ndarray, tie: float) -> np.ndarray:
    """Return the class for each subset and row, or NaN where its lead is no more than ``tie``."""
    if decisions.shape[1] == 1:
        labels, leads = (decisions[:, 0] > 0).view(np.int8), np.abs(decisions[:, 0])
    else:
        labels = np.zeros(decisions[:, 0].shape, dtype=np.intp)
        best = second = np.full(labels.shape, -np.inf)
        for label in np.flatnonzero(trained):
            value = decisions[:, label]
            labels = np.where(value > best, label, labels)
            best, second = np.maximum(best, value), np.maximum(second, np.minimum(best, value))
        leads = best - second
    return labels if leads.min() > tie else np.where(leads > tie, labels, np.nan)
