"""Settings of an estimator that refer to columns, cut to the columns of a subset.

``categorical_features=[0]`` means the first column of X. Left as it is, it would mean another
column in each subset. Such a setting follows its column here, or is refused where it can't.
"""

from collections.abc import Callable, Mapping, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from deap_fs.data import Table


class _Columns(NamedTuple):
    """The columns that a part of the estimator would see in the whole of X, and those it keeps."""

    names: list[str]
    kept: list[int]


def follow_columns(estimator: Any, table: Table) -> Callable[[np.ndarray], Any]:
    """Return a function from column positions to an unfitted estimator for just those columns.

    Raises
    ------
    ValueError
        If a setting refers to columns that can't be traced back to those of X.
    """
    if not has_column_settings(estimator):
        return partial(_as_it_is, estimator)
    build = partial(_for_subset, estimator, table.names)
    build(np.arange(table.n_columns))  # This raises now, and not for each subset.
    return build


def has_column_settings(estimator: Any) -> bool:
    """Say whether any part of an estimator refers to particular columns."""
    try:
        _cut(estimator, None)
    except ValueError:
        return True
    return False


def _as_it_is(estimator: Any, columns: np.ndarray) -> Any:
    return clone(estimator)


def _for_subset(estimator: Any, names: list[str], columns: np.ndarray) -> Any:
    model = clone(estimator)
    _cut(model, _Columns(names, columns.tolist()))
    return model


def _cut(estimator: Any, columns: _Columns | None) -> None:
    """Cut the settings in place. ``columns`` is None where the estimator's input is unknown."""
    # A frozen estimator is shared with the user, and is already fitted.
    if isinstance(estimator, type | FrozenEstimator) or not hasattr(estimator, "get_params"):
        return
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            _cut(step, columns)
            columns = columns if _keeps_columns(step) else None
        return
    if isinstance(estimator, ColumnTransformer):
        parts = [_cut_part(estimator, part, columns) for part in estimator.transformers]
        if columns is not None:
            estimator.transformers = parts
        _cut(estimator.remainder, None)
        return
    for name, value in estimator.get_params(deep=False).items():
        if name in _SETTINGS and _refers_to_columns(name, value):
            estimator.set_params(**{name: _apply(_SETTINGS[name], estimator, name, value, columns)})
        elif name in ("param_grid", "param_distributions"):
            _refuse_in_grid(estimator, value)
        elif name in ("estimators", "transformer_list") and isinstance(value, list):
            for *_, inner in value:
                _cut(inner, columns)
        elif name not in _SEE_OTHER_INPUT:
            _cut(value, columns)


def _keeps_columns(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return all(_keeps_columns(inner) for _, inner in step.steps)
    if hasattr(step, "add_indicator"):  # It is an imputer.
        return not step.add_indicator
    return step in (None, "passthrough") or isinstance(step, OneToOneFeatureMixin)


def _cut_part(owner: Any, entry: tuple[Any, ...], columns: _Columns | None) -> tuple[Any, ...]:
    """Cut one entry of a ColumnTransformer, and the settings of its transformer with it."""
    name, part, given = entry
    if callable(given):  # A selector finds its columns in each subset by itself.
        _cut(part, None)
        return name, part, given
    listed = _apply(_positions, owner, name, given, columns)
    assert columns is not None
    present = set(columns.kept)
    kept = [place for place, position in enumerate(listed) if position in present]
    _cut(part, _Columns([columns.names[position] for position in listed], kept))
    return name, part, _listed(given, columns)


def _apply(cut: Any, owner: Any, name: str, value: Any, columns: _Columns | None) -> Any:
    setting = f"The setting {name!r} of the estimator's {type(owner).__name__}"
    if columns is None:
        raise ValueError(
            f"{setting} refers to particular columns, but an earlier step changes the columns, so "
            "it can't follow them into each subset: choose those columns by dtype instead, with "
            "make_column_selector or a categorical dtype."
        )
    try:
        return cut(value, columns)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{setting}, {value!r}, does not fit the {len(columns.names)} columns that it gets "
            f"({error}): list columns of X by name or by position."
        ) from error


