"""Threads for compiled kernels."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any

import joblib
import numba

from deap_fs._runtime.pauses import pause

# A shorter call into a kernel lets Ctrl-C act sooner, and spends more of its time on setting up.
_ROUND_SECONDS = 0.25
# The least work for which it pays to wake a thread.
_THREAD_SECONDS = 0.0005


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse an ``n_jobs`` that scikit-learn would refuse."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}.")


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads to use: by default, one for each core that this process may use."""
    cores = _cores(os.getpid())
    if n_jobs is None:
        return cores
    return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def threads_for(seconds: float, n_jobs: int | None) -> int:
    """Return how many threads are worth using on work that would take one thread this long."""
    return max(1, min(thread_count(n_jobs), int(seconds / _THREAD_SECONDS)))


def share_out(
    work: Callable[[int, int], None], n_items: int, n_threads: int, seconds: float = 0.0
) -> None:
    """Call ``work(start, stop)`` on consecutive ranges of the items, one range to a thread.

    ``seconds`` is a rough guess of the time that one thread would need for all the items. Long work
    is done in rounds with a pause between them, because a kernel can't be interrupted.

    Numba's own ``prange`` is not used, as its OpenMP threads make a later fork unsafe.
    """
    n_threads = max(1, min(n_threads, n_items))
    n_rounds = max(1, min(math.ceil(seconds / n_threads / _ROUND_SECONDS), n_items // n_threads))
    n_shares = n_rounds * n_threads
    ranges = list(pairwise(n_items * share // n_shares for share in range(n_shares + 1)))
    for start in range(0, n_shares, n_threads):
        if start:
            pause()
        _in_threads(work, *ranges[start : start + n_threads])


def _in_threads(
    work: Callable[[int, int], None], first: tuple[int, int], *others: tuple[int, int]
) -> None:
    futures = [_pool(os.getpid()).submit(work, *ends) for ends in others]
    work(*first)
    for ends, future in zip(others, futures):
        # Waiting for a range that no thread has started could deadlock when calls are nested.
        work(*ends) if future.cancel() else future.result()


# Both are cached by process, because a forked child has none of its parent's threads.
@cache
def _cores(pid: int) -> int:
    # joblib lowers Numba's setting in its workers, to their share of the machine.
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(pid), thread_name_prefix="deap_fs")
