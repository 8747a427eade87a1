"""Newton's method for the logistic loss and the squared hinge loss, on many subsets.

A Hessian costs several gradients, so its Cholesky factor is kept while it serves, and corrected by
the updates of L-BFGS. Of a multinomial Hessian only each class's own block is computed, and those
updates learn how the classes interact.

Every subset starts from the same point, the model without any column. So its coefficients are the
same to the last bit in any batch and on any thread.
"""

from typing import NamedTuple

import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs._runtime.simd import (
    LANES,
    aligned,
    load,
    narrow,
    padded,
    plus_product,
    splat,
    store,
    total,
    wide,
)
from deap_fs.engines.linear._cholesky import (
    clear,
    factor,
    solve_lower,
    solve_upper,
    stride_for,
)
from deap_fs.engines.linear._derivatives import (
    BLOCK,
    SPAN,
    fill_design,
    loss_gradient,
    weighted_gram,
)

# The last step changes no decision value by more than this, and leaves a fraction of it to go.
_TOLERANCE = 1e-6
# An optimum that takes more gradients than this lies at infinity, or nearly so.
_MAX_GRADIENTS = 80
# The most L-BFGS updates of one factor. After them, the Hessian is computed again.
_MEMORY = 16
# A factor is kept while each step cuts the squared Newton decrement to this share or less.
_FAST = 0.01
# The first Hessian need only be rough, so it reads about this many rows per column.
_ROWS_PER_COLUMN = 500
# A new factor forgets what L-BFGS has learned of how the classes interact. That costs about this
# many gradients.
_RELEARNING = 5
# The first steps move too far for a new Hessian to stay useful, so none is computed.
_FIRST_STEPS = 3
# A step is cut back if the slope at its end is uphill by this share of the slope at its start.
_OVERSHOOT = 0.5
# The exponential of one decision value takes as long as this many products.
_EXPONENTIAL = 10
# The random gradients that estimate how far a solver's tolerance can move the decision values.
_N_PROBES = 3
# The rows of the scratch space for vectors. The steps and the changes of the gradient follow.
_POINT, _GRADIENT, _NEW_GRADIENT, _STEP, _SPARE, _OWN, _HALF_SOLVED, _HISTORY = range(8)


class Objective(NamedTuple):
    """The weighted mean loss of some rows, plus half the penalties times squared coefficients."""

    targets: np.ndarray
    """For each output in turn, 0 or 1 for each row; with the hinge loss, -1 or 1."""
    weights: np.ndarray
    is_hinge: bool
    constant: float
    """The value of the intercept's column, or 0 without an intercept."""
    penalty: float
    intercept_penalty: float
    start: np.ndarray | tuple[float]
    """The coefficient of that column for each output, from which the search starts."""
    curvature: np.ndarray
    """The second derivative of a row's loss at that start, for each block of the Hessian."""


def fit_subsets(source: tuple, subsets: tuple, objective: Objective, found: tuple) -> float:
    """Write each subset's coefficients, its intercepts, and four measures of its difficulty.

    They are the root mean square by which the decision values move for a gradient of 1 in each
    coefficient, their standard deviation, the Hessian's largest diagonal entry, and the mean of
    p(1 - p) for the class that is predicted most surely. Nothing is written without an optimum.

    Return the number of products in gradients and Hessians, with one in float32 counted as half.
    """
    n_rows, n_outputs = len(objective.weights), len(objective.start)
    most, n_blocks = int(np.diff(subsets[1]).max()) + 1, len(objective.curvature)
    size, n_vectors = n_outputs * most, _HISTORY + 2 * _MEMORY + 1
    singles = aligned(np.float32, n_rows, n_blocks * n_rows, (most + 2) * SPAN, SPAN, 4 * SPAN)
    design, outputs, sums, gram, block, factors, vectors = aligned(
        np.float64,
        n_rows * most,
        n_outputs * BLOCK,
        size * LANES,
        (most + 3) * (most + 2),
        (most + 3) * (most + 2),
        n_blocks * padded(most, LANES) * stride_for(most),
        n_vectors * padded(size, LANES),
    )
    singles[0][:] = objective.weights * (8.0 if objective.is_hinge else 1.0)
    search = factors.reshape(n_blocks, -1), vectors.reshape(n_vectors, -1), np.empty(2 * _MEMORY)
    room = design, np.empty(most), gram, block, (singles[1], outputs, sums), tuple(singles), search
    if n_outputs == 1:  # A tuple's length is a constant, so the loops over outputs compile away.
        objective = objective._replace(start=(objective.start[0],))
    loss = objective.is_hinge or None, n_outputs > 1 or None
    return _fit_subsets(source, subsets, objective, loss, room, found)


