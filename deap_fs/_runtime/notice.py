"""One line that explains the wait while kernels are compiled."""

import multiprocessing
import sys
import time

from numba.core import event
from tqdm import tqdm

from deap_fs._runtime.progress import is_watched

_QUIET_SECONDS = 1.0
_KEPT = "This happens once; later runs load them from disk."
_NOT_KEPT = "No cache folder is writable; set NUMBA_CACHE_DIR so that this happens only once."


class CompileNotice(event.Listener):
    """Tells a user at a terminal or a notebook when our kernels have compiled for a second.

    Numba compiles one function at a time, under a lock, so the events of threads don't mix.
    """

    def __init__(self) -> None:
        self._spent = self._started = 0.0
        self._kernels: list[bool] = []  # Whether each that is being compiled will be cached.
        self._has_told = False

    def on_start(self, step: event.Event) -> None:
        """Start the clock if one of our kernels begins to compile."""
        if _is_of_our_kernel(step):
            self._started = self._started if self._kernels else time.perf_counter()
            self._kernels.append(step.data["dispatcher"].stats.cache_path is not None)

    def on_end(self, step: event.Event) -> None:
        """Print the line if it is due."""
        if not self._kernels:
            return
        now = time.perf_counter()
        self._spent, self._started = self._spent + now - self._started, now
        is_cached = self._kernels.pop() if _is_of_our_kernel(step) else self._kernels[-1]
        if self._spent > _QUIET_SECONDS and not self._has_told:
            self._has_told = True
            # Each worker would repeat the line.
            if is_watched() and multiprocessing.parent_process() is None:
                text = f"deap-fs is compiling its kernels. {_KEPT if is_cached else _NOT_KEPT}"
                tqdm.write(text, file=sys.stderr)


LISTENER = CompileNotice()


def listen() -> None:
    """Follow each compilation, and its passes too, so that a long one need not end first."""
    for kind in "numba:compile", "numba:run_pass":
        event.register(kind, LISTENER)


def _is_of_our_kernel(step: event.Event) -> bool:
    return step.kind == "numba:compile" and step.data["dispatcher"].__module__.startswith(
        "deap_fs."
    )
