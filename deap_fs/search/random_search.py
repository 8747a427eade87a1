"""Random subsets: the baseline that any search must beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs._randomness import Stream, bulk_generator, log_uniform, stream
from deap_fs.problem import SearchSpace
from deap_fs.search.base import Search
from deap_fs.search.registration import register_proposer


@dataclass
class _Sampler:
    space: SearchSpace
    rng: Stream | None
    checkpoint_state = ("rng",)

    def start(self, n: int) -> list[Mask]:
        space, rng, groups = self.space, stream(self.rng), np.array(self.space.free_groups, int)
        n_required, bulk = space.n_selected(()), bulk_generator(rng)
        most = min(len(groups), (space.max_size or space.n_features) - n_required)
        fewest = min(most, space.min_size - n_required)
        masks = []
        for _ in range(n):
            size = fewest - 1 + log_uniform(1, most - fewest + 1, rng)
            flags = np.zeros(space.n_features, dtype=bool)
            flags[bulk.choice(groups, size, replace=False)] = True
            masks.append(Mask(flags))
        space.repair_all(masks, rng)
        return masks

    def step(self, population: Sequence[Mask], n: int) -> list[Mask]:
        return self.start(n)


class RandomSearch(Search):
    """A baseline that draws a size, and then that many features at random.

    The logarithm of the size is uniform, so 1 to 10 features are as likely as 100 to 1,000.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from deap_fs import FeatureSelectionProblem
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> RandomSearch(problem, max_evals=300, seed=0).run().subsets[0]
    ['x6']
    """

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        register_proposer(toolbox, self.problem, _Sampler(self.problem.space, rng))
