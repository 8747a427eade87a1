"""The model and the scorer by which a selector judges subsets."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from deap_fs.data import Dataset
from deap_fs.engines import default_estimator, is_quick_to_fit
from deap_fs.preparation import seeded, tabular
from deap_fs.scoring import Scorer

# A mean of three neighbours is too noisy to select by, so regression takes one for every 30 rows.
_ROWS_PER_NEIGHBOUR = 30
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 3, 10
# Few, shallow trees fit three times as quickly as scikit-learn's defaults, and err about as little.
_BOOSTING = {"max_iter": 40, "learning_rate": 0.2, "max_depth": 4, "early_stopping": False}
# With weights, the trees' own binning takes twenty times as long as the rest of a fit. One split
# on a category's mean target does the work of many on dummies.
_FOR_BOOSTING = {"tableencoder__max_bins": 128, "tableencoder__max_dummies": 4}
# A smaller budget has no room for comparing models.
_EVALS_TO_CHOOSE = 50
# With fewer rows the trees can barely split, and each class costs trees of its own.
_ROWS_TO_BOOST, _CLASSES_TO_BOOST = 300, 5


DESCRIPTIONS = {
    "linear": "a linear model",
    "neighbours": "nearest neighbours",
    "boosting": "boosted trees",
}


def scoring_for(selector: Any, data: Dataset) -> Any:
    """Return the selector's scoring or, for a default classifier without one, balanced accuracy."""
    if selector.scoring is not None or selector.estimator is not None or not data.classification:
        return selector.scoring
    return "balanced_accuracy" if data.is_single_output else mean_balanced_accuracy


def model_and_scoring(
    selector: Any, data: Dataset, seed: int, default: str = "neighbours"
) -> tuple[Any, Any]:
    """Return the selector's estimator and scoring, or the named default for this data.

    Parts of the estimator that would draw from NumPy's global stream get the seed.
    """
    if selector.estimator is not None:
        return seeded(clone(selector.estimator), seed), selector.scoring
    n_neighbors, scoring = _FEWEST_NEIGHBOURS, scoring_for(selector, data)
    if not data.classification:
        n_neighbors = min(_MOST_NEIGHBOURS, max(n_neighbors, data.n_rows // _ROWS_PER_NEIGHBOUR))
    if default == "neighbours":
        return default_estimator(data, min(n_neighbors, data.n_rows // 2)), scoring
    weights = _class_weight(scoring, data) if data.classification else None
    if default == "linear" and data.classification:
        # At the default tolerance the solver stops early on rare categories, and the fast engine,
        # which converges, could not be used.
        return tabular(LogisticRegression(class_weight=weights, tol=1e-6, max_iter=1000)), scoring
    if default == "linear":
        return tabular(Ridge()), scoring
    settings = _BOOSTING | {"random_state": seed % 2**32}
    if data.classification:
        model = HistGradientBoostingClassifier(class_weight=weights, **settings)
    else:
        model = HistGradientBoostingRegressor(**settings)
    return tabular(model).set_params(**_FOR_BOOSTING), scoring


def _class_weight(scoring: Any, data: Dataset) -> str | None:
    """Balance the classes, unless the scorer rewards their true shares."""
    name = Scorer(scoring, LogisticRegression(), data).name
    return None if name in ("accuracy", "log_loss", "brier_score_loss") else "balanced"


def default_models(data: Dataset, selector: Any) -> list[str]:
    """Return the names of the default models that suit the data, the preferred one first."""
    if not data.is_single_output or (selector.max_evals or _EVALS_TO_CHOOSE) < _EVALS_TO_CHOOSE:
        return ["neighbours"]
    if selector.search != "consensus":
        # A search alone tries thousands of subsets of any size, which needs a fast engine.
        model = LogisticRegression if data.classification else Ridge
        return [*["linear"] * is_quick_to_fit(model, data, data.n_columns), "neighbours"]
    can_boost = (
        data.n_rows >= _ROWS_TO_BOOST
        and len(data.classes) <= _CLASSES_TO_BOOST
        and not data.table.is_sparse
    )
    return ["linear", "neighbours", *["boosting"] * can_boost]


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
