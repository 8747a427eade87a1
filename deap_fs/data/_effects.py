"""Target encoding: a category is replaced by how far its rows' targets lie from the mean."""

import numpy as np

# Up to this many categories get a dummy each, which lets a model fit them beside the other columns.
MAX_DUMMIES = 30
# More parts would estimate a row's effect from more of the other rows, at more cost.
_N_PARTS = 5


def target_matrix(y: np.ndarray, classification: bool) -> np.ndarray:
    """Return y as centred columns of total variance 1. Two classes need only one dummy."""
    columns = y.reshape(len(y), -1).T
    if classification:
        dummies = [column == np.unique(column)[:, None] for column in columns]
        columns = np.vstack([each[len(each) == 2 :] for each in dummies])
    targets = columns.T.astype(np.float64)
    targets /= np.abs(targets).max() or 1.0  # Otherwise the squares could overflow.
    return (targets - targets.mean(axis=0)) / (np.sqrt(targets.var(axis=0).sum()) or 1.0)


def category_effects(codes: np.ndarray, n_levels: int, targets: np.ndarray) -> np.ndarray:
    """Return each category's mean targets less the overall means, with a row per category.

    A small category is shrunk towards 0 by its own noise, as in empirical Bayes, so that one seen
    in a single row says little and one never seen says nothing.
    """
    counts = np.bincount(codes, minlength=n_levels)[:, None]
    if not len(codes):
        return np.zeros((n_levels, targets.shape[1]))
    centred = targets - targets.mean(axis=0)
    sums = np.column_stack([np.bincount(codes, column, n_levels) for column in centred.T])
    # These are the variances within and between categories, from a one-way analysis of variance.
    n_rows, n_seen = len(codes), np.count_nonzero(counts)
    explained = (sums**2 / np.maximum(counts, 1)).sum()
    within = ((centred**2).sum() - explained) / max(1, n_rows - n_seen)
    between = (explained - (n_seen - 1) * within) / max(1, n_rows - (counts**2).sum() / n_rows)
    if between <= 0 or n_seen == n_rows:
        return np.zeros(sums.shape)
    return sums / np.maximum(counts + within / between, 1)


def cross_fitted_effects(codes: np.ndarray, n_levels: int, targets: np.ndarray) -> np.ndarray:
    """Return the effect of each row's category, estimated from other rows than itself.

    Otherwise a column of many small categories would hold the target, and seem to predict it.
    """
    parts = np.random.default_rng(0).permutation(len(codes)) % _N_PARTS
    effects = np.empty(targets.shape)
    for part in range(_N_PARTS):
        own = parts == part
        effects[own] = category_effects(codes[~own], n_levels, targets[~own])[codes[own]]
    return effects
