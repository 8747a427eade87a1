"""What a problem remembers of the masks that it has evaluated."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import islice
from typing import Any

from deap_fs._individuals import Mask
from deap_fs._runtime.relay import raise_if_fatal
from deap_fs.problem._budget import open_budget

# A full cache takes about 150 MB.
CAPACITY = 1_000_000
_BLANK = blake2b(digest_size=16)


class Record:
    """The cache of errors, and the counts of computed and failed masks.

    Attributes
    ----------
    errors : dict
        The search error of each mask, by the `digest` of its key; infinite if the mask failed.
        Under other than the default objectives, a tuple of its errors and its functions' values.
    by_fold : dict
        The errors that `FoldErrors` has computed, by a digest of the folds and by the columns.
    n_computed : int
    has_worked : bool
        Whether the estimator is known to work on some subset.
    n_failures : int
        The failures in the present run.
    first_failure : Exception or None
    budget : Budget or None
        The budget of a study's run, if the problem was made in one.
    """

    def __init__(self) -> None:
        self.errors: dict[bytes, Any] = {}
        self.by_fold: dict[tuple[bytes, tuple[int, ...]], list[float]] = {}
        self.n_computed, self.has_worked = 0, False
        self.n_failures = 0
        self.first_failure: Exception | None = None
        self.budget = open_budget.get()

    def charge(self, masks: Sequence[Mask], count: float | None = None) -> None:
        """Count evaluations against the budget, if there is one."""
        if self.budget is not None:
            self.budget.charge(masks, count)

    def add_failure(self, error: Exception) -> None:
        """Count a failure and keep the first, unless it must stop the run."""
        raise_if_fatal(error)
        self.n_failures += 1
        self.first_failure = self.first_failure or error

    def forget_failures(self) -> None:
        """Start counting failures for a new run."""
        self.n_failures, self.first_failure = 0, None

    def get_state(self) -> tuple[Any, ...]:
        """Return what a search needs of the record, as plain data."""
        first = self.first_failure
        failures = (
            None if first is None else (self.n_failures, type(first).__name__, text_of(first))
        )
        errors = tuple(self.errors), tuple(self.errors.values())
        return *errors, self.n_computed, self.has_worked, failures

    def set_state(self, state: tuple[Any, ...]) -> None:
        """Restore what `get_state` returned."""
        names, errors, self.n_computed, self.has_worked, failures = state
        self.errors.clear()
        self.errors.update(zip(names, errors))
        self.forget_failures()
        if failures:
            self.n_failures, kind, message = failures
            # An exception is not plain data, but this stand-in reads the same in the warning.
            self.first_failure = type(kind, (RuntimeError,), {})(message)

    def __getstate__(self) -> dict[str, Any]:
        # A pool sends the problem with every chunk of work, so the cache is left out.
        return vars(self) | {"errors": {}, "by_fold": {}, "budget": None}


def text_of(error: Exception) -> str:
    """Return an error's message and its notes, which may name the objective that raised it."""
    notes = getattr(error, "__notes__", ())
    return " ".join([str(error), *(f"({note})" for note in dict.fromkeys(notes))])


def digest(key: bytes) -> bytes:
    """Shorten a mask's key to 16 bytes, so that wide tables need no more memory."""
    hasher = _BLANK.copy()  # This is quicker than making a new one.
    hasher.update(key)
    return hasher.digest()


def make_room(entries: dict) -> None:
    """Forget the oldest quarter of a dictionary that has outgrown the capacity."""
    if len(entries) > CAPACITY:
        for key in list(islice(entries, len(entries) - 3 * CAPACITY // 4)):
            del entries[key]
