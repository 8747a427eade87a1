"""Comparing stored objective values with recomputed ones."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

# Another processor or BLAS may change the last digits of a result, and single precision has only
# seven. A larger tolerance would hide small edits to an objective.
_RELATIVE = 1e-6
# A value near zero may be all rounding error, so its tolerance is this share of the largest value.
_OF_LARGEST = 1e-12
# How often values must repeat before noise is ruled out. More would catch rarer noise, but each
# repeat delays the refusal of an objective that has changed.
_REPEATS = 8


def same_values(stored: ArrayLike, recomputed: ArrayLike) -> bool:
    """Say whether two sets of objective values differ by no more than rounding.

    Parameters
    ----------
    stored, recomputed : array-like
        A value, or a row of values, for each individual. Where a stored value is not finite, the
        evaluation had failed, perhaps by accident, and any recomputed value matches.

    Returns
    -------
    bool

    Examples
    --------
    >>> same_values([0.3, 2e-14], [0.1 + 0.2, 2e-14])
    True
    >>> same_values([2e-14], [3e-14])
    False
    """
    return not differing_rows(stored, recomputed).any()


def is_repeatable(values: ArrayLike, compute: Callable[[], ArrayLike]) -> bool:
    """Say whether ``compute`` gives these values time after time, failures included."""
    repeats = (compute() for _ in range(_REPEATS))
    return all(same_values(values, each) and same_values(each, values) for each in repeats)


def has_changed(stored: ArrayLike, values: ArrayLike, compute: Callable[[], ArrayLike]) -> bool:
    """Say whether the ``values`` that ``compute`` gave differ from stored ones, and repeat."""
    return not same_values(stored, values) and is_repeatable(values, compute)


def differing_rows(stored: ArrayLike, recomputed: ArrayLike) -> np.ndarray:
    """Return, for each individual, whether `same_values` finds a difference."""
    old, new = np.asarray(stored, dtype=float), np.asarray(recomputed, dtype=float)
    if old.shape != new.shape:
        return np.ones(len(old), dtype=bool)
    failed = ~np.isfinite(old)
    old, new = np.where(failed, 0.0, old), np.where(failed, 0.0, new)
    floor = _OF_LARGEST * np.abs(old).max(axis=0, initial=0.0)
    close = np.isclose(new, old, rtol=_RELATIVE, atol=floor)
    return ~close.all(axis=tuple(range(1, close.ndim)))
