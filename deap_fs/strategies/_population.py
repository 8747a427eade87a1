"""Turning an array of samples into individuals, in the fastest way that their class allows."""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import creator

from deap_fs._individuals import Mask
from deap_fs.strategies._vector import Vector

_CREATOR_ARRAY = creator.class_replacers[np.ndarray]


def as_individuals(points: np.ndarray, ind_init: Callable[[Any], Any]) -> list[Any]:
    """Return what ``ind_init`` makes of each row. The individuals may be views of ``points``."""
    if points.dtype == bool and ind_init is not Mask:
        points = points.astype(int)  # NumPy's booleans cannot be subtracted, and add as `or`
    if ind_init is Vector:
        return list(points.astype(float, copy=False).view(Vector))
    if isinstance(ind_init, type) and ind_init.__new__ is _CREATOR_ARRAY.__new__:
        # That constructor would copy each row through a list, and then take the same view.
        individuals = list(points.view(ind_init))
        for individual in individuals:
            individual.__init__(individual)
        return individuals
    if isinstance(ind_init, type) and issubclass(ind_init, (list, array)):
        return list(map(ind_init, points.tolist()))  # objectives run faster on Python floats
    return list(map(ind_init, points))
