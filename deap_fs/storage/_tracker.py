"""Telling a run's state from the user's settings, by watching what the run changes.

A file holds each object as it was at the start of the run and, if the run has changed it, as it was
at the write. Resuming merges those two with the object as it is now, field by field. A field that
the run has changed is state, and gets its stored value. Any other field is a setting, and keeps the
value that it has now. The user's edits to either kind are named, for a warning.

Objects are compared by their *outlines*: their fields, with a name in place of each object held.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._codec import Link
from deap_fs.storage._descriptions import describe, digest
from deap_fs.storage._fields import Fields, copied, differing, fields, set_fields
from deap_fs.storage._inventory import Inventory, Role
from deap_fs.storage._snapshots import NOT_STORED, Packer, restore, unpack

# By checkpoint path, a digest of each field that the last run in this process left changed. A run
# goes on after its last write, and what it did then must not pass for an edit of the user's.
_left_behind: dict[Path, dict[tuple[str, str], str]] = {}


class Tracker:
    """Stores and restores the objects behind a toolbox. Create it before the run."""

    def __init__(self, toolbox: Any) -> None:
        self.inventory = Inventory(toolbox)
        watched = [name for name, role in self.inventory.roles.items() if role is not Role.STATE]
        self._start = {name: copied(self._outline(name)) for name in watched}
        self._streams = _global_streams()
        self._left: dict[tuple[str, str], str] = {}  # as in _left_behind, for this toolbox

    def admit(self, roots: dict[str, Any]) -> None:
        """Learn the classes of some individuals, or raise a TypeError if they can't be stored."""
        packer = Packer(self.inventory, admit=True)
        for name, value in roots.items():
            packer.pack(value, name)

    def take(self, roots: dict[str, Any]) -> dict[str, Any]:
        """Return ``roots`` and the run's state as plain data, laid out as the manual describes."""
        packer, changed = Packer(self.inventory), self._changed()
        snapshot: dict[str, Any] = {"mutable": {}, "start": {}, "new": packer.new}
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

    def load(self, stored: dict[str, Any], path: Path) -> tuple[list[str], list[str]]:
        """Prepare to `restore` what `take` returned, and name the user's edits since it began.

        Returns
        -------
        kept : list of str
            Edited settings. They keep their new values.
        replaced : list of str
            Edited state. The stored values replace the edits.
        """
        starts, records = (
            {self.inventory.find(name): each for name, each in stored["objects"][part].items()}
            for part in ("start", "mutable")
        )
        left = {*self._left.items(), *_left_behind.get(path, {}).items()}
        kept, replaced = [], []
        self._stored = stored
        self._unwritten = {}  # by name, the fields that a run changed only after its last write
        self._edits = []  # the edited settings, to be set again after their objects are restored
        for name in self._start:
            value, now = self.inventory.objects[name], self._outline(name)
            start = starts.get(name, self._start[name])
            at_write = fields(value, records[name]) if name in records else start
            state, edited = set(differing(start, at_write)), set(differing(start, now))
            if name not in starts and self.inventory.roles[name] is Role.VARIABLE:
                state = set(differing(at_write, now))
                edited = set(state)  # Its start is unknown, so any difference may be an edit.

            # What a run in this process has left behind is no edit.
            by_run = {key for key, mark in _marks(value, edited) if ((name, key), mark) in left}
            edited -= by_run
            self._unwritten[name] = by_run - state

            replaced += _labels(name, edited.intersection(state, differing(at_write, now)))
            if settings := edited - state:
                # A variable that was unset may only share its name with an attribute.
                kept += _labels(name, settings) if start else []
                self._edits.append((value, copied(fields(value)), sorted(settings)))
                # From here on, the edited settings count as what the run started with.
                start = {key: item for key, item in start.items() if key not in settings}
                start |= copied({key: now[key] for key in now if key in settings})
            self._start[name] = start
        self._streams = {k: v for k, v in _global_streams().items() if k not in stored["streams"]}
        return kept, replaced

    def restore(self) -> dict[str, Any]:
        """Bring back the state that was loaded, and return its roots.

        A KeyError names a stored class or object that the toolbox lacks.
        """
        self._set_back(self._unwritten)
        roots = restore(self.inventory, self._stored["objects"])
        for edit in self._edits:
            set_fields(*edit)
        for name, state in self._stored["streams"].items():
            shapes.fill(shapes.GLOBAL_STREAMS[name], state)
        return roots

    def rewind(self) -> None:
        """Set the state back to what it was when the run began. Generators stay as they are."""
        self._set_back(self._changed())

    def leave(self, path: Path) -> None:
        """Remember how a run on this path has left the objects."""
        self._stored, self._edits = {}, []
        self._left = {
            (name, key): mark
            for name, keys in self._changed().items()
            for key, mark in _marks(self.inventory.objects[name], keys)
        }
        if self._left or path in _left_behind:
            _left_behind[path] = self._left

    def _changed(self) -> dict[str, list[str]]:
        """Return the objects that differ from the start, by name, with the keys that differ."""
        changed = {}
        for name, start in self._start.items():
            # An object without a name, such as an individual, can't be compared: count it in.
            now = self._outline(name, unnamed=Link("?"))
            if (keys := differing(start, now)) or list(start) != list(now):  # a dict has an order
                changed[name] = keys
        return changed

    def _set_back(self, keys_by_name: dict[str, Any]) -> None:
        for name, keys in keys_by_name.items():
            start, known = self._start[name], {}
            for key in start.keys() & keys:
                with suppress(KeyError):  # it held an object that this call lacks
                    known[key] = unpack(start[key], self.inventory, whole=True)
            if keys := [key for key in keys if key in known or key not in start]:
                set_fields(self.inventory.objects[name], known, keys)

    def _outline(self, name: str, unnamed: Link = NOT_STORED) -> Fields:
        """Return an object's fields, with a link in place of each object that they hold."""
        names, value = self.inventory.names, self.inventory.objects[name]

        def link(item: Any) -> Any:
            if type(item) in (tuple, frozenset):
                is_flat = shapes.ATOMS.issuperset(map(type, item))
                return item if is_flat else type(item)(map(link, item))
            if type(item) in shapes.ATOMS:
                return item
            return Link(names[id(item)]) if id(item) in names else unnamed

        is_array = isinstance(value, np.ndarray)
        return {k: v if is_array and not k else link(v) for k, v in fields(value).items()}


def _global_streams() -> dict[str, Fields]:
    return {name: fields(stream) for name, stream in shapes.GLOBAL_STREAMS.items()}


def _marks(value: Any, keys: Collection[str]) -> list[tuple[str, str]]:
    """Return each of these keys with a digest of its field, and of all that the field holds."""
    found = fields(value) if keys else {}
    return [(key, digest(describe(found.get(key, "absent")))) for key in keys]


def _labels(name: str, keys: Collection[str]) -> list[str]:
    """Return the names of some fields as the user knows them, such as ``RATES['flip']``."""
    short = name.rpartition(":")[2].replace(".func", "").replace(".__self__", "")
    if short.endswith("="):
        return [short[:-1]] if keys else []
    return [f"{short}[{key[1:]!r}]" if key[:1] == "[" else short + key for key in sorted(keys)]
