"""The folder that `python -m deap_fs.labs` makes."""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import jupytext
import nbformat
import pytest
from packaging.requirements import Requirement

import deap_fs
from deap_fs.labs import _folder

COURSE = Path(deap_fs.__file__).parent / "labs" / "course"


@pytest.fixture
def make(monkeypatch, capsys):
    def make(*arguments):
        monkeypatch.setattr(sys, "argv", ["labs", *map(str, arguments)])
        runpy.run_module("deap_fs.labs", run_name="__main__")
        return capsys.readouterr().out

    return make


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_notebooks_are_what_jupytext_reads_with_an_install_cell(make, tmp_path):
    make(tmp_path, "--solutions")
    scripts = {path.stem: path for path in COURSE.glob("*.py")}
    scripts |= {f"{path.stem}_solution": path for path in COURSE.glob("solutions/*.py")}
    assert {path.stem for path in tmp_path.glob("*.ipynb")} == scripts.keys() != set()
    for name, script in scripts.items():
        ours, theirs = nbformat.read(tmp_path / f"{name}.ipynb", 4), jupytext.read(script)
        nbformat.validate(ours)
        assert ours.metadata.kernelspec == theirs.metadata.kernelspec
        assert ours.cells.pop(1).source.endswith("\n%pip install --quiet -r requirements.txt")
        assert [(cell.cell_type, cell.source) for cell in ours.cells] == [
            (cell.cell_type, cell.source) for cell in theirs.cells
        ]


def test_students_get_the_dependencies_and_no_solutions(make, tmp_path):
    make(tmp_path)
    assert not [*tmp_path.rglob("*solution*"), *tmp_path.rglob("__pycache__")]
    lines = (tmp_path / "requirements.txt").read_text().splitlines()
    names = {Requirement(line).name for line in lines}
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    needed = {Requirement(line).name for line in project["dependencies"]}
    assert names == needed | {"matplotlib", "gymnasium", "pandas"}


def test_a_second_run_restores_what_is_missing_and_overwrites_nothing(make, tmp_path):
    make(tmp_path)
    for name in "03_emna.ipynb", "lab_checks/lab1.py", "README.md", "notes.txt":
        (tmp_path / name).write_text("my work")
    before = contents(tmp_path)
    (tmp_path / "04_noise.ipynb").unlink()
    assert "kept  03_emna.ipynb\nwrote 04_noise.ipynb" in make(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "message"), [("labs/deap_fs/__init__.py", "another version"), ("labs", "labs")]
)
def test_an_unfit_folder_is_refused_and_left_alone(make, tmp_path, capsys, file, message):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("older")
    with pytest.raises(SystemExit):
        make(tmp_path / "labs")
    assert message in capsys.readouterr().err.partition("error:")[2]
    assert contents(tmp_path) == {tmp_path / file: b"older"}


def test_the_copy_makes_the_same_folder_but_has_no_solutions(make, tmp_path, monkeypatch, capsys):
    def not_installed(name):
        raise metadata.PackageNotFoundError(name)

    first, second = tmp_path / "first", tmp_path / "second"
    make(first)
    monkeypatch.setattr(metadata, "requires", not_installed)
    monkeypatch.setattr(_folder, "_PACKAGE", first / "deap_fs")
    monkeypatch.setattr(_folder, "_COURSE", first / "deap_fs" / "labs" / "course")
    make(second)
    assert sorted(contents(first).values()) == sorted(contents(second).values())
    with pytest.raises(SystemExit):
        make(second, "--solutions")
    assert "has no solutions" in capsys.readouterr().err


@pytest.mark.slow
def test_a_moved_folder_runs_on_its_own_copy(make, tmp_path):
    make(tmp_path / "made")
    folder = Path(shutil.move(tmp_path / "made", tmp_path / "a student's labs"))
    cells = nbformat.read(folder / "07_umda_pbil_traps.ipynb", 4).cells[2:]
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    program = "\n".join([*code, "print(deap_fs.__file__)"])
    options = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": ""}, "text": True}
    printed = subprocess.check_output([sys.executable, "-c", program], **options)
    assert "Exercise 5: not answered yet" in printed
    assert Path(printed.splitlines()[-1]).parents[1].samefile(folder)
