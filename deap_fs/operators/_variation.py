"""How a generation of offspring is made from a population."""

from collections.abc import Iterable, Sequence
from typing import Any

from deap_fs._randomness import Stream, stream
from deap_fs.operators._selection import selBinaryTournament


def varTournament(
    population: Sequence[Any],
    toolbox: Any,
    lambda_: int,
    cxpb: float,
    mutpb: float,
    *,
    rng: Stream | None = None,
) -> list[Any]:
    """Make ``lambda_`` children as NSGA-II does: tournament, then crossover, then mutation.

    The arguments are those of DEAP's ``varOr``, but the two rates are independent and may sum
    past 1. Every child is a clone without fitness values. Register it as ``toolbox.vary``; it
    uses the aliases ``clone``, ``mate`` and ``mutate``.
    """
    draw, mate, mutate = stream(rng).random, toolbox.mate, toolbox.mutate
    parents = selBinaryTournament(population, lambda_ + lambda_ % 2, rng=rng)
    children = list(map(toolbox.clone, parents))
    for i in range(0, lambda_, 2):
        if draw() < cxpb:
            children[i], children[i + 1] = mate(children[i], children[i + 1])
    offspring = [mutate(child)[0] if draw() < mutpb else child for child in children[:lambda_]]
    for child in offspring:
        del child.fitness.values
    return offspring


def one_child_each(
    families: Iterable[Sequence[Any]], toolbox: Any, cxpb: float, mutpb: float, rng: Stream | None
) -> list[Any]:
    """Mate each family of parents, and mutate the first child. The parents stay untouched."""
    draw, offspring = stream(rng).random, []
    for family in families:
        parents = list(map(toolbox.clone, family))
        child = toolbox.mate(*parents)[0] if draw() < cxpb else parents[0]
        child = toolbox.mutate(child)[0] if draw() < mutpb else child
        del child.fitness.values
        offspring.append(child)
    return offspring
