"""Sampling and estimation of a normal distribution, shared by EMNA and AMaLGaM."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import as_floats
from deap_fs._checks import check_choice, check_integer, check_positive
from deap_fs.strategies._base import Seed, Strategy

COVARIANCES = ("isotropic", "diagonal", "full")
Bounds = tuple[ArrayLike | None, ArrayLike | None] | None

# Standard deviations stay between these two, so that their squares neither overflow nor vanish.
_WIDEST = 1e100
_NARROWEST = 1e-100
# The next three lie a little above the rounding error of float64, which is 2e-16.
_RIDGE = 1e-14  # times dim: the share added to each variance, so that Cholesky's method succeeds
_RESOLUTION = 1e-15  # a step below this share of a coordinate is lost in rounding
_FLAT = 1e-14  # fitnesses within this relative tolerance count as equal
# Equal fitnesses mean convergence only when sigma is below this share of its first value. A wider
# distribution may merely lie on a plateau.
_NARROW = 1e-3
# Points clipped to a bound have no spread, so a coordinate keeps at least this share of its
# variance, times the share of clipped points. A quarter halves sigma in each generation. Less would
# end a run sooner if the optimum is on the bound, and miss more optima that are close to it.
_KEPT_AT_A_BOUND = 0.25


class GaussianStrategy(Strategy):
    """A strategy whose model is a normal distribution, clipped to a box."""

    def __init__(
        self,
        centroid: ArrayLike,
        sigma: ArrayLike,
        mu: int,
        lambda_: int,
        covariance: str,
        bounds: Bounds,
        tol: float,
        seed: Seed,
    ) -> None:
        self.centroid = check_centroid(centroid)
        super().__init__(len(self.centroid), check_integer("mu", mu, minimum=2), lambda_, seed)
        self.initial_sigma = check_sigma(sigma, self.dim)
        self.covariance = check_choice("covariance", covariance, COVARIANCES)
        self.tol = check_positive("tol", tol)
        self.bounds = None if bounds is None else _check_bounds(bounds, self.centroid)
        self._reset(self.centroid)

    @property
    def sigma(self) -> float:
        """The standard deviation of the next samples, as a root mean square over coordinates."""
        return math.sqrt(self._variances.mean())

    @property
    def C(self) -> np.ndarray:
        """The covariance matrix of the next samples. Unlike CMA-ES's, it includes ``sigma``."""
        return self._model.copy() if self.covariance == "full" else np.diag(self._model)

    @property
    def _variances(self) -> np.ndarray:
        return self._model.diagonal() if self.covariance == "full" else self._model

    def _reset(self, centroid: np.ndarray) -> None:
        variances = np.full(self.dim, self.initial_sigma**2)
        self._move(centroid, np.diag(variances) if self.covariance == "full" else variances)

    def _move(self, centroid: np.ndarray, model: np.ndarray) -> None:
        """Set the mean and the covariance (a matrix if full, else its diagonal), and factor it."""
        self.centroid = self._clip(centroid)
        self._model = model
        if self.covariance == "full":
            # The ridge is proportional to each variance, so the variables' units don't matter.
            ridge = _RIDGE * self.dim * model.diagonal() + _NARROWEST**2
            self._root = np.linalg.cholesky(model + np.diag(ridge))
        else:
            self._root = np.maximum(np.sqrt(model), _NARROWEST)

    def _refit(self, points: np.ndarray, centroid: np.ndarray, model: np.ndarray) -> None:
        """Act as `_move`, but let no variance vanish just because the points were clipped."""
        if self.bounds is not None:
            least = _KEPT_AT_A_BOUND * self._variances * self._at_a_bound(points).mean(axis=0)
            if self.covariance == "full":
                np.fill_diagonal(model, np.maximum(model.diagonal(), least))
            else:
                model = np.maximum(model, self._pooled(least))
        self._move(centroid, model)

    def _at_a_bound(self, points: np.ndarray) -> np.ndarray:
        """Return a flag for each coordinate of each point that the box may have clipped."""
        low, high = (-np.inf, np.inf) if self.bounds is None else self.bounds
        return ((points == low) | (points == high)) & (low < high)

    def _estimate(self, deviations: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the maximum-likelihood covariance, from the points' deviations from a centre."""
        scaled = deviations * (self.mu**-0.5 if weights is None else np.sqrt(weights)[:, None])
        if self.covariance == "full":
            return scaled.T @ scaled
        return self._pooled(np.einsum("ij,ij->j", scaled, scaled))

    def _pooled(self, variances: np.ndarray) -> np.ndarray:
        """Average the variances if the model is isotropic, in the units of the first sigma."""
        if self.covariance == "diagonal":
            return variances
        units = self.initial_sigma / np.max(self.initial_sigma)
        return np.full(self.dim, (variances / units / units).mean() * units * units)

    def _draw(self) -> np.ndarray:
        """Return ``lambda_`` rows from the distribution, not yet clipped."""
        points = self.rng.standard_normal((self.lambda_, self.dim))
        if self.covariance == "full":
            points = points @ self._root.T
        else:
            points *= self._root
        points += self.centroid
        return points

    def _clip(self, points: np.ndarray) -> np.ndarray:
        return points if self.bounds is None else np.clip(points, *self.bounds)

    def _whiten(self, points: np.ndarray) -> np.ndarray:
        """Return the offsets of points from the centroid, in standard deviations."""
        offsets = points - self.centroid
        if self.covariance == "full":
            return np.linalg.solve(self._root, offsets.T).T
        return offsets / self._root

    def _is_narrower(self, share: float | np.ndarray) -> bool:
        """Say whether every standard deviation is below a share of the first sigma."""
        limit = share * self.initial_sigma + _RESOLUTION * np.abs(self.centroid)
        return bool((np.sqrt(self._variances) <= limit).all())

    def _is_settled(self, points: np.ndarray, values: np.ndarray) -> bool:
        """Say whether the distribution, or the selected fitnesses, have shrunk to a point."""
        if not self._is_narrower(max(_NARROW, self.tol)):
            return False
        if not are_close(values, _FLAT):
            return self._is_narrower(self.tol)
        # Points that were clipped to one place are equally fit, wherever the optimum is.
        return self._is_narrower(np.where(self._at_a_bound(points).all(axis=0), self.tol, np.inf))

    def _has_diverged(self) -> bool:
        return bool(self._variances.max() > _WIDEST**2)


def are_close(values: np.ndarray, tolerance: float) -> bool:
    """Say whether all rows of fitness values agree to within a relative tolerance."""
    return bool(np.isclose(values, values[0], rtol=tolerance, atol=0).all())


def check_centroid(centroid: ArrayLike, name: str = "centroid") -> np.ndarray:
    """Return a copy of ``centroid`` as floats, if it is one finite point."""
    point = as_floats(name, centroid)
    if point.ndim != 1 or not point.size or not np.isfinite(point).all():
        raise ValueError(
            f"{name} must be a flat sequence of finite numbers, one for each dimension, "
            f"such as [5.0] * 10; got {centroid!r}."
        )
    return point


def check_sigma(sigma: Any, dim: int) -> float | np.ndarray:
    """Return ``sigma`` as a float, or as a new array with a float for each dimension."""
    checked = check_positive("sigma", sigma) if np.isscalar(sigma) else as_floats("sigma", sigma)
    if np.shape(checked) not in ((), (dim,)):
        raise ValueError(f"sigma must be one number, or {dim} of them; got {sigma!r}.")
    if not np.all((checked >= _NARROWEST) & (checked <= _WIDEST)):
        raise ValueError(
            f"sigma must lie from {_NARROWEST} to {_WIDEST}, got {sigma!r}: "
            "pass the distance to search over, or rescale the variables."
        )
    return checked


def restart_point(
    rng: np.random.Generator, centroid: np.ndarray, sigma: Any, bounds: np.ndarray | None
) -> np.ndarray:
    """Draw each coordinate uniformly if it has both bounds, and otherwise near the centroid."""
    point = rng.normal(centroid, sigma)
    if bounds is not None:
        boxed = np.isfinite(bounds).all(axis=0)
        point[boxed] = rng.uniform(*bounds[:, boxed])
    return point


def _check_bounds(bounds: Any, start: np.ndarray) -> np.ndarray:
    """Return the lower bounds and the upper bounds as two rows."""
    dim = len(start)
    remedy = "For a (low, high) pair for each dimension, pass bounds=tuple(zip(*pairs))."
    try:
        low, high = (
            np.broadcast_to(_side(side, open_end), dim)
            for side, open_end in zip(bounds, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (low, high), each None, a number or {dim} of them; got {bounds!r}. "
            f"{remedy}"
        ) from None
    if not ((low <= high) & (low < np.inf) & (high > -np.inf)).all():
        raise ValueError(
            f"bounds must be (low, high) with low <= high in each dimension; got {bounds!r}. "
            f"{remedy}"
        )
    could_be_pairs = all(np.shape(side) == (2,) for side in bounds)
    if could_be_pairs and ((start < low) | (start > high)).any():
        first, second = (tuple(np.asarray(side).tolist()) for side in bounds)
        warnings.warn(
            f"bounds is read as low={first} and high={second}, and the centroid lies outside that "
            f"box. If you meant the range {first} for the first coordinate and {second} for the "
            f"second, pass bounds={tuple(zip(first, second))}.",
            stacklevel=4,
        )
    return np.array([low, high])


def _side(side: Any, open_end: float) -> np.ndarray:
    return np.array([open_end if each is None else each for each in np.atleast_1d(side)], float)
