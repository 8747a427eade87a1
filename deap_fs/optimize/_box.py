"""Bounds as SciPy takes them, and keeping points within them."""

from typing import Any

import numpy as np


def read_box(bounds: Any, x0: np.ndarray) -> np.ndarray | None:
    """Return the lower bounds and the upper bounds as two rows, if ``x0`` lies between them."""
    if bounds is None:
        return None
    try:
        pairs = np.broadcast(bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        rows = [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in pairs]
        box = np.broadcast_to(np.array(rows, dtype=float), (len(x0), 2)).T.copy()
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be a (low, high) pair for each of the {len(x0)} variables, such as "
            f"[(0, 1)] * {len(x0)}, or a scipy.optimize.Bounds; got {bounds!r}."
        ) from None
    if len(outside := np.flatnonzero(~((box[0] <= x0) & (x0 <= box[1])))):
        i = outside[0]
        raise ValueError(
            f"x0[{i}] is {x0[i]}, but bounds allows it from {box[0, i]} to {box[1, i]}: give "
            "a (low, high) pair for each variable, and start between them."
        )
    return box


def reflect(points: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    """Mirror points at the bounds until they lie in the box.

    Clipping would make the function flat outside the box, where a strategy could drift away.
    """
    if box is None:
        return points
    low, high = box
    inside = np.clip(points, low, high)
    period = 2 * (high - low)
    excess = np.abs(points - inside) % np.where(period > 0, period, 1)
    mirrored = inside + np.sign(inside - points) * np.minimum(excess, period - excess)
    return np.clip(mirrored, low, high)  # for rounding errors, and for a box of width 0
