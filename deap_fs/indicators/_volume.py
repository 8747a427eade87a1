"""Hypervolume, in the objectives' own units and in PlatEMO's normalised form."""

import moocore
import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import safe_range
from deap_fs.indicators._inputs import Maximise, Points, read_point, read_sets
from deap_fs.indicators._scaling import MARGIN, ROUNDING, rescale


def hypervolume(
    front: Points,
    ref_point: ArrayLike,
    *,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return the volume that the front dominates, up to a reference point.

    A point adds nothing unless it is better than ``ref_point`` in every objective.

    Parameters
    ----------
    front : archive, individuals, Result or array
        The points to measure.
    ref_point : array-like
        A poor value of each objective, in its own units. Use the same point for all the fronts that
        you compare; :func:`reference_point` finds one.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.
    ideal, nadir : array-like, optional
        If given, the front and ``ref_point`` are first scaled between these two points, as in
        :func:`normalise`.

    Returns
    -------
    float
        The volume, which is 0 for an empty front. Higher is better.

    References
    ----------
    E. Zitzler and L. Thiele (1999). Multiobjective evolutionary algorithms: a comparative case
    study and the strength Pareto approach. IEEE Transactions on Evolutionary Computation 3(4).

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
    corner = read_point("ref_point", ref_point, signs, [front])
    if ideal is not None or nadir is not None:
        points, corner = rescale([points, corner], signs, ideal, nadir, [front, ref_point])
    return float(moocore.hypervolume(points, corner))


def normalised_hypervolume(front: Points, reference: Points, *, maximise: Maximise = None) -> float:
    """Return PlatEMO's hypervolume: the dominated share of a box around the reference set.

    The reference set alone fixes the box, so that fronts can be compared. Its best corner is 0 in a
    minimised objective and 1 in a maximised one, or the reference set's best value if that is
    better. The box ends 10% past the reference set's worst value. PlatEMO differs only for negative
    values: it takes that corner from the front, which gives each front its own box.

    Parameters
    ----------
    front, reference : archive, individuals, Result or array
        The points to measure, and the set that fixes the box. For PlatEMO's feature
        selection problems, whose objectives are both shares, ``reference`` is ``[[1, 1]]``.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.

    Returns
    -------
    float
        A share from 0 to 1, or more if the front passes the box's best corner. Higher is better.

    References
    ----------
    Y. Tian, R. Cheng, X. Zhang and Y. Jin (2017). PlatEMO: a MATLAB platform for evolutionary
    multi-objective optimization. IEEE Computational Intelligence Magazine 12(4).

    Examples
    --------
    >>> round(normalised_hypervolume([[0.1, 0.5], [0.2, 0.3], [0.6, 0.2]], [[1, 1]]), 5)
    0.68595
    """
    sets = {"front": front, "reference": reference}
    (front, reference), signs = read_sets(sets, maximise, allow_empty=True)
    if not len(reference):
        raise ValueError("reference is empty: it needs a point with objective values.")
    lowest = np.minimum(reference.min(axis=0), np.where(signs < 0, -1.0, 0.0))
    sides = (1 + MARGIN) * safe_range(lowest, reference.max(axis=0), ROUNDING)
    return hypervolume((front - lowest) / sides, np.ones(len(sides)))
