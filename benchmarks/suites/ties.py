"""Whole searches with our neighbours and with scikit-learn's, whose ties must be fitted."""

from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.harness import SMALL, Options, duration, median_time, table
from benchmarks.suites.main_job import our_time
from deap_fs import KNNClassifier

_DISCRETE = ("colon", "lung_small", "lymphoma")
_CONTINUOUS = ("Prostate-GE", "Yale")


def run(options: Options) -> None:
    n_evals = 120 if options.quick else 5000
    header = "`KNNClassifier`", "`KNeighborsClassifier`", "`cross_val_score`", "Ours", "Theirs"
    row = table(f"NSGA-II, {n_evals:,} evaluations, by estimator", "Data", *header)
    for name in options.available(SMALL + _DISCRETE + _CONTINUOUS):
        X, y = options.load(name)
        times = [our_time(X, y, n_evals, model) for model in (KNNClassifier(), peers.MOOFS_MODEL)]
        # A peer pays this for each evaluation, on the half of the columns that it starts with.
        objective = peers.cross_validated(X, y, peers.MOOFS_MODEL, peers.MOOFS_FOLDS)
        peer = n_evals * median_time(partial(objective, np.arange(X.shape[1]) % 2))
        ratios = [
            options.ratio(f"NSGA2 with {label}, {name}", seconds, {"cross_val_score": peer})
            for label, seconds in zip(header, times)
        ]
        row(name, *map(duration, times), f"about {duration(peer)}", *ratios)
