"""How a method runs its long steps, so that it need not know of files, the clock or the bar."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from deap_fs._individuals import Mask
from deap_fs._runtime.progress import progress_bar
from deap_fs.search import Search


class OutOfTime(Exception):
    """The time for a stage of the fit has run out."""


class Runner:
    """Keeps the time, the progress bar and the errors of one fit, and stores nothing.

    Attributes
    ----------
    errors : dict
        The errors that have been computed, by a digest of the folds and by the columns.
    found : list of tuple
        The columns of subsets that an earlier call found, which compete with the new ones.
    was_cut_short : bool
        Whether any stage ran out of time.
    """

    def __init__(self, progress: bool | None = None, max_time: float | None = None) -> None:
        self.progress, self.was_cut_short = progress, False
        self.errors: dict[tuple[bytes, tuple[int, ...]], list[float]] = {}
        self.found: list[tuple[int, ...]] = []
        self._deadline = monotonic() + (max_time or math.inf)
        self._bar: Any = None
        self._done = self._goal = self._step = 0.0  # These are percentages of the bar.

    @property
    def time_left(self) -> float:
        """The seconds that the current stage may still take."""
        return self._deadline - monotonic()

    @contextmanager
    def stage(self, share: float = 1.0) -> Iterator[None]:
        """Span work that may take a share of the time left, and is given up after that."""
        outer = self._deadline
        self._deadline = min(outer, monotonic() + share * self.time_left)
        try:
            yield
        except OutOfTime:
            self.was_cut_short = True
        finally:
            self._deadline = outer

    @contextmanager
    def overtime(self) -> Iterator[None]:
        """Span the little work without which there would be no result."""
        outer, self._deadline = self._deadline, math.inf
        try:
            yield
        finally:
            self._deadline = outer

    def check_time(self) -> None:
        """Raise `OutOfTime` if the stage has no time left."""
        if self.time_left <= 0:
            raise OutOfTime

    def plan(self, n_fits: float, share: float = 1.0) -> None:
        """Say that about so many fits come next, and fill a share of what is left of the bar."""
        if self._bar is None:
            self._bar = progress_bar(100, "%", self.progress)
            self._bar.bar_format = "{l_bar}{bar}| {elapsed}, {remaining} left"
        self._goal = self._done + share * (99 - self._done)
        self._step = (self._goal - self._done) / max(1, n_fits)

    def advance(self, n_fits: float) -> None:
        """Move the bar on by some fits."""
        self._done = min(self._goal, self._done + n_fits * self._step)
        if self._bar is not None:
            self._bar.update(int(self._done) - self._bar.n)

    def close(self, is_finished: bool) -> None:
        """Take the bar down, full if the fit has finished."""
        if self._bar is not None:
            self._bar.update((100 - self._bar.n) * is_finished)
            self._bar.close()

    def save(self, force: bool = False) -> None:
        """Do nothing: only a checkpoint stores the work."""

    def front_of(self, search: Search, **options: Any) -> list[Mask]:
        """Run a search, and return its front, smallest subset first."""
        n_fits = search.pop_size * len(search.problem.folds)
        result = search.run(
            callback=lambda state: self.advance(n_fits),
            progress=False,
            max_time=max(self.time_left, 1e-3) if self.time_left < math.inf else None,
            **options,
        )
        if result.interrupted:  # Inside a pipeline or a grid search, Ctrl-C must stop those too.
            raise KeyboardInterrupt
        self.was_cut_short |= result.stop_reason == "max_time"
        return list(reversed(result.front))
