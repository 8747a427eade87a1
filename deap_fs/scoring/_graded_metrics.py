"""Vectorised metrics of probabilities and decision values: ROC AUC, average precision, log loss
and the Brier score."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, permutations
from typing import Any

import numpy as np
from sklearn import metrics

from deap_fs.scoring._own_loss import OwnLoss
from deap_fs.scoring._ranks import rank_scores
from deap_fs.scoring._validation import CrossValidation

GRADED_METRICS = (
    metrics.roc_auc_score,
    metrics.average_precision_score,
    metrics.log_loss,
    metrics.brier_score_loss,
)
# A contest is one ranking of positive against negative test rows. It holds its fold, the column of
# outputs that ranks, the two sets of rows, and its weight in the fold's score.
_Contest = tuple[int, int, np.ndarray, np.ndarray, float]


def graded_metric(
    validation: CrossValidation, y: np.ndarray, weights: np.ndarray, tie: float
) -> Callable[..., np.ndarray] | None:
    """Return a function from responses to one of `GRADED_METRICS` by fold, if its arguments allow.

    ``y`` and ``weights`` are those of the test rows. Every class must be trained and tested with
    some weight in every fold, and scikit-learn must accept the arguments.
    """
    scorer, tested, classes = validation.scorer, validation.tested, validation.data.classes
    arguments, are_shares = dict(scorer.arguments), scorer.response_method == "predict_proba"
    shares = weights / tested.sum_by_fold(weights).repeat(tested.sizes)
    if isinstance(scorer.metric, OwnLoss):
        is_own = y[:, None] == np.arange(len(classes))
        return partial(_mean_loss, partial(scorer.metric.by_row, is_own=is_own), tested, shares)
    # For two classes, the metric gets the second one's outputs unless pos_label names the first.
    default = 1 if scorer.metric is metrics.average_precision_score else classes[-1]
    if len(classes) == 2 and arguments.pop("pos_label", default) not in (classes[1], None):
        if scorer.arguments.get("pos_label") != classes[0] or scorer.metric is metrics.log_loss:
            return None
        positive = 0
    else:
        positive = 1
    if scorer.metric in (metrics.log_loss, metrics.brier_score_loss):
        if arguments or not are_shares:
            return None
        loss = _log_losses if scorer.metric is metrics.log_loss else _squared_errors
        return partial(_mean_loss, partial(loss, y=y, positive=positive), tested, shares)
    average, scheme = arguments.pop("average", "macro"), arguments.pop("multi_class", "ovr")
    if arguments or average not in ("macro", "weighted"):
        return None
    contests: list[_Contest] = []
    for fold, (start, stop) in enumerate(pairwise(tested.edges)):
        rows = start + np.flatnonzero(weights[start:stop])
        by_class = [rows[y[rows] == label] for label in range(len(classes))]
        if len(classes) == 2:
            sides = [(positive * are_shares, by_class[positive], by_class[1 - positive], 1.0)]
        else:
            sides = _multiclass_sides(by_class, weights, average, scheme)
        contests += [(fold, *side) for side in sides]
    settings = scorer.metric is metrics.average_precision_score, are_shares, tie
    sign = 1 if positive or are_shares else -1
    return partial(_ranked, _packed(contests, weights), settings, len(tested.sizes), sign)


def _multiclass_sides(
    by_class: list[np.ndarray], weights: np.ndarray, average: str, scheme: str
) -> list[Any]:
    """Return the contests of one fold, without its number."""
    n_classes = len(by_class)
    sizes = np.array([weights[rows].sum() if average == "weighted" else 1 for rows in by_class])
    if scheme == "ovo":
        whole = 2 * (n_classes - 1) * sizes.sum()
        pairs = permutations(range(n_classes), 2)
        return [(a, by_class[a], by_class[b], (sizes[a] + sizes[b]) / whole) for a, b in pairs]
    rests = [np.concatenate(by_class[:a] + by_class[a + 1 :]) for a in range(n_classes)]
    return [(a, by_class[a], rests[a], sizes[a] / sizes.sum()) for a in range(n_classes)]


def _packed(contests: list[_Contest], weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the contests in the form that the kernel reads."""
    sides = [side for contest in contests for side in contest[2:4]]
    stops = np.cumsum([len(side) for side in sides])
    ranges = np.column_stack([np.r_[0, stops[:-1]], stops]).reshape(-1, 4)
    table = np.column_stack([[contest[:2] for contest in contests], ranges])
    rows, shares = np.concatenate(sides), np.array([contest[4] for contest in contests], float)
    return table, shares, rows, weights[rows]


def _ranked(
    contests: tuple, settings: tuple, n_folds: int, sign: int, responses: np.ndarray
) -> np.ndarray:
    by_output = responses.reshape(*responses.shape[:2], -1).transpose(0, 2, 1)
    by_output = np.ascontiguousarray(by_output if sign > 0 else -by_output, dtype=np.float64)
    scores = np.zeros((len(responses), n_folds))
    rank_scores(by_output, contests, settings, scores)
    return scores


def _mean_loss(loss: Any, tested: Any, shares: np.ndarray, responses: np.ndarray) -> np.ndarray:
    return tested.sum_by_fold(loss(responses) * shares)


def _log_losses(shares: np.ndarray, y: np.ndarray, positive: int) -> np.ndarray:
    if shares.shape[2] == 2:  # The metric gets one column, and works out the other.
        own = np.where(y == 1, shares[:, :, 1], 1 - shares[:, :, 1])
    else:
        own = shares[:, np.arange(len(y)), y]
    eps = np.finfo(shares.dtype).eps
    return -np.log(own.clip(eps, 1 - eps))


def _squared_errors(shares: np.ndarray, y: np.ndarray, positive: int) -> np.ndarray:
    if shares.shape[2] == 2:
        return (shares[:, :, positive] - (y == positive)) ** 2
    return ((shares - (y[:, None] == np.arange(shares.shape[2]))) ** 2).sum(axis=2)
