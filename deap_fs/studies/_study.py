"""A paper's experiment in one call: methods × data sets × runs."""

import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np

from deap_fs._checks import check_integer
from deap_fs._randomness import draw_seed, fixed_seed, seeded_stream, stream
from deap_fs._runtime.progress import progress_bar
from deap_fs._runtime.relay import Relay
from deap_fs._runtime.threads import check_n_jobs
from deap_fs._runtime.workers import parallel_map, portable, worker_count
from deap_fs.storage import FilePath
from deap_fs.studies._benchmark import Benchmark, check_options
from deap_fs.studies._checkpoint import Key, StudyCheckpoint
from deap_fs.studies._kinds import method_for
from deap_fs.studies._measures import Scale
from deap_fs.studies._method import Method, Run
from deap_fs.studies._report import Study, describe_failures
from deap_fs.studies._streams import seeded_globals


def study(
    methods: Mapping[str, Any],
    datasets: Mapping[str, tuple[Any, ...]],
    *,
    n_runs: int = 30,
    max_evals: int = 5000,
    pop_size: int | None = None,
    seed: Any = None,
    test_size: float = 0.3,
    outer_cv: Any = None,
    log_size: bool = False,
    n_jobs: int | None = None,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Compare methods on several data sets, by their fronts on training and on test rows.

    Each run splits the rows. Every method then searches the training rows, with the same folds and
    the same seed. For each subset of its front, the model is fitted on the training rows and scored
    on the test rows. A run that raises is left out and reported, and the others go on.

    Parameters
    ----------
    methods : mapping
        The first is the baseline of the tables. For each name, one of these:

        - A search class, or a function that makes a search from the problem or from a copy by
          ``problem.with_objectives``. The pick is the subset that is lowest in its own error.
        - A function that makes a strategy from the problem. ``generate(ind_init)`` returns
          individuals of bits, or of floats, which select the columns above 0.5. They are repaired
          and evaluated, on the strategy's ``problem`` if it has one, and given to ``update``.
        - A function that returns masks, such as `all_features`. Each that it has not evaluated
          costs an evaluation. They get the required columns and the rest of their groups, and those
          that then break a constraint or are dominated are dropped.
        - A scikit-learn selector, or a Pipeline with one, whose subset is treated in the same way.
          A `ParetoFeatureSelector` offers its whole table and its pick. It takes the study's model,
          scoring and constraints unless it has its own, and ``max_evals`` if it needs more.

        A class or a function gets those of the keywords ``max_evals``, ``pop_size`` and ``seed``
        that it takes, unless a ``functools.partial`` has bound them. Any others are set in its
        search, unless that was given its own. The attribute ``outside_budget`` of a search, a
        strategy or a function, such as "fits a forest", becomes a note.
    datasets : mapping
        For each name, ``(X, y)`` as in `FeatureSelectionProblem`, or ``(X, y, options)``. That dict
        holds the data set's own options, such as ``groups``, ``costs`` or ``outer_cv``.
    n_runs : int, default 30
    max_evals : int, default 5000
        The budget of each run. Every evaluation counts, whoever asks for it, and a method that asks
        for more is stopped, with the front of all that it has evaluated.
    pop_size : int, optional
        By default each search has its own.
    seed : int or generator, optional
        Without one, the study follows ``random.seed()``.
    test_size : float, default 0.3
        The share of each class that a run tests on. With groups, copies of rows, rows in time order
        or several outputs, a run tests on one of about ``1 / test_size`` default folds.
    outer_cv : splitter or list of (train, test) rows, optional
        Splits that the runs take in turn, in place of random ones.
    log_size : bool, default False
        Whether the indicators take the logarithm of the size. On thousands of columns, that tells
        5 features from 50, which as shares of all features are both next to 0.
    n_jobs : int, optional
        The number of joblib's workers. Each run takes one core, and the result is the same for any.
    checkpoint : str or path, optional
        A file of the finished runs, from which the same call continues after Ctrl-C or a crash.
        That call may also add runs, methods or data sets. A changed method runs anew, alone, and
        one that is left out keeps its runs in the file.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook, and nowhere else.
    **options
        Options of `FeatureSelectionProblem` for all data sets, such as ``estimator``, ``scoring``,
        ``objectives`` or ``max_features``. ``cv`` splits the training rows.

    Returns
    -------
    Study
        The measures of every run. It prints as tables.

    References
    ----------
    B. Xue, M. Zhang and W. N. Browne (2013). Particle swarm optimization for feature selection in
    classification: a multi-objective approach. IEEE Transactions on Cybernetics 43(6).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from deap_fs import DAEA, NSGA2
    >>> methods, datasets = {"NSGA-II": NSGA2, "DAEA": DAEA}, {"wine": load_wine(return_X_y=True)}
    >>> results = study(methods, datasets, n_runs=3, max_evals=120, seed=0)
    >>> results.values["test_hypervolume"]["wine"]["DAEA"].shape
    (3,)
    """
    check_n_jobs(n_jobs)
    check_integer("n_runs", n_runs)
    settings = {"max_evals": check_integer("max_evals", max_evals)}
    if pop_size is not None:
        settings["pop_size"] = check_integer("pop_size", pop_size, minimum=2)
    first_seed = draw_seed(stream(seeded_stream(seed)))
    if isinstance(outer_cv, Iterator):  # Every data set needs to read it.
        outer_cv = list(outer_cv)
    options |= {"test_size": test_size, "outer_cv": outer_cv}
    check_options(options)
    with Relay().once():
        made = _each("methods", methods, lambda given: method_for(given, settings))
        with seeded_globals(0):  # A problem tries its model, which may draw numbers.
            benchmarks = _each("datasets", datasets, lambda given: _benchmark(given, options))
        parts = {f"methods[{name!r}]": each for name, each in made.items()}
        parts |= {f"datasets[{name!r}]": each for name, each in benchmarks.items()}
        compared = settings | {"seed": fixed_seed(seed)}
        with StudyCheckpoint(checkpoint, compared, parts, first_seed) as stored:
            seeds = [_seed_of_run(stored.seed, run) for run in range(n_runs)]
            _each("datasets", benchmarks, lambda benchmark: benchmark.split(seeds))
            with stored.trying():
                _each("datasets", benchmarks, Benchmark.trial)
                _each("methods", made, lambda method: method.check(benchmarks.values()))
            stored.start(benchmarks, made)
            keys = [(d, m, run) for d, run, m in product(benchmarks, range(n_runs), made)]
            failures = _run_all(keys, (benchmarks, made), stored, n_jobs, progress)
    if len(failures) == len(keys):
        raise failures[keys[0]]
    if failures:
        warnings.warn(describe_failures(failures, len(keys)), stacklevel=2)

    runs, scales, notes = {}, {}, []
    for name, benchmark in benchmarks.items():
        runs[name] = {m: [stored.runs.get((name, m, run)) for run in range(n_runs)] for m in made}
        finished = [run for each in runs[name].values() for run in each if run]
        scales[name] = Scale.of(benchmark.whole, finished, log_size)
        notes += [f"{name}: {note}" for note in benchmark.whole.data.notes + benchmark.splits.notes]
    for method in made:
        works = (run.outside_budget for each in runs.values() for run in each[method] if run)
        notes += [f"{method}: Outside the budget, it {w}." for w in dict.fromkeys(works) if w]
    splits = {name: list(benchmark.splits) for name, benchmark in benchmarks.items()}
    return stored.amended(Study(runs, scales, splits, seeds, failures, tuple(notes)))


def _each(argument: str, given: Any, function: Callable[[Any], Any]) -> dict[str, Any]:
    """Apply a function to each value of a dict. An error names the key of the value at fault."""
    if not isinstance(given, Mapping) or not given or not all(isinstance(n, str) for n in given):
        example = "{'NSGA-II': NSGA2}" if argument == "methods" else "{'wine': (X, y)}"
        raise ValueError(f"{argument} must be a dict with text as its keys, as in {example}.")
    results = {}
    for name, value in given.items():
        try:
            results[name] = function(value)
        except Exception as error:
            if type(error) in (TypeError, ValueError):
                raise type(error)(f"{argument}[{name!r}]: {error}") from error
            error.add_note(f"This came from {argument}[{name!r}].")
            raise
    return results


def _benchmark(given: Any, options: dict[str, Any]) -> Benchmark:
    is_sequence = isinstance(given, tuple | list)
    if not (is_sequence and (len(given) == 2 or (len(given) == 3 and isinstance(given[2], dict)))):
        raise TypeError("A data set must be (X, y), or (X, y, a dict of its own options).")
    check_options(options := options | dict(*given[2:]))
    return Benchmark(given[0], given[1], options)


def _seed_of_run(seed: int, run: int) -> int:
    # Unlike seed + run, this gives studies with neighbouring seeds no run in common.
    return int(np.random.SeedSequence([seed, run]).generate_state(1)[0])


def _run_all(
    keys: list[Key], shared: Any, stored: StudyCheckpoint, n_jobs: int | None, progress: bool | None
) -> dict[Key, Exception]:
    """Add the missing runs to the checkpoint, and return the errors of those that fail."""
    missing, failures = [key for key in keys if key not in stored.runs], {}
    n_workers = max(1, min(worker_count(n_jobs), len(missing)))
    with (
        progress_bar(len(keys), "run", progress) as bar,
        closing(parallel_map(_attempt, shared, missing, n_workers)) as outcomes,
    ):
        bar.update(len(keys) - len(missing))
        for outcome, key in zip(outcomes, missing):
            if isinstance(outcome, Exception):
                failures[key] = outcome
            else:
                stored.add(key, outcome)
            bar.update()
    return failures


def _attempt(
    shared: tuple[dict[str, Benchmark], dict[str, Method]], key: Key, n_jobs: int | None
) -> Run | Exception:
    (benchmarks, methods), (dataset, method, run) = shared, key
    try:
        return methods[method].run(benchmarks[dataset], run)
    except Exception as error:
        # Keep the traceback as text: it can't be pickled, and would keep the search in memory.
        lines = "".join(traceback.format_tb(error.__traceback__))
        failure = portable(error.with_traceback(None))
        failure.add_note(f"This came from run {run} of {method!r} on {dataset!r}:\n{lines}")
        return failure
