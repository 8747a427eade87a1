"""What all strategies share: sizes, a generator, and the way in and out of DEAP individuals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._checks import check_integer
from deap_fs._fitness import weighted_values
from deap_fs.operators import nsga2_order
from deap_fs.strategies._population import as_individuals

Seed = int | np.random.Generator | None


class Strategy(ABC):
    """Sample ``lambda_`` points from a model, and fit the model to the best ``mu``."""

    def __init__(self, dim: int, mu: int, lambda_: int, seed: Seed) -> None:
        self.dim = dim
        self.mu = check_integer("mu", mu)
        self.lambda_ = check_integer("lambda_", lambda_)
        if self.mu > self.lambda_:
            raise ValueError(
                f"mu={mu} is more than lambda_={lambda_}, but the mu best are picked among "
                "lambda_ individuals: lower mu, to a quarter of lambda_ for example."
            )
        if seed is not None and not isinstance(seed, np.random.Generator):
            seed = np.random.default_rng(check_integer("seed", seed, minimum=0))
        self._rng = seed
        self.stop_reason: str | None = None

    @property
    def rng(self) -> np.random.Generator:
        """The generator. Without a seed, NumPy's global stream seeds it when it is first used."""
        if self._rng is None:
            self._rng = np.random.default_rng(np.random.randint(2**32, size=4, dtype=np.uint32))
        return self._rng

    def generate(self, ind_init: Callable[[Any], Any]) -> list[Any]:
        """Sample a generation.

        Parameters
        ----------
        ind_init : callable
            Makes an individual from a sequence of numbers: a class from ``creator``,
            :class:`Vector` or :class:`Mask`.

        Returns
        -------
        list
            ``lambda_`` new individuals.
        """
        return as_individuals(self._sample(), ind_init)

    def update(self, population: Sequence[Any], *, key: Callable[[Any], Any] | None = None) -> None:
        """Fit the model to the best ``mu`` individuals, and set ``stop_reason``.

        Parameters
        ----------
        population : sequence
            Evaluated individuals. It is left as it is.
        key : callable, optional
            Returns the sampled point behind an individual, if ``ind_init`` decoded it into
            something else.
        """
        if len(population) < self.mu:
            raise ValueError(
                f"update needs at least mu={self.mu} individuals, got {len(population)}: "
                "pass the whole generation."
            )
        values = weighted_values(population)
        if values.shape[1] == 1:
            order = np.argsort(-values[:, 0], kind="stable")  # NaN sorts last
        else:
            order = nsga2_order(population)
        best = [population[position] for position in order[: self.mu].tolist()]
        points = as_floats("population", best if key is None else list(map(key, best)))
        if points.shape != (self.mu, self.dim) or not np.isfinite(points).all():
            raise ValueError(
                f"Each individual of population must be {self.dim} finite numbers, as generate "
                "makes them."
            )
        self._learn(points, values[order[: self.mu]])

    @abstractmethod
    def _sample(self) -> np.ndarray:
        """Return ``lambda_`` points, a row each, in an array that the caller may keep."""

    @abstractmethod
    def _learn(self, points: np.ndarray, values: np.ndarray) -> None:
        """Learn from the best points and their weighted fitness values, a row each, best first."""


def as_floats(name: str, value: ArrayLike) -> np.ndarray:
    """Return a copy of an argument as an array of floats."""
    try:
        return np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in rows of one length.") from error
