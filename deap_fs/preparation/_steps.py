"""Which steps of a Pipeline treat each column alone, and where their output columns come from."""

import copy
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import Pipeline

from deap_fs.data import Table
from deap_fs.preparation._column_settings import has_column_settings
from deap_fs.preparation._encoder import TableEncoder
from deap_fs.preparation._estimators import WITHOUT_X, estimators_in, parts
from deap_fs.preparation._setting_formats import positions

_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
# These give a column any number of outputs, whose names contain its own.
_ONE_TO_MANY = (
    TableEncoder,
    impute.MissingIndicator,
    impute.SimpleImputer,
    preprocessing.KBinsDiscretizer,
    preprocessing.OneHotEncoder,
    preprocessing.SplineTransformer,
    preprocessing.TargetEncoder,
)


def n_columnwise_steps(estimator: Any) -> int:
    """Return how many of a Pipeline's first steps can be fitted once for all subsets."""
    steps = [step for _, step in estimator.steps[:-1]] if type(estimator) is Pipeline else []
    n_steps = len(list(takewhile(is_columnwise, steps)))
    # A later setting that names columns would have to follow them through the steps.
    return n_steps if n_steps and not has_column_settings(estimator[n_steps:]) else 0


def cores(estimator: Any) -> Iterator[Any]:
    """Yield an estimator with ever fewer of its first steps and wrappers, down to the bare model.

    Steps that only encode or rescale each column are always left out.
    """
    if isinstance(estimator, Pipeline):
        first = estimator.steps[0][1]
        bends = hasattr(first, "get_params") and any(
            type(part) is preprocessing.SplineTransformer for part in parts(first)
        )
        if len(estimator) > 1 and (bends or not is_columnwise(first)):
            yield estimator
        yield from cores(estimator[1:] if len(estimator) > 1 else first)
    elif hasattr(estimator, "get_params"):
        yield estimator
        settings = estimator.get_params(deep=False)
        inner = list(estimators_in([settings[name] for name in settings if name not in WITHOUT_X]))
        if len(inner) == 1:
            yield from cores(inner[0])


def is_columnwise(step: Any) -> bool:
    """Say whether a step is known to treat each column alone, so that `sources` can trace it."""
    kind = type(step)
    if kind is Pipeline:
        return all(is_columnwise(inner) for _, inner in step.steps)
    if kind is ColumnTransformer:
        return all(
            (type(given) is make_column_selector or not callable(given)) and is_columnwise(part)
            for _, part, given in [*step.transformers, ("", step.remainder, [])]
        )
    if kind is preprocessing.FunctionTransformer:
        return step.func is None or (isinstance(step.func, np.ufunc) and not step.kw_args)
    if kind is preprocessing.SplineTransformer and step.degree in (0, 1):
        # scikit-learn then extrapolates the first column differently from the others.
        return step.extrapolation != "linear"
    return kind in _ONE_TO_ONE + _ONE_TO_MANY or step is None or isinstance(step, str)


def sources(step: Any, names: list[str]) -> np.ndarray:
    """Return, for each output column of a fitted step, the position of its input column."""
    if type(step) is Pipeline:
        origins = np.arange(len(names))
        for _, inner in step.steps:
            origins = origins[sources(inner, [names[origin] for origin in origins])]
        return origins
    if type(step) is ColumnTransformer:
        names, found = list(getattr(step, "feature_names_in_", names)), []
        for name, part, given in step.transformers_:
            if step.output_indices_[name].stop > step.output_indices_[name].start:
                own = np.array(positions(given, names))
                found.append(own[sources(part, [names[position] for position in own])])
        return np.concatenate(found)
    if type(step) not in _ONE_TO_MANY:
        return np.arange(len(names))
    # The step is asked to name its outputs for inputs that are named by their positions.
    step = copy.copy(step)
    vars(step).pop("feature_names_in_", None)
    outputs = step.get_feature_names_out([f"<{position}>" for position in range(len(names))])
    return np.array([re.findall(r"<(\d+)>", output)[0] for output in outputs], dtype=np.intp)


def dense_dummies(steps: Pipeline, table: Table, columns: np.ndarray) -> int:
    """Return how many dense dummies the steps could make of the text among some columns."""
    is_unbounded = any(
        type(part) is preprocessing.OneHotEncoder
        and not (part.sparse_output or part.max_categories or part.min_frequency)
        for part in parts(steps)
    )
    labelled = columns[table.categorical[columns]] if is_unbounded else []
    return sum(len(np.unique(table.values[column])) for column in labelled)


def as_scaler(step: Any, table: Table) -> Any:
    """Return the scaler that a step amounts to on a table of complete numbers, or else the step."""
    is_odd = table.categorical | table.missing | table.extreme | table.recoded
    is_plain = not (table.is_sparse or is_odd.any() or np.isin(table.float_bits, (16, 32)).any())
    if type(step) is TableEncoder and is_plain and step.scale and not step.max_bins:
        return preprocessing.StandardScaler()
    return step
