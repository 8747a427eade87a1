"""The pick where the true columns are known: a few among noise, and all of them."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks.harness import Options, table
from deap_fs import ParetoFeatureSelector

# The method was tuned on other effects and on lower seeds.
_EFFECTS = (1.2, -1.2, 1.2, -1.2), (2, 1.4, -1, 0.7), (1.6, 1.2, 0.8, 0.4)
_FIRST_SEED = 1000


def run(options: Options) -> None:
    seeds = range(_FIRST_SEED, _FIRST_SEED + (1 if options.quick else 50))
    row = table("Four true columns in 500 x 20", "Effects", "Scorer", "All four", "Noise columns")
    for effects in _EFFECTS:
        for scoring in "accuracy", "roc_auc":
            masks = np.array([_among_noise(effects, scoring, seed) for seed in seeds])
            found = f"{masks[:, :4].all(axis=1).sum()} of {len(masks)}"
            row(effects, scoring, found, f"{masks[:, 4:].sum(axis=1).mean():.2f}")
    row = table("450 x 100, all informative", "Effects", "Columns", "R² lost to all, at most")
    for kind in "uniform", "normal":
        sizes, losses = np.transpose([_all_informative(kind, seed) for seed in seeds[:10]])
        row(kind, f"{sizes.mean():.0f}", f"{losses.max():.4f}")


def _among_noise(effects: tuple[float, ...], scoring: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 20))
    y = X[:, :4] @ effects + rng.logistic(size=len(X)) > 0
    selector = ParetoFeatureSelector(LogisticRegression(), scoring=scoring, random_state=seed)
    return selector.fit(X, y).support_


def _all_informative(kind: str, seed: int) -> tuple[int, float]:
    """Return the pick's size, and the R² on new rows by which it trails all columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5450, 100))
    y = X @ getattr(rng, kind)(size=100) + rng.normal(size=len(X))
    picked = ParetoFeatureSelector(Ridge(), random_state=seed).fit(X[:450], y[:450]).support_
    whole, own = (
        Ridge().fit(each[:450], y[:450]).score(each[450:], y[450:]) for each in (X, X[:, picked])
    )
    return picked.sum(), whole - own
