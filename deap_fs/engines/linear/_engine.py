"""The fast engine for LinearRegression, Ridge, RidgeClassifier and LinearDiscriminantAnalysis."""

from collections.abc import Iterator
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from deap_fs.data import WORKING_VALUES
from deap_fs.engines._base import FastEngine, Subsets, batch_size_for, cut_batches, flatten
from deap_fs.engines._pace import Pace
from deap_fs.engines._probabilities import dither
from deap_fs.engines._scaling import ScaledColumns
from deap_fs.engines.linear._check import solver_gets_near
from deap_fs.engines.linear._decisions import (
    Batch,
    class_responses,
    derived_responses,
    fill_decisions,
    trains_enough_classes,
)
from deap_fs.engines.linear._discriminant import Discriminants
from deap_fs.engines.linear._gram import PER_SECOND
from deap_fs.engines.linear._least_squares import NEAR, Columns
from deap_fs.engines.linear._regression import Regression
from deap_fs.scoring import CrossValidation, SquaredErrorScorer

# Up to this many columns, one Gram matrix per fold is cheap however few the rows.
_FEW_COLUMNS = 128
# A squared error this small beside the terms that it is summed from has lost too many digits.
_CANCELLED = 1e-6
# The time of scikit-learn's solvers for one fold of a sparse matrix, in multiplications.
_SPARSE_FIT = 100_000_000
# BLAS builds a Gram matrix about this many times as fast as the kernels multiply.
_BLAS_SPEED = 10


