"""Indicators based on nearest distances: GD, IGD, their plus forms, and spacing."""

import math

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._checks import check_positive
from deap_fs.indicators._inputs import Maximise, Points, read_sets
from deap_fs.indicators._kernels import nearest, neighbour_distances, norm_per_point
from deap_fs.indicators._scaling import read_pair, rescale


class DistanceOverflowError(ValueError):
    """A distance is too large for a float."""


def gd(
    front: Points,
    reference: Points,
    *,
    p: float = 1.0,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return the generational distance: how far the front's points lie from the reference set.

    GD rewards closeness alone, so a front of one point that lies on the reference set has a GD of
    0.

    Parameters
    ----------
    front : archive, individuals, Result or array
        The points to measure. Every member counts, even if it is dominated.
    reference : archive, individuals, Result or array
        The points to measure against, usually the best known front.
    p : float, default 1
        The n nearest distances are combined as ``sum(d**p) ** (1 / p) / n``. The default gives
        their mean, as in pymoo. PlatEMO's GD is ``p=2``.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.
    ideal, nadir : array-like, optional
        If given, the objectives are first scaled between these two points, as in :func:`normalise`.

    Returns
    -------
    float
        The distance. Lower is better.

    References
    ----------
    D. A. Van Veldhuizen (1999). Multiobjective evolutionary algorithms: classifications, analyses,
    and new innovations. PhD thesis, Air Force Institute of Technology.

    Examples
    --------
    >>> gd([[3, 0], [0, 4]], [[0, 0]]), gd([[3, 0], [0, 4]], [[0, 0]], p=2)
    (3.5, 2.5)
    """
    front, reference = read_pair(front, reference, maximise, ideal, nadir)
    return _average(nearest(front, reference, plus=False, inverted=False), p)


def gd_plus(
    front: Points,
    reference: Points,
    *,
    p: float = 1.0,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return GD+, which is :func:`gd` counting only the objectives in which the front is worse.

    Parameters
    ----------
    front, reference, p, maximise, ideal, nadir
        As in :func:`gd`.

    Returns
    -------
    float
        The distance. Lower is better.

    References
    ----------
    H. Ishibuchi, H. Masuda, Y. Tanigaki and Y. Nojima (2015). Modified distance calculation in
    generational distance and inverted generational distance. Evolutionary Multi-Criterion
    Optimization (EMO 2015).

    Examples
    --------
    >>> gd_plus([[3, 4]], [[0, 0]]), gd_plus([[3, 4]], [[0, 9]])
    (5.0, 3.0)
    """
    front, reference = read_pair(front, reference, maximise, ideal, nadir)
    return _average(nearest(front, reference, plus=True, inverted=False), p)


def igd(
    front: Points,
    reference: Points,
    *,
    p: float = 1.0,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return the inverted generational distance: how far the reference points lie from the front.

    IGD rewards a front for being close to every part of the reference set. It can prefer a
    dominated front, which :func:`igd_plus` never does.

    Parameters
    ----------
    front, reference, p, maximise, ideal, nadir
        As in :func:`gd`.

    Returns
    -------
    float
        The distance. Lower is better.

    References
    ----------
    C. A. Coello Coello and M. Reyes Sierra (2004). A study of the parallelization of a
    coevolutionary multi-objective evolutionary algorithm. MICAI 2004: Advances in Artificial
    Intelligence.

    Examples
    --------
    >>> igd([[0, 0]], [[3, 0], [0, 4]])
    3.5
    """
    front, reference = read_pair(front, reference, maximise, ideal, nadir)
    return _average(nearest(front, reference, plus=False, inverted=True), p)


def igd_plus(
    front: Points,
    reference: Points,
    *,
    p: float = 1.0,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return IGD+, which is :func:`igd` counting only the objectives in which the front is worse.

    Parameters
    ----------
    front, reference, p, maximise, ideal, nadir
        As in :func:`gd`.

    Returns
    -------
    float
        The distance. Lower is better.

    References
    ----------
    H. Ishibuchi, H. Masuda, Y. Tanigaki and Y. Nojima (2015). Modified distance calculation in
    generational distance and inverted generational distance. Evolutionary Multi-Criterion
    Optimization (EMO 2015).

    Examples
    --------
    >>> igd_plus([[1, 1]], [[3, 0], [0, 4]])
    1.0
    """
    front, reference = read_pair(front, reference, maximise, ideal, nadir)
    return _average(nearest(front, reference, plus=True, inverted=True), p)


def nearest_distances(
    front: Points,
    reference: Points,
    *,
    plus: bool = False,
    inverted: bool = False,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> np.ndarray:
    """Return the distances whose mean is GD, GD+, IGD or IGD+.

    Parameters
    ----------
    front, reference, maximise, ideal, nadir
        As in :func:`gd`.
    plus : bool, default False
        Count only the objectives in which the front's point is worse.
    inverted : bool, default False
        Measure from each reference point, as IGD does, and not from each point of the front.

    Returns
    -------
    ndarray
        A distance for each point of the front or, if ``inverted``, of the reference set.

    Examples
    --------
    >>> nearest_distances([[0, 0]], [[3, 0], [0, 4]], inverted=True)
    array([3., 4.])
    """
    front, reference = read_pair(front, reference, maximise, ideal, nadir)
    distances = nearest(front, reference, bool(plus), bool(inverted))
    _check_no_overflow(distances.max())
    return distances


def spacing(
    front: Points,
    *,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return the standard deviation of the Manhattan distances between nearest neighbours.

    The variance is divided by ``n - 1``, as in PlatEMO. pymoo divides it by ``n``.

    Parameters
    ----------
    front : archive, individuals, Result or array
        The points to measure. There must be at least two.
    maximise, ideal, nadir
        As in :func:`gd`.

    Returns
    -------
    float
        The spacing. Lower means that the points are more evenly spaced.

    References
    ----------
    J. R. Schott (1995). Fault tolerant design using single and multicriteria genetic algorithm
    optimization. Master's thesis, Massachusetts Institute of Technology.

    Examples
    --------
    >>> round(spacing([[0.1, 0.5], [0.2, 0.3], [0.6, 0.2]]), 5)
    0.11547
    """
    sets, signs = read_sets({"front": front}, maximise)
    is_scaled = ideal is not None or nadir is not None
    (points,) = rescale(sets, signs, ideal, nadir, [front]) if is_scaled else sets
    if len(points) < 2:
        raise ValueError("front has one point, and spacing needs at least two.")
    distances = neighbour_distances(points.take(points[:, 0].argsort(), axis=0))
    distances -= norm_per_point(distances, 1.0)
    return math.sqrt(distances.dot(distances) / (len(distances) - 1))


def _average(distances: np.ndarray, p: float) -> float:
    return _check_no_overflow(norm_per_point(distances, 1.0 if p == 1 else check_positive("p", p)))


def _check_no_overflow(value: float) -> float:
    if not math.isfinite(value):
        raise DistanceOverflowError(
            "The distances overflow: leave out huge penalty values, or pass ideal and nadir."
        )
    return value
