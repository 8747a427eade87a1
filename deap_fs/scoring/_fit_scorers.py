"""Scoring the general engine's fitted models. A model predicts once for all the scorers."""

from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss

from deap_fs.data import Fold, Folds
from deap_fs.preparation import final_model
from deap_fs.scoring._fold_scorer import FoldScorer
from deap_fs.scoring._labels import likeliest, predicts_by_vote
from deap_fs.scoring._responses import DECISIONS, PREDICT, PROBABILITIES, Responses
from deap_fs.scoring._validation import CrossValidation

# scikit-learn may compute these in the dtype of the model's outputs, so float32 is left to it.
_IN_OWN_DTYPE = log_loss, brier_score_loss, average_precision_score


class FitScorers:
    """Applies each of a validation's scorers to the models that are fitted on one fold."""

    def __init__(self, validation: CrossValidation, fold: Fold) -> None:
        self.scorers = list(map(FoldScorer, validation.on_folds(Folds([fold])).by_scorer()))
        self.model = final_model(validation.estimator)
        self.graded_methods = _graded_methods(validation.estimator)
        self.methods = {scorer.method for scorer in self.scorers if scorer.vectorised}
        self.classes = validation.data.classes

    def fill(self, scores: np.ndarray, model: Any, X: Any, options: dict[str, Any]) -> None:
        """Replace the scores that are not finite. The model's methods get X and ``options``."""
        responses = self._responses(model, X, options)
        for number in np.flatnonzero(~np.isfinite(scores)):
            own = self.scorers[number]
            scorer, dtype = own.validation.scorer, np.asarray(responses.get(own.method)).dtype
            is_narrow = dtype == np.float32 and scorer.metric in _IN_OWN_DTYPE
            try:
                scores[number] = own.of_model(model, X, {} if is_narrow else responses)
            except Exception as error:
                if len(self.scorers) > 1:
                    error.add_note(f"This came from the scorer {scorer.name}.")
                raise

    def _responses(self, model: Any, X: Any, options: dict[str, Any]) -> Responses:
        """Return the outputs that the vectorised scorers read."""
        methods, responses = self.methods, {}
        # A parameter search, say, may gain or lose decision_function when it is fitted.
        if methods - {PREDICT} and not (
            _graded_methods(model) == self.graded_methods
            and np.array_equal(getattr(model, "classes_", ()), self.classes)
        ):
            methods = methods & {PREDICT}
        elif {PREDICT, PROBABILITIES} <= methods and predicts_by_vote(self.model):
            responses[PROBABILITIES] = model.predict_proba(X, **options)
            if (labels := likeliest(responses[PROBABILITIES], self.model)).dtype.kind == "i":
                responses[PREDICT] = model.classes_[labels]
        for method in methods - responses.keys():
            responses[method] = getattr(model, method)(X, **options)
        return responses


def _graded_methods(model: Any) -> tuple[bool, bool]:
    return hasattr(model, DECISIONS), hasattr(model, PROBABILITIES)
