"""The log loss of a classifier's probabilities, or of the softmax of its margins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from deap_fs.scoring._responses import PROBABILITIES

# The least probability that counts, so that one sure mistake has a finite loss.
_LEAST = 1e-15


@dataclass(frozen=True)
class OwnLoss:
    """A scorer for the negated loss of one response method, which is also its own metric.

    Unlike ``neg_log_loss``, it takes margins, and folds that lack a class on either side.
    """

    method: str

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        responses = np.asarray(getattr(model, self.method)(X))
        is_own = np.reshape(np.asarray(y), (-1, 1)) == model.classes_
        return -float(np.average(self.by_row(responses[None], is_own)[0], weights=sample_weight))

    def by_row(self, responses: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        """Return the loss by subset and row. ``is_own[row, class]`` marks each row's class."""
        responses = responses.astype(np.float64, copy=False)
        if responses.ndim == 2:  # Two classes have one margin, which is that of the second.
            return np.logaddexp(0, np.where(is_own[:, 1], -responses, responses))
        shares = responses if self.method == PROBABILITIES else softmax(responses, axis=2)
        own = shares[:, np.arange(len(is_own)), is_own.argmax(axis=1)] * is_own.any(axis=1)
        return -np.log(np.maximum(own, _LEAST))
