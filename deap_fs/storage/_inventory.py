"""Finding and naming everything behind a toolbox's aliases that a run may change."""

import re
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from enum import Enum, auto
from functools import cached_property, partial
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap import base, creator

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._descriptions import aliases, has_settings, is_component, is_data
from deap_fs.storage._variables import Variable, is_library, is_third_party, is_users, variables

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes}
    | {kind for kind in np.sctypeDict.values() if kind not in (np.object_, np.void)}
)
_CONSTANTS = (ModuleType, Enum, Number, PurePath, range, slice, np.dtype)
_BUILTINS = (
    *(object, bool, int, float, str, tuple, list, dict, set, array, np.ndarray),
    *(deque, Counter, OrderedDict, defaultdict, *shapes.GENERATORS),
)
# Watching costs a copy, and a comparison at every write. Longer containers in the objective's
# variables are passed over. This does not limit what is stored.
_MOST_WATCHED = 10_000


class Role(Enum):
    """What an object is to a run, which decides how a checkpoint treats it."""

    OWN = auto()  # the declared state of a search or a problem: always stored
    OPERATOR = auto()  # held by an operator or a strategy: stored, so it must be plain data
    SETTING = auto()  # in a variable of an operator: stored as far as it is plain data
    OBJECTIVE = auto()  # held by the objective: stored as far as it is plain data
    WATCHED = auto()  # in a variable of the objective, such as a count of calls: never stored


def unstorable(where: str, value: Any) -> TypeError:
    """Return the error for a value that is not plain data."""
    return TypeError(
        f"A checkpoint holds plain data only, but {where} is of type {type(value).__name__}. Keep "
        "numbers, text, arrays, lists, tuples, sets, dicts or random generators there, or run "
        "without checkpoint."
    )


