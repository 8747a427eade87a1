"""Fronts of three or more objectives, as pairs of objectives or as parallel coordinates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_fs._checks import require_extra
from deap_fs.indicators import Maximise, Points
from deap_fs.plots._canvas import (
    Axes,
    add_to_legend,
    axes_or_new,
    given_panels,
    literal,
    new_figure,
)
from deap_fs.plots._fronts import REFERENCE_COLOUR, Fronts, locator

_PANEL_INCHES = 2.9
# With more lines than this, each is drawn fainter, so that dense regions stay readable.
_CLEAR_LINES = 30


def front_pairs(
    *sets: Points,
    labels: Sequence[str] | None = None,
    reference: Points = None,
    objectives: Sequence[int | str] | None = None,
    objective_names: Sequence[str] | None = None,
    log_size: bool = True,
    maximise: Maximise = None,
    ax: Any = None,
) -> np.ndarray:
    """Draw fronts with a panel for each pair of objectives.

    A point that looks dominated in one panel is better in an objective that the panel leaves out.

    Parameters
    ----------
    *sets, labels, reference, objective_names, log_size, maximise
        As in :func:`fronts`.
    objectives : sequence of int or str, optional
        The objectives to pair, by position or name. By default all.
    ax : array of matplotlib.axes.Axes, optional
        The axes to draw on, one for each pair. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes, one for each pair.

    Examples
    --------
    >>> panels = front_pairs([[1, 2, 3], [3, 2, 1]], objective_names=["a", "b", "c"])
    >>> [(panel.get_xlabel(), panel.get_ylabel()) for panel in panels]
    [('a', 'b'), ('a', 'c'), ('b', 'c')]
    """
    fronts = Fronts(sets, labels, reference, objective_names, maximise)
    shown = fronts.shown(objectives)
    side = len(shown) - 1
    cells = [(row, column) for row in range(side) for column in range(row + 1)]
    if ax is None:
        figure = new_figure((1 + _PANEL_INCHES * side, _PANEL_INCHES * side + 0.3))
        grid = figure.add_gridspec(side, side)
        panels = np.array([figure.add_subplot(grid[cell]) for cell in cells])
    else:
        panels = given_panels(ax, len(cells), "pair")
    pairs = [[shown[column], shown[row + 1]] for row, column in cells]
    handles, *_ = [fronts.draw(panel, pair, log_size) for panel, pair in zip(panels, pairs)]
    for panel in panels:
        panel.set_ylabel(_wrapped(panel.get_ylabel()))
    if fronts.labels:
        add_to_legend(panels[0], handles, fronts.labels)
        if ax is None and side > 1:  # The grid has an empty cell beside the first panel.
            panels[0].legend(loc="upper left", bbox_to_anchor=(1.2, 1)).set_in_layout(False)
    return panels


def parallel_coordinates(
    *sets: Points,
    labels: Sequence[str] | None = None,
    reference: Points = None,
    objectives: Sequence[int | str] | None = None,
    objective_names: Sequence[str] | None = None,
    log_size: bool = True,
    maximise: Maximise = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each point of some fronts as a line across a vertical axis for each objective.

    Every axis runs from the best value at the bottom to the worst at the top, so lines that cross
    show a trade-off. The lines of a lone front are coloured by their first objective.

    Parameters
    ----------
    *sets, labels, reference, objective_names, log_size, maximise, ax
        As in :func:`fronts`.
    objectives : sequence of int or str, optional
        The objectives from left to right, by position or name. By default all.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    Inselberg, A. (1985). The plane with parallel coordinates. The Visual Computer, 1(2).

    Examples
    --------
    >>> ax = parallel_coordinates([[1, 20, 3], [3, 10, 1]], objective_names=["a", "b", "c"])
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['a', 'b', 'c']
    """
    fronts = Fronts(sets, labels, reference, objective_names, maximise)
    return draw_parallel(fronts, fronts.shown(objectives), log_size, ax)


def draw_parallel(fronts: Fronts, shown: list[int], log_size: bool, ax: Axes | None) -> Axes:
    """Draw `parallel_coordinates`, for arguments that are checked."""
    ax = axes_or_new(ax, (max(6.4, 1.9 * len(shown)), 4.2))
    scales = [_draw_axis(ax, x, fronts, i, fronts.is_log(i, log_size)) for x, i in enumerate(shown)]
    lines = require_extra("matplotlib.collections", "plot").LineCollection

    def draw(points: np.ndarray, **style: Any) -> Any:
        heights = np.column_stack([scale(points[:, i]) for scale, i in zip(scales, shown)])
        segments = np.dstack(np.broadcast_arrays(np.arange(len(shown)), heights))
        alpha = float(np.clip((_CLEAR_LINES / len(fronts.points)) ** 0.5, 0.2, 0.85))
        if not fronts.labels:
            style = {"array": heights[:, 0], "cmap": "viridis", "clim": (0, 1.1)}
        return ax.add_collection(lines(segments, linewidth=1.1, alpha=alpha, **style))

    handles = [draw(np.vstack(runs), color=f"C{n}") for n, runs in enumerate(fronts.groups)]
    if fronts.reference is not None:
        handles.append(draw(fronts.reference, color=REFERENCE_COLOUR, zorder=1))
    names = [_wrapped(literal(fronts.names[i])) for i in shown]
    ax.set_xticks(range(len(shown)), names)
    ax.set(xlim=(-0.3, len(shown) - 0.7), ylim=(-0.04, 1.04), yticks=[], frame_on=False)
    ax.tick_params(axis="x", length=0)
    if fronts.labels:
        add_to_legend(ax, handles, fronts.labels)
        legend = ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
        for handle in legend.legend_handles:
            if handle is not None:
                handle.set_alpha(1)
    return ax


def _wrapped(name: str) -> str:
    """Put the scorer in an objective's name on a line of its own."""
    return name.replace(" (", "\n(", 1)


def _draw_axis(
    ax: Axes, x: int, fronts: Fronts, objective: int, is_log: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Draw an objective's axis with its ticks, and return the function from values to heights."""
    values, sign = fronts.points[:, objective], fronts.signs[objective]

    def badness(own: np.ndarray) -> np.ndarray:
        return sign * (np.log(own) if is_log else own)

    best, extent = badness(values).min(), np.ptp(badness(values))

    def height(own: np.ndarray) -> np.ndarray:
        return (badness(own) - best) / extent if extent else np.full(len(own), 0.5)

    low, high = values.min(), values.max()
    ticks = np.array(locator(values, is_log).tick_values(low, high) if extent else [low])
    ticks = ticks[np.abs(height(ticks) - 0.5) < 0.501]
    ax.plot([x, x], [0, 1], color="black", linewidth=0.8, zorder=3)
    ax.plot(np.full(len(ticks), x), height(ticks), "_", color="black", zorder=3)
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 1}
    style: dict[str, Any] = {"va": "center", "fontsize": "small", "bbox": box, "zorder": 4}
    side, shift = ("right", -6) if x == 0 else ("left", 6)
    for tick, y in zip(ticks, height(ticks)):
        text, place = f"{tick + 0.0:,.10g}", (x, y)  # Adding 0.0 turns -0 into 0.
        ax.annotate(text, place, (shift, 0), textcoords="offset points", ha=side, **style)
    return height
