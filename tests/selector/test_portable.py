"""The portable model predicts as the usual final model does, and holds nothing of this package."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from deap_fs import KNNClassifier, KNNRegressor, ParetoFeatureSelector, tabular

N = 120


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=N),
            "dose": rng.normal(50, 9, N).astype(np.float32),
            "age": np.where(rng.random(N) < 0.1, np.nan, rng.integers(20, 80, N)),
            "site": rng.choice(np.array(["east", "west", "None", None]), N),
            "sex": rng.choice(["f", "m"], N).tolist(),
            "town": [f"t{code}" for code in rng.integers(40, size=N)],
            "grade": pd.Categorical(rng.integers(3, size=N)),
            "smokes": rng.random(N) < 0.3,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=N), "D"),
            "wait": pd.to_timedelta(rng.integers(99, size=N), "h"),
            "same": 1.0,
        }
    )
    y = X.dose / 9 + X.age.isna() + (X.site == "None") + (X.sex == "f") + X.town.str.len()
    return X, y.to_numpy(float) + X.grade.to_numpy(int) + X.smokes.to_numpy()


def models(estimator, X, y, columns=None, **by_row):
    """Return the usual and the portable model on some columns: by default, all but the first."""
    columns = columns or list(range(1, X.shape[1]))
    selector = ParetoFeatureSelector(
        estimator, required=columns, max_features=len(columns), cv=2, random_state=0
    ).fit(X, y, **by_row)
    stored = pickle.dumps(selector.final_model(X, y, portable=True, **by_row))
    assert b"deap_fs" not in stored
    return selector.final_model(X, y, **by_row), pickle.loads(stored)


def assert_same(usual, portable, X):
    if hasattr(usual, "classes_"):
        np.testing.assert_array_equal(portable.predict(X), usual.predict(X))
    method = next(m for m in ("predict_proba", "decision_function", "predict") if hasattr(usual, m))
    np.testing.assert_allclose(getattr(portable, method)(X), getattr(usual, method)(X), atol=1e-9)


def boosting():
    model = tabular(HistGradientBoostingRegressor(max_iter=9, min_samples_leaf=3))
    return model.set_params(tableencoder__max_bins=8, tableencoder__max_dummies=3)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [tabular(Ridge()), boosting(), tabular(KNNRegressor())])
def test_new_rows_are_encoded_as_in_training(estimator):
    X, y = table(0)
    usual, portable = models(estimator, X.drop(columns="same"), y, sample_weight=1 + X.noise**2)
    new = table(1)[0]
    for at, name in enumerate(["site", "sex", "town"]):
        new.loc[at::7, name] = "unseen"
    new["grade"] = new.grade.astype(float).replace(2, 7)
    for at, name in enumerate(["dose", "site", "sex", "town", "grade", "seen", "wait"]):
        new.loc[at::11, name] = None
    panel = new[new.columns[:0:-1]]
    nullable = panel.astype({"site": "string", "age": "Int64", "smokes": "boolean"})
    for rows in X, new, panel, panel[:1], nullable, pl.from_pandas(panel):
        assert_same(usual, portable, rows)
    with pytest.raises(ValueError, match="dose"):
        portable.predict(new.drop(columns="dose"))


@pytest.mark.parametrize(
    "kind",
    [pl.from_pandas, pd.DataFrame.to_numpy, lambda X: X.set_axis([5, 6, 7, 8], axis=1)],
)
def test_other_tables(kind):
    X, y = table(0)
    X, new = (kind(each.iloc[:, :4]) for each in (X, table(1)[0]))
    selector = ParetoFeatureSelector(tabular(LogisticRegression()), min_features=4, cv=2)
    selector.fit(X, y > 10)
    assert_same(*(selector.final_model(X, y > 10, portable=p) for p in (False, True)), new)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize(
    "before", [tabular, lambda m: make_pipeline(StandardScaler(with_mean=False), m)]
)
def test_tied_neighbours_share_the_vote(kind, before):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(500, 5)) / 10, rng.integers(3, size=400)
    usual, portable = models(before(KNNClassifier()), kind(X[:400]), y)
    assert_same(usual, portable, kind(X[400:]))
    assert_same(usual, portable, kind(X[400:] + 0.05))


def test_distances_tie_within_the_same_tolerance():
    X = np.c_[np.zeros(8), np.arange(8.0)]
    new = np.c_[np.zeros(9), 2.5 + 1e-15 * 5.0 ** np.arange(9)]
    assert_same(*models(KNNRegressor(1), X, X[:, 1] ** 1.5), new)


@pytest.mark.slow
def test_a_rare_label_ties_with_the_rows_of_all_others():
    X = pd.DataFrame({"noise": 0.0, "site": ["rare", *(f"s{n % 25}" for n in range(1500))]})
    y = np.random.default_rng(0).normal(size=len(X))
    assert_same(*models(tabular(KNNRegressor()), X, y), X[:2])


@pytest.mark.slow
def test_neighbours_of_several_outputs():
    X, y = table(0)
    outputs = np.c_[y > 10, y > 11].astype(int)
    both = models(tabular(MultiOutputClassifier(KNNClassifier())), X, outputs, ["age", "sex"])
    assert_same(*both, table(1)[0])


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (RidgeClassifier(), ["noise", "smokes"]),
        (tabular(Pipeline([("scaler", StandardScaler()), ("m", RidgeClassifier())])), ["age"]),
        (
            make_pipeline(make_column_transformer((OneHotEncoder(), ["sex"])), RidgeClassifier()),
            ["sex"],
        ),
    ],
)
def test_the_users_own_steps_are_kept(estimator, columns):
    X, y = table(0)
    X = X[list(dict.fromkeys(["noise", *columns]))]
    assert_same(*models(estimator, X, np.where(y > 10, "a", "b"), columns), table(1)[0][columns])


def test_a_column_that_is_empty_in_the_final_rows_has_no_effect():
    X, y = table(0)
    X = X[["dose", "age"]]
    selector = ParetoFeatureSelector(boosting(), min_features=2, cv=2).fit(X, y)
    both = (selector.final_model(X.assign(age=np.nan), y, portable=p) for p in (False, True))
    assert_same(*both, X)


def test_it_works_where_steps_give_frames():
    X, y = table(0)
    usual, portable = models(tabular(KNNRegressor()), X, y, ["age", "site"])
    expected = usual.predict(X)
    with config_context(transform_output="pandas"):
        np.testing.assert_allclose(portable.predict(X), expected)


@pytest.mark.parametrize(
    "values", [[f"${n},000" for n in range(1, N + 1)], 2**60 + np.arange(N) % 50]
)
def test_a_column_that_needs_our_reader_is_named(values):
    X, y = table(0)
    with pytest.raises(ValueError, match=r"column 'price'.*convert it"):
        models(tabular(Ridge()), X.assign(price=values), y, ["dose", "price"])


def test_an_arrow_table_must_be_converted():
    X, y = table(0)
    with pytest.raises(TypeError, match="to_pandas"):
        models(Ridge(), pa.table(X[["noise", "dose"]]), y)


def test_a_part_of_ours_inside_the_estimator_is_named():
    X, y = table(0)
    search = GridSearchCV(tabular(Ridge()), {"ridge__alpha": [1]}, cv=2)
    with pytest.raises(ValueError, match=r"TableEncoder.*tabular outermost"):
        models(search, X, y, ["dose"])


def test_a_model_that_would_predict_otherwise_is_refused():
    X, y = table(0)
    with pytest.raises(ValueError, match="KNNRegressor does not predict as"):
        models(KNNRegressor(), X[["noise", "dose"]].astype(float) * 1e-30, y)
    by_name = make_pipeline(FunctionTransformer(lambda frame: frame[["dose"]]), Ridge())
    with pytest.raises(ValueError, match="Pipeline does not predict as"):
        models(tabular(by_name).set_output(transform="pandas"), X[["noise", "dose"]], y)


@pytest.mark.slow
def test_skops_loads_it_where_the_package_cannot_be_imported(tmp_path):
    skops = pytest.importorskip("skops.io")
    X, y = table(0)
    new, expected = table(1)[0], []
    for at, estimator in enumerate([boosting(), tabular(KNNRegressor())]):
        usual, portable = models(estimator, X.drop(columns="same"), y)
        skops.dump(portable, tmp_path / f"{at}.skops")
        expected.append(usual.predict(new))
    new.to_pickle(tmp_path / "new.pkl")
    code = """if True:
        import sys
        sys.modules["deap_fs"] = None
        import numpy, pandas, skops.io as io
        models = [io.load(f, io.get_untrusted_types(file=f)) for f in ("0.skops", "1.skops")]
        numpy.save("found", [model.predict(pandas.read_pickle("new.pkl")) for model in models])
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected)
