"""Ideal, nadir and reference points, and objectives scaled between them."""

import moocore
import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import safe_range
from deap_fs._checks import check_positive
from deap_fs.indicators._inputs import Maximise, Points, read_point, read_sets

# How far a reference point lies past the worst values, as a share of their range. A larger margin
# gives the extreme points more weight. This one is PlatEMO's.
MARGIN = 0.1
# The relative error of reading a fitness, which multiplies a value by its weight and divides again.
ROUNDING = 2 * np.finfo(np.float64).eps


def ideal_and_nadir(*fronts: Points, maximise: Maximise = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the best and the worst value of each objective on the merged, non-dominated front.

    Parameters
    ----------
    *fronts : archive, individuals, Result or array
        The sets of points to merge.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.

    Returns
    -------
    ideal, nadir : ndarray
        The best and the worst values, in the objectives' own units.

    Examples
    --------
    >>> ideal_and_nadir([[1, 40], [3, 10]], [[2, 20], [9, 90]])
    (array([ 1., 10.]), array([ 3., 40.]))
    """
    sets, signs = read_fronts(fronts, maximise)
    front = merged_front(sets)
    return front.min(axis=0) * signs, front.max(axis=0) * signs


def reference_point(
    *fronts: Points, margin: float = MARGIN, maximise: Maximise = None
) -> np.ndarray:
    """Return one hypervolume reference point for all the fronts that are to be compared.

    The point lies past the worst value on any front, so that the extreme points of each add volume.

    Parameters
    ----------
    *fronts : archive, individuals, Result or array
        Every set that will be measured. Members that are dominated within their own set are
        ignored.
    margin : float, default 0.1
        How far the point lies past the worst value, as a share of the objective's range. A range of
        zero counts as 1.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.

    Returns
    -------
    ndarray
        The reference point, in the objectives' own units.

    Examples
    --------
    >>> reference_point([[0, 10]], [[10, 0]])
    array([11., 11.])
    """
    margin = check_positive("margin", margin)
    sets, signs = read_fronts(fronts, maximise)
    points = np.vstack([moocore.filter_dominated(values) for values in sets])
    worst = points.max(axis=0)
    return (worst + margin * safe_range(points.min(axis=0), worst, ROUNDING)) * signs


def normalise(
    front: Points, ideal: ArrayLike, nadir: ArrayLike, *, maximise: Maximise = None
) -> np.ndarray:
    """Scale each objective so that the ideal becomes 0 and the nadir becomes 1.

    An objective whose ideal equals its nadir is shifted to 0 and keeps its unit. Points beyond
    the ideal or the nadir are not clipped.

    Parameters
    ----------
    front : archive, individuals, Result or array
        The points to map.
    ideal, nadir : array-like
        The best and the worst value of each objective, in its own units.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised, where ``front`` has no fitness weights.

    Returns
    -------
    ndarray
        A row for each point. Every objective is now minimised.

    Examples
    --------
    >>> normalise([[0.9, 5], [0.7, 1]], ideal=(0.9, 1), nadir=(0.5, 5), maximise=(True, False))
    array([[0. , 1. ],
           [0.5, 0. ]])
    """
    sets, signs = read_sets({"front": front}, maximise)
    return rescale(sets, signs, ideal, nadir)[0]


def rescale(
    arrays: list[np.ndarray], signs: np.ndarray, ideal: ArrayLike | None, nadir: ArrayLike | None
) -> list[np.ndarray]:
    """Normalise minimised arrays by an ideal and a nadir in the objectives' own units."""
    if ideal is None or nadir is None:
        raise ValueError("Normalising needs both ideal and nadir: ideal_and_nadir() finds them.")
    best, worst = read_point("ideal", ideal, signs), read_point("nadir", nadir, signs)
    if (worst < best).any():
        raise ValueError(
            f"ideal is worse than nadir in objective {(worst < best).argmax()}: swap the two "
            "values, or check which objectives are maximised."
        )
    ranges = safe_range(best, worst, ROUNDING)
    return [(values - best) / ranges for values in arrays]


def read_pair(
    front: Points,
    reference: Points,
    maximise: Maximise,
    ideal: ArrayLike | None,
    nadir: ArrayLike | None,
) -> list[np.ndarray]:
    """Return a front and its reference set minimised, and normalised if that was asked for."""
    sets, signs = read_sets({"front": front, "reference": reference}, maximise)
    return sets if ideal is None and nadir is None else rescale(sets, signs, ideal, nadir)


def read_fronts(
    fronts: tuple[Points, ...], maximise: Maximise
) -> tuple[list[np.ndarray], np.ndarray]:
    """Call `read_sets` on sets that were passed as positional arguments."""
    if not fronts:
        raise ValueError("Give at least one front.")
    return read_sets({f"front {i}": front for i, front in enumerate(fronts)}, maximise)


def merged_front(sets: list[np.ndarray]) -> np.ndarray:
    """Return the distinct non-dominated rows of several minimised sets."""
    return moocore.filter_dominated(np.vstack(sets))
