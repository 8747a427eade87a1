"""Running the orders on the training rows of each fold, to measure how much they overfit."""

from collections.abc import Sequence

import numpy as np

from deap_fs._runtime.thread_limits import single_threaded
from deap_fs._runtime.threads import share_out, thread_count
from deap_fs.data import Fold
from deap_fs.problem import Columns, SearchSpace
from deap_fs.ranking import Order, Sample, Subsets
from deap_fs.selector._comparison import MAX_PARTS, Comparison
from deap_fs.selector._effort import Effort
from deap_fs.selector._subsets import Subset, n_independent

# The gap at one size is noisy, so it is smoothed by a Gaussian of this width in log size.
_POOLING_WIDTH = 0.4
# The smoothing ignores a size whose standard error is this many times larger.
_NOISIER = 5


class Resamples:
    """The subsets that the orders choose in up to ten folds, and their errors on the test rows."""

    def __init__(self, comparison: Comparison) -> None:
        self.problem, self.runner = comparison.problem, comparison.runner
        self.folds = resamples_of(comparison.folds, self.problem.data.n_rows)
        self.comparison = (
            comparison
            if self.folds is comparison.folds
            else Comparison(self.problem, self.folds, self.runner)
        )
        self._chosen: dict[Order, tuple[int, list[Subsets]]] = {}
        # For each order and fold: the test error at some sizes.
        self.curves: dict[Order, dict[int, dict[int, float]]] = {}

    def test(self, orders: Sequence[Order], sizes: Sequence[int]) -> None:
        """Run orders in each fold, and test their subsets of some sizes on the fold's test rows."""
        space, count = self.problem.space, self.problem.features.count
        self._run(orders, sizes[-1])
        trials = [
            (order, fold, each)
            for order in orders
            for fold, own in enumerate(self._chosen[order][1])
            for each in at_sizes(space, own, sizes)
        ]
        self.comparison.test((fold, each) for _, fold, each in trials)
        for order, fold, each in trials:
            if np.isfinite(error := self.comparison.error(fold, each)):
                self.curves.setdefault(order, {}).setdefault(fold, {})[count(each)] = error

    def with_allowances(self, order: Order, rows: list[Subset]) -> list[Subset]:
        """Give an order's subsets the gap between their search errors and its test errors."""
        if not rows or order not in self.curves:
            return rows
        sizes = np.array([row.size for row in rows])
        tested = [np.transpose(sorted(each.items())) for each in self.curves[order].values()]
        curves = np.array([np.interp(np.log(sizes), np.log(at), own) for at, own in tested])
        gaps = curves.mean(axis=0) - [row.search_error for row in rows]
        noise = curves.std(axis=0, ddof=min(1, len(curves) - 1))
        noise /= n_independent(self.folds, self.problem.data.n_rows) ** 0.5
        # Interpolated errors are biased, so only the row nearest to each tested size counts.
        ratios = np.concatenate([at for at, _ in tested])[:, None] / sizes
        known = np.unique(abs(np.log(ratios)).argmin(axis=1))
        known = known[sizes[known].argsort(kind="stable")]
        logs = np.log(sizes[known])
        nearness = np.exp(-(((logs[:, None] - logs) / _POOLING_WIDTH) ** 2))
        nearness *= noise[known] <= _NOISIER * noise[known, None]
        # On all rows an order overfits less than on a fold's training rows, in proportion.
        gaps *= np.mean([len(train) / (len(train) + len(test)) for train, test in self.folds])
        # A search error can only be too low, so a negative gap is noise and counts as zero.
        pooled = np.maximum(nearness @ gaps[known] / nearness.sum(axis=1), 0.0)
        allowances = np.interp(sizes, sizes[known], pooled)
        return [
            row._replace(allowance=float(allowance), uncertainty=float(uncertainty))
            for row, allowance, uncertainty in zip(rows, allowances, noise)
        ]

    def picks(self, order: Order, pick: Subset) -> list[Columns]:
        """Return the subset that an order chooses in each fold, of the size of the pick."""
        space = self.problem.space
        with self.runner.stage():
            self._run([order], pick.size)
            found = [at_sizes(space, own, [pick.size]) for own in self._chosen[order][1]]
            return [own[0] if own else () for own in found]
        return [pick.columns]

    def _run(self, orders: Sequence[Order], max_size: int) -> None:
        if not (orders := [o for o in orders if self._chosen.get(o, (0,))[0] < max_size]):
            return
        found: dict[Order, list[Subsets]] = {order: [[] for _ in self.folds] for order in orders}

        def run_some(start: int, stop: int) -> None:
            for number in range(start, stop):
                sample = Sample(self.problem, self.folds[number][0], max_size)
                for order in orders:
                    self.runner.watch.check()
                    found[order][number] = subsets_by(order, sample)
                    self.runner.advance(Effort.FITS_PER_ORDER)

        n_threads = thread_count(self.problem.n_jobs)
        with single_threaded():  # The limit holds for the process, so no thread may lift it early.
            share_out(run_some, len(self.folds), n_threads)
        self._chosen |= {order: (max_size, by_fold) for order, by_fold in found.items()}


def subsets_by(order: Order, sample: Sample) -> Subsets:
    """Run an order on one thread, as the rounding of more could decide between equal columns."""
    with single_threaded():
        return order(sample) if len(sample.pool) else []


def at_sizes(space: SearchSpace, subsets: Subsets, sizes: Sequence[int]) -> list[Columns]:
    """Return the columns of the largest feasible subset within each size, without repeats."""
    subsets = [groups for groups in [[], *subsets] if space.n_selected(groups) >= space.min_size]
    places = np.searchsorted(list(map(space.n_selected, subsets)), sizes, "right") - 1
    return [tuple(sorted(space.columns(subsets[at]))) for at in dict.fromkeys(places) if at >= 0]


def resamples_of(folds: Sequence[Fold], n_rows: int) -> Sequence[Fold]:
    """Return at most ten folds. Many tiny ones, as in leave-one-out, are merged into ten."""
    n = MAX_PARTS
    if len(folds) <= n:
        return folds
    if sum(len(test) for _, test in folds[:n]) < n_rows / 2:
        merged = []
        for part in (folds[first::n] for first in range(n)):
            trained = np.bincount(np.concatenate([train for train, _ in part]), minlength=n_rows)
            test = np.unique(np.concatenate([test for _, test in part]))
            merged.append((np.setdiff1d(np.flatnonzero(trained >= len(part)), test), test))
        if all(len(train) >= n_rows / 2 for train, _ in merged):
            return merged
    return folds[-n:]
