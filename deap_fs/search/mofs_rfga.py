"""MOFS-RFGA (Xue, Zhu and Neri 2023), as moofs 0.1.0 describes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._individuals import Mask, assign_bits
from deap_fs._randomness import Stream, distinct_pair, pick, stream
from deap_fs.operators import (
    checked_bits,
    drop_or_add,
    duel_winners,
    mutDuel,
    one_child_each,
    selNSGA2,
)
from deap_fs.problem import FeatureSelectionProblem, SearchSpace
from deap_fs.search.base import MAX_EVALS, POP_SIZE, Search
from deap_fs.search.registration import feature_scores, register_feasible, register_problem


def selDominanceTournament(
    individuals: Sequence[Any], k: int, *, rng: Stream | None = None
) -> list[Any]:
    """Hold ``k`` tournaments of two, each won by dominance and otherwise by chance.

    Parameters
    ----------
    individuals : sequence
        Evaluated individuals.
    k : int
        How many to select.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    list
        The winners.

    Examples
    --------
    >>> masks = [Mask([1, 0]), Mask([1, 1])]
    >>> masks[0].fitness.values, masks[1].fitness.values = (0.1, 1), (0.2, 2)
    >>> selDominanceTournament(masks, 2)
    [Mask([1, 0]), Mask([1, 0])]
    """
    pairs = [distinct_pair(len(individuals), stream(rng)) for _ in range(k)]
    return [
        individuals[b if individuals[b].fitness.dominates(individuals[a].fitness) else a]
        for a, b in pairs
    ]


def cxMajority(
    ind1: Any, ind2: Any, ind3: Any, scores: Sequence[float], *, rng: Stream | None = None
) -> tuple[Any]:
    """Give ``ind1`` the features that at least two of three parents hold, then drop or add one.

    A duel draws two features and compares their feature scores. Either the loser of a duel among
    those held by exactly two parents is dropped, or the winner among those held by one is added.

    Parameters
    ----------
    ind1, ind2, ind3 : bit strings
        Only ``ind1`` changes, in place.
    scores : sequence of float
        A feature score for each column. Higher is better.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    tuple
        ``ind1``.

    Examples
    --------
    >>> cxMajority([1, 0, 1], [1, 0, 1], [1, 0, 1], scores=[3, 2, 1])
    ([1, 0, 1],)
    """
    a, b, c = (checked_bits(parent, scores) for parent in (ind1, ind2, ind3))
    majority, odd = a & b | a & c | b & c, a ^ b ^ c
    by_two, by_one = majority & ~odd, odd & ~majority
    assign_bits(ind1, drop_or_add(majority, by_two, by_one, scores, stream(rng), replace=False))
    return (ind1,)


def varThreeParents(
    population: Sequence[Any],
    toolbox: Any,
    lambda_: int,
    cxpb: float,
    mutpb: float,
    *,
    rng: Stream | None = None,
) -> list[Any]:
    """Make each child from three tournament winners. ``toolbox.mate`` must take all three.

    Parameters
    ----------
    population, toolbox, lambda_, cxpb, mutpb
        As in DEAP's ``varOr``, except that a child may be both crossed and mutated.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    list
        ``lambda_`` children.

    Examples
    --------
    >>> from deap import base
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("vary", varThreeParents)  # eaMuPlusLambda calls it in place of varOr
    """
    parents = selDominanceTournament(population, 3 * lambda_, rng=rng)
    families = zip(parents[::3], parents[1::3], parents[2::3])
    return one_child_each(families, toolbox, cxpb, mutpb, rng)


def _initial_mask(space: SearchSpace, scores: np.ndarray, rng: Stream | None) -> Mask:
    n_duels = pick(range(1, max(len(scores), 2)), stream(rng))
    mask = Mask(duel_winners(n_duels, scores, stream(rng)))
    space.repair(mask, rng)
    return mask


class MOFSRFGA(Search):
    """NSGA-II in which ReliefF guides the first population, the crossover and the mutation.

    A duel draws two features and compares their scores. A first mask holds the winners of a random
    number of duels. A child takes the features that two of its three parents share. Crossover and
    mutation then each drop a duel's loser or add a winner. It follows moofs 0.1.0.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.
    scores : {"relieff", "f", "mutual_info"}, callable or array, default "relieff"
        A function of (X, y), or one feature score per column. Higher is better.

    References
    ----------
    Xue, Y., Zhu, H. and Neri, F. (2023). A feature selection approach based on NSGA-II with
    ReliefF. Applied Soft Computing, 134.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> MOFSRFGA(problem, max_evals=300, seed=0).run().n_evals
    300
    """

    outside_budget = "scores every feature"

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        seed: Any = None,
        *,
        scores: Any = "relieff",
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        self.scores = feature_scores(problem, scores)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space, scores = self.problem.space, self.scores
        register_problem(toolbox, self.problem, _initial_mask, space=space, scores=scores, rng=rng)
        register_feasible(toolbox, "mate", cxMajority, space, scores=scores, rng=rng)
        register_feasible(toolbox, "mutate", mutDuel, space, scores=scores, rng=rng)
        register_feasible(toolbox, "vary", varThreeParents, space, rng=rng)
        toolbox.register("select", selNSGA2)
