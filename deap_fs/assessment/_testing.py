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
from deap_fs.engines import GeneralEngine, engine_for
from deap_fs.scoring import CrossValidation, batch_scorer, calls_scorer, weight_keyword

# Setting up a fast engine takes about as long as fitting a small model so many times.
_WORTH_AN_ENGINE = 3
_ROUNDING = 1e-14

Outcome = tuple[float, Responses]


class Tester:
    """Tests subsets on one fold. It fits the estimator itself, so errors are what its user gets."""

    def __init__(self, validation: CrossValidation, fold: Fold) -> None:
        self.validation, self.fold = validation.on_folds(Folds([fold])), fold
        self.data, self.scorer = validation.data, validation.scorer
        self._engine = GeneralEngine(self.validation, 1)
        self._errors: dict[frozenset[int], float] = {}
        self._outcomes: dict[frozenset[int], Outcome] = {}

    def outcome(self, columns: Sequence[int]) -> Outcome:
        """Return the error of a subset, and the model's outputs. Without columns it guesses."""
        if not len(columns):
            return self._guessed()
        error, responses = self._engine.apply(self._outcome, np.sort(columns))
        self._outcomes[frozenset(columns)] = error, self.scored(responses)
        return error, responses

    def outcome_on(self, model: Any, X_train: Any, X_test: Any) -> Outcome:
        """Return the same for another model, on a table that was made for this fold."""
        train, weights, keyword = self.fold[0], self.data.sample_weight, weight_keyword(model)
        params = {keyword: weights[train]} if keyword and weights is not None else {}
        with config_context(enable_metadata_routing=False):
            model = thread_limited(clone(model))
            model.fit(X_train, take_rows(self.data.given_y, train), **params)
            return self._outcome(model, X_test)

    def scored(self, responses: Responses) -> Responses:
        """Return only the kind of output that the scorer reads, if that is known."""
        method = str(self.scorer.response_method)
        return {method: responses[method]} if method in responses else responses

    def baseline(self, columns: Sequence[int]) -> Outcome:
        """Return a baseline's error and scored outputs, or NaN if the model or the scorer fails."""
        if (key := frozenset(columns)) not in self._outcomes:
            self._outcomes[key] = np.nan, {}
            with suppress(Exception), recorded():  # Its warnings are not the user's concern.
                self._outcomes[key] = (
                    self._engine.apply(self._scored_outcome, np.sort(columns))
                    if key
                    else self._guessed()
                )
        return self._outcomes[key]

    def error(self, columns: Sequence[int]) -> float:
        """Return the error of a subset, or NaN if the estimator or the scorer fails."""
        key = frozenset(columns)
        return self._errors[key] if key in self._errors else self.baseline(columns)[0]

    def compute_quickly(self, subsets: Sequence[Sequence[int]]) -> None:
        """Let a fast engine, if the model has one, work out the `error` of many subsets."""
        keys = dict.fromkeys(map(frozenset, subsets))
        new = [key for key in keys if key and key not in self._outcomes]
        if len(new) < _WORTH_AN_ENGINE:
            return
        columns = [np.array(sorted(key), dtype=np.int64) for key in new]
        with suppress(Exception), recorded(), closing(engine_for(self.validation, 1, True)) as fast:
            found = () if isinstance(fast, GeneralEngine) else fast.fold_scores(columns)
            for key, scores in zip(new, found):
                if not isinstance(scores, Exception):
                    self._errors[key] = _exact(self.scorer.errors(scores[0]), self.scorer.is_loss)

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
        responses = responses_of(model, X, self.data)
        return self._error(model, X, responses), responses

    def _scored_outcome(self, model: Any, X: Any) -> Outcome:
        method = str(self.scorer.response_method)
        try:
            responses = {method: response_of(model, X, self.data, method)}
        except Exception:  # It is not known what the scorer reads, or the model lacks it.
            responses = responses_of(model, X, self.data)
        return self._error(model, X, responses), responses

    def _error(self, model: Any, X: Any, responses: Responses) -> float:
        error, test, weights = np.nan, self.fold[1], self.validation.weights.of_score
        # The scorer's checks of its input take longer than a small model's fit.
        if self._vectorised is not None:
            with suppress(ValueError, KeyError):
                (error,) = self._vectorised(responses[str(self.scorer.response_method)])
        if not np.isfinite(error):
            y = take_rows(self.data.given_y, test)
            score = self.scorer(model, X, y, weights if weights is None else weights[test])
            error = self.scorer.errors(score)
        return _exact(error, self.scorer.is_loss)

    @cached_property
    def _vectorised(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return vectorised_errors(self.validation)


def _exact(error: float, is_loss: bool) -> float:
    """Return 0 for a score that is 1 but for rounding. A loss may be in any unit."""
    return 0.0 if abs(error) < _ROUNDING and not is_loss else float(error)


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
