"""The median fronts and the convergence curves of a study."""

from collections.abc import Callable
from typing import Any

from deap_fs._checks import check_choice
from deap_fs.plots._canvas import Axes, axes_or_new, literal, new_panels
from deap_fs.plots._history import indicator_history
from deap_fs.plots._objective_space import fronts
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
        scale, by_method = study.scales[name], study.median_fronts(name, rows)
        if by_method:
            names = [each.replace("search error", "test error") for each in scale.names]
            names = names if rows == "test" else list(scale.names)
            shown = objectives or scale.plotted
            fronts(by_method, objectives=shown, objective_names=names, ax=ax)
            drawn = [names.index(each) if isinstance(each, str) else each for each in shown]
            if others := [each for at, each in enumerate(names) if at not in drawn]:
                x, y = (names[at] for at in drawn)
                ax.set_title(literal(f"{name}: {y} against {x}\n(not drawn: {', '.join(others)})"))
        return list(by_method)

    return _panels(study, dataset, ax, draw)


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


def _panels(
    study: Study, dataset: str | None, ax: Axes | None, draw: Callable[[str, Axes], list[str]]
) -> Any:
    if not isinstance(study, Study):
        raise TypeError(f"study must be what deap_fs.study returns, got {type(study).__name__}.")
    names = study.datasets if dataset is None else [check_choice("dataset", dataset, study.runs)]
    if len(names) == 1:
        ax = axes_or_new(ax)
        ax.set_title(literal(names[0]))
        draw(names[0], ax)
        return ax
    if ax is not None:
        raise ValueError(f"ax has room for one data set: pass one of {names} as dataset.")
    axes, handles = new_panels(len(names), 3, 3.8, 2.9), []
    for name, panel in zip(names, axes):
        panel.set_title(literal(name))
        # A panel that lacks a method has other colours, and so keeps its own legend.
        if draw(name, panel) == study.methods:
            panel.get_legend().remove()
            handles = panel.get_legend_handles_labels()[0]
    if handles:
        n_columns = 2 * axes[0].get_gridspec().ncols
        axes[0].figure.legend(handles=handles, loc="outside lower center", ncols=n_columns)
    return axes
