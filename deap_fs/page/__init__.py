"""An assessment as one HTML page. Users reach it through `Assessment.to_html`."""

from deap_fs.page._page import to_html

__all__ = ["to_html"]
