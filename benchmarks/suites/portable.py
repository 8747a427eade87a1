"""Portable final models, loaded in a process that can't import deap_fs.

Set PORTABLE_PYTHON to load them with the interpreter of another environment instead, which needs
the same scikit-learn, pandas and skops.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from sklearn.linear_model import LogisticRegression, Ridge

import deap_fs
from benchmarks.harness import SMALL, TALL, WIDE, Options, table
from benchmarks.tables import REGRESSION, TABLES, load_table

_LOADER = """
import pickle, sys
from pathlib import Path
sys.modules["deap_fs"] = None
import numpy as np, skops.io

for case in sorted(Path(sys.argv[1]).glob("*.pkl"), key=lambda path: int(path.stem)):
    cells, pickled, X, expected = pickle.loads(case.read_bytes())
    file = case.with_suffix(".skops")
    saved = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file))
    worst = 0.0
    for model in saved, pickle.loads(pickled):
        for method, values in expected.items():
            found = getattr(model, method)(X)
            gaps = abs(found - values) if values.dtype.kind == "f" else found != values
            worst = np.maximum(worst, gaps.max())
    print(*cells, f"{worst:.1g}", "yes" if worst < 1e-9 else "NO", sep="\\t")
"""
# Few rows and evaluations are enough, as the quality of the pick is not in question.
_SELECTION_ROWS, _EVALS = 600, 150


def _new_rows(X: Any) -> Any:
    """Return the rows, with missing values and unseen labels if they are a frame."""
    if not hasattr(X, "columns"):
        return X
    X, rng = X.copy(), np.random.default_rng(0)
    for name in X.select_dtypes(exclude=["number", "bool"]):
        X[name] = X[name].mask(rng.random(len(X)) < 0.05, "unseen").mask(rng.random(len(X)) < 0.05)
    return X[X.columns[::-1]]


def _case(name: str, X: Any, y: Any, model: Any, file: Path) -> None:
    order = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(order, [len(y) // 5])

    def rows(at: np.ndarray) -> list[Any]:
        return [getattr(each, "iloc", each)[at] for each in (X, y)]

    selector = deap_fs.ParetoFeatureSelector(
        model, max_features=10, max_evals=_EVALS, cv=3, random_state=0
    ).fit(*rows(train[:_SELECTION_ROWS]))
    usual = selector.final_model(*rows(train))
    portable = selector.final_model(*rows(train), portable=True)
    new = _new_rows(rows(test)[0])
    methods = [method for method in ("predict", "predict_proba") if hasattr(usual, method)]
    expected = {method: getattr(usual, method)(new) for method in methods}
    cells = name, "linear" if model else "default", type(usual[-1]).__name__, len(test)
    file.write_bytes(pickle.dumps((cells, pickle.dumps(portable), new, expected)))
    skops.io.dump(portable, file.with_suffix(".skops"))


def run(options: Options) -> None:
    tables = [name for name in TABLES if not options.sets or name in options.sets]
    names = tables + options.available([*SMALL, "diabetes", *WIDE, *TALL, "BASEHOCK"])
    header = "Data", "Estimator", "Final model", "New rows", "Largest difference", "Same"
    row = table("Portable models, saved with skops and pickle and loaded without deap_fs", *header)
    with tempfile.TemporaryDirectory() as folder:
        for at, name in enumerate(names[:1] if options.quick else names):
            X, y = load_table(name) if name in TABLES else options.load(name)
            is_amount = name in (*REGRESSION, "diabetes")
            linear = deap_fs.tabular(Ridge() if is_amount else LogisticRegression(max_iter=1000))
            for place, model in enumerate([linear, None]):
                _case(name, X, y, model, Path(folder, f"{2 * at + place}.pkl"))
        command = [os.environ.get("PORTABLE_PYTHON", sys.executable), "-c", _LOADER, folder]
        for line in subprocess.check_output(command, cwd=folder, text=True).splitlines():
            row(*line.split("\t"))
