"""What LogisticRegression and LinearSVC minimise on a fold, in the terms of the Newton kernel."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_class_weight

from deap_fs.engines.linear._derivatives import BLOCK
from deap_fs.engines.linear._newton import Objective
from deap_fs.scoring import CrossValidation


def inverse_penalty(model: Any) -> float | None:
    """Return C, which is infinite without a penalty, or None if the penalty is not L2."""
    penalty = getattr(model, "penalty", "deprecated")
    strength = model.C
    if isinstance(strength, str):  # From scikit-learn 1.10 on, alpha takes the place of C.
        strength = 1 / model.alpha if model.alpha else np.inf
    if penalty is None or (penalty == "deprecated" and np.isposinf(strength)):
        return np.inf
    is_l2 = not model.l1_ratio if penalty == "deprecated" else penalty == "l2"
    return float(strength) if is_l2 else None


def uses_liblinear(model: Any) -> bool:
    """Say whether the solver is liblinear, which penalises the intercept and is one-vs-rest."""
    return type(model) is LinearSVC or model.solver == "liblinear"


def pad(values: np.ndarray) -> np.ndarray:
    """Fill the last axis up with zeros to whole blocks of rows."""
    filler = np.zeros((*values.shape[:-1], -values.shape[-1] % BLOCK), values.dtype)
    return np.concatenate([values, filler], axis=-1)


def objectives(validation: CrossValidation, model: Any, train: np.ndarray) -> list[Objective]:
    """Return the model's objective on some rows, or one for each class against the rest."""
    labels, y = np.unique(validation.data.target[train], return_inverse=True)
    given = validation.weights.of_model
    weights = np.ones(len(y)) if given is None else given[train]
    by_class = np.ones(len(labels))
    if model.class_weight == "balanced":
        totals = np.bincount(
            y, None if given is None or not _balances_weights(type(model) is LinearSVC) else weights
        )
        by_class = totals.sum() / (len(labels) * totals)
    elif model.class_weight:
        classes = validation.data.classes[labels]
        by_class = compute_class_weight(model.class_weight, classes=classes, y=classes[y])
    is_class = y == np.arange(len(labels))[:, None]
    if len(labels) == 2 or not uses_liblinear(model):
        return [_objective(model, is_class[1:], weights * by_class[y])]
    # Against the rest, liblinear weighs only the class itself.
    return [
        _objective(model, own[None], weights * np.where(own, weight, 1.0))
        for own, weight in zip(is_class, by_class)
    ]


def _objective(model: Any, is_class: np.ndarray, weights: np.ndarray) -> Objective:
    is_hinge, is_liblinear = type(model) is LinearSVC, uses_liblinear(model)
    penalty, weights = 1 / (inverse_penalty(model) * weights.sum()), weights / weights.sum()
    scaling = getattr(model, "intercept_scaling", 1) if is_liblinear else 1
    constant = float(model.fit_intercept and (1 if scaling == "deprecated" else scaling))
    if is_hinge:
        targets, start, curvature = 2.0 * is_class - 1, np.zeros(1), np.full(1, 2.0)
    else:
        targets = 1.0 * is_class
        shares = np.full(len(targets), 1 / (len(targets) + 1))
        start = np.zeros(len(targets))
        if constant:
            shares = (targets * weights).sum(axis=1)
            start = np.log(shares / weights[~is_class.any(axis=0)].sum()) / constant
        if len(shares) > 1:
            shares = np.append(shares, 1 - shares.sum())
        curvature = shares * (1 - shares)
    penalties = penalty, penalty * is_liblinear
    return Objective(
        pad(targets).ravel(), pad(weights), is_hinge, constant, *penalties, start, curvature
    )


@cache
def _balances_weights(is_hinge: bool) -> bool:
    """Say whether "balanced" evens out the classes' sample weights; older releases count rows."""
    X, y, weights = np.zeros((4, 1)), [0, 0, 1, 1], [1.0, 1.0, 9.0, 9.0]
    kind = LinearSVC if is_hinge else LogisticRegression
    model = kind(class_weight="balanced", random_state=0).fit(X, y, sample_weight=weights)
    return bool(abs(model.intercept_[0]) < 0.1)
