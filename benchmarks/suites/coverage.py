"""How often the interval of `assess` holds the final model's true score, and how wide it is.

The true score is that of a selection and a fit on all rows, on a large sample of new rows. The
constants of the interval were fitted on other tables: uncorrelated ones, with other models.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import signal, special, stats
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import deap_fs
from benchmarks.harness import Options, table

FIRST_SEED, NEW_ROWS = 5000, 20_000
EFFECTS = np.array([1.0, -0.8, 0.6, 0.5, -0.3, 0.2])


def columns(rng, n, p, group_size=1):
    """Return X with correlated neighbours, the signal in it, and the groups."""
    groups = np.arange(n) // group_size
    X = rng.normal(size=(n, p))
    if group_size > 1:
        X = (X + rng.normal(size=(groups[-1] + 1, p))[groups]) / 2**0.5
    X = signal.lfilter([0.8], [1, -0.6], X, axis=1)
    return X, X[:, np.linspace(1, p - 1, len(EFFECTS)).astype(int)] @ EFFECTS, groups


def labels(rng, n, p, strength=2.0, shift=0.0, group_size=1):
    X, score, groups = columns(rng, n, p, group_size)
    of_group = (group_size > 1) * 1.5 * rng.normal(size=n)[groups]
    return X, (rng.random(n) < special.expit(strength * score + shift + of_group)) + 0, groups


def three_classes(rng, n, p):
    X, score, groups = columns(rng, n, p)
    return X, np.digitize(score + 0.5 * rng.normal(size=n), [-1.0, 0.5]), groups


def amounts(rng, n, p, is_skewed=False):
    X, score, groups = columns(rng, n, p)
    return X, score + (rng.exponential(size=n) if is_skewed else rng.normal(size=n)), groups


class Case(NamedTuple):
    draw: Callable[..., Any]
    n_rows: int
    n_columns: int
    scoring: str
    model: Any = LogisticRegression()


CASES = {
    "small": Case(labels, 50, 12, "accuracy"),
    "wide": Case(partial(labels, strength=3.0), 80, 400, "roc_auc"),
    "7% positive": Case(partial(labels, strength=1.5, shift=-4.3), 300, 25, "roc_auc"),
    "15% positive": Case(partial(labels, shift=-3.5), 200, 25, "f1", GaussianNB()),
    "30 groups": Case(partial(labels, group_size=6), 180, 25, "roc_auc"),
    "three classes": Case(three_classes, 150, 30, "balanced_accuracy", GaussianNB()),
    "regression": Case(amounts, 90, 40, "r2", Ridge()),
    "wide, skewed regression": Case(
        partial(amounts, is_skewed=True), 70, 250, "neg_mean_squared_error", Ridge()
    ),
}


@cache
def _new_rows(name: str) -> tuple[np.ndarray, np.ndarray]:
    case = CASES[name]
    return case.draw(np.random.default_rng(0), NEW_ROWS, case.n_columns)[:2]


def trial(name: str, seed: int, is_ours: bool) -> tuple[float, ...]:
    """Return the true score, the estimate, its interval, and the half width of the folds' own."""
    case = CASES[name]
    X, y, groups = case.draw(np.random.default_rng(seed), case.n_rows, case.n_columns)
    by_row = {"groups": groups} if groups[-1] < len(y) - 1 else {}
    if is_ours:
        selector = deap_fs.ParetoFeatureSelector(
            case.model, scoring=case.scoring, max_features=8, random_state=seed, n_jobs=1
        )
    else:
        selector = SelectKBest(f_classif if is_classifier(case.model) else f_regression, k=6)
    report = deap_fs.assess(
        selector, X, y, estimator=case.model, scoring=case.scoring, random_state=seed, **by_row
    )
    selector.fit(X, y, **(by_row if is_ours else {}))
    final = make_pipeline(selector, clone(case.model).fit(selector.transform(X), y))
    truth = get_scorer(case.scoring)(final, *_new_rows(name))
    k = len(report.folds)
    margin = stats.t.isf(0.025, k - 1) * report.spread * (1 / k + 1 / (k - 1)) ** 0.5
    return truth, report.score, *report.interval, margin


def run(options: Options) -> None:
    for title, is_ours, n_seeds in ("SelectKBest", False, 100), ("Our selector", True, 10):
        row = table(
            f"Coverage of the 95% interval: {title}",
            *("Data", "Scorer", "Covered", "Too high", "Mean width", "Width needed"),
            *("Corrected t: covered", "Corrected t: width"),
        )
        seeds = range(FIRST_SEED, FIRST_SEED + (2 if options.quick else n_seeds))
        for name, case in list(CASES.items())[:: 7 if options.quick else 1]:
            calls = (joblib.delayed(trial)(name, seed, is_ours) for seed in seeds)
            results = joblib.Parallel(1 if options.quick else -1)(calls)
            truth, score, low, high, margin = np.transpose(results)
            row(
                f"{name}, {case.n_rows} × {case.n_columns}",
                case.scoring,
                f"{np.sum((low <= truth) & (truth <= high))} of {len(seeds)}",
                np.sum(truth < low),
                f"{np.mean(high - low):.3f}",
                # An interval of fixed width, placed with hindsight, would need this much.
                f"{2 * stats.norm.isf(0.025) * np.std(score - truth, ddof=1):.3f}",
                np.sum(abs(score - truth) <= margin),
                f"{2 * margin.mean():.3f}",
            )
