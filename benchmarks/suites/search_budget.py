"""SparseNSGA2 beside the other searches when they have four times its budget."""

from functools import partial

from benchmarks.harness import TALL, WIDE, Options
from benchmarks.suites.search_quality import NAMES, SEARCHES, study_of


def run(options: Options) -> None:
    ours, *others = NAMES
    budget = 480 if options.quick else 20_000
    methods = {name: partial(SEARCHES[name], max_evals=budget) for name in others}
    study_of({ours: SEARCHES[ours]} | methods, WIDE + TALL, 10, options)
