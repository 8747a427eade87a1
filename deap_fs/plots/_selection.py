"""Plots of a feature selection: its errors, its subsets and its stability."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deap_fs._checks import check_integer
from deap_fs.assessment import ALL_FEATURES, CHANCE, K_BEST, SELECTOR, Assessment
from deap_fs.data import Table
from deap_fs.plots._canvas import Axes, axes_or_new, legend_label, literal, shortened
from deap_fs.problem import MEASURES
from deap_fs.search import Result
from deap_fs.selector import ParetoFeatureSelector

# The most characters of tick labels that fit along an axis.
_TICK_CHARACTERS = 45


def error_by_size(
    source: Assessment | ParetoFeatureSelector, *, in_metric: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw search error and held-out error against the number of features, with the baselines.

    With costs, they are drawn against the cost. A band is one standard deviation over the folds,
    and a star marks the selector's own pick. The lasso and each rival get a marker. For a selector
    of another kind than ours, which offers a single subset, there is a point for each fold.

    Parameters
    ----------
    source : Assessment or fitted ParetoFeatureSelector
        The errors to draw. A selector has only search errors.
    in_metric : bool, default False
        Whether to draw an assessment in the scorer's own value, such as the AUC.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> selector = ParetoFeatureSelector(random_state=0).fit(*load_iris(return_X_y=True))
    >>> error_by_size(selector).get_ylabel()
    'search error'
    """
    _check_source(source, Assessment)
    if in_metric and not isinstance(source, Assessment):
        raise ValueError("in_metric needs an assessment: pass what assess returns as source.")
    ax = axes_or_new(ax, (7.6, 4.2))
    if isinstance(source, Assessment):
        shown = source.in_metric if in_metric else np.asarray
        word = "score" if in_metric and not source.is_loss else "error"
        sizes = _held_out_errors(ax, source, shown, word)
        picked = source.costs.get(SELECTOR, source.masks.sum(axis=1))
        pick = float(np.median(picked)), float(shown(source.error))
        xlabel = "highest cost allowed" if source.costs else "most features allowed"
        ylabel = literal(source.metric_name if in_metric else source.metric)
        ax.set(xlabel=xlabel if len(source.sizes) else "features", ylabel=ylabel)
    else:
        table, picked = source.subsets_, source.picked_
        points = [(row.cost, row.search_error, row.spread) for row in table.curve]
        sizes, errors, spreads = np.transpose(points)
        # The line skips subsets that cost more and err more, and are listed for being smaller.
        joined = (errors == np.minimum.accumulate(errors)) | (not table.has_costs)
        _band(ax, sizes[joined], errors[joined], spreads[joined], "C1", "search error")
        if not joined.all():
            ax.plot(sizes[~joined], errors[~joined], "C1x", label="other subsets")
        if table.all_features:
            ax.axhline(table.all_features.search_error, color="0.4", ls=":", label="all features")
        pick = picked.cost, picked.search_error
        ax.set(xlabel="cost" if table.has_costs else "features", ylabel="search error")
    ax.plot(*pick, "k*", markersize=12, label="pick")
    _size_axis(ax, sizes)
    ax.grid(visible=True, alpha=0.25)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def subset_membership(
    source: ParetoFeatureSelector | Result, *, top: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw which features are in which subset: a row per feature, and a column per subset.

    Parameters
    ----------
    source : fitted ParetoFeatureSelector or Result
        The subsets to draw. A selector's pick is outlined.
    top : int
        The most features to show: those in the most subsets.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> selector = ParetoFeatureSelector(random_state=0).fit(*load_iris(return_X_y=True))
    >>> subset_membership(selector).images[0].get_array().shape
    (4, 4)
    """
    _check_source(source, Result)
    if isinstance(source, Result):
        masks = source.features.masks([np.flatnonzero(mask) for mask in source.masks])
        measure = next((kind for kind in source.objective_kinds if kind in MEASURES), None)
        has_costs = measure == "cost"
        if measure is None:
            masks = masks[masks.sum(axis=1).argsort(kind="stable")]
            sizes = masks.sum(axis=1)
        else:
            sizes = source.F[:, source.objective_kinds.index(measure)]
    else:
        table = source.subsets_
        masks = source.features_.masks([row.columns for row in table.curve])
        sizes, has_costs = np.array([row.cost for row in table.curve]), table.has_costs
    if not len(masks):
        raise ValueError("The result has no subsets to draw: let the search run for longer.")
    ax, shown = _feature_rows(source, masks.sum(axis=0), top, ax)
    ax.imshow(
        masks[:, shown].T, cmap="Blues", vmin=0, vmax=1.4, aspect="auto", interpolation="none"
    )
    ax.hlines(np.arange(1, len(shown)) - 0.5, -0.5, len(masks) - 0.5, color="white")
    labels = [f"{size:g}" for size in sizes]
    most = _TICK_CHARACTERS // max(3, 1 + max(map(len, labels)))
    step = -(-len(masks) // most)
    ax.set_xticks(np.arange(0, len(masks), step), labels[::step])
    ax.set_xlabel(f"subsets, by their {'cost' if has_costs else 'number of features'}")
    if isinstance(source, ParetoFeatureSelector):
        place = source.subsets_.curve.index(source.picked_)
        ax.axvspan(place - 0.5, place + 0.5, fill=False, edgecolor="C1", linewidth=2, zorder=3)
    return ax


def selection_frequency(
    source: ParetoFeatureSelector | Assessment, *, top: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw how often each feature was selected, the most frequent first.

    Parameters
    ----------
    source : fitted ParetoFeatureSelector or Assessment
        The selection whose frequencies are drawn.
    top : int, default 30
        The most features to show.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 8))
    >>> selector = ParetoFeatureSelector(random_state=0).fit(X, X[:, 4] > 0)
    >>> selection_frequency(selector).get_yticklabels()[0].get_text()
    'x4'
    """
    _check_source(source, Assessment)
    if isinstance(source, Assessment):
        frequency = source.selection_frequency
    else:
        frequency = source.selection_frequency_
    ax, shown = _feature_rows(source, frequency, top, ax)
    ax.barh(np.arange(len(shown)), frequency[shown])
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5), xlabel="selection frequency")
    return ax


