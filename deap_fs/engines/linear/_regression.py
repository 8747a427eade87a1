"""What a linear model is fitted to in each fold, whatever the subset."""

from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.utils.class_weight import compute_sample_weight

from deap_fs.data import Folds
from deap_fs.engines._scaling import ScaledColumns, column_moments
from deap_fs.scoring import CrossValidation

_EPS = np.finfo(np.float64).eps
# Singular values under this share of the largest are within float32's rounding of it.
_FLOAT32_CUTOFF = 3e-5
# LSQR also stops after twice as many steps as columns, so a tighter tol is not relied on.
_LSQR_TOL = 1e-4
# With fewer test rows in a fold, joining the folds' sums would cost about as much as it saves.
_MIN_TEST_ROWS = 500


class Regression:
    """What a linear model is fitted to in each fold: targets, weights, origins and factors.

    Attributes
    ----------
    targets : ndarray of shape (targets, rows)
        y, or for a classifier a row of ±1 per class; two classes need only the second row.
    origins, factors : ndarray of shape (folds, columns + targets)
        The model sees ``(value - origin) * factor``.
    tol : float
        The relative residual at which the model's solver stops, or 0 if it is a direct one.
    n_rows : int
        The fewest training rows of any fold.
    has_dual : bool
        Whether subsets with more columns than rows are solved over pairs of rows.
    part_means : ndarray of shape (columns + targets, folds), or None
        The means of each fold's test rows, if every fold trains on just the others' test rows.
        Sums over a fold's training rows then follow from one pass over the table.
    """

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, model: Any, n_jobs: int | None
    ) -> None:
        data, self.folds, self.weights = validation.data, validation.folds, validation.weights
        self.values, self.y, self.model, self.n_jobs = columns.unpacked(), data.y, model, n_jobs
        self.n_rows, self.tol = min(len(train) for train, _ in self.folds), 0.0
        self.class_weight = getattr(model, "class_weight", None)
        self.alpha = float(getattr(model, "alpha", 0.0))
        self.is_ridge, self.is_scaled = hasattr(model, "alpha"), columns.scaler is not None
        self.has_dual = self.is_ridge and not data.table.is_sparse
        self.has_intercept, self.cutoff = bool(getattr(model, "fit_intercept", True)), 0.0
        if data.table.is_sparse:
            self.tol = max(getattr(model, "tol", 0.0), _EPS if self.is_ridge else _LSQR_TOL)
        elif type(model) is LinearRegression:
            self.cutoff = _rank_cutoff(model, len(self.folds[0][0]))
        # In float32, scikit-learn's own rounding decides the rank of nearly collinear columns.
        self.rank_is_noisy = not self.is_ridge and columns.dtype == np.float32
        if self.rank_is_noisy:
            self.cutoff = max(self.cutoff, _FLOAT32_CUTOFF)
        self.targets = data.target[None]
        if data.classification:
            labels = np.arange(len(data.classes))[len(data.classes) == 2 :, None]
            self.targets = np.where(data.target == labels, 1.0, -1.0)
            self.class_counts = validation.class_totals(None)
        shape = len(self.folds), data.table.n_columns + len(self.targets)
        self.origins, self.factors = np.zeros(shape), np.ones(shape)
        self.factors[:, : data.table.n_columns] = columns.factors
        self.part_means = None
        if (
            not self.class_weight
            and self.weights.of_model is None
            and _is_large_partition(self.folds)
        ):
            self.part_means = np.column_stack([self._means(test) for _, test in self.folds])
        for fold, (train, _) in enumerate(self.folds if self.has_intercept else ()):
            if self.part_means is None:
                self.origins[fold] = self._means(train, self.training_weights(fold))
            else:
                others, sizes = np.delete(np.arange(shape[0]), fold), validation.tested.sizes * 1.0
                self.origins[fold] = column_moments(self.part_means, others, sizes)[0]

    def _means(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        both = self.values, self.targets
        return np.concatenate([column_moments(v, rows, weights, only_means=True)[0] for v in both])

    def training_weights(self, fold: int) -> np.ndarray | None:
        """Return a weight for every row, valid for the fold's training rows."""
        given = self.weights.of_model
        if not self.class_weight:
            return given
        train, weights = self.folds[fold][0], np.zeros(len(self.y))
        weights[train] = compute_sample_weight(self.class_weight, self.y[train])
        return weights if given is None else weights * given


def _is_large_partition(folds: Folds) -> bool:
    """Say whether the folds test many rows each, every row once, and train on all the others."""
    if min(len(test) for _, test in folds) < _MIN_TEST_ROWS:
        return False
    tested = np.bincount(np.concatenate([test for _, test in folds]))
    used = (np.bincount(np.concatenate(fold)) for fold in folds)
    return bool(tested.max() == 1) and all(np.array_equal(each, tested) for each in used)


def _rank_cutoff(model: Any, n_rows: int) -> float:
    """Return the share of the largest singular value under which LinearRegression sees none."""
    tol = getattr(model, "tol", 0.0)
    # Releases differ in whether tol applies to dense data, so a small fit finds out.
    probe = LinearRegression(**model.get_params() | {"fit_intercept": False})
    if tol and probe.fit(np.diag([1.0, tol / 2]), [1.0, 1.0]).rank_ < 2:
        return float(tol)
    return _EPS * n_rows
