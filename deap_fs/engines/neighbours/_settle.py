"""From a query's candidate neighbours to its answer, in float64 where that decides.

The *cut* is the k-th smallest squared distance. Rows whose distances can't be told from it form the
*band*, and compete for the places that the nearer rows leave. Two widths make up the band. With u
the unit roundoff of the data, q a column's value in the query and g its gap to a row:

- The *tolerance* defines a tie for our estimators. Scaling rounds each value twice, and the factor
  is rounded too, so a gap moves by at most d = 4u(|q| + |g|), and its square by about 2|g|d. The
  tolerance is half as much again, summed over the columns: 12u|g|(|q| + |g|). It also holds 1e-10
  of the distance, as decimals such as 0.1 are already rounded when they are read.
- The *error* bounds how far the estimator's distance can be from the one computed here. It is the
  sum of d(2|g| + d) if a scaler is only imitated. scikit-learn's brute-force search expands the
  square into |q|² - 2q·r + |r|², which over n columns adds at most (n + 3)u(|q| + |r|)².

If every row of the band ties whatever the error, the rows share the places. Otherwise the answer is
NaN, unless it is the same for every choice among them.
"""

from typing import NamedTuple

import numpy as np

from deap_fs._runtime.jit import helper
from deap_fs._runtime.simd import LANES

_DECIMALS = 1e-10
# Sums in another order, and a variance that was computed in another way, differ by less than this.
_ARITHMETIC = 1e-12
# A weighted mean or share is given if its error is bounded by this. The true error is far smaller.
_WEIGHT_ERROR = 1e-6


class Rounding(NamedTuple):
    """The unit roundoffs of the estimator that the kernel stands in for; 0 where none applies."""

    ties: float
    """Of the data, if tied rows share the vote."""
    scaling: float = 0.0
    """Of a scaler that the kernel imitates."""
    scales_first: bool = False
    """Whether that scaler multiplies before it shifts, and so rounds the unshifted value."""
    products: float = 0.0
    """Of a brute-force search."""


@helper
def settle(
    found: tuple,
    exact: tuple,
    train: np.ndarray,
    test: np.ndarray,
    first: int,
    vote: tuple,
    by_distance: bool | None,
    scratch: np.ndarray,
    answers: np.ndarray,
) -> None:
    """Write the answer of each query that has candidates, in the block that starts at ``first``."""
    candidates, counts, rough, limits = found
    k, target, n_classes, rounding = vote
    votes = scratch[4]
    for lane in range(LANES):
        count = counts[lane]
        if count == 0:
            continue
        # Candidates become rows of the data, and those whose place is in doubt move to the front.
        rows, query, answer, n_doubtful = (
            candidates[lane],
            test[first + lane],
            answers[first + lane],
            0,
        )
        for i in range(count):
            position = rows[i]
            rows[i] = row = train[position]
            if count > k and rough[position * LANES + lane] >= limits[LANES + lane]:
                rows[i], rows[n_doubtful] = rows[n_doubtful], row
                n_doubtful += 1
        places, n_band, is_tie = k - (count - n_doubtful), n_doubtful, True
        matters = by_distance is not None and n_doubtful > 0
        for i in range(n_doubtful):
            matters |= target[rows[i]] != target[rows[0]]
        if matters:
            _measure(exact, query, rows, n_doubtful, rounding, scratch)
            count, n_band, places, is_tie = _find_band(rows, count, n_doubtful, places, scratch)
        if by_distance is not None:
            _measure(exact, query, rows, count, rounding, scratch)
            _weigh_by_distance(rows[:count], n_band, places, vote, scratch, answer)
            continue
        # The band shares the places left. Weights are whole numbers, so equal votes stay equal.
        whole, total, most, winner = max(n_band, 1), 0.0, 0.0, 0.0
        for i in range(count):
            weight, value = places if i < n_band else whole, target[rows[i]]
            total += weight * value
            if n_classes:
                tally = votes[np.uint32(value)] = votes[np.uint32(value)] + weight
                if tally > most or (tally == most and value < winner):
                    most, winner = tally, value
        answer[0] = winner if n_classes else total / (whole * k)
        for label in range(n_classes if len(answer) > 1 else 0):
            answer[label] = votes[label] / (whole * k)
        for i in range(count if n_classes else 0):
            votes[np.uint32(target[rows[i]])] = 0
        if not is_tie and n_band > places:
            only_label = winner if n_classes and len(answer) == 1 else np.nan
            if not _holds_for_any_choice(rows, count, n_band, places, target, only_label):
                answer[0] = np.nan


@helper
def _weigh_by_distance(
    rows: np.ndarray, n_band: int, places: int, vote: tuple, scratch: np.ndarray, answer: np.ndarray
) -> None:
    """Write the answer if each row weighs 1 / distance, or if rows at distance 0 vote alone."""
    _, target, n_classes, _ = vote
    distances, errors, votes = scratch[0], scratch[2], scratch[4]
    nearest, copy_error, has_copy, is_mixed, is_open = np.inf, 0.0, False, False, False
    for i in range(len(rows)):
        if distances[i] > 0:
            nearest = min(nearest, distances[i])
        else:
            has_copy, copy_error = True, max(copy_error, errors[i])
        differs = target[rows[i]] != target[rows[0]]
        is_mixed |= differs
        is_open |= differs and i < n_band and n_band > places
    # This is the share of the weight that the estimator's rounding could move.
    doubt = len(rows) * np.sqrt(copy_error / nearest)
    whole = total = 0.0
    for i in range(len(rows)):
        weight = 1.0 * (distances[i] == 0) if has_copy else 1 / np.sqrt(distances[i])
        weight *= places / n_band if i < n_band else 1.0
        doubt = max(doubt, errors[i] / distances[i] if distances[i] > 0 else 0.0)
        whole += weight
        total += weight * target[rows[i]]
        if n_classes:
            votes[np.uint32(target[rows[i]])] += weight
    answer[0], first, second = total / whole, 0.0, 0.0
    for label in range(n_classes):
        share, votes[label] = votes[label] / whole, 0.0
        if len(answer) > 1:
            answer[label] = share
        elif share > first:
            answer[0] = label
        first, second = max(first, share), max(second, min(first, share))
    if n_classes and len(answer) == 1:
        is_open |= first - second <= 2 * doubt + _ARITHMETIC
    else:
        is_open |= doubt > _WEIGHT_ERROR or (len(answer) > 1 and copy_error > 0)
    if is_mixed and is_open:
        answer[0] = np.nan


