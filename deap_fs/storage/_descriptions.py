"""Descriptions: short plain values that tell whether two calls were given the same things.

A class of this library says what identifies it by a method ``checkpoint_settings()``, which
returns a dict. Any other object is described by its parameters, its content or its attributes.
"""

import hashlib
import inspect
import random
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap import base, gp

from deap_fs.storage._shapes import GENERATORS, GLOBAL_STREAMS
from deap_fs.storage._variables import is_users, users_methods, variables

# The attribute in which a toolbox remembers how it looked before its first checkpointed run.
ORIGIN = "_checkpoint_origin"
_LONGEST = 64  # a collection of more items is replaced by its digest, to keep the file small
_SIMPLE = {type(None), bool, int, float, str, bytes}
_NO_EFFECT_ON_RESULTS = ("_left_open", "n_jobs", "verbose")
# NumPy seeds an unseeded generator with 128 random bits, and has no other way to tell it from a
# seeded one. Such a seed is shorter than this once in four billion times.
_LONGEST_CHOSEN_SEED = 96


def describe(value: Any, *, with_state: bool = True) -> Any:
    """Return plain values that identify data, an estimator, a splitter, a scorer or a function.

    A description is the same in every process, and does not depend on any ``n_jobs``. Large
    objects become digests of their whole content. Nothing is consumed, so an iterator is known by
    its type alone.

    Parameters
    ----------
    value : object
    with_state : bool, default True
        False leaves out what using a value may change, such as the state of a generator and the
        variables of a function.

    Returns
    -------
    None, number, str, bytes, list or dict

    Examples
    --------
    >>> describe({"sizes": (1, 2.5), "model": dict})
    {'sizes': [1, 2.5], 'model': 'dict'}
    >>> describe(np.eye(2)) == describe(np.eye(2)[::-1])
    False
    """
    return (Describer if with_state else _StatelessDescriber)()(value)


def holds_users_function(value: Any) -> bool:
    """Say whether a value holds a function of the user's, whose code its description omits."""
    return "'defaults': [" in repr(describe(value))


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the default of each parameter that has one."""
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def has_settings(value: Any) -> bool:
    """Say whether an object has the method ``checkpoint_settings``."""
    return hasattr(type(value), "checkpoint_settings")


def is_data(value: Any) -> bool:
    """Say whether a value is an array, a frame or a sparse matrix."""
    return hasattr(type(value), "__array__") or hasattr(type(value), "tocsr")


def is_component(value: Any) -> bool:
    """Say whether a value is a function, class, generator, toolbox, strategy or objective."""
    routines = (FunctionType, MethodType, BuiltinMethodType, partial, type)
    return (
        isinstance(value, (*routines, *GENERATORS, base.Toolbox, gp.PrimitiveSetTyped))
        or any(hasattr(type(value), name) for name in ("generate", "evaluate_batch"))
        or has_settings(value)
    )


def aliases(toolbox: Any) -> dict[str, Any]:
    """Return a toolbox's aliases except ``map``, which only says where the work is done."""
    return {name: alias for name, alias in vars(toolbox).items() if name not in ("map", ORIGIN)}


def digest(content: Any) -> str:
    """Return a short hash of bytes, of an array or of plain values."""
    raw = content if isinstance(content, bytes | np.ndarray) else ascii(content).encode()
    return hashlib.sha256(raw).hexdigest()[:24]  # type: ignore[arg-type]


