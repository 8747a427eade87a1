"""Taking a mutable object apart into its content and attributes, and putting them back."""

import random
from array import array
from collections import defaultdict, deque
from fractions import Fraction
from types import BuiltinFunctionType, SimpleNamespace
from typing import Any

import numpy as np
from deap import base

from deap_fs.storage._codec import is_plain_array
from deap_fs.storage._variables import Variable, is_library

ATOMS = frozenset(
    {type(None), bool, int, float, complex, Fraction, str, bytes}
    | {kind for kind in np.sctypeDict.values() if kind not in (np.object_, np.void)}
)
CONTAINERS = (list, dict, set, deque, array, np.ndarray)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
GLOBAL_STREAMS = {
    "random": random.seed.__self__,  # type: ignore[attr-defined]
    "numpy.random": np.random.rand.__self__,  # type: ignore[attr-defined]
}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def is_transparent(value: Any) -> bool:
    """Say whether an object can be rebuilt from its `content` and its `attributes`."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return is_plain_array(value)
    if isinstance(value, (*CONTAINERS, *GENERATORS, SimpleNamespace)):
        return not isinstance(value, random.SystemRandom)
    is_compiled = kind.__new__ is not object.__new__ and type(kind.__new__) is BuiltinFunctionType
    return not is_compiled and not is_library(kind.__module__)


def class_name(kind: Any) -> str:
    """Return the name under which a class is stored. A fitness is also known by its weights."""
    if issubclass(kind, base.Fitness) and kind.weights is not None:
        return f"{kind.__name__}{tuple(map(float, kind.weights))}"
    return kind.__name__


def content(value: Any) -> Any:
    """Return what a container holds, or the state of a generator."""
    if isinstance(value, list | set):
        return tuple(value)
    if isinstance(value, dict):
        factory = value.default_factory if isinstance(value, defaultdict) else None
        return tuple(value), tuple(value.values()), factory
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, array):
        return value.typecode, tuple(value)
    if isinstance(value, deque):
        return tuple(value), value.maxlen
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    return None


def attributes(value: Any) -> dict[str, Any]:
    """Return the attributes that an object declares as its state, or else all of them."""
    if type(value) is Variable:
        return value.get()
    if hasattr(type(value), "checkpoint_state"):
        return {name: getattr(value, name) for name in value.checkpoint_state}
    return all_attributes(value)


def all_attributes(value: Any) -> dict[str, Any]:
    """Return an object's own attributes, slots included."""
    state: Any = None if type(value) in CONTAINERS else object.__getstate__(value)
    return (state[0] or {}) | state[1] if type(state) is tuple else dict(state or ())


def blank(kind: Any, stored: Any) -> Any:
    """Return an object for `fill` to complete. Its constructor is not called."""
    if issubclass(kind, np.ndarray):
        return stored.copy("K").view(kind)
    if issubclass(kind, array):
        return array.__new__(kind, stored[0])
    if issubclass(kind, np.random.Generator | np.random.RandomState):
        name = _BIT_GENERATORS[_BIT_GENERATORS.index(stored["bit_generator"])]
        return kind(getattr(np.random, name)(0))
    builtins = (list, dict, set, deque, random.Random, SimpleNamespace, object)
    return next(each for each in builtins if issubclass(kind, each)).__new__(kind)


def fill(value: Any, stored: Any) -> None:
    """Give an object what `content` returned, in place, since others may hold it too."""
    if isinstance(value, list):
        list.__init__(value, stored)
    elif isinstance(value, set):
        set.__init__(value, stored)
    elif isinstance(value, dict):
        value.clear()
        for key, item in zip(*stored[:2]):
            value[key] = item
        if isinstance(value, defaultdict):
            value.default_factory = stored[2]
    elif isinstance(value, np.ndarray):
        if value.flags.writeable:
            np.copyto(np.asarray(value), stored)
    elif isinstance(value, array):
        value[:] = array(*stored)
    elif isinstance(value, deque):
        deque.__init__(value, *stored)
    elif isinstance(value, random.Random):
        value.setstate(stored)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = stored
    elif isinstance(value, np.random.RandomState):
        value.set_state(stored)


def set_attributes(value: Any, stored: dict[str, Any]) -> None:
    """Leave an object with exactly these attributes."""
    if type(value) is Variable:
        value.set(stored)
        return
    for name in attributes(value).keys() - stored.keys():
        object.__delattr__(value, name)
    for name, item in stored.items():
        object.__setattr__(value, name, item)
