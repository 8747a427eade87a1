"""What `assess` returns: its figures, put into words and tables."""

import math
from itertools import groupby
from typing import Any

import numpy as np

import deap_fs.assessment._verdict as words
from deap_fs._tables import Part, Printed, name_list
from deap_fs.assessment._comparison import K_BEST, SELECTOR, Comparison
from deap_fs.assessment._figures import Figures
from deap_fs.assessment._wording import metric_label, number_format, rounded
from deap_fs.selector import AlternativeTable, fold_spread
from deap_fs.storage import FilePath


class Assessment(Figures, Printed):
    """The result of `assess`. It prints as a short report, and has all attributes of `Figures`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from deap_fs import ParetoFeatureSelector, assess
    >>> selector = ParetoFeatureSelector(max_features=3, random_state=0)
    >>> report = assess(selector, *load_wine(return_X_y=True))
    >>> report.beats("chance"), report.masks.shape, report.predictions.shape
    (True, (5, 13), (178,))
    """

    @property
    def metric_name(self) -> str:
        """The metric in words, such as "ROC AUC" or "Mean squared error"."""
        return metric_label(self.metric)

    @property
    def headline(self) -> str:
        """The result in the user's metric, such as "ROC AUC 0.87 (95% interval 0.82 to 0.92)"."""
        headline, other = f"{self.metric_name} {self._with_interval()}", self.shuffled
        if other is None or other.interval[0] <= self.score <= other.interval[1]:
            return headline
        return f"{headline} in blocks of rows, and {other._with_interval()} on shuffled rows"

    def _with_interval(self) -> str:
        ends = sorted(map(self.in_metric, self.error_interval))
        value, low, high = rounded(self.in_metric(self.error), *ends)
        return value if math.isnan(ends[0]) else f"{value} (95% interval {low} to {high})"

    @property
    def leaks(self) -> tuple[str, ...]:
        """A sentence for each leak that was found: the ``perfect_columns``, and the ``doubts``."""
        return words.leaks(self.perfect_columns, self.doubts)

    @property
    def verdict(self) -> str:
        """How the selection compares with the baselines, in plain words."""
        return words.verdict(
            self.comparisons,
            self.rival_counters,
            self.doubts,
            self._row_order_suffices(),
            self._order_dependent(),
        )

    def to_html(
        self,
        path: FilePath | None = None,
        *,
        title: str = "Feature selection report",
        alternatives: AlternativeTable | None = None,
        evidence: Any = None,
        coefficients: Any = None,
        positive_class: Any = None,
        positions: Any = None,
    ) -> str | None:
        """Write the assessment as one self-contained page, with plots and a paragraph of methods.

        Without matplotlib, the page has everything but the plots.

        Parameters
        ----------
        path : str or path, optional
            The file to write.
        title : str
        alternatives, evidence, coefficients : optional
            What the selector's methods of these names returned, to show with the pick. They must
            be of the assessed selector, with the same settings and data.
        positive_class : label, optional
            Which of two classes the sensitivities and the curves are for. By default the report's.
        positions : array of numbers, optional
            The place of each column, such as its wavelength, for a plot of where the picks lie.

        Returns
        -------
        str or None
            The page, if there is no ``path``.

        Examples
        --------
        >>> from sklearn.feature_selection import SelectKBest, f_regression
        >>> from deap_fs import assess
        >>> X = np.random.default_rng(0).normal(size=(60, 8))
        >>> report = assess(SelectKBest(f_regression, k=2), X, X[:, 4] + X[:, 5], cv=2)
        >>> "<h1>Two markers</h1>" in report.to_html(title="Two markers")
        True
        """
        from deap_fs.page import to_html  # It draws the plots, which import this module.

        tables = {"alternatives": alternatives, "evidence": evidence, "coefficients": coefficients}
        return to_html(self, path, title, tables, positive_class, positions)

    def _parts(self) -> list[Part]:
        (fewest, most), verdict = self.size_range, self.verdict
        sizes = f"{fewest} to {most}" if fewest < most else str(most)
        names_doubts = all(doubt in verdict for doubt in self.doubts)
        search = f" The search error was {self.search_error:.3g}."
        return [
            f"{self.headline}, with {sizes} of {len(self.feature_names):,} features.",
            f"Held-out error {_with_spread(self.fold_errors)} ({self.metric}; mean ± standard "
            f"deviation over {len(self.folds)} folds).{search * math.isfinite(self.search_error)}",
            verdict,
            *self.leaks[: bool(self.perfect_columns) if names_doubts else None],
            *self.notes,
            self.baseline_table(),
            *[self.size_table()] * bool(len(self.sizes)),
            self.stability_summary(),
        ]

    def baseline_table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows of the printed table of baselines and rivals."""
        comparisons, sizes = self.comparisons, self.baseline_sizes | {SELECTOR: self.masks.sum(1)}
        has_costs = bool(self.costs)
        rows = [
            [
                words.labelled(name, self.rival_counters),
                *[f"{np.median(self.costs.get(name, 0)):g}"] * has_costs,
                f"{np.median(sizes.get(name, 0)):g}",
                self._cell(errors, has_spread=True),
                *_compared(comparisons.get(name)),
            ]
            for name, errors in ({SELECTOR: self.fold_errors} | self.baselines).items()
        ]
        header = ["", *["cost"] * has_costs, "features", self.metric_name]
        return [*header, "selector's gain (95% interval)", "p"], rows

    def size_table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows of the printed table of scores by size."""
        errors = self.errors_by_size, self.search_errors_by_size, self.k_best_errors_by_size
        rows = [
            [f"{size:g}", self._cell(held_out, has_spread=True), *map(self._cell, others)]
            for size, held_out, *others in zip(self.sizes, *(each.T for each in errors))
        ]
        if self.costs:  # A larger budget may buy nothing more.
            rows = [next(same) for _, same in groupby(rows, key=lambda row: row[1:])]
        limit = "cost at most" if self.costs else "features at most"
        search = "search error" if self.is_loss else "search score"
        return [limit, self.metric_name, search, f"{K_BEST} held-out"], rows

    def _cell(self, errors: np.ndarray, has_spread: bool = False) -> str:
        """Write the mean of the folds' errors in the scorer's own metric."""
        if not np.isfinite(errors).all():
            return "failed" * has_spread
        form = number_format(self.error, self.is_loss)
        spread = f" ± {fold_spread(errors):{form}}" * (has_spread and len(errors) > 1)
        return f"{self.in_metric(errors.mean()):{form}}{spread}"

    def stability_summary(self, *, with_picks: bool = True) -> str:
        """Return the printed sentences on both indices of stability, and on the usual picks."""
        indices = self.stability, self.merged_stability
        names, frequency = self.feature_names, self.selection_frequency * ~self.required
        often = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
        usual = [f"{names[place]} ({frequency[place]:.0%})" for place in often]
        plain, both = ("undefined" if math.isnan(index) else f"{index:z.2f}" for index in indices)
        summary = f"Stability {plain} (Nogueira)"
        if sets := sorted(self.equivalents, key=lambda each: -frequency[list(each)].sum()):
            alike = [" / ".join(names[at] for at in s[:3]) + " / ..." * (len(s) > 3) for s in sets]
            summary += (
                f", and {both} with near-equivalent columns counted as one ({name_list(alike, 3)})"
            )
        if not with_picks:
            return f"{summary}."
        summary += f". Selected most often: {name_list(usual, 6) or 'none'}."
        if required := [names[place] for place in np.flatnonzero(self.required).tolist()]:
            summary += f" Required, and so not counted: {', '.join(required)}."
        return summary


def _compared(comparison: Comparison | None) -> list[str]:
    if comparison is None or math.isnan(comparison.p_value):
        return [_number(comparison.gain) if comparison else "", ""]
    gain, low, high = rounded(comparison.gain, *comparison.interval, keep_signs=True)
    # Rounded to the nearest, a p just below the level would print as the level itself.
    p_value = min(comparison.p_value, 0.049) if comparison.p_value < 0.05 else comparison.p_value
    return [f"{gain} ({low} to {high})", "< 0.001" if p_value < 0.001 else f"{p_value:#.2g}"]


def _number(value: float) -> str:
    return f"{value:z.3g}" if math.isfinite(value) else ""


def _with_spread(errors: np.ndarray) -> str:
    return f"{errors.mean():z.3g}" + (f" ± {fold_spread(errors):.2g}" if len(errors) > 1 else "")
