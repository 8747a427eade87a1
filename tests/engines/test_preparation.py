"""Column-wise steps are fitted once per fold, and give what cross_val_score gives."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import preprocessing as steps
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from deap_fs import FeatureSelectionProblem, KNNRegressor, tabular
from deap_fs.data import Table
from deap_fs.preparation import _folds

rng = np.random.default_rng(0)
N = 90
NUMBERS = rng.lognormal(size=(N, 5))
HOLES = np.where(rng.random(NUMBERS.shape) < [0, 0.2, 0.02, 0, 0.3], np.nan, NUMBERS)
FRAME = pd.DataFrame(
    {
        "few": rng.choice(["a", "b", "c"], N),
        "u": HOLES[:, 0],
        "v": HOLES[:, 1],
        "many": rng.choice(list("abcdefghijklmnopqrstuvwxyz"), N),
        "count": rng.integers(9, size=N),
        "gaps": pd.Series(rng.choice(["x", "y"], N)).where(rng.random(N) < 0.8),
    }
)
y = NUMBERS[:, 0] + (FRAME["few"] == "a").to_numpy() + rng.normal(size=N)
CV = KFold(3, shuffle=True, random_state=0)
MASKS = np.array(
    [[1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0], [0, 1, 1, 0, 0, 0], [1, 0, 1, 0, 1, 1]], bool
)
TEXT = ["few", "many", "gaps"]


def by_dtype(**options):
    text = (
        SimpleImputer(strategy="most_frequent"),
        steps.OneHotEncoder(handle_unknown="ignore", **options),
    )
    numbers = SimpleImputer(add_indicator=True), steps.StandardScaler()
    return make_column_transformer(
        (make_pipeline(*text), make_column_selector(dtype_exclude="number")),
        (make_pipeline(*numbers), make_column_selector(dtype_include="number")),
    )


def assert_matches(
    X, estimator, masks=MASKS, target=y, written_for=None, tolerance=1e-8, **options
):
    problem = FeatureSelectionProblem(X, target, estimator, cv=CV, **options)
    masks = masks[:, : X.shape[1]]
    for mask, errors in zip(masks, problem.fold_errors(masks)):
        part = X.loc[:, mask] if hasattr(X, "loc") else X[:, mask]
        model = written_for(part) if written_for else estimator
        scores = cross_val_score(model, part, target, cv=CV, error_score="raise")
        assert errors == pytest.approx(1 - scores, abs=tolerance)
    return problem


@pytest.fixture
def imputer_fits(monkeypatch):
    calls, fit = [], SimpleImputer.fit
    monkeypatch.setattr(SimpleImputer, "fit", lambda *a, **k: calls.append(1) or fit(*a, **k))
    return calls


@pytest.mark.parametrize(
    "step",
    [
        steps.RobustScaler(),
        steps.MaxAbsScaler(),
        steps.MinMaxScaler(clip=True),
        steps.PowerTransformer(),
        steps.QuantileTransformer(n_quantiles=20),
        steps.SplineTransformer(n_knots=3),
        steps.KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform"),
        steps.FunctionTransformer(np.log1p),
    ],
    ids=lambda step: type(step).__name__,
)
def test_ridge_is_fast_behind_each_kind_of_step(step):
    estimator = make_pipeline(SimpleImputer(add_indicator=True), step, Ridge())
    assert assert_matches(HOLES, estimator, MASKS[2:], tolerance=1e-6).uses_fast_path


@pytest.mark.parametrize(
    "model", [Ridge(), KNNRegressor(), RidgeClassifier(), GaussianNB()], ids=str
)
@pytest.mark.parametrize(
    "prepare", [tabular, lambda m: make_pipeline(by_dtype(sparse_output=False), m)]
)
def test_every_fast_engine_works_behind_encoders(model, prepare):
    target = y > 2 if is_classifier(model) else y
    assert assert_matches(FRAME, prepare(model), MASKS[1:], target).uses_fast_path


def test_each_subset_gets_the_format_that_the_transformer_would_give_it():
    seen = []

    class Spy(Ridge):
        def fit(self, X, y):
            seen.append(sparse.issparse(X))
            return super().fit(X, y)

    estimator = make_pipeline(by_dtype(), Spy())
    problem = FeatureSelectionProblem(FRAME, y, estimator, cv=CV)
    seen.clear()
    problem.fold_errors(MASKS)
    ours = seen.copy()
    seen.clear()
    for mask in MASKS:
        cross_val_score(estimator, FRAME.loc[:, mask], y, cv=CV)
    assert ours == seen
    assert set(ours) == {True, False}


@pytest.mark.parametrize("columns", [TEXT, [0, 3, 5], FRAME.columns.isin(TEXT)], ids=str)
def test_listed_columns_and_the_remainder(columns):
    def written_for(X, columns=None):
        encoder = steps.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = [name for name in X if name in TEXT] if columns is None else columns
        return make_pipeline(
            ColumnTransformer([("text", encoder, columns)], remainder=SimpleImputer()), Ridge()
        )

    assert assert_matches(
        FRAME, written_for(FRAME, columns), written_for=written_for
    ).uses_fast_path


@pytest.mark.parametrize(
    "rest", [[Ridge()], [DecisionTreeRegressor(random_state=0)], [PCA(1), Ridge()]], ids=str
)
def test_the_steps_are_not_fitted_again_for_a_subset(rest, imputer_fits):
    problem = assert_matches(FRAME, make_pipeline(by_dtype(sparse_output=False), *rest))
    imputer_fits.clear()
    problem.evaluate_batch(np.eye(6, dtype=bool))
    assert not imputer_fits


def test_a_step_that_mixes_columns_is_fitted_for_each_subset():
    assert not assert_matches(HOLES, make_pipeline(KNNImputer(), Ridge())).uses_fast_path


def test_a_step_whose_precision_follows_the_other_columns_is_fitted_for_each_subset():
    X = pd.DataFrame(HOLES + 1e4).astype({1: "float32", 2: "float32"}).add_prefix("x")
    assert_matches(X, make_pipeline(SimpleImputer(), steps.RobustScaler(), Ridge()), tolerance=1e-6)


def test_a_scorer_that_reads_the_table_gets_the_raw_one():
    def scorer(model, X, y):
        return float((X["few"] == "a").mean())

    problem = FeatureSelectionProblem(FRAME, y, tabular(Ridge()), cv=CV, scoring=scorer)
    assert problem(MASKS[0])[0] == pytest.approx(1 - (FRAME["few"] == "a").mean())


@pytest.mark.parametrize(
    ("estimator", "library"),
    [
        (make_pipeline(by_dtype(sparse_output=False), Ridge()), "pandas"),
        (tabular(Ridge()), "pandas"),
        (tabular(Ridge()), "polars"),
    ],
)
def test_steps_that_give_frames(estimator, library):
    assert assert_matches(FRAME, estimator.set_output(transform=library)).uses_fast_path


def test_a_sparse_table():
    X = sparse.csr_matrix(NUMBERS * (NUMBERS > 1))
    assert_matches(X, make_pipeline(steps.MaxAbsScaler(), KNNRegressor()))
    assert_matches(X, tabular(KNNRegressor()))


def test_an_id_that_no_step_takes_does_not_slow_the_others():
    X = pd.DataFrame(HOLES).add_prefix("x").assign(id=[f"P{row:03}" for row in range(N)])
    assert assert_matches(X, make_pipeline(SimpleImputer(), Ridge()), MASKS[1:3]).uses_fast_path


@pytest.mark.parametrize(
    "model", [Ridge(), DecisionTreeRegressor(max_depth=2, random_state=0)], ids=str
)
def test_weights_reach_the_model_and_the_score(model):
    weights, estimator = rng.random(N), tabular(model)
    problem = FeatureSelectionProblem(FRAME, y, estimator, cv=CV, sample_weight=weights)
    for error, (train, test) in zip(problem.fold_errors(MASKS[:1])[0], CV.split(y)):
        estimator.fit(
            FRAME.iloc[train],
            y[train],
            **{f"{estimator.steps[-1][0]}__sample_weight": weights[train]},
        )
        assert error == pytest.approx(
            1 - estimator.score(FRAME.iloc[test], y[test], sample_weight=weights[test])
        )


@pytest.mark.parametrize("model", [Ridge(), DecisionTreeRegressor(random_state=0)], ids=str)
def test_folds_that_are_too_large_to_keep_give_the_same(model, monkeypatch):
    monkeypatch.setattr(_folds, "_KEPT_VALUES", 5000)
    problem = assert_matches(FRAME, tabular(model))
    assert pickle.loads(pickle.dumps(problem))(MASKS[0]) == problem(MASKS[0])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.lists(st.booleans(), min_size=6, max_size=6).filter(any))
def test_any_subset_of_any_sample_of_rows(seed, mask):
    rows = np.random.default_rng(seed).choice(N, 40, replace=False)
    assert_matches(FRAME.iloc[rows], tabular(Ridge()), np.array([mask]), y[rows])


def with_rare(usual, *rare):
    return [*rare, *map(usual, range(len(rare), N))]


# What each column holds depends on whether its first few rows are among the training rows.
UNTIDY = pd.DataFrame(
    {
        "codes or amounts": with_rare(lambda row: str(row % 12), "1.5"),
        "labels or numbers": with_rare(lambda row: f"{row % 9}.5", "0.25", "?"),
        "nearly empty": with_rare(lambda row: None, 1.0, 2.0),
        "long": 202401010000000001 + rng.permutation(N),
        "declared": pd.Categorical(with_rare(lambda row: row % 3, None, 7)),
        "flag": rng.random(N) < 0.5,
        "empty": np.nan,
    }
)


@pytest.mark.parametrize("fast_path", [True, False])
def test_test_rows_never_decide_how_a_fold_reads_a_column(fast_path):
    masks = np.vstack([np.eye(7, dtype=bool), np.ones(7, dtype=bool)])
    assert_matches(UNTIDY, tabular(Ridge()), masks, fast_path=fast_path)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, np.asarray])
@pytest.mark.parametrize("rows", [np.arange(N)[:1:-1], np.arange(0, N, 7)], ids=["most", "few"])
def test_rows_taken_from_a_table_are_read_as_they_would_be_alone(convert, rows):
    X = pd.concat([UNTIDY.drop(columns="declared"), FRAME], axis=1)
    X["one unit or two"] = with_rare(lambda row: f"${row % 20}", "€3")
    taken, alone = Table(convert(X)).take(rows), Table(convert(X.iloc[rows]))
    for name in "values", "text", "categorical", "missing", "constant", "recoded", "notes":
        np.testing.assert_array_equal(getattr(taken, name), getattr(alone, name))


def test_sparse_dummies_keep_only_linear_models_fast():
    # On sparse dummies, Ridge's own solver stops at a tolerance of 1e-4.
    assert assert_matches(FRAME, make_pipeline(by_dtype(), Ridge()), tolerance=1e-3).uses_fast_path
    assert_matches(FRAME, make_pipeline(by_dtype(), Ridge()), fast_path=False)
    assert not assert_matches(FRAME, make_pipeline(by_dtype(), KNNRegressor())).uses_fast_path
