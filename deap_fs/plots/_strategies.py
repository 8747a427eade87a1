"""The samples and distributions of a Gaussian strategy in two dimensions."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from deap import base

from deap_fs._checks import check_integer
from deap_fs._fitness import as_float
from deap_fs.algorithms import batch_map, eaGenerateUpdate
from deap_fs.plots._canvas import Axes, axes_or_new
from deap_fs.strategies import GaussianStrategy, Vector, as_individuals

_GRID = 40  # points along each axis for the contours; smoother lines cost more evaluations


def strategy_samples(
    strategy: GaussianStrategy,
    evaluate: Callable[[Any], Any],
    ngen: int = 10,
    *,
    ind_init: Callable[[Any], Any] = Vector,
    contours: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Run a copy of a 2-D strategy, and draw each generation's samples and ellipse.

    An ellipse lies two standard deviations from the centroid, and a line joins the centroids.

    Parameters
    ----------
    strategy : EMNA or AMaLGaM
        The strategy, which is left unchanged. With a seed, a later run of it repeats the one drawn.
    evaluate : callable
        The objective, as it would be registered in a toolbox.
    ngen : int, default 10
        How many generations to draw, unless the strategy stops first.
    ind_init : callable, default Vector
        The class of the individuals. The default minimises one objective.
    contours : bool, default True
        Draw level lines of the first objective, at the cost of 1,600 more evaluations.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from deap import benchmarks
    >>> from deap_fs import EMNA
    >>> ax = strategy_samples(EMNA([4, 3], 1.0, mu=15, lambda_=60, seed=0), benchmarks.sphere)
    """
    if not isinstance(strategy, GaussianStrategy) or strategy.dim != 2:
        raise ValueError("strategy must be an EMNA or AMaLGaM with a centroid of 2 coordinates.")
    if strategy.stop_reason is not None:
        raise ValueError(f"strategy has already {strategy.stop_reason}: pass a new one.")
    check_integer("ngen", ngen)
    ax = axes_or_new(ax, size=(5.6, 4.6))
    centroids, covariances, samples = zip(*_trace(deepcopy(strategy), evaluate, ngen, ind_init))

    generations = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    x, y = np.vstack(samples).T
    dots = ax.scatter(x, y, c=generations, s=7, alpha=0.5, linewidths=0)
    dots.set_clim(0, max(len(samples) - 1, 1))
    colours = dots.to_rgba(np.arange(len(samples)))
    for centroid, covariance, colour in zip(centroids, covariances, colours):
        ax.plot(*_ellipse(centroid, covariance), color=colour, lw=1.3)
    ax.plot(*np.transpose(centroids), color="black", marker=".", markersize=4, lw=0.8)
    ax.set(xlabel="x[0]", ylabel="x[1]", aspect="equal")
    if contours:
        _draw_contours(ax, evaluate, ind_init, strategy.bounds)
    ticks = range(0, len(samples), 1 + len(samples) // 8)
    ax.figure.colorbar(dots, ax=ax, label="Generation", ticks=ticks, shrink=0.8)
    return ax


def _trace(
    strategy: GaussianStrategy, evaluate: Any, ngen: int, ind_init: Any
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return each generation's centroid, its covariance, and the samples drawn from them."""
    trace = []

    def generate() -> list[Any]:
        population = strategy.generate(ind_init)
        trace.append((strategy.centroid, strategy.C, np.array(population)))
        return population

    toolbox = base.Toolbox()
    toolbox.register("generate", generate)
    toolbox.register("evaluate", evaluate)
    toolbox.register("update", strategy.update)
    eaGenerateUpdate(toolbox, ngen, verbose=False)
    return trace


def _ellipse(centroid: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 100)
    radii = 2 * np.sqrt(variances.clip(min=0))
    return centroid[:, None] + (axes * radii) @ [np.cos(angles), np.sin(angles)]


def _draw_contours(ax: Axes, evaluate: Any, ind_init: Any, bounds: np.ndarray | None) -> None:
    corners = np.transpose([ax.get_xlim(), ax.get_ylim()])
    if bounds is not None:  # the objective need not be defined outside
        corners = corners.clip(*bounds)
    x, y = np.meshgrid(*np.linspace(corners[0], corners[1], _GRID).T)
    grid = as_individuals(np.column_stack([x.ravel(), y.ravel()]), ind_init)
    heights = np.ma.masked_invalid([as_float(values[0]) for values in batch_map(evaluate, grid)])
    if heights.count():
        # Quantiles space the lines evenly over the picture, however steep the objective is.
        levels = np.unique(np.quantile(heights.compressed(), np.linspace(0.08, 0.98, 9) ** 2))
        ax.contour(x, y, heights.reshape(x.shape), levels, colors="0.8", linewidths=0.7, zorder=0)
