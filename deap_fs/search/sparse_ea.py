"""SparseEA (Tian, Zhang, Wang and Jin 2020) for binary problems, as PlatEMO describes it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._fitness import weighted_values
from deap_fs._individuals import Mask, assign_bits
from deap_fs._randomness import Stream, sample, stream
from deap_fs.operators import (
    checked_bits,
    drop_or_add,
    duel_winners,
    mutDuel,
    one_child_each,
    pareto_ranks,
    selBinaryTournament,
    selDistinctNSGA2,
)
from deap_fs.problem import SearchSpace
from deap_fs.search.base import Search
from deap_fs.search.registration import register_feasible, register_problem


def cxDuel(
    ind1: Any, ind2: Any, scores: Sequence[float], *, rng: Stream | None = None
) -> tuple[Any, Any]:
    """Move ``ind1`` one feature towards ``ind2``, choosing the feature by a duel."""
    own, other = checked_bits(ind1, scores), checked_bits(ind2, scores)
    moved = drop_or_add(own, own & ~other, other & ~own, scores, stream(rng), replace=True)
    assign_bits(ind1, moved)
    return ind1, ind2


class _Stages:
    """Generation 0 tries single features, generation 1 builds on their ranks, the rest breed."""

    def __init__(self, space: SearchSpace, tried: list[int], rng: Stream | None) -> None:
        self.space, self.tried, self.rng = space, tried, rng
        self.scores = np.full(space.n_features, -np.inf)
        self.scored = False

    def singles(self, n: int) -> list[Mask]:
        """Return a mask for each tried feature, however many ``n`` asks for."""
        self.scored = False
        return [self.space.mask([gene], self.rng) for gene in self.tried]

    def individual(self) -> Mask:
        n_duels = math.ceil(stream(self.rng).random() * len(self.scores))
        mask = Mask(duel_winners(n_duels, self.scores, stream(self.rng), replace=True))
        self.space.repair(mask, self.rng)
        return mask

    def vary(
        self, population: Sequence[Any], toolbox: Any, lambda_: int, cxpb: float, mutpb: float
    ) -> list[Any]:
        if not self.scored:
            self.scores[self.tried] = -pareto_ranks(weighted_values(population))
            self.scored = True
            return [toolbox.individual() for _ in range(lambda_)]
        parents = selBinaryTournament(population, 2 * lambda_, rng=self.rng)
        offspring = one_child_each(zip(parents[::2], parents[1::2]), toolbox, cxpb, mutpb, self.rng)
        for child in offspring:
            self.space.repair(child, self.rng)
        return offspring


class SparseEA(Search):
    """Scores each feature by evaluating it alone, then moves one feature at a time by duels.

    The single features are charged to the budget. If they and one population don't fit in it, a
    random sample of them takes half the budget, and the others lose their duels.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.
    """

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space = self.problem.space
        tried = space.genes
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
