"""The fast path for Gaussian naive Bayes, whose statistics don't depend on the subset."""

from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.threads import share_out, thread_count
from deap_fs.data import WORKING_VALUES
from deap_fs.engines._base import FastPath, Subsets, flatten
from deap_fs.engines._metrics import PredictionScorer
from deap_fs.engines._scaling import column_moments, fold_factors
from deap_fs.engines._task import Task

_TILE = 256  # test rows
_WORTH_A_THREAD = 5_000_000  # multiplications
# Two classes this close, relative to their log-likelihoods, are told apart by rounding alone.
_TIE = 1e-13


class BayesPath(FastPath):
    """Each fold's class means and variances are computed once, in the units of X."""

    models = (GaussianNB,)

    @staticmethod
    def supports(task: Task, scaler: Any, model: Any) -> bool:
        table = task.table
        if (
            table.is_sparse
            or len(task.folds) * len(task.classes) * table.n_columns > WORKING_VALUES
        ):
            return False
        counts, weights = task.class_totals(None), task.class_totals(task.sample_weight)
        weightless = (counts > 0) & np.isclose(weights, 0)
        return not weightless.any() and (model.priors is None or bool(counts.all()))

    def __init__(
        self, task: Task, scaler: Any, model: Any, score: PredictionScorer, n_jobs: int | None
    ) -> None:
        super().__init__(task, scaler, model, score, n_jobs)
        values, totals = task.table.values, task.class_totals(task.sample_weight)
        priors = totals / totals.sum(axis=1, keepdims=True)
        if model.priors is not None:
            priors[:] = model.priors
        with np.errstate(divide="ignore"):
            self.log_priors = np.log(priors)
        self.squared_factors = fold_factors(scaler, task) ** 2
        self.means, self.variances = np.zeros((2, *totals.shape, len(values)))
        self.smoothing = np.empty(self.squared_factors.shape)
        for fold, (train, _) in enumerate(task.folds):
            self.smoothing[fold] = model.var_smoothing * column_moments(values, train)[1]
            for label in np.flatnonzero(totals[fold]):
                rows = train[task.target[train] == label]
                moments = column_moments(values, rows, task.sample_weight)
                self.means[fold, label], self.variances[fold, label] = moments
        self.smoothing *= self.squared_factors
        self.rows = np.concatenate([test for _, test in task.folds], dtype=np.int64)
        self.row_edges = np.cumsum([0, *(len(test) for _, test in task.folds)])

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        members, edges = flatten(batch)
        used, positions = np.unique(members, return_inverse=True)
        data = self.task.table.values, self.rows, self.row_edges
        model = self.log_priors, self.means, self.variances, self.smoothing, self.squared_factors
        predicted = np.empty((len(batch), self.n_tested), dtype=np.int32)
        doubtful = np.zeros(len(batch), dtype=bool)

        def work(start: int, stop: int) -> None:
            subsets = used, positions, edges[start : stop + 1]
            _classify(data, model, subsets, predicted[start:stop], doubtful[start:stop])

        effort = len(members) * self.n_tested * len(self.task.classes)
        share_out(work, len(batch), min(thread_count(self.n_jobs), effort // _WORTH_A_THREAD))
        return np.where(doubtful[:, None], np.nan, self.score(predicted))


@kernel
def _classify(
    data: tuple, model: tuple, subsets: tuple, predicted: np.ndarray, doubtful: np.ndarray
) -> None:
    values, rows, row_edges = data
    log_priors, means, variances, smoothing, squared_factors = model
    used, members, edges = subsets
    n_folds, n_classes = log_priors.shape
    width = max(8, min(_TILE, 1_000_000 // len(used)))
    tile = np.empty((len(used), width))
    precisions = np.empty((n_classes, len(members)))
    offsets = np.empty((n_classes, len(predicted)))
    cost, lowest, second = np.empty(width), np.empty(width), np.empty(width)
    for fold in range(n_folds):
        # A cost is -2 times a log-likelihood, less what all classes share.
        for subset in range(len(predicted)):
            epsilon = 0.0
            for at in range(edges[subset], edges[subset + 1]):
                epsilon = max(epsilon, smoothing[fold, used[members[at]]])
            for label in range(n_classes):
                offset = -2 * log_priors[fold, label]
                for at in range(edges[subset], edges[subset + 1]):
                    column = used[members[at]]
                    factor = squared_factors[fold, column]
                    variance = variances[fold, label, column] * factor + epsilon
                    precisions[label, at] = factor / variance
                    offset += np.log(variance)
                    if variance == 0:
                        doubtful[subset] = True
                offsets[label, subset] = offset
        for first in range(row_edges[fold], row_edges[fold + 1], width):
            n = min(width, row_edges[fold + 1] - first)
            for position in range(len(used)):
                for i in range(n):
                    tile[position, i] = values[used[position], rows[first + i]]
            for subset in range(len(predicted)):
                best = predicted[subset, first : first + n]
                for i in range(n):
                    best[i], lowest[i], second[i] = 0, np.inf, np.inf
                for label in range(n_classes):
                    for i in range(n):
                        cost[i] = offsets[label, subset]
                    for at in range(edges[subset], edges[subset + 1]):
                        x, mean = tile[members[at]], means[fold, label, used[members[at]]]
                        precision = precisions[label, at]
                        for i in range(n):
                            cost[i] += (x[i] - mean) * (x[i] - mean) * precision
                    for i in range(n):
                        best[i] = label if cost[i] < lowest[i] else best[i]
                        second[i] = min(second[i], max(cost[i], lowest[i]))
                        lowest[i] = min(cost[i], lowest[i])
                n_clear = 0
                for i in range(n):
                    n_clear += second[i] - lowest[i] > _TIE * (100 + abs(lowest[i]))
                if n_clear < n:
                    doubtful[subset] = True
