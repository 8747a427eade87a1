"""What a checkpoint compares of a problem, and what it stores of it."""

from typing import Any

from deap_fs.data import Table
from deap_fs.engines import Task
from deap_fs.problem._problem import FeatureSelectionProblem
from deap_fs.problem._space import SearchSpace
from deap_fs.storage import describe, essentials, progress

__all__ = ["describe"]


@essentials.register
def _table(table: Table) -> dict[str, Any]:
    return {"data": table.X, "names": table.names}


@essentials.register
def _task(task: Task) -> dict[str, Any]:
    return {
        "X": task.table,
        "y": task.y,
        "sample_weight": task.sample_weight,
        "estimator": task.estimator,
        "scoring": task.scoring,
        "folds": task.folds,
    }


@essentials.register
def _space(space: SearchSpace) -> dict[str, Any]:
    names = ("min_features", "max_features", "required", "groups", "costs", "max_cost")
    return {"genes": space.genes} | {name: getattr(space.rules, name) for name in names}


@essentials.register
def _problem(problem: FeatureSelectionProblem) -> dict[str, Any]:
    return _task(problem.task) | {"constraints": problem.space, "fast_path": problem.uses_fast_path}


@progress.register(FeatureSelectionProblem)
class _Progress:
    """The cache and the counts of a problem."""

    def __init__(self, problem: FeatureSelectionProblem) -> None:
        self.problem = problem

    @property
    def value(self) -> tuple[Any, ...]:
        problem, failures = self.problem, None
        if problem._failures:
            count, first = problem._failures
            failures = count, type(first).__name__, str(first)
        cache = problem.cache
        return tuple(cache), tuple(cache.values()), problem.n_computed, problem._works, failures

    @value.setter
    def value(self, stored: tuple[Any, ...]) -> None:
        problem = self.problem
        names, errors, problem.n_computed, problem._works, failures = stored
        problem.cache.clear()
        problem.cache.update(zip(names, errors))
        problem._failures = None
        if failures:
            count, kind, message = failures
            # An exception is not plain data; its stand-in reads the same in the warning.
            problem._failures = count, type(kind, (RuntimeError,), {})(message)
