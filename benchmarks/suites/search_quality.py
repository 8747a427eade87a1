"""The five searches by the hypervolume of (search error, log size / log D) at (1, 1)."""

import warnings
from typing import Any

import joblib
import numpy as np

import deap_fs
from benchmarks.harness import TALL, WIDE, Options, table
from deap_fs import indicators

OURS, BASELINES = "SparseNSGA2", ("NSGA2", "MOFSRFGA", "SparseEA", "DAEA")


def _fronts(X: Any, y: Any, budgets: tuple[int, int], seed: int) -> dict[tuple, np.ndarray]:
    warnings.filterwarnings("ignore", "The least populated class")
    problem = deap_fs.FeatureSelectionProblem(X, y, n_jobs=1)
    runs = [(OURS, budgets[0]), *((name, budget) for budget in budgets for name in BASELINES)]
    return {
        (name, budget): getattr(deap_fs, name)(problem, max_evals=budget, seed=seed).run().F
        for name, budget in runs
    }


def log_sized(front: np.ndarray, n_columns: int) -> np.ndarray:
    """Put sizes on the scale on which each doubling costs the same, from 0 to 1."""
    return np.column_stack([front[:, 0], np.log(front[:, 1]) / np.log(n_columns)])


def run(options: Options) -> None:
    small, large = budgets = (120, 480) if options.quick else (5000, 20_000)
    n_seeds = 2 if options.quick else 10
    labels = [f"{name} {budget:,}" for budget in budgets for name in BASELINES]
    header = f"{OURS} {small:,}", *labels, f"p against the best at {large:,}"
    row = table(f"Mean hypervolume over {n_seeds} seeds, by evaluations", "Data", *header)
    first_runs = {}
    for name in options.available(WIDE + TALL) or ["breast_cancer"]:
        X, y = options.load(name)
        # Quality doesn't depend on timing, so the seeds share the cores.
        runs = joblib.Parallel(-1)(
            joblib.delayed(_fronts)(X, y, budgets, seed) for seed in range(n_seeds)
        )
        first_runs[name] = runs[0]
        fronts = {key: [log_sized(each[key], X.shape[1]) for each in runs] for key in runs[0]}
        volumes = compared(fronts).values["hypervolume"]
        rival = max(((each, large) for each in BASELINES), key=lambda key: volumes[key].mean())
        duel = compared({key: fronts[key] for key in ((OURS, small), rival)})
        (p_value,) = duel.p_values("hypervolume").values()
        row(name, *(f"{each.mean():.4f}" for each in volumes.values()), f"{p_value:.2g}")
    if options.figures:
        _plot(first_runs, [(OURS, small), *((name, large) for name in BASELINES)], options)


def compared(fronts: dict) -> indicators.Comparison:
    """Compare methods by the hypervolume of their runs at (1, 1)."""
    return indicators.compare(fronts, ref_point=(1, 1), indicators=["hypervolume"])


def _plot(runs: dict[str, dict], keys: list[tuple[str, int]], options: Options) -> None:
    from matplotlib import pyplot

    n_rows = -(-len(runs) // 3)
    figure, axes = pyplot.subplots(n_rows, 3, figsize=(11, 2.7 * n_rows), layout="constrained")
    for ax, (name, fronts) in zip(axes.flat, runs.items()):
        for key in keys:
            error, size = fronts[key].T
            style = {"color": "black", "zorder": 3} if key[0] == OURS else {}
            ax.step(size, error, ".-", where="post", label=f"{key[0]}, {key[1]:,}", **style)
        ax.set(title=name, xscale="log", xlabel="features", ylabel="search error", ylim=0)
    for ax in axes.flat[len(runs) :]:
        ax.set_axis_off()
    figure.legend(*axes.flat[0].get_legend_handles_labels(), loc="lower right", title="Evaluations")
    figure.savefig(options.figures / "search_quality.png", dpi=90)
