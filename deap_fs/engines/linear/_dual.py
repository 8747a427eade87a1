"""Ridge regression on more columns than rows, solved over pairs of rows.

The coefficients are Xᵀa, where (XXᵀ + α)a = y. Nearly all the work lies in the product XXᵀ.
"""

from collections.abc import Sequence

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.pauses import pause
from deap_fs.engines.linear._regression import Regression

# A ridge under this share of the product's trace leaves the answer to rounding.
SLIGHTEST_RIDGE = 1e3 * np.finfo(np.float64).eps
# Centring a shared product may shrink its trace by this factor, which costs two bits at most.
_MOST_CANCELLED = 4.0


def solve_dual(regression: Regression, columns: np.ndarray, folds: Sequence[int]) -> np.ndarray:
    """Return coefficients by fold, target and column, or NaN where the estimator must decide."""
    trains, n_rows = [regression.folds[fold][0] for fold in folds], regression.values.shape[1]
    found = np.full((len(folds), len(regression.targets), len(columns)), np.nan)
    # Without a scaler the folds differ only in their origins, so one product serves them all.
    if not regression.is_scaled and n_rows**2 < sum(len(train) ** 2 for train in trains):
        X = _seen(regression, folds[0], columns, np.arange(n_rows))
        products, duals = X.T @ X, np.zeros((*found.shape[:2], n_rows))
        for own, fold, train in zip(duals, folds, trains):
            pause()
            part = _duals(regression, fold, products.take(train, axis=0).take(train, axis=1))
            np.add.at(own.T, train, part)  # A bootstrap's fold has some rows twice.
        found = (duals.reshape(-1, n_rows) @ X.T).reshape(found.shape)
    for place in np.flatnonzero(np.isnan(found[:, 0, 0])):
        pause()
        X = _seen(regression, folds[place], columns, trains[place])
        found[place] = (X @ _duals(regression, folds[place], X.T @ X)).T
    return found


def _duals(regression: Regression, fold: int, products: np.ndarray) -> np.ndarray:
    """Return a by training row and target, or NaN. The products may be about any origin."""
    train, weights = regression.folds[fold][0], regression.training_weights(fold)
    weights = np.ones(len(train)) if weights is None else weights[train]
    shares, roots = regression.has_intercept * weights / weights.sum(), np.sqrt(weights)[:, None]
    targets = regression.targets[:, train].T - regression.origins[fold, -len(regression.targets) :]
    uncentred = products.diagonal() @ weights
    products -= shares @ products
    products -= (products @ shares)[:, None]
    products *= roots
    products *= roots.T
    trace, alpha = products.trace(), regression.alpha
    if alpha <= SLIGHTEST_RIDGE * trace or uncentred > _MOST_CANCELLED * (trace + alpha):
        return np.full(targets.shape, np.nan)
    products.flat[:: len(train) + 1] += alpha
    duals = roots * np.linalg.solve(products, roots * targets)
    # Once they sum to 0, the coefficients don't depend on the origin of X.
    return duals - np.outer(shares, duals.sum(axis=0))


def _seen(regression: Regression, fold: int, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return part of the table as the fold's model sees it, by column and row."""
    X = np.empty((len(columns), len(rows)))
    scaling = regression.origins[fold], regression.factors[fold]
    _gather(regression.values, columns.astype(np.uint64), rows.astype(np.uint64), scaling, X)
    return X


@kernel
def _gather(
    values: np.ndarray, columns: np.ndarray, rows: np.ndarray, scaling: tuple, X: np.ndarray
) -> None:
    for j, column in enumerate(columns):
        origin, factor = scaling[0][column], scaling[1][column]
        for i in range(len(rows)):
            X[j, i] = (values[column, rows[i]] - origin) * factor
