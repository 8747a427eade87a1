"""The subsets that a fit offers, and the rules that pick one."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from deap_fs._individuals import Mask
from deap_fs._tables import html_table, name_list, text_table
from deap_fs.data import Fold
from deap_fs.problem import FeatureSelectionProblem

RULES = ("auto", "knee", "lowest_error", "one_standard_error")


def standard_error(errors: np.ndarray, folds: Sequence[Fold], n_rows: int) -> float:
    """Return that of the mean over folds. Repeated folds test the same rows, and count once."""
    n_independent = len(errors) * min(1.0, n_rows / sum(len(test) for _, test in folds))
    return _spread(errors) / n_independent**0.5


def _spread(errors: np.ndarray) -> float:
    return float(errors.std(ddof=1)) if len(errors) > 1 else 0.0


class Subset(NamedTuple):
    """A row of a `SubsetTable`."""

    columns: tuple[int, ...]
    """Positions in X."""
    names: tuple[str, ...]
    cost: float
    """The total cost; without costs, the number of columns."""
    search_error: float
    """The mean over the folds that the fit chose by. New rows will err more."""
    spread: float
    """The standard deviation over those folds."""
    standard_error: float
    allowance: float
    """What is added to the search error, for overfitting, when subsets are compared."""
    uncertainty: float
    """The standard error of that sum."""

    @classmethod
    def of(cls, problem: FeatureSelectionProblem, mask: Mask, fold_errors: np.ndarray) -> "Subset":
        """Summarise a mask's errors on the problem's folds."""
        noise = standard_error(fold_errors, problem.folds, len(problem.task.y))
        return cls(
            columns=mask.indices,
            names=tuple(problem.feature_names[column] for column in mask.indices),
            cost=problem.space.size(mask),
            search_error=float(f"{fold_errors.mean():.12g}"),
            spread=_spread(fold_errors),
            standard_error=noise,
            allowance=0.0,
            uncertainty=noise,
        )

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def adjusted_error(self) -> float:
        """The search error plus its allowance."""
        return self.search_error + self.allowance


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

    It prints as a table, and ``pandas.DataFrame(list(table))`` makes a frame of it.
    """

    def __init__(self, subsets: Sequence[Subset], hedge: float = 0.0) -> None:
        self.hedge = hedge
        best: dict[tuple[int, float], Subset] = {}
        for subset in sorted(subsets, key=lambda each: each.adjusted_error):
            best.setdefault((subset.size, subset.cost), subset)
        self.rows = [best[key] for key in sorted(best)]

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
            errors = np.array([row.adjusted_error for row in rows])
            tolerance = rows[errors.argmin()].uncertainty / 2
        else:
            errors = np.array([row.search_error for row in rows])
            tolerance = rows[errors.argmin()].standard_error * (rule == "one_standard_error")
        if rule == "knee":
            return _knee(rows[: errors.argmin() + 1])
        return rows[np.argmax(errors <= errors.min() + tolerance)]

    def _at_most(self, size: int, rows: list[Subset]) -> Subset:
        if not (rows := [row for row in rows if row.size <= size]):
            raise ValueError(
                f"No subset has at most {size} features: the smallest has {self[0].size}. "
                "Ask for more, or fit with max_features to keep the search small."
            )
        best = min(rows, key=lambda row: row.adjusted_error)
        # On wide data, a larger subset that can't be told from the best is the safer one.
        limit = best.adjusted_error + self.hedge * best.uncertainty
        return max(
            [best, *(row for row in rows if row.adjusted_error < limit)], key=lambda row: row.size
        )

    def __repr__(self) -> str:
        return text_table(*self._table())

    def _repr_html_(self) -> str:
        return html_table(*self._table())

    def _table(self) -> tuple[list[str], list[list[str]]]:
        priced = any(row.cost != row.size for row in self)
        cells = [
            [
                str(row.size),
                *[f"{row.cost:g}"] * priced,
                f"{row.search_error:.4g}",
                f"{row.spread:.2g}",
                name_list(row.names, 8),
            ]
            for row in self
        ]
        return ["features", *["cost"] * priced, "search error", "spread", "names"], cells


def _knee(rows: list[Subset]) -> Subset:
    """Return the row furthest below the line from the cheapest to the most accurate, the last."""
    points = np.array([(row.cost, row.search_error) for row in rows])
    spans = np.ptp(points, axis=0)
    heights = (points / np.where(spans > 0, spans, 1.0)).sum(axis=1)
    return rows[len(rows) - 1 - int(heights[::-1].round(9).argmin())]
