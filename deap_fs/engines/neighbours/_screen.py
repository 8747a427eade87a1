"""The kernel: float32 distances that narrow each query's neighbours to a few candidates.

A block of queries fills the lanes of a vector, and is compared with a tile of training rows at a
time. Memory is a few vectors per training row; no rows × rows matrix exists. Whenever float32 can't
prove which candidates are the k nearest, `settle` decides in float64.
"""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import (
    LANES,
    TILE,
    add_products,
    add_squared_diffs,
    add_tile,
    at_most,
    count_ones,
    load,
    load_tile,
    plus_square,
    sift,
    splat,
    store,
    zero_tile,
)
from deap_fs.engines.neighbours._plan import END, SOURCE, START, STOP, SUBSET, TARGET
from deap_fs.engines.neighbours._settle import settle

# So many columns are summed in one go: they fit the cache, and their rounding error stays small.
_CHUNK = 48
_ROUNDING = 2.0**-24
# Expanding |q - r|² into |q|² - 2q·r + |r|² spares the subtractions, but cancellation leaves more
# queries to float64. That pays from so many training rows, and so many columns in a chunk.
_EXPANDED_ROWS, _EXPANDED_COLUMNS = 256, 12
# Squares of gaps below this size may be lost in float32.
_UNDERFLOW = 1e-17
# Real values lie within ±1. Padding is far away, and no limit on distances ever reaches it.
_FAR, _HIGHEST_LIMIT = 1e9, 1e12
# So many recent queries are remembered, to answer their copies.
_MEMO = 64
# Blocks of queries go through the plan together, so that a wide table is read once for all of them.
# Their buffers hold at most so many values, which is 2 MB; more would push the table out of cache.
_GROUP_VALUES = 500_000


