"""The share of a run that goes into writing checkpoints."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from deap import base, benchmarks, cma
from sklearn.datasets import make_classification

import deap_fs
from benchmarks.harness import Options, duration, table, timed
from deap_fs.storage import Journal
from deap_fs.storage import _files as files


def search(method: Any, X: Any, y: Any, max_evals: int, **options: Any) -> None:
    problem = deap_fs.FeatureSelectionProblem(X, y)
    method(problem, max_evals=max_evals, seed=0).run(progress=False, **options)


def cma_es(ngen: int, **options: Any) -> None:
    strategy, toolbox = cma.Strategy([5.0] * 100, 2.0), base.Toolbox()
    toolbox.register("generate", strategy.generate, deap_fs.Vector)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", benchmarks.rosenbrock)
    deap_fs.eaGenerateUpdate(toolbox, ngen, verbose=False, **options)


def measure(work: Callable[..., None], path: Path) -> tuple[float, float, int]:
    """Return the time of a run, the time within it spent on saving, and the number of writes."""
    save, saving = Journal.save, []

    def timed_save(*arguments: Any, **options: Any) -> None:
        saving.append(timed(partial(save, *arguments, **options))[0])

    writes = []
    write = files.write
    with (
        mock.patch.object(Journal, "save", timed_save),
        mock.patch.object(files, "write", lambda *arguments: writes.append(write(*arguments))),
    ):
        total = timed(partial(work, checkpoint=path))[0]
    return total, sum(saving), len(writes)


def run(options: Options) -> None:
    scale = 20 if options.quick else 1
    narrow = options.load("breast_cancer")
    wide = make_classification(100, 5000, random_state=0)
    search(deap_fs.SparseNSGA2, *narrow, 120)  # loads the kernels
    works = {
        "NSGA2, breast cancer": partial(search, deap_fs.NSGA2, *narrow, 20_000 // scale),
        "SparseNSGA2, 100 × 5,000": partial(search, deap_fs.SparseNSGA2, *wide, 20_000 // scale),
        "SparseNSGA2, ten times the budget": partial(
            search, deap_fs.SparseNSGA2, *wide, 200_000 // scale
        ),
        "CMA-ES, 100 dimensions": partial(cma_es, 1000 // scale),
    }
    row = table("Checkpoints", "Work", "Run", "Writes", "Share writing", "File", "Reopening it")
    for name, work in works.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.ckpt")
            total, saving, writes = measure(work, path)
            again = timed(partial(work, checkpoint=path))[0]
            size = f"{path.stat().st_size / 1e3:,.0f} kB"
            row(name, duration(total), writes, f"{saving / total:.1%}", size, duration(again))
