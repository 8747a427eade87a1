"""Checkpoints whose errors came from the estimator's own solver still resume.

``format1.<name>.ckpt`` was written by deap-fs 0.1.0, which had no fast engine for these problems.
It holds ``run(name)``, stopped by its callback after generation 2.
"""

import shutil
import warnings
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import NSGA2, FeatureSelectionProblem, ParetoFeatureSelector
from deap_fs.engines import _choice
from deap_fs.storage import StorageError

X, y = load_breast_cancer(return_X_y=True)
X, y = X[:300, :12], y[:300]
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())
PROBLEMS = {"logistic": (LOGISTIC, "neg_log_loss"), "bayes": (GaussianNB(), "roc_auc")}
SHIFT = 0.0


def run(name, scoring=None, **options):
    model, own_scoring = PROBLEMS[name]
    problem = FeatureSelectionProblem(X, y, model, scoring=scoring or own_scoring)
    return NSGA2(problem, 6, 36, seed=0).run(progress=False, **options), problem


def assert_resumes(name, path, **options):
    seen = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result, problem = run(
            name, checkpoint=path, callback=lambda s: seen.append(s.gen), **options
        )
    # The engine for naive Bayes gives the estimator's own errors.
    assert any("scored again" in str(each.message) for each in caught) == (name == "logistic")
    assert problem.uses_fast_path
    assert seen[:2] == [2, 3]
    masks = [*result.front, *result.population]
    assert [mask.fitness.values for mask in masks] == problem.recompute(masks)
    assert run(name, checkpoint=path, **options)[0].F.tolist() == result.F.tolist()


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_file_of_format_1_resumes_with_the_fast_engine(name, tmp_path):
    if name == "logistic" and LogisticRegression().get_params().get("penalty") != "deprecated":
        pytest.skip("the estimator had other parameters when the file was written")
    assert_resumes(name, shutil.copy(Path(__file__).with_name(f"format1.{name}.ckpt"), tmp_path))


def shifted_miss(y, shares):
    return abs(y - shares).mean() + SHIFT


def test_the_solvers_errors_are_told_from_an_edit(tmp_path, monkeypatch):
    scoring = make_scorer(shifted_miss, response_method="predict_proba", greater_is_better=False)
    with monkeypatch.context() as patch:
        patch.setattr(_choice, "FAST_ENGINES", [])
        run("logistic", scoring, checkpoint=tmp_path / "run", callback=lambda s: s.gen == 2)
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "SHIFT", 1e-4)
        with pytest.raises(StorageError, match="has changed"):
            run("logistic", scoring, checkpoint=tmp_path / "run")
    assert_resumes("logistic", tmp_path / "run", scoring=scoring)


def test_a_selector_keeps_a_pick_that_the_solver_made(tmp_path, monkeypatch):
    options = {"scoring": "neg_log_loss", "random_state": 0, "checkpoint": tmp_path / "fit"}
    selector = ParetoFeatureSelector(LOGISTIC, search="nsga2", max_evals=60, **options)
    with monkeypatch.context() as patch:
        patch.setattr(_choice, "FAST_ENGINES", [])
        pick = selector.fit(X[:, :4], y).get_support().tolist()
    monkeypatch.delattr("deap_fs.search.base.Search.run")
    assert selector.fit(X[:, :4], y).get_support().tolist() == pick
