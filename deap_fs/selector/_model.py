"""The model and the scorer by which a selector judges subsets."""

from typing import Any

import numpy as np
from sklearn.base import clone

from deap_fs.data import Dataset
from deap_fs.engines import default_estimator

# A mean of three neighbours is too noisy to select by, so regression takes one for every 30 rows.
_ROWS_PER_NEIGHBOUR = 30
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 3, 10


def model_and_scoring(selector: Any, data: Dataset, seed: int) -> tuple[Any, Any]:
    """Return the selector's estimator and scoring, or the defaults for this data.

    Parts of the estimator that would draw from NumPy's global stream get the seed.
    """
    if selector.estimator is not None:
        unseeded = [
            name
            for name, value in selector.estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        seeds = dict.fromkeys(unseeded, seed % 2**32)
        return clone(selector.estimator).set_params(**seeds), selector.scoring
    n_neighbors, scoring = _FEWEST_NEIGHBOURS, selector.scoring
    if not data.classification:
        n_neighbors = min(_MOST_NEIGHBOURS, max(n_neighbors, data.n_rows // _ROWS_PER_NEIGHBOUR))
    elif scoring is None:
        scoring = "balanced_accuracy" if data.is_single_output else mean_balanced_accuracy
    return default_estimator(data, min(n_neighbors, data.n_rows // 2)), scoring


def mean_balanced_accuracy(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Score a classifier of several outputs by its mean balanced accuracy over them."""
    truth, predicted = np.asarray(y), np.asarray(model.predict(X))
    weights = np.ones(len(truth)) if sample_weight is None else sample_weight
    scores = []
    for labels, guesses in zip(truth.T, predicted.T):
        classes = np.unique_inverse(labels).inverse_indices
        hits, totals = (np.bincount(classes, weights * each) for each in (labels == guesses, 1))
        scores.append(np.mean(hits[totals > 0] / totals[totals > 0]))
    return float(np.mean(scores))
