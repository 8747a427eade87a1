"""KNNClassifier and KNNRegressor, against scikit-learn's checks and exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from deap_fs import FeatureSelectionProblem, KNNClassifier, KNNRegressor, ParetoFeatureSelector
from deap_fs.engines.neighbours import _estimators


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [KNNClassifier(), KNNRegressor()], ids=repr)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 40


def test_without_ties_they_are_scikit_learns_neighbours():
    rng = np.random.default_rng(0)
    X, new, y = rng.normal(size=(90, 6)), rng.normal(size=(40, 6)), rng.integers(4, size=90)
    ours, theirs = (model(4).fit(X, y) for model in (KNNClassifier, KNeighborsClassifier))
    assert np.array_equal(ours.predict(new), theirs.predict(new))
    assert np.array_equal(ours.predict_proba(new), theirs.predict_proba(new))
    ours, theirs = (model(4).fit(X, y) for model in (KNNRegressor, KNeighborsRegressor))
    assert ours.predict(new) == pytest.approx(theirs.predict(new))


def exact_shares(X, y, query, k):
    distances = ((X - query) ** 2).sum(axis=1)
    cut = np.sort(distances)[k - 1]
    near, tied = y[distances < cut], y[distances == cut]
    share = Fraction(k - len(near), len(tied))
    return [float((int((near == c).sum()) + share * int((tied == c).sum())) / k) for c in range(3)]


@given(
    st.integers(0, 10**6),
    st.integers(1, 6),
    st.sampled_from([1.0, 0.1, 1 / 3, 1e-310, 1e300]),
    st.sampled_from([np.asarray, sparse.csr_matrix]),
)
def test_ties_are_those_of_exact_arithmetic_in_any_unit(seed, k, unit, container):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(4, size=(60, 3)), np.arange(50) % 3
    expected = np.array([exact_shares(X[:50], y, query, k) for query in X[50:]])
    train, new = container(X[:50] * unit), container(X[50:] * unit)
    assert KNNClassifier(k).fit(train, y).predict_proba(new) == pytest.approx(expected)
    assert KNNRegressor(k).fit(train, y).predict(new) == pytest.approx(expected @ [0, 1, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaling_does_not_break_ties(dtype):
    rng = np.random.default_rng(1)
    X, y = rng.integers(5, size=(80, 1)), np.arange(70) % 3
    model = make_pipeline(StandardScaler(), KNNClassifier(20)).fit(X[:70].astype(dtype), y)
    expected = np.array([exact_shares(X[:70], y, query, 20) for query in X[70:]])
    assert model.predict_proba(X[70:].astype(dtype)) == pytest.approx(expected)


def test_a_sparse_matrix_too_large_to_unpack_gives_the_same_votes(monkeypatch):
    rng = np.random.default_rng(2)
    X, y = sparse.csr_array(rng.random((150, 300)) < 0.01).astype(float), np.arange(100) % 3
    model = KNNClassifier().fit(X[:100], y)
    expected = model.predict_proba(X[100:].toarray())
    monkeypatch.setattr(_estimators, "WORKING_VALUES", 1000)
    assert np.array_equal(model.predict_proba(X[100:]), expected)


def test_the_model_keeps_a_copy_and_says_when_rows_are_too_few():
    X = np.arange(4.0)[:, None]
    model = KNNRegressor(1).fit(X, [0, 1, 2, 3])
    X[:] = 0
    assert model.predict([[3]]) == [3]
    with pytest.raises(ValueError, match="n_neighbors=5 is above the 4 sample"):
        KNNRegressor(5).fit(X, [0, 1, 2, 3]).predict(X)
    with pytest.raises(ValueError, match="n_neighbors must be an integer"):
        KNNClassifier(0).fit(X, [0, 1, 0, 1])


def test_the_default_problem_is_the_pipeline_on_every_column_of_decimals():
    X, y = load_wine(return_X_y=True)
    problem, model = FeatureSelectionProblem(X, y), make_pipeline(StandardScaler(), KNNClassifier())
    expected = [1 - cross_val_score(model, X[:, [c]], y, cv=3).mean() for c in range(13)]
    assert problem.fold_errors(np.eye(13)).mean(axis=1) == pytest.approx(expected)
    assert "_fitter" not in vars(problem._engine.general)


def sorted_bits():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 10))
    y = X[:, 0] ^ (rng.random(400) < 0.15)
    return X[y.argsort(kind="stable")], np.sort(y)


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(3)], ids=repr)
def test_the_search_and_the_users_pipeline_judge_one_model_on_sorted_discrete_rows(estimator):
    X, y = sorted_bits()
    folds = FeatureSelectionProblem(X, y).folds
    selector = ParetoFeatureSelector(estimator, cv=list(folds), scoring="accuracy", max_evals=60)
    pick = selector.set_params(random_state=0).fit(X, y).picked_
    model = estimator or make_pipeline(StandardScaler(), KNNClassifier())
    assert pick.search_error == pytest.approx(
        1 - cross_val_score(model, X[:, pick.columns], y, cv=folds).mean()
    )
    assert estimator or (pick.columns == (0,) and pick.search_error < 0.2)


def test_a_tie_that_cannot_change_the_vote_needs_no_fit():
    # Each query has two copies of its own class, and rows of both classes tie for third place.
    X, y = np.tile(np.arange(12.0), 3)[:, None], np.tile(np.arange(12) // 2 % 2, 3)
    folds = [(np.arange(24), np.arange(24, 36))]
    problem = FeatureSelectionProblem(X, y, KNeighborsClassifier(3), cv=folds)
    assert problem([1]) == (0, 1)
    assert "_fitter" not in vars(problem._engine.general)
