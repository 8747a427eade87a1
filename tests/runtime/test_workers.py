"""Real workers: joblib's processes and threads, a Dask cluster, and multiprocessing pools."""

import gc
import multiprocessing
import os
import pickle
import tempfile
import threading
import warnings
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack

import joblib
import numpy as np
import pytest
import sklearn
from deap import base
from distributed import Client, LocalCluster
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info

import deap_fs
from deap_fs import NSGA2, FeatureSelectionProblem
from deap_fs._runtime import workers
from deap_fs._runtime.relay import caller
from deap_fs._runtime.workers import parallel_map, portable

X, y = datasets.load_wine(return_X_y=True)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(params=["loky", pytest.param("dask", marks=pytest.mark.slow)])
def two_processes(request):
    """Configure two workers, so that n_jobs can stay None."""
    if request.param == "dask":
        request.getfixturevalue("client").wait_for_workers(2)
    with joblib.parallel_config(request.param, **{"n_jobs": 2} if request.param == "loky" else {}):
        yield


def search(estimator=TREE, **options):
    problem = FeatureSelectionProblem(X, y, estimator, **options)
    result = NSGA2(problem, pop_size=10, max_evals=40, seed=0).run()
    return result.F.tolist(), result.masks.tolist(), problem.cache


def toolbox_run(problem, mapper=None):
    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem, seed=0)
    if mapper:
        toolbox.register("map", mapper)
    population, _ = deap_fs.eaMuPlusLambda(
        toolbox.population(n=8), toolbox, 8, 8, 0.9, 1.0, 3, verbose=False
    )
    return [member.fitness.values for member in population]


def tree_that(on_fit=None, on_arrival=None):
    """Return TREE with hooks. The class is local, as one from a notebook would be."""

    class Tree(DecisionTreeClassifier):
        def fit(self, X, y, check_input=True):  # scikit-learn before 1.9 looks for this name
            on_fit and on_fit(X)
            return super().fit(X, y)

        def __setstate__(self, state):
            on_arrival and on_arrival()
            vars(self).update(state)

    return Tree(**TREE.get_params())


@pytest.fixture(scope="module")
def alone():
    return search()


def test_workers_give_the_same_result(two_processes, alone):
    assert search() == alone


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_n_jobs_gives_the_same_result(backend, alone):
    show = warnings.showwarning
    with joblib.parallel_config(backend):
        assert search(n_jobs=2) == alone
    assert warnings.showwarning is show


@pytest.mark.parametrize("door", ["search", "toolbox"])
def test_each_worker_gets_the_data_once(two_processes, tmp_path, door):
    def note():
        with open(tmp_path / "arrivals", "a") as file:
            print(os.getpid(), file=file)

    tree = tree_that(on_arrival=note)
    search(tree) if door == "search" else toolbox_run(FeatureSelectionProblem(X, y, tree))
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2
    assert str(os.getpid()) not in arrivals


def test_warnings_and_failures_come_home_once(two_processes):
    def complain(X):
        warnings.warn("A remark", stacklevel=2)
        if X.shape[1] % 2:
            raise KeyError(threading.Lock())  # it can't be pickled

    with warnings.catch_warnings(record=True, action="always") as caught:
        search(tree_that(complain))
    remark, failures = (str(w.message) for w in caught)
    assert remark == "A remark"
    assert "KeyError: <unlocked" in failures


def test_parallel_map_runs_at_the_outermost_level_that_fills_the_workers(two_processes):
    def where(shared, item, n_jobs):
        warnings.warn(f"Item {item}", stacklevel=1)
        return shared + item, n_jobs, os.getpid()

    here = os.getpid()
    with pytest.warns(UserWarning, match="Item") as caught:
        sums, inner, places = zip(*parallel_map(where, 10, range(5), None))
    assert (sums, inner, len(caught)) == ((10, 11, 12, 13, 14), (1,) * 5, 1)
    assert here not in places
    with pytest.warns(UserWarning, match="Item"):
        assert list(parallel_map(where, 10, [0], -1)) == [(10, -1, here)]
    with pytest.warns(UserWarning, match="Item"):
        assert list(parallel_map(where, 10, [0, 1], 1)) == [(10, 1, here), (11, 1, here)]
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda shared, item, n_jobs: shared / item, 1, [1, 0], None))


