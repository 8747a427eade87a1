"""How near the neighbours kernel comes to the machine's float32 matrix product, and ReliefF."""

from functools import partial

import numpy as np

import deap_fs
from benchmarks import peers
from benchmarks.harness import TALL, Options, duration, median_time, table


def run(options: Options) -> None:
    n = 300 if options.quick else 2000
    a, b = np.random.default_rng(0).random((2, n, n), dtype=np.float32)
    peak = n**3 / median_time(partial(np.matmul, a, b), seconds=1.0)
    title = f"Products per second; the float32 matrix product reaches {peak / 1e9:.0f} G"
    row = table(title, "Data", "One subset at a time", "Share", "A batch of 60", "Share")
    for name in options.available(TALL):
        X, y = options.load(name)
        problem = deap_fs.FeatureSelectionProblem(
            X, y, deap_fs.KNNClassifier(), cv=peers.MOOFS_FOLDS
        )
        # Unrelated masks, so that little can be shared. The rate counts the products of the job.
        masks = np.random.default_rng(0).random((60, X.shape[1])) < 0.5
        n_pairs = sum(len(train) * len(test) for train, test in problem.folds)
        problem.fold_errors(masks[:1])
        rates = [
            n_pairs * batch.sum() / median_time(partial(problem.fold_errors, batch), seconds=1.0)
            for batch in (masks[:1], masks)
        ]
        row(
            name,
            *(cell for rate in rates for cell in (f"{rate / 1e9:.0f} G", f"{rate / peak:.0%}")),
        )

    import moofs

    row = table("ReliefF", "Data", "Ours", "moofs", "Ratio")
    for name in options.available(["breast_cancer", "colon", "Yale"]):
        X, y = options.load(name)
        deap_fs.relieff(X, y)
        ours, theirs = (median_time(partial(home.relieff, X, y)) for home in (deap_fs, moofs))
        ratio = options.ratio(f"ReliefF, {name}", ours, {"moofs": theirs})
        row(name, duration(ours), duration(theirs), ratio)
