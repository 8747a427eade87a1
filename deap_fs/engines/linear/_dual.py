"""Ridge regression on more columns than rows, solved over pairs of rows.

The coefficients are Xᵀa, where (XXᵀ + α)a = y. Nearly all the work lies in the product XXᵀ.
"""

from collections.abc import Sequence

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.pauses import pause
from deap_fs.engines.linear._cholesky import factor, room_to_solve, solve_upper, stride_for
from deap_fs.engines.linear._regression import Regression

# A ridge under this share of the product's trace is lost to rounding.
SLIGHTEST_RIDGE = 1e3 * np.finfo(np.float64).eps
# Centring a shared product may shrink its trace by this factor, which costs two bits at most.
_MOST_CANCELLED = 4.0


def solve_dual(regression: Regression, columns: np.ndarray, folds: Sequence[int]) -> np.ndarray:
    """Return coefficients by fold, target and column, or NaN where the fold must be fitted."""
    trains, n_rows = [regression.folds[fold][0] for fold in folds], regression.values.shape[1]
    found = np.full((len(folds), len(regression.targets), len(columns)), np.nan)

    def solve(place: int, products: np.ndarray, at: np.ndarray) -> np.ndarray:
        pause()
        fold, train = folds[place], trains[place]
        weights = regression.training_weights(fold)
        weights = np.ones(len(train)) if weights is None else weights[train]
        means = regression.origins[fold, -len(regression.targets) :, None]
        targets = regression.targets.take(train, axis=1) - means
        settings = regression.alpha, regression.has_intercept
        return _duals(products, at.astype(np.uint64), targets, weights, settings)

    # Without a scaler the folds differ only in their origins, so one product serves them all.
    if not regression.is_scaled and n_rows**2 < sum(len(train) ** 2 for train in trains):
        X = _scaled(regression, folds[0], columns, np.arange(n_rows))
        products = X.T @ X
        duals = np.concatenate(
            [solve(place, products, train) for place, train in enumerate(trains)]
        )
        found = (duals @ X.T).reshape(found.shape)
    for place in np.isnan(found[:, 0, 0]).nonzero()[0].tolist():
        X = _scaled(regression, folds[place], columns, trains[place])
        found[place] = solve(place, X.T @ X, np.arange(X.shape[1])) @ X.T
    return found


def _scaled(regression: Regression, fold: int, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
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
        origin, stretch = scaling[0][column], scaling[1][column]
        for i in range(len(rows)):
            X[j, i] = (values[column, rows[i]] - origin) * stretch


def _duals(
    products: np.ndarray,
    train: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    settings: tuple,
) -> np.ndarray:
    """Return a for each target and each row of ``products``, or NaN if digits would be lost.

    ``train`` are positions in ``products``, which may be taken about any origin if there is an
    intercept. The centred targets and the weights are those of the training rows.
    """
    (n_targets, n), (alpha, has_intercept) = targets.shape, settings
    duals, room = np.zeros((n_targets, len(products))), room_to_solve(n, n + n_targets)
    by_row = weights, has_intercept * weights / weights.sum(), np.sqrt(weights), np.zeros(n)
    _solve(products, train, targets, by_row, alpha, room, duals)
    return duals


@kernel
def _solve(
    products: np.ndarray,
    train: np.ndarray,
    targets: np.ndarray,
    by_row: tuple,
    alpha: float,
    room: tuple,
    duals: np.ndarray,
) -> None:
    (n_targets, n), (work, known, found) = targets.shape, room
    weights, shares, roots, means = by_row
    middle = trace = uncentred = 0.0
    for i in range(n):
        for j in range(n):
            means[j] += shares[i] * products[train[i], train[j]]
    for i in range(n):
        middle += shares[i] * means[i]
    stride = stride_for(n + n_targets)
    for i in range(n):
        for j in range(i, n):
            centred = products[train[i], train[j]] - means[j] - (means[i] - middle)
            work[i * stride + j] = centred * roots[i] * roots[j]
        for target in range(n_targets):
            work[i * stride + n + target] = roots[i] * targets[target, i]
        trace += work[i * stride + i]
        uncentred += weights[i] * products[train[i], train[i]]
        work[i * stride + i] += alpha
    is_safe = alpha > SLIGHTEST_RIDGE * trace and uncentred <= _MOST_CANCELLED * (trace + alpha)
    factor(work, stride, n, n + n_targets, False)
    for target in range(n_targets):
        for i in range(n):
            known[i] = work[i * stride + n + target] if is_safe else np.nan
        solve_upper(work, stride, n, known, found)
        total = 0.0
        for i in range(n):
            total += roots[i] * found[i]
        # Once they sum to 0, the coefficients don't depend on the origin of X.
        for i in range(n):
            duals[target, train[i]] += roots[i] * found[i] - shares[i] * total
