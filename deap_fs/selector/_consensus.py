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
5. Refine. Sizes near the pick are filled in, and tests of its features correct it for luck.
6. Confirm. On a tall table all this used a sample of the rows, which grows until the pick stays.
"""

import math
import random
from itertools import pairwise

import numpy as np

from deap_fs._runtime.pauses import pause
from deap_fs.data import Folds, sampled_folds
from deap_fs.problem import Columns, FeatureSelectionProblem
from deap_fs.ranking import Order, interaction_order, univariate_order
from deap_fs.search import SparseNSGA2
from deap_fs.selector._comparison import Comparison
from deap_fs.selector._effort import PAIR_REACH, Effort, thinned
from deap_fs.selector._luck import adds_much, supported_part
from deap_fs.selector._proposals import Proposals, led_by, unread_groups
from deap_fs.selector._resamples import Resamples
from deap_fs.selector._runner import Runner
from deap_fs.selector._selection import Selection
from deap_fs.selector._subsets import Rule, Subset, SubsetTable, is_share, is_size, worth_their_cost

# Larger sizes are tried while the best subset has at least this share of the last size.
_STILL_FALLING = 0.7
# A pair needs no subsets of its own if some order has it within this many features.
_PAIR_IS_KNOWN = 3
# Sizes within this ratio have errors too alike for one between them to be worth its fits.
_CLOSE_SIZES = 1.1
# Standard errors added to the allowance of a search's subset, on a table at least as wide as tall.
# Both this and the next shrink to zero on a tall table, where little is overfitted.
_CHALLENGER_MARGIN = 0.5
# Standard errors by which a larger subset may be worse, and still be preferred by `subset(n)`.
_LARGER_TOLERANCE = 1.5
# Most subsets of a search's front that are compared. Each costs a cross-validation.
_MOST_CHALLENGERS = 40
# Standard errors that the pick may lose by following the tests of its features. With less,
# accuracy keeps noise. A wide table gets one less, as the tests miss most real features there.
_EVIDENCE_TOLERANCE = 1.5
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
    pop_size, seed, rule
        As in `ParetoFeatureSelector`, where the rule is ``pick``.
    runner : Runner
    """

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        folds: Folds,
        effort: Effort,
        pop_size: int,
        seed: int,
        rule: Rule,
        runner: Runner,
    ) -> None:
        self.problem, self.folds, self.effort, self.runner = problem, folds, effort, runner
        self.pop_size, self.seed, self.rule = pop_size, seed, rule
        self.data, self.space = problem.data, problem.space
        # This runs from 0 for a tall table to 1 for a wide one, where any choice overfits.
        self.width = min(1.0, len(self.space.free_groups) / self.data.n_rows)
        self._compare_on(self.data.n_rows if folds is problem.folds else _FIRST_ROWS)
        self.resamples, self.proposals = Resamples(self.comparison), Proposals(problem)
        found = [self.space.mask(each, random.Random(seed)).indices for each in runner.found]
        self.searched = thinned(found[::-1], _MOST_CHALLENGERS)
        self.last_size = 0

    def run(self) -> Selection:
        """Find the best subset of each size."""
        effort, runner = self.effort, self.runner
        runner.plan(effort.n_fits(len(self.folds)), share=0.6 if self.is_sampled else 1.0)
        if effort.tested_sizes:
            with runner.stage(0.5):
                self.resamples.test(effort.orders, effort.tested_sizes)
        with runner.stage():
            with runner.stage(0.4):
                self._propose()
            self._race()
            self.comparison.cross_validate(self.searched)
            if effort.search_evals >= 4:
                self._search(effort.search_evals)
            self._score_all_features()
            if self._rows():
                self._grow()
                self._refine()
                self._weigh_evidence()
        if not self._rows():
            self._rescue()
        table = self._table()
        with runner.stage():
            while self.is_sampled:
                earlier, table = table.pick(), self._on_more_rows(table)
                if table.pick().columns == earlier.columns:
                    break
        table.steps = {
            row.columns: self.proposals.steps_to(row.columns) for row in table.after_gaps()
        }
        pick = table.pick()
        if pick is table.all_features:
            return Selection(table, [pick.columns])
        return Selection(table, self.resamples.picks(self._order_of(pick), pick))

    def _compare_on(self, n_rows: int) -> None:
        """Compare subsets on about ``n_rows`` rows from now on, if the table has many more."""
        folds = sampled_folds(self.folds, self.data, n_rows)
        self.n_rows, self.is_sampled = n_rows, _total_rows(folds) < _total_rows(self.folds)
        self.comparison = Comparison(self.problem, folds, self.runner)
        self.all_features: Subset | None = None
        self.bounds = 0.0, math.inf

    def _propose(self) -> None:
        proposals, fewest = self.proposals, self.space.min_size
        for order in self.effort.orders:
            proposals.offer(order, proposals.of(order, self.effort.sizes))
            self.runner.advance(self.effort.FITS_PER_ORDER)
        if self.effort.seeks_pairs:
            sizes = [size for size in self.effort.sizes if fewest < size < fewest + PAIR_REACH]
            paired = proposals.of(interaction_order, sizes)
            subsets = (each for own in proposals.offered.values() for each in own)
            small = [set(each) for each in subsets if self._size(each) < fewest + _PAIR_IS_KNOWN]
            if paired and not any(each.issuperset(paired[0]) for each in small):
                proposals.offer(interaction_order, paired)

    def _race(self) -> None:
        sizes = [size for size in self.effort.sizes if size <= self.effort.sure_size]
        if self.runner.time_left < math.inf and not self.problem.uses_fast_path:
            for size in sorted(sizes, key=lambda size: abs(math.log(size / _USUAL_SIZE))):
                self._run_heats([size])
        self._run_heats(sizes)
        self.last_size = sizes[-1]
        for group in unread_groups(self.problem) if self._rows() else ():
            self._try_first(group, sizes)
        self._grow()

    def _run_heats(self, sizes: list[int]) -> None:
        """Compare what the orders offer at some of the usual sizes."""
        heats: dict[int, list[Columns]] = {size: [] for size in self.effort.sizes}
        for each in dict.fromkeys(e for own in self.proposals.offered.values() for e in own):
            size = next((size for size in heats if size >= self._size(each)), 0)
            heats.get(size, []).append(each)
        if self.effort.races:
            self.comparison.race([heats[size] for size in sizes])
        else:
            self.comparison.cross_validate([each for size in sizes for each in heats[size]])

    def _try_first(self, group: int, sizes: list[int]) -> None:
        """Let a group that no order can read lead the best order, if the model gains by it."""
        table = self._table()
        order = led_by(group, self._order_of(table.pick()))
        subsets = self.proposals.of(order, self.effort.sizes)
        trial = self.proposals.of(order, [table[0].size + 1, table.pick().size + 1])
        self.comparison.cross_validate(trial)
        if any(
            all(row.search_error < other.search_error for other in table if other.size <= row.size)
            for row in self.comparison.rows(trial)
        ):
            self.proposals.offer(order, [*trial, *subsets])
            self._run_heats(sizes)

    def _grow(self) -> None:
        """Compare larger subsets for as long as the error falls."""
        effort = self.effort
        for size in [*effort.sizes, *effort.larger_sizes]:
            if size <= self.last_size:
                continue
            if size > effort.sure_size and not self._is_falling():
                return
            if size in effort.sizes:
                self._run_heats([size])
            elif rows := [row for row in self._table() if row is not self.all_features]:
                orders = [self._order_of(rows[-1]), *effort.orders]
                # Some orders end early, as the lasso does when the columns outnumber the rows.
                reaching = (order for order in orders if self.proposals.reaches(order, size))
                leader = next(reaching, orders[0])
                if leader in self.resamples.curves:
                    self.resamples.test([leader], [size])
                self._add(leader, [size])
            self.last_size = size

    def _is_falling(self) -> bool:
        """Say whether the best subset is among the largest, or none is as good as all features."""
        table = self._table()
        if not (rows := [row for row in table if row is not self.all_features]):
            return True
        if min(rows, key=lambda row: row.adjusted_error).size >= _STILL_FALLING * self.last_size:
            return True
        rules = ["auto", *[self.rule] * is_share(self.rule)]
        whole = table.all_features
        return whole is not None and any(table.pick(rule) is whole for rule in rules)

    def _score_all_features(self) -> None:
        space = self.space
        if space.has_room(space.free_groups) or is_share(self.rule):
            self.all_features = self.comparison.all_features()

    def _refine(self) -> None:
        """Halve the gaps between the pick's size and its neighbours, and try any size asked for."""
        for _ in range(self.effort.n_refinements):
            table = self._table()
            pick = table.pick(self.rule if is_share(self.rule) else "auto")
            sizes = sorted({row.size for row in table})
            gaps = [
                (a, b) for a, b in pairwise(sizes) if pick.size in (a, b) and b <= self.last_size
            ]
            halves = [(a + b) // 2 for a, b in gaps if b > max(a + 1, a * _CLOSE_SIZES)]
            if not halves:
                break
            self._add(self._order_of(pick), halves)
        if is_size(self.rule) and self.rule not in (row.size for row in self._table()):
            larger = [row for row in self._table() if self.rule < row.size <= self.last_size]
            if larger:
                self._add(self._order_of(larger[0]), [self.rule])

    def _weigh_evidence(self) -> None:
        """Bound the pick's size by tests of its features, where the errors are about the same."""
        for group in unread_groups(self.problem):  # Only the model can tell that these are idle.
            pick = self._table().pick()
            rest = tuple(each for each in pick.columns if self.space.group_of[each] != group)
            if self.space.min_size <= self._size(rest) < pick.size:
                self._offer(self._order_of(pick), [rest])
        self._drop_luck()
        if self.data.classification and self.problem.scorer.response_method in ("predict", None):
            self._keep_real_features()

    def _drop_luck(self) -> None:
        first = pick = self._table().pick()
        kept: Columns = ()
        while pick.columns != kept:
            if kept := supported_part(self.problem, pick.columns):
                self._offer(self._order_of(pick), [kept] * (kept != pick.columns))
            rows = self._table().rows
            limit = max(row.cost for row in [rows[0], *self.comparison.rows([kept])])
            within = [row for row in rows if row.cost <= limit < pick.cost]
            if not any(self._is_as_good(row, first) for row in within):
                return
            self.bounds = 0.0, limit
            pick = self._table().pick()

    def _keep_real_features(self) -> None:
        """Grow the pick by what a count of mistakes is too coarse to show."""
        table = self._table()
        pick, share = table.pick(), self.effort.max_loss
        for row in [row for row in table if row.cost > pick.cost]:
            is_ignored = (row.search_error, row.spread) == (pick.search_error, pick.spread)
            if is_ignored or not self._is_as_good(row, pick):
                return
            if not adds_much(self.problem, row, pick, share):
                return
            pick, self.bounds = row, (row.cost, max(row.cost, self.bounds[1]))

    def _is_as_good(self, row: Subset, pick: Subset) -> bool:
        margin = (_EVIDENCE_TOLERANCE - self.width) * max(row.uncertainty, pick.uncertainty)
        return row.adjusted_error <= pick.adjusted_error + margin

    def _add(self, order: Order, sizes: list[int]) -> None:
        self._offer(order, self.proposals.of(order, sizes))

    def _offer(self, order: Order, subsets: list[Columns]) -> None:
        self.proposals.offer(order, subsets)
        self.comparison.cross_validate(subsets)

    def _order_of(self, row: Subset) -> Order:
        return self.proposals.order_of(row.columns) or self.effort.orders[0]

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
                order = next(iter(self.proposals.offered), univariate_order)
                subset = fallback_subset(self.proposals, order)
                self.proposals.offered = {order: [subset]}
                self.comparison = Comparison(self.problem, self.comparison.folds[-1:], self.runner)
                self.comparison.cross_validate([subset])
            if not self._rows():
                self._search(_RESCUE_EVALS)
            if not self._rows():  # The model works only on the search's folds.
                self.folds = self.problem.folds
                self._compare_on(self.data.n_rows)
                self.comparison.cross_validate(self.searched)

    def _on_more_rows(self, table: SubsetTable) -> SubsetTable:
        self._compare_on(self.n_rows * _GROWTH)
        self.runner.plan(len(table) * len(self.folds), share=0.8)
        self._score_all_features()
        self.comparison.cross_validate([row.columns for row in table])
        self._weigh_evidence()
        return self._table() or table

    def _rows(self) -> list[Subset]:
        """Return each subset whose errors are known on all folds, with its allowance."""
        ordered, challengers = [], self.comparison.rows(self.searched)
        for order, subsets in self.proposals.offered.items():
            if order not in self.effort.orders:
                challengers += self.comparison.rows(subsets)
            else:
                ordered += self.resamples.with_allowances(order, self.comparison.rows(subsets))
        for place, row in enumerate(challengers if ordered else ()):
            # A search overfits at least as much as the order that overfits most at that size.
            rival = min(ordered, key=lambda each: (abs(each.size - row.size), -each.allowance))
            uncertainty = max(row.uncertainty, rival.uncertainty)
            allowance = rival.allowance + _CHALLENGER_MARGIN * self.width * uncertainty
            challengers[place] = row._replace(allowance=allowance, uncertainty=uncertainty)
        rows, whole = ordered + challengers, self.all_features
        if whole and self.space.has_room(self.space.free_groups):
            rows += [whole] * all(row.size < whole.size for row in rows)
        return rows

    def _table(self) -> SubsetTable:
        rows, notes = self._rows(), self.problem.notes
        if rows and self.space.size_name == "cost":
            # Nearly every candidate has a cost of its own, so the table would list them all.
            rows = worth_their_cost(rows)
        if self.is_sampled:
            n_rows = len(np.unique(np.concatenate([np.r_[fold] for fold in self.comparison.folds])))
            notes += (f"The search errors are those of a sample of {n_rows:,} rows.",)
        table = SubsetTable(rows, _LARGER_TOLERANCE * self.width, notes, self.effort.max_loss)
        table.is_wide, table.bounds = self.effort.is_wide, self.bounds
        table.refer_to(self.problem, self.all_features)
        return table

    def _size(self, columns: Columns) -> int:
        return self.problem.features.count(columns)


def fallback_subset(proposals: Proposals, order: Order = univariate_order) -> Columns:
    """Return a subset of a usual size without any fit: an offered one, or a quick order's."""
    space = proposals.space
    size = space.min_size - 1 + _USUAL_SIZE
    proposed = proposals.offered.get(order) or proposals.of(univariate_order, [size])
    small = [each for each in proposed if space.features.count(each) <= size]
    # Under tight constraints, no prefix of the order may be feasible.
    return (small[-1:] or proposed or [space.mask([], random.Random(0)).indices])[0]


def _total_rows(folds: Folds) -> int:
    return sum(len(train) + len(test) for train, test in folds)
