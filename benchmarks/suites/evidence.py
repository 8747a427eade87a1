"""`evidence`: its error rates, and what it finds beside Boruta and IPSS. Times are CPU times.

``--sets`` takes the parts "level", "peers" and "scale", or single tables of the comparison.
``--runs`` sets the runs of each row. madelon needs ``--data``.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from benchmarks.harness import Options, duration, in_new_process, table
from benchmarks.tables import load_table
from deap_fs import ParetoFeatureSelector, tabular

# The tests were worked out on lower seeds, and on other real tables.
FIRST_SEED, FDR = 1000, 0.05
KINDS = "correlated", "skewed", "discrete", "grouped", "few rows", "weighted classes"
REAL = "churn", "lending_club", "caravan", "pd_speech", "permeability"
COMPARED = "weak", "friedman", "madelon", *REAL
# The columns of madelon that are not probes, which their correlations with each other reveal.
MADELON = [
    *(28, 48, 64, 105, 128, 153, 241, 281, 318, 336),
    *(338, 378, 433, 442, 451, 453, 455, 472, 475, 493),
]
_MAX_ROWS, _BLOCK = 1500, 5


def simulate(kind: str, has_signal: bool, seed: int) -> tuple[Any, Any, dict[str, Any]]:
    """Return X, y and other arguments. Columns correlate in fives; 0, 5 and 10 may drive y."""
    rng, arguments = np.random.default_rng(seed), {}
    n, width = (60, 1000) if kind == "few rows" else (300, 100)

    def draw(n: int) -> np.ndarray:
        shared = rng.normal(size=(n, width // _BLOCK)).repeat(_BLOCK, axis=1)
        return np.c_[0.8 * shared + 0.6 * rng.normal(size=(n, width)), rng.normal(size=n)]

    values = draw(n)
    if kind == "grouped":
        groups = arguments["groups"] = rng.choice(60, n, p=rng.dirichlet(np.full(60, 3)))
        values = 0.8 * draw(60)[groups] + 0.6 * values
    X, noise = values[:, :-1], values[:, -1]
    if kind == "skewed":
        X, noise = np.exp(X), np.exp(noise)
    if kind == "discrete":
        X = (rng.uniform(0, 2.2, width) < X).astype(float)
    causes = X[:, : 3 * _BLOCK : _BLOCK]
    signal = (causes - causes.mean(axis=0)) @ (1 / causes.std(axis=0).clip(0.1))
    y = noise + has_signal * (1.2 if kind == "few rows" else 0.6) * signal
    if kind == "discrete":
        y = y > np.quantile(y, 0.9)
    if kind == "weighted classes":
        y, arguments["sample_weight"] = np.digitize(y, [-0.5, 1]), rng.exponential(size=n)
    return X, y, arguments


def level_run(kind: str, has_signal: bool, seed: int) -> list[float]:
    """Return the share of false discoveries, whether a false one is needed, and the true counts."""
    warnings.simplefilter("ignore")
    X, y, arguments = simulate(kind, has_signal, seed)
    model = Ridge() if y.dtype.kind == "f" else LogisticRegression(class_weight="balanced")
    # Half of the runs force a large pick, so that it holds many lucky columns.
    selector = ParetoFeatureSelector(
        model, min_features=8 if seed % 2 else 1, max_features=12, random_state=seed, n_jobs=1
    )
    found = selector.set_params(progress=False).fit(X, y, **arguments).evidence(X, y, **arguments)
    relevant, needed = (_positions(names) for names in (found.relevant, found.needed))
    is_false = relevant >= 3 * _BLOCK * has_signal
    # A column adds to the pick if it is a cause, or stands in for one that was not picked.
    cause = needed - needed % _BLOCK
    adds = (cause < 3 * _BLOCK * has_signal) & ((cause == needed) | ~selector.support_[cause])
    return [is_false.sum() / max(1, len(relevant)), not adds.all(), sum(~is_false), sum(adds)]


def _positions(names: list[str]) -> np.ndarray:
    return np.array([int(name[1:]) for name in names], dtype=int)


def _level(options: Options) -> None:
    runs = 2 if options.quick else options.runs or 100
    header = "False discovery rate", "Runs with a false needed", "Relevant of 15", "Needed of 3"
    row = table(f"Error rates at a nominal {FDR}, in {runs} runs", "Data", "Signal", *header)
    for number, kind in enumerate(KINDS):
        for has_signal in False, True:
            seeds = FIRST_SEED * (1 + 2 * number + has_signal) + np.arange(runs)
            calls = (joblib.delayed(level_run)(kind, has_signal, int(seed)) for seed in seeds)
            results = np.array(joblib.Parallel(1 if options.quick else -1)(calls))
            rate, wrong, *counts = results.mean(axis=0)
            rate = f"{rate:.3f} ± {results[:, 0].std() / runs**0.5:.3f}"
            row(kind, has_signal, rate, f"{wrong:.1%}", *(f"{each:.1f}" for each in counts))


def with_truth(options: Options, name: str, seed: int) -> tuple[Any, np.ndarray, Any]:
    """Return a frame, y, and the real columns. A real table gains a row-shuffled copy of itself."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    if name == "weak":
        X, real = rng.normal(size=(300, 500)), range(15)
        y = X[:, real] @ np.linspace(0.15, 0.4, 15) + rng.normal(size=300)
    elif name == "friedman":
        (X, y), real = make_friedman1(400, 200, noise=1, random_state=seed), range(5)
    else:
        X, y = options.load(name) if name == "madelon" else load_table(name)
        rows = rng.permutation(len(y))[:_MAX_ROWS]
        X, y, real = pd.DataFrame(X).iloc[rows].reset_index(drop=True), np.asarray(y)[rows], MADELON
        if name != "madelon":
            real = range(X.shape[1])
            X = pd.concat([X, X.sample(frac=1, random_state=rng, ignore_index=True)], axis=1)
    if len(labels := np.unique(y)) == 2:
        y = y == labels[1]
    return pd.DataFrame(X).set_axis([f"x{i}" for i in range(X.shape[1])], axis=1), y, real


