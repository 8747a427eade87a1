"""The masks that a search may propose."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from deap_fs._individuals import Mask, MaskFitness, as_mask, assign, fitness_class
from deap_fs._randomness import Stream, pick, shuffled, stream
from deap_fs.problem._constraints import Constraints

# Most columns of one group that an order looks at, so that a large group can't crowd out the rest.
_MAX_CANDIDATES_PER_GROUP = 10


class SearchSpace:
    """Feasibility, repair and enumeration under a problem's constraints.

    A mask has a bit per column, but a search decides on groups of columns. Here a column outside
    ``feature_groups`` is a group of one, and a group goes by the position of its first column.
    Repair sets the bits of its other columns, and those of the required ones.

    Attributes
    ----------
    features : Features
        What sizes count: a named group is one feature, and so is any other column.
    free_groups : list of int
        The groups that a search decides on: those that are neither required nor unselectable.
    group_of : ndarray
        The group of each column.
    fitness_class : type
        The class of fitness that the masks have.
    """

    def __init__(self, rules: Constraints, unselectable: np.ndarray, n_objectives: int = 2) -> None:
        self.rules, self.features = rules, rules.features
        self.fitness_class = fitness_class(n_objectives)
        self.n_features = len(unselectable)
        self._unselectable, self.group_of = unselectable, np.arange(self.n_features)
        self._n_required = self.features.count(rules.required)
        self._widths = {lead: self.features.count(each) for lead, each in rules.groups.items()}
        is_free = ~unselectable
        for lead, members in rules.groups.items():
            self.group_of[list(members)] = lead
            is_free[list(members)] = False
            is_free[lead] = not unselectable[list(members)].all()
        is_free[list(rules.required)] = False
        self.free_groups: list[int] = np.flatnonzero(is_free).tolist()
        if not self.free_groups and not rules.required:
            raise ValueError("Every column of X is constant or only counts the rows: check X.")
        self._fixed = Mask(~is_free)
        self._fixed_positions = frozenset(self._fixed.indices)
        self.has_followers = bool(rules.groups or rules.required)
        self._only_sizes = not self.has_followers and rules.max_cost == math.inf
        self._allowed_sizes = sizes = range(rules.min_features, rules.max_features + 1)
        is_plain = self._only_sizes and is_free.all() and self.fitness_class is MaskFitness
        self._sizes_without_repair = sizes if is_plain else range(0)
        self._fallback = self._cheapest_feasible()

    @property
    def min_size(self) -> int:
        """The fewest features that ``min_features`` and ``required`` allow."""
        return max(self.rules.min_features, self._n_required)

    @property
    def max_size(self) -> int | None:
        """The most features that a mask may have, or None if the user set no bound."""
        most = min(self.rules.max_features, len(self.features.names))
        return most if self.rules.has_max_features else None

    @property
    def size_name(self) -> str:
        """What `size` measures: "features" or "cost"."""
        return "features" if self.rules.costs is None else "cost"

    def checkpoint_settings(self) -> dict[str, Any]:
        """Return what identifies the space in a checkpoint."""
        names = ("min_features", "max_features", "required", "groups", "costs", "max_cost")
        # "genes" is the key under which stored files have the free groups.
        settings = {"genes": self.free_groups} | {name: getattr(self.rules, name) for name in names}
        return settings | ({"named groups": True} if self.features.groups else {})

    def size(self, mask: Mask) -> float:
        """Return the default second objective: the number of features, or their total cost."""
        rules = self.rules
        return float(self.count(mask)) if rules.costs is None else rules.cost(mask.indices)

    def sizes(self, masks: Sequence[Mask]) -> Iterable[float]:
        """Return the `size` of each mask, with fewer calls where it is the number of bits."""
        is_plain = self.rules.costs is None and not self.features.groups
        return map(float, map(Mask.sum, masks)) if is_plain else map(self.size, masks)

    def count(self, mask: Mask) -> int:
        """Return the number of features."""
        return self.features.count(mask.indices) if self.features.groups else mask.sum()

    def feature_costs(self) -> np.ndarray:
        """Return the cost of each feature; without costs, 1."""
        costs = self.rules.costs
        return np.ones(len(self.features.names)) if costs is None else self.features.sums(costs)

    def group_cost(self, group: int) -> float:
        """Return the cost of a group's columns; without costs, 0."""
        return 0.0 if self.rules.costs is None else self.rules.cost(self._members(group))

    def n_selected(self, groups: Sequence[int]) -> int:
        """Return how many features are selected when these groups are."""
        widths = self._widths
        return self._n_required + (sum(widths.get(g, 1) for g in groups) if widths else len(groups))

    def allowed(self, masks: Sequence[Mask]) -> list[bool]:
        """Say of each mask whether it meets the constraints."""
        if self._only_sizes:
            return [mask.sum() in self._allowed_sizes for mask in masks]
        return list(map(self.allows, masks))

    def allows(self, mask: Mask) -> bool:
        """Say whether a mask meets the constraints."""
        rules = self.rules
        if self.count(mask) not in self._allowed_sizes:
            return False
        chosen = set(mask.indices)
        return (
            chosen.issuperset(rules.required)
            and all(chosen.issuperset(rules.members_of.get(column, ())) for column in chosen)
            and (rules.costs is None or rules.cost(mask.indices) <= rules.max_cost)
        )

    def strip(self, mask: Mask) -> None:
        """Clear every bit except those of the first columns of the free groups."""
        if not self._fixed_positions:
            return
        if mask.has_bits:
            if stray := mask.bits & self._fixed.bits:
                mask.bits ^= stray
        elif not self._fixed_positions.isdisjoint(mask.indices):
            mask.indices = self.groups_of(mask)

    def groups_of(self, mask: Mask) -> tuple[int, ...]:
        """Return the free groups that a mask selects."""
        return tuple(i for i in mask.indices if i not in self._fixed_positions)

    def repair(self, individual: Any, rng: Stream | None = None) -> None:
        """Make a bit string feasible in place, keeping as many of its groups as fit.

        A `Mask` with the default fitness also gets the one for the problem's number of objectives.
        """
        mask, rules = as_mask(individual), self.rules
        if type(mask.fitness) is MaskFitness is not self.fitness_class:
            mask.fitness = self.fitness_class()
        self.strip(mask)
        if not (self._only_sizes and rules.min_features <= mask.sum() <= rules.max_features):
            groups: Sequence[int] = mask.indices
            if not self._feasible(groups):
                groups = self._refit(groups, stream(rng))
            mask.indices = self.columns(groups)
        if mask is not individual:
            assign(individual, mask.indices)

    def repair_all(self, individuals: Iterable[Any], rng: Stream | None = None) -> None:
        """Repair the children of an operator, most of which need nothing."""
        for each in individuals:
            if type(each) is not Mask or each.sum() not in self._sizes_without_repair:
                self.repair(each, rng)

    def mask(self, groups: Iterable[int], rng: Stream | None = None) -> Mask:
        """Return the feasible mask that keeps as many of the groups as fit."""
        mask = Mask.from_indices(groups, self.n_features)
        self.repair(mask, rng)
        return mask

    def columns(self, groups: Iterable[int]) -> list[int]:
        """Return the columns that are selected when these groups are."""
        return [*self.rules.required, *(c for group in groups for c in self._members(group))]

    def has_room(self, groups: Sequence[int]) -> bool:
        """Say whether these groups keep within ``max_features`` and ``max_cost``."""
        return self.n_selected(groups) <= self.rules.max_features and self._affordable(groups)

    def by_group(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores of columns into scores of groups: a group's best, and -inf for the rest."""
        merged = np.where(np.asarray(self._fixed), -np.inf, scores)
        for lead, members in self.rules.groups.items():
            if lead not in self._fixed_positions:
                merged[lead] = scores[list(members)].max()
        return merged

    def by_column(self, argument: str, scores: Any) -> Any:
        """Turn a dict of feature scores, whose keys may name groups, into a list by column."""
        is_keyed = hasattr(scores, "items")
        return self.rules.by_column(argument, scores, -np.inf) if is_keyed else scores

    def candidates(self, scores: np.ndarray) -> np.ndarray:
        """Return the columns that stand for the free groups in an order, best score first."""
        is_candidate = ~np.asarray(self._fixed)[self.group_of] & ~self._unselectable
        for members in map(np.array, self.rules.groups.values()):
            members = members[is_candidate[members]]
            worst = np.argsort(-scores[members], kind="stable")[_MAX_CANDIDATES_PER_GROUP:]
            is_candidate[members[worst]] = False
        columns = np.flatnonzero(is_candidate)
        return columns[np.argsort(-scores[columns], kind="stable")]

    def every_mask(self, limit: int) -> list[Mask] | None:
        """Return all feasible masks, smallest first, or None if there are more than ``limit``."""
        rules, n = self.rules, len(self.free_groups)
        # If each group is one feature, the count is known without listing.
        if set(self._widths.values()) <= {1} and rules.max_cost == math.inf:
            low, high = (b - self._n_required for b in (rules.min_features, rules.max_features))
            total = 0
            for size in range(max(low, 0), min(high, n) + 1):
                if (total := total + math.comb(n, size)) > limit:
                    return None
        # A tight cost can make most steps dead ends, so steps are limited as well as masks.
        steps = self._grow()
        found = filter(self._feasible, islice(steps, 20 * limit + 100_000))
        subsets = list(islice(found, limit + 1))
        if len(subsets) > limit or next(steps, None) is not None:
            return None
        return [self.mask(groups) for groups in sorted(subsets, key=len)]

    def _grow(self) -> Iterator[tuple[int, ...]]:
        """Yield each set of groups under the upper bounds that could still reach the lower one."""
        rules = self.rules
        groups = sorted(self.free_groups, key=self.group_cost)
        widths = [self._width(group) for group in groups]
        width_from = np.cumsum(widths[::-1])[::-1].tolist()
        stack: list[tuple[tuple[int, ...], int, int]] = [((), 0, self._n_required)]
        yield ()
        while stack:
            chosen, start, size = stack.pop()
            for at in range(start, len(groups) if size < rules.max_features else 0):
                grown = (*chosen, groups[at])
                if size + width_from[at] < rules.min_features or not self._affordable(grown):
                    break
                if size + widths[at] <= rules.max_features:
                    yield grown
                    stack.append((grown, at + 1, size + widths[at]))

    def _width(self, group: int) -> int:
        return self._widths.get(group, 1)

    def _members(self, group: int) -> tuple[int, ...]:
        return self.rules.groups.get(group) or (group,)

    def _affordable(self, groups: Iterable[int]) -> bool:
        rules = self.rules
        return rules.max_cost == math.inf or rules.cost(self.columns(groups)) <= rules.max_cost

    def _feasible(self, groups: Sequence[int]) -> bool:
        return self.n_selected(groups) >= self.rules.min_features and self.has_room(groups)

    def _refit(self, wanted: Sequence[int], rng: Stream) -> list[int]:
        """Keep wanted groups in random order while they fit, then add others up to the minimum."""
        rules = self.rules
        kept: dict[int, None] = {}
        size, cost = self._n_required, rules.cost(rules.required)
        for source, enough in (wanted, rules.max_features), (self.free_groups, rules.min_features):
            for group in shuffled(source, rng):
                if size >= enough:
                    break
                grown = size + self._width(group), cost + self.group_cost(group)
                fits = grown[0] <= rules.max_features and grown[1] <= rules.max_cost * (1 + 1e-13)
                if fits and group not in kept:
                    kept[group] = None
                    size, cost = grown
        if self._feasible(list(kept)):
            return list(kept)
        # These groups leave no way to reach the minimum, so swap them into a known feasible mask.
        groups = list(self._fallback)
        for group in kept:
            trial = groups.copy()
            trial[pick(range(len(trial)), rng)] = group
            if group not in groups and self._feasible(trial):
                groups = trial
        return groups

    def _cheapest_feasible(self) -> list[int]:
        """Solve the knapsack that the constraints form, or say that they contradict each other."""
        rules = self.rules
        by_width: dict[int, list[int]] = {}
        if rules.groups or rules.costs is not None:
            for group in sorted(self.free_groups, key=self.group_cost):
                by_width.setdefault(self._width(group), []).append(group)
        else:
            by_width[1] = self.free_groups
        # For each reachable size: its lowest cost, and how many groups of each width that takes.
        best: dict[int, tuple[float, dict[int, int]]] = {self._n_required: (0.0, {})}
        for width, groups in by_width.items():
            for size, (cost, counts) in list(best.items()):
                for count, group in enumerate(groups, start=1):
                    if size >= rules.min_features or size + width > rules.max_features:
                        break
                    size, cost = size + width, cost + self.group_cost(group)
                    if size not in best or cost < best[size][0]:
                        best[size] = cost, {**counts, width: count}
        large_enough = [entry for size, entry in best.items() if size >= rules.min_features]
        if not large_enough:
            raise ValueError(
                f"No subset has from min_features={rules.min_features} to "
                f"max_features={rules.max_features} features, given the feature_groups and that "
                f"{self.n_selected(self.free_groups)} features are not constant: widen the range."
            )
        counts = min(large_enough, key=lambda entry: entry[0])[1]
        groups = [group for width, count in counts.items() for group in by_width[width][:count]]
        if not self._affordable(groups):
            raise ValueError(
                f"max_cost={rules.max_cost:g} is below {rules.cost(self.columns(groups)):g}, the "
                "cost of the cheapest subset that required and min_features allow: raise it."
            )
        return groups
