"""An indicator over the course of a run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from deap.tools import Logbook

from deap_fs.plots._canvas import (
    DASHES,
    MARKERS,
    N_COLOURS,
    Axes,
    add_to_legend,
    axes_or_new,
    literal,
)

_TITLES = {"gd": "GD", "gd_plus": "GD+", "igd": "IGD", "igd_plus": "IGD+"}
_FIELDS = {"search error": "error", "soft error": "soft_error"}
_TITLES |= {field: name for name, field in _FIELDS.items()}


def indicator_history(
    runs: Any, indicator: str = "hypervolume", *, log: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw a logged indicator against the number of evaluations.

    Parameters
    ----------
    runs : Logbook, Result, list or mapping
        One run; a list of runs, drawn as their median with a band between the quartiles; or a
        mapping from labels to either. A run that stops early keeps its last value. For a
        ``MultiStatistics``, pass ``logbook.chapters[name]``.
    indicator : str
        The logbook's field, such as those of :func:`deap_fs.indicators.statistics` or, for a
        search, the name of an objective.
    log : bool
        Put the indicator on a log axis.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> logbook = Logbook()
    >>> for gen, igd in enumerate([0.9, 0.4, 0.1]):
    ...     logbook.record(gen=gen, nevals=50, igd=igd)
    >>> indicator_history(logbook, "igd").lines[0].get_xdata().tolist()
    [50, 100, 150]
    """
    methods = runs.values() if isinstance(runs, Mapping) else [runs]
    if not methods:
        raise ValueError("runs is empty: give at least one logbook.")
    curves = [_aligned(method, indicator) for method in methods]

    ax = axes_or_new(ax)
    lines = []
    for at, (evaluations, values) in enumerate(curves):
        lines += ax.step(evaluations, np.median(values, axis=0), where="post")
        if repeats := at // N_COLOURS:
            lines[-1].set(linestyle=DASHES[repeats % len(DASHES)])
        if len(evaluations) == 1:
            lines[-1].set_marker(MARKERS[repeats % len(MARKERS)])
        if len(values) > 1:
            low, high = np.percentile(values, (25, 75), axis=0)
            colour = lines[-1].get_color()
            ax.fill_between(evaluations, low, high, step="post", color=colour, alpha=0.2, lw=0)
    ax.set(xlabel="evaluations", ylabel=literal(_TITLES.get(indicator, indicator)))
    ax.grid(visible=True, alpha=0.25)
    if log:
        ax.set_yscale("log")
    if isinstance(runs, Mapping):
        add_to_legend(ax, lines, runs)
    return ax


def _aligned(runs: Any, indicator: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the counts at which any run logged, and each run's latest value at those counts."""
    is_list = isinstance(runs, list | tuple) and not isinstance(runs, Logbook) and runs
    curves = [_curve(run, indicator) for run in (runs if is_list else [runs])]
    counts = np.unique(np.concatenate([evaluations for evaluations, _ in curves]))
    counts = counts[counts >= max(evaluations[0] for evaluations, _ in curves)]
    latest = [values[np.searchsorted(at, counts, side="right") - 1] for at, values in curves]
    return counts, np.array(latest)


def _curve(run: Any, indicator: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the evaluations so far and the indicator, for each record that has the indicator."""
    logbook = getattr(run, "logbook", run)
    if not isinstance(logbook, Logbook):
        raise TypeError(f"runs must hold logbooks or results, got {type(run).__name__}.")
    if not any(indicator in record for record in logbook):
        indicator = _FIELDS.get(indicator, indicator)
    logged = [row for row, record in enumerate(logbook) if indicator in record]
    if not logged:
        fields = sorted({field for record in logbook for field in record})
        raise ValueError(
            f"The logbook has no {indicator!r}, only the fields {fields} and the chapters "
            f"{list(logbook.chapters)}. Pass stats=indicators.statistics(...) to the loop, or to "
            "the search's run."
        )
    values = np.array([logbook[row][indicator] for row in logged], dtype=np.float64)
    if values.ndim != 1:
        raise ValueError(f"{indicator!r} must be one number in each record of the logbook.")
    return _evaluations(logbook)[logged], values


def _evaluations(logbook: Logbook) -> np.ndarray:
    each, total = logbook.select("nevals", "evals")
    if None not in each:
        return np.cumsum(each) if None in total else np.array(total)
    if None in total:
        raise ValueError("Each record of the logbook needs nevals, its number of evaluations.")
    # Hand-written DEAP loops often log each generation's own count as "evals".
    return np.array(total) if (np.diff(total) > 0).all() else np.cumsum(total)
