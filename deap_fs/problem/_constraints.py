"""A study's constraints, checked and turned from names into column positions."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from deap_fs._checks import check_integer
from deap_fs.data import Table
from deap_fs.problem._features import Features


class Constraints:
    """The constraint arguments of a `FeatureSelectionProblem`.

    Attributes
    ----------
    features : Features
        What the bounds count.
    groups : dict
        From the first column of each group to all its columns.
    members_of : dict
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
        self._table = table
        groups = _read_groups(table, feature_groups)
        self.members_of = {column: members for members in groups.values() for column in members}
        self.groups = {group[0]: group for group in self.members_of.values()}
        named = _read_names(table, groups) if hasattr(feature_groups, "items") else {}
        self.features = Features(table.names, named)
        self.min_features = check_integer("min_features", min_features)
        self.has_max_features, self.max_features = max_features is not None, table.n_columns
        if max_features is not None:
            self.max_features = check_integer("max_features", max_features)
        if self.min_features > min(self.max_features, n_features := len(self.features.names)):
            raise ValueError(
                f"min_features={min_features} is above max_features={max_features} or the "
                f"{n_features} feature(s) of X: lower it."
            )
        self.required = self._read_required(() if required is None else required)
        if (n_required := self.features.count(self.required)) > self.max_features:
            raise ValueError(
                f"required has {n_required} {'features' if named else 'columns'}, their "
                f"feature_groups included, but max_features={max_features}: raise it."
            )
        self.costs = None if costs is None else self._read_costs(costs)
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

    def by_column(self, argument: str, mapping: Any, of_followers: float) -> list[Any]:
        """Return the values of a dict or a Series in column order, where a key may name a group.

        A group's value goes to its first column, and its other columns get ``of_followers``.
        A ``defaultdict`` gives its default to what it does not list, and gains no keys.
        """
        table, given = self._table, dict(mapping.items())
        if given.keys() == set(range(table.n_columns)):  # These can only be the positions.
            return table.by_column(argument, mapping)
        keys = {key: self._group(argument, key) for key in given}
        if not any(keys.values()) and len(given) >= table.n_columns:
            return table.by_column(argument, mapping)
        others = [key for key, group in keys.items() if not group]
        found = dict(zip(table.positions(argument, others), (given[key] for key in others)))
        for key, group in keys.items():
            if group and (twice := [column for column in group if column in found]):
                if not any(table.names[column] == key for column in group):
                    raise ValueError(
                        f"{argument} has both the group {key!r} and its {table.describe(twice)}: "
                        "give a value for the group, or one for each of its columns."
                    )
                # The key is also the name of a column, and means that one.
                found[table.positions(argument, key)[0]] = given[key]
            elif group:
                found |= dict.fromkeys(group, of_followers) | {group[0]: given[key]}
        if default := getattr(mapping, "default_factory", None):
            # A named group of which nothing is listed is one feature, and gets one default.
            for group in self.features.groups.values():
                if found.keys().isdisjoint(group):
                    found |= dict.fromkeys(group, of_followers) | {group[0]: default()}
            found = dict.fromkeys(range(table.n_columns), default()) | found
        if lacking := [column for column in range(table.n_columns) if column not in found]:
            raise ValueError(
                f"{argument} lacks {table.describe(lacking)}: give each column or group a value, "
                f"or pass collections.defaultdict(float, {argument}) to give the others 0."
            )
        return [found[column] for column in range(table.n_columns)]

    def _group(self, argument: str, key: Any) -> Sequence[int] | None:
        """Return the columns of the named group that a key stands for, if any."""
        group = self.features.groups.get(str(key))
        is_position = isinstance(key, Integral) and 0 <= int(key) < self._table.n_columns
        if group and is_position:
            raise ValueError(
                f"{argument} has {key}, which could be a column's position or a group's name: "
                f"write {str(key)!r} for the group, or give the column by its name."
            )
        return group

    def _read_required(self, required: Any) -> tuple[int, ...]:
        keys = [required] if isinstance(required, str) or not np.iterable(required) else [*required]
        groups = [self._group("required", key) for key in keys]
        others = [key for key, group in zip(keys, groups) if not group]
        named = self._table.positions("required", others) + [group[0] for group in groups if group]
        return tuple(sorted({c for one in named for c in self.members_of.get(one, (one,))}))

    def _read_costs(self, costs: Any) -> list[float]:
        table = self._table
        values = np.asarray(self.by_column("costs", costs, 0) if hasattr(costs, "items") else costs)
        if values.shape != (table.n_columns,) or values.dtype.kind not in "iuf":
            raise ValueError(
                f"costs must give one number for each of the {table.n_columns} columns, or be a "
                "dict of numbers by the names of columns and groups."
            )
        if (bad := np.flatnonzero(~np.isfinite(values) | (values < 0))).size:
            culprits = ", ".join(map(repr, self.features.names_of(bad)[:5]))
            raise ValueError(f"costs must be finite and not negative: see {culprits}.")
        return values.astype(np.float64).tolist()


def _read_groups(table: Table, feature_groups: Any) -> dict[Any, tuple[int, ...]]:
    """Return the columns of each group, by its key in a dict or its place in a list."""
    feature_groups = () if feature_groups is None else feature_groups
    is_named = hasattr(feature_groups, "items")
    groups: dict[Any, tuple[int, ...]] = {}
    owners: dict[int, Any] = {}
    for key, group in feature_groups.items() if is_named else enumerate(feature_groups):
        if isinstance(group, str) or not np.iterable(group):
            raise ValueError(
                f"feature_groups must hold a list of columns for each group, got {group!r}: "
                "write, for example, {'colour': ['red', 'green']} or [['red', 'green'], [4, 5]]."
            )
        groups[key] = members = tuple(sorted(set(table.positions("feature_groups", group))))
        if shared := [column for column in members if column in owners]:
            which = f", {owners[shared[0]]!r} and {key!r}" if is_named else ""
            raise ValueError(
                f"feature_groups has {table.describe(shared)} in two groups{which}: merge the "
                "groups."
            )
        owners |= dict.fromkeys(members, key)
    return groups


def _read_names(table: Table, groups: dict[Any, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """Return the groups by their names as text, which must each name a single feature."""
    named = {str(key): columns for key, columns in groups.items()}
    if len(named) < len(groups):
        raise ValueError("feature_groups has two keys that read the same as text: rename one.")
    if empty := [name for name, columns in named.items() if not columns]:
        raise ValueError(f"feature_groups has no columns in {empty[0]!r}: list some, or drop it.")
    for column, name in enumerate(table.names):
        if name in named and column not in named[name]:
            raise ValueError(
                f"feature_groups has a group {name!r}, but that is the name of a column outside "
                "it: rename the group, or add the column to it."
            )
    return named