@helper
def _measure(
    exact: tuple, query: int, rows: np.ndarray, count: int, rounding: tuple, scratch: np.ndarray
) -> None:
    """Write each row's squared distance, its tolerance and its error into the scratch space."""
    values, value_rows, fitted, columns = exact
    ties, scaling, scales_first, products = rounding
    distances, tolerances, errors = scratch[0], scratch[1], scratch[2]
    for i in range(count):
        distances[i] = tolerances[i] = errors[i] = 0.0
    squared_norm = 0.0
    for column in columns:
        at = np.uint64(column)
        source, factor = np.uint64(value_rows[at]), fitted[1, at]
        own = values[source, np.uint32(query)]
        seen = abs(own - fitted[0, at]) * factor
        squared_norm += seen * seen
        rounded = seen + scales_first * abs(own) * factor
        for i in range(count):
            gap = abs(values[source, np.uint64(rows[i])] - own) * factor
            distances[i] += gap * gap
            tolerances[i] += gap * seen
            shift = 4 * scaling * (rounded + gap) * (gap > 0)
            errors[i] += shift * (2 * gap + shift)
    for i in range(count):
        distance = distances[i]
        tolerances[i] = 12 * ties * (tolerances[i] + distance) + _DECIMALS * distance * (ties > 0)
        both_norms = 2 * np.sqrt(squared_norm) + np.sqrt(distance)
        errors[i] += (len(columns) + 3) * products * both_norms * both_norms
        errors[i] += _ARITHMETIC * distance * (scaling > 0 or ties == 0)
        # scikit-learn's estimators share no votes. A negative tolerance makes nothing a tie.
        tolerances[i] -= 1e-300 * (ties == 0)


@helper
def _find_band(
    rows: np.ndarray, count: int, n_doubtful: int, places: int, scratch: np.ndarray
) -> tuple:
    """Put the band first in ``rows``, then the nearer rows, and drop the others.

    Return how many rows are left, the size of the band, its places, and whether it surely ties.
    """
    distances, tolerances, errors, lowest = scratch[0], scratch[1], scratch[2], scratch[3]
    for place in range(places):
        lowest[place] = np.inf
    for i in range(n_doubtful):
        distance = distances[i]
        for place in range(places if distance < lowest[places - 1] else 0):
            lowest[place], distance = min(lowest[place], distance), max(lowest[place], distance)
    cut, cut_tolerance, cut_error = lowest[places - 1], 0.0, 0.0
    for i in range(n_doubtful):
        if abs(distances[i] - cut) <= max(tolerances[i], 0.0) + errors[i]:
            cut_tolerance, cut_error = max(cut_tolerance, tolerances[i]), max(cut_error, errors[i])
    n_band, n_kept, is_tie = 0, 0, True
    for i in range(count):
        row, is_in_band = rows[i], False
        if i < n_doubtful:
            tolerance, error = tolerances[i] + cut_tolerance, errors[i] + cut_error
            gap = abs(distances[i] - cut)
            is_in_band = gap <= max(tolerance, 0.0) + error
            if is_in_band:
                is_tie &= gap <= tolerance - error
            elif distances[i] > cut:
                continue
            else:
                places -= 1
        rows[n_kept] = row
        if is_in_band:
            rows[n_kept], rows[n_band] = rows[n_band], row
            n_band += 1
        n_kept += 1
    return n_kept, n_band, places, is_tie


@helper
def _holds_for_any_choice(
    rows: np.ndarray, count: int, n_band: int, places: int, target: np.ndarray, winner: float
) -> bool:
    """Say whether the answer is the same whichever rows of the band get the places.

    ``winner`` is the winning class, or NaN for a mean or a share, which any other target changes.
    """
    sure_for, band_for = _count(
        rows, count, n_band, target, target[rows[0]] if np.isnan(winner) else winner
    )
    if np.isnan(winner):
        return band_for == n_band
    for i in range(count):
        rival = target[rows[i]]
        if rival != winner:
            sure_against, band_against = _count(rows, count, n_band, target, rival)
            # At worst the rival takes all the places that it can, and third classes come next.
            taken = min(places, band_against)
            forced = max(0, places - taken - (n_band - band_for - band_against))
            lead = sure_for + forced - sure_against - taken
            if lead < 0 or (lead == 0 and rival < winner):
                return False
    return True


@helper
def _count(rows: np.ndarray, count: int, n_band: int, target: np.ndarray, value: float) -> tuple:
    """Return how many of the nearer rows, and how many of the band, have this target."""
    n_sure = n_in_band = 0
    for i in range(count):
        if target[rows[i]] == value:
            n_in_band += i < n_band
            n_sure += i >= n_band
    return n_sure, n_in_band
