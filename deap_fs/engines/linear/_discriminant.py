"""Linear discriminant analysis, from the Gram matrices of a regression on the classes."""

from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from deap_fs.engines.linear._gram import solve_subsets
from deap_fs.engines.linear._least_squares import Columns

# A column whose variance within the classes is a smaller share of its total has lost its digits.
_CANCELLED = 1e-6
# An eigenvalue under this share of the largest is a zero that was rounded.
_ROUNDED_ZERO = 1e-13


class Discriminants(Columns):
    """The discriminant functions of the "svd" solver, for subsets of some columns.

    With the covariance S within the classes, and a class's mean d as seen from the mean of all
    means, its function is ``(x - d / 2) S⁻¹ d + log(prior)``. Of two classes, only the difference
    of the two functions is needed. The solver drops the directions in which the standardised
    columns vary by less than ``tol`` within the classes.
    """

    @cached_property
    def _parts(self) -> tuple[np.ndarray, ...]:
        """By fold: correlations followed by directions, scales, midpoints and log priors."""
        k, model, parts = len(self.columns), self.regression.model, []
        for fold, (gram, counts) in enumerate(zip(self.grams, self.regression.class_counts)):
            sums = gram[k:, :k] / 2  # The targets are 1 within the class, and -1 outside it.
            sums = np.concatenate([-sums, sums]) if len(counts) == 2 else sums
            means = sums / counts[:, None]
            scatter = gram[:k, :k] - means.T @ sums
            priors = counts if model.priors is None else np.asarray(model.priors, float)
            priors = priors / priors.sum()
            ends, origin, log_priors = means, priors @ means, np.log(priors)
            if len(counts) == 2:
                ends, origin, log_priors = means[1:], means[0], np.diff(log_priors)
            # A column of zeros is dropped. Another constant leaves the solver with rounding errors.
            is_zero = (gram.diagonal()[:k] == 0) & (self.origins[fold, :k] == 0)
            squares = np.where(is_zero, 1.0, scatter.diagonal())
            scales = np.where(squares > _CANCELLED * gram.diagonal()[:k], squares, np.nan) ** -0.5
            matrix = np.zeros_like(gram)
            matrix[:k, :k] = scatter * scales * scales[:, None]
            matrix[np.flatnonzero(is_zero), np.flatnonzero(is_zero)] = 1.0
            matrix[:k, k:] = ((ends - origin) * scales).T
            n_free = counts.sum() - len(counts) * _is_unbiased()
            parts.append((matrix, scales * n_free, (ends + origin) / 2, log_priors))
        return tuple(map(np.array, zip(*parts)))

    def solve(self, members: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrices, scales, midpoints, log_priors = self._parts
        regression, k = self.regression, len(self.columns)
        settings = 0.0, max(regression.model.tol, regression.cutoff), regression.n_rows
        found, solved = solve_subsets(
            matrices, self.n_targets, members, edges, settings, regression.n_jobs
        )
        for fold, subset in zip(*np.nonzero(~solved)):
            own = slice(*edges[subset : subset + 2])
            found[fold, :, own] = self._solve_collinear(matrices[fold], members[own]).T
        coefficients = found * scales[:, None, members]
        shifts = np.add.reduceat(coefficients * midpoints[:, :, members], edges[:-1], axis=2)
        intercepts = (log_priors[:, :, None] - shifts).transpose(0, 2, 1)
        if self.n_targets > 1:
            directions = matrices[:, members, k:]
            for subset, (start, stop) in enumerate(pairwise(edges)):
                between = found[:, :, start:stop] @ directions[:, start:stop]
                intercepts[self._drops_a_direction(between, log_priors), subset] = np.nan
        return coefficients, intercepts

    def _solve_collinear(self, matrix: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Solve within the directions that the solver keeps, or give NaN if one is in doubt."""
        regression, directions = self.regression, matrix[own, len(self.columns) :]
        if len(own) < regression.n_rows and np.isfinite(directions).all():
            squares, vectors = np.linalg.eigh(matrix[np.ix_(own, own)])
            kept = squares > max(1e-7, 4 * regression.model.tol**2, regression.cutoff)
            dropped = np.abs(squares[~kept]) + _ROUNDED_ZERO * squares[-1] + regression.cutoff**2
            if (dropped < regression.model.tol**2 / 4).all():
                return vectors[:, kept] / squares[kept] @ (vectors[:, kept].T @ directions)
        return directions * np.nan

    def _drops_a_direction(self, between: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
        """Say for each fold whether the class means differ in a direction, but by under ``tol``."""
        roots = np.exp(log_priors / 2)
        squares = np.linalg.eigvalsh(np.nan_to_num(between) * roots[:, None] * roots[:, :, None])
        largest, limit = squares[:, -1:], 2 * self.regression.model.tol**2
        return ((squares > _ROUNDED_ZERO * largest) & (squares < limit * largest)).any(axis=1)


@cache
def _is_unbiased() -> bool:
    """Say whether the scatter is divided by the rows less the classes, as in older releases."""
    model = LinearDiscriminantAnalysis().fit([[-2.0], [0.0], [0.0], [2.0]], [0, 0, 1, 1])
    return bool(model.coef_[0, 0] < 1.5)
