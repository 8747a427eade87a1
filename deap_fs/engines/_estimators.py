"""The default estimator, and what can be told about any other before fitting it."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from deap_fs.data import Table

# Their models read neither column names nor dtypes from a DataFrame.
_NUMERIC_FAMILIES = (
    "sklearn.discriminant_analysis",
    "sklearn.linear_model",
    "sklearn.naive_bayes",
    "sklearn.neighbors",
    "sklearn.neural_network",
    "sklearn.svm",
    "sklearn.tree",
)


def default_estimator(classification: bool, is_sparse: bool, k: int = 3) -> Pipeline:
    """Return k nearest neighbours on standardised columns."""
    model = KNeighborsClassifier if classification else KNeighborsRegressor
    # Centring changes no distance, and would make a sparse matrix dense.
    return make_pipeline(StandardScaler(with_mean=not is_sparse), model(n_neighbors=k))


def looks_like_classes(y: np.ndarray, scoring: Any = None) -> bool:
    """Guess the task when no estimator tells it.

    Numbers are a quantity if the scorer is a regression metric, if any has a fraction, or if there
    are over 20 different ones and a fifth of those occur only once.
    """
    if y.dtype.kind not in "iuf":
        return True
    quantity_scorers = ("r2", "explained_variance", "neg_mean_", "neg_median_", "neg_root_")
    if (isinstance(scoring, str) and scoring.startswith(quantity_scorers)) or (y % 1).any():
        return False
    counts = np.unique(y, return_counts=True)[1]
    return len(counts) <= 20 or (counts == 1).mean() < 0.2


def scaler_and_model(estimator: Any) -> tuple[Any, Any]:
    """Split a model behind at most one plain scaler; any other estimator comes back whole."""
    if type(estimator) is Pipeline:
        *before, model = (step for _, step in estimator.steps)
        before = [step for step in before if step not in (None, "passthrough")]
        if not before:
            return scaler_and_model(model)
        if len(before) == 1 and type(before[0]) in (StandardScaler, MinMaxScaler):
            return before[0], model
    return None, estimator


def needs_only_numbers(model: Any) -> bool:
    """Say whether a model is known to make the same of an array as of a DataFrame."""
    return (
        type(model).__module__.startswith(_NUMERIC_FAMILIES)
        and (is_classifier(model) or is_regressor(model))
        and not any(hasattr(value, "fit") for value in model.get_params().values())
    )


def weight_parameter(estimator: Any) -> str | None:
    """Return the keyword that brings sample weights to the final model, if it takes them."""
    if isinstance(estimator, Pipeline):
        step, model = estimator.steps[-1]
        name = weight_parameter(model)
        return name and f"{step}__{name}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def may_accept_nan(estimator: Any) -> bool:
    """Say whether NaN is welcome. A Pipeline's tags can't tell, as a step may impute."""
    model = scaler_and_model(estimator)[1]
    parts = [model, *model.get_params().values()]
    return any(isinstance(part, Pipeline) for part in parts) or get_tags(model).input_tags.allow_nan


def check_estimator_takes(table: Table, estimator: Any) -> None:
    """Refuse gaps or text that would fail every subset that touches them."""
    if may_accept_nan(estimator):
        return
    model = scaler_and_model(estimator)[1]
    if get_tags(model).no_validation:
        return
    if (gaps := np.flatnonzero(table.missing & ~table.constant)).size:
        raise ValueError(
            f"X has missing values (NaN) in {table.describe(gaps)}, which {type(model).__name__} "
            "does not accept: pass as estimator a Pipeline that starts with an imputer."
        )
    text = np.flatnonzero(table.text & ~table.constant)
    if text.size and type(model).__module__.startswith("sklearn."):
        raise ValueError(
            f"X has text in {table.describe(text)}, which {type(model).__name__} does not accept: "
            "drop or encode it, or pass as estimator a Pipeline that starts with an encoder."
        )
