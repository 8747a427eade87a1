"""The checkpoint of a study, which holds its seed and its finished runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

from deap_fs._runtime.relay import recorded
from deap_fs.storage import FilePath, Journal, describe, is_repeatable, same_values, undone
from deap_fs.studies._benchmark import Benchmark
from deap_fs.studies._method import Method, Run
from deap_fs.studies._streams import seeded_globals

Key = tuple[str, str, int]
"""The names of a data set and a method, and the number of a run."""


class StudyCheckpoint:
    """The finished runs. As a context manager, it locks and reads its file, and writes it last.

    A run depends on nothing but its own data set, method and number, so a later call may add to
    any of the three.

    Parameters
    ----------
    path : str, path or None
        With None, nothing is stored.
    settings : dict
        The values that must be the same for the study to resume.
    parts : dict
        The data sets and methods, of which the file need not have all.
    seed : int
        The seed of a new study.

    Attributes
    ----------
    seed : int
    runs : dict
    """

    def __init__(
        self,
        path: FilePath | None,
        settings: dict[str, Any],
        parts: dict[str, Any],
        seed: int,
    ) -> None:
        self._journal = Journal(path, "study checkpoint", settings | parts, parts)
        self.seed, self._has_started = seed, False
        self.runs: dict[Key, Run] = {}
        self._trials: dict[Any, Any] = {}

    def __enter__(self) -> Self:
        self._journal.__enter__()
        try:
            if stored := self._journal.load():
                self.seed, self._trials = stored["seed"], stored["trials"]
                self.runs = {key: Run(**fields) for key, fields in stored["runs"].items()}
        except BaseException:
            self._journal.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        try:
            if self._has_started:
                self._save(force=True)
        finally:
            self._journal.__exit__()

    def start(self, benchmarks: Mapping[str, Benchmark], methods: Mapping[str, Method]) -> None:
        """Refuse stored runs whose splits, errors or first generations would now be others.

        The settings can't show an edit to a global that a scorer or an operator reads.
        """
        if self._journal.path is None:
            return
        for name, benchmark in benchmarks.items():
            for run, split in enumerate(map(describe, benchmark.splits)):
                if self._trials.setdefault(("split", name, run), split) != split:
                    raise self._journal.mismatch(f"the rows of {name!r} are now split otherwise")
            evidence = f"the same subsets of {name!r} now get other values"
            self._repeat(("errors", name), benchmark.trial, evidence)
        # On a narrow table a search may only go through all subsets, without any operator.
        widest = max(benchmarks, key=lambda name: benchmarks[name].whole.n_features)
        tried = benchmarks[self._trials.setdefault("tried on", widest)]
        for name, method in methods.items():
            evidence = f"the search of {name!r} now goes another way"
            self._repeat(("search", name), partial(method.trial, tried), evidence)
        self._has_started = True
        self._save()

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Span a trial, which is repeatable, gives no warning, and leaves no trace in the file."""
        mutable = () if self._journal.path is None else self._journal.scope.mutable
        with seeded_globals(self.seed), undone(mutable), recorded():
            yield

    def add(self, key: Key, run: Run) -> None:
        """Keep a finished run, and write the file if that is cheap."""
        self.runs[key] = run
        self._save()

    def _repeat(self, key: tuple[str, str], trial: Callable[[], Any], evidence: str) -> None:
        with self.trying():
            values = trial()
            stored = self._trials.setdefault(key, values)
            # Values that vary from call to call can't be checked.
            has_changed = not same_values(stored, values) and is_repeatable(values, trial)
        if has_changed:
            raise self._journal.changed_objective(evidence)

    def _save(self, force: bool = False) -> None:
        def state() -> dict[str, Any]:
            runs = {key: vars(run) for key, run in self.runs.items()}
            return {"seed": self.seed, "trials": self._trials, "runs": runs}

        self._journal.save(state, force)
