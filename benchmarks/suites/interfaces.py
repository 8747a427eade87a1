"""Every interface against cross_val_score for as many subsets, on inputs not tuned to."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from deap import base, tools
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deap_fs
from benchmarks import peers
from benchmarks.harness import Options, median_time, table, timed
from deap_fs.data import take_columns, take_rows

_N_EVALS = 1000


def _cases(n_rows: int, n_columns: int) -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    shape = {"n_samples": n_rows, "n_features": n_columns, "n_informative": 10, "random_state": 0}
    X, y = make_classification(**shape)
    yield "float32", X.astype(np.float32), y, {}
    yield "Fortran order", np.asfortranarray(X), y, {}
    yield "DataFrame, text labels", pd.DataFrame(X).add_prefix("c"), np.array(["no", "yes"])[y], {}
    yield "sparse", sparse.csr_matrix(X * (np.abs(X) > 1.7)), y, {}
    yield "0/1 columns", (X > 0).astype(np.uint8), y, {}
    yield "40 classes", *make_classification(**shape, n_classes=40, flip_y=0), {}
    yield "10 folds", X, y, {"cv": 10}
    if n_rows <= 200:
        yield "leave-one-out", X, y, {"cv": LeaveOneOut(), "scoring": "accuracy"}
    amounts = make_regression(**shape, noise=10)
    yield "regression", *amounts, {}
    yield "GaussianNB", X, y, {"estimator": GaussianNB()}
    yield "Ridge", *amounts, {"estimator": make_pipeline(StandardScaler(), Ridge())}
    logistic = {"estimator": deap_fs.tabular(LogisticRegression()), "scoring": "roc_auc"}
    yield "logistic, AUC", X, y, logistic
    yield "logistic, AUC, raw frame", _raw_frame(X), y, logistic


def _raw_frame(X: np.ndarray) -> pd.DataFrame:
    """Turn every fifth column into text, and leave out 5% of the other values."""
    is_missing = np.random.default_rng(0).random(X.shape) < 0.05
    frame = pd.DataFrame(X).mask(is_missing)
    for column in frame.columns[::5]:
        frame[column] = pd.qcut(X[:, column], 3, ["low", "usual", "high"]).astype(str)
    return frame.add_prefix("c")


def _toolbox(X: Any, y: Any, settings: dict[str, Any], n_evals: int) -> None:
    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, deap_fs.FeatureSelectionProblem(X, y, **settings), seed=0)
    start, front = toolbox.population(n=60), tools.ParetoFront()
    deap_fs.eaMuPlusLambda(
        start, toolbox, 60, 60, 0.9, 1, None, None, front, False, max_evals=n_evals
    )


def _search(method: Any, X: Any, y: Any, settings: dict[str, Any], n_evals: int) -> None:
    method(deap_fs.FeatureSelectionProblem(X, y, **settings), max_evals=n_evals, seed=0).run()


def _study(X: Any, y: Any, settings: dict[str, Any], n_evals: int) -> None:
    methods = {"NSGA2": deap_fs.NSGA2}
    deap_fs.study(methods, {"data": (X, y)}, n_runs=2, max_evals=n_evals // 2, seed=0, **settings)


def _with_model(X: Any, y: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Add the model and the scorer of the searches, as the selector's defaults differ."""
    problem = deap_fs.FeatureSelectionProblem(X, y, **settings)
    return settings | {"estimator": problem.estimator, "scoring": problem.scoring}


def _new_selector(settings: dict[str, Any], n_evals: int) -> Any:
    return deap_fs.ParetoFeatureSelector(max_evals=n_evals, random_state=0, **settings)


def _selector(X: Any, y: Any, settings: dict[str, Any], n_evals: int) -> None:
    _new_selector(settings, n_evals).fit(X, y)


def _assess(X: Any, y: Any, settings: dict[str, Any], n_evals: int) -> None:
    deap_fs.assess(_new_selector(settings, n_evals), X, y, cv=2)


def _peer_seconds(X: Any, y: Any, settings: dict[str, Any], n_columns: int, share: float) -> float:
    """Time one cross_val_score, which every peer pays for each subset."""
    rows = np.arange(int(share * len(y)))
    X, y = take_rows(take_columns(X, np.arange(n_columns)), rows), y[rows]
    problem = deap_fs.FeatureSelectionProblem(X, y, fast_path=False, **settings)
    model = settings.get("estimator") or peers.scaled_neighbours(problem.task, X)
    score = partial(cross_val_score, model, X, y, cv=problem.folds, scoring=problem.scoring)
    return median_time(score, seconds=0.1)


def run(options: Options) -> None:
    n_evals = 120 if options.quick else _N_EVALS
    interfaces = {
        "toolbox": _toolbox,
        "NSGA2": partial(_search, deap_fs.NSGA2),
        "study": _study,
        "SparseNSGA2": partial(_search, deap_fs.SparseNSGA2),
        "selector": _selector,
        "assess": _assess,
    }
    row = table(f"Times faster than {n_evals:,} calls of `cross_val_score`", "Input", *interfaces)
    for shape in [(200, 40)] if options.quick else [(200, 40), (1500, 400)]:
        for label, X, y, settings in _cases(*shape):
            given = dict.fromkeys(interfaces, settings)
            given["selector"] = given["assess"] = _with_model(X, y, settings)
            for interface in "selector", "SparseNSGA2":  # This loads the kernels.
                interfaces[interface](X[:100], y[:100], given[interface] | {"cv": 2}, 120)
            # The first three interfaces try half of the columns, and the others a handful.
            half, few = (_peer_seconds(X, y, settings, n, 1) for n in (shape[1] // 2, 10))
            in_study = _peer_seconds(X, y, settings, shape[1] // 2, 0.7)
            each = half, half, in_study, few, few, 2 * _peer_seconds(X, y, settings, 10, 0.5)
            label = f"{shape[0]:,} × {shape[1]}, {label}"
            ratios = [
                options.ratio(
                    f"{interface}, {label}",
                    timed(partial(work, X, y, given[interface], n_evals))[0],
                    {"cross_val_score": seconds * n_evals},
                )
                for (interface, work), seconds in zip(interfaces.items(), each)
            ]
            row(label, *ratios)
