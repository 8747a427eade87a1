"""Sampling and estimation of a normal distribution, shared by EMNA and AMaLGaM."""

import math

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import as_floats
from deap_fs._checks import check_choice, check_integer, check_positive
from deap_fs.strategies._base import Seed, Strategy

COVARIANCES = ("isotropic", "diagonal", "full")
Bounds = tuple[ArrayLike, ArrayLike] | None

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


class GaussianStrategy(Strategy):
    """A strategy whose model is a normal distribution, clipped to a box."""

    def __init__(
        self,
        centroid: ArrayLike,
        sigma: float,
        mu: int,
        lambda_: int,
        covariance: str,
        bounds: Bounds,
        tol: float,
        seed: Seed,
    ) -> None:
        self.centroid = check_centroid(centroid)
        super().__init__(len(self.centroid), check_integer("mu", mu, minimum=2), lambda_, seed)
        self.initial_sigma = check_positive("sigma", sigma)
        if not _NARROWEST <= self.initial_sigma <= _WIDEST:
            raise ValueError(
                f"sigma must lie from {_NARROWEST} to {_WIDEST}, got {sigma!r}: "
                "rescale the variables."
            )
        self.covariance = check_choice("covariance", covariance, COVARIANCES)
        self.tol = check_positive("tol", tol)
        self.bounds = None if bounds is None else _check_bounds(bounds, self.dim)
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

    def _estimate(self, deviations: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the maximum-likelihood covariance, from the points' deviations from a centre."""
        scaled = deviations * (self.mu**-0.5 if weights is None else np.sqrt(weights)[:, None])
        if self.covariance == "full":
            return scaled.T @ scaled
        variances = np.einsum("ij,ij->j", scaled, scaled)
        return variances if self.covariance == "diagonal" else np.full(self.dim, variances.mean())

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

    def _is_narrower(self, share: float) -> bool:
        """Tell whether every standard deviation is below a share of the first sigma."""
        limit = share * self.initial_sigma + _RESOLUTION * np.abs(self.centroid)
        return bool((np.sqrt(self._variances) <= limit).all())

    def _is_settled(self, values: np.ndarray) -> bool:
        """Tell whether the distribution, or the selected fitnesses, have shrunk to a point."""
        return self._is_narrower(max(_NARROW, self.tol)) and (
            self._is_narrower(self.tol) or are_level(values, _FLAT)
        )

    def _has_diverged(self) -> bool:
        return bool(self._variances.max() > _WIDEST**2)


def are_level(values: np.ndarray, share: float) -> bool:
    """Tell whether all rows of fitness values agree to within a share of their size."""
    return bool(np.isclose(values, values[0], rtol=share, atol=0).all())


def check_centroid(centroid: ArrayLike) -> np.ndarray:
    """Return a copy of ``centroid`` as floats, if it is one finite point."""
    point = as_floats("centroid", centroid)
    if point.ndim != 1 or not point.size or not np.isfinite(point).all():
        raise ValueError(
            "centroid must be a flat sequence of finite numbers, one for each dimension, "
            f"such as [5.0] * 10; got {centroid!r}."
        )
    return point


def _check_bounds(bounds: tuple[ArrayLike, ArrayLike], dim: int) -> np.ndarray:
    """Return the lower bounds and the upper bounds as two rows."""
    try:
        low, high = (np.broadcast_to(np.asarray(side, dtype=float), dim) for side in bounds)
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (low, high), each a number or {dim} numbers; got {bounds!r}."
        ) from None
    if not ((low <= high) & (low < np.inf) & (high > -np.inf)).all():
        raise ValueError(
            f"bounds must be (low, high) with low <= high in each dimension; got {bounds!r}."
        )
    return np.array([low, high])
