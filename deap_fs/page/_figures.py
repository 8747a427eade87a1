"""Plots as images inside the page."""

import io
import re
import threading
from base64 import b64encode
from collections.abc import Callable
from html import escape
from typing import Any

from deap_fs._checks import require_extra
from deap_fs._runtime.relay import recorded
from deap_fs.assessment import Assessment

# Text stays text, so the browser draws scripts for which matplotlib has no font. With a fixed salt
# and no date, one assessment always gives the same file.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "deap-fs"}
# One such character in a class's name would make the whole image unreadable.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# matplotlib has one set of settings for all threads.
_drawing = threading.Lock()


def missing_plots() -> str | None:
    """Return why nothing can be drawn, or None if matplotlib is there."""
    try:
        require_extra("matplotlib.figure", "plot")
    except ImportError as error:
        return f"The plots are left out. {error}"
    return None


def figure(
    plot: Callable[..., Any], report: Assessment, inches: tuple[float, float], caption: str
) -> str:
    """Draw a plot without pyplot or the user's style, and return it as an HTML figure."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = io.StringIO()
    # The warnings of missing glyphs do not hold for a browser.
    with _drawing, recorded(), style.context(["default", _SETTINGS]):
        canvas = Figure(inches, layout="constrained")
        plot(report, ax=canvas.subplots())
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    # As an image, and not inline, it shares no ids or styles with the page.
    source = b64encode(_NOT_IN_XML.sub("\ufffd", svg.getvalue()).encode()).decode()
    return (
        f'<figure><img alt="{escape(caption.partition(".")[0])}" '
        f'src="data:image/svg+xml;base64,{source}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
