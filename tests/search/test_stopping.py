"""Ctrl-C, max_time and checkpoints inside a generation. Only fits and kernels move the clock."""

import random
import shutil
from collections import Counter
from threading import get_ident
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from deap import base, tools
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

import deap_fs
from deap_fs import NSGA2, FeatureSelectionProblem
from deap_fs._runtime import pauses, threads, workers
from deap_fs.algorithms import _loop
from deap_fs.engines import _pace
from deap_fs.engines.neighbours import _search
from deap_fs.search import DAEA, MOFSRFGA, SparseEA, SparseNSGA2
from deap_fs.storage import StorageError, _journal

X, y = load_wine(return_X_y=True)
CLOCK = SimpleNamespace(now=0, events={})


class Slow(GaussianNB):
    """Each fit takes a second on the test's clock."""

    def fit(self, X, y):
        CLOCK.now += 1
        CLOCK.events.pop(CLOCK.now, lambda: None)()
        return super().fit(X, y)


class Unseeded(Slow):
    def fit(self, X, y):
        return super().fit(X * np.random.uniform(0.9, 1.1), y)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    fake = SimpleNamespace(perf_counter=lambda: CLOCK.now, time=lambda: CLOCK.now + 1000)
    for module in _loop, pauses, workers, deap_fs.search.base:
        monkeypatch.setattr(module, "time", fake)
    monkeypatch.setattr(_journal, "perf_counter", fake.perf_counter)
    CLOCK.now, CLOCK.events = 0, {}


def slow_search(method=NSGA2, model=Slow, data=X, **options):
    problem = FeatureSelectionProblem(data, y, model(), **options)
    CLOCK.now = 0
    np.random.seed(0)
    return method(problem, pop_size=6, max_evals=30, seed=0)


def summary(result):
    log = [{k: v for k, v in row.items() if k != "gen_time"} for row in result.logbook]
    population = [(mask.indices, mask.fitness.values) for mask in result.population]
    return result.F.tolist(), result.subsets, population, log, result.n_evals, result.stop_reason


def ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("seconds", [3, 7, 18, 25])
def test_max_time_stops_between_fits_with_the_best_so_far(seconds):
    search = slow_search()
    result = search.run(max_time=seconds)
    assert (CLOCK.now, result.stop_reason) == (seconds, "max_time")
    assert result.n_evals == result.logbook[-1]["evals"] >= search.problem.n_computed
    assert search.problem.n_computed == seconds // 3
    assert result.F[-1, 0] == min(search.problem.cache.values())
    assert len(result.population) == min(6, seconds // 3)


def test_a_run_without_a_result_gets_one_more_second():
    assert slow_search().run(max_time=1.5).n_evals == 1
    with pytest.warns(UserWarning, match="before any subset was evaluated"):
        result = slow_search().run(max_time=0.5)
    assert (CLOCK.now, result.n_evals, result.subsets) == (2, 0, [])
    assert "after 0 evaluations" in str(result)


def test_a_long_wait_for_the_compiler_does_not_use_up_that_second():
    search = slow_search(cv=2)
    CLOCK.events[1] = lambda: setattr(CLOCK, "now", 20)
    assert search.run(max_time=5).n_evals == 1


@pytest.mark.parametrize("seconds", [7, 46])
@pytest.mark.parametrize(
    ("method", "model", "data"),
    [
        *[(method, Slow, X) for method in (DAEA, MOFSRFGA, SparseEA, SparseNSGA2)],
        (NSGA2, Unseeded, X),
        (NSGA2, Slow, X[:, :4]),
    ],
)
def test_a_stopped_generation_resumes_and_repeats_no_subset(method, model, data, seconds, tmp_path):
    if seconds > 7 and data is not X:
        seconds = 22
    unbroken = slow_search(method, model, data)
    expected = summary(unbroken.run())
    path = tmp_path / "run"
    stopped = slow_search(method, model, data).run(checkpoint=path, max_time=seconds)
    assert stopped.stop_reason == "max_time"
    again = slow_search(method, model, data).run(checkpoint=path, max_time=seconds)
    assert summary(again) == summary(stopped)
    resumed = slow_search(method, model, data)
    assert summary(resumed.run(checkpoint=path)) == expected
    assert resumed.problem.cache == unbroken.problem.cache
    assert resumed.problem.n_computed == unbroken.problem.n_computed


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_errors_of_an_unfinished_first_generation_are_stored(is_killed, tmp_path):
    expected = summary(slow_search().run())
    n_fits, path, copy = CLOCK.now, tmp_path / "run", tmp_path / "copy"
    search = slow_search()
    CLOCK.events = {17: (lambda: shutil.copy(path, copy)) if is_killed else ctrl_c}
    assert search.run(checkpoint=path).interrupted != is_killed
    assert summary(slow_search().run(checkpoint=copy if is_killed else path)) == expected
    assert CLOCK.now == n_fits - 3 * 5 + 3 * 4  # Five subsets were stored, and four are checked.


def test_an_unfinished_first_generation_notices_a_changed_model(tmp_path, monkeypatch):
    slow_search().run(checkpoint=tmp_path / "run", max_time=7)
    monkeypatch.setattr(GaussianNB, "predict", lambda self, X: np.zeros(len(X), int))
    with pytest.raises(StorageError, match="objective has changed"):
        slow_search().run(checkpoint=tmp_path / "run")


def test_workers_stop_between_fits(monkeypatch):
    # Each worker has its own clock, as one that they shared would depend on their turns.
    fits, caller = Counter(), get_ident()

    def now():
        clocks = dict(fits)
        return max(clocks.values(), default=0) if get_ident() == caller else fits[get_ident()]

    class Counted(GaussianNB):
        def fit(self, X, y):
            fits[get_ident()] += 1
            return super().fit(X, y)

    monkeypatch.setattr(pauses.time, "perf_counter", now)
    monkeypatch.setattr(pauses.time, "time", now)
    with joblib.parallel_config(backend="threading"):
        search = slow_search(model=Counted, n_jobs=2, cv=10)
        fits.clear()
        result = search.run(max_time=25)
    assert (result.stop_reason, now()) == ("max_time", 25)
    assert 1 <= result.n_evals == search.problem.n_computed <= 4


@pytest.mark.parametrize(("seconds", "rows"), [(7, [2]), (25, [6, 2])])
def test_the_loop_cuts_a_generation_of_plain_lists(seconds, rows, tmp_path):
    class Bits(list):
        def __init__(self, bits):
            super().__init__(bits)
            self.fitness = deap_fs.Mask([1]).fitness

    def run(**options):
        toolbox, archive = base.Toolbox(), tools.ParetoFront()
        toolbox.register("evaluate", slow_search().problem)
        toolbox.register("mutate", tools.mutFlipBit, indpb=0.5)
        toolbox.register("select", tools.selNSGA2)
        random.seed(0)
        population = [Bits(random.choices([0, 1], k=13)) for _ in range(6)]
        arguments = population, toolbox, 6, 6, 0.0, 1.0, 2, None, archive, False
        log = deap_fs.eaMuPlusLambda(*arguments, **options)[1]
        return [each.fitness.values for each in (*population, *archive)], log.select("nevals")

    values, counts = run(max_time=seconds, checkpoint=tmp_path / "run")
    assert (CLOCK.now, counts) == (seconds, rows)
    assert all(values)
    assert run(checkpoint=tmp_path / "run") == run()


def test_neighbours_stop_inside_one_subset(monkeypatch):
    def kernel(data, rows, *others):
        CLOCK.now += 1
        n_queries.append(np.diff(rows[0][:, 3:]).sum())
        answer_folds(data, rows, *others)

    n_queries, answer_folds = [], _search.answer_folds
    monkeypatch.setattr(_search, "answer_folds", kernel)
    monkeypatch.setattr(_search, "PER_SECOND", 1)
    search = NSGA2(FeatureSelectionProblem(X, y, n_jobs=1), pop_size=6, seed=0)
    with pytest.warns(UserWarning, match="before any subset"):
        search.run(max_time=2)
    assert len(n_queries) == 3
    assert max(n_queries) <= _search.LANES


@pytest.mark.parametrize("has_text", [False, True])
@pytest.mark.parametrize("model", [None, GaussianNB(), RidgeClassifier(), LogisticRegression()])
def test_fast_engines_give_the_same_errors_a_subset_at_a_time(model, has_text, monkeypatch):
    data = pd.DataFrame((X - X.mean(axis=0)) / X.std(axis=0)).add_prefix("x")
    if has_text:
        data["x0"], model = np.where(data["x0"] > 0, "a", "b"), model and deap_fs.tabular(model)
    masks = np.random.default_rng(0).random((8, 13)) < 0.5
    expected = FeatureSelectionProblem(data, y, model).evaluate_batch(masks)
    monkeypatch.setattr(_pace, "_BATCH_SECONDS", 1e-12)
    monkeypatch.setattr(threads, "_ROUND_SECONDS", 1e-12)
    problem, seen = FeatureSelectionProblem(data, y, model, n_jobs=1), set()
    with pauses.Watch(on_pause=lambda: seen.add(problem.n_computed)):
        assert problem.evaluate_batch(masks) == expected
    assert problem.uses_fast_path
    assert seen >= set(range(3 if model is None else 8))


def test_batches_grow_only_where_subsets_share_work():
    def lengths(**options):
        pace = _pace.Pace([0.0, 0.25], **options)
        return [len(part) for part in pace.cut(iter([[np.arange(2)] * 20]))]

    assert lengths() == [2] * 10
    assert lengths(fewest=8) == [8, 8, 4]
    assert lengths(grows=True) == [2, 2, 2, 3, 4, 6, 1]
