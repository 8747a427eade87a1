"""Which steps of a Pipeline treat each column alone, and where their output columns come from."""

import copy
import re
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import Pipeline

from deap_fs._runtime.relay import recorded
from deap_fs.data import Table
from deap_fs.preparation._encoder import TableEncoder
from deap_fs.preparation._estimators import parts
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


def n_columnwise_steps(estimator: Any, is_sparse: bool) -> int:
    """Return how many of a Pipeline's first steps can be fitted once for all subsets."""
    if type(estimator) is not Pipeline:
        return 0
    for count, (_, step) in enumerate(estimator.steps[:-1]):
        if not is_columnwise(step):
            return count
        if type(step) is ColumnTransformer and _may_mix_formats(step, is_sparse):
            return count + 1  # Later steps get a sparse or a dense table, depending on the subset.
        is_sparse = is_sparse or _may_give_sparse(step)
    return len(estimator.steps) - 1


def is_columnwise(step: Any, is_nested: bool = False) -> bool:
    """Say whether a step is known to treat each column alone, so that `sources` can trace it."""
    kind = type(step)
    if kind is Pipeline:
        return all(is_columnwise(inner, True) for _, inner in step.steps)
    if kind is ColumnTransformer:
        return not (is_nested and _may_mix_formats(step, False)) and all(
            (type(given) is make_column_selector or not callable(given))
            and is_columnwise(part, True)
            for _, part, given in [*step.transformers, ("", step.remainder, [])]
        )
    if kind is preprocessing.FunctionTransformer:
        return step.func is None or (isinstance(step.func, np.ufunc) and not step.kw_args)
    return kind in _ONE_TO_ONE + _ONE_TO_MANY or step is None or isinstance(step, str)


def treats_columns_alike(steps: Pipeline) -> bool:
    """Say whether each step makes the same of two equal columns, within and beyond their range."""
    for step in parts(steps):
        if type(step) is TableEncoder or type(step) not in _ONE_TO_ONE + _ONE_TO_MANY:
            continue
        # Settings with a value for each column would not fit the toy table.
        settings = {name: value for name, value in step.get_params().items() if np.isscalar(value)}
        X = np.repeat(np.arange(1.0, 13)[:, None] ** 1.5, 2, axis=1)
        with suppress(Exception), recorded():  # A step may refuse such values, for any column.
            step = type(step)(**settings).fit(X[2:-2], X[2:-2, 0])
            outputs, own = step.transform(X), sources(step, ["", ""])
            outputs = outputs.toarray() if sparse.issparse(outputs) else np.asarray(outputs)
            if not np.allclose(outputs[:, own == 0], outputs[:, own == 1], equal_nan=True):
                return False
    return True


def _may_mix_formats(step: ColumnTransformer, is_sparse: bool) -> bool:
    return step.sparse_threshold > 0 and (is_sparse or _may_give_sparse(step))


def _may_give_sparse(step: Any) -> bool:
    if type(step) is Pipeline:
        return any(_may_give_sparse(inner) for _, inner in step.steps)
    if type(step) is ColumnTransformer:
        inner = [step.remainder, *(part for _, part, _ in step.transformers)]
        return step.sparse_threshold > 0 and any(map(_may_give_sparse, inner))
    return getattr(step, "sparse_output", False) or getattr(step, "encode", "") == "onehot"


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


def sparse_outputs(step: ColumnTransformer, n_outputs: int) -> np.ndarray:
    """Return which outputs of a fitted ColumnTransformer its parts give in a sparse matrix."""
    is_sparse = np.zeros(n_outputs, dtype=bool)
    for name, part, _ in step.transformers_:
        is_sparse[step.output_indices_[name]] = _may_give_sparse(part)
    return is_sparse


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
