"""A progress bar that shows where a person is watching, and stays out of logs."""

import sys

from tqdm import tqdm


def progress_bar(total: int | None, unit: str, show: bool | None = None) -> tqdm:
    """Return a bar; with ``show=None`` it is drawn only on a terminal or in a notebook."""
    from tqdm import auto  # on import it probes for notebook widgets, and may warn

    if show is None and "ipykernel" in sys.modules:
        show = True
    return auto.tqdm(total=total, unit=unit, disable=None if show is None else not show)
