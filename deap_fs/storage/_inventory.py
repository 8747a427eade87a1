"""Finding and naming everything behind a toolbox's aliases that a run may change."""

import re
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from enum import Enum, auto
from functools import cached_property, partial
from itertools import islice
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap import base, creator, gp

from deap_fs.storage import _shapes as shapes
from deap_fs.storage._descriptions import aliases, has_settings, is_component, is_data
from deap_fs.storage._shapes import ATOMS
from deap_fs.storage._variables import (
    Variable,
    attribute_names,
    defaults,
    is_library,
    is_users,
    users_methods,
    variables,
)

_CONSTANTS = (ModuleType, Enum, Number, PurePath, range, slice, np.dtype)
_BUILTINS = (
    *(object, bool, int, float, str, tuple, list, dict, set, array, np.ndarray),
    *(deque, Counter, OrderedDict, defaultdict, *shapes.GENERATORS),
)


class Role(Enum):
    """Who holds an object, which decides when it is stored and whether it must be plain data."""

    STATE = auto()  # a generator, or what a search or a problem declares: always stored
    OPERATOR = auto()  # bound to an operator or in a strategy: stored once changed; must be plain
    VARIABLE = auto()  # in a variable of an operator: stored once changed, as far as it is plain
    OBJECTIVE = auto()  # an attribute of the objective: likewise


def unstorable(where: str, value: Any) -> TypeError:
    """Return the error for a value that is not plain data."""
    if isinstance(value, gp.Primitive | gp.Terminal):
        return TypeError(
            f"A checkpoint stores a tree by its primitive set, but found none for {where}. "
            "Bind the set to an alias, as in toolbox.register('compile', gp.compile, pset=pset)."
        )
    return TypeError(
        f"A checkpoint holds plain data only, but {where} is of type {type(value).__name__}. Keep "
        "numbers, text, arrays, lists, tuples, sets, dicts or random generators there, or run "
        "without checkpoint."
    )


