"""Settings of an estimator that refer to columns, cut to the columns of a subset.

``categorical_features=[0]`` means the first column of X. Left as it is, it would mean another
column in each subset. Such a setting follows its column here, or is refused where it can't.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.multiclass import type_of_target

from deap_fs.data import Dataset, Folds, each_column, is_missing
from deap_fs.preparation._estimators import GRIDS, WITHOUT_X, estimators_in, parts
from deap_fs.preparation._setting_formats import (
    OF_ANY_INPUT,
    Columns,
    Cut,
    changes,
    cut_for,
    listed,
    positions,
)

# With these columns, the first setting that would be cut raises an error.
_PROBE = Columns([], [])
# The data and the folds, which only the first check has, to learn which steps change the columns.
_Rows = tuple[Dataset, Folds] | None


def follow_columns(estimator: Any, data: Dataset, folds: Folds) -> Callable[[np.ndarray], Any]:
    """Return a function from column positions to an unfitted estimator for just those columns.

    Raises
    ------
    ValueError
        If a setting refers to columns that can't be traced back to those of X.
    """
    if not has_column_settings(estimator):
        return partial(_for_subset, estimator, None)
    names = data.table.names
    # A setting that can't follow its columns is refused now, before any subset is fitted.
    _cut(clone(estimator), Columns(names, list(range(len(names)))), (data, folds))
    return partial(_for_subset, estimator, names)


def has_column_settings(estimator: Any) -> bool:
    """Say whether any part of an estimator refers to particular columns."""
    try:
        _cut(estimator, _PROBE)
    except ValueError:
        return True
    return False


def without_column_settings(estimator: Any) -> Any:
    """Give the settings that refer to columns their defaults, in place. Pass a clone."""
    for part in filter(lambda part: hasattr(part, "get_params"), parts(estimator)):
        for name, value in part.get_params(deep=False).items():
            if cut_for(part, name, value):
                declared = inspect.signature(type(part)).parameters.get(name)
                part.set_params(**{name: declared and declared.default})
    return estimator


def _for_subset(estimator: Any, names: list[str] | None, columns: np.ndarray) -> Any:
    model = clone(estimator)
    if names:
        _cut(model, Columns(names, columns.tolist()))
    return model


def _cut(estimator: Any, given: Columns | None, rows: _Rows = None) -> None:
    """Cut the settings in place. ``given`` is None where the estimator's input is unknown."""
    # A frozen estimator is shared with the user, and is already fitted.
    if isinstance(estimator, type | FrozenEstimator) or not hasattr(estimator, "get_params"):
        return
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            _cut(step, given, rows)
            given = given if given and _keeps_columns(step, given.names, rows) else None
        return
    if isinstance(estimator, ColumnTransformer):
        entries = [_cut_part(estimator, part, given, rows) for part in estimator.transformers]
        if given not in (None, _PROBE):
            estimator.transformers = entries
        _cut(estimator.remainder, None)
        return
    for name, value in estimator.get_params(deep=False).items():
        if (cut := cut_for(estimator, name, value)) and (given or cut not in OF_ANY_INPUT):
            estimator.set_params(**changes(name, cut, _apply(cut, estimator, name, value, given)))
        elif name in GRIDS:
            _refuse_in_grid(estimator, value)
        elif name not in WITHOUT_X:
            for inner in estimators_in(value):
                _cut(inner, given, rows)


def _keeps_columns(step: Any, names: list[str], rows: _Rows) -> bool:
    """Say whether a step gives one output for each of the named columns, in their order."""
    if isinstance(step, Pipeline):
        return all(_keeps_columns(inner, names, rows) for _, inner in step.steps)
    if hasattr(step, "add_indicator"):  # It is an imputer.
        may_drop = not getattr(step, "keep_empty_features", False)
        mark = getattr(step, "missing_values", np.nan)
        empty = _empty_columns(*rows, mark) if rows and may_drop else ()
        return not step.add_indicator and set(names).isdisjoint(empty)
    if rows and isinstance(step, TargetEncoder):  # It gives each class a column.
        kind = type_of_target(rows[0].y) if step.target_type == "auto" else step.target_type
        return kind != "multiclass"
    return step in (None, "passthrough") or isinstance(step, OneToOneFeatureMixin)


def _empty_columns(data: Dataset, folds: Folds, mark: Any) -> Iterator[str]:
    """Name the columns that have only missing values in the training rows of some fold."""
    table, is_a_value = data.table, not is_missing(np.array([mark], dtype=object))[0]
    if table.is_sparse:
        columns = (table.dense([column])[0] for column in range(table.n_columns))
    else:
        columns = (values for values, _ in each_column(table.X))
    for name, values in zip(table.names, columns):
        gaps = is_missing(values)
        if is_a_value:
            gaps[~gaps] = values[~gaps] == mark
        if gaps.any() and any(gaps[train].all() for train, _ in folds):
            yield name


def _cut_part(
    owner: Any, entry: tuple[Any, ...], given: Columns | None, rows: _Rows
) -> tuple[Any, ...]:
    """Cut one entry of a ColumnTransformer, and the settings of its transformer with it."""
    name, part, columns = entry
    if callable(columns):  # A selector finds its columns in each subset by itself.
        _cut(part, None)
        return name, part, columns
    cut = _apply(listed, owner, name, columns, given)
    assert given is not None
    names, present = given.names, set(given.kept)
    own = positions(columns, names)
    kept = [place for place, position in enumerate(own) if position in present]
    _cut(part, Columns([names[position] for position in own], kept), rows)
    return name, part, cut


def _apply(cut: Cut, owner: Any, name: str, value: Any, given: Columns | None) -> Any:
    setting = f"The setting {name!r} of the estimator's {type(owner).__name__}"
    if given is None or given is _PROBE:
        raise ValueError(
            f"{setting} refers to particular columns, but an earlier step changes the columns, so "
            "it can't follow them into each subset: choose those columns by dtype instead, with "
            "make_column_selector or a categorical dtype. An imputer changes them if one is empty "
            "in a fold, unless it has keep_empty_features=True."
        )
    try:
        return cut(value, given)
    except NotImplementedError:
        raise ValueError(
            f"{setting} refers to particular columns in a way that can't follow them into each "
            "subset: leave it out for the selection."
        ) from None
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{setting}, {value!r}, does not fit the {len(given.names)} columns that it gets "
            f"({error}): list columns of X by name or by position."
        ) from error


def _refuse_in_grid(search: Any, grids: Any) -> None:
    model: Any = getattr(search, "estimator", None)
    owners = {"": model} | (model.get_params() if hasattr(model, "get_params") else {})
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for key, values in grid.items():
            path, _, name = key.rpartition("__")
            # The grid may itself choose the part that the setting belongs to.
            candidates = grid.get(path, [owners.get(path)])
            for value in values if np.iterable(values) else ():
                if has_column_settings(value) or any(cut_for(c, name, value) for c in candidates):
                    raise ValueError(
                        f"The grid of the estimator's {type(search).__name__} varies {key!r}, "
                        "which refers to particular columns: set it on the model, and not in the "
                        "grid."
                    )
