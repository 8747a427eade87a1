"""A whole biomarker study on ad_data, from the selector's fit to the report page."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression

import deap_fs
from benchmarks.harness import Options, duration, table
from benchmarks.tables import load_table

_TARGET_SECONDS = 10


def study(X: Any, y: Any, seed: int, page: Path) -> Iterator[tuple[str, str]]:
    """Run the steps in turn, and yield the name and the outcome of each."""
    model = deap_fs.tabular(LogisticRegression())
    selector = deap_fs.ParetoFeatureSelector(
        model, scoring="roc_auc", max_features=10, random_state=seed
    ).fit(X, y)
    yield "`fit`", f"{selector.picked_.size} features"
    first = selector.alternatives(X, y)[0]
    yield "`alternatives`", f"for {first.feature}: {', '.join(first.replacements) or 'none'}"
    predicted = selector.final_model(X, y).predict(X[selector.get_feature_names_out()])
    yield "`final_model`", f"{len(predicted)} predictions from the pick alone"
    rfe = RFE(LogisticRegression(max_iter=1000), n_features_to_select=10, step=5)
    report = deap_fs.assess(selector, X, y, rivals={"RFE": rfe})
    yield "`assess`, with RFE as a rival", report.headline
    report.to_html(page)
    yield "`to_html`", f"{page.stat().st_size / 1000:.0f} kB"


def run(options: Options) -> None:
    X, y = load_table("ad_data")
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        # The first run loads the kernels and matplotlib, and is left out.
        for seed in range(2 if options.quick else 4):
            clocks, steps = [(time.perf_counter(), time.process_time())], []
            for step in study(X, y, seed, Path(folder) / "report.html"):
                clocks.append((time.perf_counter(), time.process_time()))
                steps.append(step)
            runs.append(np.diff(clocks, axis=0))
    title = f"The whole job on ad_data, median of {len(runs) - 1} runs"
    row = table(title, "Step", "Wall time", "CPU time", "Outcome of the last run")
    for (name, outcome), seconds in zip(steps, np.median(runs[1:], axis=0)):
        row(name, *map(duration, seconds), outcome)
    totals = np.sum(runs, axis=1)
    row("all", *map(duration, np.median(totals[1:], axis=0)), f"target: {_TARGET_SECONDS} s")
    row("all, the first time in a process", *map(duration, totals[0]), "")