def _refuse_in_grid(search: Any, grids: Any) -> None:
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for key, values in grid.items():
            name = key.rpartition("__")[2]
            if name in _SETTINGS and any(_refers_to_columns(name, value) for value in values):
                raise ValueError(
                    f"The grid of the estimator's {type(search).__name__} varies {key!r}, which "
                    "refers to particular columns: set it on the model, and not in the grid."
                )


def _refers_to_columns(name: str, value: Any) -> bool:
    if isinstance(value, str):  # Words such as "auto" name a rule; a list in text has digits.
        return any(map(str.isdigit, value)) or value.startswith("name:")
    return isinstance(value, Sized) and np.iterable(value) and len(value) > 0


def column_positions(given: Any, names: list[str]) -> list[int]:
    """Return the positions that a ColumnTransformer's list of columns stands for."""
    return _positions(given, _Columns(names, []))


def _positions(given: Any, columns: _Columns) -> list[int]:
    """Return the positions that names, positions, a slice or a boolean mask stand for."""
    everything = np.arange(len(columns.names))
    if isinstance(given, slice):
        start, stop = given.start, given.stop
        if isinstance(start, str) or isinstance(stop, str):  # A slice of names includes its end.
            start = start and columns.names.index(start)
            stop = stop and columns.names.index(stop) + 1
        return everything[start : stop : given.step].tolist()
    items = np.atleast_1d(np.asarray(list(given) if isinstance(given, set) else given))
    if items.dtype.kind in "biu":
        return everything[items].tolist()
    position_of = {name: position for position, name in enumerate(columns.names)}
    return [
        position_of[item] if isinstance(item, str) else everything[item] for item in items.tolist()
    ]


def _listed(given: Any, columns: _Columns) -> Any:
    """Cut a list of columns. Names stay names, and a single column stays a single one."""
    place_of = {position: place for place, position in enumerate(columns.kept)}
    present = [position for position in _positions(given, columns) if position in place_of]
    by_name = isinstance(given, str) or (
        np.iterable(given) and any(isinstance(g, str) for g in given)
    )
    cut = [columns.names[position] if by_name else place_of[position] for position in present]
    return cut[0] if cut and np.isscalar(given) else cut


def _one_per_column(values: Any, columns: _Columns) -> Any:
    """Cut a sequence with a value for each column, or a dict by column name."""
    if isinstance(values, Mapping):
        names = {columns.names[position] for position in columns.kept}
        _positions(list(values), columns)
        return {name: value for name, value in values.items() if name in names} or None
    if isinstance(values, str):
        return f"({','.join(_one_per_column(values.strip('()[] ').split(','), columns))})"
    if len(values) != len(columns.names):
        raise ValueError(f"it has {len(values)} values")
    cut = [values[position] for position in columns.kept]
    return tuple(cut) if isinstance(values, tuple) else cut


def _categorical(given: Any, columns: _Columns) -> Any:
    return _listed(given, columns) or None


def _interactions(groups: Any, columns: _Columns) -> Any:
    if isinstance(groups, str):
        raise TypeError("it is text")
    return [cut for group in groups if (cut := _listed(group, columns))] or None


# The names under which scikit-learn, LightGBM, XGBoost and CatBoost take such settings.
_SETTINGS: dict[str, Callable[[Any, _Columns], Any]] = {
    **dict.fromkeys(("categorical_features", "categorical_feature", "cat_features"), _categorical),
    **dict.fromkeys(("interaction_cst", "interaction_constraints"), _interactions),
    **dict.fromkeys(
        (
            *("monotonic_cst", "monotone_constraints", "monotone_constraint", "categories"),
            *(
                "feature_types",
                "feature_weights",
                "feature_contri",
                "min_categories",
                "n_bins",
                "drop",
            ),
        ),
        _one_per_column,
    ),
}
# These parts of a wrapper are fitted on the target or on other models' predictions, and not on X.
_SEE_OTHER_INPUT = ("final_estimator", "transformer")
