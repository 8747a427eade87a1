"""The area under the ROC curve and the average precision, by counting instead of sorting.

Both need, for each positive row, the weight of some other rows that score lower, and of those that
tie. Those rows are put into buckets of equal width, so only one bucket is searched per query.
"""

import numpy as np

from deap_fs._runtime.jit import helper, kernel

# Values compared per step, without a branch. Those past a bucket's end are higher, and count 0.
_STEP = 2
# A bucket with more values is sorted and bisected, which bounds the time for any distribution.
_CROWDED = 24
# The least width of a bucket, in near ties. A near tie is only noticed within one bucket.
_LEAST_WIDTH = 1e4


def rank_scores(
    responses: np.ndarray, contests: tuple, settings: tuple, scores: np.ndarray
) -> None:
    """Add each contest's weighted metric to ``scores[subset, fold]``.

    A contest is a fold, an output, and ranges of ``rows`` and ``weights`` for its positive and
    negative rows. The metric is NaN if two values differ, but by no more than ``tie``.
    """
    most = int((contests[0][:, 3::2] - contests[0][:, 2::2]).max(initial=0))
    shape = 4, 2 * most + 2 * _STEP
    room = np.empty((5, most)), np.empty(shape), np.empty(shape, np.uint32)
    # None leaves the average precision out of the compiled code.
    _rank_scores(responses, contests, settings[0] or None, settings[1:], room, scores)


@kernel
def _rank_scores(
    responses: np.ndarray,
    contests: tuple,
    precision: bool | None,
    rule: tuple,
    rooms: tuple,
    scores: np.ndarray,
) -> None:
    table, shares, rows, weights = contests
    by_row, room = rooms[0], rooms[1:]
    own, others, lower, tied, lower_hits = by_row[0], by_row[1], by_row[2], by_row[3], by_row[4]
    for subset in range(len(responses)):
        for number in range(len(table)):
            contest = table[number]
            values = responses[subset, contest[1]]
            positives, hits = _take(values, rows, weights, contest[2], contest[3], own)
            negatives, misses = _take(values, rows, weights, contest[4], contest[5], others)
            # The area is symmetric, and it is quicker to put the smaller side into buckets.
            is_swapped = precision is None and len(hits) < len(misses)
            if is_swapped:
                positives, hits, negatives, misses = negatives, misses, positives, hits
            all_misses = _count(negatives, misses, positives, rule, room, lower, tied)
            all_hits = result = 0.0
            if precision is not None:
                all_hits = _count(positives, hits, positives, rule, room, lower_hits, tied)
                for i in range(len(hits)):
                    found = max(all_hits - lower_hits[i], hits[i])
                    result += hits[i] * found / (found + max(all_misses - lower[i], 0.0))
                result = np.nan if np.isnan(all_misses) else result / all_hits
            else:
                for i in range(len(hits)):
                    result += hits[i] * (lower[i] + tied[i] / 2)
                    all_hits += hits[i]
                result = abs(1.0 * is_swapped - result / (all_hits * all_misses))
            scores[subset, contest[0]] += shares[number] * result


