"""The fast engine for LogisticRegression and LinearSVC."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from deap_fs._runtime.pauses import pause
from deap_fs._runtime.threads import share_out, thread_count, threads_for
from deap_fs.data import WORKING_VALUES, Folds, trial_fold
from deap_fs.engines._base import FastEngine, Subsets, batch_size_for, cut_batches
from deap_fs.engines._pace import Pace
from deap_fs.engines._scaling import ScaledColumns
from deap_fs.engines.linear._check import SIGNS, solver_gets_near
from deap_fs.engines.linear._decisions import (
    Batch,
    class_responses,
    derived_responses,
    fill_decisions,
    trains_enough_classes,
)
from deap_fs.engines.linear._newton import Objective, fit_subsets
from deap_fs.engines.linear._objectives import inverse_penalty, objectives, pad, uses_liblinear
from deap_fs.scoring import CrossValidation

# Coefficients by output and member, and intercepts by subset and output.
Model = tuple[np.ndarray, np.ndarray]

# Rows times coefficients that an ordinary core fits in a second, and the number of columns at which
# that speed halves.
_PER_SECOND, _HALF_SPEED = 1e8, 400
# With more columns, Newton's method takes longer than the estimator's own fit.
_MAX_COLUMNS, _MAX_MULTINOMIAL_COLUMNS = 550, 200
# The rest were set on public tables, raw and scaled, against each of the solvers.
# A solver stops near the optimum if their decision values differ by this share of their standard
# deviation. That changes an AUC by about 0.001.
_NEAR = 0.05
# Solvers get about ten times closer than a gradient of tol in every coefficient would leave them.
_MAX_SLACK = 10 * _NEAR
# Where a class is nearly separable, the gradient falls under tol long before the optimum. That
# starts when the mean of p(1 - p) is under this multiple of tol.
_MIN_VARIANCE = 15
# L-BFGS gets near in 100 iterations up to this condition number. More iterations help little.
_MAX_CONDITION = 2e3
# Newton's solver needs these iterations at any scale, until its Hessian is singular to rounding.
_NEWTON_STEPS, _MAX_NEWTON_CONDITION = 20, 1e9
# A solver that takes one row at a time needs about this many passes for each unit of its condition.
_PASSES = 3


class NewtonEngine(FastEngine):
    """Finds the optimum that the model's own solver aims at, if that solver would get near it."""

    models = LogisticRegression, LinearSVC
    response_methods = "predict", "predict_proba", "decision_function"
    rank_tie = 0.0  # The optimum is ranked as it is: no rounding of the estimator is imitated.

    @staticmethod
    def supports(validation: CrossValidation, scaler: Any, model: Any) -> bool:
        trained = validation.class_totals(None) > 0
        has_weight = validation.class_totals(validation.weights.of_model) > 0
        if type(model) is LinearSVC:
            is_known = model.loss == "squared_hinge" and model.multi_class == "ovr"
        else:
            is_known = getattr(model, "multi_class", "auto") in ("auto", "deprecated") and (
                trained.shape[1] == 2 or not uses_liblinear(model)
            )
        n_trained = sum(len(train) for train, _ in validation.folds)
        return (
            is_known
            and inverse_penalty(model) is not None
            and trains_enough_classes(validation, model)
            and (trained == has_weight).all()
            and n_trained * trained.shape[1] <= WORKING_VALUES
        )

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, n_jobs: int | None
    ) -> None:
        super().__init__(validation, columns, n_jobs)
        table, folds = validation.data.table, validation.folds
        self.trained = validation.class_totals(None) > 0
        self.n_outputs = 1 if self.trained.shape[1] == 2 else self.trained.shape[1]
        self.rows = [pad(train.astype(np.int64)) for train, _ in folds]
        for rows, (train, _) in zip(self.rows, folds):
            rows[len(train) :] = train[0]
        self.objectives = [objectives(validation, self.model, train) for train, _ in folds]
        self.batch_size = batch_size_for(len(validation.tested.rows) * self.n_outputs)
        self.values = columns.unpacked()
        self.max_columns = max(1, WORKING_VALUES // table.n_rows)
        n_coupled = max(len(each[0].start) for each in self.objectives)
        widest = _MAX_COLUMNS if n_coupled == 1 else _MAX_MULTINOMIAL_COLUMNS
        self.max_size = min(widest, self.max_columns, math.isqrt(WORKING_VALUES // n_coupled))
        per_column = self.n_outputs * sum(map(len, self.rows)) / _PER_SECOND
        terms = per_column, per_column, per_column / _HALF_SPEED
        self.pace = Pace(terms, thread_count(n_jobs))
        self.share_fits()

    def passes_check(self, subsets: Subsets | None) -> bool:
        validation, columns = self.validation, self.columns
        # A pass on a sample of a tall table spares fitting the estimator on all rows.
        if (fold := trial_fold(validation.folds, validation.data)) is not validation.folds[0]:
            trial = validation.on_folds(Folds([fold]))
            if self.supports(trial, columns.scaler, self.model):
                scaled = ScaledColumns(columns.table, columns.scaler, trial.folds, columns.dtype)
                if NewtonEngine(trial, scaled, self.n_jobs).passes_check(subsets):
                    return True
        return solver_gets_near(self, self.decisions, subsets, _NEAR)

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        limit = (lambda batch: self.max_columns) if sparse.issparse(self.values) else None
        return cut_batches(subsets, self.batch_size, limit)

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        if not all(scorer.vectorised for scorer in self.scorers):
            return self.scores_of(self._in_threads(self.responses, batch))
        return self._in_threads(super().batch_scores, batch)

    def _in_threads(self, work: Callable[[Subsets], np.ndarray], batch: Subsets) -> np.ndarray:
        """Spread the subsets over the threads by size, so that they finish together."""
        sizes = np.array([len(columns) for columns in batch])
        seconds = int(sizes.sum()) * self.n_outputs * sum(map(len, self.rows)) / _PER_SECOND
        n_threads = min(threads_for(seconds, self.n_jobs), len(batch))
        if n_threads < 2:
            return work(batch)
        order, parts = sizes.argsort(), {}
        groups = [order[thread::n_threads] for thread in range(n_threads)]

        def work_on(thread: int, _: int) -> None:
            with np.errstate(all="ignore"):
                parts[thread] = work([batch[i] for i in groups[thread]])

        share_out(work_on, n_threads, n_threads)
        return np.concatenate([parts[i] for i in range(n_threads)])[
            np.concatenate(groups).argsort()
        ]

    def responses(self, batch: Subsets) -> np.ndarray:
        decisions = self.decisions(batch)
        return class_responses(decisions, self.response_method, self.columns.dtype, self.dtype)

    def derived(self, responses: np.ndarray, method: str) -> np.ndarray:
        return derived_responses(responses, method, self.columns.dtype, self.dtype)

    def decisions(self, subsets: Subsets) -> np.ndarray:
        """Return decision values by subset, class and test row; NaN if a fold must be fitted."""
        batch, tested, columns = Batch.of(subsets), self.validation.tested, self.columns
        used, values = batch.used, self.values
        reaches = np.ascontiguousarray(columns.reaches(used, columns.origins))
        if sparse.issparse(values):
            values = values[used].toarray(order="C")
            batch = batch._replace(used=np.arange(len(used)))
        decisions = np.empty((len(subsets), self.n_outputs, len(tested.rows)))
        for fold, (start, stop) in enumerate(pairwise(tested.edges)):
            scaling = columns.origins[fold, used], columns.factors[fold, used]
            source = values, batch.used, self.rows[fold], *scaling
            fits = [self._fit(batch, source, reaches[fold], each) for each in self.objectives[fold]]
            model = fits[0] if self.n_outputs == 1 else _by_class(fits, self.trained[fold])
            test = values, tested.rows[start:stop], *scaling
            fill_decisions(batch, test, model, decisions, start, 1)
        return decisions

    def _fit(self, batch: Batch, source: tuple, reaches: np.ndarray, objective: Objective) -> Model:
        """Minimise one objective. The intercepts are NaN where the estimator would stop far off."""
        pause()
        model, n_subsets, n_outputs = self.model, len(batch.edges) - 1, len(objective.start)
        coefficients = np.zeros((n_outputs, len(batch.members)))
        intercepts, difficulty = np.zeros((n_subsets, n_outputs)), np.full((n_subsets, 4), np.nan)
        subsets = batch.members, batch.edges, reaches, SIGNS
        fit_subsets(source, subsets, objective, (coefficients, intercepts, difficulty))
        moved, deviation, curvature, variance = difficulty.T
        # liblinear's tolerance is relative to the first gradient, which grows with the columns.
        tol = model.tol * (np.sqrt(curvature) / 4 if uses_liblinear(model) else 1)
        gets_near = (tol * moved <= _MAX_SLACK * deviation) & (variance >= _MIN_VARIANCE * tol)
        solver = getattr(model, "solver", None)
        limit = _MAX_CONDITION * min(1, model.max_iter / 100) ** 3
        if solver == "newton-cholesky" and model.max_iter >= _NEWTON_STEPS:
            limit = _MAX_NEWTON_CONDITION
        gets_near &= moved * curvature <= limit
        is_dual = getattr(model, "dual", False) is True
        if is_dual or solver in ("sag", "saga"):
            squared_norms = np.add.reduceat(reaches[batch.members] ** 2, batch.edges[:-1])
            softness = 1 / objective.penalty if is_dual else moved
            condition = squared_norms * objective.weights.max() * softness
            gets_near &= _PASSES * condition <= model.max_iter
        intercepts[~gets_near] = np.nan
        return coefficients, intercepts


def _by_class(fits: list[Model], trained: np.ndarray) -> Model:
    """Put the outputs of a fold's models in the places of their classes."""
    (_, n_members), n_subsets = fits[0][0].shape, len(fits[0][1])
    coefficients = np.zeros((len(trained), n_members))
    intercepts = np.zeros((n_subsets, len(trained)))
    labels = np.flatnonzero(trained)[len(fits) == 1 :]
    coefficients[labels] = np.concatenate([fit[0] for fit in fits])
    intercepts[:, labels] = np.concatenate([fit[1] for fit in fits], axis=1)
    if len(fits) == 1:  # scikit-learn's multinomial decision values sum to 0 over the classes.
        # Python's sum keeps one order of addition, whatever the shape of the batch.
        coefficients[trained] -= sum(coefficients) / trained.sum()
        intercepts -= np.asarray(sum(intercepts.T))[:, None] / trained.sum()
    intercepts[:, ~trained] = -np.inf
    return coefficients, intercepts
