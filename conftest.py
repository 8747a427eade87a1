"""Settings shared by the tests and the docstring examples."""

import gc
import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

os.environ["MPLBACKEND"] = "Agg"
# Idle threads of OpenMP and OpenBLAS spin by default, on the cores that other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _lean_process():
    """Keep BLAS and OpenMP to one thread, and spare the garbage collector the imported modules.

    The tables here are too small to gain from threads. A test of thread limits sets its own.
    """
    gc.freeze()
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
