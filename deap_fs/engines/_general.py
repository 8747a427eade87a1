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
from deap_fs._runtime.threads import single_threaded, thread_limited
from deap_fs._runtime.workers import Workers, portable, worker_count
from deap_fs.data import is_frame, take_rows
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
        if self.validation.preparation is not None:
            return _PreparedFitter(self.validation)
        return (_ArrayFitter if _takes_plain_arrays(self.validation) else _Fitter)(self.validation)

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
            return function(*next(self._fitter._fitted(columns, np.zeros(1, np.intp)))[1:])

    def close(self) -> None:
        if "_workers" in vars(self):
            self._workers.close()


def _in_worker(fitter: "_Fitter", columns: np.ndarray) -> Any:
    scores = fitter.fold_scores(columns)
    return portable(scores) if isinstance(scores, Exception) else scores


class _Fitter:
    """Does what ``cross_val_score`` does, without checking the same things for each subset."""

    def __init__(self, validation: CrossValidation) -> None:
        self.validation = validation
        self.scorers = FitScorers(validation)
        self.has_worked = False

    def fold_scores(self, columns: np.ndarray, known: list[float] | None = None) -> Any:
        pause()  # This may write a checkpoint, whose errors must not count as a failed fit.
        shape = len(self.validation.scorers), len(self.validation.folds)
        scores = np.reshape(known, shape) if known else np.full(shape, np.nan)
        try:
            with config_context(
                enable_metadata_routing=False, skip_parameter_validation=self.has_worked
            ):
                self._fill(scores, columns)
        except Exception as error:
            return error
        self.has_worked = True
        return scores.ravel().tolist()

    def _fill(self, scores: np.ndarray, columns: np.ndarray) -> None:
        folds = np.flatnonzero(~np.isfinite(scores).all(axis=0))
        self.scorers.fill(scores, self._with_pauses(columns, folds), self._options)

    def _with_pauses(
        self, columns: np.ndarray, folds: np.ndarray
    ) -> Iterator[tuple[int, Any, Any]]:
        for fold, model, X in self._fitted(columns, folds):
            yield fold, model, X
            if fold != folds[-1]:
                pause()

    def _fitted(self, columns: np.ndarray, folds: np.ndarray) -> Iterator[tuple[int, Any, Any]]:
        """Yield each fold's number, its fitted model and its test rows of X."""
        validation = self.validation
        X = validation.table_of(columns)
        for fold in folds:
            train, test = validation.folds[fold]
            model = validation.fit(validation.model_for(columns), take_rows(X, train), train)
            yield fold, model, take_rows(X, test)

    @property
    def _options(self) -> dict[str, bool]:
        """The keyword arguments of the model's methods."""
        return {}


class _PreparedFitter(_Fitter):
    """Fits only the steps after the column-wise ones, on blocks of each fold's prepared table."""

    def _fitted(self, columns: np.ndarray, folds: np.ndarray) -> Iterator[tuple[int, Any, Any]]:
        validation, preparation = self.validation, self.validation.preparation
        assert preparation is not None
        unfitted = thread_limited(validation.prepared_model)
        y = validation.data.y if self._takes_array_y else validation.data.given_y
        for fold in folds:
            if (tables := preparation.tables(validation.folds[fold], columns)) is None:
                yield from super()._fitted(columns, np.array([fold]))
                continue
            (X_train, X_test), train = tables, validation.folds[fold][0]
            params = validation.weights.of_rows(train, unfitted).fit_params
            model = copy.deepcopy(unfitted)
            model.fit(X_train, take_rows(y, train), **params)
            yield fold, model, X_test

    @cached_property
    def _takes_array_y(self) -> bool:
        validation = self.validation
        return validation.data.is_single_output and _is_numeric_model(validation.prepared_model)


class _ArrayFitter(_Fitter):
    """A quicker way for scikit-learn's numeric models: on one array, whatever holds the table."""

    def __init__(self, validation: CrossValidation) -> None:
        super().__init__(validation)
        # A tree can skip its checks if it is given the float32 that it would convert X to.
        self.can_skip_checks = (
            self.scorers.are_vectorised
            and type(validation.estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)
            and np.abs(validation.data.table.ranges).max() < np.finfo(np.float32).max
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "X"}

    @cached_property
    def X(self) -> np.ndarray:
        return np.asarray(self.validation.data.X, np.float32 if self.can_skip_checks else None)

    @property
    def _options(self) -> dict[str, bool]:
        return {"check_input": False} if self.can_skip_checks and self.has_worked else {}

    def _fitted(self, columns: np.ndarray, folds: np.ndarray) -> Iterator[tuple[int, Any, Any]]:
        validation = self.validation
        X, y, weights = self.X[:, columns], validation.data.y, validation.weights.of_model
        for fold in folds:
            train, test = validation.folds[fold]
            params = {} if weights is None else {"sample_weight": weights[train]}
            model = copy.deepcopy(validation.estimator)
            yield fold, model.fit(X[train], y[train], **params, **self._options), X[test]


def _is_numeric_model(model: Any) -> bool:
    return (
        type(model).__module__.startswith(_NUMERIC_FAMILIES)
        and (is_classifier(model) or is_regressor(model))
        and len(list(parts(model))) == 1
        and not has_column_settings(model)
    )


def _takes_plain_arrays(validation: CrossValidation) -> bool:
    """Say whether one array gives the same scores as the user's X."""
    table = validation.data.table
    has_one_dtype = not is_frame(table.X) or len(set(table.float_bits.tolist())) == 1
    return (
        _is_numeric_model(validation.estimator)
        and all(scorer.metric is not None for scorer in validation.scorers)
        and not validation.weights.is_routed
        and has_one_dtype
        and not table.is_sparse
        and not (table.text | table.categorical | table.missing | table.extreme).any()
        and np.asarray(take_rows(table.X, slice(1))).dtype.kind in "iuf"
    )
