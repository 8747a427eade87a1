"""The kernel: float32 distances that narrow each query's neighbours to a few candidates.

A block of queries fills the lanes of a vector, and is compared with a tile of training rows at a
time. Memory is a few vectors per training row; no rows × rows matrix exists. Whenever float32 can't
prove which candidates are the k nearest, `settle` decides in float64.
"""

from typing import Any

import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs._runtime.simd import (
    LANES,
    TILE,
    add_products,
    add_squared_diffs,
    add_tile,
    aligned,
    at_most,
    load,
    load_tile,
    lowest_bit,
    padded,
    plus_square,
    sift,
    splat,
    store,
    zero_tile,
)
from deap_fs.engines.neighbours._plan import END, SOURCE, START, STOP, SUBSET, TARGET
from deap_fs.engines.neighbours._settle import settle

# Columns summed in one pass. More would leave the cache, and widen the bound on rounding errors.
_CHUNK = 48
_ROUNDING = 2.0**-24
# Expanding |q - r|² into |q|² - 2q·r + |r|² spares the subtractions, but cancellation leaves more
# queries to float64. It pays with at least these training rows, and these columns in a chunk.
_EXPANDED_ROWS, _EXPANDED_COLUMNS = 256, 12
# Squares of gaps below this size may be lost in float32.
_UNDERFLOW = 1e-17
# Real values lie within ±1. Padding is far away, and no limit on distances ever reaches it.
_FAR, _HIGHEST_LIMIT = 1e9, 1e12
# The number of recent queries that are remembered, so that their copies need no search.
_MEMO = 64
# Blocks of queries go through the plan together, so that a wide table is read once for all of them.
# Their buffers hold at most this many values (2 MB); more would push the table out of cache.
_GROUP_VALUES = 500_000


