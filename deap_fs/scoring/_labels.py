"""A classifier's labels from its probabilities, so that two scorers need only one prediction."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

# These predict the class of highest probability, and the first of those that tie exactly.
_VOTING = KNeighborsClassifier, DecisionTreeClassifier, ExtraTreesClassifier, RandomForestClassifier
# The least lead of one probability over another that can be trusted. It exceeds the rounding of
# float32, and twice the error that the neighbours' engine allows.
_LEAD = 3e-6


def predicts_by_vote(model: Any) -> bool:
    """Say whether a model is known to predict the class with the most votes."""
    # KNNClassifier can't be imported at this layer, so it has a flag. Subclasses don't inherit it.
    return type(model) in _VOTING or vars(type(model)).get("_predicts_by_vote", False)


def likeliest(shares: np.ndarray, model: Any) -> np.ndarray:
    """Return the likeliest class along the last axis, or NaN where rounding could decide."""
    first, *others = np.moveaxis(shares, -1, 0)
    if len(others) == 1:
        labels, leads = (others[0] > first).view(np.int8), np.abs(others[0] - first)
    else:
        labels, best, second = np.zeros(first.shape, np.intp), first, np.zeros_like(first)
        for label, share in enumerate(others, start=1):
            np.putmask(labels, share > best, label)
            best, second = np.maximum(best, share), np.maximum(second, np.minimum(best, share))
        leads = best - second
    is_sure = leads > _LEAD
    if predicts_by_vote(model) and getattr(model, "weights", None) in (None, "uniform"):
        is_sure |= leads == 0
    return labels if is_sure.all() else np.where(is_sure, labels, np.nan)
