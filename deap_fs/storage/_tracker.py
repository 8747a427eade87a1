"""Telling a run's state from the user's settings, by watching what the run changes.

The tracker notes the fields of every object in the inventory before the run. A field that differs
at a write is state: it is stored, and restored on resuming. Any other field is a setting, which
keeps the value that it has at the time of resuming.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._codec import Link
from deap_fs.storage._descriptions import describe, digest
from deap_fs.storage._inventory import ATOMS, Inventory, Role
from deap_fs.storage._snapshots import NOT_STORED, Packer, restore, unpack

Fields = dict[str, Any]

# By checkpoint path, digests of the objects that the last run in this process left changed. They
# tell what a run did after its last write from what the user has done since.
_left_behind: dict[Path, dict[str, str]] = {}


class Tracker:
    """Stores and restores the objects behind a toolbox. Create it before the run."""

    def __init__(self, toolbox: Any) -> None:
        self.inventory = Inventory(toolbox)
        tracked = [name for name, role in self.inventory.roles.items() if role is not Role.OWN]
        self._start = {name: _copied(self._outline(name)) for name in tracked}
        self._left: dict[str, str] = {}  # as in _left_behind, for this toolbox's last run
        # `compare` prepares these: the start for `adopt`, and the fields that `restore` sets last.
        self._next_start: dict[str, Fields] = {}
        self._overrides: list[tuple[Any, Fields, list[str]]] = []

    def admit(self, roots: dict[str, Any]) -> None:
        """Learn the classes of some individuals, or raise a TypeError if they can't be stored."""
        packer = Packer(self.inventory, admit=True)
        for name, value in roots.items():
            packer.pack(value, name)

    def take(self, roots: dict[str, Any]) -> dict[str, Any]:
        """Return a snapshot of ``roots``, and of what the run has changed.

        Its parts are ``roots``; the records of ``new`` objects and of the inventory's ``mutable``
        ones; and, by an object's name, its fields at the ``start`` and the keys that ``changed``.
        """
        packer, roles, changed = Packer(self.inventory), self.inventory.roles, self.changed()
        snapshot: dict[str, Any] = {"mutable": {}, "start": {}, "changed": {}, "new": packer.new}
        snapshot["roots"] = {name: packer.pack(value, name) for name, value in roots.items()}
        for name, role in roles.items():
            value, start = self.inventory.objects[name], self._start.get(name, {})
            # An unseeded generator differs between calls even if nothing has drawn from it.
            is_state = name in changed or role is Role.OWN or isinstance(value, shapes.GENERATORS)
            if is_state and role is not Role.WATCHED:
                strict = role in (Role.OWN, Role.OPERATOR)
                snapshot["mutable"][name] = packer.record(value, name.rstrip("="), strict)
            if name in changed:
                snapshot["changed"][name] = [key for key in changed[name] if key in start]
            if role is Role.WATCHED:
                # The objective's data stay out of the file, but its numbers help to name an edit.
                keys = changed.get(name, ())
                start = {k: v for k, v in start.items() if k in keys or _is_number(name, v)}
            if name in changed or (start and role is not Role.OBJECTIVE):
                snapshot["start"][name] = start
        return snapshot

    def changed(self) -> dict[str, list[str]]:
        """Return the keys of the fields that differ from the start, by the name of their object."""
        # An object without a name, such as an individual, can't be compared: count it as changed.
        found = {
            name: _differing(start, self._outline(name, unnamed=Link("?")))
            for name, start in self._start.items()
        }
        return {name: keys for name, keys in found.items() if keys}

    def touches_objective(self, names: Any) -> bool:
        """Say whether the objective can reach any of these objects."""
        roles, shared = self.inventory.roles, tuple(self.inventory.shared)
        return any(
            roles.get(name) in (Role.OBJECTIVE, Role.WATCHED) or name.startswith(shared)
            for name in map(self.inventory.find, names)
            if roles.get(name) is not Role.OWN
        )

    def compare(self, snapshot: dict[str, Any], path: Path) -> tuple[list[str], list[str]]:
        """Find the user's edits since a snapshot's run began, so that `restore` spares them.

        Returns
        -------
        kept : list of str
            Edited settings, which keep their new values.
        undone : list of str
            Edited fields that the run changes too. Their stored values replace the edits.
        """
        kept, undone, self._overrides = [], [], []
        starts, changed, records = (
            {self.inventory.find(name): each for name, each in snapshot[part].items()}
            for part in ("start", "changed", "mutable")
        )
        left = self._left, _left_behind.get(path, {})
        for name, own_start in self._start.items():
            value, role = self.inventory.objects[name], self.inventory.roles[name]
            now, of_run = self._outline(name), changed.get(name, [])
            if role is Role.WATCHED:  # never restored, so no edit can be undone
                self._next_start[name] = _copied(now) | {key: starts[name][key] for key in of_run}
                continue
            start = self._next_start[name] = starts.get(name, own_start)
            stored = shapes.fields(value, records[name]) if name in records else {}
            edited = _differing(start, now)
            if role is Role.SETTING and name in records and name not in changed:
                edited = of_run = _differing(stored, now)  # format 1 does not say what changed
            if not edited or isinstance(value, shapes.GENERATORS):
                continue

            # If the object is just as a run in this process left it, the user has edited nothing.
            if _fingerprint(value) in (each.get(name) for each in left):
                if name not in records:  # the run changed it only after its last write
                    known = self._unpacked(start)
                    keys = [key for key in edited if key in known or key not in start]
                    self._overrides.append((value, known, keys))
                continue

            of_run = {*of_run, *stored.keys() - start.keys()}  # with the fields that the run added
            settings = [key for key in edited if key not in of_run]
            self._overrides.append((value, _copied(shapes.fields(value)), settings))
            if start:  # a variable that was unset may only share its name with an attribute
                kept += [_label(name, key) for key in settings]
            replaced = of_run.intersection(edited)
            undone += [_label(name, key) for key in _differing(stored, now) if key in replaced]
            # From here on, the edited settings count as what the run started with.
            rest = {key: item for key, item in start.items() if key not in settings}
            self._next_start[name] = rest | _copied({k: now[k] for k in settings if k in now})
        return kept, undone

    def restore(self, snapshot: dict[str, Any]) -> dict[str, Any]:
        """Bring back a snapshot's state, but for the edits that `compare` found; return its roots.

        A KeyError names a stored class or object that the toolbox lacks.
        """
        roots = restore(self.inventory, snapshot)
        for override in self._overrides:
            shapes.set_fields(*override)
        return roots

    def adopt(self) -> None:
        """Go on from the snapshot that `compare` was given, as if its run had been ours."""
        self._start = dict(self._next_start)

    def rewind(self, snapshot: dict[str, Any]) -> None:
        """Set the fields that a snapshot's run changed back to what they were at its start."""
        for name, keys in snapshot["changed"].items():
            if (value := self.inventory.objects.get(self.inventory.find(name))) is not None:
                start = self._unpacked(snapshot["start"][name])
                shapes.set_fields(value, start, start.keys() & keys)

    def edited_numbers(self, snapshot: dict[str, Any]) -> list[str]:
        """Name the numbers in variables that differ from a snapshot's, though no run set them."""
        return [
            f"{_label(name, key)} was {old!r} and is now {new!r}"
            for name, start in snapshot["start"].items()
            if name in self._start
            for key, old in start.items()
            if key not in snapshot["changed"].get(name, ()) and _is_number(name, old)
            if not _same(old, new := self._outline(name).get(key))
        ]

    @contextmanager
    def trial(self) -> Iterator[Any]:
        """Undo all that the block does to the inventory's objects and to the global streams.

        It yields a function that returns the names of those that have changed so far.
        """
        names = [*self.inventory.roles, *shapes.GLOBAL_STREAMS]
        before = {name: _copied(shapes.fields(self.inventory.objects[name])) for name in names}

        def touched() -> dict[str, list[str]]:
            now = {name: shapes.fields(self.inventory.objects[name]) for name in names}
            found = {name: _differing(before[name], now[name]) for name in names}
            return {name: keys for name, keys in found.items() if keys}

        try:
            yield touched
        finally:
            for name, keys in touched().items():
                shapes.set_fields(self.inventory.objects[name], before[name], keys)

    def leave(self, path: Path) -> None:
        """Remember how a run on this path has left the objects."""
        objects, roles = self.inventory.objects, self.inventory.roles
        self._left = {
            name: _fingerprint(objects[name])
            for name in self.changed()
            if roles[name] is not Role.WATCHED and not isinstance(objects[name], shapes.GENERATORS)
        }
        if self._left or path in _left_behind:
            _left_behind[path] = self._left

    def _outline(self, name: str, unnamed: Link = NOT_STORED) -> Fields:
        """Return an object's fields, with a link in place of each object that they hold."""
        names, value = self.inventory.names, self.inventory.objects[name]

        def link(item: Any) -> Any:
            if type(item) in (tuple, frozenset):
                return item if ATOMS.issuperset(map(type, item)) else type(item)(map(link, item))
            if type(item) in ATOMS:
                return item
            return Link(names[id(item)]) if id(item) in names else unnamed

        is_raw = isinstance(value, (np.ndarray, *shapes.GENERATORS))
        return {k: v if is_raw and not k else link(v) for k, v in shapes.fields(value).items()}

    def _unpacked(self, outline: Fields) -> Fields:
        """Return those fields of an outline whose objects all exist here."""
        found = {}
        for key, item in outline.items():
            with suppress(KeyError):
                found[key] = unpack(item, self.inventory, whole=True)
        return found


