"""Calling one function on many items in joblib's workers.

joblib starts the workers and carries the messages. This module adds what a search needs, as it
sends hundreds of small batches on the same data: the data travel to each worker once, items are
grouped by their measured cost, and work that is lost with a killed process is sent again.
"""

import math
import os
import pickle
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, suppress
from itertools import chain, repeat
from typing import Any
from uuid import uuid4

import joblib
import sklearn
from joblib.parallel import BACKENDS, get_active_backend

from deap_fs._runtime.pauses import Watch, pause, seconds_left
from deap_fs._runtime.relay import Caller, Relay, caller, recorded_for
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs._runtime.threads import check_n_jobs

# A longer chunk hides the cost of its message better, and loses more work to Ctrl-C.
_CHUNK_SECONDS = 0.25
# An item that kills every worker must not be retried for ever.
_ATTEMPTS = 3

# In each worker: the function and the shared data of every run that it serves, by address. An
# address is the path of a file, or else a plain name.
_held: dict[str, Any] = {}


def worker_count(n_jobs: int | None) -> int:
    """Return how many workers ``n_jobs`` stands for under the active joblib backend."""
    # Dask's backend ignores n_jobs, even 1.
    return 1 if n_jobs == 1 else joblib.effective_n_jobs(n_jobs)


def parallel_map(
    function: Callable[[Any, Any, int | None], Any],
    shared: Any,
    items: Iterable[Any],
    n_jobs: int | None,
) -> Generator[Any, None, None]:
    """Yield ``function(shared, item, inner_n_jobs)`` for each item, in order.

    If there are enough items to fill the workers they run there, with ``inner_n_jobs=1``.
    Otherwise they run here in turn with ``inner_n_jobs=n_jobs``, so the parallelism moves inward.
    Either way, each kind of warning reaches the caller once.
    """
    check_n_jobs(n_jobs)
    items = list(items)
    if 1 < worker_count(n_jobs) <= len(items):
        with closing(Workers(function, shared, n_jobs)) as workers:
            yield from workers.map(items, 1)
        return
    relay = Relay()
    for item in items:
        with relay.once():
            result = function(shared, item, n_jobs)
        yield result


class Workers:
    """Calls ``function(shared, item, *extra)`` on the workers of the active joblib backend.

    The workers keep ``shared`` until `close` is called or this object is dropped.
    """

    def __init__(self, function: Callable[..., Any], shared: Any, n_jobs: int | None) -> None:
        self.function, self.shared, self.n_jobs = function, shared, n_jobs
        self._destination: Any = None
        self._address = ""
        self._undo = ExitStack()
        weakref.finalize(self, self._undo.close)
        self._seconds_each = _CHUNK_SECONDS

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.function, self.shared, self.n_jobs)

    def close(self) -> None:
        """Release the shared data. A later `map` sends them again."""
        self._undo.close()
        self._destination = None

    def map(self, items: Sequence[Any], *extra: Any) -> Iterator[Any]:
        """Yield the results in order, as they arrive.

        Under a `Watch`, the workers get its deadline and stop by themselves. Leaving joblib's
        generator early would kill them. Only the first chunk gets the overtime.
        """
        backend, relay = get_active_backend()[0], Relay()
        self._deliver(backend)
        # The multiprocessing backend waits for ever for a worker that has died, and restarts its
        # pool for each batch. loky's processes do the same job without those faults.
        if type(backend) is BACKENDS["multiprocessing"]:
            backend = BACKENDS["loky"](nesting_level=backend.nesting_level)
        call, n_workers = joblib.delayed(_run), worker_count(self.n_jobs)
        return_as = "generator" if backend.supports_return_generator else "list"
        done, attempts, is_cut = 0, 0, False
        while done < len(items):
            pause()
            deadline, first_deadline = (time.time() + left for left in seconds_left())
            if is_cut:  # A worker stopped before our deadline, so its clock may be ahead.
                first_deadline = math.inf
            chunks, is_cut = list(self._chunks(items[done:], n_workers)), False
            parallel = joblib.Parallel(
                self.n_jobs or n_workers,
                backend,
                return_as=return_as,
                batch_size=1,
                max_nbytes=None,
            )
            # Dask scatters a large argument, and loses it with the worker that holds it. It does
            # not see the size of a chunk inside a tuple.
            calls = [
                call(self._address, sklearn.get_config(), caller(), (chunk, extra), until)
                for chunk, until in zip(chunks, chain([first_deadline], repeat(deadline)))
            ]
            try:
                for (results, log, seconds), chunk in zip(parallel(calls), chunks):
                    if is_cut:
                        continue
                    is_cut, done = len(results) < len(chunk), done + len(results)
                    if results:
                        self._seconds_each = max(seconds / len(results), 1e-6)
                    relay.pass_on(log)
                    yield from results
                    pause(can_stop=False)
            except BrokenExecutor:  # a local worker was killed; Dask recovers by itself
                if (attempts := attempts + 1) == _ATTEMPTS:
                    raise

    def _chunks(self, items: Sequence[Any], n_workers: int) -> Iterator[Sequence[Any]]:
        """Cut the items into chunks of falling size, so that the workers finish together."""
        start, shares = 0, 2 * n_workers
        while start < len(items):
            size = int(min((len(items) - start) / shares, _CHUNK_SECONDS / self._seconds_each)) or 1
            yield items[start : start + size]
            start += size

    def _deliver(self, backend: Any) -> None:
        """Make the function and its data reachable from the workers, unless they are already."""
        destination = getattr(backend, "client", type(backend))
        if destination is self._destination:
            return
        self.close()
        work, undo = (self.function, self.shared), self._undo
        address = f"deap_fs-{uuid4().hex}"
        if hasattr(backend, "client"):
            _to_cluster(work, address, backend.client, undo)
        elif not getattr(backend, "supports_sharedmem", False):
            address = _to_file(work, undo)
        # Threads find it here, and so does joblib when a cluster is down to one worker.
        _hold(address, work)
        undo.callback(_forget, address)
        self._address, self._destination = address, destination


