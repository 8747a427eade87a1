"""Warnings come once, under the user's filters, and a fit leaves the process as it found it."""

import re
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import ANY

import joblib
import numpy as np
import pytest
from sklearn import datasets
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import deap_fs
from deap_fs import NSGA2, FeatureSelectionProblem, ParetoFeatureSelector
from deap_fs._runtime.relay import Relay, recorded

X, y = datasets.load_wine(return_X_y=True)
ALL = [1] * 13
PATIENCE = 60  # seconds to wait for another thread before failing


def process_state():
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    return threads, list(warnings.filters), warnings.showwarning


@pytest.fixture
def state():
    """The state of a process whose BLAS has two threads, once everything has been imported."""
    ParetoFeatureSelector(max_evals=12, pop_size=4, max_features=2).fit(X, y)
    with threadpool_limits(None):  # it only restores the limits
        # A thread that sets a limit and lives on can keep the others from changing it.
        thread = threading.Thread(target=threadpool_limits, args=(2, "blas"))
        thread.start()
        thread.join()
        yield process_state()


@contextmanager
def paused_fit(inside=nullcontext):
    """Hold a fit in another thread, within the context ``inside()``. Yield what finishes it."""
    started, resumed = threading.Event(), threading.Event()

    class Paused(DummyClassifier):
        def fit(self, X, y):
            if is_built and not started.is_set():
                with inside():
                    started.set()
                    assert resumed.wait(PATIENCE)
            return super().fit(X, y)

    def finish():
        resumed.set()
        assert future.result(PATIENCE)[0] < 1

    is_built = False
    problem = FeatureSelectionProblem(X, y, Paused())
    is_built = True
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(problem, ALL)
        try:
            assert started.wait(PATIENCE)
            yield finish
        finally:
            finish()


def test_other_threads_filters_work_during_a_fit():
    with warnings.catch_warnings(record=True, action="always") as shown:
        warnings.filterwarnings("error", "Fatal")
        warnings.filterwarnings("ignore", "Dull")
        with paused_fit():
            with pytest.raises(UserWarning, match="Fatal"):
                warnings.warn("Fatal", stacklevel=1)
            warnings.warn("Dull", stacklevel=1)
            warnings.warn("Shown at once", stacklevel=1)
            assert [str(w.message) for w in shown] == ["Shown at once"]


def test_a_filter_added_during_a_background_fit_stays(state):
    with paused_fit():
        warnings.filterwarnings("error", "Fatal")
    assert warnings.filters in (state[1], [ANY, *state[1]])  # A context may keep its own.
    with pytest.raises(UserWarning, match="Fatal"):
        warnings.warn("Fatal", stacklevel=1)


def test_a_fit_may_end_while_another_thread_catches_warnings(state):
    with paused_fit() as finish, warnings.catch_warnings(action="error"):
        finish()
        with pytest.raises(UserWarning, match="Fatal"):
            warnings.warn("Fatal", stacklevel=1)
    assert process_state() == state


@pytest.mark.parametrize(
    "temporary",
    [
        nullcontext,
        lambda: warnings.catch_warnings(action="ignore"),
        lambda: warnings.catch_warnings(record=True),
        lambda: threadpool_limits(1, "blas"),
    ],
    ids=["ours", "filters", "display", "BLAS"],
)
def test_settings_that_two_fits_restore_in_the_wrong_order_are_repaired(state, temporary):
    with warnings.catch_warnings(record=True) as shown:
        with paused_fit(temporary) as finish_first, paused_fit(temporary):
            finish_first()
        assert process_state()[:2] == state[:2]
        warnings.warn("Still shown", stacklevel=1)
    assert [str(w.message) for w in shown] == ["Still shown"]


def test_a_fit_in_the_main_thread_may_end_inside_that_of_another(state):
    with warnings.catch_warnings(record=True) as shown:
        with ExitStack() as other, recorded():
            other.enter_context(paused_fit(warnings.catch_warnings))
        assert process_state()[:2] == state[:2]
        warnings.warn("Still shown", stacklevel=1)
    assert [str(w.message) for w in shown] == ["Still shown"]


def test_real_fits_in_several_threads_change_nothing(state):
    def pick(estimator):
        selector = ParetoFeatureSelector(estimator, max_evals=12, pop_size=4, random_state=0)
        return selector.set_params(max_features=2).fit(X, y).support_.tolist()

    estimators = [None, KNeighborsClassifier(algorithm="brute", weights="distance")] * 2
    expected, state = list(map(pick, estimators[:2])) * 2, process_state()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pick, estimators)) == expected
    assert process_state() == state


def test_an_estimators_own_threads_change_nothing(state):
    FeatureSelectionProblem(X, y, RandomForestClassifier(8, n_jobs=2))(ALL)
    assert process_state() == state


@pytest.mark.parametrize("action", ["error", "always", "ignore"])
def test_recording_silences_any_thread_under_any_filter(action):
    def warn():
        with recorded() as log, Relay().once():
            np.log(np.zeros(1))
        return [type(message) for message, _, _ in log.values()]

    with warnings.catch_warnings(record=True, action=action) as shown:
        assert warn() == [RuntimeWarning]
        with ThreadPoolExecutor(1) as pool:
            pool.submit(warn).result()
    assert not shown


