"""What a scaler, fitted inside each fold, does to each column."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from deap_fs.data import check_fits
from deap_fs.engines._task import Task

_BLOCK_VALUES = 200_000
_EPS = np.finfo(np.float64).eps


def is_affine(scaler: Any, task: Task) -> bool:
    """Say whether the scaler only shifts and stretches columns, and accepts this data."""
    if type(scaler) is MinMaxScaler:
        return not (scaler.clip or task.table.is_sparse)
    return scaler is None or not (scaler.with_mean and task.table.is_sparse)


def column_moments(
    values: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of each column over some rows; exact for a constant one."""
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    shares /= shares.sum()
    means, variances = np.empty((2, len(values)))
    width = max(1, _BLOCK_VALUES // len(rows))
    for start in range(0, len(values), width):
        columns = slice(start, start + width)
        block = values[columns].take(rows, axis=1)
        origin = block[:, shares.argmax()].copy()
        block -= origin[:, None]
        shift = block @ shares
        block -= shift[:, None]
        means[columns], variances[columns] = origin + shift, np.square(block, out=block) @ shares
    return means, variances


def fold_factors(scaler: Any, task: Task) -> np.ndarray:
    """Return what each column is multiplied by in each fold, a row per fold."""
    shape = len(task.folds), task.table.n_columns
    if scaler is None or (type(scaler) is StandardScaler and not scaler.with_std):
        return np.broadcast_to(np.ones(shape[1]), shape)
    what = f"Scaling {shape[1]:,} columns in each of {shape[0]:,} folds"
    check_fits(what, 16 * shape[0] * shape[1], "use fewer folds, such as cv=5")
    return np.array([_factors(scaler, task, train) for train, _ in task.folds])


def _factors(scaler: Any, task: Task, train: np.ndarray) -> np.ndarray:
    values = task.table.values
    if task.table.is_sparse:
        return 1 / clone(scaler).fit(values.T.tocsr()[train]).scale_
    if type(scaler) is MinMaxScaler:
        trained = np.bincount(train, minlength=values.shape[1]) > 0
        low = values.min(axis=1, where=trained, initial=np.inf)
        high = values.max(axis=1, where=trained, initial=-np.inf)
        return clone(scaler).fit(np.array([low, high])).scale_
    means, variances = column_moments(values, train)
    # StandardScaler leaves alone a column whose variance could be rounding error.
    is_flat = variances <= (len(train) * _EPS * means) ** 2
    return 1 / np.sqrt(np.where(is_flat, 1.0, variances))
