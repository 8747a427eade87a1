"""LogisticRegression and LinearSVC: the optimum itself, and stepping aside where it is not met."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, scale
from sklearn.svm import LinearSVC

from deap_fs import FeatureSelectionProblem, tabular
from deap_fs.engines._choice import fast_engine_for
from deap_fs.engines.linear import _newton_engine
from tests.engines.test_fast_models import assert_matches, behind, choices, some_masks, table
from tests.engines.test_graded_outputs import OWN, one_hot_table

pytestmark = pytest.mark.filterwarnings("ignore")

CANCER = datasets.load_breast_cancer(return_X_y=True)
EXACT = LogisticRegression(solver="newton-cholesky", tol=1e-12)
COMMON = choices(
    C=[0.01, 1.0, 20.0],
    fit_intercept=[True, True, False],
    class_weight=[None, "balanced", {"a": 3.0}],
    intercept_scaling=[1, 2.5],
)
MODELS = st.one_of(
    st.builds(
        LogisticRegression,
        **COMMON | choices(C=[0.01, 1.0, 20.0, np.inf], solver=["lbfgs", "newton-cg"]),
    ),
    st.builds(LogisticRegression, **COMMON, solver=st.just("liblinear")),
    st.builds(LinearSVC, **COMMON),
)


def converged(model):
    if getattr(model, "solver", "liblinear") == "liblinear":
        # Its dual solver goes on to full precision, where the primal one gives up early.
        return clone(model).set_params(dual=True, tol=1e-10, max_iter=10**6, random_state=0)
    return clone(model).set_params(solver="newton-cholesky", tol=1e-13)


@settings(max_examples=50)
@given(
    MODELS,
    st.sampled_from([StandardScaler(), MinMaxScaler((-1, 2)), StandardScaler(with_mean=False)]),
    st.sampled_from([2, 3, 5]),
    st.booleans(),
    st.integers(0, 99),
)
def test_decision_values_are_those_of_a_converged_solver(model, scaler, n_classes, weighted, seed):
    n_classes = 2 if getattr(model, "solver", None) == "liblinear" else n_classes
    X, y = table(model, n_rows=150, n_columns=5, n_classes=n_classes, seed=seed)
    X = scale(X) + 0.5
    weights = np.random.default_rng(seed).integers(0, 4, 150) / 2 if weighted else None
    train, test, columns = np.arange(110), np.arange(110, 150), np.array([0, 1, 3, 4])
    options = {"cv": [(train, test)], "sample_weight": weights}
    problem = FeatureSelectionProblem(X, y, make_pipeline(scaler, model), **options)
    X = clone(scaler).fit(X[train]).transform(X)[:, columns]
    fitted = converged(model).fit(X[train], y[train], weights[train] if weighted else None)
    found = problem._engine.decisions([columns])[0].T.squeeze()
    assert found == pytest.approx(fitted.decision_function(X[test]), abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc_ovr", "neg_log_loss", OWN], ids=str)
def test_every_output(n_classes, scoring):
    X, y = table(EXACT, n_classes=n_classes)
    assert_matches(X, y, behind(EXACT, True), some_masks(8, 2), scoring=scoring, tolerance=1e-6)


@pytest.mark.parametrize("model", [EXACT, LinearSVC(tol=1e-10)], ids=repr)
@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("scoring", [None, OWN], ids=str)
def test_a_class_missing_from_a_training_fold(model, n_classes, scoring):
    X, y = table(model, n_classes=n_classes)
    X, y, options = scale(X)[y.argsort()], np.sort(y), {"cv": KFold(3), "scoring": scoring}
    assert_matches(X, y, model, some_masks(8, 1), tolerance=1e-6, **options)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, "packed", np.float32])
def test_one_hot_blocks_in_any_container(form, monkeypatch):
    if form == "packed":
        monkeypatch.setattr("deap_fs.engines._scaling.WORKING_VALUES", 0)
        form = sparse.csc_array
    X, y = one_hot_table()
    masks = [[1] * 49, [0] * 2 + [1] * 4 + [0] * 43]
    model = clone(EXACT).set_params(tol=1e-6 if form is np.float32 else 1e-12)
    for scoring in "roc_auc", "neg_log_loss":
        assert_matches(form(X), y > 0, model, masks, scoring=scoring, tolerance=1e-5)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=repr)
def test_default_settings_come_within_a_thousandth(model):
    masks = [*some_masks(30), [1] * 30]
    assert_matches(*CANCER, behind(model, True), masks, scoring="roc_auc", tolerance=1e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_score_depends_on_neither_batch_nor_threads(n_classes, monkeypatch):
    monkeypatch.setattr(_newton_engine, "threads_for", lambda seconds, n_jobs: n_jobs)
    X, y = table(EXACT, n_rows=200, n_columns=20, n_classes=n_classes)
    masks, model = some_masks(20, 11), behind(LogisticRegression(), True)
    for scoring in "neg_log_loss", OWN:
        one, three = (
            FeatureSelectionProblem(X, y, model, scoring=scoring, n_jobs=n) for n in (1, 3)
        )
        alone = [one.fold_errors([mask])[0].tolist() for mask in masks]
        assert one.fold_errors(masks).tolist() == three.fold_errors(masks).tolist() == alone


@pytest.mark.parametrize("rare", [[500], [3, 500, 900, 1300]])
def test_many_sorted_rows_with_a_column_that_the_first_hessian_barely_sees(rare):
    X, y = table(EXACT, n_rows=9000, n_columns=3, n_classes=2)
    X, y = scale(X)[y.argsort()], np.sort(y)
    X[:, 2] = np.isin(np.arange(9000), rare)
    train, test = np.flatnonzero(np.arange(9000) % 7), np.arange(9000)
    engine = FeatureSelectionProblem(X, y, EXACT, cv=[(train, test)])._engine
    expected = clone(EXACT).fit(X[train], y[train]).decision_function(X)
    assert np.abs(engine.decisions([np.arange(3)])[0, 0] - expected).max() < 1e-6


@pytest.mark.parametrize(("n_classes", "n_columns"), [(2, 450), (10, 100), (60, 17)])
def test_hundreds_of_coefficients_reach_the_optimum(n_classes, n_columns):
    X, y = datasets.make_classification(
        1200, n_columns, n_informative=10, n_classes=n_classes, random_state=0
    )
    train, test = np.arange(1000), np.arange(1000, 1200)
    engine = FeatureSelectionProblem(X, y, EXACT, cv=[(train, test)])._engine
    subsets = [np.arange(3), np.arange(n_columns)]
    assert all(engine.cover(subsets))
    for columns, found in zip(subsets, engine.decisions(subsets)):
        fitted = clone(EXACT).fit(X[train][:, columns], y[train])
        expected = fitted.decision_function(X[test][:, columns])
        assert found.T.squeeze() == pytest.approx(expected, abs=1e-6)


def test_equal_rows_get_equal_decision_values():
    X, y = table(EXACT, n_rows=301, n_columns=13)
    problem = FeatureSelectionProblem(X[np.arange(301) % 7], y, behind(EXACT, True), cv=KFold(2))
    decisions = problem._engine.decisions([np.arange(13)])[0, :, :151]
    assert np.unique(decisions, axis=1).shape == (3, 7)


def with_l1():
    is_new = LogisticRegression().get_params().get("penalty") != "l2"
    return LogisticRegression(
        solver="liblinear", **{"l1_ratio": 1} if is_new else {"penalty": "l1"}
    )


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearSVC(dual=True),
        behind(LogisticRegression(max_iter=3), True),
        behind(LogisticRegression(tol=0.1), True),
        behind(LinearSVC(loss="hinge"), True),
        behind(LinearSVC(penalty="l1"), True),
        behind(LinearSVC(multi_class="crammer_singer"), True),
        behind(with_l1(), True),
        behind(LogisticRegression(class_weight={0: 0, 1: 1}), True),
    ],
    ids=repr,
)
def test_settings_that_stop_far_off_or_aim_elsewhere_take_the_general_engine(model):
    assert not FeatureSelectionProblem(*CANCER, model).uses_fast_path


@pytest.mark.parametrize(
    ("model", "spoil"),
    [
        (LogisticRegression(C=np.inf), lambda x, y: y + x / 9),
        (LogisticRegression(C=1e7), lambda x, y: y + x / 9),
        (LogisticRegression(C=np.inf), lambda x, y: (y & (x > 1)) * 1.0),
        (LogisticRegression(C=np.inf), lambda x, y: x * 1e-5),
        (LogisticRegression(), lambda x, y: x * 1e5),
        (LogisticRegression(), lambda x, y: x + 1e4),
        (LinearSVC(), lambda x, y: x * 1e6),
        (LinearSVC(dual=True, random_state=0), lambda x, y: x * 30),
        (LogisticRegression(solver="saga", random_state=0), lambda x, y: x * 100),
    ],
)
def test_a_subset_with_a_hard_column_is_fitted_though_the_check_passed(model, spoil):
    X, y = table(model, n_rows=300, n_classes=2)
    X, y = scale(X), y == "b"
    X[:, 2] = spoil(X[:, 2], y)
    validation = FeatureSelectionProblem(X, y, model, scoring="roc_auc")._validation
    easy, hard = np.array([0, 1, 3]), np.arange(4)
    engine = fast_engine_for(validation, 1, [easy])
    validation.passed_checks.clear()
    assert np.isnan(engine.batch_scores([easy, hard])).tolist() == [[False] * 3, [True] * 3]
    assert list(engine.fold_scores([hard])) == list(engine.general.fold_scores([hard]))
    assert fast_engine_for(validation, 1, [hard]) is None


def test_the_check_compares_with_the_estimator(monkeypatch):
    model = behind(LogisticRegression(), True)
    assert FeatureSelectionProblem(*CANCER, model).uses_fast_path
    monkeypatch.setattr("deap_fs.engines.linear._objectives.inverse_penalty", lambda model: 0.1)
    assert not FeatureSelectionProblem(*CANCER, model).uses_fast_path


def test_the_check_leaves_the_global_generator_alone():
    before = np.random.get_state()[1:3]
    assert FeatureSelectionProblem(*CANCER, behind(LinearSVC(), True)).uses_fast_path
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_a_subset_too_wide_for_a_hessian_is_fitted(monkeypatch):
    monkeypatch.setattr(_newton_engine, "_MAX_COLUMNS", 10)
    assert_matches(*CANCER, behind(LogisticRegression(), True), [[1] * 30], fits=True)


@pytest.mark.parametrize("is_raw", [False, True])
def test_a_tall_table_is_tried_on_a_sample_and_scored_on_all_rows(is_raw, monkeypatch):
    monkeypatch.setattr("deap_fs.data._folds._TRIAL_ROWS", 300)
    rng, sizes, fit = np.random.default_rng(0), [], LogisticRegression.fit
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "c"])
    y = np.where(np.arange(3000) % 500, X.a + rng.normal(size=3000) > 0, 2)  # Class 2 is rare.
    if is_raw:  # The sample is likely to miss the rare label.
        X["c"] = np.where(np.arange(3000) % 700 == 1, "rare", np.where(X.c > 0, "up", "down"))

    def counted(self, X, y, sample_weight=None):
        sizes.append(len(y))
        assert len(set(y)) == 3
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(LogisticRegression, "fit", counted)
    assert FeatureSelectionProblem(X, y, tabular(EXACT)).uses_fast_path
    assert 200 < max(sizes) < 400
    masks = np.array([[True, False, True], [True] * 3])
    assert_matches(X, y, tabular(EXACT), masks, scoring="neg_log_loss", tolerance=1e-6)
    assert not FeatureSelectionProblem(X, y, tabular(LogisticRegression(tol=0.5))).uses_fast_path