def portable(error: Exception) -> Exception:
    """Return an exception or warning, or a stand-in with its text if it can't leave a worker."""
    try:
        pickle.loads(_pickled(error))
    except Exception:
        kind = UserWarning if isinstance(error, Warning) else RuntimeError
        return kind(f"{type(error).__name__}: {error}")
    return error


def _pickled(value: Any) -> bytes:
    # The wrapper brings along lambdas and classes defined in a notebook.
    return pickle.dumps(joblib.wrap_non_picklable_objects(value, keep_wrapper=False))


def _to_file(work: Any, undo: ExitStack) -> str:
    """Leave the work in a private folder, where each process of this machine reads it once."""
    folder = os.path.abspath(tempfile.mkdtemp(prefix="deap_fs-"))
    undo.callback(shutil.rmtree, folder, ignore_errors=True)
    address = os.path.join(folder, "work")
    with open(address, "wb") as file:
        file.write(_pickled(work))
    return address


def _to_cluster(work: Any, address: str, client: Any, undo: ExitStack) -> None:
    """Send the work as a Dask plugin, which also reaches workers that join or restart later."""
    from distributed import WorkerPlugin

    class Holder(WorkerPlugin):
        work: Any

        def setup(self, worker: Any) -> None:
            _hold(address, self.work)

        def teardown(self, worker: Any) -> None:
            _forget(address)

    def withdraw() -> None:
        if client.status != "running":
            return
        if client.asynchronous:  # the garbage collector ran in the client's own thread
            client.loop.add_callback(client.unregister_worker_plugin, address)
        else:
            with suppress(OSError):  # a worker that is lost just now must not cost the result
                client.unregister_worker_plugin(address)

    holder = Holder()
    holder.work = work
    client.register_plugin(holder, name=address)
    undo.callback(withdraw)


# The plugin is pickled by value. Without these functions it would carry its own copy of `_held`.
def _hold(address: str, work: Any) -> None:
    _held[address] = work


def _forget(address: str) -> None:
    _held.pop(address, None)


def _run(
    address: str, config: dict[str, Any], sender: Caller, job: Any, deadline: float = math.inf
) -> tuple[list[Any], Any, float]:
    """In a worker: return a chunk's results up to a deadline, its warnings and the time taken."""
    if address not in _held:
        for other in list(_held):
            if os.path.isabs(other) and not os.path.exists(other):  # that run has ended
                _forget(other)
        with open(address, "rb") as file:
            _hold(address, pickle.load(file))
    (function, shared), (items, extra) = _held[address], job
    with (
        sklearn.config_context(**config),
        joblib.parallel_config(backend="sequential"),
        recorded_for(sender) as log,
        single_threaded(is_worker=True),
    ):
        start, results = time.perf_counter(), []
        with Watch(deadline - time.time()):
            for item in items:
                results.append(function(shared, item, *extra))
        seconds = time.perf_counter() - start
    log = {kind: (portable(message), file, line) for kind, (message, file, line) in log.items()}
    return results, log, seconds
