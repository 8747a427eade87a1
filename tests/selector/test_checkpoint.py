"""A stored fit or assessment resumes only while it would still give the same errors."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.naive_bayes import GaussianNB

from deap_fs import ParetoFeatureSelector, assess
from deap_fs.storage import StorageError

X, y = load_wine(return_X_y=True)
QUICK = {"max_evals": 12, "pop_size": 4, "cv": 2, "random_state": 0}
SETTINGS = {"penalty": 0.0}
SAMPLES = {"fit": "format1.selector.ckpt", "assess": "format1.assess.ckpt"}
each_call = pytest.mark.parametrize("call", ["fit", "assess"])


def run(call, path, **options):
    if call == "assess":
        return repr(assess(ParetoFeatureSelector(**QUICK | options), X, y, cv=2, checkpoint=path))
    return repr(ParetoFeatureSelector(checkpoint=path, **QUICK | options).fit(X, y).subsets_)


def penalised(model, X, y):
    return model.score(X, y) - SETTINGS["penalty"] * max(0, X.shape[1] - 4)


class Model(GaussianNB):
    pass


class Unseeded(GaussianNB):
    def predict(self, X):
        return np.random.default_rng().permutation(super().predict(X))


@each_call
def test_an_edited_scorer_or_estimator_is_refused(call, tmp_path, monkeypatch):
    options = {"estimator": Model(), "scoring": penalised}
    expected = run(call, tmp_path / "run", **options)
    for edit in (
        lambda patch: patch.setitem(SETTINGS, "penalty", 0.01),
        lambda patch: patch.setattr(Model, "predict", lambda self, X: np.zeros(len(X)), False),
    ):
        with monkeypatch.context() as patch:
            edit(patch)
            with pytest.raises(StorageError, match="other data or settings"):
                run(call, tmp_path / "run", **options)
    assert run(call, tmp_path / "run", **options) == expected


@each_call
def test_an_estimator_with_noise_of_its_own_still_resumes(call, tmp_path):
    assert len({run(call, tmp_path / "run", estimator=Unseeded()) for _ in range(2)}) == 1


@each_call
def test_a_file_from_before_a_parameter_was_added_opens(call, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "storage" / SAMPLES[call], tmp_path)
    X, y = load_iris(return_X_y=True)

    def run(**options):
        selector = ParetoFeatureSelector(random_state=0, **options)
        if call == "assess":
            return assess(selector, X, y, cv=2, checkpoint=path).error
        return selector.set_params(checkpoint=path).fit(X, y).subsets_[1].search_error

    assert run(task="auto") == pytest.approx({"fit": 0.04333, "assess": 0.09333}[call], abs=1e-5)
    with pytest.raises(StorageError, match="task was 'auto' and is now 'classification'"):
        run(task="classification")


def test_the_check_leaves_the_global_streams_as_a_run_without_it_does(tmp_path):
    def noisy(model, X, y):
        return model.score(X, y) + np.random.random() / 100

    results = []
    for path in None, tmp_path / "run":
        np.random.seed(0)
        results.append(run("fit", path, estimator=GaussianNB(), scoring=noisy))
    assert results[0] == results[1]