def test_workers_have_one_thread_and_the_callers_settings(two_processes):
    def settings(shared, item, n_jobs):
        threads = {pool["num_threads"] for pool in threadpool_info()}
        return threads, joblib.effective_n_jobs(None), sklearn.get_config()["working_memory"]

    with sklearn.config_context(working_memory=7):
        assert list(parallel_map(settings, None, range(2), None)) == [({1}, 1, 7)] * 2


@pytest.mark.slow
def test_nothing_is_left_on_the_cluster(client):
    def n_held():
        return len(workers._held)

    gc.collect()
    with joblib.parallel_config("dask"):
        problem = FeatureSelectionProblem(X, y, TREE)
        toolbox_run(problem)
        assert set(client.run(n_held).values()) == {1}
        del problem
        gc.collect()
        search()
    assert set(client.run(n_held).values()) == {0}


@pytest.mark.slow
def test_data_is_withdrawn_from_the_clients_own_thread(client):
    undo = ExitStack()
    address = "deap_fs-test"
    workers._to_cluster(None, address, client, undo)

    async def collect():
        undo.close()
        while address in await client.run_on_scheduler(plugins):
            pass

    def plugins(dask_scheduler):
        return list(dask_scheduler.worker_plugins)

    assert address in client.run_on_scheduler(plugins)
    client.sync(collect, callback_timeout=20)


def test_no_file_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    problem = FeatureSelectionProblem(X, y, TREE, n_jobs=2)
    with problem.running():
        problem.evaluate_batch(np.eye(13, dtype=bool))
        assert list(tmp_path.glob("deap_fs-*"))
        assert pickle.loads(pickle.dumps(problem))([1] * 13) == problem([1] * 13)
    assert not list(tmp_path.glob("deap_fs-*"))


def test_a_process_drops_the_data_of_finished_runs():
    def run(shared, undo):
        address = workers._to_file((max, shared), undo)
        assert workers._run(address, {}, caller(), ([5], ()))[0] == [max(shared, 5)]
        return address

    with ExitStack() as undo:
        first = run(1, undo)
    with ExitStack() as undo:
        second = run(9, undo)
    assert first not in workers._held
    workers._forget(second)


@pytest.mark.slow
def test_a_killed_worker_leaves_the_result_unchanged(two_processes, alone, tmp_path):
    here, fits = os.getpid(), []

    def die_once(X):
        fits.append(1)
        if len(fits) == 25 and os.getpid() != here and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)

    assert search(tree_that(die_once)) == alone
    assert (tmp_path / "died").exists()


@pytest.mark.slow
def test_a_worker_killed_under_the_multiprocessing_backend_is_replaced(tmp_path):
    def die_once(marker, item, n_jobs):
        if item == 2 and not marker.exists():
            marker.touch()
            os._exit(1)
        return item, os.getpid()

    with joblib.parallel_config("multiprocessing", n_jobs=2):
        items, processes = zip(*parallel_map(die_once, tmp_path / "died", range(4), None))
    assert items == (0, 1, 2, 3)
    assert (tmp_path / "died").exists()
    assert os.getpid() not in processes


def test_workers_that_keep_dying_raise():
    def broken(shared, item, n_jobs):
        raise BrokenExecutor

    with joblib.parallel_config("threading"), pytest.raises(BrokenExecutor):
        list(parallel_map(broken, None, range(2), 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_pools_map_after_the_kernels_have_run(method):
    problems = [FeatureSelectionProblem(X, y, model) for model in (None, Ridge(), TREE)]
    expected = [toolbox_run(problem) for problem in problems]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert [toolbox_run(problem, pool.map) for problem in problems] == expected


def test_copies_of_a_problem_in_one_process_warn_once():
    packed = pickle.dumps(FeatureSelectionProblem(X, y, LogisticRegression(max_iter=1)))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for mask in np.tri(13, dtype=bool)[-3:]:
            pickle.loads(packed)(mask)
    assert len(caught) == 1


def test_a_warning_that_cannot_travel_keeps_its_text():
    assert repr(portable(FutureWarning(threading.Lock()))).startswith("UserWarning('FutureWarning")
