"""Fronts, and the region that a front dominates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deap_fs.indicators import Maximise, Points, hypervolume, non_dominated, read_point
from deap_fs.plots._canvas import Axes, add_to_legend, axes_or_new
from deap_fs.plots._fronts import Fronts, format_axis
from deap_fs.plots._many_objectives import draw_parallel
from deap_fs.studies import Run, Study


def fronts(
    *sets: Points,
    labels: Sequence[str] | None = None,
    reference: Points = None,
    objectives: Sequence[int | str] | None = None,
    objective_names: Sequence[str] | None = None,
    log_size: bool = True,
    maximise: Maximise = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one or more fronts, each as its points and the boundary of the region they dominate.

    A search's ``Result`` is drawn with its size or cost on the x axis. One of three or more
    objectives is drawn as :func:`parallel_coordinates`, unless ``objectives`` picks two.

    Parameters
    ----------
    *sets : archive, individuals, Result or array
        The fronts, or one mapping from labels to fronts. As in ``indicators.compare``, a label may
        have a list of runs, which are drawn in one colour.
    labels : sequence of str, optional
        A legend entry for each front.
    reference : archive, individuals, Result or array, optional
        A reference front, drawn in grey behind the others.
    objectives : pair of int or str, optional
        The objectives on the x and y axes, by position or name; by default the first two. Fronts of
        more than two objectives are projected on these, and drawn without a boundary.
    objective_names : sequence of str, optional
        A name for each objective, in the order of the fitness values.
    log_size : bool
        Use a log axis for a size that spans a factor of 100 or more. A size is a Result's size
        or cost, or any objective whose values are all positive whole numbers.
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
    if _is_of_a_study(sets):
        raise TypeError(
            "A study's run has a front on the training rows and one on the test rows. Draw them "
            "with plots.median_fronts(study, dataset), or pass run.train or run.test."
        )
    given = Fronts(sets, labels, reference, objective_names, maximise)
    if given.result is not None and objectives is None and len(given.signs) > 2:
        return draw_parallel(given, given.shown(None), log_size, ax)
    shown = given.shown(objectives, 2)
    ax = axes_or_new(ax)
    handles = given.draw(ax, shown, log_size)
    if given.labels:
        add_to_legend(ax, handles, given.labels)
    return ax


def _is_of_a_study(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_of_a_study, value.values()))
    if type(value) in (list, tuple):
        return any(map(_is_of_a_study, value))
    return isinstance(value, Run | Study)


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
    given = Fronts([front], None, None, objective_names, maximise)
    points, signs = given.points * given.signs, given.signs
    if len(signs) != 2:
        raise ValueError(f"A region can be drawn for 2 objectives, and front has {len(signs)}.")
    corner = read_point("ref_point", ref_point, signs, [front])
    shown = given.shown(None)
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
        format_axis(ax, side, given.names[objective], values, is_log=False)
    return ax