def picks_by_column(
    source: ParetoFeatureSelector | Assessment,
    X: Any = None,
    *,
    positions: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw where the picks lie among the columns, as is usual for the wavelengths of spectra.

    A line's height is the share of folds that picked its column. For a selector, a dot marks each
    column of the pick itself.

    Parameters
    ----------
    source : fitted ParetoFeatureSelector or Assessment
    X : table, optional
        The mean of each of its columns is drawn behind the picks, with one standard deviation.
    positions : array of numbers, optional
        The place of each column on the x axis. By default the columns' names if they are numbers
        that rise or fall, and otherwise their positions.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that the picks were drawn on.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 8))
    >>> selector = ParetoFeatureSelector(random_state=0).fit(X, X[:, 4] > 0)
    >>> picks_by_column(selector, X, positions=range(850, 930, 10)).lines[0].get_xdata().tolist()
    [890.0]
    """
    _check_source(source, Assessment)
    if isinstance(source, Assessment):
        frequency, names = source.supports.mean(axis=0), source.column_names
    else:
        features = [source.features_.of([column])[0] for column in range(source.n_features_in_)]
        frequency = source.selection_frequency_[features]
        names = [source.features_.names[feature] for feature in features]
    places, xlabel = _places(names, positions)
    table = None if X is None else Table(X)
    if table is not None and table.n_columns != len(places):
        raise ValueError(f"X has {table.n_columns} columns, but the selection had {len(places)}.")
    ax, used = axes_or_new(ax, (7.6, 3.2)), frequency > 0
    ax.vlines(places[used], 0, frequency[used], color="C0", linewidth=2)
    if isinstance(source, ParetoFeatureSelector):
        picked = source.support_
        ax.plot(places[picked], frequency[picked], "C1o", clip_on=False, label="pick")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    if table is not None:
        _spectrum(ax, places, table)
    margin = 0.01 * (np.ptp(places) or 1) * (1 if places[0] <= places[-1] else -1)
    ends = sorted([places.min(), places.max()], reverse=bool(margin < 0))
    ax.set(xlim=(ends[0] - margin, ends[1] + margin), ylim=(0, 1.05))
    ax.set(xlabel=xlabel, ylabel="selection frequency")
    ax.locator_params(axis="x", integer=not (places % 1).any())
    return ax


def _places(names: list[str], positions: Any) -> tuple[np.ndarray, str]:
    """Return where each column lies on the x axis, and that axis' label."""
    if positions is not None:
        places = np.asarray(positions)
        if places.shape != (len(names),) or places.dtype.kind not in "iuf":
            raise ValueError(f"positions must have a number for each of the {len(names)} columns.")
        return places.astype(np.float64), "position"
    with suppress(ValueError):
        steps = np.diff(places := np.array(names, dtype=np.float64))
        if np.isfinite(places).all() and ((steps > 0).all() or (steps < 0).all()):
            return places, "column"
    return np.arange(len(names), dtype=np.float64), "column number"


