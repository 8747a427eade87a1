"""The one way from a model's outputs to fold scores: vectorised, or else by calling the scorer."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import config_context

from deap_fs._runtime.relay import recorded
from deap_fs.data import take_rows, with_text_labels
from deap_fs.scoring._metrics import vectorised_scorer
from deap_fs.scoring._responses import DECISIONS, PREDICT, PROBABILITIES, Responses, responses_of
from deap_fs.scoring._stand_ins import StandIn
from deap_fs.scoring._validation import CrossValidation

# Probabilities whose sum is further from 1 are left to the scorer, which may refuse them.
_SUM_TOLERANCE = 1e-6


class FoldScorer:
    """Applies a validation's scorer to the outputs for its test rows, fold after fold.

    Parameters
    ----------
    validation : CrossValidation
    tie : float
        A score is NaN if a ranking depends on two outputs whose relative gap is at most this.

    Attributes
    ----------
    method : str
        The method of the model whose output the scorer reads, or "None" if that is unknown.
    vectorised : callable or None
        The scorer as a function of a batch of `encoded` outputs, if it is a common one. Without
        it, scoring runs the user's code, which may not be safe in threads.
    """

    def __init__(self, validation: CrossValidation, tie: float = 0.0) -> None:
        self.validation, self.method = validation, str(validation.scorer.response_method)
        self.vectorised = vectorised_scorer(validation, tie)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Return a row of scores for each row of `encoded` outputs, or NaN if the scorer raises."""
        if self.vectorised:
            return self.vectorised(batch)
        if self.validation.data.classification and self.method == PREDICT:
            batch = self.validation.data.classes[batch.astype(np.intp)]
        predictors = [{self.method: each} for each in batch]
        return self._on_stand_ins(predictors, np.arange(batch.shape[1]))

    def of_responses(self, responses: Responses, places: np.ndarray) -> np.ndarray:
        """Return the same for stored outputs, of which ``places`` picks one for each test row."""
        if (encoded := self.encoded(responses.get(self.method))) is not None:
            return self(encoded[places][None])[0]
        with recorded():  # These rows are no fold of the user's, so warnings would only confuse.
            return self._on_stand_ins([responses], places)[0]

    def of_model(self, model: Any, X: Any, responses: Responses | None = None) -> float:
        """Return the score of a fitted model on the only fold. The scorer's errors are raised.

        ``responses`` are the model's outputs for X, if they are at hand.
        """
        if responses is None:
            data = self.validation.data
            responses = responses_of(model, X, data, self.method) if self.vectorised else {}
        if (encoded := self.encoded(responses.get(self.method))) is not None:
            return float(self(encoded[None])[0, 0])
        return self.call(0, model, X)

    def call(self, fold: int, model: Any, X: Any) -> float:
        """Call the scorer itself, on a fold's model and its test rows of X."""
        return self.validation.scorer(model, X, *self._truth(fold))

    def encoded(self, response: Any) -> np.ndarray | None:
        """Return an output as `vectorised` takes it, or None if the scorer must be called."""
        if response is None or self.vectorised is None:
            return None
        classes, response = self.validation.data.classes, np.asarray(response)
        if self.method == PREDICT:
            return _encoded_predictions(response, classes)
        is_one_column = self.method == DECISIONS and len(classes) == 2
        is_usual = (
            response.shape[1:] == (() if is_one_column else (len(classes),))
            and response.dtype in (np.float32, np.float64)
            and np.isfinite(response).all()
        )
        if is_usual and self.method == PROBABILITIES:
            are_shares = 0 <= response.min() <= response.max() <= 1
            is_usual = are_shares and np.abs(response.sum(axis=1) - 1).max() < _SUM_TOLERANCE
        return response if is_usual else None

    def _truth(self, fold: int) -> tuple[Any, np.ndarray | None]:
        test, weights = self.validation.folds[fold][1], self.validation.weights.of_score
        y = take_rows(self.validation.data.given_y, test)
        return y, None if weights is None else weights[test]

    def _on_stand_ins(self, predictors: list[Responses], places: np.ndarray) -> np.ndarray:
        """Call the scorer for each predictor and fold, on a stand-in for the fitted model."""
        validation, scorer = self.validation, self.validation.scorer
        data, edges = validation.data, validation.tested.edges
        scores = np.full((len(predictors), len(validation.folds)), np.nan)
        with config_context(enable_metadata_routing=False):
            for fold, (train, test) in enumerate(validation.folds):
                own, truth = places[edges[fold] : edges[fold + 1]], self._truth(fold)
                X = None if scorer.metric else with_text_labels(take_rows(data.X, test))
                trained = np.unique(data.target[train]) if data.classification else train[:0]
                for number, responses in enumerate(predictors):
                    model = self._stand_in({k: v[own] for k, v in responses.items()}, trained)
                    # A user's scorer may raise anything. A fitted model reports the same error.
                    with suppress(Exception):
                        scores[number, fold] = scorer(model, X, *truth)
        return scores

    def _stand_in(self, responses: Responses, trained: np.ndarray) -> StandIn:
        """Return a model with these outputs, which knows only the classes that it trained on."""
        data = self.validation.data
        if not data.is_single_output:
            classes = np.tile([0, 1], (data.y.shape[1], 1)) if data.is_multilabel else np.empty(0)
            return StandIn(classes, responses)
        for method, values in responses.items():
            values = values if values.ndim == 1 else values[:, trained]
            is_pair = method == DECISIONS and values.shape[1:] == (2,)
            responses[method] = values[:, 1] - values[:, 0] if is_pair else values
        return StandIn(data.classes[trained], responses)


def _encoded_predictions(predicted: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
    """Return predictions in the form of ``target``, if they have one."""
    if predicted.ndim != 1 or (predicted.dtype.kind in "biuf") != (classes.dtype.kind in "biuf"):
        return None
    if not len(classes):
        return predicted if np.isfinite(predicted).all() else None
    try:
        positions = classes.searchsorted(predicted).clip(max=len(classes) - 1)
    except TypeError:
        return None
    # A model may predict a label that is not in y, such as one for outliers.
    return positions if (classes[positions] == predicted).all() else None
