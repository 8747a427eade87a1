"""Cutting long batches, so that errors arrive about every second and a stop loses little work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deap_fs._runtime.pauses import pause

# A longer batch shares more work among its subsets, and loses more of it when it is stopped.
_BATCH_SECONDS = 1.0
# A growing batch may take this share of the time of all earlier ones, with the same trade-off.
_GROWTH = 0.5


@dataclass
class Pace:
    """An engine's rough guess of the time for a subset. It is computed, never measured.

    Attributes
    ----------
    terms : sequence of float
        The seconds on one ordinary core, as a polynomial in the number of columns, from its
        constant term up.
    fewest : int
        A batch is not cut below this many subsets, so that each thread has one.
    grows : bool
        Whether batches get longer as the work goes on. That is for subsets that share much work.
    """

    terms: Sequence[float] = (0.0,)
    fewest: int = 1
    grows: bool = False
    _spent: float = 0.0

    def seconds(self, size: int) -> float:
        """Return the estimated time for a subset of ``size`` columns."""
        return sum(term * size**power for power, term in enumerate(self.terms))

    def times(self, factor: float, grows: bool) -> Self:
        """Return the pace for ``factor`` times the work. With ``grows``, its batches grow."""
        terms = [factor * term for term in self.terms]
        return replace(self, terms=terms, grows=self.grows or grows, _spent=0.0)

    def cut(self, batches: Iterator[Sequence[np.ndarray]]) -> Iterator[Sequence[np.ndarray]]:
        """Yield the batches, the long ones in parts, and pause before each."""
        for batch in batches:
            while len(batch):
                pause()
                n_taken = self._take(batch)
                yield batch[:n_taken]
                batch = batch[n_taken:]

    def _take(self, batch: Sequence[np.ndarray]) -> int:
        limit = max(_BATCH_SECONDS, self.grows * _GROWTH * self._spent)
        if len(batch) * self.seconds(max(map(len, batch))) <= _BATCH_SECONDS:
            return len(batch)
        totals = np.cumsum([self.seconds(len(columns)) for columns in batch])
        n_taken = min(len(batch), max(self.fewest, int(np.sum(totals <= limit))))
        self._spent += float(totals[n_taken - 1])
        return n_taken
