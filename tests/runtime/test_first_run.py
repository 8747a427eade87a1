"""The line that explains a first run's wait, and the warm-up that spares it."""

import io
import subprocess
import sys

import numba
import pytest

from deap_fs._runtime import jit, notice  # noqa: F401 (jit starts the listener)

AFTER_WARM_UP = """
import gc
import numba.extending
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import LogisticRegression
import deap_fs
from deap_fs.warm_up import warm_up

def signatures():
    kernels = (each for each in gc.get_objects() if numba.extending.is_jitted(each))
    return {(each.__qualname__, str(types)) for each in kernels for types in each.signatures}

warm_up()
ready = signatures()
assert ready
for load in load_breast_cancer, load_wine, load_diabetes:
    X, y = load(return_X_y=True, as_frame=True)
    deap_fs.ParetoFeatureSelector(random_state=0).fit(X, y)
    deap_fs.NSGA2(deap_fs.FeatureSelectionProblem(X, y), max_evals=300, seed=0).run()
model = deap_fs.tabular(LogisticRegression())
selector = deap_fs.ParetoFeatureSelector(model, scoring="roc_auc", max_features=5)
deap_fs.assess(selector, *load_breast_cancer(return_X_y=True))
print(sorted(signatures() - ready))
"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "module", "quiet_seconds", "n_lines"),
    [
        (Terminal, "deap_fs.example", 0, 1),
        (Terminal, "deap_fs.example", 1000, 0),
        (Terminal, "of_the_user", 0, 0),
        (io.StringIO, "deap_fs.example", 0, 0),
    ],
)
def test_only_a_long_wait_for_our_kernels_is_explained_and_only_to_a_person(
    stream, module, quiet_seconds, n_lines, monkeypatch
):
    def add_one(x):
        return x + 1

    add_one.__module__ = module
    monkeypatch.setattr(notice, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(notice.LISTENER, "_has_told", False)
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    compiled = numba.njit(add_one)
    assert (compiled(1), compiled(1.5)) == (2, 2.5)
    assert sys.stderr.getvalue().count("compiling its kernels") == n_lines


@pytest.mark.slow
def test_nothing_is_left_to_compile_for_common_jobs_after_the_warm_up():
    done = subprocess.run([sys.executable, "-c", AFTER_WARM_UP], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
