"""Collecting warnings, and raising each kind of them once in a run.

Thousands of fits would otherwise repeat a warning thousands of times: scikit-learn resets Python's
own record of shown warnings in every fit, and a worker's warnings never reach the caller.

Unless Python's warnings are context-aware, `warnings.catch_warnings` acts on all threads, and if
two threads record at once, every later warning may be lost. So only the main thread records then.
In other threads a filter silences what must not be shown, and the rest is shown as it comes.
"""

import contextvars
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from typing import Any, Literal
from uuid import uuid4

from deap_fs._runtime.blas import blas_snapshot

# Repeats of a warning differ in their numbers and column names, but seldom in their first words.
# Comparing fewer words would merge different warnings, and more would let repeats through.
_WORDS_OF_A_KIND = 8
_IS_CONTEXT_AWARE = getattr(sys.flags, "context_aware_warnings", False)
_PROCESS = uuid4().hex

# For each kind of warning, the first one raised, with its file name and line number.
Log = dict[tuple[str, ...], tuple[Any, str, int]]
# What happens to all warnings of a thread. With None, the user's filters decide.
Action = Literal["always", "ignore"] | None
# A process, and the action of the thread that hands out work there.
Caller = tuple[str, Action]


class _ThreadState(threading.local):
    action: Action = None
    always = ignore = False

    def set(self, action: Action) -> None:
        self.action, self.always, self.ignore = action, action == "always", action == "ignore"


_thread = _ThreadState()


# The checks are `lambda category: _thread.always` and so on. As they run no Python code, no other
# thread can replace the list of filters while Python is searching it.
class _IfAlways(type):
    __subclasscheck__ = staticmethod(partial(getattr, _thread, "always"))


class _IfIgnore(type):
    __subclasscheck__ = staticmethod(partial(getattr, _thread, "ignore"))


class Recorded(Warning, metaclass=_IfAlways):
    """A filter's category that matches every warning in a recorded thread, and none in another."""


class Silenced(Warning, metaclass=_IfIgnore):
    """A filter's category that matches every warning in a silenced thread, and none in another."""


_CATEGORIES: dict[Any, type[Warning]] = {"always": Recorded, "ignore": Silenced}


class _Guard:
    """Restores the warning filters and the BLAS limits when the last overlapping block ends.

    Libraries change both for a moment and then put back what they found. When two threads do so at
    once, one finds the other's temporary value, and would make it permanent.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._restore_blas, self._threads = blas_snapshot(), set[threading.Thread]()
                # Another thread may be the last to leave, so the block has a context of its own.
                self._context, self._exits = contextvars.Context(), ExitStack()
                self._context.run(self._exits.enter_context, warnings.catch_warnings())
                self._lists: dict[int, Any] = {}
                for action in () if _IS_CONTEXT_AWARE else _CATEGORIES:
                    self.put_first(action)
            self._inside += 1
            self._threads.add(threading.current_thread())

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                # After a lone background thread, keep any change: the main thread likely made it.
                if len(self._threads) > 1 or threading.main_thread() in self._threads:
                    self._context.run(self._exits.close)
                    self._restore_blas()
                # One of these lists may be in use, or be brought back by another thread.
                for filters in self._lists.values():
                    for action, category in _CATEGORIES.items():
                        with suppress(ValueError):
                            filters.remove((action, None, category, None, 0))

    def put_first(self, action: Any) -> None:
        """Let the filter of an action precede all others, until the last block ends."""
        self._lists[id(warnings.filters)] = warnings.filters
        warnings.simplefilter(action, _CATEGORIES[action])


_guard = _Guard()


def _may_record() -> bool:
    return _IS_CONTEXT_AWARE or threading.current_thread() is threading.main_thread()


@contextmanager
def _handled(records: bool, otherwise: Action) -> Iterator[Log]:
    """Record the block's warnings in a log if ``records``, and else apply an action to them."""
    log: Log = {}
    caught: Any = ()
    catching: AbstractContextManager[Any] = nullcontext(())
    outer = _thread.action
    if records:
        catching = warnings.catch_warnings(record=True, action="always", category=Recorded)
    try:
        with _guard, catching as caught:
            if otherwise and not records:
                _guard.put_first(otherwise)
            _thread.set("always" if records else otherwise)
            yield log
    finally:
        _thread.set(outer)
        for each in caught:
            words = re.findall(r"\b[A-Za-z]+\b", str(each.message))[:_WORDS_OF_A_KIND]
            first = each.message, each.filename, each.lineno
            log.setdefault((each.category.__name__, *words), first)


def recorded() -> AbstractContextManager[Log]:
    """Silence this thread's warnings, whatever the filters say, and yield a log of them.

    The log is filled when the block ends. It stays empty in a thread that may not record.
    """
    return _handled(_may_record(), "ignore")


def caller() -> Caller:
    """Return what a worker needs to treat its warnings as this thread's."""
    return _PROCESS, _thread.action


def recorded_for(caller: Caller) -> AbstractContextManager[Log]:
    """Record a worker's warnings. A thread in the caller's process shows them directly."""
    process, action = caller
    return _handled(_may_record() or process != _PROCESS, action)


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
            with _handled(_may_record(), _thread.action) as log:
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

    Those filters apply in an estimator's own workers, and in a thread that may not record, so the
    warning comes back as a failed fit. The user asked for the run to stop, and not for that subset
    to rank last.
    """
    filters = list(warnings.filters)
    if any(action == "error" and isinstance(error, kind) for action, _, kind, *_ in filters):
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
