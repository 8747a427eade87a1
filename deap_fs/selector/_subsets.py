"""The subsets that a fit offers, and the rules that pick one."""

from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

import moocore
import numpy as np

from deap_fs._arrays import divided_by_range
from deap_fs._individuals import Mask
from deap_fs._tables import html_table, name_list, printable, text_table
from deap_fs.data import Fold
from deap_fs.problem import FeatureSelectionProblem

RULES = ("auto", "knee", "lowest_error", "one_standard_error")


def fold_spread(errors: np.ndarray, of_one_fold: float = 0.0) -> float:
    """Return the standard deviation of errors over folds, or ``of_one_fold`` for a single one."""
    return float(errors.std(ddof=1)) if len(errors) > 1 else of_one_fold


def standard_error(errors: np.ndarray, folds: Sequence[Fold], n_rows: int) -> float:
    """Return the standard error of the mean over folds. Repeats on the same rows count once."""
    n_independent = len(errors) * min(1.0, n_rows / sum(len(test) for _, test in folds))
    return fold_spread(errors) / n_independent**0.5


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


def cross_validate(problem: FeatureSelectionProblem, masks: Sequence[Mask]) -> list[Subset]:
    """Return a row for each mask, leaving out those on which the estimator fails."""
    subsets, data = [], problem.data
    for mask, errors in zip(masks, problem.fold_errors(masks, on_failure="rank_last")):
        if np.isfinite(errors).all():
            noise = standard_error(errors, problem.folds, data.n_rows)
            error = float(f"{errors.mean():.12g}")
            subsets.append(
                Subset(*_described(problem, mask), error, fold_spread(errors), noise, 0.0, noise)
            )
    return subsets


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
    """

    def __init__(
        self, subsets: Sequence[Subset], tolerance: float = 0.0, notes: Sequence[str] = ()
    ) -> None:
        self.tolerance, self.notes = tolerance, tuple(notes)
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
        rows = sorted(self.rows, key=lambda row: (row.cost, row.search_error))
        if not isinstance(rule, str):
            return self._at_most(rule, rows)
        if rule == "auto":
            rows = _unbeaten(rows)
            errors = np.array([row.adjusted_error for row in rows])
            tolerance = rows[errors.argmin()].uncertainty / 2
        else:
            errors = np.array([row.search_error for row in rows])
            tolerance = rows[errors.argmin()].standard_error * (rule == "one_standard_error")
        if rule == "knee":
            return _knee(rows[: errors.argmin() + 1])
        return rows[np.argmax(errors <= errors.min() + tolerance)]

    def within(self, cost: float) -> Subset:
        """Return the recommended subset that costs at most so much; without costs, of that size."""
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
        return "\n".join([text_table(*self._table()), *map(printable, self.notes)])

    def _repr_html_(self) -> str:
        return html_table(*self._table()) + "".join(f"<p>{escape(n)}</p>" for n in self.notes)

    def _table(self) -> tuple[list[str], list[list[str]]]:
        priced = self.has_costs
        cells = [
            [
                *[f"{row.cost:g}"] * priced,
                str(row.size),
                f"{row.search_error:.4g}",
                f"{row.spread:.2g}",
                name_list(row.names, 8),
            ]
            for row in self
        ]
        return [*["cost"] * priced, "features", "search error", "spread", "names"], cells


class Selection(NamedTuple):
    """What a selector's method returns."""

    table: SubsetTable
    resampled_picks: list[tuple[int, ...]]
    """The subsets that the selection frequency counts."""

    def as_state(self) -> dict[str, Any]:
        """Return the selection as plain data, under the keys of a checkpoint."""
        table = self.table
        rows = {"subsets": list(map(tuple, table)), "hedge": table.tolerance, "notes": table.notes}
        return rows | {"voters": self.resampled_picks}

    @classmethod
    def from_state(cls, state: dict[str, Any], problem: FeatureSelectionProblem) -> "Selection":
        """Return the selection that `as_state` describes, with the problem's names and sizes."""
        subsets = [
            Subset(*_described(problem, Mask.from_indices(row[0], problem.n_features)), *row[3:])
            for row in state["subsets"]
        ]
        return cls(SubsetTable(subsets, state["hedge"], state.get("notes", ())), state["voters"])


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
