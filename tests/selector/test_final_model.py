"""The final model predicts as the estimator does when it is fitted by hand on the pick."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from deap_fs import ParetoFeatureSelector, assess, tabular

PICKED = ["dose", "site", "age"]


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 4)), columns=["noise", "dose", "other", "age"])
    X.insert(2, "site", rng.choice(["east", "north", "west"], 90))
    y = np.where(X.dose + X.age + 2 * (X.site == "north") > 0.6, "ill", "well")
    X.loc[::9, "age"] = np.nan
    return X, y


def picking(columns, estimator, **options):
    """Return a selector that has no choice but these columns."""
    options = {"max_features": len(columns), "cv": 2, "random_state": 0} | options
    return ParetoFeatureSelector(estimator, required=columns, **options)


def as_polars(frame):
    return pl.from_pandas(frame)


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


@pytest.mark.parametrize("fitted_as", [pd.DataFrame, as_polars, as_arrow])
def test_it_takes_any_table_that_has_the_picked_columns(patients, fitted_as):
    X, y = patients
    selector = picking(PICKED, tabular(LogisticRegression())).fit(fitted_as(X), y)
    model = pickle.loads(pickle.dumps(selector)).final_model(fitted_as(X), y)
    stored = pickle.dumps(model)
    assert b"ParetoFeatureSelector" not in stored
    assert X.noise[1].tobytes() not in stored
    assert X.dose[1].tobytes() not in stored
    model = pickle.loads(stored)
    assert type(model) is Pipeline
    assert type(model[-1]) is LogisticRegression
    expected = tabular(LogisticRegression()).fit(X[PICKED], y).predict_proba(X[PICKED])
    panel = X[PICKED[::-1]]
    for table in X, X.to_numpy(), X.assign(new=1), panel, as_polars(panel), as_arrow(panel):
        np.testing.assert_allclose(model.predict_proba(table), expected, rtol=1e-9)
    patient = pd.DataFrame([{"age": None, "site": X.site[0], "dose": X.dose[0]}])
    np.testing.assert_allclose(model.predict_proba(patient), expected[:1], rtol=1e-9)
    assert set(model.predict(panel)) == {"ill", "well"}
    assert model[:-1].get_feature_names_out()[0] == "dose"


def test_a_table_without_a_picked_column_is_refused(patients):
    X, y = patients
    model = picking(PICKED, tabular(LogisticRegression())).fit(X, y).final_model(X, y)
    with pytest.raises(ValueError, match="lacks the picked column 'site': the model needs"):
        model.predict(X.rename(columns={"site": "place"}))
    with pytest.raises(ValueError, match=r"all 5 columns.*frame with columns named 'dose'"):
        model.predict(X[PICKED].to_numpy())
    with pytest.raises(ValueError, match="2 columns named 'age'"):
        model.predict(pd.concat([X, X.age], axis=1))


def test_a_column_transformer_keeps_its_columns(patients):
    X, y = patients

    def estimator(scaled):
        parts = [("text", OneHotEncoder(), ["site"]), ("scale", StandardScaler(), scaled)]
        return make_pipeline(ColumnTransformer(parts), LogisticRegression())

    X = X.fillna(0)
    model = picking(PICKED, estimator([0, 1, 3, 4])).fit(X, y).final_model(X, y)
    expected = estimator(["dose", "age"]).fit(X, y).predict_proba(X)
    for table in X.to_numpy(), as_polars(X[PICKED[::-1]]):
        np.testing.assert_allclose(model.predict_proba(table), expected)


@pytest.mark.parametrize(
    ("setting", "fitted_as"),
    [([2], pd.DataFrame), ("from_dtype", pd.DataFrame), ("from_dtype", as_polars)],
)
def test_categories_stay_categories(patients, setting, fitted_as):
    X, y = patients
    X = X.astype({"site": pd.CategoricalDtype(["west", "north", "east"])})
    boosting = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5, random_state=0)
    selector = picking(PICKED, clone(boosting).set_params(categorical_features=setting))
    model = selector.fit(fitted_as(X), y).final_model(fitted_as(X), y)
    assert model[-1].is_categorical_.tolist() == [False, True, False]
    expected = boosting.fit(X[PICKED], y).predict_proba(X[PICKED])
    as_text = X[PICKED].astype({"site": str})[X.site == "north"]
    for table in as_text, as_polars(as_text):
        np.testing.assert_allclose(model.predict_proba(table), expected[X.site == "north"])
    site = model[0].transform(as_text.assign(site="south"))["site"]
    assert set(site) == {"south"}
    if fitted_as is pd.DataFrame:
        assert site.cat.categories.tolist() == ["west", "north", "east", "south"]


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_weights_and_named_groups_on_unnamed_columns(kind, is_routed):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 5)), rng.exponential(size=60)
    y = X[:, 1] - X[:, 3] + X[:, 4] + 0.3 * rng.normal(size=60)
    expected = Ridge(tol=1e-12).fit(X[:, [1, 3, 4]], y, weights).predict(X[:, [1, 3, 4]])
    with config_context(enable_metadata_routing=is_routed):
        ridge = Ridge(tol=1e-12)
        if is_routed:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        selector = picking(["pair", 4], ridge, feature_groups={"pair": [1, 3]})
        selector.fit(kind(X), y, sample_weight=weights)
        model = selector.final_model(kind(X), y, sample_weight=weights)
    labels = [4, 1, 3] if kind is pd.DataFrame else ["x4", "x1", "x3"]
    for table in (
        X,
        sparse.coo_matrix(X),
        pd.DataFrame(X),
        pd.DataFrame(X[:, [4, 1, 3]], None, labels),
    ):
        np.testing.assert_allclose(model.predict(table), expected, atol=1e-9)
    with pytest.raises(ValueError, match="fitted with sample_weight"):
        selector.final_model(kind(X), y)


def test_it_follows_the_default_model_a_new_pick_and_more_rows(patients, tmp_path):
    X, y = patients
    options = {"checkpoint": tmp_path / "fit.ckpt", "max_evals": 60, "pop_size": 10}
    ParetoFeatureSelector(**options).fit(X[:70], y[:70])
    selector = ParetoFeatureSelector(**options).fit(X[:70], y[:70]).repick(2)
    panel = X[selector.get_feature_names_out()]
    expected = clone(selector.estimator_).fit(panel, y).predict_proba(panel)
    model = selector.final_model(X, y)
    np.testing.assert_allclose(model.predict_proba(panel), expected)
    np.testing.assert_allclose(clone(model).fit(panel, y).predict_proba(X), expected)
    assert not hasattr(selector.estimator_[-1], "n_features_in_")


def test_other_columns_are_refused(patients):
    X, y = patients
    selector = picking(PICKED, tabular(LogisticRegression()))
    with pytest.raises(NotFittedError):
        selector.final_model(X, y)
    selector.fit(X, y)
    for table, message in [
        (X[PICKED], "3 columns, and not 5"),
        (X.rename(columns={"other": "new"}), "no column named 'other'"),
        (X.iloc[:, ::-1], "another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            selector.final_model(table, y)
    selector.set_params(required=[1, 2, 4]).fit(X.to_numpy(), y)
    with pytest.raises(ValueError, match="another order"):
        selector.final_model(X.to_numpy()[:, ::-1], y)


@pytest.mark.parametrize(
    ("trained", "given", "read_as"),
    [
        (["01", "02", "03"], [3, 1, 7], ["03", "01", "new"]),
        (["01", "02", "03"], [3.0, np.nan], ["03", "new"]),
        (pd.Categorical([4.0, 5.0, 6.5]), ["4.0", "6.50"], [4.0, 6.5]),
        (["01", "001", "2"], [1, 2], ["new", "2"]),
        ([str(10**17), "2", "3"], [10**17 + 1], ["new"]),
    ],
)
def test_a_code_is_known_by_the_number_that_it_spells(trained, given, read_as):
    model = tabular(Ridge()).fit(pd.DataFrame({"code": trained}), [1.5, 4, 9])
    given, read_as = (pd.DataFrame({"code": each}) for each in (given, read_as))
    assert model.predict(given).tolist() == model.predict(read_as).tolist()


def test_a_pandas_categorical_gets_its_spelling_back_for_any_model():
    codes = np.arange(60) % 3
    X = pd.DataFrame({"stage": pd.Categorical([f"0{code}" for code in codes])})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    final = ParetoFeatureSelector(model, cv=2, random_state=0).fit(X, codes).final_model(X, codes)
    assert final.predict(pd.DataFrame({"stage": [2, 0, 1]})).tolist() == [2, 0, 1]


def test_indexes_in_different_orders_get_one_warning():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    y, selector = X["a"].set_axis([1, 0, *range(2, 40)]), ParetoFeatureSelector(Ridge(), cv=2)
    for call in (
        selector.fit,
        selector.final_model,
        selector.alternatives,
        lambda X, y: assess(selector, X, y, cv=3),
    ):
        with pytest.warns(UserWarning, match="same labels in different orders") as caught:
            call(X, y)
        assert len(caught) == 1
    selector.fit(X, y.set_axis(range(1, 41)))  # Other labels say nothing of the order.
