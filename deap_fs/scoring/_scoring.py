"""Scoring the general engine's fitted models. A model predicts once for all the scorers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss

from deap_fs.data import StandIn, take_rows
from deap_fs.preparation import final_model
from deap_fs.scoring._labels import likeliest, predicts_likeliest
from deap_fs.scoring._metrics import graded_scorer, vectorised_scorer
from deap_fs.scoring._validation import CrossValidation

# Probabilities whose sum is further from 1 are left to the scorer, which may refuse them.
_SUM_TOLERANCE = 1e-6

# scikit-learn may compute these in the dtype of the model's outputs, so float32 is left to it.
_IN_OWN_DTYPE = log_loss, brier_score_loss, average_precision_score


class FitScorers:
    """Applies each scorer to the models of a subset: in vectorised form where it has one.

    Attributes
    ----------
    are_vectorised : bool
        Whether no scorer needs more of a model than its responses.
    """

    def __init__(self, validation: CrossValidation) -> None:
        self.validation, self.by_scorer = validation, validation.by_scorer()
        self.methods = [str(scorer.response_method) for scorer in validation.scorers]
        self.are_several = len(self.methods) > 1
        self.vectorised = [
            vectorised_scorer(each)
            or (each.data.is_single_output and graded_scorer(each, 0.0))
            or None
            for each in self.by_scorer
        ]
        self.keep_dtype = [each.metric in _IN_OWN_DTYPE for each in validation.scorers]
        self.are_vectorised = all(self.vectorised)
        self.model = final_model(validation.estimator)
        self.graded_methods = _graded_methods(validation.estimator)
        self.derives_labels = (
            "predict_proba" in self.methods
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
        edges, postponed = self.validation.tested.edges, np.zeros(scores.shape, dtype=bool)
        gathered: dict[str, np.ndarray] = {}
        for fold, model, X in fitted:
            responses, encoded = _Responses(self, model, X, options), {}
            for number in np.flatnonzero(~np.isfinite(scores[:, fold])).tolist():
                method = self.methods[number]
                if self.vectorised[number] and method not in encoded:
                    encoded[method] = self._encoded(responses, method)
                own = encoded[method] if self.vectorised[number] else None
                if own is not None and not (own.dtype == np.float32 and self.keep_dtype[number]):
                    if method not in gathered:
                        gathered[method] = self._blank(own, method)
                    gathered[method][edges[fold] : edges[fold + 1]] = own
                    postponed[number, fold] = True
                else:
                    scores[number, fold] = self._call(number, fold, responses)
        for row, folds, scorer, method in zip(scores, postponed, self.vectorised, self.methods):
            if scorer and folds.any():
                row[folds] = scorer(gathered[method][None])[0, folds]

    def _blank(self, own: np.ndarray, method: str) -> np.ndarray:
        """Return harmless responses for the test rows of all folds."""
        rows = self.validation.tested.rows
        if method == "predict":
            return self.validation.data.target[rows]
        return np.zeros((len(rows), *own.shape[1:]), own.dtype)

    def _call(self, number: int, fold: int, responses: "_Responses") -> float:
        validation, model = self.by_scorer[number], responses.model
        data, scorer, weights = validation.data, validation.scorer, validation.weights.of_score
        test, method = validation.folds[fold][1], self.methods[number]
        try:
            # A scorer without a metric may look into the model, so it predicts for itself.
            can_share = self.are_several and scorer.metric is not None and data.is_single_output
            can_share = can_share and self._reads_as_planned(method, model)
            if can_share and hasattr(model, "classes_") == data.classification:
                classes = np.asarray(getattr(model, "classes_", ()))
                model = StandIn(classes, {method: np.array(responses[method])})
            y = take_rows(data.given_y, test)
            return scorer(model, responses.X, y, None if weights is None else weights[test])
        except Exception as error:
            if self.are_several:
                error.add_note(f"This came from the scorer {scorer.name}.")
            raise

    def _reads_as_planned(self, method: str, model: Any) -> bool:
        """Say whether a scorer asks the fitted model for the method that it asked the unfitted for.

        A parameter search, say, may gain or lose ``decision_function`` when it is fitted.
        """
        return method == "predict" or _graded_methods(model) == self.graded_methods

    def _encoded(self, responses: "_Responses", method: str) -> np.ndarray | None:
        """Return a response as a fast engine gives it, or None if only the scorer can judge."""
        if not self._reads_as_planned(method, model := responses.model):
            return None
        classes, response = self.validation.data.classes, np.asarray(responses[method])
        if method == "predict":
            return _encoded_predictions(response, classes)
        is_one_column = method == "decision_function" and len(classes) == 2
        is_usual = (
            response.shape[1:] == (() if is_one_column else (len(classes),))
            and response.dtype in (np.float32, np.float64)
            and np.array_equal(getattr(model, "classes_", ()), classes)
            and np.isfinite(response).all()
        )
        if is_usual and method == "predict_proba":
            are_shares = 0 <= response.min() <= response.max() <= 1
            is_usual = are_shares and np.abs(response.sum(axis=1) - 1).max() < _SUM_TOLERANCE
        return response if is_usual else None


class _Responses(dict[str, Any]):
    """What each method of a fitted model gives for its test rows, computed on first use."""

    def __init__(self, scorers: FitScorers, model: Any, X: Any, options: dict[str, Any]) -> None:
        self.scorers, self.model, self.X, self.options = scorers, model, X, options

    def __missing__(self, method: str) -> Any:
        if method == "predict" and self.scorers.derives_labels:
            labels = likeliest(self["predict_proba"], self.scorers.model)
            if labels.dtype.kind == "i":
                return self.setdefault(method, self.model.classes_[labels])
        return self.setdefault(method, getattr(self.model, method)(self.X, **self.options))


def _graded_methods(model: Any) -> tuple[bool, bool]:
    return hasattr(model, "decision_function"), hasattr(model, "predict_proba")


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
