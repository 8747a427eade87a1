"""The subsets that a fit offers, and the rules that pick one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, compress, pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeGuard

import moocore
import numpy as np

from deap_fs._arrays import divided_by_range
from deap_fs._individuals import Mask
from deap_fs._tables import html_parts, name_list, printable, text_table
from deap_fs.data import Fold
from deap_fs.problem import Columns, Features, FeatureSelectionProblem

Rule = str | float
RULES = ("auto", "knee", "lowest_error", "one_standard_error")
# At this loss, picks have about half of RFECV's columns and the same held-out error.
MAX_LOSS = 0.015


def fold_spread(errors: np.ndarray, of_one_fold: float = 0.0) -> float:
    """Return the standard deviation of errors over folds, or ``of_one_fold`` for a single one."""
    if len(errors) < 2:
        return of_one_fold
    spread = float(errors.std(ddof=1))
    return 0.0 if spread < 1e-14 * abs(errors[0]) else spread  # Equal errors may round apart.


def n_independent(folds: Sequence[Fold], n_rows: int) -> float:
    """Return how many folds count for a standard error. Repeats on the same rows count once."""
    return len(folds) * min(1.0, n_rows / sum(len(test) for _, test in folds))


class Subset(NamedTuple):
    """A row of a `SubsetTable`."""

    columns: tuple[int, ...]
    """Positions in X."""
    names: tuple[str, ...]
    """The names of their features. A named group is one feature."""
    cost: float
    """The total cost; without costs, the number of features."""
    search_error: float
    """The mean error over the folds on which the subsets were compared. New rows will err more."""
    spread: float
    """The standard deviation over those folds."""
    standard_error: float
    """The standard error of the search error."""
    allowance: float
    """What is added to the search error, for overfitting, when subsets are compared."""
    uncertainty: float
    """The standard error of the search error plus its allowance."""

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.names)

    @property
    def adjusted_error(self) -> float:
        """The search error plus its allowance."""
        return self.search_error + self.allowance


def subset_row(
    problem: FeatureSelectionProblem,
    columns: Sequence[int],
    errors: np.ndarray,
    folds: Sequence[Fold],
) -> Subset:
    """Return the row, without an allowance, of a subset with these errors on these folds."""
    spread, mask = fold_spread(errors), Mask.from_indices(columns, problem.n_features)
    noise = spread / n_independent(folds, problem.data.n_rows) ** 0.5
    error = float(f"{errors.mean():.12g}")
    return Subset(*described(problem, mask), error, spread, noise, 0.0, noise)


def described(
    problem: FeatureSelectionProblem, mask: Mask
) -> tuple[tuple[int, ...], tuple[str, ...], float]:
    """Return the columns, the names and the cost of a mask."""
    space, features = problem.space, problem.features
    return mask.indices, tuple(features.names_of(mask.indices)), space.size(mask)


def is_size(rule: Any) -> TypeGuard[int]:
    """Say whether a rule asks for a number of features."""
    return isinstance(rule, Integral) and not isinstance(rule, bool) and int(rule) >= 1


def is_share(rule: Any) -> TypeGuard[float]:
    """Say whether a rule gives the share of all features' score that may be lost."""
    return isinstance(rule, Real) and not isinstance(rule, Integral) and 0 <= float(rule) < 1


def check_rule(rule: Any) -> None:
    """Refuse anything but a rule's name, a size or a share."""
    if not (is_size(rule) or is_share(rule) or (isinstance(rule, str) and rule in RULES)):
        raise ValueError(
            f"pick must be one of {', '.join(map(repr, RULES))}, a whole number of features, or "
            f"the share of the score to give up, such as 0.01; got {rule!r}."
        )


