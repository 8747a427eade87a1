"""The selectors that an analyst has at hand, on one split of a real table."""

import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFE, RFECV, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, lasso_path
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from benchmarks.harness import timed
from benchmarks.tables import MOST_LEVELS, REGRESSION
from deap_fs import ParetoFeatureSelector

SIZES = 3, 5, 10, 20
KINDS = "ridge", "logistic", "lightgbm", "forest"
_MOST_ROWS = {"ridge": 3000, "logistic": 3000, "lightgbm": 2000, "forest": 2000}


class Split(NamedTuple):
    """Training and test rows as plain numbers, with the model and the scorer for them."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    model: Any
    scoring: str

    def error(self, columns: Any) -> float:
        """Return 1 - AUC or 1 - R² on the test rows, for the model fitted on some columns."""
        model = clone(self.model).fit(self.X[:, columns], self.y)
        return 1 - get_scorer(self.scoring)(model, self.X_test[:, columns], self.y_test)


def suits(kind: str, name: str) -> bool:
    """Say whether a kind of model is run on a table."""
    return kind not in ("ridge", "logistic") or (kind == "ridge") == (name in REGRESSION)


def raw_split(X: Any, y: Any, seed: int, most_rows: int) -> tuple[Any, Any, Any, Any, str]:
    """Return the raw training rows, their targets, the test rows, theirs, and the scorer."""
    is_regression = y.nunique() > MOST_LEVELS
    y = y.to_numpy(float) if is_regression else np.unique(y.astype(str), return_inverse=True)[1]
    n_train = min(most_rows, int(0.7 * len(y)))
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=n_train, random_state=seed, stratify=None if is_regression else y
    )
    scoring = "r2" if is_regression else "roc_auc" if y.max() == 1 else "roc_auc_ovr"
    return X, y, X_test, y_test, scoring


def split_for(kind: str, X: Any, y: Any, seed: int) -> Split:
    """Return a table as standardised dummies for a linear model, and as codes for trees."""
    X, y, X_test, y_test, scoring = raw_split(X, y, seed, _MOST_ROWS[kind])
    both = pd.concat([X, X_test], ignore_index=True)
    if kind in ("ridge", "logistic"):
        both = pd.get_dummies(both, dtype=float)
    for column in both.select_dtypes(exclude=["number", "bool"]):
        both[column] = pd.factorize(both[column], sort=True)[0]
    train = both[: len(y)].astype(float)
    varying = train.std() > 0
    values = (
        ((both.astype(float) - train.mean()) / train.std()).fillna(0).loc[:, varying].to_numpy()
    )
    values = np.ascontiguousarray(values)
    return Split(
        values[: len(y)], y, values[len(y) :], y_test, _model(kind, scoring == "r2"), scoring
    )


def _model(kind: str, is_regression: bool) -> Any:
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMRegressor if is_regression else LGBMClassifier)(
            n_estimators=60,
            num_leaves=15,
            importance_type="gain",
            n_jobs=1,
            verbose=-1,
            random_state=0,
        )
    if kind == "forest":
        forest = RandomForestRegressor if is_regression else RandomForestClassifier
        return forest(40, min_samples_leaf=3, max_features="sqrt", random_state=0)
    return Ridge() if is_regression else LogisticRegression(max_iter=1000)


def beside_rfecv(split: Split, seed: int) -> tuple[Any, list[float], list[float]]:
    """Return our selector, and the time, size and error of its pick and of RFECV's.

    RFECV has 5 folds, and drops 2% of the columns a step.
    """
    ours = ParetoFeatureSelector(
        split.model, scoring=split.scoring, random_state=seed, n_jobs=1, progress=False
    )
    if not seed:
        ours.fit(split.X[:, :9], split.y)  # This loads the kernels.
    cv = (KFold if split.scoring == "r2" else StratifiedKFold)(5, shuffle=True, random_state=0)
    figures = []
    for selector in ours, RFECV(split.model, step=0.02, cv=cv, scoring=split.scoring):
        seconds, _ = timed(partial(selector.fit, split.X, split.y))
        figures.append([seconds, selector.support_.sum(), split.error(selector.support_)])
    return ours, *figures


def boruta(split: Split) -> str:
    """Describe Boruta's pick with the split's model: its time, its size and its held-out error."""
    from boruta import BorutaPy

    start = time.perf_counter()
    selector = BorutaPy(clone(split.model), split.model.n_estimators, random_state=0)
    picked, seconds = selector.fit(split.X, split.y).support_, time.perf_counter() - start
    error = f", error {split.error(picked):.3f}" if picked.any() else ""
    return f"{seconds:.3g} s, {picked.sum()} columns{error}"


def errors_by_size(split: Split) -> dict[str, list[float]]:
    """Return each rival's held-out error at those of `SIZES` that are below the table's width."""
    sizes = [size for size in SIZES if size < split.X.shape[1]]
    is_linear = isinstance(split.model, Ridge | LogisticRegression)
    picks = (_linear_picks if is_linear else _tree_picks)(split, sizes)
    return {name: list(map(split.error, subsets)) for name, subsets in picks.items()}


def _linear_picks(split: Split, sizes: list[int]) -> dict[str, list[np.ndarray]]:
    import abess

    X, y, is_regression = split.X, split.y, split.scoring == "r2"
    orders = {"SelectKBest": np.argsort(-(f_regression if is_regression else f_classif)(X, y)[0])}
    target = y if is_regression else y[:, None] == np.unique(y)[int(y.max() == 1) :]
    path = lasso_path(X, (target - target.mean(axis=0)).squeeze(), eps=1e-4)[1]
    path = np.abs(path).reshape(-1, *path.shape[-2:]).sum(axis=0)
    counts = np.count_nonzero(path, axis=0)
    steps = [np.argmax(counts >= min(size, counts.max())) for size in sizes]
    best_subset = (
        abess.LinearRegression
        if is_regression
        else (abess.LogisticRegression if y.max() == 1 else abess.MultinomialRegression)
    )
    fits = [best_subset(support_size=[size]).fit(X, y).coef_ for size in sizes]
    return {name: [order[:size] for size in sizes] for name, order in orders.items()} | {
        "lasso": [np.argsort(-path[:, step])[:size] for step, size in zip(steps, sizes)],
        "abess": [np.flatnonzero(fit.reshape(X.shape[1], -1).any(axis=1)) for fit in fits],
        "RFE": _eliminated(split, sizes),
    }


def _tree_picks(split: Split, sizes: list[int]) -> dict[str, list[np.ndarray]]:
    order = np.argsort(-clone(split.model).fit(split.X, split.y).feature_importances_)
    picks = {"gain": [order[:size] for size in sizes], "RFE": _eliminated(split, sizes)}
    if hasattr(split.model, "num_leaves"):  # LightGBM computes SHAP values itself.
        picks["RFE by SHAP"] = _eliminated_by_shap(split, sizes)
    return picks


def _eliminated(split: Split, sizes: list[int]) -> list[np.ndarray]:
    columns, picks = np.arange(split.X.shape[1]), []
    for size in reversed(sizes):
        selector = RFE(split.model, n_features_to_select=size, step=max(1, len(columns) // 20))
        picks.append(columns := columns[selector.fit(split.X[:, columns], split.y).support_])
    return picks[::-1]


def _eliminated_by_shap(split: Split, sizes: list[int]) -> list[np.ndarray]:
    columns, picks = np.arange(split.X.shape[1]), []
    for size in reversed(sizes):
        while len(columns) > size:
            X = split.X[:, columns]
            values = clone(split.model).fit(X, split.y).predict(X[:500], pred_contrib=True)
            worth = np.abs(values).reshape(-1, len(columns) + 1).mean(axis=0)[:-1]
            columns = columns[np.argsort(-worth)[: max(size, int(0.8 * len(columns)))]]
        picks.append(columns)
    return picks[::-1]
