"""How often `assess` says "better than chance": its level on noise, and its power on signal."""

from collections.abc import Callable
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import signal
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedShuffleSplit

import deap_fs
from benchmarks.harness import Options, table

# From a generator and a shape, a case makes X, y, and arguments for the selector and for assess.
Case = Callable[[np.random.Generator, int, int], tuple[Any, Any, dict[str, Any], dict[str, Any]]]

FIRST_SEED = 1000
SQUARED_ERROR = {"estimator": Ridge(), "scoring": "neg_mean_squared_error"}


def labels(rng, n, p, shift=0.0, share=0.5, **options):
    """Rows sorted by class, in which the first two columns carry ``shift``."""
    X, y = rng.normal(size=(n, p)), (np.arange(n) < share * n).astype(int)
    X[:, :2] += shift * y[:, None]
    return X, y, options, {}


def amounts(rng, n, p, slope=0.0, skewed=False, by=None, **options):
    X, noise = rng.normal(size=(n, p)), rng.normal(size=n)
    y = slope * X[:, 0] + (np.exp(1.5 * noise) if skewed else noise)
    order = np.arange(n) if by is None else np.argsort(y if by == "y" else X[:, 0])
    return X[order], y[order], options, {}


def log_normal(rng, n, p, **options):
    X = rng.lognormal(sigma=1.5, size=(n, p))
    return X, 3 * X[:, 0] + rng.normal(scale=0.1, size=n), options, {}


def oversampled(rng, n, p, shift=0.0, jitter=0.0, interpolate=False):
    X, y, _, _ = labels(rng, n, p, shift, share=0.15)
    minority = X[y == 1]
    drawn = rng.integers(len(minority), size=n - 2 * len(minority))
    new = minority[drawn] + rng.normal(scale=jitter, size=(len(drawn), p))
    if interpolate:  # SMOTE: a point between a row and one of its five nearest neighbours
        nearest = np.linalg.norm(minority[:, None] - minority, axis=2).argsort(axis=1)
        partners = nearest[drawn, rng.integers(1, 6, size=len(drawn))]
        new += rng.random((len(drawn), 1)) * (minority[partners] - new)
    return np.vstack([X, new]), np.r_[y, np.ones(len(new), dtype=int)], {}, {}


