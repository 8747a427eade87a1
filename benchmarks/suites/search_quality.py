"""The five searches on training and on test rows, and the time that such a study takes."""

from typing import Any

import joblib

import deap_fs
from benchmarks.harness import WIDE, Options, duration, table, timed

NAMES = "SparseNSGA2", "NSGA2", "MOFSRFGA", "SparseEA", "DAEA"
SEARCHES = {name: getattr(deap_fs, name) for name in NAMES}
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
    row = table("The whole study", "Searches", "Data sets", "Runs", "Cores", "Time")
    row(len(methods), len(datasets), n_runs, joblib.cpu_count(), duration(seconds))
    return results


def run(options: Options) -> None:
    results = study_of(SEARCHES, WIDE, 30, options)
    if options.figures:
        from matplotlib import pyplot

        deap_fs.plots.median_fronts(results)
        pyplot.savefig(options.figures / "search_quality.png", dpi=90)
        deap_fs.plots.convergence(results)
        pyplot.savefig(options.figures / "search_convergence.png", dpi=90)
