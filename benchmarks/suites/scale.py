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
_SELECTOR = """
    import time, numpy as np, pandas as pd, deap_fs
    rng = np.random.default_rng(0)
    X = rng.normal(size={shape})
    {data}
    selector = deap_fs.ParetoFeatureSelector(random_state=0, progress=False)
    selector.fit(X[:2000], y[:2000])  # This loads the kernels.
    start = time.perf_counter()
    selector.{call}
    print(time.perf_counter() - start)
"""
_TWO_CLASSES = "y = X[:, 3] + X[:, 8] + rng.normal(size=len(X)) > 0"
_RAW = "; X = pd.DataFrame(X).mask(X > 2).add_prefix('x'); X['t'] = rng.choice(list('abc'), len(X))"
# The later columns are noisy copies of the first twenty, so every picked one has replacements.
_MANY_CLASSES = (
    "y = rng.permutation(len(X)) % {0}; X[:, :20] += rng.normal(size=({0}, 20))[y]; "
    "X[:, 20:] += X[:, :20]"
)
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

    selector_jobs(options)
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


def selector_jobs(options: Options) -> None:
    n_rows, n_classes = (5000, 5) if options.quick else (1_000_000, 200)
    row = table("The default selector on large inputs", "Call", "Data", "Time", "Peak memory")
    limited = "set_params(max_time=2).fit(X, y)"
    for call, shape, kind, data in (
        (limited, (n_rows, 50), "numbers", _TWO_CLASSES),
        (limited, (n_rows, 20), "with gaps and a text column", _TWO_CLASSES + _RAW),
        ("alternatives(X, y)", (2000, 40), f"{n_classes} classes", _MANY_CLASSES.format(n_classes)),
    ):
        _, megabytes, seconds = in_new_process(_SELECTOR.format(shape=shape, data=data, call=call))
        label = f"{shape[0]:,} × {shape[1]}, {kind}"
        row(f"`{call}`", label, duration(float(seconds)), f"{megabytes:,.0f} MB")
