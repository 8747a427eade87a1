"""Logistic regression, LinearSVC, LDA and ROC AUC, against ``cross_val_score``."""

import warnings
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Options, duration, in_new_process, median_time, table, timed
from benchmarks.peers import POP_SIZE, deap_run
from benchmarks.tables import load_table
from deap_fs import FeatureSelectionProblem, KNNClassifier, SparseNSGA2
from deap_fs.engines.linear import _newton_engine

SIZES = 5, 10, 30, 100
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())


def run(options: Options) -> None:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        per_subset(options)
        two_cores(options)
        scorers(options)
        whole_runs(options)
        large_table(options)


def made_table(n_rows: int, n_classes: int = 2, n_columns: int = 200) -> tuple[Any, Any]:
    """A third of the columns carry the classes, and half of those are mixtures of the others."""
    kinds = {"n_informative": n_columns // 6, "n_redundant": n_columns // 6, "flip_y": 0.1}
    return make_classification(
        n_rows, n_columns, n_classes=n_classes, n_clusters_per_class=1, random_state=0, **kinds
    )


def unrelated_masks(n_columns: int, size: int, count: int = POP_SIZE) -> np.ndarray:
    return np.random.default_rng(0).random((count, n_columns)).argsort(axis=1) < size


def our_time(problem: FeatureSelectionProblem, masks: np.ndarray) -> float:
    """Return the time per subset, once the kernels are compiled."""
    problem.fold_errors(masks[:1])
    return median_time(partial(problem.fold_errors, masks)) / len(masks)


def peer_time(problem: FeatureSelectionProblem, X: Any, y: Any, masks: np.ndarray) -> float:
    """Return the time per subset of ``cross_val_score``, on the first few subsets."""
    validate = partial(
        cross_val_score, problem.estimator, cv=problem.folds, scoring=problem.scoring
    )
    return float(np.median([timed(partial(validate, X[:, mask], y))[0] for mask in masks[:5]]))


def per_subset(options: Options) -> None:
    n = 200 if options.quick else 1000
    a, b = np.random.default_rng(0).random((2, n, n))
    peak = n**3 / median_time(partial(np.matmul, a, b), seconds=0.1 if options.quick else 1.0)
    cases = [(LogisticRegression(), n_rows, 2) for n_rows in (250, 1500, 3000)]
    cases += [(LogisticRegression(), 1500, n_classes) for n_classes in (3, 10)]
    cases += [(LinearSVC(), 1500, 2), (LinearSVC(), 1500, 10)]
    cases += [(LinearDiscriminantAnalysis(), n_rows, 2) for n_rows in (250, 1500)]
    sizes = SIZES[:2] if options.quick else SIZES
    title = (
        "One core, with a scaler and ROC AUC: time per subset, ratio to cross_val_score, and share "
        f"of the float64 matrix product's {peak / 1e9:.0f} G products a second"
    )
    row = table(title, "Model", "Rows", "Classes", *(f"{size} columns" for size in sizes))
    for model, n_rows, n_classes in cases[:: 4 if options.quick else 1]:
        X, y = made_table(n_rows, n_classes)
        scoring = "roc_auc" if n_classes == 2 else "roc_auc_ovr"
        if n_classes > 2 and not hasattr(model, "predict_proba"):
            scoring = "average_precision"
        estimator, cells = make_pipeline(StandardScaler(), model), []
        problem = FeatureSelectionProblem(X, y, estimator, scoring=scoring, n_jobs=1)
        for size in sizes:
            masks = unrelated_masks(X.shape[1], size, max(5, 600 // size // (n_classes - 1)))
            ours, peer = our_time(problem, masks), peer_time(problem, X, y, masks)
            work = f"{model}, {n_rows:,} rows, {n_classes} classes, {size} columns"
            ratio = options.ratio(work, ours, {"cross_val_score": peer})
            share = n_products(problem, masks) / ours / peak
            cells.append(f"{duration(ours)}, {ratio}" + f", {share:.0%}" * (share > 0))
        row(model, f"{n_rows:,}", n_classes, *cells)


def n_products(problem: FeatureSelectionProblem, masks: np.ndarray) -> float:
    """Return the products that Newton's method spends per subset; two in float32 count as one."""
    counts, fit_subsets = [], _newton_engine.fit_subsets
    with mock.patch.object(
        _newton_engine, "fit_subsets", lambda *a: counts.append(fit_subsets(*a))
    ):
        problem.fold_errors(masks[:5])
    return sum(counts) / 5


def two_cores(options: Options) -> None:
    row = table("Logistic regression on ten columns", "Rows", "One core", "Two cores", "Gain")
    for n_rows in (250,) if options.quick else (250, 1500, 3000):
        X, y = made_table(n_rows)
        problems = (
            FeatureSelectionProblem(X, y, LOGISTIC, scoring="roc_auc", n_jobs=n) for n in (1, 2)
        )
        one, two = (our_time(problem, unrelated_masks(200, 10, 240)) for problem in problems)
        row(f"{n_rows:,}", duration(one), duration(two), f"{one / two:.2f}x")


def scorers(options: Options) -> None:
    row = table("The cost of ROC AUC on ten columns", "Model", "Rows", "Accuracy", "AUC", "Factor")
    for model in KNNClassifier(), RidgeClassifier(), GaussianNB():
        for n_rows in (250,) if options.quick else (250, 1500, 3000):
            given = *made_table(n_rows), make_pipeline(StandardScaler(), model)
            accuracy, auc = (
                our_time(
                    FeatureSelectionProblem(*given, scoring=s, n_jobs=1), unrelated_masks(200, 10)
                )
                for s in ("accuracy", "roc_auc")
            )
            row(model, f"{n_rows:,}", duration(accuracy), duration(auc), f"{auc / accuracy:.2f}x")


def whole_runs(options: Options) -> None:
    """Our time includes building the problem, for the default budget. DEAP gets less."""
    import pandas as pd

    n_evals = 2 * POP_SIZE if options.quick else 20_000
    title = f"SparseNSGA2 with logistic regression, {n_evals:,} evaluations: time for each"
    row = table(title, "Data", "DEAP", "One core", "Ratio", "Two cores", "Ratio")
    for name in "ad_data", "cells":
        frame, labels = load_table(name)
        X, y = pd.get_dummies(frame).to_numpy(float), pd.factorize(labels)[0]
        n_peer = POP_SIZE if options.quick else 2 * POP_SIZE
        peer = timed(partial(deap_run, X, y, LOGISTIC, 3, n_peer, 0, "roc_auc"))[0] / n_peer
        cells = []
        for n_jobs in 1, 2:
            search(X, y, POP_SIZE, n_jobs)  # compiles
            seconds, n_done = timed(partial(search, X, y, n_evals, n_jobs))
            ratio = options.ratio(
                f"SparseNSGA2, {name}, n_jobs={n_jobs}", seconds / n_done, {"DEAP": peer}
            )
            cells += [duration(seconds / n_done), ratio]
        row(name, duration(peer), *cells)


def search(X: Any, y: Any, n_evals: int, n_jobs: int) -> int:
    """Run a search, and return how many subsets it cross-validated."""
    problem = FeatureSelectionProblem(X, y, LOGISTIC, scoring="roc_auc", n_jobs=n_jobs)
    SparseNSGA2(problem, pop_size=POP_SIZE, max_evals=n_evals, seed=0).run(progress=False)
    return problem.n_computed


def large_table(options: Options) -> None:
    """Each size runs in a process of its own, whose peak memory includes the table."""
    n_rows = 2_000 if options.quick else 100_000
    X, y = made_table(n_rows, n_columns=100)
    problem = FeatureSelectionProblem(X, y, LOGISTIC, scoring="roc_auc", fast_path=False)
    title = f"Logistic regression on {n_rows:,} × 100, one core"
    row = table(title, "Columns", "cross_val_score", "deap_fs", "Ratio", "Peak memory")
    for size in SIZES[1:2] if options.quick else SIZES:
        code = f"""
            from benchmarks.suites.classifiers import *
            X, y = made_table({n_rows}, n_columns=100)
            problem = FeatureSelectionProblem(X, y, LOGISTIC, scoring="roc_auc", n_jobs=1)
            print(our_time(problem, unrelated_masks(100, {size}, {400 // size})))
        """
        _, megabytes, printed = in_new_process(code, OMP_NUM_THREADS="1")
        peer, ours = peer_time(problem, X, y, unrelated_masks(100, size, 3)), float(printed)
        ratio = options.ratio(f"{title}, {size} columns", ours, {"cross_val_score": peer})
        row(size, duration(peer), duration(ours), ratio, f"{megabytes:.0f} MB")
