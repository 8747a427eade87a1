"""The searches, the baselines and the selector on training and on test rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import joblib

import deap_fs
from benchmarks.harness import WIDE, Options, duration, table, timed

NAMES = "SparseNSGA2", "NSGA2", "MOFSRFGA", "SparseEA", "DAEA"
SEARCHES = {name: getattr(deap_fs, name) for name in NAMES}


def _on_soft_error(problem: deap_fs.FeatureSelectionProblem) -> deap_fs.SparseNSGA2:
    return deap_fs.SparseNSGA2(problem.with_objectives(["soft_error", "size"]))


# Wins, ties and losses are those of the first entry.
RANKED = {
    "soft_error": _on_soft_error,
    **SEARCHES,
    "RandomSearch": deap_fs.RandomSearch,
    "TopK": deap_fs.TopK,
    # With every column as a candidate, the budget would end in the first steps.
    "ForwardSelection": partial(deap_fs.ForwardSelection, n_candidates=100),
    "BinaryPSO": deap_fs.BinaryPSO,
}
UNRANKED = {"selector": deap_fs.ParetoFeatureSelector(), "all features": deap_fs.all_features}
_MEASURES = "train_hypervolume", "test_hypervolume", "test_error", "size", "seconds"


def study_of(
    methods: dict[str, Any], names: tuple[str, ...], n_runs: int, options: Options
) -> deap_fs.Study:
    """Run a study of 5,000 evaluations on all cores, and print its tables and its time."""
    datasets = {name: options.load(name) for name in options.available(names) or ["breast_cancer"]}
    n_runs, max_evals = (2, 120) if options.quick else (n_runs, 5000)
    settings = {"n_runs": n_runs, "max_evals": max_evals, "seed": 0, "task": "classification"}
    seconds, results = timed(
        lambda: deap_fs.study(methods, datasets, log_size=True, n_jobs=-1, **settings)
    )
    print(f"\n```text\n{results.summary(_MEASURES)}\n```")
    print(*(f"- {note}" for note in results.notes), sep="\n")
    row = table("The whole study", "Methods", "Data sets", "Runs", "Cores", "Time")
    row(len(methods), len(datasets), n_runs, joblib.cpu_count(), duration(seconds))
    return results


def _standings(results: deap_fs.Study, measure: str) -> None:
    """Print the mean ranks among the searches, and how the first fares against each method."""
    runs = {name: {m: each[m] for m in RANKED} for name, each in results.runs.items()}
    ranks, (first, *others) = replace(results, runs=runs).mean_ranks(measure), results.methods
    p_values, effects = results.p_values(measure), results.effect_sizes(measure)
    title = f"{measure}: ranks among the searches, and where {first} wins (W), ties or loses (L)"
    row = table(title, "Method", "Mean rank", *results.datasets, "Wins/ties/losses")
    row(first, f"{ranks[first]:.2f}", *[""] * (len(results.datasets) + 1))
    for method in others:
        marks = [
            "=" if p_values[name][method] >= 0.05 else "L" if effects[name][method] > 0 else "W"
            for name in results.datasets
        ]
        rank = f"{ranks[method]:.2f}" if method in ranks else ""
        row(method, rank, *marks, "/".join(str(marks.count(each)) for each in "W=L"))


def run(options: Options) -> None:
    results = study_of(RANKED | UNRANKED, WIDE, options.runs or 10, options)
    for measure in "test_error", "test_hypervolume":
        _standings(results, measure)
    if options.figures:
        from matplotlib import pyplot

        deap_fs.plots.median_fronts(results)
        pyplot.savefig(options.figures / "search_quality.png", dpi=90)
        deap_fs.plots.critical_difference(results)
        pyplot.savefig(options.figures / "search_ranks.png", dpi=90)
        deap_fs.plots.convergence(results)
        pyplot.savefig(options.figures / "search_convergence.png", dpi=90)
