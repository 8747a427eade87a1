"""What an estimator needs of X, seen through Pipelines and wrappers, whose own tags don't say."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags

from deap_fs._runtime.relay import recorded
from deap_fs.data import Table, arrow_non_numbers
from deap_fs.preparation._estimators import WITHOUT_X, estimators_in, is_instance_of

# These hand X on as it is. Other wrappers, such as AdaBoost, may refuse what their model takes.
_PLAIN_WRAPPERS = (
    CalibratedClassifierCV,
    FixedThresholdClassifier,
    GridSearchCV,
    MultiOutputClassifier,
    MultiOutputRegressor,
    OneVsRestClassifier,
    RandomizedSearchCV,
    TransformedTargetRegressor,
    TunedThresholdClassifierCV,
)


def unwrapped(estimator: Any) -> list[Any]:
    """Return the steps and models inside Pipelines and plain wrappers, with those of a grid."""
    inner = _inside(estimator) if isinstance(estimator, (Pipeline, *_PLAIN_WRAPPERS)) else []
    return [part for each in inner for part in unwrapped(each)] or [estimator]


def takes_missing(estimator: Any) -> bool:
    """Say whether all steps and models take missing values."""
    return all(_input_tags(each).allow_nan for each in unwrapped(estimator))


def refuses_negatives(estimator: Any) -> bool:
    """Say whether an estimator, or any inside it, takes no negative values."""
    if _input_tags(estimator).positive_only or any(map(refuses_negatives, _inside(estimator))):
        return True
    # A univariate selector's tags don't depend on its score_func, so the function is tried.
    score = getattr(estimator, "score_func", None)
    return callable(score) and not _can_score(score, -9.0) and _can_score(score, 0.0)


def check_lightgbm(estimator: Any, table: Table) -> None:
    """Refuse the polars and Arrow columns on which LightGBM would abort the process."""
    if not is_instance_of(unwrapped(estimator)[0], "lightgbm", "LGBMModel"):
        return
    if columns := [column for column in arrow_non_numbers(table.X) if not table.constant[column]]:
        raise ValueError(
            f"LightGBM reads only numbers and booleans from a polars or Arrow table, so not "
            f"{table.describe(columns, 20)}: pass deap_fs.tabular(model) as estimator, or a pandas "
            "frame with categorical dtypes."
        )


def _input_tags(estimator: Any) -> InputTags:
    return get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else InputTags()


def _inside(estimator: Any) -> list[Any]:
    settings = estimator.get_params(deep=False)
    return [*estimators_in([value for name, value in settings.items() if name not in WITHOUT_X])]


def _can_score(score: Any, lowest: float) -> bool:
    with suppress(Exception), recorded():
        score(lowest + np.arange(24.0).reshape(12, 2), np.arange(12) % 2)
        return True
    return False
