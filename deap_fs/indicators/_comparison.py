"""Compare methods over several seeded runs, on one reference front and one reference point."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import safe_range
from deap_fs._checks import check_choice
from deap_fs._tables import Part, Printed
from deap_fs.indicators._distances import gd, gd_plus, igd, igd_plus
from deap_fs.indicators._dominance import additive_epsilon
from deap_fs.indicators._inputs import Maximise, Points, is_result, read_point, read_sets
from deap_fs.indicators._scaling import (
    MARGIN,
    ROUNDING,
    corner_past,
    extent,
    merged_front,
    rereadable,
)
from deap_fs.indicators._significance import rank_sum
from deap_fs.indicators._volume import hypervolume

_INDICATORS: dict[str, Callable[..., float]] = {
    "gd": gd,
    "gd_plus": gd_plus,
    "igd": igd,
    "igd_plus": igd_plus,
    "hypervolume": hypervolume,
    "additive_epsilon": additive_epsilon,
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printed):
    """The indicator values that :func:`compare` measured. It prints as a table.

    Attributes
    ----------
    values : dict
        ``values[indicator][method]`` is an array with a value for each run, in the order given.
    reference : ndarray
        The reference front, in the objectives' own units.
    ref_point : ndarray
        The hypervolume's reference point, in the objectives' own units.

    Examples
    --------
    >>> runs = {"near": [[[1, 1]], [[1, 2]]], "far": [[[2, 2]], [[2, 2]]]}
    >>> comparison = compare(runs, ref_point=(3, 3))
    >>> comparison.best("hypervolume"), comparison.medians("hypervolume")
    ('near', {'near': 3.0, 'far': 1.0})
    """

    values: dict[str, dict[str, np.ndarray]]
    reference: np.ndarray
    ref_point: np.ndarray

    def medians(self, indicator: str) -> dict[str, float]:
        """Return each method's median over its runs.

        Parameters
        ----------
        indicator : str
            The name of an indicator that was measured.

        Returns
        -------
        dict
            The median for each method's name.
        """
        by_method = self.values[check_choice("indicator", indicator, self.values)]
        return {method: float(np.median(runs)) for method, runs in by_method.items()}

    def best(self, indicator: str) -> str:
        """Return the method with the best median, or the first of several that tie.

        Parameters
        ----------
        indicator : str
            The name of an indicator that was measured.

        Returns
        -------
        str
            The method's name.
        """
        medians = self.medians(indicator)
        return (max if indicator == "hypervolume" else min)(medians, key=medians.__getitem__)

    def p_values(self, indicator: str) -> dict[str, float]:
        """Test each other method against the best, by a two-sided Mann-Whitney rank-sum test.

        Parameters
        ----------
        indicator : str
            The name of an indicator that was measured.

        Returns
        -------
        dict
            The p-value for each method but the best, not corrected for the number of tests.
        """
        best = self.best(indicator)
        others = dict(self.values[indicator])
        leader = others.pop(best)
        return {method: rank_sum(runs, leader)[0] for method, runs in others.items()}

    def _parts(self) -> list[Part]:
        rows = []
        for indicator, by_method in self.values.items():
            p_values = self.p_values(indicator)
            for method, runs in by_method.items():
                low, median, high = np.percentile(runs, (25, 50, 75))
                test = f"{p_values[method]:.2g}" if method in p_values else "best"
                figures = str(len(runs)), f"{median:.5g}", f"{high - low:.2g}"
                rows.append([indicator, method, *figures, test])
        return [(["indicator", "method", "runs", "median", "IQR", "p against best"], rows)]


def compare(
    methods: Mapping[str, Iterable[Points]],
    *,
    reference: Points = None,
    ref_point: ArrayLike | None = None,
    indicators: Sequence[str] = ("gd", "gd_plus", "igd", "igd_plus", "hypervolume"),
    normalise: bool = False,
    maximise: Maximise = None,
) -> Comparison:
    """Measure every run of several methods against one reference front and one reference point.

    Parameters
    ----------
    methods : mapping
        The list of runs for each method's name. A run is an archive, individuals, a Result or an
        array.
    reference : archive, individuals, Result or array, optional
        The reference front. By default it holds the non-dominated points of all the runs together.
    ref_point : array-like, optional
        The hypervolume's reference point, in the objectives' own units. By default it is the
        :func:`reference_point` of all the runs and the reference front or, with ``normalise``, the
        point that is 1.1 in every scaled objective.
    indicators : sequence of str
        Any of ``"gd"``, ``"gd_plus"``, ``"igd"``, ``"igd_plus"``, ``"hypervolume"`` and
        ``"additive_epsilon"``. The default is the first five.
    normalise : bool, default False
        Scale each objective between the reference front's ideal and nadir, so that the one with the
        largest values does not decide the distances. Where that front has one value only, the runs
        give the range. A run that lies wholly beyond the reference point has a hypervolume of 0.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised. It is needed only if no set has fitness weights.

    Returns
    -------
    Comparison
        The value of each indicator for each run.

    Examples
    --------
    >>> near = [[[1, 1 + seed / 10]] for seed in range(5)]
    >>> far = [[[2, 1 + seed / 10]] for seed in range(5)]
    >>> table = compare({"near": near, "far": far}, ref_point=(3, 3), indicators=["hypervolume"])
    >>> table
    indicator    method  runs  median  IQR  p against best
    hypervolume  near    5     3.6     0.4  best
    hypervolume  far     5     1.8     0.2  0.0079
    >>> table.values["hypervolume"]["far"]
    array([2. , 1.9, 1.8, 1.7, 1.6])
    """
    names = [indicators] if isinstance(indicators, str) else list(indicators)
    if not names:
        raise ValueError(f"indicators is empty: name some of {', '.join(_INDICATORS)}.")
    for name in names:
        check_choice("Each of indicators", name, _INDICATORS)
    runs = _label_runs(methods)
    sets = {label: run for labelled in runs.values() for label, run in labelled.items()}
    if reference is not None:
        sets["reference"] = rereadable(reference)
    arrays, signs = read_sets(sets, maximise)
    points = dict(zip(sets, arrays))

    given = list(sets.values())
    if reference is None:
        front = best = merged_front(given, arrays)
    else:
        front, best = arrays[-1], merged_front(given[-1:], arrays[-1:])
    scale = dict(zip(("ideal", "nadir"), extent(best, arrays))) if normalise else {}
    if ref_point is not None:
        corner = read_point("ref_point", ref_point, signs, given)
    elif normalise:
        # A poor run can lie hundreds of scaled units away, so it must not set the reference point.
        ideal, nadir = scale.values()
        corner = ideal + (1 + MARGIN) * safe_range(ideal, nadir, ROUNDING)
    else:
        corner = corner_past(given, arrays, MARGIN)

    def measure(name: str, labels: Iterable[str]) -> np.ndarray:
        against = corner if name == "hypervolume" else front
        return np.array([_INDICATORS[name](points[label], against, **scale) for label in labels])

    values = {name: {method: measure(name, runs[method]) for method in runs} for name in names}
    return Comparison(values, front * signs, corner * signs)


def _label_runs(methods: Mapping[str, Iterable[Points]]) -> dict[str, dict[str, Points]]:
    """Return each method's runs under the names by which error messages refer to them."""
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError("methods must map each name to its runs, as in {'NSGA-II': [run, run]}.")
    labelled = {}
    for method, runs in methods.items():
        if is_result(runs) or not isinstance(runs, Iterable) or not (runs := list(runs)):
            raise ValueError(f"methods[{method!r}] must be a list of one or more runs.")
        labelled[method] = {f"run {i} of {method!r}": rereadable(run) for i, run in enumerate(runs)}
    return labelled
