"""A strategy that restarts another, and keeps its samples within the bounds and the budget."""

import inspect
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from deap_fs.optimize._box import reflect
from deap_fs.strategies import IncrementalAMaLGaM, Vector, as_individuals, restart_point

# A start has converged when its recent values agree to this relative tolerance, or its recent
# points to this share of sigma. Both lie a little above the rounding error.
_SAME_VALUES = 1e-14
_SAME_POINTS = 1e-12
# A start is given up when its recent values span less than this share of its distance from the best
# value so far. A larger share would free more of the budget, and end more slow winners.
_HOPELESS = 0.01


class Restarts:
    """Runs a strategy again and again, each time with twice the population, as IPOP-CMA-ES does.

    The first generation is ``x0`` alone. The arguments are those of `minimize`, already checked.
    """

    def __init__(
        self,
        strategy: Any,
        x0: np.ndarray,
        sigma: float | np.ndarray,
        box: np.ndarray | None,
        *,
        lambda_: int | None,
        max_evals: int,
        max_restarts: int,
        target: float,
        rng: np.random.Generator | None,
    ) -> None:
        self.x0, self.sigma, self.box, self.rng = x0, sigma, box, rng
        self.max_evals, self.max_restarts, self.target = max_evals, max_restarts, target
        self.best_point, self.best_value = x0, math.nan
        self.n_evals = self.n_generations = self.restarts = 0
        self.has_converged = False
        self.stop_reason: str | None = None
        self.samples: list[Any] = []
        # A strategy of the user's may take only one sigma, so it searches rescaled variables.
        self.units: Any = 1.0
        self.needs_global_seed = strategy is not None and rng is not None
        self.make: Callable[..., Any]
        if strategy is None:
            bounds = None if box is None else tuple(box)
            self.make = partial(IncrementalAMaLGaM, bounds=bounds, seed=rng)
        elif is_ready(strategy):
            self.strategy, self.max_restarts = strategy, 0
            self.history: list[tuple[float, float, np.ndarray]] = []
            return
        else:
            self.make, self.units = strategy, sigma / np.max(sigma)
            self.sigma = float(np.max(sigma))
            if "max_restarts" in inspect.signature(strategy).parameters:
                self.make = partial(strategy, max_restarts=0)  # Its own would go uncounted.
        self._start(x0, lambda_)

    def generate(self) -> list[Any]:
        """Return the next points to evaluate."""
        if not self.n_evals:
            return [Vector(self.x0)]
        while self.stop_reason is None:
            with self._seeded(), np.errstate(all="ignore"):
                self.samples = list(self.strategy.generate(Vector))
            points = np.array(self.samples)
            if points.shape[1:] != self.x0.shape:
                raise ValueError(
                    f"strategy sampled an array of shape {points.shape}, but x0 has "
                    f"{len(self.x0)} variables: make the strategy from x0."
                )
            if np.isfinite(points).all():
                affordable = points[: self.max_evals - self.n_evals]
                return as_individuals(reflect(affordable * self.units, self.box), Vector)
            self._restart("diverged")
        return []

    def update(self, population: Sequence[Any]) -> None:
        """Note the best point, teach the strategy, and restart it if it has stopped or stalled."""
        values = -np.array([each.fitness.wvalues[0] for each in population])
        order = values.argsort(kind="stable")  # NaN sorts last
        lowest = float(values[order[0]])
        if not (math.isnan(lowest) or lowest >= self.best_value):
            self.best_point, self.best_value = np.array(population[order[0]]), lowest
        self.n_evals += len(population)
        self.n_generations += bool(self.samples)
        if self.best_value <= self.target:
            self.stop_reason = "target"
        elif len(population) == len(self.samples):  # A strategy needs a whole generation.
            values[np.isnan(values)] = np.inf  # DEAP's strategies can't sort NaN.
            # An elite may stay the same for long, so a good ordinary sample is watched as well.
            good = order[len(order) // 3]
            self.history.append((values[order[0]], values[good], np.array(population[good])))
            if reason := self._teach(values) or self._stall():
                self._restart(reason)

    def _teach(self, values: np.ndarray) -> str | None:
        """Update the strategy, and return its reason to stop, if any."""
        for sample, value in zip(self.samples, values.tolist()):
            sample.fitness.wvalues = (-value,)
        try:
            # A covariance that breaks down is no cause for a warning, as a restart follows.
            with self._seeded(), np.errstate(all="ignore"):
                self.strategy.update(list(self.samples))
        except np.linalg.LinAlgError:  # This is how the strategies of deap.cma end.
            return "collapsed"
        return getattr(self.strategy, "stop_reason", None)

    def _stall(self) -> str | None:
        """Return why the recent generations show that this start is over, if they do."""
        window = 10 + 30 * len(self.x0) // len(self.samples)  # as in CMA-ES
        del self.history[:-window]
        if len(self.history) < window:
            return None
        best, good, points = zip(*self.history)
        low, high = float(min(best)), float(max(good))
        if low == math.inf:
            return "failed"
        if high - low <= _SAME_VALUES * abs(low):
            return "converged"
        if (np.ptp(points, axis=0) <= _SAME_POINTS * self.sigma * self.units).all():
            return "converged"
        return "given up" if high - low < _HOPELESS * (low - self.best_value) else None

    def _restart(self, reason: str) -> None:
        self.has_converged |= reason == "converged"
        if self.restarts == self.max_restarts:
            self.stop_reason = "max_restarts"
            return
        self.restarts += 1
        rng: Any = self.rng or np.random
        point = reflect(restart_point(rng, self.x0, self.sigma * self.units, self.box), self.box)
        self._start(point, 2 * len(self.samples) if _takes_lambda(self.make) else None)

    def _start(self, point: np.ndarray, lambda_: int | None) -> None:
        # A (1 + λ) strategy needs a parent with a fitness. Any sample will replace this one.
        centroid = Vector(point / self.units)
        centroid.fitness.values = (math.inf,)
        size = {} if lambda_ is None else {"lambda_": lambda_}
        with self._seeded():
            self.strategy, self.history = self.make(centroid, self.sigma, **size), []

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed the global generators, from which DEAP's strategies draw, and restore them after."""
        if self.rng is None or not self.needs_global_seed:
            yield
            return
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        random.seed(seed := int(self.rng.integers(2**32)))
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def is_ready(strategy: Any) -> bool:
    """Say whether this is a strategy, as opposed to something that makes one."""
    return hasattr(strategy, "generate") and not isinstance(strategy, type)


def _takes_lambda(make: Callable[..., Any]) -> bool:
    try:
        inspect.signature(make).bind(None, None, lambda_=None)
    except TypeError:
        return False
    return True
