"""Whole runs of MOFS-RFGA beside moofs', ReliefF included."""

from functools import partial

from benchmarks import peers
from benchmarks.harness import WIDE, Options, duration, table, timed
from benchmarks.suites.main_job import our_time
from deap_fs import KNNClassifier


def run(options: Options) -> None:
    n_evals = 240 if options.quick else 5000
    row = table(f"MOFS-RFGA, {n_evals:,} evaluations", "Data", "Ours", "moofs", "Ratio")
    for name in options.available(WIDE):
        X, y = options.load(name)
        ours = our_time(X, y, n_evals, KNNClassifier(), "MOFSRFGA")
        theirs = timed(partial(peers.moofs_run, X, y, n_evals, 0, "MOFSRFGA"))[0]
        ratio = options.ratio(f"MOFSRFGA, {name}", ours, {"moofs": theirs})
        row(name, duration(ours), duration(theirs), ratio)
