"""DEAP's logbook as nested tuples, a column for each field."""

from itertools import groupby
from typing import Any

from deap import tools


def pack_logbook(logbook: tools.Logbook) -> tuple[Any, ...]:
    """Return the rows, the chapters, and the attributes that say how they print."""
    runs = tuple(
        (fields, tuple(zip(*map(dict.values, rows))))
        for fields, rows in groupby(logbook, tuple)  # a run of rows that have the same fields
    )
    chapters = tuple((name, pack_logbook(chapter)) for name, chapter in logbook.chapters.items())
    return runs, chapters, {k: v for k, v in vars(logbook).items() if k != "chapters"}


def unpack_logbook(packed: tuple[Any, ...]) -> tools.Logbook:
    """Return the logbook that `pack_logbook` was given."""
    runs, chapters, attributes = packed
    logbook = tools.Logbook()
    for fields, columns in runs:
        logbook.extend(dict(zip(fields, row)) for row in zip(*columns))
    for name, chapter in chapters:
        logbook.chapters[name] = unpack_logbook(chapter)
    vars(logbook).update(attributes)
    return logbook
