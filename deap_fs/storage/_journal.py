"""A checkpoint file: checked against its run's settings, and rewritten as often as is cheap."""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from time import perf_counter
from typing import Any, Self

from deap_fs.storage import _files as files
from deap_fs.storage._descriptions import describe
from deap_fs.storage._files import FilePath, StorageError

_SHARE = 0.03  # of the elapsed time; it leaves room under 5% for a write that is slower than most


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
        if self.path is not None:
            with self:  # refuse a bad path before the data are read
                self._settings = {name: describe(value) for name, value in settings.items()}
            defaults = defaults or {}
            self._defaults = {
                name: describe(defaults[name]) for name in settings if name in defaults
            }

    def __enter__(self) -> Self:
        if self.path is not None:
            self._lock.enter_context(files.locked(self.path))
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()

    def load(self) -> Any:
        """Return the stored state, or None if there is no file yet.

        Raises
        ------
        StorageError
            If the file is damaged, newer, or of another kind or other settings.
        """
        state = None
        if self.path is not None and self.path.exists():
            content = files.read(self.path, self.kind)
            if changes := list(_changes("", self._defaults | content["settings"], self._settings)):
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
            files.write(self.path, self.kind, {"settings": self._settings, "state": make_state()})
            self._last = perf_counter() - start
            self._spent += self._last

    def mismatch(self, detail: str) -> StorageError:
        """Return the error for a file that belongs to another run."""
        return StorageError(
            f"The checkpoint {self.path} is of a run with other data or settings ({detail}). "
            "Repeat the original call to resume it; to start anew, use another path or remove it."
        )


def _changes(name: str, stored: Any, given: Any) -> Iterator[str]:
    if type(stored) is dict and type(given) is dict:
        for key in stored | given:
            inner = f"{name}.{key}" if name else key
            yield from _changes(inner, stored.get(key, "absent"), given.get(key, "absent"))
    elif stored != given:
        yield f"{name} was {reprlib.repr(stored)} and is now {reprlib.repr(given)}"
