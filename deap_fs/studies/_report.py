"""What a study returns: the measures of its runs, their statistics, and ways to show them."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from numbers import Real
from typing import Any

import moocore
import narwhals as nw
import numpy as np
from deap import tools

from deap_fs._checks import check_choice, check_probability
from deap_fs._tables import Part, Printed, html_parts, name_list, text_parts
from deap_fs.data import Fold
from deap_fs.indicators import (
    critical_difference,
    friedman,
    holm,
    nemenyi,
    non_dominated,
    rank_sum,
    row_ranks,
    signed_rank,
    tied,
)
from deap_fs.studies._checkpoint import Key
from deap_fs.studies._measures import MAXIMISED, TITLES, Scale, measured
from deap_fs.studies._method import Run
from deap_fs.studies._tables import MeasureTable, mean

_MAIN = "test_hypervolume"
_LEVEL = 0.05
_PAIRED = "signed_rank"
_TESTS = {_PAIRED: "Wilcoxon's signed-rank", "rank_sum": "rank-sum"}


@dataclass(eq=False, repr=False)
class Study(Printed):
    """The runs of a `study`. It prints a table for each measure.

    The measures are ``"train_hypervolume"``, ``"test_hypervolume"``, ``"train_igd_plus"`` and
    ``"test_igd_plus"``, all of scaled objectives; the ``"search_error"``, ``"size"`` and
    ``"test_error"`` of the pick; the ``"lowest_test_error"`` on the front, with its
    ``"lowest_test_size"``; and ``"seconds"``. The pick is the subset with the lowest search error,
    unless the method has its own objectives or its own rule.

    Attributes
    ----------
    runs : dict
        ``runs[dataset][method]`` lists the runs, with None for one that failed. A run has the
        ``subsets`` of its front as names, their ``columns`` as positions, their ``sizes``, and
        their objectives as the arrays ``train`` and ``test``.
    scales : dict
        For each data set, the ``names`` of the objectives, and the ``low`` and ``high`` values
        that the indicators map to 0 and 1.
    splits : dict
        For each data set, the training and test rows of each run.
    seeds : list of int
        The seed of each run.
    failures : dict
        The exception of each run that failed, by (data set, method, number of the run).
    notes : tuple of str
        What was decided from the data, such as a task or the kind of splits, and what work each
        method does outside the budget.

    References
    ----------
    F. Wilcoxon (1945). Individual comparisons by ranking methods. Biometrics Bulletin 1(6).

    S. Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of
    Statistics 6(2).

    J. Demšar (2006). Statistical comparisons of classifiers over multiple data sets. Journal of
    Machine Learning Research 7.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from deap_fs import DAEA, NSGA2, study
    >>> datasets = {"iris": load_iris(return_X_y=True)}
    >>> results = study({"NSGA-II": NSGA2, "DAEA": DAEA}, datasets, n_runs=2, seed=0)
    >>> results.wins_ties_losses(), results.mean_ranks()
    ({'DAEA': (0, 1, 0)}, {'NSGA-II': 1.5, 'DAEA': 1.5})
    """

    runs: dict[str, dict[str, list[Run | None]]]
    scales: dict[str, Scale]
    splits: dict[str, list[Fold]]
    seeds: list[int]
    failures: dict[Key, Exception]
    notes: tuple[str, ...]

    @property
    def datasets(self) -> list[str]:
        """The names of the data sets."""
        return list(self.runs)

    @property
    def methods(self) -> list[str]:
        """The names of the methods."""
        return list(self.runs[self.datasets[0]])

    @cached_property
    def values(self) -> dict[str, dict[str, dict[str, np.ndarray]]]:
        """``values[measure][dataset][method]`` has a value per run, and NaN for one that failed."""
        each = {name: measured(runs, self.scales[name]) for name, runs in self.runs.items()}
        return {measure: {name: each[name][measure] for name in each} for measure in TITLES}

    def p_values(
        self, measure: str = _MAIN, *, baseline: str | None = None, test: str = _PAIRED
    ) -> dict[str, dict[str, float]]:
        """Test each method against the baseline, on each data set.

        Parameters
        ----------
        measure : str, default "test_hypervolume"
        baseline : str, optional
            The name of a method; by default the first.
        test : {"signed_rank", "rank_sum"}, default "signed_rank"
            Wilcoxon's signed-rank test pairs the runs, which share their splits, and leaves out a
            pair in which one failed. The rank-sum (Mann-Whitney) test of many papers ignores the
            pairs. Both are two-sided.

        Returns
        -------
        dict
            By data set and method, the p-value after Holm's correction for that data set's tests.
        """
        tests = self._tests(measure, baseline, test)
        return {name: {m: p for m, (p, _) in each.items()} for name, each in tests.items()}

    def effect_sizes(
        self, measure: str = _MAIN, *, baseline: str | None = None, test: str = _PAIRED
    ) -> dict[str, dict[str, float]]:
        """Return the rank-biserial correlation that goes with each of the `p_values`.

        Parameters
        ----------
        measure, baseline, test
            As in `p_values`.

        Returns
        -------
        dict
            By data set and method, the share of the ranks that favour the method minus the share
            that favour the baseline. It is 1 if the method is better wherever the two differ.
        """
        tests = self._tests(measure, baseline, test)
        return {name: {m: size for m, (_, size) in each.items()} for name, each in tests.items()}

    def wins_ties_losses(
        self,
        measure: str = _MAIN,
        *,
        baseline: str | None = None,
        level: float = _LEVEL,
        test: str = _PAIRED,
    ) -> dict[str, tuple[int, int, int]]:
        """Count the data sets on which each method is better than, like or worse than the baseline.

        Parameters
        ----------
        measure, baseline, test
            As in `p_values`.
        level : float, default 0.05
            A corrected p-value below this is a win or a loss. A data set on which either method has
            no finished run is not counted.

        Returns
        -------
        dict
            The three counts for each method but the baseline.
        """
        return self._table(measure, baseline, level, test).tallies

    def mean_ranks(self, measure: str = _MAIN) -> dict[str, float]:
        """Rank the methods by their means on each data set, and return their mean Friedman ranks.

        Parameters
        ----------
        measure : str, default "test_hypervolume"

        Returns
        -------
        dict
            The mean rank of each method. The best has rank 1, and one without a finished run is
            last.
        """
        losses = self._losses(measure)
        ranks = row_ranks(np.where(np.isnan(losses), np.inf, losses)).mean(axis=0)
        return dict(zip(self.methods, ranks.tolist()))

    def friedman_p_value(self, measure: str = _MAIN) -> float:
        """Test whether the methods' ranks differ at all, by Friedman's test.

        It is a permutation test: exact for up to six data sets of three methods or three of four,
        and otherwise estimated from 9,999 seeded permutations, so never below 0.0001. Methods
        without any finished run are left out, and then the data sets on which another has none.

        Parameters
        ----------
        measure : str, default "test_hypervolume"

        Returns
        -------
        float
            It is NaN if fewer than three methods or two data sets remain.
        """
        losses = self._losses(measure)
        losses = losses[:, ~np.isnan(losses).all(axis=0)]
        return friedman(losses[~np.isnan(losses).any(axis=1)])

    def post_hoc_p_values(self, measure: str = _MAIN) -> dict[str, dict[str, float]]:
        """Test each pair of `mean_ranks` by Nemenyi's test, once Friedman's has found a difference.

        Parameters
        ----------
        measure : str, default "test_hypervolume"

        Returns
        -------
        dict
            For each method, its p-value against each other. They allow for the number of pairs.
        """
        ranks = self.mean_ranks(measure)
        p_values = nemenyi(np.array(list(ranks.values())), len(self.datasets)).tolist()
        return {a: {b: p for b, p in zip(ranks, row) if b != a} for a, row in zip(ranks, p_values)}

    def critical_difference(self, level: float = _LEVEL) -> float:
        """Return the gap between two `mean_ranks` that Nemenyi's test finds significant.

        Parameters
        ----------
        level : float, default 0.05

        Returns
        -------
        float
        """
        if len(self.methods) < 2:
            raise ValueError("A study of one method has no ranks to compare: add another.")
        check_probability("level", level)
        return critical_difference(len(self.methods), len(self.datasets), level)

    def summary(
        self,
        measures: str | Sequence[str] = _MAIN,
        *,
        baseline: str | None = None,
        level: float = _LEVEL,
        test: str = _PAIRED,
    ) -> str:
        """Return the tables of some measures, without the notes, which the study itself prints.

        Parameters
        ----------
        measures : str or sequence of str, default "test_hypervolume"
        baseline, level, test
            As in `wins_ties_losses`.

        Returns
        -------
        str
            The text of the tables. A notebook shows them as HTML.
        """
        notes = [f"See also the study's {len(self.notes)} note(s)."] if self.notes else []
        parts = self._tables(measures, baseline, level, test, notes)
        text = _Summary(text_parts(parts))
        text.html = html_parts(parts)
        return text

    def to_latex(
        self,
        measures: str | Sequence[str] = _MAIN,
        *,
        baseline: str | None = None,
        level: float = _LEVEL,
        test: str = _PAIRED,
    ) -> str:
        """Return the tables of some measures as LaTeX, with the best mean of each row in bold.

        Parameters
        ----------
        measures, baseline, level, test
            As in `summary`.

        Returns
        -------
        str
            A ``table`` for each measure, of which the first explains the marks. Names are escaped,
            and no package is needed.
        """
        tables, note = list[str](), f" {self._table_note(baseline, level, test)}"
        for measure in _listed(measures):
            table = self._table(measure, baseline, level, test)
            tables.append(table.latex(self._title(measure) + ("" if tables else note)))
        return "\n".join(tables)

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a frame with a row for each run of each method on each data set.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default "pandas"

        Returns
        -------
        frame
            Its columns are ``dataset``, ``method``, ``run``, ``seed``, ``n_evals`` and the
            measures. A run that failed has no evaluations, and NaN for its measures.
        """
        check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
        rows = [
            {"dataset": dataset, "method": method, "run": at, "seed": self.seeds[at]}
            | {"n_evals": run.n_evals if run else 0}
            | {key: float(values[dataset][method][at]) for key, values in self.values.items()}
            for dataset, by_method in self.runs.items()
            for method, runs in by_method.items()
            for at, run in enumerate(runs)
        ]
        columns = {key: [row[key] for row in rows] for key in rows[0]}
        return nw.from_dict(columns, backend=import_module(backend)).to_native()

    def median_fronts(self, dataset: str, rows: str = "test") -> dict[str, np.ndarray]:
        """Return each method's front in the run with its median hypervolume.

        Parameters
        ----------
        dataset : str
        rows : {"test", "train"}, default "test"

        Returns
        -------
        dict
            The non-dominated points, in the objectives' own units, for each method that has a
            finished run. Of two middle runs, the worse is taken.
        """
        check_choice("rows", rows, ("test", "train"))
        volumes, fronts = self._samples(f"{rows}_hypervolume"), {}
        for method, runs in self._finished(dataset).items():
            order = np.argsort(tied(volumes[dataset][method]), kind="stable")
            fronts[method] = non_dominated(getattr(runs[order[(len(runs) - 1) // 2]], rows))
        return fronts

    def attainment(
        self, dataset: str, rows: str = "test", percentile: float = 50
    ) -> dict[str, np.ndarray]:
        """Return each method's attainment surface: the best points that a share of its runs reach.

        Parameters
        ----------
        dataset, rows
            As in `median_fronts`.
        percentile : float, default 50
            The share of the runs, from above 0 to 100.

        Returns
        -------
        dict
            The corners of the surface, as rows of the size and the error, for each method that has
            a finished run. Without a size, the first other objective takes its place.

        References
        ----------
        V. Grunert da Fonseca, C. M. Fonseca and A. O. Hall (2001). Inferential performance
        assessment of stochastic optimisers and the attainment function. EMO 2001.
        """
        check_choice("rows", rows, ("test", "train"))
        if not isinstance(percentile, Real) or not 0 < float(percentile) <= 100:
            raise ValueError(f"percentile must be above 0 and at most 100, got {percentile!r}.")
        surfaces = {}
        for method, runs in self._finished(dataset).items():
            fronts = [getattr(run, rows)[:, self.scales[dataset].plotted] for run in runs]
            sets = np.repeat(np.arange(len(runs)), list(map(len, fronts)))
            corners = moocore.eaf(np.vstack(fronts), sets, percentiles=[percentile])
            surfaces[method] = non_dominated(corners[:, :2])
        return surfaces

    def convergence(self, dataset: str) -> dict[str, list[tools.Logbook]]:
        """Return how the hypervolume on the training rows grew during each run.

        Parameters
        ----------
        dataset : str

        Returns
        -------
        dict
            For each method, a logbook per finished run, with the fields ``evals`` and
            ``hypervolume``. It has a record for each change of the front, and one for the end.
        """

        def logbook(run: Run) -> tools.Logbook:
            book, found_at, points = tools.Logbook(), run.history[:, 0], run.history[:, 1:]
            for count in np.unique([*found_at, run.n_evals]):
                volume = self.scales[dataset].hypervolume(points[found_at <= count])
                book.record(evals=int(count), hypervolume=volume)
            return book

        return {name: list(map(logbook, runs)) for name, runs in self._finished(dataset).items()}

    def _parts(self) -> list[Part]:
        subjects: dict[str, list[str]] = {}  # A note that holds for several prints once.
        for note in self.notes:
            names = [n for n in (*self.datasets, *self.methods) if note.startswith(f"{n}: ")]
            name = max(names, key=len, default="")
            subjects.setdefault(note.removeprefix(name), []).append(name)
        notes = [", ".join(names) + text for text, names in subjects.items()]
        return self._tables(list(TITLES), None, _LEVEL, _PAIRED, notes)

    def _tables(
        self,
        measures: str | Sequence[str],
        baseline: str | None,
        level: float,
        test: str,
        notes: list[str],
    ) -> list[Part]:
        parts: list[Part] = [self._introduction(self._table_note(baseline, level, test), notes)]
        for measure in _listed(measures):
            table = self._table(measure, baseline, level, test)
            parts += [self._title(measure), table.cells()]
        return parts

    def _finished(self, dataset: str) -> dict[str, list[Run]]:
        runs = self.runs[check_choice("dataset", dataset, self.runs)]
        return {method: list(filter(None, each)) for method, each in runs.items() if any(each)}

    def _samples(self, measure: str) -> dict[str, dict[str, np.ndarray]]:
        values = self.values[check_choice("measure", measure, TITLES)]
        return {
            name: {m: v[~np.isnan(v)] for m, v in each.items()} for name, each in values.items()
        }

    def _baseline(self, name: str | None) -> str:
        return self.methods[0] if name is None else check_choice("baseline", name, self.methods)

    def _tests(
        self, measure: str, baseline: str | None, test: str
    ) -> dict[str, dict[str, tuple[float, float]]]:
        """Return each corrected p-value, and an effect size that is positive for the better."""
        check_choice("test", test, _TESTS)
        baseline, sign, tests = self._baseline(baseline), 1 if measure in MAXIMISED else -1, {}
        for dataset, values in self.values[check_choice("measure", measure, TITLES)].items():
            base, raw = values[baseline], {}
            for method, own in values.items():
                has_own, has_base = ~np.isnan(own), ~np.isnan(base)
                if test == _PAIRED:
                    has_own = has_base = has_own & has_base
                if method != baseline and has_own.any() and has_base.any():
                    compare = signed_rank if test == _PAIRED else rank_sum
                    raw[method] = compare(sign * own[has_own], sign * base[has_base])
            corrected = holm([p_value for p_value, _ in raw.values()])
            tests[dataset] = {m: (p, raw[m][1]) for m, p in zip(raw, corrected)}
        return tests

    def _losses(self, measure: str) -> np.ndarray:
        """Return the means by data set and method. Lower is better, and NaN is a failure."""
        means = np.array([list(map(mean, row.values())) for row in self._samples(measure).values()])
        return -means if measure in MAXIMISED else means

    def _table(self, measure: str, baseline: str | None, level: float, test: str) -> MeasureTable:
        check_probability("level", level)
        tests = self._tests(measure, baseline, test)
        outcomes = {
            dataset: {
                method: int(np.sign(size)) * (p < level) for method, (p, size) in each.items()
            }
            for dataset, each in tests.items()
        }
        tallies, effects = {}, {}
        for method in self.methods:
            if method != self._baseline(baseline):
                own = [each.get(method) for each in outcomes.values()]
                tallies[method] = own.count(1), own.count(0), own.count(-1)
                if sizes := [each[method][1] for each in tests.values() if method in each]:
                    effects[method] = mean(np.array(sizes))
        samples, ranks = self._samples(measure), self.mean_ranks(measure)
        return MeasureTable(samples, outcomes, tallies, effects, ranks, measure in MAXIMISED)

    def _title(self, measure: str) -> str:
        better = "higher" if measure in MAXIMISED else "lower"
        p_value = self.friedman_p_value(measure)
        test = "" if math.isnan(p_value) else f" Friedman's test gives p = {p_value:.2g}."
        return f"{TITLES[measure]} ({better} is better).{test}"

    def _table_note(self, baseline: str | None, level: float, test: str) -> str:
        check_choice("test", test, _TESTS)
        check_probability("level", level)
        text = f"Mean and standard deviation over {len(self.seeds)} run(s)."
        if len(self.methods) > 1:
            text += (
                f" +, = and - mark a method as better than, like or worse than "
                f"{self._baseline(baseline)}, by {_TESTS[test]} tests with Holm's correction at "
                f"the {100 * level:g}% level. The effect size is the rank-biserial correlation, "
                "from -1 (always worse) to 1."
            )
            if test == _PAIRED and (len(self.methods) - 1) * 2 ** (1 - len(self.seeds)) >= level:
                text += " With so few runs, no test can reach that level."
        if self.failures:
            text += f" Left out are {len(self.failures)} run(s) that failed."
        return text

    def _introduction(self, table_note: str, notes: list[str]) -> str:
        budgets = dict.fromkeys(self.methods, 0)
        for dataset in self.datasets:
            for method, runs in self._finished(dataset).items():
                budgets[method] = max(budgets[method], *(run.n_evals for run in runs))
        spent = f"A run took up to {max(budgets.values()):,} evaluations"
        if len(set(budgets.values()) - {0}) > 1:
            each = ", ".join(f"{method} {count:,}" for method, count in budgets.items())
            spent = f"The most evaluations in a run: {each}"
        title = (
            f"Study of {len(self.methods)} method(s) on {len(self.datasets)} data set(s). {spent}."
        )
        lines = [title, textwrap.fill(table_note, 100), *notes]
        if self.failures:
            n_runs = len(self.seeds) * len(self.methods) * len(self.datasets)
            lines.append(describe_failures(self.failures, n_runs))
        return "\n".join(lines)


class _Summary(str):
    """Text that shows without quotes at a prompt, and as HTML in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def describe_failures(failures: dict[Key, Exception], n_runs: int) -> str:
    """Say how many runs failed, where, and why the first did."""
    places = Counter(f"{method} on {dataset}" for dataset, method, _ in failures)
    counts = name_list([f"{count} of {place}" for place, count in places.items()])
    first = next(iter(failures.values()))
    return (
        f"{len(failures)} of {n_runs} runs failed, and are in the study's failures: {counts}. The "
        f"first error was {type(first).__name__}: {first}"
    )


def _listed(measures: str | Sequence[str]) -> list[str]:
    return [measures] if isinstance(measures, str) else list(measures)
