"""Baselines that keep the required features, and rivals that are lists of columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import ParetoFeatureSelector, assess, nogueira_stability
from deap_fs.assessment import _fold
from deap_fs.storage import read, write

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 7)), columns=["age", "sex", *"abcde"])
X["e"] = X["age"] + 0.1 * X["e"]
y = 3 * X["age"] + X["a"] + 0.5 * RNG.normal(size=120)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))


def selector(**options):
    options = {"required": ["age", "sex"], "max_features": 3, "pick": 3} | options
    return ParetoFeatureSelector(Ridge(), random_state=0, **options)


def errors_of(*columns):
    return pytest.approx(1 - cross_val_score(Ridge(), X[list(columns)], y, cv=FOLDS))


def test_baselines_keep_the_required_features_and_fill_the_free_places():
    report = assess(selector(), X, y, cv=FOLDS)
    assert report.baselines["required only"] == errors_of("age", "sex")
    assert report.baselines["SelectKBest"] == errors_of("age", "sex", "e")
    assert report.baselines["lasso"] == errors_of("age", "sex", "a")  # e only repeats age
    assert report.k_best_errors_by_size[:, 0] == errors_of("age", "sex")
    assert report.beats("required only")
    assert "required features alone" in report.to_html()


def test_noise_beside_the_required_features_is_no_gain_and_is_not_stable():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 40))).add_prefix("m")
    report = assess(selector(min_features=3), X[["age", "sex"]].join(noise), y)
    assert report.beats("chance")
    assert not any(map(report.beats, ["required only", "SelectKBest", "lasso"]))
    assert report.stability == nogueira_stability(report.masks[:, 2:]) < 0.6
    assert "age (100%)" not in repr(report)


def test_required_groups_and_a_selector_in_a_pipeline():
    grouped = selector(required=["body"], feature_groups={"body": ["age", "sex"]}, max_features=2)
    piped = make_pipeline(StandardScaler(with_std=False), selector(required=[0, 1]))
    for each, names in (grouped, ["body"]), (piped, ["age", "sex"]):
        report = assess(each, X, y, cv=FOLDS)
        assert report.baselines["required only"] == errors_of("age", "sex")
        assert np.array(report.feature_names)[report.required].tolist() == names


def test_stored_folds_get_the_baselines_that_they_lack(tmp_path, monkeypatch):
    path, kind = tmp_path / "run", "assessment checkpoint"
    expected = repr(assess(selector(), X, y, cv=FOLDS, checkpoint=path))
    content = read(path, kind).content
    for part in content["state"]["parts"]:
        del part["outputs"], part["required"], part["required only"]
        part["SelectKBest"], part["k_best_errors"] = 9.0, [9.0, 9.0]
    write(path, kind, content)
    monkeypatch.delattr(_fold, "_own_result")
    assert repr(assess(selector(), X, y, cv=FOLDS, checkpoint=path)) == expected


def test_a_rival_may_list_names_positions_and_groups(tmp_path):
    ours = selector(required=None, feature_groups={"body": ["age", "sex"]})
    lists = ["age", "sex", "b"], np.array([0, 1, 3]), ("body", "b"), X.columns[[3, 1, 0]]
    options = {"cv": FOLDS, "checkpoint": tmp_path / "run"}
    report = assess(ours, X, y, rivals=dict(zip("wxyz", lists)), **options)
    for name in "wxyz":
        assert report.baselines[name] == errors_of("age", "sex", "b")
        assert report.beats(name)
    assert report.origin.settings["rival y"] == "['body', 'b']"
    assert assess(ours, X, y, rivals={"w": ["a"]}, **options).baselines["w"] == errors_of("a")


@pytest.mark.parametrize("columns", [["age", "height"], [7], [], [True, False]])
def test_a_bad_list_is_refused_before_any_selection(columns, monkeypatch):
    monkeypatch.delattr(_fold, "_own_result")
    with pytest.raises(ValueError, match=r"rivals\['few'\] (has|lists no)"):
        assess(SelectKBest(f_regression, k=2), X, y, rivals={"few": columns})
