"""Memory, growth and start-up, each in a process of its own. It reads /proc, so it needs Linux."""

import tempfile

from benchmarks.harness import Options, duration, in_new_process, table

_SYNTHETIC = """
    import time, numpy as np, deap_fs
    X = np.random.default_rng(0).normal(size={shape})
    y = X[:, :5].sum(axis=1) > 0
    search = deap_fs.{search}(deap_fs.FeatureSelectionProblem(X, y), max_evals={n_evals}, seed=0)
    start = time.perf_counter()
    search.run()
    print(time.perf_counter() - start)
"""
_REAL = """
    import time, pathlib, deap_fs
    from benchmarks.harness import Options
    problem = deap_fs.FeatureSelectionProblem(*Options(pathlib.Path({data!r})).load({name!r}))
    search = deap_fs.{search}(problem, pop_size={pop_size}, max_evals={n_evals}, seed=0)
    start = time.perf_counter()
    search.run()
    print(time.perf_counter() - start)
"""
_FIRST_RUN = """
    import deap_fs
    from sklearn.datasets import load_breast_cancer
    X, y = load_breast_cancer(return_X_y=True)
    {call}
"""
_IMPORT = """
    import time, deap.tools
    start = time.perf_counter()
    import deap_fs
    print(time.perf_counter() - start)
"""


def run(options: Options) -> None:
    shrink = 50 if options.quick else 1
    row = table("Memory and growth", "Search", "Data", "Evaluations", "run()", "Peak memory")

    def measure(code: str, data: str, search: str, n_evals: int, **fields: object) -> None:
        n_evals = max(n_evals // shrink, 120)
        code = code.format(search=search, n_evals=n_evals, data=str(options.data), **fields)
        _, megabytes, seconds = in_new_process(code)
        row(search, data, f"{n_evals:,}", duration(float(seconds)), f"{megabytes:,.0f} MB")

    in_new_process(_SYNTHETIC.format(shape=(50, 50), search="SparseNSGA2", n_evals=200))  # compile
    for columns in 10_000, 100_000 // shrink:
        measure(_SYNTHETIC, f"200 × {columns:,}", "SparseNSGA2", 20_000, shape=(200, columns))
    measure(_SYNTHETIC, f"{50_000 // shrink:,} × 50", "NSGA2", 120, shape=(50_000 // shrink, 50))
    if options.data:
        for n_evals in 30_000, 300_000:
            measure(_REAL, "colon, population 100", "NSGA2", n_evals, name="colon", pop_size=100)
        measure(_REAL, "BASEHOCK, sparse", "SparseNSGA2", 2000, name="BASEHOCK", pop_size=60)

    row = table("Start-up", "Work", "Time")
    row("`import deap_fs` after `import deap.tools`", duration(float(in_new_process(_IMPORT)[2])))
    for label, call in (
        ("`NSGA2`", "deap_fs.NSGA2(deap_fs.FeatureSelectionProblem(X, y), seed=0).run()"),
        ("the selector", "deap_fs.ParetoFeatureSelector(random_state=0).fit(X, y)"),
    ):
        with tempfile.TemporaryDirectory() as cache:
            for state in "first run, compiling included", "next run":
                seconds = in_new_process(_FIRST_RUN.format(call=call), NUMBA_CACHE_DIR=cache)[0]
                row(f"{label} on breast cancer, whole program: {state}", duration(seconds))
