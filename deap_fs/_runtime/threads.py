"""Threads for compiled kernels, which are safe to fork after, and limits on those of libraries."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, lru_cache
from itertools import pairwise
from numbers import Integral
from typing import Any

import joblib
import numba
from threadpoolctl import ThreadpoolController


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse an ``n_jobs`` that scikit-learn would."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}.")


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads to use: by default, every core that this process may have."""
    cores = _cores(os.getpid())
    if n_jobs is None:
        return cores
    return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def share_out(work: Callable[[int, int], None], n_items: int, n_threads: int) -> None:
    """Call ``work(start, stop)`` on consecutive ranges of the items, one range to a thread."""
    n_threads = max(1, min(n_threads, n_items))
    edges = [n_items * share // n_threads for share in range(n_threads + 1)]
    others = [_pool(os.getpid()).submit(work, *ends) for ends in pairwise(edges[1:])]
    work(edges[0], edges[1])
    for future in others:
        future.result()


# Both are remembered by process, because a forked child has none of its parent's threads.
@cache
def _cores(pid: int) -> int:
    # joblib lowers Numba's setting in its workers, to their share of the machine.
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(pid), thread_name_prefix="deap_fs")


class Overlapping:
    """A process-wide setting that the first thread to enter makes, and the last to leave undoes."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._undo = setting, ExitStack()
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._undo.enter_context(self._setting())
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


@lru_cache(maxsize=2)
def _libraries(api: str, n_modules: int) -> ThreadpoolController:
    # Finding them is slow, and only an import can load another.
    return ThreadpoolController().select(user_api=api)


_one_blas_thread = Overlapping(lambda: _libraries("blas", len(sys.modules)).limit(limits=1))


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep BLAS, whose limit is the process's, and OpenMP, whose is the thread's, to one thread."""
    with _one_blas_thread, _libraries("openmp", len(sys.modules)).limit(limits=1):
        yield
