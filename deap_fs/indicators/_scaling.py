"""Ideal, nadir and reference points, and objectives scaled between them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import moocore
import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import safe_range
from deap_fs._checks import check_positive
from deap_fs._fitness import has_own_dominance
from deap_fs.indicators._inputs import Maximise, Points, read_point, read_sets
from deap_fs.operators import front_numbers

# How far a reference point lies past the worst values, as a share of their range. A larger margin
# gives the extreme points more weight. This one is PlatEMO's.
MARGIN = 0.1
# The relative error of reading a fitness, which multiplies a value by its weight and divides again.
ROUNDING = 2 * np.finfo(np.float64).eps


def ideal_and_nadir(*fronts: Points, maximise: Maximise = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the best and the worst value of each objective on the merged, non-dominated front.

    Where that front has one value only, as when one point dominates all, the nadir is the worst
    value of any point, so that scaled results do not depend on the objective's unit.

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
    fronts, sets, signs = read_fronts(fronts, maximise)
    ideal, nadir = extent(merged_front(fronts, sets), sets)
    return ideal * signs, nadir * signs


def extent(front: np.ndarray, sets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return a minimised front's ideal and nadir, using all sets where the two would be equal."""
    ideal, nadir = front.min(axis=0), front.max(axis=0)
    furthest = np.abs(np.vstack(sets) - ideal).max(axis=0)
    return ideal, np.where(nadir - ideal > ROUNDING * np.abs(nadir), nadir, ideal + furthest)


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
    fronts, sets, signs = read_fronts(fronts, maximise)
    return corner_past(fronts, sets, margin) * signs


def corner_past(fronts: Sequence[Points], sets: list[np.ndarray], margin: float) -> np.ndarray:
    """Return `reference_point` with every objective minimised. ``sets`` are the fronts' rows."""
    points = np.vstack([merged_front([front], [rows]) for front, rows in zip(fronts, sets)])
    worst = points.max(axis=0)
    return worst + margin * safe_range(points.min(axis=0), worst, ROUNDING)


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
    return rescale(sets, signs, ideal, nadir, [front])[0]


def rescale(
    arrays: list[np.ndarray],
    signs: np.ndarray,
    ideal: ArrayLike | None,
    nadir: ArrayLike | None,
    given: Sequence[Any],
) -> list[np.ndarray]:
    """Normalise minimised arrays by an ideal and a nadir in the objectives' own units.

    ``given`` are the arguments that the arrays were read from, which may name the objectives.
    """
    if ideal is None or nadir is None:
        raise ValueError("Normalising needs both ideal and nadir: ideal_and_nadir() finds them.")
    best = read_point("ideal", ideal, signs, given)
    worst = read_point("nadir", nadir, signs, [*given, ideal])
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
    if ideal is None and nadir is None:
        return sets
    return rescale(sets, signs, ideal, nadir, [front, reference])


def read_fronts(
    fronts: tuple[Points, ...], maximise: Maximise
) -> tuple[tuple[Points, ...], list[np.ndarray], np.ndarray]:
    """Return sets that were passed as positional arguments, and what `read_sets` makes of them."""
    if not fronts:
        raise ValueError("Give at least one front.")
    fronts = tuple(map(rereadable, fronts))
    return fronts, *read_sets({f"front {i}": front for i, front in enumerate(fronts)}, maximise)


def rereadable(points: Points) -> Points:
    """Turn an iterator into a list, so that the points can be read twice."""
    return list(points) if isinstance(points, Iterator) else points


def own_rule(points: Points) -> type | None:
    """Return the fitness class of a set of individuals, if that overrides ``dominates``."""
    if not isinstance(points, Iterable) or getattr(points, "ndim", 1) != 1:
        return None
    fitness = getattr(next(iter(points), None), "fitness", None)
    return type(fitness) if has_own_dominance(fitness) else None


def merged_front(fronts: Sequence[Points], sets: list[np.ndarray]) -> np.ndarray:
    """Return the distinct non-dominated rows of several fronts. ``sets`` are their minimised rows.

    Individuals that share a custom ``dominates`` are compared by it, and others by their values.
    """
    rules = list(map(own_rule, fronts))
    parts = [rows for rows, rule in zip(sets, rules) if rule is None]
    for rule in dict.fromkeys(filter(None, rules)):
        alike = [i for i, each in enumerate(rules) if each is rule]
        ranks = front_numbers([individual for i in alike for individual in fronts[i]])
        parts.append(np.vstack([sets[i] for i in alike])[ranks == 0])
        if len(alike) == len(fronts):
            return np.unique(parts[0], axis=0)
    return moocore.filter_dominated(np.vstack(parts))
