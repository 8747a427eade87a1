"""The filter baseline: the best features by a feature score, for each size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs._randomness import Stream
from deap_fs.problem import FeatureSelectionProblem, SearchSpace
from deap_fs.search.base import MAX_EVALS, POP_SIZE, Search
from deap_fs.search.registration import ranked_groups, register_proposer


@dataclass
class _Prefixes:
    space: SearchSpace
    order: np.ndarray
    shortest: int
    rng: Stream | None
    size: int = 0
    checkpoint_state = ("rng", "size")

    def start(self, n: int) -> list[Mask]:
        self.size = self.shortest
        return self.step((), n)

    def step(self, population: Sequence[Mask], n: int) -> list[Mask]:
        places = np.full(self.space.n_features, len(self.order))
        places[self.order] = np.arange(len(self.order))
        sizes = range(self.size, min(self.size + n, len(self.order) + 1))
        masks, self.size = [Mask(places < size) for size in sizes], sizes.stop
        self.space.repair_all(masks, self.rng)
        return masks


class TopK(Search):
    """A baseline that evaluates the k features with the best feature scores, for k = 1, 2, ...

    It skips a feature that would break the constraints, and ends when none is left.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.
    scores : {"f", "relieff", "mutual_info"}, callable or array, default "f"
        A function of (X, y), or one feature score per column. Higher is better.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> result = TopK(FeatureSelectionProblem(*load_wine(return_X_y=True))).run()
    >>> result.n_evals, result.subsets[:2]
    (13, [['x6'], ['x6', 'x12']])
    """

    enumerates = False
    outside_budget = "scores every feature"

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        seed: Any = None,
        *,
        scores: Any = "f",
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        self.order = ranked_groups(problem, scores)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space, order, shortest = self.problem.space, list[int](), 0
        for group in self.order:
            is_too_small = space.n_selected(order) < space.min_size
            order.append(group)
            if space.has_room(order):
                shortest += is_too_small
            else:
                order.pop()
        prefixes = _Prefixes(space, np.array(order, dtype=int), shortest, rng)
        register_proposer(toolbox, self.problem, prefixes)
