"""Scoring the general engine's fitted models. A model predicts once for all the scorers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss

from deap_fs.preparation import final_model
from deap_fs.scoring._fold_scorer import FoldScorer
from deap_fs.scoring._labels import likeliest, predicts_likeliest
from deap_fs.scoring._responses import DECISIONS, PREDICT, PROBABILITIES
from deap_fs.scoring._stand_ins import StandIn
from deap_fs.scoring._validation import CrossValidation

# scikit-learn may compute these in the dtype of the model's outputs, so float32 is left to it.
_IN_OWN_DTYPE = log_loss, brier_score_loss, average_precision_score


class FitScorers:
    """Applies a `FoldScorer` for each scorer to the models of a subset, one model at a time.

    Attributes
    ----------
    are_vectorised : bool
        Whether no scorer needs more of a model than its responses.
    """

    def __init__(self, validation: CrossValidation) -> None:
        self.validation, self.scorers = validation, list(map(FoldScorer, validation.by_scorer()))
        self.are_vectorised = all(scorer.vectorised for scorer in self.scorers)
        self.model = final_model(validation.estimator)
        self.graded_methods = _graded_methods(validation.estimator)
        self.derives_labels = (
            any(scorer.method == PROBABILITIES for scorer in self.scorers)
            and validation.data.is_single_output
            and predicts_likeliest(self.model)
        )

    def fill(
        self, scores: np.ndarray, fitted: Iterable[tuple[int, Any, Any]], options: dict[str, Any]
    ) -> None:
        """Replace what is not finite in ``scores[scorer, fold]``.

        ``fitted`` yields a fold's number, its model and its test rows of X. The model's methods
        get the keyword arguments ``options``.
        """
        gathered: list[dict[int, np.ndarray]] = [{} for _ in self.scorers]
        for fold, model, X in fitted:
            responses = _Responses(self, model, X, options)
            for number in np.flatnonzero(~np.isfinite(scores[:, fold])).tolist():
                if (encoded := self._encoded(self.scorers[number], responses)) is not None:
                    gathered[number][fold] = encoded
                else:
                    scores[number, fold] = self._call(self.scorers[number], fold, responses)
        for row, scorer, by_fold in zip(scores, self.scorers, gathered):
            if folds := list(by_fold):
                row[folds] = scorer(self._end_to_end(by_fold)[None])[0, folds]

    def _end_to_end(self, by_fold: dict[int, np.ndarray]) -> np.ndarray:
        """Join the outputs of some folds, with zeros for the others."""
        first = next(iter(by_fold.values()))
        parts = [
            by_fold[fold] if fold in by_fold else np.zeros((size, *first.shape[1:]), first.dtype)
            for fold, size in enumerate(self.validation.tested.sizes)
        ]
        return np.concatenate(parts)

    def _encoded(self, scorer: FoldScorer, responses: "_Responses") -> np.ndarray | None:
        """Return the output that a vectorised scorer reads, or None if it must be called."""
        if not (scorer.vectorised and self._reads_responses(scorer, responses.model)):
            return None
        encoded = scorer.encoded(responses[scorer.method])
        is_narrow = encoded is not None and encoded.dtype == np.float32
        return None if is_narrow and scorer.validation.scorer.metric in _IN_OWN_DTYPE else encoded

    def _call(self, scorer: FoldScorer, fold: int, responses: "_Responses") -> float:
        model, are_several = responses.model, len(self.scorers) > 1
        try:
            if are_several and self._reads_responses(scorer, model):
                classes = np.asarray(getattr(model, "classes_", ()))
                model = StandIn(classes, {scorer.method: np.array(responses[scorer.method])})
            return scorer.call(fold, model, responses.X)
        except Exception as error:
            if are_several:
                error.add_note(f"This came from the scorer {scorer.validation.scorer.name}.")
            raise

    def _reads_responses(self, scorer: FoldScorer, model: Any) -> bool:
        """Say whether the output of ``scorer.method`` is all that it needs of a fitted model.

        A parameter search, say, may gain or lose ``decision_function`` when it is fitted.
        """
        data = self.validation.data
        if scorer.validation.scorer.metric is None or not data.is_single_output:
            return False
        return scorer.method == PREDICT or (
            _graded_methods(model) == self.graded_methods
            and np.array_equal(getattr(model, "classes_", ()), data.classes)
        )


class _Responses(dict[str, Any]):
    """What each method of a fitted model gives for its test rows, computed on first use."""

    def __init__(self, scorers: FitScorers, model: Any, X: Any, options: dict[str, Any]) -> None:
        self.scorers, self.model, self.X, self.options = scorers, model, X, options

    def __missing__(self, method: str) -> Any:
        if method == PREDICT and self.scorers.derives_labels:
            labels = likeliest(self[PROBABILITIES], self.scorers.model)
            if labels.dtype.kind == "i":
                return self.setdefault(method, self.model.classes_[labels])
        return self.setdefault(method, getattr(self.model, method)(self.X, **self.options))


def _graded_methods(model: Any) -> tuple[bool, bool]:
    return hasattr(model, DECISIONS), hasattr(model, PROBABILITIES)
