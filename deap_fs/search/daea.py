"""DAEA, the duplication analysis algorithm (Xu, Xue and Zhang 2021), as PlatEMO describes it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._arrays import divided_by_range
from deap_fs._fitness import tie_keys, weighted_values
from deap_fs._individuals import Mask, as_mask, flip, nth_unset, selected
from deap_fs._randomness import Stream, bernoulli_positions, pick, sample, stream
from deap_fs.operators import mutFlipBit, one_child_each, standings
from deap_fs.problem import MEASURES, SearchSpace
from deap_fs.search.base import Search
from deap_fs.search.registration import fair_mask, register_feasible, register_problem

# These settings are PlatEMO's.
_BALANCED = 0.2  # the share of mutations that keep the size
_NEIGHBOURHOOD = 0.2  # the share of the population that counts as an individual's neighbours
_NEAR_MATING = 0.8  # the chance of mating with a neighbour


def cxDifferences(ind1: Any, ind2: Any, *, rng: Stream | None = None) -> tuple[Any, Any]:
    """Give ``ind1`` some, but not all, of the bits in which ``ind2`` differs.

    Parameters
    ----------
    ind1, ind2 : bit strings
        Only ``ind1`` changes, in place.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    tuple
        ``ind1`` and ``ind2``.

    Examples
    --------
    >>> child, _ = cxDifferences([1, 0, 0], [1, 1, 1])
    >>> sum(child)
    2
    """
    differing = sorted(set(selected(ind1)).symmetric_difference(selected(ind2)))
    if len(differing) > 1:
        rng = stream(rng)
        flip(ind1, sample(differing, pick(range(1, len(differing)), rng), rng))
    return ind1, ind2


def mutBalanced(individual: Any, *, rng: Stream | None = None) -> tuple[Any]:
    """Mutate by `mutFlipBit`, or one time in five drop about one feature and add about one.

    Flipping bits evenly adds far more features to a small subset than it drops. The balanced move
    keeps the size about the same.

    Parameters
    ----------
    individual : bit string
        It changes in place.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    tuple
        The individual.

    Examples
    --------
    >>> import random
    >>> mutBalanced([1, 0, 0, 0], rng=random.Random(1))
    ([1, 0, 0, 0],)
    """
    rng = stream(rng)
    if rng.random() >= _BALANCED:
        return mutFlipBit(individual, rng=rng)
    own = selected(individual)
    sizes = len(own), len(individual) - len(own)
    dropped, added = [bernoulli_positions(n, 1 / (n + 1), rng) for n in sizes]
    flip(individual, [own[i] for i in dropped] + [nth_unset(own, i) for i in added])
    return (individual,)


def varNeighbours(
    population: Sequence[Any],
    toolbox: Any,
    lambda_: int,
    cxpb: float,
    mutpb: float,
    *,
    rng: Stream | None = None,
) -> list[Any]:
    """Mate each individual in turn, four times in five with one that has similar objectives.

    Parameters
    ----------
    population, toolbox, lambda_, cxpb, mutpb
        As in DEAP's ``varOr``, except that a child may be both crossed and mutated.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    list
        At most ``lambda_`` children, as a child that repeats another is dropped.

    Examples
    --------
    >>> from deap import base
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("vary", varNeighbours)  # eaMuPlusLambda calls it in place of varOr
    """
    rng, n = stream(rng), len(population)
    points = np.nan_to_num(weighted_values(population), posinf=0.0, neginf=0.0)
    points = divided_by_range(points)
    distances = np.sum([(column[:, None] - column) ** 2 for column in points.T], axis=0)
    np.fill_diagonal(distances, np.inf)
    others = distances.argsort(axis=1, kind="stable")[:, : max(n - 1, 1)].tolist()
    n_near, couples = max(4, math.ceil(_NEIGHBOURHOOD * n)), []
    for i in range(lambda_):
        partners = others[i % n][:n_near] if rng.random() < _NEAR_MATING else others[i % n]
        couples.append((population[i % n], population[pick(partners, rng)]))
    return _distinct(one_child_each(couples, toolbox, cxpb, mutpb, rng))


def selDAEA(
    individuals: Sequence[Any],
    k: int,
    *,
    size_objective: int | None = -1,
    rng: Stream | None = None,
) -> list[Any]:
    """Select different masks by Pareto rank, favouring rare sizes in the last front.

    Of masks that have equal objectives and nearly the same bits, only one competes, if enough
    others remain.

    Parameters
    ----------
    individuals : sequence
        Evaluated individuals.
    k : int
        How many to select.
    size_objective : int or None, default -1
        The position of the size among the objectives. With None, the bits that are set are counted.
    rng : generator, optional
        Without one, the draws follow ``random.seed()``.

    Returns
    -------
    list
        ``k`` individuals. They repeat only if there are fewer different masks.

    Examples
    --------
    >>> masks = [Mask([1, 0]), Mask([1, 1])]
    >>> masks[0].fitness.values, masks[1].fitness.values = (0.1, 1), (0.2, 2)
    >>> selDAEA(masks, 1)
    [Mask([1, 0])]
    """
    rng, distinct = stream(rng), _distinct(individuals)
    if len(distinct) <= k:
        return distinct + [pick(distinct, rng) for _ in range(k - len(distinct))]
    redundant = _redundant(distinct, rng)
    if len(distinct) - len(redundant) > k:
        distinct = [each for each in distinct if id(each) not in redundant]
    ranks, crowding, *_ = standings(distinct)
    cut = np.sort(ranks)[k - 1]
    chosen = [distinct[i] for i in np.flatnonzero(ranks < cut)]
    waiting = [distinct[i] for i in np.argsort(-crowding, kind="stable") if ranks[i] == cut]
    if size_objective is None:
        all_sizes = [as_mask(each).sum() for each in distinct]
    else:
        all_sizes = weighted_values(distinct)[:, size_objective].tolist()
    size_of = dict(zip(map(id, distinct), all_sizes))
    sizes = Counter(size_of[id(each)] for each in chosen)
    while len(chosen) < k:
        counts = [sizes[size_of[id(each)]] for each in waiting]
        chosen.append(waiting.pop(counts.index(min(counts))))
        sizes[size_of[id(chosen[-1])]] += 1
    return chosen


def _distinct(individuals: Sequence[Any]) -> list[Any]:
    return list({as_mask(each).key(): each for each in individuals}.values())


def _redundant(individuals: Sequence[Any], rng: Stream) -> set[int]:
    """Return the ids of near-copies to drop. Of those with equal objectives, one is kept."""
    groups: dict[Any, list[Any]] = {}
    for key, individual in zip(tie_keys([each.fitness for each in individuals]), individuals):
        groups.setdefault(key, []).append(individual)
    redundant: set[int] = set()
    for group in (group for group in groups.values() if len(group) > 1):
        all_bits, flagged = [as_mask(each).bits for each in group], []
        for member, bits in zip(group, all_bits):
            size = max(bits.bit_count(), 1)
            threshold = 2 * size * (0.8 - 0.6 * (size - 1) / max(len(member) - 1, 1))
            if any(0 < (bits ^ other).bit_count() < threshold for other in all_bits):
                flagged.append(id(member))
        redundant.update(sample(flagged, max(len(flagged) - 1, 0), rng))
    return redundant


def _initial_mask(space: SearchSpace, largest: int, rng: Stream | None) -> Mask:
    if len(space.free_groups) <= largest:
        return fair_mask(space, rng)
    size = pick(range(1, largest + 1), stream(rng))
    return space.mask(sample(space.free_groups, size, stream(rng)), rng)


class DAEA(Search):
    """The duplication analysis based evolutionary algorithm.

    It starts from subsets of at most ``3 * pop_size`` features, and mostly mates neighbours in
    objective space. Survival removes copies and near-copies, and favours rare sizes in the last
    front that fits. It follows the implementation in PlatEMO.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`. A child that repeats a sibling is dropped, and does not count.

    References
    ----------
    Xu, H., Xue, B. and Zhang, M. (2021). A duplication analysis-based evolutionary algorithm for
    biobjective feature selection. IEEE Transactions on Evolutionary Computation, 25(2).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from deap_fs import FeatureSelectionProblem
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> DAEA(problem, max_evals=300, seed=0).run().n_evals
    300
    """

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space, largest = self.problem.space, 3 * self.pop_size
        register_problem(
            toolbox, self.problem, _initial_mask, space=space, largest=largest, rng=rng
        )
        register_feasible(toolbox, "mate", cxDifferences, space, rng=rng)
        register_feasible(toolbox, "mutate", mutBalanced, space, rng=rng)
        register_feasible(toolbox, "vary", varNeighbours, space, rng=rng)
        kinds = self.problem.objective_kinds
        size = next((kinds.index(kind) for kind in MEASURES if kind in kinds), None)
        # Stored checkpoints know the operator by its bound arguments, so a default is left out.
        options = {} if size == len(kinds) - 1 else {"size_objective": size}
        toolbox.register("select", selDAEA, rng=rng, **options)
