"""The engine for any estimator: it fits and scores the estimator on each fold."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier, is_regressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from deap_fs._runtime.pauses import pause, repeatable
from deap_fs._runtime.thread_limits import single_threaded, thread_limited
from deap_fs._runtime.workers import Workers, portable, worker_count
from deap_fs.data import take_rows
from deap_fs.preparation import has_column_settings, parts
from deap_fs.scoring import CrossValidation, FitScorers

# On a subset of fewer values, a library's threads cost more than they save.
WORTH_THREADS = 200_000
# The models of these modules treat a frame of plain numbers just as they treat an array.
_NUMERIC_FAMILIES = (
    "sklearn.discriminant_analysis",
    "sklearn.linear_model",
    "sklearn.naive_bayes",
    "sklearn.neural_network",
    "sklearn.svm",
    "sklearn.tree",
)


class GeneralEngine:
    """Cross-validates subsets in this process, or on joblib's workers."""

    def __init__(self, validation: CrossValidation, n_jobs: int | None) -> None:
        self.validation, self.n_jobs = validation, n_jobs

    @cached_property
    def _fitter(self) -> "_Fitter":
        # It is built on first use, as a fast engine seldom needs it.
        return _Fitter(self.validation)

    @cached_property
    def _workers(self) -> Workers:
        return Workers(_in_worker, self._fitter, self.n_jobs)

    @cached_property
    def _has_neighbours(self) -> bool:
        neighbours = KNeighborsClassifier, KNeighborsRegressor
        return any(isinstance(part, neighbours) for part in parts(self.validation.estimator))

    def _thread_limit(self, columns: np.ndarray) -> AbstractContextManager[Any]:
        is_small = self.validation.data.n_rows * len(columns) < WORTH_THREADS
        # How scikit-learn's neighbours break ties depends on the number of threads, so it is kept.
        return single_threaded() if is_small and not self._has_neighbours else nullcontext()

    def fold_scores(self, subsets: Sequence[np.ndarray]) -> Iterator[list[float] | Exception]:
        if len(subsets) > 1 and worker_count(self.n_jobs) > 1:
            return self._workers.map(subsets)
        return map(self.completed, subsets)

    def completed(self, columns: np.ndarray, known: list[float] | None = None) -> Any:
        """Return the fold scores of a subset, fitting only where ``known`` has no finite one."""
        with repeatable(), self._thread_limit(columns):
            return self._fitter.fold_scores(columns, known)

    def apply(self, function: Callable[[Any, Any], Any], columns: np.ndarray) -> Any:
        """Fit a subset on the first fold, and return ``function(model, test rows of X)``."""
        with self._thread_limit(columns), config_context(enable_metadata_routing=False):
            return function(*next(self._fitter.fitted(columns, [0])))

    def close(self) -> None:
        if "_workers" in vars(self):
            self._workers.close()


def _in_worker(fitter: "_Fitter", columns: np.ndarray) -> Any:
    scores = fitter.fold_scores(columns)
    return portable(scores) if isinstance(scores, Exception) else scores


class _Fitter:
    """Does what ``cross_val_score`` does, without checking the same things for each subset."""

    def __init__(self, validation: CrossValidation) -> None:
        self.validation, self.has_worked, data = validation, False, validation.data
        is_numeric = _is_numeric_model(validation.prepared_model)
        self.y = data.y if is_numeric and data.is_single_output else data.given_y
        self.takes_arrays = is_numeric and _is_like_an_array(validation)
        self.options: dict[str, bool] = {}
        # A tree can skip its checks if it is given the float32 that it would convert X to.
        self.can_skip_checks = (
            self.takes_arrays
            and type(validation.estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)
            and np.abs(data.table.ranges).max() < np.finfo(np.float32).max
        )

    @cached_property
    def scorers(self) -> list[FitScorers]:
        return [FitScorers(self.validation, fold) for fold in self.validation.folds]

    def fold_scores(self, columns: np.ndarray, known: list[float] | None = None) -> Any:
        pause()  # This may write a checkpoint, whose errors must not count as a failed fit.
        scorers, shape = self.scorers, (len(self.validation.scorers), len(self.validation.folds))
        scores = np.reshape(known, shape) if known else np.full(shape, np.nan)
        folds = np.flatnonzero(~np.isfinite(scores).all(axis=0)).tolist()
        try:
            with config_context(
                enable_metadata_routing=False, skip_parameter_validation=self.has_worked
            ):
                for fold, (model, X) in zip(folds, self.fitted(columns, folds)):
                    scorers[fold].fill(scores[:, fold], model, X, self.options)
                    if fold != folds[-1]:
                        pause()
        except Exception as error:
            return error
        self.has_worked = True
        self.options = {"check_input": False} if self.can_skip_checks else {}
        return scores.ravel().tolist()

    def fitted(self, columns: np.ndarray, folds: list[int]) -> Iterator[tuple[Any, Any]]:
        """Yield each fold's fitted model, and its test rows of X.

        Where a fold's column-wise steps are prepared, only the steps after them are fitted.
        """
        validation, preparation, X = self.validation, self.validation.preparation, None
        unfitted = thread_limited(validation.prepared_model)
        for train, test in (validation.folds[fold] for fold in folds):
            tables = preparation and preparation.tables((train, test), columns)
            if not tables and X is None:
                X = self._array(columns) if self.takes_arrays else validation.table_of(columns)
            X_train, X_test = tables or (take_rows(X, train), take_rows(X, test))
            if tables or self.takes_arrays:
                y_train = take_rows(self.y, train)
                model = validation.caps.apply(copy.deepcopy(unfitted), X_train, y_train)
                params = validation.weights.of_rows(train, model).fit_params
                model.fit(X_train, y_train, **params, **self.options)
            else:
                model = validation.fit(validation.model_for(columns), X_train, train)
            yield model, X_test

    def _array(self, columns: np.ndarray) -> np.ndarray:
        table = self.validation.data.table
        is_narrow = self.can_skip_checks or table.float_bits[0] == 32
        return table.values[columns].T.astype(np.float32 if is_narrow else np.float64, "C")


def _is_numeric_model(model: Any) -> bool:
    return (
        type(model).__module__.startswith(_NUMERIC_FAMILIES)
        and (is_classifier(model) or is_regressor(model))
        and len(list(parts(model))) == 1
        and not has_column_settings(model)
    )


def _is_like_an_array(validation: CrossValidation) -> bool:
    """Say whether a bare numeric model gets the same scores on one array as on the user's X."""
    table = validation.data.table
    return (
        validation.preparation is None
        and all(scorer.metric is not None for scorer in validation.scorers)
        and not (validation.weights.is_routed or table.is_sparse)
        and set(table.float_bits.tolist()) in ({0}, {32}, {64})
        and not (
            table.text | table.categorical | table.missing | table.extreme | table.recoded
        ).any()
        and np.asarray(take_rows(table.X, slice(1))).dtype.kind in "iuf"
    )
