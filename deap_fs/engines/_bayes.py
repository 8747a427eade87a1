"""The fast engine for Gaussian naive Bayes, whose statistics don't depend on the subset."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import aligned
from deap_fs._runtime.threads import share_out, thread_count, threads_for
from deap_fs.data import WORKING_VALUES
from deap_fs.engines._base import FastEngine, Subsets, columns_used, flatten
from deap_fs.engines._pace import Pace
from deap_fs.engines._probabilities import dither, softmax
from deap_fs.engines._scaling import ScaledColumns, column_moments
from deap_fs.scoring import CrossValidation

# The test rows that are classified together. More would leave the first-level cache.
_TILE = 256
# Multiplications per second on an ordinary core.
_PER_SECOND = 2e9
# Two classes this close, relative to their log-likelihoods, are told apart by rounding alone.
_TIE = {np.dtype(np.float64): 1e-13, np.dtype(np.float32): 2e-7}


class BayesEngine(FastEngine):
    """Computes each fold's class means and variances once, in the units of X."""

    models = (GaussianNB,)
    response_methods = "predict", "predict_proba"

    @staticmethod
    def supports(validation: CrossValidation, scaler: Any, model: Any) -> bool:
        table, counts = validation.data.table, validation.class_totals(None)
        if table.is_sparse or counts.size * table.n_columns > WORKING_VALUES:
            return False
        weightless = (counts > 0) & np.isclose(
            validation.class_totals(validation.weights.of_model), 0
        )
        return not weightless.any() and (model.priors is None or bool(counts.all()))

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, n_jobs: int | None
    ) -> None:
        super().__init__(validation, columns, n_jobs)
        values, target = columns.values, validation.data.target
        weights = validation.weights.of_model
        totals = validation.class_totals(weights)
        per_column = len(validation.tested.rows) * totals.shape[1] / _PER_SECOND
        self.pace = Pace([0.0, per_column], thread_count(n_jobs))
        priors = totals / totals.sum(axis=1, keepdims=True)
        if self.model.priors is not None:
            priors[:] = self.model.priors
        with np.errstate(divide="ignore"):
            self.log_priors = np.log(priors)
        self.squared_factors = np.ascontiguousarray(columns.factors**2)
        self.means, self.variances = np.zeros((2, *totals.shape, len(values)))
        self.smoothing = np.empty(self.squared_factors.shape)
        for fold, (train, _) in enumerate(validation.folds):
            self.smoothing[fold] = self.model.var_smoothing * column_moments(values, train)[1]
            for label in np.flatnonzero(totals[fold]):
                moments = column_moments(values, train[target[train] == label], weights)
                self.means[fold, label], self.variances[fold, label] = moments
        self.smoothing *= self.squared_factors
        if self.response_method == "predict_proba":
            self.variances *= 1 + dither(np.arange(len(values)))

    def responses(self, batch: Subsets) -> np.ndarray:
        return self._labels_and_shares(batch)[self.response_method == "predict_proba"]

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        if len(set(self.methods)) == 1:
            return super().batch_scores(batch)
        labels, shares = self._labels_and_shares(batch)
        return self.scores_of(shares, predict=labels)

    def _labels_and_shares(self, batch: Subsets) -> tuple[np.ndarray, np.ndarray]:
        """Return both from one pass. The one that no scorer reads is empty."""
        members, edges = flatten(batch)
        used, positions = columns_used(members)
        tested = self.validation.tested
        data = self.columns.values, tested.rows, tested.edges, _TIE[self.columns.dtype]
        model = self.log_priors, self.means, self.variances, self.smoothing, self.squared_factors
        n_classes, wants_shares = self.log_priors.shape[1], self.response_method == "predict_proba"
        wants_labels = "predict" in self.methods
        predicted = np.empty((len(batch), len(tested.rows) * wants_labels), dtype=np.int32)
        logits = np.empty((len(batch), n_classes, len(tested.rows) * wants_shares))
        doubtful = np.zeros(len(batch), dtype=bool)
        width = max(8, min(_TILE, 1_000_000 // len(used) // 8 * 8))  # A tile takes at most 8 MB.

        def work(start: int, stop: int) -> None:
            subsets = used, positions, edges[start : stop + 1]
            found = predicted[start:stop], logits[start:stop], doubtful[start:stop]
            precisions, offsets = (
                np.empty((n_classes, len(members))),
                np.empty((n_classes, stop - start)),
            )
            tile, *costs = aligned(np.float64, len(used) * width, width, width, width)
            room = tile.reshape(-1, width), precisions, offsets, *costs
            _classify(data, model, subsets, room, found)

        seconds = len(members) * len(tested.rows) * n_classes / _PER_SECOND
        share_out(work, len(batch), threads_for(seconds, self.n_jobs))
        logits[doubtful] = np.nan
        labels = np.where(doubtful[:, None], np.nan, predicted) if doubtful.any() else predicted
        return labels, softmax(logits, self.dtype, _log_base()) if wants_shares else logits


@cache
def _log_base() -> float:
    """Return 1 if likelihoods are summed as log(1 + x), as with older releases, and 0 for log1p."""
    # The likelier class has a joint likelihood of about 1, and the other one of about 1e-17.
    X = np.array([[-1], [1], [7.9], [9.9]]) / np.sqrt(8 * np.pi)
    return float(GaussianNB().fit(X, [0, 0, 1, 1]).predict_log_proba([[0.0]])[0, 0] == 0)


@kernel
def _classify(data: tuple, model: tuple, subsets: tuple, room: tuple, found: tuple) -> None:
    """Write predictions or joint log-likelihoods, and mark where rounding could decide them."""
    predicted, logits, doubtful = found
    values, rows, row_edges, tie = data
    log_priors, means, variances, smoothing, squared_factors = model
    used, members, edges = subsets
    n_folds, n_classes = log_priors.shape
    tile, precisions, offsets, cost, lowest, second = room
    width = len(cost)
    for fold in range(n_folds):
        # A cost is -2 times a joint log-likelihood.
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
                    offset += np.log(2 * np.pi * variance)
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
                for i in range(len(best)):
                    best[i], lowest[i], second[i] = 0, np.inf, np.inf
                for label in range(n_classes):
                    for i in range(n):
                        cost[i] = offsets[label, subset]
                    for at in range(edges[subset], edges[subset + 1]):
                        x, mean = tile[members[at]], means[fold, label, used[members[at]]]
                        precision = precisions[label, at]
                        for i in range(n):
                            cost[i] += (x[i] - mean) * (x[i] - mean) * precision
                    own = logits[subset, label, first : first + n]
                    for i in range(len(own)):
                        own[i] = -0.5 * cost[i]
                    for i in range(len(best)):
                        best[i] = label if cost[i] < lowest[i] else best[i]
                        second[i] = min(second[i], max(cost[i], lowest[i]))
                        lowest[i] = min(cost[i], lowest[i])
                n_clear = 0
                for i in range(len(best)):
                    n_clear += second[i] - lowest[i] > tie * (100 + abs(lowest[i]))
                if n_clear < len(best):
                    doubtful[subset] = True
