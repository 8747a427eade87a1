"""The selector beside RFECV and the best rival at each size, with one model and one core."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import rivals
from benchmarks.harness import Options, duration, table
from benchmarks.tables import HELD_OUT, TABLES, load_table

_HEADER = "Time of RFECV", "Time", "Columns", "Error", "Error by size", "Boruta"


def run(options: Options) -> None:
    """Run the held-out tables, or those that ``--sets`` names, which may have been tuned on."""
    for kind in rivals.KINDS[:1] if options.quick else rivals.KINDS:
        row = table(f"{kind}: ours over RFECV's", "Data", *_HEADER)
        for label, names in ("tuned on", TABLES), ("not tuned on", HELD_OUT):
            own = [n for n in names if n in (options.sets or HELD_OUT) and rivals.suits(kind, n)]
            results = []
            for name in own[:1] if options.quick else own:
                with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
                    seconds, ratios, boruta = _compare(kind, name, 1 if options.quick else 3)
                options.ratio(f"selector, {kind}, {name}", ratios[0], {"RFECV": 1.0})
                row(name, duration(seconds), *(f"{each:.2f}" for each in ratios), boruta)
                results.append(ratios)
            if results:
                means = np.exp(np.log(results).mean(axis=0))
                row(f"tables {label}", "", *(f"{each:.3f}" for each in means), "")


def _compare(kind: str, name: str, n_splits: int) -> tuple[float, list[float], str]:
    """Return RFECV's time, our four ratios, and Boruta's pick on the last split for a forest."""
    theirs, ours, by_size = [], [], []
    for seed in range(n_splits):
        split = rivals.split_for(kind, *load_table(name), seed)
        selector, ours_now, theirs_now = rivals.beside_rfecv(split, seed)
        ours.append(ours_now)
        theirs.append(theirs_now)
        others = list(rivals.errors_by_size(split).values())
        own = [split.error(selector.subset(size)) for size in rivals.SIZES[: len(others[0])]]
        by_size.append(np.mean([own, *others], axis=1))
    own, *others = np.mean(by_size, axis=0)
    ratios = np.exp(np.log(np.divide(ours, theirs)).mean(axis=0))
    boruta = rivals.boruta(split) if kind == "forest" else ""
    return float(np.mean(theirs, axis=0)[0]), [*ratios, own / min(others)], boruta
