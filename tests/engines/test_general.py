"""The path that fits the estimator, in one process."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_info, threadpool_limits

from deap_fs import NSGA2, FeatureSelectionProblem

X, y = datasets.load_wine(return_X_y=True)
MASKS = np.random.default_rng(0).random((3, 13)) < 0.5


def assert_matches(X, y, estimator, masks=MASKS, scoring=None):
    problem = FeatureSelectionProblem(X, y, estimator, scoring=scoring)
    assert not problem.uses_fast_path
    for mask, errors in zip(masks, problem.fold_errors(masks)):
        part = X.loc[:, mask] if hasattr(X, "loc") else X[:, mask]
        scores = cross_val_score(estimator, part, y, cv=problem.folds, scoring=scoring)
        assert errors == pytest.approx(problem.scorer.errors(scores), abs=1e-9)


class Scripted(ClassifierMixin, BaseEstimator):
    """Predicts one class, and calls a function with the columns that it is fitted to."""

    def __init__(self, on_fit=None):
        self.on_fit = on_fit

    def fit(self, X, y):
        self.on_fit(X)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[[0] * len(X)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        (LogisticRegression(max_iter=10), None),
        (make_pipeline(StandardScaler(), QuadraticDiscriminantAnalysis()), "neg_log_loss"),
        (make_pipeline(MinMaxScaler(clip=True), SVC()), "f1_macro"),
        (DecisionTreeClassifier(random_state=np.random.RandomState(0), max_features=1), None),
        (DecisionTreeRegressor(random_state=0), "neg_mean_absolute_error"),
        (make_pipeline(StandardScaler(), PoissonRegressor()), None),
        (Lasso(0.1), lambda model, X, y: -np.abs(model.coef_).sum() + X[0, 0]),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, np.float32])
def test_equals_cross_val_score(estimator, scoring, form):
    if form is pd.DataFrame and callable(scoring):
        scoring = lambda model, X, y: X.iloc[0, 0]  # noqa: E731
    assert_matches(form(X), y, estimator, scoring=scoring)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_log_loss"])
@pytest.mark.parametrize("form", [np.asarray, np.float32])
def test_a_lone_scorer_of_graded_outputs(scoring, form):
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    # Before it is fitted, the search has a decision function. Afterwards it has none.
    search = GridSearchCV(Pipeline([("model", LogisticRegression())]), {"model": [tree]}, cv=2)
    for estimator in tree, search, LogisticRegression(max_iter=10):
        problem = FeatureSelectionProblem(
            form(X), y % 2, estimator, scoring=scoring, fast_path=False
        )
        scores = cross_val_score(
            estimator, form(X)[:, MASKS[0]], y % 2, cv=problem.folds, scoring=scoring
        )
        expected = pytest.approx(problem.scorer.errors(scores), abs=1e-13)
        assert problem.fold_errors(MASKS[:1])[0] == expected


def test_text_labels_sparse_input_and_gaps():
    tree = DecisionTreeClassifier(random_state=0)
    assert_matches(X, np.array(["red", "white", "rosé"])[y], tree)
    assert_matches(sparse.coo_matrix(X).tocsr(), y, tree)
    assert_matches(np.where(X % 1 > 0.9, np.nan, X), y, tree)


def test_frames_keep_their_names_and_dtypes():
    frame = pd.DataFrame({"proline": X[:, 12], "kind": pd.Categorical(y % 2), "n": y // 2})
    encode = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")),
        (StandardScaler(), make_column_selector("proline")),
    )
    assert_matches(frame, y, make_pipeline(encode, SVC()), np.array([[1, 1, 1], [0, 1, 0]]) > 0)


def test_weights_reach_the_fit_and_the_score():
    weights, tree = np.arange(len(y)) % 4 * 1.0, DecisionTreeClassifier(max_depth=2, random_state=0)
    for estimator in tree, make_pipeline(StandardScaler(), MinMaxScaler(), tree):
        problem = FeatureSelectionProblem(X, y, estimator, sample_weight=weights)
        for (train, test), error in zip(problem.folds, problem.fold_errors([[1] * 13] * 2)[1]):
            tree.fit(X[train], y[train], weights[train])
            assert error == pytest.approx(1 - tree.score(X[test], y[test], weights[test]))


def test_a_failing_subset_comes_back_as_its_exception():
    problem = FeatureSelectionProblem(X, y, Scripted(lambda X: X[:, 1]))
    lone, pair = problem._engine.fold_scores([np.array([0]), np.array([0, 1])])
    assert isinstance(lone, IndexError)
    assert len(pair) == 3


def test_a_scorer_that_raises_on_some_predictions_fails_only_those_subsets():
    line = np.linspace(0, 1, 30)
    table, options = np.c_[line, line % 0.1], {"scoring": "neg_mean_poisson_deviance"}
    problem = FeatureSelectionProblem(table, np.exp(9 * line), Ridge(1e-3), **options)
    assert problem.uses_fast_path
    with pytest.warns(FitFailedWarning, match="strictly positive"):
        negative, flat = problem.evaluate_batch([[1, 0], [0, 1]])
    assert negative[0] == np.inf > flat[0]


def test_an_interrupt_keeps_what_was_computed():
    def interrupt(X):
        if X.shape[1] == 3:
            raise KeyboardInterrupt

    problem = FeatureSelectionProblem(X, y, Scripted(interrupt))
    with pytest.raises(KeyboardInterrupt):
        problem.evaluate_batch(np.tri(13, dtype=bool))
    assert problem.n_computed == 2


def caught_in_a_run(problem):
    with warnings.catch_warnings(record=True, action="always") as caught:
        NSGA2(problem, pop_size=6, max_evals=18, seed=0).run()
    return caught


def test_each_kind_of_warning_comes_once_in_each_run():
    def complain(X):
        warnings.warn(f"Only {X.shape[1]} columns", stacklevel=2)
        warnings.warn("Another matter", stacklevel=2)

    problem = FeatureSelectionProblem(X, y, Scripted(complain))
    for _ in range(2):
        problem.cache.clear()
        assert [str(w.message).split()[0] for w in caught_in_a_run(problem)] == ["Only", "Another"]


def test_a_scorers_warning_comes_once_from_a_fast_path():
    def metric(y, predicted):
        warnings.warn("An odd fold", stacklevel=2)
        return accuracy_score(y, predicted)

    assert len(caught_in_a_run(FeatureSelectionProblem(X, y, scoring=make_scorer(metric)))) == 1


@pytest.mark.parametrize("estimator", [None, SVC()], ids=repr)
def test_a_class_with_one_row_gives_one_warning_in_all(estimator):
    with warnings.catch_warnings(record=True, action="always") as caught:
        problem = FeatureSelectionProblem(X, [7, *y[1:]], estimator, scoring="balanced_accuracy")
    assert len(caught + caught_in_a_run(problem)) == 1


def test_the_users_filters_apply():
    problem = FeatureSelectionProblem(X, y, LogisticRegression(max_iter=1))
    with warnings.catch_warnings(action="error"):
        with pytest.raises(ConvergenceWarning):
            problem(MASKS[0])
        warnings.filterwarnings("ignore", module="sklearn")
        with problem.running():
            assert problem(MASKS[1])[0] < 1


def test_libraries_get_one_thread_on_a_small_table_and_then_their_own_back():
    seen = set()
    estimator = Scripted(lambda X: seen.update(pool["num_threads"] for pool in threadpool_info()))
    with threadpool_limits(2):
        before = threadpool_info()
        FeatureSelectionProblem(X, y, estimator)(MASKS[0])
        assert threadpool_info() == before
    assert seen == {1}
