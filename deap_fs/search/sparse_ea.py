"""SparseEA (Tian, Zhang, Wang and Jin 2020) for binary problems, as PlatEMO describes it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._individuals import Mask, assign_bits
from deap_fs._randomness import Stream, sample, stream
from deap_fs.operators import (
    checked_bits,
    drop_or_add,
    duel_winners,
    front_numbers,
    mutDuel,
    one_child_each,
    selBinaryTournament,
    selDistinctNSGA2,
)
from deap_fs.problem import SearchSpace
from deap_fs.search.base import Search
from deap_fs.search.registration import register_feasible, register_problem


def cxDuel(
    ind1: Any, ind2: Any, scores: Sequence[float], *, rng: Stream | None = None
) -> tuple[Any, Any]:
    """Move ``ind1`` one feature towards ``ind2``.

    It either drops a feature that ``ind2`` lacks, or adds one that ``ind2`` has. The feature comes
    from a duel, which draws two and compares their feature scores.

    Parameters
    ----------
    ind1, ind2 : bit strings
        Only ``ind1`` changes, in place.
    scores : sequence of float
        A feature score for each column. Higher is better.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    tuple
        ``ind1`` and ``ind2``.

    Examples
    --------
    >>> child, _ = cxDuel([1, 0], [0, 1], scores=[1, 2])
    >>> child in ([0, 0], [1, 1])
    True
    """
    own, other = checked_bits(ind1, scores), checked_bits(ind2, scores)
    moved = drop_or_add(own, own & ~other, other & ~own, scores, stream(rng), replace=True)
    assign_bits(ind1, moved)
    return ind1, ind2


class _Stages:
    """The operators that depend on the generation.

    Generation 0 evaluates single features. Generation 1 scores each feature by its Pareto rank,
    and draws the first population by those scores. Later generations breed.
    """

    checkpoint_state = ("rng", "scored", "scores", "tried")

    def __init__(self, space: SearchSpace, tried: list[int], rng: Stream | None) -> None:
        self.space, self.tried, self.rng = space, list(tried), rng
        self.scores = np.full(space.n_features, -np.inf)
        self.scored = False

    def checkpoint_settings(self) -> dict[str, Any]:
        return {"class": type(self), "rng": self.rng, "tried": self.tried}

    def singles(self, n: int) -> list[Mask]:
        """Return a mask for each tried feature, ignoring the population size ``n``."""
        self.scored = False
        return [self.space.mask([feature], self.rng) for feature in self.tried]

    def individual(self) -> Mask:
        n_duels = math.ceil(stream(self.rng).random() * len(self.scores))
        mask = Mask(duel_winners(n_duels, self.scores, stream(self.rng), replace=True))
        self.space.repair(mask, self.rng)
        return mask

    def vary(
        self, population: Sequence[Any], toolbox: Any, lambda_: int, cxpb: float, mutpb: float
    ) -> list[Any]:
        if not self.scored:
            if len(population) == len(self.tried):  # A resumed run may have begun otherwise.
                self.scores[self.tried] = -front_numbers(population)
            self.scored = True
            return [toolbox.individual() for _ in range(lambda_)]
        parents = selBinaryTournament(population, 2 * lambda_, rng=self.rng)
        offspring = one_child_each(zip(parents[::2], parents[1::2]), toolbox, cxpb, mutpb, self.rng)
        for child in offspring:
            self.space.repair(child, self.rng)
        return offspring


class SparseEA(Search):
    """An evolutionary algorithm for problems whose best solutions are sparse.

    It scores each feature by evaluating it alone. Its operators then drop or add one feature at a
    time, preferring those with better feature scores. It follows the implementation in PlatEMO.

    The single features count against the budget. If they and one population don't fit in it, a
    random sample of them takes half the budget, and the others get the lowest feature score.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.

    References
    ----------
    Tian, Y., Zhang, X., Wang, C. and Jin, Y. (2020). An evolutionary algorithm for large-scale
    sparse multiobjective optimization problems. IEEE Transactions on Evolutionary Computation,
    24(2).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from deap_fs import FeatureSelectionProblem
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> SparseEA(problem, max_evals=300, seed=0).run().n_evals
    300
    """

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space = self.problem.space
        tried = space.free_groups
        if len(tried) + self.pop_size > self.max_evals:
            tried = sample(tried, self.max_evals // 2, stream(rng))
        stages = _Stages(space, tried, rng)
        register_problem(toolbox, self.problem, stages.individual)
        toolbox.register("population", stages.singles)
        register_feasible(toolbox, "mate", cxDuel, space, scores=stages.scores, rng=rng)
        register_feasible(
            toolbox, "mutate", mutDuel, space, scores=stages.scores, replace=True, rng=rng
        )
        toolbox.register("vary", stages.vary)
        toolbox.register("select", selDistinctNSGA2)
