"""The preparation of any table, against scikit-learn's encoders and values worked by hand."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBRegressor

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, assess, tabular
from deap_fs.data import category_effects
from deap_fs.preparation._encoder import TableEncoder


def raw_table(n=150, seed=0):
    """Return a column of each kind, and a y that follows city and where lab is missing."""
    rng = np.random.default_rng(seed)
    city, untested = rng.integers(4, size=n), rng.random(n) < 0.4
    X = pd.DataFrame(
        {
            "age": pd.array(np.where(rng.random(n) < 0.1, None, rng.integers(90, size=n)), "Int64"),
            "city": np.array(["Oslo", "Rome", "Bern", "Riga"])[city],
            "grade": pd.Categorical(rng.choice(["low", "high", None], n)),
            "smoker": pd.array(rng.choice([True, False, None], n), "boolean"),
            "seen": pd.Series(pd.to_datetime(rng.integers(900, size=n), unit="D")).where(
                rng.random(n) < 0.9
            ),
            "lab": np.where(untested, np.nan, rng.normal(size=n)),
            "empty": np.nan,
            "same": "x",
            "shop": [f"shop {number}" for number in rng.integers(70, size=n)],
        }
    )
    return X, 2.0 * (city % 2) + 2.0 * untested + rng.normal(0, 0.2, n)


def encoded(values, **options):
    return TableEncoder(**options).fit_transform(pd.DataFrame({"c": values}))


@parametrize_with_checks([TableEncoder()])
def test_the_encoder_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


def test_complete_numbers_are_standardised_as_by_the_scaler():
    X = np.random.default_rng(0).normal(5, 3, (30, 4)) * [1, 1e-9, 1e9, 0]
    np.testing.assert_allclose(TableEncoder().fit_transform(X), StandardScaler().fit_transform(X))


def test_a_missing_number_gets_the_mean_and_a_flag():
    encoder = TableEncoder().fit(pd.DataFrame({"dose": [1, None, 5]}))
    assert encoder.transform(pd.DataFrame({"dose": [7, None]})).tolist() == [[2, 0], [0, 1]]
    assert encoder.get_feature_names_out().tolist() == ["dose", "dose_missing"]


def test_dummies_are_the_one_hot_encoders():
    train, test = (
        pd.DataFrame({"c": ["a", "b", "c", None, "a"]}),
        pd.DataFrame({"c": ["c", "new", None]}),
    )
    expected = OneHotEncoder(handle_unknown="ignore").fit(train).transform(test).toarray()
    assert TableEncoder().fit(train).transform(test).tolist() == expected.tolist()


def test_effects_are_shrunk_by_the_noise_within_categories():
    # The variance is 2 within the categories and (16 - 2) / 2 = 7 between them.
    effects = category_effects(np.array([0, 0, 1, 1]), 3, np.array([[0.0], [2], [4], [6]]))
    assert effects.ravel() == pytest.approx(np.array([-4, 4, 0]) / (2 + 2 / 7))


def test_many_categories_become_one_column_that_does_not_hold_the_target():
    rng = np.random.default_rng(0)
    X, noise = (
        pd.DataFrame({"c": [f"c{i}" for i in rng.integers(500, size=2000)]}),
        rng.normal(size=2000),
    )
    signal = noise + rng.normal(size=500)[X["c"].str[1:].astype(int)]
    column = TableEncoder().fit_transform(X, signal)
    assert column.shape == (2000, 1)
    assert np.corrcoef(column.ravel(), signal)[0, 1] > 0.5
    assert abs(np.corrcoef(column.ravel(), noise)[0, 1]) < 0.07


def test_a_value_per_row_becomes_one_column_of_zeros():
    X = pd.DataFrame({"c": [f"row {i}" for i in range(100)]})
    assert TableEncoder().fit_transform(X, np.arange(100.0)).tolist() == [[0]] * 100
    assert TableEncoder().fit_transform(X).shape == (100, 30)


@pytest.mark.parametrize(
    "days",
    [
        pd.to_datetime([0, 1, None, 5], unit="D"),
        pd.to_datetime([0, 1, None, 5], unit="D", utc=True).tz_convert("Asia/Tokyo"),
        pd.to_timedelta([0, 1, None, 5], unit="D"),
        [dt.date(2020, 1, 1), dt.date(2020, 1, 2), None, dt.date(2020, 1, 6)],
        ["2020-01-01", "2020-01-02T00:00:00Z", None, "2020-01-06 00:00"],
        ["0.0", "1", None, "5e0"],
    ],
    ids=["naive", "zoned", "durations", "dates", "text", "decimals"],
)
def test_times_and_written_numbers_are_numbers(days):
    np.testing.assert_allclose(encoded(days), encoded([0, 1, None, 5]), atol=1e-9)


def test_a_mark_among_numbers_is_a_missing_value_and_results_say_so():
    marked = [*map(str, range(20)), "?"]
    np.testing.assert_allclose(encoded(marked), encoded([*range(20), None]))
    X = pd.DataFrame({"age": marked * 2, "zip": ["10115", "80331", "20095"] * 14}).sample(
        frac=1, random_state=0
    )
    notes = " ".join(FeatureSelectionProblem(X, np.arange(42) % 2).notes)
    assert "column 'age' were read as missing" in notes
    assert "column 'zip' are text" in notes


@pytest.mark.parametrize(
    "labels", [["7", "1", "4"], pd.Categorical([7, 1, 4]), ["1", "2", "3+"]], ids=str
)
def test_codes_are_categories(labels):
    assert encoded(labels).tolist() == np.eye(3).tolist()


def test_the_preparation_follows_the_model():
    X = pd.DataFrame({"a": [10, None, 30, 20], "b": ["x", "y", "x", "y"]})
    trees = tabular(HistGradientBoostingRegressor())
    assert type(trees) is Pipeline
    np.testing.assert_array_equal(trees[:-1].fit_transform(X)[:, 0], X["a"])
    counts = tabular(MultinomialNB()).fit(X, [0, 1, 0, 1])
    assert counts[:-1].transform(X.assign(a=-99)).min() == 0


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="instance of a scikit-learn estimator"):
        tabular(Ridge)
    with pytest.raises(ValueError, match=r"inf.*column 'c'"):
        encoded([1, np.inf])
    with pytest.raises(ValueError, match=r"text in columns 'city'.*deap_fs\.tabular\(model\)"):
        ParetoFeatureSelector(Ridge()).fit(*raw_table())


def test_spelling_and_the_frame_library_change_no_output():
    X, y = raw_table()
    expected = TableEncoder().fit_transform(X, y)
    renamed = X.assign(city=X["city"].str[::-1], shop=X["shop"].str[::-1])
    for other in renamed, pl.from_pandas(X), pl.from_pandas(X).to_arrow():
        np.testing.assert_allclose(TableEncoder().fit_transform(other, y), expected)


@pytest.mark.parametrize("estimator", [None, tabular(Ridge())], ids=["default", "ridge"])
def test_the_selector_takes_a_raw_frame_and_returns_its_columns(estimator):
    X, y = raw_table()
    before = X.copy()
    for frame in X, pl.from_pandas(X):
        selector = ParetoFeatureSelector(estimator, max_evals=100, random_state=0).fit(frame, y)
        assert selector.picked_.names == ("city", "lab")
        assert selector.transform(frame).equals(frame[["city", "lab"]])
    pd.testing.assert_frame_equal(X, before)


def test_a_pipeline_predicts_rows_unlike_any_in_training():
    X, y = raw_table()
    model = tabular(LogisticRegression())
    pipeline = make_pipeline(ParetoFeatureSelector(model, max_evals=100, random_state=0), model)
    new = X.head(2).assign(city=["Rome", "Lima"], lab=[np.nan, 0.0], empty="word")
    assert pipeline.fit(X, y > 3).predict(new).tolist() == [True, False]


def test_assess_takes_a_value_that_is_missing_in_one_fold_only():
    X, y = raw_table()
    X = X[["city"]].assign(once=np.r_[np.nan, y[1:]])
    report = assess(ParetoFeatureSelector(max_evals=60, random_state=0), X, y, cv=3)
    assert report.error < 0.1


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(MultinomialNB(), {}, cv=2, error_score="raise"),
        OneVsOneClassifier(MultinomialNB()),
        make_pipeline(SelectKBest(chi2, k=3), LogisticRegression()),
        make_pipeline(SelectKBest(k=3), MultinomialNB()),
    ],
    ids=["search", "wrapper", "first step", "last step"],
)
def test_a_part_that_takes_no_negative_values_gets_none(model):
    X, y = raw_table()
    X = X[["age", "city", "lab"]]
    assert tabular(model).fit(X, y > 3)[:-1].transform(X).min() == 0


TREE = DecisionTreeRegressor()


@pytest.mark.parametrize(
    ("model", "impute", "scale"),
    [
        (GridSearchCV(make_pipeline(TREE), {}), False, False),
        (make_pipeline(StandardScaler(), Ridge()), True, True),
        (make_pipeline(SelectKBest(), Ridge()), True, True),
        (make_pipeline(PCA(), TREE), True, True),
        (GridSearchCV(Pipeline([("last", TREE)]), {"last": [TREE, Ridge()]}), True, True),
        (AdaBoostRegressor(TREE), True, False),
    ],
)
def test_a_step_is_left_out_only_if_no_part_needs_it(model, impute, scale):
    encoder = tabular(model)[0]
    assert (encoder.impute, encoder.scale) == (impute, scale)


@pytest.mark.parametrize(
    "model", [LGBMRegressor(n_estimators=2, verbose=-1), XGBRegressor(n_estimators=2)], ids=type
)
def test_the_names_of_dummies_are_safe_and_unique(model):
    X = pd.DataFrame({"a": ["(0, 18]", "[0, 18)", "<5", "b"] * 10, "a b": 1.0})
    pipeline = tabular(model).set_output(transform="pandas").fit(X, np.arange(40.0))
    names = pipeline[0].transform(X).columns.tolist()
    assert names == ["a__0_18_", "a__0_18__2", "a__5", "a_b_2", "a b"]


DAYS = pd.date_range("2020", periods=3)


@pytest.mark.parametrize(
    ("train", "new"),
    [
        (DAYS, ["03/01/2020"]),
        (DAYS, ["2020-01-03", "03/01/2020"]),
        (DAYS.strftime("%Y-%m-%d"), ["03/01/2020", None]),
        ([True, False], ["True"]),
        ([True, False, None], ["False", "?"]),
        ([1, 2], list("abcd")),
    ],
)
def test_text_that_is_no_missing_value_is_refused_by_name(train, new):
    encoder = TableEncoder().fit(pd.DataFrame({"c": train}))
    with pytest.raises(ValueError, match=r"in column 'c'.*convert"):
        encoder.transform(pd.DataFrame({"c": new}))


@pytest.mark.parametrize("train", [[0.5, 1.5], ["0.5", "1.5"]])
@pytest.mark.parametrize("new", [["?"], ["<5"], ["n/a", "1.0"]])
def test_a_mark_that_training_never_saw_is_a_missing_value(train, new):
    encoder = TableEncoder().fit(pd.DataFrame({"c": train}))
    assert not encoder.transform(pd.DataFrame({"c": new})).any()


def test_a_repeated_column_label_is_named():
    X, y = raw_table()
    X = X[["city", "lab", "age"]].set_axis(["a", "a", "b"], axis=1)

    def evaluate(X, y):
        return FeatureSelectionProblem(X, y)([1, 1, 1])

    for fit in tabular(Ridge()).fit, ParetoFeatureSelector().fit, evaluate:
        with pytest.raises(ValueError, match="2 columns named 'a': rename"):
            fit(X, y)
