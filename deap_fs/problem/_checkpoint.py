"""What a checkpoint compares of a problem, and what it stores of it."""

from typing import Any

from deap_fs.data import Table
from deap_fs.problem._space import SearchSpace
from deap_fs.storage import essentials, progress


@essentials.register
def _table(table: Table) -> dict[str, Any]:
    return {"data": table.X, "names": table.names}


@essentials.register
def _space(space: SearchSpace) -> dict[str, Any]:
    names = ("min_features", "max_features", "required", "groups", "costs", "max_cost")
    return {"genes": space.genes} | {name: getattr(space.rules, name) for name in names}


class CheckpointMixin:
    """Lets a checkpoint recognise a problem."""

    __slots__ = ()


@essentials.register(CheckpointMixin)
def _problem(problem: Any) -> dict[str, Any]:
    data = problem.data
    return {
        "X": data.table,
        "y": data.y,
        "sample_weight": data.sample_weight,
        "estimator": problem.estimator,
        "scoring": problem.scoring,
        "folds": problem.folds,
        "constraints": problem.space,
        "fast_path": problem.uses_fast_path,
    }


@progress.register(CheckpointMixin)
class _Progress:
    """The cache and the counts of a problem."""

    def __init__(self, problem: Any) -> None:
        self.record = problem.record

    @property
    def value(self) -> tuple[Any, ...]:
        return self.record.get_state()

    @value.setter
    def value(self, stored: tuple[Any, ...]) -> None:
        self.record.set_state(stored)
