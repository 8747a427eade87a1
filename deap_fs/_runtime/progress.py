"""A progress bar that shows on a terminal or in a notebook, and stays out of logs."""

import sys
import threading

from tqdm import tqdm

from deap_fs._runtime.relay import recorded


class _HiddenBar(tqdm):
    """A disabled bar that neither starts a thread nor fixes `multiprocessing`'s start method."""

    monitor_interval = 0


_HiddenBar.set_lock(threading.RLock())


def is_watched() -> bool:
    """Say whether messages reach a terminal or a notebook, and not a log."""
    return _is_open() and ("ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)())


def _is_open() -> bool:
    # A program without a console, as under pythonw, has None for sys.stderr.
    return sys.stderr is not None and not getattr(sys.stderr, "closed", False)


def progress_bar(total: int | None, unit: str, show: bool | None = None) -> tqdm:
    """Return a bar. With ``show=None`` it is drawn only on a terminal or in a notebook.

    Change its total with ``reset(total)``: a notebook's widget ignores an assignment.
    """
    if not (is_watched() if show is None else show and _is_open()):
        return _HiddenBar(total=total, disable=True)
    with recorded():  # without ipywidgets, this import warns and falls back on a text bar
        from tqdm import auto
    return auto.tqdm(total=total, unit=unit)
