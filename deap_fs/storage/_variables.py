"""The global and enclosed variables that a function may use."""

import dis
import sys
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

_DEPENDENCIES = {"joblib", "moocore", "numba", "numpy", "pandas", "scipy", "sklearn"}


def is_library(module: str) -> bool:
    """Say whether a module belongs to Python or to a numerical library."""
    package = module.partition(".")[0]
    return package in _DEPENDENCIES or package in sys.stdlib_module_names


def is_users(function: FunctionType) -> bool:
    """Say whether a function is the user's own, and not one of a library."""
    module = function.__globals__.get("__name__", "")
    return not is_library(module) and module.partition(".")[0] not in ("deap", "deap_fs")


@dataclass(frozen=True, eq=False)
class Variable:
    """A key of a dict of globals, or an attribute of a closure's cell, a function or a class."""

    home: Any
    key: str

    def get(self) -> dict[str, Any]:
        """Return ``{"value": ...}``, or an empty dict while the variable is unset."""
        try:
            is_global = isinstance(self.home, dict)
            return {"value": self.home[self.key] if is_global else getattr(self.home, self.key)}
        except (KeyError, AttributeError, ValueError):
            return {}

    @property
    def value(self) -> Any:
        """The value, or None while the variable is unset."""
        return self.get().get("value")

    def set(self, state: dict[str, Any]) -> None:
        """Bring back what `get` returned."""
        is_global = isinstance(self.home, dict)
        if state:
            (dict.__setitem__ if is_global else setattr)(self.home, self.key, state["value"])
        elif self.get():
            (dict.__delitem__ if is_global else delattr)(self.home, self.key)


def variables(function: FunctionType) -> dict[str, Variable]:
    """Return the variables that a function encloses and, for a user's, the globals it may use.

    Python lists the names of a function's globals together with those of the attributes that it
    reads, so some of the globals returned are unset, or have nothing to do with the function.
    """
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    found = {name: Variable(cell, "cell_contents") for name, cell in cells}
    found.pop("__classdict__", None)  # Python's own, for the annotations of a class
    for code in _codes(function.__code__) if is_users(function) else ():
        for name in code.co_names:
            found.setdefault(name, Variable(function.__globals__, name))
    return found


def attribute_names(function: FunctionType) -> set[str]:
    """Return those of a function's `variables` whose names it uses only for attributes."""
    steps = (step for code in _codes(function.__code__) for step in dis.get_instructions(code))
    used = {step.argval for step in steps if step.opname.endswith(("_GLOBAL", "_NAME"))}
    return variables(function).keys() - used - set(function.__code__.co_freevars)


def defaults(function: FunctionType) -> list[Any]:
    """Return the values of a function's defaults."""
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def users_methods(kind: type) -> list[FunctionType]:
    """Return the methods of a class that the user wrote, with those that it inherits."""
    members = (each for parent in kind.__mro__ for each in vars(parent).values())
    return [each for each in members if type(each) is FunctionType and is_users(each)]


class Scope:
    """The variables of some functions, with the values that they hold before a run.

    Attributes
    ----------
    mutable : list
        What a call of the functions may change: their variables and attributes, and the
        collections in their variables and defaults.
    """

    def __init__(self, functions: Collection[FunctionType]) -> None:
        found = [pair for each in functions for pair in variables(each).items()]
        self._first = [(name, variable, variable.value) for name, variable in found]
        own = list(filter(is_users, functions))
        held = [value for *_, value in self._first] + [v for each in own for v in defaults(each)]
        collections = [each for each in held if isinstance(each, list | dict | set | deque)]
        self.mutable = [*own, *(variable for _, variable in found), *collections]

    def assigned(self) -> set[str]:
        """Return the names of the variables that have been set since."""
        return {name for name, variable, first in self._first if variable.value is not first}

    def numbers(self) -> dict[str, float]:
        """Return the numbers that the variables held, by name."""
        return {name: first for name, _, first in self._first if type(first) in (bool, int, float)}


def _codes(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of its inner functions and comprehensions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
