"""The regressions of many subsets, from one Gram matrix per fold."""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import LANES, store, wide
from deap_fs._runtime.threads import share_out, threads_for
from deap_fs.engines.linear._cholesky import factor, room_to_solve, solve_upper, stride_for

# The normal equations lose about as many digits as the sum of variance inflation factors has.
_MAX_INFLATION = 1e7
# Multiplications per second on an ordinary core.
PER_SECOND = 3e9


def solve_subsets(
    grams: np.ndarray,
    n_targets: int,
    members: np.ndarray,
    edges: np.ndarray,
    settings: tuple[float, float, int],
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients by fold, target and member, and the folds and subsets that have them.

    The targets come last in each Gram matrix. The settings are the ridge, a cutoff and a size. A
    subset is left out if it has that size or more, if digits would be lost, or if a singular value
    may be under the cutoff times the largest.
    """
    coefficients = np.zeros((len(grams), n_targets, len(members)))
    solved = np.zeros((len(edges) - 1, len(grams)), dtype=bool)
    sizes = np.minimum(edges[1:] - edges[:-1], settings[2])
    most = int(sizes.max(initial=0, where=sizes < settings[2]))

    def work(start: int, stop: int) -> None:
        # Elimination turns [A | B | I] into [U | U⁻ᵀB | U⁻ᵀ], which gives the condition number.
        own, room = edges[start : stop + 1], room_to_solve(most, 2 * most + n_targets)
        _solve(grams, members, own, settings, room, coefficients, solved[start:stop])

    seconds = len(grams) * int(sizes**2 @ (sizes // 6 + (n_targets + 5))) / PER_SECOND
    share_out(work, len(solved), threads_for(seconds, n_jobs), seconds)
    return coefficients, solved.T


@kernel
def _solve(
    grams: np.ndarray,
    members: np.ndarray,
    edges: np.ndarray,
    settings: tuple,
    room: tuple,
    coefficients: np.ndarray,
    solved: np.ndarray,
) -> None:
    alpha, cutoff, too_many = settings
    work, known, found = room
    n_targets = coefficients.shape[1]
    n_columns = grams.shape[1] - n_targets
    for fold in range(len(grams)):
        gram = grams[fold]
        for subset in range(len(solved)):
            own = members[edges[subset] : edges[subset + 1]]
            k, trace = len(own), 0.0
            if k >= too_many:
                continue
            for i in range(k):
                trace += gram[own[i], own[i]] + alpha
            inverse, is_safe = k + n_targets, trace < alpha * _MAX_INFLATION
            stride = stride_for(inverse + k * (not is_safe))
            for i in range(k):
                row, at = np.uint64(own[i]), i * stride
                for j in range(inverse // LANES * LANES, stride, LANES):
                    store(work, at + j, wide(0.0))
                store(work, at + i // LANES * LANES, wide(0.0))
                for j in range(i, k):  # Unsigned indices spare the test for negative ones.
                    work[np.uint64(at + j)] = gram[row, np.uint64(own[np.uint64(j)])]
                for target in range(n_targets):
                    work[at + k + target] = gram[row, n_columns + target]
                work[at + i] += alpha
                if not is_safe:
                    work[at + inverse + i] = 1.0
            factor(work, stride, k, inverse, not is_safe)
            if not is_safe:
                inflation = inverse_trace = 0.0
                for j in range(k):
                    diagonal = 0.0
                    for at in range(j * stride + inverse + j, k * stride, stride):
                        diagonal += work[np.uint64(at)] * work[np.uint64(at)]
                    inverse_trace += diagonal
                    inflation += diagonal * (gram[own[j], own[j]] + alpha)
                # A failed pivot leaves NaN, which fails these too.
                is_safe = inflation < _MAX_INFLATION and trace * inverse_trace * cutoff * cutoff < 1
            solved[subset, fold] = is_safe
            for target in range(n_targets if is_safe else 0):
                for i in range(k):
                    known[i] = work[i * stride + k + target]
                solve_upper(work, stride, k, known, found)
                for i in range(k):
                    coefficients[fold, target, edges[subset] + i] = found[i]