def test_a_fit_in_a_thread_obeys_the_users_filters():
    problem = FeatureSelectionProblem(X, y, LogisticRegression(max_iter=1), fast_path=False)
    with (
        warnings.catch_warnings(record=True, action="ignore") as shown,
        ThreadPoolExecutor(1) as pool,
    ):
        expected = problem.on_folds(problem.folds, 1)(ALL)
        assert pool.submit(problem.on_folds(problem.folds, 1), ALL).result() == expected
        assert not shown
        warnings.simplefilter("always", ConvergenceWarning)
        pool.submit(problem.on_folds(problem.folds, 1), ALL).result()
        assert {w.category for w in shown} == {ConvergenceWarning}
        warnings.simplefilter("error", ConvergenceWarning)
        with pytest.raises(ConvergenceWarning):
            pool.submit(problem, ALL).result()


def test_workers_in_threads_are_silent_if_their_caller_is():
    def run(n_jobs):
        problem = FeatureSelectionProblem(X, y, LogisticRegression(max_iter=1), n_jobs=n_jobs)
        with recorded(), joblib.parallel_config("threading"):
            return NSGA2(problem, pop_size=4, max_evals=8, seed=0).run().F.tolist()

    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(1) as pool:
        assert run(1) == run(2) == pool.submit(run, 2).result()


class Watchful(DummyClassifier):
    """It learns only if it sees a warning of its own."""

    def fit(self, X, y):
        with warnings.catch_warnings(record=True, action="always") as own:
            warnings.warn("Own", stacklevel=1)
        self.model_ = (KNeighborsClassifier() if own else DummyClassifier()).fit(X, y)
        return super().fit(X, y)

    def predict(self, X):
        return self.model_.predict(X)


def test_an_estimator_sees_the_warnings_that_it_records():
    problem = FeatureSelectionProblem(X, y, Watchful(), scoring="accuracy")
    expected = 1 - cross_val_score(KNeighborsClassifier(), X, y, cv=problem.folds).mean()
    with ThreadPoolExecutor(1) as pool:
        in_thread = pool.submit(problem.on_folds(problem.folds, 1), ALL).result()
    assert problem(ALL)[0] == in_thread[0] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info < (3, 14), reason="the option is new in Python 3.14")
def test_with_context_aware_warnings():
    command = [sys.executable, "-X", "context_aware_warnings=1", "-X", "thread_inherit_context=1"]
    command += ["-m", "pytest", __file__, "-m", "not slow", "-p", "no:cacheprovider"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout


def test_no_module_reaches_into_warnings_or_random():
    private = r"\b(warnings|random)\._|(vars|[gs]etattr)\((warnings|random)\b"
    assigned = r"\b(warnings|random)\.\w+ = "
    for path in Path(deap_fs.__file__).parent.rglob("*.py"):
        assert not re.search(f"{private}|{assigned}", path.read_text("utf-8")), path


def test_nested_blocks_keep_their_own_logs():
    with recorded() as outer:
        with warnings.catch_warnings(action="error"), recorded() as inner:
            warnings.warn("Inner", stacklevel=1)
        with warnings.catch_warnings(record=True) as own:
            warnings.warn("Own", stacklevel=1)
        warnings.warn("Outer", stacklevel=1)
    assert [*inner, *outer] == [("UserWarning", "Inner"), ("UserWarning", "Outer")]
    assert [str(w.message) for w in own] == ["Own"]


def test_an_error_filter_raises_every_time():
    relay = Relay()
    for _ in range(2):
        with warnings.catch_warnings(action="error"), pytest.raises(UserWarning), relay.once():
            warnings.warn("Fatal", stacklevel=1)


@pytest.mark.parametrize(("n_jobs", "backend"), [(1, "loky"), (2, "loky"), (2, "threading")])
def test_filters_by_module_apply_in_workers_too(n_jobs, backend):
    def run():
        problem = FeatureSelectionProblem(X, y, LogisticRegression(max_iter=1), n_jobs=n_jobs)
        with joblib.parallel_config(backend):
            NSGA2(problem, pop_size=4, max_evals=8, seed=0).run()

    with warnings.catch_warnings(record=True, action="always") as shown:
        run()
        assert [w.category for w in shown] == [ConvergenceWarning]
        warnings.filterwarnings("ignore", module=r"sklearn\.linear_model")
        run()
        assert len(shown) == 1
        warnings.filterwarnings("error", module=r"sklearn\.linear_model")
        with pytest.raises(ConvergenceWarning):
            run()


@pytest.mark.slow
def test_the_users_filters_reach_an_estimators_own_processes():
    code = """
import warnings
from sklearn import datasets, ensemble, linear_model
from deap_fs import FeatureSelectionProblem

model = ensemble.BaggingClassifier(linear_model.LogisticRegression(max_iter=1), 2, n_jobs=2)
X, y = datasets.load_wine(return_X_y=True)
warnings.simplefilter("ignore")
FeatureSelectionProblem(X, y, model)([1] * 13)
warnings.simplefilter("error")
try:
    FeatureSelectionProblem(X, y, model)([1] * 13)
except Exception as error:
    print(type(error).__name__)
"""
    pytest.importorskip("sklearn", "1.7")  # before that, its workers never got the filters
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert run.stderr == ""
    assert run.stdout.strip() == "ConvergenceWarning"
