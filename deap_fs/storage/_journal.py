"""A checkpoint file, which is checked against its run's settings and rewritten now and then."""

import inspect
import reprlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from deap_fs.storage import _files as files
from deap_fs.storage._descriptions import Describer, describe
from deap_fs.storage._files import FilePath, StorageError
from deap_fs.storage._migrations import SettingsUpgrade

# The share of a run's time that writing may take. More would put less work at risk; this leaves
# room under 5% for a write that is slower than most.
_SHARE = 0.03
# By path, the variables that a run in this process assigned to, perhaps after its last write.
_assigned: dict[Path, set[str]] = {}


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the default of each parameter that has one, for the ``defaults`` of a `Journal`."""
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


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
    format : int
        The format of the file that `load` read, or the current format if there was none.
    settings : dict
        The description of each setting.
    upgrade : SettingsUpgrade
        After `load` has read a file of format 1, it says whether the file's errors may be outdated.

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
        self.kind, self.format = kind, files.FORMAT
        self._lock = ExitStack()
        self._started = perf_counter()
        self._spent = self._last = 0.0
        self._checked = False
        self.upgrade, self._versions = SettingsUpgrade(), files.versions()
        self._variables: list[Any] = []
        self._assigned: set[str] = set()
        if self.path is not None:
            with self:  # refuse a bad path before the data are read
                self.settings = {name: self._describe(value) for name, value in settings.items()}
            self._defaults = {k: describe(v) for k, v in (defaults or {}).items() if k in settings}

    def __enter__(self) -> Self:
        if self.path is not None:
            self._lock.enter_context(files.locked(self.path))
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()
        if self.path is not None and self._assigned_variables():
            _assigned[self.path] = self._assigned

    def load(self) -> Any:
        """Return the stored state, or None if there is no file yet.

        Raises
        ------
        StorageError
            If the file is damaged, newer, or of another kind or other settings.
        """
        state = None
        if self.path is not None and self.path.exists():
            content, self.format, self._versions = files.read(self.path, self.kind)
            self._assigned |= {*content.get("assigned", ()), *_assigned.get(self.path, ())}
            stored = self._defaults | content["settings"]
            if self.format == 1:
                stored = self.upgrade(stored, self.settings)
            if changes := list(self._changes("", stored, self.settings)):
                raise self.mismatch("; ".join(changes[:3]))
            state = content["state"]
        self._checked = True
        return state

    def save(self, make_state: Callable[[], Any], force: bool = False) -> None:
        """Store what ``make_state`` returns, unless writing has had its share of the time.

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
            content = {"settings": self.settings, "assigned": sorted(self._assigned_variables())}
            files.write(self.path, self.kind, content | {"state": make_state()})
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

    def _describe(self, value: Any) -> Any:
        describer = Describer()
        description = describer(value)
        self._variables += describer.variables
        self.upgrade.sources += describer.sources
        return description

    def _assigned_variables(self) -> set[str]:
        """Return the names of the described variables that a run has set, which are no settings."""
        self._assigned |= {name for name, each, first in self._variables if each.value is not first}
        return self._assigned

    def _changes(self, name: str, stored: Any, given: Any) -> Iterator[str]:
        if type(stored) is list and type(given) is list and len(stored) == len(given):
            stored, given = dict(enumerate(stored)), dict(enumerate(given))
        if type(stored) is dict and type(given) is dict:
            # scikit-learn changed the default of this Pipeline parameter, which no fit here uses.
            keys = [key for key in stored | given if key != "transform_input"]
            if "code" in stored and "defaults" in stored and "code" in given:  # the user's function
                # Which globals exist depends on the rest of the program, and code on the Python.
                python = files.versions()["python"]
                code = ["code"] if self._versions.get("python", python) == python else []
                shared = [key for key in stored if key in given and key not in self._assigned]
                keys = ["name", *code, *(key for key in shared if key not in ("name", "code"))]
            for key in keys:
                inner = f"{name}.{key}" if name else key
                yield from self._changes(inner, stored.get(key, "absent"), given.get(key, "absent"))
        elif stored != given:
            yield f"{name} was {reprlib.repr(stored)} and is now {reprlib.repr(given)}"
