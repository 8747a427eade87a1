"""Seeding the global random streams for one run."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from deap_fs._runtime.thread_limits import single_threaded
from deap_fs.storage import undone

_turn = threading.RLock()


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the streams that DEAP's operators and unseeded models follow, and restore them after.

    All threads share these streams, so the runs in a process take turns.
    """
    with _turn, undone(()), single_threaded():
        # The seeds are offset, or the search's own generator would draw the same numbers.
        random.seed(seed + 2**32)
        np.random.seed([seed % 2**32, 1])
        yield
