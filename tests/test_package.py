"""What importing the package loads and exports, and what a missing extra says."""

import ast
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import deap_fs

ROOT = Path(__file__).parent.parent
HEAVY = {"gymnasium", "matplotlib", "numba", "pandas", "sklearn"}
# Python treats a None in sys.modules as a package that isn't installed.
NO_EXTRAS = "import sys; sys.modules.update(dask=None, gymnasium=None, matplotlib=None)\n"


def in_new_python(code, folder):
    run = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("names", ["__version__", "Mask, selNSGA2, eaMuPlusLambda, EMNA"])
def test_light_names_load_no_heavy_library(names, tmp_path):
    code = f"import sys; from deap_fs import {names}; print(*sys.modules)"
    assert not HEAVY & set(in_new_python(code, tmp_path).split())


def test_type_checkers_see_the_objects_that_users_get():
    declared = {
        alias.name: getattr(import_module(node.module), alias.name)
        for node in ast.walk(ast.parse(inspect.getsource(deap_fs)))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("deap_fs.")
        for alias in node.names
    }
    assert declared == {name: getattr(deap_fs, name) for name in deap_fs.__all__}


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="NSGA3"):
        _ = deap_fs.NSGA3


def test_star_import_hides_no_module_of_deap():
    names = {}
    exec("from deap import algorithms, base, tools\nfrom deap_fs import *", names)
    assert names["algorithms"].__name__ == "deap.algorithms"
    assert names["SparseNSGA2"] is deap_fs.SparseNSGA2


def test_every_public_name_is_on_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = set(dir(deap_fs)) - {"__version__", *deap_fs.operators.__all__}
    assert [name for name in names if f":: deap_fs.{name}\n" not in page] == []


def test_without_extras_every_listed_name_loads_and_alcs_names_its_extra(tmp_path):
    code = """
import inspect
import deap_fs
inspect.getmembers(deap_fs)
try:
    deap_fs.alcs
except ImportError as error:
    print(error)
"""
    assert "'alcs' extra" in in_new_python(NO_EXTRAS + code, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("has_extras", [True, False])
def test_main_example_prints_named_features_and_saves_a_plot_if_it_can(has_extras, tmp_path):
    script = (ROOT / "examples" / "breast_cancer.py").read_text(encoding="utf-8")
    printed = in_new_python(script if has_extras else NO_EXTRAS + script, tmp_path)
    assert "worst texture" in printed
    assert ("'plot' extra" in printed) != has_extras
    assert (tmp_path / "breast_cancer.png").exists() == has_extras
