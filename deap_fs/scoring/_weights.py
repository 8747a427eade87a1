"""Passing sample weights to the model and the scorer."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from deap_fs.data import Dataset
from deap_fs.preparation import final_model, scaler_and_model
from deap_fs.scoring._scorer import Scorer


class Weights:
    """Decides whether the sample weights go to the model, the scorer or both.

    By default they reach the scorer and the final model, if its ``fit`` takes them, through any
    Pipelines and wrappers around it. Under scikit-learn's metadata routing, the requests that the
    user has set decide instead, as they do in ``cross_val_score``.

    Attributes
    ----------
    fit_params : dict of ndarray
        The keyword arguments of the estimator's ``fit``, with a value for every row.
    is_routed : bool
        Whether ``fit`` must run with metadata routing on.
    of_model, of_score : ndarray or None
        The weights that the final model and the scorer get.
    reach_scaler : bool
        Whether a scaler in front of the model is fitted with weights.
    """

    def __init__(self, data: Dataset, estimator: Any, scorer: Scorer, scoring: Any) -> None:
        weights, routing = data.sample_weight, get_config()["enable_metadata_routing"]
        self.fit_params: dict[str, np.ndarray] = {}
        self.of_model = self.of_score = None
        self.is_routed = self.reach_scaler = False
        if routing:
            metadata = {"sample_weight": weights, "groups": data.groups}
            self.fit_params = {
                name: values
                for name, values in metadata.items()
                if values is not None and _is_requested(estimator, "fit", name)
            }
            self.is_routed = bool(self.fit_params)
        if weights is None:
            return
        model, scaler = final_model(estimator), scaler_and_model(estimator)[0]
        asked = model if scoring is None else scoring
        if self.is_routed:
            if None in _requests(model, "fit"):
                # Passing them makes scikit-learn ask for a request. Otherwise they would be lost.
                self.fit_params["sample_weight"] = weights
            self.of_model = weights if _is_requested(model, "fit") else None
            self.reach_scaler = scaler is not None and _is_requested(scaler, "fit")
        elif (keyword := weight_keyword(estimator)) and not (
            routing and _is_declined(model, "fit")
        ):
            self.fit_params, self.of_model = {keyword: weights}, weights
        if routing and _is_declined(asked, "score"):
            return
        if self.is_routed and not (isinstance(asked, str) or list(_requests(asked, "score"))):
            return  # Routing gives no weights to a scorer that can't request them.
        if not scorer.takes_weights:
            raise ValueError(
                f"sample_weight was given, but the scorer {scorer.name} takes no weights: give it "
                "a sample_weight argument, or pass another scoring."
            )
        self.of_score = weights

    def of_rows(self, rows: np.ndarray, model: Any) -> Self:
        """Return the weights of some rows, without routing, for the last steps of the estimator."""
        part = copy.copy(self)
        part.of_model, part.of_score = (
            None if each is None else each[rows] for each in (self.of_model, self.of_score)
        )
        part.fit_params = {str(weight_keyword(model)): w[rows] for w in self.fit_params.values()}
        return part


def weight_keyword(estimator: Any) -> str | None:
    """Return the keyword that brings sample weights to the final model, if it takes them."""
    if isinstance(estimator, Pipeline):
        step, model = estimator.steps[-1]
        keyword = weight_keyword(model)
        return keyword and f"{step}__{keyword}"
    if isinstance(estimator, MultiOutputClassifier | MultiOutputRegressor):
        # These name the argument, but raise unless the model inside takes it.
        return weight_keyword(estimator.estimator)
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return None
    # A wrapper hands its keyword arguments to the model inside it.
    for name, value in estimator.get_params(deep=False).items():
        is_estimator = name != "final_estimator" and hasattr(value, "__sklearn_tags__")
        if is_estimator and (is_classifier(value) or is_regressor(value)):
            return weight_keyword(value)
    return "sample_weight"


def _is_requested(consumer: Any, method: str, name: str = "sample_weight") -> bool:
    with suppress(NotImplementedError):  # Some wrappers do not support routing.
        return bool(get_routing_for_object(consumer).consumes(method, [name]))
    return False


def _is_declined(consumer: Any, method: str) -> bool:
    """Say whether a request withholds the weights. A request that is unset withholds nothing."""
    requests = _requests(consumer, method)
    return any(each is not None for each in requests) and not _is_requested(consumer, method)


def _requests(consumer: Any, method: str) -> Iterator[Any]:
    """Yield the request for weights of each part that knows of them, through any wrappers."""
    with suppress(NotImplementedError):
        routing = get_routing_for_object(consumer)
        if isinstance(routing, MetadataRouter):
            for _, route in routing:
                if any(pair.caller == pair.callee == method for pair in route.mapping):
                    yield from _requests(route.router, method)
        elif "sample_weight" in (requests := getattr(routing, method).requests):
            yield requests["sample_weight"]
