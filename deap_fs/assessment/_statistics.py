"""How stable a selection is, and whether its lead over a baseline is more than luck."""

import math
from typing import Any

import numpy as np
from scipy import stats


def nogueira_stability(masks: Any) -> float:
    """Return Nogueira's stability index: 1 for identical masks, about 0 for random ones.

    It is NaN for a single mask, or if all columns or none are always selected.

    Examples
    --------
    >>> round(nogueira_stability([[1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0]]), 4)
    0.3333
    """
    masks = np.asarray(masks, dtype=bool)
    if masks.ndim != 2:
        raise ValueError(f"masks must have a row of booleans per subset, got shape {masks.shape}.")
    shares, n = masks.mean(axis=0), len(masks)
    overall = shares.mean()
    if n < 2 or overall in (0, 1):
        return math.nan
    return float(1 - n / (n - 1) * (shares * (1 - shares)).mean() / (overall * (1 - overall)))


def is_clear_gain(gains: np.ndarray, test_to_train: float, least_spread: float = 0.0) -> bool:
    """Test at the 5% level that the mean of per-fold gains is above zero.

    Folds share training rows, so this is the corrected t-test of Nadeau and Bengio (2003).
    """
    if len(gains) < 2:
        return bool(least_spread and gains[0] > stats.norm.isf(0.05) * least_spread)
    spread = max(float(gains.std(ddof=1)), least_spread)
    bar = stats.t.isf(0.05, len(gains) - 1) * spread * math.sqrt(1 / len(gains) + test_to_train)
    return bool(gains.mean() > bar)
