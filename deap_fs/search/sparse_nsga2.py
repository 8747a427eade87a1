"""SparseNSGA2: our search for small subsets in wide data."""

from bisect import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from deap_fs._individuals import Mask, assign, selected
from deap_fs._randomness import Stream, log_uniform, pick, sample, stream
from deap_fs.operators import front_numbers, selBinaryTournament, selDistinctNSGA2
from deap_fs.problem import FeatureSelectionProblem, digest, make_room
from deap_fs.ranking import MAX_POOL, f_scores, lookahead_for
from deap_fs.search.base import MAX_EVALS, POP_SIZE, Search
from deap_fs.search.registration import feature_scores, register_feasible, register_problem

# These trade exploring new subsets against refining the front.
_LARGEST_START = 200  # features in a first mask; larger ones are slow and rarely good
_GREEDY_SIZE = 40  # up to this size, every prefix of a greedy order is proposed
_GREEDY_EVERY = 1500  # proposals between two greedy orders, each of which costs many suggestions
_FROM_FRONT = 0.8  # the share of children whose parent is on the front
_DROP, _ADD = 0.2, 0.35  # the shares of mutations that drop and that add; the rest swap
_ADD_ANOTHER = 0.3  # the chance of adding one more feature, which finds those that act together
_SUGGESTED = 0.7  # the share of new features that the lookahead supplies, where it can
# The shares of the other new features that have lowered an error, and that the population uses.
# The rest are drawn by their feature scores.
_PROVEN, _IN_USE = 0.3, 0.15
_MEMORY = 300  # successful additions that are remembered; more would adapt more slowly
_SMALL = 10  # below this size, a swap asks for suggestions after its drop, which costs more
# A table is wide if it has fewer rows than this, and than candidates. Its front then holds many
# subsets that fit by chance, so all parents come from tournaments. The lookahead gets a smaller
# pool of columns, and stops after _WIDE_PROPOSALS masks. Going on took most of a run's time on
# microarray and image tables, and gave fronts that were no better on test rows.
_FEW_ROWS, _WIDE_POOL, _WIDE_PROPOSALS = 300, 1000, 600
# A child that repeats an earlier mask is mutated again. The first attempts restart from its parent,
# the next continue from the child, and the last start from a random subset.
_FROM_PARENT, _FROM_ITSELF, _ATTEMPTS = 4, 10, 60


def cxShare(ind1: Any, ind2: Any, *, rng: Stream | None = None) -> tuple[Any, Any]:
    """Give ``ind1`` a share, drawn from 0 to 1, of the bits in which ``ind2`` differs.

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
    >>> child, _ = cxShare([1, 0, 1, 0], [1, 0, 0, 1])
    >>> child[:2]  # the bits on which the parents agree
    [1, 0]
    """
    draw, own = stream(rng).random, set(selected(ind1))
    share = draw()
    differing = sorted(own.symmetric_difference(selected(ind2)))
    assign(ind1, own.symmetric_difference([i for i in differing if draw() < share]))
    return ind1, ind2


