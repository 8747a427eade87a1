"""One model written in several ways: ten wavelengths of the meats spectra, on held-out rows."""

import time
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import RFE
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Options, duration, table
from benchmarks.rivals import raw_split
from benchmarks.tables import load_table
from deap_fs import ParetoFeatureSelector

_SIZE = 10
_SEEDS = 10, 11, 12
_RIDGES = {
    "Ridge": Ridge(1e-4),
    "RidgeCV": RidgeCV([1e-4]),
    "grid search": GridSearchCV(Ridge(), {"alpha": [1e-4]}),
}


def run(options: Options) -> None:
    models = _RIDGES | {
        f"scaled {n}": make_pipeline(StandardScaler(), m) for n, m in _RIDGES.items()
    }
    models |= {f"PLS, {n} components": PLSRegression(n) for n in (2, 5, 10)}
    header = "Model", f"max_features={_SIZE}", f"subset({_SIZE})", "RFE", "Time of both fits"
    row = table("Held-out RMSE on meats", *header)
    for name in ("RidgeCV", "PLS, 5 components") if options.quick else models:
        with warnings.catch_warnings(action="ignore"):
            results = [_compare(models[name], s) for s in _SEEDS[: 1 if options.quick else None]]
        *errors, seconds = np.mean(results, axis=0)
        row(name, *("" if np.isnan(each) else f"{each:.2f}" for each in errors), duration(seconds))


def _compare(model: Any, seed: int) -> list[float]:
    """Return the errors of our two ways to ten columns and of RFE's, and our CPU time."""
    X, y, X_test, y_test = map(np.asarray, raw_split(*load_table("meats"), seed, 3000)[:4])
    start = time.process_time()
    selector = ParetoFeatureSelector(model, random_state=seed, n_jobs=1, progress=False)
    limited = clone(selector).set_params(max_features=_SIZE).fit(X, y)
    masks = [limited.support_, selector.fit(X, y).subset(_SIZE)]
    seconds, errors = time.process_time() - start, [np.nan] * 3
    if isinstance(model, PLSRegression):
        masks.append(RFE(model, n_features_to_select=_SIZE).fit(X, y).support_)
    for place, mask in enumerate(masks):
        fitted, picked = clone(model), X[:, mask]
        if isinstance(model, PLSRegression):
            fitted.set_params(n_components=min(model.n_components, picked.shape[1]))
        errors[place] = root_mean_squared_error(
            y_test, fitted.fit(picked, y).predict(X_test[:, mask])
        )
    return [*errors, seconds]
