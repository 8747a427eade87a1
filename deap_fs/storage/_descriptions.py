"""Short plain values that tell whether two calls were given the same things."""

import hashlib
import random
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial, singledispatch
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap import base

from deap_fs.storage._functions import Variable, is_users, variables

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
GLOBAL_STREAMS = {
    "random": random.seed.__self__,  # type: ignore[attr-defined]
    "numpy.random": np.random.rand.__self__,  # type: ignore[attr-defined]
}
_LONGEST = 64  # items; a longer collection is replaced by its digest
_SIMPLE = {type(None), bool, int, float, str, bytes}
_NO_EFFECT_ON_RESULTS = ("n_jobs", "verbose")


def describe(value: Any) -> Any:
    """Return plain values that identify data, an estimator, a splitter, a scorer or a function.

    They are the same in every process, and do not depend on any ``n_jobs``. Bulky things become
    digests of their whole content. Nothing is consumed, so an iterator is known by its type alone.

    Examples
    --------
    >>> describe({"sizes": (1, 2.5), "model": dict})
    {'sizes': [1, 2.5], 'model': 'dict'}
    >>> describe(np.eye(2)) == describe(np.eye(2)[::-1])
    False
    """
    return _Describer()(value)


@singledispatch
def essentials(value: Any) -> Any:
    """Return what identifies an object. Higher layers register their own classes."""
    return NotImplemented


def has_essentials(value: Any) -> bool:
    """Say whether an object's class is registered with `essentials`."""
    return essentials.dispatch(type(value)) is not essentials.dispatch(object)


def is_data(value: Any) -> bool:
    """Say whether a value is an array, a frame or a sparse matrix."""
    return hasattr(type(value), "__array__") or hasattr(type(value), "tocsr")


def is_part(value: Any) -> bool:
    """Say whether a value that a function refers to is part of its work, and no mere tally."""
    routines = (FunctionType, MethodType, BuiltinMethodType, partial, type)
    return (
        isinstance(value, (*routines, *GENERATORS, base.Toolbox))
        or any(hasattr(type(value), name) for name in ("generate", "evaluate_batch"))
        or has_essentials(value)
    )


def aliases(toolbox: Any) -> dict[str, Any]:
    """Return what a toolbox holds, but for ``map``, which only says where the work is done."""
    return {name: alias for name, alias in vars(toolbox).items() if name != "map"}


def _digest(content: Any) -> str:
    raw = content if isinstance(content, bytes | np.ndarray) else ascii(content).encode()
    return hashlib.sha256(raw).hexdigest()[:24]  # type: ignore[arg-type]


