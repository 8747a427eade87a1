"""Our NSGA-II and MOFS-RFGA find fronts as good as moofs' do."""

from itertools import product
from typing import Any

import joblib
import numpy as np

import deap_fs
from benchmarks import peers
from benchmarks.harness import Options, table
from deap_fs import indicators


def _log_sized(front: np.ndarray, n_columns: int) -> np.ndarray:
    """Put sizes on the scale on which each doubling costs the same, from 0 to 1."""
    return np.column_stack([front[:, 0], np.log(front[:, 1]) / np.log(n_columns)])


def _both(X: Any, y: Any, method: str, n_evals: int, seed: int) -> list[Any]:
    problem = deap_fs.FeatureSelectionProblem(
        X, y, deap_fs.KNNClassifier(), cv=peers.MOOFS_FOLDS, n_jobs=1
    )
    ours = getattr(deap_fs, method)(problem, max_evals=n_evals, seed=seed).run().F
    theirs = peers.moofs_run(X, y, n_evals, seed, method)
    return [_log_sized(front, X.shape[1]) for front in (ours, theirs)]


def run(options: Options) -> None:
    n_evals, n_seeds = (120, 2) if options.quick else (1500, 10)
    title = f"Hypervolume at {n_evals:,} evaluations, mean ± deviation over {n_seeds} seeds"
    row = table(title, "Data", "Search", "Ours", "moofs", "Rank-sum p")
    for name, method in product(
        options.available(["breast_cancer", "Yale"]), ("NSGA2", "MOFSRFGA")
    ):
        X, y = options.load(name)
        runs = joblib.Parallel(-1)(
            joblib.delayed(_both)(X, y, method, n_evals, seed) for seed in range(n_seeds)
        )
        fronts = dict(zip(("ours", "moofs"), zip(*runs)))
        comparison = indicators.compare(fronts, ref_point=(1, 1), indicators=["hypervolume"])
        volumes = comparison.values["hypervolume"].values()
        (p_value,) = comparison.p_values("hypervolume").values()
        row(name, method, *(f"{v.mean():.4f} ± {v.std():.4f}" for v in volumes), f"{p_value:.2g}")
