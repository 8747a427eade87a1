"""Reading the fitnesses of DEAP individuals, and deciding when floats can replace them."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain
from operator import attrgetter, iadd
from typing import Any

import numpy as np
from deap import base


class VectorFitness(base.Fitness):
    """A fitness with one minimised objective, which is faster than DEAP's general class."""

    weights = (-1.0,)
    wvalues: tuple[float, ...]
    __init__ = object.__init__  # DEAP's would check the weights again for each individual

    @property
    def values(self) -> tuple[float, ...]:
        return (self.wvalues[0] / self.weights[0],) if self.wvalues else ()

    @values.setter
    def values(self, values: Sequence[float]) -> None:
        if len(values) != 1:
            raise TypeError(f"A Vector has one objective, got {values!r}: derive a class for more.")
        self.wvalues = (values[0] * self.weights[0],)

    @values.deleter
    def values(self) -> None:
        self.wvalues = ()


_COMPARISONS = ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__", "__hash__")
_rules_of = attrgetter("dominates", "valid", *_COMPARISONS)
_STOCK_RULES, _STOCK_DOMINATES = _rules_of(base.Fitness), base.Fitness.dominates
_STOCK_VALUES = (base.Fitness.values, VectorFitness.values)
_FLOATS = frozenset({float, np.float64})
# Up to this size, a float holds a whole number exactly, and also the difference of two.
_LARGEST_EXACT = 2**52


def are_stock(fitnesses: Iterable[Any]) -> bool:
    """Say whether fitnesses are compared and read by DEAP's own rules, with none overridden."""
    # This is not cached, because scripts often assign a method to a class that creator has made.
    kind: Any
    for kind in set(map(type, fitnesses)):
        is_fitness = issubclass(kind, base.Fitness)
        if not (is_fitness and _rules_of(kind) == _STOCK_RULES and kind.values in _STOCK_VALUES):
            return False
    return True


def has_own_dominance(fitness: Any) -> bool:
    """Say whether a fitness overrides ``dominates``."""
    return getattr(type(fitness), "dominates", _STOCK_DOMINATES) is not _STOCK_DOMINATES


def exact_weighted_values(individuals: Iterable[Any]) -> np.ndarray | None:
    """Return `weighted_values` if they rank the individuals just as their fitnesses do, else None.

    Every fast path calls this first. If it returns None, compare the fitness objects instead.
    """
    fitnesses = [individual.fitness for individual in individuals]
    if not are_stock(fitnesses):
        return None
    rows = [fitness.wvalues for fitness in fitnesses]
    flat: list[Any] = reduce(iadd, rows, [])  # the quickest way to join them
    if not _FLOATS.issuperset(map(type, flat)) and not all(map(_is_exact, flat)):
        return None
    return np.fromiter(flat, np.float64, len(flat)).reshape(len(rows), _width(rows))


def _is_exact(value: Any) -> bool:
    is_whole = type(value) in (int, np.int64)
    return type(value) in _FLOATS or (is_whole and abs(value) <= _LARGEST_EXACT)


def weighted_values(individuals: Iterable[Any]) -> np.ndarray:
    """Return each ``fitness.wvalues`` as a row of floats. Higher is better in every column.

    A ``ConstrainedFitness`` that violates a constraint has no values, and reads as NaN.
    """
    return _as_array([each.fitness.wvalues or _violation(each.fitness) for each in individuals])


def own_values(individuals: Sequence[Any]) -> np.ndarray:
    """Return each ``fitness.values`` as a row of floats. A weight of 0 gives a column of zeros."""
    fitnesses = [individual.fitness for individual in individuals]
    if all(getattr(kind, "values", None) in _STOCK_VALUES for kind in set(map(type, fitnesses))):
        weights = np.array(fitnesses[0].weights, dtype=np.float64)
        return weighted_values(individuals) / np.where(weights == 0, 1.0, weights)
    return _as_array([tuple(fitness.values) or _violation(fitness) for fitness in fitnesses])


def _violation(fitness: Any) -> tuple[float, ...]:
    """Return NaNs for a fitness that was evaluated and has no values, and otherwise nothing."""
    violations = getattr(fitness, "constraint_violation", None)
    was_evaluated = fitness.valid or (violations is not None and any(violations))
    return (np.nan,) * len(fitness.weights) if was_evaluated else ()


def _width(rows: Sequence[Sequence[Any]]) -> int:
    """Return the number of objectives, after checking that every row has them all."""
    widths = set(map(len, rows))
    if 0 in widths:
        raise ValueError(
            f"Individual {list(map(len, rows)).index(0)} has no fitness values: evaluate it first "
            "(individual.fitness.values = toolbox.evaluate(individual))."
        )
    if len(widths) > 1:
        raise ValueError(
            f"The individuals have different numbers of objectives, {sorted(widths)}: "
            "give them all the same kind of fitness."
        )
    return widths.pop() if rows else 0


def _as_array(rows: Sequence[Sequence[Any]]) -> np.ndarray:
    flat = list(chain.from_iterable(rows))
    if not _FLOATS.issuperset(map(type, flat)):
        flat = list(map(as_float, flat))
    return np.fromiter(flat, np.float64, len(flat)).reshape(len(rows), _width(rows))


def as_float(value: Any) -> float:
    """Return the float nearest to one objective value: any kind of number, or an array of one."""
    try:
        return value if type(value) is float else float(np.asarray(value).item())
    except OverflowError:  # Such an integer is still finite, so it must not pass for a failure.
        return float(np.finfo(np.float64).max) * (1 if value > 0 else -1)
    except (TypeError, ValueError):
        raise ValueError(
            f"A fitness holds {value!r} for one objective: return one number for each."
        ) from None


def has_nan(fitness: Any) -> bool:
    """Say whether any value of a fitness is NaN."""
    for value in getattr(fitness, "wvalues", ()):
        if (differs := value != value) is not False and np.any(differs):
            return True
    return False


def tie_keys(fitnesses: Sequence[Any]) -> list[Hashable]:
    """Return a key for each fitness. Two share a key if they `are_tied`."""
    if are_stock(fitnesses):
        rows = [fitness.wvalues for fitness in fitnesses]
        with suppress(TypeError):  # Arrays have no hash.
            hash(tuple(rows))
            return rows
    return [
        next((i for i in range(position) if are_tied(fitnesses[i], fitness)), position)
        for position, fitness in enumerate(fitnesses)
    ]


def are_tied(first: Any, second: Any) -> bool:
    """Say whether two fitnesses are equal, and a custom ``dominates`` prefers neither."""
    return bool(first == second) and first.dominates(second) == second.dominates(first)
