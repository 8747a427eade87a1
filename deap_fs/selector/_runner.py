"""How a method runs its long steps, so that it need not know whether they are stored."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from deap_fs._individuals import Mask
from deap_fs.search import Search


class Runner:
    """Runs a search, or one piece of work for each of some items, and stores nothing."""

    def __init__(self, progress: bool | None = None) -> None:
        self.progress = progress

    def front_of(self, search: Search, **options: Any) -> list[Mask]:
        """Run a search, and return its front, smallest subset first."""
        result = search.run(progress=self.progress, **options)
        if result.interrupted:  # Inside a pipeline or a grid search, Ctrl-C must stop those too.
            raise KeyboardInterrupt
        return list(reversed(result.front))

    def parts(
        self, work: Callable[[Sequence[Any]], Iterable[Any]], items: Sequence[Any]
    ) -> list[Any]:
        """Return what ``work`` gives for the items: plain data for each, in their order."""
        return list(work(items))
