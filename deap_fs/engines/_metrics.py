"""Fold scores from predictions, for a whole batch of subsets at once.

Predictions have a row per subset, and a column per test row, fold after fold. For classification
they are positions in ``task.classes``.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from deap_fs._runtime.relay import recorded
from deap_fs.engines._task import Task

PredictionScorer = Callable[[np.ndarray], np.ndarray]

_AVERAGED = metrics.f1_score, metrics.jaccard_score, metrics.precision_score, metrics.recall_score


def sees_only_outputs(task: Task) -> bool:
    """Say whether make_scorer built the scorer. A plain function may look at X or at the model."""
    return type(_standard_scorer(task)) is type(metrics.get_scorer("accuracy"))


def prediction_scorer(task: Task) -> PredictionScorer | None:
    """Return a function from predictions to fold scores, or None if the scorer needs more."""
    if (quick := quick_scorer(task)) or not sees_only_outputs(task):
        return quick
    with recorded():
        perfect = np.concatenate([task.target[test] for _, test in task.folds])
        works = not np.isnan(_through_scorer(task, perfect[None])).all()
    # If not, it wants more than predictions, or it is broken: the general path will tell.
    return partial(_through_scorer, task) if works else None


def quick_scorer(task: Task) -> PredictionScorer | None:
    """Return the scorer in vectorised form, if it is a common one. The model's own is assumed."""
    if not sees_only_outputs(task):
        return None
    # A scorer has no public account of itself but its repr, and the values that it holds.
    scorer = _standard_scorer(task)
    held = vars(scorer).values()
    known = _CLASS_METRICS if task.classification else _QUANTITY_METRICS
    metric = next((metric for metric in known if any(metric is value for value in held)), None)
    options = {k: v for value in held if type(value) is dict for k, v in value.items()}
    if metric is None or "response_method='predict'" not in repr(scorer):
        return None
    sign = -1.0 if task.is_loss else 1.0
    truth = _Truth(task)
    if not truth.totals.all():
        return None  # a fold without weight: the scorer itself must say what that means
    function = known[metric]
    if metric in _AVERAGED:
        if (average := _average(task, options)) is None:
            return None
        function = partial(_averaged, ratio=function, average=average)
    if options or (metric is metrics.r2_score and truth.has_flat_fold()):
        return None
    if function in (_r2, _mse, _rmse):
        return SquaredErrorScorer(truth, function, sign)
    return partial(_signed, function, truth, sign)


def _standard_scorer(task: Task) -> Any:
    if task.scoring is None:
        return metrics.get_scorer("accuracy" if task.classification else "r2")
    return task.scorer


def _average(task: Task, options: dict[str, Any]) -> str | int | None:
    """Take from the options the kind of average, or the position of the positive class."""
    average, positive = options.pop("average", "binary"), options.pop("pos_label", 1)
    if options.get("zero_division") in ("warn", 0):
        del options["zero_division"]
    if average in ("macro", "micro", "weighted"):
        return average
    labels = task.classes.tolist()
    one_sided = any(np.ptp(task.target[train]) == 0 for train, _ in task.folds)
    if average != "binary" or len(labels) != 2 or one_sided or positive not in labels:
        return None
    return labels.index(positive)


class _Truth:
    """The test rows of all folds, end to end."""

    def __init__(self, task: Task) -> None:
        rows = np.concatenate([test for _, test in task.folds])
        self.sizes = np.array([len(test) for _, test in task.folds])
        self.starts = self.sizes.cumsum() - self.sizes
        self.y = task.target[rows]
        self.is_weighted = task.sample_weight is not None
        weights = task.sample_weight
        self.weights = np.ones(len(rows)) if weights is None else weights[rows]
        self.totals = np.add.reduceat(self.weights, self.starts)
        self.n_classes = len(task.classes)
        if self.n_classes:
            self.fold_offsets = np.arange(len(self.sizes)).repeat(self.sizes) * self.n_classes
            self.support = self.by_class(self.y[None], self.weights)[0]

    def has_flat_fold(self) -> bool:
        """Say whether y is constant in some fold, where R² hangs on rounding or is undefined."""
        y = np.where(self.weights > 0, self.y, np.nan)
        return bool((np.fmin.reduceat(y, self.starts) == np.fmax.reduceat(y, self.starts)).any())

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values of the test rows within each fold."""
        values = values * self.weights if self.is_weighted else values
        return np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64) / self.totals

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
    recalls = np.add.reduceat((predicted == truth.y) * shares, truth.starts, axis=1)
    return recalls / (truth.support > 0).sum(axis=1)


def _matthews(truth: _Truth, predicted: np.ndarray) -> np.ndarray:
    hits, said, true = truth.counts(predicted)
    # Each side's own total makes its spread exactly 0 when it has one class only.
    spreads = [side.sum(axis=2) ** 2 - (side**2).sum(axis=2) for side in (said, true)]
    covariance = hits.sum(axis=2) * truth.totals - (said * true).sum(axis=2)
    return _divide(covariance, np.sqrt(spreads[0] * spreads[1]))


def _averaged(truth: _Truth, predicted: np.ndarray, ratio: Any, average: str | int) -> np.ndarray:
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


def _f1(hits: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _divide(2 * hits, said + true)


def _jaccard(hits: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _divide(hits, said + true - hits)


def _precision(hits: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _divide(hits, said)


def _recall(hits: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _divide(hits, true)


def _divide(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.inf)


_CLASS_METRICS: dict[Any, Callable[..., np.ndarray]] = {
    metrics.accuracy_score: _accuracy,
    metrics.balanced_accuracy_score: _balanced_accuracy,
    metrics.matthews_corrcoef: _matthews,
    **dict(zip(_AVERAGED, (_f1, _jaccard, _precision, _recall))),
}
_QUANTITY_METRICS: dict[Any, Callable[..., np.ndarray]] = {
    metrics.mean_absolute_error: _mae,
    metrics.mean_absolute_percentage_error: _mape,
    metrics.mean_squared_error: _mse,
    metrics.r2_score: _r2,
    metrics.root_mean_squared_error: _rmse,
}


class _Echo(BaseEstimator):
    """Stands in for the fitted model: the scorer's X is the predictions themselves."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


class _EchoClassifier(ClassifierMixin, _Echo):
    classes_: np.ndarray


class _EchoRegressor(RegressorMixin, _Echo):
    pass


def _through_scorer(task: Task, predicted: np.ndarray) -> np.ndarray:
    echo: Any = _EchoClassifier() if task.classification else _EchoRegressor()
    scores, start = np.full((len(predicted), len(task.folds)), np.nan), 0
    scorer = _standard_scorer(task)
    if task.classification:
        predicted = task.classes[predicted.astype(np.intp)]
    with config_context(enable_metadata_routing=False):
        for fold, (train, test) in enumerate(task.folds):
            if task.classification:
                echo.classes_ = np.unique(task.y[train])
            weights = weighing("sample_weight", task.sample_weight, test)
            for subset, row in enumerate(predicted[:, start : start + len(test)]):
                with suppress(Exception):  # NaN hands the subset to the general path, to raise
                    scores[subset, fold] = scorer(echo, row, task.y[test], **weights)
            start += len(test)
    return scores


def weighing(keyword: str | None, weights: np.ndarray | None, rows: Any) -> dict[str, np.ndarray]:
    """Return the keyword argument that passes on some rows' weights, if there are any."""
    return {} if keyword is None or weights is None else {keyword: weights[rows]}
