"""Checkpoints of format 2, on tables for which a number of folds now stands for other folds."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge

from deap_fs import ParetoFeatureSelector, assess
from deap_fs.storage import read


def sorted_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4)).round(3)
    X = X[np.argsort(2 * X[:, 0] + X[:, 1], kind="stable")]
    return Ridge(), X, (2 * X[:, 0] + X[:, 1] + 0.4 * rng.normal(size=90)).round(3)


def oversampled_rows():
    rng = np.random.default_rng(0)
    rare, first = rng.normal(size=(12, 5)) + 1, rng.integers(12, size=48)
    second = (first + rng.integers(1, 12, size=48)) % 12
    made = rare[first] + rng.random((48, 1)) * (rare[second] - rare[first])
    X = np.r_[rng.normal(size=(60, 5)), rare, made].round(12)
    return LogisticRegression(), X, np.arange(120) // 60


def years_of_schooling():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)).round(3)
    years = (12 + 3 * rng.normal(size=500)).round().clip(5, 18).astype(int)
    return None, X, years


def selector(model, **options):
    return ParetoFeatureSelector(model, max_evals=40, pop_size=10, random_state=0, **options)


def sample(name, folder):
    return Path(shutil.copy(Path(__file__).with_name(f"format2.{name}.ckpt"), folder))


def stored(path, kind):
    return read(path, f"{kind} checkpoint").content["state"]


@pytest.mark.parametrize("table", [sorted_rows, oversampled_rows, years_of_schooling])
def test_a_finished_assessment_gives_its_stored_errors(table, tmp_path):
    (model, X, y), path = table(), sample(table.__name__, tmp_path)
    errors = [part["error"] for part in stored(path, "assessment")["parts"]]
    for _ in range(2):
        report = assess(selector(model), X, y, cv=3, checkpoint=path)
        assert report.fold_errors.tolist() == errors
    assert "An earlier deap-fs drew these folds" in repr(report) or report.task == "classification"
    assert assess(selector(model), X, y, cv=3).fold_errors.tolist() != errors


def test_a_new_rival_runs_on_the_stored_folds(tmp_path):
    (model, X, y), path = sorted_rows(), sample("sorted_rows", tmp_path)
    report = assess(selector(model), X, y, cv=3, checkpoint=path, rivals={"first": [0]})
    for error, (train, test) in zip(report.baselines["first"], report.folds, strict=True):
        assert np.ptp(test) == len(test) - 1
        assert error == pytest.approx(
            1 - model.fit(X[train, :1], y[train]).score(X[test, :1], y[test])
        )


def test_no_rival_runs_beside_folds_whose_rows_are_unknown(tmp_path):
    (model, X, y), path = oversampled_rows(), sample("oversampled_rows", tmp_path)
    with pytest.raises(ValueError, match="no rival can be added"):
        assess(selector(model), X, y, cv=3, checkpoint=path, rivals={"first": [0]})


def test_an_unfinished_assessment_starts_anew(tmp_path):
    (model, X, y), path = sorted_rows(), sample("unfinished", tmp_path)
    assert len(stored(path, "assessment")["parts"]) == 1
    k_best, options = SelectKBest(f_regression, k=2), {"estimator": model, "cv": 3}
    resumed = assess(k_best, X, y, checkpoint=path, **options)
    assert repr(resumed) == repr(assess(k_best, X, y, **options))


@pytest.mark.parametrize("table", [sorted_rows, years_of_schooling])
def test_a_finished_fit_gives_its_stored_subsets(table, tmp_path):
    (model, X, y), path = table(), sample(f"{table.__name__}.fit", tmp_path)
    errors = [row[3] for row in stored(path, "selector")["subsets"]]
    resumed = selector(model, checkpoint=path).fit(X, y)
    assert [row.search_error for row in resumed.subsets_] == errors
    assert [row.search_error for row in selector(model).fit(X, y).subsets_] != errors
