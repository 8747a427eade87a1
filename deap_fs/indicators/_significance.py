"""Significance tests. scipy.stats is slow to import, so it is loaded on first use."""

import math
from itertools import pairwise, permutations
from typing import Any

import numpy as np

# Values within this relative tolerance are tied, which covers the rounding in sums of errors.
# A larger tolerance would hide one feature's share of a hypervolume on a wide table.
_TIE_TOLERANCE = 1e-9
# With ties, the p-value is exact while the smaller sample's size times the total is at most this,
# as for 50 runs each. The time grows with the square of that product, and is 20 ms at the limit.
_MOST_EXACT = 5000
# The signed-rank test is exact up to this many pairs. Its time grows with their cube.
_MOST_PAIRS = 200
# With this many random permutations, a p-value near 0.05 is good to 0.002, and none is below 1e-4.
_PERMUTATIONS = 9999


def tied(values: Any) -> np.ndarray:
    """Return the values, with those that differ only by rounding set to the lowest of them."""
    values = np.array(values, dtype=float)
    order = np.argsort(values)
    for lower, higher in pairwise(order):
        if math.isclose(values[lower], values[higher], rel_tol=_TIE_TOLERANCE):
            values[higher] = values[lower]
    return values


def rank_sum(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the two-sided Mann-Whitney p-value, and the rank-biserial correlation.

    That effect size runs from -1 to 1, and is positive if ``first`` ranks higher.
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
    return p_value, float(2 * test.statistic / (len(first) * len(second)) - 1)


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


def signed_rank(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the two-sided p-value of Wilcoxon's paired test, and the rank-biserial correlation.

    That effect size runs from -1 to 1, and is positive if ``first`` is higher. Pairs that are equal
    up to rounding are left out. Unlike SciPy's, the p-value is exact with ties too.
    """
    from scipy.stats import rankdata, wilcoxon

    differences = np.array([np.subtract(*tied(pair)) for pair in zip(first, second, strict=True)])
    if not len(differences := differences[differences != 0]):
        return 1.0, 0.0
    ranks = (2 * rankdata(tied(np.abs(differences)))).astype(
        int
    )  # A shared rank may end in a half.
    above, total = int(ranks[differences > 0].sum()), int(ranks.sum())
    if len(ranks) > _MOST_PAIRS:
        p_value = wilcoxon(np.sign(differences) * ranks).pvalue
    else:
        chances = np.zeros(total + 1)  # of each sum of the positive ranks, under random signs
        chances[0] = 1
        for rank in ranks:
            chances = (chances + np.roll(chances, rank)) / 2
        p_value = min(1.0, 2 * chances[: min(above, total - above) + 1].sum())
    return float(p_value), 2 * above / total - 1


def holm(p_values: list[float]) -> list[float]:
    """Return p-values that are corrected for their number, by Holm's step-down method."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    factors = np.arange(len(p_values), 0, -1)
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * factors).clip(max=1)
    return corrected.tolist()


def row_ranks(losses: np.ndarray) -> np.ndarray:
    """Rank each row from 1, lowest first. Values that are equal up to rounding share a rank."""
    from scipy.stats import rankdata

    return rankdata(list(map(tied, losses)), axis=1)


def friedman(losses: np.ndarray) -> float:
    """Return the p-value of Friedman's test, or NaN with fewer than three columns or two rows.

    The ranks are permuted within each row, because the usual chi-square approximation is too low
    for a few rows. The p-value is exact if there are at most `_PERMUTATIONS` to try.
    """
    n_rows, n_columns = losses.shape
    if n_rows < 2 or n_columns < 3:
        return math.nan
    ranks, rng = row_ranks(losses), np.random.default_rng(0)
    is_exact = math.factorial(n_columns) ** (n_rows - 1) <= _PERMUTATIONS
    sums = ranks[:1]  # One row can stay, as the order of the columns has no effect.
    for row in ranks[1:]:
        if is_exact:
            sums = (sums[:, None] + list(permutations(row))).reshape(-1, n_columns)
        else:
            sums = sums + rng.permuted(np.tile(row, (_PERMUTATIONS, 1)), axis=1)
    # Friedman's statistic rises with this sum, and its other terms are the same in any order.
    as_extreme = np.square(sums).sum(axis=1) >= np.square(ranks.sum(axis=0)).sum()
    return float(as_extreme.mean() if is_exact else (as_extreme.sum() + 1) / (_PERMUTATIONS + 1))


def nemenyi(mean_ranks: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the p-value of Nemenyi's test for each pair of mean ranks."""
    from scipy.stats import studentized_range

    gaps = np.abs(np.subtract.outer(mean_ranks, mean_ranks)) / _rank_error(len(mean_ranks), n_rows)
    return studentized_range.sf(gaps, len(mean_ranks), np.inf)


def critical_difference(n_columns: int, n_rows: int, level: float) -> float:
    """Return the gap between two mean ranks at which Nemenyi's p-value is ``level``."""
    from scipy.stats import studentized_range

    quantile = studentized_range.ppf(1 - level, n_columns, np.inf)
    return float(quantile * _rank_error(n_columns, n_rows))


def _rank_error(n_columns: int, n_rows: int) -> float:
    return math.sqrt(n_columns * (n_columns + 1) / (12 * n_rows))
