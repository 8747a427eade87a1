"""Workers and checkpoints, for the selector and for `assess` alike."""

import signal
import subprocess
import sys

import joblib
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from deap_fs import ParetoFeatureSelector, assess
from deap_fs.search.base import Search
from deap_fs.storage import StorageError
from deap_fs.storage import _files as files

X, y = load_wine(return_X_y=True)
each_call = pytest.mark.parametrize("call", ["fit", "assess"])


def run(call, X=X, checkpoint=None, **options):
    options = {"max_evals": 24, "pop_size": 4, "cv": 2, "random_state": 0} | options
    if call == "assess":
        result = assess(ParetoFeatureSelector(**options), X, y, cv=2, checkpoint=checkpoint)
        return repr(result), result.errors_by_size.tolist(), result.masks.tolist()
    selector = ParetoFeatureSelector(checkpoint=checkpoint, **options).fit(X, y)
    return list(selector.subsets_), selector.picked_, selector.selection_frequency_.tolist()


@pytest.mark.slow
def test_one_worker_two_workers_and_dask_agree():
    def results(n_jobs):
        tree = {"estimator": DecisionTreeClassifier(max_features=1), "n_jobs": n_jobs}
        rivals = {"trees": SelectFromModel(tree["estimator"]), "F": SelectKBest(k=2)}
        other = assess(RFE(tree["estimator"], step=4), X, y, cv=2, rivals=rivals, n_jobs=n_jobs)
        ours = [run(call, max_evals=12, **tree) for call in ("fit", "assess")]
        return ours, repr(other), other.predictions.tolist()

    alone = results(1)
    assert results(2) == alone
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        assert results(None) == alone


# It writes at every chance, and kills itself at the given write.
CHILD = """
import itertools, os, runpy, signal, sys
from deap_fs.storage import _files as files
from deap_fs.storage import _journal as journal

tests, call, path, last = sys.argv[1:]
write, count, journal._SHARE = files.write, itertools.count(1), 1e9

def write_or_die(*arguments):
    if next(count) == int(last):
        os.kill(os.getpid(), signal.SIGKILL)
    write(*arguments)

files.write = write_or_die
runpy.run_path(tests)["run"](call, checkpoint=path)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(("call", "last"), [("fit", 4), ("assess", 17)])
def test_resume_after_kill_9(call, last, tmp_path):
    path = tmp_path / "run"
    child = subprocess.run([sys.executable, "-c", CHILD, __file__, call, path, str(last)])
    assert child.returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) > 1
    assert run(call, checkpoint=path) == run(call)
    assert list(tmp_path.iterdir()) == [path]


def interrupt_at_write(monkeypatch, last):
    write, count = files.write, iter(range(1, 1000))

    def write_then_stop(*arguments):
        write(*arguments)
        if next(count) == last:
            raise KeyboardInterrupt

    monkeypatch.setattr("deap_fs.storage._journal._SHARE", 1e9)
    monkeypatch.setattr(files, "write", write_then_stop)


@pytest.mark.parametrize(("call", "last"), [("fit", 1), ("fit", 3), ("fit", 8), ("assess", 10)])
def test_an_unseeded_run_resumes_after_ctrl_c(call, last, tmp_path, monkeypatch):
    expected = run(call, random_state=7)
    seeds = iter([7, 8])
    monkeypatch.setattr("deap_fs.selector._checkpoint.draw_seed", lambda _: next(seeds))
    interrupt_at_write(monkeypatch, last)
    with pytest.raises(KeyboardInterrupt):
        run(call, checkpoint=tmp_path / "run", random_state=None)
    assert run(call, checkpoint=tmp_path / "run", random_state=None) == expected


@each_call
def test_removing_the_file_starts_anew(call, tmp_path, monkeypatch):
    interrupt_at_write(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        run(call, checkpoint=tmp_path / "run")
    (tmp_path / "run").unlink()
    assert run(call, X[:, 1:], tmp_path / "run") == run(call, X[:, 1:])


@each_call
def test_a_finished_run_returns_at_once_and_refuses_other_calls(call, tmp_path, monkeypatch):
    path = tmp_path / "run"
    expected, stored = run(call, checkpoint=path), path.read_bytes()
    monkeypatch.delattr(Search, "run")
    assert run(call, checkpoint=path, n_jobs=1) == expected
    for change in {"X": X + 1}, {"max_features": 4}, {"random_state": 1}, {"cv": KFold(2)}:
        with pytest.raises(StorageError, match=f"other data or settings.*{next(iter(change))}"):
            run(call, checkpoint=path, **change)
    with pytest.raises(StorageError):
        run("fit" if call == "assess" else "assess", checkpoint=path)
    assert path.read_bytes() == stored
    path.write_bytes(stored[:-9])
    with pytest.raises(StorageError):
        run(call, checkpoint=path)


def test_assess_refuses_the_checkpoint_of_another_pick_or_other_folds(tmp_path):
    run("assess", checkpoint=tmp_path / "run")
    with pytest.raises(StorageError, match="pick was 'auto'"):
        run("assess", checkpoint=tmp_path / "run", pick=1)
    selector = ParetoFeatureSelector(max_evals=24, pop_size=4, cv=2, random_state=0)
    with pytest.raises(StorageError, match="other folds"):
        assess(selector, X, y, cv=3, checkpoint=tmp_path / "run")


def test_a_finished_fit_can_pick_again_and_take_folds_from_an_iterator(tmp_path, monkeypatch):
    def folds():
        return KFold(2, shuffle=True, random_state=0).split(X)

    table = run("fit", checkpoint=tmp_path / "run", cv=folds())[0]
    monkeypatch.delattr(Search, "run")
    assert run("fit", checkpoint=tmp_path / "run", cv=folds(), pick=1)[:2] == (table, table[0])
