"""EMNA, the estimation of multivariate normal algorithm."""

import math

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._checks import check_choice, check_integer
from deap_fs.strategies._base import Seed
from deap_fs.strategies._gaussian import Bounds, GaussianStrategy, are_close, check_centroid

# The evolution path is a running sum of the mean's steps, as in CMA-ES. At this rate it covers
# about five generations. A lower rate would be less noisy, and slower to notice a change.
_PATH_RATE = 0.2
# A run on a slope has collapsed when sigma is below this share of its first value, and the selected
# fitnesses agree to this relative tolerance. A smaller value only reports the collapse later.
_STALLED = 1e-6


class EMNA(GaussianStrategy):
    """The estimation of multivariate normal algorithm.

    It samples a normal distribution, and then fits the distribution to the best samples. The
    default is the textbook isotropic update: the centroid moves to the mean of the best ``mu``
    points, and ``sigma**2`` becomes their summed squared distance from that mean, over ``mu *
    dim``. That form travels only a few ``sigma`` before it collapses. If the optimum may be further
    away, pass ``variance_about="old_mean"`` or use :class:`AMaLGaM`.

    Parameters
    ----------
    centroid : sequence of float
        The first mean. It is moved to the nearest point within ``bounds``.
    sigma : float or sequence of float
        The first standard deviation of every coordinate, or of each. An isotropic model keeps
        their ratios.
    mu : int, optional
        How many of the best individuals are fitted, from 2 to ``lambda_``; a quarter by default.
        With several objectives they are the first in NSGA-II's order. A NaN fitness ranks last.
    lambda_ : int, optional
        Individuals per generation. The default is ``4 * mu``, or else ``200 * sqrt(dim)``.
    covariance : {"isotropic", "diagonal", "full"}
        Fit one variance, one for each coordinate, or the whole matrix.
    variance_about : {"new_mean", "old_mean"}
        The point about which the variance is measured. The old mean adds the step just taken, so
        that the distribution grows on a slope if ``mu`` is under half of ``lambda_``.
    reweight : bool
        Weight the selected points by the inverse of their sampling density (Teytaud and
        Teytaud, 2009). Use it in few dimensions: in many, a point or two take all weight.
    bounds : (low, high), optional
        Each a number, or a number for each dimension. None leaves a side open. Samples are clipped
        to this box.
    tol : float
        Stop when every standard deviation is below ``tol`` times the first ``sigma``.
    seed : int or numpy.random.Generator, optional
        Without one, the strategy follows :func:`numpy.random.seed`.

    Attributes
    ----------
    centroid : numpy.ndarray
        The current mean.
    dim, mu, lambda_ : int
        The sizes.
    stop_reason : {None, "converged", "collapsed", "diverged", "failed"}
        ``"converged"``: the distribution shrank around a point that selection no longer moves.
        ``"collapsed"``: it shrank while selection still pushed one way, so that better points
        lie beyond its reach. ``"diverged"``: it grew without limit. ``"failed"``: it ended in
        one of these ways, but none of the last selected individuals had a finite fitness.

    References
    ----------
    P. Larrañaga and J. A. Lozano, editors (2002). Estimation of Distribution Algorithms: A New Tool
    for Evolutionary Computation. Kluwer.

    F. Teytaud and O. Teytaud (2009). Why one must use reweighting in estimation of distribution
    algorithms. Genetic and Evolutionary Computation Conference (GECCO 2009).

    Examples
    --------
    >>> from deap import base, benchmarks
    >>> from deap_fs import EMNA, Vector, eaGenerateUpdate
    >>> strategy = EMNA([10.0] * 5, sigma=1.0, mu=25, lambda_=100, seed=0)
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("evaluate", benchmarks.sphere)
    >>> toolbox.register("generate", strategy.generate, Vector)
    >>> toolbox.register("update", strategy.update)
    >>> population, logbook = eaGenerateUpdate(toolbox, ngen=500, verbose=False)
    >>> logbook.stop_reason
    'collapsed'
    """

    def __init__(
        self,
        centroid: ArrayLike,
        sigma: ArrayLike,
        mu: int | None = None,
        lambda_: int | None = None,
        *,
        covariance: str = "isotropic",
        variance_about: str = "new_mean",
        reweight: bool = False,
        bounds: Bounds = None,
        tol: float = 1e-14,
        seed: Seed = None,
    ) -> None:
        if lambda_ is None:  # The default is close to DEAP's example, 1,000 at 30 dimensions.
            dim = len(check_centroid(centroid))
            lambda_ = int(200 * math.sqrt(dim)) if mu is None else 4 * check_integer("mu", mu, 2)
        if mu is None:
            mu = max(2, check_integer("lambda_", lambda_, minimum=2) // 4)
        super().__init__(centroid, sigma, mu, lambda_, covariance, bounds, tol, seed)
        self.variance_about = check_choice(
            "variance_about", variance_about, ("new_mean", "old_mean")
        )
        self.reweight = bool(reweight)
        self._path = np.zeros(self.dim)

    def _sample(self) -> np.ndarray:
        return self._clip(self._draw())

    def _learn(self, points: np.ndarray, values: np.ndarray, by_values: bool) -> None:
        if self.stop_reason == "diverged":  # DEAP's loop goes on, and needs finite samples
            return
        mean = points.mean(axis=0)
        self._extend_path(mean)
        weights = None
        if self.reweight:
            weights = self._inverse_densities(points)
            mean = weights @ points
        centre = self.centroid if self.variance_about == "old_mean" else mean
        self._refit(points, mean, self._estimate(points - centre, weights))
        self.stop_reason = self._diagnose(points, values)

    def _inverse_densities(self, points: np.ndarray) -> np.ndarray:
        logarithms = 0.5 * np.square(self._whiten(points)).sum(axis=1)
        weights = np.exp(logarithms - logarithms.max())
        return weights / weights.sum()

    def _extend_path(self, mean: np.ndarray) -> None:
        """Add a step to the evolution path, which is standard normal under random selection."""
        gain = math.sqrt(_PATH_RATE * (2 - _PATH_RATE) * self.mu)
        self._path = (1 - _PATH_RATE) * self._path + gain * self._whiten(mean)
        if self.bounds is not None:  # Pushing against a bound does not count as a slope.
            reach = np.sqrt(self._variances)
            self._path[np.isclose(self.bounds, mean, rtol=1e-14, atol=reach).any(axis=0)] = 0

    def _diagnose(self, points: np.ndarray, values: np.ndarray) -> str | None:
        """Return the reason to stop, if any. A long evolution path shows that there is a slope."""
        if self._has_diverged():
            return "diverged"
        # The squared length is about dim at an optimum, and about 14 mu on a linear slope.
        on_slope = self._path @ self._path > 2 * self.dim + max(2 * self.mu, 20)
        if self._is_settled(points, values):
            return "collapsed" if on_slope else "converged"
        if on_slope and self._is_narrower(_STALLED) and are_close(values, _STALLED):
            return "collapsed"
        return None
