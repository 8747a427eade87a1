"""A method of a study: how its search is made, and what is kept of a run."""

import inspect
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from deap_fs.algorithms import Callback, RunState
from deap_fs.search import Result, Search, fill_defaults
from deap_fs.storage import users_methods
from deap_fs.studies._benchmark import Benchmark
from deap_fs.studies._streams import seeded_globals

# SparseEA first uses its crossover and mutation in this generation, and other searches earlier.
_TRIED_GENERATIONS = 2
# The study is refused if a factory fails in this many runs on every data set.
_TRIED_RUNS = 2


@dataclass(frozen=True, eq=False)
class Run:
    """One search on one split.

    Attributes
    ----------
    train, test : ndarray
        The objectives of each subset of the search's front, in the search and on the test rows.
        The order is that of ``Result.F``. Rows of ``test`` may dominate each other.
    subsets : list of list of str
        The names of the features of each subset, as in ``Result.subsets``.
    columns : list of ndarray
        The positions of the columns of each subset.
    sizes : ndarray
        The number of features in each subset.
    history : ndarray
        A row for each point that was ever on the front: the evaluations by then, and the point.
    n_evals : int
    seconds : float
        The time to make and run the search.
    """

    train: np.ndarray
    test: np.ndarray
    subsets: list[list[str]]
    columns: list[np.ndarray]
    sizes: np.ndarray
    history: np.ndarray
    n_evals: int
    seconds: float


class Method:
    """A search class or a factory, and the study's settings that apply to it."""

    def __init__(self, factory: Callable[..., Search], settings: dict[str, Any]) -> None:
        self.factory, self.settings = factory, settings
        if not callable(factory):
            raise TypeError(
                "A method must be a search class such as NSGA2, or a function that makes a search "
                f"from a problem, got an instance of {type(factory).__name__}."
            )
        signature = inspect.signature(factory)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        self._unbound = [
            key
            for key in (*settings, "seed")
            if not (isinstance(factory, partial) and key in factory.keywords)
        ]
        self._passed = [key for key in self._unbound if takes_any or key in signature.parameters]
        try:
            signature.bind(None, **dict.fromkeys(self._passed))
        except TypeError as error:
            raise TypeError(
                "A method must take a problem, and may take the keywords max_evals and seed "
                f"({error}). Bind its other arguments with functools.partial."
            ) from None

    def checkpoint_settings(self) -> dict[str, Any]:
        """Return the factory, and the user's methods in a class, whose name would hide an edit."""
        source = self.factory.func if isinstance(self.factory, partial) else self.factory
        code = users_methods(source) if isinstance(source, type) else []
        return {"factory": self.factory} | {each.__qualname__: each for each in code}

    def check(self, benchmarks: Iterable[Benchmark]) -> None:
        """Raise if no search can be made, in any of the first runs on any data set."""
        errors = []
        for benchmark in benchmarks:
            for run, seed in enumerate(benchmark.seeds[:_TRIED_RUNS]):
                try:
                    self._made(benchmark.training_problem(run), seed)
                except Exception as error:
                    errors.append(error)
                else:
                    return
        raise errors[0]

    def run(self, benchmark: Benchmark, run: int) -> Run:
        """Search on a run's training rows, and score the front on its test rows."""
        found: dict[tuple[float, ...], int] = {}

        def note_front(state: RunState) -> None:
            for mask in state.halloffame:
                found.setdefault(mask.fitness.values, state.n_evals)

        result, seconds = self._searched(benchmark, run, note_front)
        masks = list(result.masks)
        if not masks:
            raise ValueError("The search found no subset that meets the constraints.")
        with seeded_globals(benchmark.seeds[run]):
            tester = benchmark.test_problem(run)
            with tester.running():
                test = np.array(tester.evaluate_batch(masks))
                tester.raise_first_failure()
        subsets = result.subsets
        history = np.column_stack([list(found.values()), list(found)])
        return Run(
            train=result.F,
            test=test,
            subsets=subsets,
            columns=[np.flatnonzero(mask).astype(np.int32) for mask in masks],
            sizes=np.array(list(map(len, subsets))),
            history=history[np.isfinite(history).all(axis=1)],
            n_evals=result.n_evals,
            seconds=seconds,
        )

    def trial(self, benchmark: Benchmark) -> list[float]:
        """Return checksums of the first generations, by which a checkpoint notices an edit."""
        sums: list[float] = []

        def note_offspring(state: RunState) -> bool:
            sums.append(sum(sum(mask.indices) + mask.sum() for mask in state.offspring) % 10_007)
            return state.gen >= _TRIED_GENERATIONS

        with suppress(Exception):  # The run itself will fail, and be reported.
            self._searched(benchmark, 0, note_offspring)
        return sums + [np.nan] * (_TRIED_GENERATIONS + 1 - len(sums))

    def _searched(self, benchmark: Benchmark, run: int, callback: Callback) -> tuple[Result, float]:
        seed = benchmark.seeds[run]
        with seeded_globals(seed):
            problem = benchmark.training_problem(run)
        # Seed again: only a run's first method builds the problem, which may draw random numbers.
        with seeded_globals(seed):
            started = time.perf_counter()
            result = self._made(problem, seed).run(callback=callback, progress=False)
            seconds = time.perf_counter() - started
        if result.interrupted:
            raise KeyboardInterrupt
        return result, seconds

    def _made(self, problem: Any, seed: int) -> Search:
        settings = self.settings | {"seed": seed}
        search = self.factory(problem, **{key: settings[key] for key in self._passed})
        if not isinstance(search, Search):
            raise TypeError(
                "A method must return a search that has not run, such as NSGA2(problem), got "
                f"{type(search).__name__}. For a search of your own, derive from Search."
            )
        if search.problem is not problem:
            raise ValueError(
                "A method must search the problem that it is given, which holds the training "
                "rows. Pass the problem's options to study."
            )
        fill_defaults(
            search, {key: settings[key] for key in self._unbound if key not in self._passed}
        )
        return search
