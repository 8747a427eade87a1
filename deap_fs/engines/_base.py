"""What every fast path does alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from deap_fs.engines._general import GeneralPath
from deap_fs.engines._metrics import PredictionScorer
from deap_fs.engines._task import Task

Subsets = Sequence[np.ndarray]

_BATCH_VALUES = 4_000_000


class FastPath(ABC):
    """Scores subsets a batch at a time, and leaves to the estimator those it can't vouch for."""

    models: ClassVar[tuple[type, ...]]

    @staticmethod
    @abstractmethod
    def supports(task: Task, scaler: Any, model: Any) -> bool:
        """Say whether the path implements these valid parameters, on this data."""

    def __init__(
        self, task: Task, scaler: Any, model: Any, score: PredictionScorer, n_jobs: int | None
    ) -> None:
        self.task, self.score, self.n_jobs = task, score, n_jobs
        self.general = GeneralPath(task, 1)
        self.n_tested = sum(len(test) for _, test in task.folds)
        self.batch_size = batch_size_for(self.n_tested)

    @abstractmethod
    def batch_scores(self, batch: Subsets) -> np.ndarray:
        """Return a row of fold scores for each subset, with NaN in it where there is doubt."""

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        """Cut subsets into the runs that `batch_scores` takes."""
        for start in range(0, len(subsets), self.batch_size):
            yield subsets[start : start + self.batch_size]

    def fold_scores(self, subsets: Subsets) -> Iterator[Any]:
        for batch in self.batches(subsets):
            scores = self.batch_scores(batch)
            sure = np.isfinite(scores).all(axis=1).tolist()
            for columns, row, is_sure in zip(batch, scores.tolist(), sure):
                yield row if is_sure else next(self.general.fold_scores([columns]))

    def close(self) -> None:  # noqa: B027
        """Do nothing: a fast path has no workers."""


def batch_size_for(values_each: int) -> int:
    """Return how many subsets to take at once, if each needs so many numbers."""
    return max(1, min(256, _BATCH_VALUES // values_each))


def flatten(batch: Subsets) -> tuple[np.ndarray, np.ndarray]:
    """Return all subsets end to end, and where each starts and the last stops."""
    return np.concatenate(batch, dtype=np.int64), np.cumsum([0, *map(len, batch)])
