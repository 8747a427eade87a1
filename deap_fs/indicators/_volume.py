"""Hypervolume, in the objectives' own units and in PlatEMO's normalised form."""

import moocore
import numpy as np
from numpy.typing import ArrayLike

from deap_fs.indicators._inputs import Maximise, Points, read_point, read_sets
from deap_fs.indicators._scaling import MARGIN, ranges, rescale


def hypervolume(
    front: Points,
    ref_point: ArrayLike,
    *,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return the volume that the front dominates, up to a reference point.

    Higher is better. A point adds nothing unless it is better than ``ref_point`` in every
    objective, and an empty front scores 0.

    Parameters
    ----------
    front : archive, individuals, Result or array
        The points to score.
    ref_point : array-like
        A poor value of each objective, in its own units. Use the same point for all the fronts
        that you compare; :func:`reference_point` finds one.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised, where ``front`` has no fitness weights.
    ideal, nadir : array-like, optional
        Measure after :func:`normalise` with these two points. ``ref_point`` is mapped too.

    Examples
    --------
    >>> hypervolume([[1, 2], [2, 1]], ref_point=(3, 3))
    3.0
    >>> hypervolume([[0.75, 2]], ref_point=(0.5, 10), maximise=(True, False))
    2.0
    """
    (points,), signs = read_sets({"front": front}, maximise, allow_empty=True)
    if not len(points):
        return 0.0
    corner = read_point("ref_point", ref_point, signs)
    if ideal is not None or nadir is not None:
        points, corner = rescale([points, corner], signs, ideal, nadir)
    return float(moocore.hypervolume(points, corner))


def normalised_hypervolume(front: Points, reference: Points, *, maximise: Maximise = None) -> float:
    """Return PlatEMO's hypervolume, a share from 0 to 1 of a box that the reference set spans.

    With every objective minimised, the box starts at 0, or at the lowest value of either set
    where that is negative. It ends 10% past the reference set's highest value.

    Parameters
    ----------
    front, reference : archive, individuals, Result or array
        The points to score, and the set whose worst values fix the box. For PlatEMO's feature
        selection problems, whose objectives are both shares, ``reference`` is ``[[1, 1]]``.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised, where neither set has fitness weights.

    Examples
    --------
    >>> round(normalised_hypervolume([[0.1, 0.5], [0.2, 0.3], [0.6, 0.2]], [[1, 1]]), 5)
    0.68595
    """
    sets = {"front": front, "reference": reference}
    (front, reference), _ = read_sets(sets, maximise, allow_empty=True)
    if not len(reference):
        raise ValueError("reference is empty: it needs a point with objective values.")
    lowest = np.vstack([front, reference]).min(axis=0, initial=0.0)
    sides = (1 + MARGIN) * ranges(lowest, reference.max(axis=0))
    return hypervolume((front - lowest) / sides, np.ones(len(sides)))
