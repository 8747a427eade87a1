"""The `Mask` individual, and functions that read and change any kind of bit string."""

from __future__ import annotations

import operator
from array import array
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import Any, Self

import numpy as np
from deap import base

# Plain Python converts up to this many positions to or from an integer faster than NumPy, whose
# calls have a fixed cost.
_FEW = 24


class MaskFitness(base.Fitness):
    """The fitness of a `Mask`, with two minimised objectives: search error, and size or cost."""

    weights = (-1.0, -1.0)

    def __deepcopy__(self, memo: Any) -> Self:
        kind = type(self)  # DEAP's own constructor only checks the weights, so it can be skipped.
        duplicate = object.__new__(kind) if kind.__init__ is base.Fitness.__init__ else kind()
        duplicate.wvalues = self.wvalues
        return duplicate


@cache
def fitness_class(n_objectives: int) -> type[MaskFitness]:
    """Return the class of fitness that minimises ``n_objectives`` objectives."""
    if n_objectives == 2:
        return MaskFitness
    members = {"weights": (-1.0,) * n_objectives, "__module__": __name__}
    return type(f"MaskFitness{n_objectives}", (MaskFitness,), members)


def __getattr__(name: str) -> type[MaskFitness]:
    """Let pickle find the classes of `fitness_class` by name, in any process."""
    if name.startswith("MaskFitness") and (count := name.removeprefix("MaskFitness")).isdecimal():
        return fitness_class(int(count))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class Mask:
    """A bit string with a fitness, for use as a DEAP individual.

    A mask behaves like a list of booleans. Slices are copies and ``==`` gives one boolean, so
    DEAP's operators and archives work on it unchanged.

    Cloning takes constant time. The bits are stored as an integer, as a tuple of the positions that
    are set, or as both. These values are immutable, so clones can share them, and each is computed
    from the other when it is first needed.

    The fitness minimises two objectives or, in a mask that a problem has made or repaired, all of
    that problem's. For other weights, derive a class as usual:
    ``creator.create("Individual", Mask, fitness=creator.FitnessMax)``.

    Parameters
    ----------
    bits : iterable of 0 and 1, or of booleans
        One value for each column, true where the column is selected.

    Attributes
    ----------
    fitness : deap.base.Fitness
        The objective values, once the mask has been evaluated.

    Examples
    --------
    >>> mask = Mask([1, 0, 1, 0])
    >>> mask[3] = 1
    >>> mask.indices
    (0, 2, 3)
    >>> np.arange(10, 14)[mask]
    array([10, 12, 13])
    """

    __slots__ = ("__dict__", "_bits", "_count", "_indices", "_length", "fitness")
    __hash__ = None  # type: ignore[assignment]
    _bits: int | None
    _count: int | None
    _indices: tuple[int, ...] | None
    fitness: Any

    def __init__(self, bits: Iterable[Any] | None = None) -> None:
        self._length, self.bits = 0, 0
        if bits is not None:
            flags = as_flags(bits)
            self._length, self.bits = len(flags), pack_flags(flags)
        if not hasattr(self, "fitness"):  # a class from creator has set its own
            self.fitness = MaskFitness()

    @classmethod
    def from_indices(cls, indices: Iterable[int], length: int) -> Self:
        """Return a mask in which the given positions are set.

        Parameters
        ----------
        indices : iterable of int
            The positions to set, from 0 to ``length - 1``.
        length : int
            The number of bits.

        Returns
        -------
        Mask
            A new mask without fitness values.

        Examples
        --------
        >>> Mask.from_indices([0, 2], length=4)
        Mask([1, 0, 1, 0])
        """
        mask = cls()
        mask._length = operator.index(length)
        mask.indices = map(operator.index, indices)
        return mask

    @property
    def bits(self) -> int:
        """The mask as an integer, in which position i has the value ``2**i``."""
        if self._bits is None:
            indices = self.indices
            few = len(indices) <= _FEW
            self._bits = sum([1 << i for i in indices]) if few else pack_flags(self.__array__())
        return self._bits

    @bits.setter
    def bits(self, bits: int) -> None:
        self._bits, self._indices, self._count = bits, None, None

    @property
    def indices(self) -> tuple[int, ...]:
        """The positions that are set, in ascending order. Assign to it to set exactly those."""
        if self._indices is None:
            self._indices = tuple(set_positions(self.bits, self._length))
        return self._indices

    @indices.setter
    def indices(self, indices: Iterable[int]) -> None:
        ordered = tuple(sorted(set(indices)))
        if ordered and not 0 <= ordered[0] <= ordered[-1] < self._length:
            raise IndexError(f"A mask of {self._length} bits has positions 0..{self._length - 1}.")
        self._bits, self._indices, self._count = None, ordered, len(ordered)

    @property
    def has_bits(self) -> bool:
        """Whether `bits` is already computed. If not, `indices` is cheaper to use."""
        return self._bits is not None

    def key(self) -> bytes:
        """Return short, hashable bytes that identify this mask among those of its length."""
        # The key holds the positions only if that is shorter, so its length tells which it is.
        # A search calls this twice for each child, so it reads the slots where they are filled.
        if 32 * (self._count or self.sum()) < self._length - 7:
            return array("i", self.indices).tobytes()
        return (self._bits or self.bits).to_bytes((self._length + 7) // 8, "little")

    def sum(self, axis: None = None, out: None = None) -> int:
        """Return the number of bits that are set."""
        if self._count is None:  # Only setting the bits clears the count, so they exist.
            self._count = self._bits.bit_count()  # type: ignore[union-attr]
        return self._count

    def count(self, value: Any) -> int:
        """Return the number of bits equal to ``value``."""
        return self.sum() if value == 1 else self._length - self.sum() if value == 0 else 0

    def copy(self) -> Self:
        """Return an independent mask, with a copy of the fitness."""
        return Mask.__deepcopy__(self, {})

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> Self:
        duplicate = object.__new__(type(self))
        duplicate._length, duplicate._count = self._length, self._count
        duplicate._bits, duplicate._indices = self._bits, self._indices
        memo[id(self)] = duplicate
        has_more = self.__dict__.keys() - {"fitness"} or self.__slots__ is not Mask.__slots__
        if not has_more and isinstance(self.fitness, base.Fitness):
            duplicate.fitness = self.fitness.__deepcopy__(memo)
            return duplicate
        state: Any = object.__getstate__(self)  # the dict, and the slots of every class
        for name, value in ((state[0] or {}) | state[1]).items():
            if name not in ("_bits", "_count", "_indices", "_length"):
                object.__setattr__(duplicate, name, deepcopy(value, memo))
        return duplicate

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[bool]:
        return iter(self.__array__().tolist())

    def __getitem__(self, where: Any) -> Any:
        if type(where) is int:
            return bool(self.bits & self._bit(where))
        return self.__array__()[where].tolist()

    def __setitem__(self, where: Any, value: Any) -> None:
        if type(where) is int and value in (0, 1):
            bit = self._bit(where)
            self.bits = self.bits | bit if value else self.bits & ~bit
        else:
            flags = self.__array__()
            values = as_flags(value if np.iterable(value) else [value])
            flags[where] = values if np.iterable(value) else values[0]
            self.bits = pack_flags(flags)

    def __invert__(self) -> Self:
        inverse = self.copy()
        inverse.bits ^= (1 << self._length) - 1
        del inverse.fitness.values
        return inverse

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Mask):
            return self._length == other._length and self.key() == other.key()
        return np.array_equal(self.__array__(), np.asarray(other, dtype=object))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._bits is None:
            flags = np.zeros(self._length, dtype=bool)
            flags[list(self.indices)] = True
        else:
            flags = _unpack(_to_bytes(self._bits, self._length), self._length)
        return flags if dtype is None else flags.astype(dtype)

    def __repr__(self) -> str:
        if self._length <= 64:
            return f"Mask({[int(bit) for bit in self]})"
        return f"<Mask of {self._length} bits, {self.sum()} set>"

    def _bit(self, position: int) -> int:
        if not -self._length <= position < self._length:
            raise IndexError(f"Position {position} is outside a mask of {self._length} bits.")
        return 1 << (position % self._length)


