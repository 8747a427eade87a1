"""Fixed samples of rows, for work that need not see them all."""

import numpy as np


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
