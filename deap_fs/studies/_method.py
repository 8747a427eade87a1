"""A method of a study: how it is run within a budget, and what is kept of a run."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs.algorithms import Callback, RunState
from deap_fs.problem import Budget, FeatureSelectionProblem
from deap_fs.storage import users_methods
from deap_fs.studies._benchmark import Benchmark
from deap_fs.studies._outcomes import (
    Outcome,
    best_of,
    masks_of,
    pay_for,
    usable,
)
from deap_fs.studies._streams import seeded_globals

# SparseEA first uses its crossover and mutation in this generation, and other searches earlier.
_TRIED_GENERATIONS = 2
# The study is refused if a factory fails in this many runs on every data set.
_TRIED_RUNS = 2


@dataclass(frozen=True, eq=False)
class Run:
    """One method on one split.

    Attributes
    ----------
    train, test : ndarray
        The objectives of each subset that the method offers, on the training folds and on the test
        rows. They are the study's objectives, so rows may dominate each other.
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
        The time to make and run the method.
    pick : int or None
        The row that the method itself prefers, or None for that of the lowest search error.
    outside_budget : str
        The method's work that ``n_evals`` does not count.
    """

    train: np.ndarray
    test: np.ndarray
    subsets: list[list[str]]
    columns: list[np.ndarray]
    sizes: np.ndarray
    history: np.ndarray
    n_evals: int
    seconds: float
    pick: int | None = None
    outside_budget: str = ""


@dataclass
class Task:
    """What a method is given for one run."""

    problem: FeatureSelectionProblem
    benchmark: Benchmark
    seed: int
    budget: Budget
    callback: Callback | None

    def best_of(self, returned: list[Mask] | None) -> list[Mask]:
        """Return the front of some masks or, after a stop, of all that the method evaluated."""
        if returned is None:
            return best_of(self.evaluated(), self.problem)
        return best_of(pay_for(returned, self.budget), self.problem)

    def evaluated(self) -> list[Mask]:
        return masks_of(dict.fromkeys(self.budget.asked), self.problem.n_features)


class Method(ABC):
    """What the user gave as a method, and the study's settings that apply to it."""

    def __init__(self, factory: Any, settings: dict[str, Any]) -> None:
        self.factory, self.settings = factory, settings
        self._source = factory.func if isinstance(factory, partial) else factory

    def checkpoint_settings(self) -> dict[str, Any]:
        """Return the factory, and the user's methods in a class, whose name would hide an edit."""
        code = users_methods(self._source) if isinstance(self._source, type) else []
        return {"factory": self.factory} | {each.__qualname__: each for each in code}

    def check(self, benchmarks: Iterable[Benchmark]) -> None:
        """Raise if the method can't start, in any of the first runs on any data set."""
        errors = []
        for benchmark in benchmarks:
            for run in range(min(len(benchmark.seeds), _TRIED_RUNS)):
                try:
                    self._start(benchmark, run)
                except Exception as error:
                    errors.append(error)
                else:
                    return
        raise errors[0]

    def run(self, benchmark: Benchmark, run: int) -> Run:
        """Select on a run's training rows, and score the subsets on its test rows."""
        outcome, problem, n_evals, seconds = self._timed(benchmark, run)
        with seeded_globals(benchmark.seeds[run]):
            tester = benchmark.test_problem(run)
            outcome, train, test = self._scored(outcome, problem, tester)
            masks = outcome.masks
            found = outcome.found | {k: outcome.found.get(k, n_evals) for k in map(Mask.key, masks)}
            ever = np.array(list(dict(zip(map(Mask.key, masks), train)).values()))
            if outcome.found:  # A search's earlier fronts may be of other objectives.
                with problem.running():
                    ever = np.array(problem.evaluate_batch(masks_of(found, problem.n_features)))
        subsets = [problem.features.names_of(mask.indices) for mask in masks]
        history = np.column_stack([list(found.values()), ever])
        return Run(
            train=train,
            test=test,
            subsets=subsets,
            columns=[np.flatnonzero(mask).astype(np.int32) for mask in masks],
            sizes=np.array(list(map(len, subsets))),
            history=history[np.isfinite(history).all(axis=1)],
            n_evals=n_evals,
            seconds=seconds,
            pick=outcome.pick,
            outside_budget=outcome.outside_budget,
        )

    def trial(self, benchmark: Benchmark) -> list[float]:
        """Return checksums by which a checkpoint notices an edit.

        They are of a search's first generations, and of any other method's subsets.
        """
        sums: list[float] = []

        def note_offspring(state: RunState) -> bool:
            sums.append(_checksum(state.offspring))
            return state.gen >= _TRIED_GENERATIONS

        with suppress(Exception):  # The run itself will fail, and be reported.
            outcome, *_ = self._timed(benchmark, 0, note_offspring)
            sums = sums or [_checksum(outcome.masks)]
        return sums + [np.nan] * (_TRIED_GENERATIONS + 1 - len(sums))

    def _scored(
        self, outcome: Outcome, problem: FeatureSelectionProblem, tester: FeatureSelectionProblem
    ) -> tuple[Outcome, np.ndarray, np.ndarray]:
        """Return the usable subsets, and the study's objectives on the training and test rows."""
        outcome = usable(outcome, problem)
        with tester.running():
            test = np.array(tester.evaluate_batch(outcome.masks))
            tester.raise_first_failure()
        return outcome, np.array(problem.evaluate_batch(outcome.masks)), test

    def _timed(
        self, benchmark: Benchmark, run: int, callback: Callback | None = None
    ) -> tuple[Outcome, FeatureSelectionProblem, int, float]:
        seed = benchmark.seeds[run]
        with seeded_globals(seed):
            problem = benchmark.training_problem(run)
        # Seed again: only a run's first method builds the problem, which may draw random numbers.
        with seeded_globals(seed):
            started = time.perf_counter()
            budget = problem.record.budget = Budget(self._max_evals, problem.n_features)
            outcome = self._outcome(Task(problem, benchmark, seed, budget, callback))
            return outcome, problem, budget.n_evals, time.perf_counter() - started

    @property
    def _max_evals(self) -> float:
        return self.settings["max_evals"]

    def _start(self, benchmark: Benchmark, run: int) -> None:
        problem = benchmark.training_problem(run)
        with Budget(0, problem.n_features) as budget:
            problem.record.budget = budget
            self._begin(Task(problem, benchmark, benchmark.seeds[run], budget, None))

    @abstractmethod
    def _begin(self, task: Task) -> Any:
        """Start the method, to find any fault. The first evaluation ends the call."""

    @abstractmethod
    def _outcome(self, task: Task) -> Outcome:
        """Run the method, in the block of the task's budget."""


def _checksum(masks: Iterable[Mask]) -> int:
    return sum(sum(mask.indices) + mask.sum() for mask in masks) % 10_007
