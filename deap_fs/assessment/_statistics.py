"""How stable a selection is, and whether its lead over a baseline is more than luck."""

import math
from typing import Any

import numpy as np
from scipy import stats

_LEVEL = 0.05
# Relative gains are tested only if the mean error is at most this share of the baseline's. Noise
# hardly ever gains that much, so the second test adds next to nothing to the level.
_LARGE_GAIN = 0.75


def nogueira_stability(masks: Any) -> float:
    """Return Nogueira's index of how much several selections agree.

    Parameters
    ----------
    masks : array of bool of shape (selections, columns)

    Returns
    -------
    float
        1 for identical masks, and about 0 for random ones. It is NaN for a single mask, or if all
        columns or none are always selected.

    References
    ----------
    S. Nogueira, K. Sechidis and G. Brown, "On the stability of feature selection algorithms",
    Journal of Machine Learning Research 18(174), 2018.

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


def is_clear_gain(
    errors: np.ndarray, baseline: np.ndarray, test_to_train: float, least_spread: float = 0.0
) -> bool:
    """Test at the 5% level that errors by fold are lower than a baseline's.

    Under a skewed loss, a few rows set the size of both errors in their fold, so the differences
    vary too much for a t-test even if every fold gains a hundredfold. A large gain is therefore
    also tested as a share of each fold's errors, which lies between -1 and 1.

    Parameters
    ----------
    errors, baseline : ndarray
    test_to_train : float
        The number of test rows in a fold over the number of training rows.
    least_spread : float
        A known lower bound on the standard deviation of a fold's gain. One fold can be tested
        only with it.
    """
    gains, totals = baseline - errors, baseline + errors
    if _is_above_zero(gains, test_to_train, least_spread):
        return True
    if min(errors.min(), baseline.min()) < 0 or not errors.mean() < _LARGE_GAIN * baseline.mean():
        return False
    shares = np.divide(gains, totals, out=np.zeros(len(gains)), where=totals > 0)
    # An error that is bounded has no skew to correct, and keeps to its own least spread.
    return not least_spread and _is_above_zero(shares, test_to_train, 0.0)


def _is_above_zero(gains: np.ndarray, test_to_train: float, least_spread: float) -> bool:
    """Apply the corrected resampled t-test of Nadeau and Bengio (2003), one-sided.

    Folds share training rows, so the variance of the mean of k gains is taken as their variance
    times 1 / k + test_to_train, and not times 1 / k.
    """
    if len(gains) < 2:
        return bool(least_spread and gains[0] > stats.norm.isf(_LEVEL) * least_spread)
    largest = abs(gains).max() or 1.0  # squares of the gains themselves could overflow or vanish
    spread = max(float((gains / largest).std(ddof=1) * largest), least_spread)
    standard_error = spread * math.sqrt(1 / len(gains) + test_to_train)
    return bool(gains.mean() > stats.t.isf(_LEVEL, len(gains) - 1) * standard_error)
