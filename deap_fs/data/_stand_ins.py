"""Models that give preset answers, so that a scorer can be called without fitting anything."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.utils import ClassifierTags, RegressorTags

from deap_fs._runtime.relay import recorded

RESPONSE_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# Past this many probabilities, a stand-in only predicts.
_MAX_VALUES = 2_000_000


class StandIn(BaseEstimator):
    """A fitted classifier, or a regressor if it has no classes, that ignores X.

    It has only the methods named in ``responses``, and lists those that were called in ``asked``.
    It has no ``score``, since a scorer that calls one would measure the stand-in's own metric.
    """

    def __init__(self, classes: np.ndarray, responses: dict[str, np.ndarray]) -> None:
        self.classes, self.responses = classes, responses
        self.asked: list[str] = []
        if len(classes):
            self.classes_ = classes

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("responses", ()):
            raise AttributeError(name)

        def respond(X: Any) -> np.ndarray:
            self.asked.append(name)
            return self.responses[name]

        respond.__name__ = name  # Scorers read the name to tell how to treat the answer.
        return respond

    def with_accuracy(self) -> "StandIn":
        """Return the same stand-in with a classifier's usual ``score``."""
        return _ScoringStandIn(self.classes, self.responses)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if len(self.classes):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


class _ScoringStandIn(StandIn):
    score = ClassifierMixin.score


def try_scorer(scoring: Any, model: Any, y: Any, X: Any = None, **weights: Any) -> float:
    """Return a model's score, or NaN if the scorer raises. Its warnings are not shown.

    Without X, the scorer gets a column of zeros.
    """
    with suppress(Exception), recorded():
        X = np.zeros((y.shape[0], 1)) if X is None else X
        return float(get_scorer(scoring)(model, X, y, **weights))
    return np.nan


def predicting_rows(y: np.ndarray, shares: np.ndarray | None = None) -> StandIn:
    """Return a stand-in that predicts a table of outputs.

    If those are labels of 0 and 1, it gives them as probabilities too, or else ``shares``.
    """
    if y.dtype.kind not in "biuf" or not np.isin(y, (0, 1)).all():
        return StandIn(np.empty(0), {"predict": y})
    shares = y.astype(np.float64) if shares is None else shares
    responses = {"predict": y, "predict_proba": shares, "decision_function": shares - 0.5}
    return StandIn(np.tile([0, 1], (y.shape[1], 1)), responses)


def predicting(classes: np.ndarray, target: np.ndarray, like: Any = None) -> StandIn:
    """Return a stand-in that is sure of ``target``, with the response methods of a given model.

    For classification the target holds positions in ``classes``.
    """
    if not len(classes):
        return StandIn(classes, {"predict": target})
    if len(target) * len(classes) > _MAX_VALUES:
        return StandIn(classes, {"predict": classes[target]})
    is_class = target[:, None] == np.arange(len(classes))
    margins = np.where(is_class, 50.0, -50.0)
    responses = classes[target], is_class * 1.0, np.minimum(margins, 0), margins
    by_name = dict(zip(RESPONSE_METHODS, responses))
    if len(classes) == 2:
        by_name["decision_function"] = margins[:, 1]
    return StandIn(classes, {k: v for k, v in by_name.items() if like is None or hasattr(like, k)})