@kernel
def _fit_subsets(
    source: tuple, subsets: tuple, objective: Objective, loss: tuple, room: tuple, found: tuple
) -> float:
    members, edges, reaches, signs = subsets
    coefficients, intercepts, difficulty = found
    design, reach, gram, _, (shares, _, _), hessian_room, search = room
    n_outputs, constant, vectors, n_products = (
        len(objective.start),
        objective.constant,
        search[1],
        0.0,
    )
    point, gradient, step = vectors[_POINT], vectors[_GRADIENT], vectors[_STEP]
    for subset in range(len(edges) - 1):
        first = edges[subset]
        columns = members[first : edges[subset + 1]]
        width = len(columns) + 1
        size = n_outputs * width
        fill_design(source, columns, constant, design)
        for j in range(width):
            reach[j] = reaches[columns[j]] if j < width - 1 else constant
        _first_gram(design, width, hessian_room, gram)
        for row in range(len(vectors)):
            for i in range(0, size, LANES):
                store(vectors[row], i, wide(0.0))
        n_steps, largest, spent = _minimise(objective, loss, width, room)
        n_products += spent
        if n_steps < 0:
            continue
        for output in range(n_outputs):
            for j in range(width - 1):
                coefficients[output, first + j] = point[output * width + j]
            intercepts[subset, output] = point[output * width + width - 1] * constant
        moved = 0.0
        for probe in range(_N_PROBES):
            for i in range(size):
                gradient[i] = signs[(i * _N_PROBES + probe) % len(signs)]
            _find_step(search, width, n_outputs, n_steps)
            moved += _mean_square(gram, width, n_outputs, step, 0.0) / _N_PROBES
        measures = difficulty[subset]
        # The class without an output gets minus the sum of the probes, which is scaled to 1 too.
        measures[0] = np.sqrt(moved / n_outputs)
        measures[1] = np.sqrt(_mean_square(gram, width, n_outputs, point, constant))
        measures[2], measures[3] = largest, _least_variance(shares, objective.weights)
    return n_products


