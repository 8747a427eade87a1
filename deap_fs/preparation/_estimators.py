"""Taking an estimator apart, as far as its public interface shows the parts."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

# The estimators in these settings of a wrapper are fitted on y or on predictions, and never get X.
WITHOUT_X = "transformer", "final_estimator"
# The settings in which a parameter search lists the values to try.
GRIDS = "param_grid", "param_distributions"


def check_estimator(estimator: Any) -> None:
    """Refuse anything but an instance of a scikit-learn estimator."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(
            f"estimator must be an instance of a scikit-learn estimator, got {estimator!r}."
        )


@contextmanager
def cloning() -> Iterator[None]:
    """Add the usual remedy to scikit-learn's error for an estimator that can't be cloned."""
    try:
        yield
    except RuntimeError as error:
        raise TypeError(
            f"{error}. If that is a list or a dict, which CatBoost copies, pass a tuple or text."
        ) from error


def is_instance_of(model: Any, module: str, kind: str) -> bool:
    """Say whether a model is of some library's class, without importing the library."""
    return isinstance(model, getattr(sys.modules.get(module), kind, ()))


def seeded(part: Any, seed: int = 0) -> Any:
    """Seed an estimator in place, wherever it would draw from NumPy's global stream, and return it.

    That covers its models, its splitters and its functions, such as feature scores. Pass a clone.
    """
    seed %= 2**32
    if isinstance(part, type | str | FrozenEstimator):  # Clones share a frozen estimator.
        return part
    if isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            seeded(each, seed)
    elif hasattr(part, "get_params"):
        if seeds := _seeds(part.get_params(deep=False), seed):
            part.set_params(**seeds)
    elif hasattr(part, "fit") or (hasattr(part, "split") and getattr(part, "shuffle", True)):
        for name, value in _seeds(getattr(part, "__dict__", {}), seed).items():
            setattr(part, name, value)
    return part


def _seeds(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return the settings that must change to take a seed, and seed the parts among the others."""
    changed: dict[str, Any] = {}
    for name, value in settings.items():
        if name == "random_state" and value is None:
            changed[name] = seed
        elif inspect.isfunction(value) or isinstance(value, partial):
            with suppress(KeyError, ValueError):
                if inspect.signature(value).parameters["random_state"].default is None:
                    changed[name] = partial(value, random_state=seed)
        else:
            seeded(value, seed)
    return changed


def is_made_of_trees(model: Any) -> bool:
    """Say whether a model is a tree, a forest or boosted trees, of any library."""
    boosting = HistGradientBoostingClassifier, HistGradientBoostingRegressor
    has_trees = hasattr(type(model), "feature_importances_") or isinstance(model, boosting)
    return has_trees and getattr(model, "booster", None) != "gblinear"


def final_model(estimator: Any) -> Any:
    """Return the last step of a Pipeline, or any other estimator itself."""
    return final_model(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def fitted_steps(estimator: Any) -> list[Any]:
    """Return the steps that a row passes, through nested Pipelines and a search's best model."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in fitted_steps(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def scaler_and_model(estimator: Any) -> tuple[Any, Any]:
    """Split a model behind at most one plain scaler. Any other estimator comes back whole."""
    if type(estimator) is Pipeline:
        *before, model = (step for _, step in estimator.steps)
        before = [step for step in before if step not in (None, "passthrough")]
        if not before:
            return scaler_and_model(model)
        if len(before) == 1 and type(before[0]) in (StandardScaler, MinMaxScaler):
            return before[0], model
    return None, estimator


def parts(estimator: Any) -> Iterator[Any]:
    """Yield an estimator and all estimators inside it."""
    yield estimator
    for value in estimator.get_params().values():
        if hasattr(value, "fit") and not isinstance(value, type):
            yield value


def estimators_in(value: Any) -> Iterator[Any]:
    """Yield the estimators that a setting is or lists, without those inside them."""
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(each)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
