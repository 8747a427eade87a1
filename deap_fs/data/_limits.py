"""Size limits: a job that can't fit is refused before anything large is allocated."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

MAX_ROWS = 100_000_000
MAX_COLUMNS = 10_000_000
# How many numbers a path may keep in order to save time. Past it, it recomputes or steps aside.
WORKING_VALUES = 16_000_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_bytes() -> float:
    """Return the memory of the machine or the container, or infinity where it isn't told."""
    limit = math.inf
    with suppress(AttributeError, ValueError):  # Windows
        limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # no container, or one without a limit
        limit = min(limit, int(_CONTAINER_LIMIT.read_text()))
    return limit


def check_fits(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse something that alone would take over half of the memory."""
    if n_bytes > (memory := memory_bytes()) / 2:
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, over half of this machine's "
            f"{memory / 1e9:,.1f} GB of memory: {remedy}."
        )


def check_table_size(X: Any) -> None:
    """Refuse a table past the limits, by its shape alone."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2:
        return  # a list is in memory already, and larger than its array
    for count, limit, unit in zip(shape, (MAX_ROWS, MAX_COLUMNS), ("rows", "columns")):
        if count > limit:
            raise ValueError(
                f"X has {count:,} {unit}, and the limit is {limit:,}: pass a part of its {unit}."
            )
    check_fits(
        f"The working copy of X, {shape[0]:,} rows by {shape[1]:,} columns,",
        24 * X.nnz if sparse.issparse(X) else 8 * math.prod(shape),
        "pass a sample of the rows, or a sparse matrix if most values are 0",
    )


def check_fold_count(cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> None:
    """Refuse a splitter whose folds could not be stored, before it draws them."""
    n_splits = int(cv.get_n_splits(X, y, groups)) if hasattr(cv, "get_n_splits") else cv
    if isinstance(n_splits, int):
        check_fits(
            f"The {n_splits:,} splits of cv, over {len(y):,} rows,",
            n_splits * (8 * len(y) + 300),
            "use fewer folds, such as cv=5",
        )


def check_population_size(pop_size: int, n_columns: int) -> None:
    """Refuse a population whose parents and offspring could not be stored."""
    check_fits(
        f"pop_size={pop_size:,} on {n_columns:,} columns",
        2 * pop_size * (n_columns + 500),
        "lower pop_size",
    )
