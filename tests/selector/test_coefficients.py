"""Coefficients are in the columns' own units, and describe the final model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor

from deap_fs import ParetoFeatureSelector, tabular

N = 150
RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(50, 9, N), "age": RNG.normal(4, 2, N)})
SITE = RNG.choice(["east", "north", "west"], N, p=[0.2, 0.6, 0.2])
AMOUNT = X.dose / 9 - X.age / 2 + RNG.normal(size=N)
GRADE = np.array(["a", "b", "c"])[np.digitize(AMOUNT, [3, 4.5])]


def on_all(estimator, X, y, **by_row):
    selector = ParetoFeatureSelector(estimator, required=range(X.shape[1]), cv=2, random_state=0)
    return selector.fit(X, y, **by_row)


def values(table):
    return {(row.feature, row.term): row.coefficient for row in table}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_it_recovers_the_formula_of_the_target(kind):
    days, share, is_missing = RNG.integers(900, size=N), RNG.integers(99, size=N), np.arange(N) < 9
    raw = X.assign(
        age=X.age.mask(is_missing),
        site=pd.Series(SITE).mask(np.arange(N) > 140),
        seen=pd.to_datetime(days, unit="D"),
        share=[f"{each}%" for each in share],
    )
    y = 7 + 2 * raw.dose - 3 * raw.age.fillna(raw.age.mean()) + 5 * is_missing + days / 10 + share
    y += 4 * (raw.site == "east") - (raw.site == "west") + 6 * raw.site.isna()
    selector = on_all(tabular(lm.LinearRegression()), kind(raw), y)
    table = selector.coefficients(kind(raw), y)
    assert values(table) == pytest.approx(
        {
            ("dose", "per unit"): 2,
            ("age", "per unit"): -3,
            ("age", "(missing) vs the mean"): 5,
            ("site", "east vs north"): 4,
            ("site", "west vs north"): -1,
            ("site", "(missing) vs north"): 6,
            ("seen", "per day"): 0.1,
            ("share", "per percentage point"): 1,
            ("(intercept)", ""): 7,
        }
    )
    assert table.references == {"site": "north"}
    assert list(table.to_frame()) == ["feature", "term", "outcome", "coefficient"]
    assert "odds" not in repr(table)
    other = values(selector.coefficients(kind(raw), y, reference={"site": "east"}))
    assert (other["site", "west vs east"], other["(intercept)", ""]) == pytest.approx((-5, 11))


def test_odds_ratios_are_those_of_the_counts():
    sites, y = pd.DataFrame({"<site>": SITE}), np.where(AMOUNT > 3.5, "ill", "fit")
    selector = on_all(tabular(lm.LogisticRegression(C=1e9, tol=1e-9)), sites, y)
    table, counts = selector.coefficients(sites, y), pd.crosstab(SITE, y)
    odds = counts.ill / counts.fit
    assert table[0][:3] == ("<site>", "east vs north", "ill vs fit")
    assert table.to_frame("polars")["odds_ratio"][0] == pytest.approx(odds.east / odds.north, 1e-4)
    assert "log odds of class 'ill' against 'fit'" in repr(table)
    assert "do not allow for the selection" in repr(table)
    assert "&lt;site&gt;" in table._repr_html_()
    assert table.provenance == selector.alternatives(sites, y).provenance


def rebuilt(table, X):
    """Return the linear scores that a table of plain numbers implies."""
    weights = np.reshape([row.coefficient for row in table], (-1, X.shape[1] + 1))
    return np.c_[X, np.ones(len(X))] @ weights.T


@pytest.mark.parametrize(
    "estimator",
    [
        lm.Ridge(),
        make_pipeline(pre.StandardScaler(with_mean=False), "passthrough", lm.Ridge()),
        make_pipeline(pre.StandardScaler(with_std=False), pre.MaxAbsScaler(), lm.Ridge()),
        tabular(make_pipeline(pre.RobustScaler(), pre.MinMaxScaler(), lm.Lasso(0.01))),
        tabular(GridSearchCV(lm.Ridge(), {"alpha": [1, 9]}, cv=2)),
    ],
)
@pytest.mark.parametrize("y", [AMOUNT, pd.DataFrame({"u": AMOUNT, "v": X.age})])
def test_it_gives_the_final_models_predictions(estimator, y):
    by_row = {"sample_weight": 1 + X.age**2, "groups": np.arange(N) // 3}
    selector = on_all(estimator, X, y, **by_row)
    table = selector.coefficients(X, y, **by_row)
    expected = selector.final_model(X, y, **by_row).predict(X)
    np.testing.assert_allclose(rebuilt(table, X), expected.reshape(N, -1))
    assert table[-1].outcome == ("v" if y.ndim == 2 else "")


def test_a_sparse_table_and_a_logarithmic_link():
    matrix, y = sparse.csr_matrix(X), np.exp(AMOUNT / 3)
    selector = on_all(tabular(lm.PoissonRegressor()), matrix, y)
    table = selector.coefficients(matrix, y)
    expected = np.log(selector.final_model(matrix, y).predict(matrix))
    np.testing.assert_allclose(rebuilt(table, X).ravel(), expected)
    assert "logarithm of the prediction" in repr(table)


def test_target_encoded_levels_are_listed():
    towns = pd.DataFrame({"town": [f"t{at % 50:02}" for at in range(N)]})
    y = np.arange(N) % 50 + AMOUNT
    selector = on_all(tabular(lm.Ridge()), towns, y)
    predicted = selector.final_model(towns, y).predict(towns[:50])
    found = [row.coefficient for row in selector.coefficients(towns, y)]
    np.testing.assert_allclose(found, [*(predicted[1:] - predicted[0]), predicted[0]])


@pytest.mark.parametrize(
    "model", [lm.LogisticRegression(class_weight="balanced"), LinearDiscriminantAnalysis()]
)
def test_several_classes_are_compared_with_the_first(model):
    selector = on_all(tabular(model), X, GRADE)
    table, shares = selector.coefficients(X, GRADE), selector.final_model(X, GRADE).predict_proba(X)
    np.testing.assert_allclose(rebuilt(table, X), np.log(shares[:, 1:] / shares[:, :1]))
    assert [row.outcome for row in table] == ["b vs a"] * 3 + ["c vs a"] * 3
    assert ("were weighted" in repr(table)) == hasattr(model, "class_weight")


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LinearSVC(), GRADE),
        (lm.SGDClassifier("modified_huber"), GRADE == "a"),
        (lm.SGDClassifier("log_loss"), GRADE),
    ],
)
def test_other_scores_get_no_odds_ratios(model, y):
    selector = on_all(tabular(model), X, y)
    table, expected = selector.coefficients(X, y), selector.final_model(X, y).decision_function(X)
    np.testing.assert_allclose(rebuilt(table, X), expected.reshape(N, -1))
    assert {row.odds_ratio for row in table} == {None}


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (DecisionTreeRegressor(), AMOUNT, "DecisionTreeRegressor, has no coefficients"),
        (MultiOutputRegressor(DecisionTreeRegressor()), X, "MultiOutputRegressor, has no coef"),
        (tabular(SVC(kernel="linear")), GRADE, "SVC, has no coefficients"),
        (make_pipeline(pre.PolynomialFeatures(), lm.Ridge()), AMOUNT, "PolynomialFeatures"),
        (tabular(lm.Ridge()).set_params(tableencoder__max_bins=4), AMOUNT, "without bins"),
    ],
)
def test_other_models_are_refused(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        on_all(estimator, X, y).coefficients(X, y)


def test_bad_arguments_are_named():
    raw = X.assign(site=SITE)
    with pytest.raises(NotFittedError):
        ParetoFeatureSelector().coefficients(raw, AMOUNT)
    selector = on_all(tabular(lm.Ridge()), raw, AMOUNT)
    with pytest.raises(TypeError, match="reference must be a dict"):
        selector.coefficients(raw, AMOUNT, reference="east")
    with pytest.raises(ValueError, match=r"'south' for column 'site'.*'east', 'north'"):
        selector.coefficients(raw, AMOUNT, reference={"site": "south"})
    with pytest.raises(ValueError, match=r"names 'age'.*'site'"):
        selector.coefficients(raw, AMOUNT, reference={"age": 1})
