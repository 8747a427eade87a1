"""The caller's table and target, checked once."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from deap_fs._tables import name_list
from deap_fs.data._limits import check_table_size

_BLOCK_VALUES = 500_000


class Table:
    """X in two forms: as the estimator gets it, and as numbers, column by column.

    Attributes
    ----------
    X : ndarray, DataFrame or CSC matrix
        With the caller's dtypes.
    values : ndarray or CSR matrix of shape (columns, rows)
        float64. Text is replaced by codes, and whatever is missing by NaN. An empty column is 0.
    text, missing, constant : ndarray of bool
        Which columns hold something other than numbers, have gaps, or never vary.
    ranges : pair of ndarray
        The lowest and highest value of each column.
    """

    def __init__(self, X: Any, names: Iterable[Any] | None = None) -> None:
        check_table_size(X)
        self.is_sparse = sparse.issparse(X)
        self.X: Any = as_table(X)
        if self.X.ndim != 2 or 0 in self.X.shape:
            raise ValueError(
                f"X must be a table of rows and columns, with at least one of each; its shape is "
                f"{self.X.shape}. Reshape your data: X.reshape(-1, 1) makes a single column."
            )
        self.n_rows, self.n_columns = self.X.shape
        labels = X.columns if hasattr(X, "columns") else (f"x{i}" for i in range(self.n_columns))
        self.names = list(map(str, labels if names is None else names))
        if len(self.names) != self.n_columns:
            raise ValueError(
                f"feature_names has {len(self.names)} names for {self.n_columns} columns: "
                "give one for each."
            )
        self.text = np.zeros(self.n_columns, dtype=bool)
        if self.is_sparse:
            self.X = X.tocsc(copy=True)
            self.X.sum_duplicates()
            self.values = _real(self.X).T.astype(np.float64)
            low, high = (f(axis=1).toarray().ravel() for f in (self.values.min, self.values.max))
            infinite = np.isinf(self.values.data)
            infinite = self.values.indptr.searchsorted(np.flatnonzero(infinite), "right") - 1
            self.missing = np.isnan(low)
            self.constant = low == high
        else:
            self.values = self._as_numbers()
            low, high = np.fmin.reduce(self.values, axis=1), np.fmax.reduce(self.values, axis=1)
            infinite = np.flatnonzero(np.isinf(low) | np.isinf(high))
            self.missing = np.isnan(self.values).any(axis=1)
            empty = np.isnan(low)
            self.constant = empty | ((low == high) & ~self.missing)
            self.values[empty] = low[empty] = high[empty] = 0.0
        self.ranges = low, high
        if len(infinite):
            raise ValueError(
                f"X has an infinite value (inf) in {self.describe(np.unique(infinite))}: "
                "replace it, or drop the column."
            )

    def _as_numbers(self) -> np.ndarray:
        array = _real(np.asarray(self.X))
        if array.dtype.kind in "biuf":
            return np.array(array.T, dtype=np.float64, order="C")
        values = np.empty((self.n_columns, self.n_rows))
        for position, column in enumerate(array.T):
            gaps = is_missing(column)
            values[position, gaps] = np.nan
            try:
                values[position, ~gaps] = column[~gaps].astype(np.float64)
            except (TypeError, ValueError) as error:
                if any(isinstance(value, dict | list | set) for value in column):
                    raise TypeError(
                        f"X has containers in {self.describe([position])}, but each value of the "
                        "argument must be a string or a number: spread them over columns."
                    ) from error
                self.text[position] = True
                values[position, ~gaps] = np.unique(column[~gaps].astype(str), return_inverse=True)[
                    1
                ]
        return values

    def dense(self, columns: Any) -> np.ndarray:
        """Return some columns as numbers, one to a row of the result."""
        return self.values[columns].toarray() if self.is_sparse else self.values[columns]

    def unit(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return part of `values`, each column scaled to 0..1 and its gaps filled by its mean."""
        if self.is_sparse:
            block = self.values[columns][:, rows].toarray(order="C")
        else:
            block = self.values[np.ix_(columns, rows)]
        if self.missing[columns].any():
            known = ~np.isnan(block)
            means = np.nansum(block, axis=1) / np.maximum(known.sum(axis=1), 1)
            block = np.where(known, block, means[:, None])
        block -= block.min(axis=1, keepdims=True)
        spans = block.max(axis=1, keepdims=True)
        block /= np.where(spans > 0, spans, 1.0)
        return block

    def unit_blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield `unit` of all columns, a few at a time."""
        rows = np.arange(self.n_rows) if rows is None else rows
        width = max(1, _BLOCK_VALUES // len(rows))
        for start in range(0, self.n_columns, width):
            yield self.unit(np.arange(start, min(start + width, self.n_columns)), rows)

    def by_column(self, argument: str, mapping: Any) -> list[Any]:
        """Return the values of a dict or a Series, keyed by name or index, in column order."""
        found = {self.position(argument, column): value for column, value in mapping.items()}
        if lacking := [column for column in range(self.n_columns) if column not in found]:
            raise ValueError(
                f"{argument} lacks {self.describe(lacking)}: give each column a value."
            )
        return [found[column] for column in range(self.n_columns)]

    @cached_property
    def _positions(self) -> dict[Any, list[int]]:
        positions: dict[Any, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def position(self, argument: str, column: Any) -> int:
        """Return the position of a column given by name or by index."""
        named = self._positions.get(str(column), [])
        if isinstance(column, Integral) and not isinstance(column, bool):
            if named and named != [column]:
                raise ValueError(
                    f"{argument} has {column}, which could be a position or a column's label: "
                    f"write {str(column)!r} for the label, or give X text column names."
                )
            if 0 <= int(column) < self.n_columns:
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

    def describe(self, columns: Iterable[int]) -> str:
        """Name some columns for a message."""
        names = [repr(self.names[column]) for column in columns]
        return f"column{'s' * (len(names) > 1)} {name_list(names, 5)}"


def take(X: Any, rows: Any, columns: Any = slice(None)) -> Any:
    """Return some rows and columns of an array, a DataFrame or a sparse matrix."""
    return X.iloc[:, columns].iloc[rows] if hasattr(X, "iloc") else X[:, columns][rows]


def as_table(X: Any) -> Any:
    """Return a DataFrame or a sparse matrix as it is, and anything else as an array."""
    if sparse.issparse(X) or hasattr(X, "iloc"):
        return X
    if np.ma.is_masked(X):
        return X.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length: give each the same columns.") from error
    # NumPy would turn the numbers in mixed rows into text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def _real(array: Any) -> Any:
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: split X into real and imaginary columns.")
    return array


def is_missing(values: np.ndarray) -> np.ndarray:
    """Return where a vector holds NaN, None or pandas' NA."""
    if values.dtype != object:
        return values != values
    # NA compares as NA, which is no boolean.
    same = [value is not None and (value == value) for value in values]
    return np.array([not (answer is True or answer is np.True_) for answer in same], dtype=bool)


def per_row(name: str, values: Any, n_rows: int) -> np.ndarray:
    """Return a private copy of a vector that must have one known value for each row of X."""
    vector = np.array(values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector.ravel()
    if vector.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array, one value per row; got shape {vector.shape}."
        )
    if len(vector) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n_rows} rows, {name} has "
            f"{len(vector)}. Give one value per row."
        )
    unknown = is_missing(vector) | (np.isinf(vector) if vector.dtype.kind == "f" else False)
    if unknown.any():
        raise ValueError(
            f"{name} is missing, NaN or infinite in row {unknown.argmax()}: drop such rows."
        )
    if vector.dtype == object:
        if len({isinstance(value, str) for value in vector}) > 1:
            raise ValueError(f"{name} mixes text and numbers: convert it to one of them.")
        vector = np.array(vector.tolist())
    return vector