class _Describer:
    def __init__(self) -> None:
        # Holding each object keeps its id from being given to another.
        self._seen: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and type(value.item()) in _SIMPLE:
            value = value.item()
        if type(value) in _SIMPLE:
            return "nan" if value != value else value
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, self._compound(value)
        return self._seen[id(value)][1]

    def _compound(self, value: Any) -> Any:
        if isinstance(value, type | ModuleType):
            return value.__name__
        if has_essentials(value):
            return self(essentials(value))
        if isinstance(value, Mapping):
            named = {k if type(k) is str else ascii(self(k)): self(v) for k, v in value.items()}
            return named if len(named) <= _LONGEST else _digest(sorted(named.items()))
        if isinstance(value, list | tuple | set | frozenset):
            items = list(map(self, value))
            if isinstance(value, set | frozenset):
                items.sort(key=ascii)
            return items if len(items) <= _LONGEST else _digest(items)
        if isinstance(value, GENERATORS):
            return self._generator(value)
        if is_data(value):
            return self._data(value)
        if isinstance(value, base.Toolbox):
            return self(aliases(value))
        if isinstance(value, CodeType):
            return _digest(self([value.co_code, value.co_consts, value.co_names]))
        if isinstance(value, Enum):
            return str(value)
        return self._callable(value) if callable(value) else self._object(value)

    def _generator(self, generator: Any) -> Any:
        for name, stream in GLOBAL_STREAMS.items():
            if generator is stream:
                return name
        if isinstance(generator, np.random.Generator):
            seeds: Any = generator.bit_generator.seed_seq
            entropy = getattr(seeds, "entropy", None)
            from_system = isinstance(entropy, int) and entropy.bit_length() > 96
            return {
                "seed": None if from_system else self([entropy, getattr(seeds, "spawn_key", 0)])
            }
        if isinstance(generator, random.SystemRandom):
            return "SystemRandom"
        return {"seed": _digest(self(generator.__getstate__()))}

    def _data(self, data: Any) -> Any:
        if hasattr(data, "tocsr"):
            rows = data.tocsr(copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
            positions = [part.astype(np.int64) for part in (rows.indices, rows.indptr)]
            return _digest(self([rows.shape, rows.data, *positions]))
        if hasattr(data, "columns"):
            return {
                "columns": self(list(data.columns)),
                "dtypes": self(list(map(str, data.dtypes))),
                "values": self._data(np.asarray(data)),
            }
        if hasattr(data, "iloc"):  # a Series may be read by its labels
            return {"index": self._data(data.index), "values": self._data(np.asarray(data))}
        if np.ma.is_masked(data):
            return self([data.filled(), data.mask])
        array = np.asarray(data)
        if array.dtype.names:
            return self({name: array[name] for name in array.dtype.names})
        if array.dtype.kind in "biufc" and array.dtype.char not in "gG":  # those two have padding
            content: Any = np.ascontiguousarray(array)
        else:
            content = array.ravel().tolist()
            if not set(map(type, content)) <= _SIMPLE:
                content = list(map(self, content))
        return f"{_digest(content)} {array.dtype.name} {array.shape}"

    def _callable(self, value: Callable[..., Any]) -> Any:
        if isinstance(value, partial):
            bound = dict(enumerate(value.args)) | value.keywords
            return self({"function": value.func} | bound) if bound else self(value.func)
        if isinstance(value, MethodType | BuiltinMethodType):
            owner = value.__self__
            if owner is None or isinstance(owner, ModuleType):
                return value.__name__
            return {"method": value.__name__, "of": self(owner)}
        if isinstance(value, FunctionType):
            used = {each.name: self(each.value) for each in variables(value) if _defines(each)}
            if is_users(value):
                used["code"] = self(value.__code__)
                used["defaults"] = self([value.__defaults__, value.__kwdefaults__])
            return {"name": value.__name__, **used} if used else value.__name__
        if hasattr(value, "__wrapped__"):  # cached or compiled
            return self(value.__wrapped__)
        if isinstance(value, np.ufunc):
            return value.__name__
        return self._object(value)

    def _object(self, value: Any) -> Any:
        kind = {"class": type(value).__name__}
        if hasattr(type(value), "get_params"):
            parameters = value.get_params(deep=False)
            if kind["class"] == "FrozenEstimator":  # the one estimator that keeps its fit
                parameters = {"fit": _Fitted()(parameters["estimator"])}
            return kind | self._fields(parameters)
        return kind | self._state(value)

    def _state(self, value: Any) -> dict[str, Any]:
        try:
            recipe = value.__reduce_ex__(4)  # what copy.copy would take
        except Exception:  # a lock, a file, a pool or the like, each refusing in its own way
            return {}
        if isinstance(recipe, str):
            return {"name": recipe}
        arguments, state, items, pairs = (*recipe[1:], None, None, None)[:4]
        fields = state if type(state) is dict else {"state": state}
        extras = {"arguments": arguments, "items": list(items or pairs or ())}
        return self._fields(fields) | {"made from": _digest(self(extras))}

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {str(k): self(v) for k, v in fields.items() if k not in _NO_EFFECT_ON_RESULTS}


class _Fitted(_Describer):
    """Describes estimators by all they hold, and not by their parameters alone."""

    def _object(self, value: Any) -> Any:
        return _digest([type(value).__name__, sorted(self._state(value).items())])


def _defines(variable: Variable) -> bool:
    """Say whether a variable helps to define its function, as a counter or a log does not."""
    value = variable.value
    if variable.is_assigned:
        return False
    is_constant = type(value) in _SIMPLE or type(value) is tuple
    return is_part(value) or is_data(value) or (is_constant and not isinstance(variable.home, dict))
