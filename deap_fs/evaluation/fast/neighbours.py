"""The fast path for k nearest neighbours."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from deap_fs.evaluation.fast.metrics import PredictionScorer
from deap_fs.evaluation.fast.scaling import fold_factors, is_affine
from deap_fs.evaluation.general import GeneralPath
from deap_fs.evaluation.nearest import NearestNeighbours
from deap_fs.evaluation.task import Task


class NeighboursPath:
    """Euclidean neighbours with uniform weights.

    Rows that tie at the k-th distance share the remaining votes equally, so the order of the rows
    never matters.
    """

    @staticmethod
    def supports(task: Task, scaler: Any, model: Any) -> bool:
        if type(model) not in (KNeighborsClassifier, KNeighborsRegressor):
            return False
        euclidean = model.metric in ("euclidean", "l2") or (model.metric, model.p) == (
            "minkowski",
            2,
        )
        return (
            euclidean
            and not model.metric_params
            and model.weights in ("uniform", None)
            and model.algorithm in ("auto", "ball_tree", "brute", "kd_tree")
            and isinstance(model.n_neighbors, int | np.integer)
            and 1 <= model.n_neighbors <= min(len(train) for train, _ in task.folds)
            and is_affine(scaler, task)
        )

    def __init__(
        self, task: Task, scaler: Any, model: Any, score: PredictionScorer, n_jobs: int | None
    ) -> None:
        self.score = score
        self.search = NearestNeighbours(task.table, task.folds, fold_factors(scaler, task), n_jobs)
        self.general = GeneralPath(task, None)
        self.k, self.target, self.n_classes = int(model.n_neighbors), task.target, len(task.classes)

    def fold_scores(self, subsets: Sequence[np.ndarray]) -> Iterator[Any]:
        for batch in self.search.batches(subsets):
            if len(batch[0]) > self.search.max_columns:  # too much of a sparse matrix to unpack
                yield from self.general.fold_scores(batch)
            else:
                predicted = self.search.predict(batch, self.k, self.target, self.n_classes)
                yield from self.score(predicted).tolist()
