"""A strategy with ``generate`` and ``update``, run as a search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs._randomness import Stream
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.search import Search, register_proposer
from deap_fs.strategies import UMDA, Vector


def is_strategy(value: Any) -> bool:
    """Say whether an object has the two methods of DEAP's strategies."""
    return all(callable(getattr(type(value), name, None)) for name in ("generate", "update"))


class StrategySearch(Search):
    """Evaluates what a strategy generates, on the strategy's own ``problem`` if it has one."""

    enumerates = False

    def __init__(self, problem: FeatureSelectionProblem, strategy: Any) -> None:
        own = getattr(strategy, "problem", None)
        # The strategy decides the size of a generation.
        super().__init__(own if isinstance(own, FeatureSelectionProblem) else problem, pop_size=2)
        self.strategy, self.outside_budget = strategy, getattr(strategy, "outside_budget", "")
        self._individuals: list[Any] = []
        self._masks: list[Mask] = []

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        self._rng = rng
        register_proposer(toolbox, self.problem, self)
        toolbox.register("select", lambda individuals, k: individuals[-len(self._masks) :])

    def start(self, n: int) -> list[Mask]:
        # Our own strategies make a generation of masks more quickly if they are given the class.
        made = self.strategy.generate(Mask if isinstance(self.strategy, UMDA) else _individual)
        self._individuals = [e if hasattr(e, "fitness") else _individual(e) for e in made]
        if not self._individuals or set(map(len, self._individuals)) != {self.problem.n_features}:
            raise ValueError(
                f"generate must return individuals with a value for each of the "
                f"{self.problem.n_features} columns: size the strategy by problem.n_features."
            )
        self._masks = [
            e if isinstance(e, Mask) else Mask(np.asarray(e) > 0.5) for e in self._individuals
        ]
        self.problem.space.repair_all(self._masks, self._rng)
        for individual, mask in zip(self._individuals, self._masks):
            # A mask that is generated again counts again, so that every generation costs something.
            individual.fitness = mask.fitness = self.problem.fitness_class()
        return list(self._masks)

    def step(self, population: Sequence[Mask], n: int) -> list[Mask]:
        self.strategy.update(self._individuals)
        return [] if getattr(self.strategy, "stop_reason", None) else self.start(n)


def _individual(values: Any) -> Mask | Vector:
    """Return floats as a vector, from which a real-valued strategy learns, and bits as a mask."""
    array = np.array(values)
    return array.view(Vector) if array.dtype.kind == "f" else Mask(array)
