"""What a checkpoint compares of a problem, and what it stores of it."""

from typing import Any

from deap_fs.evaluation.data import Table
from deap_fs.evaluation.problem import FeatureSelectionProblem
from deap_fs.evaluation.space import SearchSpace
from deap_fs.evaluation.task import Task
from deap_fs.storage.descriptions import describe, essentials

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
