"""The outputs of the outer folds' models, joined over the folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_fs.data import Dataset
from deap_fs.scoring import DECISIONS, PREDICT, PROBABILITIES, Responses, Scorer, method_asked


@dataclass(repr=False, eq=False)
class OutOfFold:
    """The outputs for the test rows of all folds, end to end. A row appears once for each test.

    Attributes
    ----------
    rows : ndarray
        The row of X that each output is for.
    responses : dict of ndarray
        By the name of each of ``predict``, ``predict_proba`` and ``decision_function`` that the
        model has. Probabilities have a column for each class, or for each label of a multilabel y.
    weights : ndarray or None
        The weight that the scorer gives each output.
    """

    rows: np.ndarray
    responses: Responses
    weights: np.ndarray | None

    def by_row(self, method: str, n_rows: int, are_labels: bool) -> np.ndarray:
        """Return one output per row: the mean of its tests, or the label that most of them gave.

        A row without a test gets NaN, or None if the labels are not numbers.
        """
        values, counts = self.responses[method], np.bincount(self.rows, minlength=n_rows)
        shape = n_rows, *values.shape[1:]
        if not are_labels:
            sums = np.zeros(shape)
            np.add.at(sums, self.rows, values)
            return (sums.T / np.where(counts, counts, np.nan)).T
        labels, codes = np.unique(values, return_inverse=True)
        votes = np.zeros((n_rows, values[0].size, len(labels)), dtype=np.int32)
        np.add.at(
            votes,
            (self.rows[:, None], np.arange(values[0].size), codes.reshape(len(values), -1)),
            1,
        )
        winners = labels[votes.argmax(axis=2)].reshape(shape)
        if not counts.all():
            are_numbers = labels.dtype.kind in "biuf"
            winners = winners.astype(np.float64 if are_numbers else object)
            winners[counts == 0] = np.nan if are_numbers else None
        return winners


def end_to_end(by_fold: Sequence[Responses]) -> Responses:
    """Join the kinds of output that every fold has."""
    methods = [method for method in by_fold[0] if all(method in each for each in by_fold)]
    return {method: np.concatenate([each[method] for each in by_fold]) for method in methods}


def joined(
    data: Dataset, tests: Sequence[np.ndarray], by_fold: Sequence[Responses], weights: Any
) -> OutOfFold:
    """Return the outputs of all folds, with their rows and weights."""
    rows = np.concatenate(tests)
    responses = end_to_end(by_fold)
    if PREDICT in responses and data.y.dtype == object and data.classification:
        responses[PREDICT] = responses[PREDICT].astype(object)
    return OutOfFold(rows, responses, None if weights is None else weights[rows])


def method_read(scorer: Scorer, estimator: Any, data: Dataset, available: Responses) -> str:
    """Return the method whose output a scorer reads, among those that every fold's model has."""
    method = scorer.response_method
    if method is None and data.classification and data.is_single_output:
        method = method_asked(scorer, estimator, data)
    choices = [PREDICT] if method in (None, PREDICT) else [str(method), PROBABILITIES, DECISIONS]
    return next((each for each in choices if each in available), PREDICT)


def positive_class(scorer: Scorer, data: Dataset) -> Any:
    """Return the class whose probability a scorer reads, if there are two."""
    if not (data.is_single_output and len(labels := data.classes.tolist()) == 2):
        return None
    named = scorer.arguments.get("pos_label")
    return labels[labels.index(named)] if named in labels else labels[1]
