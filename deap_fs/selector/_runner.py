"""The deadline, the progress bar and the saving of one fit, which its method need not manage."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from deap_fs._individuals import Mask
from deap_fs._runtime.pauses import Watch
from deap_fs._runtime.progress import progress_bar
from deap_fs.search import Search

# Share of the time left that a search may take. The rest is for scoring its front.
_SEARCH_SHARE = 0.8


class Runner:
    """Runs the stages of one fit. As a context manager, it closes the progress bar.

    Attributes
    ----------
    watch : Watch
        The deadline of the current stage. Only other threads need it, as `pause` finds it.
    found : list of tuple
        The columns of subsets that an earlier call found, which compete with the new ones.
    save : callable
        Called whenever there are new errors.
    search_file : callable
        Returns the checkpoint of a search, if any, given a description of how it starts.
    was_cut_short : bool
        Whether any stage ran out of time.
    """

    def __init__(self, progress: bool | None = None, max_time: float | None = None) -> None:
        self.progress, self.was_cut_short = progress, False
        self.found: list[tuple[int, ...]] = []
        self.save: Callable[[], None] = lambda: None
        self.search_file: Callable[[str | None], Path | None] = lambda start: None
        self.watch = Watch(max_time or math.inf)
        self._bar: Any = None
        self._done = self._goal = self._step = 0.0  # These are percentages of the bar.

    @property
    def time_left(self) -> float:
        """The seconds that the current stage may still take."""
        return self.watch.seconds_left

    def stage(self, share: float = 1.0) -> AbstractContextManager[None]:
        """Give a block a share of the time left. It is left at the first `pause` after that."""
        return self._within(share * self.time_left)

    def overtime(self) -> AbstractContextManager[None]:
        """Ignore the deadline in a block outside any stage, so that one subset is always scored."""
        return self._within(math.inf)

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        outer, self.watch = self.watch, Watch(seconds)
        try:
            with self.watch:
                yield
        finally:
            self.was_cut_short |= self.watch.has_stopped
            self.watch = outer

    def plan(self, n_fits: float, share: float = 1.0) -> None:
        """Let the next ``n_fits`` fits fill a share of what is left of the bar."""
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

    def finish_fits(self, n_fits: int) -> None:
        """Move the bar on, and save the new errors."""
        self.advance(n_fits)
        self.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *error: object) -> None:
        if self._bar is not None:
            self._bar.update((100 - self._bar.n) * (error_type is None))
            self._bar.close()

    def front_of(self, search: Search, start: str | None = None) -> list[Mask]:
        """Run a search for most of the time left, and return its front, smallest subset first.

        ``start`` describes whatever the search takes from earlier steps.
        """
        n_fits = search.pop_size * len(search.problem.folds)
        result = search.run(
            callback=lambda state: self.advance(n_fits),
            progress=False,
            max_time=max(_SEARCH_SHARE * self.time_left, 1e-3)
            if self.time_left < math.inf
            else None,
            checkpoint=self.search_file(start),
        )
        if result.interrupted:  # Inside a pipeline or a grid search, Ctrl-C must stop those too.
            raise KeyboardInterrupt
        self.was_cut_short |= result.stop_reason == "max_time"
        return list(reversed(result.front))
