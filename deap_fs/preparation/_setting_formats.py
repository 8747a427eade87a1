"""The settings that refer to columns in each library, and how each is cut to a subset."""

import re
from collections.abc import Callable, Mapping, Sized
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from deap_fs.preparation._estimators import is_instance_of
from deap_fs.preparation._lightgbm import lightgbm_name


class Columns(NamedTuple):
    """The columns that a part of the estimator would see in the whole of X, and those it keeps."""

    names: list[str]
    kept: list[int]


# A cut takes the value of a setting for all columns, and returns its value for the kept ones.
Cut = Callable[[Any, Columns], Any]


def cut_for(owner: Any, name: str, value: Any) -> Cut | None:
    """Return the function that cuts a setting, or None if it refers to no particular columns."""
    if is_instance_of(owner, "lightgbm", "LGBMModel"):
        name = lightgbm_name(name)
    cut = _SETTINGS.get(name)
    for (module, kind), settings in _OWN_SETTINGS.items():
        if name in settings and is_instance_of(owner, module, kind):
            cut = settings[name]
    if cut is None or cut is _refuse:
        return cut if cut and value else None
    if isinstance(value, str):  # Words such as "auto" name a rule; a list in text has digits.
        return cut if re.search(r"\d|^name:", value) else None
    if isinstance(value, Integral):  # Where each column has a value, one number serves them all.
        return cut if cut in (_subset, _as_numbers, _as_tuple) else None
    return cut if isinstance(value, Sized) and np.iterable(value) and len(value) else None


def positions(given: Any, names: list[str]) -> list[int]:
    """Return the positions that names, positions, a slice or a boolean mask stand for."""
    everything = np.arange(len(names))
    if isinstance(given, slice):
        start, stop = given.start, given.stop
        if isinstance(start, str) or isinstance(stop, str):  # A slice of names includes its end.
            start = start and names.index(start)
            stop = stop and names.index(stop) + 1
        return everything[start : stop : given.step].tolist()
    items: list[Any] = [given] if np.isscalar(given) else list(given)
    if np.asarray(items).dtype.kind in "biu":
        return everything[items].tolist()
    position_of = {name: position for position, name in enumerate(names)}
    return [position_of[item] if isinstance(item, str) else int(everything[item]) for item in items]


def listed(given: Any, columns: Columns) -> Any:
    """Cut a list of columns. Names stay names, and a single column stays a single one."""
    place_of = {position: place for place, position in enumerate(columns.kept)}
    present = [position for position in positions(given, columns.names) if position in place_of]
    by_name = isinstance(given, str) or (
        np.iterable(given) and any(isinstance(g, str) for g in given)
    )
    cut = [columns.names[position] if by_name else place_of[position] for position in present]
    return cut[0] if cut and np.isscalar(given) else cut


def _subset(given: Any, columns: Columns) -> Any:
    cut = listed(given, columns)
    return None if cut == [] else cut


def _as_numbers(given: Any, columns: Columns) -> list[int]:
    """Cut a boosting library's list of columns, which may be text such as "0,2-4" or "name:a"."""
    if isinstance(given, str):
        given = [item.strip() for item in given.removeprefix("name:").strip("[]() ").split(",")]
    items: list[Any] = []
    for item in given if np.iterable(given) else [given]:
        is_name = isinstance(item, str) and item in columns.names
        if not is_name and (ends := re.fullmatch(r"(\d+)(?:-(\d+))?", str(item))):
            items += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
        elif item != "":
            items.append(columns.names.index(item))
    return listed(items, columns)


def _as_tuple(given: Any, columns: Columns) -> tuple[int, ...]:
    # CatBoost can't be cloned with a list, nor with None.
    return tuple(_as_numbers(given, columns))


def _one_per_column(values: Any, columns: Columns, default: int | None = None) -> Any:
    """Cut a sequence with a value for each column, a dict by column name, or either as text.

    With a ``default``, columns may be left out.
    """
    if isinstance(values, str):
        items = [item.strip() for item in values.strip("()[], ").split(",")]
        if ":" in values:
            pairs, items = (
                [item.rsplit(":", 1) for item in items],
                [str(default)] * len(columns.names),
            )
            for key, value in pairs:
                (position,) = _as_numbers([key], Columns(columns.names, [*range(len(items))]))
                items[position] = value
        text = ",".join(map(str, _one_per_column(items, columns, default)))
        return f"({text})" if "(" in values or ":" in values else text
    if isinstance(values, Mapping):
        names = {columns.names[position] for position in columns.kept}
        positions(list(values), columns.names)
        return {name: value for name, value in values.items() if name in names} or None
    padding = [] if default is None else [default] * (len(columns.names) - len(values))
    if len(padded := [*values, *padding]) != len(columns.names):
        raise ValueError(f"it has {len(values)} values")
    cut = [padded[position] for position in columns.kept]
    return tuple(cut) if isinstance(values, tuple) else cut


