"""What makes the rows of a table depend on one another: groups, copies and their order."""

from functools import cached_property

import numpy as np

from deap_fs._runtime.thread_limits import single_threaded
from deap_fs.data._copies import MIN_SETS, exceed_chance, first_equal, identical_rows, joined
from deap_fs.data._counters import filled_columns
from deap_fs.data._interpolated import interpolated_classes
from deap_fs.data._near_copies import near_copies
from deap_fs.data._order import RowOrder, row_order
from deap_fs.data._table import Table


class Structure:
    """The relations among rows. Copies are facts, which folds respect; the rest are guesses.

    Attributes
    ----------
    copies : ndarray or None
        For each row, the first row of which it is a copy or a near-copy.
    units : ndarray
        For each row, the first of the rows that stay together with it: its group and its copies.
    """

    def __init__(
        self,
        table: Table,
        target: np.ndarray,
        classification: bool,
        groups: np.ndarray | None,
        counters: list[int],
    ) -> None:
        self._table, self._target, self._classification = table, target, classification
        self._has_groups = groups is not None
        # Rows that differ only in their numbers or their names are copies too.
        self._is_compared = ~table.constant
        self._is_compared[[*counters, *_naming_columns(table)]] = False
        self._columns = np.flatnonzero(self._is_compared)
        with single_threaded():
            self.copies = self._find_copies()
        self.units = np.arange(table.n_rows) if self.copies is None else self.copies
        if groups is not None:
            self.units = joined(first_equal(groups), self.units)

    def _find_copies(self) -> np.ndarray | None:
        table, columns, target = self._table, self._columns, self._target
        same_x = identical_rows(table, columns)
        distinct = np.flatnonzero(same_x == np.arange(table.n_rows))
        if len(distinct) < MIN_SETS:
            return None
        near = near_copies(table, columns, distinct, target, self._classification)
        if len(distinct) == table.n_rows:
            return near
        same = first_equal(same_x * table.n_rows + (same_y := first_equal(target)))
        if near is not None:
            return np.where(same == same_x, distinct[near][distinct.searchsorted(same_x)], same)
        # Equal rows are different cases unless their targets agree far more than any rows' do.
        later = same_x != np.arange(table.n_rows)
        by_chance = 1 - np.bincount(same_y)[same_y[later]].mean() / table.n_rows
        if np.mean(same[later] != same_x[later]) > by_chance / 2:
            return None
        classes = target if self._classification else np.zeros_like(same)
        return same if exceed_chance(table, columns, classes, same) else None

    @cached_property
    def order(self) -> RowOrder:
        """What the order of the rows suggests. It is not examined if the caller gave groups."""
        if self._has_groups:
            return "none"
        # Copies that follow one another would look like a series.
        firsts = np.flatnonzero(self.units == np.arange(len(self.units)))
        columns = filled_columns(self._table, 0.1)
        columns = columns[self._is_compared[columns]]
        with single_threaded():
            return row_order(self._table, columns, firsts, self._target, self._classification)

    @cached_property
    def interpolated(self) -> list[int]:
        """The classes, by number, that look oversampled by interpolation."""
        if not self._classification or self._has_groups:
            return []
        with single_threaded():
            return interpolated_classes(self._table, self._columns, self._target)


def _naming_columns(table: Table) -> list[int]:
    """Return the columns of labels that no two rows share."""
    labelled = np.flatnonzero(table.categorical).tolist()
    return [c for c in labelled if len(np.unique(table.values[c])) == table.n_rows]
