"""Helpers that the plots share. matplotlib is imported only when a plot is drawn."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deap_fs._checks import require_extra
from deap_fs._latex import escaped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:  # the package must import without matplotlib
    Axes = object

# Longer names would squeeze a plot.
_LONGEST_NAME = 30
# The colours repeat after this many, so further methods need another marker or other dashes.
N_COLOURS = 10
MARKERS, DASHES = "os^DvPX<>*", ("-", "--", "-.", ":")


def new_figure(size: tuple[float, float]) -> Any:
    """Return an empty figure with this width and height in inches."""
    return require_extra("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """Return the caller's axes, or those of a new figure."""
    return new_figure(size).add_subplot() if ax is None else ax


def new_panels(count: int, most_in_a_row: int, width: float, height: float) -> np.ndarray:
    """Return the axes of a new figure, in rows of about equal length, with room for a legend."""
    n_rows = math.ceil(count / most_in_a_row)
    n_columns = math.ceil(count / n_rows)
    figure = new_figure((width * n_columns, height * n_rows + 0.3))
    return np.array([figure.add_subplot(n_rows, n_columns, 1 + i) for i in range(count)])


def given_panels(ax: Any, count: int, subject: str) -> np.ndarray:
    """Return the first ``count`` of the caller's axes."""
    if np.size(ax) < count:
        raise ValueError(f"ax must hold {count} axes, one for each {subject}, got {np.size(ax)}.")
    return np.ravel(ax)[:count]


def literal(text: object) -> str:
    """Escape a user's text, so that it is drawn as written under matplotlib's current settings."""
    # Its fonts raise on a lone surrogate, which text read in the wrong encoding may hold.
    text = str(text).encode(errors="backslashreplace").decode()
    settings = require_extra("matplotlib", "plot").rcParams
    if settings["text.usetex"]:
        # Only ASCII is escaped, as the user's preamble may load fonts for other characters.
        return re.sub("[ -~]+", lambda match: escaped(match[0]), text)
    return text.replace("$", r"\$") if settings["text.parse_math"] else text


def shortened(name: str) -> str:
    """Shorten a long name in the middle, because such names often differ only at one end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def legend_label(name: object) -> str:
    """Escape a name for a legend, where matplotlib hides any that starts with an underscore."""
    text = literal(name)
    return f" {text}" if text.startswith("_") else text


def add_to_legend(ax: Axes, handles: Sequence[Any], labels: Iterable[object]) -> None:
    """List the artists in the legend, after any that are labelled already."""
    for handle, label in zip(handles, labels):
        handle.set_label(legend_label(label))
    ax.legend()
