"""What each picked feature adds and what could replace it, against ``cross_val_score``."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.tree import DecisionTreeRegressor

from deap_fs import ParetoFeatureSelector, tabular

FOLDS = KFold(4, shuffle=True, random_state=0)
MSE = "neg_mean_squared_error"


def markers(seed=0, n_noise=6):
    """Return a table in which "twin" is nearly "a", "echo" only resembles it, and "b" is alone."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(120, 2 + n_noise)), columns=["a", "b", *range(n_noise)])
    X = X.rename(columns=str)
    X["twin"], X["echo"] = (X.a + noise * rng.normal(size=120) for noise in (0.02, 1.0))
    return X, 2 * X.a + X.b + 0.3 * rng.normal(size=120)


def selector_of(estimator=None, **options):
    options = {"scoring": MSE, "cv": FOLDS, "max_features": 2, "random_state": 0} | options
    return ParetoFeatureSelector(estimator or LinearRegression(), **options)


def error_of(X, y, model=None, cv=FOLDS, **options):
    return -cross_val_score(model or LinearRegression(), X, y, cv=cv, scoring=MSE, **options).mean()


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_errors_are_those_of_cross_val_score(seed):
    X, y = markers(seed)
    selector = selector_of().fit(X, y)
    first, second = table = selector.alternatives(X, y)
    (other,) = {"a", "twin"} - {first.feature}
    assert table.search_error == pytest.approx(selector.picked_.search_error)
    assert first.search_error_without == pytest.approx(error_of(X[["b"]], y))
    assert first.increase == pytest.approx(first.search_error_without - table.search_error)
    assert first.replacements == pytest.approx({other: error_of(X[[other, "b"]], y)})
    assert (second.feature, second.replacements) == ("b", {})
    assert table["b"] is second


def test_an_unrelated_column_that_adds_as_much_is_a_replacement():
    X = np.random.default_rng(0).normal(size=(400, 8))
    y = X[:, 0] + X[:, 1]
    selector = selector_of(max_features=1).fit(sparse.csr_matrix(X), y)
    (row,) = selector.alternatives(sparse.csr_matrix(X), y)
    assert sorted([row.feature, *row.replacements]) == ["x0", "x1"]
    assert row.search_error_without == pytest.approx(error_of(X, y, DummyRegressor()))


def test_a_score_that_only_the_model_knows_has_no_value_without_features():
    X, _ = markers(n_noise=0)
    counts = np.exp(X.a).round()
    selector = selector_of(PoissonRegressor(), scoring=None, max_features=1, cv=2).fit(X, counts)
    table = selector.alternatives(X, counts)
    assert np.isnan(table[0].search_error_without)
    assert sorted([table[0].feature, *table[0].replacements]) == ["a", "twin"]
    assert "unknown" in repr(table)


def test_noise_does_not_replace_a_feature_that_adds_nothing():
    X, y = markers(n_noise=2000)
    selector = selector_of(min_features=3, max_features=3).fit(X, y)
    assert {name for row in selector.alternatives(X, y) for name in row.replacements} <= {
        "a",
        "twin",
    }


def test_groups_and_weights_reach_the_folds_the_fits_and_the_scores():
    X, y = markers()
    groups, weights = np.arange(120) % 8, np.random.default_rng(0).exponential(size=120)
    selector = selector_of(cv=GroupKFold(4)).fit(X, y, groups, weights)
    errors = []
    for train, test in GroupKFold(4).split(X, y, groups):
        model = LinearRegression().fit(X[["b"]].iloc[train], y[train], weights[train])
        predicted = model.predict(X[["b"]].iloc[test])
        errors.append(mean_squared_error(y[test], predicted, sample_weight=weights[test]))
    row = selector.alternatives(X, y, groups, weights)[0]
    assert row.search_error_without == pytest.approx(np.mean(errors))
    for given_again, message in [
        ({"sample_weight": weights}, "fitted with groups"),
        ({"groups": groups}, "fitted with sample_weight"),
        ({"groups": groups[::-1], "sample_weight": weights}, "groups differs"),
    ]:
        with pytest.raises(ValueError, match=message):
            selector.alternatives(X, y, **given_again)


def test_swaps_meet_the_constraints():
    X, y = markers()
    row = selector_of(required=["a"]).fit(X, y).alternatives(X, y)["a"]
    assert (row.required, row.replacements) == (True, {})
    costs = dict.fromkeys(X, 1) | {"twin": 2}
    for max_cost, names in (2, ["a"]), (3, ["a", "twin"]):
        selector = selector_of(costs=costs, max_cost=max_cost).fit(X, y)
        row = selector.alternatives(X, y)[0]
        assert sorted([row.feature, *row.replacements]) == names


@pytest.mark.parametrize(
    ("feature_groups", "names"),
    [({"panel": ["twin", "0"]}, ["a", "panel"]), ([["twin", "0"]], ["0 + twin", "a"])],
)
def test_a_feature_group_is_swapped_whole(feature_groups, names):
    X, y = markers()
    selector = selector_of(feature_groups=feature_groups, max_features=3, pick="one_standard_error")
    row = (table := selector.fit(X, y).alternatives(X, y))[0]
    assert sorted([row.feature, *row.replacements]) == names
    errors = [error_of(X[["b", *columns]], y) for columns in (["a"], ["twin", "0"])]
    assert sorted([table.search_error, *row.replacements.values()]) == pytest.approx(sorted(errors))