class Describer:
    """Describes values, and collects the functions and estimator classes among them.

    With ``as_fitted``, estimators are described by all they hold, and not by their parameters.

    Attributes
    ----------
    functions : set
        The functions, and the methods of the user's classes.
    models : set
        The classes of the estimators, and of scikit-learn's other objects.
    seen : dict
        By its id, each object with its description. Holding it keeps the id from being reused.
    """

    def __init__(self, as_fitted: bool = False) -> None:
        self._as_fitted = as_fitted
        self.functions: set[FunctionType] = set()
        self.models: set[type] = set()
        self.seen: dict[int, tuple[Any, Any]] = {}

    def each(self, values: dict[str, Any]) -> dict[str, Any]:
        """Describe each value separately, so that objects shared with another don't affect it."""
        described = {}
        for name, value in values.items():
            described[name] = self(value)
            self.seen.clear()
        return described

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and type(value.item()) in _SIMPLE:
            value = value.item()
        if type(value) in _SIMPLE:
            return "nan" if value != value else value
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            self.seen[id(value)] = value, self._compound(value)
        return self.seen[id(value)][1]

    def defaults(self) -> dict[str, dict[str, Any]]:
        """Return the description of the defaults of each of the `models`, by its name."""
        found = {}
        for kind in self.models:
            with suppress(ValueError):  # a compiled class may have no signature
                found[kind.__name__] = Describer().each(defaults_of(kind))
        return found

    def _compound(self, value: Any) -> Any:
        if isinstance(value, type | ModuleType):
            return value.__name__
        if has_settings(value):
            return self(value.checkpoint_settings())
        if isinstance(value, Mapping):
            named = {k if type(k) is str else ascii(self(k)): self(v) for k, v in value.items()}
            return named if len(named) <= _LONGEST else digest(sorted(named.items()))
        if isinstance(value, list | tuple | set | frozenset):
            items = list(map(self, value))
            if isinstance(value, set | frozenset):
                items.sort(key=ascii)
            return items if len(items) <= _LONGEST else digest(items)
        if isinstance(value, GENERATORS):
            return self._generator(value)
        if is_data(value):
            return self._data(value)
        if isinstance(value, base.Toolbox):
            return self(aliases(value))
        if isinstance(value, Enum):
            return str(value)
        return self._callable(value) if callable(value) else self._object(value)

    def _generator(self, generator: Any) -> Any:
        for name, stream in GLOBAL_STREAMS.items():
            if generator is stream:
                return name
        if isinstance(generator, np.random.Generator):
            seeds: Any = generator.bit_generator.seed_seq
            seed = getattr(seeds, "entropy", None)
            if isinstance(seed, int) and seed.bit_length() > _LONGEST_CHOSEN_SEED:
                return {"seed": None}
            return {"seed": self([seed, getattr(seeds, "spawn_key", 0)])}
        if isinstance(generator, random.SystemRandom):
            return "SystemRandom"
        return {"seed": digest(self(generator.__getstate__()))}

    def _data(self, data: Any) -> Any:
        if hasattr(data, "tocsr"):
            rows = data.tocsr(copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
            positions = [part.astype(np.int64) for part in (rows.indices, rows.indptr)]
            return digest(self([rows.shape, rows.data, *positions]))
        if type(data).__module__.startswith(("polars.", "pyarrow.")) and hasattr(data, "columns"):
            return self._other_frame(data)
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
        if array.dtype.kind in "biufc" and array.dtype.char not in "gG":  # long doubles are padded
            content: Any = np.ascontiguousarray(array)
        else:
            content = array.ravel().tolist()
            if not set(map(type, content)) <= _SIMPLE:
                content = list(map(self, content))
        return f"{digest(content)} {array.dtype.name} {array.shape}"

    def _other_frame(self, data: Any) -> Any:
        """Describe a polars frame or an Arrow table."""
        import narwhals

        frame = narwhals.from_native(data, eager_only=True)
        # One array for all columns would round large integers, and confuse null with NaN.
        columns = [
            [str(each.dtype), each.is_null().to_numpy(), each.drop_nulls().to_numpy()]
            for each in frame.iter_columns()
        ]
        return {"columns": self(frame.columns), "by column": digest(Describer()(columns))}

    def _function(self, function: FunctionType) -> Any:
        used = {}
        self.functions.add(function)
        for name, variable in variables(function).items():
            value = variable.value
            # A global number or text is too often unrelated to the run, as a limit or a path is.
            is_constant = type(value) in (*_SIMPLE, tuple) or isinstance(value, np.generic)
            is_enclosed = not isinstance(variable.home, dict)
            if is_enclosed if is_constant else (is_component(value) or is_data(value)):
                used[name] = self(value)
        if is_users(function):
            used |= self._own_parts(function)
        return {"name": function.__name__, **used} if used else function.__name__

    def _own_parts(self, function: FunctionType) -> dict[str, Any]:
        """Leave out the code: most edits are harmless, and scoring again finds the others."""
        return {"defaults": self([function.__defaults__, function.__kwdefaults__])}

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
            return self._function(value)
        if hasattr(value, "__wrapped__"):  # a cached or a compiled function
            return self(value.__wrapped__)
        if isinstance(value, np.ufunc):
            return value.__name__
        return self._object(value)

    def _object(self, value: Any) -> Any:
        if self._as_fitted:
            return digest([type(value).__name__, sorted(self._state(value).items())])
        kind = {"class": type(value).__name__}
        self.functions.update(users_methods(type(value)))
        is_estimator = hasattr(type(value), "get_params")
        if is_estimator or type(value).__module__.startswith("sklearn."):
            self.models.add(type(value))
        if is_estimator:
            parameters = value.get_params(deep=False)
            if kind["class"] == "FrozenEstimator":  # the one estimator that keeps its fit
                parameters = {"fit": type(self)(as_fitted=True)(parameters["estimator"])}
            return kind | self._fields(parameters)
        return kind | self._state(value)

    def _state(self, value: Any) -> dict[str, Any]:
        try:
            recipe = value.__reduce_ex__(4)  # what copy.copy would take
        except Exception:  # Locks, files and pools each raise an error of their own.
            return {}
        if isinstance(recipe, str):
            return {"name": recipe}
        arguments, state, items, pairs = (*recipe[1:], None, None, None)[:4]
        fields = state if type(state) is dict else {"state": state}
        extras = {"arguments": arguments, "items": list(items or pairs or ())}
        return self._fields(fields) | {"made from": digest(self(extras))}

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {str(k): self(v) for k, v in fields.items() if k not in _NO_EFFECT_ON_RESULTS}


class _StatelessDescriber(Describer):
    """Describes estimators by their parameters, and other objects as they print."""

    def _generator(self, generator: Any) -> Any:
        return type(generator).__name__

    def _function(self, function: FunctionType) -> Any:
        return function.__qualname__

    def _state(self, value: Any) -> dict[str, Any]:
        return {"text": re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))}
