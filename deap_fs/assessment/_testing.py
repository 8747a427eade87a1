"""Fitting the model on an outer fold's training rows, and scoring it on the test rows."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from deap_fs._runtime.relay import recorded
from deap_fs._runtime.thread_limits import thread_limited
from deap_fs.data import Fold, Folds, take_rows
from deap_fs.engines import GeneralEngine, engine_for
from deap_fs.preparation import Caps
from deap_fs.scoring import CrossValidation, FoldScorer, Responses, responses_of, weight_keyword

# The number of fits of a small model that take as long as setting up a fast engine.
_WORTH_AN_ENGINE = 3
_ROUNDING = 1e-14

Outcome = tuple[float, Responses]


class Tester:
    """Tests subsets on one fold. It fits the real estimator, as the user will."""

    def __init__(self, validation: CrossValidation, fold: Fold) -> None:
        self.validation, self.fold = validation.on_folds(Folds([fold])), fold
        self.data, self.scorer = validation.data, validation.scorer
        self._engine, self._scores = GeneralEngine(self.validation, 1), FoldScorer(self.validation)
        self._outcomes: dict[frozenset[int], Outcome] = {}

    def outcome(self, columns: Sequence[int]) -> Outcome:
        """Return the error of a subset, and the model's outputs. No columns mean a constant."""
        if not len(columns):
            return self._constant()
        error, responses = self._engine.apply(self._outcome, np.sort(columns))
        self._outcomes[frozenset(columns)] = error, self.scored(responses)
        return error, responses

    def outcome_on(self, model: Any, X_train: Any, X_test: Any) -> Outcome:
        """Return the same for another model, on a table that was made for this fold."""
        train, weights, keyword = self.fold[0], self.data.sample_weight, weight_keyword(model)
        params = {keyword: weights[train]} if keyword and weights is not None else {}
        with config_context(enable_metadata_routing=False):
            model, y = thread_limited(clone(model)), take_rows(self.data.given_y, train)
            Caps(model).apply(model, X_train, y).fit(X_train, y, **params)
            return self._outcome(model, X_test)

    def scored(self, responses: Responses) -> Responses:
        """Return only the kind of output that the scorer reads, if that is known."""
        method = self._scores.method
        return {method: responses[method]} if method in responses else responses

    def baseline(self, columns: Sequence[int]) -> Outcome:
        """Return a baseline's error and scored outputs, or NaN if the model or the scorer fails."""
        if (key := frozenset(columns)) not in self._outcomes:
            self._outcomes[key] = np.nan, {}
            # The user did not ask for this fit, so its errors and warnings must not surface.
            with suppress(Exception), recorded():
                test = partial(self._outcome, only=self.scorer.response_method)
                self._outcomes[key] = (
                    self._engine.apply(test, np.sort(columns)) if key else self._constant()
                )
        return self._outcomes[key]

    def errors(self, subsets: Sequence[Sequence[int]], fast_path: bool = False) -> list[float]:
        """Return each subset's error, or NaN if it fails. A fast engine may compute them."""
        keys, fast = [*map(frozenset, subsets)], {}
        new = [key for key in dict.fromkeys(keys) if key and key not in self._outcomes]
        if fast_path and len(new) >= _WORTH_AN_ENGINE:
            fast = self._fast_errors(new)
        return [fast[key] if key in fast else self.baseline([*key])[0] for key in keys]

    def _fast_errors(self, keys: list[frozenset[int]]) -> dict[frozenset[int], float]:
        columns = [np.array(sorted(key), dtype=np.int64) for key in keys]
        # If the engine fails, the model is fitted instead.
        with suppress(Exception), recorded(), closing(engine_for(self.validation, 1, True)) as fast:
            found = zip(keys, () if isinstance(fast, GeneralEngine) else fast.fold_scores(columns))
            return {k: self._error(each[0]) for k, each in found if not isinstance(each, Exception)}
        return {}

    def _constant(self) -> Outcome:
        model = DummyClassifier() if self.data.classification else DummyRegressor()
        if self.data.has_records:
            return np.nan, {}  # Only the user's own kind of model can be scored.
        return self.outcome_on(model, *(np.zeros((len(rows), 1)) for rows in self.fold))

    def _outcome(self, model: Any, X: Any, only: str | None = None) -> Outcome:
        """Return a fitted model's outcome, with just one kind of output if the model has it."""
        responses = responses_of(model, X, self.data, only) if only else {}
        responses = responses or responses_of(model, X, self.data)
        return self._error(self._scores.of_model(model, X, responses)), responses

    def _error(self, score: float) -> float:
        """Return 0 for a score that is 1 but for rounding. A loss may be in any unit."""
        error = float(self.scorer.errors(score))
        return 0.0 if abs(error) < _ROUNDING and not self.scorer.is_loss else error
