"""What `assess` returns: its figures, put into words and tables."""

import math

import numpy as np

import deap_fs.assessment._verdict as words
from deap_fs._tables import Part, Printed
from deap_fs.assessment._comparison import SELECTOR
from deap_fs.assessment._figures import Figures
from deap_fs.assessment._wording import metric_label, rounded
from deap_fs.selector import AlternativeTable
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
    ) -> str | None:
        """Write the assessment as one self-contained page, with plots and a paragraph of methods.

        Without matplotlib, the page has everything but the plots.

        Parameters
        ----------
        path : str or path, optional
            The file to write.
        title : str
        alternatives : AlternativeTable, optional
            What ``selector.alternatives`` returned, to show beside the pick. It must be of the
            assessed selector, with the same settings and data.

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

        return to_html(self, path, title, alternatives)

    def _parts(self) -> list[Part]:
        (fewest, most), verdict = self.size_range, self.verdict
        sizes = f"{fewest} to {most}" if fewest < most else str(most)
        names_doubts = all(doubt in verdict for doubt in self.doubts)
        return [
            f"{self.headline}, with {sizes} of {len(self.feature_names):,} features.",
            words.errors_summary(self.fold_errors, self.metric, self.search_error),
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
        contenders = [
            words.Contender(
                words.labelled(name, self.rival_counters),
                float(np.median(self.costs.get(name, 0))) if self.costs else None,
                float(np.median(sizes.get(name, 0))),
                errors,
                comparisons.get(name),
            )
            for name, errors in ({SELECTOR: self.fold_errors} | self.baselines).items()
        ]
        return words.baseline_table(contenders, None if self.is_loss else self.metric_name)

    def size_table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows of the printed table of errors by size."""
        errors = self.errors_by_size, self.search_errors_by_size, self.k_best_errors_by_size
        return words.size_table(self.sizes, errors, bool(self.costs))

    def stability_summary(self) -> str:
        """Return the printed sentences on both indices of stability, and on the usual picks."""
        indices = self.stability, self.merged_stability
        return words.stability_summary(
            self.feature_names, self.selection_frequency, self.required, indices, self.equivalents
        )
