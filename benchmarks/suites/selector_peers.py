"""Time and held-out error of default selectors, on one 70/30 split of each wide set."""

import multiprocessing
import warnings
from functools import partial
from typing import Any

from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.svm import LinearSVC

import deap_fs
from benchmarks.harness import WIDE, Options, duration, table, timed
from benchmarks.suites.selector_quality import held_out_error, scaled_3nn, splits

PEERS = ("moofs", "sklearn-genetic-opt", "SequentialFeatureSelector", "RFECV")
_LIMIT = 12  # seconds, for every peer but moofs


def _selector(name: str) -> Any:
    import moofs
    from sklearn_genetic import GAFeatureSelectionCV

    return {
        "moofs": moofs.MOFSSelector(random_state=0),
        "sklearn-genetic-opt": GAFeatureSelectionCV(
            scaled_3nn(), cv=3, population_size=20, generations=30, verbose=False
        ),
        "SequentialFeatureSelector": SequentialFeatureSelector(scaled_3nn(), tol=1e-9, cv=3),
        # It needs coefficients, so it can't use neighbours.
        "RFECV": RFECV(LinearSVC(), step=0.05, cv=3),
    }[name]


def _load(name: str) -> None:
    _selector(name)


def _fit(name: str, X: Any, y: Any) -> tuple[float, Any]:
    selector = _selector(name)
    with warnings.catch_warnings(action="ignore"):
        seconds = timed(partial(selector.fit, X, y))[0]
    return seconds, selector.support_


def _within(limit: float | None, name: str, X: Any, y: Any) -> tuple[float, Any] | None:
    # A forked child would hang in the OpenMP that scikit-learn has started here.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(_load, (name,))
        try:
            return pool.apply_async(_fit, (name, X, y)).get(limit)
        except multiprocessing.TimeoutError:
            return None


def run(options: Options) -> None:
    limit = 2 if options.quick else _LIMIT
    header = "Ours", *PEERS, "moofs / `fit`", "moofs / `assess`"
    row = table("Time of `fit`; held-out error (features)", "Data", *header)
    for name in options.available(WIDE):
        X, y = options.load(name)
        (split,) = splits(X, y, 1)
        rows, labels = X[split[0]], y[split[0]]
        selector = deap_fs.ParetoFeatureSelector(random_state=0).fit(rows, labels)
        ours = timed(partial(selector.fit, rows, labels))[0]
        nested = timed(partial(deap_fs.assess, selector, rows, labels))[0]
        fits = {"ours": (ours, selector.support_)}
        for peer in PEERS:
            patient = peer == "moofs" and not options.quick
            fits[peer] = _within(None if patient else limit, peer, rows, labels)
        cells = [
            f"{duration(fit[0])}; {held_out_error(X, y, split, fit[1]):.2f} ({fit[1].sum()})"
            if fit
            else f"over {limit} s"
            for fit in fits.values()
        ]
        times = {peer: fits[peer][0] for peer in PEERS if fits[peer]}
        if times:
            options.ratio(f"selector, {name}", ours, times)
        ratios = [f"{times['moofs'] / t:.1f}x" if "moofs" in times else "" for t in (ours, nested)]
        row(name, *cells, *ratios)
