"""One way to read and to index arrays, sparse matrices, and pandas, polars and Arrow frames.

Frames go through narwhals. pandas is indexed directly, as it allows repeated column labels, and
narwhals would check all labels at each call.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    get_pyarrow,
    is_into_dataframe,
    is_pandas_like_dataframe,
    is_pandas_like_series,
)
from scipy import sparse

# From this magnitude on, a float64 can't tell neighbouring whole numbers apart.
EXACT_LIMIT = 2.0**53
# How the name of a categorical dtype starts in pandas, with NumPy's or Arrow's storage.
_PANDAS_CATEGORIES = "category", "dictionary"


def is_frame(X: Any) -> bool:
    """Say whether X is a data frame of any library."""
    return is_pandas_like_dataframe(X) or (is_into_dataframe(X) and hasattr(X, "shape"))


def as_table(X: Any) -> Any:
    """Return a frame or a sparse matrix as it is, and anything else as an array."""
    if sparse.issparse(X) or is_frame(X):
        return X
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first, so that its rows are in memory.")
    if np.ma.is_masked(X):
        return X.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length: give each the same columns.") from error
    # NumPy would turn the numbers in mixed rows into text, and round long integers.
    is_rounded = isinstance(X, list | tuple) and may_be_rounded(array)
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" or is_rounded else array


def may_be_rounded(values: np.ndarray) -> bool:
    """Say whether some floats are too large to be exact, had they been whole numbers."""
    if values.dtype != np.float64:
        return False
    low, high = (f.reduce(values, axis=None, initial=0) for f in (np.fmin, np.fmax))
    return bool(max(-low, high) >= EXACT_LIMIT)


def with_plain_layout(X: Any) -> Any:
    """Return a table or column without Arrow's view and run-end layouts, which it can't index."""
    if (pa := get_pyarrow()) is None:
        return X
    if is_pandas_like_dataframe(X) and any(map(_is_view_or_runs, X.dtypes)):
        X = X.copy(deep=False)
        for place in range(X.shape[1]):
            X.isetitem(place, with_plain_layout(X.iloc[:, place]).array)
    if is_pandas_like_series(X) and _is_view_or_runs(X.dtype):
        pandas, plain = get_pandas(), with_plain_layout(pa.chunked_array(pa.array(X.array)))
        return pandas.Series(pandas.arrays.ArrowExtensionArray(plain), X.index, name=X.name)
    if isinstance(X, pa.Table) and any(map(_is_view_or_runs, X.schema.types)):
        return pa.table(list(map(with_plain_layout, X.columns)), X.column_names)
    if isinstance(X, pa.ChunkedArray) and _is_view_or_runs(X.type):
        plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        # Older versions of Arrow can't cast these either.
        return pa.chunked_array([X.to_pylist()], plain.get(X.type) or X.type.value_type)
    return X


def _is_view_or_runs(dtype: Any) -> bool:
    layouts = "string_view", "binary_view", "run_end_encoded"
    return not isinstance(dtype, np.dtype) and str(dtype).startswith(layouts)


def column_labels(frame: Any) -> list[Any]:
    """Return the labels of a frame's columns, which in pandas need not be text."""
    return list((frame if is_pandas_like_dataframe(frame) else nw.from_native(frame)).columns)


def check_labels(X: Any) -> None:
    """Refuse a frame in which columns share a label, as recent versions of scikit-learn do."""
    if is_pandas_like_dataframe(X):
        for label, count in Counter(map(str, X.columns)).items():
            if count > 1:
                raise ValueError(f"X has {count} columns named {label!r}: rename or drop them.")


def with_text_labels(X: Any) -> Any:
    """Return X with text as its column labels, since scikit-learn takes integers for positions."""
    if is_pandas_like_dataframe(X) and not all(type(label) is str for label in X.columns):
        return X.set_axis(list(map(str, X.columns)), axis=1)
    return X


def take_rows(values: Any, rows: Any) -> Any:
    """Return some rows of a table or of a vector, by position and in the same container."""
    if is_pandas_like_dataframe(values) or is_pandas_like_series(values):
        return values.iloc[rows]
    if isinstance(values, np.ndarray) or sparse.issparse(values):
        return values[rows]
    return nw.from_native(with_plain_layout(values), allow_series=True)[rows].to_native()


def take_columns(X: Any, columns: Any) -> Any:
    """Return some columns of a table, by position and in the same container."""
    if is_pandas_like_dataframe(X):
        return X.iloc[:, columns]
    if is_frame(X):
        return nw.from_native(X)[:, np.asarray(columns).tolist()].to_native()
    return (X.tocsc() if sparse.issparse(X) else X)[:, columns]


def stack_rows(first: Any, second: Any) -> Any:
    """Return the rows of two tables with the same columns. An array is stored column by column."""
    if is_frame(first):
        return nw.concat([nw.from_native(first), nw.from_native(second)]).to_native()
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_matrix(first), sparse.csr_matrix(second)], format="csc")
    stacked = np.empty(
        (len(first) + len(second), first.shape[1]), np.result_type(first, second), "F"
    )
    return np.concatenate([first, second], out=stacked)


