"""Finding everything behind a toolbox's aliases that a run may change."""

import random
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from enum import Enum
from functools import partial, singledispatch
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap import base, creator

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._descriptions import (
    GENERATORS,
    GLOBAL_STREAMS,
    aliases,
    has_essentials,
    is_data,
    is_part,
)
from deap_fs.storage._functions import is_library, is_users, variables

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes}
    | {kind for kind in np.sctypeDict.values() if kind not in (np.object_, np.void)}
)
_CONSTANTS = (ModuleType, Enum, Number, PurePath, range, slice, np.dtype)
_BUILTINS = (
    *(object, bool, int, float, str, tuple, list, dict, set, array, np.ndarray),
    *(deque, Counter, OrderedDict, defaultdict),
    *(random.Random, np.random.Generator, np.random.RandomState),
)
_MOST_STATE = 10_000  # items; a longer collection behind the objective is its data


@singledispatch
def progress(value: Any) -> Any:
    """Return an object whose ``value`` gets and sets what a run changes in a registered class."""
    return None


def unstorable(where: str, value: Any) -> TypeError:
    """Return the error for a value that is not plain data."""
    return TypeError(
        f"A checkpoint holds plain data only, but {where} is of type {type(value).__name__}. Keep "
        "numbers, text, arrays, lists, tuples, sets, dicts or random generators there, or run "
        "without checkpoint."
    )


class Inventory:
    """The objects behind a toolbox before a run, each named by the way that leads to it.

    The same call finds the same names in another process, so a file can refer to objects by name.

    Attributes
    ----------
    objects : dict
        By name, all that were found: also functions and data, which are never stored.
    mutable : dict
        The names of those to store and to restore in place. Each maps to whether all of it must
        be plain. An objective may hold anything, such as a model or a connection.
    variables : dict
        By name, the objects that hold a ``value`` to store.
    classes : dict
        By stored name, the only classes of which a file can make instances.
    """

    def __init__(self, toolbox: Any) -> None:
        self.objects: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        self.mutable: dict[str, bool] = {}
        self.variables: dict[str, Any] = {}
        self.classes: dict[str, type] = {}
        # The loop gives archives of arrays this comparison.
        for name, value in (GLOBAL_STREAMS | {"array_equal": np.array_equal}).items():
            self._add(name, value)
        for kind in _BUILTINS:
            self._visit(kind.__name__, kind, strict=True)
        for kind in vars(creator).values():
            if isinstance(kind, creator.MetaCreator):
                self.admit(kind)
        self._visit("toolbox", toolbox, strict=True)

    def admit(self, kind: type) -> None:
        """Let a file hold instances of a class."""
        self.classes[shapes.class_name(kind)] = kind

    def _add(self, name: str, value: Any) -> None:
        self.objects[name], self.names[id(value)] = value, name

    def _visit(self, name: str, value: Any, strict: bool) -> None:
        if type(value) in ATOMS or id(value) in self.names:
            return
        if type(value) in (tuple, frozenset):
            self._visit_items(name, value, strict)
            return
        while name in self.objects:
            name += "'"
        self._add(name, value)
        if isinstance(value, type):
            self.admit(value)
        elif has_essentials(value):
            if (variable := progress(value)) is not None:
                self.variables[name] = variable
        elif isinstance(value, base.Toolbox):
            # The objective comes last, so that what it shares with an operator is checked.
            for alias, item in sorted(
                aliases(value).items(), key=lambda x: (x[0] == "evaluate", x[0])
            ):
                self._visit(f"{name}.{alias}", item, strict and alias != "evaluate")
        elif isinstance(value, partial):
            self._visit(f"{name}.func", value.func, strict)
            for key, item in [*enumerate(value.args), *sorted(value.keywords.items())]:
                if strict or not isinstance(item, shapes.CONTAINERS):
                    self._visit(f"{name}({key})", item, strict)
        elif isinstance(value, MethodType | BuiltinMethodType):
            self._visit(f"{name}.__self__", value.__self__, strict)
            self._visit(f"{name}.__func__", getattr(value, "__func__", None), strict)
        elif isinstance(value, FunctionType):
            self._visit_function(name, value, strict)
        elif isinstance(value, tuple):
            self._visit_items(name, value, strict)
        elif shapes.is_transparent(value):
            if strict or _size(value) <= _MOST_STATE:
                self._visit_mutable(name, value, strict)
        elif strict and not _is_constant(value):
            raise unstorable(name, value)

    def _visit_items(self, name: str, items: Any, strict: bool) -> None:
        if not ATOMS.issuperset(map(type, items)):
            for position, item in enumerate(items):
                self._visit(f"{name}[{position}]", item, strict)

    def _visit_mutable(self, name: str, value: Any, strict: bool) -> None:
        self.mutable[name] = strict
        self.admit(type(value))
        if isinstance(value, dict):
            self._visit_items(name, shapes.content(value), strict)
        elif isinstance(value, list | deque | set):
            self._visit_items(name, value, strict)
        for attribute, item in shapes.attributes(value).items():
            self._visit(f"{name}.{attribute}", item, strict)
        for kind in type(value).__mro__:  # a method may draw from a generator in a global
            for method in vars(kind).values():
                if isinstance(method, FunctionType) and is_users(method):
                    self._visit(f"{name}.{method.__name__}", method, strict)

    def _visit_function(self, name: str, function: FunctionType, strict: bool) -> None:
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._visit_items(f"{name}.defaults", list(filter(is_part, defaults)), strict)
        for variable in variables(function):
            where, value = f"{name}:{variable.name}", variable.value
            if variable.is_assigned and (strict or isinstance(value, GENERATORS)):
                self.variables[where] = variable
            if is_part(value):
                self._visit(where, value, strict)
            elif strict and shapes.is_transparent(value):
                self._visit(where, value, strict=False)


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.size
    return len(value) if isinstance(value, shapes.CONTAINERS) else 0


def _is_constant(value: Any) -> bool:
    is_routine = callable(value) and is_library(type(value).__module__)
    is_table = is_data(value) and not isinstance(value, np.ndarray)
    return is_routine or is_table or isinstance(value, _CONSTANTS)
