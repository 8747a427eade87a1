"""Fold scores from the responses of a model, for a whole batch of subsets at once.

Responses have a row per subset and a column per test row, fold after fold. Those of ``predict`` are
numbers, which for classification are positions in ``data.classes``. Those of ``predict_proba`` have
a third axis for the classes, and so have those of ``decision_function`` for more than two classes.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context, metrics

from deap_fs._runtime.relay import recorded
from deap_fs.data import StandIn, predicting, take_rows
from deap_fs.scoring._graded_metrics import graded_metric
from deap_fs.scoring._validation import CrossValidation

BatchScorer = Callable[[np.ndarray], np.ndarray]

_AVERAGED = metrics.f1_score, metrics.jaccard_score, metrics.precision_score, metrics.recall_score
# Packing flags takes a few calls for each fold, which pay from about so many flags in it.
_WORTH_PACKING = 15_000


def batch_scorer(validation: CrossValidation, tie: float = 0.0) -> BatchScorer:
    """Return a function from responses to fold scores, which are NaN where the scorer raises.

    They are also NaN where a ranking hangs on a gap of the share ``tie`` or less.
    """
    return (
        vectorised_scorer(validation)
        or graded_scorer(validation, tie)
        or partial(_call_scorer, validation)
    )


def calls_scorer(scorer: BatchScorer) -> bool:
    """Say whether a batch scorer runs the user's code, which may not be safe in threads."""
    return getattr(scorer, "func", None) is _call_scorer


def graded_scorer(validation: CrossValidation, tie: float) -> BatchScorer | None:
    """Return a scorer of probabilities or decision values in vectorised form, if it is common."""
    scorer, classes = validation.scorer, validation.data.classes
    if scorer.response_method == "predict" or len(classes) < 2:
        return None
    if not (validation.class_totals(None).all() and _Truth(validation).support.all()):
        return None  # Only the scorer itself can say what a missing class means.
    if (metric := graded_metric(validation, tie)) is None:
        return None
    # Releases differ in the labels and arguments that they accept, so the scorer is tried.
    method, sure = str(scorer.response_method), predicting(classes, np.arange(len(classes)))
    weights = None if validation.weights.of_score is None else np.ones(len(classes))
    if (trial := (len(classes), weights is None)) not in scorer.passed_trials:
        try:
            with recorded(), config_context(enable_metadata_routing=False):
                scorer(StandIn(classes, {method: sure.responses[method]}), None, classes, weights)
        except Exception:
            return None
        scorer.passed_trials.add(trial)
    return partial(_times, scorer.sign, metric)


def _times(sign: float, metric: BatchScorer, responses: np.ndarray) -> np.ndarray:
    return sign * metric(responses)


def vectorised_scorer(validation: CrossValidation) -> BatchScorer | None:
    """Return a scorer of predictions in vectorised form, if it is a common one."""
    if not validation.data.is_single_output:
        return None
    scorer = validation.scorer
    known = _CLASSIFICATION_METRICS if validation.data.classification else _REGRESSION_METRICS
    if scorer.response_method != "predict" or not any(scorer.metric is each for each in known):
        return None
    truth, arguments, function = _Truth(validation), dict(scorer.arguments), known[scorer.metric]
    if not truth.totals.all():
        return None  # Only the scorer itself can say what a fold without weight means.
    if scorer.metric in _AVERAGED:
        if (average := _pop_average(validation, arguments)) is None:
            return None
        function = partial(_averaged, ratio=function, average=average)
    if arguments or (scorer.metric is metrics.r2_score and truth.has_flat_fold()):
        return None
    if function in (_r2, _mse, _rmse):
        return SquaredErrorScorer(truth, function, scorer.sign)
    return partial(_signed, function, truth, scorer.sign)


