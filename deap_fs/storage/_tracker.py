"""Storing and restoring what a run changes behind its toolbox.

A file holds each object as it was at the start of the run and, if the run has changed it, as it was
at the write. A run resumes only from the same start, so a result never mixes two settings.

Objects are compared by their *outlines*: their fields, with a name in place of each object held.
"""

import reprlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._codec import Link
from deap_fs.storage._fields import Fields, copied, differing, fields, set_fields
from deap_fs.storage._inventory import Inventory, Role
from deap_fs.storage._snapshots import NOT_STORED, Packer, restore, unpack

Outlines = dict[str, Fields]

# By checkpoint path, the objects that the last run in this process changed, as a new toolbox finds
# them. A notebook keeps its globals between calls, and those changes are no edits of the user's.
_left_behind: dict[Path, Outlines] = {}


class Tracker:
    """Stores and restores the objects behind a toolbox. Create it before the run."""

    def __init__(self, toolbox: Any) -> None:
        self.inventory = Inventory(toolbox)
        watched = [name for name, role in self.inventory.roles.items() if role is not Role.STATE]
        self._start = {name: copied(self._outline(name)) for name in watched}
        self._streams = _global_streams()
        self._left: Outlines = {}  # the objects that a run with this same toolbox changed
        self._replaced: Outlines = {}  # first arrays whose names now lead to ones that a run made

    def admit(self, roots: dict[str, Any]) -> None:
        """Learn the classes of some individuals, or raise a TypeError if they can't be stored."""
        packer = Packer(self.inventory, admit=True)
        for name, value in roots.items():
            packer.pack(value, name)

    def take(self, roots: dict[str, Any]) -> dict[str, Any]:
        """Return ``roots`` and the run's state as plain data, laid out as the manual describes."""
        packer, changed = Packer(self.inventory), self._changed()
        snapshot: dict[str, Any] = {"mutable": {}, "start": dict(self._replaced), "new": packer.new}
        snapshot["roots"] = {name: packer.pack(value, name) for name, value in roots.items()}
        for name, role in self.inventory.roles.items():
            if name in changed or role is Role.STATE:
                value, strict = self.inventory.objects[name], role in (Role.STATE, Role.OPERATOR)
                snapshot["mutable"][name] = packer.record(value, name.rstrip("="), strict)
            # What the objective holds and never changes is its data, which stay out of the file.
            if name in changed or (self._start.get(name) and role is not Role.OBJECTIVE):
                snapshot["start"][name] = self._start[name]
        # A run that leaves a global stream alone must also do so when it resumes.
        streams = {
            name: now[""]
            for name, now in _global_streams().items()
            if differing(self._streams.get(name, {}), now)
        }
        return {"objects": snapshot, "streams": streams}

    def load(self, stored: dict[str, Any], path: Path) -> list[str]:
        """Prepare to `restore` what `take` returned, and list the user's edits since the run began.

        The run must not resume if there are any.
        """
        starts = {self.inventory.find(k): each for k, each in stored["objects"]["start"].items()}
        left = self._left, _left_behind.get(path, {})
        if edits := self.differences(self._start | starts, *left):
            return edits
        for name in list(self._start):
            value, start = self.inventory.objects[name], starts.get(name, self._start[name])
            if not any(name in each for each in left):
                self._start[name] = copied(self._outline(name))
            elif isinstance(value, np.ndarray) and value.shape != np.shape(start.get("")):
                self._replaced[name] = start
                del self._start[name]
            else:
                self._start[name] = start
        self._streams = {k: v for k, v in _global_streams().items() if k not in stored["streams"]}
        return []

    def differences(self, stored: Outlines, *allowed: Outlines) -> list[str]:
        """Describe each field that is neither as it was stored, nor as in one of ``allowed``."""
        found = []
        for name in sorted((self._start.keys() & stored.keys()) - self.inventory.incidental):
            then, now = stored[name], self._outline(name)
            accepted = [then, *(each[name] for each in allowed if name in each)]
            keys = set.intersection(*(_differing_values(each, now) for each in accepted))
            found += [_difference(name, key, then, now) for key in sorted(keys)]
        return found

    def restore(self, stored: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        """Bring back the state that was loaded, and return its roots and the objects that it made.

        A KeyError names a stored class or object that the toolbox lacks.
        """
        self.rewind()  # A run goes on after its last write.
        for name, state in stored["streams"].items():
            shapes.fill(shapes.GLOBAL_STREAMS[name], state)
        return restore(self.inventory, stored["objects"])

    def rewind(self) -> None:
        """Set the state back to what it was when the run began. Generators stay as they are."""
        for name, keys in self._changed().items():
            start, known = self._start[name], {}
            for key in start.keys() & keys:
                with suppress(KeyError):  # It held an object that this call lacks.
                    known[key] = unpack(start[key], self.inventory, whole=True)
            if keys := [key for key in keys if key in known or key not in start]:
                set_fields(self.inventory.objects[name], known, keys)

    def leave(self, path: Path, toolbox: Any) -> None:
        """Remember how a run on this path has left the objects."""
        self._left = {name: copied(self._outline(name)) for name in self._changed()}
        _left_behind.pop(path, None)
        with suppress(TypeError):  # An object is no longer plain, and the next call will say so.
            # A name may now lead to an object that the run made, so the names are found again.
            outlines = Tracker(toolbox)._start if self._left else {}
            if left := {k: v for k, v in outlines.items() if differing(self._start.get(k, {}), v)}:
                _left_behind[path] = left

    def _changed(self) -> dict[str, list[str]]:
        """Return the objects that differ from the start, by name, with the keys that differ."""
        changed = {}
        for name, start in self._start.items():
            # An object without a name, such as an individual, can't be compared: count it in.
            now = self._outline(name, unnamed=Link("?"))
            if (keys := differing(start, now)) or list(start) != list(now):  # A dict has an order.
                changed[name] = keys
        return changed

    def _outline(self, name: str, unnamed: Link = NOT_STORED) -> Fields:
        """Return an object's fields, with a link in place of each object that they hold."""
        names = self.inventory.names
        return _linked(
            fields(self.inventory.objects[name]),
            lambda item: Link(names[id(item)]) if id(item) in names else unnamed,
        )


def _global_streams() -> Outlines:
    return {name: fields(stream) for name, stream in shapes.GLOBAL_STREAMS.items()}


def _linked(found: Fields, link: Callable[[Any], Link]) -> Fields:
    """Return fields with a link in place of each object, except for an array's own content."""

    def replaced(item: Any) -> Any:
        if type(item) in (tuple, frozenset):
            is_flat = shapes.ATOMS.issuperset(map(type, item))
            return item if is_flat else type(item)(map(replaced, item))
        return item if type(item) in shapes.ATOMS else link(item)

    return {k: v if not k and type(v) is np.ndarray else replaced(v) for k, v in found.items()}


def _differing_values(first: Fields, second: Fields) -> set[str]:
    """Return the keys that differ in their plain values. A linked object is compared by itself."""
    return set(differing(*(_linked(each, lambda _: NOT_STORED) for each in (first, second))))


def _difference(name: str, key: str, then: Fields, now: Fields) -> str:
    """Name a field as the user knows it, such as ``RATES['flip']``, with its values if plain."""
    label = name.rpartition(":")[2].replace(".func", "").replace(".__self__", "")
    if label.endswith("="):
        label = label[:-1]
    else:
        label += f"[{key[1:]!r}]" if key.startswith("[") else key
    values = then.get(key, "absent"), now.get(key, "absent")
    if not shapes.ATOMS.issuperset(map(type, values)):
        return f"{label} has changed"
    return "{} was {} and is now {}".format(label, *map(reprlib.repr, values))
