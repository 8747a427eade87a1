"""A checkpoint file, which is checked against its run's settings and rewritten now and then."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from deap_fs.storage import _files as files
from deap_fs.storage._descriptions import Describer, describe
from deap_fs.storage._differences import Comparison
from deap_fs.storage._files import FilePath, StorageError
from deap_fs.storage._migrations import REVISION, Migration, migration_for
from deap_fs.storage._variables import Scope

# The share of a run's time that writing may take. More would put less work at risk; this leaves
# room under 5% for a write that is slower than most.
_SHARE = 0.03
# By path, the variables that a run in this process assigned to, perhaps after its last write.
_assigned: dict[Path, set[str]] = {}


class Journal:
    """The stored state of one run. As a context manager, it keeps other runs from its path.

    Parameters
    ----------
    path : str, path or None
        With None, nothing is read or written. A path that can't be written, or that another run
        is using, raises at once.
    kind : str
        What writes the file. A file of another kind is refused.
    settings : dict
        Values that must be the same for a run to resume.
    defaults : dict, optional
        The defaults of settings that older files may lack. A setting that is absent from the file
        matches if it now has its default.

    Attributes
    ----------
    path : pathlib.Path or None
    settings : dict
        The description of each setting.
    scope : Scope
        The variables of the functions among the settings.
    changes : dict
        For each replaceable setting that differs from the file's, how it does.
    migration : Migration
        How the file that `load` read differs from one of this version.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "count.ckpt")
    ...     with Journal(path, "count", {"step": 2}) as journal:
    ...         journal.save(lambda: {"total": 6})
    ...     with Journal(path, "count", {"step": 2, "start": 0}, {"start": 0}) as journal:
    ...         journal.load()
    {'total': 6}
    """

    def __init__(
        self,
        path: FilePath | None,
        kind: str,
        settings: dict[str, Any],
        defaults: dict[str, Any] | None = None,
    ) -> None:
        self.path = None if path is None else files.as_path("checkpoint", path)
        self.kind, self._given = kind, settings
        self.migration, self.changes = Migration(), dict[str, str]()
        self._lock = ExitStack()
        self._started = perf_counter()
        self._spent = self._last = 0.0
        self._checked = False
        self._versions = files.versions()
        self._assigned: set[str] = set()  # variables that a run has set, which are no settings
        self._stored_numbers: dict[str, float] = {}
        if self.path is not None:
            with files.locked(self.path):  # refuse a bad path before the data are read
                self.settings = (describer := Describer()).each(settings)
            self.scope, self._model_defaults = Scope(describer.functions), describer.defaults()
            self._defaults = {k: describe(v) for k, v in (defaults or {}).items() if k in settings}

    def __enter__(self) -> Self:
        if self.path is not None:
            self._lock.enter_context(files.locked(self.path))
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()
        if self.path is not None and (names := self.scope.assigned()):
            _assigned[self.path] = self._assigned | names

    def load(self, replaceable: tuple[str, ...] = ()) -> Any:
        """Return the stored state, or None if there is no file yet.

        A setting whose name starts with one of ``replaceable`` may differ, and is then listed in
        `changes`. If the call leaves it out, the file keeps it for a later call.

        Raises
        ------
        StorageError
            If the file is damaged, newer, or of another kind or other settings.
        """
        state = None
        if self.path is not None and self.path.exists():
            file = files.read(self.path, self.kind)
            content, self._versions = file.content, file.versions
            self._assigned |= {*content.get("assigned", ()), *_assigned.get(self.path, ())}
            self._stored_numbers = content.get("numbers", {})
            self.migration = migration_for(file, self._given, bool(self._edited_numbers()))
            stored = self.migration.settings(self._defaults | content["settings"], self.settings)
            then = content.get("defaults") or self.migration.assumed_defaults(self._model_defaults)
            comparison = Comparison(then, self._model_defaults, self._assigned)
            for name in [name for name in stored if name.startswith(replaceable)]:
                self.settings.setdefault(name, stored[name])
                if change := next(
                    comparison.differences(name, stored[name], self.settings[name]), ""
                ):
                    self.changes[name], stored[name] = change, self.settings[name]
            if differences := list(comparison.differences("", stored, self.settings)):
                raise self.mismatch("; ".join(differences[:3]))
            state = content["state"]
        self._checked = True
        return state

    def save(self, make_state: Callable[[], Any], force: bool = False) -> None:
        """Store what ``make_state`` returns, unless writing has used up its share of the time.

        The first call always writes. A failed write raises, and leaves the previous file.
        """
        if self.path is None:
            return
        start = perf_counter()
        # Two writes must fit: this one, and the forced one that ends a run.
        affordable = self._spent + 2 * self._last <= _SHARE * (start - self._started)
        if force or affordable:
            if not self._checked:
                self.load()  # never replace another run's file
            self._assigned |= self.scope.assigned()
            content = {
                "revision": REVISION,
                "settings": self.settings,
                "defaults": self._model_defaults,
                "assigned": sorted(self._assigned),
                "numbers": self.scope.numbers(),
                "state": make_state(),
            }
            files.write(self.path, self.kind, content)
            self._last = perf_counter() - start
            self._spent += self._last

    def mismatch(self, detail: str) -> StorageError:
        """Return the error for a file that belongs to another run."""
        version = self._versions.get("deap-fs")
        if version not in (None, files.versions()["deap-fs"]):
            detail += f"; it was written by deap-fs {version}"
        return StorageError(
            f"The checkpoint {self.path} is of a run with other data or settings ({detail}). "
            "Repeat the original call to resume it; to start anew, use another path or remove it."
        )

    def changed_objective(self, evidence: str) -> StorageError:
        """Return the error for an objective that now gives other values, with the likely causes."""
        causes = self._edited_numbers() or [
            "the objective, the scorer or the estimator's class may have been edited, or a global "
            "that one of them reads"
        ]
        return self.mismatch("; ".join([f"the objective has changed: {evidence}", *causes[:3]]))

    def _edited_numbers(self) -> list[str]:
        """Describe the user's edits to the numbers that the functions among the settings read."""
        now = self.scope.numbers()
        return [
            f"{name} was {old!r} and is now {now[name]!r}"
            for name, old in self._stored_numbers.items()
            if name not in self._assigned and old == old and now.get(name, old) != old
        ]
