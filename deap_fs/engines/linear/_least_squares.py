"""A least squares problem in each fold, solved for any subset of its columns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import LinearRegression
from sklearn.utils.class_weight import compute_sample_weight

from deap_fs._runtime.pauses import pause
from deap_fs.engines._scaling import ScaledColumns, column_moments
from deap_fs.engines._validation import CrossValidation
from deap_fs.engines.linear._check import SIGNS
from deap_fs.engines.linear._gram import solve_subsets

# Blocks of this many values stay in the processor's cache.
_BLOCK_VALUES = 100_000
_EPS = np.finfo(np.float64).eps
# Singular values under this share of the largest are within float32's rounding of it.
_FLOAT32_CUTOFF = 3e-5
# An iterative solver stops near the optimum if their predictions differ by this share of their
# standard deviation. That changes R² by about the square of it.
NEAR = 0.02
# LSQR also stops after twice as many steps as columns, so a tighter tol is not relied on.
_LSQR_TOL = 1e-4
# This share of the largest eigenvalue lies midway between rounded zeros and usable ones.
_SLIGHT_RIDGE = 1e-9


class Regression:
    """What a linear model is fitted to in each fold: targets, weights, origins and factors.

    Attributes
    ----------
    targets : ndarray of shape (targets, rows)
        y, or for a classifier a row of ±1 per class; two classes need only the second's.
    origins, factors : ndarray of shape (folds, columns + targets)
        The model sees ``(value - origin) * factor``.
    tol : float
        The relative residual at which the model's solver stops, or 0 if it is a direct one.
    n_rows : int
        The fewest training rows of any fold.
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
        self.cutoff = 0.0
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
        for fold, (train, _) in enumerate(
            self.folds if getattr(model, "fit_intercept", True) else ()
        ):
            weights = self.training_weights(fold)
            means = [
                column_moments(part, train, weights, only_means=True)[0]
                for part in (self.values, self.targets)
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
        n_columns, self.n_targets = regression.values.shape[0], len(regression.targets)
        values = regression.values
        self.values = values if len(columns) == n_columns else values[columns]
        if sparse.issparse(values):
            self.values = self.values.tocsc()
        both = np.concatenate([columns, n_columns + np.arange(self.n_targets)])
        self.origins, self.factors = regression.origins[:, both], regression.factors[:, both]

    def blocks(self, fold: int, rows: np.ndarray, weights: np.ndarray | None) -> Iterator[Any]:
        """Yield rows as the model sees them, a few at a time and transposed, targets last."""
        height = max(512, _BLOCK_VALUES // len(self.columns))
        for start in range(0, len(rows), height):
            pause()
            some = rows[start : start + height]
            block = np.empty((self.origins.shape[1], len(some)))
            own, origins = block[: len(self.columns)], self.origins[fold, :, None]
            if sparse.issparse(self.values):
                values = self.values[:, some].toarray()
            elif (np.diff(some) == 1).all():  # Consecutive rows need not be gathered first.
                values = self.values[:, some[0] : some[-1] + 1]
            else:
                values = self.values.take(some, axis=1, out=own, mode="clip")
            np.subtract(values, origins[: len(own)], out=own)
            block[len(own) :] = self.regression.targets[:, some] - origins[len(own) :]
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

    @cached_property
    def _probed_grams(self) -> np.ndarray:
        """The Gram matrices with one more target, which stands for a solver's last residual."""
        grams = np.pad(self.grams, ((0, 0), (0, 1), (0, 1)))
        varies = self.grams.diagonal(axis1=1, axis2=2)[:, : len(self.columns)] > 0
        grams[:, : len(self.columns), -1] = SIGNS[self.columns % len(SIGNS)] * varies
        return grams

    def solve(self, members: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return coefficients[fold, target, member] and intercepts[fold, subset, target].

        An intercept is NaN where the estimator must decide, and -inf for an untrained class.
        """
        regression, n_targets, k = self.regression, self.n_targets, len(self.columns)
        is_iterative, is_narrow = regression.tol > 0, np.diff(edges) < regression.n_rows
        found = np.zeros((len(self.folds), n_targets + is_iterative, len(members)))
        solved = np.zeros((len(self.folds), len(is_narrow)), dtype=bool)
        if is_narrow.any():
            grams = self._probed_grams if is_iterative else self.grams
            settings = regression.alpha, regression.cutoff, regression.n_rows
            found, solved = solve_subsets(
                grams, found.shape[1], members, edges, settings, regression.n_jobs
            )
        may_be_singular = not (regression.is_ridge or regression.rank_is_noisy)
        for fold, subset in zip(*np.nonzero(~solved)):
            pause()
            places = slice(*edges[subset : subset + 2])
            own, fit = members[places], None
            if may_be_singular and is_narrow[subset] and regression.cutoff**2 < _SLIGHT_RIDGE / 10:
                rows = grams[fold, own]
                fit = _shortest_solution(rows[:, own], rows[:, k:], n_targets)
            if fit is None and not is_iterative:
                root = self.roots[fold]
                X = root[:, : len(own)] if len(own) == k else root[:, own]
                fit = self._solve_directly(X, root[:, k:])
            found[fold, :, places] = np.nan if fit is None else fit.T
        is_sure = ~np.isnan(found[:, 0, edges[:-1]])
        if is_iterative and is_narrow.any():
            is_sure &= self._solver_gets_near(found, members, edges)
        intercepts = np.where(is_sure[:, :, None], self.origins[:, None, k:], np.nan)
        if n_targets > 1:
            for fold, counts in enumerate(regression.class_counts):
                if np.count_nonzero(counts) == 2:  # The model is a binary one: the second's.
                    found[fold, counts.nonzero()[0][0]] = 0.0
                    intercepts[fold, :, counts.nonzero()[0][0]] *= 0.0
                intercepts[fold][:, counts == 0] = -np.inf
        return found[:, :n_targets], intercepts

    def _solver_gets_near(
        self, found: np.ndarray, members: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        """Say by fold and subset whether a residual of ``tol`` leaves the predictions near ours.

        For the solution w of (XᵀX + α)w = b, the predictions have the squared norm w·b - α|w|².
        """
        targets = self._probed_grams[:, members, len(self.columns) :].transpose(0, 2, 1)
        fits = np.add.reduceat(
            found * (targets - self.regression.alpha * found), edges[:-1], axis=2
        )
        norms = np.add.reduceat(targets**2, edges[:-1], axis=2)
        moved = self.regression.tol**2 * norms[:, :-1].sum(axis=1) * fits[:, -1]
        return moved <= NEAR**2 * fits[:, :-1].sum(axis=1) * norms[:, -1]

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


def _shortest_solution(gram: np.ndarray, targets: np.ndarray, n_judged: int) -> np.ndarray | None:
    """Return the solution of least norm if each eigenvalue is clearly 0 or clearly not, or None.

    That is so for one-hot columns. With a slight ridge ε, the matrix M = ε(gram + ε)⁻¹ has
    eigenvalues near 1 for the first kind, and near 0 for the second. So (1 - M³)(M + M² + M³) / ε
    is the pseudoinverse, but for terms in M³, which are measured on the first ``n_judged`` targets.
    """
    diagonal = gram.diagonal()
    ridge = _SLIGHT_RIDGE * np.abs(gram).sum(axis=1).max()
    if not ridge or diagonal[diagonal > 0].min() < 1e3 * ridge:
        return None
    factor = linalg.cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False)

    def times_m(vectors: np.ndarray) -> np.ndarray:
        return ridge * linalg.cho_solve(factor, vectors, check_finite=False)

    rough = times_m(targets + times_m(targets + times_m(targets))) / ridge
    excess = times_m(times_m(times_m(rough)))
    doubt, solution = excess - times_m(excess), rough - excess
    is_clear = np.abs(doubt[:, :n_judged]).max() <= 1e-10 * np.abs(solution[:, :n_judged]).max()
    return solution if is_clear else None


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