@helper
def _take(
    values: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    room: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the weights of a range of ``rows``."""
    for i in range(stop - start):
        room[i] = values[np.uint64(rows[np.uint64(start + i)])]
    return room[: stop - start], weights[start:stop]


@helper
def _count(
    values: np.ndarray,
    weights: np.ndarray,
    queries: np.ndarray,
    rule: tuple,
    room: tuple,
    lower: np.ndarray,
    tied: np.ndarray,
) -> float:
    """Write the weight of the values under each query, and of those equal to it.

    Return the weight of all values, or NaN if rounding could decide a comparison.
    """
    are_shares, tie = rule
    dealt, dealt_weights, running, keys = room[0][0], room[0][1], room[0][2], room[0][3]
    starts, buckets, is_sorted, mixed = room[1][0], room[1][1], room[1][2], room[1][3]
    n, n_buckets = len(values), max(2 * len(values), len(queries)) + 2
    _find_buckets(values, queries, rule, n_buckets, keys, buckets)
    for bucket in range(n_buckets + 1):
        starts[bucket] = is_sorted[bucket] = 0
    for i in range(n):
        starts[buckets[i]] += 1
    n_dealt = 0
    for bucket in range(n_buckets + 1):
        n_dealt += starts[bucket]
        starts[bucket] = n_dealt
    for i in range(n):
        at = np.uint32(starts[buckets[i]] - 1)
        starts[buckets[i]], dealt[at], dealt_weights[at] = at, values[i], weights[i]
    for i in range(n, n + _STEP):
        dealt[i], dealt_weights[i] = np.inf, 0.0
    whole = running[0] = 0.0
    for i in range(n):
        whole += dealt_weights[i]
        running[i + 1] = whole
    # Most queries fall into an empty bucket. The others are listed, which takes no branch.
    n_close, n_mixed = 0, np.uint64(0)
    for i in range(len(queries)):
        bucket = buckets[np.uint64(n + i)]
        lower[i], tied[i], mixed[n_mixed] = running[starts[bucket]], 0.0, i
        n_mixed += np.uint64(starts[np.uint32(bucket + 1)] > starts[bucket])
    for place in range(np.int64(n_mixed)):
        i = mixed[place]
        query, bucket = queries[i], buckets[np.uint64(n + i)]
        start, stop = np.int64(starts[bucket]), np.int64(starts[np.uint32(bucket + 1)])
        margin = tie * (min(query, 1 - query) if are_shares else 1 + abs(query))
        if stop - start > _CROWDED:
            if not is_sorted[bucket]:
                is_sorted[bucket] = 1
                _sort(dealt, dealt_weights, running, start, stop)
            first, last = _equal_range(dealt, start, stop, query)
            lower[i], tied[i] = running[first], running[last] - running[first]
            n_close += first > 0 and query - dealt[first - 1] <= margin
            n_close += dealt[last] - query <= margin
            continue
        under, equal = running[np.uint64(start)], 0.0
        while True:
            for step in range(_STEP):
                gap, weight = (
                    dealt[np.uint64(start + step)] - query,
                    dealt_weights[np.uint64(start + step)],
                )
                under += weight * (gap < 0)
                equal += weight * (gap == 0)
                n_close += (abs(gap) <= margin) & (gap != 0)
            start += _STEP
            if start >= stop:
                break
        lower[i], tied[i] = under, equal
    return np.nan if n_close else whole


@helper
def _find_buckets(
    values: np.ndarray,
    queries: np.ndarray,
    rule: tuple,
    n_buckets: int,
    keys: np.ndarray,
    buckets: np.ndarray,
) -> None:
    """Write the bucket of each value and then of each query. Buckets keep the order of values."""
    (are_shares, tie), n = rule, len(values) + len(queries)
    for i in range(len(values)):
        keys[i] = values[i]
    for i in range(len(queries)):
        keys[np.uint64(len(values) + i)] = queries[i]
    for i in range(n if are_shares else 0):
        # Probabilities crowd at both ends. The bits of a float are roughly its logarithm.
        share, rest = np.float32(keys[i] + 1e-17), np.float32(1 - keys[i] + 1e-17)
        keys[i] = np.int32(np.float32(share).view(np.int32) - np.float32(rest).view(np.int32))
    # A sample gives the range. What lies beyond it goes into the first or the last bucket.
    low, high = np.inf, -np.inf
    for i in range(0, n, 1 + n // 64):
        low, high = min(low, keys[i]), max(high, keys[i])
    high = max(high, low + n_buckets * _LEAST_WIDTH * tie * (1 + abs(low)))
    # The odd shift keeps round numbers, where near ties gather, off the edges of the buckets.
    scale, top = (n_buckets - 2.71) / (high - low + 1e-300), n_buckets - 1.0
    for i in range(n):
        place = (keys[i] - low) * scale + 1.37
        place = place if place > 0 else 0.0
        buckets[i] = np.int32(place if place < top else top)


@helper
def _sort(
    values: np.ndarray, weights: np.ndarray, running: np.ndarray, start: int, stop: int
) -> None:
    """Sort a range by Shell's method, and renew the running sums of its weights."""
    n_falls = 0
    for i in range(start + 1, stop):
        n_falls += values[np.uint64(i)] < values[np.uint64(i - 1)]
    gap = stop - start if n_falls else 0
    while gap > 1:
        gap = gap * 3 // 8 | 1
        for i in range(start + gap, stop):
            value, weight, at = values[i], weights[i], i
            while at - gap >= start and values[at - gap] > value:
                values[at], weights[at] = values[at - gap], weights[at - gap]
                at -= gap
            values[at], weights[at] = value, weight
    for i in range(start, stop - 1 if n_falls else 0):
        running[i + 1] = running[i] + weights[i]


@helper
def _equal_range(values: np.ndarray, start: int, stop: int, query: float) -> tuple:
    """Return where the values that equal the query start and stop, in a sorted range."""
    if values[start] == query == values[stop - 1]:
        return start, stop
    first, last, size = start, start, stop - start
    while size > 1:
        half = size // 2
        first += half * (values[np.uint64(first + half - 1)] < query)
        last += half * (values[np.uint64(last + half - 1)] <= query)
        size -= half
    return first + (values[first] < query), last + (values[last] <= query)