def _spectrum(ax: Axes, places: np.ndarray, table: Table) -> None:
    """Draw the mean of each column of numbers, on a second y axis behind the first."""
    blocks = (np.ma.masked_invalid(table.dense(each)) for each in table.column_blocks(table.n_rows))
    means, deviations = np.hstack([[each.mean(axis=1), each.std(axis=1)] for each in blocks])
    means[table.text], behind = np.nan, ax.twinx()
    behind.plot(places, means, color="0.45", linewidth=1)
    behind.fill_between(places, means - deviations, means + deviations, color="0.9", linewidth=0)
    behind.set_ylabel("mean of X ± standard deviation", color="0.45")
    ax.set(zorder=behind.get_zorder() + 1, facecolor="none")


def _held_out_errors(ax: Axes, report: Assessment, shown: Callable, word: str) -> np.ndarray:
    """Draw an assessment's curves and baselines, and return the sizes that the x axis must span."""
    sizes, held_out = report.sizes, shown(report.errors_by_size)
    if len(sizes):
        spreads = held_out.std(axis=0, ddof=1) if len(held_out) > 1 else 0.0
        _band(ax, sizes, held_out.mean(axis=0), spreads, "C0", f"held-out {word}")
        if np.isfinite(report.search_error):
            search = shown(report.search_errors_by_size.mean(axis=0))
            ax.plot(sizes, search, "C1.-", label=f"search {word}")
        k_best = shown(report.k_best_errors_by_size.mean(axis=0))
        ax.plot(sizes, k_best, "C2.--", label=f"{K_BEST}, held-out")
    else:
        sizes = report.masks.sum(axis=1)
        ax.plot(sizes, shown(report.fold_errors), "C0.", label=f"held-out {word} of a fold")
    for name, style in (ALL_FEATURES, "-."), (CHANCE, ":"):
        if np.isfinite(level := report.baselines[name].mean()):
            ax.axhline(
                float(shown(level)), color="0.35", linestyle=style, linewidth=1.2, label=name
            )
    drawn = {ALL_FEATURES, *[K_BEST] * bool(len(report.sizes))} - set(report.rivals)
    others = [name for name in report.baseline_sizes if name not in drawn]
    for number, name in enumerate(others):
        if np.isfinite(error := report.baselines[name].mean()):
            size = np.median((report.costs or report.baseline_sizes)[name])
            style = f"C{3 + number % 7}" + "Dsv^o"[number % 5]
            label = legend_label(shortened(name))
            ax.plot(size, shown(error), style, ms=9, fillstyle="none", label=label)
            sizes = np.append(sizes, size if report.costs else np.ceil(size))
    return np.sort(sizes)


def _check_source(source: Any, other: type) -> None:
    if isinstance(source, ParetoFeatureSelector):
        check_is_fitted(source)
    elif not isinstance(source, other):
        raise TypeError(
            f"source must be a fitted ParetoFeatureSelector or of type {other.__name__}, "
            f"got {type(source).__name__}."
        )


def _band(ax: Axes, sizes: Any, errors: Any, spreads: Any, colour: str, label: str) -> None:
    ax.plot(sizes, errors, ".-", color=colour, label=label)
    ax.fill_between(sizes, errors - spreads, errors + spreads, color=colour, alpha=0.15, lw=0)


def _size_axis(ax: Axes, sizes: np.ndarray) -> None:
    smallest, largest = sizes[0], sizes[-1]
    if not 0 < 10 * smallest <= largest:
        ax.locator_params(axis="x", integer=not (sizes % 1).any(), min_n_ticks=1)
        return
    ax.set_xscale("log")
    powers = range(math.floor(math.log10(smallest)), math.floor(math.log10(largest)) + 1)
    digits = (1, 2, 5) if len(powers) < 5 else (1,)
    rounds = (float(f"{digit}e{power}") for power in powers for digit in digits)
    ticks = [size for size in rounds if smallest <= size <= largest]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_xticks([], minor=True)


def _feature_rows(
    source: Any, counts: np.ndarray, top: int, ax: Axes | None
) -> tuple[Axes, np.ndarray]:
    """Label the y axis with the most frequent features, and return the axes and those features."""
    n_used = np.count_nonzero(counts)
    shown = np.argsort(-counts, kind="stable")[: min(check_integer("top", top), n_used)]
    if isinstance(source, Assessment):
        known = source.feature_names
    else:
        known = (source.features if isinstance(source, Result) else source.features_).names
    names = [known[feature] for feature in shown]
    ax = axes_or_new(ax, (6.4, max(2.4, 1 + 0.19 * len(shown))))
    ax.set_yticks(np.arange(len(shown)), [literal(shortened(name)) for name in names], size="small")
    if len(shown) < n_used:
        ax.set_ylabel(f"top {len(shown)} of {n_used:,} selected features")
    return ax, shown
