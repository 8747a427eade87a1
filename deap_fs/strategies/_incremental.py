"""The strategy behind `minimize`: incremental AMaLGaM, with steps from a fitted quadratic."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_fs.strategies._amalgam import AMaLGaM
from deap_fs.strategies._quadratic import n_coefficients, quadratic_steps

# With the default population, the covariance forgets at the rate _LEARNING / dim, and at most
# _FASTEST. The published rate is 4.9 / dim. A lower one is slower, and ends in fewer local minima.
# Selecting less than the published 35% wins back some speed. All three were tuned on BBOB.
_LEARNING = 3.5
_FASTEST = 0.25
_SELECTED_SHARE = 0.3
# Points for each coefficient of the quadratic. More would smooth better, but reach further back.
_POINTS_PER_COEFFICIENT = 1.5
# Above this many dimensions the covariance is diagonal, and there is no quadratic. A full one would
# be learnt too slowly, and the fit, which here adds 0.1 ms to each evaluation, grows as dim**4.
_LARGEST_FULL = 50


class IncrementalAMaLGaM(AMaLGaM):
    """AMaLGaM whose covariance and mean shift are running averages, so a small population will do.

    From time to time it fits a quadratic to the recent points, and puts two samples on the way to
    its minimum. The fitness must be a single number, and restarts are left to the caller.
    """

    def __init__(
        self, centroid: np.ndarray, sigma: Any, *, lambda_: int | None = None, **options: Any
    ) -> None:
        if lambda_ is None:
            lambda_ = _default_lambda(len(centroid))
        covariance = "full" if len(centroid) <= _LARGEST_FULL else "diagonal"
        super().__init__(
            centroid, sigma, lambda_=lambda_, covariance=covariance, max_restarts=0, **options
        )
        self.mu = max(2, int(_SELECTED_SHARE * self.lambda_))

    def _reset(self, centroid: np.ndarray) -> None:
        super()._reset(centroid)
        self._average = self._model.copy()
        self._recent = np.empty((0, self.dim + 1))  # each row is a point, and then its cost
        self._n_new = 0
        self._guesses = np.empty((0, self.dim))

    def _smooth(self, step: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.covariance == "full":  # A diagonal has few parameters, and needs no memory.
            # The memory holds a fixed number of samples, so a large population needs none.
            rate = min(_LEARNING / self.dim, _FASTEST) * self.lambda_ / _default_lambda(self.dim)
            fitted = fitted + math.exp(-rate) * (self._average - fitted)
            self._average = fitted
        kept = math.exp(-1.2 * self.mu**0.31 / self.dim**0.5)  # the published rate
        return step + kept * (self._step - step), fitted

    def _sample(self) -> np.ndarray:
        points = super()._sample()
        points[len(points) - len(self._guesses) :] = self._guesses
        return points

    def update(self, population: Sequence[Any], *, key: Callable[[Any], Any] | None = None) -> None:
        super().update(population, key=key)
        has_helped = (self._guesses == self._elite).all(axis=1).any()
        self._guesses = self._guesses[:0]
        if self.covariance != "full":
            return
        new = population[1:]  # The first is the elite, which is not new.
        rows = np.column_stack([np.array(new), [-each.fitness.wvalues[0] for each in new]])
        rows = rows[np.isfinite(rows[:, -1])]
        needed = int(_POINTS_PER_COEFFICIENT * n_coefficients(self.dim)) + 5
        self._recent = np.vstack([self._recent, rows])[-max(needed, len(rows)) :]
        self._n_new += len(rows)
        # A fit takes long, so one that did not find the best point waits for all new points.
        if has_helped or self._n_new >= needed:
            self._n_new = 0
            steps = quadratic_steps(self._whiten(self._recent[:, :-1]), self._recent[:, -1])
            if steps is not None:
                self._guesses = self._clip(self.centroid + steps @ self._root.T)


def _default_lambda(dim: int) -> int:
    return int(10 * math.sqrt(dim))
