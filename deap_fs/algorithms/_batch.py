"""Evaluating a whole generation in one call."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np


def registered(alias: Any) -> Any:
    """Return the callable behind a toolbox alias, unless arguments were bound to it."""
    while type(alias) is partial and not alias.args and not alias.keywords:
        alias = alias.func
    return alias


def batch_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> Iterable[Any]:
    """Act as ``map``, but make one call to a function that can evaluate a batch.

    Such a function is an object whose class has ``evaluate_batch(individuals)``: a
    `FeatureSelectionProblem`, or the result of `vectorized`. Our loops use this in place of the
    built-in ``map``. Register it as ``toolbox.map`` to get the same under DEAP's loops.

    Parameters
    ----------
    function : callable
    *iterables : iterable
        As for ``map``.

    Returns
    -------
    iterable
        A result for each item, in order.

    Examples
    --------
    >>> list(batch_map(abs, [-1, 2]))
    [1, 2]
    """
    target = registered(function)
    if len(iterables) == 1 and _takes_batches(target):
        return target.evaluate_batch(list(iterables[0]))
    return map(function, *iterables)


def _takes_batches(function: Any) -> bool:
    """Say whether a function has ``evaluate_batch``, and no subclass overrides just the call."""
    # A decorator copies the attributes of what it wraps. Asking the class, and not the object,
    # keeps the decorator from being skipped.
    for kind in type(function).__mro__:
        if "evaluate_batch" in vars(kind) or "__call__" in vars(kind):
            return "evaluate_batch" in vars(kind)
    return False


def caching_objective(toolbox: Any) -> Any:
    """Return the objective if it is a problem that gets whole generations, and otherwise None."""
    target = registered(toolbox.evaluate)
    has_cache = hasattr(type(target), "known") and hasattr(type(target), "cache")
    is_problem = has_cache and _takes_batches(target)
    return target if is_problem and registered(toolbox.map) in (map, batch_map) else None


def evaluate(toolbox: Any, individuals: Sequence[Any]) -> None:
    """Set the fitness of each individual, through ``toolbox.map`` or in one batch."""
    mapper = batch_map if registered(toolbox.map) is map else toolbox.map
    # A problem and a vectorized function return plain numbers, which need no search for arrays.
    is_vectorized = mapper is batch_map and type(registered(toolbox.evaluate)) is vectorized
    are_numbers = is_vectorized or caching_objective(toolbox) is not None
    for individual, values in zip(individuals, mapper(toolbox.evaluate, individuals)):
        try:
            individual.fitness.values = values if are_numbers else _unwrapped(values)
        except (TypeError, AssertionError) as error:
            advice = "A single one is written (value,)."
            if hasattr(registered(toolbox.evaluate), "fitness_class"):
                advice = "Give the individuals a fitness of the class problem.fitness_class."
            elif isinstance(values, tuple) and len(values) > 1:
                advice = "Give it a weight for each, or use the objectives of a problem."
            raise TypeError(
                f"toolbox.evaluate returned {values!r}, but the fitness needs a tuple of "
                f"{len(individual.fitness.weights)} numbers. {advice}"
            ) from error


def _unwrapped(values: Any) -> Any:
    """Replace each zero-dimensional array in an objective's result by its number.

    The sum of a ``creator`` array is such an array. It has no hash, which DEAP's sorting needs.
    """
    if type(values) in (tuple, list):
        for value in values:
            if type(value) is not float and isinstance(value, np.ndarray) and not value.ndim:
                return tuple(
                    each.item() if isinstance(each, np.ndarray) and not each.ndim else each
                    for each in values
                )
    return values


class vectorized:
    """Wrap an objective so that a whole generation is evaluated in one call.

    Parameters
    ----------
    function : callable
        Takes a λ × D array, and returns λ values or λ rows of values.

    Examples
    --------
    >>> sphere = vectorized(lambda points: (points**2).sum(axis=1))
    >>> sphere([1.0, 2.0])
    (5.0,)
    >>> batch_map(sphere, [[1.0, 2.0], [0.0, 3.0]])
    [(5.0,), (9.0,)]
    """

    __slots__ = ("function",)

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        self.function = function

    def __call__(self, individual: Any) -> tuple[float, ...]:
        return self.evaluate_batch([individual])[0]

    def evaluate_batch(self, individuals: Sequence[Any]) -> list[tuple[float, ...]]:
        """Return the fitness values of each individual."""
        if not len(individuals):
            return []
        values = np.asarray(self.function(np.array(individuals)))
        if values.ndim not in (1, 2) or len(values) != len(individuals):
            raise ValueError(
                f"The vectorized function returned shape {values.shape} for {len(individuals)} "
                "individuals: return one value, or one row of values, for each."
            )
        return list(zip(*values.reshape(len(values), -1).T.tolist()))
