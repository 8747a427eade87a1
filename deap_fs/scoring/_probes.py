"""Everything that is learned about a scorer by trying it, on stand-ins or on a few rows."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context, metrics

from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset, Needs, representative_rows, take_rows
from deap_fs.scoring._own_loss import OwnLoss
from deap_fs.scoring._stand_ins import StandIn, predicting

MADE_SCORER = type(metrics.make_scorer(metrics.accuracy_score))
# Enough rows for an inner cross-validation, and few enough to fit any model in a moment.
TRIAL_ROWS = 100
# The log loss of perfect probabilities is about 1e-16, since they are clipped.
_NO_LOSS = 1e-12

Trial = Callable[[], tuple[Any, Any, Any]]
"""Returns the estimator fitted on a few rows, and X and y of those rows."""


def or_nan(attempt: Callable[[], float]) -> float:
    """Return the score or error that a function computes, or NaN if it raises. It is silent."""
    return np.nan if isinstance(value := _outcome(attempt), Exception) else value


def _outcome(attempt: Callable[[], float]) -> float | Exception:
    try:
        with recorded(), config_context(enable_metadata_routing=False):
            return float(attempt())
    except Exception as error:  # A user's scorer or model may refuse made-up input in any way.
        return error


def _score(scoring: Any, model: Any, y: Any, X: Any = None) -> float:
    """Return a model's score, or NaN if the scorer raises. X is by default a column of zeros."""
    X = np.zeros((y.shape[0], 1)) if X is None else X
    return or_nan(lambda: metrics.get_scorer(scoring)(model, X, y))


def metric_of(scorer: Any, estimator: Any, data: Dataset) -> tuple[Any, dict, float, str | None]:
    """Return the metric of a ``make_scorer`` object, its arguments, its sign and its method.

    They are seen by calling a copy of the scorer in which a spy stands for the metric.
    """
    if isinstance(scorer, OwnLoss):
        return scorer, {}, -1.0, scorer.method
    held = vars(scorer).items() if type(scorer) is MADE_SCORER else ()
    if len(functions := [pair for pair in held if callable(pair[1])]) != 1:
        return None, {}, 1.0, None
    (attribute, function), copied, arguments = functions[0], copy.copy(scorer), {}

    @functools.wraps(function)
    def spy(truth: Any, response: Any, **given: Any) -> float:
        arguments.update(given)
        return 1.0

    setattr(copied, attribute, spy)
    model = predicting(data.classes, data.target[:2], like=estimator)
    if np.isnan(sign := _score(copied, model, data.y[:2])):
        return None, {}, 1.0, None  # The same error comes again when a subset is scored.
    return function, arguments, sign, model.asked[0]


def method_asked(scorer: Any, estimator: Any, data: Dataset) -> str | None:
    """Return the method that a scorer calls first on a classifier of one output, if any."""
    rows = np.unique(data.target, return_index=True)[1]
    model = predicting(data.classes, data.target[rows], like=estimator)
    _score(scorer, model, take_rows(data.given_y, rows), take_rows(data.X, rows))
    return next(iter(model.asked), None)


def peaks_at_zero(scorer: Any, data: Dataset, trial: Trial) -> bool:
    """Say whether perfect predictions score at most 0 and others less, as a negated loss does."""
    if data.has_records:
        # No prediction of a record is known to be perfect. But on its own training rows, a model
        # scores below 0 only by a loss.
        return or_nan(lambda: scorer(*trial())) < 0
    rows = representative_rows(data.target, data.classification, TRIAL_ROWS)
    X, y = take_rows(data.table.X, rows), take_rows(data.given_y, rows)
    right, wrong = data.y[rows], data.y[np.roll(rows, 1)]
    if data.is_single_output:
        right = data.target[rows]
        # Every row gets the lowest value, except that the rows with it get the highest.
        wrong = np.where(right == right.min(), right.max(), right.min())
    best, worse = (_score(scorer, predicting(data.classes, each), y, X) for each in (right, wrong))

    def is_loss(best: float, worse: float) -> bool:
        return worse < best <= _NO_LOSS * abs(worse)

    def is_loss_when_fitted() -> bool:
        model, X, y = trial()
        reversed_y = take_rows(y, np.arange(y.shape[0])[::-1])
        # A model predicts its own predictions perfectly.
        return is_loss(scorer(model, X, model.predict(X)), scorer(model, X, reversed_y))

    looks_into_model = np.isnan([best, worse]).any()
    return or_nan(is_loss_when_fitted) == 1 if looks_into_model else is_loss(best, worse)


