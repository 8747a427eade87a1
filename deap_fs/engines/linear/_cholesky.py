"""Cholesky's method on small matrices, where a call of LAPACK would cost more than the work.

A matrix is a flat array with rows ``stride`` apart, of which only the upper triangle is read. It
has room for a whole number of blocks of rows. Vectors are padded with zeros to whole SIMD vectors.
"""

import numpy as np

from deap_fs._runtime.jit import helper
from deap_fs._runtime.simd import (
    LANES,
    aligned,
    load,
    padded,
    plus_product,
    store,
    total,
    wide,
    wide_at,
)

# The rows that are eliminated together. Their running sums fill the registers.
_ROWS = 4


@helper
def stride_for(width: int) -> int:
    """Return the distance between rows. An odd number of vectors uses all cache sets."""
    return padded(width, LANES) | LANES


def room_to_solve(size: int, width: int) -> tuple[np.ndarray, ...]:
    """Allocate a matrix of up to ``size`` rows and ``width`` columns, and two vectors, all 0."""
    length = padded(size, LANES)
    return tuple(aligned(np.float64, padded(size, _ROWS) * stride_for(width), length, length))


@helper
def clear(matrix: np.ndarray, size: int) -> None:
    """Set a square matrix to zero."""
    for at in range(0, padded(size, _ROWS) * stride_for(size), LANES):
        store(matrix, at, wide(0.0))


@helper
def factor(matrix: np.ndarray, stride: int, size: int, width: int, inverts: bool) -> None:
    """Turn ``[A | B]``, which is ``width`` wide, into ``[U | U⁻ᵀB]``, where A = UᵀU.

    With ``inverts``, an identity matrix follows B and becomes U⁻ᵀ. A failed pivot leaves NaN.
    """
    for first in range(0, size, _ROWS):
        start, stop = first // LANES * LANES, width + inverts * min(size, first + _ROWS)
        for j in range(start, stop if first else 0, LANES):
            a = b = c = d = wide(0.0)
            for above in range(max(0, j - width) * stride, first * stride, stride):
                row = load(matrix, above + j)
                a = plus_product(a, row, wide_at(matrix, above + first))
                b = plus_product(b, row, wide_at(matrix, above + first + 1))
                c = plus_product(c, row, wide_at(matrix, above + first + 2))
                d = plus_product(d, row, wide_at(matrix, above + first + 3))
            at = first * stride + j
            store(matrix, at, load(matrix, at) - a)
            store(matrix, at + stride, load(matrix, at + stride) - b)
            store(matrix, at + 2 * stride, load(matrix, at + 2 * stride) - c)
            store(matrix, at + 3 * stride, load(matrix, at + 3 * stride) - d)
        for i in range(first, min(size, first + _ROWS)):
            pivot = matrix[i * stride + i]
            for above in range(first * stride, i * stride, stride):
                pivot -= matrix[above + i] * matrix[above + i]
            scale = wide(1 / np.sqrt(pivot))
            for j in range(start, stop, LANES):
                known = wide(0.0)
                for above in range(first * stride, i * stride, stride):
                    known = plus_product(known, load(matrix, above + j), wide_at(matrix, above + i))
                store(matrix, i * stride + j, (load(matrix, i * stride + j) - known) * scale)
            for j in range(start, i):
                matrix[i * stride + j] = 0.0


@helper
def solve_lower(matrix: np.ndarray, stride: int, size: int, b: np.ndarray, x: np.ndarray) -> None:
    """Solve Uᵀx = b, overwriting b."""
    for i in range(size):
        x[i] = b[i] / matrix[i * stride + i]
        minus = wide(-x[i])
        for j in range((i + 1) // LANES * LANES, size, LANES):
            store(b, j, plus_product(load(b, j), minus, load(matrix, i * stride + j)))


@helper
def solve_upper(matrix: np.ndarray, stride: int, size: int, b: np.ndarray, x: np.ndarray) -> None:
    """Solve Ux = b."""
    for j in range(0, size, LANES):
        store(x, j, wide(0.0))
    for i in range(size - 1, -1, -1):
        # The newest values are read singly: a vector load would wait for their stores.
        edge, known = (i // LANES + 1) * LANES, wide(0.0)
        for j in range(edge, size, LANES):
            known = plus_product(known, load(x, j), load(matrix, i * stride + j))
        rest = b[i] - total(known)
        for j in range(min(edge, size) - 1, i, -1):
            rest -= x[j] * matrix[i * stride + j]
        x[i] = rest * (1 / matrix[i * stride + i])