@helper
def _first_gram(design: np.ndarray, width: int, room: tuple, gram: np.ndarray) -> None:
    """Write the weighted mean products of the columns, over a sample if that misses no column."""
    weights, shares, n_rows = room[0], room[1], len(room[0])
    for i in range(0, n_rows, LANES):
        store(shares, i, splat(0.5))
    every = max(1, n_rows // (_ROWS_PER_COLUMN * width))
    while True:
        weighted_gram(design, width, 0, every, room, gram)
        n_zeros = 0
        for j in range(width):
            n_zeros += gram[j * (width + 3)] == 0
        if every == 1 or n_zeros == 0:
            break
        every = 1
    whole = 0.0
    for first in range(0, n_rows, every * SPAN):
        for i in range(first, min(first + SPAN, n_rows), LANES):
            whole += total(load(weights, i))
    for i in range(width * (width + 2)):
        gram[i] *= 4 / whole  # Shares of 1/2 gave each row a curvature of 1/4.


@helper
def _minimise(objective: Objective, loss: tuple, width: int, room: tuple) -> tuple:
    """Leave the optimum in the row ``_POINT`` of the vectors.

    Return the number of steps that correct the factor, or -1 on failure, the largest diagonal
    entry of the Hessian, and the number of products.
    """
    design, reach, _, _, gradient_room, _, search = room
    vectors = search[1]
    n_rows, n_outputs = len(objective.weights), len(objective.start)
    size, n_blocks = n_outputs * width, len(objective.curvature)
    task = objective.targets, objective.weights, width, n_outputs, loss
    point, step = vectors[_POINT], vectors[_STEP]
    gradient, new_gradient = vectors[_GRADIENT], vectors[_NEW_GRADIENT]
    gradient_products, factor_products = 2 * n_rows * size, n_blocks * width * width * width / 6
    hessian_products = n_rows * n_blocks * width * (width + 1) / 4 + factor_products
    # The cost of a new factor, in gradients. It is computed once slow steps have cost as much.
    price = _RELEARNING * (n_outputs > 1) + hessian_products / (
        gradient_products + _EXPONENTIAL * n_rows * n_outputs + 2 * size * width
    )
    n_products = min(n_rows, _ROWS_PER_COLUMN * width) * width * (width + 1) / 4 + factor_products
    for output in range(n_outputs):
        point[output * width + width - 1] = objective.start[output]
    largest = _factor_hessian(objective, width, room, True)
    n_steps, slope, length = 0, 0.0, 1.0
    for number in range(_MAX_GRADIENTS):
        loss_gradient(design, task, point, gradient_room, new_gradient)
        n_products += gradient_products
        _add_penalty(point, width, objective, new_gradient)
        end_slope = _dot(new_gradient, step, size)
        if end_slope > -_OVERSHOOT * slope:
            # The loss is convex, so its lowest point on the line is near the secant's root.
            shorter = length * max(0.1, slope / (slope - end_slope))
            _add(point, shorter - length, step, size)
            length = shorter
            continue
        taken, change = vectors[_HISTORY + 2 * n_steps], vectors[_HISTORY + 2 * n_steps + 1]
        for i in range(size):
            taken[i], change[i] = length * step[i], new_gradient[i] - gradient[i]
            gradient[i] = new_gradient[i]
        n_steps += end_slope > slope
        old_slope, slope = slope, _find_step(search, width, n_outputs, n_steps)
        is_slow = number >= _FIRST_STEPS and slope < _FAST * old_slope and n_steps >= price
        if n_steps == _MEMORY or is_slow:
            largest = _factor_hessian(objective, width, room, False)
            n_steps, n_products = 0, n_products + hessian_products
            slope = _find_step(search, width, n_outputs, n_steps)
        if not slope <= 0:
            break
        length = 1.0
        _add(point, length, step, size)
        if _largest_move(step, reach, width, n_outputs) < _TOLERANCE:
            return n_steps, largest, n_products
    return -1, largest, n_products


@helper
def _factor_hessian(objective: Objective, width: int, room: tuple, is_start: bool) -> float:
    """Factor the Hessian's block for each class, and return their largest diagonal entry.

    At the start all rows have the same curvature, so one Gram matrix serves all classes.
    """
    design, _, gram, block, _, hessian_room, (factors, _, _) = room
    stride, largest = stride_for(width), 0.0
    for label in range(len(factors)):
        matrix, products, scale = factors[label], gram, objective.curvature[label]
        if not is_start:
            weighted_gram(design, width, label, 1, hessian_room, block)
            products, scale = block, 1.0
        clear(matrix, width)
        for i in range(width):
            for j in range(i + 1):
                matrix[np.uint64(j * stride + i)] = scale * products[np.uint64(i * (width + 2) + j)]
            at = i * (stride + 1)
            matrix[at] += objective.penalty if i < width - 1 else objective.intercept_penalty
            largest = max(largest, matrix[at])
            # Even without a penalty, a column of zeros keeps its coefficient of 0.
            matrix[at] += gram[i * (width + 3)] == 0
        factor(matrix, stride, width, width, False)
    return largest


@helper
def _solve(search: tuple, width: int, n_outputs: int) -> None:
    """Write Newton's step for the row ``_SPARE``, each class's as if the others stood still."""
    factors, vectors, _ = search
    b, step, own, half = vectors[_SPARE], vectors[_STEP], vectors[_OWN], vectors[_HALF_SOLVED]
    for i in range(0, n_outputs * width, LANES):
        store(step, i, wide(0.0))
    for label in range(n_outputs + (n_outputs > 1)):
        # A step of the class without an output is the opposite step of all the others.
        first, stop = (label, label + 1) if label < n_outputs else (0, n_outputs)
        for j in range(0, width, LANES):
            store(own, j, wide(0.0))
        for at in range(first * width, stop * width, width):
            for j in range(width):
                own[j] += b[np.uint64(at + j)]
        solve_lower(factors[label], stride_for(width), width, own, half)
        solve_upper(factors[label], stride_for(width), width, half, own)
        for at in range(first * width, stop * width, width):
            for j in range(width):
                step[np.uint64(at + j)] += own[j]


@helper
def _add_penalty(point: np.ndarray, width: int, objective: Objective, gradient: np.ndarray) -> None:
    n_outputs = len(objective.start)
    # The multinomial penalty measures from the mean over all classes.
    centring = 1 / (n_outputs + 1) if n_outputs > 1 else 0.0
    for j in range(width):
        penalty, mean = objective.penalty if j < width - 1 else objective.intercept_penalty, 0.0
        for output in range(n_outputs):
            mean += point[output * width + j] * centring
        for output in range(n_outputs):
            gradient[output * width + j] += penalty * (point[output * width + j] - mean)


@helper
def _find_step(search: tuple, width: int, n_outputs: int, n_steps: int) -> float:
    """Write the step for the gradient by the two loops of L-BFGS, and return the slope along it."""
    (_, vectors, shares), size = search, n_outputs * width
    gradient, step, rest = vectors[_GRADIENT], vectors[_STEP], vectors[_SPARE]
    for i in range(0, size, LANES):
        store(rest, i, wide(0.0) - load(gradient, i))
    for i in range(2 * n_steps - 2, -1, -2):
        taken, change = vectors[_HISTORY + i], vectors[_HISTORY + i + 1]
        shares[i + 1] = inverse = 1 / _dot(taken, change, size)
        shares[i] = share = _dot(taken, rest, size) * inverse
        _add(rest, -share, change, size)
    _solve(search, width, n_outputs)
    for i in range(0, 2 * n_steps, 2):
        taken, change = vectors[_HISTORY + i], vectors[_HISTORY + i + 1]
        _add(step, shares[i] - _dot(change, step, size) * shares[i + 1], taken, size)
    return _dot(gradient, step, size)


@helper
def _largest_move(step: np.ndarray, reach: np.ndarray, width: int, n_outputs: int) -> float:
    """Return a bound on the change of any row's decision values."""
    largest = 0.0
    for output in range(n_outputs):
        move = 0.0
        for j in range(width):
            move += abs(step[output * width + j]) * reach[j]
        largest = max(largest, move)
    return largest


@helper
def _mean_square(
    gram: np.ndarray, width: int, n_outputs: int, coefficients: np.ndarray, constant: float
) -> float:
    """Return the sum of the outputs' mean squares or, if ``constant`` is not 0, variances."""
    result = 0.0
    for first in range(0, n_outputs * width, width):
        for i in range(width - (constant > 0)):
            own, inner = coefficients[first + i], 0.0
            for j in range(i):
                inner += gram[np.uint64(i * (width + 2) + j)] * coefficients[np.uint64(first + j)]
            result += own * (2 * inner + own * gram[i * (width + 3)])
        mean = 0.0
        for j in range(width - 1 if constant else 0):
            mean += gram[(width - 1) * (width + 2) + j] * coefficients[first + j] / constant
        result -= mean * mean
    return result


@helper
def _least_variance(shares: np.ndarray, weights: np.ndarray) -> float:
    """Return the lowest mean of p(1 - p) over the classes."""
    n_rows, least = len(weights), np.inf
    for first in range(0, len(shares), n_rows):
        sums = splat(0.0)
        for i in range(0, n_rows, LANES):
            share = load(shares, first + i)
            sums = plus_product(sums, narrow(load(weights, i)), share - share * share)
        least = min(least, total(sums))
    return least


@helper
def _dot(first: np.ndarray, second: np.ndarray, size: int) -> float:
    sums = wide(0.0)
    for i in range(0, size, LANES):
        sums = plus_product(sums, load(first, i), load(second, i))
    return total(sums)


@helper
def _add(vector: np.ndarray, times: float, other: np.ndarray, size: int) -> None:
    for i in range(0, size, LANES):
        store(vector, i, plus_product(load(vector, i), wide(times), load(other, i)))
