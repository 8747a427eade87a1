"""Every example and every Python block of the docs runs."""

import io
import os
import re
import runpy
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import pytest
from deap import creator

ROOT = Path(__file__).parent.parent
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def windows_console():
    return io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)


@pytest.fixture(autouse=True)
def _as_a_new_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script"])
    before = set(vars(creator))
    yield
    for name in set(vars(creator)) - before:
        delattr(creator, name)


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: str(path.relative_to(ROOT)))
def test_script_runs_and_reports_on_a_windows_console(script):
    with redirect_stdout(windows_console()) as console:
        runpy.run_path(str(script), run_name="__main__")
    assert console.buffer.getvalue().strip()


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_python_blocks_run_in_order(page, tmp_path):
    program = tmp_path / "page.py"
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    if find_spec("sksurv") is None:  # It has no release for the newest Python.
        blocks = [block for block in blocks if "sksurv" not in block]
    program.write_text("\n".join(blocks), encoding="utf-8")
    with redirect_stdout(windows_console()):
        names = runpy.run_path(str(program), run_name="__main__")
    assert any(not name.startswith("__") for name in names)


@pytest.mark.slow
def test_the_first_run_suite_needs_no_git_history(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "first_run", "--quick"]
    environment = os.environ | {"GIT_DIR": str(tmp_path)}
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, encoding="utf-8")
    assert re.search(r"\| IGD (\| [\d.]+ m?s \| - \| - ){2}\|", printed)
