"""How much work the default method does. It follows the data and the model, never the clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from deap_fs.engines import is_quick_to_fit
from deap_fs.preparation import final_model
from deap_fs.problem import FeatureSelectionProblem, SearchSpace
from deap_fs.ranking import Order, value_order
from deap_fs.selector._families import family_for
from deap_fs.selector._subsets import MAX_LOSS

T = TypeVar("T")

# The sizes at which subsets are compared, counted from the smallest that is allowed: for a slow
# model, for a quick one, and for one with noisy errors on a wide table.
_COARSE_SIZES = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50)
_FINE_SIZES = (*range(1, 21), 24, 28, 34, 40, 50)
_EVERY_SIZE = tuple(range(1, 51))
# All orders go this far. Then the sizes double, and only the order that leads proposes subsets.
_REACH = 50
# Up to the first size all are compared, or with max_features up to the second. Larger ones are
# slow to order and to fit, and follow only while the error falls.
_ALWAYS_COMPARED, _MOST_COMPARED = 20, 200
# With fewer rows than this, fits are quick and errors noisy, so a slow model gets five folds too.
_FEW_ROWS = 500
# With fewer rows per group, a greedy order that goes untested wins the comparison by overfitting.
_ROWS_PER_GROUP = 10
# Sizes at which each order is tested in the folds. Twice as many give the same held-out error.
_TESTED_SIZES = 7
# Evaluations of the search. With costs it is longer, as there are many more costs than sizes.
_SHORT_SEARCH, _EVALS_FOR_COSTS = 300, 1000
# Subsets that start with an interacting pair are tried at fewer than this many sizes.
PAIR_REACH = 7
# Halvings of the gaps beside the pick. Three close any gap up to 20 features.
_REFINEMENTS = 3
# By luck, the best of many useless columns lowers the error by a share of about this / rows.
_LUCK = 10
# The least budget for each order. A smaller one leaves out the later orders.
_EVALS_PER_ORDER = 20
# A smaller budget has no room for the pairs, nor for more sizes near the pick.
_EVALS_FOR_EXTRAS = 100


@dataclass(frozen=True)
class Effort:
    """The plan of a fit."""

    orders: list[Order]
    sizes: list[int]
    """The sizes at which the orders are compared, smallest first."""
    larger_sizes: list[int]
    """The sizes that follow, for the leading order alone."""
    sure_size: int
    """Up to this size, subsets are compared whatever the errors."""
    tested_sizes: list[int]
    """At which of ``sizes`` each order is tested on rows that it has not seen, if at any."""
    n_folds: int
    races: bool
    """Whether a subset that loses on the first folds is not fitted on the others."""
    seeks_pairs: bool
    n_refinements: int
    """How often the gaps between the pick and its neighbouring sizes may be halved."""
    search_evals: int
    max_loss: float
    """The share of the lowest error that the pick may give up for fewer features."""
    is_wide: bool
    """Whether search errors are so overfitted that they can't rule out a larger subset."""

    FITS_PER_ORDER: ClassVar[int] = 8
    """About what running an order once costs, for the progress bar."""

    def n_fits(self, n_folds: int) -> int:
        """Return about how many fits the plan takes."""
        n_runs = 1 + min(n_folds, 10) * bool(self.tested_sizes)
        n_subsets = len(self.tested_sizes) + sum(size <= self.sure_size for size in self.sizes)
        each = n_runs * self.FITS_PER_ORDER + n_folds * n_subsets
        return len(self.orders) * each + 3 * self.search_evals


def effort_for(
    problem: FeatureSelectionProblem, max_evals: int | None, is_default_model: bool = False
) -> Effort:
    """Plan the work for a problem, within a budget of cross-validations if there is one."""
    data, space, family = problem.data, problem.space, family_for(problem)
    usual_size = min(_ALWAYS_COMPARED, space.max_size or data.n_columns)
    is_quick = is_quick_to_fit(type(final_model(problem.estimator)), data, usual_size)
    rows_per_group = data.n_rows / max(1, len(space.free_groups))
    is_small, is_wide = data.n_rows < _FEW_ROWS, rows_per_group < 1

    rows_needed = family.rows_for_labels if data.classification else 0
    is_tested = is_quick or rows_per_group < family.tested_below
    if not is_tested:
        rows_needed = max(rows_needed, _ROWS_PER_GROUP)
    orders = list(family.orders if rows_per_group >= rows_needed else family.orders[:2])
    search_evals = _SHORT_SEARCH if family.searches and is_quick and not is_wide else 0
    if has_costs := space.size_name == "cost":
        orders.insert(1, value_order)
        search_evals = _EVALS_FOR_COSTS if is_quick else _EVALS_FOR_COSTS // 6

    steps, n_sure = (_FINE_SIZES if is_quick else _COARSE_SIZES), _ALWAYS_COMPARED
    if family.is_noisy and is_quick and is_wide:
        steps, n_sure = _EVERY_SIZE, _REACH
    sizes, larger_sizes = _sizes(space, steps)
    sure_size = space.min_size - 1 + (n_sure if space.max_size is None else _MOST_COMPARED)

    n_tested = _TESTED_SIZES if is_tested else 0
    has_extras = max_evals is None or max_evals >= _EVALS_FOR_EXTRAS
    if max_evals is not None:
        orders = orders[: max(1, max_evals // _EVALS_PER_ORDER)]
        share = max(1, max_evals // (6 * len(orders)))
        is_cut = not space.max_size and len(sizes) > 6 * share
        sizes = thinned(sizes[: 6 * share] if is_cut else sizes, max(3, 2 * share))
        larger_sizes = [] if is_cut else thinned(larger_sizes, share)
        n_tested = min(n_tested, share)
        # One evaluation each goes to all features, the pick without its luck, and an asked size.
        left = max_evals - len(orders) * (n_tested + len(sizes)) - 2 * len(larger_sizes) - 3
        left -= has_extras * (PAIR_REACH * family.seeks_pairs + 2 * _REFINEMENTS)
        # A user who named no model can't have known that each evaluation would be slow.
        search_evals = min(left, search_evals) if is_default_model and not is_quick else left
    return Effort(
        orders,
        sizes,
        larger_sizes,
        max(sure_size, sizes[0]),
        tested_sizes=thinned(sizes, n_tested) if n_tested else [],
        n_folds=5 if is_quick or is_small else 3,
        races=not (is_quick or has_costs),
        seeks_pairs=family.seeks_pairs and has_extras,
        n_refinements=_REFINEMENTS * has_extras,
        search_evals=search_evals,
        max_loss=MAX_LOSS if family.is_noisy else max(MAX_LOSS, _LUCK / data.n_rows),
        is_wide=rows_per_group < 2,
    )


def _sizes(space: SearchSpace, steps: Sequence[int]) -> tuple[list[int], list[int]]:
    """Count the steps from the smallest size that is allowed, and then double up to the largest."""
    start, total = space.min_size - 1, space.n_selected(space.free_groups)
    largest = min(space.max_size or total, total)
    doubled = [_REACH * 2**power for power in range(1, (largest // _REACH).bit_length() + 1)]
    sizes = sorted({min(start + step, largest) for step in [*steps, *doubled]})
    n_usual = sum(size <= start + _REACH for size in sizes)
    return sizes[:n_usual], sizes[n_usual:]


def thinned(items: Sequence[T], limit: int) -> list[T]:
    """Keep up to ``limit`` items at geometrically spaced places, the last one among them."""
    if len(items) <= limit:
        return list(items)
    places = np.geomspace(len(items), 1, limit)[::-1].round().astype(int) - 1
    return [items[place] for place in np.maximum(places, np.arange(limit))]
