"""Significance tests. scipy.stats is slow to import, so it is loaded on first use."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

# Values within this relative tolerance are tied, which covers the rounding in sums of errors.
# A larger tolerance would hide one feature's share of a hypervolume on a wide table.
_TIE_TOLERANCE = 1e-9
# With ties, the p-value is exact while the smaller sample's size times the total is at most this,
# as for 50 runs each. The time grows with the square of that product, and is 20 ms at the limit.
_MOST_EXACT = 5000


def tied(values: Any) -> np.ndarray:
    """Return the values, with those that differ only by rounding set to the lowest of them."""
    values = np.array(values, dtype=float)
    order = np.argsort(values)
    for lower, higher in pairwise(order):
        if math.isclose(values[lower], values[higher], rel_tol=_TIE_TOLERANCE):
            values[higher] = values[lower]
    return values


def rank_sum(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """Return the two-sided Mann-Whitney p-value, and a sign that is 1 if ``first`` ranks higher.

    Values that are equal up to rounding are ties. If a sample is empty or all values are equal, the
    p-value is 1. With ties it is computed exactly for samples of the usual sizes, as SciPy's normal
    approximation can then be far too low.
    """
    from scipy.stats import mannwhitneyu, rankdata

    pooled = tied([*first, *second])
    if not (len(first) and len(second) and np.ptp(pooled)):
        return 1.0, 0
    test = mannwhitneyu(pooled[: len(first)], pooled[len(first) :])
    p_value, smaller = float(test.pvalue), min(len(first), len(second))
    if len(np.unique(pooled)) < len(pooled) and smaller * len(pooled) <= _MOST_EXACT:
        doubled = (2 * rankdata(pooled)).astype(int)  # A shared rank may end in a half.
        p_value = _exact_p_value(doubled if len(first) == smaller else doubled[::-1], smaller)
    return p_value, int(np.sign(2 * test.statistic - len(first) * len(second)))


def _exact_p_value(ranks: np.ndarray, n: int) -> float:
    """Return twice the share of all choices of n ranks whose sum is as extreme as the first n's."""
    # ways[k, total] counts the choices of k of the ranks so far that have this total.
    ways, reach = np.zeros((n + 1, (n + 1) * ranks.max() + 1)), 1
    ways[0, 0] = 1
    for done, rank in enumerate(np.sort(ranks)):
        most = min(done + 1, n)
        ways[1 : most + 1, rank : rank + reach] += ways[:most, :reach]
        reach = most * rank + 1
    counts, observed = ways[n], ranks[:n].sum()
    tail = min(counts[: observed + 1].sum(), counts[observed:].sum())
    return min(1.0, float(2 * tail / counts.sum()))


def holm(p_values: list[float]) -> list[float]:
    """Return p-values that are corrected for their number, by Holm's step-down method."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    factors = np.arange(len(p_values), 0, -1)
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * factors).clip(max=1)
    return corrected.tolist()


def friedman(losses: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each column's mean rank over the rows, and the p-value of Friedman's test.

    The lowest value in a row has rank 1, and values that are equal up to rounding share their
    ranks. The test needs three columns and two rows; with fewer, its p-value is NaN.
    """
    from scipy.stats import friedmanchisquare, rankdata

    ranks, p_value = rankdata(list(map(tied, losses)), axis=1), math.nan
    if len(ranks) >= 2 and ranks.shape[1] >= 3:
        p_value = float(friedmanchisquare(*ranks.T).pvalue) if np.ptp(ranks) else 1.0
    return ranks.mean(axis=0), p_value
