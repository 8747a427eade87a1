"""A model gets the same orders, and works on small subsets, however it is written."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import ensemble
from sklearn import linear_model as lm
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor

from deap_fs import (
    NSGA2,
    FeatureSelectionProblem,
    KNNRegressor,
    ParetoFeatureSelector,
    assess,
    study,
    tabular,
)
from deap_fs.selector._families import BAYES, LINEAR, NEIGHBOURS, OTHER, TREES, family_for

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 6)), columns=list("abcdef"))
AMOUNT = np.exp(0.3 * X["a"] - 0.2 * X["c"] + rng.normal(0, 0.05, 300)).to_numpy()
GRADE = np.array(["low", "mid", "top"])[stats.rankdata(AMOUNT).astype(int) * 3 // 301]
TREE = DecisionTreeRegressor(max_depth=4, random_state=0)
RISING_TREE = DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0, 0, 0])


class Own(BaseEstimator):
    """It shows nothing of its model: neither a parameter nor an attribute."""

    def __init__(self, make=lm.Ridge):
        self.make = make

    def fit(self, X, y):
        self._predict = self.make().fit(np.asarray(X), y).predict
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return self._predict(np.asarray(X))

    def score(self, X, y):
        return r2_score(y, self.predict(X))


def problem_of(model, table=X):
    is_classifier = model.__sklearn_tags__().estimator_type == "classifier"
    return FeatureSelectionProblem(table, GRADE if is_classifier else AMOUNT, model)


def tuned(model, **grid):
    return GridSearchCV(model, grid, cv=2)


def by_name(step):
    return make_column_transformer((step, ["a", "b", "c"]), remainder="passthrough")


FAMILIES = [
    (lm.LassoCV(cv=2), LINEAR),
    (lm.ElasticNet(0.01), LINEAR),
    (lm.Lasso(50), LINEAR),
    (GridSearchCV(lm.Ridge(), {"alpha": [1]}, verbose=2), LINEAR),
    (SVC(kernel="linear", verbose=True), LINEAR),
    (lm.RidgeClassifierCV(), LINEAR),
    (PLSRegression(4), LINEAR),
    (make_pipeline(PCA(4), lm.Ridge()), LINEAR),
    (tabular(TransformedTargetRegressor(lm.Ridge(), func=np.log, inverse_func=np.exp)), LINEAR),
    (CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2), LINEAR),
    (OneVsRestClassifier(lm.LogisticRegression()), LINEAR),
    (ensemble.BaggingClassifier(lm.RidgeClassifier()), LINEAR),
    (ensemble.AdaBoostRegressor(lm.Ridge(), n_estimators=1), LINEAR),
    (LinearDiscriminantAnalysis(priors=[0.2, 0.3, 0.5]), LINEAR),
    (tuned(make_pipeline(by_name(StandardScaler()), lm.Ridge()), ridge__alpha=[1]), LINEAR),
    (tabular(Own()), LINEAR),
    (Own(DecisionTreeRegressor), TREES),
    (tuned(TREE, max_depth=[2, 3]), TREES),
    (make_pipeline(PCA(), TREE), TREES),
    (make_pipeline(PCA(), Own(DecisionTreeRegressor)), TREES),
    (Own(lambda: DecisionTreeRegressor(min_samples_leaf=70)), TREES),
    (ensemble.VotingRegressor([("any", TREE), ("rising", RISING_TREE)]), TREES),
    (Own(lambda: ensemble.HistGradientBoostingRegressor(max_iter=5)), TREES),
    (Own(KNNRegressor), NEIGHBOURS),
    (KNeighborsRegressor(weights="distance"), NEIGHBOURS),
    (KNeighborsClassifier(150), NEIGHBOURS),
    (GaussianNB(), BAYES),
    (CalibratedClassifierCV(GaussianNB(), cv=2), BAYES),
    (QuadraticDiscriminantAnalysis(), OTHER),
    (SVC(), OTHER),
    (make_pipeline(PolynomialFeatures(), lm.Ridge()), OTHER),
    (make_pipeline(SplineTransformer(), lm.Ridge()), OTHER),
    (Own(lambda: 1 / 0), OTHER),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("model", "family"), FAMILIES)
def test_the_family_follows_the_behaviour_and_the_trial_leaves_no_trace(model, family, capfd):
    problem, before = problem_of(model), np.random.get_state()
    capfd.readouterr()
    assert family_for(problem) is family
    assert capfd.readouterr() == ("", "")
    np.testing.assert_equal(np.random.get_state(), before)
    assert problem.record.n_failures == problem.n_computed == 0


@pytest.mark.parametrize(("booster", "family"), [("gbtree", TREES), ("gblinear", LINEAR)])
def test_a_booster_may_be_linear(booster, family):
    model = pytest.importorskip("xgboost").XGBRegressor(booster=booster, n_estimators=5)
    assert family_for(problem_of(model)) is family


@pytest.mark.parametrize(
    ("model", "alpha"),
    [
        (lm.Ridge(1e-4), 1e-4),
        (tabular(lm.RidgeCV([30])), 30),
        (tuned(lm.Ridge(), alpha=[1e-3, 1e3]), 1e-3),
        (Own(lambda: lm.Ridge(0.2)), 0.2),
        (lm.LogisticRegression(C=0.1), 40),
        (PLSRegression(5), 0),
        (lm.Lasso(50), 0),
        (lm.RidgeClassifierCV([0.01, 1e4]), 0.01),
    ],
)
def test_the_penalty_is_that_of_the_fitted_model(model, alpha):
    assert problem_of(model).validation.behaviour.penalty == pytest.approx(alpha, rel=0.5, abs=1e-9)


def test_spellings_of_a_ridge_get_the_same_subsets_of_a_spectrum():
    spectra = np.random.default_rng(1).normal(size=(80, 14)).cumsum(axis=1).cumsum(axis=1)
    y = np.diff(spectra, 2)[:, 6] + np.random.default_rng(2).normal(0, 0.1, 80)
    for model in lm.Ridge(1e-4), lm.RidgeCV([1e-4]), Own(lambda: lm.Ridge(1e-4)):
        selector = ParetoFeatureSelector(model, max_features=4, random_state=0).fit(spectra, y)
        assert selector.get_support(indices=True).tolist() == [6, 7, 8]


def reduced(step):
    return Pipeline([("step", step), ("model", lm.Ridge())])


def searched(values):
    return RandomizedSearchCV(PLSRegression(), {"n_components": values}, n_iter=2, random_state=0)


CAPPED = [
    (PLSRegression(5), PLSRegression(2)),
    (reduced(PCA(5)), reduced(PCA(2))),
    (reduced(PCA(5, svd_solver="arpack")), reduced(PCA(1))),
    (reduced(SelectKBest(f_regression, k=5)), lm.Ridge()),
    (make_pipeline(PCA(1), PLSRegression(3)), make_pipeline(PCA(1), PLSRegression(1))),
    (
        make_pipeline(PolynomialFeatures(include_bias=False), PLSRegression(9)),
        make_pipeline(PolynomialFeatures(include_bias=False), lm.LinearRegression()),
    ),
    (
        make_pipeline(by_name(PCA(3)), lm.Ridge()),
        make_pipeline(make_column_transformer((PCA(2), ["a", "c"])), lm.Ridge()),
    ),
    (
        ensemble.BaggingRegressor(TREE, 3, max_features=5, random_state=0),
        ensemble.BaggingRegressor(TREE, 3, max_features=2, random_state=0),
    ),
    (tuned(PLSRegression(), n_components=range(3, 9)), PLSRegression(2)),
    (tuned(reduced(PCA()), step__n_components=[4, 5]), reduced(PCA(2))),
    (tuned(reduced("passthrough"), step=[PCA(4), PCA(5)]), reduced(PCA(2))),
    (tuned(reduced(None), step=[PCA()], step__n_components=[4]), reduced(PCA(2))),
    (searched(stats.randint(3, 9)), PLSRegression(2)),
    # These components are not bounded by the columns.
    (reduced(RBFSampler(n_components=30, random_state=0)),) * 2,
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("model", "by_hand"), CAPPED)
def test_a_count_is_capped_at_the_columns_that_its_step_gets(model, by_hand):
    problem = problem_of(model)
    before = repr(model), repr(problem.estimator)
    scores = cross_val_score(by_hand, X[["a", "c"]], AMOUNT, cv=list(problem.folds))
    assert problem([1, 0, 1, 0, 0, 0])[0] == pytest.approx(1 - scores.mean())
    assert (repr(model), repr(problem.estimator)) == before


def test_dummies_count_as_columns():
    raw = X[["a"]].assign(site=np.resize(list("pqrs"), 300))
    problem, by_hand = problem_of(tabular(PLSRegression(3)), raw), tabular(PLSRegression(3))
    scores = cross_val_score(by_hand, raw[["site"]], AMOUNT, cv=list(problem.folds))
    assert problem([0, 1])[0] == pytest.approx(1 - scores.mean())
    assert problem([1, 0])[0] < 0.5


@pytest.mark.parametrize(
    ("model", "by_hand"),
    [
        (reduced(TruncatedSVD(3)), lm.Ridge()),
        (LinearDiscriminantAnalysis(n_components=2), LinearDiscriminantAnalysis()),
    ],
)
def test_a_single_column_works(model, by_hand):
    mask = [1, 0, 0, 0, 0, 0]
    assert problem_of(model)(mask) == pytest.approx(problem_of(by_hand)(mask))


def test_the_cap_holds_wherever_a_subset_is_fitted():
    selector = ParetoFeatureSelector(tabular(PLSRegression(5)), max_features=2, random_state=0)
    selector.fit(X, AMOUNT)
    expected = lm.LinearRegression().fit(X[["a", "c"]], AMOUNT).predict(X[["a", "c"]])
    for portable in False, True:
        model = selector.final_model(X, AMOUNT, portable=portable)
        np.testing.assert_allclose(model.predict(X).ravel(), expected)
    assert "a" in repr(selector.alternatives(X, AMOUNT))
    report = assess(selector, X, AMOUNT, cv=2)
    assert report.score > 0.8
    assert np.isfinite(report.k_best_errors_by_size).all()


@pytest.mark.parametrize(
    "model",
    [
        PLSRegression(5),
        tabular(tuned(make_pipeline(PCA(5), lm.LinearRegression()), pca__whiten=[True])),
        Own(lm.LinearRegression),
    ],
)
def test_any_linear_model_has_coefficients(model):
    selector = ParetoFeatureSelector(clone(model), max_features=2, random_state=0).fit(X, AMOUNT)
    expected = lm.LinearRegression().fit(X[["a", "c"]], AMOUNT)
    found = [row.coefficient for row in selector.coefficients(X, AMOUNT)]
    assert found == pytest.approx([*expected.coef_, expected.intercept_])


def test_the_cap_holds_in_a_study():
    options = {"n_runs": 1, "max_evals": 20, "pop_size": 4, "seed": 0, "max_features": 2}
    capped, plain = (
        study({"search": NSGA2}, {"table": (X, AMOUNT)}, estimator=model, **options).to_frame()
        for model in (PLSRegression(5), lm.LinearRegression())
    )
    hypervolumes = [frame.filter(like="hypervolume") for frame in (capped, plain)]
    assert hypervolumes[0].size
    np.testing.assert_allclose(*hypervolumes)
