"""Searches resume exactly, and results survive a round trip through a file."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

from deap_fs import (
    DAEA,
    MOFSRFGA,
    NSGA2,
    BinaryPSO,
    FeatureSelectionProblem,
    ForwardSelection,
    RandomSearch,
    Result,
    SparseEA,
    SparseNSGA2,
)
from deap_fs.storage import StorageError
from deap_fs.storage import _journal as journal

SEARCHES = [NSGA2, SparseNSGA2, MOFSRFGA, SparseEA, DAEA]
SEARCHES += [RandomSearch, BinaryPSO, ForwardSelection]
X, y = load_wine(return_X_y=True)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SHARE", 1e9)  # every generation is written
    return tmp_path / "run.ckpt"


def summary(result):
    log = [{k: v for k, v in row.items() if k != "gen_time"} for row in result.logbook]
    population = [(mask.indices, mask.fitness.values) for mask in result.population]
    return result.F.tolist(), result.subsets, population, log, result.n_evals, result.stop_reason


def not_from_scratch(state):
    assert state.gen > 0


def interrupt_at(monkeypatch, n):
    """Press Ctrl-C while the nth mask is being computed."""
    counted = FeatureSelectionProblem._counted

    def interrupting(problem, scores):
        if problem.n_computed == n:
            raise KeyboardInterrupt
        return counted(problem, scores)

    monkeypatch.setattr(FeatureSelectionProblem, "_counted", interrupting)


@pytest.mark.parametrize("method", SEARCHES)
@pytest.mark.parametrize(
    ("data", "seed", "budget"),
    [(X, 3, 155), (np.tile(X, 15), None, 155), (X[:, :6], 3, 100)],
    ids=["seeded", "unseeded and wide", "enumerated"],
)
def test_resume_after_ctrl_c(method, data, seed, budget, path, monkeypatch):
    def build(global_seed):
        random.seed(global_seed)
        return method(FeatureSelectionProblem(data, y), pop_size=10, max_evals=budget, seed=seed)

    unbroken = build(0)
    expected = summary(unbroken.run())
    broken = build(0)
    with monkeypatch.context() as patch:
        interrupt_at(patch, unbroken.problem.n_computed - 3)
        assert broken.run(checkpoint=path).interrupted
    interrupted = path.read_bytes()
    for search in broken, build(1):
        path.write_bytes(interrupted)
        assert summary(search.run(checkpoint=path, callback=not_from_scratch)) == expected
        assert search.problem.cache == unbroken.problem.cache
        assert search.problem.n_computed == unbroken.problem.n_computed
    search = build(2)
    assert summary(search.run(checkpoint=path, callback=pytest.fail)) == expected
    assert search.problem.n_computed == unbroken.problem.n_computed


def test_a_seeded_search_leaves_the_global_streams_alone(path):
    for seed, stop in enumerate([lambda state: state.gen == 2, None]):
        random.seed(seed)
        np.random.seed(seed)
        NSGA2(FeatureSelectionProblem(X, y), 10, 80, seed=0).run(checkpoint=path, callback=stop)
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()


class Picky(DummyClassifier):
    def fit(self, X, y):
        if X.shape[1] % 2:
            raise ArithmeticError("odd")
        return super().fit(X, y)


def test_failures_are_still_counted_after_a_resume(path):
    def warning(**options):
        with pytest.warns(FitFailedWarning) as caught:
            NSGA2(FeatureSelectionProblem(X, y, Picky()), 8, 40, seed=0).run(**options)
        return str(caught[0].message)

    stopped = warning(checkpoint=path, callback=lambda state: state.gen == 1)
    assert warning(checkpoint=path) == warning() != stopped


def test_other_problems_and_settings_are_refused(path):
    def run(problem=None, method=NSGA2, patience=None, **options):
        problem = FeatureSelectionProblem(**{"X": X, "y": y} | (problem or {}))
        search = method(problem, **{"pop_size": 10, "max_evals": 30, "seed": 0} | options)
        return summary(search.run(checkpoint=path, patience=patience))

    expected, before = run(), path.read_bytes()
    nudged = X.copy()
    nudged[90, 6] += 1e-9
    for name, value in {
        "X": nudged,
        "y": (y + 1) % 3,
        "estimator": KNeighborsClassifier(),
        "cv": KFold(3, shuffle=True, random_state=0),
        "scoring": "balanced_accuracy",
        "sample_weight": y + 1,
        "max_features": 5,
        "required": [0],
        "feature_groups": [[0, 1]],
        "costs": np.arange(13),
    }.items():
        with pytest.raises(StorageError, match=r"other data or settings \(problem\."):
            run({name: value})
    others = {"method": DAEA, "patience": 3, "pop_size": 12, "max_evals": 40, "seed": 1, "pc": 0.5}
    for name, value in others.items():
        with pytest.raises(StorageError, match=f"{name} was"):
            run(**{name: value})
    assert run({"n_jobs": 2}) == expected
    assert path.read_bytes() == before


CHILD = """
import sys, time
from sklearn.datasets import load_wine
import deap_fs
from deap_fs.storage import _journal as journal

