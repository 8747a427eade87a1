"""Fronts, and the region that a front dominates."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._checks import require_extra
from deap_fs.indicators import (
    ROUNDING,
    Maximise,
    Points,
    hypervolume,
    is_result,
    non_dominated,
    read_point,
    read_sets,
)
from deap_fs.plots._canvas import Axes, add_to_legend, axes_or_new, literal

_LOG_RATIO = 100  # on a linear axis, sizes this many times below the largest would run together
_MARKERS = "os^DvPX"


def fronts(
    *sets: Points,
    labels: Sequence[str] | None = None,
    reference: Points = None,
    objectives: tuple[int, int] | None = None,
    objective_names: Sequence[str] | None = None,
    log_size: bool = True,
    maximise: Maximise = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one or more fronts, each as its points and the boundary of the region they dominate.

    A search's ``Result`` is drawn with size on the x axis and search error on the y axis.

    Parameters
    ----------
    *sets : archive, individuals, Result or array
        The fronts, or one mapping from labels to fronts.
    labels : sequence of str, optional
        A legend entry for each front.
    reference : archive, individuals, Result or array, optional
        A reference front, drawn in grey behind the others.
    objectives : pair of int, optional
        The objectives on the x and y axes, by default the first two. Fronts of more than two
        objectives are projected on these, and drawn without a boundary.
    objective_names : sequence of str, optional
        A name for each objective, in the order of the fitness values.
    log_size : bool
        Use a log axis for a size that spans a factor of 100 or more. A size is a Result's second
        objective, or any objective whose values are all positive whole numbers.
    maximise : bool or sequence of bool, optional
        Which objectives are maximised, where no set has fitness weights.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> runs = {"early": [[0.3, 2], [0.2, 400]], "late": [[0.2, 1], [0.1, 30]]}
    >>> ax = fronts(runs, objectives=(1, 0), objective_names=("search error", "features"))
    >>> ax.get_xlabel(), ax.get_xscale()
    ('features', 'log')
    """
    if len(sets) == 1 and isinstance(sets[0], Mapping):
        labels, sets = list(sets[0]) if labels is None else labels, tuple(sets[0].values())
    if not sets:
        raise ValueError("Give at least one front.")
    if labels is None:
        labels = [f"front {i + 1}" for i in range(len(sets))]
        has_legend = len(sets) > 1 or reference is not None
    elif isinstance(labels, str) or len(labels) != len(sets):
        raise ValueError(f"labels must be a list of {len(sets)}, one for each front.")
    else:
        has_legend = True
    named = {f"front {i + 1}": points for i, points in enumerate(sets)}
    if reference is not None:
        named["reference"] = reference
    arrays, signs = read_sets(named, maximise)
    result = next(filter(is_result, named.values()), None)
    shown, names = _choose_axes(result, len(signs), objectives, objective_names)

    ax = axes_or_new(ax)
    handles = []
    for minimised, marker in zip(arrays[: len(sets)], cycle(_MARKERS)):
        handles += ax.plot(*(minimised * signs)[:, shown].T, marker, markersize=5, zorder=3)
        if len(signs) == 2:
            steps = non_dominated(minimised[:, shown]) * signs[shown]
            ax.step(*steps.T, where="post", color=handles[-1].get_color(), linewidth=1, alpha=0.6)
    if reference is not None:
        handles += ax.plot(*(arrays[-1] * signs)[:, shown].T, ".", color="0.6", markersize=3)
        labels = [*labels, "reference"]
    if has_legend:
        add_to_legend(ax, handles, labels)

    everything = np.vstack(arrays) * signs
    for side, objective in zip("xy", shown):
        values = everything[:, objective]
        is_size = objective == 1 if result is not None else _is_whole(values)
        is_log = log_size and is_size and 0 < _LOG_RATIO * values.min() <= values.max()
        _format_axis(ax, side, names[objective], values, is_log)
    return ax


def dominated_region(
    front: Points,
    ref_point: ArrayLike,
    *,
    objective_names: Sequence[str] | None = None,
    maximise: Maximise = None,
    ax: Axes | None = None,
) -> Axes:
    """Shade the region whose area is the hypervolume of a front of two objectives.

    Parameters
    ----------
    front : archive, individuals, Result or array
        The points. Those that add no area are drawn too.
    ref_point : array-like
        The reference point, in the objectives' own units and order.
    objective_names, maximise, ax
        As in :func:`fronts`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> ax = dominated_region([[1, 2], [2, 1]], ref_point=(3, 3))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['front', 'hypervolume 3', 'reference point']
    """
    (points,), signs = read_sets({"front": front}, maximise)
    if len(signs) != 2:
        raise ValueError(f"A region can be drawn for 2 objectives, and front has {len(signs)}.")
    corner = read_point("ref_point", ref_point, signs)
    shown, names = _choose_axes(front if is_result(front) else None, 2, None, objective_names)
    points, corner, signs = points[:, shown], corner[shown], signs[shown]

    ax = axes_or_new(ax)
    (dots,) = ax.plot(*(points * signs).T, "o", markersize=5, zorder=3, label="front")
    steps = non_dominated(np.vstack([points[(points < corner).all(axis=1)], corner]))
    x, y = (np.vstack([steps, [corner[0], steps[-1, 1]]]) * signs).T
    corner_x, corner_y = corner * signs
    label = f"hypervolume {hypervolume(points, corner):.4g}"
    ax.fill_between(x, y, corner_y, step="post", color=dots.get_color(), alpha=0.25, label=label)
    ax.plot(corner_x, corner_y, "X", color="black", markersize=8, label="reference point")
    ax.legend()
    for side, objective, values in zip("xy", shown, (np.vstack([points, corner]) * signs).T):
        _format_axis(ax, side, names[objective], values, is_log=False)
    return ax


def _choose_axes(
    result: Points, width: int, objectives: Sequence[int] | None, names: Sequence[str] | None
) -> tuple[list[int], Sequence[str]]:
    """Return the objectives for the x and y axes, and the names of all the objectives."""
    if objectives is None:
        objectives = (0, 1) if result is None else (1, 0)
    if np.shape(objectives) != (2,) or len(set(objectives) & set(range(width))) != 2:
        raise ValueError(
            f"objectives must be two different columns from 0 to {width - 1}, got {objectives!r}."
        )
    if names is None:
        numbered = [f"objective {i + 1}" for i in range(width)]
        names = numbered if result is None else result.objective_names
    if isinstance(names, str) or len(names) != width:
        raise ValueError(f"objective_names must be {width} names, got {names!r}.")
    return [int(objective) for objective in objectives], list(names)


def _is_whole(values: np.ndarray) -> bool:
    return np.allclose(values, values.round(), rtol=ROUNDING, atol=0)


def _format_axis(ax: Axes, side: str, name: str, values: np.ndarray, is_log: bool) -> None:
    ticker = require_extra("matplotlib.ticker", "plot")
    axis = getattr(ax, f"{side}axis")
    axis.set_label_text(literal(name))
    axis.grid(visible=True, alpha=0.25)
    if is_log:
        ax.set(**{f"{side}scale": "log"})
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    elif axis.get_scale() == "linear" and _is_whole(values) and values.any():
        axis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
