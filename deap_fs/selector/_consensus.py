"""The default way to find subsets: agree on an order of features, then let a search challenge it.

1. On the training rows of each of ten folds, features are put in order, in a few ways. The
   estimator's error on that fold's test rows, which the order never saw, tells what each size is
   really worth.
2. The features that those orders favour are ordered again on all rows. Each prefix is a subset.
3. `SparseNSGA2` searches with the estimator and scorer themselves. Its subsets replace the prefixes
   where they win by more than a search could gain by overfitting.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from deap_fs._individuals import Mask
from deap_fs._runtime.threads import share_out, thread_count
from deap_fs._runtime.workers import parallel_map
from deap_fs.data import Fold
from deap_fs.engines import scaler_and_model
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import MAX_POOL, f_scores
from deap_fs.search import SparseNSGA2
from deap_fs.selector._forward import KINDS, forward_order
from deap_fs.selector._subsets import Subset, standard_error

_AGREED_POOL = 120
_PAIRED = 8
_RESAMPLES = 10
_USUAL_SIZE = 50
_LARGEST_SIZE = 200

# What one fold tells: for each kind of order, its genes, and its test error at some sizes.
Trial = list[tuple[list[int], list[int], list[float]]]


class Consensus:
    """The steps of the default method, on a problem whose folds judge the subsets."""

    def __init__(self, problem: FeatureSelectionProblem, max_evals: int) -> None:
        self.problem, rules = problem, problem.space.rules
        self.resamples = _resamples(problem.folds, len(problem.task.y))
        start = max(rules.min_features, len(rules.required))
        # A bound that the user set is worth reaching.
        reach = _USUAL_SIZE if rules.max_features == problem.n_features else _LARGEST_SIZE
        self.max_size = min(rules.max_features, start - 1 + reach)
        is_knn = type(scaler_and_model(problem.task.estimator)[1]) is KNeighborsClassifier
        self.kinds = KINDS[: min(2 if is_knn else 3, max(1, max_evals // 20))]
        # From 0 for a tall table to 1 for a wide one, where any choice of columns overfits.
        self.width = min(1.0, len(problem.space.genes) / len(problem.task.y))
        # The steps outside the search take at most half of the budget.
        share = max(1, max_evals // (6 * len(self.kinds)))
        self.n_tested = min(14, share)
        self.n_judged = min(self.max_size, max(2, share))  # the shortest and the longest, at least
        self.n_challengers = min(40, max(1, max_evals // 6))
        self.search_budget = (
            max_evals - self.n_challengers - len(self.kinds) * (self.n_tested + self.n_judged)
        )

    def run_trials(self, trials: list[Trial], after_each: Callable[[], None]) -> None:
        """Append a trial for each fold that has none yet."""
        problem, folds = self.problem, self.resamples[len(trials) :]
        orders: list[Any] = [None] * len(folds)

        def order_some(start: int, stop: int) -> None:
            for i in range(start, stop):
                pool = self._ranked_genes(folds[i][0])[:MAX_POOL]
                orders[i] = [
                    forward_order(problem, pool, folds[i][0], self.max_size, kind)
                    for kind in self.kinds
                ]

        share_out(order_some, len(folds), thread_count(problem.n_jobs))
        n_jobs = 1 if problem.uses_fast_path else problem.n_jobs  # a fast path has its threads
        for trial in parallel_map(_test_orders, self, zip(folds, orders), n_jobs):
            trials.append(trial)
            after_each()

    def agreed_subsets(self, trials: list[Trial], kind: int) -> list[Subset]:
        """Order the features that the folds favour on all rows, and judge the prefixes."""
        problem, rows = self.problem, np.arange(len(self.problem.task.y))
        results, votes = [trial[kind] for trial in trials], np.zeros(problem.n_features)
        for genes, _, _ in results:
            votes[genes] += 1 / (np.arange(len(genes)) + 5)
        ranked = self._ranked_on_all_rows
        pool = ranked[np.argsort(-votes[ranked], kind="stable")]
        pool = pool[: max(_AGREED_POOL, 2 * self.max_size)]
        order = forward_order(problem, pool, rows, self.max_size, self.kinds[kind])
        subsets = judged(problem, self.prefixes(order, self.n_judged))
        sizes = [subset.size for subset in subsets]
        curves = [np.interp(sizes, tested, errors) for _, tested, errors in results if tested]
        if not curves:
            return subsets
        # A prefix is charged what it gained from being judged on rows that it has seen. That gain
        # is noisy, and changes slowly with the size, so neighbouring sizes pool theirs.
        gains = np.mean(curves, axis=0) - [subset.search_error for subset in subsets]
        noise = np.array(
            [standard_error(c, self.resamples, len(rows)) for c in np.transpose(curves)]
        )
        logs = np.log(sizes)
        nearness = np.exp(-(((logs[:, None] - logs) / 0.4) ** 2))
        nearness *= noise <= 5 * noise[:, None]  # a far noisier size would drown a precise one
        allowances = (nearness * gains).sum(axis=1) / nearness.sum(axis=1)
        return [
            subset._replace(allowance=float(allowance), uncertainty=float(uncertainty))
            for subset, allowance, uncertainty in zip(subsets, allowances, noise)
        ]

    def with_best_pair(self, search: SparseNSGA2, front: list[Mask]) -> list[Mask]:
        """Try pairs of the search's favourite genes, and add one that beats the whole front.

        Two columns that matter only jointly give neither an order nor a short search a first step.
        This spends what a short front leaves of the challengers' budget.
        """
        space = self.problem.space
        genes = np.argsort(-search.weights, kind="stable")[
            : min(_PAIRED, len(space.genes))
        ].tolist()
        masks = (self._mask(pair) for pair in combinations(genes, 2))
        pairs = list(filter(space.allows, masks))[: max(0, self.n_challengers - len(front) - 1)]
        errors = [error for error, _ in search.problem.evaluate_batch(pairs)]
        if not pairs or not front or min(errors) >= front[-1].fitness.values[0]:
            return front
        best = pairs[np.argmin(errors)]
        return [*(mask for mask in front if space.size(mask) < space.size(best)), best]

    def challengers(self, front: Sequence[Mask], agreed: list[Subset]) -> list[Subset]:
        """Judge a search's front. It is charged as the agreed subsets are, and a little more."""
        subsets = judged(self.problem, _thinned(front, self.n_challengers))
        if not agreed:
            return subsets
        charged = []
        for subset in subsets:
            # A search is most like the order that overfits most.
            rival = min(agreed, key=lambda each: (abs(each.size - subset.size), -each.allowance))
            uncertainty = max(subset.uncertainty, rival.uncertainty)
            allowance = max(rival.allowance, 0.0) + 0.5 * self.width * uncertainty
            charged.append(subset._replace(allowance=allowance, uncertainty=uncertainty))
        return charged

    def prefixes(self, order: Sequence[int], most: int) -> list[Mask]:
        """Return at most so many of an order's feasible beginnings, mostly the short ones."""
        masks = (self._mask(order[:count]) for count in range(len(order) + 1))
        return _thinned(list(filter(self.problem.space.allows, masks)), most)

    def resampled(self, trials: list[Trial], kind: int, size: int) -> list[tuple[int, ...]]:
        """Return what each fold's order of one kind would have chosen with so many features."""
        columns = self.problem.space.columns
        return [tuple(columns(trial[kind][0])[:size]) for trial in trials]

    def _mask(self, genes: Sequence[int]) -> Mask:
        return Mask.from_indices(self.problem.space.columns(genes), self.problem.n_features)

    @cached_property
    def _ranked_on_all_rows(self) -> np.ndarray:
        return self._ranked_genes(np.arange(len(self.problem.task.y)))

    def _ranked_genes(self, rows: np.ndarray) -> np.ndarray:
        task, space = self.problem.task, self.problem.space
        scores = space.by_gene(f_scores(task.table, task.target, task.classification, rows))
        return np.argsort(-scores, kind="stable")[: len(space.genes)]


