"""A dense table after its one parse, from which any rows and columns can be taken."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_fs.data._column import Column, read_columns
from deap_fs.data._frames import may_be_rounded, plain_dtypes


@dataclass
class Parsed:
    """The plain numbers of a table in one array, and a `Column` for each of its other columns.

    Whoever is handed this object may overwrite its ``numbers``.
    """

    numbers: np.ndarray
    """float64, of shape (columns, rows). The rows for the ``others`` mean nothing."""
    others: dict[int, Column]
    """By position, the columns that need interpreting: text, categories, times and so on."""
    float_bits: np.ndarray
    """As in `Table`."""
    names: list[str] | None = None
    """The column names, if it was taken from the `Table` of a frame."""

    def column(self, position: int) -> Column:
        """Return any column as a `Column`."""
        return self.others.get(position) or Column(self.numbers[position], False, True)


def parse(X: Any, copy: bool = True, keeps_booleans: bool = False) -> Parsed:
    """Parse a dense table. With ``keeps_booleans``, True and False can still be read as labels."""
    n_rows, n_columns = X.shape
    if (dtypes := plain_dtypes(X)) is not None:
        bits, kinds = float_bits(dtypes, n_columns), {dtype.kind for dtype in set(dtypes)}
        floats = np.asarray(X, np.float64)
        is_rounded = not kinds.isdisjoint("iu") and may_be_rounded(floats)
        if not (is_rounded or (keeps_booleans and "b" in kinds)):
            return Parsed(np.array(floats.T, order="C", copy=copy or None), {}, bits)
    numbers, others, dtypes = np.zeros((n_columns, n_rows)), {}, []
    for position, column in enumerate(read_columns(X)):
        dtypes.append(column.values.dtype)
        if column.is_plain_numbers:
            numbers[position] = column.values
        else:
            others[position] = column
    return Parsed(numbers, others, float_bits(dtypes, n_columns))


def float_bits(dtypes: list[np.dtype], n_columns: int) -> np.ndarray:
    """Return `Table.float_bits` from the dtype of each column, or from one dtype for all."""
    bits = {dtype: _bits_of(dtype) for dtype in set(dtypes)}
    return np.full(n_columns, [bits[dtype] for dtype in dtypes], dtype=np.int8)


def _bits_of(dtype: np.dtype) -> int:
    if dtype.kind == "c":
        raise ValueError("Complex data not supported: split X into real and imaginary columns.")
    if dtype.kind == "f":
        return min(8 * dtype.itemsize, 64)
    return 0 if dtype.kind in "biu" and dtype.itemsize < 4 else 64
