"""The table X, as the caller holds it and as numbers."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from deap_fs._arrays import safe_range
from deap_fs._tables import name_list
from deap_fs.data._column import Column
from deap_fs.data._frames import (
    as_table,
    column_labels,
    is_frame,
    take_columns,
    take_rows,
    with_plain_layout,
    with_text_labels,
)
from deap_fs.data._limits import check_table_size
from deap_fs.data._parsed import Parsed, float_bits, parse

# Columns are scaled this many values at a time, which bounds the temporary memory at 4 MB.
_BLOCK_VALUES = 500_000
# Within this magnitude and its reciprocal, products of four values neither overflow nor underflow.
ORDINARY_MAGNITUDE = 1e60


class Table:
    """X in two forms: as the estimator gets it, and as numbers, column by column.

    Parameters
    ----------
    X : array, list of rows, sparse matrix or frame
    names : iterable, optional
    copy : bool, default True
        With False, `values` may share the memory of an array X that nothing else will use.
    parsed : Parsed, optional
        The parse of a dense X, if it is at hand.

    Attributes
    ----------
    X : ndarray, frame or CSC matrix
        With the caller's dtypes.
    values : ndarray or CSR matrix of shape (columns, rows)
        float64. Words are replaced by codes, a time by its seconds, and a missing value by NaN.
        A column without any value is 0.
    text, missing, constant : ndarray of bool
        Which columns hold something other than numbers, have missing values, or never vary.
    categorical : ndarray of bool
        Which columns hold labels, so that the order and the size of their `values` mean nothing.
    dates : ndarray of bool
        Which columns hold points in time. Their `values` are seconds since 1970.
    recoded : ndarray of bool
        Which columns hold numbers that floats would blur, as they do long codes. Their `values`
        keep them apart, and so are not what an estimator makes of X.
    notes : list of str
        How text that could be read in two ways was read.
    ranges : pair of ndarray
        The lowest and highest value of each column.
    float_bits : ndarray of int
        The width of the narrowest float in which scikit-learn may compute with each column. It is
        0 for booleans and small integers, which take the width of the other columns, or else 64.
    """

    def __init__(
        self,
        X: Any,
        names: Iterable[Any] | None = None,
        copy: bool = True,
        parsed: Parsed | None = None,
    ) -> None:
        check_table_size(X)
        self.is_sparse = sparse.issparse(X)
        self.X: Any = with_plain_layout(as_table(X))
        if len(self.X.shape) != 2 or 0 in self.X.shape:
            raise ValueError(
                f"X must be a table of rows and columns, with at least one of each; its shape is "
                f"{self.X.shape}. Reshape your data: X.reshape(-1, 1) makes a single column."
            )
        self.n_rows, self.n_columns = self.X.shape
        if names is None:
            names = column_labels(X) if is_frame(X) else (f"x{i}" for i in range(self.n_columns))
        self.names = list(map(str, names))
        if len(self.names) != self.n_columns:
            raise ValueError(
                f"feature_names has {len(self.names)} names for {self.n_columns} columns: "
                "give one for each."
            )
        self.text, self.categorical, self.dates, self.recoded = np.zeros((4, self.n_columns), bool)
        self.notes: list[str] = []
        self._others: dict[int, Column] = {}
        if self.is_sparse:
            self.float_bits = float_bits([X.dtype], self.n_columns)
            self.X = X.tocsc(copy=True)
            self.X.sum_duplicates()
            self.values = self.X.T.astype(np.float64)
            low, high = (f(axis=1).toarray().ravel() for f in (self.values.min, self.values.max))
            infinite = np.isinf(self.values.data)
            infinite = self.values.indptr.searchsorted(np.flatnonzero(infinite), "right") - 1
            self.missing = np.isnan(low)
            self.constant = low == high
        else:
            parsed = parsed or parse(self.X, copy)
            self.values, self.float_bits = parsed.numbers, parsed.float_bits
            self._others = parsed.others
            self._interpret_others()
            low, high = np.fmin.reduce(self.values, axis=1), np.fmax.reduce(self.values, axis=1)
            infinite = np.flatnonzero(np.isinf(low) | np.isinf(high))
            self.missing = np.isnan(self.values).any(axis=1)
            empty = np.isnan(low)
            self.constant = empty | ((low == high) & ~self.missing)
            low[empty] = high[empty] = 0.0
            if empty.any():
                self.values = np.where(empty[:, None], 0.0, self.values)
        self.ranges = low, high
        if len(infinite):
            raise ValueError(
                f"X has an infinite value (inf) in {self.describe(np.unique(infinite))}: "
                "replace it, or drop the column."
            )

    def _interpret_others(self) -> None:
        """Fill in the values, the kinds and the notes of the columns that are not plain numbers."""
        values, marked, coded, unread = self.values, [], [], []
        for position, column in self._others.items():
            try:
                self.text[position], self.categorical[position] = column.is_text, column.is_category
            except TypeError as error:
                raise TypeError(
                    f"X has containers in {self.describe([position])}, but each value of the "
                    "argument must be a string or a number: spread them over columns."
                ) from error
            self.dates[position] = column.is_date
            has_words = column.is_category and column.is_text and not column.is_date
            if has_words:
                values[position] = _sorted_codes(column)
            elif (
                column.is_category
                and not (column.origin or column.is_date)
                and column.merges_as_floats
            ):
                values[position], self.recoded[position] = _sorted_codes(column), True
            else:
                values[position] = column.numbers(column.origin)
                self.recoded[position] = column.origin != 0
            if column.is_text and not column.is_category and column.words:
                marked.append(position)
            if column.is_category and not (column.is_text or column.is_declared):
                coded.append(position)
            if has_words and not column.is_declared and column.resembles_numbers:
                unread.append(position)
        if marked:
            self.notes.append(
                f"The words among the numbers in {self.describe(marked)} were read as missing."
            )
        if coded:
            self.notes.append(
                f"The digits in {self.describe(coded)} are text, so they were read as categories; "
                "convert them if they are amounts."
            )
        if unread:
            self.notes.append(
                f"The text in {self.describe(unread)} was read as categories; convert it if it "
                "holds amounts or dates."
            )

    def given(self, columns: Any) -> Any:
        """Return some columns as an estimator gets them, in a form that is quick to cut by row."""
        X = with_text_labels(take_columns(self.X, columns))
        return X.tocsr() if self.is_sparse else X

    def take(self, rows: np.ndarray) -> "Table":
        """Return the table of some rows, which is what parsing those rows alone would give."""
        parsed = None if self.is_sparse else self.parsed(np.arange(self.n_columns), rows)
        return Table(take_rows(self.X, rows), self.names, parsed=parsed)

    def parsed(self, columns: np.ndarray, rows: np.ndarray) -> Parsed:
        """Return a dense copy of part of X for `tabular`'s encoder, without parsing it again."""
        numbers, positions = self.block(columns, rows), columns.tolist()
        numbers[(self.missing & self.constant)[columns]] = np.nan  # Empty columns are stored as 0.
        others = {
            place: self._others[position].take(rows)
            for place, position in enumerate(positions)
            if position in self._others
        }
        names = [self.names[position] for position in positions] if is_frame(self.X) else None
        return Parsed(numbers, others, self.float_bits[columns], names)

    @cached_property
    def extreme(self) -> np.ndarray:
        """Which columns are so large, or vary so little, that sums of their squares are unsafe."""
        low, high = self.ranges
        too_large = np.maximum(-low, high) > ORDINARY_MAGNITUDE
        return too_large | ((low < high) & (high / 2 - low / 2 < 1 / ORDINARY_MAGNITUDE))

    def checkpoint_settings(self) -> dict[str, Any]:
        """Return what identifies the table in a checkpoint."""
        return {"data": self.X, "names": self.names}

    def dense(self, columns: Any) -> np.ndarray:
        """Return some columns as numbers, one to a row of the result."""
        return self.values[columns].toarray() if self.is_sparse else self.values[columns]

    def block(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return a dense copy of part of `values`."""
        if self.is_sparse:
            return self.values[columns][:, rows].toarray(order="C")
        if 2 * len(rows) > self.n_rows:  # Two plain copies are quicker than one scattered read.
            return self.values[columns].take(rows, axis=1)
        return self.values[np.ix_(columns, rows)]

    def unit(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return part of `values`, each column scaled to 0..1, with its mean for missing values."""
        block = self.block(columns, rows)
        if self.extreme[columns].any():  # Dividing by a power of two is exact, and avoids overflow.
            largest = np.fmax.reduce(np.abs(block), axis=1, keepdims=True, initial=0)
            block = np.ldexp(block, -np.frexp(largest)[1])
        if self.missing[columns].any():
            known = ~np.isnan(block)
            means = np.nansum(block, axis=1) / np.maximum(known.sum(axis=1), 1)
            block = np.where(known, block, means[:, None])
        low, high = block.min(axis=1, keepdims=True), block.max(axis=1, keepdims=True)
        block -= low
        block /= safe_range(low, high)
        return block

    def label_codes(self, column: int, rows: np.ndarray) -> np.ndarray:
        """Number a column's labels as they first appear in ``rows``, whatever their spelling.

        A missing value is one more label.
        """
        _, first, codes = np.unique(self.values[column, rows], True, True)
        return first.argsort().argsort()[codes]

    def column_blocks(self, n_rows: int, columns: np.ndarray | None = None) -> list[np.ndarray]:
        """Cut some columns, by default all, into blocks whose dense copies stay small."""
        columns = np.arange(self.n_columns) if columns is None else columns
        width = max(1, _BLOCK_VALUES // n_rows)
        return [columns[start : start + width] for start in range(0, len(columns), width)]

    def by_column(self, argument: str, mapping: Any) -> list[Any]:
        """Return the values of a dict or a Series, keyed by name or position, in column order."""
        keys, values = zip(*mapping.items()) if len(mapping) else ((), ())
        # If the keys match the labels, they are labels, even where they could also be positions.
        if sorted(map(str, keys)) == sorted(self.names):
            keys = tuple(map(str, keys))
        found = dict(zip(self.positions(argument, keys), values))
        if lacking := [column for column in range(self.n_columns) if column not in found]:
            raise ValueError(
                f"{argument} lacks {self.describe(lacking)}: give each column a value."
            )
        return [found[column] for column in range(self.n_columns)]

    def positions(self, argument: str, columns: Any) -> list[int]:
        """Return the positions of one or more columns that are given by name or by position."""
        columns = [columns] if isinstance(columns, str) or not np.iterable(columns) else [*columns]
        numbers = [column for column in columns if _is_whole(column)]
        are_labels = all(str(number) in self._positions_by_name for number in numbers)
        if are_labels and not all(0 <= number < self.n_columns for number in numbers):
            columns = list(map(str, columns))
        return [self._position(argument, column) for column in columns]

    @cached_property
    def _positions_by_name(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def _position(self, argument: str, column: Any) -> int:
        named = self._positions_by_name.get(str(column), [])
        if _is_whole(column):
            if named and named != [column]:
                raise ValueError(
                    f"{argument} has {column}, which could be a position or a column's label: "
                    f"write {str(column)!r} for the label, or give X text column names."
                )
            if 0 <= column < self.n_columns:
                return int(column)
        if len(named) == 1:
            return named[0]
        if named:
            raise ValueError(
                f"{argument} has {column!r}, which names several columns: rename them."
            )
        raise ValueError(
            f"{argument} has {column!r}, which is not a column of X: use a name such as "
            f"{self.names[0]!r}, or an index from 0 to {self.n_columns - 1}."
        )

    def describe(self, columns: Iterable[int], most: int = 5) -> str:
        """Name some columns for a message."""
        names = [repr(self.names[column]) for column in columns]
        return f"column{'s' * (len(names) > 1)} {name_list(names, most)}"


def _sorted_codes(column: Column) -> np.ndarray:
    """Number the labels alphabetically, so that ids such as "A001" rise as their numbers do."""
    codes, labels = column.categories()
    _, ranks = np.unique(np.array(labels, dtype=object), return_inverse=True)
    return np.append(ranks, np.nan)[codes]


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
