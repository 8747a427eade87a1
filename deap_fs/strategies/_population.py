"""Turning an array of samples into individuals, in the fastest way that their class allows."""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import base, creator

from deap_fs._individuals import Mask
from deap_fs.strategies._vector import Vector

_CREATOR_ARRAY = creator.class_replacers[np.ndarray]


def as_individuals(points: np.ndarray, ind_init: Callable[[Any], Any]) -> list[Any]:
    """Return what ``ind_init`` makes of each row. The individuals may be views of ``points``."""
    if points.dtype == bool and ind_init is not Mask:
        points = points.astype(int)  # NumPy's booleans cannot be subtracted, and add as `or`
    if ind_init is Vector:
        return list(points.astype(float, copy=False).view(Vector))
    fitness = _only_attribute(ind_init)
    if isinstance(ind_init, type) and ind_init.__new__ is _CREATOR_ARRAY.__new__:
        # That constructor would copy each row through a list, and then take the same view.
        individuals = list(points.view(ind_init))
        for individual in individuals:
            if fitness:
                individual.fitness = object.__new__(fitness)
            else:
                individual.__init__(individual)
        return individuals
    if fitness and isinstance(ind_init, type) and ind_init.__base__ is list:
        individuals = [list.__new__(ind_init) for _ in range(len(points))]
        for individual, row in zip(individuals, points.tolist()):
            list.extend(individual, row)
            individual.fitness = object.__new__(fitness)
        return individuals
    if isinstance(ind_init, type) and issubclass(ind_init, (list, array)):
        return list(map(ind_init, points.tolist()))  # objectives run faster on Python floats
    return list(map(ind_init, points))


def _only_attribute(ind_init: Any) -> type | None:
    """Return the fitness class of a creator class whose constructor only makes an empty fitness.

    Setting that directly skips three constructors, which only check the weights again.
    """
    if not isinstance(ind_init, creator.MetaCreator):
        return None
    made = {name: kind for name, kind in vars(ind_init).items() if isinstance(kind, type)}
    fitness: Any = made.pop("fitness", None)
    is_stock = isinstance(fitness, creator.MetaCreator) and fitness.__base__ is base.Fitness
    is_plain = not made and ind_init.__base__ in (list, _CREATOR_ARRAY)
    # The user may have given the class a constructor, when it was created or later.
    is_plain &= "__new__" not in vars(ind_init) and ind_init.__init__.__module__ == creator.__name__
    return fitness if is_stock and is_plain and vars(fitness()) == {} else None