class Inventory:
    """The objects behind a toolbox before a run, each named by the way that leads to it.

    For example, ``toolbox.mutate.func:RATES`` is the value of the variable ``RATES`` in the
    function registered as ``mutate``, and ``toolbox.mutate.func:RATES=`` is the variable itself.
    The same call finds the same names in another process, so a file can refer to objects by name.

    Attributes
    ----------
    objects : dict
        All that were found, by name: also functions and data, which are never stored.
    names : dict
        From an object's id to the name by which a file refers to it.
    roles : dict
        From the name of each object that may change to its `Role`.
    shared : set
        The names of the operators' objects that the objective can reach too.
    classes : dict
        By stored name, the only classes of which a file can make instances.
    """

    def __init__(self, toolbox: Any) -> None:
        # The loop gives this comparison to archives of arrays.
        self.objects: dict[str, Any] = shapes.GLOBAL_STREAMS | {"array_equal": np.array_equal}
        self.names = {id(value): name for name, value in self.objects.items()}
        self.roles: dict[str, Role] = {}
        self.shared: set[str] = set()
        self.classes: dict[str, type] = {}
        self._first_names = dict(self.names)
        self._synonyms: dict[str, str] = {}
        self._to_watch: list[tuple[str, Any]] = []
        for kind in _BUILTINS:
            self._visit(kind.__name__, kind, Role.OPERATOR)
        for kind in vars(creator).values():
            if isinstance(kind, creator.MetaCreator):
                self.admit(kind)
        self._visit("toolbox", toolbox, Role.OPERATOR)
        while self._to_watch:  # last, so that what is also reached another way is stored
            self._visit(*self._to_watch.pop(0), Role.WATCHED)

    @cached_property
    def problems(self) -> list[Any]:
        """The objects that keep a cache of objective values."""
        return [each for each in self.objects.values() if hasattr(type(each), "checkpoint_forget")]

    def admit(self, kind: type) -> None:
        """Let a file hold instances of a class."""
        self.classes[shapes.class_name(kind)] = kind

    def find(self, name: str) -> str:
        """Return our name for an object that a file may have reached by another way."""
        found = ""
        for step in re.split(r"(?=[.:(\[])", name):
            found = self._synonyms.get(found + step, found + step)
        return name if name in self.objects else found

    def _visit(self, name: str, value: Any, role: Role, in_individual: bool = False) -> None:
        if type(value) in ATOMS:
            return
        if known := self._first_names.get(id(value)):
            if name not in self.objects:
                self._synonyms.setdefault(name, known)
            if role in (Role.OBJECTIVE, Role.WATCHED) and known.startswith("toolbox"):
                self.shared.add(known)
            return
        if type(value) in (tuple, frozenset):
            self._visit_items(name, value, role, in_individual)
            return
        while name in self.objects:
            name += "'"
        self.objects[name] = value
        self.names[id(value)] = self._first_names[id(value)] = name
        if isinstance(value, type):
            self.admit(value)
        elif has_settings(value):
            self._visit_own(name, value)
        elif isinstance(value, base.Toolbox):
            # The objective comes last, so that what it shares with an operator must be plain.
            for alias in sorted(aliases(value), key=lambda alias: (alias == "evaluate", alias)):
                is_objective = alias == "evaluate" and role is Role.OPERATOR
                inner = Role.OBJECTIVE if is_objective else role
                self._visit(f"{name}.{alias}", getattr(value, alias), inner)
        elif isinstance(value, partial):
            self._visit(f"{name}.func", value.func, role)
            for key, item in [*enumerate(value.args), *sorted(value.keywords.items())]:
                if role is Role.OBJECTIVE and isinstance(item, shapes.CONTAINERS):
                    self._to_watch.append((f"{name}({key})", item))
                else:
                    self._visit(f"{name}({key})", item, role)
        elif isinstance(value, MethodType | BuiltinMethodType):
            self._visit(f"{name}.__self__", value.__self__, role)
            self._visit(f"{name}.__func__", getattr(value, "__func__", None), role)
        elif isinstance(value, FunctionType):
            self._visit_function(name, value, role)
        elif isinstance(value, tuple):
            self._visit_items(name, value, role, in_individual)
        elif role is Role.WATCHED and not _is_worth_watching(value):
            if hasattr(type(value), "get_params") or "sklearn.metrics" in type(value).__module__:
                # A scorer or a Pipeline may hold the user's functions and estimators.
                self._visit_items(name, list(getattr(value, "__dict__", {}).values()), role)
        elif shapes.is_transparent(value):
            self._visit_mutable(name, value, role, in_individual)
        elif role is Role.OPERATOR and not _is_constant(value):
            raise unstorable(name, value)

    def _visit_items(self, name: str, items: Any, role: Role, in_individual: bool = False) -> None:
        if not ATOMS.issuperset(map(type, items)):
            for position, item in enumerate(items):
                self._visit(f"{name}[{position}]", item, role, in_individual)

    def _visit_own(self, name: str, value: Any) -> None:
        if hasattr(type(value), "checkpoint_state"):
            self.roles[name] = Role.OWN
            for attribute, item in shapes.attributes(value).items():
                self._visit(f"{name}.{attribute}", item, Role.OWN)
        for key, item in value.checkpoint_settings().items():
            if callable(item) or hasattr(type(item), "get_params"):
                self._to_watch.append((f"{name}.{key}", item))

    def _visit_mutable(self, name: str, value: Any, role: Role, in_individual: bool) -> None:
        self.admit(type(value))
        attributes = shapes.attributes(value)
        in_individual = isinstance(attributes.get("fitness"), base.Fitness) or (
            in_individual and isinstance(value, (*shapes.CONTAINERS, base.Fitness))
        )
        if in_individual:  # the first population may differ between calls, so it is stored whole
            del self.names[id(value)]
        elif not isinstance(value, np.ndarray) or value.flags.writeable:
            self.roles[name] = role
        if isinstance(value, dict):
            self._visit_items(name, shapes.content(value), role, in_individual)
        elif isinstance(value, list | deque | set):
            self._visit_items(name, value, role, in_individual)
        for attribute, item in attributes.items():
            self._visit(f"{name}.{attribute}", item, role, in_individual)
        for kind in type(value).__mro__ if type(value) not in _BUILTINS else ():
            members = vars(kind).values()
            methods = [each for each in members if type(each) is FunctionType and is_users(each)]
            for method in methods:  # a method may draw from a generator in a global
                self._visit(f"{name}.{method.__name__}", method, role)
            if methods and role in (Role.OBJECTIVE, Role.WATCHED):
                self._visit_variables(name, _own_variables(kind), role)

    def _visit_function(self, name: str, function: FunctionType, role: Role) -> None:
        if role is Role.WATCHED and is_third_party(function.__module__):
            return
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._visit_items(f"{name}.defaults", list(filter(is_component, defaults)), role)
        if role in (Role.OBJECTIVE, Role.WATCHED):
            self._to_watch.append((f"{name}.all_defaults", tuple(defaults)))
        self._visit_variables(name, _own_variables(function) | variables(function), role)

    def _visit_variables(self, name: str, found: dict[str, Variable], role: Role) -> None:
        for key, variable in found.items():
            where, value = f"{name}:{key}", variable.value
            self.objects[f"{where}="] = variable
            is_watched = role in (Role.OBJECTIVE, Role.WATCHED)
            if is_component(value):
                self._visit(where, value, role)
            elif type(value) in ATOMS or isinstance(value, tuple) or shapes.is_transparent(value):
                if is_watched:
                    self._to_watch.append((where, value))
                else:
                    self._visit(where, value, Role.SETTING)
            else:
                continue  # a module, a file, a frame or the like
            is_watched = is_watched and not isinstance(value, shapes.GENERATORS)
            self.roles[f"{where}="] = Role.WATCHED if is_watched else role


def _own_variables(owner: Any) -> dict[str, Variable]:
    """Return the attributes of a function or a class that may hold data."""
    return {
        f"{owner.__name__}.{key}": Variable(owner, key)
        for key, value in vars(owner).items()
        if not key.startswith("__") and not hasattr(value, "__get__")
    }


def _is_worth_watching(value: Any) -> bool:
    """Say whether an object in the objective's variables is one whose changes can be undone."""
    if isinstance(value, shapes.CONTAINERS):
        size = value.size if isinstance(value, np.ndarray) else len(value)
        return size <= _MOST_WATCHED
    is_known = isinstance(value, shapes.GENERATORS) or not is_third_party(type(value).__module__)
    return is_known and shapes.is_transparent(value)


def _is_constant(value: Any) -> bool:
    is_routine = callable(value) and is_library(type(value).__module__)
    is_table = is_data(value) and not isinstance(value, np.ndarray)
    return is_routine or is_table or isinstance(value, _CONSTANTS)
