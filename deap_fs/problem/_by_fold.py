"""A problem's errors fold by fold, so that a subset need not be fitted on all of its folds."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from deap_fs._runtime.pauses import pause
from deap_fs._runtime.relay import Relay
from deap_fs._runtime.workers import Workers, portable, worker_count
from deap_fs.data import Fold, Folds
from deap_fs.engines import Engine, engine_for
from deap_fs.preparation import final_model
from deap_fs.problem._cache import digest
from deap_fs.problem._errors import errors_by_fold, search_error
from deap_fs.problem._problem import FeatureSelectionProblem
from deap_fs.scoring import CrossValidation

Columns = tuple[int, ...]
"""The columns of a subset, in ascending order."""
_Job = tuple[int, Columns]


class FoldErrors:
    """Computes the errors of subsets on any folds, and keeps them in the problem's record.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    parts : sequence of lists of (train, test) rows
        The folds of one part, usually just one, are always computed together.
    """

    def __init__(self, problem: FeatureSelectionProblem, parts: Sequence[Sequence[Fold]]) -> None:
        self._problem, self._cache = problem, problem.record.by_fold
        is_fast = problem.uses_fast_path  # A fast engine has threads, and needs no workers.
        self._n_workers = 1 if is_fast else problem.n_jobs
        self._engines = _Engines(problem.validation, parts, problem.n_jobs, is_fast)
        # The key names the model, so that the selector's default models can share a cache.
        model = type(final_model(problem.estimator)).__name__.encode()
        self._keys = [
            digest(b"|".join([model, *(r.astype(np.int64).tobytes() for f in part for r in f)]))
            for part in parts
        ]
        self._failed: set[Columns] = set()

    def has(self, part: int, columns: Columns) -> bool:
        """Say whether a subset's errors on a part have been computed."""
        return (self._keys[part], columns) in self._cache

    def of(self, part: int, columns: Columns) -> list[float]:
        """Return the computed errors on a part's folds. They are infinite if the model failed."""
        return self._cache[self._keys[part], columns]

    def excuse(self, columns: Columns) -> None:
        """Let the model fail on a subset without that counting as a failure."""
        self._failed.add(columns)

    def compute(self, jobs: Iterable[_Job], on_result: Callable[[int], None]) -> None:
        """Compute the errors of (part, columns) pairs, in that order, unless they are known.

        Each result is stored at once, and ``on_result`` is then called with its number of folds.
        """
        if not (new := [job for job in dict.fromkeys(jobs) if not self.has(*job)]):
            return
        pause()
        problem = self._problem
        problem.record.charge((), len(new) / len(self._keys))
        with Relay().once(), closing(self._scores(new)) as results:
            for (part, columns), scores in zip(new, results, strict=True):
                n_folds = len(self._engines.parts[part])
                if isinstance(outcome := search_error(problem.scorer, scores), Exception):
                    errors = [math.inf] * n_folds
                    if columns not in self._failed:  # A subset counts once, on any number of folds.
                        problem.record.add_failure(outcome)
                        self._failed.add(columns)
                else:
                    errors = errors_by_fold(problem.scorer, scores[:n_folds])
                self._cache[self._keys[part], columns] = errors
                on_result(n_folds)

    def _scores(self, jobs: list[_Job]) -> Generator[Any, None, None]:
        if 1 < worker_count(self._n_workers) <= len(jobs):
            with closing(Workers(_in_worker, self._engines, self._n_workers)) as workers:
                yield from workers.map(jobs)
        else:
            with closing(self._engines):
                yield from self._engines.fold_scores(jobs)


class _Engines:
    """An engine for each part, made on first use in whichever process needs it."""

    def __init__(
        self,
        validation: CrossValidation,
        parts: Sequence[Sequence[Fold]],
        n_jobs: int | None,
        is_fast: bool,
    ) -> None:
        self.validation, self.parts, self.is_fast = validation, parts, is_fast
        self.n_threads = n_jobs if is_fast else 1
        self._made: dict[int, Engine] = {}

    def fold_scores(self, jobs: Sequence[_Job]) -> Iterable[Any]:
        # An engine computes a batch only when its next result is asked for. The parts therefore
        # advance together, and the first subsets are complete if time runs out.
        streams = {}
        for part, _ in jobs:
            if part not in streams:
                subsets = [np.array(columns, np.int64) for own, columns in jobs if own == part]
                streams[part] = iter(self._engine(part).fold_scores(subsets))
            yield next(streams[part])

    def _engine(self, part: int) -> Engine:
        if part not in self._made:
            validation = self.validation.on_folds(Folds(self.parts[part]))
            self._made[part] = engine_for(validation, self.n_threads, self.is_fast)
        return self._made[part]

    def close(self) -> None:
        for engine in self._made.values():
            engine.close()


def _in_worker(engines: _Engines, job: _Job) -> Any:
    (scores,) = engines.fold_scores([job])
    return portable(scores) if isinstance(scores, Exception) else scores
