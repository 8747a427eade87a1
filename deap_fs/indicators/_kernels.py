"""The compiled loops of the indicators. Every objective is minimised here."""

import math

import numpy as np

from deap_fs._runtime.jit import kernel

# Points handled together. More would push their coordinates out of the first-level cache.
_TILE = 256
# A tile is padded to a multiple of this, so that the vectorised loop needs no scalar remainder.
_PADDING = 16


@kernel
def all_finite(points: np.ndarray) -> bool:
    """Say whether the rows hold neither NaN nor infinity."""
    finite = True
    for value in points.flat:
        finite &= abs(value) < math.inf
    return finite


def nearest(front: np.ndarray, reference: np.ndarray, plus: bool, inverted: bool) -> np.ndarray:
    """Return each front point's distance to the reference set, or the reverse if ``inverted``.

    With ``plus``, only the objectives in which the front's point is worse count.
    """
    points, targets = (reference, front) if inverted else (front, reference)
    distances, room = np.empty(len(points)), np.empty((points.shape[1] + 4) * _TILE)
    _nearest(
        points, targets, -1.0 if inverted else 1.0, 0.0 if plus else -math.inf, room, distances
    )
    return distances


@kernel
def _nearest(
    points: np.ndarray,
    targets: np.ndarray,
    sign: float,
    floor: float,
    room: np.ndarray,
    distances: np.ndarray,
) -> None:
    n_points, width = points.shape
    padded_width = width + width % 2  # objectives go in pairs, which halves the memory traffic
    skip = -np.int64(room.ctypes.data) % 64 // 8  # Vectors then never straddle two cache lines.
    tile = room[skip : skip + (padded_width + 2) * _TILE].reshape(-1, _TILE)
    partial, best = tile[padded_width], tile[padded_width + 1]
    for start in range(0, n_points, _TILE):
        size = min(_TILE, n_points - start)
        n_padded = (size + _PADDING - 1) // _PADDING * _PADDING
        for j in range(padded_width + 1):
            for i in range(n_padded):
                tile[j, i] = 0.0
        for i in range(n_padded):
            best[i] = math.inf
        for j in range(width):
            for i in range(size):
                tile[j, i] = sign * points[start + i, j]
        for target in range(len(targets)):
            for j in range(0, padded_width, 2):
                first = sign * targets[target, j]
                second = sign * targets[target, j + 1] if j + 1 < width else 0.0
                is_first_pair, is_last_pair = j == 0, j + 2 == padded_width
                for i in range(n_padded):
                    a, b = tile[j, i] - first, tile[j + 1, i] - second
                    a, b = a if a > floor else floor, b if b > floor else floor
                    squared = a * a + b * b
                    if not is_first_pair:
                        squared += partial[i]
                    if is_last_pair:
                        best[i] = squared if squared < best[i] else best[i]
                    else:
                        partial[i] = squared
        for i in range(size):
            distances[start + i] = math.sqrt(best[i])


@kernel
def norm_per_point(distances: np.ndarray, p: float) -> float:
    """Return the p-norm of the distances, divided by their number."""
    total = largest = 0.0
    for distance in distances:
        total += distance
        largest = max(largest, distance)  # factored out, so that a high power does not overflow
    if p == 1:
        return total / len(distances)
    total = 0.0
    for distance in distances:
        total += (distance / largest) ** p if distance else 0.0
    return largest * total ** (1 / p) / len(distances)


def neighbour_distances(points: np.ndarray) -> np.ndarray:
    """Return each row's Manhattan distance to its nearest neighbour.

    The rows must be sorted by their first column, which lets the search in each direction stop
    early.
    """
    distances = np.empty(len(points))
    _neighbour_distances(points, distances)
    return distances


@kernel
def _neighbour_distances(points: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(points)):
        best = math.inf
        for step in (-1, 1):
            other = i + step
            while 0 <= other < len(points) and abs(points[other, 0] - points[i, 0]) < best:
                distance = 0.0
                for j in range(points.shape[1]):
                    distance += abs(points[other, j] - points[i, j])
                best = min(best, distance)
                other += step
        distances[i] = best