def mix_rows(X: Any, rows: np.ndarray) -> Any:
    """Return a table like X, in which cell (i, j) is that of row ``rows[i, j]`` and column j."""
    if is_frame(X):
        frame = nw.from_native(X)
        # Without an index of its own, pandas would align the columns by their old rows.
        columns = (nw.maybe_reset_index(frame[own, [at]]) for at, own in enumerate(rows.T))
        return nw.concat(columns, how="horizontal").to_native()
    mixed = np.take_along_axis(X.toarray() if sparse.issparse(X) else X, rows, axis=0)
    return type(X)(mixed) if sparse.issparse(X) else mixed


def plain_dtypes(X: Any) -> list[np.dtype] | None:
    """Return the dtype of each column if X converts to an array of numbers in one step."""
    if not is_frame(X):
        return [X.dtype] if X.dtype.kind in "biufc" else None
    if not is_pandas_like_dataframe(X):
        return None
    dtypes = list(X.dtypes)
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in set(dtypes))
    return dtypes if plain else None


def is_plain_numbers(X: Any) -> bool:
    """Say whether X is an array, a sparse matrix or a pandas frame that holds only numbers."""
    dtypes = with_plain_layout(X).dtypes if is_pandas_like_dataframe(X) else plain_dtypes(X)
    return dtypes is not None and all(dtype.kind in "biuf" for dtype in dtypes)


def arrow_non_numbers(X: Any) -> list[int]:
    """Return the columns of a polars or Arrow table that hold no integers, floats or booleans."""
    if is_pandas_like_dataframe(X) or not is_frame(X):
        return []
    dtypes = enumerate(nw.from_native(X).schema.dtypes())
    return [at for at, d in dtypes if not (d.is_integer() or d.is_float() or d == nw.Boolean)]


def zoned_columns(X: Any) -> set[int]:
    """Return the columns whose dtype has a time zone. `each_column` gives their times in UTC."""
    if is_pandas_like_dataframe(X):
        return {at for at, dtype in enumerate(X.dtypes) if hasattr(dtype, "tz")}
    dtypes = nw.from_native(X).schema.dtypes() if is_frame(X) else ()
    return {at for at, dtype in enumerate(dtypes) if getattr(dtype, "time_zone", None)}


def each_column(X: Any) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield each column of a dense table as an array, and whether its dtype is categorical."""
    if not is_frame(X):
        return ((column, False) for column in X.T)
    if is_pandas_like_dataframe(X):
        return (_pandas_array(column) for _, column in with_plain_layout(X).items())
    return map(_as_array, nw.from_native(X).iter_columns())


def _pandas_array(column: Any) -> tuple[np.ndarray, bool]:
    dtype = column.dtype
    column = column.dt.tz_convert(None) if hasattr(dtype, "tz") else column
    values = column.to_numpy() if dtype.kind == "f" else _unrounded(column)
    return values, not isinstance(dtype, np.dtype) and str(dtype).startswith(_PANDAS_CATEGORIES)


def _unrounded(column: Any) -> np.ndarray:
    """Return a series as an array, of objects if a missing value would round its long integers."""
    values = column.to_numpy()
    return np.array(column.to_list(), dtype=object) if may_be_rounded(values) else values


def _as_array(column: Any) -> tuple[np.ndarray, bool]:
    if column.dtype in (nw.Struct, nw.List, nw.Array):
        raise TypeError(
            f"There are containers in column {column.name!r}, but each value must be a string or "
            "a number: spread them over columns."
        )
    if column.dtype in (nw.Int128, nw.UInt128):
        raise TypeError(
            f"NumPy can't hold the 128-bit integers in column {column.name!r}: cast it to Int64 "
            "or Float64."
        )
    if column.dtype in (nw.Categorical, nw.Enum):  # Arrow's to_numpy gives their nulls a label.
        return np.array(column.to_list(), dtype=object), True
    if column.dtype == nw.Time and column.implementation.is_pyarrow():
        # Arrow would raise on the nanoseconds, which Python's times can't hold.
        return column.to_native().cast(get_pyarrow().time64("us"), safe=False).to_numpy(), False
    return _unrounded(column) if column.dtype.is_integer() else column.to_numpy(), False


def as_series(values: Any) -> Any | None:
    """Return a narwhals view of a series of any library, or None for any other vector."""
    series = nw.from_native(with_plain_layout(values), series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def is_missing(values: np.ndarray) -> np.ndarray:
    """Return where a vector holds NaN, NaT, None or pandas' NA."""
    if values.dtype != object:
        return values != values
    # NA compares as NA, which is neither true nor false.
    same = [value is not None and (value == value) for value in values]
    return np.array([not (answer is True or answer is np.True_) for answer in same], dtype=bool)


def dates_in_index(X: Any) -> list[tuple[str, np.ndarray]]:
    """Return each level of a pandas frame's index that holds dates or periods, as numbers."""
    if not is_pandas_like_dataframe(X):
        return []
    return [
        (str(level.name or "the index"), np.where(level.isna(), np.nan, level.asi8))
        for level in map(X.index.get_level_values, range(X.index.nlevels))
        if level.inferred_type in ("datetime64", "period") and hasattr(level, "asi8")
    ]
