"""Files of every format keep opening. The samples are never rewritten.

``format<n>.<name>.ckpt`` holds ``RUNS[name]``, stopped by its callback after generation 2. The
names that end in ``-finished`` ran to their end.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from deap import base, benchmarks, cma, tools
from sklearn.base import BaseEstimator
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deap_fs
from deap_fs import NSGA2, FeatureSelectionProblem, Result, SparseEA, SparseNSGA2
from deap_fs.storage import Journal, StorageError, describe, write

HERE = Path(__file__).parent
FRAME, y = load_wine(return_X_y=True, as_frame=True)
X, y = FRAME.to_numpy(), y.to_numpy()
BITS = np.random.RandomState(0).randint(2, size=(120, 10)).astype(float)
LABELS = (BITS[:, 0] + (np.random.RandomState(1).rand(120) < 0.15)) % 2 > 0
PEOPLE = np.random.RandomState(2).normal(size=(900, 8))
PENALTY = 0.01
SETTINGS = {"shift": 0.1}


def scorer(model, X, y):
    return model.score(X, y) - PENALTY * X.shape[1]


def shifted_generate(strategy):
    return [deap_fs.Vector(each + SETTINGS["shift"]) for each in strategy.generate(np.array)]


def neighbours():
    return make_pipeline(StandardScaler(), KNeighborsClassifier(3))


def search(method, *data, **settings):
    def run(**options):
        problem = FeatureSelectionProblem(*data, **settings | options.pop("problem", {}))
        return method(problem, 6, 48, seed=0).run(**options), problem

    return run


def loop(make_strategy, with_problem=False, generate=None):
    def run(**options):
        np.random.seed(0)
        strategy, toolbox, best = make_strategy(), base.Toolbox(), tools.HallOfFame(1)
        toolbox.register("generate", strategy.generate, deap_fs.Vector)
        toolbox.register("update", strategy.update)
        toolbox.register("evaluate", benchmarks.sphere)
        if generate:
            toolbox.register("generate", generate, strategy)
        if with_problem:
            deap_fs.register_eda(toolbox, FeatureSelectionProblem(X, y), strategy)
        population, _ = deap_fs.eaGenerateUpdate(toolbox, 6, best, verbose=False, **options)
        return [(list(each), each.fitness.values) for each in [*population, *best]]

    return run


SEARCHES = {
    "sparse_nsga2": search(SparseNSGA2, FRAME, y, required=["hue"]),
    "sparse_ea": search(SparseEA, X, y),
    "polars": search(NSGA2, pl.DataFrame(X), y),
}
LOOPS = {
    "emna": loop(lambda: deap_fs.EMNA([3.0] * 3, 1.0, 3, 6, seed=0)),
    "amalgam": loop(lambda: deap_fs.AMaLGaM([3.0] * 2, 1.0, lambda_=10)),
    "cma": loop(lambda: cma.Strategy([3.0] * 3, 1.0)),
    "pbil": loop(lambda: deap_fs.PBIL(13, lambda_=6, seed=0), with_problem=True),
}
# The library has changed how these are computed since format 1.
AFFECTED = {
    "ties": search(NSGA2, BITS, LABELS, neighbours()),
    "ties-finished": search(NSGA2, BITS, LABELS, neighbours()),
    "enumerated": search(NSGA2, BITS[:, :5], LABELS, neighbours()),
    "copies": search(NSGA2, np.tile(X, (2, 1)), np.tile(y, 2)),
    "ages": search(SparseNSGA2, PEOPLE, np.clip(40 + 10 * PEOPLE[:, 0], 18, 65).astype(int)),
    "row-numbers": search(SparseNSGA2, np.c_[np.arange(178), X], y),
}
OWN_CODE = {
    "scorer-finished": search(NSGA2, BITS, LABELS, scoring=scorer),
    "operator": loop(lambda: deap_fs.EMNA([3.0], 1.0, 3, 6, seed=0), generate=shifted_generate),
}
RUNS = SEARCHES | LOOPS | AFFECTED | OWN_CODE


@pytest.fixture
def sample(tmp_path):
    return lambda name, n=1: Path(shutil.copy(HERE / f"format{n}.{name}.ckpt", tmp_path))


def summary(result, problem):
    population = [(mask.indices, mask.fitness.values) for mask in result.population]
    return result.F.tolist(), population, result.logbook.select("error"), problem.n_computed


def resumed(run, path):
    seen = []
    found = run(checkpoint=path, callback=lambda state: seen.append(state.gen))
    assert seen[:2] == [2, 3]
    return found


@pytest.mark.parametrize(("name", "n"), [*((name, 1) for name in SEARCHES), ("sparse_nsga2", 2)])
def test_a_search_resumes_exactly(name, n, sample):
    path, run = sample(name, n), SEARCHES[name]
    assert summary(*resumed(run, path)) == summary(*run(checkpoint=path)) == summary(*run())


@pytest.mark.parametrize(("name", "n"), [*((name, 1) for name in LOOPS), ("amalgam", 2)])
def test_a_loop_resumes(name, n, sample):
    path, run = sample(name, n), LOOPS[name]
    found = resumed(run, path)
    assert run(checkpoint=path) == found
    for (point, values), expected in zip(found, run(), strict=True):
        assert [*point, *values] == pytest.approx([*expected[0], *expected[1]])


@pytest.mark.parametrize("name", ["ties", "enumerated", "copies", "ages", "row-numbers"])
def test_errors_that_the_library_now_computes_differently_are_not_mixed(name, sample):
    path, run = sample(name), AFFECTED[name]
    with pytest.warns(UserWarning, match="scored again"):
        run(checkpoint=path, callback=lambda state: state.gen == 3)
    result, _ = run(checkpoint=path)
    unbroken, fresh = run()
    masks = [*result.front, *result.population]
    assert [mask.fitness.values for mask in masks] == fresh.evaluate_batch(masks)
    assert result.n_evals == unbroken.n_evals
    assert run(checkpoint=path)[0].F.tolist() == result.F.tolist()
    if name == "enumerated":
        assert result.logbook.select("error") == unbroken.logbook.select("error")
        assert result.F.tolist() == unbroken.F.tolist()
    if name == "ages":
        assert fresh.task == "regression"
    if name == "row-numbers":
        assert not any(mask[0] for mask in masks)


def test_a_finished_run_keeps_its_errors_out_of_the_cache(sample):
    path = sample("ties-finished")
    before = path.read_bytes()
    result, problem = AFFECTED["ties-finished"](checkpoint=path, callback=pytest.fail)
    # Format 1 shared the votes of tied neighbours, as the default estimator does.
    shared, own = (FeatureSelectionProblem(BITS, LABELS, each) for each in (None, neighbours()))
    assert [list(shared(mask)) for mask in result.masks] == result.F.tolist()
    assert problem.evaluate_batch(result.masks) == own.evaluate_batch(result.masks)
    assert problem.evaluate_batch(result.masks) != shared.evaluate_batch(result.masks)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("copies", {"cv": 4}),
        ("copies", {"cv": KFold(3, shuffle=True, random_state=0)}),
        ("sparse_ea", {"task": "regression"}),
        ("sparse_ea", {"estimator": make_pipeline(StandardScaler(), KNeighborsClassifier(5))}),
    ],
)
def test_the_users_own_changes_are_still_refused(name, change, sample):
    with pytest.raises(StorageError, match=r"problem\.(folds|estimator)"):
        RUNS[name](checkpoint=sample(name), problem=change)


def test_a_file_without_defaults_allows_one_that_was_none(tmp_path):
    class Model(BaseEstimator):
        def __init__(self, inputs=("X_val",), features="sqrt"):
            self.inputs, self.features = inputs, features

    def load(**stored):
        settings = {"model": describe(Model(**stored))}
        write(tmp_path / "run", "test", {"settings": settings, "state": 7})
        return Journal(tmp_path / "run", "test", {"model": Model()}).load()

    assert load(inputs=None) == 7
    with pytest.raises(StorageError, match="features was None and is now 'sqrt'"):
        load(features=None)


def test_a_frame_of_format_1_is_known_by_its_values(sample):
    table = pa.table(list(X.T), names=list("abcdefghijklm"))
    assert search(NSGA2, table, y)(checkpoint=sample("polars"))[0].n_evals == 48
    with pytest.raises(StorageError, match=r"problem\.X"):
        search(NSGA2, pl.DataFrame(X + 1), y)(checkpoint=sample("polars"))


def test_a_finished_run_with_the_users_scorer_says_that_its_errors_are_old(sample):
    run, path = OWN_CODE["scorer-finished"], sample("scorer-finished")
    assert "earlier deap-fs" in repr(run(checkpoint=path)[0])


def test_format_1_warns_of_a_setting_that_it_restores(sample, monkeypatch):
    expected = OWN_CODE["operator"]()
    monkeypatch.setitem(SETTINGS, "shift", 0.5)
    with pytest.warns(UserWarning, match=r"SETTINGS\['shift'\]"):
        found = OWN_CODE["operator"](checkpoint=sample("operator"))
    assert found[-1][1] == pytest.approx(expected[-1][1])


def test_notes_print_and_are_saved(tmp_path):
    assert Result.load(HERE / "format1.result").notes == ()
    result = Result.load(HERE / "format2.result")
    assert result.notes == ("a < b",)
    assert repr(result).splitlines()[1] == "a < b"
    assert "</p><p>a &lt; b</p><table" in result._repr_html_()
    found, problem = AFFECTED["copies"]()
    found.save(tmp_path / "file")
    assert Result.load(tmp_path / "file").notes == problem.notes != ()
    header = json.loads((tmp_path / "file").read_bytes().split(b"\n")[2])
    assert header["versions"]["deap-fs"] == deap_fs.__version__
