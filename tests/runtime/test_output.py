"""Bars and tables on unusual consoles."""

import io
import subprocess
import sys
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest
import tqdm.auto

from deap_fs import NSGA2, FeatureSelectionProblem, ParetoFeatureSelector, assess
from deap_fs._runtime.progress import progress_bar

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=["β", "年齢", "é", "d"])
y = (X["β"] > 0).to_numpy()


def select(**options):
    return ParetoFeatureSelector(max_evals=30, pop_size=6, random_state=0, **options)


def search(**options):
    return NSGA2(FeatureSelectionProblem(X, y), pop_size=6, max_evals=1000, seed=0).run(**options)


def closed_stream():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("progress", [None, True])
@pytest.mark.parametrize("stream", [None, closed_stream()], ids=["None", "closed"])
def test_everything_runs_without_standard_streams(monkeypatch, stream, progress):
    expected = str(search()), str(select().fit(X, y).subsets_)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(sys, "stdout", stream)
    selector = select(progress=progress).fit(X, y)
    assert (str(search(progress=progress)), str(selector.subsets_)) == expected


@pytest.mark.parametrize(("encoding", "beta"), [("cp1252", r"\u03b2"), ("utf-8", "β")])
def test_tables_print_any_column_name(encoding, beta):
    for shown in search(), select().fit(X, y).subsets_, assess(select(), X, y, cv=2):
        console = io.TextIOWrapper(io.BytesIO(), encoding=encoding, write_through=True)
        with redirect_stdout(console):
            print(shown)
        assert beta in console.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_by_default_only_a_terminal_gets_a_bar(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    with progress_bar(3, "eval") as bar:
        bar.update(3)
    assert ("3/3" in stream.getvalue()) == is_terminal


@pytest.mark.parametrize("run", [search, lambda: select().fit(X, y)], ids=["search", "selector"])
def test_a_notebooks_bar_fills_on_a_small_table(monkeypatch, run):
    bars = []

    class Widget(tqdm.tqdm):
        """Like tqdm's notebook bar, it learns its length only when it is created or reset."""

        def __init__(self, total, **options):
            super().__init__(total=total, file=io.StringIO(), **options)
            self.length = total
            bars.append(self)

        def reset(self, total=None):
            super().reset(total)
            self.length = self.total

    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(tqdm.auto, "tqdm", Widget)
    run()
    assert {bar.n / bar.length for bar in bars} == {1}


def test_a_hidden_bar_starts_no_thread_and_fixes_no_start_method():
    code = """
import multiprocessing, threading
from deap_fs._runtime.progress import progress_bar
with progress_bar(3, "eval") as bar:
    bar.update()
print(threading.active_count(), multiprocessing.get_start_method(allow_none=True))
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout.split() == ["1", "None"], run.stderr
