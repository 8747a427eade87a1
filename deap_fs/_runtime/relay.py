"""Passing on each kind of warning once, from wherever it was raised."""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

from deap_fs._runtime.threads import Overlapping


class Raised(NamedTuple):
    """A warning that has not been shown yet."""

    message: Any
    filename: str
    lineno: int


_this_thread = threading.local()


@contextmanager
def _diverted() -> Iterator[None]:
    show = warnings.showwarning

    def record(message: Any, category: Any, filename: str, lineno: int, *rest: Any) -> None:
        log = getattr(_this_thread, "log", None)
        if log is None:
            show(message, category, filename, lineno, *rest)
        else:  # repeats differ in their numbers and column names, but seldom in how they begin
            kind = category.__name__, *re.findall(r"\b[A-Za-z]+\b", str(message))[:8]
            log.setdefault(kind, Raised(message, filename, lineno))

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record  # type: ignore[assignment]
        yield


_diversion = Overlapping(_diverted)


@contextmanager
def recorded() -> Iterator[dict[Any, Raised]]:
    """Hold back this thread's warnings, and collect the first of each kind."""
    outer = getattr(_this_thread, "log", None)
    _this_thread.log = {}
    try:
        with _diversion:
            yield _this_thread.log
    finally:
        _this_thread.log = outer


class Relay:
    """Remembers which kinds of warning the user has had."""

    def __init__(self) -> None:
        self.seen: set[Any] = set()
        self._name = uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        # A pool's process gets a new copy of a problem with each chunk; they share one memory.
        return _relay_named, (self._name,)

    @contextmanager
    def once(self) -> Iterator[None]:
        """Raise the block's new warnings when it ends, and drop the repeats."""
        log: dict[Any, Raised] = {}
        try:
            with recorded() as log:
                yield
        finally:
            self.pass_on(log)

    def pass_on(self, log: dict[Any, Raised]) -> None:
        """Raise the new warnings as if from their origin, so that the user's filters apply."""
        for kind, (message, filename, lineno) in log.items():
            if kind not in self.seen:
                self.seen.add(kind)
                warnings.warn_explicit(message, type(message), filename, lineno, _module(filename))


@lru_cache(maxsize=16)
def _relay_named(name: str) -> Relay:
    return Relay()


def _module(filename: str) -> str:
    for name, module in sys.modules.copy().items():
        if getattr(module, "__dict__", {}).get("__file__") == filename:
            return name
    return filename
