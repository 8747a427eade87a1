"""Turn archives, individuals, results and arrays into checked rows of minimised objectives."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from deap.tools import HallOfFame

from deap_fs._arrays import as_floats
from deap_fs._fitness import own_values
from deap_fs.indicators._kernels import all_finite

#: A ParetoFront, a HallOfFame, a list of individuals, a Result, or rows of objective values.
Points: TypeAlias = Any
Maximise: TypeAlias = bool | Sequence[bool] | np.ndarray | None
Directions: TypeAlias = tuple[bool, ...]

_FLOAT = np.dtype(np.float64)


def is_result(points: Points) -> bool:
    """Recognise a search's ``Result``, whose class lives in a higher layer."""
    return isinstance(getattr(points, "front", None), HallOfFame) and hasattr(points, "F")


def read_sets(
    sets: dict[str, Points], maximise: Maximise, allow_empty: bool = False
) -> tuple[list[np.ndarray], np.ndarray]:
    """Check named sets of points, and return them with every objective minimised.

    The second result has a sign for each objective, and multiplying by it restores the objectives'
    own units. The arrays may be the caller's own, so they must not be written to.
    """
    arrays = []
    directions, source, width, first = None, "", 0, ""
    for name in sets:
        values = sets[name]
        # A float array skips the conversion, which on a small front costs more than the indicator.
        if not (type(values) is np.ndarray and values.dtype is _FLOAT and values.ndim == 2):
            _check_column_order(name, sets)
            values, own = read_values(name, values)
            if directions is None:
                directions, source = own, name
            elif own is not None and len(own) == len(directions):
                _check_same_directions(name, own, source, directions)
        if not values.flags.carray:  # Numba would compile a kernel again for each memory layout
            values = values.copy()
        if not values.size:
            if len(values) or not allow_empty:
                raise ValueError(f"{name} is empty: it needs a point with objective values.")
        elif not all_finite(values):
            row = np.isfinite(values).all(axis=1).argmin()
            raise ValueError(
                f"Point {row} of {name} is {values[row].tolist()}: NaN and infinity cannot be "
                "measured. Leave out the failed evaluations."
            )
        elif not width:
            width, first = values.shape[1], name
        elif values.shape[1] != width:
            raise ValueError(
                f"{first} has {width} objectives and {name} has {values.shape[1]}: "
                "give both the same objectives, one in each column."
            )
        arrays.append(values)
    if maximise is not None and width:
        asked = _read_maximise(by_label("maximise", maximise, sets.values()), width)
        _check_same_directions("maximise", asked, source, directions or asked)
        directions = asked
    if allow_empty:
        arrays = [values.reshape(len(values), width) for values in arrays]
    if directions is None or True not in directions:
        return arrays, _ones(width)
    signs = np.where(directions, -1.0, 1.0)
    return [values * signs for values in arrays], signs


def read_point(name: str, point: Any, signs: np.ndarray, others: Iterable[Any]) -> np.ndarray:
    """Return one point, given in the objectives' own units, with every objective minimised.

    ``others`` are the arguments that may name the objectives, as in `by_label`.
    """
    values = as_floats(name, by_label(name, point, others))
    if values.shape != signs.shape or not all_finite(values[np.newaxis]):
        raise ValueError(
            f"{name} must be {len(signs)} finite numbers, one for each objective, got {point!r}."
        )
    return values * signs


def by_label(name: str, point: Any, others: Iterable[Any]) -> Any:
    """Return a Series or a dict in the order of the first of ``others`` that names the objectives.

    A point without labels, or with none of the objectives' names, is read by position.
    """
    if not hasattr(point, "keys"):
        return point
    own = _labels(point)
    expected = next(filter(None, map(_labels, others)), own)
    if set(own).isdisjoint(expected) or own == expected:
        return list(point.values()) if isinstance(point, dict) else point
    if missing := [label for label in expected if label not in own]:
        raise ValueError(f"{name} has no value for {missing}: give it the labels {expected}.")
    return [point[label] for label in expected]


def _labels(value: Any) -> list[Any]:
    """Return the names of the objectives in a Result, a frame, a Series or a dict."""
    if is_result(value):
        return list(value.objective_names)
    if hasattr(type(value), "columns"):
        return list(value.column_names if hasattr(type(value), "column_names") else value.columns)
    return list(value.keys()) if callable(getattr(value, "keys", None)) else []


def read_values(name: str, points: Points) -> tuple[np.ndarray, Directions | None]:
    """Return a set's rows in the objectives' own units, and its directions if it has weights."""
    if is_result(points):
        values = as_floats(name, points.F)
        return values, (False,) * values.shape[1] if len(values) else None
    if hasattr(type(points), "fitness") or "fitness" in getattr(points, "__dict__", ()):
        raise ValueError(f"{name} is one individual, not a set of them: put it in a list.")
    if not hasattr(points, "__array__") or getattr(points, "dtype", None) == np.object_:
        try:
            points = list(points)
        except TypeError:
            raise TypeError(
                f"{name} must be an archive, a list of individuals, a Result or an array of "
                f"objective values, got {type(points).__name__}."
            ) from None
        if points and hasattr(points[0], "fitness"):
            return _read_individuals(name, points)
    values = as_floats(name, points)
    if values.shape == (0,):
        return values.reshape(0, 0), None
    if values.ndim != 2:
        raise ValueError(
            f"{name} must have a row for each point and a column for each objective, got shape "
            f"{values.shape}. Write a single point as [[f1, f2]]."
        )
    return values, None


def _read_individuals(name: str, individuals: list[Any]) -> tuple[np.ndarray, Directions]:
    weights = individuals[0].fitness.weights
    if not all(hasattr(one, "fitness") and one.fitness.weights == weights for one in individuals):
        raise ValueError(
            f"Every member of {name} needs a fitness with the same weights, {weights}."
        )
    if not all(weights):
        raise ValueError(
            f"{name}: fitness.weights is {weights}, and a weight of 0 has no direction: use a "
            "negative weight to minimise and a positive one to maximise."
        )
    try:
        return own_values(individuals), tuple(bool(weight > 0) for weight in weights)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _read_maximise(maximise: Maximise, width: int) -> Directions:
    given = np.asarray(maximise)
    flags = given.tolist() if given.ndim else [maximise] * width
    if len(flags) != width or any(flag not in (False, True) for flag in flags):
        raise ValueError(
            f"maximise must be True, False or {width} of them, one for each objective, got "
            f"{maximise!r}. For fitness weights, pass [weight > 0 for weight in weights]."
        )
    return tuple(map(bool, flags))


def _check_same_directions(name: str, own: Directions, other: str, theirs: Directions) -> None:
    if own != theirs:
        raise ValueError(
            f"{name} and {other} disagree on which objectives are maximised, {own} against "
            f"{theirs}. Fitness weights give the directions; maximise= is only needed for arrays."
        )


def _check_column_order(name: str, sets: dict[str, Points]) -> None:
    """Refuse two DataFrames or results that hold the same objectives in different orders."""
    is_series = getattr(sets[name], "ndim", 2) == 1  # Its labels name individuals.
    if is_series or not (own := _labels(sets[name])):
        return
    first = next(key for key in sets if _labels(sets[key]))
    expected = _labels(sets[first])
    if own != expected and set(own) == set(expected):
        raise ValueError(f"{name} has the columns {own}: order them as in {first}, {expected}.")


@cache
def _ones(width: int) -> np.ndarray:
    return np.ones(width)
