"""A least squares problem in each fold, solved for any subset of its columns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import LinearRegression
from sklearn.utils.class_weight import compute_sample_weight

from deap_fs.engines._base import Subsets, flatten
from deap_fs.engines._scaling import ScaledColumns, column_moments
from deap_fs.engines._validation import CrossValidation
from deap_fs.engines.linear._gram import solve_subsets

# Blocks of this many values stay in the processor's cache.
_BLOCK_VALUES = 100_000
_EPS = np.finfo(np.float64).eps
# Singular values under this share of the largest are within float32's rounding of it.
_FLOAT32_CUTOFF = 3e-5


class Regression:
    """What a linear model is fitted to in each fold: targets, weights, origins and factors.

    Attributes
    ----------
    targets : ndarray of shape (targets, rows)
        y, or for a classifier a row of ±1 per class; two classes need only the second's.
    origins, factors : ndarray of shape (folds, columns + targets)
        The model sees ``(value - origin) * factor``.
    """

    def __init__(self, validation: CrossValidation, columns: ScaledColumns, model: Any) -> None:
        data, self.folds, self.weights = validation.data, validation.folds, validation.weights
        self.values, self.y = columns.values, data.y
        self.class_weight = getattr(model, "class_weight", None)
        self.alpha = float(getattr(model, "alpha", 0.0))
        self.is_ridge, self.is_scaled = hasattr(model, "alpha"), columns.scaler is not None
        self.cutoff = 0.0 if self.is_ridge else _rank_cutoff(model, len(self.folds[0][0]))
        # In float32, scikit-learn's own rounding decides the rank of nearly collinear columns.
        self.rank_is_noisy = not self.is_ridge and columns.dtype == np.float32
        if self.rank_is_noisy:
            self.cutoff = max(self.cutoff, _FLOAT32_CUTOFF)
        self.targets = data.target[None]
        if data.classification:
            labels = np.arange(len(data.classes))[len(data.classes) == 2 :, None]
            self.targets = np.where(data.target == labels, 1.0, -1.0)
        shape = len(self.folds), len(self.values) + len(self.targets)
        self.origins, self.factors = np.zeros(shape), np.ones(shape)
        self.factors[:, : len(self.values)] = columns.factors
        for fold, (train, _) in enumerate(self.folds if model.fit_intercept else ()):
            weights = self.training_weights(fold)
            means = [
                column_moments(part, train, weights)[0] for part in (self.values, self.targets)
            ]
            self.origins[fold] = np.concatenate(means)

    def training_weights(self, fold: int) -> np.ndarray | None:
        """Return a weight for every row, valid for the fold's training rows."""
        given = self.weights.of_model
        if not self.class_weight:
            return given
        train, weights = self.folds[fold][0], np.zeros(len(self.y))
        weights[train] = compute_sample_weight(self.class_weight, self.y[train])
        return weights if given is None else weights * given


