"""The result of a selector's method, and its form in a checkpoint."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from deap_fs._individuals import Mask
from deap_fs.problem import Columns, FeatureSelectionProblem
from deap_fs.selector._subsets import Subset, SubsetTable, described


class Selection(NamedTuple):
    """What a selector's method returns."""

    table: SubsetTable
    resampled_picks: list[Columns]
    """The subsets that the selection frequency counts."""

    def as_state(self) -> dict[str, Any]:
        """Return the selection as plain data, under the keys of a checkpoint."""
        table = self.table
        return {
            "subsets": list(map(tuple, table)),
            "hedge": table.tolerance,
            "notes": table.notes,
            "voters": self.resampled_picks,
            "max loss": table.max_loss,
            "all features": table.all_features and tuple(table.all_features),
            "is wide": table.is_wide,
            "bounds": table.bounds,
            "steps": dict(table.steps),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], problem: FeatureSelectionProblem) -> "Selection":
        """Return the selection that `as_state` describes, with the problem's names and sizes."""

        def restored(row: Sequence[Any]) -> Subset:
            mask = Mask.from_indices(row[0], problem.n_features)
            return Subset(*described(problem, mask), *row[3:])

        subsets, whole = list(map(restored, state["subsets"])), state.get("all features")
        table = SubsetTable(subsets, state["hedge"], state.get("notes", ()), state.get("max loss"))
        table.is_wide, table.steps = state.get("is wide", False), state.get("steps", {})
        table.bounds = state.get("bounds", table.bounds)
        table.refer_to(problem, whole and restored(whole))
        return cls(table, state["voters"])