@kernel
def answer_folds(
    data: tuple, rows: tuple, plan: tuple, subsets: tuple, vote: tuple, answers: np.ndarray
) -> None:
    """Fill ``answers[subset, query]`` for some folds, or parts of folds."""
    value_rows, rounding = data[1], vote[3]
    parts, references, queries = rows
    steps, terms = plan
    members, edges = subsets
    most, most_queries, n_buffers = 0, 0, 0
    for part in parts:
        most = max(most, _whole_vectors(part[2] - part[1]))
        most_queries = max(most_queries, _whole_vectors(part[4] - part[3]))
    for step in steps:
        n_buffers = max(n_buffers, step[TARGET] + 1)
    width = (most + most_queries) | LANES  # With an odd width, columns use all cache sets.
    table = _vectors(len(value_rows) * width // LANES, 0)
    # A buffer holds each training row's distances, then the queries' own squared norms.
    span = (most + 1) * LANES
    n_together = max(1, min(most_queries // LANES, _GROUP_VALUES // (n_buffers * span)))
    stride, n_minima = n_together * span, (most // TILE + TILE) * LANES
    sums = _vectors(n_buffers * stride // LANES, stride // LANES)
    all_minima = _vectors(n_together * n_minima // LANES, 0)
    factors = _vectors(most // LANES + 1 + n_together * (_CHUNK + 1), 0)
    best, limits = _vectors(vote[0], 0), _vectors(2, 0)
    hits, depths = np.zeros(most, np.int64), np.zeros(n_buffers, np.int64)
    candidates, counts = np.zeros((LANES, most), np.int64), np.zeros(LANES, np.int64)
    scratch = np.zeros((5, max(most, vote[2])), np.float64)
    scaling = np.empty((3, len(value_rows)), np.float64)
    for part in parts:
        train, test = references[part[1] : part[2]], queries[part[3] : part[4]]
        n_tiles = (len(train) + TILE - 1) // TILE
        values = data[0][part[0] % len(data[0])]
        unit, offset, is_even = _fold_scaling(data, part[0], rounding[2], scaling)
        may_expand = is_even and len(train) >= _EXPANDED_ROWS
        _pack(values, value_rows, scaling, unit, train, test, table, most, width)
        for i in range(len(all_minima)):
            all_minima[i] = np.inf
        memo = np.zeros((len(edges), _MEMO), np.int64)
        for leader in range(0, len(test), n_together * LANES):
            n_blocks = min(n_together, _whole_vectors(len(test) - leader) // LANES)
            shape = n_tiles, n_blocks, may_expand
            for step in steps:
                added, start = terms[step[START] : step[STOP]], step[TARGET] * stride
                places = width, most + leader, step[SOURCE] * stride, start, span, n_minima
                _add_columns(table, added, sums, places, all_minima, factors, shape)
                if step[STOP] < step[END]:
                    bundles, layout = terms[step[STOP] : step[END]], (start, stride, span, n_minima)
                    _add_buffers(bundles, sums, layout, all_minima, n_tiles, n_blocks)
                depth = depths[step[TARGET]] = depths[step[SOURCE]] + 1 + step[END] - step[STOP]
                subset = step[SUBSET]
                if subset < 0:
                    continue
                columns = members[edges[subset] : edges[subset + 1]]
                exact = values, value_rows, scaling[0], scaling[1], columns
                answer = answers[subset, part[3] : part[4]]
                summed = len(columns), depth, may_expand and len(columns) >= _EXPANDED_COLUMNS
                for block in range(n_blocks):
                    first, minima = leader + block * LANES, all_minima[block * n_minima :]
                    distances = sums[start + block * span : start + (block + 1) * span]
                    _kth_distances(distances, minima, n_tiles, best, hits)
                    kth, norms = best[-LANES:], distances[-LANES:]
                    _error_bounds(kth, norms, summed, offset, rounding, limits)
                    lanes = _unanswered(exact, test, first, limits, norms, memo[subset], answer)
                    _gather(distances, minima, n_tiles, limits, lanes, hits, candidates, counts)
                    found = candidates, counts, distances, limits[LANES:]
                    settle(found, exact, train, test[first:], vote, scratch, answer[first:])


@kernel
def _whole_vectors(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@kernel
def _vectors(count: int, n_zeroed: int) -> np.ndarray:
    """Allocate room for vectors, aligned so that none straddles a cache line."""
    room = np.empty((count + 1) * LANES, np.float32)
    skip = -(np.int64(room.ctypes.data) // 4) % LANES
    for i in range(n_zeroed * LANES):
        room[skip + i] = 0
    return room[skip : skip + count * LANES]


@kernel
def _fold_scaling(data: tuple, fold: int, scales_first: float, scaling: np.ndarray) -> tuple:
    """Write the origin, factor and centre of each column in use into the rows of ``scaling``.

    Return the common factor that brings all centred values within ±1, and in those units the
    largest distance of a column's centre from the zero at which the estimator rounds. Also say
    whether many columns are about as wide as the widest. If not, rows may lie far closer to each
    other than to the centre, and an expanded square would cancel to noise.
    """
    _, value_rows, extents, used, origins, factors = data
    own_extents, at = extents[fold % len(extents)], fold % len(factors)
    reach, offset, all_reaches = 1e-300, 0.0, 0.0
    for i in range(len(used)):
        origin, factor = origins[at, used[i]], factors[at, used[i]]
        centre = own_extents[value_rows[i], 0]
        scaling[0, i], scaling[1, i], scaling[2, i] = origin, factor, centre
        own_reach = own_extents[value_rows[i], 1] * factor
        reach, all_reaches = max(reach, own_reach), all_reaches + own_reach
        offset = max(offset, (abs(centre - origin) + scales_first * abs(centre)) * factor)
    return 1 / reach, min(offset / reach, _HIGHEST_LIMIT), all_reaches >= _EXPANDED_COLUMNS * reach


@kernel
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


@kernel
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
    ones = _whole_vectors(n_tiles * TILE)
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


@kernel
def _add_buffers(
    buffers: np.ndarray,
    sums: np.ndarray,
    places: tuple,
    minima: np.ndarray,
    n_tiles: int,
    n_blocks: int,
) -> None:
    """Add the sums of some bundles to those of a step, and note each tile's lowest distance."""
    target, stride, span, n_minima = places
    for block in range(n_blocks):
        for buffer in buffers:
            source, at = buffer * stride + block * span, target + block * span
            for tile in range(n_tiles):
                offset = tile * TILE * LANES
                lowest = add_tile(load_tile(sums, source + offset), sums, at + offset, at + offset)
                store(minima, block * n_minima + tile * LANES, lowest)
            end = span - LANES
            store(sums, at + end, load(sums, at + end) + load(sums, source + end))


@kernel
def _kth_distances(
    distances: np.ndarray, minima: np.ndarray, n_tiles: int, best: np.ndarray, hits: np.ndarray
) -> None:
    """Leave each query's k lowest distances in ``best``, in order."""
    # The k-th lowest tile minimum is an upper bound, which rules out most tiles unread.
    n_groups = (n_tiles + TILE - 1) // TILE
    for group in range(n_groups):
        hits[group] = group
    _keep_lowest(minima, hits[:n_groups], best)
    _keep_lowest(distances, hits[: _tiles_within(minima, n_tiles, best[-LANES:], -1, hits)], best)


@kernel
def _keep_lowest(vectors: np.ndarray, tiles: np.ndarray, best: np.ndarray) -> None:
    for place in range(0, len(best), LANES):
        store(best, place, splat(np.inf))
    for tile in tiles:
        others = load_tile(vectors, tile * TILE * LANES)
        for place in range(0, len(best), LANES):
            others = sift(others, best, place)


@kernel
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
    values, value_rows, _, _, columns = exact
    lanes = 0
    for lane in range(min(LANES, len(test) - first)):
        query = first + lane
        if limits[LANES + lane] <= 0:
            slot = int(np.log(norms[lane] + 1e-30) * 99991) % _MEMO
            earlier = memo[slot] - 1
            same = 0 <= earlier < first
            for column in columns:
                row = value_rows[column]
                same = same and values[row, test[earlier]] == values[row, test[query]]
            if same:
                for output in range(answers.shape[1]):
                    answers[query, output] = answers[earlier, output]
                continue
            memo[slot] = query + 1
        lanes |= 1 << lane
    return lanes


@kernel
def _tiles_within(
    minima: np.ndarray, n_tiles: int, limits: np.ndarray, lanes: int, hits: np.ndarray
) -> int:
    limit, n_hits = load(limits, 0), 0
    for tile in range(n_tiles):
        hits[np.uint64(n_hits)] = tile
        n_hits += at_most(load(minima, tile * LANES), limit) & lanes != 0
    return n_hits


@kernel
def _error_bounds(
    kth: np.ndarray,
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
        square, norm = max(kth[lane], zero), np.sqrt(norms[lane])
        lost = cancelled * (norm + norm + np.sqrt(square)) ** 2
        least, root = np.sqrt(max(square - lost, zero)), np.sqrt(square + lost)
        seen = norm + offsets + root
        slack = root * relative + norm * np.float32(5 * _ROUNDING) + band * seen
        slack += np.float32(_UNDERFLOW)
        low, high = max(least - slack, zero), root + slack
        expansion = products * seen * seen + cancelled * (norm + norm + high) ** 2
        limits[lane] = min(high * high + expansion, np.float32(_HIGHEST_LIMIT))
        limits[LANES + lane] = low * low - expansion


@kernel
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
    for tile in hits[: _tiles_within(minima, n_tiles, limits, open_lanes, hits)]:
        # Four rows' lanes fill a word, which makes fewer branches to mispredict.
        for first in range(tile * TILE, (tile + 1) * TILE, 4):
            bits = 0
            for i in range(4):
                near = at_most(load(distances, (first + i) * LANES), limit) & open_lanes
                bits |= near << (i * LANES)
            while bits:
                bit = np.uint64(count_ones(~bits & (bits - 1)))
                query = bit % np.uint64(LANES)
                candidates[query, np.uint64(counts[query])] = first + np.int64(bit) // LANES
                counts[query] += 1
                bits &= bits - 1
