"""Random estimators, scorers, weights, containers and values, against ``cross_val_score``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from deap_fs import FeatureSelectionProblem, KNNClassifier, KNNRegressor

pytestmark = pytest.mark.filterwarnings("ignore")

SMALL = {"n_estimators": 3, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
# The fast engine gives the optimum, which a solver reaches only with a tight tolerance.
CONVERGED = {"solver": "newton-cholesky", "tol": 1e-12}
# Each model comes with the keyword that brings weights to it.
WEIGHTED, UNWEIGHTED = "sample_weight", None
NEIGHBOURS = {
    True: [
        KNNClassifier(),
        KNNClassifier(4),
        KNeighborsClassifier(3),
        KNeighborsClassifier(2, algorithm="brute"),
    ],
    False: [KNNRegressor(), KNeighborsRegressor(3), KNeighborsRegressor(1, algorithm="ball_tree")],
}
OTHERS = {
    True: [
        (GaussianNB(), WEIGHTED),
        (RidgeClassifier(), WEIGHTED),
        (LogisticRegression(**CONVERGED), WEIGHTED),
        (DecisionTreeClassifier(random_state=0), WEIGHTED),
        (LGBMClassifier(**SMALL), WEIGHTED),
        (CalibratedClassifierCV(GaussianNB(), cv=2), WEIGHTED),
        (GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2), UNWEIGHTED),
    ],
    False: [
        (Ridge(), WEIGHTED),
        (LinearRegression(), WEIGHTED),
        (LGBMRegressor(**SMALL), WEIGHTED),
        (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), WEIGHTED),
        (
            GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1, 9]}, cv=2),
            "ridge__sample_weight",
        ),
    ],
}
GRADED_MODELS = [
    (LogisticRegression(**CONVERGED), WEIGHTED),
    (LogisticRegression(C=0.05, class_weight="balanced", **CONVERGED), WEIGHTED),
    (LinearSVC(tol=1e-10, dual=False), WEIGHTED),
    (LinearDiscriminantAnalysis(), UNWEIGHTED),
    (RidgeClassifier(), WEIGHTED),
    (GaussianNB(), WEIGHTED),
    (KNNClassifier(4), UNWEIGHTED),
    (KNeighborsClassifier(4, weights="distance"), UNWEIGHTED),
]
GRADED_SCORERS = ["roc_auc", "roc_auc_ovr", "roc_auc_ovo_weighted", "average_precision"]
GRADED_SCORERS += ["neg_log_loss", "neg_brier_score", "balanced_accuracy"]


def hits(model, X, y, sample_weight=None):
    return np.average(model.predict(X) == y, weights=sample_weight)


def cubed_miss(y, predicted, sample_weight=None):
    return np.average(np.abs(y - predicted) ** 3, weights=sample_weight)


def negated_cubed_miss(model, X, y, sample_weight=None):
    return -cubed_miss(np.asarray(y), model.predict(X), sample_weight)


# Each scorer comes with whether it is a negated loss.
SCORERS = {
    True: [
        ("accuracy", False),
        (metrics.get_scorer("balanced_accuracy"), False),
        ("f1", False),
        ("roc_auc", False),
        ("neg_brier_score", True),
        (
            metrics.make_scorer(
                metrics.roc_auc_score, response_method=("predict_proba", "predict")
            ),
            False,
        ),
        (metrics.make_scorer(metrics.fbeta_score, beta=2), False),
        (metrics.make_scorer(metrics.zero_one_loss, greater_is_better=False), True),
        (hits, False),
    ],
    False: [
        ("r2", False),
        ("neg_mean_squared_error", True),
        (metrics.get_scorer("neg_mean_absolute_error"), True),
        (metrics.make_scorer(cubed_miss, greater_is_better=False), True),
        (negated_cubed_miss, True),
    ],
}
VALUES = {
    "continuous": lambda X: X,
    "two values": lambda X: (X > 0) * 1.0,
    "three values": lambda X: X.round().clip(-1, 1) + 1,
    "decimals": lambda X: (X / 3 + 13).round(1),
    "repeated rows": lambda X: X[np.arange(len(X)) % 23],
    "unlike scales": lambda X: X * 10.0 ** (np.arange(X.shape[1]) % 5 - 2),
}
# Linear solvers have rounding of their own at these values, so only neighbours meet them.
HARD_VALUES = {
    "tiny probabilities": lambda X: np.exp(-np.abs(X) * 40),
    "large offset": lambda X: X.round(1) + 1e7,
    "near 1e-7": lambda X: X * 1e-7,
    "near 1e30": lambda X: X * 1e30,
    "near 1e-200": lambda X: X * 1e-200,
    "one outlier": lambda X: np.where(X.max() == X, 1e25, X),
}
CONTAINERS = {
    "array": np.asarray,
    "Fortran": np.asfortranarray,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("c"),
    "polars": pl.DataFrame,
}
HARD_CONTAINERS = {
    "float32": lambda X: X.astype(np.float32),
    "mixed floats": lambda X: pd.DataFrame(X, dtype=np.float32).add_prefix("c").assign(c1=X[:, 1]),
    "sparse": sparse.csr_matrix,
    "sparse float32": lambda X: sparse.csr_matrix(X, dtype=np.float32),
}


def draw_case(seed):
    rng = np.random.default_rng(seed)

    def pick(options):
        return list(options)[rng.integers(len(options))]

    is_classification, is_neighbours = pick([True, False]), pick([True, False])
    model, keyword = pick(OTHERS[is_classification])
    if is_neighbours:
        model, keyword = pick(NEIGHBOURS[is_classification]), UNWEIGHTED
    values = pick(VALUES | HARD_VALUES if is_neighbours else VALUES)
    container = pick(CONTAINERS | HARD_CONTAINERS if is_neighbours else CONTAINERS)
    values = "near 1e-7" if values == "near 1e-200" and "float" in container else values
    normal = rng.normal(size=(pick([45, 80, 130]), pick([4, 9, 40])))
    X = (CONTAINERS | HARD_CONTAINERS)[container]((VALUES | HARD_VALUES)[values](normal))
    y = normal[:, 0] + rng.normal(size=len(normal))
    scaler = pick(
        [None, StandardScaler(with_mean=False)]
        + [StandardScaler(), MinMaxScaler()] * ("sparse" not in container)
    )
    if scaler is not None:
        model = make_pipeline(scaler, model)
        keyword = keyword and f"{model.steps[-1][0]}__{keyword}"
    scoring, is_loss = pick(SCORERS[is_classification])
    masks = rng.random((3, normal.shape[1])) < np.array([[0], [0.3], [0.8]])
    masks[range(3), rng.integers(normal.shape[1], size=3)] = True
    weights = pick([None, rng.uniform(0.2, 3, len(y))])
    y = (y > 0) * 1 if is_classification else y
    return X, y, model, keyword, scoring, is_loss, weights, masks


def draw_graded_case(seed):
    """A classifier of two or three classes, with a scorer of probabilities or decision values."""
    rng = np.random.default_rng(seed)

    def pick(options):
        return list(options)[rng.integers(len(options))]

    (model, keyword), scoring = pick(GRADED_MODELS), pick(GRADED_SCORERS)
    # Among few values, unlike rows tie by symmetry, and any solver ranks them by its own rounding.
    is_iterative = isinstance(model, LogisticRegression | LinearSVC)
    is_ranked = not scoring.startswith("neg")
    kinds = ["continuous", "unlike scales"] if is_iterative and is_ranked else VALUES
    normal = rng.normal(size=(pick([60, 130]), pick([4, 9, 40])))
    X = pick(CONTAINERS.values())(VALUES[pick(kinds)](normal))
    y = np.digitize(normal[:, 0] + rng.normal(size=len(normal)), pick([[0], [0], [-0.6, 0.6]]))
    if scaler := pick([None, StandardScaler(), StandardScaler(), MinMaxScaler()]):
        model = make_pipeline(scaler, model)
        keyword = keyword and f"{model.steps[-1][0]}__{keyword}"
    masks = rng.random((3, normal.shape[1])) < np.array([[0], [0.3], [0.8]])
    masks[range(3), rng.integers(normal.shape[1], size=3)] = True
    weights = pick([None, rng.uniform(0.2, 3, len(y))])
    return X, y, model, keyword, scoring, not is_ranked, weights, masks


def expected_scores(X, y, model, keyword, scoring, weights, folds):
    if weights is None:
        return cross_val_score(model, X, y, cv=folds, scoring=scoring, error_score="raise")
    scorer, scores = metrics.get_scorer(scoring), []
    rows = X.iloc if hasattr(X, "iloc") else X
    for train, test in folds:
        fitted = clone(model).fit(
            rows[train], y[train], **{keyword: weights[train]} if keyword else {}
        )
        scores.append(scorer(fitted, rows[test], y[test], sample_weight=weights[test]))
    return np.array(scores)


MORE_SEEDS = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(20, 60)]


@pytest.mark.parametrize("seed", [*range(20), *MORE_SEEDS, 954])
def test_errors_equal_those_of_cross_val_score(seed):
    assert_equal_errors(*draw_case(seed))


@pytest.mark.parametrize("seed", range(20))
def test_errors_of_probabilities_and_decision_values(seed):
    assert_equal_errors(*draw_graded_case(seed))


def assert_equal_errors(X, y, model, keyword, scoring, is_loss, weights, masks):
    options = {
        "cv": KFold(3, shuffle=True, random_state=0),
        "scoring": scoring,
        "sample_weight": weights,
    }
    problems = [FeatureSelectionProblem(X, y, model, fast_path=f, **options) for f in (True, False)]
    found = [problem.fold_errors(masks, on_failure="rank_last") for problem in problems]
    for number, mask in enumerate(masks):
        columns = np.flatnonzero(mask).tolist()
        part = X.iloc[:, columns] if hasattr(X, "iloc") else X[:, columns]
        try:
            scores = expected_scores(part, y, model, keyword, scoring, weights, problems[0].folds)
        except (AttributeError, ValueError):
            scores = np.full(3, np.nan)
        expected = (0 if is_loss else 1) - scores if np.isfinite(scores).all() else [np.inf] * 3
        for errors in found:
            assert errors[number] == pytest.approx(expected, rel=1e-7, abs=1e-9)