def repeated(rng, n, p, make=labels, **outer):
    X, y, _, _ = make(rng, n // 2, p)
    rows = rng.permutation(np.repeat(np.arange(len(y)), 3))
    return (
        X[rows] + rng.normal(scale=rng.uniform(0.01, 0.2), size=(len(rows), p)),
        y[rows],
        {},
        outer,
    )


def numbered(rng, n, p, shift=0.0):
    X, y, _, _ = labels(rng, n, p, shift)
    ids = 5000 + rng.choice([-1, 1]) * rng.integers(1, rng.choice([2, 5, 50]), size=n).cumsum()
    return np.c_[X, ids], y, {}, {}


def series(rng, n, p, memory=1.0, drift=0.0, related=False, binary=False, cv=5, **options):
    """Autoregressive columns and target; with a memory of 1, random walks."""
    steps = rng.normal(size=(2 * n, p + 1)) + drift * rng.choice([-1, 1], size=p + 1)
    values = signal.lfilter([1], [1, -memory], steps, axis=0)
    X, y = values[:, 1:], values[:, 1] + rng.normal(size=2 * n) if related else values[:, 0]
    return X, y > np.median(y) if binary else y, options, {"cv": cv}


def trends(rng, n, p, binary=False, **options):
    values = np.linspace(0, 1, 2 * n)[:, None] + rng.normal(scale=0.1, size=(2 * n, p + 1))
    return values[:, 1:], values[:, 0] > 0.5 if binary else values[:, 0], options, {}


def dated(rng, n, p, make):
    X, y, options, outer = make(rng, n, p)
    rows = rng.permutation(len(y))
    X = pd.DataFrame(X).add_prefix("x").assign(day=pd.date_range("2020", periods=len(y)))
    return X.iloc[rows], y[rows], options, outer


def subjects(rng, n, p):
    numbers = rng.permutation(np.repeat(np.arange(n // 2), 4))
    X = pd.DataFrame(rng.normal(size=(len(numbers), p))).add_prefix("x")
    return X.assign(key=[f"P{each}" for each in numbers]), rng.normal(size=n)[numbers], {}, {}


def one_split(rng, n, p, shift=0.0, scoring="accuracy"):
    X, y, options, _ = labels(rng, n, p, shift, scoring=scoring)
    return X, y, options, {"cv": StratifiedShuffleSplit(1, test_size=0.3)}


SHUFFLED = KFold(5, shuffle=True)
NOISE: dict[str, Case] = {
    "labels": labels,
    "rare labels, roc_auc": partial(labels, share=0.1, scoring="roc_auc"),
    "regression": amounts,
    "regression, log-normal y, Ridge, MSE": partial(amounts, skewed=True, **SQUARED_ERROR),
    "oversampled minority": oversampled,
    "oversampled with jitter": partial(oversampled, jitter=0.05),
    "SMOTE": partial(oversampled, interpolate=True),
    "three near-copies of each row": repeated,
    "three near-copies, regression": partial(repeated, make=amounts),
    "three near-copies, shuffled folds given": partial(repeated, cv=SHUFFLED),
    "a row number, sorted by class": numbered,
    "random walks": series,
    "random walks, labels": partial(series, binary=True),
    "random walks, shuffled folds given": partial(series, cv=SHUFFLED),
    "random walks with drift, Ridge, MSE": partial(series, drift=0.3, **SQUARED_ERROR),
    "autoregressive, 0.9": partial(series, memory=0.9),
    "random walks with dates, rows shuffled": partial(dated, make=series),
    "trends with dates, rows shuffled": partial(dated, make=trends),
    "four rows of each named subject": subjects,
    'one split, "accuracy"': one_split,
    'one split, get_scorer("accuracy")': partial(one_split, scoring=get_scorer("accuracy")),
}
SIGNAL: dict[str, Case] = {
    "labels, sorted by class": partial(labels, shift=1.5),
    "regression, sorted by y": partial(amounts, slope=2.0, by="y"),
    "regression, sorted by its column": partial(amounts, slope=2.0, by="x"),
    "y = 3 × log-normal, Ridge, MSE": partial(log_normal, **SQUARED_ERROR),
    "y = 3 × log-normal, defaults": log_normal,
    "oversampled minority": partial(oversampled, shift=2.5),
    "SMOTE": partial(oversampled, shift=2.5, interpolate=True),
    "a row number, sorted by class": partial(numbered, shift=1.5),
    "y follows a random walk": partial(series, related=True),
    "y follows a random walk, Ridge, MSE": partial(series, related=True, **SQUARED_ERROR),
    "labels follow a random walk": partial(series, related=True, binary=True),
    "y follows a random walk, with dates": partial(dated, make=partial(series, related=True)),
    "a shared smooth trend": trends,
    "a shared smooth trend, labels": partial(trends, binary=True),
    'one split, "accuracy"': partial(one_split, shift=1.5),
    'one split, get_scorer("accuracy")': partial(
        one_split, shift=1.5, scoring=get_scorer("accuracy")
    ),
}


def report_of(case: Case, seed: int, max_evals: int | None) -> deap_fs.Assessment:
    """Assess a selector on a table of the case, whose shape the seed also draws."""
    rng = np.random.default_rng(seed)
    X, y, options, outer = case(rng, int(rng.integers(70, 200)), int(rng.integers(5, 40)))
    selector = deap_fs.ParetoFeatureSelector(
        max_evals=max_evals, pop_size=10, max_features=10, random_state=seed, n_jobs=1, **options
    )
    return deap_fs.assess(selector, X, y, progress=False, **outer)


def _beats_chance(case: Case, seed: int, max_evals: int | None) -> bool:
    return report_of(case, seed, max_evals).beats("chance")


def run(options: Options) -> None:
    # With a small budget, the selector would not choose its model as it does by default.
    n_seeds, max_evals = (1, 12) if options.quick else (10, None)
    seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
    for title, cases in ("Level, on noise", NOISE), ("Power, on signal", SIGNAL):
        row = table(title, "Data", '"Better than chance"')
        for name, case in list(cases.items())[:: 4 if options.quick else 1]:
            calls = (joblib.delayed(_beats_chance)(case, seed, max_evals) for seed in seeds)
            row(name, f"{sum(joblib.Parallel(1 if options.quick else -1)(calls))} of {n_seeds}")
