"""Encoding plain values as a JSON tree and a block of bytes, without losing a type or a bit."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

_ARRAY_KINDS = "biufcmMSU"  # not objects, nor records, which could hold objects
_PACKED_FROM = 8  # the shortest sequence that is packed as bytes; shorter ones stay readable
_AS_THEY_ARE = frozenset({type(None), bool, str})
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


@dataclass(frozen=True, slots=True)
class Link:
    """Stands for an object that is stored elsewhere in the same file."""

    key: int | str


def is_plain_array(array: np.ndarray | np.generic) -> bool:
    """Say whether an array can be rebuilt from its dtype, its shape and its bytes."""
    return array.dtype.kind in _ARRAY_KINDS


class Encoder:
    """Turns values into JSON trees, and collects the bytes to which they point."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self._size = 0

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is tuple:  # the commonest by far
            return {"tuple": self._items(value)}
        if kind in _AS_THEY_ARE:
            return value
        if kind is int:
            return value if value.bit_length() < 64 else {"int": hex(value)}
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is Link:
            return {"link": value.key}
        if kind is list:
            return self._items(value)
        if kind in (set, frozenset):
            return {kind.__name__: self._items(value)}
        if kind is dict:
            return {"dict": [self._items(value), self._items(value.values())]}
        if kind is bytes:
            return {"bytes": self._span(value)}
        if kind is complex:
            return {"complex": self._items([value.real, value.imag])}
        if kind is Fraction:
            return {"fraction": self._items(value.as_integer_ratio())}
        if kind is np.ndarray and is_plain_array(value):
            return {"array": self._array(value)}
        if isinstance(value, np.generic) and is_plain_array(value):
            return {"scalar": self._array(np.asarray(value))}
        raise TypeError(
            f"A {kind.__name__} can't be stored as plain data: use numbers, text, bytes, NumPy "
            "arrays of those, lists, tuples, sets and dicts."
        )

    def _items(self, items: Any) -> Any:
        if len(items) >= _PACKED_FROM and len(kinds := set(map(type, items))) == 1:
            (kind,) = kinds
            if kind is type(None):
                return {"nones": len(items)}
            if kind is float or (kind is int and -(2**63) <= min(items) <= max(items) < 2**63):
                return {"numbers": self._array(np.fromiter(items, kind, len(items)))}
            if issubclass(kind, np.number):
                return {"scalars": self._array(np.array(list(items)))}
            if kind is bytes and len(widths := set(map(len, items))) == 1 and 0 not in widths:
                return {"keys": [*widths, self._span(b"".join(items))]}
        return [item if type(item) in _AS_THEY_ARE else self.encode(item) for item in items]

    def _array(self, array: np.ndarray) -> list[Any]:
        # The layout decides the order of a matrix product's sums, and so its last bits.
        order: Any = "F" if np.isfortran(array) else "C"
        return [array.dtype.str, list(array.shape), order, self._span(array.tobytes(order))]

    def _span(self, chunk: bytes) -> list[int]:
        self.chunks.append(chunk)
        self._size += len(chunk)
        return [self._size - len(chunk), self._size]


def decode(tree: Any, block: bytes) -> Any:
    """Return the value that an `Encoder` turned into this tree and block."""
    if type(tree) is list:
        return [decode(item, block) for item in tree]
    if type(tree) is not dict:
        return tree
    ((tag, body),) = tree.items()
    match tag:
        case "int":
            return int(body, 16)
        case "float":
            return float(body)
        case "link":
            return Link(body)
        case "dict":
            return dict(zip(*decode(body, block), strict=True))
        case "bytes":
            return block[slice(*body)]
        case "complex":
            return complex(*decode(body, block))
        case "fraction":
            return Fraction(*decode(body, block))
        case "array":
            return _array(body, block)
        case "scalar":
            return _array(body, block)[()]
        case "nones":
            return [None] * body
        case "numbers":
            return _array(body, block).tolist()
        case "scalars":
            return list(_array(body, block))
        case "keys":
            width, (start, stop) = body
            return [block[at : at + width] for at in range(start, stop, width)]
    return _COLLECTIONS[tag](decode(body, block))


def _array(body: list[Any], block: bytes) -> np.ndarray:
    dtype, shape, order, span = body
    flat = np.frombuffer(block[slice(*span)], dtype)  # NumPy refuses a dtype of objects here
    return flat.reshape(shape, order=order).copy(order)