def answer_folds(
    data: tuple,
    rows: tuple,
    plan: tuple,
    subsets: tuple,
    vote: tuple,
    by_distance: bool,
    answers: np.ndarray,
) -> None:
    """Fill ``answers[subset, query]`` for some folds, or parts of folds."""
    parts, n_used, (k, _, n_classes, _) = rows[0].tolist(), len(data[1]), vote
    height = padded(max([part[2] - part[1] for part in parts]), LANES)
    n_queries = padded(max([part[4] - part[3] for part in parts]), LANES)
    n_buffers = int(plan[0][:, TARGET].max()) + 1
    width = (height + n_queries) | LANES  # With an odd width, columns use all cache sets.
    # For each block, a buffer holds each training row's distances, then the queries' squared norms.
    span, n_minima = (height + 1) * LANES, (height // TILE + TILE) * LANES
    n_together = max(1, min(n_queries // LANES, _GROUP_VALUES // (n_buffers * span)))
    table, sums, minima, factors, best, limits = aligned(
        np.float32,
        n_used * width,
        n_buffers * n_together * span,
        n_together * n_minima,
        height + (1 + n_together * (_CHUNK + 1)) * LANES,
        k * LANES,
        2 * LANES,
        allocate=np.empty,
    )
    sums[: n_together * span] = 0
    hits, depths = np.empty(height, np.int64), np.zeros(n_buffers, np.int64)
    candidates, counts = np.empty((LANES, height), np.int64), np.empty(LANES, np.int64)
    memo = np.empty((len(answers), _MEMO), np.int64)
    scratch, scaling = np.zeros((5, max(height, n_classes))), np.empty((3, n_used))
    _answer(
        (data, rows, plan, subsets),
        vote,
        by_distance or None,  # None leaves that weighting out of the compiled code.
        (height, width, span, n_minima, n_together),
        (table, sums, minima, factors, best, limits),
        (hits, depths, candidates, counts, memo, scratch, scaling),
        answers,
    )


@kernel
def _answer(
    inputs: tuple,
    vote: tuple,
    by_distance: bool | None,
    layout: tuple,
    vectors: tuple,
    lists: tuple,
    answers: np.ndarray,
) -> None:
    (all_values, value_rows, extents, used, origins, scales), rows, plan, subsets = inputs
    (parts, references, queries), (steps, terms), (members, edges) = rows, plan, subsets
    height, width, span, n_minima, n_together = layout
    table, sums, all_minima, factors, best, limits = vectors
    hits, depths, candidates, counts, memo, scratch, scaling = lists
    rounding, stride = vote[3], n_together * span
    for part in parts:
        fold, first_query = part[0], part[3]
        train, test = references[part[1] : part[2]], queries[first_query : part[4]]
        n_tiles = (len(train) + TILE - 1) // TILE
        values, own_extents = all_values[fold % len(all_values)], extents[fold % len(extents)]
        scaler = origins[fold % len(origins)], scales[fold % len(scales)], rounding[2]
        unit, offset, is_even = _fold_scaling(value_rows, own_extents, used, scaler, scaling)
        may_expand = is_even and len(train) >= _EXPANDED_ROWS
        _pack(values, value_rows, scaling, unit, train, test, table, height, width)
        for at in range(0, len(all_minima), LANES):
            store(all_minima, at, splat(np.inf))
        for leader in range(0, len(test), n_together * LANES):
            n_blocks = min(n_together, (len(test) - leader + LANES - 1) // LANES)
            shape = n_tiles, n_blocks, may_expand
            for step in steps:
                source, target, subset = step[SOURCE], step[TARGET], step[SUBSET]
                stop, end, start = step[STOP], step[END], target * stride
                places = width, height + leader, source * stride, start, span, n_minima
                _add_columns(
                    table, terms[step[START] : stop], sums, places, all_minima, factors, shape
                )
                for term in range(stop, end):
                    ends = terms[term] * stride, start, span, n_minima
                    _add_buffer(sums, ends, all_minima, n_tiles, n_blocks)
                depth = depths[target] = depths[source] + 1 + end - stop
                if subset < 0:
                    continue
                columns, recent = members[edges[subset] : edges[subset + 1]], memo[subset]
                for slot in range(0 if leader else _MEMO):
                    recent[slot] = -1
                exact = values, value_rows, scaling, columns
                answer = answers[subset, first_query:]
                summed = len(columns), depth, may_expand and len(columns) >= _EXPANDED_COLUMNS
                for block in range(n_blocks):
                    first, minima = leader + block * LANES, all_minima[block * n_minima :]
                    distances = sums[start + block * span :]
                    norms = distances[span - LANES :]
                    _kth_distances(distances, minima, n_tiles, best, hits)
                    _error_bounds(best, norms, summed, offset, rounding, limits)
                    lanes = _unanswered(exact, test, first, limits, norms, recent, answer)
                    _gather(distances, minima, n_tiles, limits, lanes, hits, candidates, counts)
                    found = candidates, counts, distances, limits
                    settle(found, exact, train, test, first, vote, by_distance, scratch, answer)


@helper
def _fold_scaling(
    value_rows: np.ndarray,
    extents: np.ndarray,
    used: np.ndarray,
    scaler: tuple,
    scaling: np.ndarray,
) -> tuple:
    """Write the origin, factor and centre of each column in use into the rows of ``scaling``.

    Return the common factor that brings all centred values within ±1, and in those units the
    largest distance of a column's centre from the zero at which the estimator rounds. Also say
    whether many columns are about as wide as the widest. If not, rows may lie far closer to each
    other than to the centre, and an expanded square would cancel to noise.
    """
    origins, factors, scales_first = scaler
    reach, offset, all_reaches = 1e-300, 0.0, 0.0
    for i in range(len(used)):
        origin, factor = origins[used[i]], factors[used[i]]
        centre = extents[value_rows[i], 0]
        scaling[0, i], scaling[1, i], scaling[2, i] = origin, factor, centre
        own_reach = extents[value_rows[i], 1] * factor
        reach, all_reaches = max(reach, own_reach), all_reaches + own_reach
        offset = max(offset, (abs(centre - origin) + scales_first * abs(centre)) * factor)
    return 1 / reach, min(offset / reach, _HIGHEST_LIMIT), all_reaches >= _EXPANDED_COLUMNS * reach


@helper
def _pack(
    values: np.ndarray,
    value_rows: np.ndarray,
    scaling: np.ndarray,
    unit: float,
    train: np.ndarray,
    test: np.ndarray,
    table: np.ndarray,
    test_offset: int,
    width: int,
) -> None:
    """Write each column centred and scaled, as float32: its training rows, then its test rows."""
    for column in range(len(value_rows)):
        source, centre = np.uint64(value_rows[column]), scaling[2, column]
        factor = min(scaling[1, column] * unit, 1e300)
        for side in range(2):
            rows, start = test if side else train, column * width + side * test_offset
            store(table, start + (len(rows) - 1) // LANES * LANES, splat(_FAR))
            for i in range(len(rows)):  # Unsigned indices spare the test for negative ones.
                table[np.uint64(start + i)] = (values[source, np.uint32(rows[i])] - centre) * factor


@helper
def _add_columns(
    table: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
    places: tuple,
    minima: np.ndarray,
    factors: np.ndarray,
    shape: tuple,
) -> None:
    """Carry out one step of the plan for some blocks, and note the lowest distance in each tile.

    ``factors`` is room for the parts of an expanded square: each training row's |r|², a vector of
    ones, and then for each block its |q|² and each column's -2q.
    """
    width, leader, source, target, span, n_minima = places
    n_tiles, n_blocks, may_expand = shape
    ones = padded(n_tiles * TILE, LANES)
    store(factors, ones, splat(1.0))
    for first in range(0, max(1, len(columns)), _CHUNK):
        last = min(first + _CHUNK, len(columns))
        expands = may_expand and last - first >= _EXPANDED_COLUMNS
        for block in range(n_blocks):
            norms, own = splat(0.0), ones + LANES + block * (_CHUNK + 1) * LANES
            for i in range(first, last):
                queries = load(table, columns[np.uint64(i)] * width + leader + block * LANES)
                norms = plus_square(norms, queries)
                store(factors, own + (i - first + 1) * LANES, queries * splat(-2.0))
            store(factors, own, norms)
            end = (block + 1) * span - LANES
            store(sums, target + end, load(sums, source + end) + norms)
        for i in range(first, last if expands else first):
            start = columns[np.uint64(i)] * width
            for at in range(0, ones, LANES):
                norms = load(factors, at) if i > first else splat(0.0)
                store(factors, at, plus_square(norms, load(table, start + at)))
        for tile in range(n_tiles):
            for block in range(n_blocks):
                at, partial = leader + block * LANES, zero_tile()
                if expands:
                    own = ones + LANES + block * (_CHUNK + 1) * LANES
                    for i in range(first, last):
                        start = columns[np.uint64(i)] * width
                        queries = load(factors, own + (i - first + 1) * LANES)
                        partial = add_products(partial, queries, table, start + tile * TILE)
                    partial = add_products(partial, splat(1.0), factors, tile * TILE)
                    partial = add_products(partial, load(factors, own), factors, ones)
                else:
                    for i in range(first, last):
                        start = columns[np.uint64(i)] * width
                        queries = load(table, start + at)
                        partial = add_squared_diffs(partial, queries, table, start + tile * TILE)
                offset = block * span + tile * TILE * LANES
                lowest = add_tile(partial, sums, source + offset, target + offset)
                store(minima, block * n_minima + tile * LANES, lowest)
        source = target


@helper
def _add_buffer(
    sums: np.ndarray, places: tuple, minima: np.ndarray, n_tiles: int, n_blocks: int
) -> None:
    """Add the sums of a bundle to those of a step, and note each tile's lowest distance."""
    source, target, span, n_minima = places
    for block in range(n_blocks):
        for tile in range(n_tiles):
            at = block * span + tile * TILE * LANES
            lowest = add_tile(load_tile(sums, source + at), sums, target + at, target + at)
            store(minima, block * n_minima + tile * LANES, lowest)
        at = (block + 1) * span - LANES
        store(sums, target + at, load(sums, target + at) + load(sums, source + at))


@helper
def _kth_distances(
    distances: np.ndarray, minima: np.ndarray, n_tiles: int, best: np.ndarray, hits: np.ndarray
) -> None:
    """Leave each query's k lowest distances in ``best``, in order."""
    # The k-th lowest tile minimum is an upper bound, which rules out most tiles unread.
    n_groups = (n_tiles + TILE - 1) // TILE
    for group in range(n_groups):
        hits[group] = group
    _keep_lowest(minima, hits, n_groups, best)
    n_hits = _tiles_within(minima, n_tiles, load(best, len(best) - LANES), -1, hits)
    _keep_lowest(distances, hits, n_hits, best)


@helper
def _keep_lowest(vectors: np.ndarray, tiles: np.ndarray, n_tiles: int, best: np.ndarray) -> None:
    for place in range(0, len(best), LANES):
        store(best, place, splat(np.inf))
    for i in range(n_tiles):
        others = load_tile(vectors, tiles[i] * TILE * LANES)
        for place in range(0, len(best), LANES):
            others = sift(others, best, place)


@helper
def _unanswered(
    exact: tuple,
    test: np.ndarray,
    first: int,
    limits: np.ndarray,
    norms: np.ndarray,
    memo: np.ndarray,
    answers: np.ndarray,
) -> int:
    """Return the lanes to work on, once copies of earlier queries have taken their answers.

    Only a query that may have k copies among the training rows is looked up. In sparse or discrete
    data it may have thousands, which are slow to list.
    """
    values, value_rows, _, columns = exact
    lanes = 0
    for lane in range(min(LANES, len(test) - first)):
        query = first + lane
        if limits[LANES + lane] <= 0:
            slot = np.int64(np.log(norms[lane] + 1e-30) * 99991) % _MEMO
            earlier = memo[slot]
            same = 0 <= earlier < first
            for column in columns:
                row = value_rows[column]
                same = same and values[row, test[earlier]] == values[row, test[query]]
            if same:
                for output in range(answers.shape[1]):
                    answers[query, output] = answers[earlier, output]
                continue
            memo[slot] = query
        lanes |= 1 << lane
    return lanes


@helper
def _tiles_within(
    minima: np.ndarray, n_tiles: int, limit: Any, lanes: int, hits: np.ndarray
) -> int:
    """List the tiles that reach the limit in one of the lanes, and return their count."""
    n_hits = 0
    for tile in range(n_tiles):
        hits[np.uint64(n_hits)] = tile
        n_hits += at_most(load(minima, tile * LANES), limit) & lanes != 0
    return n_hits


@helper
def _error_bounds(
    best: np.ndarray,
    norms: np.ndarray,
    summed: tuple,
    offset: float,
    rounding: tuple,
    limits: np.ndarray,
) -> None:
    """Write the squared distances above which a row is surely out, then below which it is in."""
    # Let u be float32's unit roundoff, q the centred query and d a row's true distance from it.
    # Storing q and the row r moves the vector of gaps by at most u(|q| + |r|) <= u(2|q| + d), and
    # subtracting them by u·d more. A sum of squares with a longest chain of m additions errs by a
    # share of (m + 1)u, which is half of that in its root. So a computed distance is within
    # ((m + 1) / 2 + 2)u·d + 2u|q| of d. Both the row and the k-th neighbour err, which makes
    # (m + 5)u·d + 4u|q|. We take m + 12 and 5, for the terms in u² and the rounding of the bound.
    # The chain has one addition for each column of a chunk, for each chunk, and for each of the
    # `depth` steps and bundles that led to these sums.
    n_columns, depth, is_expanded = summed
    n_additions = min(n_columns, _CHUNK + depth) + n_columns // _CHUNK + 12
    relative = np.float32(n_additions * _ROUNDING)
    # An expanded chunk has three sums, whose terms add up to at most (|q| + |r|)², and two more
    # additions. Over all chunks, a square then errs by at most (_CHUNK + 2)u(2|q| + d)² more. We
    # take _CHUNK + 4, as d is only known within that error.
    cancelled = np.float32(is_expanded * (_CHUNK + 4) * _ROUNDING)
    # The band of `settle` must fit between the limits too. By the Cauchy-Schwarz inequality, its
    # tolerances and errors are at most these multiples of the norm that the estimator sees.
    band = np.float32(16 * rounding[0] + 32 * rounding[1])
    products = np.float32(8 * (n_columns + 3) * rounding[3])
    offsets, zero = np.float32(np.sqrt(n_columns) * offset), np.float32(0)
    for lane in range(LANES):
        square, norm = max(best[np.uint64(len(best) - LANES + lane)], zero), np.sqrt(norms[lane])
        both = norm + norm + np.sqrt(square)
        lost = cancelled * (both * both)
        least, root = np.sqrt(max(square - lost, zero)), np.sqrt(square + lost)
        seen = norm + offsets + root
        slack = root * relative + norm * np.float32(5 * _ROUNDING) + band * seen
        slack += np.float32(_UNDERFLOW)
        low, high = max(least - slack, zero), root + slack
        both = norm + norm + high
        expansion = products * seen * seen + cancelled * (both * both)
        limits[lane] = min(high * high + expansion, np.float32(_HIGHEST_LIMIT))
        limits[LANES + lane] = low * low - expansion


@helper
def _gather(
    distances: np.ndarray,
    minima: np.ndarray,
    n_tiles: int,
    limits: np.ndarray,
    open_lanes: int,
    hits: np.ndarray,
    candidates: np.ndarray,
    counts: np.ndarray,
) -> None:
    """List, for each open lane, the training rows that are not surely out."""
    for lane in range(LANES):
        counts[lane] = 0
    limit = load(limits, 0)
    for hit in range(_tiles_within(minima, n_tiles, limit, open_lanes, hits)):
        tile = hits[hit]
        # Four rows' lanes fill a word, which makes fewer branches to mispredict.
        for first in range(tile * TILE, (tile + 1) * TILE, 4):
            bits = 0
            for i in range(4):
                near = at_most(load(distances, (first + i) * LANES), limit) & open_lanes
                bits |= near << (i * LANES)
            while bits:
                bit = np.uint64(lowest_bit(bits))
                query = bit % np.uint64(LANES)
                candidates[query, np.uint64(counts[query])] = first + np.int64(bit) // LANES
                counts[query] += 1
                bits &= bits - 1
