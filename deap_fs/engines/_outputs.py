"""Models for a target of several columns or of records."""

from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset, take_rows
from deap_fs.preparation import final_model
from deap_fs.scoring import TRIAL_ROWS, CrossValidation


def for_outputs(model: Any, data: Dataset) -> Any:
    """Return a default model of one output, wrapped so that it is fitted to each column of y."""
    if data.is_single_output:
        return model
    if data.has_records:
        raise ValueError(
            "y holds records, for which there is no default model: pass one as estimator, such "
            "as scikit-survival's CoxPHSurvivalAnalysis()."
        )
    if data.y.dtype == object:
        raise ValueError(
            "y has columns of text and of numbers, which scikit-learn can't predict together: "
            "convert them all to one of the two."
        )
    return (MultiOutputClassifier if data.classification else MultiOutputRegressor)(model)


def check_outputs(validation: CrossValidation) -> None:
    """Refuse an estimator that fails on y, but fits a single output or survival records."""
    data = validation.data
    if data.is_single_output:
        return
    train = max((train for train, _ in validation.folds), key=len)
    columns = np.flatnonzero(~data.unselectable)[:3]

    def failure(y: Any, rows: np.ndarray) -> Exception | None:
        try:
            with recorded():
                X = take_rows(validation.table_of(columns), rows)
                validation.model_for(columns).fit(X, take_rows(y, rows))
        except Exception as error:
            return error
        return None

    error = failure(data.given_y, train[:TRIAL_ROWS]) and failure(data.given_y, train)
    if error is None:
        return
    if failure(data.target, train):
        records = np.ones(data.n_rows, dtype=[("event", bool), ("time", float)])
        records["time"] += np.random.default_rng(0).permutation(data.n_rows)
        if data.survival is not None or failure(records, train):
            return  # Something else is wrong, which the first evaluation reports.
        remedy = (
            "give it a structured array of a boolean event and a time, as scikit-survival's "
            "Surv.from_arrays(event, time) makes"
        )
    elif data.has_records:
        remedy = "use a survival model, such as scikit-survival's CoxPHSurvivalAnalysis"
    else:
        remedy = f"wrap it in MultiOutput{'Classifier' if data.classification else 'Regressor'}"
    name = type(final_model(validation.estimator)).__name__
    raise ValueError(
        f"The estimator {name} does not take this y: {remedy}. It raised: {error}"
    ) from error
