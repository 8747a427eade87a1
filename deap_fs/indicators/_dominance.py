"""Functions based on dominance: the merged front, set coverage and the additive epsilon."""

from typing import Any

import moocore
import numpy as np
from numpy.typing import ArrayLike

from deap_fs._fitness import are_tied
from deap_fs.indicators._inputs import Maximise, Points, read_sets
from deap_fs.indicators._kernels import nearest
from deap_fs.indicators._scaling import (
    ROUNDING,
    merged_front,
    own_rule,
    read_fronts,
    read_pair,
    rereadable,
)


def non_dominated(*fronts: Points, maximise: Maximise = None) -> np.ndarray:
    """Merge sets of points, and keep the distinct points that no other dominates.

    A fitness that overrides ``dominates`` is obeyed.

    Parameters
    ----------
    *fronts : archive, individuals, Result or array
        One or more sets of points.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.

    Returns
    -------
    ndarray
        A row for each point, in the objectives' own units, sorted by the first objective. An array
        has no fitness weights, so pass ``maximise=`` when you measure it on its own.

    Examples
    --------
    >>> non_dominated([[0.1, 9], [0.2, 10]], [[0.3, 1], [0.1, 9]]).tolist()
    [[0.1, 9.0], [0.3, 1.0]]
    """
    fronts, sets, signs = read_fronts(fronts, maximise)
    front = merged_front(fronts, sets) * signs
    return front[np.lexsort(front.T[::-1])]


def coverage(front: Points, other: Points, *, maximise: Maximise = None) -> float:
    """Return the share of ``other`` that is weakly dominated by some point of ``front``.

    A set covers itself. The coverages in the two directions do not sum to 1, so report both.
    PlatEMO takes the arguments in the opposite order.

    Parameters
    ----------
    front, other : archive, individuals, Result or array
        The set that covers, and the set that is covered.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.

    Returns
    -------
    float
        A share from 0 to 1. Higher is better for ``front``.

    References
    ----------
    E. Zitzler and L. Thiele (1999). Multiobjective evolutionary algorithms: a comparative case
    study and the strength Pareto approach. IEEE Transactions on Evolutionary Computation 3(4).

    Examples
    --------
    >>> coverage([[1, 1]], [[2, 2], [0, 3]]), coverage([[2, 2], [0, 3]], [[1, 1]])
    (0.5, 0.0)
    """
    front, other = rereadable(front), rereadable(other)
    (covering, covered), _ = read_sets({"front": front, "other": other}, maximise)
    if (rule := own_rule(front)) and rule is own_rule(other):
        return sum(_is_covered(each.fitness, front) for each in other) / len(covered)
    shortfalls = nearest(covering, covered + ROUNDING * np.abs(covered), plus=True, inverted=True)
    return (len(covered) - int(np.count_nonzero(shortfalls))) / len(covered)


def _is_covered(fitness: Any, front: Points) -> bool:
    return any(each.fitness.dominates(fitness) or are_tied(each.fitness, fitness) for each in front)


def additive_epsilon(
    front: Points,
    reference: Points,
    *,
    maximise: Maximise = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> float:
    """Return by how much every objective must improve for the front to cover the reference set.

    Parameters
    ----------
    front, reference, maximise, ideal, nadir
        As in :func:`gd`.

    Returns
    -------
    float
        The epsilon. Lower is better, and it is negative if the front is already strictly better.

    References
    ----------
    E. Zitzler, L. Thiele, M. Laumanns, C. M. Fonseca and V. Grunert da Fonseca (2003). Performance
    assessment of multiobjective optimizers: an analysis and review. IEEE Transactions on
    Evolutionary Computation 7(2).

    Examples
    --------
    >>> additive_epsilon([[1, 3], [4, 1]], [[1, 2], [2, 1]])
    2.0
    """
    front, reference = read_pair(front, reference, maximise, ideal, nadir)
    return float(moocore.epsilon_additive(front, reference))
