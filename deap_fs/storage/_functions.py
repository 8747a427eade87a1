"""What a function uses besides its arguments."""

import dis
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType
from typing import Any

_DEPENDENCIES = {"joblib", "moocore", "numba", "numpy", "pandas", "scipy", "sklearn"}


def is_library(module: str) -> bool:
    """Say whether a module is Python's or a numerical library's, so its objects are sealed."""
    package = module.partition(".")[0]
    return package in _DEPENDENCIES or package in sys.stdlib_module_names


def is_users(function: FunctionType) -> bool:
    """Say whether a function is the user's own, which its name alone does not identify."""
    module = function.__globals__.get("__name__", "")
    return not is_library(module) and module.partition(".")[0] not in ("deap", "deap_fs")


@dataclass
class Variable:
    """A global or an enclosed variable of a function."""

    name: str
    home: dict[str, Any] | CellType
    is_assigned: bool

    @property
    def value(self) -> Any:
        """The value, or None while the variable is unset."""
        if isinstance(self.home, dict):
            return self.home.get(self.name)
        try:
            return self.home.cell_contents
        except ValueError:
            return None

    @value.setter
    def value(self, value: Any) -> None:
        if isinstance(self.home, dict):
            self.home[self.name] = value
        else:
            self.home.cell_contents = value


def variables(function: FunctionType) -> list[Variable]:
    """Return the variables that a function encloses and, for a user's, the globals it names."""
    homes: dict[str, Any] = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    assigned = set()
    for step in _instructions(function.__code__) if is_users(function) else ():
        if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
            homes.setdefault(step.argval, function.__globals__)
        if step.opname in ("STORE_DEREF", "STORE_GLOBAL"):
            assigned.add(step.argval)
    return [Variable(name, home, name in assigned) for name, home in homes.items()]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
