"""The global and enclosed variables that a function may use."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

_DEPENDENCIES = {"joblib", "moocore", "numba", "numpy", "pandas", "scipy", "sklearn"}


def is_library(module: str) -> bool:
    """Say whether a module belongs to Python or to a numerical library."""
    package = module.partition(".")[0]
    return package in _DEPENDENCIES or package in sys.stdlib_module_names


def is_third_party(module: str) -> bool:
    """Say whether a module belongs to an installed package, other than DEAP and this one."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return "-packages" in file and module.partition(".")[0] not in ("deap", "deap_fs")


def is_users(function: FunctionType) -> bool:
    """Say whether a function is the user's own, which its name alone does not identify."""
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
    for name in _names(function.__code__) if is_users(function) else ():
        found.setdefault(name, Variable(function.__globals__, name))
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # an inner function or a comprehension
            yield from _names(constant)
