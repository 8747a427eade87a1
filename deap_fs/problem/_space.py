"""The masks that a search may propose."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from deap_fs._individuals import Mask, MaskFitness, as_mask, assign, fitness_class
from deap_fs._randomness import Stream, pick, shuffled, stream
from deap_fs.problem._constraints import Constraints

# An order of columns judges a group by at most so many of its columns, so that a large group can't
# crowd the others out of the pool.
_MOST_JUDGED_MEMBERS = 10


class SearchSpace:
    """Feasibility, repair and enumeration under a problem's constraints.

    A mask always has a bit per column, but a search decides only on *genes*: the first column of
    each group or lone column that is neither required nor unselectable, as a constant
    column is. The other bits follow from the genes and the constraints.

    Attributes
    ----------
    features : Features
        What sizes count: a named group is one feature, and so is any other column.
    genes : list of int
    gene_of : ndarray
        For each column, the first column of its group.
    fitness_class : type
        The class of fitness that the masks have.
    """

    def __init__(self, rules: Constraints, unselectable: np.ndarray, n_objectives: int = 2) -> None:
        self.rules, self.features = rules, rules.features
        self.fitness_class = fitness_class(n_objectives)
        self.n_features = len(unselectable)
        self._unselectable, self.gene_of = unselectable, np.arange(self.n_features)
        self._n_required = self.features.count(rules.required)
        self._widths = {lead: self.features.count(each) for lead, each in rules.groups.items()}
        is_gene = ~unselectable
        for lead, members in rules.groups.items():
            self.gene_of[list(members)] = lead
            is_gene[list(members)] = False
            is_gene[lead] = not unselectable[list(members)].all()
        is_gene[list(rules.required)] = False
        self.genes: list[int] = np.flatnonzero(is_gene).tolist()
        if not self.genes and not rules.required:
            raise ValueError("Every column of X is constant or only counts the rows: check X.")
        self._fixed = Mask(~is_gene)
        self._fixed_positions = frozenset(self._fixed.indices)
        self.has_followers = bool(rules.groups or rules.required)
        self._only_sizes = not self.has_followers and rules.max_cost == math.inf
        sizes = range(rules.min_features, rules.max_features + 1)
        is_plain = self._only_sizes and is_gene.all() and self.fitness_class is MaskFitness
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
        settings = {"genes": self.genes} | {name: getattr(self.rules, name) for name in names}
        return settings | ({"named groups": True} if self.features.groups else {})

    def size(self, mask: Mask) -> float:
        """Return the default second objective: the number of features, or their total cost."""
        rules = self.rules
        return float(self.count(mask)) if rules.costs is None else rules.cost(mask.indices)

    def count(self, mask: Mask) -> int:
        """Return the number of features."""
        return self.features.count(mask.indices) if self.features.groups else mask.sum()

    def feature_costs(self) -> np.ndarray:
        """Return the cost of each feature; without costs, 1."""
        costs = self.rules.costs
        return np.ones(len(self.features.names)) if costs is None else self.features.sums(costs)

    def gene_cost(self, gene: int) -> float:
        """Return the cost of a gene's columns; without costs, 0."""
        return 0.0 if self.rules.costs is None else self.rules.cost(self._members(gene))

    def n_selected(self, genes: Sequence[int]) -> int:
        """Return how many features are selected when these genes are."""
        widths = self._widths
        return self._n_required + (sum(widths.get(g, 1) for g in genes) if widths else len(genes))

    def allows(self, mask: Mask) -> bool:
        """Say whether a mask meets the constraints."""
        rules = self.rules
        if not rules.min_features <= self.count(mask) <= rules.max_features:
            return False
        if self._only_sizes:
            return True
        chosen = set(mask.indices)
        return (
            chosen.issuperset(rules.required)
            and all(chosen.issuperset(rules.group_of.get(column, ())) for column in chosen)
            and (rules.costs is None or rules.cost(mask.indices) <= rules.max_cost)
        )

    def strip(self, mask: Mask) -> None:
        """Clear every bit that is not a gene."""
        if not self._fixed_positions:
            return
        if mask.has_bits:
            if stray := mask.bits & self._fixed.bits:
                mask.bits ^= stray
        elif not self._fixed_positions.isdisjoint(mask.indices):
            mask.indices = self.genes_of(mask)

    def genes_of(self, mask: Mask) -> tuple[int, ...]:
        """Return the genes that a mask selects."""
        return tuple(i for i in mask.indices if i not in self._fixed_positions)

    def repair(self, individual: Any, rng: Stream | None = None) -> None:
        """Make a bit string feasible in place, keeping as many of its genes as fit.

        A `Mask` with the default fitness also gets the one for the problem's number of objectives.
        """
        # Operators call this for every child, and most children need nothing.
        if type(individual) is Mask and individual.sum() in self._sizes_without_repair:
            return
        mask, rules = as_mask(individual), self.rules
        if type(mask.fitness) is MaskFitness is not self.fitness_class:
            mask.fitness = self.fitness_class()
        self.strip(mask)
        if not (self._only_sizes and rules.min_features <= mask.sum() <= rules.max_features):
            genes: Sequence[int] = mask.indices
            if not self._feasible(genes):
                genes = self._refit(genes, stream(rng))
            mask.indices = self.columns(genes)
        if mask is not individual:
            assign(individual, mask.indices)

    def mask(self, genes: Iterable[int], rng: Stream | None = None) -> Mask:
        """Return the feasible mask that keeps as many of the genes as fit."""
        mask = Mask.from_indices(genes, self.n_features)
        self.repair(mask, rng)
        return mask

    def columns(self, genes: Iterable[int]) -> list[int]:
        """Return the columns that are selected when these genes are."""
        return [*self.rules.required, *(c for gene in genes for c in self._members(gene))]

    def has_room(self, genes: Sequence[int]) -> bool:
        """Say whether these genes keep within ``max_features`` and ``max_cost``."""
        return self.n_selected(genes) <= self.rules.max_features and self._affordable(genes)

    def by_gene(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores of columns into scores of genes: a group's best, and -inf for the rest."""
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
        """Return the columns by which to judge the genes, those with the best scores first."""
        is_candidate = ~np.asarray(self._fixed)[self.gene_of] & ~self._unselectable
        for members in map(np.array, self.rules.groups.values()):
            members = members[is_candidate[members]]
            worst = np.argsort(-scores[members], kind="stable")[_MOST_JUDGED_MEMBERS:]
            is_candidate[members[worst]] = False
        columns = np.flatnonzero(is_candidate)
        return columns[np.argsort(-scores[columns], kind="stable")]

    def every_mask(self, limit: int) -> list[Mask] | None:
        """Return all feasible masks, smallest first, or None if there are more than ``limit``."""
        rules, n = self.rules, len(self.genes)
        # If each gene is one feature, the count is known without listing.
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
        return [self.mask(genes) for genes in sorted(subsets, key=len)]

    def _grow(self) -> Iterator[tuple[int, ...]]:
        """Yield each set of genes under the upper bounds that could still reach the lower one."""
        rules = self.rules
        genes = sorted(self.genes, key=self.gene_cost)
        widths = [self._width(gene) for gene in genes]
        width_from = np.cumsum(widths[::-1])[::-1].tolist()
        stack: list[tuple[tuple[int, ...], int, int]] = [((), 0, self._n_required)]
        yield ()
        while stack:
            chosen, start, size = stack.pop()
            for at in range(start, len(genes) if size < rules.max_features else 0):
                grown = (*chosen, genes[at])
                if size + width_from[at] < rules.min_features or not self._affordable(grown):
                    break
                if size + widths[at] <= rules.max_features:
                    yield grown
                    stack.append((grown, at + 1, size + widths[at]))

    def _width(self, gene: int) -> int:
        return self._widths.get(gene, 1)

    def _members(self, gene: int) -> tuple[int, ...]:
        return self.rules.groups.get(gene) or (gene,)

    def _affordable(self, genes: Iterable[int]) -> bool:
        rules = self.rules
        return rules.max_cost == math.inf or rules.cost(self.columns(genes)) <= rules.max_cost

    def _feasible(self, genes: Sequence[int]) -> bool:
        return self.n_selected(genes) >= self.rules.min_features and self.has_room(genes)

    def _refit(self, wanted: Sequence[int], rng: Stream) -> list[int]:
        """Keep wanted genes in random order while they fit, then add others up to the minimum."""
        rules = self.rules
        kept: dict[int, None] = {}
        size, cost = self._n_required, rules.cost(rules.required)
        for source, enough in (wanted, rules.max_features), (self.genes, rules.min_features):
            for gene in shuffled(source, rng):
                if size >= enough:
                    break
                grown = size + self._width(gene), cost + self.gene_cost(gene)
                fits = grown[0] <= rules.max_features and grown[1] <= rules.max_cost * (1 + 1e-13)
                if fits and gene not in kept:
                    kept[gene] = None
                    size, cost = grown
        if self._feasible(list(kept)):
            return list(kept)
        # The early picks left no way to the minimum: trade them into a mask known to be feasible.
        genes = list(self._fallback)
        for gene in kept:
            trial = genes.copy()
            trial[pick(range(len(trial)), rng)] = gene
            if gene not in genes and self._feasible(trial):
                genes = trial
        return genes

    def _cheapest_feasible(self) -> list[int]:
        """Solve the knapsack that the constraints form, or say that they contradict each other."""
        rules = self.rules
        by_width: dict[int, list[int]] = {}
        if rules.groups or rules.costs is not None:
            for gene in sorted(self.genes, key=self.gene_cost):
                by_width.setdefault(self._width(gene), []).append(gene)
        else:
            by_width[1] = self.genes
        # For each reachable size: its lowest cost, and how many genes of each width that takes.
        best: dict[int, tuple[float, dict[int, int]]] = {self._n_required: (0.0, {})}
        for width, genes in by_width.items():
            for size, (cost, counts) in list(best.items()):
                for count, gene in enumerate(genes, start=1):
                    if size >= rules.min_features or size + width > rules.max_features:
                        break
                    size, cost = size + width, cost + self.gene_cost(gene)
                    if size not in best or cost < best[size][0]:
                        best[size] = cost, {**counts, width: count}
        large_enough = [entry for size, entry in best.items() if size >= rules.min_features]
        if not large_enough:
            raise ValueError(
                f"No subset has from min_features={rules.min_features} to "
                f"max_features={rules.max_features} features, given the feature_groups and that "
                f"{self.n_selected(self.genes)} features are not constant: widen the range."
            )
        counts = min(large_enough, key=lambda entry: entry[0])[1]
        genes = [gene for width, count in counts.items() for gene in by_width[width][:count]]
        if not self._affordable(genes):
            raise ValueError(
                f"max_cost={rules.max_cost:g} is below {rules.cost(self.columns(genes)):g}, the "
                "cost of the cheapest subset that required and min_features allow: raise it."
            )
        return genes
