"""The common scorers in vectorised form: fold scores for a whole batch of subsets at once.

Responses have a row per subset and a column per test row, fold after fold. Those of ``predict`` are
numbers, which for classification are positions in ``data.classes``. Those of ``predict_proba`` have
a third axis for the classes, and so have those of ``decision_function`` for more than two classes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from deap_fs.scoring._graded_metrics import GRADED_METRICS, graded_metric
from deap_fs.scoring._own_loss import OwnLoss
from deap_fs.scoring._responses import PREDICT
from deap_fs.scoring._validation import CrossValidation

BatchScorer = Callable[[np.ndarray], np.ndarray]

_AVERAGED = metrics.f1_score, metrics.jaccard_score, metrics.precision_score, metrics.recall_score
_SQUARED = metrics.r2_score, metrics.mean_squared_error, metrics.root_mean_squared_error


def vectorised_scorer(validation: CrossValidation, tie: float) -> BatchScorer | None:
    """Return a function from responses to fold scores, if the scorer is a common one.

    A score is NaN if a ranking depends on two outputs whose relative gap is at most ``tie``.
    """
    scorer, data = validation.scorer, validation.data
    known = _CLASSIFICATION_METRICS if data.classification else (*_REGRESSION_METRICS, *_SQUARED)
    is_graded = scorer.response_method != PREDICT
    known = (GRADED_METRICS if len(data.classes) > 1 else ()) if is_graded else known
    is_known = isinstance(scorer.metric, OwnLoss) or any(scorer.metric is each for each in known)
    if not (data.is_single_output and is_known):
        return None
    if not (truth := _Truth(validation)).totals.all():
        return None  # Only the scorer itself can say what a fold without weight means.
    if scorer.metric in _SQUARED:
        is_odd = scorer.arguments or (scorer.metric is metrics.r2_score and truth.has_flat_fold())
        return None if is_odd else SquaredErrorScorer(truth, scorer.metric, scorer.sign)
    metric = _of_graded(validation, truth, tie) if is_graded else _of_predictions(validation, truth)
    return metric and partial(_signed, scorer.sign, metric)


def _of_graded(validation: CrossValidation, truth: "_Truth", tie: float) -> BatchScorer | None:
    is_own = isinstance(validation.scorer.metric, OwnLoss)  # It needs no test row of each class.
    if not (validation.class_totals(None).all() and (is_own or truth.support.all())):
        return None  # Only the scorer itself can say what a missing class means.
    # Releases differ in the labels and arguments that they accept.
    if validation.scorer.refusal(validation.data.classes, truth.is_weighted):
        return None
    return graded_metric(validation, truth.y, truth.weights, tie)


def _of_predictions(validation: CrossValidation, truth: "_Truth") -> BatchScorer | None:
    metric, arguments = validation.scorer.metric, dict(validation.scorer.arguments)
    function = (_CLASSIFICATION_METRICS | _REGRESSION_METRICS)[metric]
    if metric in _AVERAGED:
        if (average := _pop_average(validation, arguments)) is None:
            return None
        function = partial(_averaged, ratio=function, average=average)
    return None if arguments else partial(function, truth)


def _signed(sign: float, metric: BatchScorer, responses: np.ndarray) -> np.ndarray:
    return sign * metric(responses)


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
        """Say whether y is constant in some fold, where R² depends on rounding or is undefined."""
        y = np.where(self.weights > 0, self.y, np.nan)
        return bool((np.fmin.reduceat(y, self.starts) == np.fmax.reduceat(y, self.starts)).any())

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values of the test rows within each fold."""
        return self.sum(values * self.weights if self.is_weighted else values) / self.totals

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

    def __init__(self, truth: _Truth, metric: Any, sign: float) -> None:
        self.truth, self.metric, self.sign = truth, metric, sign
        self.variance = truth.mean((truth.y - truth.mean(truth.y).repeat(truth.sizes)) ** 2)

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        return self.of_mean_squares(self.truth.mean((predicted - self.truth.y) ** 2))

    def of_mean_squares(self, squares: np.ndarray) -> np.ndarray:
        """Return the scores for mean squared errors, a row per subset."""
        if self.metric is metrics.r2_score:
            return self.sign * (1 - squares / self.variance)
        return self.sign * (
            squares if self.metric is metrics.mean_squared_error else np.sqrt(squares)
        )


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
        is_predicted = predicted == average
        hits = truth.sum(is_predicted & (truth.y == average))
        return ratio(hits, truth.sum(is_predicted), truth.support[:, average])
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
}
