"""Steps towards the minimum of a quadratic that is fitted to evaluated points."""

import math

import numpy as np

from deap_fs._runtime.thread_limits import single_threaded

# The quadratic is trusted this many times as far as a typical sample lies from the mean.
_REACH = 3
# The share added to the diagonal of the normal equations, which clipped points make singular.
_RIDGE = 1e-12


def n_coefficients(dim: int) -> int:
    """Return the number of coefficients of a quadratic in ``dim`` variables."""
    return (dim + 1) * (dim + 2) // 2


@np.errstate(all="ignore")
def quadratic_steps(points: np.ndarray, costs: np.ndarray) -> np.ndarray | None:
    """Return a bold and a cautious step from the origin, or None if the points give no quadratic.

    The points are rows, in standard deviations from the mean.
    """
    from scipy.linalg import blas, lapack  # Only this strategy needs them, and they import slowly.

    dim = points.shape[1]
    padded = np.vstack([np.ones(len(points)), points.T])
    # Each point is weighted by its inverse squared distance, so that the nearest decide.
    weights = 1 / np.square(padded).sum(axis=0)
    first, second = np.tri(dim + 1, dtype=bool).nonzero()
    terms = (padded * weights)[first]
    terms *= padded[second]
    costs = (costs - costs.min()) / np.ptp(costs)
    # More threads gain nothing at these sizes, and keep their cores busy between fits.
    with single_threaded():
        gram = blas.dsyrk(1.0, terms.T, trans=True)
        np.fill_diagonal(gram, gram.diagonal() * (1 + _RIDGE) + _RIDGE**2)
        products = terms @ (costs * weights)
        _, coefficients, has_failed = lapack.dposv(gram, products, overwrite_a=True)
    if has_failed or not np.isfinite(coefficients).all():
        return None
    form = np.zeros((dim + 1, dim + 1))
    form[first, second] = coefficients
    form += form.T
    curvatures, axes = np.linalg.eigh(form[1:, 1:])
    slopes, reach = form[0, 1:] @ axes, _REACH * math.sqrt(dim)
    # Damping keeps a step within reach, and makes it go downhill where there is no minimum.
    damped = slopes / (np.abs(curvatures) + np.linalg.norm(slopes) / reach)
    newton = slopes / np.abs(curvatures)
    cautious = newton * min(0.5, reach / np.linalg.norm(newton))
    steps = -np.array([newton if curvatures[0] > 0 else damped, cautious]) @ axes.T
    return steps if np.isfinite(steps).all() else None