def _call_scorer(validation: CrossValidation, responses: np.ndarray) -> np.ndarray:
    """Call the user's scorer for each subset and fold, on a stand-in for the fitted model."""
    data, scorer, weights = validation.data, validation.scorer, validation.weights.of_score
    method, edges = str(scorer.response_method), validation.tested.edges
    scores = np.full((len(responses), len(validation.folds)), np.nan)
    if data.classification and method == "predict":
        responses = data.classes[responses.astype(np.intp)]
    with config_context(enable_metadata_routing=False):
        for fold, (train, test) in enumerate(validation.folds):
            trained = np.unique(data.target[train]) if data.classification else slice(0)
            y, own_weights = (
                take_rows(data.given_y, test),
                None if weights is None else weights[test],
            )
            for subset, response in enumerate(responses[:, edges[fold] : edges[fold + 1]]):
                response = response if response.ndim == 1 else response[:, trained]
                if method == "decision_function" and response.shape[1:] == (2,):
                    response = response[:, 1] - response[:, 0]
                model = StandIn(data.classes[trained], {method: response})
                with suppress(Exception):  # The general engine then meets the error and reports it.
                    scores[subset, fold] = scorer(model, None, y, own_weights)
    return scores


def _pop_average(validation: CrossValidation, arguments: dict[str, Any]) -> str | int | None:
    """Take from the arguments the kind of average, or the position of the positive class."""
    average, positive = arguments.pop("average", "binary"), arguments.pop("pos_label", 1)
    if arguments.get("zero_division") in ("warn", 0):
        del arguments["zero_division"]
    if average in ("macro", "micro", "weighted"):
        return average
    labels = validation.data.classes.tolist()
    has_both = validation.class_totals(None).all()
    if average != "binary" or len(labels) != 2 or not has_both or positive not in labels:
        return None
    return labels.index(positive)


