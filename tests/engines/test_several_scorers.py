"""Several scorers on one set of fits, against scikit-learn's ``cross_validate``."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, metrics
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import FixedThresholdClassifier, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from deap_fs import FeatureSelectionProblem, KNNClassifier, tabular

CANCER = tuple(part[::4] for part in load_breast_cancer(return_X_y=True))
WINE, DIABETES = load_wine(return_X_y=True), load_diabetes(return_X_y=True)
SPECIFICITY = make_scorer(metrics.recall_score, pos_label=0)
KAPPA = make_scorer(metrics.cohen_kappa_score)
BINARY = ["neg_log_loss", SPECIFICITY, "roc_auc", KAPPA]
MICRO = make_scorer(
    metrics.roc_auc_score, response_method="predict_proba", multi_class="ovr", average="micro"
)
MULTICLASS = ["f1_macro", "roc_auc_ovr", "neg_log_loss", MICRO]


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def assert_matches(data, model, scorers, fast, tolerance=1e-8, params=None, **options):
    X, y = data
    problem = FeatureSelectionProblem(X, y, model, objectives=scorers, **options)
    assert problem.uses_fast_path == fast
    masks = np.tri(X.shape[1], dtype=bool)[[0, 3]]
    for mask, found in zip(masks, problem.evaluate_batch(masks)):
        subset = X.loc[:, mask] if hasattr(X, "loc") else X[:, mask]
        named = {str(number): scorer for number, scorer in enumerate(scorers)}
        scores = cross_validate(model, subset, y, cv=problem.folds, scoring=named, params=params)
        expected = [
            (not str(scorer).startswith("neg_")) - scores[f"test_{name}"].mean()
            for name, scorer in named.items()
        ]
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance)
    return problem


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize(("data", "scorers"), [(CANCER, BINARY), (WINE, MULTICLASS)])
@pytest.mark.parametrize(
    "model",
    [
        scaled(KNNClassifier(4)),
        KNeighborsClassifier(4, weights="distance"),
        GaussianNB(),
        LinearDiscriminantAnalysis(),
        scaled(LogisticRegression(solver="newton-cholesky", tol=1e-10)),
    ],
    ids=["knn", "distance", "bayes", "lda", "logistic"],
)
def test_labels_and_probabilities_of_one_fit(model, data, scorers, fast_path):
    assert_matches(data, model, scorers, fast_path, 1e-5, fast_path=fast_path)


def test_labels_and_decision_values():
    problem = assert_matches(CANCER, RidgeClassifier(), ["accuracy", "average_precision"], True)
    assert "_fitter" not in vars(problem._engine.general)


def test_a_vote_that_ties_goes_to_the_first_class_without_a_fit():
    problem = assert_matches(WINE, KNNClassifier(2), ["accuracy", "neg_log_loss"], True)
    assert "_fitter" not in vars(problem._engine.general)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=3, random_state=0),
        # Its label is not the likeliest class.
        FixedThresholdClassifier(GaussianNB(), threshold=0.95),
    ],
)
def test_models_without_a_fast_engine(model):
    assert_matches(CANCER, model, ["accuracy", "roc_auc", "neg_brier_score"], False)


@pytest.mark.parametrize("last", ["neg_root_mean_squared_error", "neg_median_absolute_error"])
def test_regression(last):
    assert_matches(DIABETES, Ridge(0.1), ["r2", "neg_mean_squared_error", last], True)


@pytest.mark.parametrize("fast_path", [True, False])
def test_a_raw_frame_with_text_labels(fast_path):
    X = pd.DataFrame(CANCER[0][:, :4], columns=list("abcd"))
    X["b"], X["c"] = np.where(X["b"] > 19, "high", "low"), X["c"].mask(X.index % 9 == 0)
    data = X, np.array(["ill", "well"])[CANCER[1]]
    scorers = [make_scorer(metrics.recall_score, pos_label="ill"), "roc_auc", "neg_log_loss"]
    assert_matches(data, tabular(GaussianNB()), scorers, fast_path, fast_path=fast_path)


@pytest.mark.parametrize("fast_path", [True, False])
def test_each_scorer_has_its_own_request_for_the_weights(fast_path):
    weights = np.random.default_rng(0).uniform(0.1, 3, len(DIABETES[1]))
    with config_context(enable_metadata_routing=True):
        model = Ridge(0.1).set_fit_request(sample_weight=True)
        scorers = [
            make_scorer(metrics.r2_score).set_score_request(sample_weight=wanted)
            for wanted in (False, True)
        ]
        options = {"sample_weight": weights, "fast_path": fast_path}
        assert_matches(
            DIABETES, model, scorers, fast_path, params={"sample_weight": weights}, **options
        )


def test_a_scorer_that_looks_into_the_model_gets_the_whole_of_it():
    def steepness(model, X, y):
        return 1 / (1 + np.abs(model[-1].coef_).sum() * model[0].scale_[0])

    assert_matches(CANCER, scaled(RidgeClassifier()), ["accuracy", steepness], False)


def test_a_model_is_fitted_and_predicts_once_in_each_fold():
    calls = []

    class Counting(GaussianNB):
        def fit(self, X, y):
            calls.append("fit")
            return super().fit(X, y)

        def predict(self, X):
            calls.append("predict")
            return super().predict(X)

    problem = FeatureSelectionProblem(*CANCER, Counting(), objectives=["error", SPECIFICITY, "f1"])
    calls.clear()
    problem([1] * 30)
    assert calls == ["fit", "predict"] * 3


def test_the_default_folds_serve_every_scorer():
    y = np.isin(np.arange(60), (5, 50)).astype(int)
    X = np.column_stack([y, np.random.default_rng(0).normal(size=60)])
    problem = FeatureSelectionProblem(X, y, KNNClassifier(1), objectives=["error", "recall"])
    assert (len(problem.folds), problem([1, 0])) == (2, (0, 0))