journal._SHARE = 1e9  # so that the kill is likely to land in a write
X, y = load_wine(return_X_y=True, as_frame=True)
labels = y.map({0: "a", 1: "b", 2: "c"})
problem = deap_fs.FeatureSelectionProblem(X, labels, required={"hue", "ash"})

def report(state):
    if state.gen == 10:
        print(flush=True)
    if state.gen == 90:
        time.sleep(60)

deap_fs.SparseNSGA2(problem, 10, 1000, seed=0).run(checkpoint=sys.argv[1], callback=report)
"""


@pytest.mark.slow
def test_resume_after_kill_9(path):
    command, env = [sys.executable, "-c", CHILD, path], os.environ | {"PYTHONHASHSEED": "7"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as child:
        try:
            assert child.stdout.readline()
            time.sleep(0.05)
        finally:
            child.kill()

    def run(**options):
        frame, labels = load_wine(return_X_y=True, as_frame=True)
        labels = labels.map({0: "a", 1: "b", 2: "c"})
        problem = FeatureSelectionProblem(frame, labels, required={"hue", "ash"})
        return summary(SparseNSGA2(problem, 10, 1000, seed=0).run(**options)), problem.n_computed

    seen = []
    assert run(checkpoint=path, callback=lambda state: seen.append(state.gen)) == run()
    assert seen[0] >= 10
    assert list(path.parent.iterdir()) == [path]


def test_a_saved_result_loads_as_it_was(path):
    problem = FeatureSelectionProblem(X, y, costs=np.linspace(0.1, 2, 13))
    result = NSGA2(problem, 10, 90, seed=0).run()
    result.logbook[2]["note"] = np.arange(2.0).sum()
    result.save(path)
    loaded = Result.load(str(path))
    assert summary(loaded) == summary(result)
    assert (repr(loaded), str(loaded.logbook)) == (repr(result), str(result.logbook))
    with pytest.raises(StorageError, match="holds a 'result'"):
        NSGA2(problem).run(checkpoint=path)


def test_an_empty_result_loads(path, monkeypatch):
    interrupt_at(monkeypatch, 0)
    NSGA2(FeatureSelectionProblem(X, y)).run().save(path)
    assert Result.load(path).interrupted
    assert Result.load(path).masks.shape == (0, 13)


def test_a_result_of_format_1_still_loads():
    result = Result.load(Path(__file__).with_name("format1.result"))
    problem = FeatureSelectionProblem(X[:, :4], y)
    assert (result.n_evals, result.stop_reason, len(result.logbook)) == (15, "exhausted", 3)
    assert result.F.tolist() == NSGA2(problem).run().F.tolist()
    assert [list(problem(mask)) for mask in result.masks] == result.F.tolist()
