"""The gradient and the Hessian of a linear classifier's loss, summed over the training rows.

The *design* holds the rows as the model sees them, with a last column for the intercept. It is
stored a block of rows at a time, column after column, so that a block is read from the cache for
both its decision values and its gradient. Padding rows have no weight.

A model has one *output*, or with the multinomial loss one for each class but the first, whose
decision value is fixed at 0. Coefficients are stored output after output.
"""

from typing import Any

import numpy as np

from deap_fs._runtime.jit import helper
from deap_fs._runtime.simd import (
    LANES,
    exp,
    higher,
    load,
    lower,
    narrow,
    plus_product,
    sigmoid,
    splat,
    store,
    total,
    where_positive,
    wide,
    wide_at,
)

# The rows of a block: as many running sums as the registers hold.
BLOCK = 4 * LANES
# The rows that the Hessian reads at a time. More would leave the first-level cache.
SPAN = 384
# Odds beyond e to this power are cut, which keeps their sums finite.
_LARGEST_LOG_ODDS = 300.0
# Smaller shares are raised to this in the Hessian, which keeps slow subnormal numbers out of it.
_NEGLIGIBLE = 1e-12


@helper
def fill_design(source: tuple, columns: np.ndarray, constant: float, design: np.ndarray) -> None:
    """Write the design of a subset. The rows are already padded to whole blocks."""
    values, places, rows, origins, factors = source
    step = (len(columns) + 1) * BLOCK
    for j in range(len(columns)):
        column, at = np.uint64(places[columns[j]]), j * BLOCK
        origin, factor = origins[columns[j]], factors[columns[j]]
        for first in range(0, len(rows), BLOCK):
            for i in range(BLOCK):  # Unsigned indices spare the test for negative ones.
                row = np.uint64(rows[np.uint64(first + i)])
                design[np.uint64(at + i)] = (values[column, row] - origin) * factor
            at += step
    for at in range(step - BLOCK, len(rows) // BLOCK * step, step):
        for i in range(0, BLOCK, LANES):
            store(design, at + i, wide(constant))


@helper
def loss_gradient(
    design: np.ndarray, task: tuple, coefficients: np.ndarray, room: tuple, gradient: np.ndarray
) -> None:
    """Write the gradient, and leave in ``room`` what the Hessian needs of each row.

    That is a weight u, and a share p for each output, such that the second derivative of the row's
    loss by the output is ``u * p * (1 - p)``. The share of the class without an output comes last.
    With the hinge loss, a share is 1/2 within the margin and 0 outside it, and u is 8 times the
    row's weight.
    """
    targets, weights, width, n_outputs, (hinge, multinomial) = task
    shares, outputs, sums = room
    n_rows, zero = len(weights), wide(0.0)
    for i in range(n_outputs * width):
        store(sums, i * LANES, zero)
    for first in range(0, n_rows, BLOCK):
        block = first * width
        for output in range(n_outputs):
            a = b = c = d = zero
            for j in range(width):
                at, coefficient = block + j * BLOCK, wide_at(coefficients, output * width + j)
                a = plus_product(a, coefficient, load(design, at))
                b = plus_product(b, coefficient, load(design, at + LANES))
                c = plus_product(c, coefficient, load(design, at + 2 * LANES))
                d = plus_product(d, coefficient, load(design, at + 3 * LANES))
            store(outputs, output * BLOCK, a)
            store(outputs, output * BLOCK + LANES, b)
            store(outputs, output * BLOCK + 2 * LANES, c)
            store(outputs, output * BLOCK + 3 * LANES, d)
        _differentiate(outputs, targets, weights, shares, first, n_outputs, hinge, multinomial)
        for output in range(n_outputs):
            at = output * BLOCK
            a, b = load(outputs, at), load(outputs, at + LANES)
            c, d = load(outputs, at + 2 * LANES), load(outputs, at + 3 * LANES)
            for j in range(width):
                at, place = block + j * BLOCK, (output * width + j) * LANES
                partial = plus_product(load(sums, place), a, load(design, at))
                partial = plus_product(partial, b, load(design, at + LANES))
                partial = plus_product(partial, c, load(design, at + 2 * LANES))
                store(sums, place, plus_product(partial, d, load(design, at + 3 * LANES)))
    for i in range(n_outputs * width):
        gradient[i] = total(load(sums, i * LANES))


@helper
def _differentiate(
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    first: int,
    n_outputs: int,
    hinge: bool | None,
    multinomial: bool | None,
) -> None:
    """Replace each decision value of a block by the derivative of its row's loss.

    The last two arguments are True or None, so that only one of the losses is compiled.
    """
    if hinge is not None:
        for i in range(0, BLOCK, LANES):
            sign, weight = load(targets, first + i), load(weights, first + i)
            miss = load(outputs, i) - sign
            share = where_positive(wide(0.0) - sign * miss, wide(0.5))
            store(outputs, i, wide(4.0) * weight * share * miss)
            store(shares, first + i, narrow(share))
        return
    lowest, highest = wide(-_LARGEST_LOG_ODDS), wide(_LARGEST_LOG_ODDS)
    if multinomial is None:
        for i in range(0, BLOCK, LANES):
            store(outputs, i, sigmoid(lower(higher(load(outputs, i), lowest), highest)))
    else:
        for i in range(0, n_outputs * BLOCK, LANES):
            store(outputs, i, exp(lower(higher(load(outputs, i), lowest), highest)))
        for i in range(0, BLOCK, LANES):
            odds = wide(1.0)
            for at in range(i, n_outputs * BLOCK, BLOCK):
                odds = odds + load(outputs, at)
            scale = wide(1.0) / odds
            store(shares, n_outputs * len(weights) + first + i, narrow(scale))
            for at in range(i, n_outputs * BLOCK, BLOCK):
                store(outputs, at, load(outputs, at) * scale)
    for output in range(n_outputs):
        for i in range(0, BLOCK, LANES):
            at, share = output * len(weights) + first + i, load(outputs, output * BLOCK + i)
            miss = share - load(targets, at)
            store(outputs, output * BLOCK + i, load(weights, first + i) * miss)
            store(shares, at, narrow(share))


@helper
def weighted_gram(
    design: np.ndarray, width: int, label: int, every: int, room: tuple, gram: np.ndarray
) -> None:
    """Write the lower triangle of one class's block of the Hessian, from every n-th span of rows.

    It is summed in float32. Its error slows Newton's method a little, but can't move the optimum.
    """
    u, p, columns, curvatures, scaled = room
    n_rows, stride = len(u), width + 2
    for i in range((width + 3) * stride):
        gram[i] = 0.0
    for first in range(0, n_rows, every * SPAN):
        n = min(SPAN, n_rows - first)
        for block in range(0, n, BLOCK):
            for j in range(width):
                at = (first + block) * width + j * BLOCK
                for i in range(0, BLOCK, LANES):
                    store(columns, j * SPAN + block + i, narrow(load(design, at + i)))
        for i in range(0, n, LANES):
            share = higher(load(p, label * n_rows + first + i), splat(_NEGLIGIBLE))
            store(curvatures, i, load(u, first + i) * share * (splat(1.0) - share))
        # A line is a column times the curvatures. Four lines meet three columns at a time.
        for line in range(0, width, 4):
            n_lines = min(4, width - line)
            for at in range(0, n_lines * SPAN, SPAN):
                for i in range(0, n, LANES):
                    store(scaled, at + i, load(columns, line * SPAN + at + i) * load(curvatures, i))
            for j in range(0, line + n_lines, 3):
                _add_products(scaled, columns, j * SPAN, n, gram, line * stride + j, stride)


@helper
def _add_products(
    lines: np.ndarray,
    columns: np.ndarray,
    start: int,
    n: int,
    gram: np.ndarray,
    corner: int,
    stride: int,
) -> None:
    """Add the products of four lines and three columns, over n rows, to a block of ``gram``."""
    zero = splat(0.0)
    a = b = c = d = zero, zero, zero
    for i in range(0, n, LANES):
        x = (
            load(columns, start + i),
            load(columns, start + i + SPAN),
            load(columns, start + i + 2 * SPAN),
        )
        a, b = _plus(a, load(lines, i), x), _plus(b, load(lines, i + SPAN), x)
        c, d = _plus(c, load(lines, i + 2 * SPAN), x), _plus(d, load(lines, i + 3 * SPAN), x)
    _add_totals(gram, corner, a)
    _add_totals(gram, corner + stride, b)
    _add_totals(gram, corner + 2 * stride, c)
    _add_totals(gram, corner + 3 * stride, d)


@helper
def _plus(sums: tuple, y: Any, x: tuple) -> tuple:
    (s0, s1, s2), (x0, x1, x2) = sums, x
    return plus_product(s0, y, x0), plus_product(s1, y, x1), plus_product(s2, y, x2)


@helper
def _add_totals(gram: np.ndarray, at: int, sums: tuple) -> None:
    gram[np.uint64(at)] += total(sums[0])
    gram[np.uint64(at + 1)] += total(sums[1])
    gram[np.uint64(at + 2)] += total(sums[2])