class Columns:
    """The regression on some columns, in ascending order. Subsets are positions among them."""

    def __init__(self, regression: Regression, columns: np.ndarray) -> None:
        self.regression, self.columns, self.folds = regression, columns, regression.folds
        n_columns, self.n_targets = len(regression.values), len(regression.targets)
        values = regression.values
        self.values = values if len(columns) == n_columns else values[columns]
        both = np.concatenate([columns, n_columns + np.arange(self.n_targets)])
        self.origins, self.factors = regression.origins[:, both], regression.factors[:, both]

    def blocks(self, fold: int, rows: np.ndarray, weights: np.ndarray | None) -> Iterator[Any]:
        """Yield rows as the model sees them, a few at a time and transposed, targets last."""
        height = max(512, _BLOCK_VALUES // len(self.columns))
        for start in range(0, len(rows), height):
            some = rows[start : start + height]
            block = np.empty((self.origins.shape[1], len(some)))
            self.values.take(some, axis=1, out=block[: len(self.values)], mode="clip")
            block[len(self.values) :] = self.regression.targets[:, some]
            block -= self.origins[fold, :, None]
            if self.regression.is_scaled:
                block *= self.factors[fold, :, None]
            if weights is not None:
                block *= np.sqrt(weights[some])
            yield block

    def _training_blocks(self, fold: int) -> Iterator[np.ndarray]:
        return self.blocks(fold, self.folds[fold][0], self.regression.training_weights(fold))

    @cached_property
    def grams(self) -> np.ndarray:
        """The Gram matrix of each fold's training rows."""
        folds = range(len(self.folds))
        return np.array([sum(b @ b.T for b in self._training_blocks(fold)) for fold in folds])

    @cached_property
    def test_grams(self) -> np.ndarray:
        """The Gram matrix of each fold's test rows, over their total weight."""
        weights, grams = self.regression.weights.of_score, []
        for fold, (_, test) in enumerate(self.folds):
            total = len(test) if weights is None else weights[test].sum()
            grams.append(sum(b @ b.T for b in self.blocks(fold, test, weights)) / total)
        return np.array(grams)

    @cached_property
    def roots(self) -> list[np.ndarray]:
        """Each fold's training rows or their QR factor, which unlike squaring loses no digits."""
        roots = []
        for fold in range(len(self.folds)):
            root = np.empty((0, self.origins.shape[1]))
            for block in self._training_blocks(fold):
                root = np.concatenate([root, block.T]) if len(root) else block.T
                if len(root) > 2 * root.shape[1]:
                    root = np.asarray(np.linalg.qr(root, mode="r"))
            roots.append(root)
        return roots

    def solve(self, subsets: Subsets) -> np.ndarray:
        """Return coefficients by fold, subset, target and column; NaN where none are certain."""
        regression, n_folds = self.regression, len(self.folds)
        coefficients = np.zeros((n_folds, len(subsets), self.n_targets, len(self.columns)))
        solved = np.zeros((n_folds, len(subsets)), dtype=bool)
        n_rows = min(len(train) for train, _ in self.folds)
        narrow = [columns if len(columns) < n_rows else columns[:0] for columns in subsets]
        members, edges = flatten(narrow)
        if len(members):
            settings = regression.alpha, regression.cutoff
            solve_subsets(self.grams, members, edges, *settings, coefficients, solved)
            solved &= np.diff(edges) > 0
        for fold, subset in zip(*np.nonzero(~solved)):
            root, own = self.roots[fold], subsets[subset]
            X = root[:, : len(own)] if len(own) == len(self.columns) else root[:, own]
            found = self._solve_directly(X, root[:, len(self.columns) :])
            coefficients[fold, subset][:, own] = found.T
        return coefficients

    def _solve_directly(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Solve for collinear columns, or for more columns than rows."""
        regression = self.regression
        if regression.is_ridge:
            # A ridge this slight leaves the answer to rounding.
            if regression.alpha > 1e3 * _EPS * np.einsum("ij,ij", X, X):
                return _ridge(X, Y, regression.alpha)
        elif not regression.rank_is_noisy:
            return _shortest_fit(X, Y, regression.cutoff)
        return np.full((X.shape[1], Y.shape[1]), np.nan)


def _ridge(X: np.ndarray, Y: np.ndarray, alpha: float) -> np.ndarray:
    if X.shape[1] >= len(X):
        return X.T @ np.linalg.solve(X @ X.T + alpha * np.eye(len(X)), Y)
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    return (right.T * (singular / (singular**2 + alpha))) @ (left.T @ Y)


def _shortest_fit(X: np.ndarray, Y: np.ndarray, cutoff: float) -> np.ndarray:
    """Return the least squares solution of least norm, ignoring singular values under a cutoff."""
    if X.shape[1] > 2 * len(X):
        squares, vectors = np.linalg.eigh(X @ X.T)
        # Squaring loses the small singular values, so each must be clearly kept or clearly not.
        kept = squares > max(1e-7, cutoff**2) * squares[-1]
        if (np.abs(squares[~kept]) < 0.01 * cutoff**2 * squares[-1]).all():
            vectors = vectors[:, kept]
            return X.T @ (vectors / squares[kept] @ (vectors.T @ Y))
    return linalg.lstsq(X, Y, cutoff, check_finite=False)[0]


def _rank_cutoff(model: Any, n_rows: int) -> float:
    """Return the share of the largest singular value under which LinearRegression sees none."""
    tol = getattr(model, "tol", 0.0)
    # Releases differ in whether tol applies to dense data, so this one is asked.
    probe = LinearRegression(**model.get_params() | {"fit_intercept": False})
    if tol and probe.fit(np.diag([1.0, tol / 2]), [1.0, 1.0]).rank_ < 2:
        return float(tol)
    return _EPS * n_rows
