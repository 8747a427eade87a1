"""How a check runs an answer, reads it in whatever form it comes, and prints its verdict."""

import functools
import pickle
import reprlib
import traceback
from collections.abc import Iterable, Mapping

import numpy as np


class Blank(Exception):
    """The exercise has no answer yet."""


class Wrong(Exception):
    """The answer is wrong. The message is a hint."""


def exercise(number):
    """Make a check of a function that raises `Wrong`, or may return a remark on a right answer."""

    def decorate(judge):
        @functools.wraps(judge)
        def check(answer, *context):
            try:
                if is_blank(answer):
                    raise Blank
                verdict = f"right. {judge(answer, *context) or ''}"
            except Blank as note:
                verdict = f"not answered yet. {note}"
            except Wrong as hint:
                verdict = f"wrong. {hint}"
            print(f"Exercise {number}: {verdict}".strip())

        return check

    return decorate


def is_blank(value):
    if isinstance(value, tuple | list) and value:
        return all(part is None or part is ... for part in value)
    return value is None or value is ...


def attempt(function, arguments=(), *, what=None, copies=False):
    """Run the student's code, and turn a crash into a hint that shows the line."""
    try:
        value = function(*(pickle.loads(pickle.dumps(arguments)) if copies else arguments))
        return list(value) if hasattr(value, "__next__") else value
    except NotImplementedError:
        return None
    except Exception as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [at.line for at in frames if at.filename == file and "lab_checks" not in file]
        where = f"\n    at: {lines[-1]}" if lines and lines[-1] else ""
        what = what or as_call(function, arguments)
        raise Wrong(f"{what} raised {type(error).__name__}: {error}{where}") from error


def show(value):
    if isinstance(value, np.ndarray | np.generic):
        return reprlib.repr(value.tolist())
    return reprlib.repr(value)


def as_call(function, arguments):
    text = ", ".join(map(show, arguments))
    return f"{getattr(function, '__name__', 'f')}({text if len(text) < 70 else '...'})"


def results(function, cases, *, none_is_false=False, copies=True):
    """Return what the student's function gives for each tuple of arguments."""
    if not callable(function):
        raise Wrong("Give the check the function itself, without calling it.")
    values = [attempt(function, case, copies=copies) for case in cases]
    if all(map(is_blank, values)):
        raise Blank("The function returns nothing.")
    for case, value in zip(cases, values):
        if value is None and not none_is_false:
            raise Wrong(f"{as_call(function, case)} returns None. Every branch needs a `return`.")
    return values


def _nested_lists(value):
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if value is None or isinstance(value, str | Mapping):
        raise TypeError
    return [_nested_lists(part) for part in value] if isinstance(value, Iterable) else value


def numbers(value, wanted):
    """Read a number, or any nesting of lists, tuples, arrays, frames and generators."""
    try:
        array = np.array(_nested_lists(value), dtype=float)
    except (TypeError, ValueError):
        raise Wrong(f"The answer should be {wanted}, but is {show(value)}.") from None
    if np.isnan(array).any():
        raise Wrong("The answer has a NaN. Look for 0 / 0, or the mean of nothing.")
    return array


def number(value, wanted="one number"):
    array = numbers(value, wanted)
    if array.size != 1:
        raise Wrong(f"The answer should be {wanted}, but is {show(value)}.")
    return array.item()


def truth(value):
    return value is not None and bool(number(value, "one True or False"))


def close(first, second, tolerance=1e-3):
    """Say whether two values have one shape and agree. Rounding to three decimals passes."""
    return np.shape(first) == np.shape(second) and np.allclose(first, second, 0, tolerance)


def compare(function, cases, right, mistakes, *, read=number, tolerance=1e-3, otherwise=""):
    """Raise `Wrong` unless the student's function agrees with `right` on every case.

    `mistakes` maps a hint to a function that makes a usual mistake. The hint is given if the
    student's function agrees with that one on every case, and `otherwise` if it agrees with none.
    `read` brings each result into a standard form.
    """
    values = results(function, cases, none_is_false=read is truth)
    given = [read(value) for value in values]

    def misses(other):
        return (
            i for i, case in enumerate(cases) if not close(given[i], read(other(*case)), tolerance)
        )

    first = next(misses(right), None)
    if first is not None:
        hints = (hint for hint, other in mistakes.items() if next(misses(other), None) is None)
        example = f"{as_call(function, cases[first])} gives {show(values[first])}."
        raise Wrong(f"{example} {next(hints, otherwise)}")
