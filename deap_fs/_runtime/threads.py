"""Threads for compiled kernels, and limits on the threads that libraries start."""

import copy
import inspect
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import pairwise
from numbers import Integral
from typing import Any

import joblib
import numba
from threadpoolctl import ThreadpoolController

from deap_fs._runtime.pauses import pause

# A shorter call into a kernel lets Ctrl-C act sooner, and spends more of its time on setting up.
_ROUND_SECONDS = 0.25
# The least work for which it pays to wake a thread.
_THREAD_SECONDS = 0.0005
# The names of the thread count in scikit-learn, LightGBM, XGBoost and CatBoost.
_THREAD_PARAMETERS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")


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


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    # The search for libraries is slow, and only an import can load another one.
    return ThreadpoolController()


_thread = threading.local()  # `is_worker` is set, to True or False, inside `single_threaded`


@contextmanager
def single_threaded(is_worker: bool = False) -> Iterator[None]:
    """Limit BLAS, OpenMP and any estimator passed to `thread_limited` to one thread."""
    libraries = _libraries(len(sys.modules))
    # OpenBLAS has one limit for the whole process. If it is 1 already, another thread may have set
    # it, and restoring that value later would make it permanent.
    paths = [library.filepath for library in libraries.lib_controllers if library.num_threads != 1]
    outer = getattr(_thread, "is_worker", None)
    _thread.is_worker = outer or is_worker
    try:
        with libraries.select(filepath=paths).limit(limits=1):
            yield
    finally:
        _thread.is_worker = outer


def thread_limited(estimator: Any) -> Any:
    """Return the estimator or, inside `single_threaded`, a copy whose parts each use one thread.

    LightGBM and XGBoost count the cores themselves unless ``n_jobs`` is set. A number that the user
    chose is replaced only in a worker. The estimator is never modified.
    """
    is_worker = getattr(_thread, "is_worker", None)
    if is_worker is None or not any(_thread_parameters(estimator, is_worker)):
        return estimator
    estimator = copy.deepcopy(estimator)  # `clone` would share a frozen part with the original
    for part, name in list(_thread_parameters(estimator, is_worker)):
        part.set_params(**{name: 1})
    return estimator


def _thread_parameters(part: Any, override: bool) -> Iterator[tuple[Any, str]]:
    """Yield each nested estimator with the name of a parameter that must be set to 1."""
    if hasattr(part, "get_params") and not isinstance(part, type):
        parameters = part.get_params(deep=False)
        for name in _THREAD_PARAMETERS:
            value = parameters[name] if name in parameters else _unlisted_value(part, name)
            if (value is None or (override and value != 1)) and not _obeys_joblib(type(part)):
                yield part, name
        part = parameters
    if isinstance(part, dict | list | tuple):  # a Pipeline's steps, or a grid's candidates
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _thread_parameters(inner, override)


def _unlisted_value(part: Any, name: str) -> int | None:
    """Return None if a parameter can be set though ``get_params`` omits it (CatBoost), else 1."""
    can_be_set = name in _arguments(part.__class__) and not getattr(part, "is_fitted", bool)()
    return None if can_be_set else 1


@cache
def _arguments(kind: Any) -> frozenset[str]:
    return frozenset(inspect.signature(kind).parameters)


def _obeys_joblib(kind: type) -> bool:
    """Say whether ``n_jobs`` is scikit-learn's own. Setting that is needless, and may warn."""
    return any(
        base.__module__.startswith("sklearn.") and "n_jobs" in inspect.signature(base).parameters
        for base in kind.__mro__
    )
