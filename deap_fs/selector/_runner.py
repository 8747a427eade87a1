"""How a method runs its long steps, so that it need not know of files, the clock or the bar."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from deap_fs._individuals import Mask
from deap_fs._runtime.pauses import Watch
from deap_fs._runtime.progress import progress_bar
from deap_fs.search import Search

# The rest of the time is for scoring the front of the search.
_SEARCH_SHARE = 0.8


class Runner:
    """Keeps the time, the progress bar and the errors of one fit. Leaving it closes the bar.

    Attributes
    ----------
    errors : dict
        The errors that have been computed, by a digest of the folds and by the columns.
    found : list of tuple
        The columns of subsets that an earlier call found, which compete with the new ones.
    save : callable
        Called whenever there are new errors.
    search_file : Path or None
        The checkpoint of a search.
    was_cut_short : bool
        Whether any stage ran out of time.
    """

    def __init__(self, progress: bool | None = None, max_time: float | None = None) -> None:
        self.progress, self.was_cut_short = progress, False
        self.errors: dict[tuple[bytes, tuple[int, ...]], list[float]] = {}
        self.found: list[tuple[int, ...]] = []
        self.save: Callable[[], None] = lambda: None
        self.search_file: Path | None = None
        self._watch = Watch(max_time or math.inf)
        self._bar: Any = None
        self._done = self._goal = self._step = 0.0  # These are percentages of the bar.

    @property
    def time_left(self) -> float:
        """The seconds that the current stage may still take."""
        return self._watch.seconds_left

    def stage(self, share: float = 1.0) -> AbstractContextManager[None]:
        """Span work that may take a share of the time left, and is given up after that."""
        return self._within(share * self.time_left)

    def overtime(self) -> AbstractContextManager[None]:
        """Span the little work without which there would be no result, outside any stage."""
        return self._within(math.inf)

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        outer, self._watch = self._watch, Watch(seconds)
        try:
            with self._watch:
                yield
        finally:
            self.was_cut_short |= self._watch.has_stopped
            self._watch = outer

    def check_time(self) -> None:
        """Leave the current stage if it has no time left."""
        self._watch.check()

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *error: object) -> None:
        if self._bar is not None:
            self._bar.update((100 - self._bar.n) * (error_type is None))
            self._bar.close()

    def front_of(self, search: Search) -> list[Mask]:
        """Run a search for most of the time left, and return its front, smallest subset first."""
        n_fits = search.pop_size * len(search.problem.folds)
        result = search.run(
            callback=lambda state: self.advance(n_fits),
            progress=False,
            max_time=max(_SEARCH_SHARE * self.time_left, 1e-3)
            if self.time_left < math.inf
            else None,
            checkpoint=self.search_file,
        )
        if result.interrupted:  # Inside a pipeline or a grid search, Ctrl-C must stop those too.
            raise KeyboardInterrupt
        self.was_cut_short |= result.stop_reason == "max_time"
        return list(reversed(result.front))
