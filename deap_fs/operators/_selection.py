"""NSGA-II's two selections: of survivors, and of parents."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from deap_fs._checks import check_choice, check_integer
from deap_fs._randomness import Stream, distinct_pair, stream
from deap_fs.operators._ranking import rank_and_crowding


def selNSGA2(individuals: Sequence[Any], k: int, nd: str = "standard") -> list[Any]:
    """Select the best ``k`` by non-dominated front, then by crowding distance.

    This replaces ``deap.tools.selNSGA2``: the same fronts, the same ``fitness.crowding_dist``,
    and the same survivors up to ties. An individual with a NaN objective ranks last.

    Parameters
    ----------
    individuals : sequence of evaluated individuals
    k : int
    nd : {"standard", "log"}
        DEAP's choice of sorting method. Both run the same fast sort here.

    Returns
    -------
    list
        At most ``k`` of the individuals themselves, front by front.
    """
    check_choice("nd", nd, ("standard", "log"))
    if check_integer("k", k, minimum=0) == 0 or len(individuals) == 0:
        return []
    ranks, distances = rank_and_crowding(individuals)
    order = ranks.argsort(kind="stable")
    ranks = ranks[order]
    cut_rank = ranks[min(k, len(ranks)) - 1]
    start, stop = ranks.searchsorted((cut_rank, cut_rank + 1)).tolist()
    contenders = [individuals[position] for position in order[:stop].tolist()]
    for individual, distance in zip(contenders, distances[order[:stop]].tolist()):
        individual.fitness.crowding_dist = distance
    cut_front = sorted(contenders[start:], key=attrgetter("fitness.crowding_dist"), reverse=True)
    return contenders[:start] + cut_front[: k - start]


def selDistinctNSGA2(individuals: Sequence[Any], k: int) -> list[Any]:
    """Keep one individual per objective vector, the last, and apply `selNSGA2` to those.

    Copies of one vector then can't crowd out distinct ones, and a child that equals its parent
    replaces it, so a search drifts across plateaus. Fewer than ``k`` may be returned.
    """
    return selNSGA2(list({each.fitness.wvalues: each for each in individuals}.values()), k)


def selBinaryTournament(
    individuals: Sequence[Any], k: int, *, rng: Stream | None = None
) -> list[Any]:
    """Hold ``k`` tournaments of two: the better front wins, then the larger crowding distance.

    Fronts and distances are computed here, so clones work and no earlier call is needed.

    Parameters
    ----------
    individuals : sequence of evaluated individuals
    k : int
    rng : random.Random or numpy.random.Generator, optional
        By default the stream of ``random.seed()``.

    Returns
    -------
    list
        Exactly ``k`` of the individuals themselves; one may appear several times.
    """
    if check_integer("k", k, minimum=0) == 0:
        return []
    if len(individuals) == 0:
        raise ValueError("individuals is empty: a tournament needs at least one.")
    ranks, distances = rank_and_crowding(individuals)
    standing = list(zip(ranks.tolist(), (-distances).tolist()))
    rng, n = stream(rng), len(individuals)
    pairs = [distinct_pair(n, rng) for _ in range(k)]
    return [individuals[a if standing[a] <= standing[b] else b] for a, b in pairs]
