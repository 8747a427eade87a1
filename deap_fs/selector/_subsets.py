"""The subsets that a fit offers, and the rules that pick one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

import moocore
import numpy as np

from deap_fs._arrays import divided_by_range
from deap_fs._individuals import Mask
from deap_fs._tables import html_parts, name_list, printable, text_table
from deap_fs.data import Fold
from deap_fs.problem import FeatureSelectionProblem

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
    return Subset(*_described(problem, mask), error, spread, noise, 0.0, noise)


def _described(
    problem: FeatureSelectionProblem, mask: Mask
) -> tuple[tuple[int, ...], tuple[str, ...], float]:
    """Return the columns, the names and the cost of a mask."""
    space, features = problem.space, problem.features
    return mask.indices, tuple(features.names_of(mask.indices)), space.size(mask)


def check_rule(rule: Any) -> None:
    """Refuse anything but a rule's name or a size."""
    is_size = isinstance(rule, Integral) and not isinstance(rule, bool) and int(rule) >= 1
    if not is_size and not (isinstance(rule, str) and rule in RULES):
        raise ValueError(
            f"pick must be one of {', '.join(map(repr, RULES))} or a number of features, "
            f"got {rule!r}."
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
    rule : str or int
        The rule whose pick the printed table marks.
    """

    def __init__(
        self,
        subsets: Sequence[Subset],
        tolerance: float = 0.0,
        notes: Sequence[str] = (),
        max_loss: float | None = MAX_LOSS,
    ) -> None:
        self.tolerance, self.notes, self.max_loss = tolerance, tuple(notes), max_loss
        self.rule: str | int = "auto"
        best: dict[tuple[float, int], Subset] = {}
        for subset in sorted(subsets, key=lambda each: each.adjusted_error):
            best.setdefault((subset.cost, subset.size), subset)
        self.rows = [best[key] for key in sorted(best)]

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

    def pick(self, rule: str | int = "auto") -> Subset:
        """Return the subset that a rule chooses; see `ParetoFeatureSelector`."""
        check_rule(rule)
        rows = self._by_cost()
        if not isinstance(rule, str):
            return self._at_most(rule, rows)
        rows, errors, margin = self._compared(rule, rows)
        if rule == "knee":
            return _knee(rows[: errors.argmin() + 1])
        return rows[np.argmax(errors <= errors.min() + margin)]

    def _compared(self, rule: str, rows: list[Subset]) -> tuple[list[Subset], np.ndarray, float]:
        """Return the rows that a rule compares, their errors, and the margin that it tolerates."""
        if rule != "auto":
            errors = np.array([row.search_error for row in rows])
            return (
                rows,
                errors,
                rows[errors.argmin()].standard_error * (rule == "one_standard_error"),
            )
        rows = _unbeaten(rows)
        errors = np.array([row.adjusted_error for row in rows])
        margin = rows[errors.argmin()].uncertainty / 2
        if self.max_loss is not None:
            margin = min(margin, self.max_loss * abs(errors.min()))
        return rows, errors, margin

    def within(self, cost: float) -> Subset:
        """Return the recommended subset that within a budget; without costs, within a size."""
        if not (rows := [row for row in self if row.cost <= cost]):
            raise ValueError(
                f"No subset costs at most {cost:g}: the cheapest costs {self[0].cost:g}."
            )
        return self._recommended(rows, lambda row: row.cost)

    def _at_most(self, size: int, rows: list[Subset]) -> Subset:
        if not (rows := [row for row in rows if row.size <= size]):
            raise ValueError(
                f"No subset has at most {size} features: the smallest has "
                f"{min(row.size for row in self)}. Ask for more, or fit with max_features to keep "
                "the search small."
            )
        return self._recommended(rows, lambda row: row.size)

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
        cells = [
            [
                *[f"{row.cost:g}"] * priced,
                f"{row.size}{' *' * (row is picked)}",
                f"{row.search_error:.4g}",
                f"{row.spread:.2g}",
                *[f"{row.adjusted_error:.4g}"] * adjusted,
                name_list(row.names, row.size if row is picked else 8),
            ]
            for row in self
        ]
        figures = ["search error", "spread", *["adjusted error"] * adjusted]
        return [*["cost"] * priced, "features", *figures, "names"], cells

    def _footnotes(self) -> list[str]:
        figure = "adjusted error" if self._is_adjusted else "search error"
        if not isinstance(self.rule, str):
            reason = f"the best, or as good by {figure}, with at most {self.rule} features"
        elif self.rule == "knee":
            reason = "the knee, past which the search error falls slowly"
        else:
            _, errors, margin = self._compared(self.rule, self._by_cost())
            least = "cheapest" if self.has_costs else "smallest"
            reason = f"the {least} subset whose {figure} is at most {errors.min() + margin:.4g}"
            reason += f", which is {errors.min():.4g} plus a margin" * bool(margin)
            if self._is_adjusted and errors.min() > min(row.adjusted_error for row in self):
                reason += ". A subset counts only if none above it has as low a search error"
        explained = ["The adjusted error adds an allowance for overfitting to the search error."]
        return [f"* The pick: {reason}.", *explained * self._is_adjusted, *self.notes]

    def _by_cost(self) -> list[Subset]:
        return sorted(self.rows, key=lambda row: (row.cost, row.search_error))


class Selection(NamedTuple):
    """What a selector's method returns."""

    table: SubsetTable
    resampled_picks: list[tuple[int, ...]]
    """The subsets that the selection frequency counts."""

    def as_state(self) -> dict[str, Any]:
        """Return the selection as plain data, under the keys of a checkpoint."""
        table = self.table
        rows = {"subsets": list(map(tuple, table)), "hedge": table.tolerance, "notes": table.notes}
        return rows | {"voters": self.resampled_picks, "max loss": table.max_loss}

    @classmethod
    def from_state(cls, state: dict[str, Any], problem: FeatureSelectionProblem) -> "Selection":
        """Return the selection that `as_state` describes, with the problem's names and sizes."""
        subsets = [
            Subset(*_described(problem, Mask.from_indices(row[0], problem.n_features)), *row[3:])
            for row in state["subsets"]
        ]
        table = SubsetTable(subsets, state["hedge"], state.get("notes", ()), state.get("max loss"))
        return cls(table, state["voters"])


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
