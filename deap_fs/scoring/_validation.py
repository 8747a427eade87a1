"""Everything that defines the error of a subset."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from deap_fs._runtime.thread_limits import thread_limited
from deap_fs.data import (
    Dataset,
    Folds,
    Table,
    check_labels,
    representative_rows,
    take_rows,
    trial_fold,
)
from deap_fs.preparation import (
    Caps,
    Preparation,
    PreparedFold,
    check_lightgbm,
    follow_columns,
    n_columnwise_steps,
)
from deap_fs.scoring._behaviour import Behaviour
from deap_fs.scoring._own_loss import OwnLoss
from deap_fs.scoring._probes import TRIAL_ROWS
from deap_fs.scoring._scorer import Scorer
from deap_fs.scoring._weights import Weights


class CrossValidation:
    """The data, the estimator, the scorer and the folds: what ``cross_val_score`` is given.

    ``others`` are further scorings, which score the same fits.

    Attributes
    ----------
    data : Dataset
    estimator : estimator
        A clone of the user's.
    scoring : str, callable or None
        As the user gave it.
    scorer : Scorer
    scorers : list of Scorer
        That one, and then the others.
    weights : Weights
    folds : Folds
    preparation : Preparation or None
        The first steps of a Pipeline, if they can be fitted once for all subsets.
    prepared_model : estimator
        The rest of the estimator.
    caps : Caps
        Lowers settings such as ``n_components`` for a small subset. `fit` applies it.
    behaviour : Behaviour
        What kind of model the estimator is. It is tried on first use, and copies share the answer.
    passed_checks : set
        The kinds of table on which a fast engine has agreed with the estimator. Copies share it.
    """

    def __init__(
        self,
        data: Dataset,
        estimator: Any,
        scoring: Any,
        folds: Folds,
        others: Sequence[Any] = (),
    ) -> None:
        self.data, self.estimator, self.folds = data, clone(estimator), folds
        self.scoring, self.passed_checks = scoring, set[tuple[int, ...]]()
        check_lightgbm(self.estimator, data.table)
        self._with_settings_for = follow_columns(self.estimator, data, folds)
        self.caps, self.behaviour = Caps(self.estimator), Behaviour(self.estimator, data)
        self.scorer = Scorer(scoring, self.estimator, data, self._trial)
        self.weights = Weights(data, self.estimator, self.scorer, scoring)
        self.scorers, self._other_weights = [self.scorer], []
        for other in others:  # Under routing, each scorer has its own request for the weights.
            self.scorers.append(Scorer(other, self.estimator, data, self._trial))
            own = self.weights if isinstance(other, OwnLoss) else None  # It stands for the error.
            self._other_weights.append(
                own or Weights(data, self.estimator, self.scorers[-1], other)
            )
        self.preparation, self.prepared_model = None, self.estimator
        # A scorer of the user's own may read X or the steps, and routing may send weights to them.
        sees_steps = any(each.metric is None and each.scoring is not None for each in self.scorers)
        n_steps = n_columnwise_steps(self.estimator)
        if n_steps and not (sees_steps or self.weights.is_routed):
            if (data.table.text | data.table.categorical | data.table.missing).any():
                check_labels(data.X)  # A fast engine would never meet the error.
            fold = trial_fold(folds, data)
            self.preparation = Preparation(data, self._with_settings_for, n_steps, fold)
            rest = self.estimator[n_steps:]
            self.prepared_model = rest if len(rest) > 1 else rest[0]

    def by_scorer(self) -> list[Self]:
        """Return, for each scorer, the same cross-validation with it as ``scorer``."""
        twins = [self]
        for scorer, weights in zip(self.scorers[1:], self._other_weights):
            twins.append(twin := copy.copy(self))
            twin.scorer, twin.scoring, twin.weights = scorer, scorer.scoring, weights
        return twins

    def with_estimator(self, estimator: Any) -> Self:
        """Return the same cross-validation of an equivalent estimator, with no `preparation`."""
        twin = copy.copy(self)
        twin.estimator = twin.prepared_model = estimator
        twin._with_settings_for = follow_columns(estimator, self.data, self.folds)
        twin.preparation = None
        return twin

    def on_prepared(self, table: Table, prepared: PreparedFold) -> Self:
        """Return the validation of `prepared_model` on one fold, with a table made for it."""
        train, test = np.split(np.arange(table.n_rows), [prepared.n_train])
        twin = self.with_estimator(self.prepared_model).on_folds(Folds([(train, test)]))
        twin.data = self.data.part(prepared.rows, table)
        twin.weights, *twin._other_weights = (
            each.of_rows(prepared.rows, self.prepared_model)
            for each in (self.weights, *self._other_weights)
        )
        return twin

    def on_folds(self, folds: Folds) -> Self:
        """Return the same cross-validation on other folds."""
        twin = copy.copy(self)
        twin.folds = folds
        vars(twin).pop("tested", None)
        return twin

    def on_tests(self, tests: Sequence[np.ndarray]) -> Self:
        """Return a validation that scores outputs on these sets of rows, and is never fitted."""
        target = self.data.target
        # Its models count as trained on every class.
        trained = np.unique(target, return_index=True)[1] if self.data.classification else tests[0]
        return self.on_folds(Folds((trained, test) for test in tests))

    @cached_property
    def tested(self) -> "TestedRows":
        """The test rows of all folds."""
        return TestedRows(self.folds)

    def class_totals(self, weights: np.ndarray | None) -> np.ndarray:
        """Return the weight of each class in each fold's training rows, a row per fold."""
        target, n_classes = self.data.target, len(self.data.classes)
        weights = np.ones(len(target)) if weights is None else weights
        return np.array([np.bincount(target[t], weights[t], n_classes) for t, _ in self.folds])

    def model_for(self, columns: np.ndarray) -> Any:
        """Return a new, unfitted estimator for a subset of the columns."""
        return thread_limited(self._with_settings_for(columns))

    def table_of(self, columns: np.ndarray) -> Any:
        """Return the X that goes with `model_for`."""
        return self.data.table.given(columns)

    def fit(self, model: Any, X: Any, rows: np.ndarray) -> Any:
        """Fit a model on X, which holds the given rows, with their targets and weights."""
        params = {name: values[rows] for name, values in self.weights.fit_params.items()}
        y = take_rows(self.data.given_y, rows)
        with config_context(enable_metadata_routing=self.weights.is_routed):
            self.caps.apply(model, X, y).fit(X, y, **params)
        return model

    def _trial(self) -> tuple[Any, Any, Any]:
        """Fit the estimator on a few rows and a few columns; return it with X and y."""
        data = self.data
        # A sample could lack a rare label, or the times at which a survival score is taken.
        limit = TRIAL_ROWS if data.is_single_output else data.n_rows
        rows = representative_rows(data.target, data.classification, limit)
        varying, y = np.flatnonzero(~data.table.constant), take_rows(data.given_y, rows)
        for columns in varying[:10], varying[-10:], varying[:1]:
            with suppress(Exception):  # The estimator may refuse some columns, in any way.
                X = take_rows(self.table_of(columns), rows)
                return self.caps.apply(self.model_for(columns), X, y).fit(X, y), X, y
        raise ValueError("The estimator can't be fitted on a few rows.")


class TestedRows:
    """The test rows of all folds, end to end, which is the order of a fast engine's responses.

    Attributes
    ----------
    rows : ndarray
    edges : ndarray
        Where each fold starts in ``rows``, and where the last one stops.
    """

    def __init__(self, folds: Folds) -> None:
        self.rows = np.concatenate([test for _, test in folds], dtype=np.int64)
        self.sizes = np.array([len(test) for _, test in folds])
        self.edges = np.concatenate([[0], self.sizes.cumsum()])

    def sum_by_fold(self, values: np.ndarray) -> np.ndarray:
        """Sum values along their last axis, which runs over the rows, within each fold."""
        return np.add.reduceat(values, self.edges[:-1], axis=-1, dtype=np.float64)
