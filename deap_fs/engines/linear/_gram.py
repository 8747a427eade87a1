"""The regressions of many subsets, from one Gram matrix per fold."""

import numpy as np

from deap_fs._runtime.jit import kernel

# The normal equations lose about as many digits as the sum of variance inflation factors has.
_MAX_INFLATION = 1e7


@kernel
def solve_subsets(
    grams: np.ndarray,
    members: np.ndarray,
    edges: np.ndarray,
    alpha: float,
    cutoff: float,
    coefficients: np.ndarray,
    solved: np.ndarray,
) -> None:
    """Fill ``coefficients[fold, subset, target, column]`` by Cholesky's method.

    The targets come last in each Gram matrix. ``solved[fold, subset]`` stays false if digits would
    be lost, or if a singular value may be under ``cutoff`` times the largest.
    """
    n_folds, n_subsets, n_targets, n_columns = coefficients.shape
    most = 0
    for subset in range(n_subsets):
        most = max(most, edges[subset + 1] - edges[subset])
    # Eliminating in [A | B | I] leaves U, then U⁻ᵀB, then U⁻ᵀ, whose columns tell the condition.
    work = np.empty((most, 2 * most + n_targets))
    for fold in range(n_folds):
        gram = grams[fold]
        for subset in range(n_subsets):
            own = members[edges[subset] : edges[subset + 1]]
            k, trace = len(own), 0.0
            for i in range(k):
                for j in range(i, k):
                    work[i, j] = gram[own[i], own[j]]
                for target in range(n_targets):
                    work[i, k + target] = gram[own[i], n_columns + target]
                work[i, i] += alpha
                trace += work[i, i]
            inverse = k + n_targets
            is_safe = trace < alpha * _MAX_INFLATION
            for i in range(0 if is_safe else k):
                for j in range(i + 1):
                    work[i, inverse + j] = i == j
            for j in range(k):
                stop = inverse if is_safe else inverse + j + 1
                _scale(work[j, j:stop], 1 / np.sqrt(work[j, j]))
                for i in range(j + 1, k):
                    _subtract(work[i, i:stop], work[j, i:stop], work[j, i])
            if not is_safe:
                inflation = inverse_trace = 0.0
                for j in range(k):
                    diagonal = 0.0
                    for i in range(j, k):
                        diagonal += work[i, inverse + j] * work[i, inverse + j]
                    inverse_trace += diagonal
                    inflation += diagonal * (gram[own[j], own[j]] + alpha)
                # A failed pivot leaves NaN, which fails these too.
                is_safe = inflation < _MAX_INFLATION and trace * inverse_trace * cutoff * cutoff < 1
            solved[fold, subset] = is_safe
            for target in range(n_targets if is_safe else 0):
                found = coefficients[fold, subset, target]
                for i in range(k - 1, -1, -1):
                    rest = work[i, k + target]
                    for j in range(i + 1, k):
                        rest -= work[i, j] * found[own[j]]
                    found[own[i]] = rest / work[i, i]


@kernel
def _scale(row: np.ndarray, factor: float) -> None:
    for i in range(len(row)):
        row[i] *= factor


@kernel
def _subtract(row: np.ndarray, other: np.ndarray, factor: float) -> None:
    for i in range(len(row)):
        row[i] -= factor * other[i]