def _boruta(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    from boruta import BorutaPy

    forest = RandomForestClassifier if y.dtype == bool else RandomForestRegressor
    boruta = BorutaPy(forest(max_depth=5, max_features="sqrt"), 100, max_iter=50, random_state=seed)
    return np.flatnonzero(boruta.fit(X, y).support_)


def _ipss(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    from ipss import ipss

    np.random.seed(seed)
    return ipss(X, y.astype(float), target_fdr=FDR)["selected_features"]


PEERS = {"Boruta": _boruta, "IPSS": _ipss}


def _cpu_timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start, value = time.process_time(), work(*arguments)
    return time.process_time() - start, value


def compare(options: Options, name: str, seed: int, peers: dict[str, Any]) -> list[list[float]]:
    """Return real columns, false ones and seconds: ours, ours with the fit, and each peer's."""
    X, y, real = with_truth(options, name, seed)
    numbers = X.apply(lambda c: c if c.dtype.kind in "biuf" else c.astype("category").cat.codes)
    numbers = numbers.fillna(numbers.median()).to_numpy(float)
    model = tabular(Ridge()) if options.quick else None
    selector = ParetoFeatureSelector(model, random_state=seed, n_jobs=1, progress=False)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        fitting, _ = _cpu_timed(selector.fit, X, y)
        seconds, found = _cpu_timed(selector.evidence, X, y)
        results = [(each, _positions(found.relevant)) for each in (seconds, seconds + fitting)]
        results += [_cpu_timed(peer, numbers, y, seed) for peer in peers.values()]
    return [[sum(np.isin(c, real)), sum(~np.isin(c, real)), seconds] for seconds, c in results]


def _peers(options: Options, names: list[str]) -> None:
    peers = {} if options.quick else PEERS
    row = table("Real columns / false ones / time", "Data", "evidence", "With the fit", *peers)
    for name in names[:1] if options.quick else names:
        runs = 1 if options.quick else options.runs or (6 if name == "weak" else 2)
        calls = (joblib.delayed(compare)(options, name, FIRST_SEED + i, peers) for i in range(runs))
        means = np.mean(joblib.Parallel(1 if options.quick else -1)(calls), axis=0)
        row(name, *(f"{real:.1f} / {false:.1f} / {duration(s)}" for real, false, s in means))
        if peers:
            options.ratio(f"evidence, {name}", means[0, 2], dict(zip(peers, means[2:, 2])))


def _scale(options: Options) -> None:
    width = 500 if options.quick else 50_000
    _, megabytes, printed = in_new_process(f"""
        import time, numpy as np, deap_fs
        X = np.random.default_rng({FIRST_SEED}).normal(size=(200, {width}))
        y = X[:, :3].sum(axis=1) > 0
        selector = deap_fs.ParetoFeatureSelector(random_state=0, progress=False).fit(X, y)
        start = time.process_time()
        selector.evidence(X, y)
        print(time.process_time() - start)
    """)
    row = table("A wide table", "Shape", "Time of evidence", "Peak memory, with the fit")
    row(f"200 x {width:,}", duration(float(printed)), f"{megabytes:.0f} MB")


def run(options: Options) -> None:
    parts = options.sets or ("level", "peers", "scale")
    if "level" in parts:
        _level(options)
    names = [name for name in COMPARED if name in parts or "peers" in parts]
    if names := [name for name in names if options.data or name != "madelon"]:
        _peers(options, names)
    if "scale" in parts:
        _scale(options)
