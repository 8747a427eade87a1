"""Held-out error of the selector with neighbours, beside SelectKBest and mRMR."""

import warnings
from typing import Any

import joblib
import numpy as np
from sklearn.feature_selection import f_classif
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import deap_fs
from benchmarks.harness import WIDE, Options, table

SIZES = (5, 10, 20, 50)


def scaled_3nn() -> Any:
    """Return the model by which every selection is tested."""
    return make_pipeline(StandardScaler(), KNeighborsClassifier(3))


def splits(X: Any, y: Any, count: int) -> list[Any]:
    """Return stratified 70/30 splits."""
    return list(StratifiedShuffleSplit(count, test_size=0.3, random_state=0).split(X, y))


def held_out_error(X: Any, y: Any, split: Any, columns: Any) -> float:
    """Return the test error of scaled 3-NN on some columns."""
    (train, test), X = split, X[:, columns]
    return 1 - scaled_3nn().fit(X[train], y[train]).score(X[test], y[test])


def _mrmr(X: np.ndarray, relevance: np.ndarray) -> list[int]:
    """Order columns by F over their mean absolute correlation with those before."""
    Z, order, redundancy = scale(X), [int(relevance.argmax())], np.zeros(X.shape[1])
    while len(order) < min(max(SIZES), X.shape[1]):
        redundancy += np.maximum(np.abs(Z.T @ Z[:, order[-1]]) / len(Z), 1e-3)
        merit = relevance / redundancy
        merit[order] = -1
        order.append(int(merit.argmax()))
    return order


def _one_split(X: Any, y: Any, split: Any, seed: int) -> list[float]:
    rows, labels = X[split[0]], y[split[0]]
    with warnings.catch_warnings(action="ignore"):  # of constant columns and tiny classes
        model = make_pipeline(StandardScaler(), deap_fs.KNNClassifier())
        selector = deap_fs.ParetoFeatureSelector(
            model, scoring="balanced_accuracy", random_state=seed, n_jobs=1
        ).fit(rows, labels)
        f = np.nan_to_num(f_classif(rows, labels)[0])
        orders = np.argsort(-f), _mrmr(rows, f)
    choices = [*map(selector.subset, SIZES), *(order[:n] for order in orders for n in SIZES)]
    choices += [selector.support_, slice(None)]
    return [*(held_out_error(X, y, split, each) for each in choices), selector.support_.sum()]


def _on_noise(seed: int) -> tuple[float, float, bool]:
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60, 2000)), rng.permutation(60) % 2
    report = deap_fs.assess(deap_fs.ParetoFeatureSelector(random_state=seed, n_jobs=1), X, y)
    return report.error, report.search_error, not report.beats("chance")


def run(options: Options) -> None:
    n_splits, n_seeds = (1, 1) if options.quick else (6, 10)
    header = *(f"≤{n}" for n in SIZES), "Pick", "Its median size", "All features"
    row = table(f"Held-out error over {n_splits} splits", "Data", *header)
    wide = []
    for name in options.available([*WIDE, "madelon"]):
        X, y = options.load(name)
        jobs = (
            joblib.delayed(_one_split)(X, y, s, i) for i, s in enumerate(splits(X, y, n_splits))
        )
        results = np.array(joblib.Parallel(-1)(jobs))
        errors, size = [f"{error:.3f}" for error in results.mean(axis=0)], np.median(results[:, -1])
        row(name, *errors[:4], errors[12], f"{size:g}", errors[13])
        wide += list(results) if name in WIDE else []
    if wide:
        means = np.mean(wide, axis=0)
        ours, k_best, mrmr = means[:12].reshape(3, 4)
        row = table("Mean over the wide sets", "Method", *header[:4])
        for label, values in (
            ("ParetoFeatureSelector", ours),
            ("SelectKBest (F)", k_best),
            ("mRMR", mrmr),
            ("Ours / SelectKBest", ours / k_best),
            ("Ours / mRMR", ours / mrmr),
        ):
            row(label, *(f"{value:.3f}" for value in values))
        pick, everything = means[12:14]
        print(
            f"\nThe default pick errs {pick:.3f}, {pick / everything:.2f} of all features' "
            f"{everything:.3f}, with a median of {np.median(np.array(wide)[:, -1]):g} features."
        )
    noise = np.array(joblib.Parallel(-1)(map(joblib.delayed(_on_noise), range(n_seeds))))
    print(
        f"\nOn 60 × 2,000 noise, `assess` averages {noise[:, 0].mean():.3f} (search error "
        f"{noise[:, 1].mean():.3f}), and says chance for {noise[:, 2].sum():g} of {n_seeds} seeds."
    )
