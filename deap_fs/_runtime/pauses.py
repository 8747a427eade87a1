"""The points at which a long evaluation can be stopped, or its results so far stored.

Engines call `pause` before each fit and between calls into a kernel. It does nothing unless the
code that asked for the evaluation has put a `Watch` around it. Ctrl-C needs no watch, as Python
raises it as soon as a kernel returns.
"""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

import numpy as np


class _OutOfTime(BaseException):
    """Leaves the block of a watch. It is no Exception, so that it can't pass for a failed fit."""


@dataclass(eq=False)
class Watch:
    """A context manager whose block is left at the first pause after some seconds.

    Attributes
    ----------
    seconds : float
        They count from when the watch is made.
    overtime : callable
        Returns how many more seconds the block may take for now.
    on_pause : callable
        Called at each pause that does not end the block.
    has_stopped : bool
        Whether the block was left early.
    """

    seconds: float = math.inf
    overtime: Callable[[], float] = lambda: 0.0
    on_pause: Callable[[], None] = lambda: None
    has_stopped: bool = False

    def __post_init__(self) -> None:
        self._deadline = time.perf_counter() + self.seconds

    def __enter__(self) -> Self:
        self._token = _watches.set((*_watches.get(), self))
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        _watches.reset(self._token)
        self.has_stopped = isinstance(error, _OutOfTime) and error.args[0] is self
        return self.has_stopped

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.perf_counter()

    def check(self) -> None:
        """Leave the block if its time is up. Unlike `pause`, this works in the block's threads."""
        if (left := self.seconds_left) <= 0 and left + self.overtime() <= 0:
            raise _OutOfTime(self)


# Each thread has its own, and an estimator that runs a search itself adds to them.
_watches: ContextVar[tuple[Watch, ...]] = ContextVar("watches", default=())


def pause(can_stop: bool = True) -> None:
    """Let the watches act. Call it before a piece of work, once earlier results are handed on."""
    for watch in _watches.get():
        if can_stop:
            watch.check()
        watch.on_pause()


def seconds_left() -> tuple[float, float]:
    """Return the time until the first deadline, without and with overtime."""
    watches = [watch for watch in _watches.get() if watch.seconds < math.inf]
    return (
        min((watch.seconds_left for watch in watches), default=math.inf),
        min((watch.seconds_left + watch.overtime() for watch in watches), default=math.inf),
    )


@contextmanager
def repeatable() -> Iterator[None]:
    """If the block is stopped, take back its draws from the global random streams.

    An unseeded model then gets the same numbers when a resumed run fits it again.
    """
    states = (random.getstate(), np.random.get_state(legacy=False)) if _watches.get() else None
    try:
        yield
    except (_OutOfTime, KeyboardInterrupt):
        if states:
            random.setstate(states[0])
            np.random.set_state(states[1])
        raise
