"""Turning a lab's script into a notebook, without the need for Jupyter or Jupytext."""

import json
import re
from typing import Any

_INSTALL = """\
# Run this once. It installs what deap_fs needs; deap_fs itself lies in this notebook's folder.
%pip install --quiet -r requirements.txt"""
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebook(script: str) -> bytes:
    """Return the notebook of a percent-format script, with an install cell after the title."""
    _header, *parts = re.split(r"^# %%( \[markdown\])?\n", script, flags=re.MULTILINE)
    sources = list(zip(parts[::2], parts[1::2]))
    sources.insert(1, (None, _INSTALL))
    cells = [_cell(i, text.strip(), bool(marker)) for i, (marker, text) in enumerate(sources)]
    whole = {
        "cells": cells,
        "metadata": {"kernelspec": _KERNEL},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(whole, indent=1).encode() + b"\n"


def _cell(number: int, text: str, is_markdown: bool) -> dict[str, Any]:
    cell = {"id": f"cell-{number}", "metadata": {}}
    if is_markdown:
        return {**cell, "cell_type": "markdown", "source": re.sub("(?m)^# ?", "", text)}
    return {**cell, "cell_type": "code", "source": text, "execution_count": None, "outputs": []}
