"""Seeding the global random streams for one run."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from deap_fs._runtime.threads import single_threaded
from deap_fs.storage import undone

_turn = threading.RLock()


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the streams that DEAP's operators and unseeded models follow, and restore them after.

    All threads share these streams, so the threads of a process take turns.
    """
    is_worker = threading.current_thread() is not threading.main_thread()
    with _turn, undone(()), _reserved() if is_worker else nullcontext(), single_threaded():
        # These differ from the seed of a search, whose own generator would draw the same numbers.
        random.seed(seed + 2**32)
        np.random.seed([seed % 2**32, 1])
        yield


@contextmanager
def _reserved() -> Iterator[None]:
    """Let other threads that call the functions of ``random`` draw from a spare generator.

    Dask's own threads draw at any moment, as when they estimate the size of a message.
    """
    owner, spare = threading.get_ident(), random.Random()

    def call(own: Callable[..., Any], name: str, *args: Any, **options: Any) -> Any:
        return (own if threading.get_ident() == owner else getattr(spare, name))(*args, **options)

    functions = {name: getattr(random, name) for name in random.__all__ if hasattr(spare, name)}
    try:
        vars(random).update({name: partial(call, own, name) for name, own in functions.items()})
        yield
    finally:
        vars(random).update(functions)