class LinearEngine(FastEngine):
    """Solves each subset from its fold's Gram matrix, so the rows are read only once.

    With many columns, the matrices are built for just the columns that a batch uses.
    """

    models = LinearRegression, Ridge, RidgeClassifier, LinearDiscriminantAnalysis
    response_methods = "predict", "predict_proba", "decision_function"

    @staticmethod
    def supports(validation: CrossValidation, scaler: Any, model: Any) -> bool:
        data, weights = validation.data, validation.weights.of_model
        if len(validation.folds) * data.table.n_columns > WORKING_VALUES:
            return False
        if type(model) is LinearDiscriminantAnalysis:
            counts = validation.class_totals(None)
            return (
                model.solver == "svd"
                and model.n_components in (None, 1)  # More would raise for a small subset.
                and not data.table.is_sparse
                and bool(counts.all())
                and counts.max(axis=1).min() > 1
                and (model.priors is None or min(model.priors) > 0)
            )
        if data.classification and not trains_enough_classes(validation, model):
            return False
        solvers = ("sparse_cg", "lsqr") if data.table.is_sparse else ("svd",)
        return (
            not model.positive
            and getattr(model, "solver", "auto") in ("auto", "cholesky", *solvers)
            and not (data.table.is_sparse and getattr(model, "max_iter", None))
            and isinstance(getattr(model, "alpha", 0.0), Real)
            and (model.fit_intercept or scaler is None)
            and (weights is None or all(weights[train].any() for train, _ in validation.folds))
        )

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, n_jobs: int | None
    ) -> None:
        super().__init__(validation, columns, n_jobs)
        self.regression = regression = Regression(validation, columns, self.model, n_jobs)
        self.kind = Discriminants if type(self.model) is LinearDiscriminantAnalysis else Columns
        table, n_folds = validation.data.table, len(validation.folds)
        n_targets = len(regression.targets)
        self.max_columns = max(1, int((WORKING_VALUES / n_folds) ** 0.5) - n_targets)
        self.whole, self.most_rows = None, max(len(train) for train, _ in validation.folds)
        if table.n_columns <= min(self.max_columns, max(_FEW_COLUMNS, table.n_rows)):
            self.whole = self.kind(regression, np.arange(table.n_columns))
        # A squared error follows from the Gram matrix of the test rows, without predicting each.
        weights = validation.weights.of_score
        self.of_mean_squares = [
            scorer.vectorised.of_mean_squares
            for scorer in self.scorers
            if isinstance(scorer.vectorised, SquaredErrorScorer)
            and (scorer.validation.weights.of_score is None) == (weights is None)
        ]
        self.predicts_rows = not self.whole or len(self.of_mean_squares) < len(self.scorers)
        values_each = n_folds * min(table.n_columns, self.max_columns)
        values_each += self.predicts_rows * len(validation.tested.rows)
        self.batch_size = batch_size_for(n_targets * values_each)
        self.pace = Pace([n / PER_SECOND for n in self._products()])
        if table.is_sparse:
            self.share_fits()
            self.max_size = int(min((6 * _SPARSE_FIT) ** (1 / 3), regression.n_rows - 1))
            if not self.whole:
                widest = (2 * _SPARSE_FIT / regression.n_rows) ** 0.5
                self.max_size = int(min(self.max_size, widest))
        elif self.kind is Discriminants:
            self.share_fits()
            self.max_size = regression.n_rows - 1

    def _products(self) -> list[float]:
        """Return about how many products a subset takes, as a polynomial in its size."""
        validation, n_rows = self.validation, self.regression.n_rows
        predicting = self.predicts_rows * len(validation.tested.rows) * len(self.regression.targets)
        n_folds, by_blas = len(validation.folds), len(validation.folds) * n_rows / _BLAS_SPEED
        if n_rows < validation.data.table.n_columns:  # Long subsets are solved over pairs of rows.
            return [0, predicting + by_blas * n_rows]
        return [0, predicting, 0 if self.whole else by_blas, n_folds / 6]

    def passes_check(self, subsets: Subsets | None) -> bool:
        return not self.regression.tol or solver_gets_near(self, self.decisions, subsets, NEAR)

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        if self.whole:
            yield from cut_batches(subsets, self.batch_size)
            return
        for is_dual, run in groupby(subsets, self._is_dual):
            if is_dual:
                size = batch_size_for(len(self.regression.targets) * self.regression.origins.size)
                yield from cut_batches(list(run), min(size, self.batch_size))
            else:
                yield from cut_batches(list(run), self.batch_size, self._shared_width)

    def _is_dual(self, columns: np.ndarray) -> bool:
        """Say whether a subset is solved over pairs of rows in every fold, and needs no matrix."""
        return self.regression.has_dual and len(columns) >= self.most_rows

    def _shared_width(self, batch: Subsets) -> float:
        """Return the width up to which a shared Gram matrix is as cheap as one for each subset."""
        apart = sum([len(columns) ** 2 for columns in batch]) ** 0.5
        return min(self.max_columns, max(_FEW_COLUMNS, apart))

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        if self.predicts_rows or not self.whole:
            return super().batch_scores(batch)
        members, edges = flatten(batch)
        coefficients, intercepts = self.whole.solve(members, edges)
        squares = _mean_squares(self.whole, coefficients[:, 0], members, edges)
        is_solved = ~np.isnan(intercepts[:, :, 0].T)
        solved = np.where(is_solved, squares, np.nan)
        scores = np.concatenate([scores_of(solved) for scores_of in self.of_mean_squares], axis=1)
        for subset in set((np.isnan(squares) & is_solved).nonzero()[0].tolist()):
            scores[subset] = super().batch_scores([batch[subset]])[0]
        return scores

    def responses(self, batch: Subsets) -> np.ndarray:
        decisions = self.decisions(batch)
        if not self.validation.data.classification:
            return decisions[:, 0]
        return class_responses(decisions, self.response_method, self.columns.dtype, self.dtype)

    def derived(self, responses: np.ndarray, method: str) -> np.ndarray:
        return derived_responses(responses, method, self.columns.dtype, self.dtype)

    def decisions(self, subsets: Subsets) -> np.ndarray:
        """Return the linear functions' values by subset, target and test row, or NaN."""
        batch, regression, tested = Batch.of(subsets), self.regression, self.validation.tested
        n_used, n_folds = len(batch.used), len(tested.sizes)
        decisions = np.empty((len(subsets), len(regression.targets), len(tested.rows)))
        is_too_large = n_folds * n_used * min(n_used, regression.n_rows) > WORKING_VALUES
        if is_too_large and not (self.whole or all(map(self._is_dual, subsets))):
            return np.full_like(decisions, np.nan)
        part, columns = self.whole or self.kind(regression, batch.used), batch.used[batch.members]
        coefficients, intercepts = part.solve(columns if self.whole else batch.members, batch.edges)
        if self.response_method != "predict":
            reaches = self.columns.reaches(batch.used, regression.origins)[:, None, batch.members]
            coefficients += (coefficients != 0) * dither(columns) / np.maximum(reaches, 1e-300)
        for fold, start in enumerate(tested.edges[:-1]):
            scaling = regression.origins[fold, batch.used], regression.factors[fold, batch.used]
            source = regression.values, tested.rows[start : tested.edges[fold + 1]], *scaling
            model = coefficients[fold], intercepts[fold]
            fill_decisions(batch, source, model, decisions, start, self.n_jobs)
        return decisions


def _mean_squares(
    part: Columns, coefficients: np.ndarray, members: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return each subset's mean squared error in each fold, or NaN for a near perfect fit."""
    residual = np.zeros((len(coefficients), len(edges) - 1, len(part.columns) + 1))
    residual[:, np.arange(len(edges) - 1).repeat(edges[1:] - edges[:-1]), members] = coefficients
    residual[:, :, -1] = -1.0
    squares = np.vecdot(residual @ part.test_grams, residual)
    terms = np.vecdot(residual**2, part.test_grams.diagonal(axis1=1, axis2=2)[:, None])
    return np.where(squares > _CANCELLED * terms, squares, np.nan).T
