"""Whole runs with other models than the default, and on two workers."""

import time
import warnings
from functools import partial
from typing import Any

import joblib
import numpy as np
from sklearn import datasets
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import Options, duration, median_time, table, timed
from benchmarks.peers import POP_SIZE, deap_run, pymoo_run
from deap_fs import NSGA2, FeatureSelectionProblem

CANCER = datasets.load_breast_cancer(return_X_y=True)
DIABETES = datasets.load_diabetes(return_X_y=True)
PEERS = {"DEAP": deap_run, "pymoo": pymoo_run}


class Sleeper(DummyClassifier):
    """Takes 50 ms over three folds, and no processor time."""

    def fit(self, X: Any, y: Any) -> "Sleeper":
        time.sleep(0.05 / 3)
        return super().fit(X, y)


def run(options: Options) -> None:
    with warnings.catch_warnings(action="ignore"):  # LogisticRegression on unscaled columns
        fast_paths(options)
        general_path(options)
    dask(options)
    growth(options)


def ours(data: Any, model: Any, n_evals: int, n_jobs: int | None = None) -> Any:
    """Build the problem and search it, as a peer's run does; return the problem."""
    problem = FeatureSelectionProblem(*data, model, n_jobs=n_jobs)
    NSGA2(problem, pop_size=POP_SIZE, max_evals=n_evals, seed=0).run(progress=False)
    return problem


def peer_times(data: Any, model: Any, n_evals: int, *names: str) -> dict[str, float]:
    """Time whole runs of the named peers."""
    return {name: timed(partial(PEERS[name], *data, model, 3, n_evals, 0))[0] for name in names}


def fast_paths(options: Options) -> None:
    """Peers get as many evaluations as we do. On the large table only DEAP runs, for its time."""
    n_rows = 2_000 if options.quick else 100_000
    tall = datasets.make_regression(n_rows, 100, n_informative=20, noise=30, random_state=0)
    cases = [
        # 1,020 is just under the 1,023 subsets of diabetes, which would be walked through instead.
        *(("diabetes", DIABETES, model, 1020) for model in (Ridge(), LinearRegression())),
        *(
            ("breast cancer", CANCER, model, 1020)
            for model in (Ridge(), LinearRegression(), RidgeClassifier(), GaussianNB())
        ),
        (f"{n_rows:,} × 100", tall, Ridge(), 600),
        (f"{n_rows:,} × 100", tall, LinearRegression(), 360),
    ]
    row = table("Fast paths", "Data", "Model", "Evaluations", "deap_fs", *PEERS, "Ratio")
    for name, data, model, n_evals in cases:
        n_evals = POP_SIZE if options.quick else n_evals
        ours(data, model, POP_SIZE)  # compiles
        seconds = median_time(partial(ours, data, model, n_evals))
        peers = peer_times(data, model, n_evals, *(["DEAP"] if data is tall else PEERS))
        ratio = options.ratio(f"{model} on {name}", seconds, peers)
        cells = [duration(peers[peer]) if peer in peers else "not run" for peer in PEERS]
        row(name, model, n_evals, duration(seconds), *cells, ratio)


def general_path(options: Options) -> None:
    """The peer runs on one core. The workers' start is timed apart, as joblib keeps them."""
    n_evals = POP_SIZE if options.quick else 1200
    models = {
        "LogisticRegression, unscaled": LogisticRegression(),
        "SVC": SVC(),
        "DecisionTreeClassifier": DecisionTreeClassifier(random_state=0),
    }
    cold, warm = (timed(partial(ours, CANCER, SVC(), POP_SIZE, 2))[0] for _ in range(2))
    title = f"General path, {n_evals:,} evaluations on breast cancer"
    row = table(title, "Model", "DEAP", "One core", "Ratio", "Two cores", "Ratio")
    for name, model in models.items():
        with threadpool_limits(1):
            peers = peer_times(CANCER, model, n_evals, "DEAP")
        cells = []
        for n_jobs in 1, 2:
            seconds = timed(partial(ours, CANCER, model, n_evals, n_jobs))[0]
            cells += [duration(seconds), options.ratio(f"{name}, n_jobs={n_jobs}", seconds, peers)]
        row(name, duration(peers["DEAP"]), *cells)
    print(f"\nStarting the two workers, once in a program, took {duration(cold - warm)}.")


def dask(options: Options) -> None:
    """Ideal is the time of the same subsets in one process, halved."""
    from distributed import Client, LocalCluster

    n_evals = POP_SIZE if options.quick else 4 * POP_SIZE
    alone = timed(partial(ours, CANCER, Sleeper(), n_evals))[0]
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **settings) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        warm = FeatureSelectionProblem(*CANCER, Sleeper())
        warm.evaluate_batch(np.eye(30, dtype=bool)[:4])  # the workers import the library
        seconds = timed(partial(ours, CANCER, Sleeper(), n_evals))[0]
    header = "Evaluations", "One process", "Two workers", "Share of ideal", "Cost per batch"
    row = table("Dask, evaluations of 50 ms", *header)
    overhead = duration((seconds - alone / 2) / (n_evals / POP_SIZE))
    row(n_evals, duration(alone), duration(seconds), f"{alone / 2 / seconds:.0%}", overhead)


def growth(options: Options) -> None:
    """A long run has a fuller cache and logbook, which must not slow it."""
    data = datasets.make_classification(500, 100, n_informative=20, random_state=0)
    n_evals = 2 * POP_SIZE if options.quick else 12_000
    header = f"{n_evals:,} evaluations", f"{10 * n_evals:,}", "Growth"
    row = table("Ten times the evaluations", "Model", *header)
    for model in RidgeClassifier(), GaussianNB():
        short, long = (median_time(partial(ours, data, model, n)) for n in (n_evals, 10 * n_evals))
        row(model, duration(short), duration(long), f"{long / short:.1f}x")