def _to_bytes(bits: int, length: int) -> bytes:
    return bits.to_bytes((length + 7) // 8, "little")


def pack_flags(flags: np.ndarray) -> int:
    """Return a boolean array as an integer, in which position i has the value ``2**i``."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _unpack(packed: bytes, length: int) -> np.ndarray:
    flags = np.unpackbits(np.frombuffer(packed, np.uint8), count=length, bitorder="little")
    return flags.view(bool)


def set_positions(bits: int, length: int) -> Sequence[int]:
    """Return the positions of the ones in an integer of ``length`` bits, in ascending order."""
    if bits.bit_count() > _FEW:
        return _unpack(_to_bytes(bits, length), length).nonzero()[0].data
    positions = []
    while bits:
        positions.append(top := bits.bit_length() - 1)
        bits ^= 1 << top
    return positions[::-1]


def nth_unset(positions: Sequence[int], n: int) -> int:
    """Return the n-th whole number, counted from 0, that is not among some ascending positions."""
    return n + bisect(range(len(positions)), n, key=lambda i: positions[i] - i)


def unpack_key(key: bytes, length: int) -> np.ndarray:
    """Return the positions that are set, from a `Mask.key`.

    A key is the packed bits or, where that is shorter, the positions as 32-bit integers.
    """
    if len(key) < (length + 7) // 8:
        return np.frombuffer(key, np.int32)
    return _unpack(key, length).nonzero()[0]


def as_flags(bits: Iterable[Any]) -> np.ndarray:
    """Return a bit string as a boolean array, refusing anything but zeros and ones."""
    values = np.asarray(bits if hasattr(bits, "__getitem__") else list(bits))
    if values.ndim != 1 or (values.dtype != bool and not ((values == 0) | (values == 1)).all()):
        raise ValueError(
            "A mask must be a flat sequence of 0 and 1, or of booleans, with one entry per "
            "column. For column numbers, use Mask.from_indices(indices, length)."
        )
    return values.astype(bool, copy=False)


def as_mask(individual: Any) -> Mask:
    """Return a mask as it is, and any other bit string as a new mask."""
    return individual if isinstance(individual, Mask) else Mask(individual)


def selected(individual: Any) -> tuple[int, ...]:
    """Return the positions that are set in any kind of bit string."""
    return as_mask(individual).indices


def flip(individual: Any, positions: Sequence[int]) -> None:
    """Flip distinct positions of any kind of bit string in place, keeping its item type."""
    if not isinstance(individual, Mask):
        if isinstance(individual, np.ndarray):
            individual[list(positions)] = np.logical_not(individual[list(positions)])
        else:
            for position in positions:
                individual[position] = type(individual[position])(not individual[position])
    elif (bits := individual._bits) is None or (
        32 * (count := individual.sum()) <= individual._length and count <= _FEW
    ):
        # The cost then depends on the subset's size, not the length. Short masks stay as bits.
        individual.indices = set(individual.indices).symmetric_difference(positions)
    elif len(positions) > _FEW:
        individual.bits ^= Mask.from_indices(positions, len(individual)).bits
    else:
        for position in positions:
            bits ^= 1 << position
        individual.bits = bits


def assign(individual: Any, positions: Iterable[int]) -> None:
    """Set exactly these positions of any kind of bit string, in place."""
    if isinstance(individual, Mask):
        individual.indices = positions
    else:
        flip(individual, list(set(positions).symmetric_difference(selected(individual))))


def assign_bits(individual: Any, bits: int) -> None:
    """Overwrite any kind of bit string with the bits of an integer, in place."""
    if isinstance(individual, Mask):
        individual.bits = bits
    else:
        assign(individual, set_positions(bits, len(individual)))


def clone(individual: Any) -> Any:
    """Return a deep copy of any individual. A mask is copied without the cost of ``deepcopy``."""
    return individual.__deepcopy__({}) if type(individual) is Mask else deepcopy(individual)
