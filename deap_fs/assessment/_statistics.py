"""How stable a selection is, and whether its lead over a baseline is more than luck."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.cluster import hierarchy

from deap_fs.data import Table, representative_rows

# From this rank correlation up, two columns count as one. Each then explains about two thirds of
# the other's variance, and a lower bar would join columns that a model has use for together.
EQUIVALENT = 0.8
# So many rows give a correlation of that size to within about 0.02.
_CORRELATED_ROWS = 1000
LEVEL = 0.05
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


def near_equivalents(table: Table, columns: np.ndarray) -> list[list[int]]:
    """Return the sets, among some columns, in which every two have a high rank correlation."""
    if len(columns) < 2:
        return []
    rows = representative_rows(np.zeros(table.n_rows), False, _CORRELATED_ROWS)
    values = table.unit(columns, rows)
    for place in np.flatnonzero(table.categorical[columns]):  # Renamed categories get equal codes.
        values[place] = table.label_codes(columns[place], rows)
    ranks = stats.rankdata(values, axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-300)
    distances = (1 - abs(ranks @ ranks.T))[np.triu_indices(len(columns), 1)].clip(0)
    tree = hierarchy.linkage(distances, "complete")
    labels = hierarchy.fcluster(tree, 1 - EQUIVALENT, "distance")
    return sorted(
        columns[labels == each].tolist() for each in np.flatnonzero(np.bincount(labels) > 1)
    )


def merged(masks: np.ndarray, sets: Sequence[Sequence[int]]) -> np.ndarray:
    """Return masks in which each of some sets of places has become one."""
    alone = np.delete(masks, [place for each in sets for place in each], axis=1)
    return np.column_stack([alone, *(masks[:, list(each)].any(axis=1) for each in sets)])


def is_clear_gain(
    errors: np.ndarray, baseline: np.ndarray, test_to_train: float, least_spread: float = 0.0
) -> bool:
    """Test at the 5% level that errors by fold are lower than a baseline's; see `p_of_gain`."""
    return p_of_gain(errors, baseline, test_to_train, least_spread) < LEVEL


def p_of_gain(
    errors: np.ndarray, baseline: np.ndarray, test_to_train: float, least_spread: float = 0.0
) -> float:
    """Return the one-sided p-value for errors by fold that are lower than a baseline's.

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
    if not np.isfinite([errors, baseline]).all():
        return math.nan
    gains, totals = baseline - errors, baseline + errors
    p_value = _p_above_zero(gains, test_to_train, least_spread)
    is_large = (
        min(errors.min(), baseline.min()) >= 0 and errors.mean() < _LARGE_GAIN * baseline.mean()
    )
    # An error that is bounded has no skew to correct, and keeps to its own least spread.
    if least_spread or not is_large:
        return p_value
    shares = np.divide(gains, totals, out=np.zeros(len(gains)), where=totals > 0)
    return min(p_value, _p_above_zero(shares, test_to_train, 0.0))


def standard_error(values: np.ndarray, test_to_train: float, least_spread: float = 0.0) -> float:
    """Return that of a mean over several folds, with the correction of Nadeau and Bengio (2003).

    Folds share training rows, so the variance of the mean of k values is taken as their variance
    times 1 / k + test_to_train, and not times 1 / k.
    """
    return max(scaled_spread(values), least_spread) * math.sqrt(1 / len(values) + test_to_train)


def scaled_spread(values: np.ndarray) -> float:
    """Return the standard deviation, of values whose squares could overflow or vanish."""
    largest = abs(values).max() or 1.0
    return float((values / largest).std(ddof=1) * largest)


def _p_above_zero(gains: np.ndarray, test_to_train: float, least_spread: float) -> float:
    if len(gains) < 2:
        return float(special.ndtr(-gains[0] / least_spread)) if least_spread else math.nan
    if not (noise := standard_error(gains, test_to_train, least_spread)):
        return float(gains[0] <= 0)
    return float(special.stdtr(len(gains) - 1, -gains.mean() / noise))
