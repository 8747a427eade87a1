"""Sharing work among threads, and keeping LightGBM and XGBoost to one."""

import pickle
import threading

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits
from xgboost import XGBClassifier

from deap_fs import FeatureSelectionProblem
from deap_fs._runtime.thread_limits import single_threaded, thread_limited
from deap_fs._runtime.threads import share_out
from deap_fs._runtime.workers import parallel_map

X, y = datasets.load_wine(return_X_y=True)
BOOSTERS = [LGBMClassifier(n_estimators=3, verbose=-1), XGBClassifier(n_estimators=3)]
# Each wraps a model, and finds it again once fitted.
WRAPPERS = {
    "bare": (lambda model: model, lambda fitted: fitted),
    "pipeline": (lambda model: make_pipeline(StandardScaler(), model), lambda fitted: fitted[-1]),
    "calibrated": (
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda fitted: fitted.calibrated_classifiers_[0].estimator,
    ),
    "candidate": (
        lambda model: GridSearchCV(Pipeline([("m", DummyClassifier())]), {"m": [model]}, cv=2),
        lambda fitted: fitted.best_estimator_[-1],
    ),
}


def n_jobs_seen(estimator, find=lambda fitted: fitted, table=(X, y), n_jobs=None):
    """Return the n_jobs of the fitted models, with 0 for None. A scorer carries it back."""

    def scorer(fitted, X, y):
        return find(fitted).n_jobs or 0

    problem = FeatureSelectionProblem(*table, estimator, scoring=scorer, n_jobs=n_jobs)
    masks = ~np.eye(table[0].shape[1], dtype=bool)[:2]
    return set((1 - problem.fold_errors(masks)).ravel())


@pytest.mark.parametrize("booster", BOOSTERS, ids=["LightGBM", "XGBoost"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_booster_has_one_thread_on_a_small_table_and_the_same_score(booster, wrapper):
    wrap, find = WRAPPERS[wrapper]
    estimator = wrap(booster)
    assert n_jobs_seen(estimator, find) == {1}
    assert booster.n_jobs is None
    problem = FeatureSelectionProblem(X, y, estimator)
    with threadpool_limits(2):
        before = threadpool_info()
        error, _ = problem([1] * 13)
        assert threadpool_info() == before
    with threadpool_limits(1):
        expected = cross_val_score(estimator, X, y, cv=problem.folds).mean()
    assert error == pytest.approx(1 - expected)


def test_on_a_large_subset_a_booster_is_limited_only_in_workers():
    large = np.random.default_rng(0).normal(size=(200, 1001)), np.arange(200) % 2
    default, chosen = BOOSTERS[0], LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=2)
    assert n_jobs_seen(default, table=large) == {0}
    problem = FeatureSelectionProblem(*large, default, scoring=lambda fit, X, y: fit.n_jobs or 0)
    assert 1 - problem(np.arange(1001) < 10)[0] == 1
    assert n_jobs_seen(chosen) == {2}
    assert n_jobs_seen(default, table=large, n_jobs=2) == n_jobs_seen(chosen, n_jobs=2) == {1}

    def whole_problem(estimator, table, n_jobs):
        problem = FeatureSelectionProblem(
            *table, estimator, scoring=lambda fitted, X, y: fitted.n_jobs, n_jobs=n_jobs
        )
        return {1 - problem(np.arange(table[0].shape[1]) == 0)[0]}

    assert list(parallel_map(whole_problem, chosen, [large, (X, y)], 2)) == [{1}, {1}]


def test_aliases_and_frozen_parts_are_limited_in_a_copy():
    frozen = FrozenEstimator(LGBMClassifier(n_estimators=1, verbose=-1, num_threads=2).fit(X, y))
    before = pickle.dumps(frozen)
    with single_threaded(is_worker=True):
        limited = thread_limited(frozen).estimator.get_params()
    assert (limited["n_jobs"], limited["num_threads"]) == (1, 1)
    assert pickle.dumps(frozen) == before
    assert thread_limited(frozen) is frozen


def test_catboost_gets_one_thread_unless_it_is_fitted():
    kind = pytest.importorskip("catboost").CatBoostClassifier
    model = kind(iterations=2, verbose=0, allow_writing_files=False)
    with single_threaded():
        assert thread_limited(make_pipeline(model))[0].get_params()["thread_count"] == 1
        assert thread_limited(kind(thread_count=2)).get_params()["thread_count"] == 2
        assert "thread_count" not in model.get_params()
        frozen = FrozenEstimator(model.fit([[0], [1]], [0, 1]))
        assert thread_limited(frozen) is frozen
    with single_threaded(is_worker=True):
        assert thread_limited(kind(thread_count=2)).get_params()["thread_count"] == 1


def test_scikit_learns_own_n_jobs_is_left_alone():
    class Subclass(LogisticRegression):
        pass

    estimator = make_pipeline(StandardScaler(), Subclass())
    with single_threaded(is_worker=True):
        assert thread_limited(estimator) is estimator


@pytest.mark.parametrize(("n_items", "n_threads"), [(0, 2), (1, 4), (7, 3), (64, 64)])
def test_nested_calls_cover_each_item_once(n_items, n_threads):
    counts = np.zeros((n_items, 5), int)

    def rows(start, stop):
        for row in counts[start:stop]:
            share_out(lambda a, b, row=row: np.add.at(row, range(a, b), 1), 5, 5)

    thread = threading.Thread(target=share_out, args=(rows, n_items, n_threads), daemon=True)
    thread.start()
    thread.join(60)
    assert not thread.is_alive()
    assert (counts == 1).all()
