"""The tests by which methods are compared. SciPy's are slow to import, so they load when used."""

import math

import numpy as np


def rank_sum(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """Return the two-sided Mann-Whitney p-value, and 1, 0 or -1 as ``first`` ranks higher or lower.

    Samples that are empty, or that hold one value between them, do not differ.
    """
    from scipy.stats import mannwhitneyu

    if not (len(first) and len(second) and np.ptp([*first, *second])):
        return 1.0, 0
    test = mannwhitneyu(first, second)
    return float(test.pvalue), int(np.sign(2 * test.statistic - len(first) * len(second)))


def holm(p_values: list[float]) -> list[float]:
    """Return p-values that are corrected for their number, by Holm's step-down method."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    factors = np.arange(len(p_values), 0, -1)
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * factors).clip(max=1)
    return corrected.tolist()


def friedman(losses: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each column's mean rank over the rows, and the p-value of Friedman's test.

    The lowest value in a row has rank 1, and equal values share their ranks. The test needs three
    columns and two rows; with fewer, its p-value is NaN.
    """
    from scipy.stats import friedmanchisquare, rankdata

    ranks, p_value = rankdata(losses, axis=1), math.nan
    if len(ranks) >= 2 and ranks.shape[1] >= 3:
        p_value = float(friedmanchisquare(*ranks.T).pvalue) if np.ptp(ranks) else 1.0
    return ranks.mean(axis=0), p_value
