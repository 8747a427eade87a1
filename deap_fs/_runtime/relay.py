"""Collecting one thread's warnings, and raising each kind of them once in a run.

Thousands of fits would otherwise repeat a warning thousands of times: scikit-learn resets Python's
own record of shown warnings in every fit, and a worker's warnings never reach the caller.

`warnings.catch_warnings` cannot do this, because it changes the filters of every thread. Instead,
one filter that matches only in a recording thread lets that thread's warnings through to a hook,
which collects them. The user's filters apply when they are raised again.
"""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

from deap_fs._runtime.state import snapshot

# Repeats of a warning differ in their numbers and column names, but seldom in their first words.
# Comparing fewer words would merge different warnings, and more would let repeats through.
_WORDS_OF_A_KIND = 8

# For each kind of warning, the first one raised, with its file name and line number.
Log = dict[tuple[str, ...], tuple[Any, str, int]]

# `catch_warnings` in any thread may replace `showwarning`, and put it back at the wrong moment. It
# leaves alone the hook that calls `showwarning`, so that hook is used. It has no type annotations.
_hooks: Any = warnings


class _ThreadState(threading.local):
    is_recording = False
    log: Any = None
    display: Any = None  # what would have shown a warning when the recording began


_thread = _ThreadState()


class _PerThread(type):
    # This is `lambda category: _thread.is_recording`. As it runs no Python code, no other thread
    # can shift the list of filters while Python is searching it.
    __subclasscheck__ = staticmethod(partial(getattr, _thread, "is_recording"))


class WhileRecording(Warning, metaclass=_PerThread):
    """A filter's category that matches every warning in a recording thread, and none in another."""


_FILTER = ("always", None, WhileRecording, None, 0)


def _filters() -> list[Any]:
    # From Python 3.14, each thread may have a list of its own.
    return _hooks._get_filters() if hasattr(warnings, "_get_filters") else _hooks.filters


def _remove_filter(filters: list[Any]) -> None:
    with suppress(ValueError):  # `resetwarnings` has removed it
        filters.remove(_FILTER)


class _Hook:
    """The first thread to enter installs the hook and the filter, and the last removes them."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._restore, self._threads = snapshot(), set[threading.Thread]()
                self._show, self._filters = _hooks._showwarnmsg, _filters()
                _hooks._showwarnmsg = self._record
                self._filters.insert(0, _FILTER)
            self._inside += 1
            self._threads.add(threading.current_thread())

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                _remove_filter(self._filters)
                _hooks._showwarnmsg = self._show
                # Beside a single background thread, a change is more likely the main program's.
                if len(self._threads) > 1 or threading.main_thread() in self._threads:
                    self._restore()

    def _record(self, raised: warnings.WarningMessage) -> None:
        # Code inside the block that records warnings for itself must still get them.
        if not _thread.is_recording or _hooks._showwarnmsg_impl is not _thread.display:
            return self._show(raised)
        words = re.findall(r"\b[A-Za-z]+\b", str(raised.message))[:_WORDS_OF_A_KIND]
        first = raised.message, raised.filename, raised.lineno
        _thread.log.setdefault((raised.category.__name__, *words), first)


_hook = _Hook()


@contextmanager
def recorded() -> Iterator[Log]:
    """Silence this thread's warnings, whatever the filters say, and yield a log of them.

    Other threads are not affected. When the last such block in the process ends, it also repairs
    the warning filters and BLAS limits, which concurrent scikit-learn fits can leave changed.
    """
    with _hook:
        filters, outer = _filters(), (_thread.is_recording, _thread.log, _thread.display)
        if is_overruled := filters[:1] != [_FILTER]:  # by a filter added since the hook
            filters.insert(0, _FILTER)
        try:
            _thread.is_recording, _thread.log, _thread.display = True, {}, _hooks._showwarnmsg_impl
            yield _thread.log
        finally:
            _thread.is_recording, _thread.log, _thread.display = outer
            if is_overruled:
                _remove_filter(filters)


class Relay:
    """Raises recorded warnings again, leaving out the kinds that it has raised before."""

    def __init__(self) -> None:
        self._seen: set[Any] = set()
        self._name = uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        # A pool's process gets a new copy of a problem with each chunk. The copies share one relay.
        return _relay_named, (self._name,)

    @contextmanager
    def once(self) -> Iterator[None]:
        """Record the block's warnings, and pass them on when it ends."""
        log: Log = {}
        try:
            with recorded() as log:
                yield
        finally:
            self.pass_on(log)

    def pass_on(self, log: Log) -> None:
        """Raise the new warnings as if from their origin, so that the user's filters apply."""
        for kind, (message, filename, lineno) in log.items():
            if kind not in self._seen:
                warnings.warn_explicit(message, type(message), filename, lineno, _module(filename))
                self._seen.add(kind)  # not reached under an "error" filter, which must raise again


def raise_if_fatal(error: Exception) -> None:
    """Raise a fit's error if it is a warning that the user's filters turn into an error.

    An estimator's own workers apply those filters themselves, so the warning comes back as a failed
    fit. The user asked for the run to stop, and not for that subset to rank last.
    """
    if any(action == "error" and isinstance(error, kind) for action, _, kind, *_ in _filters()):
        raise error


@lru_cache(maxsize=16)
def _relay_named(name: str) -> Relay:
    return Relay()


def _module(filename: str) -> str:
    """Return the name of the module with this file. Code that has none ran in a notebook."""
    for name, module in sys.modules.copy().items():
        if getattr(module, "__dict__", {}).get("__file__") == filename:
            return name
    return "__main__"
