"""What a scaler, fitted inside each fold, does to each column."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from deap_fs.evaluation.task import Task

_BLOCK_VALUES = 500_000


def is_affine(scaler: Any, task: Task) -> bool:
    """Say whether the scaler only shifts and stretches columns, and accepts this data."""
    if type(scaler) is MinMaxScaler:
        low, high = scaler.feature_range
        return not (scaler.clip or task.table.is_sparse) and low < high
    return scaler is None or not (scaler.with_mean and task.table.is_sparse)


def fold_factors(scaler: Any, task: Task) -> np.ndarray:
    """Return what each column is multiplied by in each fold, a row per fold."""
    table = task.table
    if scaler is None or (type(scaler) is StandardScaler and not scaler.with_std):
        return np.broadcast_to(np.ones(table.n_columns), (len(task.folds), table.n_columns))
    factors = np.empty((len(task.folds), table.n_columns))
    width = table.n_columns if table.is_sparse else max(1, _BLOCK_VALUES // table.n_rows)
    for start in range(0, table.n_columns, width):
        block = table.values[start : start + width].T
        block = block.tocsr() if table.is_sparse else block
        for fold, (train, _) in enumerate(task.folds):
            scale = clone(scaler).fit(block[train]).scale_
            factors[fold, start : start + width] = (
                scale if type(scaler) is MinMaxScaler else 1 / scale
            )
    return factors