def perfect_score(scorer: Any, y: np.ndarray, classes: np.ndarray, weights: Any = None) -> Any:
    """Return the score of a model that knows ``classes`` and predicts y, or the scorer's error."""
    model = predicting(classes, classes.searchsorted(y) if y.ndim == 1 and len(classes) else y)
    if (method := scorer.response_method) in model.responses:
        model = StandIn(model.classes, {method: model.responses[method]})
    return _outcome(lambda: scorer(model, None, y, weights))


def task_of_scoring(scoring: Any) -> str:
    """Return the task that a scorer is made for, or "auto" if trying it does not tell."""
    scorer, no_classes = metrics.get_scorer(scoring), np.empty(0)
    # A regression metric grades a miss by its size, whether the prediction is too high or too low.
    amounts = np.linspace(10.25, 20.75, 6)
    misses = np.array([0.1, 0.2, 0.11, 0.19, 0.12, 0.15])
    exact, *others = (
        _score(scorer, predicting(no_classes, amounts + size * misses), amounts)
        for size in (0, 1, 20, -1, -20)
    )
    near_high, far_high, near_low, far_low = np.array(others) - exact
    is_graded = far_high != near_high or far_low != near_low
    if np.isfinite([exact, *others]).all() and is_graded and far_high * far_low > 0:
        return "regression"
    labels = np.arange(6) % 2
    if np.isnan(exact) and np.isfinite(_score(scorer, predicting(labels[:2], labels), labels)):
        return "classification"
    return "auto"


def needs_of(scoring: Any) -> Needs:
    """Return the ``needs`` of `draw_folds` for a scoring, or for a list that folds must all serve.

    The scorers are tried only if scikit-learn's own folds would lack a class.
    """
    scorings = scoring if isinstance(scoring, list) else [scoring]

    def needs(data: Dataset, strata: np.ndarray) -> tuple[bool, bool]:
        is_needed, is_required = zip(*(_needs_classes(each, data, strata) for each in scorings))
        return any(is_needed), any(is_required)

    return needs


def _needs_classes(scoring: Any, data: Dataset, strata: np.ndarray) -> tuple[bool, bool]:
    """Say whether a missing class changes a perfect score, and whether it makes it undefined."""

    def score(model: StandIn, truth: np.ndarray) -> float:
        return _score("accuracy" if scoring is None else scoring, model, truth)

    every, classes = np.arange(strata.max() + 1), data.classes
    if data.is_single_output:
        whole, part = (score(predicting(classes, t), classes[t]) for t in (every, every[1:]))
    else:
        one_of_each = np.unique(strata, return_index=True)[1] // strata.shape[1]
        rows = np.union1d(one_of_each, np.arange(min(TRIAL_ROWS, data.n_rows)))
        others = rows[(strata[rows] != np.bincount(strata.ravel()).argmin()).all(axis=1)]
        whole, part = (score(predicting(classes, y), y) for y in (data.y[rows], data.y[others]))
    is_needed = np.isfinite(whole) and not np.isclose(whole, part)
    if data.is_single_output and len(every) == 2:
        # On one class, only a mean over rows, such as accuracy, still measures the same thing.
        model = predicting(classes, np.zeros(4, dtype=np.intp))
        scores = [score(model, classes[truth]) for truth in ([0, 0, 0, 1], [0, 1, 1, 1])]
        is_needed = not np.allclose(scores, [0.75, 0.25])
    return bool(is_needed), bool(np.isfinite(whole) and not np.isfinite(part))
