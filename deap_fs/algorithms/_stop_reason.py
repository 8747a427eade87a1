"""Finding the strategy behind a toolbox's ``update``, however that is wrapped."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

from deap_fs.storage import defaults, variables

# The most objects to inspect. A wrapper refers to its strategy in a few steps, but it may also hold
# a long history, and searching all of that would slow each generation.
_MOST_OBJECTS = 200


def stop_reason_behind(update: Any) -> str | None:
    """Return the ``stop_reason`` of the strategies that ``update`` uses, once they all have one.

    They are looked up anew each time, so a script may replace a strategy that has stopped.
    """
    found, seen, reasons = [update], {id(update)}, []
    for value in found:
        owner = value.__self__ if isinstance(value, MethodType) else None
        if hasattr(owner, "stop_reason"):
            reasons.append(owner.stop_reason)
        elif hasattr(type(value), "generate") and hasattr(type(value), "update"):
            reasons.append(getattr(value, "stop_reason", None))
        elif len(found) < _MOST_OBJECTS:
            # No single container may use up the limit.
            for part in islice(_parts(value), _MOST_OBJECTS // 10):
                if id(part) not in seen:
                    seen.add(id(part))
                    found.append(part)
    return reasons[0] if reasons and all(reasons) else None


def _parts(value: Any) -> Iterable[Any]:
    """Return the objects that a value refers to. Those of a container come newest first."""
    if isinstance(value, partial):
        return value.func, *value.args, *value.keywords.values()
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, FunctionType):
        return *(each.value for each in variables(value).values() if each.get()), *defaults(value)
    if isinstance(value, dict):
        return reversed(value.values())
    if isinstance(value, list | tuple):
        return () if hasattr(value, "fitness") else reversed(value)
    if isinstance(value, type | ModuleType):
        return ()
    return getattr(value, "__dict__", {}).values()
