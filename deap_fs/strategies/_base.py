"""The base class of the strategies, which converts between DEAP individuals and arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_fs._arrays import as_floats
from deap_fs._checks import check_integer
from deap_fs._fitness import exact_weighted_values, weighted_values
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
        self._rng = as_generator(seed)
        self.stop_reason: str | None = None

    @property
    def rng(self) -> np.random.Generator:
        """The generator. Without a seed, it is seeded from NumPy's global one on first use."""
        if self._rng is None:
            self._rng = np.random.default_rng(np.random.randint(2**32, size=4, dtype=np.uint32))
        return self._rng

    @property
    def checkpoint_state(self) -> tuple[str, ...]:
        """The attributes that a checkpoint stores: all, since a callback may tune any of them.

        Files hold them by name, so renaming one needs a migration in `deap_fs.storage`.
        """
        return tuple(vars(self))

    def generate(self, ind_init: Callable[[Any], Any]) -> list[Any]:
        """Sample a generation.

        Parameters
        ----------
        ind_init : callable
            A function that makes an individual from a sequence of numbers, such as a class from
            ``creator``, :class:`Vector` or :class:`Mask`.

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
            The evaluated individuals. The sequence is not reordered.
        key : callable, optional
            A function that returns the sampled point behind an individual. It is needed if
            ``ind_init`` decoded the point into something else.
        """
        if len(population) < self.mu:
            raise ValueError(
                f"update needs at least mu={self.mu} individuals, got {len(population)}: "
                "pass the whole generation."
            )
        exact = exact_weighted_values(population)
        values = weighted_values(population) if exact is None else exact
        if values.shape[1] > 1:
            order = nsga2_order(population)
        elif exact is None:
            order = _sorted_by_fitness(population, np.isnan(values[:, 0]))
        else:
            order = np.argsort(-values[:, 0], kind="stable")  # NaN sorts last
        best = [population[position] for position in order[: self.mu].tolist()]
        points = as_floats("population", best if key is None else list(map(key, best)))
        if points.shape != (self.mu, self.dim) or not np.isfinite(points).all():
            raise ValueError(
                f"Each individual of population must be {self.dim} finite numbers, as generate "
                "makes them."
            )
        values = values[order[: self.mu]]
        self._learn(points, values, by_values=exact is not None)
        if self.stop_reason is not None and not np.isfinite(values).all(axis=1).any():
            self.stop_reason = "failed"

    @abstractmethod
    def _sample(self) -> np.ndarray:
        """Return ``lambda_`` points, a row each, in an array that the caller may keep."""

    @abstractmethod
    def _learn(self, points: np.ndarray, values: np.ndarray, by_values: bool) -> None:
        """Update the model from rows of the best points and their weighted fitness, best first.

        If ``by_values`` is false, the fitness has custom comparisons: use only the order of rows.
        """


def as_generator(seed: Seed) -> np.random.Generator | None:
    """Return the generator that a seed stands for, or None without a seed."""
    if seed is None or isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(check_integer("seed", seed, minimum=0))


def _sorted_by_fitness(population: Sequence[Any], is_nan: np.ndarray) -> np.ndarray:
    """Return the positions, best first by the fitnesses' own ``<``, as in DEAP's strategies."""
    known = np.flatnonzero(~is_nan).tolist()
    known.sort(key=lambda position: population[position].fitness, reverse=True)
    return np.array([*known, *np.flatnonzero(is_nan)])
