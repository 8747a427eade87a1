"""The selector's default method: resamples agree on an order, and a search challenges it.

With many columns, some subset fits any folds by luck, and a search finds it. So the method measures
how much each candidate's search error flatters, and adds that *allowance* before comparing them.

1. Order. On the training rows of each of up to ten folds, the columns are put in a few orders. The
   error of their prefixes on that fold's test rows shows what each size is really worth.
2. Agree. The columns that the folds favour are ordered again on all rows. Each prefix is a
   candidate, and its allowance is the gap between its search error and the error of step 1.
3. Challenge. `SparseNSGA2` searches with the estimator and the scorer themselves. Its subsets get
   the allowance of the nearest prefix and a little more, so they win only by a clear margin.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs._runtime.threads import share_out, thread_count
from deap_fs._runtime.workers import parallel_map
from deap_fs.data import Fold, Folds
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import MAX_POOL, f_scores, orders_for
from deap_fs.search import SparseNSGA2
from deap_fs.selector._runner import Runner
from deap_fs.selector._subsets import (
    Selection,
    Subset,
    SubsetTable,
    cross_validate,
    standard_error,
    worth_their_cost,
)

# These trade time for a slightly better pick, and were tuned for held-out error on wide data.
_N_RESAMPLES = 10
_N_FAVOURED = 120  # The columns that are ordered again on all rows.
_N_PAIRED = 8  # The search's best-scored columns, of which every pair is tried.
_MOST_TESTED_PREFIXES = 14
_MOST_CHALLENGERS = 40
_EVALS_PER_ORDER = 20  # A smaller budget leaves out the later orders.
# An order stops this far past the smallest allowed size, or further if max_features asks for it.
_USUAL_REACH, _LONGEST_REACH = 50, 200
# A column at place p of a fold's order gets 1 / (p + 5) votes, so first place is worth two sixths.
_VOTE_OFFSET = 5
# Sizes pool their allowances under a Gaussian of this width in log size, as each alone is noisy.
_POOLING_WIDTH = 0.4
# A size is left out of the pool of another whose standard error is this many times smaller.
_NOISIER = 5
# On a table with as many columns as rows, these many standard errors are added to a challenger's
# allowance, and tolerated in a larger subset that is asked for by size. On a tall table, none are.
_CHALLENGER_MARGIN, _LARGER_TOLERANCE = 0.5, 1.5

Trial = list[tuple[list[int], list[int], list[float]]]
"""What one fold tells of each order: its genes, some sizes, and the test error at those sizes."""


class Consensus:
    """The default method.

    Parameters
    ----------
    problem : FeatureSelectionProblem
        The search runs on its folds.
    final_folds : Folds
        The folds on which all candidates are compared. If they are new, they take away what the
        search gained by fitting its own.
    max_evals, pop_size, seed
        As in `ParetoFeatureSelector`.
    """

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        final_folds: Folds,
        max_evals: int,
        pop_size: int,
        seed: int,
    ) -> None:
        self.searched, self.pop_size, self.seed = problem, pop_size, seed
        self.problem = problem
        if final_folds is not problem.folds:
            self.problem = problem.on_folds(final_folds, problem.n_jobs)
        self.data, self.space = problem.data, problem.space
        self.features = problem.features
        self.resamples = _resamples(final_folds, self.data.n_rows)
        bound = self.space.max_size
        reach = _USUAL_REACH if bound is None else _LONGEST_REACH
        self.max_size = min(bound or len(self.features.names), self.space.min_size - 1 + reach)
        self.orders = orders_for(problem.estimator)[: max(1, max_evals // _EVALS_PER_ORDER)]
        # This runs from 0 for a tall table to 1 for a wide one, where any choice overfits.
        self.width = min(1.0, len(self.space.genes) / self.data.n_rows)
        # Testing prefixes, comparing prefixes and comparing challengers each get at most a sixth of
        # the budget. The search gets the rest.
        share = max(1, max_evals // (6 * len(self.orders)))
        self.n_tested = min(_MOST_TESTED_PREFIXES, share)
        self.n_compared = min(self.max_size, max(2, share))
        self.n_challengers = min(_MOST_CHALLENGERS, max(1, max_evals // 6))
        spent = self.n_challengers + len(self.orders) * (self.n_tested + self.n_compared)
        self.search_budget = max_evals - spent

    def run(self, runner: Runner) -> Selection:
        """Find the best subset of each size."""
        front = self._search(runner)
        trials = runner.parts(self._trials, self.resamples)
        by_order = [self._agreed(trials, number) for number in range(len(self.orders))]
        agreed = [subset for subsets in by_order for subset in subsets]
        candidates = agreed + self._challengers(front, agreed)
        self.problem.close()
        candidates = candidates or cross_validate(self.searched, front)
        if candidates and self.space.size_name == "cost":
            # Nearly every candidate has a cost of its own, so the table would list them all.
            candidates = worth_their_cost(candidates)
        table = SubsetTable(candidates, _LARGER_TOLERANCE * self.width, self.searched.notes)
        chosen = table.pick()
        for number, subsets in enumerate(by_order):
            if chosen in subsets:
                orders = (self.features.of(self.space.columns(t[number][0])) for t in trials)
                picks = (self.features.columns_of(order[: chosen.size]) for order in orders)
                return Selection(table, list(map(tuple, picks)))
        return Selection(table, [mask.indices for mask in front])

    def _search(self, runner: Runner) -> list[Mask]:
        """Return the search's front, ended by a pair of columns if one beats all of it.

        Two columns that matter only jointly give neither an order nor a short search a first step.
        The pairs spend what a short front leaves of the challengers' budget.
        """
        space, budget = self.space, self.search_budget
        search = SparseNSGA2(self.searched, min(self.pop_size, budget), budget, self.seed)
        front = runner.front_of(search)
        genes = np.argsort(-search.weights, kind="stable")[: min(_N_PAIRED, len(space.genes))]
        masks = (self._mask(pair) for pair in combinations(genes.tolist(), 2))
        pairs = list(filter(space.allows, masks))[: max(0, self.n_challengers - len(front) - 1)]
        errors = [error for error, _ in self.searched.evaluate_batch(pairs)]
        if not pairs or not front or min(errors) >= front[-1].fitness.values[0]:
            return front
        best = pairs[np.argmin(errors)]
        return [*(mask for mask in front if space.size(mask) < space.size(best)), best]

    def _trials(self, folds: Sequence[Fold]) -> Iterator[Trial]:
        """Order the columns on each fold's training rows, and test the orders on its test rows."""
        problem = self.problem
        orders: list[Any] = [None] * len(folds)

        def order_some(start: int, stop: int) -> None:
            for i, (train, _) in enumerate(folds[start:stop], start):
                given = self.data, self.space, self._ranked(train)[:MAX_POOL], train
                orders[i] = [
                    order(*given, self.max_size) if len(given[2]) else [] for order in self.orders
                ]

        share_out(order_some, len(folds), thread_count(problem.n_jobs))
        n_jobs = 1 if problem.uses_fast_path else problem.n_jobs  # A fast engine has its threads.
        return parallel_map(Consensus._test_orders, self, zip(folds, orders), n_jobs)

    def _test_orders(self, item: tuple[Fold, list[list[int]]], n_jobs: int | None) -> Trial:
        fold, orders = item
        n_jobs = self.problem.n_jobs if self.problem.uses_fast_path else n_jobs
        problem, trial = self.problem.on_folds(Folds([fold]), n_jobs), []
        for genes in orders:
            rows = cross_validate(problem, self._prefixes(genes, self.n_tested))
            trial.append((genes, [row.size for row in rows], [row.search_error for row in rows]))
        problem.close()
        return trial

    def _agreed(self, trials: list[Trial], number: int) -> list[Subset]:
        """Apply one order to the columns that it favoured in the folds, and return its prefixes."""
        results, votes = [trial[number] for trial in trials], np.zeros(self.space.n_features)
        for genes, _, _ in results:
            votes[genes] += 1 / (np.arange(len(genes)) + _VOTE_OFFSET)
        ranked, rows = self._ranked(None), np.arange(self.data.n_rows)
        pool = ranked[np.argsort(-votes[self.space.gene_of[ranked]], kind="stable")]
        owners = self.space.gene_of[pool]
        favoured = list(dict.fromkeys(owners.tolist()))[: max(_N_FAVOURED, 2 * self.max_size)]
        pool = pool[np.isin(owners, favoured)][:MAX_POOL]
        genes = (
            self.orders[number](self.data, self.space, pool, rows, self.max_size)
            if len(pool)
            else []
        )
        subsets = cross_validate(self.problem, self._prefixes(genes, self.n_compared))
        sizes = [subset.size for subset in subsets]
        curves = [np.interp(sizes, tested, errors) for _, tested, errors in results if tested]
        if not curves or not subsets:
            return subsets
        gaps = np.mean(curves, axis=0) - [subset.search_error for subset in subsets]
        noise = np.array(
            [standard_error(c, self.resamples, len(rows)) for c in np.transpose(curves)]
        )
        logs = np.log(sizes)
        nearness = np.exp(-(((logs[:, None] - logs) / _POOLING_WIDTH) ** 2))
        nearness *= noise <= _NOISIER * noise[:, None]
        # Choosing on the same rows can only flatter. A gap below zero is noise, and earns nothing.
        allowances = np.maximum((nearness * gaps).sum(axis=1) / nearness.sum(axis=1), 0.0)
        return [
            subset._replace(allowance=float(allowance), uncertainty=float(uncertainty))
            for subset, allowance, uncertainty in zip(subsets, allowances, noise)
        ]

    def _challengers(self, front: Sequence[Mask], agreed: list[Subset]) -> list[Subset]:
        """Cross-validate the search's front on the final folds, and give it its allowances."""
        subsets = cross_validate(self.problem, _thinned(front, self.n_challengers))
        for place, subset in enumerate(subsets if agreed else ()):
            # A search overfits at least as much as the order that overfits most at that size.
            rival = min(agreed, key=lambda each: (abs(each.size - subset.size), -each.allowance))
            uncertainty = max(subset.uncertainty, rival.uncertainty)
            allowance = rival.allowance + _CHALLENGER_MARGIN * self.width * uncertainty
            subsets[place] = subset._replace(allowance=allowance, uncertainty=uncertainty)
        return subsets

    def _prefixes(self, order: Sequence[int], limit: int) -> list[Mask]:
        """Return up to ``limit`` feasible prefixes of an order, at geometrically spaced lengths."""
        masks = (self._mask(order[:count]) for count in range(len(order) + 1))
        return _thinned(list(filter(self.space.allows, masks)), limit)

    def _mask(self, genes: Sequence[int]) -> Mask:
        return Mask.from_indices(self.space.columns(genes), self.space.n_features)

    def _ranked(self, rows: np.ndarray | None) -> np.ndarray:
        """Return the candidate columns by their F statistic on some rows or on all, best first."""
        return self.space.candidates(f_scores(self.data, rows))


def _thinned(masks: Sequence[Mask], limit: int) -> list[Mask]:
    """Keep up to ``limit`` masks at geometrically spaced places, the last one among them."""
    if len(masks) <= limit:
        return list(masks)
    places = np.geomspace(len(masks), 1, limit)[::-1].round().astype(int) - 1
    return [masks[place] for place in np.maximum(places, np.arange(limit))]


def _resamples(folds: list[Fold], n_rows: int) -> list[Fold]:
    """Return at most ten folds. Many tiny ones, as in leave-one-out, are merged into ten."""
    n = _N_RESAMPLES
    if len(folds) > n and sum(len(test) for _, test in folds[:n]) < n_rows / 2:
        merged = []
        for part in (folds[first::n] for first in range(n)):
            trained = np.bincount(np.concatenate([train for train, _ in part]), minlength=n_rows)
            test = np.unique(np.concatenate([test for _, test in part]))
            merged.append((np.setdiff1d(np.flatnonzero(trained >= len(part)), test), test))
        if all(len(train) >= n_rows / 2 for train, _ in merged):
            return merged
    return folds[-n:]
