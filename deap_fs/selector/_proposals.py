"""The subsets that the orders propose on all rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from deap_fs._runtime.pauses import pause
from deap_fs.data import MAX_DUMMIES
from deap_fs.preparation import is_tabular
from deap_fs.problem import Columns, FeatureSelectionProblem
from deap_fs.ranking import Order, Sample, Subsets
from deap_fs.selector._resamples import at_sizes, subsets_by


class Proposals:
    """Runs each order as far as its subsets are asked for, and remembers which were.

    Attributes
    ----------
    offered : dict
        The subsets of each order that take part in the comparison.
    """

    def __init__(self, problem: FeatureSelectionProblem) -> None:
        self.space, self._count = problem.space, problem.features.count
        self.offered: dict[Order, list[Columns]] = {}
        self._sample = Sample(problem, np.arange(problem.data.n_rows), 0)
        self._found: dict[Order, tuple[int, Subsets]] = {}

    def of(self, order: Order, sizes: Sequence[int]) -> list[Columns]:
        """Return an order's subsets at some ascending sizes."""
        if sizes and self._found.get(order, (0,))[0] < sizes[-1]:
            pause()
            self._found[order] = sizes[-1], subsets_by(order, self._sample.up_to(sizes[-1]))
        return at_sizes(self.space, self._found[order][1], sizes) if sizes else []

    def reaches(self, order: Order, size: int) -> bool:
        """Say whether an order has a subset of exactly this size."""
        return any(self._count(each) == size for each in self.of(order, [size]))

    def offer(self, order: Order, subsets: Sequence[Columns]) -> None:
        """Enter subsets under the name of an order."""
        self.offered[order] = list(dict.fromkeys([*self.offered.get(order, ()), *subsets]))

    def order_of(self, columns: Columns) -> Order | None:
        """Return the first order that offered a subset. A search's subset has none."""
        return next((order for order, own in self.offered.items() if columns in own), None)

    def steps_to(self, columns: Columns) -> list[Columns]:
        """Return the required columns, then each group of a subset as its order ranks them."""
        space, chosen = self.space, set(columns)
        order, size = self.order_of(columns), self._count(columns)
        subsets = self._found[order][1] if order in self._found else []
        ranked = next((each for each in subsets if space.n_selected(each) >= size), [])
        required = space.columns([])
        groups = [group for group in ranked if group in chosen]
        return [tuple(required), *(tuple(space.columns([g])[len(required) :]) for g in groups)]


def unread_groups(problem: FeatureSelectionProblem) -> list[int]:
    """Return the groups with text of many values, of which the model may make more than an order.

    The orders read such a column as `tabular` does, by the mean target of each whole value.
    """
    table, space = problem.data.table, problem.space
    if is_tabular(problem.estimator):
        return []
    has_many = table.text & table.categorical & (table.ranges[1] >= MAX_DUMMIES)
    return np.intersect1d(space.group_of[has_many], space.free_groups).tolist()


def led_by(group: int, order: Order) -> Order:
    """Return the order that puts a group first, and then follows another order."""
    return partial(_led_by, group, order)


def _led_by(group: int, order: Order, sample: Sample) -> Subsets:
    joined = (sample.longest_prefix([group, *groups]) for groups in [[], *order(sample)])
    by_size = {sample.space.n_selected(groups): groups for groups in reversed(list(joined))}
    return [by_size[size] for size in sorted(by_size)]
