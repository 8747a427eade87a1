"""Fast updates of DEAP's archives, with exactly the result of their own ``update``."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base, tools

from deap_fs._fitness import weighted_values
from deap_fs.operators import pareto_ranks


def update_archive(archive: Any, individuals: Sequence[Any]) -> None:
    """Update a ``HallOfFame`` or a ``ParetoFront``, leaving out individuals with a NaN fitness."""
    if not individuals:
        return
    if getattr(archive, "similar", None) is operator.eq and isinstance(individuals[0], np.ndarray):
        archive.similar = np.array_equal  # == gives an array, where DEAP needs one boolean
    update, fitness = type(archive).update, type(individuals[0].fitness)
    # The shortcuts rely on DEAP's own comparisons, so a subclass that changes them takes none.
    stock_fitness = all(
        getattr(fitness, name) is getattr(base.Fitness, name)
        for name in ("dominates", "__eq__", "__le__", "__gt__")
    )
    if stock_fitness and update is tools.ParetoFront.update:
        _update_front(archive, individuals)
        return
    if stock_fitness and update is tools.HallOfFame.update and 0 < archive.maxsize <= len(archive):
        worst = archive[-1].fitness.wvalues
        individuals = [each for each in individuals if each.fitness.wvalues > worst]
    archive.update([each for each in individuals if not _has_nan(each)])


def _has_nan(individual: Any) -> bool:
    return any(value != value for value in individual.fitness.wvalues)


def _update_front(front: Any, individuals: Sequence[Any]) -> None:
    members = list(front)
    on_front = (pareto_ranks(weighted_values([*members, *individuals])) == 0).tolist()
    by_values: dict[tuple[float, ...], list[Any]] = {}
    for member in members:
        by_values.setdefault(member.fitness.wvalues, []).append(member)
    for individual, stays in zip(individuals, on_front[len(members) :]):
        if stays:
            equals = by_values.setdefault(individual.fitness.wvalues, [])
            for other in equals:
                if front.similar(individual, other):
                    break
            else:
                if not _has_nan(individual):
                    equals.append(individual)
                    front.insert(individual)
    # Dominated members are removed last, so that Ctrl-C during the update loses no good one.
    beaten = {id(member) for member, stays in zip(members, on_front) if not stays}
    if beaten:
        for position in reversed(range(len(front))):
            if id(front.items[position]) in beaten:
                front.remove(position)
