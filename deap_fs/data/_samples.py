"""Fixed samples of rows and columns, for work that need not see them all."""

from collections.abc import Iterator

import numpy as np

from deap_fs.data._table import Table


def representative_rows(target: np.ndarray, classification: bool, limit: int) -> np.ndarray:
    """Return all rows or, past the limit, a fixed sample that thins the largest classes first."""
    if len(target) <= limit:
        return np.arange(len(target))
    order = np.random.default_rng(0).permutation(len(target))
    if classification:
        order = order[np.argsort(target[order], kind="stable")]
        labels = target[order]
        place_in_class = np.arange(len(labels)) - labels.searchsorted(labels)
        order = order[np.argsort(place_in_class, kind="stable")]
    return np.sort(order[:limit])


def sampled_columns(columns: np.ndarray, limit: int) -> np.ndarray:
    """Return all of the columns or, past the limit, a fixed sample of them."""
    if len(columns) <= limit:
        return columns
    return np.sort(np.random.default_rng(0).choice(columns, limit, replace=False))


def standardised(
    table: Table, columns: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the centred values of a few columns at a time, and the factors that scale them."""
    width = max(1, 100_000 // len(rows))  # Such a block stays in the processor's cache.
    is_plain = len(rows) == table.n_rows and not (table.missing | table.extreme)[columns].any()
    for part in np.split(columns, range(width, len(columns), width)):
        block = table.dense(part) if is_plain else table.unit(part, rows)
        low, high = (each[part] for each in table.ranges) if is_plain else (0.0, 1.0)
        means = block.mean(axis=1)
        block -= means[:, None]
        variances = np.vecdot(block, block) / len(rows)
        # A standardised rare 1 would outweigh all else, and the rows with it would look alike.
        # Only a column of two values has the highest variance that its mean and range allow.
        is_binary = variances >= (1 - 1e-6) * (means - low) * (high - means)
        yield block, 1 / np.where(is_binary, (high - low) / 2, np.sqrt(variances))
