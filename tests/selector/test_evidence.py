"""Which features are relevant and needed, on data whose truth is known."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier

from deap_fs import ParetoFeatureSelector, assess, tabular

# So strict a rate lets a test expect no false feature at all.
STRICT = 0.002


def evidence(X, y, model=None, *, groups=None, sample_weight=None, fdr=STRICT, **options):
    selector = ParetoFeatureSelector(model or Ridge(), random_state=0, **options)
    return selector.fit(X, y, groups, sample_weight).evidence(X, y, groups, sample_weight, fdr=fdr)


def normal(n_rows=300, n_columns=12, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_columns + 1))
    return values[:, 1:], values[:, 0]


def test_a_proxy_is_relevant_but_not_needed_even_if_it_is_picked():
    X, noise = normal()
    X[:, 2] += X[:, 0]
    table = evidence(X, X[:, 0] + X[:, 1] + noise, required=[2, 3])
    assert sorted(table.relevant) == ["x0", "x1", "x2"]
    assert sorted(table.needed) == ["x0", "x1"]
    assert (table["x2"].picked, table["x2"].required, table["x0"].required) == (True, True, False)


def test_neither_of_two_picked_copies_is_needed():
    X, noise = normal()
    X[:, 1] = np.exp(X[:, 0])
    table = evidence(X, X[:, 0] + noise, required=[0, 1])
    assert (sorted(table.relevant), table.needed) == (["x0", "x1"], [])


def test_curves_interactions_and_suppressors_are_found_outside_the_pick():
    X, noise = normal(600)
    y = X[:, 0] + 0.5 * X[:, 1] ** 2 + X[:, 0] * X[:, 2] + noise / 2
    X[:, 0] += X[:, 3] / 2
    table = evidence(X, y, max_features=1)
    assert sorted(table.relevant) == ["x0", "x1", "x2", "x3"]
    assert (table["x2"].found, table["x3"].found) == ("in an interaction", "given the pick")
    assert table["x5"].found == ""


def test_pairs_that_matter_only_together_are_needed():
    X, noise = normal(400)
    table = evidence(X, X[:, 0] * X[:, 1] > 0, KNeighborsClassifier())
    assert sorted(table.needed) == ["x0", "x1"]
    X[:, 1] = X[:, 0] + X[:, 1] / 10
    table = evidence(X, X[:, 1] - X[:, 0] + noise / 20, Ridge(1e-3))
    assert sorted(table.needed) == ["x0", "x1"]


def test_a_pick_that_fits_noise_proves_nothing():
    X, y = normal(60, 2000)
    selector = ParetoFeatureSelector(Ridge(), min_features=8, max_features=8, random_state=0)
    picked = selector.fit_transform(X, y)
    assert Ridge().fit(picked, y).score(picked, y) > 0.6
    table = selector.evidence(X, y, fdr=STRICT)
    assert table.relevant == table.needed == []


@pytest.mark.parametrize("n_columns", [1, 40])
def test_a_lone_effect_has_about_the_p_value_of_a_corrected_correlation(n_columns):
    X, noise = normal(2000, n_columns)
    y = 0.1 * X[:, 0] + noise
    row, expected = evidence(X, y, max_features=1)["x0"], n_columns * stats.pearsonr(X[:, 0], y)[1]
    assert expected / 1.5 < row.q_value < 3 * expected
    assert row.q_value <= row.p_needed < 5 * expected


@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 300)])
def test_rare_values_that_meet_a_rare_class_by_chance_are_not_relevant(weights):
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 2000)) < 0.01, rng.random(300) < 0.04
    varying = X[:, X.any(axis=0)]
    assert stats.pearsonr(varying.T * 1.0, y[None] * 1.0, axis=1).pvalue.min() < 0.001 / 2000
    table = evidence(X, y, LogisticRegression(), sample_weight=weights, fdr=0.05, max_features=3)
    assert table.relevant == []


@pytest.mark.parametrize("kind", ["groups", "copies"])
def test_repeated_measurements_are_not_independent_evidence(kind):
    X, noise = normal(80, 60)
    groups = np.random.default_rng(0).permutation(480) % 80
    X, y = X[groups], (2 * X[:, 0] + noise)[groups]
    if kind == "groups":
        X += normal(480, 60, 1)[0] / 3
    table = evidence(X, y, groups=groups if kind == "groups" else None)
    assert table.relevant == table.needed == ["x0"]
    assert "the 80 " in str(table)
    assert len(evidence(X + normal(480, 60, 2)[0], y).relevant) > 1


def test_an_effect_within_groups_is_found():
    X, noise = normal(400)
    groups = np.arange(400) // 8
    assert evidence(X, X[:, 0] + noise + noise[groups], groups=groups).relevant == ["x0"]


def test_weights_say_which_rows_matter_and_are_not_counts():
    X, noise = normal(400)
    first = np.random.default_rng(0).random(400) < 0.5
    y = np.where(first, X[:, 0], X[:, 1]) + noise
    table = evidence(X, y, sample_weight=np.where(first, 1, 0.001), max_features=1)
    scaled = evidence(X, y, sample_weight=np.where(first, 1000, 1), max_features=1)
    assert table.relevant == ["x0"]
    pd.testing.assert_frame_equal(table.to_frame(), scaled.to_frame())
    assert evidence(X, y, sample_weight=~first).relevant == ["x1"]


def raw_table():
    rng, (X, noise) = np.random.default_rng(0), normal(900, 3)
    town, colour = rng.integers(150, size=900), rng.choice(["red", "green", "blue"], 900)
    is_absent = rng.random(900) < 0.3
    frame = pd.DataFrame(
        {
            "row": np.arange(900),
            "same": 1.0,
            "town": [f"town {each}" for each in town],
            "street": [f"street {each}" for each in rng.integers(150, size=900)],
            "colour": colour,
            "sex": rng.choice(["f", "m"], 900),
            "test": np.where(is_absent, np.nan, X[:, 0]),
            "gaps": np.where(rng.random(900) < 0.3, np.nan, X[:, 1]),
        }
    )
    return frame, rng.normal(size=150)[town] + (colour == "red") + is_absent + noise


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_categories_and_missing_values_are_tested_and_row_numbers_are_not(convert):
    X, y = raw_table()
    table = evidence(convert(X), y, tabular(Ridge()), required=["street", "gaps"])
    assert sorted(table.relevant) == sorted(table.needed) == ["colour", "test", "town"]
    assert {row.feature for row in table} == set(X) - {"row", "same"}


def test_a_named_group_is_one_feature():
    X, noise = normal()
    table = evidence(X, X[:, 1] + X[:, 5] + noise, feature_groups={"panel": [0, 1, 2]})
    assert sorted(table.relevant) == sorted(table.needed) == ["panel", "x5"]
    assert len(table) == 10


def test_several_classes_and_several_outputs():
    X, noise = normal()
    classes = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
    assert sorted(evidence(X, classes, LogisticRegression()).needed) == ["x0", "x1", "x2"]
    assert sorted(evidence(X, X[:, :2] + noise[:, None]).needed) == ["x0", "x1"]


def test_survival_records():
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()
    X, rng = normal(200, 3)[0], np.random.default_rng(1)
    time, end = rng.exponential(np.exp(X[:, 0])), rng.exponential(2, 200)
    table = evidence(X, np.rec.fromarrays([time < end, np.minimum(time, end)]), cox)
    assert table.relevant == ["x0"]
    assert "censoring" in str(table)


def test_sparse_and_dense_tables_agree():
    X, noise = normal()
    X, y = X.clip(0), X[:, 0] + noise
    dense, other = (evidence(each, y, max_features=1) for each in (X, sparse.csr_array(X)))
    pd.testing.assert_frame_equal(dense.to_frame(), other.to_frame())


def test_time_order_is_refused_unless_groups_name_the_periods():
    X, noise = normal()
    walks, y = pd.DataFrame(X.cumsum(axis=0)).add_prefix("x"), noise.cumsum()
    with pytest.raises(ValueError, match=r"neighbouring rows.*groups="):
        evidence(walks, y)
    with pytest.raises(ValueError, match="autocorrelated along"):
        evidence(walks.set_index(pd.date_range("2020", periods=300)), y)
    with pytest.raises(ValueError, match="later rows"):
        evidence(X, noise, cv=TimeSeriesSplit(3))
    assert evidence(walks, y, groups=np.arange(300) // 50).relevant == []


def test_the_table_prints_converts_and_pickles():
    X, noise = normal(200, 30)
    X = pd.DataFrame(X + noise[:, None]).add_prefix("<b>")
    selector = ParetoFeatureSelector(Ridge(), max_features=2, random_state=0).fit(X, noise)
    table = selector.evidence(X, noise, fdr=0.1)
    assert "30 of 30 features" in str(table)
    assert "rate of 10%" in str(table)
    assert "8 more are relevant" in str(table)
    assert "<b>" not in table._repr_html_()
    frame = table.to_frame().set_index("feature")
    assert table.to_frame("polars")["q_value"].to_list() == frame.q_value.tolist()
    assert set(frame.index[:2]) == set(frame.index[frame.picked]) == set(selector.picked_.names)
    assert frame.p_needed[2:].isna().all()
    assert table[0] == table[frame.index[0]]
    assert str(pickle.loads(pickle.dumps(table))) == str(table)
    assert table.provenance == selector.alternatives(X, noise).provenance


def test_bad_arguments_are_named():
    X, y = normal()
    selector = ParetoFeatureSelector(Ridge(), random_state=0)
    with pytest.raises(NotFittedError):
        selector.evidence(X, y)
    selector.fit(X, y)
    for fdr in 0, 1, 5, "0.05", np.nan:
        with pytest.raises(ValueError, match="fdr must be"):
            selector.evidence(X, y, fdr=fdr)
    with pytest.raises(ValueError, match="y differs"):
        selector.evidence(X, y[::-1])


def test_the_text_accounts_for_every_feature_and_denies_no_relation():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=200)
    X = np.c_[signal[:, None] + rng.normal(size=(200, 30)), np.ones(200)]
    selector = ParetoFeatureSelector(Ridge(), max_features=2, random_state=0).fit(X, signal)
    text = " ".join(str(selector.evidence(X, signal)).split())
    assert "30 of 30 features" in text
    assert "could not be picked were not tested: 1." in text
    assert "8 more are relevant, beyond those in the table." in text
    assert text.count("yes, clearest ") == 22
    page = assess(selector, X, signal, cv=2).to_html(evidence=selector.evidence(X, signal))
    assert "false discovery rate of 5% (Benjamini-Hochberg)" in page
