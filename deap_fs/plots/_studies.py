"""The plots of a study: fronts, attainment surfaces, convergence and ranks."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_fs._checks import check_choice
from deap_fs.plots._canvas import (
    DASHES,
    MARKERS,
    N_COLOURS,
    Axes,
    add_to_legend,
    axes_or_new,
    literal,
    new_panels,
    shortened,
)
from deap_fs.plots._fronts import Fronts, format_axis
from deap_fs.plots._history import indicator_history
from deap_fs.studies import Study


def median_fronts(
    study: Study,
    dataset: str | None = None,
    *,
    rows: str = "test",
    objectives: tuple[int, int] | None = None,
    ax: Axes | None = None,
) -> Any:
    """Draw each method's front in the run with its median hypervolume.

    Parameters
    ----------
    study : Study
    dataset : str, optional
        By default each data set gets a panel of one figure.
    rows : {"test", "train"}, default "test"
        The rows on which the fronts are scored.
    objectives : pair of int, optional
        The objectives on the x and y axes; by default the size and the error. Of three or more,
        the title names those that are not drawn.
    ax : matplotlib.axes.Axes, optional
        The axes to draw one data set on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes, or an array of them
        The axes that were drawn on, one for each data set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import deap_fs
    >>> datasets = {"iris": load_iris(return_X_y=True)}
    >>> ax = median_fronts(deap_fs.study({"NSGA-II": deap_fs.NSGA2}, datasets, n_runs=1))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('features', 'test error')
    """
    check_choice("rows", rows, ("test", "train"))

    def draw(name: str, ax: Axes) -> list[str]:
        if by_method := study.median_fronts(name, rows):
            names = _objective_names(study, name, rows)
            given = Fronts([by_method], None, None, names, None)
            shown = given.shown(objectives or study.scales[name].plotted, 2)
            fronts = {method: points[:, shown] for method, points in by_method.items()}
            _draw_fronts(ax, study, fronts, [names[at] for at in shown], has_steps=len(names) == 2)
            if others := [each for at, each in enumerate(names) if at not in shown]:
                x, y = (names[at] for at in shown)
                ax.set_title(literal(f"{name}: {y} against {x}\n(not drawn: {', '.join(others)})"))
        return list(by_method)

    return _panels(study, dataset, ax, draw)


def attainment(
    results: Study,
    dataset: str | None = None,
    *,
    rows: str = "test",
    band: tuple[float, float] | None = (25, 75),
    ax: Axes | None = None,
) -> Any:
    """Draw each method's median attainment surface: the error that half its runs reach by a size.

    Parameters
    ----------
    results : Study
    dataset, rows, ax
        As in :func:`median_fronts`.
    band : pair of float or None, default (25, 75)
        The percentiles of two more surfaces, between which the area is shaded.

    Returns
    -------
    matplotlib.axes.Axes, or an array of them
        The axes that were drawn on, one for each data set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import deap_fs
    >>> datasets = {"iris": load_iris(return_X_y=True)}
    >>> ax = attainment(deap_fs.study({"NSGA-II": deap_fs.NSGA2}, datasets, n_runs=3), "iris")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('features', 'test error')
    """
    if band is not None and np.shape(band) != (2,):
        raise ValueError(f"band must be two percentiles, such as (25, 75), or None; got {band!r}.")

    def draw(name: str, ax: Axes) -> list[str]:
        edges = [results.attainment(name, rows, each) for each in (() if band is None else band)]
        if medians := results.attainment(name, rows):
            names = _objective_names(results, name, rows)
            shown = [names[at] for at in results.scales[name].plotted]
            _draw_fronts(ax, results, medians, shown, has_steps=True, edges=edges)
        return list(medians)

    return _panels(results, dataset, ax, draw)


def _objective_names(study: Study, dataset: str, rows: str) -> list[str]:
    names = list(study.scales[dataset].names)
    tested = [re.sub("(search|soft) error", "test error", each) for each in names]
    return tested if rows == "test" else names


def _draw_fronts(
    ax: Axes,
    study: Study,
    fronts: dict[str, np.ndarray],
    names: list[str],
    has_steps: bool,
    edges: Sequence[dict[str, np.ndarray]] = (),
) -> None:
    """Draw each method's points in a style of its own, and any band between two ``edges``."""
    everything = np.vstack([points for each in (fronts, *edges) for points in each.values()])
    right, top = everything.max(axis=0)
    handles = []
    for method, points in fronts.items():
        at = study.methods.index(method)
        # Fronts often coincide, so hollow markers and dashes let one show through another.
        colour, dashes = f"C{at}", DASHES[at % len(DASHES)]
        marker = MARKERS[(at + at // N_COLOURS) % len(MARKERS)]
        handles += ax.plot(
            *points.T, marker, color=colour, fillstyle="none", markersize=5, zorder=3
        )
        if has_steps:
            x, y = points[np.argsort(points[:, 0])].T
            ax.step([*x, right], [*y, y[-1]], dashes, where="post", color=colour, linewidth=1.3)
        if edges:
            x = np.unique([right, *(value for each in edges for value in each[method][:, 0])])
            low, high = (_reached(each[method], x, top) for each in edges)
            ax.fill_between(x, low, high, step="post", color=colour, alpha=0.1, linewidth=0)
    sizes, errors = everything.T
    # The small subsets, where methods differ most, would otherwise overlap at the left edge.
    format_axis(ax, "x", names[0], sizes, is_log=1 <= sizes.min() <= right / 10)
    format_axis(ax, "y", names[1], errors, is_log=False)
    add_to_legend(ax, handles, fronts)


def _reached(front: np.ndarray, x: np.ndarray, otherwise: float) -> np.ndarray:
    """Return the lowest error of a front's points up to each x."""
    return np.where(front[:, 0] <= x[:, None], front[:, 1], otherwise).min(axis=1)


def critical_difference(
    results: Study,
    measure: str = "test_hypervolume",
    *,
    level: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Draw the methods' mean ranks, and join by a bar those that Nemenyi's test can't tell apart.

    Parameters
    ----------
    results : Study
    measure : str, default "test_hypervolume"
    level : float, default 0.05
        If Friedman's test finds no difference at this level, one bar joins all methods.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    J. Demšar (2006). Statistical comparisons of classifiers over multiple data sets. Journal of
    Machine Learning Research 7.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import deap_fs
    >>> methods = {"NSGA-II": deap_fs.NSGA2, "top k": deap_fs.TopK}
    >>> results = deap_fs.study(methods, {"iris": load_iris(return_X_y=True)}, n_runs=1)
    >>> critical_difference(results, "test_error").get_xlabel()
    'mean rank in test_error (critical difference 1.96)'
    """
    _check_study(results)
    ranked = sorted(results.mean_ranks(measure).items(), key=lambda pair: pair[1])
    gap, n = results.critical_difference(level), len(ranked)
    ranks = np.array([rank for _, rank in ranked])
    reach = np.inf if results.friedman_p_value(measure) >= level else gap
    # For each method, the last that is like it. A bar that lies within another is left out.
    ends = np.searchsorted(ranks, ranks + reach, side="right") - 1
    bars = [(at, end) for at, end in enumerate(ends) if at < end and end not in ends[:at]]
    n_left = (n + 1) // 2
    depth = 1 + 0.5 * len(bars)
    ax = axes_or_new(ax, (7.5, 1.1 + 0.28 * (depth + n_left)))
    for row, (first, last) in enumerate(bars):
        style: dict[str, Any] = {"linewidth": 3.5, "solid_capstyle": "round", "clip_on": False}
        ax.plot(ranks[[first, last]], [0.7 + 0.5 * row] * 2, color="black", zorder=3, **style)
    for at, (method, rank) in enumerate(ranked):
        is_left = at < n_left
        x, y = (1, depth + at) if is_left else (n, depth + n - 1 - at)
        colour = f"C{results.methods.index(method)}"
        ax.plot([rank, rank, x], [0, y, y], color=colour, linewidth=1.2, clip_on=False)
        label = literal(f"  {shortened(method)} ({rank:.2f})  ")
        ax.text(x, y, label, ha="right" if is_left else "left", va="center")
    ax.set(xlim=(1, n), ylim=(depth + n_left - 0.5, 0), xticks=range(1, n + 1), yticks=[])
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.set_xlabel(literal(f"mean rank in {measure} (critical difference {gap:.2f})"))
    return ax


def convergence(study: Study, dataset: str | None = None, *, ax: Axes | None = None) -> Any:
    """Draw each method's hypervolume on the training rows against the number of evaluations.

    A line is the median of the runs, and its band lies between their quartiles.

    Parameters
    ----------
    study, dataset, ax
        As in :func:`median_fronts`.

    Returns
    -------
    matplotlib.axes.Axes, or an array of them
        The axes that were drawn on, one for each data set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import deap_fs
    >>> datasets = {"iris": load_iris(return_X_y=True)}
    >>> ax = convergence(deap_fs.study({"NSGA-II": deap_fs.NSGA2}, datasets, n_runs=1))
    >>> ax.get_title(), ax.get_ylabel()
    ('iris', 'training hypervolume')
    """

    def draw(name: str, ax: Axes) -> list[str]:
        if by_method := study.convergence(name):
            indicator_history(by_method, ax=ax).set_ylabel("training hypervolume")
        return list(by_method)

    return _panels(study, dataset, ax, draw)


def _check_study(study: Any) -> None:
    if not isinstance(study, Study):
        raise TypeError(f"study must be what deap_fs.study returns, got {type(study).__name__}.")


def _panels(
    study: Study, dataset: str | None, ax: Axes | None, draw: Callable[[str, Axes], list[str]]
) -> Any:
    _check_study(study)
    names = study.datasets if dataset is None else [check_choice("dataset", dataset, study.runs)]
    if len(names) == 1:
        is_new, ax = ax is None, axes_or_new(ax, (7.5, 4.2))
        ax.set_title(literal(names[0]))
        if draw(names[0], ax) and is_new:  # Inside the axes, a long legend would hide fronts.
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        return ax
    if ax is not None:
        raise ValueError(f"ax has room for one data set: pass one of {names} as dataset.")
    axes, handles = new_panels(len(names), 3, 3.8, 2.9), []
    for name, panel in zip(names, axes):
        panel.set_title(literal(name))
        # A panel that lacks a method may have other colours, and so keeps its own legend.
        if draw(name, panel) == study.methods:
            panel.get_legend().remove()
            handles = panel.get_legend_handles_labels()[0]
    if handles:
        n_columns = 2 * axes[0].get_gridspec().ncols
        axes[0].figure.legend(handles=handles, loc="outside lower center", ncols=n_columns)
    return axes
