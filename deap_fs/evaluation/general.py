"""The path for any estimator: fit and score it on each fold."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from deap_fs.evaluation.data import take
from deap_fs.evaluation.task import Task


class GeneralPath:
    def __init__(self, task: Task, n_jobs: int | None) -> None:
        self.task = task

    def fold_scores(self, subsets: Sequence[np.ndarray]) -> Iterator[Any]:
        for columns in subsets:
            try:
                with sklearn.config_context(enable_metadata_routing=False):
                    scores = self._cross_validate(columns)
                yield scores
            except Exception as error:
                yield error

    def _cross_validate(self, columns: np.ndarray) -> list[float]:
        task, scores = self.task, []
        for train, test in task.folds:
            fit_options, score_options = {}, {}
            if task.sample_weight is not None:
                score_options["sample_weight"] = task.sample_weight[test]
                if name := weight_parameter(task.estimator):
                    fit_options[name] = task.sample_weight[train]
            model = clone(task.estimator)
            model.fit(take(task.table.X, train, columns), task.y[train], **fit_options)
            X_test = take(task.table.X, test, columns)
            scores.append(task.scorer(model, X_test, task.y[test], **score_options))
        return scores


def weight_parameter(estimator: Any) -> str | None:
    """Return the keyword that brings sample weights to the final model, if it takes them."""
    if isinstance(estimator, Pipeline):
        step, model = estimator.steps[-1]
        name = weight_parameter(model)
        return name and f"{step}__{name}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
