"""What is learned of a scorer, in every form that scikit-learn takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import FeatureSelectionProblem, KNNClassifier, ParetoFeatureSelector
from deap_fs.scoring import task_of_scoring

X = np.random.default_rng(0).normal(size=(90, 4))
AMOUNTS = np.exp(X[:, 0] / 2 + X[:, 1] / 4)
LABELS = (X[:, 0] + X[:, 3] > 0) * 1


def scorer_of(estimator, scoring=None, y=LABELS):
    return FeatureSelectionProblem(X, y, estimator, scoring=scoring).scorer


def negated_mse(model, X, y):
    return -np.mean((model.predict(X) - y) ** 2)


def through_the_model(model, X, y):
    return -np.mean((X @ model.coef_ + model.intercept_ - y) ** 2)


@pytest.mark.parametrize("name", metrics.get_scorer_names())
def test_every_name_and_its_object_read_alike(name):
    is_regression = task_of_scoring(name) == "regression"
    given = (Ridge(), AMOUNTS) if is_regression else (LogisticRegression(), LABELS)
    named, made = (scorer_of(given[0], scoring, given[1]) for scoring in (name, get_scorer(name)))
    assert named.is_loss == made.is_loss == name.startswith("neg_")
    assert named.name == made.name
    assert named.metric is made.metric is not None


@pytest.mark.parametrize(
    ("estimator", "scoring", "y", "error_name"),
    [
        (GaussianNB(), None, LABELS, "1 - accuracy"),
        (GaussianNB(), "f1_macro", LABELS, "1 - f1_macro"),
        (GaussianNB(), "neg_log_loss", LABELS, "log_loss"),
        (make_pipeline(StandardScaler(), Ridge()), None, AMOUNTS, "1 - r2"),
        (PoissonRegressor(), None, AMOUNTS, "1 - PoissonRegressor.score"),
        (GridSearchCV(Ridge(), {}), None, AMOUNTS, "1 - r2"),
        (GridSearchCV(Ridge(), {}, scoring="neg_max_error"), None, AMOUNTS, "max_error"),
        (
            GridSearchCV(Ridge(), {}, scoring=["r2", "neg_max_error"], refit="r2"),
            None,
            AMOUNTS,
            "1 - r2",
        ),
        (GridSearchCV(Ridge(), {}, scoring=negated_mse), None, AMOUNTS, "GridSearchCV.score"),
        (Ridge(), negated_mse, AMOUNTS, "negated_mse"),
        (Ridge(), through_the_model, AMOUNTS, "through_the_model"),
        (Ridge(), lambda model, X, y: model.score(X, y), AMOUNTS, "1 - score"),
        (Ridge(), make_scorer(lambda y, p: -np.abs(y - p).max()), AMOUNTS, "loss"),
        (GaussianNB(), lambda m, X, y: -metrics.log_loss(y, m.predict_proba(X)), LABELS, "loss"),
        (GaussianNB(), make_scorer(metrics.fbeta_score, beta=2), LABELS, "1 - fbeta"),
    ],
)
def test_errors_are_named_truly_and_equal_cross_val_score(estimator, scoring, y, error_name):
    problem = FeatureSelectionProblem(X, y, estimator, scoring=scoring)
    score = cross_val_score(estimator, X, y, cv=problem.folds, scoring=scoring).mean()
    assert problem.scorer.error_name == error_name
    assert problem([1] * 4)[0] == pytest.approx(error_name.startswith("1 - ") - score)


def test_the_response_method_is_the_first_that_the_estimator_has():
    either = make_scorer(metrics.roc_auc_score, response_method=("predict_proba", "predict"))
    assert scorer_of(GaussianNB(), either).response_method == "predict_proba"
    assert scorer_of(RidgeClassifier(), either).response_method == "predict"
    assert scorer_of(RidgeClassifier(), "roc_auc").response_method == "decision_function"
    assert scorer_of(GaussianNB(), make_scorer(metrics.fbeta_score, beta=2)).arguments == {
        "beta": 2
    }


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_neighbours_give_probabilities_on_the_fast_engine(scoring):
    y = np.array(["a", "b", "c"])[LABELS + (X[:, 1] > 1)]
    problem = FeatureSelectionProblem(X.round(), y, KNNClassifier(5), scoring=scoring)
    scores = cross_val_score(KNNClassifier(5), X.round(), y, cv=problem.folds, scoring=scoring)
    assert problem.fold_errors([[1] * 4])[0] == pytest.approx(problem.scorer.errors(scores))
    assert "_fitter" not in vars(problem._engine.general)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro", None])
@pytest.mark.parametrize("outlier", [-1, 7])
def test_a_predicted_label_that_is_not_in_y(scoring, outlier):
    model = RadiusNeighborsClassifier(radius=0.8, outlier_label=outlier)
    expected = 1 - cross_val_score(model, X, LABELS, cv=3, scoring=scoring).mean()
    assert FeatureSelectionProblem(X, LABELS, model, scoring=scoring)([1] * 4)[0] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("scoring", [negated_mse, through_the_model])
def test_a_function_of_tiny_losses_picks_as_the_named_scorer_does(scoring):
    y = 1e-7 * (X[:, 0] + 0.3 * X[:, 1] + 0.1 * np.random.default_rng(1).normal(size=90))
    options = {"max_evals": 60, "random_state": 0}
    picks = [
        ParetoFeatureSelector(Ridge(), scoring=each, **options).fit(X, y).picked_
        for each in (scoring, "neg_mean_squared_error")
    ]
    assert picks[0].columns == picks[1].columns
    assert picks[0].columns[:2] == (0, 1)
    assert picks[0].search_error == pytest.approx(picks[1].search_error, rel=1e-9, abs=0)


@pytest.mark.parametrize("fast_path", [True, False])
def test_a_scorer_gets_y_as_the_series_that_it_was(fast_path):
    y = pd.Series(AMOUNTS, index=np.arange(90) * 2)

    def late_rows(truth, predicted):
        return (truth - predicted).abs()[truth.index % 4 == 0].mean()

    for scoring in (
        make_scorer(late_rows, greater_is_better=False),
        lambda m, X, y: -late_rows(y, m.predict(X)),
    ):
        problem = FeatureSelectionProblem(X, y, Ridge(), scoring=scoring, fast_path=fast_path)
        expected = -cross_val_score(Ridge(), X, y, cv=problem.folds, scoring=scoring).mean()
        assert problem([1] * 4)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scoring", "task"),
    [
        *(
            (name, "regression")
            for name in ("r2", "neg_max_error", "explained_variance", "d2_absolute_error_score")
        ),
        *(
            (name, "regression")
            for name in ("neg_mean_poisson_deviance", "neg_median_absolute_error")
        ),
        (get_scorer("r2"), "regression"),
        (make_scorer(metrics.mean_absolute_error), "regression"),
        (make_scorer(metrics.mean_pinball_loss, alpha=0.9), "regression"),
        (make_scorer(lambda y, p: np.corrcoef(y, p)[0, 1]), "regression"),
        (negated_mse, "regression"),
        *(
            (name, "classification")
            for name in ("accuracy", "f1_macro", "roc_auc", "roc_auc_ovr", "neg_log_loss")
        ),
        (make_scorer(metrics.cohen_kappa_score, weights="quadratic"), "classification"),
        (make_scorer(lambda y, p: np.mean(y == p)), "auto"),
        (make_scorer(lambda y, p: np.sum(y * p)), "auto"),
        (lambda model, X, y: model.score(X, y), "auto"),
    ],
)
def test_the_task_that_a_scorer_is_made_for(scoring, task):
    assert task_of_scoring(scoring) == task


def test_a_metric_that_is_an_object():
    @dataclass
    class Miss:
        power: int
        __name__ = "miss"

        def __call__(self, y, predicted):
            return 1 + np.mean(np.abs(y - predicted) ** self.power)

    scoring = make_scorer(Miss(3), greater_is_better=False)
    problem = FeatureSelectionProblem(X, AMOUNTS, Ridge(), scoring=scoring)
    assert problem.uses_fast_path
    assert problem([1] * 4)[0] == pytest.approx(
        -cross_val_score(Ridge(), X, AMOUNTS, cv=3, scoring=scoring).mean()
    )


@pytest.mark.parametrize("dtype", [object, "Int64", "category"])
def test_labels_in_a_series_of_any_dtype(dtype):
    model, scoring = make_pipeline(PCA(), GaussianNB()), make_scorer(metrics.cohen_kappa_score)
    errors = [
        FeatureSelectionProblem(X, y, model, scoring=scoring)([1] * 4)
        for y in (LABELS, pd.Series(LABELS, dtype=dtype))
    ]
    assert errors[0] == errors[1]
