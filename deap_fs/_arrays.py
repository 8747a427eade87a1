"""Small array operations that several folders need."""

from typing import Any

import numpy as np


def as_floats(name: str, values: Any) -> np.ndarray:
    """Return a copy of the argument called ``name``, as a C-ordered array of floats."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in rows of one length: {error}") from None


def safe_range(low: np.ndarray, high: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Return ``high - low`` as a divisor: 1 where it is at most ``tolerance`` times ``high``."""
    ranges = high - low
    return np.where(ranges > (tolerance and tolerance * np.abs(high)), ranges, 1)


def divided_by_range(points: np.ndarray) -> np.ndarray:
    """Return the points with each column divided by its range. A constant column is unchanged."""
    return points / safe_range(points.min(axis=0), points.max(axis=0))
