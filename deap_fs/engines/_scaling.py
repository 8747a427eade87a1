"""The columns as a fast engine reads them, and what a scaler does to each in each fold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import MinMaxScaler

from deap_fs.data import ORDINARY_MAGNITUDE, WORKING_VALUES, Folds, Table, check_fits

# Blocks of this many values stay in the processor's cache.
_BLOCK_VALUES = 200_000
# Squares of values within this magnitude and its reciprocal stay within the range of float32.
_ORDINARY_FLOAT32 = 1e15
_EPS = np.finfo(np.float64).eps


def is_affine(scaler: Any, table: Table) -> bool:
    """Say whether the scaler only shifts and stretches columns, and accepts this data."""
    if type(scaler) is MinMaxScaler:
        return not (scaler.clip or table.is_sparse)
    return scaler is None or not (scaler.with_mean and table.is_sparse)


class ScaledColumns:
    """X for a model that sees ``(value - origin) * factor`` in place of each value.

    Parameters
    ----------
    table : Table
    scaler : StandardScaler, MinMaxScaler or None
        It is fitted on the training rows of each fold.
    folds : Folds
    dtype : dtype
        The float type in which scikit-learn would compute. It depends on the columns of a subset,
        so a frame that mixes float32 and float64 needs one of these objects for each.

    Attributes
    ----------
    values : ndarray or CSR matrix of shape (columns, rows)
        Those of the table, with 0 in the unsafe columns so that they can't disturb the others.
    origins, factors : ndarray of shape (folds, columns)
    unsafe : ndarray of bool
        The columns that are left to the estimator: recoded ones, those with missing values or
        float16, and those whose squares could overflow or underflow, before or after scaling.
    """

    def __init__(self, table: Table, scaler: Any, folds: Folds, dtype: Any) -> None:
        self.table, self.scaler, self.folds, self.dtype = table, scaler, folds, np.dtype(dtype)
        low, high = table.ranges
        largest = _ORDINARY_FLOAT32 if self.dtype == np.float32 else ORDINARY_MAGNITUDE
        half_ranges = high / 2 - low / 2
        self.unsafe = table.missing | (table.float_bits == 16) | (np.maximum(-low, high) > largest)
        self.unsafe |= table.recoded | ((low < high) & (half_ranges < 1 / largest))
        if table.is_sparse:  # scikit-learn multiplies its stored values without widening them.
            sizes = np.abs(table.values.data)
            tiny = np.flatnonzero((sizes > 0) & (sizes < 1 / largest))
            self.unsafe[table.values.indptr.searchsorted(tiny, "right") - 1] = True
        self.values = self._without_unsafe()
        shape = len(folds), table.n_columns
        self.origins = np.broadcast_to(np.zeros(shape[1]), shape)
        self.factors = np.broadcast_to(np.ones(shape[1]), shape)
        if scaler is not None:
            what = f"Scaling {shape[1]:,} columns in each of {shape[0]:,} folds"
            check_fits(what, 32 * shape[0] * shape[1], "use fewer folds, such as cv=5")
            self.origins, self.factors = np.stack([self._fit(train) for train, _ in folds], axis=1)
            # A column may vary in the test rows, and barely in the training rows.
            too_large = self.factors.max(axis=0) * np.where(self.unsafe, 0, half_ranges) > largest
            if too_large.any():
                self.unsafe |= too_large
                self.values, self.factors[:, too_large] = self._without_unsafe(), 1.0
        self._covers_all = not self.unsafe.any() and len(set(table.float_bits.tolist())) == 1

    def cover(self, subsets: Sequence[np.ndarray]) -> list[bool]:
        """Say, for each subset, whether its columns are safe and are computed in this dtype."""
        if self._covers_all:
            return [True] * len(subsets)
        bits = 8 * self.dtype.itemsize
        return [
            not self.unsafe[columns].any() and (self.table.float_bits[columns].max() or 64) == bits
            for columns in subsets
        ]

    def unpacked(self) -> Any:
        """Return ``values``, as a dense array if there is room for one."""
        fits = sparse.issparse(self.values) and math.prod(self.values.shape) <= WORKING_VALUES
        return self.values.toarray(order="C") if fits else self.values

    def reaches(self, columns: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return by fold how far the scaled values of some safe columns lie from given origins."""
        low, high = (ends[columns] - origins[:, columns] for ends in self.table.ranges)
        return np.maximum(-low, high) * self.factors[:, columns]

    def _without_unsafe(self) -> Any:
        values = self.table.values
        if not self.unsafe.any():
            return values
        if not sparse.issparse(values):
            return np.where(self.unsafe[:, None], 0.0, values)
        values = values.copy()
        values.data[self.unsafe.repeat(np.diff(values.indptr))] = 0.0
        return values

    def _fit(self, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the origin and the factor of each column, for some training rows."""
        scaler, values = self.scaler, self.values
        zeros, ones = np.zeros(values.shape[0]), np.ones(values.shape[0])
        if sparse.issparse(values):
            if not scaler.with_std:
                return zeros, ones
            return zeros, 1 / clone(scaler).fit(values.T.tocsr()[train]).scale_
        if type(scaler) is MinMaxScaler:
            trained = np.bincount(train, minlength=values.shape[1]) > 0
            low = values.min(axis=1, where=trained, initial=np.inf)
            high = values.max(axis=1, where=trained, initial=-np.inf)
            # The dtype decides below which range the scaler treats a column as constant.
            fitted = clone(scaler).fit(np.array([low, high], dtype=self.dtype))
            factors = fitted.scale_.astype(np.float64)
            return -fitted.min_ / factors, factors
        means, variances = column_moments(values, train)
        # StandardScaler leaves alone a column whose variance could be rounding error.
        is_flat = variances <= (len(train) * _EPS * means) ** 2
        factors = 1 / np.sqrt(np.where(is_flat, 1.0, variances))
        return means if scaler.with_mean else zeros, factors if scaler.with_std else ones


def column_moments(
    values: Any, rows: np.ndarray, weights: np.ndarray | None = None, only_means: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of each column over some rows; exact for a dense constant.

    With ``only_means``, the variances of dense columns are left at 0.
    """
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    shares /= shares.sum()
    if sparse.issparse(values):
        shares = np.bincount(rows, shares, values.shape[1])
        means = values @ shares
        return means, values.power(2) @ shares - means**2
    means, variances = np.zeros((2, len(values)))
    heaviest = shares.argmax()
    width = max(1, _BLOCK_VALUES // len(rows))
    for start in range(0, len(values), width):
        columns = slice(start, start + width)
        block = values[columns].take(rows, axis=1)
        origin = block[:, heaviest].copy()
        block -= origin[:, None]
        shift = block @ shares
        means[columns] = origin + shift
        if not only_means:
            block -= shift[:, None]
            variances[columns] = np.square(block, out=block) @ shares
    return means, variances
