"""From a query's candidate neighbours to its answer, in float64 where that decides."""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import LANES

_ROUNDING = 2.0**-52


@kernel
def settle(
    found: tuple,
    exact: tuple,
    train: np.ndarray,
    test: np.ndarray,
    task: tuple,
    scratch: np.ndarray,
    answers: np.ndarray,
) -> None:
    """Write the vote, or the mean target, of each query that has candidates."""
    candidates, counts, rough, surely_in = found
    values, value_rows, factors, columns = exact
    k, target, n_classes = task
    distances, lowest, votes = scratch[0], scratch[1], scratch[2]
    tie = (len(columns) + 16) * _ROUNDING  # squared distances this close are equal but for rounding
    for lane in range(LANES):
        count = counts[lane]
        if count == 0:
            continue
        # Candidates become rows of the data; those whose place is in doubt move to the front.
        n_doubtful = 0
        for i in range(count):
            position = candidates[lane, i]
            candidates[lane, i] = train[position]
            if count > k and rough[position * LANES + lane] >= surely_in[lane]:
                candidates[lane, i] = candidates[lane, n_doubtful]
                candidates[lane, n_doubtful] = train[position]
                n_doubtful += 1
        places = k - (count - n_doubtful)
        matters = False
        for i in range(n_doubtful):
            distances[i] = 0.0
            matters |= target[candidates[lane, i]] != target[candidates[lane, 0]]
        cut = 0.0
        if matters:
            for column in columns:
                row, factor = np.uint64(value_rows[column]), factors[np.uint64(column)]
                own = values[row, np.uint32(test[lane])]
                for i in range(n_doubtful):
                    gap = (values[row, np.uint64(candidates[lane, i])] - own) * factor
                    distances[i] += gap * gap
            cut = _nth_lowest(distances[:n_doubtful], lowest[:places])
        low, high, n_tied = cut * (1 - tie), cut * (1 + tie), 0
        for i in range(n_doubtful):
            places -= distances[i] < low
            n_tied += low <= distances[i] <= high
        # The tied rows share the places left. Whole-number weights keep equal votes equal.
        whole, total, most, winner = max(n_tied, 1), 0.0, 0.0, 0.0
        for i in range(count):
            weight = whole
            if i < n_doubtful and distances[i] >= low:
                weight = places if distances[i] <= high else 0
            value = target[candidates[lane, i]]
            total += weight * value
            if n_classes:
                votes[int(value)] += weight
                tally = votes[int(value)]
                if tally > most or (tally == most and value < winner):
                    most, winner = tally, value
        for i in range(count if n_classes else 0):
            votes[int(target[candidates[lane, i]])] = 0
        answers[lane] = winner if n_classes else total / (whole * k)


@kernel
def _nth_lowest(distances: np.ndarray, lowest: np.ndarray) -> float:
    for place in range(len(lowest)):
        lowest[place] = np.inf
    for distance in distances:
        if distance < lowest[-1]:
            for place in range(len(lowest)):
                lowest[place], distance = min(lowest[place], distance), max(lowest[place], distance)
    return lowest[-1]