class _Truth:
    """The targets and weights of the test rows of all folds, end to end."""

    def __init__(self, validation: CrossValidation) -> None:
        tested, weights = validation.tested, validation.weights.of_score
        self.sizes, self.starts, self.sum = tested.sizes, tested.edges[:-1], tested.sum_by_fold
        self.y = validation.data.target[tested.rows]
        self.is_weighted = weights is not None
        self.weights = np.ones(len(self.y)) if weights is None else weights[tested.rows]
        self.totals = self.sum(self.weights)
        self.n_classes = len(validation.data.classes)
        if self.n_classes:
            self.fold_offsets = np.arange(len(self.sizes)).repeat(self.sizes) * self.n_classes
            self.support = self.by_class(self.y[None], self.weights)[0]

    def has_flat_fold(self) -> bool:
        """Say whether y is constant in some fold, where R² hangs on rounding or is undefined."""
        y = np.where(self.weights > 0, self.y, np.nan)
        return bool((np.fmin.reduceat(y, self.starts) == np.fmax.reduceat(y, self.starts)).any())

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values of the test rows within each fold."""
        return self.sum(values * self.weights if self.is_weighted else values) / self.totals

    def count(self, flags: np.ndarray) -> np.ndarray:
        """Count the test rows that are flagged, by subset and fold."""
        if flags.size < _WORTH_PACKING * len(self.starts):
            return self.sum(flags)
        parts = np.split(flags, self.starts[1:], axis=1)
        # Packed eight to a byte, flags are counted several times as fast.
        counts = [np.bitwise_count(np.packbits(part, axis=1)).sum(axis=1) for part in parts]
        return np.array(counts, dtype=np.float64).T

    def by_class(self, labels: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Sum amounts by subset, fold and label."""
        shape = (len(labels), len(self.sizes), self.n_classes)
        cells = labels + self.fold_offsets + np.arange(len(labels))[:, None] * shape[1] * shape[2]
        amounts = np.broadcast_to(amounts, cells.shape)
        sums = np.bincount(cells.astype(np.intp).ravel(), amounts.ravel(), int(np.prod(shape)))
        return sums.reshape(shape)

    def counts(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weight of right predictions, of all predictions and of rows, by class."""
        hits = self.by_class(predicted, (predicted == self.y) * self.weights)
        return hits, self.by_class(predicted, self.weights), self.support[None]


class SquaredErrorScorer:
    """A scorer that needs no more than each fold's mean squared error."""

    def __init__(self, truth: _Truth, function: Callable[..., np.ndarray], sign: float) -> None:
        self.truth, self.function, self.sign = truth, function, sign
        self.variance = truth.mean((truth.y - truth.mean(truth.y).repeat(truth.sizes)) ** 2)

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        return self.of_mean_squares(self.truth.mean((predicted - self.truth.y) ** 2))

    def of_mean_squares(self, squares: np.ndarray) -> np.ndarray:
        """Return the scores for mean squared errors, a row per subset."""
        return self.sign * self.function(squares, self.variance)


def _r2(squares: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return 1 - squares / variance


def _mse(squares: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return squares


def _rmse(squares: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.sqrt(squares)


def _signed(function: Any, truth: _Truth, sign: float, predicted: np.ndarray) -> np.ndarray:
    return sign * function(truth, predicted)


def _mae(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return truth.mean(np.abs(predicted - truth.y))


def _mape(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return truth.mean(np.abs(predicted - truth.y) / np.abs(truth.y).clip(np.finfo(float).eps))


def _accuracy(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    return truth.mean(predicted == truth.y)


def _balanced_accuracy(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    shares = _divide(truth.weights, truth.support.ravel()[truth.fold_offsets + truth.y])
    recalls = truth.sum((predicted == truth.y) * shares)
    return recalls / (truth.support > 0).sum(axis=1)


def _matthews(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    hits, predictions, support = truth.counts(predicted)
    # Using each side's own total makes its variance exactly 0 when it has only one class.
    variances = [side.sum(axis=2) ** 2 - (side**2).sum(axis=2) for side in (predictions, support)]
    covariance = hits.sum(axis=2) * truth.totals - (predictions * support).sum(axis=2)
    return _divide(covariance, np.sqrt(variances[0] * variances[1]))


def _averaged(truth: _Truth, predicted: np.ndarray, ratio: Any, average: str | int) -> np.ndarray:
    if not (isinstance(average, str) or truth.is_weighted):  # Counting one class is far quicker.
        is_claimed = predicted == average
        hits = truth.count(is_claimed & (truth.y == average))
        return ratio(hits, truth.count(is_claimed), truth.support[:, average])
    counts = truth.counts(predicted)
    if average == "micro":
        return ratio(*(count.sum(axis=2) for count in counts))
    by_class = ratio(*counts)
    if average == "weighted":
        return (by_class * truth.support).sum(axis=2) / truth.totals
    if average == "macro":
        one = np.ones(1)
        present = truth.by_class(predicted, one) + truth.by_class(truth.y[None], one) > 0
        return by_class.sum(axis=2) / present.sum(axis=2)
    return by_class[:, :, int(average)]


def _f1(hits: np.ndarray, predictions: np.ndarray, support: np.ndarray) -> np.ndarray:
    return _divide(2 * hits, predictions + support)


def _jaccard(hits: np.ndarray, predictions: np.ndarray, support: np.ndarray) -> np.ndarray:
    return _divide(hits, predictions + support - hits)


def _precision(hits: np.ndarray, predictions: np.ndarray, support: np.ndarray) -> np.ndarray:
    return _divide(hits, predictions)


def _recall(hits: np.ndarray, predictions: np.ndarray, support: np.ndarray) -> np.ndarray:
    return _divide(hits, support)


def _divide(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.inf)


_CLASSIFICATION_METRICS: dict[Any, Callable[..., np.ndarray]] = {
    metrics.accuracy_score: _accuracy,
    metrics.balanced_accuracy_score: _balanced_accuracy,
    metrics.matthews_corrcoef: _matthews,
    **dict(zip(_AVERAGED, (_f1, _jaccard, _precision, _recall))),
}
_REGRESSION_METRICS: dict[Any, Callable[..., np.ndarray]] = {
    metrics.mean_absolute_error: _mae,
    metrics.mean_absolute_percentage_error: _mape,
    metrics.mean_squared_error: _mse,
    metrics.r2_score: _r2,
    metrics.root_mean_squared_error: _rmse,
}
