"""A study's constraints, checked and turned from names into column positions."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from deap_fs._checks import check_integer
from deap_fs.data import Table


class Constraints:
    """The constraint arguments of a `FeatureSelectionProblem`.

    Attributes
    ----------
    groups : dict
        From the first column of each group to all its columns.
    group_of : dict
        From every grouped column to all columns of its group.
    has_max_features : bool
        Whether the user set ``max_features``, to any value.
    required : tuple of int
        Including the rest of each required column's group.
    """

    def __init__(
        self,
        table: Table,
        min_features: int = 1,
        max_features: int | None = None,
        required: Any = None,
        feature_groups: Any = None,
        costs: Any = None,
        max_cost: float | None = None,
    ) -> None:
        self.min_features = check_integer("min_features", min_features)
        self.has_max_features, self.max_features = max_features is not None, table.n_columns
        if max_features is not None:
            self.max_features = check_integer("max_features", max_features)
        if self.min_features > min(self.max_features, table.n_columns):
            raise ValueError(
                f"min_features={min_features} is above max_features={max_features} or the "
                f"{table.n_columns} feature(s) of X: lower it."
            )
        self.group_of = _read_groups(table, feature_groups)
        self.groups = {group[0]: group for group in self.group_of.values()}
        named = table.positions("required", () if required is None else required)
        self.required = tuple(sorted({c for one in named for c in self.group_of.get(one, (one,))}))
        if len(self.required) > self.max_features:
            raise ValueError(
                f"required has {len(self.required)} columns, their feature_groups included, but "
                f"max_features={max_features}: raise it."
            )
        self.costs = None if costs is None else _read_costs(table, costs)
        if max_cost is not None and costs is None:
            raise ValueError("max_cost needs costs: give one for each column.")
        if max_cost is not None and not (isinstance(max_cost, Real) and max_cost >= 0):
            raise ValueError(f"max_cost must be a number of at least 0, got {max_cost!r}.")
        self.max_cost = math.inf if max_cost is None else float(max_cost)

    def cost(self, columns: Iterable[int]) -> float:
        """Return the total cost, rounded so that 0.1 + 0.2 costs the same as 0.3."""
        if self.costs is None:
            return 0.0
        return float(f"{math.fsum([self.costs[column] for column in columns]):.14g}")


def _read_groups(table: Table, feature_groups: Any) -> dict[int, tuple[int, ...]]:
    group_of: dict[int, tuple[int, ...]] = {}
    if isinstance(feature_groups, Mapping):
        feature_groups = feature_groups.values()
    for group in () if feature_groups is None else feature_groups:
        if isinstance(group, str) or not np.iterable(group):
            raise ValueError(
                f"feature_groups must hold a list of columns for each group, got {group!r}: "
                "write, for example, [['red', 'green'], [4, 5]]."
            )
        members = tuple(sorted(set(table.positions("feature_groups", group))))
        if shared := [column for column in members if column in group_of]:
            raise ValueError(
                f"feature_groups has {table.describe(shared)} in two groups: merge the groups."
            )
        group_of.update(dict.fromkeys(members, members))
    return group_of


def _read_costs(table: Table, costs: Any) -> list[float]:
    values = np.asarray(table.by_column("costs", costs) if hasattr(costs, "items") else costs)
    if values.shape != (table.n_columns,) or values.dtype.kind not in "iuf":
        raise ValueError(f"costs must give one number for each of the {table.n_columns} columns.")
    if (bad := np.flatnonzero(~np.isfinite(values) | (values < 0))).size:
        raise ValueError(f"costs must be finite and not negative: see {table.describe(bad)}.")
    return values.astype(np.float64).tolist()
