"""A real-valued individual that is cheap to make."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, Self

import numpy as np

from deap_fs._fitness import VectorFitness


class Vector(np.ndarray):
    """An array of floats with a fitness that minimises one objective.

    A strategy makes a whole generation of them as views of one array. Arithmetic gives plain
    arrays and numbers, a copy or a slice has an empty fitness of its own, and ``==`` between two
    vectors gives one boolean, so DEAP's archives need no ``similar=``.

    For other weights, derive a class as usual:
    ``creator.create("Individual", Vector, fitness=creator.FitnessMax)``.

    Parameters
    ----------
    values : iterable of float
        The coordinates.

    Attributes
    ----------
    fitness : deap.base.Fitness
        The objective value, once the vector has been evaluated.

    Examples
    --------
    >>> point = Vector([3, 4])
    >>> point.fitness.values = (float((point**2).sum()),)
    >>> point.fitness.values
    (25.0,)
    """

    # With a slot for the fitness, a vector needs no dict until it gets another attribute. That is
    # one object fewer to make, and for the garbage collector to scan.
    __slots__ = ("__dict__", "fitness")
    fitness: Any

    def __new__(cls, values: Iterable[float] = ()) -> Self:
        return np.fromiter(values, np.float64).view(cls)

    def __array_finalize__(self, source: Any) -> None:
        kind = type(self).fitness  # a derived class may name its fitness class, as creator does
        self.fitness = kind() if callable(kind) else VectorFitness()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # an in-place operator
            return self
        return np.asarray(array)[()]

    def __iter__(self) -> Iterator[Any]:
        # A scalar objective runs much faster on Python's floats than on NumPy's.
        return iter(self.tolist()) if self.ndim == 1 else super().__iter__()

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, Vector):
            return np.array_equal(self, other)
        return super().__eq__(other)

    def __ne__(self, other: Any) -> Any:
        return not self == other if isinstance(other, Vector) else super().__ne__(other)

    def __deepcopy__(self, memo: Any) -> Self:
        duplicate = self.copy()
        duplicate.__setstate__(deepcopy(self._attributes(), memo))
        return duplicate

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tolist(),), self._attributes()

    def __setstate__(self, state: Any) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def _attributes(self) -> dict[str, Any]:
        return vars(self) | {"fitness": self.fitness}
