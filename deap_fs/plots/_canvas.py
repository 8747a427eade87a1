"""Helpers that the plots share. matplotlib is imported only when a plot is drawn."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from deap_fs._checks import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:  # the package must import without matplotlib
    Axes = object

# Longer names would squeeze a plot.
_LONGEST_NAME = 30
_IN_TEX = str.maketrans(
    {sign: rf"\{sign}" for sign in "$%&#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"}
)


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """Return the caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    pyplot = require_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def literal(text: object) -> str:
    """Escape a user's text, as far as matplotlib's settings would read it as a formula."""
    # Its fonts raise on a lone surrogate, which text read in the wrong encoding may hold.
    text = str(text).encode(errors="backslashreplace").decode()
    settings = require_extra("matplotlib", "plot").rcParams
    if settings["text.usetex"]:
        return text.translate(_IN_TEX)
    return text.replace("$", r"\$") if settings["text.parse_math"] else text


def shortened(name: str) -> str:
    """Cut out the middle, as long names often differ only at one end."""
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
