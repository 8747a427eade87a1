"""Reading, writing and locking files.

A file has four parts: the number of its format, a checksum, a line of JSON and a block of bytes.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from deap_fs.storage._codec import Encoder, decode

FORMAT = 2
FilePath = str | os.PathLike[str]


class StorageError(ValueError):
    """A file is damaged, is of a newer format, is in use, or belongs to another run."""


class Stored(NamedTuple):
    """The content of a file, its format, and the `versions` that wrote it, if it records them."""

    content: Any
    format: int
    versions: dict[str, str]


def versions() -> dict[str, str]:
    """Return the versions of this library and of Python."""
    python = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
    return {"deap-fs": import_module("deap_fs").__version__, "python": python}


def as_path(name: str, path: Any) -> Path:
    """Return an absolute path, so that a later change of directory does not move the file."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be the path of a file, got {path!r}.")
    resolved = Path(path).expanduser().resolve()
    if resolved.exists() and not resolved.is_file():
        raise ValueError(f"{name} must name a regular file, but {resolved} is not one.")
    return resolved


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep every other process and thread from a path, and check that it can be written.

    The operating system releases the lock when its process dies, so a lock file that a killed
    run left behind blocks nobody.
    """
    import filelock  # slow to import, and only checkpoints need it

    lock = filelock.FileLock(_hidden(path, "lock"), blocking=False)
    with _explained(path):
        path.parent.stat()  # filelock would create a missing folder
        try:
            lock.acquire()
        except filelock.Timeout:
            raise StorageError(
                f"The checkpoint {path} is in use by another run: wait for that run to end, or "
                "give each run a path of its own."
            ) from None
    try:
        with _explained(path):
            (draft := _hidden(path, "partial")).touch()
            draft.unlink()  # A killed run may have left it.
        yield
    finally:
        # Removing the file before the release keeps a newcomer from locking a file that is about
        # to go. Windows does not allow that, and there filelock removes the file itself.
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def write(path: Path, kind: str, content: Any) -> None:
    """Store plain data in a file of this kind, which is replaced in one step."""
    encoder = Encoder()
    tree = {"kind": kind, "versions": versions(), "content": encoder.encode(content)}
    line = json.dumps(tree, separators=(",", ":"), check_circular=False)
    body = b"".join([line.encode(), b"\n", *encoder.chunks])
    head = f"deap-fs {FORMAT}\n{hashlib.sha256(body).hexdigest()}\n".encode()
    write_atomically(path, head, body, draft=_hidden(path, "partial"))


def write_atomically(path: Path, *parts: bytes, draft: Path | None = None) -> None:
    """Replace a file in one step: a reader sees all of the old one or all of the new.

    The bytes go first to ``draft``, which by default has a name that no other writer uses.
    """
    draft = draft or path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _explained(path):
            with draft.open("wb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # There may be no file yet, or a file system without modes.
                shutil.copymode(path, draft)
            os.replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _hidden(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = f"Can't write {path} ({error.strerror or error})"
        remedy = "its folder must exist, be writable and have room"
        raise OSError(error.errno, f"{reason}: {remedy}.") from error


def read(path: Path, kind: str) -> Stored:
    """Read a file of this kind, or raise a `StorageError` that says what is wrong with it."""
    with path.open("rb") as file:
        version = re.fullmatch(rb"deap-fs ([1-9]\d*)\n", file.readline(32))
        if not version:
            raise StorageError(
                f"{path} is not a deap-fs file, or is truncated: remove it, or use another path."
            )
        if int(version[1]) > FORMAT:
            raise StorageError(
                f"{path} has the newer format version {int(version[1])}, and this deap-fs reads "
                f"up to {FORMAT}: upgrade deap-fs."
            )
        checksum, body = file.readline(65), file.read()
    damaged = StorageError(f"{path} is truncated or damaged: restore a copy, or remove it.")
    if checksum != f"{hashlib.sha256(body).hexdigest()}\n".encode():
        raise damaged
    line, _, block = body.partition(b"\n")
    try:
        tree = json.loads(line)
        found, content = tree["kind"], decode(tree["content"], block)
    except (ValueError, TypeError, KeyError) as error:
        raise damaged from error
    if found != kind:
        raise StorageError(f"{path} holds a {found!r}, not a {kind!r}: use another path.")
    return Stored(content, int(version[1]), tree.get("versions", {}))