class SubsetTable:
    """The best subset found for each size, smallest first: a sequence of `Subset` rows.

    With costs, they are the best for each cost, cheapest first. It prints as a table, and
    ``pandas.DataFrame(list(table))`` makes a frame of it.

    Parameters
    ----------
    subsets : sequence of Subset
        Of those with one size and cost, the one with the lowest adjusted error is kept.
    tolerance : float, default 0
        When a size is asked for, a larger subset within this many standard errors of the best is
        preferred to it.
    notes : sequence of str
        What was decided from the data. They print below the table.
    max_loss : float or None, default 0.015
        The share of the lowest error that the "auto" pick may give up for fewer features.

    Attributes
    ----------
    rule : str or number
        The rule whose pick the printed table marks.
    all_features : Subset or None
        The row of all features, if they were cross-validated. It is among the rows only if the
        constraints allow it.
    """

    # The default method sets these: whether the search errors are too overfitted to rule out a
    # larger subset, the costs that tests of the features leave for "auto", and `_between`'s input.
    is_wide, bounds = False, (0.0, math.inf)
    steps: Mapping[Columns, Sequence[Columns]] = {}

    def __init__(
        self,
        subsets: Sequence[Subset],
        tolerance: float = 0.0,
        notes: Sequence[str] = (),
        max_loss: float | None = MAX_LOSS,
    ) -> None:
        self.tolerance, self.notes, self.max_loss = tolerance, tuple(notes), max_loss
        self.rule: Rule = "auto"
        self.all_features: Subset | None = None
        best: dict[tuple[float, int], Subset] = {}
        for subset in sorted(subsets, key=lambda each: each.adjusted_error):
            best.setdefault((subset.cost, subset.size), subset)
        self.rows = [best[key] for key in sorted(best)]

    def refer_to(self, problem: FeatureSelectionProblem, all_features: Subset | None) -> None:
        """Keep what the rules need to know of a problem, and the row of all its features."""
        self._features: Features = problem.features
        self._perfect_score = 0.0 if problem.scorer.is_loss else 1.0
        whole = all_features and all_features.columns
        self.all_features = next((row for row in self if row.columns == whole), all_features)

    def after_gaps(self) -> list[Subset]:
        """Return the rows that follow some sizes without a row."""
        pairs = () if self.has_costs else pairwise(self)
        return [row for before, row in pairs if row.size > before.size + 1]

    @property
    def with_pick(self) -> list[Subset]:
        """The rows, and among them the marked pick even if it lies between two."""
        return sorted(dict.fromkeys([*self, self.pick(self.rule)]), key=lambda r: (r.cost, r.size))

    @property
    def curve(self) -> list[Subset]:
        """Like `with_pick`, but without all features if they lie far past every other size."""
        *others, last = rows = self.with_pick
        is_far = others and last is self.all_features and last.size > 2 * others[-1].size
        return others if is_far and last != self.pick(self.rule) else rows

    @property
    def has_costs(self) -> bool:
        """Whether the costs differ from the numbers of features."""
        return any(row.cost != row.size for row in self)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Subset:
        return self.rows[position]

    def __iter__(self) -> Iterator[Subset]:
        return iter(self.rows)

    def pick(self, rule: Rule = "auto") -> Subset:
        """Return the subset that a rule chooses; see `ParetoFeatureSelector`."""
        check_rule(rule)
        if is_size(rule):
            return self._at_most(rule)
        rows, errors, margin = self._compared(rule)
        if rule == "knee":
            return _knee(rows[: errors.argmin() + 1])
        return rows[np.argmax(errors <= errors.min() + margin)]

    def _compared(self, rule: Rule) -> tuple[list[Subset], np.ndarray, float]:
        """Return the rows that a rule compares, their errors, and the margin that it tolerates."""
        rows = self._by_cost()
        if rule in RULES[1:]:
            errors = np.array([row.search_error for row in rows])
            margin = rows[errors.argmin()].standard_error * (rule == "one_standard_error")
            return rows, errors, margin
        if rule == "auto":
            rows = [row for row in rows if self.bounds[0] <= row.cost <= self.bounds[1]]
            rows = rows if self.is_wide else _unbeaten(rows)
        errors = np.array([row.adjusted_error for row in rows])
        if is_share(rule):
            return rows, errors, max(0.0, self._error_within(rule) - errors.min())
        margin = rows[errors.argmin()].uncertainty / 2
        if self.max_loss is not None:
            margin = min(margin, self.max_loss * abs(errors.min()))
        return rows, errors, margin

    def _error_within(self, share: float) -> float:
        """Return the error of a score that is a share below that of all features."""
        if self.all_features is None:
            raise ValueError(
                f"pick={share:g} needs the score of all features, which this fit does not have, "
                "as happens with max_features, max_cost, max_time or a search alone. Instead, "
                f"fit with pick={share:g}, and with a new checkpoint if you have one. If the model "
                "fails on all features, pick by another rule."
            )
        error = self.all_features.search_error
        return error + share * abs(self._perfect_score - error) + 1e-12

    def within(self, cost: float) -> Subset:
        """Return the recommended subset within a budget; without costs, within a size."""
        if not (rows := [row for row in self if row.cost <= cost]):
            raise ValueError(
                f"No subset costs at most {cost:g}: the cheapest costs {self[0].cost:g}."
            )
        return self._recommended(rows + self._between(cost), lambda row: row.cost)

    def _at_most(self, size: int) -> Subset:
        if not (rows := [row for row in self._by_cost() if row.size <= size]):
            raise ValueError(
                f"No subset has at most {size} features: the smallest has "
                f"{min(row.size for row in self)}. Ask for more, or fit with max_features to keep "
                "the search small."
            )
        return self._recommended(rows + self._between(size), lambda row: row.size)

    def _between(self, size: float) -> list[Subset]:
        """Return the next row's first features, with interpolated errors, if a size has no row."""
        for below, above in pairwise(self):
            if below.size < size < above.size and (steps := self.steps.get(above.columns)):
                counts = np.cumsum([self._features.count(step) for step in steps])
                columns = tuple(sorted(chain(*steps[: sum(counts <= size)])))
                if len(names := tuple(self._features.names_of(columns))) > below.size:
                    share = math.log(len(names) / below.size, above.size / below.size)
                    figures = (1 - share) * np.array(below[3:]) + share * np.array(above[3:])
                    return [Subset(columns, names, float(len(names)), *figures.tolist())]
        return []

    def _recommended(self, rows: list[Subset], measure: Callable[[Subset], float]) -> Subset:
        best = min(rows, key=lambda row: row.adjusted_error)
        # On wide data, a larger subset that can't be told from the best is the safer one.
        limit = best.adjusted_error + self.tolerance * best.uncertainty
        return max([best, *(row for row in rows if row.adjusted_error < limit)], key=measure)

    def __repr__(self) -> str:
        return "\n".join([text_table(*self._table()), *map(printable, self._footnotes())])

    def _repr_html_(self) -> str:
        return html_parts([self._table(), *self._footnotes()])

    @property
    def _is_adjusted(self) -> bool:
        """Whether the marked pick goes by another figure than the search error."""
        return self.rule not in RULES[1:] and any(row.allowance for row in self)

    def _table(self) -> tuple[list[str], list[list[str]]]:
        priced, adjusted, picked = self.has_costs, self._is_adjusted, self.pick(self.rule)
        rows, whole = self.with_pick, self.all_features
        cells = [
            [
                *[f"{row.cost:g}"] * priced,
                f"{row.size}{' *' * (row == picked)}",
                f"{row.search_error:.4g}",
                f"{row.spread:.2g}",
                *[f"{row.adjusted_error:.4g}"] * adjusted,
                "all features"
                if row is whole and row != picked
                else name_list(row.names, row.size if row == picked else 8),
            ]
            for row in (rows if whole is None or whole in rows else [*rows, whole])
        ]
        figures = ["search error", "spread", *["adjusted error"] * adjusted]
        return [*["cost"] * priced, "features", *figures, "names"], cells

    def _footnotes(self) -> list[str]:
        explained = ["The adjusted error adds an allowance for overfitting to the search error."]
        return [f"* The pick: {self._reason()}.", *explained * self._is_adjusted, *self.notes]

    def _reason(self) -> str:
        rule, figure = self.rule, "adjusted error" if self._is_adjusted else "search error"
        if is_size(rule):
            reason = f"the best, or as good by {figure}, with at most {rule} features"
            between = ". Its errors are interpolated: fit with this pick to cross-validate it"
            return reason + between * (self.pick(rule) not in self.rows)
        if rule == "knee":
            return "the knee, past which the search error falls slowly"
        rows, errors, margin = self._compared(rule)
        least = "cheapest" if self.has_costs else "smallest"
        reason = f"the {least} subset whose {figure} is at most {errors.min() + margin:.4g}"
        if is_share(rule):
            within = f"within {100 * rule:g}% of the score of all features"
            return f"{reason}, {within}" if margin else f"the lowest {figure}, as none is {within}"
        reason += f", which is {errors.min():.4g} plus a margin" * bool(margin)
        if rule == "auto":
            (low, high), highest = self.bounds, errors.min() + margin
            passed_over = [r.cost for r in self if r not in rows and r.adjusted_error <= highest]
            if any(low <= cost <= high for cost in passed_over):
                reason += ". A subset counts only if no earlier row has as low a search error"
            if any(cost < low for cost in passed_over):
                reason += ". Smaller subsets do not count, as they lack a clearly real feature"
            if any(cost > high for cost in passed_over):
                reason += (
                    ". Larger subsets do not count: their gain is within the noise of the folds, "
                    "and tests like those of evidence() can't tell their other features from luck"
                )
        return reason

    def _by_cost(self) -> list[Subset]:
        return sorted(self.rows, key=lambda row: (row.cost, row.search_error))


def worth_their_cost(subsets: Sequence[Subset]) -> list[Subset]:
    """Drop each subset that another beats or equals in cost, size and both errors."""
    points = [(row.cost, row.size, row.search_error, row.adjusted_error) for row in subsets]
    return list(compress(subsets, moocore.is_nondominated(points)))


def _unbeaten(rows: list[Subset]) -> list[Subset]:
    """Keep, of rows sorted by cost, those whose search error is below that of all cheaper ones."""
    lowest_before = np.minimum.accumulate([np.inf, *(row.search_error for row in rows)])
    return [row for row, lowest in zip(rows, lowest_before) if row.search_error < lowest]


def _knee(rows: list[Subset]) -> Subset:
    """Return the row furthest below the line from the cheapest to the most accurate, the last."""
    points = np.array([(row.cost, row.search_error) for row in rows])
    heights = divided_by_range(points).sum(axis=1)
    return rows[len(rows) - 1 - int(heights[::-1].round(9).argmin())]
