"""The kernel: float32 distances that narrow each query's neighbours to a few candidates.

A block of queries fills the lanes of a vector, and is compared with a tile of training rows at a
time. Memory is a few vectors per training row; no rows × rows matrix exists. Whenever float32 can't
prove which candidates are the k nearest, `settle` decides in float64.
"""

import numpy as np

from deap_fs.evaluation.nearest.lanes import (
    LANES,
    TILE,
    add_squared_gaps,
    add_tile,
    at_most,
    count_ones,
    in_order,
    load,
    plus_square,
    store,
    zero_tile,
)
from deap_fs.evaluation.nearest.plan import SOURCE, START, STOP, SUBSET, TARGET
from deap_fs.evaluation.nearest.settle import settle
from deap_fs.jit import kernel

_CHUNK = 48  # columns summed in one go: they fit the cache, and rounding errors stay small
_ROUNDING = 2.0**-24
_UNDERFLOW = 1e-17
_FAR = 1e9  # pads the last tile; real values lie within ±1
_MEMO = 64


@kernel
def answer_blocks(
    data: tuple, rows: tuple, plan: tuple, subsets: tuple, task: tuple, answers: np.ndarray
) -> None:
    """Fill ``answers[subset, query]`` for the queries of some blocks."""
    values, value_rows, centres, factors = data
    blocks, references, queries = rows
    steps, step_columns = plan
    members, edges = subsets
    k, n_classes = task[0], task[2]
    most, n_buffers = 0, 0
    for block in blocks:
        most = max(most, -((block[1] - block[2]) // TILE) * TILE)
    for step in steps:
        n_buffers = max(n_buffers, step[TARGET] + 1)
    table, probe = _vectors(len(centres) * most // LANES + 1), _vectors(len(centres))
    # A buffer holds each training row's distances, then the queries' own squared norms.
    span = (most + 1) * LANES
    sums, minima = _vectors(n_buffers * (most + 1)), _vectors(most // TILE)
    for i in range(span):
        sums[i] = 0
    best, limits = _vectors(k), _vectors(2)
    hits = np.zeros(most, np.int64)
    candidates, counts = np.zeros((LANES, most), np.int64), np.zeros(LANES, np.int64)
    scratch = np.zeros((3, max(most, n_classes)), np.float64)
    memo = np.zeros((len(edges), _MEMO), np.int64)
    fold, fold_start = -1, 0
    for block in blocks:
        train, test = references[block[1] : block[2]], queries[block[3] : block[4]]
        n_tiles = (len(train) + TILE - 1) // TILE
        if block[0] != fold:
            fold, fold_start = block[0], block[3]
            _pack(values, value_rows, centres, factors[fold], train, table, n_tiles * TILE, _FAR)
        _pack(values, value_rows, centres, factors[fold], test, probe, LANES, 0.0)
        for step in steps:
            added = step_columns[step[START] : step[STOP]]
            start, stop = step[TARGET] * span, (step[TARGET] + 1) * span
            _add_columns(
                table, probe, added, sums, step[SOURCE] * span, start, span, minima, n_tiles
            )
            subset = step[SUBSET]
            if subset < 0:
                continue
            distances, columns = sums[start:stop], members[edges[subset] : edges[subset + 1]]
            answer, memory = answers[subset], memo[subset]
            _kth_distances(distances, minima, n_tiles, best, hits)
            _error_bounds(best[-LANES:], distances[-LANES:], len(columns), len(steps), limits)
            open_lanes = 0
            for lane in range(len(test)):
                query = block[3] + lane
                # A query with k twins may have thousands. Identical queries share one answer.
                if best[len(best) - LANES + lane] == 0:
                    slot = int(np.log(distances[span - LANES + lane] + 1e-30) * 99991) % _MEMO
                    earlier, memory[slot] = memory[slot] - 1, query + 1
                    same = fold_start <= earlier < block[3]
                    for column in columns:
                        row = value_rows[column]
                        same = same and values[row, queries[earlier]] == values[row, test[lane]]
                    if same:
                        answer[query], memory[slot] = answer[earlier], earlier + 1
                        continue
                open_lanes |= 1 << lane
            _gather(distances, minima, n_tiles, limits, open_lanes, hits, candidates, counts)
            found = candidates, counts, distances, limits[LANES:]
            exact = values, value_rows, factors[fold], columns
            settle(found, exact, train, test, task, scratch, answer[block[3] : block[4]])


@kernel
def _vectors(count: int) -> np.ndarray:
    """Allocate room for vectors, aligned so that none straddles a cache line."""
    room = np.empty((count + 1) * LANES, np.float32)
    skip = -(np.int64(room.ctypes.data) // 4) % LANES
    return room[skip : skip + count * LANES]


@kernel
def _pack(
    values: np.ndarray,
    value_rows: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    width: int,
    padding: float,
) -> None:
    """Write some rows centred and scaled, as float32, column after column."""
    for column in range(len(centres)):
        source, centre, factor = value_rows[column], centres[column], factors[column]
        # Unsigned indices spare the test for counting from the end.
        for i in range(len(rows)):
            value = values[np.uint64(source), np.uint32(rows[i])]
            packed[np.uint64(column * width + i)] = (value - centre) * factor
        for i in range(len(rows), width):
            packed[np.uint64(column * width + i)] = padding


@kernel
def _add_columns(
    table: np.ndarray,
    probe: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
    source: int,
    target: int,
    span: int,
    minima: np.ndarray,
    n_tiles: int,
) -> None:
    """Carry out one step of the plan, and note the lowest distance in each tile."""
    norms = load(sums, source + span - LANES)
    for column in columns:
        norms = plus_square(norms, load(probe, column * LANES))
    store(sums, target + span - LANES, norms)
    for first in range(0, max(1, len(columns)), _CHUNK):
        last = min(first + _CHUNK, len(columns))
        for tile in range(n_tiles):
            partial = zero_tile()
            for i in range(first, last):
                column = columns[np.uint64(i)]
                queries = load(probe, column * LANES)
                partial = add_squared_gaps(
                    partial, queries, table, (column * n_tiles + tile) * TILE
                )
            offset = tile * TILE * LANES
            store(minima, tile * LANES, add_tile(partial, sums, source + offset, target + offset))
        source = target


@kernel
def _kth_distances(
    distances: np.ndarray, minima: np.ndarray, n_tiles: int, best: np.ndarray, hits: np.ndarray
) -> None:
    """Leave each query's k lowest distances in ``best``, in order."""
    # The k-th lowest tile minimum is an upper bound, which rules out most tiles unread.
    for tile in range(n_tiles):
        hits[tile] = tile
    _keep_lowest(minima, hits[:n_tiles], 1, best)
    n_hits = _tiles_within(minima, n_tiles, best[-LANES:], -1, hits)
    _keep_lowest(distances, hits[:n_hits], TILE, best)


@kernel
def _keep_lowest(vectors: np.ndarray, runs: np.ndarray, run_length: int, best: np.ndarray) -> None:
    for i in range(len(best)):
        best[i] = np.inf
    for run in runs:
        for position in range(run * run_length, (run + 1) * run_length):
            vector = load(vectors, position * LANES)
            for place in range(0, len(best), LANES):
                lower, vector = in_order(load(best, place), vector)
                store(best, place, lower)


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
    kth: np.ndarray, norms: np.ndarray, n_columns: int, n_steps: int, limits: np.ndarray
) -> None:
    """Write the distances above which a row is surely out, then those below which it is in.

    Each addition errs in proportion to the sum, and rounding the inputs in proportion to the norm.
    """
    n_additions = min(n_columns, _CHUNK + n_steps) + n_columns // _CHUNK + 12
    relative = np.float32(n_additions * _ROUNDING)
    for lane in range(LANES):
        root = np.sqrt(kth[lane])
        slack = root * relative + np.sqrt(norms[lane]) * np.float32(5 * _ROUNDING)
        slack += np.float32(_UNDERFLOW)
        low = max(root - slack, np.float32(0))
        limits[lane], limits[LANES + lane] = (root + slack) * (root + slack), low * low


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
                lane = bit % np.uint64(LANES)
                candidates[lane, np.uint64(counts[lane])] = first + np.int64(bit) // LANES
                counts[lane] += 1
                bits &= bits - 1
