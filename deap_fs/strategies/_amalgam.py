"""AMaLGaM: EMNA with variance scaling, an anticipated mean shift and restarts."""

import math

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._checks import check_integer
from deap_fs.strategies._base import Seed
from deap_fs.strategies._gaussian import Bounds, GaussianStrategy, check_centroid, restart_point

# These four are the published settings of AMaLGaM.
_SELECTED_SHARE = 0.35  # of each generation, to which the distribution is fitted
_SHRINK = 0.9  # the multiplier is multiplied by this to narrow, and divided by it to widen
_PATIENCE = 25  # plus dim: generations without improvement before the multiplier may fall below 1
_SMALLEST_MULTIPLIER = 1e-10  # below this, the run has converged

# A full covariance follows rotated valleys, but at this many dimensions it already needs 3,000
# samples in each generation.
_LARGEST_FULL_DEFAULT = 100


class AMaLGaM(GaussianStrategy):
    """The adapted maximum-likelihood Gaussian model: an EMNA that does not stall on slopes.

    It keeps the best point, widens the fitted distribution while improvements lie far from the
    mean, and moves some samples further along the mean's last step. When a run has converged it
    restarts with twice the population, so read the result from a ``HallOfFame``.

    Parameters
    ----------
    centroid : sequence of float
        The first mean. A restart draws its mean uniformly within ``bounds`` or, where a
        coordinate has no finite bounds, from the first distribution.
    sigma : float or sequence of float
        The standard deviation of every coordinate, or of each, at each start.
    lambda_ : int, optional
        Individuals per generation at first, at least 6; the best 35% are fitted. The default is
        ``17 + 3 * dim**1.5`` for a full covariance and ``10 * sqrt(dim)`` otherwise.
    covariance : {"isotropic", "diagonal", "full"}, optional
        The default is full up to 100 dimensions, and diagonal above.
    max_restarts : int
        How often to restart before ``stop_reason`` becomes ``"converged"``.
    bounds, tol, seed
        As for :class:`EMNA`.

    Attributes
    ----------
    centroid, dim, mu, lambda_, stop_reason
        As for :class:`EMNA`.
    multiplier : float
        The factor on the fitted covariance. ``sigma`` and ``C`` include it.
    restarts : int
        The restarts so far.

    References
    ----------
    P. A. N. Bosman, J. Grahl and D. Thierens (2013). Benchmarking parameter-free AMaLGaM on
    functions with and without noise. Evolutionary Computation 21(3).

    Examples
    --------
    >>> from deap import base, benchmarks, tools
    >>> from deap_fs import AMaLGaM, Vector, eaGenerateUpdate
    >>> strategy = AMaLGaM([10.0] * 5, sigma=1.0, seed=0)
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("evaluate", benchmarks.sphere)
    >>> toolbox.register("generate", strategy.generate, Vector)
    >>> toolbox.register("update", strategy.update)
    >>> best = tools.HallOfFame(1)
    >>> population, logbook = eaGenerateUpdate(toolbox, 100, best, verbose=False)
    >>> best[0].fitness.values[0] < 1e-8
    True
    """

    def __init__(
        self,
        centroid: ArrayLike,
        sigma: ArrayLike,
        *,
        lambda_: int | None = None,
        covariance: str | None = None,
        max_restarts: int = 6,
        bounds: Bounds = None,
        tol: float = 1e-12,
        seed: Seed = None,
    ) -> None:
        dim = len(check_centroid(centroid))
        if covariance is None:
            covariance = "full" if dim <= _LARGEST_FULL_DEFAULT else "diagonal"
        if lambda_ is None:
            lambda_ = int(17 + 3 * dim**1.5 if covariance == "full" else 10 * math.sqrt(dim))
        mu = int(_SELECTED_SHARE * check_integer("lambda_", lambda_, minimum=6))
        super().__init__(centroid, sigma, mu, lambda_, covariance, bounds, tol, seed)
        self.max_restarts = check_integer("max_restarts", max_restarts, minimum=0)
        self.restarts = 0
        self.initial_centroid = self.centroid.copy()

    def _reset(self, centroid: np.ndarray) -> None:
        super()._reset(centroid)
        self.multiplier = 1.0
        self._stalls = 0
        self._step = np.zeros(self.dim)
        self._elite: np.ndarray | None = None
        self._elite_values: np.ndarray | None = None

    def _sample(self) -> np.ndarray:
        points = self._draw()
        if self._elite is not None:
            # The best point is evaluated again, so that a lucky noisy value does not last.
            points[0] = self._elite
            # The anticipated mean shift moves some samples further along the mean's last step.
            points[1 : 1 + self.mu // 2] += 2 * self.multiplier * self._step
        return self._clip(points)

    def _learn(self, points: np.ndarray, values: np.ndarray, by_values: bool) -> None:
        if self.stop_reason is not None:  # DEAP's loop does not stop, so keep the last model.
            return
        mean, step = points.mean(axis=0), self._step
        if self._elite_values is not None:
            if by_values:
                is_better = (values > self._elite_values).any(axis=1)
            else:  # The elite was evaluated again, so whatever ranks before it is better.
                is_better = (points == self._elite).all(axis=1).cumsum() == 0
            self._adapt_multiplier(points[is_better])
            if self.multiplier < 1:
                mean = points[0].copy()
            step = mean - self.centroid
        self._elite, self._elite_values = points[0].copy(), values[0].copy()
        self._step, fitted = self._smooth(step, self._estimate(points - mean))
        self._refit(points, mean, self.multiplier * fitted)

        if self._has_diverged():
            self.stop_reason = "diverged"
        elif self.multiplier < _SMALLEST_MULTIPLIER or self._is_settled(points, values):
            if self.restarts < self.max_restarts:
                self._restart()
            else:
                self.stop_reason = "converged"

    def _smooth(self, step: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the step and the covariance to sample with, given those of this generation."""
        return step, fitted

    def _adapt_multiplier(self, improvements: np.ndarray) -> None:
        """Raise the multiplier if the improvements lie far from the mean, and lower it if none."""
        if len(improvements):
            is_far = np.abs(self._whiten(improvements.mean(axis=0))).max() > 1
            self._stalls = 0
            self.multiplier = max(self.multiplier, 1.0) / (_SHRINK if is_far else 1.0)
            return
        if self.multiplier <= 1:
            self._stalls += 1
        self.multiplier *= _SHRINK
        if self._stalls < _PATIENCE + self.dim:
            self.multiplier = max(self.multiplier, 1.0)

    def _restart(self) -> None:
        centroid = restart_point(self.rng, self.initial_centroid, self.initial_sigma, self.bounds)
        self.restarts += 1
        self.lambda_ *= 2
        self.mu = int(_SELECTED_SHARE * self.lambda_)
        self._reset(centroid)
