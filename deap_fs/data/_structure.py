"""What makes the rows of a table depend on one another: groups, copies, time and row numbers."""

from collections.abc import Sequence

import numpy as np

from deap_fs.data._copies import agreement, components, find_copies, identical_rows
from deap_fs.data._counters import Counters
from deap_fs.data._order import find_order
from deap_fs.data._table import Table

# Rows in time order count as related within so many blocks. Fewer would leave no near rows at all.
_TIME_BLOCKS = 10
# Fewer values than this are categories. Targets agree above the first of these levels of
# `agreement`, and are unrelated below the second, which leaves room for chance among twenty pairs.
_MIN_GROUPS = 20
_AGREE, _DISAGREE = 0.8, 0.4


class Structure:
    """The relations among rows that folds must respect. They depend on the data alone.

    ``first`` is `identical_rows` of all columns that vary.

    Attributes
    ----------
    telling_counters : list of int
        Counters, and columns that may be counters, by which the target can be predicted.
    copies : ndarray or None
        For each row, the first row of which it is a copy or a near-copy.
    parents : ndarray of shape (rows, 2) or None
        The two rows between which each row was interpolated; for other rows, the row itself.
    units : ndarray
        For each row, the first of the rows that stay together with it: its group and its copies.
    originals : ndarray
        The rows that were not interpolated.
    order : {"none", "sorted", "time"}
    """

    def __init__(
        self,
        table: Table,
        target: np.ndarray,
        classification: bool,
        groups: np.ndarray | None,
        counters: Counters,
        first: np.ndarray,
    ) -> None:
        rows, columns = np.arange(table.n_rows), np.flatnonzero(~table.constant)
        self.telling_counters = []
        for column in sorted(counters.certain + counters.doubtful):
            by_value = np.argsort(table.dense([column])[0])
            neighbours_agree = agreement(target, classification, by_value[1:], by_value[:-1])
            # Without a relation, the agreement of n pairs has a standard deviation of 1 / sqrt(n).
            if neighbours_agree > 2 / len(rows) ** 0.5:
                self.telling_counters.append(column)
        # Rows that differ only in their numbers or their names are copies too.
        if skipped := sorted({*counters.certain, *_naming_columns(table, first)}):
            columns = np.setdiff1d(columns, skipped, assume_unique=True)
            first = identical_rows(table, columns)
        self.copies, self.parents = find_copies(table, target, classification, columns, first)
        self.originals = rows if self.parents is None else rows[np.ptp(self.parents, axis=1) == 0]

        self.units = rows if self.copies is None else self.copies
        if groups is not None:
            _, starts, codes = np.unique(groups, return_index=True, return_inverse=True)
            joined = components(len(rows), np.r_[rows, rows], np.r_[starts[codes], self.units])
            # Copies that link most groups can't be kept together; folds then train without them.
            self.units = joined if 2 * len(np.unique(joined)) > len(starts) + 2 else starts[codes]
        firsts = self.originals[self.units[self.originals] == self.originals]
        self.order = find_order(table, target, classification, firsts, skipped)

    @property
    def has_copies(self) -> bool:
        """Whether some rows were made from others, by copying or by interpolation."""
        return self.copies is not None or self.parents is not None

    def families(self, rows: np.ndarray) -> np.ndarray:
        """Return a label for each row. Rows with one label are too alike to judge each other."""
        units = self.units[rows if self.parents is None else self.parents[rows].min(axis=1)]
        if self.order != "time":
            return units
        return np.searchsorted(np.sort(units), units) * _TIME_BLOCKS // len(rows)

    def related(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return which of ``rows`` are copies of any of ``others``, or come from the same rows."""
        labels = np.arange(len(self.units)) if self.copies is None else self.copies
        sources = labels[:, None] if self.parents is None else labels[self.parents]
        return np.isin(sources[rows], sources[others]).sum(axis=1) > 0


def _naming_columns(table: Table, first: np.ndarray) -> list[int]:
    """Return the columns of labels that no two different rows share."""
    rows = np.flatnonzero(first == np.arange(table.n_rows))
    labelled = np.flatnonzero(table.categorical).tolist()
    distinct = [c for c in labelled if len(np.unique(table.values[c, rows])) == len(rows)]
    # Where every row has copies, their shared name may be all that shows it.
    return distinct if 2 * len(rows) > table.n_rows else []


def names_groups(
    table: Table,
    target: np.ndarray,
    classification: bool,
    column: int,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
) -> bool:
    """Say whether a column's repeated values give away the target across the folds.

    Rows with one value then share their target, as a patient's rows do, while neighbouring
    values say nothing of each other. A measurement that predicts the target is not like that.
    """
    if table.text[column]:  # Categories have no neighbours.
        return False
    values = table.dense([column])[0]
    order = np.argsort(values)
    is_repeat = values[order[1:]] == values[order[:-1]]
    if min(is_repeat.sum(), (np.diff(values[order]) > 0).sum()) < _MIN_GROUPS:
        return False
    within, between = (
        agreement(target, classification, order[1:][pairs], order[:-1][pairs])
        for pairs in (is_repeat, ~is_repeat)
    )
    if not (within > _AGREE and between < _DISAGREE):
        return False
    is_seen = np.concatenate([np.isin(values[test], values[train]) for train, test in folds[:10]])
    return bool(is_seen.mean() > 0.5)
