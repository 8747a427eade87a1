"""Comparing the description of a call's settings with a stored one."""

import reprlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

_ABSENT = "absent"


@dataclass
class Comparison:
    """Finds the user's changes to the settings, and ignores new defaults of libraries.

    Attributes
    ----------
    stored_defaults, defaults : dict
        By the name of a class, the defaults of its parameters then and now.
    assigned : collection of str
        The variables of functions that a run sets. They are not compared.
    """

    stored_defaults: dict[str, dict[str, Any]]
    defaults: dict[str, dict[str, Any]]
    assigned: Collection[str]

    def differences(self, name: str, stored: Any, given: Any) -> Iterator[str]:
        """Yield a sentence for each difference between two descriptions."""
        if type(stored) is list and type(given) is list and len(stored) == len(given):
            stored, given = dict(enumerate(stored)), dict(enumerate(given))
        if type(stored) is dict and type(given) is dict and _kind(stored) == _kind(given):
            for key in self._compared_keys(stored, given):
                pair = stored.get(key, _ABSENT), given.get(key, _ABSENT)
                yield from self.differences(f"{name}.{key}" if name else key, *pair)
        elif stored != given:
            old, new = (_kind(each) or reprlib.repr(each) for each in (stored, given))
            yield f"{name} was {old} and is now {new}"

    def _compared_keys(self, stored: dict[Any, Any], given: dict[Any, Any]) -> list[Any]:
        if all("name" in each and "defaults" in each for each in (stored, given)):  # a function
            # Which globals exist depends on the rest of the program, so only shared ones count.
            return [key for key in stored if key in given and key not in self.assigned]
        kind = str(given.get("class"))
        if kind not in self.defaults:
            return list(stored | given)
        # A library may add, drop or change a parameter that the user has left alone. If that
        # changes the errors, the check of the objective notices.
        then, now = self.stored_defaults.get(kind, {}), self.defaults[kind]
        return [
            key
            for key in stored | given
            if not (_is_left_alone(key, stored, then) and _is_left_alone(key, given, now))
            and (not key.startswith("_") or (key in stored and key in given))
        ]


def _is_left_alone(key: str, description: dict[str, Any], defaults: dict[str, Any]) -> bool:
    return key not in description or (key in defaults and description[key] == defaults[key])


def _kind(description: Any) -> str | None:
    """Return what a description is of, if it is a frame or an instance of some class."""
    if type(description) is not dict:
        return None
    if "by column" in description:
        return "a polars frame or an Arrow table"
    if {"columns", "dtypes", "values"} == description.keys():
        return "a pandas frame"
    return f"of class {description['class']}" if "class" in description else None
