"""What the plots of objective space share: reading their fronts, and formatting an axis."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from deap.tools import HallOfFame

from deap_fs._checks import require_extra
from deap_fs.indicators import ROUNDING, Maximise, Points, is_result, non_dominated, read_sets
from deap_fs.plots._canvas import Axes, literal
from deap_fs.problem import MEASURES

_LOG_RATIO = 100  # sizes that span this factor get a log axis, or the small ones would overlap
_MARKERS = "os^DvPX"
REFERENCE_COLOUR = "0.6"


class Fronts:
    """The arguments of a plot of fronts, checked.

    Attributes
    ----------
    groups : list of list of ndarray
        The runs under each label, in the objectives' own units.
    reference : ndarray or None
    points : ndarray
        All of those together.
    labels : list of str
        The entries of the legend, the reference's last. It is empty if no legend is needed.
    signs : ndarray
        -1 for a maximised objective, and 1 for a minimised one.
    names : list of str
    result : Result or None
        The first Result among the fronts, which names the objectives.
    is_size : list of bool
        Whether each objective is a size or a cost.
    """

    def __init__(
        self,
        sets: Sequence[Any],
        labels: Sequence[str] | None,
        reference: Points,
        names: Sequence[str] | None,
        maximise: Maximise,
    ) -> None:
        is_mapping = len(sets) == 1 and isinstance(sets[0], Mapping)
        if is_mapping:
            labels = list(sets[0]) if labels is None else labels
        groups = list(map(_runs, sets[0].values())) if is_mapping else [[each] for each in sets]
        if not groups:
            raise ValueError("Give at least one front.")
        if labels is None:
            has_legend = len(groups) > 1 or reference is not None
            labels = [f"front {i + 1}" for i in range(len(groups) * has_legend)]
        elif isinstance(labels, str) or len(labels) != len(groups):
            raise ValueError(f"labels must be a list of {len(groups)}, one for each front.")
        self.labels = [*labels, *["reference"] * (reference is not None)]
        named = {
            f"{f'run {j} of ' * (len(runs) > 1)}front {i + 1}": run
            for i, runs in enumerate(groups)
            for j, run in enumerate(runs)
        } | ({} if reference is None else {"reference": reference})
        arrays, self.signs = read_sets(named, maximise)
        own_units = (array * self.signs for array in arrays)
        self.groups = [[next(own_units) for _ in runs] for runs in groups]
        self.reference = next(own_units, None)
        self.points = np.vstack(arrays) * self.signs
        self.result = next(filter(is_result, named.values()), None)
        self._name_objectives(names)

    def _name_objectives(self, names: Sequence[str] | None) -> None:
        width = len(self.signs)
        if self.result is None:
            self.is_size = list(map(_is_whole, self.points.T))
            own = [f"objective {i + 1}" for i in range(width)]
        else:
            self.is_size = [kind in MEASURES for kind in self.result.objective_kinds]
            own = self.result.objective_names
        if names is not None and (isinstance(names, str) or len(names) != width):
            raise ValueError(f"objective_names must be {width} names, got {names!r}.")
        self.names = list(own if names is None else names)

    def shown(self, objectives: Sequence[int | str] | None, count: int | None = None) -> list[int]:
        """Return the positions of the objectives to draw: ``count`` of them, or at least two.

        By default they keep their order, except that a result's size and cost come first.
        """
        everything = range(len(self.signs))
        if objectives is None:
            has_result = self.result is not None
            ordered = sorted(everything, key=lambda i: not (has_result and self.is_size[i]))
            objectives = ordered[:count]
        shown = list(map(self._position, objectives)) if np.iterable(objectives) else []
        if not 2 <= len(set(shown) & set(everything)) == len(shown) == (count or len(shown)):
            raise ValueError(
                f"objectives must be {count or 'two or more'} different ones, by their names or "
                f"columns from 0 to {everything[-1]}, got {objectives!r}."
            )
        return list(map(int, shown))

    def _position(self, objective: Any) -> Any:
        if objective in self.names:
            return self.names.index(objective)
        if isinstance(objective, str) and self.result is not None:
            return self.result.objective_position(objective)
        return objective

    def is_log(self, objective: int, log_size: bool) -> bool:
        """Say whether an objective is a size that needs a log axis."""
        values = self.points[:, objective]
        spans_decades = 0 < _LOG_RATIO * values.min() <= values.max()
        return log_size and self.is_size[objective] and spans_decades

    def draw(self, ax: Axes, shown: list[int], log_size: bool) -> list[Any]:
        """Draw the points on two objectives, and return an artist for each of `labels`."""
        handles = []
        for runs, marker in zip(self.groups, cycle(_MARKERS)):
            # The runs of one method overlap, so they are drawn smaller and fainter than a lone one.
            size, alpha = (5, 1.0) if len(runs) == 1 else (3.5, 0.5)
            points = np.vstack(runs)[:, shown]
            handles += ax.plot(*points.T, marker, markersize=size, alpha=alpha, zorder=3)
            signs, colour = self.signs[shown], handles[-1].get_color()
            for run in runs if len(self.signs) == 2 else ():
                steps = non_dominated(run[:, shown] * signs) * signs
                ax.step(*steps.T, where="post", color=colour, linewidth=1, alpha=0.6 * alpha)
        if self.reference is not None:
            points = self.reference[:, shown]
            handles += ax.plot(*points.T, ".", color=REFERENCE_COLOUR, markersize=3)
        for side, objective in zip("xy", shown):
            values, is_log = self.points[:, objective], self.is_log(objective, log_size)
            format_axis(ax, side, self.names[objective], values, is_log)
        return handles


def _runs(value: Any) -> list[Points]:
    """Return a method's list of runs, or a single front as a list of one."""
    if _is_front(value) or not isinstance(value, Iterable):
        return [value]
    items = list(value)
    if items and not hasattr(first := items[0], "fitness") and not np.isscalar(first):
        # A front holds individuals or rows of numbers. Anything else in it is itself a front.
        is_row = not _is_front(first) and isinstance(first, Iterable)
        if not (is_row and np.isscalar(next(iter(first), None))):
            return items
    return [items]


def _is_front(value: Any) -> bool:
    return is_result(value) or isinstance(value, HallOfFame) or getattr(value, "ndim", 0) == 2


def _is_whole(values: np.ndarray) -> bool:
    return np.allclose(values, values.round(), rtol=ROUNDING, atol=0)


def locator(values: np.ndarray, is_log: bool) -> Any:
    """Return a tick locator for round numbers, or for integers if all values are integers."""
    ticker = require_extra("matplotlib.ticker", "plot")
    if is_log:
        return ticker.LogLocator(numticks=8)
    is_whole = bool(_is_whole(values) and values.any())
    return ticker.MaxNLocator(8, integer=is_whole, min_n_ticks=1, steps=[1, 2, 5, 10])


def format_axis(ax: Axes, side: str, name: str, values: np.ndarray, is_log: bool) -> None:
    """Name the x or the y axis, and give it ticks that suit the values."""
    ticker = require_extra("matplotlib.ticker", "plot")
    axis = getattr(ax, f"{side}axis")
    axis.set_label_text(literal(name))
    axis.grid(visible=True, alpha=0.25)
    if is_log:
        ax.set(**{f"{side}scale": "log"})
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    elif axis.get_scale() == "linear" and _is_whole(values) and values.any():
        axis.set_major_locator(locator(values, is_log=False))
