"""Which smooth loss stands for the error of a model, under the objective "soft_error"."""

import math
from typing import Any

from sklearn.neighbors import KNeighborsClassifier

from deap_fs.data import Dataset
from deap_fs.engines import KNNClassifier
from deap_fs.preparation import final_model
from deap_fs.scoring import DECISIONS, PROBABILITIES, OwnLoss

NEIGHBOURS = "neighbours"


def soft_loss_of(estimator: Any, data: Dataset) -> OwnLoss | str | None:
    """Return the scorer of the model's own loss, `NEIGHBOURS`, or None if the error is smooth."""
    if data.task == "regression":
        return None
    if not data.is_single_output:
        raise ValueError(
            "objectives has 'soft_error', which needs one column of classes as y, or a "
            "regression: use 'error'."
        )
    model = final_model(estimator)
    if isinstance(model, KNNClassifier | KNeighborsClassifier):
        return NEIGHBOURS
    # These margins are for pairs of classes, and don't say how well one class does.
    is_pairwise = getattr(model, "decision_function_shape", "") == "ovo" and len(data.classes) > 2
    for method in (PROBABILITIES,) if is_pairwise else (PROBABILITIES, DECISIONS):
        if hasattr(estimator, method):
            return OwnLoss(method)
    raise ValueError(
        f"objectives has 'soft_error', but {type(model).__name__} has no {PROBABILITIES}, has no "
        f"{DECISIONS} with a value for each class, and is no k-nearest neighbours model: use "
        "'error', or another estimator."
    )


def with_loss(errors: tuple[float, ...] | Exception, loss: float) -> tuple[float, ...] | Exception:
    """Add the loss of soft neighbours to the scorers' errors, or return the failure."""
    if isinstance(errors, Exception):
        return errors
    if not math.isfinite(loss):
        return ValueError("The soft error is undefined on the model's input: use 'error'.")
    return *errors, loss