def _copied(fields: Fields) -> Fields:
    is_array = isinstance(fields.get(""), np.ndarray)
    return fields | {"": fields[""].copy("K")} if is_array else fields


def _differing(first: Fields, second: Fields) -> list[str]:
    return [
        key
        for key in first | second
        if key not in first or key not in second or not _same(first[key], second[key], not key)
    ]


def _same(first: Any, second: Any, by_value: bool = False) -> bool:
    """Compare plain values. Arrays and dicts are compared by identity, unless ``by_value``."""
    kind = type(first)
    if first is second or kind is not type(second):
        return first is second
    if kind is tuple:
        return len(first) == len(second) and (
            all(map(operator.is_, first, second)) or all(map(_same, first, second))
        )
    if by_value and kind is np.ndarray:
        return np.array_equal(first, second) or first.tobytes() == second.tobytes()  # for NaN
    if by_value and kind is dict:  # the state of a generator
        return all(_same(first[key], second[key], True) for key in first)
    is_plain = kind in ATOMS or kind in (Link, frozenset)
    return is_plain and (first == second or (first != first and second != second))


def _fingerprint(value: Any) -> str:
    return digest(describe(shapes.fields(value)))


def _is_number(name: str, value: Any) -> bool:
    return name.endswith("=") and isinstance(value, int | float | np.number)


def _label(name: str, key: str) -> str:
    """Return a field's name as the user knows it, such as ``RATES['flip']``."""
    short = name.rpartition(":")[2].replace(".func", "").replace(".__self__", "")
    if short.endswith("="):
        return short[:-1]
    return f"{short}[{key[1:]!r}]" if key.startswith("[") else short + key
