"""The fast path for k nearest neighbours."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from deap_fs.engines._base import FastPath, Subsets
from deap_fs.engines._metrics import PredictionScorer
from deap_fs.engines._scaling import fold_factors
from deap_fs.engines._task import Task
from deap_fs.engines.neighbours._search import NearestNeighbours


class NeighboursPath(FastPath):
    """Euclidean neighbours with uniform weights.

    Rows that tie at the k-th distance share the remaining votes equally, so the order of the rows
    never matters.
    """

    models = KNeighborsClassifier, KNeighborsRegressor

    @staticmethod
    def supports(task: Task, scaler: Any, model: Any) -> bool:
        is_minkowski_2 = model.metric == "minkowski" and model.p == 2
        return (
            (is_minkowski_2 or model.metric in ("euclidean", "l2"))
            and not model.metric_params
            and model.weights in ("uniform", None)
            and model.n_neighbors is not None
            and model.n_neighbors <= min(len(train) for train, _ in task.folds)
        )

    def __init__(
        self, task: Task, scaler: Any, model: Any, score: PredictionScorer, n_jobs: int | None
    ) -> None:
        super().__init__(task, scaler, model, score, n_jobs)
        self.search = NearestNeighbours(task.table, task.folds, fold_factors(scaler, task), n_jobs)
        self.k = int(model.n_neighbors)

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        return self.search.batches(subsets)

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        task = self.task
        if len(batch[0]) > self.search.max_columns:  # too much of a sparse matrix to unpack
            return np.full((1, len(task.folds)), np.nan)
        return self.score(self.search.predict(batch, self.k, task.target, len(task.classes)))