def _one_or_all(values: Any, columns: Columns) -> Any:
    return values if len(values) == 1 else np.array(_one_per_column(values, columns))


def _knots(knots: Any, columns: Columns) -> np.ndarray:
    return np.transpose(_one_per_column(np.transpose(knots), columns))


def _groups(groups: Any, columns: Columns) -> Any:
    """Cut scikit-learn's interactions, where the unlisted columns form one further group."""
    return [cut for group in groups if (cut := listed(group, columns))] or None


def _numbered_groups(groups: Any, columns: Columns) -> list[list[int]]:
    groups = (
        re.findall(r"\[([^\[\]]*)\]", groups) or [groups] if isinstance(groups, str) else groups
    )
    return [cut for group in groups if (cut := _as_numbers(group, columns))]


def _xgboost_groups(groups: Any, columns: Columns) -> str:
    # An empty list would lift the limit. One group of one column forbids all interactions.
    return str(_numbered_groups(groups, columns) or [[0]])


def changes(name: str, cut: Cut, value: Any) -> dict[str, Any]:
    """Return the parameters that give a setting the value to which it was cut."""
    if cut is _numbered_groups and not value:
        # LightGBM never splits on a column of no group, but an empty list would lift the limit.
        # So all splits are forbidden.
        return {name: None, "min_gain_to_split": 1e300}
    return {name: value}


def _refuse(value: Any, columns: Columns) -> None:
    raise NotImplementedError


_OR_ZERO, _OR_ONE = (partial(_one_per_column, default=default) for default in (0, 1))

# Behind a step such as PCA, these settings describe its outputs and are left alone. That is safe,
# as the model raises an error if their length is wrong.
OF_ANY_INPUT = _one_or_all, _knots
# These names refer to columns in an estimator of any class, as other libraries borrow them.
_SETTINGS: dict[str, Cut] = {
    **dict.fromkeys(("categorical_features", "categorical_feature"), _subset),
    **dict.fromkeys(("cat_features", "ignored_features"), _subset),
    **dict.fromkeys(("interaction_cst", "interaction_constraints"), _groups),
    **dict.fromkeys(("monotonic_cst", "monotone_constraints"), _one_per_column),
    **dict.fromkeys(("categories", "drop", "min_categories", "n_bins"), _one_per_column),
    **dict.fromkeys(("feature_types", "feature_weights"), _one_per_column),
}
# By module and class, the settings that only it has, or that have a format of their own there.
_OWN_SETTINGS: dict[tuple[str, str], dict[str, Cut]] = {
    ("sklearn.naive_bayes", "BernoulliNB"): {"alpha": _one_or_all},
    ("sklearn.naive_bayes", "ComplementNB"): {"alpha": _one_or_all},
    ("sklearn.naive_bayes", "MultinomialNB"): {"alpha": _one_or_all},
    ("sklearn.impute", "IterativeImputer"): {"min_value": _one_or_all, "max_value": _one_or_all},
    ("sklearn.gaussian_process.kernels", "RBF"): {"length_scale": _one_or_all},
    ("sklearn.preprocessing", "SplineTransformer"): {"knots": _knots},
    ("xgboost", "XGBModel"): {
        "interaction_constraints": _xgboost_groups,
        "monotone_constraints": _OR_ZERO,
    },
    ("lightgbm", "LGBMModel"): {
        "interaction_constraints": _numbered_groups,
        "categorical_feature": _as_numbers,
        **dict.fromkeys(("feature_contri", "max_bin_by_feature"), _one_per_column),
        **dict.fromkeys(
            ("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), _one_per_column
        ),
        **dict.fromkeys(("forcedsplits_filename", "forcedbins_filename"), _refuse),
    },
    ("catboost", "CatBoost"): {
        "monotone_constraints": _OR_ZERO,
        "feature_weights": _OR_ONE,
        **dict.fromkeys(("cat_features", "text_features"), _as_tuple),
        **dict.fromkeys(("embedding_features", "ignored_features"), _as_tuple),
        **dict.fromkeys(("first_feature_use_penalties", "per_object_feature_penalties"), _OR_ZERO),
        **dict.fromkeys(("per_float_feature_quantization", "per_feature_ctr"), _refuse),
        **dict.fromkeys(("fixed_binary_splits", "input_borders"), _refuse),
    },
}
