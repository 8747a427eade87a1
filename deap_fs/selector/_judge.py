"""Cross-validating subsets fold by fold, so that a loser need not be fitted on every fold."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import product

import numpy as np

from deap_fs._individuals import Mask
from deap_fs._runtime.workers import parallel_map
from deap_fs.data import Fold, Folds
from deap_fs.preparation import final_model
from deap_fs.problem import FeatureSelectionProblem, digest
from deap_fs.selector._runner import Runner
from deap_fs.selector._subsets import Subset, subset_row

Columns = tuple[int, ...]

# Many folds, as in leave-one-out, are handled in this many parts.
MAX_PARTS = 10
# A fast engine gets so many rows times subsets at a time, which takes about a second at most.
_ROWS_AT_ONCE = 200_000
# A subset that loses to a rival on each of this many parts is not fitted on the others.
_PARTS_TO_LOSE = 2


class Judge:
    """Computes the errors of subsets on some folds. The runner remembers them, and may store them.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    folds : sequence of (train, test) rows
    runner : Runner
    """

    def __init__(
        self, problem: FeatureSelectionProblem, folds: Sequence[Fold], runner: Runner
    ) -> None:
        self.problem, self.folds, self.runner = problem, folds, runner
        self.n_parts = min(len(folds), MAX_PARTS)
        parts = [folds[first :: self.n_parts] for first in range(self.n_parts)]
        self._parts = _Parts(problem, parts)
        # The default models share a runner while one of them is chosen.
        model = type(final_model(problem.estimator)).__name__.encode()
        self._names = [
            digest(
                b"|".join([model, *(rows.astype(np.int64).tobytes() for f in part for rows in f)])
            )
            for part in parts
        ]
        self._rows: dict[Columns, Subset | None] = {}

    def errors(self, subsets: Sequence[Columns]) -> None:
        """Compute the errors of subsets on every fold."""
        self.compute((part, each) for each, part in product(subsets, range(self.n_parts)))

    def race(self, heats: Sequence[Sequence[Columns]], drops_losers: bool) -> None:
        """Compute the errors of subsets, or of those that no other in their heat beats at first."""
        subsets = [each for heat in heats for each in heat]
        if drops_losers and self.n_parts > _PARTS_TO_LOSE:
            parts = range(_PARTS_TO_LOSE)
            self.compute((part, each) for each, part in product(subsets, parts))
            subsets = []
            for heat in filter(None, heats):
                errors = np.array([[np.mean(self.known(p, each)) for p in parts] for each in heat])
                has_lost = [(own > errors).all(axis=1).any() for own in errors]
                subsets += [each for each, lost in zip(heat, has_lost) if not lost]
        self.errors(subsets)

    def rows(self, subsets: Iterable[Columns]) -> list[Subset]:
        """Return a row for each subset whose errors are known, and finite, on every fold."""
        parts, rows = range(self.n_parts), []
        for each in subsets:
            if each not in self._rows and all(
                self._key(p, each) in self.runner.errors for p in parts
            ):
                errors = np.concatenate([self.known(part, each) for part in parts])
                is_finite = np.isfinite(errors).all()
                self._rows[each] = (
                    subset_row(self.problem, each, errors, self.folds) if is_finite else None
                )
            if row := self._rows.get(each):
                rows.append(row)
        return rows

    def known(self, part: int, columns: Columns) -> list[float]:
        """Return errors that have been computed. They are infinite where the estimator fails."""
        return self.runner.errors[self._key(part, columns)]

    def compute(self, pairs: Iterable[tuple[int, Columns]]) -> None:
        """Compute the errors of (part, columns) pairs, for as long as the stage has time."""
        problem, runner = self.problem, self.runner
        new = [pair for pair in dict.fromkeys(pairs) if self._key(*pair) not in runner.errors]
        jobs = [(part, [columns]) for part, columns in new]
        if problem.uses_fast_path:
            size = max(1, _ROWS_AT_ONCE // sum(map(len, self.folds[0])))
            by_part = [[c for p, c in new if p == part] for part in range(self.n_parts)]
            jobs = [
                (part, subsets[start : start + size])
                for start in range(0, len(new), size)
                for part, subsets in enumerate(by_part)
                if subsets[start:]
            ]
        n_jobs = 1 if problem.uses_fast_path else problem.n_jobs  # A fast engine has its threads.
        results = parallel_map(_Parts.errors, self._parts, jobs, n_jobs)
        with closing(results):
            for part, subsets in jobs:
                runner.check_time()
                for columns, errors in zip(subsets, next(results)):
                    runner.errors[self._key(part, columns)] = errors
                runner.advance(len(subsets) * len(errors))
                runner.save()
        # The problem itself meets each failure again, to count it and to warn of it.
        if failed := {each for part, each in new if not np.isfinite(self.known(part, each)).all()}:
            problem.fold_errors(_masks(problem, sorted(failed)), on_failure="rank_last")

    def _key(self, part: int, columns: Columns) -> tuple[bytes, Columns]:
        return self._names[part], columns


class _Parts:
    """A problem for each part of the folds, made on first use in whichever process needs it."""

    def __init__(self, problem: FeatureSelectionProblem, parts: list[Sequence[Fold]]) -> None:
        self.problem, self.parts = problem, parts
        self.problems: dict[int, FeatureSelectionProblem] = {}

    def errors(self, job: tuple[int, list[Columns]], n_jobs: int | None) -> list[list[float]]:
        (part, subsets), problem = job, self.problem
        if part not in self.problems:
            n_threads = problem.n_jobs if problem.uses_fast_path else 1
            self.problems[part] = problem.on_folds(Folds(self.parts[part]), n_threads)
        masks = _masks(problem, subsets)
        with closing(self.problems[part]) as own:
            return own.fold_errors(masks, on_failure="rank_last").tolist()


def _masks(problem: FeatureSelectionProblem, subsets: Sequence[Columns]) -> list[Mask]:
    return [Mask.from_indices(columns, problem.n_features) for columns in subsets]
