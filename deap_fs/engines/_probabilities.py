"""Class probabilities from log-likelihoods, which saturate where scikit-learn's do.

A probability that rounds to 1 ties with its like in a ranking, and the log loss clips at the
precision of the dtype. So the last roundings are those that the estimator makes.
"""

from typing import Any

import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs._runtime.simd import exp

# The exponential of anything under the first is subnormal, and under the second it is 0.
_UNDERFLOW, _ZERO = -708.0, -746.0
# Under this, log(1 + x) is x and exp(-x) is 1 - x, to the last bit of a number near 1.
_SMALL, _SMALL_IN_FLOAT32 = 1e-8, 1e-4
# Far above float64's rounding, and far under the gap at which a ranking is in doubt.
_DITHER = 1e-12 * np.random.default_rng(0).uniform(-1, 1, 1021)


def dither(columns: np.ndarray) -> np.ndarray:
    """Return a tiny number for each column, by which to disturb its term in a model.

    Different rows can tie by symmetry, as in two categories with the same counts, and then the
    estimator's rounding ranks them. The disturbance turns such a tie into a near tie, which the
    rank metrics notice, so the fold is fitted. Equal rows still tie exactly.
    """
    return _DITHER[columns % len(_DITHER)]


def softmax(logits: np.ndarray, dtype: Any, log_base: float = np.nan) -> np.ndarray:
    """Return probabilities by subset, row and class, from logits by subset, class and row.

    A single logit is the log odds of the second of two classes. A ``log_base`` imitates
    ``exp(logit - logsumexp(logits))``, in which the sum is rounded at the size of the logits. It is
    0 if that sum uses ``log1p``, and 1 if the small terms are first added to 1.
    """
    if logits.shape[1] == 1:
        shares = np.empty((len(logits), 2, logits.shape[2]))
        _sigmoid(logits, shares, dtype == np.float32)
    else:
        _softmax(shares := logits, log_base, dtype == np.float32, np.empty((3, logits.shape[2])))
    return shares.astype(dtype, copy=False).transpose(0, 2, 1)


@kernel
def _sigmoid(logits: np.ndarray, shares: np.ndarray, is_float32: bool) -> None:
    for subset in range(len(logits)):
        own, first, second = logits[subset, 0], shares[subset, 0], shares[subset, 1]
        for i in range(len(own)):
            whole = 1 + exp(min(max(-own[i], _UNDERFLOW), -_UNDERFLOW))
            share = np.float32(1) / np.float32(whole) if is_float32 else 1 / whole
            share = own[i] if np.isnan(own[i]) else share
            first[i], second[i] = 1 - share, share
        for i in range(len(own)):
            if own[i] < _UNDERFLOW:
                second[i] = 1 / (1 + np.exp(-own[i]))


@helper
def _saturated(share: float, logit: float, rest: float, log_base: float, is_float32: bool) -> float:
    """Return the highest share, given its logit and the odds of all other classes against it."""
    single, rest = np.float32(logit), log_base + rest - log_base
    # Without a base, rest is now NaN, which is not small.
    is_small = rest < (_SMALL_IN_FLOAT32 if is_float32 else _SMALL)
    rest -= rest * rest / 2  # This is log(1 + rest), whose second term breaks ties in rounding.
    rounded = np.float32(single + rest) - single if is_float32 else logit + rest - logit
    return 1 - float(rounded) if is_small else share


@kernel
def _softmax(logits: np.ndarray, log_base: float, is_float32: bool, room: np.ndarray) -> None:
    """Replace logits by probabilities. A row with NaN keeps it."""
    n_subsets, n_classes, n_rows = logits.shape
    highest, others, tops = room[0], room[1], room[2]
    for subset in range(n_subsets):
        for i in range(n_rows):
            highest[i], others[i], tops[i] = logits[subset, 0, i], 0.0, 0.0
        for label in range(1, n_classes):
            own = logits[subset, label]
            for i in range(n_rows):
                highest[i] = own[i] if own[i] > highest[i] else highest[i]
        for label in range(n_classes):
            own, n_tiny = logits[subset, label], 0
            for i in range(n_rows):
                gap = own[i] - highest[i]
                odds = exp(gap if gap > _UNDERFLOW else _UNDERFLOW)
                others[i] += odds if gap < 0 else 0.0
                tops[i] += gap == 0
                own[i] = odds if gap > _UNDERFLOW else gap
                n_tiny += not gap > _UNDERFLOW
            for i in range(n_rows if n_tiny else 0):
                if own[i] < 0:
                    own[i] = np.exp(own[i]) if own[i] > _ZERO else 0.0
        for i in range(n_rows):
            rest = others[i] + (tops[i] - 1)
            others[i] = 1 / (1 + rest)
            tops[i] = _saturated(others[i], highest[i], rest, log_base, is_float32)
        for label in range(n_classes):
            own = logits[subset, label]
            for i in range(n_rows):
                own[i] = tops[i] if own[i] == 1 else own[i] * others[i]
