"""The selector's default method: orders that suit the model propose, and the model decides.

1. Test. With many columns, some subset fits any folds by luck. If fits are cheap, each order of
   columns is run on each fold's training rows and tested on its test rows. The gap between that
   error and the search error is an *allowance*, which is added before subsets are compared.
2. Propose. On all rows, each order proposes a subset of every size. Orders use cheap stand-ins for
   the model, so the model itself is fitted only to compare what they propose. All pairs of columns
   are screened too, for those that matter only jointly.
3. Race. The subsets are cross-validated, small ones first and larger ones while the error falls.
   For a slow model, a subset that loses to a rival of its size on two folds gets no more.
4. Challenge. Where it can pay, an evolutionary search starts from the subsets so far.
5. Confirm. On a tall table all this used a sample of the rows, which grows until the pick stays.
"""

import math
import random
from collections.abc import Sequence

import numpy as np

from deap_fs._runtime.pauses import pause
from deap_fs.data import Folds, sampled_folds
from deap_fs.problem import Columns, FeatureSelectionProblem
from deap_fs.ranking import Order, Sample, interaction_order, univariate_order
from deap_fs.search import SparseNSGA2
from deap_fs.selector._comparison import Comparison
from deap_fs.selector._effort import Effort, thinned
from deap_fs.selector._resamples import Resamples, at_sizes, subsets_by
from deap_fs.selector._runner import Runner
from deap_fs.selector._subsets import Selection, Subset, SubsetTable, worth_their_cost

# Larger sizes are tried while the best subset has at least this share of the last size.
_STILL_FALLING = 0.7
# Subsets that start with an interacting pair are tried at this many sizes, unless some order has
# that pair in one of its first few subsets.
_PAIR_REACH, _PAIR_IS_KNOWN = 7, 3
# Standard errors added to the allowance of a search's subset, on a table at least as wide as tall.
# Both this and the next shrink to zero on a tall table, where little is overfitted.
_CHALLENGER_MARGIN = 0.5
# Standard errors by which a larger subset may be worse, and still be preferred by `subset(n)`.
_LARGER_TOLERANCE = 1.5
# Most subsets of a search's front that are compared. Each costs a cross-validation.
_MOST_CHALLENGERS = 40
# Evaluations of the search for any subset that works, if the model fails on all proposed ones.
_RESCUE_EVALS = 100
# The first sample of a tall table's rows, and its growth at each step. Less needs more steps.
_FIRST_ROWS, _GROWTH = 5000, 4
# If time is short, the sizes nearest to this one are compared first.
_USUAL_SIZE = 7


