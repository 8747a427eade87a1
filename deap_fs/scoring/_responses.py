"""The outputs of a fitted model as plain arrays, which can be stored and joined over folds."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset

PREDICT, PROBABILITIES, DECISIONS = "predict", "predict_proba", "decision_function"

Responses = dict[str, np.ndarray]
"""Outputs by the name of the model's method."""


def responses_of(model: Any, X: Any, data: Dataset, only: str | None = None) -> Responses:
    """Return each kind of output that a fitted model gives, or at most the one named."""
    methods = (PREDICT, PROBABILITIES, DECISIONS) if data.classification else (PREDICT,)
    responses = {}
    for method in methods if only is None else (only,):
        # A model need not have each method, and one that it has may fail in any way.
        with suppress(Exception), recorded():
            responses[method] = _response(model, X, data, method)
    return responses


def _response(model: Any, X: Any, data: Dataset, method: str) -> np.ndarray:
    """Return one kind of output, with a column for any class that the model was not trained on."""
    n_rows, n_classes = X.shape[0], len(data.classes)
    if method == DECISIONS and isinstance(model, DummyClassifier) and data.is_single_output:
        # A guess ranks no row above another. It is compared with models that have only this output.
        return np.zeros((n_rows, n_classes) if n_classes > 2 else n_rows)
    values = getattr(model, method)(X)
    if isinstance(values, list) and method == PROBABILITIES and data.is_multilabel:
        values = np.transpose([each @ own for each, own in zip(values, model.classes_)])
    values = np.asarray(values)
    if method != PREDICT and data.is_single_output:
        places = data.classes.searchsorted(model.classes_)
        if method == PROBABILITIES:
            known, values = values, np.zeros((len(values), n_classes), values.dtype)
            values[:, places] = known
        elif len(places) < n_classes or values.shape[1:] != (n_classes,) * (n_classes > 2):
            raise ValueError("The decision values are not one for each class.")
    elif data.is_single_output:
        values = values.reshape(len(values))
    if len(values) != n_rows:
        raise ValueError(f"{method} does not give one output for each row.")
    return np.array(values.tolist()) if values.dtype == object else values
