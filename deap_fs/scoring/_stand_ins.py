"""Models that give preset answers, so that a scorer can be called without fitting anything."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags

from deap_fs.scoring._responses import DECISIONS, PREDICT, PROBABILITIES

# A stand-in that would need more probabilities than this gives only predictions, to save memory.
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if len(self.classes):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def predicting(classes: np.ndarray, target: np.ndarray, like: Any = None) -> StandIn:
    """Return a stand-in that is sure of ``target``, with the response methods of a given model.

    A vector of classes holds positions in ``classes``. A table of outputs holds the values
    themselves, and if those are 0 and 1 they are its probabilities too.
    """
    if target.ndim == 2:
        if target.dtype.kind not in "biuf" or not np.isin(target, (0, 1)).all():
            return StandIn(classes[:0], {PREDICT: target})
        shares = target.astype(np.float64)
        responses = {PREDICT: target, PROBABILITIES: shares, DECISIONS: shares - 0.5}
        return StandIn(np.tile([0, 1], (target.shape[1], 1)), responses)
    if not len(classes):
        return StandIn(classes, {PREDICT: target})
    if len(target) * len(classes) > _MAX_VALUES:
        return StandIn(classes, {PREDICT: classes[target]})
    is_class = target[:, None] == np.arange(len(classes))
    margins = np.where(is_class, 50.0, -50.0)
    responses = {
        PREDICT: classes[target],
        PROBABILITIES: is_class * 1.0,
        "predict_log_proba": np.minimum(margins, 0),
        DECISIONS: margins[:, 1] if len(classes) == 2 else margins,
    }
    return StandIn(
        classes, {k: v for k, v in responses.items() if like is None or hasattr(like, k)}
    )
