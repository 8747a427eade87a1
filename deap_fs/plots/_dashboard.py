"""A panel for each key performance indicator in a logbook."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from numbers import Real
from typing import Any

import numpy as np

from deap_fs._checks import check_choice
from deap_fs.plots._canvas import Axes, given_panels, literal, new_panels

Row = Mapping[str, Any]

_TITLES = {
    "population": "Population (macro)",
    "numerosity": "Population (micro)",
    "reliable": "Reliable classifiers",
    "generalization": "Generalization",
    "knowledge": "Knowledge",
    "trial_time": "Trial time (s)",
    "steps": "Steps per trial",
    "reward": "Mean reward",
    "distinct_masks": "Distinct masks",
    "front_size": "Front size",
    "left_out": "Share of features left out",
    "gen_time": "Time per generation (s)",
    "error": "Best search error",
    "soft_error": "Best soft error",
}
_AXES = {"trial": "Trial", "gen": "Generation", "total_steps": "Steps", "evals": "Evaluations"}
_OPTIMA = {"steps": "optimal_steps", "reward": "optimal_reward"}
_ONLY_ON_REQUEST = {*_AXES, *_OPTIMA.values(), "nevals", "error", "soft_error", "size"}
_SHARES = ("generalization", "knowledge", "left_out")
_PHASE_COLOURS = {"explore": "#f4f4f4", "exploit": "#dff0d8", "evaluate": "#fdf0d0"}


def kpi_dashboard(
    logbooks: Any,
    *,
    kpis: Sequence[str] | None = None,
    x: str | None = None,
    optimum: Mapping[str, float] | None = None,
    ax: Any = None,
) -> np.ndarray:
    """Draw the KPIs of ACS2 runs or of feature searches, a panel each.

    The line is the mean over the runs, and the band spans their lowest to highest value.
    Explore and exploit phases are shaded.

    Parameters
    ----------
    logbooks : Logbook, object with a ``logbook``, list or dict
        One run, or a list of runs (seeds). A dict of those compares them by label.
    kpis : sequence of str, optional
        The fields to draw. By default all KPIs, your own included, except those that show
        nothing: a KPI without values, a numerosity that repeats the population, and a KPI that
        never changes, unless it is the reward or has an optimum.
    x : str, optional
        The field along the x axis; by default ``"trial"`` or ``"gen"``.
    optimum : dict, optional
        ``{field: value}`` to draw as dashed lines, beside the optima that the logbooks hold.
    ax : Axes or array of Axes, optional
        The axes to draw on, one for each panel. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes, one for each panel.

    Examples
    --------
    >>> from deap import tools
    >>> logbook = tools.Logbook()
    >>> for gen in range(3):
    ...     logbook.record(gen=gen, front_size=2 + gen)
    >>> [panel.get_title() for panel in kpi_dashboard(logbook)]
    ['Front size']
    """
    labelled = logbooks if isinstance(logbooks, Mapping) else {"": logbooks}
    groups = {literal(label): _runs(runs) for label, runs in labelled.items()}
    rows = [row for runs in groups.values() for run in runs for row in run]
    fields = list(dict.fromkeys(name for row in rows for name in row if _is_number(row[name])))
    if not fields:
        raise ValueError("logbooks has no numbers to draw. Pass the logbook of a finished run.")
    x = check_choice("x", x or next((name for name in _AXES if name in fields), None), fields)
    optima = {name: {row[key] for row in rows if key in row} for name, key in _OPTIMA.items()}
    optima["knowledge"] = {1.0}
    for name, value in (optimum or {}).items():
        optima[check_choice("Each key of optimum", name, fields)] = {value}
    if kpis is None:
        ordered = dict.fromkeys([*(name for name in _TITLES if name in fields), *fields])
        kpis = [name for name in ordered if name not in _ONLY_ON_REQUEST and name != x]
        kpis = _informative(kpis, rows, optima)
    kpis = [kpis] if isinstance(kpis, str) else list(kpis)
    if not kpis:
        raise ValueError(f"There is no KPI to draw. Name some of {fields} in kpis.")
    for name in kpis:
        check_choice("Each of kpis", name, fields)

    count = len(kpis)
    panels = new_panels(count, 4, 3.1, 2.5) if ax is None else given_panels(ax, count, "KPI")
    phases = _phases(rows, x)
    for panel, name in zip(panels, kpis):
        drawn = [
            _draw_runs(panel, runs, x, name, label, f"C{number}")
            for number, (label, runs) in enumerate(groups.items())
        ]
        if not any(drawn):
            panel.text(0.5, 0.5, "unavailable", ha="center", transform=panel.transAxes)
        for value in optima.get(name, ()) if any(drawn) else ():
            panel.axhline(value, color="black", linestyle="--", linewidth=0.9, label="optimum")
        _shade(panel, phases)
        panel.set(title=_TITLES.get(name, literal(name)), xlabel=_AXES.get(x, literal(x)))
        panel.locator_params(axis="x", nbins=4, integer=x in _AXES)
        panel.margins(x=0.01)
        if name in _SHARES:
            panel.set_ylim(-0.03, 1.05)
    _add_legend(panels, own_figure=ax is None)
    return panels


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_)


def _is_finite(value: Any) -> bool:
    return _is_number(value) and math.isfinite(value)


def _runs(source: Any) -> list[list[Row]]:
    """Return a list of logbooks, from one run or from nested lists of runs."""
    source = getattr(source, "logbook", source)
    if isinstance(source, str) or not isinstance(source, Iterable):
        raise ValueError(
            "logbooks must be a Logbook, an object with a logbook, or a list or dict of those, "
            f"got {type(source).__name__}."
        )
    items = list(source)
    if all(isinstance(item, Mapping) for item in items):
        return [items]
    return [run for item in items for run in _runs(item)]


def _informative(names: list[str], rows: list[Row], optima: Mapping[str, Any]) -> list[str]:
    """Keep the fields whose panels show something. If none changes, keep all that have a value."""
    values = {name: {row[name] for row in rows if _is_finite(row.get(name))} for name in names}
    names = [name for name in names if values[name]]
    if all(row.get("numerosity") == row.get("population") for row in rows):
        names = [name for name in names if name != "numerosity"]
    changing = {name for name in names if len(values[name]) > 1}
    # A flat reward, or a flat line beside its optimum, tells whether the task is solved.
    wanted = {*changing, "reward", *filter(optima.get, names)}
    return [name for name in names if name in wanted] if changing else names


def _draw_runs(
    panel: Axes, runs: list[list[Row]], x: str, name: str, label: str, colour: str
) -> bool:
    """Draw the mean and the range of a field over the runs, and say whether it has any value."""
    curves = []
    for run in runs:
        points = [(row[x], row[name]) for row in run if x in row and _is_finite(row.get(name))]
        if points:
            curves.append(np.array(sorted(points), dtype=float).T)
    if not curves:
        return False
    # Runs need not log at the same x; each counts between its first and last row.
    grid = np.unique(np.concatenate([at for at, _ in curves]))
    values = np.array([np.interp(grid, at, y, left=np.nan, right=np.nan) for at, y in curves])
    marker = "o" if len(grid) == 1 else ""
    panel.plot(grid, np.nanmean(values, axis=0), color=colour, marker=marker, label=label)
    if len(curves) > 1:
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        panel.fill_between(grid, low, high, color=colour, alpha=0.25, linewidth=0)
    return True


def _phases(rows: list[Row], x: str) -> dict[str, list[tuple[float, float]]]:
    """Return the (start, width) spans of each phase. A row reports on the span that ends at it."""
    phase_at = {row[x]: row["phase"] for row in rows if "phase" in row and x in row}
    edges = sorted(phase_at)
    spans = defaultdict(list)
    for phase, group in groupby(pairwise(edges[:1] + edges), lambda pair: phase_at[pair[1]]):
        pairs = list(group)
        spans[phase].append((pairs[0][0], pairs[-1][1] - pairs[0][0]))
    return spans


def _shade(panel: Axes, phases: Mapping[str, list[tuple[float, float]]]) -> None:
    for phase, spans in phases.items():
        panel.broken_barh(
            spans,
            (0, 1),
            transform=panel.get_xaxis_transform(),
            facecolor=_PHASE_COLOURS.get(phase, "#e3e8f7"),
            label=literal(phase),
            zorder=0,
        )


def _add_legend(panels: np.ndarray, own_figure: bool) -> None:
    entries = {
        artist.get_label(): artist
        for panel in panels
        for artist in (*panel.lines, *panel.collections)
        if not artist.get_label().startswith("_child")
    }
    if entries and own_figure:
        place = {"loc": "outside upper center", "ncols": len(entries), "frameon": False}
        panels[0].figure.legend(entries.values(), entries.keys(), **place)
    elif entries:
        panels[0].legend(entries.values(), entries.keys())
