"""What `assess` returns."""

import math
from dataclasses import dataclass, field
from html import escape
from itertools import groupby

import numpy as np

from deap_fs._tables import html_table, name_list, printable, text_table
from deap_fs.assessment._statistics import is_clear_gain, nogueira_stability
from deap_fs.selector import fold_spread

CHANCE, ROW_ORDER, ALL_FEATURES, K_BEST = "chance", "row order", "all features", "SelectKBest"
SELECTOR = "selector"
# The errors of row order vary so much between blocks that a test often misses a large gain, so an
# error below this share of theirs is enough. At 1, one in twelve sets of drifting walks would pass.
_LEAD_OVER_ROW_ORDER = 2 / 3


@dataclass(repr=False, eq=False)
class Assessment:
    """Errors on rows that no part of the selection has seen. It prints as a short report.

    An error is NaN where the estimator or the scorer failed on a baseline.

    Attributes
    ----------
    fold_errors : ndarray
        The held-out error of the selector's own pick in each outer fold.
    fold_search_errors : ndarray
        What the selector itself reported for those picks.
    baselines : dict of ndarray
        Held-out errors by fold for "chance" (the best guess that ignores X), "all features" and
        "SelectKBest" (by F, with as many features as the pick). Rows in time order also get
        "row order": the best prediction from a row's position alone.
    masks : ndarray of bool
        The pick of each fold, with a boolean per feature. A named group is one feature.
    supports : ndarray of bool
        The same picks with a boolean per column, as ``get_support`` gives them.
    sizes : ndarray
        The sizes at which ``subset(n)`` was tested. With costs, they are the budgets at which
        ``subsets_.within(cost)`` was.
    errors_by_size, search_errors_by_size, k_best_errors_by_size : ndarray
        A row per fold and a column per size.
    feature_names : list of str
        A name for each place in ``masks`` and ``selection_frequency``.
    metric : str
        What the errors are, such as "1 - balanced_accuracy".
    n_train, n_test : float
        The mean number of rows on each side of a fold.
    n_guesses : float
        If the scorer is an accuracy, how many independent guesses a fold's error averages; else 0.
    notes : tuple of str
        What was found in the data and done about it, such as copies that were kept together.
    doubts : tuple of str
        Causes other than real signal that could explain a low error. With any, the selection is
        not called better than chance.
    costs : dict of ndarray
        What the subsets of "selector", "all features" and "SelectKBest" cost in each fold. It is
        empty without costs.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from deap_fs import ParetoFeatureSelector, assess
    >>> selector = ParetoFeatureSelector(max_features=3, random_state=0)
    >>> report = assess(selector, *load_wine(return_X_y=True))
    >>> report.beats("chance"), report.masks.shape
    (True, (5, 13))
    """

    fold_errors: np.ndarray
    fold_search_errors: np.ndarray
    baselines: dict[str, np.ndarray]
    masks: np.ndarray
    supports: np.ndarray
    sizes: np.ndarray
    errors_by_size: np.ndarray
    search_errors_by_size: np.ndarray
    k_best_errors_by_size: np.ndarray
    feature_names: list[str]
    metric: str
    n_train: float
    n_test: float
    n_guesses: float = 0.0
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    costs: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def error(self) -> float:
        """The held-out error of the selector's own pick, averaged over the folds."""
        return float(self.fold_errors.mean())

    @property
    def spread(self) -> float:
        """The standard deviation of that error over the folds."""
        return fold_spread(self.fold_errors, math.nan)

    @property
    def search_error(self) -> float:
        """The error that the selector itself reported, averaged over the folds."""
        return float(self.fold_search_errors.mean())

    @property
    def selection_frequency(self) -> np.ndarray:
        """For each feature, the share of folds whose pick has it."""
        return self.masks.mean(axis=0)

    @property
    def stability(self) -> float:
        """Nogueira's index of the picks: 1 if they are identical, about 0 if they are random."""
        return nogueira_stability(self.masks)

    def beats(self, baseline: str) -> bool:
        """Say whether the pick is clearly better than a baseline.

        Parameters
        ----------
        baseline : str
            A key of ``baselines``, such as "chance", "all features" or "SelectKBest".

        Returns
        -------
        bool
            Whether a one-sided test at the 5% level finds a gain. To beat chance, the pick must
            also be well ahead of any row order baseline, and there must be no ``doubts``.
        """
        if baseline not in self.baselines:
            raise KeyError(f"baseline must be one of {list(self.baselines)}, got {baseline!r}.")
        if baseline == CHANCE and (self.doubts or self._row_order_suffices()):
            return False
        return self._is_clear_gain(baseline)

    def _is_clear_gain(self, baseline: str) -> bool:
        errors, least_spread = self.baselines[baseline], 0.0
        if baseline == CHANCE and self.n_guesses:
            # A few folds can agree by luck, but guesses can't vary less than coin tosses do.
            least_spread = math.sqrt(errors.mean() * (1 - errors.mean()) / self.n_guesses)
        return is_clear_gain(self.fold_errors, errors, self.n_test / self.n_train, least_spread)

    def _row_order_suffices(self) -> bool:
        """Say whether a trend that the columns share with the target could explain the gain."""
        by_order = self.baselines.get(ROW_ORDER, self.baselines[CHANCE]).mean()
        if not by_order < self.baselines[CHANCE].mean():
            return False
        return not (self.error < _LEAD_OVER_ROW_ORDER * by_order or self._is_clear_gain(ROW_ORDER))

    @property
    def verdict(self) -> str:
        """How the selection compares with the baselines, in plain words."""
        known = [name for name, errors in self.baselines.items() if np.isfinite(errors).all()]
        if len(self.fold_errors) == 1 and not self.n_guesses:
            return "One split can't tell a gain over the baselines from luck: use several folds."
        if CHANCE in known and not self._is_clear_gain(CHANCE):
            return (
                "The selection is no better than chance: nothing shows that it predicts new rows."
            )
        if self.doubts:
            return f"These errors can't tell signal from a leak: {'; '.join(self.doubts)}."
        if self._row_order_suffices():
            return (
                "The selection is no better than chance: nothing shows that it predicts more than "
                "the order of the rows does."
            )
        phrases = []
        for name in known:
            lower = self.error < self.baselines[name].mean()
            degree = (
                "better" if self.beats(name) else "not clearly better" if lower else "no better"
            )
            phrases.append(f"{degree} than {name}")
        return f"The selection is {'; '.join(phrases) or 'without a baseline to compare with'}."

    def __repr__(self) -> str:
        parts = (part if isinstance(part, str) else text_table(*part) for part in self._parts())
        return printable("\n\n".join(parts))

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else html_table(*part)
            for part in self._parts()
        )

    def _parts(self) -> list[str | tuple[list[str], list[list[str]]]]:
        size = f"{np.median(self.masks.sum(axis=1)):g}"
        counts = {ALL_FEATURES: str(len(self.feature_names)), K_BEST: size}
        counts[SELECTOR], cost = size, ["cost"] * bool(self.costs)
        summary = [
            [
                name,
                *(f"{np.median(self.costs.get(name, 0)):g}" for _ in cost),
                counts.get(name, "0"),
                _with_spread(errors),
            ]
            for name, errors in ({SELECTOR: self.fold_errors} | self.baselines).items()
        ]
        columns = self.errors_by_size.T, self.search_errors_by_size.T, self.k_best_errors_by_size.T
        by_size = [
            [f"{size:g}", _with_spread(held_out), f"{search.mean():.3g}", f"{k_best.mean():.3g}"]
            for size, held_out, search, k_best in zip(self.sizes, *columns)
        ]
        if self.costs:  # A larger budget may buy nothing more.
            by_size = [next(same) for _, same in groupby(by_size, key=lambda row: row[1:])]
        frequency = self.selection_frequency
        often = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
        names = [f"{self.feature_names[column]} ({frequency[column]:.0%})" for column in often]
        limit = "cost at most" if self.costs else "at most"
        stability = "undefined" if math.isnan(self.stability) else f"{self.stability:z.2f}"
        return [
            f"Held-out error {_with_spread(self.fold_errors)} ({self.metric}; mean ± standard "
            f"deviation over {len(self.masks)} folds). "
            f"The search error was {self.search_error:.3g}.",
            self.verdict,
            *self.notes,
            (["", *cost, "features", "held-out error"], summary),
            ([limit, "held-out error", "search error", f"{K_BEST} held-out"], by_size),
            f"Stability {stability} (Nogueira). Selected most often: {name_list(names, 6)}.",
        ]


def _with_spread(errors: np.ndarray) -> str:
    if not np.isfinite(errors).all():
        return "failed"
    return f"{errors.mean():.3g}" + (f" ± {fold_spread(errors):.2g}" if len(errors) > 1 else "")
