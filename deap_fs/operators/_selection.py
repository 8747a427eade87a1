"""NSGA-II's two selections: of survivors, and of parents."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from deap_fs._checks import check_choice, check_integer
from deap_fs._fitness import has_nan, tie_keys
from deap_fs._randomness import Stream, distinct_pair, stream
from deap_fs.operators._ranking import standings


def selNSGA2(individuals: Sequence[Any], k: int, nd: str = "standard") -> list[Any]:
    """Select the best ``k`` individuals by non-dominated front, then by crowding distance.

    This replaces ``deap.tools.selNSGA2``. It finds the same fronts, sets the same
    ``fitness.crowding_dist``, and keeps the same survivors up to ties. An individual with a NaN
    objective ranks last. A fitness with its own ``dominates``, comparisons or ``values``, or with
    numbers that floats can't hold, is compared pair by pair, at about DEAP's speed.

    Parameters
    ----------
    individuals : sequence
        The evaluated individuals to select from.
    k : int
        The number to select.
    nd : {"standard", "log"}
        DEAP's choice of sorting method. Both run the same sort here. As in DEAP, ``"log"`` ignores
        an overridden ``dominates``.

    Returns
    -------
    list
        At most ``k`` of the individuals themselves, front by front.

    References
    ----------
    K. Deb, A. Pratap, S. Agarwal and T. Meyarivan (2002). A fast and elitist multiobjective genetic
    algorithm: NSGA-II. IEEE Transactions on Evolutionary Computation 6(2).

    Examples
    --------
    >>> from deap_fs import Mask
    >>> population = [Mask([0, 0, 1]), Mask([0, 1, 1]), Mask([1, 1, 1])]
    >>> for mask, error in zip(population, [0.3, 0.1, 0.2]):
    ...     mask.fitness.values = error, mask.sum()
    >>> selNSGA2(population, 2)
    [Mask([0, 0, 1]), Mask([0, 1, 1])]
    """
    check_choice("nd", nd, ("standard", "log"))
    if check_integer("k", k, minimum=0) == 0 or len(individuals) == 0:
        return []
    ranks, distances, order, _ = standings(individuals, obey_dominates=nd == "standard")
    ranks = ranks[order]
    cut_rank = ranks[min(k, len(ranks)) - 1]
    start, stop = ranks.searchsorted((cut_rank, cut_rank + 1)).tolist()
    order = order[:stop]
    contenders = [individuals[position] for position in order.tolist()]
    for individual, distance in zip(contenders, distances[order].tolist()):
        individual.fitness.crowding_dist = distance
    cut_front = sorted(contenders[start:], key=attrgetter("fitness.crowding_dist"), reverse=True)
    return contenders[:start] + cut_front[: k - start]


def selDistinctNSGA2(individuals: Sequence[Any], k: int) -> list[Any]:
    """Keep the last individual with each objective vector, and apply `selNSGA2` to those.

    Copies of one vector then cannot crowd out distinct ones. A child that is as good as its parent
    replaces it, so a search can drift across plateaus.

    Parameters
    ----------
    individuals : sequence
        The evaluated individuals to select from, with children after their parents.
    k : int
        The most to select.

    Returns
    -------
    list
        At most ``k`` of the individuals themselves, with different objective vectors.

    Examples
    --------
    >>> from deap_fs import Mask
    >>> population = [Mask([0, 0, 1]), Mask([0, 1, 1]), Mask([1, 1, 1])]
    >>> for mask, error in zip(population, [0.3, 0.1, 0.2]):
    ...     mask.fitness.values = error, mask.sum()
    >>> len(selDistinctNSGA2(population * 2, 6))
    3
    """
    keys = tie_keys([each.fitness for each in individuals])
    return selNSGA2(list(dict(zip(keys, individuals)).values()), k)


def selBinaryTournament(
    individuals: Sequence[Any], k: int, *, rng: Stream | None = None
) -> list[Any]:
    """Select ``k`` parents by NSGA-II's tournaments between two individuals.

    The better front wins, and then the larger crowding distance. Both are computed here, so unlike
    DEAP's ``selTournamentDCD`` it needs no earlier call of `selNSGA2`, and works on clones.

    Parameters
    ----------
    individuals : sequence
        The evaluated individuals to select from.
    k : int
        The number of tournaments.
    rng : random.Random or numpy.random.Generator, optional
        The source of randomness. By default it is the global one, which ``random.seed`` controls.

    Returns
    -------
    list
        Exactly ``k`` of the individuals themselves. One may appear several times.

    References
    ----------
    K. Deb, A. Pratap, S. Agarwal and T. Meyarivan (2002). A fast and elitist multiobjective genetic
    algorithm: NSGA-II. IEEE Transactions on Evolutionary Computation 6(2).

    Examples
    --------
    >>> from deap_fs import Mask
    >>> population = [Mask([0, 0, 1]), Mask([0, 1, 1]), Mask([1, 1, 1])]
    >>> for mask, error in zip(population, [0.3, 0.1, 0.2]):
    ...     mask.fitness.values = error, mask.sum()
    >>> selBinaryTournament(population[1:], 2)
    [Mask([0, 1, 1]), Mask([0, 1, 1])]
    """
    if check_integer("k", k, minimum=0) == 0:
        return []
    if len(individuals) == 0:
        raise ValueError("individuals is empty: a tournament needs at least one.")
    ranks, distances, _, by_values = standings(individuals)
    standing = list(zip(ranks.tolist(), (-distances).tolist()))
    rng, n = stream(rng), len(individuals)
    pairs = [distinct_pair(n, rng) for _ in range(k)]
    if by_values:
        return [individuals[a if standing[a] <= standing[b] else b] for a, b in pairs]
    pairs = [(a, b) if standing[a] <= standing[b] else (b, a) for a, b in pairs]
    # DEAP puts equal fitnesses on one front, even if the user's rule lets one of them dominate.
    fitnesses = [each.fitness for each in individuals]
    return [individuals[b if _beats(fitnesses[b], fitnesses[a]) else a] for a, b in pairs]


def _beats(first: Any, second: Any) -> bool:
    return not has_nan(first) and first.dominates(second) and not second.dominates(first)
