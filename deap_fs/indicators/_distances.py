"""Indicators made of nearest distances: GD, IGD, their plus forms, and spacing."""

import math

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._checks import check_positive
from deap_fs.indicators._inputs import Maximise, Points, read_sets
from deap_fs.indicators._kernels import nearest, neighbour_gaps, norm_per_point
from deap_fs.indicators._scaling import read_pair, rescale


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

    Lower is better. It rewards closeness alone, so one point on the reference set scores 0.

    Parameters
    ----------
    front, reference : archive, individuals, Result or array
        The points to score, and those to measure against. Every member counts.
    p : float
        The n nearest distances are combined as (Σ dᵖ)^(1/p) / n. The default is their mean, as
        in pymoo; PlatEMO's GD is ``p=2``.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised, where neither set has fitness weights.
    ideal, nadir : array-like, optional
        Measure after :func:`normalise` with these two points.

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
    """Return GD+: as :func:`gd`, counting only the objectives in which the front is worse.

    Lower is better. The parameters are those of :func:`gd`.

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

    Lower is better. It rewards both closeness and spread, but can prefer a dominated front,
    which :func:`igd_plus` never does. The parameters are those of :func:`gd`.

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
    """Return IGD+: as :func:`igd`, counting only the objectives in which the front is worse.

    Lower is better. The parameters are those of :func:`gd`.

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
    plus : bool
        Count only the objectives in which the front's point is worse.
    inverted : bool
        Give a distance for each reference point, as IGD does, and not for each point of the front.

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

    Lower is more even. The variance is divided by n − 1, as in PlatEMO; pymoo divides by n.

    Parameters
    ----------
    front : archive, individuals, Result or array
        At least two points.
    maximise, ideal, nadir
        As in :func:`gd`.

    Examples
    --------
    >>> round(spacing([[0.1, 0.5], [0.2, 0.3], [0.6, 0.2]]), 5)
    0.11547
    """
    sets, signs = read_sets({"front": front}, maximise)
    (points,) = sets if ideal is None and nadir is None else rescale(sets, signs, ideal, nadir)
    if len(points) < 2:
        raise ValueError("front has one point, and spacing needs at least two.")
    gaps = neighbour_gaps(points.take(points[:, 0].argsort(), axis=0))
    gaps -= norm_per_point(gaps, 1.0)
    return math.sqrt(gaps.dot(gaps) / (len(gaps) - 1))


def _average(distances: np.ndarray, p: float) -> float:
    return _check_no_overflow(norm_per_point(distances, 1.0 if p == 1 else check_positive("p", p)))


def _check_no_overflow(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(
            "The distances overflow: leave out huge penalty values, or pass ideal and nadir."
        )
    return value