def test_a_slow_model_is_fitted_only_for_a_shortlist(monkeypatch):
    X, y = markers(n_noise=300)
    X = pd.concat([X, pd.DataFrame({f"copy {i}": X.a for i in range(40)})], axis=1)
    selector = selector_of(DecisionTreeRegressor(max_depth=3), max_features=1, cv=2).fit(X, y)
    fits, fit = [], DecisionTreeRegressor.fit

    def counted(self, X, y, sample_weight=None, check_input=True):
        fits.append(X.shape[1])
        return fit(self, X, y, sample_weight, check_input)

    monkeypatch.setattr(DecisionTreeRegressor, "fit", counted)
    table = selector.alternatives(X, y)
    assert len(table[0].replacements) >= 19
    assert fits.count(1) == 2 * 21
    assert "cut to the first 20" in repr(table)
    assert len(selector.alternatives(X, y, max_candidates=3)[0].replacements) <= 3


@pytest.mark.parametrize(("n_classes", "n_tried"), [(3, 30), (150, 6)])
def test_many_classes_get_the_shortlist_of_a_slow_model(n_classes, n_tried):
    rng, y = np.random.default_rng(0), np.arange(1200) % n_classes
    X = np.tile(rng.normal(size=(n_classes, 3))[y] + rng.normal(size=(1200, 3)), 31)
    options = {"min_features": 3, "max_features": 3, "max_evals": 60, "scoring": "neg_log_loss"}
    selector = selector_of(LogisticRegression(), cv=2, **options).fit(X, y)
    table = selector.alternatives(X, y)
    assert ("cut to the first 6" in repr(table)) == (n_tried == 6)
    assert all(len(row.replacements) >= n_tried for row in table)


def test_it_works_after_a_pickle_a_checkpoint_or_an_iterator_of_folds(tmp_path):
    X, y = markers()
    options = {"cv": None, "random_state": None, "checkpoint": tmp_path / "fit.ckpt"}
    first, resumed = (selector_of(**options).fit(X, y) for _ in range(2))
    expected = first.alternatives(X, y)
    assert resumed.alternatives(X, y) == expected
    assert pickle.loads(pickle.dumps(first)).alternatives(X, y) == expected
    once = selector_of(cv=FOLDS.split(X)).fit(X, y)
    assert once.alternatives(X, y) == selector_of().fit(X, y).alternatives(X, y)


def test_other_data_are_refused():
    X, y = markers()
    selector = selector_of().fit(X, y)
    for table, target, message in [
        (X[:100], y[:100], "100 rows, and not 120"),
        (X[::-1], y[::-1], "other values in columns"),
        (X.assign(echo=2 * X.echo), y, "other values in column 'echo'"),
        (X.iloc[:, ::-1], y, "another order"),
        (X, y + 1, "y differs"),
    ]:
        with pytest.raises(ValueError, match=message):
            selector.alternatives(table, target)
    with pytest.raises(ValueError, match="max_candidates"):
        selector.alternatives(X, y, max_candidates=-1)


def test_a_raw_table_prints_and_converts():
    rng = np.random.default_rng(0)
    site = rng.choice(["east", "north", "west"], 120)
    X = pd.DataFrame({"<b>site": site, "<i>code": np.char.upper(site), "age": rng.normal(size=120)})
    X.loc[::7, "age"] = np.nan
    y = np.where((site == "north") ^ (rng.random(120) < 0.1), "ill", "well")
    selector = selector_of(tabular(LogisticRegression()), scoring="roc_auc", max_features=1)
    assert "search error" not in selector._repr_html_()
    table = selector.fit(X, y).alternatives(pl.from_pandas(X), y)
    frame = pd.DataFrame(list(table))
    assert frame.search_error_without.tolist() == [0.5]
    assert sorted([frame.feature[0], *frame.replacements[0]]) == ["<b>site", "<i>code"]
    assert "search error without" in repr(table)
    for html in (
        table._repr_html_(),
        selector._repr_mimebundle_()["text/html"],
        selector._repr_html_(),
    ):
        assert "search errors" in html
        assert f"&lt;{frame.feature[0][1:].replace('>', '&gt;')}" in html
        assert "<b>site" not in html
        assert "<i>code" not in html
    with config_context(display="text"):
        assert list(selector._repr_mimebundle_()) == ["text/plain"]
        assert not hasattr(selector, "_repr_html_")


def test_default_folds_keep_groups_apart_and_sample_a_tall_table():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(24_000) % 600)
    X = np.column_stack([rng.normal(size=600)[groups], rng.normal(size=24_000)])
    y = rng.normal(size=600)[groups]
    # Within a group, a tree would recall y from the first column.
    selector = selector_of(DecisionTreeRegressor(), cv=2, required=[0], max_features=1)
    table = selector.fit(X, y, groups).alternatives(X, y, groups)
    assert table.search_error > table[0].search_error_without > 0.8
    assert "of the 24,000 rows" in repr(table)
