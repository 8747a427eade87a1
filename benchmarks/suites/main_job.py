"""Whole searches beside moofs, pymoo and raw DEAP, with the same estimator and folds."""

from functools import partial
from typing import Any

import deap_fs
from benchmarks import peers
from benchmarks.harness import SMALL, TALL, WIDE, Options, duration, median_time, table, timed

_PROBE_EVALS = 180


def _ours(X: Any, y: Any, n_evals: int, method: str = "NSGA2", scaled: bool = False) -> float:
    """Time a search, from checking the data to the result."""

    def search(budget: int) -> None:
        model = None if scaled else peers.MOOFS_MODEL
        problem = deap_fs.FeatureSelectionProblem(X, y, model, cv=peers.MOOFS_FOLDS)
        getattr(deap_fs, method)(problem, max_evals=budget, seed=0).run()

    search(120)
    return median_time(partial(search, n_evals), seconds=1.5)


def run(options: Options) -> None:
    n_evals = 240 if options.quick else 5000
    header = (
        "Ours",
        "moofs",
        "pymoo",
        "DEAP",
        "Against the fastest",
        "Against moofs",
        "Scaled / bare",
    )
    row = table(f"NSGA-II, {n_evals:,} evaluations", "Data", *header)
    for name in options.available(SMALL + WIDE + TALL):
        X, y = options.load(name)
        ours, scaled = _ours(X, y, n_evals), _ours(X, y, n_evals, scaled=True)
        times = {"moofs": timed(partial(peers.moofs_run, X, y, n_evals, 0))[0]}
        # A peer runs in full unless a short run shows that it can't be the fastest.
        guesses = {}
        for peer, search in ("pymoo", peers.pymoo_run), ("DEAP", peers.deap_run):
            search = partial(search, X, y, peers.MOOFS_MODEL, peers.MOOFS_FOLDS, seed=0)
            probe = median_time(partial(search, _PROBE_EVALS), seconds=1.0)
            guesses[peer] = probe * n_evals / _PROBE_EVALS, search
        cells = {peer: f"about {duration(guess)}" for peer, (guess, _) in guesses.items()}
        for peer, (guess, search) in sorted(guesses.items(), key=lambda item: item[1][0]):
            if guess < 1.05 * min(times.values()):
                times[peer] = timed(partial(search, n_evals))[0]
        cells |= {peer: duration(seconds) for peer, seconds in times.items()}
        row(
            name,
            duration(ours),
            *(cells[peer] for peer in ("moofs", "pymoo", "DEAP")),
            options.ratio(f"NSGA2, {name}", ours, times),
            f"{times['moofs'] / ours:,.0f}x",
            f"{scaled / ours:.2f}",
        )

    row = table(
        f"MOFS-RFGA with ReliefF, {n_evals:,} evaluations", "Data", "Ours", "moofs", "Ratio"
    )
    for name in options.available(WIDE):
        X, y = options.load(name)
        ours = _ours(X, y, n_evals, "MOFSRFGA")
        theirs = timed(partial(peers.moofs_run, X, y, n_evals, 0, "MOFSRFGA"))[0]
        ratio = options.ratio(f"MOFSRFGA, {name}", ours, {"moofs": theirs})
        row(name, duration(ours), duration(theirs), ratio)
