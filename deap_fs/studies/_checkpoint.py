"""The checkpoint of a study, which holds its seed and its finished runs."""

import filecmp
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any, Self

from deap_fs._runtime.relay import recorded
from deap_fs.storage import FilePath, Journal, StorageError, describe, has_changed, undone
from deap_fs.studies._benchmark import Benchmark
from deap_fs.studies._method import Method, Run
from deap_fs.studies._streams import seeded_globals

_OUTDATED = "These runs are from an earlier deap-fs, which made other choices for this table."

Key = tuple[str, str, int]
"""The names of a data set and a method, and the number of a run."""


class StudyCheckpoint:
    """The finished runs. As a context manager, it locks and reads its file, and writes it last.

    A run depends on nothing but its own data set, method and number, so a later call may add to
    any of the three, or change a method. The runs of a method that it leaves out stay in the file.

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
        # The data sets whose stored runs have splits or errors that the library no longer gives.
        self._outdated: dict[str, Benchmark] = {}

    def __enter__(self) -> Self:
        self._journal.__enter__()
        try:
            if stored := self._journal.load(replaceable=("methods[",)):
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
        """Refuse a data set whose splits or errors differ, and drop the runs of changed methods.

        The settings can't show an edit to a global that a scorer or an operator reads.
        """
        if self._journal.path is None:
            return
        for name, benchmark in benchmarks.items():
            if self._check(name, benchmark):
                self._outdated[name] = benchmark
        if self._outdated:
            runs = range(len(next(iter(benchmarks.values())).seeds))
            is_finished = all(key in self.runs for key in product(benchmarks, methods, runs))
            if is_finished and not self._journal.changes:
                return  # The study had finished, so the file stays as it is.
            self._drop_outdated()
        # On a narrow table a search may only go through all subsets, without any operator.
        widest = max(benchmarks, key=lambda name: benchmarks[name].whole.n_features)
        tried = benchmarks[self._trials.setdefault("tried on", widest)]
        changes = {}
        for name, method in methods.items():
            if change := self._journal.changes.get(f"methods[{name!r}]"):
                self._trials.pop(("search", name), None)
            if self._differs(("search", name), partial(method.trial, tried)):
                change = f"{name!r} now proposes other subsets"
            if change and any(key[1] == name for key in self.runs):
                changes[name] = change
        if changes:
            self._drop_changed(changes)
        self._has_started = True
        self._save()

    def amended(self, study: Any) -> Any:
        """Return a `Study` that describes the stored runs, where those are outdated."""
        for name, benchmark in self._outdated.items():
            if not self._has_same_splits(name, benchmark):
                study.splits[name] = []  # The file has only their digests.
            notes = [note for note in study.notes if not note.startswith(f"{name}: ")]
            study = replace(study, notes=(*notes, f"{name}: {_OUTDATED}"))
        return study

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Run a block with seeded streams and no warnings, and undo its effects on variables."""
        mutable = () if self._journal.path is None else self._journal.scope.mutable
        with seeded_globals(self.seed), undone(mutable), recorded():
            yield

    def add(self, key: Key, run: Run) -> None:
        """Keep a finished run, and write the file if that is cheap."""
        self.runs[key] = run
        self._save()

    def _check(self, name: str, benchmark: Benchmark) -> bool:
        """Refuse the user's changes to a data set, and say whether the library has changed it."""
        is_split_alike = self._has_same_splits(name, benchmark)
        try:
            if not is_split_alike:
                raise self._journal.mismatch(f"the rows of {name!r} are now split otherwise")
            if self._differs(("errors", name), benchmark.trial):
                evidence = f"the same subsets of {name!r} now get other values"
                raise self._journal.changed_objective(evidence)
        except StorageError:
            is_users = benchmark.splits.are_given and not is_split_alike
            if is_users or not self._journal.migration.explains_changes():
                raise
            return True
        return self._journal.migration.has_other_choices(benchmark.whole)

    def _has_same_splits(self, name: str, benchmark: Benchmark) -> bool:
        splits = {("split", name, run): describe(each) for run, each in enumerate(benchmark.splits)}
        self._trials = splits | self._trials
        return all(self._trials[key] == split for key, split in splits.items())

    def _drop_outdated(self) -> None:
        """Start the outdated data sets anew, so that no table mixes runs on two kinds of folds."""
        self._keep_copy(
            f"deap-fs now makes other choices for {', '.join(map(repr, self._outdated))}, such as "
            f"other folds, so those runs start anew."
        )
        outdated, self._outdated = self._outdated, {}
        self.runs = {key: run for key, run in self.runs.items() if key[0] not in outdated}
        # A key of a trial is its kind and the name of a data set, or "search" and that of a method.
        tried = self._trials["tried on"]
        for key in self._trials.keys() - {"tried on"}:
            if (tried if key[0] == "search" else key[1]) in outdated:
                del self._trials[key]
        for name, benchmark in outdated.items():
            self._check(name, benchmark)  # This stores its new splits and errors.

    def _drop_changed(self, changes: dict[str, str]) -> None:
        """Drop the runs of these methods."""
        self._keep_copy(
            f"The runs of {', '.join(map(repr, changes))} start anew, as the method has changed "
            f"({'; '.join(changes.values())})."
        )
        self.runs = {key: run for key, run in self.runs.items() if key[1] not in changes}

    def _keep_copy(self, reason: str) -> None:
        """Copy the file before it loses runs, and warn. No earlier copy is overwritten."""
        path = str(self._journal.path)
        copy, numbers = Path(f"{path}.previous"), count(2)
        while copy.exists() and not filecmp.cmp(path, copy, shallow=False):
            copy = Path(f"{path}.previous{next(numbers)}")
        shutil.copy(path, copy)
        warnings.warn(f"{reason} The stored ones are kept in {copy}.", stacklevel=5)

    def _differs(self, key: tuple[str, str], trial: Callable[[], Any]) -> bool:
        """Say whether a trial gives other values than the stored ones, which it then replaces."""
        with self.trying():
            values = trial()
            if differs := has_changed(self._trials.setdefault(key, values), values, trial):
                self._trials[key] = values
        return differs

    def _save(self, force: bool = False) -> None:
        def state() -> dict[str, Any]:
            runs = {key: vars(run) for key, run in self.runs.items()}
            return {"seed": self.seed, "trials": self._trials, "runs": runs}

        self._journal.save(state, force)
