"""Fitting the model on an outer fold's training rows, and scoring it on the test rows."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from deap_fs._runtime.relay import recorded
from deap_fs._runtime.threads import thread_limited
from deap_fs.assessment._predictions import (
    DECISIONS,
    PREDICT,
    PROBABILITIES,
    Responses,
    flat_decisions,
    response_of,
    responses_of,
)
from deap_fs.data import Fold, Folds, take_rows
from deap_fs.engines import (
    CrossValidation,
    GeneralEngine,
    batch_scorer,
    calls_scorer,
    engine_for,
    weight_keyword,
)

# Setting up a fast engine takes about as long as fitting a small model so many times.
_WORTH_AN_ENGINE = 3

Outcome = tuple[float, Responses]


class Tester:
    """Tests subsets on one fold. It fits the estimator itself, so errors are what its user gets."""

    def __init__(self, validation: CrossValidation, fold: Fold) -> None:
        self.validation, self.fold = validation.on_folds(Folds([fold])), fold
        self.data, self.scorer = validation.data, validation.scorer
        self._engine = GeneralEngine(self.validation, 1)
        self._errors: dict[frozenset[int], float] = {}

    def outcome(self, columns: Sequence[int]) -> Outcome:
        """Return the error of a subset, and the model's outputs. Without columns it guesses."""
        if not len(columns):
            return self._guessed()
        error, responses = self._engine.apply(self._outcome, np.sort(columns))
        self._errors[frozenset(columns)] = error
        return error, responses

    def outcome_on(self, model: Any, X_train: Any, X_test: Any) -> Outcome:
        """Return the same for another model, on a table that was made for this fold."""
        train, weights, keyword = self.fold[0], self.data.sample_weight, weight_keyword(model)
        params = {keyword: weights[train]} if keyword and weights is not None else {}
        with config_context(enable_metadata_routing=False):
            model = thread_limited(clone(model))
            model.fit(X_train, take_rows(self.data.given_y, train), **params)
            return self._outcome(model, X_test)

    def error(self, columns: Sequence[int]) -> float:
        """Return the error of a baseline's subset, or NaN if the estimator or the scorer fails."""
        if (key := frozenset(columns)) not in self._errors:
            self._errors[key] = np.nan
            with suppress(Exception), recorded():  # Its warnings are not the user's concern.
                self._errors[key] = (
                    self._engine.apply(self._quick_error, np.sort(columns))
                    if key
                    else self._guessed()[0]
                )
        return self._errors[key]

    def compute_quickly(self, subsets: Sequence[Sequence[int]]) -> None:
        """Let a fast engine, if the model has one, work out the `error` of many subsets."""
        keys = dict.fromkeys(map(frozenset, subsets))
        if len(new := [key for key in keys if key and key not in self._errors]) < _WORTH_AN_ENGINE:
            return
        columns = [np.array(sorted(key), dtype=np.int64) for key in new]
        with suppress(Exception), recorded(), closing(engine_for(self.validation, 1, True)) as fast:
            found = () if isinstance(fast, GeneralEngine) else fast.fold_scores(columns)
            for key, scores in zip(new, found):
                if not isinstance(scores, Exception):
                    self._errors[key] = float(self.scorer.errors(scores[0]))

    def _guessed(self) -> Outcome:
        model = DummyClassifier() if self.data.classification else DummyRegressor()
        if self.data.has_records:
            return np.nan, {}  # Only the user's own kind of model can be scored.
        error, responses = self.outcome_on(model, *(np.zeros((len(rows), 1)) for rows in self.fold))
        if PROBABILITIES in responses and self.data.is_single_output:
            # The other folds' models may give only decision values.
            responses[DECISIONS] = flat_decisions(self.data, len(self.fold[1]))
        return error, responses

    def _outcome(self, model: Any, X: Any) -> Outcome:
        return self._quick_error(model, X), responses_of(model, X, self.data)

    def _error(self, model: Any, X: Any) -> float:
        test, weights = self.fold[1], self.validation.weights.of_score
        y = take_rows(self.data.given_y, test)
        return self.scorer.errors(
            self.scorer(model, X, y, weights if weights is None else weights[test])
        )

    def _quick_error(self, model: Any, X: Any) -> float:
        """Skip the scorer's checks of its input, which take longer than a small model's fit."""
        if self._vectorised is not None:
            with suppress(ValueError):
                method = str(self.scorer.response_method)
                (error,) = self._vectorised(response_of(model, X, self.data, method))
                if np.isfinite(error):
                    return float(error)
        return self._error(model, X)

    @cached_property
    def _vectorised(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return vectorised_errors(self.validation)


def vectorised_errors(
    validation: CrossValidation, tests: Sequence[np.ndarray] = ()
) -> Callable[[np.ndarray], np.ndarray] | None:
    """Return a function from the outputs for all test rows to errors by fold, for a common scorer.

    ``tests`` replace the test rows of the folds. The function raises ValueError for
    outputs that only the scorer itself can judge.
    """
    data, scorer = validation.data, validation.scorer
    if scorer.metric is None or not data.is_single_output:
        return None
    if tests:
        trained = np.unique(data.target, return_index=True)[1] if data.classification else tests[0]
        validation = validation.on_folds(Folds((trained, test) for test in tests))
    if calls_scorer(scores := batch_scorer(validation)):
        return None

    def errors(response: np.ndarray) -> np.ndarray:
        if data.classification and scorer.response_method == PREDICT:
            if not np.isin(response, data.classes).all():
                raise ValueError("A predicted label is not a class of y.")
            response = data.classes.searchsorted(response)
        elif response.dtype.kind != "f" or not np.isfinite(response).all():
            raise ValueError("The outputs are not finite floats.")
        return scorer.errors(scores(response[None])[0])

    return errors