class Consensus:
    """The default method.

    Parameters
    ----------
    problem : FeatureSelectionProblem
        A search runs on its folds.
    folds : Folds
        The folds on which all subsets are compared. Folds other than the problem's remove what a
        search gained by overfitting, and on a tall table only a sample of their rows is used.
    effort : Effort
    pop_size, seed
        As in `ParetoFeatureSelector`.
    runner : Runner
    """

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        folds: Folds,
        effort: Effort,
        pop_size: int,
        seed: int,
        runner: Runner,
    ) -> None:
        self.problem, self.folds, self.effort, self.runner = problem, folds, effort, runner
        self.pop_size, self.seed = pop_size, seed
        self.data, self.space = problem.data, problem.space
        # This runs from 0 for a tall table to 1 for a wide one, where any choice overfits.
        self.width = min(1.0, len(self.space.free_groups) / self.data.n_rows)
        self._compare_on(self.data.n_rows if folds is problem.folds else _FIRST_ROWS)
        self.resamples = Resamples(self.comparison)
        self.sample = Sample(problem, np.arange(self.data.n_rows), effort.sizes[-1])
        self.proposed: dict[Order, list[Columns]] = {}
        found = [self.space.mask(each, random.Random(seed)).indices for each in runner.found]
        self.searched = thinned(found[::-1], _MOST_CHALLENGERS)

    def run(self) -> Selection:
        """Find the best subset of each size."""
        effort, runner = self.effort, self.runner
        runner.plan(effort.n_fits(len(self.folds)), share=0.6 if self.is_sampled else 1.0)
        with runner.stage(0.5):
            self.resamples.test(effort)
        with runner.stage():
            with runner.stage(0.4):
                self._propose()
            self._race()
            self.comparison.cross_validate(self.searched)
            if effort.search_evals >= 4:
                self._search(effort.search_evals)
        if not self._rows():
            self._rescue()
        table = self._table()
        with runner.stage():
            while self.is_sampled:
                earlier, table = table.pick(), self._on_more_rows(table)
                if table.pick().columns == earlier.columns:
                    break
        pick = table.pick()
        order = next(
            (o for o, own in self.proposed.items() if pick.columns in own), effort.orders[0]
        )
        return Selection(table, self.resamples.picks(order, pick))

    def _compare_on(self, n_rows: int) -> None:
        """Compare subsets on about ``n_rows`` rows from now on, if the table has many more."""
        folds = sampled_folds(self.folds, self.data, n_rows)
        self.n_rows, self.is_sampled = n_rows, _total_rows(folds) < _total_rows(self.folds)
        self.comparison = Comparison(self.problem, folds, self.runner)

    def _propose(self) -> None:
        for order in self.effort.orders:
            pause()
            self.proposed[order] = self._subsets(order, self.effort.sizes)
            self.runner.advance(self.effort.FITS_PER_ORDER)
        if self.effort.seeks_pairs:
            pause()
            fewest = self.space.min_size
            sizes = [size for size in self.effort.sizes if fewest < size < fewest + _PAIR_REACH]
            paired = self._subsets(interaction_order, sizes)
            subsets = (each for own in self.proposed.values() for each in own)
            small = [set(each) for each in subsets if self._size(each) < fewest + _PAIR_IS_KNOWN]
            if paired and not any(each.issuperset(paired[0]) for each in small):
                self.proposed[interaction_order] = paired

    def _race(self) -> None:
        sizes, n_sure = self.effort.sizes, self.effort.n_sure_sizes
        subsets = dict.fromkeys(each for own in self.proposed.values() for each in own)
        heats: list[list[Columns]] = [[] for _ in sizes]
        for each in subsets:
            heats[np.searchsorted(sizes, self._size(each))].append(each)
        if self.runner.time_left < math.inf and not self.problem.uses_fast_path:
            for place in np.argsort(np.abs(np.log(np.array(sizes[:n_sure]) / _USUAL_SIZE))):
                self._run_heats([heats[place]])
        self._run_heats(heats[:n_sure])
        for last, heat in zip(sizes[n_sure - 1 :], heats[n_sure:]):
            best = min(self._rows(), key=lambda row: row.adjusted_error, default=None)
            if best is not None and best.size < _STILL_FALLING * last:
                break
            self._run_heats([heat])

    def _run_heats(self, heats: list[list[Columns]]) -> None:
        if self.effort.races:
            self.comparison.race(heats)
        else:
            self.comparison.cross_validate([each for heat in heats for each in heat])

    def _search(self, budget: int) -> None:
        n_challengers = min(_MOST_CHALLENGERS, budget // 4)
        budget -= n_challengers
        problem = self.problem
        if self.is_sampled:
            folds = sampled_folds(problem.folds, self.data, self.n_rows)
            problem = problem.on_folds(folds, problem.n_jobs)
        pause()
        search = SparseNSGA2(problem, min(self.pop_size, budget), budget, self.seed)
        search.first_subsets = [row.columns for row in self._table()]
        with problem.running():
            front = self.runner.front_of(search, start=repr((budget, search.first_subsets)))
        self.searched += [mask.indices for mask in thinned(front, n_challengers)]
        self.comparison.cross_validate(self.searched)

    def _rescue(self) -> None:
        """Score at least one subset, if time has run out or the model has failed on all so far."""
        with self.runner.overtime():
            if self.runner.was_cut_short:
                order = next(iter(self.proposed), univariate_order)
                self.proposed = {order: [fallback_subset(self.problem, self.proposed.get(order))]}
                self.comparison = Comparison(self.problem, self.comparison.folds[-1:], self.runner)
                self.comparison.cross_validate(self.proposed[order])
            if not self._rows():
                self._search(_RESCUE_EVALS)
            if not self._rows():  # The model works only on the search's folds.
                self.folds = self.problem.folds
                self._compare_on(self.data.n_rows)
                self.comparison.cross_validate(self.searched)

    def _on_more_rows(self, table: SubsetTable) -> SubsetTable:
        self._compare_on(self.n_rows * _GROWTH)
        self.runner.plan(len(table) * len(self.folds), share=0.8)
        self.comparison.cross_validate([row.columns for row in table])
        return self._table() or table

    def _rows(self) -> list[Subset]:
        """Return each subset whose errors are known on all folds, with its allowance."""
        ordered, challengers = [], self.comparison.rows(self.searched)
        for order, subsets in self.proposed.items():
            if order is interaction_order:
                challengers += self.comparison.rows(subsets)
            else:
                ordered += self.resamples.with_allowances(order, self.comparison.rows(subsets))
        for place, row in enumerate(challengers if ordered else ()):
            # A search overfits at least as much as the order that overfits most at that size.
            rival = min(ordered, key=lambda each: (abs(each.size - row.size), -each.allowance))
            uncertainty = max(row.uncertainty, rival.uncertainty)
            allowance = rival.allowance + _CHALLENGER_MARGIN * self.width * uncertainty
            challengers[place] = row._replace(allowance=allowance, uncertainty=uncertainty)
        return ordered + challengers

    def _table(self) -> SubsetTable:
        rows, notes = self._rows(), self.problem.notes
        if rows and self.space.size_name == "cost":
            # Nearly every candidate has a cost of its own, so the table would list them all.
            rows = worth_their_cost(rows)
        if self.is_sampled:
            n_rows = len(np.unique(np.concatenate([np.r_[fold] for fold in self.comparison.folds])))
            notes += (f"The search errors are those of a sample of {n_rows:,} rows.",)
        return SubsetTable(rows, _LARGER_TOLERANCE * self.width, notes, self.effort.max_loss)

    def _subsets(self, order: Order, sizes: Sequence[int]) -> list[Columns]:
        return at_sizes(self.space, subsets_by(order, self.sample), sizes)

    def _size(self, columns: Columns) -> int:
        return self.problem.features.count(columns)


def fallback_subset(
    problem: FeatureSelectionProblem, proposed: Sequence[Columns] | None = None
) -> Columns:
    """Return a subset of a usual size without any fit: a proposed one, or by the F statistic."""
    space = problem.space
    size = space.min_size - 1 + _USUAL_SIZE
    if not proposed:
        sample = Sample(problem, np.arange(problem.data.n_rows), size)
        proposed = at_sizes(space, subsets_by(univariate_order, sample), [size])
    small = [each for each in proposed if problem.features.count(each) <= size]
    # Under tight constraints, no prefix of the order may be feasible.
    return (small[-1:] or proposed or [space.mask([], random.Random(0)).indices])[0]


def _total_rows(folds: Folds) -> int:
    return sum(len(train) + len(test) for train, test in folds)
