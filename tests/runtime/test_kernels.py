"""Kernels at both vector widths and with bounds checks. Each setting needs a new interpreter."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from deap_fs._runtime.jit import helper, kernel

EXERCISES = Path(__file__).with_name("exercise_kernels.py")

# It pretends that the host has AVX-512, or lacks it, before Numba asks.
PROGRAM = """
import sys
import numpy as np
from llvmlite import binding

features = binding.get_host_cpu_features()
features["avx512f"] = sys.argv[1] == "avx512"
binding.get_host_cpu_features = lambda: features

from deap_fs._runtime import jit
jit.LANES = int(sys.argv[2]) or jit.LANES
from deap_fs._runtime import simd
from deap_fs._runtime.simd import add_squared_diffs, load, load_tile, splat, store, zero_tile

@jit.kernel
def touch(array, operation, offset):
    if operation == 0:
        store(array, offset, splat(1.0))
    elif operation == 1:
        load(array, offset)
    elif operation == 2:
        load_tile(array, offset)
    else:
        add_squared_diffs(zero_tile(), splat(0.0), array, offset)

def refuses(operation, offset):
    try:
        touch(np.zeros(400, np.float32)[100:300], operation, offset)
    except IndexError:
        return True
    return False

array = np.zeros(40, np.float32)
touch(array, 0, 0)
lengths = enumerate([simd.LANES, simd.LANES, simd.LANES * simd.TILE, simd.TILE])
outcomes = {tuple(refuses(i, offset) for offset in (-1, 0, 200 - n, 201 - n)) for i, n in lengths}
checks = {(True, False, False, True): "checked", (False,) * 4: "unchecked"}
source = "cached" if touch.stats.cache_hits else "compiled"
print(simd.LANES, int(array.sum()), *(checks[outcome] for outcome in outcomes), source)
"""


def run(*arguments, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_CPU", "NUMBA_B"))}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=inherited | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.recompiles
@pytest.mark.slow
def test_one_cache_serves_each_width_and_checking_its_own_code(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)

    def generic(host, lanes=0, **settings):
        return run(program, host, lanes, NUMBA_CPU_NAME="generic", **settings)

    # The second number counts the values that one vector store really wrote.
    assert generic("avx512", lanes=16) == "16 16 unchecked compiled"
    assert generic("avx512") == "8 8 unchecked compiled"
    assert generic("avx2", NUMBA_BOUNDSCHECK="1") == "8 8 checked compiled"
    assert generic("avx2") == "8 8 unchecked cached"


@pytest.mark.parametrize(
    ("settings", "lanes"),
    [
        ({}, "16"),
        ({"NUMBA_ENABLE_AVX": "0"}, "8"),
        ({"NUMBA_CPU_FEATURES": "+avx2,-avx512f"}, "8"),
    ],
)
def test_the_width_follows_the_cpu_that_numba_compiles_for(settings, lanes):
    code = PROGRAM.partition("jit.LANES =")[0] + "print(jit.LANES)"
    assert run("-c", code, "avx512", **{"NUMBA_ENABLE_AVX": "1"} | settings) == lanes


@pytest.mark.recompiles
@pytest.mark.slow
@pytest.mark.parametrize(
    ("lanes", "exercises"),
    [
        ("8", "neighbours selector models searches"),
        ("16", "neighbours selector"),  # no other kernel depends on the width
        ("8", "indicators acs2"),
    ],
)
def test_kernels_stay_in_bounds_and_give_the_right_answers(lanes, exercises):
    assert run(EXERCISES, lanes, *exercises.split(), NUMBA_BOUNDSCHECK="1") == lanes


FIRST_RUN = """
from numba.core import event
from sklearn.datasets import load_breast_cancer
from deap_fs import ParetoFeatureSelector

with event.install_recorder("numba:compile") as recorder:
    selector = ParetoFeatureSelector(random_state=0).fit(*load_breast_cancer(return_X_y=True))
compiled = [record.data["dispatcher"].py_func for _, record in recorder.buffer if record.is_start]
ours = [function for function in compiled if function.__module__.startswith("deap_fs")]
print(len(ours), len(set(ours)), *selector.get_support(indices=True))
"""


@pytest.mark.recompiles
@pytest.mark.slow
def test_a_first_run_compiles_each_kernel_once_and_picks_what_later_runs_pick(tmp_path):
    first, later = (run("-c", FIRST_RUN, NUMBA_CACHE_DIR=str(tmp_path)).split() for _ in range(2))
    assert first[0] == first[1] != "0"
    assert later == ["0", "0", *first[2:]]


@helper
def scaled(value, factor):
    return value * factor


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_process_as_it_was(collects, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @kernel
    def mixed(values):
        return scaled(values[0], 2) + scaled(values[1], 0.5)

    (gc.enable if collects else gc.disable)()
    try:
        assert mixed(np.array([3, 8])) == 10
        assert gc.isenabled() == collects
    finally:
        gc.enable()
    # Other users of Numba keep all that kernels do without.
    assert numba.njit(lambda n: (np.ones(n) * 2 + 1).sum())(4) == 12
