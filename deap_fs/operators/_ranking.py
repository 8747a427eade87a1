"""Non-dominated ranks and crowding distances (Deb et al. 2002), as arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import moocore
import numpy as np
from deap import base

from deap_fs._fitness import exact_weighted_values, own_values
from deap_fs.operators._own_rules import exact_crowding, sorted_fronts

# Rows compared at once. Larger blocks need fewer calls, and memory in proportion.
_BLOCK = 256


class Standings(NamedTuple):
    """The fronts and crowding distances of a list of individuals."""

    ranks: np.ndarray
    """The front of each, counted from 0."""
    distances: np.ndarray
    """The crowding distance of each."""
    order: np.ndarray
    """Their positions, front by front."""
    by_values: bool
    """Whether dominance follows from the values alone, without any custom comparison."""


def standings(individuals: Sequence[Any], obey_dominates: bool = True) -> Standings:
    """Return the fronts and the crowding distances that DEAP finds.

    Individuals with NaN come after all others, at distance 0. For the distances, an infinite value
    counts as the furthest finite one of its objective.
    """
    if (weighted := exact_weighted_values(individuals)) is None:
        return _standings_by_own_rules(individuals, obey_dominates)
    weights = individuals[0].fitness.weights
    values = weighted / [float(weight) or 1.0 for weight in weights]
    ranks = pareto_ranks(weighted)
    order = _order_in_deap(weighted, ranks) if len(weights) > 2 else np.arange(len(ranks))
    distances = _crowding_distances(values, ranks, order)
    return Standings(ranks, distances, ranks.argsort(kind="stable"), by_values=True)


def _standings_by_own_rules(individuals: Sequence[Any], obey_dominates: bool) -> Standings:
    fitnesses, values = [each.fitness for each in individuals], own_values(individuals)
    dominates = (lambda a, b: a.dominates(b)) if obey_dominates else base.Fitness.dominates
    is_nan = np.isnan(values).any(axis=1)
    fronts = [
        part[front]
        for part in (np.flatnonzero(~is_nan), np.flatnonzero(is_nan))
        for front in sorted_fronts([fitnesses[i] for i in part], dominates)
    ]
    order, ranks = np.concatenate(fronts), np.empty(len(values), dtype=np.intp)
    ranks[order] = np.repeat(np.arange(len(fronts)), list(map(len, fronts)))
    distances = _crowding_distances(values, ranks, order)
    for front in fronts if all(fitnesses[0].weights) else ():
        if np.isfinite(values[front]).all():
            distances[front] = exact_crowding([fitnesses[i] for i in front]) or distances[front]
    return Standings(ranks, distances, order, by_values=False)


def front_numbers(individuals: Sequence[Any]) -> np.ndarray:
    """Return the front of each individual, counted from 0."""
    weighted = exact_weighted_values(individuals)
    return standings(individuals).ranks if weighted is None else pareto_ranks(weighted)


def nsga2_order(individuals: Sequence[Any]) -> np.ndarray:
    """Return the positions of the individuals, best first: by front, then the least crowded."""
    ranks, distances, order, _ = standings(individuals)
    return order[np.lexsort((-distances[order], ranks[order]))]


def pareto_ranks(weighted: np.ndarray) -> np.ndarray:
    """Return the front of each row of weighted values, from 0. Rows with NaN form the last."""
    if weighted.shape[1] > 1 and np.isfinite(weighted).all():
        return moocore.pareto_rank(-weighted)
    known = ~np.isnan(weighted).any(axis=1)
    ranks = np.zeros(len(weighted), dtype=np.int32)
    if known.any():
        # moocore needs finite values and two objectives. Replacing values by their ranks and
        # repeating a column provides both, and does not change which rows dominate which.
        columns = [np.unique(column, return_inverse=True)[1] for column in weighted[known].T]
        ranks[known] = pareto_ranks(np.column_stack([*columns, columns[0]]).astype(np.float64))
        ranks[~known] = ranks.max() + 1
    return ranks


def _crowding_distances(values: np.ndarray, ranks: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the distances of all fronts at once. Rows that tie are sorted as in ``order``."""
    n_rows, n_objectives = values.shape
    all_finite = np.isfinite(values).all()
    sizes = np.bincount(ranks)
    last = sizes.cumsum() - 1
    first = last - sizes + 1
    distances, widths = np.zeros(n_rows), np.empty(n_rows)
    for column in values.T:
        order = order[np.lexsort((column[order], ranks[order]))]
        ordered = column[order] if all_finite else _clip_to_finite(column[order])
        ranges = n_objectives * (ordered[last] - ordered[first])
        ranges[ranges == 0] = 1.0
        widths[1:-1] = (ordered[2:] - ordered[:-2]) / ranges.repeat(sizes)[1:-1]
        widths[first] = widths[last] = np.inf
        distances[order] += widths
    if not all_finite:
        distances[np.isnan(values).any(axis=1)] = 0.0
    return distances


def _clip_to_finite(column: np.ndarray) -> np.ndarray:
    finite = column[np.isfinite(column)]
    if not len(finite):
        return np.zeros_like(column)
    return np.nan_to_num(column).clip(finite.min(), finite.max())


def _order_in_deap(weighted: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return the order in which DEAP's sort emits the rows, as far as distances depend on it.

    With three or more objectives, different members of a front can tie in the first one, and their
    crowding distances then depend on their order. DEAP sorts a front by the position of each
    member's last dominator in the previous front, and then by the position of its first copy.
    """
    by_first = np.lexsort((weighted[:, 0], ranks))
    earlier, later = by_first[:-1], by_first[1:]
    tied = (ranks[earlier] == ranks[later]) & (weighted[earlier, 0] == weighted[later, 0])
    earlier, later = earlier[tied], later[tied]
    tied_ranks = ranks[earlier[(weighted[earlier] != weighted[later]).any(axis=1)]]
    order = np.argsort(ranks, kind="stable")
    if not len(tied_ranks):
        return order
    _, first_copy, copy_of = np.unique(weighted, axis=0, return_index=True, return_inverse=True)
    first_copy = first_copy[copy_of.ravel()]
    fronts = np.split(order, np.bincount(ranks).cumsum()[:-1])
    for rank, front in enumerate(fronts[: tied_ranks.max() + 1]):
        place = _last_dominator(weighted[front], weighted[fronts[rank - 1] if rank else []])
        front[:] = front[np.lexsort((first_copy[front], place))]
    return order


def _last_dominator(members: np.ndarray, better: np.ndarray) -> np.ndarray:
    """Return, for each member, the position of the last row of ``better`` that dominates it."""
    place = np.zeros(len(members), dtype=np.int64)
    for start in range(0, len(better), _BLOCK):
        covers = np.logical_and.reduce(
            [high[start : start + _BLOCK, None] >= low for high, low in zip(better.T, members.T)]
        )
        numbers = np.arange(start, start + len(covers))[:, None]
        place = np.maximum(place, (covers * numbers).max(axis=0))
    return place
