"""Whole searches beside moofs, pymoo and raw DEAP, with 3 neighbours on the same folds."""

from functools import partial
from typing import Any

import deap_fs
from benchmarks import peers
from benchmarks.harness import SMALL, TALL, WIDE, Options, duration, median_time, table, timed

_PROBE_EVALS = 120


def our_time(X: Any, y: Any, n_evals: int, model: Any, method: str = "NSGA2") -> float:
    """Time a search, from checking the data to the result."""

    def search(budget: int) -> None:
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
        ours, scaled = (our_time(X, y, n_evals, m) for m in (deap_fs.KNNClassifier(), None))
        peer_settings = X, y, peers.MOOFS_MODEL, peers.MOOFS_FOLDS
        searches = {
            "moofs": partial(peers.moofs_run, X, y),
            "pymoo": partial(peers.pymoo_run, *peer_settings),
            "DEAP": partial(peers.deap_run, *peer_settings),
        }
        guesses = {
            peer: median_time(partial(search, _PROBE_EVALS, 0), seconds=1.0)
            * n_evals
            / _PROBE_EVALS
            for peer, search in searches.items()
        }
        # A peer runs in full unless a short run shows that it can't be the fastest. moofs has a
        # cache, which spares it most evaluations on few columns, and about a tenth on many.
        hopes = guesses | {"moofs": guesses["moofs"] * (0 if name in SMALL else 0.85)}
        times: dict[str, float] = {}
        for peer in sorted(hopes, key=hopes.__getitem__):
            if all(hopes[peer] < 1.05 * seconds for seconds in times.values()):
                times[peer] = timed(partial(searches[peer], n_evals, 0))[0]
        cells = {peer: f"about {duration(guess)}" for peer, guess in guesses.items()}
        cells |= {peer: duration(seconds) for peer, seconds in times.items()}
        row(
            name,
            duration(ours),
            *(cells[peer] for peer in ("moofs", "pymoo", "DEAP")),
            options.ratio(f"NSGA2, {name}", ours, times),
            f"{(guesses | times)['moofs'] / ours:,.0f}x",
            f"{scaled / ours:.2f}",
        )
