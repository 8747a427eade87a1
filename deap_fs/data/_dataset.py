"""X, y, groups and weights, checked once."""

import copy
import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np

from deap_fs._checks import check_choice
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs.data._counters import find_counters
from deap_fs.data._effects import target_matrix
from deap_fs.data._frames import take_rows
from deap_fs.data._order import Dates, telling_dates
from deap_fs.data._structure import Structure
from deap_fs.data._table import Table
from deap_fs.data._target import (
    Output,
    log_rank_scores,
    most_telling,
    per_row,
    read_target,
    refuse_amounts_as_text,
    survival_fields,
)
from deap_fs.data._task import holds_classes

TASKS = ("auto", "classification", "regression")


class Dataset:
    """The rows that a problem, a selector or an assessment works on.

    Parameters
    ----------
    X, y, groups, sample_weight, feature_names
        As in `FeatureSelectionProblem`.
    task : {"auto", "classification", "regression"}
        With "auto", the dtype of y decides, and for whole numbers the data.

    Attributes
    ----------
    table : Table
    y : ndarray
        A private copy of the target: a vector, a matrix with a column per output, or records.
    given_y : Series, frame or ndarray
        The target as estimators and scorers get it, where a Series or a frame stays one.
    is_single_output : bool
        Whether y is a plain vector.
    survival : pair of ndarray, or None
        The event and the time of each row, if y holds survival records.
    classification : bool
    classes : ndarray
        The sorted labels of ``target``; empty for regression.
    target : ndarray
        A vector of positions in ``classes``, or of float64 for regression. For survival records it
        holds their log-rank scores. For several outputs it is only one of the `outputs`.
    groups, sample_weight : ndarray or None
    number : int
        For one of the `outputs`, its column in y.
    """

    number = 0

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        task: str = "auto",
        feature_names: Any = None,
    ) -> None:
        check_choice("task", task, TASKS)
        self.table = X if isinstance(X, Table) else Table(X, feature_names)
        self.n_rows, self.n_columns = self.table.n_rows, self.table.n_columns
        self.y, self.given_y, columns, is_category = read_target(y, self.n_rows)
        _warn_if_misaligned(X, y)
        self.groups = None if groups is None else per_row("groups", groups, self.n_rows)
        self.sample_weight = None if sample_weight is None else self._weights(sample_weight)
        self.is_single_output = self.y.ndim == 1 and not self.has_records
        self.survival = survival_fields(self.y)
        self._task_notes: tuple[str, ...] = ()
        if self.has_records:
            # The model of a survival library is often neither a classifier nor a regressor.
            self.classification = task == "classification" and self.survival is None
            self._columns = [Output.of(each, each.dtype.kind not in "iuf") for each in columns]
        else:
            for column, is_declared in zip(columns, is_category):
                if task != "classification" and not is_declared:
                    refuse_amounts_as_text(column)
            self.classification = task == "classification" or (
                task == "auto" and self._looks_like_classes(columns, is_category)
            )
            self._columns = [Output.of(each, self.classification) for each in columns]
        self._check_variation()
        self._main_output = most_telling([each for each in self._columns if each.varies])
        if self.survival is not None:
            self._columns = [Output.of(log_rank_scores(*self.survival), False)]
        elif self.has_records:
            self._columns = [Output.of(each.target, self.classification) for each in self._columns]
        self.classes, self.target = most_telling(
            [c for c in self._columns if c.varies] or self._columns
        )

    @property
    def outputs(self) -> list["Dataset"]:
        """A dataset for each column of y that varies, with that column as its only target.

        They share the table. Whatever ranks columns by ``target`` averages over these.
        """
        if self.y.ndim == 1 and len(self._columns) == 1:
            return [self]
        return [self._output(i) for i, column in enumerate(self._columns) if column.varies]

    def _output(self, number: int) -> Self:
        output, column = copy.copy(self), self._columns[number]
        output.classes, output.target = column
        output.y = output.given_y = (
            column.classes[column.target] if self.classification else column.target
        )
        output._columns, output.number = [column], number
        output.is_single_output = True
        return output

    def target_matrix(self, rows: np.ndarray) -> np.ndarray:
        """Return the `target_matrix` of each output, side by side."""
        return np.hstack([target_matrix(c.target[rows], len(c.classes) > 0) for c in self._columns])

    def part(self, rows: np.ndarray, table: Table | None = None) -> "Dataset":
        """Return some of the rows, with the task, counters and dates found on all rows.

        A sample could suggest other ones. A ``table`` made from these rows takes the place of X.
        """
        given = self.given_y, self.groups, self.sample_weight
        X = table or self.table.take(rows)
        y, groups, weights = (None if each is None else take_rows(each, rows) for each in given)
        task = "classification" if self.classification else "regression"
        part = Dataset(X, y, groups=groups, sample_weight=weights, task=task)
        part.counters = [] if table else self.counters
        part.dates = self.dates and self.dates._replace(values=self.dates.values[rows])
        return part

    def as_other_task(self) -> "Dataset | None":
        """Return the dataset for the other task, or None unless the task was guessed from y."""
        if not self._task_notes:
            return None
        task = "regression" if self.classification else "classification"
        by_row = {"groups": self.groups, "sample_weight": self.sample_weight}
        return Dataset(self.table, self.given_y, task=task, **by_row)

    @cached_property
    def counters(self) -> list[int]:
        """The columns that only number the rows."""
        return find_counters(self.table)

    @cached_property
    def dates(self) -> Dates | None:
        """The dates along which y is autocorrelated. With groups, none are looked for."""
        if self.groups is not None:
            return None
        classes, target = self._main_output
        return telling_dates(self.table, target, len(classes) > 0)

    @cached_property
    def structure(self) -> Structure:
        """Which rows depend on one another. Only default folds and checks for leaks need it."""
        classes, target = self._main_output
        return Structure(self.table, target, len(classes) > 0, self.groups, self.counters)

    @property
    def has_ambiguous_order(self) -> bool:
        """Whether the rows may be a time series, though no column holds dates."""
        return self.dates is None and self.structure.order == "ambiguous"

    @property
    def sequence(self) -> np.ndarray | None:
        """The rows by their dates, or as they come if they may be a series; otherwise None."""
        if self.dates:
            return np.argsort(self.dates.values, kind="stable")
        return np.arange(self.n_rows) if self.has_ambiguous_order else None

    @property
    def units(self) -> np.ndarray:
        """For each row, the first of the rows that folds keep together with it."""
        return self.structure.units

    @property
    def X(self) -> Any:
        """The table as the caller holds it."""
        return self.table.X

    @property
    def has_records(self) -> bool:
        """Whether y is a structured array."""
        return bool(self.y.dtype.names)

    @property
    def is_multilabel(self) -> bool:
        """Whether y is a table of labels that are 0 or 1."""
        return self.classification and self.y.ndim == 2 and bool(np.isin(self.y, (0, 1)).all())

    @property
    def unselectable(self) -> np.ndarray:
        """Which columns a search leaves out unless they are required."""
        return self.table.constant | np.isin(np.arange(self.table.n_columns), self.counters)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided for the user, in sentences that results print."""
        if not (counters := self.counters):
            return *self._task_notes, *self.table.notes
        return (
            *self._task_notes,
            *self.table.notes,
            f"Row numbers and ids say nothing of new rows, so this library's own "
            f"searches select {self.table.describe(counters)} only through required=.",
        )

    @property
    def task(self) -> str:
        """One of "classification", "regression" and "survival"."""
        if self.survival is not None:
            return "survival"
        return "classification" if self.classification else "regression"

    def warn_of_lone_classes(self) -> None:
        """Warn of classes that can never be both trained and tested on."""
        if not (self.classification and self.is_single_output):
            return
        if len(lone := self.classes[np.bincount(self.target) == 1]):
            warnings.warn(
                f"The least populated classes in y, {lone.tolist()[:5]}, have only 1 member, which "
                "no fold can predict: merge or drop them.",
                stacklevel=3,
            )

    def _looks_like_classes(self, columns: list[np.ndarray], is_category: list[bool]) -> bool:
        numbers = [i for i, column in enumerate(columns) if column.dtype.kind in "iuf"]
        if any((columns[i] % 1).any() for i in numbers):
            return False
        bare = [columns[i] for i in numbers if not is_category[i]]
        has_text = any(column.dtype.kind not in "biuf" for column in columns)
        if has_text or not bare or (len(columns) > 1 and np.isin(bare, (0, 1)).all()):
            return True
        # BLAS threads keep spinning after a product, and would slow the search that follows.
        with single_threaded():
            answer = all(holds_classes(self.table, column) for column in bare)
        count = f" into {len(np.unique(self.y))} classes" if self.is_single_output else ""
        choice = f"classification{count}" if answer else "regression"
        self._task_notes = (
            f"The whole numbers in y were taken for {choice}; task= overrides this.",
        )
        return answer

    def _check_variation(self) -> None:
        if self.survival is not None and not self.survival[0].any():
            raise ValueError("Every record in y is censored: include rows with an event.")
        if not any(column.varies for column in self._columns):
            raise ValueError(
                f"y has only one class or value, {self.y[:1].tolist()[0]!r}, in {self.n_rows} "
                "sample(s), so there is nothing to predict: include rows with another."
            )

    def _weights(self, sample_weight: Any) -> np.ndarray:
        weights = per_row("sample_weight", sample_weight, self.n_rows).astype(np.float64)
        if (weights < 0).any() or not weights.any():
            raise ValueError("sample_weight must not be negative, nor zero in every row.")
        return weights


def _warn_if_misaligned(X: Any, y: Any) -> None:
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    if set(X.index) == set(y.index):
        warnings.warn(
            "The indexes of X and y hold the same labels in different orders, but rows are paired "
            "by position. Pass y.loc[X.index] to pair them by label, or y.to_numpy() if the "
            "positions are right.",
            stacklevel=4,
        )
