"""Limits on the threads that libraries and estimators start."""

import copy
import inspect
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

# The names of the thread count in scikit-learn, LightGBM, XGBoost and CatBoost.
_THREAD_PARAMETERS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")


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
