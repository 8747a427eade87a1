"""Whole processes with an empty cache of compiled code and a full one, beside the last release."""

import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

from benchmarks.harness import Options, duration, in_new_process, table

RELEASE = "eec7cb8"
ROOT = Path(__file__).parents[2]

_CANCER = """
from sklearn.datasets import load_breast_cancer
import deap_fs
X, y = load_breast_cancer(return_X_y=True)
"""
_LOGISTIC = """
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
import deap_fs
X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X["clinic"] = ["north", "south", None, "east"] * 142 + ["north"]
model = deap_fs.tabular(LogisticRegression())
deap_fs.ParetoFeatureSelector(model, scoring="roc_auc", max_features=5, random_state=0).fit(X, y)
"""
_DEFAULT = _CANCER + "deap_fs.ParetoFeatureSelector(random_state=0).fit(X, y)"
_NSGA2 = _CANCER + "deap_fs.NSGA2(deap_fs.FeatureSelectionProblem(X, y), seed=0).run()"
_CELL_TIME = "seconds in the cell:"
# Its kernels are tiny, so that the suite can be tried in seconds.
_IGD = "from deap_fs.indicators import igd; igd([[0, 1]], [[1, 0]])"


def lab_until(name: str, text: str) -> str:
    """Return a lab's code up to the end of the first cell that holds some text.

    The program prints that cell's own time.
    """
    labs = ROOT / "deap_fs" / "labs" / "course"
    code = (labs / name).read_text(encoding="utf-8")
    place = code.index(text)
    start, end = code.rindex("\n# %%", 0, place), code.index("\n# %%", place)
    return (
        f"import sys, time; sys.path.append({str(labs)!r})\n{code[:start]}\n"
        f"_started = time.perf_counter()\n{code[start:end]}\n"
        f"print({_CELL_TIME!r}, time.perf_counter() - _started)"
    )


def jobs() -> dict[str, str]:
    return {
        "the README's logistic selector": _LOGISTIC,
        "the default selector": _DEFAULT,
        "NSGA-II with neighbours": _NSGA2,
        "lab 1, through its slowest cell": lab_until("01_onemax_to_nsga2.py", "SelectionProblem(X"),
        "lab 5, through its slowest cell": lab_until("05_acs2_kpis.py", "agent.explore("),
    }


def unpack_release(folder: Path) -> bool:
    """Put the release's package into a folder. Return False without git or its history."""
    command = ["git", "-C", str(ROOT), "archive", RELEASE, "deap_fs"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return False
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return True


def first_and_later(code: str, root: Path) -> list[list[float]]:
    """Time two processes that run the package under ``root``, and share a new cache.

    The first pair of times is of the whole processes. For a lab, a second is of its last cell.
    """
    with tempfile.TemporaryDirectory() as folder:
        start = f"import os, sys; os.chdir({folder!r}); sys.path.insert(0, {str(root)!r})\n"
        settings = {"NUMBA_CACHE_DIR": folder, "MPLBACKEND": "Agg"}
        runs = [in_new_process(start + code, **settings) for _ in range(2)]
    times = [[seconds for seconds, _, _ in runs]]
    if _CELL_TIME in code:
        times.append([float(printed.rpartition(_CELL_TIME)[2]) for _, _, printed in runs])
    return times


def run(options: Options) -> None:
    header = (cell for name in ("First run", "Later") for cell in (name, RELEASE, "Ratio"))
    row = table("A whole process, with an empty cache and a full one", "Job", *header)
    with tempfile.TemporaryDirectory() as folder:
        has_release = unpack_release(Path(folder))
        for job, code in ({"IGD": _IGD} if options.quick else jobs()).items():
            ours = first_and_later(code, ROOT)
            theirs = first_and_later(code, Path(folder)) if has_release else [[0.0, 0.0]] * 2
            for label, *pairs in zip((job, "that cell alone"), ours, theirs):
                row(label, *(cell for new, old in zip(*pairs) for cell in _cells(new, old)))


def _cells(new: float, old: float) -> list[str]:
    return [duration(new), *([duration(old), f"{new / old:.2f}"] if old else ["-", "-"])]
