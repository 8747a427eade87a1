"""SparseNSGA2: our search for small subsets in wide data."""

from bisect import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from deap_fs.evaluation import FeatureSelectionProblem
from deap_fs.evaluation.cache import digest, make_room
from deap_fs.evaluation.space import SearchSpace
from deap_fs.individuals import Mask, assign, selected
from deap_fs.operators import selBinaryTournament, selDistinctNSGA2
from deap_fs.operators.variation import one_child_each
from deap_fs.randomness import Stream, log_uniform, pick, stream
from deap_fs.search.base import Search
from deap_fs.search.registration import gene_scores, register_feasible, register_problem


def cxShare(ind1: Any, ind2: Any, *, rng: Stream | None = None) -> tuple[Any, Any]:
    """Give ``ind1`` a random share of the bits in which ``ind2`` differs."""
    draw, own = stream(rng).random, set(selected(ind1))
    share = draw()
    differing = sorted(own.symmetric_difference(selected(ind2)))
    assign(ind1, own.symmetric_difference([i for i in differing if draw() < share]))
    return ind1, ind2


class _Breeder:
    def __init__(self, space: SearchSpace, weights: np.ndarray, rng: Stream | None) -> None:
        self.space, self.rng = space, rng
        self.cumulative = np.cumsum(weights).tolist()
        self.seen: dict[bytes, None] = {}

    def feature(self) -> int:
        return bisect(self.cumulative, stream(self.rng).random() * self.cumulative[-1])

    def individual(self) -> Mask:
        size = log_uniform(1, min(200, len(self.space.genes)), stream(self.rng))
        return self.space.mask([self.feature() for _ in range(size)], self.rng)

    def population(self, n: int) -> list[Mask]:
        return [m for m in (self.individual() for _ in range(n)) if self.is_new(m)]

    def is_new(self, mask: Mask) -> bool:
        name = digest(mask.key())
        if name in self.seen:
            return False
        self.seen[name] = None
        return True

    def mutate(self, individual: Any, *, rng: Stream | None = None) -> tuple[Any]:
        rng, genes = stream(rng), list(selected(individual))
        move = rng.random()
        if move < 2 / 3 and genes:
            genes.remove(pick(genes, rng))
        if move > 1 / 3:
            genes.append(self.feature())
        assign(individual, genes)
        return (individual,)

    def vary(
        self, population: Sequence[Any], toolbox: Any, lambda_: int, cxpb: float, mutpb: float
    ) -> list[Any]:
        make_room(self.seen)
        parents = selBinaryTournament(population, 2 * lambda_, rng=self.rng)
        offspring = []
        for child in one_child_each(
            zip(parents[::2], parents[1::2]), toolbox, cxpb, mutpb, self.rng
        ):
            for _ in range(50):
                if self.is_new(child):
                    offspring.append(child)
                    break
                (child,) = toolbox.mutate(child)
        return offspring


class SparseNSGA2(Search):
    """The recommended search."""

    pc = 0.5

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = 60,
        max_evals: int = 20_000,
        seed: Any = None,
        *,
        scores: Any = None,
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        genes = problem.space.genes
        kinds = ("f", "relieff") if scores is None else (scores,)
        ranks = np.min([rankdata(-gene_scores(problem, kind)[genes]) for kind in kinds], axis=0)
        self.weights = np.zeros(problem.n_features)
        self.weights[genes] = 0.8 / (ranks + 9) / (1 / (ranks + 9)).sum() + 0.2 / len(genes)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space = self.problem.space
        breeder = _Breeder(space, self.weights, rng)
        register_problem(toolbox, self.problem, breeder.individual)
        toolbox.register("population", breeder.population)
        register_feasible(toolbox, "mate", cxShare, space, rng=rng)
        register_feasible(toolbox, "mutate", breeder.mutate, space, rng=rng)
        toolbox.register("vary", breeder.vary)
        toolbox.register("select", selDistinctNSGA2)
