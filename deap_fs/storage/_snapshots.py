"""The objects of a run as plain data, and back. Shared objects stay shared."""

from itertools import islice
from typing import Any

import numpy as np
from deap import base

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._codec import Link
from deap_fs.storage._inventory import Inventory, unstorable
from deap_fs.storage._shapes import ATOMS

# Stands for a value that is not stored. Restoring keeps the present value.
NOT_STORED = Link("")


class Packer:
    """Turns objects into records of a class name, content and attributes, joined by links.

    An object of the inventory is linked by its name. Any other is added to ``new``, and linked by
    its position there. With ``admit``, the inventory learns the classes of individuals.
    """

    def __init__(self, inventory: Inventory, admit: bool = False) -> None:
        self.inventory, self.admit = inventory, admit
        self.new: list[Any] = []
        self._class_names: dict[type, str] = {}
        # Holding each object keeps its id from being given to another.
        self._links: dict[int, tuple[Link, Any]] = {}

    def pack(self, value: Any, where: str) -> Any:
        """Return a value as plain data, or raise a TypeError that says ``where`` it is."""
        kind = type(value)
        if kind in ATOMS:
            return value
        if kind is tuple or kind is frozenset:
            if ATOMS.issuperset(map(type, value)):
                return value
            return kind([self.pack(item, where) for item in value])
        if id(value) in self.inventory.names:
            return Link(self.inventory.names[id(value)])
        if id(value) not in self._links:
            if kind not in self._class_names or isinstance(value, np.ndarray):  # dtypes vary
                self._class_names[kind] = self._checked_class(value, where)
            position = len(self.new)
            self._links[id(value)] = Link(position), value
            self.new.append(None)
            parts = self._parts(value, shapes.all_attributes(value), where, self.pack)
            self.new[position] = self._class_names[kind], *parts
        return self._links[id(value)][0]

    def record(self, value: Any, where: str, strict: bool) -> tuple[Any, ...]:
        """Return an object's record. Unless ``strict``, parts that are not plain are left out."""
        pack = self.pack if strict else self._pack_if_plain
        parts = self._parts(value, shapes.attributes(value), where, pack)
        return shapes.class_name(type(value)), *parts

    def _parts(self, value: Any, attributes: Any, where: str, pack: Any) -> tuple[Any, Any]:
        held = shapes.content(value)
        if type(held) is tuple:
            held = pack(held, f"an item of {where}")
        return held, tuple([(k, pack(v, f"{where}.{k}")) for k, v in attributes.items()])

    def _pack_if_plain(self, value: Any, where: str) -> Any:
        known = len(self.new)
        try:
            return self.pack(value, where)
        except TypeError:
            del self.new[known:]
            self._links = dict(islice(self._links.items(), known))
            return NOT_STORED

    def _checked_class(self, value: Any, where: str) -> str:
        kind = type(value)
        if self.admit and (
            isinstance(value, (*shapes.CONTAINERS, base.Fitness)) or hasattr(value, "fitness")
        ):
            self.inventory.admit(kind)
        name = shapes.class_name(kind)
        if name not in self.inventory.classes or not shapes.is_transparent(value):
            raise unstorable(where, value)
        return name


def unpack(value: Any, inventory: Inventory, new: Any = (), whole: bool = False) -> Any:
    """Replace the links in a packed value by objects.

    A KeyError names an object that is missing or, with ``whole``, one that was not stored.
    """
    if type(value) is Link and (whole or value != NOT_STORED):
        key = value.key
        return new[key] if isinstance(key, int) else inventory.objects[inventory.find(key)]
    if type(value) in (tuple, frozenset) and not ATOMS.issuperset(map(type, value)):
        return type(value)(unpack(item, inventory, new, whole) for item in value)
    return value


def restore(inventory: Inventory, snapshot: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Give the inventory's objects their stored records, and return the roots and the new objects.

    Raises
    ------
    KeyError
        With the name of a stored class or object that the inventory lacks.
    """
    new = [shapes.blank(inventory.classes[kind], held) for kind, held, _ in snapshot["new"]]
    records = list(zip(new, snapshot["new"]))
    for name, record in snapshot["mutable"].items():
        # An object that this call lacks matters only if another links to it.
        if (target := inventory.objects.get(inventory.find(name))) is not None:
            shape = getattr(record[1], "shape", None)
            if shapes.class_name(type(target)) != record[0] or (shape and shape != target.shape):
                raise KeyError(f"a {record[0]} at {name}")
            records.append((target, record))
    parts = [(target, *unpack(record[1:], inventory, new)) for target, record in records]
    # Attributes come first, since filling a set or a dict may hash objects by them.
    for target, _, pairs in parts:
        now = shapes.attributes(target)
        shapes.set_attributes(target, {k: now.get(k) if type(v) is Link else v for k, v in pairs})
    for target, held, _ in parts:
        if type(held) is not Link:
            shapes.fill(target, held)
    return {name: unpack(value, inventory, new) for name, value in snapshot["roots"].items()}, new
