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
    """Make offspring as NSGA-II does: by tournament, then crossover, then mutation.

    It takes the arguments of DEAP's ``varOr``. Register it as ``toolbox.vary``.

    Parameters
    ----------
    population : sequence
        The evaluated parents, which are left unchanged.
    toolbox : deap.base.Toolbox
        A toolbox with the aliases ``clone``, ``mate`` and ``mutate``.
    lambda_ : int
        The number of children.
    cxpb, mutpb : float
        The probabilities that a pair is mated and that a child is mutated. They are independent, so
        their sum may exceed 1.
    rng : random.Random or numpy.random.Generator, optional
        The source of randomness. By default it is the global one, which ``random.seed`` controls.

    Returns
    -------
    list
        ``lambda_`` new individuals without fitness values.

    References
    ----------
    K. Deb, A. Pratap, S. Agarwal and T. Meyarivan (2002). A fast and elitist multiobjective genetic
    algorithm: NSGA-II. IEEE Transactions on Evolutionary Computation 6(2).

    Examples
    --------
    >>> from deap import base
    >>> from deap_fs import Mask, cxOnePoint, mutFlipBit
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("mate", cxOnePoint)
    >>> toolbox.register("mutate", mutFlipBit, indpb=1.0)
    >>> parent = Mask([0, 0, 1])
    >>> parent.fitness.values = 0.3, 1
    >>> varTournament([parent], toolbox, 2, cxpb=0.9, mutpb=1.0)
    [Mask([1, 1, 0]), Mask([1, 1, 0])]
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
    """Mate clones of each group of parents, and return the first child of each, mutated."""
    draw, offspring = stream(rng).random, []
    for family in families:
        parents = list(map(toolbox.clone, family))
        child = toolbox.mate(*parents)[0] if draw() < cxpb else parents[0]
        child = toolbox.mutate(child)[0] if draw() < mutpb else child
        del child.fitness.values
        offspring.append(child)
    return offspring
