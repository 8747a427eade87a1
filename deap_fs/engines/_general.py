"""The path for any estimator: fit and score it on each fold."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from deap_fs._runtime.threads import single_threaded, thread_limited
from deap_fs._runtime.workers import Workers, portable, worker_count
from deap_fs.data import WORKING_VALUES, take
from deap_fs.engines._estimators import needs_only_numbers, scaler_and_model, weight_parameter
from deap_fs.engines._metrics import quick_scorer, sees_only_outputs, weighing
from deap_fs.engines._task import Task

# On a table of fewer values, a library's threads cost more than they save.
_WORTH_THREADS = 200_000


class GeneralPath:
    """Cross-validates subsets here, or on joblib's workers."""

    def __init__(self, task: Task, n_jobs: int | None) -> None:
        self.task, self.n_jobs = task, n_jobs

    @cached_property
    def workers(self) -> Workers:
        # Built on first use, as a fast path seldom needs its general path.
        return Workers(_in_worker, _Fitter(self.task), self.n_jobs)

    def fold_scores(self, subsets: Sequence[np.ndarray]) -> Iterator[Any]:
        if len(subsets) > 1 and worker_count(self.n_jobs) > 1:
            yield from self.workers.map(subsets)
            return
        is_small = self.task.table.values.size < _WORTH_THREADS
        for columns in subsets:
            with single_threaded() if is_small else nullcontext():
                scores = self.workers.shared.fold_scores(columns)
            yield scores

    def close(self) -> None:
        self.workers.close()


def _in_worker(fitter: "_Fitter", columns: np.ndarray) -> Any:
    scores = fitter.fold_scores(columns)
    return portable(scores) if isinstance(scores, Exception) else scores


class _Fitter:
    """All that a worker needs, with whatever is the same for every subset done beforehand."""

    def __init__(self, task: Task) -> None:
        self.X, self.y, self.folds = task.table.X, task.y, task.folds
        self.estimator, self.scorer, self.weights = task.estimator, task.scorer, task.sample_weight
        self.classes = task.classes
        self.quick_scorer, self.is_validated = None, False
        self.scaler: Any = None
        self.fresh: Callable[[Any], Any] = clone
        scaler, model = scaler_and_model(task.estimator)
        if needs_only_numbers(model) and sees_only_outputs(task) and _is_plain(task, scaler):
            self.X = np.asarray(self.X)
            self.scaler, self.estimator, self.fresh = scaler, model, copy.deepcopy
            usual_score = type(model).score in (ClassifierMixin.score, RegressorMixin.score)
            if task.scoring is not None or usual_score:
                self.quick_scorer = quick_scorer(task)
        # A tree can skip its checks, if it is given the float32 that it would convert X to.
        self.can_skip_checks = (
            self.quick_scorer is not None
            and type(task.estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)
            and np.abs(task.table.ranges).max() < np.finfo(np.float32).max
        )
        if self.can_skip_checks:
            self.X = self.X.astype(np.float32)
        self.weight_keyword = weight_parameter(self.estimator)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scaled"}

    @cached_property
    def scaled(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's rows, scaled once for all subsets, as a scaler treats each column alone."""
        parts = []
        for train, test in self.folds:
            scaler = clone(self.scaler)
            both = scaler.fit_transform(self.X[train]), scaler.transform(self.X[test])
            parts.append((np.asarray(both[0]), np.asarray(both[1])))
        return parts

    def fold_scores(self, columns: np.ndarray) -> list[float] | Exception:
        try:
            with config_context(
                enable_metadata_routing=False, skip_parameter_validation=self.is_validated
            ):
                scores = self._cross_validate(columns)
        except Exception as error:
            return error
        self.is_validated = True
        return scores

    def _cross_validate(self, columns: np.ndarray) -> list[float]:
        outcomes, estimator = [], thread_limited(self.estimator)
        options = {"check_input": False} if self.can_skip_checks and self.is_validated else {}
        for (train, test), (X_train, X_test) in zip(self.folds, self._tables(columns)):
            model = self.fresh(estimator)
            weights = weighing(self.weight_keyword, self.weights, train)
            model.fit(X_train, self.y[train], **weights, **options)
            if self.quick_scorer:
                outcomes.append(model.predict(X_test, **options))
            else:
                weights = weighing("sample_weight", self.weights, test)
                outcomes.append(float(self.scorer(model, X_test, self.y[test], **weights)))
        if not self.quick_scorer:
            return outcomes
        predicted = np.concatenate(outcomes)
        if len(self.classes):
            predicted = self.classes.searchsorted(predicted)
        return self.quick_scorer(predicted[None])[0].tolist()

    def _tables(self, columns: np.ndarray) -> Iterator[tuple[Any, Any]]:
        if self.scaler is not None:
            return ((a.take(columns, 1), b.take(columns, 1)) for a, b in self.scaled)
        X = take(self.X, slice(None), columns)
        rows = X.iloc if hasattr(X, "iloc") else X.tocsr() if hasattr(X, "tocsr") else X
        return ((rows[train], rows[test]) for train, test in self.folds)


def _is_plain(task: Task, scaler: Any) -> bool:
    """Say whether X can be one array without changing a type, and be kept scaled for each fold."""
    table, dtypes = task.table, task.dtypes
    one_array = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes) and (
        len(dtypes) == 1 or all(dtype.itemsize == 8 for dtype in dtypes)
    )
    fits = scaler is None or len(task.folds) * table.values.size <= WORKING_VALUES
    return one_array and fits and not table.is_sparse and not table.missing.any()