class _Breeder:
    """The operators of `SparseNSGA2`. They never repeat a mask, and learn which features help."""

    checkpoint_state = (
        *("rng", "seen", "waiting", "until_greedy"),
        *("front", "in_use", "proven", "trials"),
    )

    def __init__(self, search: "SparseNSGA2", rng: Stream | None) -> None:
        problem, weights = search.problem, search.weights
        self.space, self.rng, self.first_subsets = problem.space, rng, search.first_subsets
        pool = np.array(self.space.free_groups, dtype=np.intp)
        if self.space.has_followers:  # A group's first column need not be the one that helps.
            pool = np.sort(self.space.candidates(f_scores(problem.data)))
        self.is_wide = problem.data.n_rows < min(len(pool), _FEW_ROWS)
        pool = pool[np.argsort(-weights[self.space.group_of[pool]], kind="stable")]
        pool = pool[: _WIDE_POOL if self.is_wide else MAX_POOL]
        self.lookahead = lookahead_for(
            problem.data, pool, np.arange(problem.data.n_rows), problem.folds
        )
        self.leading = problem.objectives.leading
        self.cumulative = np.cumsum(weights)
        self.seen: dict[bytes, None] = {}
        self.waiting: list[tuple[int, ...]] = []
        self.until_greedy = 0
        self.front: list[tuple[int, ...]] = []
        self.in_use: list[int] = []
        self.proven: list[int] = []
        # For each child with one new feature: that feature, and its parent's weighted error.
        self.trials: dict[bytes, tuple[int, float]] = {}

    def checkpoint_settings(self) -> dict[str, Any]:
        return {"class": type(self), "rng": self.rng, "cumulative": self.cumulative}

    @property
    def _looks_ahead(self) -> bool:
        return not self.is_wide or len(self.seen) < _WIDE_PROPOSALS

    def individual(self) -> Mask:
        rng, n_features = stream(self.rng), len(self.space.free_groups)
        size = log_uniform(1, min(_LARGEST_START, n_features), rng) if n_features else 0
        return self.space.mask([self._by_score() for _ in range(size)], rng)

    def population(self, n: int) -> list[Mask]:
        self.seen, self.waiting, self.front, self.until_greedy = {}, [], [], 0
        given = (self.space.mask(columns, self.rng) for columns in self.first_subsets[: n // 2])
        masks = list(filter(self._is_new, given))
        masks += self._greedy((n - len(masks)) // 2)
        for _ in range(100 * n):
            if len(masks) < n and self._is_new(mask := self.individual()):
                masks.append(mask)
        return masks

    def mutate(self, individual: Any, *, rng: Stream | None = None) -> tuple[Any]:
        """Drop, add or swap a feature."""
        rng, before = stream(rng), selected(individual)
        features, move = list(before), rng.random()
        if move >= _ADD and features:
            features.remove(pick(features, rng))
        if move < 1 - _DROP and self.space.free_groups:
            suggested = []
            if self._looks_ahead and before in self.front:
                is_small = 0 < len(features) < _SMALL
                suggested = self._suggestions(features if is_small else before)
            features.append(self._feature(suggested))
            while move < _ADD and rng.random() < _ADD_ANOTHER:
                features.append(self._feature(suggested))
        assign(individual, features)
        return (individual,)

    def vary(
        self, population: Sequence[Any], toolbox: Any, lambda_: int, cxpb: float, mutpb: float
    ) -> list[Any]:
        rng, front = stream(self.rng), self._learn(population)
        offspring = self._greedy(lambda_ // 2)
        winners = selBinaryTournament(population, 2 * (lambda_ - len(offspring)), rng=rng)
        for parent, partner in zip(winners[::2], winners[1::2]):
            if not self.is_wide and rng.random() < _FROM_FRONT:
                # The square root favours the end of the front with the lowest error.
                parent = front[int(len(front) * rng.random() ** 0.5)]
            if (child := self._child(parent, partner, toolbox, cxpb)) is not None:
                offspring.append(child)
                if len(gained := set(child.indices).difference(parent.indices)) == 1:
                    self.trials[child.key()] = gained.pop(), parent.fitness.wvalues[self.leading]
        return offspring

    def _learn(self, population: Sequence[Mask]) -> list[Mask]:
        """Note which new features lowered an error, and return the front, lowest error last."""
        make_room(self.seen)
        for mask in population:
            feature, to_beat = self.trials.get(mask.key(), (0, np.inf))
            if mask.fitness.wvalues[self.leading] > to_beat:
                self.proven.append(feature)
        self.proven, self.trials = self.proven[-_MEMORY:], {}
        self.in_use = [pick(mask.indices, stream(self.rng)) for mask in population]
        ranks = front_numbers(population)
        front = [mask for mask, rank in zip(population, ranks) if rank == 0]
        front.sort(key=lambda mask: (mask.fitness.wvalues[self.leading], self.space.size(mask)))
        self.front = [self.space.groups_of(mask) for mask in front]
        return front

    def _child(self, parent: Mask, partner: Mask, toolbox: Any, cxpb: float) -> Mask | None:
        rng, child = stream(self.rng), toolbox.clone(parent)
        if rng.random() < cxpb:
            child = toolbox.mate(child, toolbox.clone(partner))[0]
        for attempt in range(_ATTEMPTS):
            self.space.repair(child, rng)
            if self._is_new(child):
                del child.fitness.values
                return child
            if attempt < _FROM_PARENT:
                child.indices = parent.indices
            elif attempt >= _FROM_ITSELF:
                features = self.space.free_groups
                child.indices = sample(features, log_uniform(1, min(len(features), 99), rng), rng)
            (child,) = toolbox.mutate(child)
        return None

    def _greedy(self, n: int) -> list[Mask]:
        """Return up to ``n`` prefixes of a greedy order, which is rebuilt at intervals."""
        self.until_greedy -= 2 * n
        if self.until_greedy < 0 and self.space.free_groups and self._looks_ahead:
            self.until_greedy, features = _GREEDY_EVERY, [self._by_score()]
            reach = min(
                _LARGEST_START, max([_GREEDY_SIZE, *(2 * len(each) for each in self.front)])
            )
            while len(features) <= reach and self.space.has_room(features):
                if len(features) <= _GREEDY_SIZE or len(features) % 4 == 0:
                    self.waiting.append(tuple(features))
                if not (best := self._suggestions(features)):
                    break
                features.append(best[0])
        prefixes, self.waiting = self.waiting[:n], self.waiting[n:]
        return list(filter(self._is_new, (self.space.mask(each, self.rng) for each in prefixes)))

    def _suggestions(self, features: Sequence[int]) -> list[int]:
        columns = self.lookahead.suggestions(tuple(self.space.columns(features)))
        if not self.space.has_followers:
            return columns
        return list(dict.fromkeys(self.space.group_of[columns].tolist()))

    def _feature(self, suggested: list[int]) -> int:
        rng = stream(self.rng)
        if suggested and rng.random() < _SUGGESTED:
            return suggested[log_uniform(1, len(suggested), rng) - 1]
        source = rng.random()
        if source < _IN_USE and self.in_use:
            return pick(self.in_use, rng)
        if source < _IN_USE + _PROVEN and self.proven:
            return pick(self.proven, rng)
        return self._by_score()

    def _by_score(self) -> int:
        return bisect(self.cumulative, stream(self.rng).random() * self.cumulative[-1])

    def _is_new(self, mask: Mask) -> bool:
        known = len(self.seen)
        self.seen[digest(mask.key())] = None
        return len(self.seen) > known


class SparseNSGA2(Search):
    """The recommended search: NSGA-II that starts small and changes one feature at a time.

    New features come from a smooth neighbours loss that looks one step ahead, from those that have
    lowered an error in this run, and from their feature scores. Most children are made next to
    the front. No mask is proposed twice, and only one mask per objective vector survives.

    On a table with under 300 rows and more columns than rows, the lookahead guides only the first
    600 masks, and all parents come from tournaments. Even so, it can fit the folds with a handful
    of columns that predict new rows poorly. `study` scores its front on test rows.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.
    scores : {"relieff", "f", "mutual_info"}, callable or array, optional
        A function of (X, y), or one feature score per column. Higher is better. By default each
        column takes the better of its F and ReliefF ranks.

    Attributes
    ----------
    first_subsets : sequence of lists of column positions
        Set it before a run to fill up to half of the first population.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 300))
    >>> problem = FeatureSelectionProblem(X, X[:, 7] + X[:, 250] > 0)
    >>> SparseNSGA2(problem, max_evals=1000, seed=0).run().subsets[1]
    ['x7', 'x250']
    """

    pc = 0.5
    outside_budget = "scores every feature, and looks ahead with a smooth neighbours loss"
    first_subsets: Sequence[Sequence[int]] = ()

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        seed: Any = None,
        *,
        scores: Any = None,
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        features = problem.space.free_groups
        kinds = ("f", "relieff") if scores is None else (scores,)
        ranks = np.min([rankdata(-feature_scores(problem, by)[features]) for by in kinds], axis=0)
        # A feature's chance falls with its rank. A uniform part keeps every feature within reach.
        by_rank = 1 / (ranks + 9)
        self.weights = np.zeros(problem.n_features)
        self.weights[features] = 0.9 * by_rank + 0.1 * by_rank.sum() / max(len(features), 1)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space, breeder = self.problem.space, _Breeder(self, rng)
        register_problem(toolbox, self.problem, breeder.individual)
        toolbox.register("population", breeder.population)
        register_feasible(toolbox, "mate", cxShare, space, rng=rng)
        register_feasible(toolbox, "mutate", breeder.mutate, space, rng=rng)
        toolbox.register("vary", breeder.vary)
        toolbox.register("select", selDistinctNSGA2)