class Inventory:
    """The objects behind a toolbox before a run, each named by its path from the toolbox.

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
    incidental : set
        The names that lead through a global which only shares its name with an attribute.
    classes : dict
        By stored name, the only classes of which a file can make instances.
    """

    def __init__(self, toolbox: Any) -> None:
        # An archive of arrays may refer to array_equal, and a tree's constants refer to repr.
        functions = {"array_equal": np.array_equal, "repr": repr}
        self.objects: dict[str, Any] = shapes.GLOBAL_STREAMS | functions
        self.names = {id(value): name for name, value in self.objects.items()}
        self.roles: dict[str, Role] = {}
        self.incidental: set[str] = set()
        self.classes: dict[str, type] = {}
        self._first_names = self.names | {id(toolbox): "toolbox"}
        self._synonyms: dict[str, str] = {}
        for kind in _BUILTINS:
            self._visit(kind.__name__, kind, Role.OPERATOR)
        for kind in vars(creator).values():
            if isinstance(kind, creator.MetaCreator):
                self.admit(kind)
        self._visit_aliases("toolbox", toolbox, Role.OPERATOR)

    @property
    def mutable(self) -> list[Any]:
        """The objects that a run may change."""
        return [self.objects[name] for name in self.roles]

    @cached_property
    def problems(self) -> list[Any]:
        """The objects that keep a cache of objective values."""
        return [each for each in self.mutable if hasattr(type(each), "checkpoint_forget")]

    def admit(self, kind: type) -> None:
        """Let a file hold instances of a class."""
        self.classes[shapes.class_name(kind)] = kind

    def find(self, name: str) -> str:
        """Return our name for an object that a file may have reached by another path."""
        found = ""
        for step in re.split(r"(?=[.:(\[])", name):
            found = self._synonyms.get(found + step, found + step)
        return name if name in self.objects else found

    def _visit(self, name: str, value: Any, role: Role, in_individual: bool = False) -> None:
        if type(value) in ATOMS:
            return
        if known := self._first_names.get(id(value)):
            # The toolbox is added only if an alias refers to it, which avoids a reference cycle.
            if known not in self.objects:
                self.objects[known], self.names[id(value)] = value, known
            if name not in self.objects:
                self._synonyms.setdefault(name, known)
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
            if hasattr(type(value), "checkpoint_state"):
                self.roles[name] = Role.STATE
                for attribute, item in shapes.attributes(value).items():
                    self._visit(f"{name}.{attribute}", item, Role.STATE)
        elif isinstance(value, base.Toolbox):
            self._visit_aliases(name, value, role)
        elif isinstance(value, partial):
            if isinstance(value.func, partial):  # A file may know the two as one merged partial.
                self._synonyms.setdefault(name, f"{name}.func")
            self._visit(f"{name}.func", value.func, role)
            for key, item in [*enumerate(value.args), *sorted(value.keywords.items())]:
                if role is not Role.OBJECTIVE or not isinstance(item, shapes.CONTAINERS):
                    self._visit(f"{name}({key})", item, role)
        elif isinstance(value, MethodType | BuiltinMethodType):
            self._visit(f"{name}.__self__", value.__self__, role)
            self._visit(f"{name}.__func__", getattr(value, "__func__", None), role)
        elif isinstance(value, FunctionType):
            self._visit_function(name, value, role)
        elif isinstance(value, tuple):
            self._visit_items(name, value, role, in_individual)
        elif shapes.is_transparent(value):
            self._visit_mutable(name, value, role, in_individual)
        elif role is Role.OPERATOR and not _is_constant(value):
            raise unstorable(name, value)

    def _visit_aliases(self, name: str, toolbox: Any, role: Role) -> None:
        # The objective comes last, so that what it shares with an operator must be plain.
        for alias in sorted(aliases(toolbox), key=lambda alias: (alias == "evaluate", alias)):
            is_objective = alias == "evaluate" and role is Role.OPERATOR
            inner = Role.OBJECTIVE if is_objective else role
            self._visit(f"{name}.{alias}", getattr(toolbox, alias), inner)

    def _visit_items(self, name: str, items: Any, role: Role, in_individual: bool = False) -> None:
        if not ATOMS.issuperset(map(type, items)):
            for position, item in enumerate(items):
                self._visit(f"{name}[{position}]", item, role, in_individual)

    def _visit_mutable(self, name: str, value: Any, role: Role, in_individual: bool) -> None:
        self.admit(type(value))
        attributes = shapes.attributes(value)
        in_individual = isinstance(attributes.get("fitness"), base.Fitness) or (
            in_individual and isinstance(value, (*shapes.CONTAINERS, base.Fitness))
        )
        if in_individual:  # the first population may differ between calls, so it is stored whole
            del self.names[id(value)]
        elif isinstance(value, shapes.GENERATORS):  # an unseeded one differs even if it is unused
            self.roles[name] = Role.STATE
        elif not isinstance(value, np.ndarray) or value.flags.writeable:
            self.roles[name] = role
        if isinstance(value, dict):
            self._visit_items(name, shapes.content(value), role, in_individual)
        elif isinstance(value, list | deque | set):
            self._visit_items(name, value, role, in_individual)
        for attribute, item in attributes.items():
            self._visit(f"{name}.{attribute}", item, role, in_individual)
        for method in users_methods(type(value)) if type(value) not in _BUILTINS else ():
            self._visit(f"{name}.{method.__name__}", method, role)  # it may use a global

    def _visit_function(self, name: str, function: FunctionType, role: Role) -> None:
        self._visit_items(f"{name}.defaults", list(filter(is_component, defaults(function))), role)
        own = [key for key, item in vars(function).items() if not callable(item)]
        found = {f"{function.__name__}.{key}": Variable(function, key) for key in own}
        unread = attribute_names(function) if is_users(function) else ()
        for key, variable in (found | variables(function)).items():
            where, value, n_known = f"{name}:{key}", variable.value, len(self.objects)
            # The other variables of the objective hold its data, or count its calls.
            may_change = role is not Role.OBJECTIVE or isinstance(value, shapes.GENERATORS)
            is_plain = type(value) in ATOMS or isinstance(value, tuple)
            if is_component(value):
                self._visit(where, value, role)
            elif may_change and (is_plain or shapes.is_transparent(value)):
                self._visit(where, value, Role.VARIABLE)
            else:
                continue  # a module, a file, a frame or the like
            if may_change:
                self.objects[f"{where}="], self.roles[f"{where}="] = variable, role
            if key in unread and not is_component(value):
                self.incidental.update(islice(reversed(self.objects), len(self.objects) - n_known))


def _is_constant(value: Any) -> bool:
    is_routine = callable(value) and is_library(type(value).__module__)
    is_table = is_data(value) and not isinstance(value, np.ndarray)
    return is_routine or is_table or isinstance(value, _CONSTANTS)