def judged(problem: FeatureSelectionProblem, masks: Sequence[Mask]) -> list[Subset]:
    """Cross-validate masks, leaving out those on which the estimator fails."""
    pairs = zip(masks, problem.errors_or_inf(masks))
    return [Subset.of(problem, mask, errors) for mask, errors in pairs if np.isfinite(errors).all()]


def _test_orders(
    method: Consensus, item: tuple[Fold, list[list[int]]], n_jobs: int | None
) -> Trial:
    fold, orders = item
    problem = method.problem
    problem = problem.on_folds([fold], problem.n_jobs if problem.uses_fast_path else n_jobs)
    trial = []
    for order in orders:
        rows = judged(problem, method.prefixes(order, method.n_tested))
        trial.append((order, [row.size for row in rows], [row.search_error for row in rows]))
    problem.path.close()
    return trial


def _thinned(masks: Sequence[Mask], most: int) -> list[Mask]:
    """Keep the last mask, and others at steps that grow along the list."""
    if len(masks) <= most:
        return list(masks)
    places = np.geomspace(len(masks), 1, most)[::-1].round().astype(int) - 1
    return [masks[place] for place in np.maximum(places, np.arange(most))]


def _resamples(folds: list[Fold], n_rows: int) -> list[Fold]:
    """Return at most ten folds. Many tiny ones, as in leave-one-out, are merged."""
    if len(folds) > _RESAMPLES and sum(len(test) for _, test in folds[:_RESAMPLES]) < n_rows / 2:
        merged = []
        for part in (folds[first::_RESAMPLES] for first in range(_RESAMPLES)):
            trained = np.bincount(np.concatenate([train for train, _ in part]), minlength=n_rows)
            test = np.unique(np.concatenate([test for _, test in part]))
            merged.append((np.setdiff1d(np.flatnonzero(trained >= len(part)), test), test))
        if all(len(train) >= n_rows / 2 for train, _ in merged):
            return merged
    return folds[-_RESAMPLES:]
