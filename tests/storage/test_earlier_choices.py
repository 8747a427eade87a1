"""Files still open on tables for which the library now chooses other folds, columns or a task.

``format2.<name>.ckpt`` was written by deap-fs 0.2.0, and is never rewritten. It holds
``RUNS[name]``: to its end if the name ends in ``-finished``, and otherwise with ``is_cut``.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from deap import base, tools
from sklearn.model_selection import KFold

import deap_fs
from deap_fs import MOFSRFGA, NSGA2, FeatureSelectionProblem, SparseEA
from deap_fs.storage import StorageError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
rng = np.random.RandomState(0)
X = rng.normal(size=(120, 7))
AMOUNTS = X[:, 0] + 0.3 * rng.normal(size=120)
PLAIN = X, AMOUNTS > 0
EQUAL_X = np.tile(X[:60], (2, 1)), AMOUNTS  # Its rows counted as copies.
RISING = np.c_[rng.randint(1, 9, 120).cumsum(), X[:, :5]], AMOUNTS > 0  # Column 0 was barred.
YEARS = X, rng.normal(12, 2, 120).round().clip(8, 17).astype(int)  # These were classes.
PENALTY = 0.01


def scorer(model, X, y):
    return model.score(X, y) - PENALTY * X.shape[1]


def after_generation_2(is_cut):
    return lambda state: is_cut and state.gen == 2


def search(method, data, **settings):
    def run(path, is_cut=False, **changes):
        problem = FeatureSelectionProblem(*data, **settings | changes)
        result = method(problem, 4, 40, seed=0).run(
            checkpoint=path, callback=after_generation_2(is_cut)
        )
        return result, [*result.front, *result.population], problem

    return run


def loop(path, is_cut=False):
    problem, toolbox, front = FeatureSelectionProblem(*EQUAL_X), base.Toolbox(), tools.ParetoFront()
    deap_fs.register_nsga2(toolbox, problem, seed=0)
    options = {"verbose": False, "checkpoint": path, "callback": after_generation_2(is_cut)}
    population, logbook = deap_fs.eaMuPlusLambda(
        toolbox.population(4), toolbox, 4, 4, 0.5, 0.5, 5, halloffame=front, **options
    )
    return logbook, [*front, *population], problem


def study(path, methods=None, n_runs=1, **options):
    datasets = {"plain": PLAIN, "equal": EQUAL_X, "years": YEARS}
    sizes = {"n_runs": n_runs, "max_evals": 12, "pop_size": 4, "seed": 0}
    return deap_fs.study(methods or {"a": NSGA2}, datasets, checkpoint=path, **sizes, **options)


RUNS = {
    "equal-x": loop,
    "rising": search(SparseEA, RISING),  # With one column fewer, it went through all subsets.
    "years": search(MOFSRFGA, YEARS),
    "years-finished": search(NSGA2, YEARS),
    "scorer-finished": search(NSGA2, EQUAL_X, scoring=scorer),
    "study-finished": study,
}


@pytest.fixture
def sample(tmp_path):
    here = Path(__file__).parent
    return lambda name: Path(shutil.copy(here / f"format2.{name}.ckpt", tmp_path))


@pytest.mark.parametrize("name", ["equal-x", "rising", "years"])
def test_an_unfinished_run_is_scored_again(name, sample):
    with pytest.warns(UserWarning, match="scored again"):
        _, masks, _ = RUNS[name](path := sample(name))
    fresh = RUNS[name](None)[2]
    assert [mask.fitness.values for mask in masks] == fresh.evaluate_batch(masks)
    assert RUNS[name](path)[1] == masks


def test_a_finished_search_gives_its_stored_result(sample):
    before = (path := sample("years-finished")).read_bytes()
    result, masks, problem = RUNS["years-finished"](path)
    former = FeatureSelectionProblem(*YEARS, task="classification")
    assert problem.task == "regression"
    assert [mask.fitness.values for mask in masks] == former.evaluate_batch(masks)
    assert "earlier deap-fs" in repr(result)
    assert path.read_bytes() == before


def test_feature_scores_may_differ_in_their_last_digits(tmp_path, monkeypatch):
    def run(scale):
        scores = np.arange(1, 8) * scale
        method = MOFSRFGA(FeatureSelectionProblem(*PLAIN), 4, 12, seed=0, scores=scores)
        return method.run(checkpoint=tmp_path / "run").F.tolist()

    with monkeypatch.context() as patch:
        patch.setattr("deap_fs.storage._journal.REVISION", None)
        expected = run(1.0)
    assert run(1 + 1e-15) == expected


@pytest.mark.parametrize("change", [{"cv": 4}, {"cv": KFold(3)}, {"task": "regression"}])
def test_the_users_own_changes_are_refused(change, sample):
    with pytest.raises(StorageError, match=r"problem\.(folds|estimator)"):
        RUNS["years-finished"](sample("years-finished"), **change)


def test_an_edit_is_told_from_other_folds(sample, monkeypatch):
    run, path = RUNS["scorer-finished"], sample("scorer-finished")
    assert "earlier deap-fs" in repr(run(path)[0])
    monkeypatch.setitem(globals(), "PENALTY", 0.02)
    with pytest.raises(StorageError, match=r"PENALTY was 0\.01"):
        run(path)


def test_a_file_of_this_version_allows_no_other_folds(tmp_path):
    run = search(NSGA2, PLAIN)
    run(tmp_path / "run", cv=KFold(3, shuffle=True, random_state=0))
    with pytest.raises(StorageError, match=r"problem\.folds"):
        run(tmp_path / "run")


def test_a_finished_study_gives_its_stored_runs(sample):
    before = (path := sample("study-finished")).read_bytes()
    stored, fresh = study(path), study(None)
    for name, is_same in {"plain": True, "equal": False, "years": False}.items():
        fronts = [each.runs[name]["a"][0].train.tolist() for each in (stored, fresh)]
        assert (fronts[0] == fronts[1]) == bool(stored.splits[name]) == is_same
        assert (f"{name}: These runs are from an earlier" in str(stored.notes)) != is_same
    with pytest.raises(StorageError, match="split otherwise"):
        study(path, outer_cv=KFold(3))
    assert path.read_bytes() == before


def test_a_method_of_an_old_study_may_be_left_out_and_put_back(sample):
    seconds = study(path := sample("study-finished")).runs["plain"]["a"][0].seconds
    with pytest.warns(UserWarning, match="'equal', 'years'.*start anew"):
        study(path, {"b": SparseEA})
    assert study(path, {"a": NSGA2, "b": SparseEA}).runs["plain"]["a"][0].seconds == seconds


def test_an_unfinished_study_starts_only_its_outdated_tables_anew(sample):
    before = (path := sample("study-finished")).read_bytes()
    seconds = study(path).runs["plain"]["a"][0].seconds
    with pytest.warns(UserWarning, match="'equal', 'years'.*start anew"):
        study(path, n_runs=2)
    resumed, fresh = study(path, n_runs=2), study(None, n_runs=2)
    for name in fresh.runs:
        for ours, theirs in zip(resumed.runs[name]["a"], fresh.runs[name]["a"], strict=True):
            assert ours.test.tolist() == theirs.test.tolist()
    assert resumed.runs["plain"]["a"][0].seconds == seconds
    assert resumed.notes == fresh.notes
    assert Path(f"{path}.previous").read_bytes() == before
