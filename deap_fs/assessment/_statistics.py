"""How stable a selection is, and how much figures vary."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.cluster import hierarchy

from deap_fs.data import Table, representative_rows

# From this rank correlation up, two columns count as one. Each then explains about two thirds of
# the other's variance, and a lower bar would join columns that a model has use for together.
EQUIVALENT = 0.8
# The rows sampled for it, which give a correlation of that size to within about 0.02.
_CORRELATED_ROWS = 1000
# The significance level of every test and interval.
LEVEL = 0.05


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
    overall = shares.mean() if shares.size else 0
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
    """Return masks in which each set of positions is one position, set if any of them was."""
    alone = np.delete(masks, [place for each in sets for place in each], axis=1)
    return np.column_stack([alone, *(masks[:, list(each)].any(axis=1) for each in sets)])


def scaled_spread(values: np.ndarray) -> float:
    """Return the standard deviation, of values whose squares could overflow or vanish."""
    largest = abs(values).max() or 1.0
    return float((values / largest).std(ddof=1) * largest)
