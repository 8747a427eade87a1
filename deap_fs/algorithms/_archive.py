"""Fast updates of DEAP's archives, with exactly the result of their own ``update``."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import tools

from deap_fs._fitness import are_stock, exact_weighted_values, has_nan
from deap_fs.operators import pareto_ranks

_STOCK_UPDATES = (tools.HallOfFame.update, tools.ParetoFront.update)
_STOCK_ATTRIBUTES = vars(tools.ParetoFront()).keys()


def update_archive(archive: Any, individuals: Sequence[Any]) -> None:
    """Update an archive. Individuals with NaN are left out, unless its ``update`` is the user's."""
    if getattr(archive, "similar", None) is operator.eq and _eq_is_array(individuals):
        archive.similar = np.array_equal  # DEAP needs one boolean
    if getattr(archive.update, "__func__", None) not in _STOCK_UPDATES:
        archive.update(individuals)
        return
    # The shortcuts skip some of DEAP's calls, so they are not used on a customised archive.
    kind = type(archive) if vars(archive).keys() == _STOCK_ATTRIBUTES else None
    if kind is tools.ParetoFront and _update_front(archive, individuals):
        return
    if kind is tools.HallOfFame and 0 < archive.maxsize <= len(archive):
        worst = archive[-1].fitness
        if are_stock([worst, *[each.fitness for each in individuals]]):
            individuals = [each for each in individuals if each.fitness.wvalues > worst.wvalues]
    archive.update([each for each in individuals if not has_nan(each.fitness)])


def _eq_is_array(individuals: Sequence[Any]) -> bool:
    return len(individuals) > 0 and type(individuals[0]).__eq__ is np.ndarray.__eq__


def _update_front(front: Any, individuals: Sequence[Any]) -> bool:
    """Update a front by one sort, or return False if that might not give DEAP's result."""
    members = list(front)
    weighted = exact_weighted_values([*members, *individuals])
    if weighted is None or not len(individuals):
        return False
    on_front = (pareto_ranks(weighted) == 0).tolist()
    beaten = {id(member) for member, stays in zip(members, on_front) if not stays}
    if beaten and pareto_ranks(weighted[: len(members)]).any():
        return False  # The user has inserted dominated members, and DEAP may keep them.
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
                if not has_nan(individual.fitness):
                    equals.append(individual)
                    front.insert(individual)
    # Dominated members are removed last, so that Ctrl-C during the update loses no good one.
    if beaten:
        for position in reversed(range(len(front))):
            if id(front.items[position]) in beaten:
                front.remove(position)
    return True
