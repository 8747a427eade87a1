"""The fields of an object: those of its parts that can change independently.

A field's key is ``".name"`` for an attribute, ``"[key"`` for an item of a dict whose keys are all
text, and ``""`` for any other content. So an error can name the item that differs.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._codec import Link

Fields = dict[str, Any]


def fields(value: Any, record: tuple[Any, ...] | None = None) -> Fields:
    """Return the fields of an object, or of its stored record."""
    _, held, pairs = record or (None, shapes.content(value), shapes.attributes(value).items())
    found = {f".{name}": item for name, item in pairs}
    if type(held) is tuple and isinstance(value, dict) and set(map(type, held[0])) == {str}:
        return found | {f"[{key}": item for key, item in zip(*held[:2])}
    if type(held) is tuple and isinstance(value, set):
        held = frozenset(held)
    return found if held is None else found | {"": held}


def copied(found: Fields) -> Fields:
    """Return the fields with a copy of an array's content, which may be changed in place."""
    return found | {"": found[""].copy("K")} if isinstance(found.get(""), np.ndarray) else found


def set_fields(value: Any, source: Fields, keys: Iterable[str]) -> None:
    """Give an object the fields with these keys, and delete those of them that ``source`` lacks."""
    attributes = shapes.attributes(value)
    for key in keys:
        holder = attributes if key.startswith(".") else value
        if key and key in source:
            holder[key[1:]] = source[key]
        elif key:
            holder.pop(key[1:], None)
        elif key in source:
            shapes.fill(value, source[key])
        elif isinstance(value, dict):
            for other in [each for each in value if type(each) is not str]:
                del value[other]
    shapes.set_attributes(value, attributes)


def differing(first: Fields, second: Fields) -> list[str]:
    """Return the keys of the fields that differ."""
    return [
        key
        for key in first | second
        if key not in first or key not in second or not _same(first[key], second[key], not key)
    ]


def _same(first: Any, second: Any, is_content: bool = False) -> bool:
    """Compare plain values and an object's own content by value, and other objects by identity."""
    kind = type(first)
    if first is second or kind is not type(second):
        return first is second
    if kind is tuple:
        return len(first) == len(second) and (
            all(map(operator.is_, first, second)) or all(map(_same, first, second))
        )
    if is_content and kind is np.ndarray:
        return np.array_equal(first, second) or first.tobytes() == second.tobytes()  # for NaN
    if is_content and kind is dict:  # the state of a generator
        return all(_same(first[key], second[key], True) for key in first)
    is_plain = kind in shapes.ATOMS or kind in (Link, frozenset)
    return is_plain and (first == second or (first != first and second != second))


@contextmanager
def undone(objects: Iterable[Any]) -> Iterator[Callable[[], list[Any]]]:
    """Undo all that the block does to these objects, and to the two global random streams.

    It yields a function that returns those of them that have changed so far.
    """
    before = [(each, copied(fields(each))) for each in (*objects, *shapes.GLOBAL_STREAMS.values())]
    try:
        yield lambda: [each for each, old in before if differing(old, fields(each))]
    finally:
        for each, old in before:
            if keys := differing(old, fields(each)):
                set_fields(each, old, keys)
