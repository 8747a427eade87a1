"""The objects of a run as plain data, and back. What was one object is one object again."""

from itertools import islice
from typing import Any

import numpy as np
from deap import base

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._codec import Link
from deap_fs.storage._descriptions import GENERATORS
from deap_fs.storage._inventory import ATOMS, Inventory, unstorable

_AS_IT_IS = Link("")  # for a part of an objective that is not plain


def take(inventory: Inventory, roots: dict[str, Any], *, admit: bool = False) -> dict[str, Any]:
    """Return the state of an inventory's objects, and of ``roots``.

    With ``admit``, the inventory learns the classes of the individuals among the roots.
    """
    packer = _Packer(inventory, admit)
    return {
        "roots": {name: packer.pack(value, name) for name, value in roots.items()},
        "mutable": {
            name: packer.parts(inventory.objects[name], name, strict)
            for name, strict in inventory.mutable.items()
        },
        "variables": {
            name: packer.pack(variable.value, name)
            for name, variable in inventory.variables.items()
        },
        "new": packer.new,
    }


def restore(inventory: Inventory, snapshot: dict[str, Any]) -> dict[str, Any]:
    """Put an inventory's objects back as they were, and return the roots.

    Raises
    ------
    KeyError
        With the name of a stored class or object that the inventory lacks.
    """
    new = [shapes.blank(inventory.classes[kind], held) for kind, held, _ in snapshot["new"]]

    def unpack(value: Any) -> Any:
        if type(value) is Link and value != _AS_IT_IS:
            return new[value.key] if isinstance(value.key, int) else inventory.objects[value.key]
        if type(value) in (tuple, frozenset) and not ATOMS.issuperset(map(type, value)):
            return type(value)(map(unpack, value))
        return value

    targets = [*new, *(inventory.objects[name] for name in snapshot["mutable"])]
    # All names are looked up first, so that a file that doesn't fit changes nothing.
    parts = [unpack(each[1:]) for each in (*snapshot["new"], *snapshot["mutable"].values())]
    values = [(inventory.variables[k], unpack(v)) for k, v in snapshot["variables"].items()]
    roots = {name: unpack(value) for name, value in snapshot["roots"].items()}
    for target, (_, pairs) in zip(targets, parts):
        now = shapes.attributes(target)
        kept = {k: now.get(k) if type(v) is Link else v for k, v in pairs}
        shapes.set_attributes(target, kept)
    for target, (held, _) in zip(targets, parts):
        if type(held) is not Link:
            shapes.fill(target, held)
    for variable, value in values:
        variable.value = value
    return roots


class _Packer:
    def __init__(self, inventory: Inventory, admit: bool) -> None:
        self.inventory, self.admit = inventory, admit
        self.new: list[Any] = []
        # Holding each object keeps its id from being given to another.
        self._links: dict[int, tuple[Link, Any]] = {}

    def pack(self, value: Any, where: str) -> Any:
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
            self._check_class(value, where)
            position = len(self.new)
            self._links[id(value)] = Link(position), value
            self.new.append(None)
            self.new[position] = self.parts(value, where, strict=True)
        return self._links[id(value)][0]

    def parts(self, value: Any, where: str, strict: bool) -> tuple[Any, ...]:
        pack = self.pack if strict else self._pack_if_plain
        held = shapes.content(value)
        if not isinstance(value, (np.ndarray, *GENERATORS)):
            held = pack(held, f"an item of {where}")
        pairs = [(k, pack(v, f"{where}.{k}")) for k, v in shapes.attributes(value).items()]
        return shapes.class_name(type(value)), held, tuple(pairs)

    def _pack_if_plain(self, value: Any, where: str) -> Any:
        known = len(self.new)
        try:
            return self.pack(value, where)
        except TypeError:
            del self.new[known:]
            self._links = dict(islice(self._links.items(), known))
            return _AS_IT_IS

    def _check_class(self, value: Any, where: str) -> None:
        kind = type(value)
        if self.admit and (
            isinstance(value, (*shapes.CONTAINERS, base.Fitness)) or hasattr(value, "fitness")
        ):
            self.inventory.admit(kind)
        is_known = shapes.class_name(kind) in self.inventory.classes
        if not is_known or not shapes.is_transparent(value):
            raise unstorable(where, value)
