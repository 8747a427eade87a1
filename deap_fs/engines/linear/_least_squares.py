"""A least squares problem in each fold, solved for any subset of its columns."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from deap_fs._runtime.pauses import pause
from deap_fs.engines.linear._check import SIGNS
from deap_fs.engines.linear._dual import SLIGHTEST_RIDGE, solve_dual
from deap_fs.engines.linear._gram import solve_subsets
from deap_fs.engines.linear._regression import Regression

# Blocks of this many values stay in the processor's cache.
_BLOCK_VALUES = 100_000
# An iterative solver stops near the optimum if their predictions differ by this share of their
# standard deviation. That changes R² by about the square of it.
NEAR = 0.02
# This share of the largest eigenvalue lies midway between rounded zeros and usable ones.
_SLIGHT_RIDGE = 1e-9


class Columns:
    """The regression on some columns, in ascending order. Subsets are positions among them."""

    def __init__(self, regression: Regression, columns: np.ndarray) -> None:
        self.regression, self.columns, self.folds = regression, columns, regression.folds
        n_columns, self.n_targets = regression.values.shape[0], len(regression.targets)
        self._both = both = np.concatenate([columns, n_columns + np.arange(self.n_targets)])
        self.origins, self.factors = regression.origins[:, both], regression.factors[:, both]

    @cached_property
    def values(self) -> Any:
        """The table in these columns."""
        values = self.regression.values
        values = values if len(self.columns) == values.shape[0] else values[self.columns]
        return values.tocsc() if sparse.issparse(values) else values

    def _centred(self, rows: np.ndarray, origins: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield a few rows at a time, with their values less the origins, transposed."""
        height = max(512, _BLOCK_VALUES // len(self.columns))
        for start in range(0, len(rows), height):
            pause()
            some = rows[start : start + height]
            block = np.empty((self.origins.shape[1], len(some)))
            own = block[: len(self.columns)]
            if sparse.issparse(self.values):
                values = self.values[:, some].toarray()
            elif (np.diff(some) == 1).all():  # Consecutive rows need not be gathered first.
                values = self.values[:, some[0] : some[-1] + 1]
            else:
                values = self.values.take(some, axis=1, out=own, mode="clip")
            np.subtract(values, origins[: len(own), None], out=own)
            block[len(own) :] = self.regression.targets[:, some] - origins[len(own) :, None]
            yield some, block

    def blocks(self, fold: int, rows: np.ndarray, weights: np.ndarray | None) -> Iterator[Any]:
        """Yield rows as the model sees them, a few at a time and transposed, targets last."""
        for some, block in self._centred(rows, self.origins[fold]):
            if self.regression.is_scaled:
                block *= self.factors[fold, :, None]
            if weights is not None:
                block *= np.sqrt(weights[some])
            yield block

    def _training_blocks(self, fold: int) -> Iterator[np.ndarray]:
        return self.blocks(fold, self.folds[fold][0], self.regression.training_weights(fold))

    @cached_property
    def _part_sums(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each fold's test rows: their means, and their sums and products about those."""
        assert self.regression.part_means is not None
        parts = []
        for means, (_, test) in zip(self.regression.part_means[self._both].T, self.folds):
            sums, products = np.zeros(len(means)), np.zeros((len(means), len(means)))
            for _, block in self._centred(test, means):
                sums += block.sum(axis=1)
                products += block @ block.T
            parts.append((means, sums, products))
        return parts

    def _gram_of_parts(self, fold: int, parts: Iterable[int]) -> np.ndarray:
        """Return the Gram matrix of some folds' test rows, as this fold's model sees them.

        Parts are added, never subtracted from a total, so no digits are lost to cancellation.
        """
        gram = np.zeros((len(self._both), len(self._both)))
        for part in parts:
            means, sums, products = self._part_sums[part]
            shift = means - self.origins[fold]
            half = np.outer(shift, sums + shift * (len(self.folds[part][1]) / 2))
            gram += products + (half + half.T)
        return gram * self.factors[fold] * self.factors[fold, :, None]

    @cached_property
    def grams(self) -> np.ndarray:
        """The Gram matrix of each fold's training rows."""
        folds = range(len(self.folds))
        if self.regression.part_means is not None:
            return np.array([self._gram_of_parts(f, (g for g in folds if g != f)) for f in folds])
        return np.array([sum(b @ b.T for b in self._training_blocks(fold)) for fold in folds])

    @cached_property
    def test_grams(self) -> np.ndarray:
        """The Gram matrix of each fold's test rows, over their total weight."""
        weights, grams = self.regression.weights.of_score, []
        for fold, (_, test) in enumerate(self.folds):
            total = len(test) if weights is None else weights[test].sum()
            if weights is None and self.regression.part_means is not None:
                grams.append(self._gram_of_parts(fold, [fold]) / total)
            else:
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

        An intercept is NaN where the fold must be fitted, and -inf for an untrained class.
        """
        regression, n_targets, k = self.regression, self.n_targets, len(self.columns)
        is_iterative, is_narrow = regression.tol > 0, edges[1:] - edges[:-1] < regression.n_rows
        found = np.zeros((len(self.folds), n_targets + is_iterative, len(members)))
        solved = np.zeros((len(self.folds), len(is_narrow)), dtype=bool)
        if is_narrow.any():
            grams = self._probed_grams if is_iterative else self.grams
            settings = regression.alpha, regression.cutoff, regression.n_rows
            found, solved = solve_subsets(
                grams, found.shape[1], members, edges, settings, regression.n_jobs
            )
        for subset in (~is_narrow).nonzero()[0] if regression.has_dual else ():
            places = slice(*edges[subset : subset + 2])
            columns = self.columns[members[places]]
            wide = [f for f, (train, _) in enumerate(self.folds) if len(train) <= len(columns)]
            found[wide, :, places] = solve_dual(regression, columns, wide)
            solved[wide, subset] = True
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
                if np.count_nonzero(counts) == 2:  # This fold's model is binary.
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
        """Solve for collinear columns or, without a ridge, for more columns than rows."""
        regression = self.regression
        if regression.is_ridge:
            if regression.alpha > SLIGHTEST_RIDGE * np.einsum("ij,ij", X, X):
                return _ridge(X, Y, regression.alpha)
        elif not regression.rank_is_noisy:
            return _shortest_fit(X, Y, regression.cutoff)
        return np.full((X.shape[1], Y.shape[1]), np.nan)


def _ridge(X: np.ndarray, Y: np.ndarray, alpha: float) -> np.ndarray:
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    return (right.T * (singular / (singular**2 + alpha))) @ (left.T @ Y)


def _shortest_solution(gram: np.ndarray, targets: np.ndarray, n_checked: int) -> np.ndarray | None:
    """Return the solution of least norm if each eigenvalue is clearly 0 or clearly not, or None.

    That is so for one-hot columns. With a slight ridge ε, the matrix M = ε(gram + ε)⁻¹ has
    eigenvalues near 1 for the first kind, and near 0 for the second. So (1 - M³)(M + M² + M³) / ε
    is the pseudoinverse but for terms in M³, which are measured on the first ``n_checked`` targets.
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
    is_clear = np.abs(doubt[:, :n_checked]).max() <= 1e-10 * np.abs(solution[:, :n_checked]).max()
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
