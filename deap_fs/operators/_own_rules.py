"""Fronts and crowding distances for fitnesses with custom comparisons or number types."""

from collections.abc import Callable, Sequence
from itertools import combinations
from numbers import Real
from types import SimpleNamespace
from typing import Any

from deap.tools import emo


def sorted_fronts(
    fitnesses: Sequence[Any], dominates: Callable[[Any, Any], Any]
) -> list[list[int]]:
    """Return the positions on each front, in the order of DEAP's ``sortNondominated``.

    That function fails on fitnesses without a hash, such as ``ConstrainedFitness``, and never ends
    if dominance has a cycle. Here, a cycle and all that it dominates form the last front.
    """
    groups = _equal_positions(fitnesses)
    distinct = [fitnesses[group[0]] for group in groups]
    beaten: list[list[int]] = [[] for _ in groups]
    n_better = [0] * len(groups)
    for first, second in combinations(range(len(groups)), 2):
        for winner, loser in (first, second), (second, first):
            if dominates(distinct[winner], distinct[loser]):
                beaten[winner].append(loser)
                n_better[loser] += 1
                break
    fronts = [[i for i, count in enumerate(n_better) if not count]]
    while fronts[-1]:
        fronts.append([])
        for loser in (loser for winner in fronts[-2] for loser in beaten[winner]):
            n_better[loser] -= 1
            if not n_better[loser]:
                fronts[-1].append(loser)
    fronts[-1] = [i for i, count in enumerate(n_better) if count]
    return [[position for i in front for position in groups[i]] for front in fronts if front]


def _equal_positions(fitnesses: Sequence[Any]) -> list[list[int]]:
    """Group the positions of equal fitnesses, which DEAP ranks as one."""
    groups: dict[Any, list[int]] = {}
    try:
        for position, fitness in enumerate(fitnesses):
            groups.setdefault(fitness, []).append(position)
    except TypeError:  # They have no hash.
        return [[position] for position in range(len(fitnesses))]
    return list(groups.values())


def exact_crowding(front: Sequence[Any]) -> list[float] | None:
    """Return DEAP's crowding distances, in the values' own arithmetic, if they are real numbers."""
    rows = [fitness.values for fitness in front]
    if not all(isinstance(value, Real) for row in rows for value in row):
        return None
    # DEAP writes the distances into the fitnesses, so it gets stand-ins.
    stand_ins = [SimpleNamespace(fitness=SimpleNamespace(values=row)) for row in rows]
    emo.assignCrowdingDist(stand_ins)
    return [each.fitness.crowding_dist for each in stand_ins]
