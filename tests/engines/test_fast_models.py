"""Every fast path against scikit-learn's own cross-validation."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import config_context, datasets
from sklearn import model_selection as splitters
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import check_scoring, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from deap_fs import FeatureSelectionProblem
from deap_fs.engines import _bayes as bayes
from deap_fs.engines.linear import _engine as linear

pytestmark = pytest.mark.filterwarnings("ignore")

MODELS = [LinearRegression(), Ridge(), RidgeClassifier(), GaussianNB()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
each_linear_model = pytest.mark.parametrize("model", MODELS[:3], ids=repr)
each_scaling = pytest.mark.parametrize("scaled", [False, True], ids=["bare", "scaled"])


def table(model, n_rows=60, n_columns=8, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] - X[:, 1] + X[:, 2] + rng.normal(size=n_rows)
    if is_classifier(model):
        y = np.array(list("abcdef"))[y.argsort().argsort() * n_classes // n_rows]
    return X * rng.uniform(0.1, 10, n_columns) + rng.normal(size=n_columns), y


def some_masks(n_columns, count=3, share=0.5):
    masks = np.random.default_rng(1).random((count, n_columns)) < share
    masks[:, 0] = True
    return masks


def behind(model, scaled):
    return make_pipeline(StandardScaler(), model) if scaled else model


def expected_scores(X, y, estimator, folds, scoring, weights):
    if weights is None:
        return splitters.cross_val_score(
            estimator, X, y, cv=folds, scoring=scoring, error_score="raise"
        )
    keyword = "sample_weight"
    if hasattr(estimator, "steps"):
        keyword = f"{estimator.steps[-1][0]}__{keyword}"
    scorer, scores = check_scoring(estimator, scoring), []
    for train, test in folds:
        options = {} if "KNeighbors" in repr(estimator) else {keyword: weights[train]}
        model = clone(estimator).fit(X[train], y[train], **options)
        scores.append(scorer(model, X[test], y[test], sample_weight=weights[test]))
    return np.array(scores)


def assert_matches(X, y, estimator, masks, fast=True, fits=False, tolerance=1e-8, **options):
    """Compare fold by fold. Unless ``fits``, no subset may be handed to the estimator itself."""
    problem = FeatureSelectionProblem(X, y, estimator, **options)
    assert problem.uses_fast_path == fast
    found = problem.fold_errors(masks)
    assert fits or not fast or "_fitter" not in vars(problem._engine.general)
    scoring, weights = options.get("scoring"), options.get("sample_weight")
    for mask, errors in zip(masks, found):
        part = X.loc[:, mask] if hasattr(X, "loc") else X[:, np.array(mask, dtype=bool)]
        scores = expected_scores(part, y, estimator, problem.folds, scoring, weights)
        assert errors == pytest.approx(problem.scorer.errors(scores), rel=tolerance, abs=tolerance)


def choices(**values):
    return {name: st.sampled_from(options) for name, options in values.items()}


RIDGE = choices(
    alpha=[0, 1e-3, 1, 50.0, np.array([2.0])],
    fit_intercept=[True, True, False],
    solver=["auto", "auto", "auto", "cholesky", "svd", "lsqr"],
    copy_X=[True, False],
    tol=[1e-4, 0.1],
)
ESTIMATORS = st.one_of(
    st.builds(LinearRegression, **choices(fit_intercept=[True, False], positive=[False, True])),
    st.builds(Ridge, **RIDGE),
    st.builds(
        RidgeClassifier,
        **RIDGE | choices(alpha=[0.1, 30], class_weight=[None, "balanced", {"a": 3.0}]),
    ),
    st.builds(GaussianNB, **choices(var_smoothing=[0, 1e-9, 0.3], priors=[None, [0.5, 0.3, 0.2]])),
    st.builds(
        KNeighborsRegressor,
        **choices(n_neighbors=[1, 4], weights=["uniform", "distance"], p=[2, 2, 1]),
    ),
)
SCALERS = [None, StandardScaler(), StandardScaler(with_mean=False)]
SCALERS += [StandardScaler(with_std=False), MinMaxScaler((-1, 2))]


@settings(max_examples=70)
@given(ESTIMATORS, st.sampled_from(SCALERS), st.booleans(), st.booleans(), st.integers(0, 99))
def test_any_parameters_give_scikit_learns_scores(model, scaler, weighted, other_scorer, seed):
    X, y = table(model, seed=seed)
    drawn = model.get_params()
    implemented = not (
        drawn.get("positive")
        or drawn.get("solver") == "lsqr"
        or np.ndim(drawn.get("alpha"))
        or (drawn.get("fit_intercept") is False and scaler is not None)
        or drawn.get("p") == 1
    )
    scoring = "f1_macro" if is_classifier(model) else "neg_mean_absolute_error"
    assert_matches(
        X,
        y,
        model if scaler is None else make_pipeline(scaler, model),
        some_masks(8, count=1),
        fast=implemented,
        scoring=scoring if other_scorer else None,
        sample_weight=np.random.default_rng(seed).integers(0, 4, 60) / 2 if weighted else None,
    )


@each_model
@each_scaling
def test_breast_cancer_whose_columns_differ_hugely_in_scale(model, scaled):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    masks = [*some_masks(30), np.ones(30, dtype=bool)]
    assert_matches(X, y, behind(model, scaled), masks, cv=splitters.KFold(3))


@each_model
@each_scaling
def test_columns_near_a_billion(model, scaled):
    X, y = table(model)
    assert_matches(X + 1e9, y, behind(model, scaled), some_masks(8), tolerance=1e-5)


@each_model
@each_scaling
def test_collinear_and_constant_columns(model, scaled):
    X, y = table(model)
    X[:, 3], X[:, 4] = X[:, 0], X[:, 1] - 2 * X[:, 2]
    X[:, 5:] = np.eye(3)[np.arange(60) % 3]
    X = np.c_[X, np.full(60, 0.1), np.arange(60) == 0]  # the last is constant in one fold
    assert_matches(X, y, behind(model, scaled), [*some_masks(10), np.ones(10, dtype=bool)])


def test_a_slight_ridge_on_collinear_columns():
    X, y = table(Ridge())
    X[:, 3] = X[:, 0]
    assert_matches(X, y, Ridge(1e-6), [[1] * 8], tolerance=1e-6)
    assert_matches(X, y, Ridge(0, solver="svd"), [[1] * 8], fits=True)


@each_model
@each_scaling
def test_more_columns_than_rows(model, scaled):
    X, y = table(model, n_rows=30, n_columns=400)
    masks = [*some_masks(400, 2), *some_masks(400, 3, 0.02), *some_masks(400, 2, 0.045)]
    assert_matches(X, y, behind(model, scaled), masks, tolerance=1e-7)


@pytest.mark.parametrize(
    "model",
    [Ridge(), Ridge(0.01, fit_intercept=False), RidgeClassifier(class_weight="balanced")],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "cv",
    [
        splitters.KFold(5, shuffle=True, random_state=0),
        splitters.TimeSeriesSplit(3),
        [(np.arange(40) % 25, np.arange(25, 36)), (np.arange(11, 36), np.arange(11))],
    ],
    ids=["shuffled", "time series", "bootstrap"],
)
def test_a_ridge_over_pairs_of_rows(model, weighted, cv):
    X, y = table(model, n_rows=36, n_columns=200)
    weights = np.arange(36) % 5 / 2 if weighted else None
    masks = [*some_masks(200, 2), np.arange(200) < 20, np.arange(200) < 3, *some_masks(200, 1, 0.9)]
    assert_matches(X, y, model, masks, cv=cv, sample_weight=weights)


@pytest.mark.parametrize("shape", [(30, 200), (1800, 8)], ids=["wide", "tall"])
@each_scaling
def test_a_far_row_costs_no_digits_in_the_fold_that_tests_it(shape, scaled):
    X, y = table(Ridge(), *shape)
    X[-1, :4] = 1e9
    # The row would drown the others in the fold's error, so the scorer leaves it out.
    scoring = make_scorer(lambda y, predicted: -np.mean((y - predicted)[:-1] ** 2))
    model, cv = behind(Ridge(), scaled), splitters.KFold(3)
    problem = FeatureSelectionProblem(X, y, model, cv=cv, scoring=scoring)
    found = problem._engine.batch_scores([np.arange(shape[1])])[0, 2]
    expected = splitters.cross_val_score(model, X, y, cv=cv, scoring=scoring)[2]
    assert found == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("model", [*MODELS[:3], LinearDiscriminantAnalysis()], ids=repr)
@each_scaling
def test_folds_that_share_one_pass_over_many_rows(model, scaled):
    X, y = table(model, n_rows=2000)
    X[:, 3] += np.arange(2000) / 10  # Each fold has its own mean.
    X[:, 4] += 1e6
    X[:, 5] = 0.1 * (np.arange(2000) < 100)  # It is constant in one fold.
    masks, estimator = [[1] * 8, [1, 1, 1, 1] + [0] * 4], behind(model, scaled)
    for cv in splitters.KFold(4), splitters.ShuffleSplit(2, test_size=0.5, random_state=0):
        assert_matches(X, y, estimator, masks, cv=cv)


@each_linear_model
def test_many_rows_are_read_in_blocks(model):
    X, y = table(model, n_rows=6000, n_columns=40, n_classes=2)
    X[:, 3] = X[:, 0]
    assert_matches(X, y, model, [[1] * 40, [1, 1, 1] + [0] * 37], cv=2)


def test_nearly_repeated_rows_of_wide_data():
    X, y = table(Ridge(), n_rows=30, n_columns=100)
    X[1::2] = X[::2] + 1e-3 * np.random.default_rng(0).normal(size=(15, 100))
    assert_matches(X, y, LinearRegression(), [[1] * 100], tolerance=1e-6)


def test_the_rank_is_cut_where_linear_regression_cuts_it():
    X, y = table(Ridge())
    X[:, 0] *= 1e-8
    for tol in 0, 1e-6, 0.05:
        model = LinearRegression()
        model.tol = tol  # not a parameter in every release
        assert_matches(X, y, model, [[1] * 8], tolerance=1e-6)


def test_float32_columns_of_doubtful_rank_are_left_to_the_estimator():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = X.astype(np.float32)
    assert_matches(X, y, LinearRegression(), [[1] * 30], fits=True, tolerance=1e-4)
    assert_matches(X, y, LinearRegression(), [[1] * 3 + [0] * 27], tolerance=1e-4)


def test_a_perfect_fit_keeps_its_tiny_error():
    X, _ = table(Ridge())
    y = X[:, 0] + 1e-9 * np.random.default_rng(0).normal(size=60)
    problem = FeatureSelectionProblem(X, y, LinearRegression(), scoring="neg_mean_squared_error")
    assert 0.5e-18 < problem([1] * 8)[0] < 2e-18


@pytest.mark.parametrize("model", [*MODELS[2:], RidgeClassifier(class_weight="balanced")], ids=repr)
@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_missing_from_a_training_fold(model, n_classes):
    X, y = table(model, n_classes=n_classes)
    order = y.argsort()
    assert_matches(X[order], y[order], model, some_masks(8), cv=splitters.KFold(3))


@pytest.mark.parametrize("model", MODELS[2:], ids=repr)
def test_tied_classes_are_decided_by_the_estimator(model):
    X = np.array([[0.1, 0], [0.7, 0], [0.1, 1], [0.7, 1]] * 6)
    assert_matches(X, np.array([0, 0, 1, 1] * 6), model, [[1, 0]], fits=True)


@each_model
@pytest.mark.parametrize(
    "cv",
    [
        splitters.LeaveOneOut(),
        splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        splitters.TimeSeriesSplit(2),
        [(np.arange(30) % 17, np.arange(15, 24))],
    ],
    ids=["leave one out", "repeated", "time series", "bootstrap"],
)
def test_other_splits(model, cv):
    scoring = None if is_classifier(model) else "neg_root_mean_squared_error"
    X, y = table(model, n_rows=24, n_columns=3)
    assert_matches(X, y, behind(model, True), [[1, 1, 0]], cv=cv, scoring=scoring)


def test_leave_one_out_on_wide_data_keeps_no_matrix_of_all_columns():
    X, y = table(Ridge(), n_rows=100, n_columns=1000)
    options = {"cv": splitters.LeaveOneOut(), "scoring": "neg_mean_squared_error"}
    masks = some_masks(1000, 20, 0.01)
    FeatureSelectionProblem(X[:9], y[:9], Ridge(), **options)(np.arange(1000) < 2)  # compiles
    tracemalloc.start()
    FeatureSelectionProblem(X, y, Ridge(), **options).evaluate_batch(masks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # a matrix of all columns for each fold would take 800 MB


def test_what_outgrows_the_working_memory_is_fitted(monkeypatch):
    monkeypatch.setattr(linear, "WORKING_VALUES", 60)
    monkeypatch.setattr(bayes, "WORKING_VALUES", 60)
    assert_matches(*table(Ridge()), Ridge(), [[1] * 8, [1] + [0] * 7], fits=True)
    assert_matches(*table(GaussianNB()), GaussianNB(), [[1] * 8], fast=False)


@each_model
def test_frames_and_integers(model):
    X, y = table(model)
    frame = pd.DataFrame(X, columns=list("abcdefgh")).astype({"b": int})
    assert_matches(frame, y, model, some_masks(8))


@each_model
def test_a_subclass_is_left_to_itself(model):
    subclass = type("Subclass", (type(model),), {})
    assert_matches(*table(model), subclass(), some_masks(8, 1), fast=False)


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(alpha=-1),
        Ridge(tol="small"),
        LinearRegression(fit_intercept="yes"),
        RidgeClassifier(class_weight="even"),
        GaussianNB(var_smoothing=-1),
        GaussianNB(priors=[0.5, 0.5]),
        KNeighborsClassifier(leaf_size=0),
        KNeighborsRegressor(n_neighbors=0),
        KNeighborsRegressor(n_neighbors=50),
        make_pipeline(StandardScaler(with_std="no"), Ridge()),
        make_pipeline(MinMaxScaler((1, 0)), KNeighborsClassifier()),
    ],
    ids=repr,
)
def test_invalid_parameters_raise_as_in_scikit_learn(estimator):
    X, y = table(estimator)
    with pytest.raises(ValueError, match=r"\w") as theirs:
        clone(estimator).fit(X[:40], y[:40]).predict(X[40:])
    with pytest.raises(type(theirs.value)) as ours:
        FeatureSelectionProblem(X, y, estimator)([1] * 8)
    assert str(ours.value)[:40] == str(theirs.value)[:40]


@each_model
def test_scikit_learns_global_settings_change_nothing(model):
    X, y = table(model)
    problem = FeatureSelectionProblem(X, y, behind(model, True), sample_weight=np.arange(60.0))
    with config_context(enable_metadata_routing=True, transform_output="pandas"):
        estimator = behind(clone(model).set_fit_request(sample_weight=True), True)
        estimator[0].set_fit_request(sample_weight=False)
        options = {"sample_weight": np.arange(60.0)}
        for fast_path in True, False:
            other = FeatureSelectionProblem(X, y, estimator, fast_path=fast_path, **options)
            assert other([1] * 8) == pytest.approx(problem([1] * 8))


def test_a_model_that_was_valid_is_judged_again_with_other_parameters_or_classes():
    X, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30)
    model = GaussianNB(priors=[0.5, 0.5])
    assert FeatureSelectionProblem(X, y % 2, model).uses_fast_path
    with pytest.raises(ValueError, match="priors"):
        FeatureSelectionProblem(X, y % 3, model)([1, 1, 1, 1])
    with pytest.raises(ValueError, match="var_smoothing"):
        FeatureSelectionProblem(X, y % 2, model.set_params(var_smoothing=-1))([1, 1, 1, 1])
