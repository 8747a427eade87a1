"""Converting the state that deap-fs 0.1.0 or 0.2.0 stored for a selector or an assessment."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from deap_fs.data import Dataset, Folds, default_folds, identical_rows, is_a_count, plain_folds
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import needs_of
from deap_fs.storage import describe, read, stored_front

# In a state without this key, a number of folds may have stood for other folds than it does now.
PRESENT_FOLDS = "folds follow facts"
# A state without this key does not say from which subsets the default method's search started.
SEARCH_START = "search start"


def upgrade_state(
    state: dict[str, Any], search: str, side: Path | None, save: Callable[[], None]
) -> None:
    """Bring a state that was just read to the present layout. ``side`` is its search's file."""
    if "errors" not in state:  # The default model used to be neighbours for all data.
        state.update(model="neighbours", errors={})
    # The default method's search would now start from other subsets. Its front is kept.
    if search == "consensus" and SEARCH_START not in state and side and side.exists():
        state["found"] = stored_front(read(side, "search checkpoint").content)
        save()
        side.unlink()


def with_stored_task(state: dict[str, Any], data: Dataset, cv: Any) -> Dataset:
    """Return the data for the task of a stored run, whose folds show whether it had classes."""
    if PRESENT_FOLDS in state or not is_a_count(cv) or not (other := data.as_other_task()):
        return data
    return other if _recovered(state, other, None) and not _recovered(state, data, None) else data


def folds_of_stored_work(
    state: dict[str, Any],
    problem: FeatureSelectionProblem,
    cv: Any,
    is_finished: bool,
    start_anew: Callable[[], None],
) -> Folds:
    """Return the problem's folds, unless a finished run had others by the rules of its day.

    Then these are its own folds, or none if they can't be recovered. An unfinished run on such
    folds starts anew, so that no result mixes the errors of two sets of folds.
    """
    folds = describe(problem.folds)
    has_other_folds = PRESENT_FOLDS not in state and state["folds"] != folds
    if has_other_folds and is_a_count(cv) and len(state["folds"]) in (cv, len(folds)):
        if is_finished:
            return _recovered(state, problem.data, problem.scoring)
        start_anew()
    if not is_finished:
        state[PRESENT_FOLDS] = True
    return problem.folds


def _recovered(state: dict[str, Any], data: Dataset, scoring: Any) -> Folds:
    """Return the folds whose digest is stored, or no folds if none of the candidates has it."""
    candidates = _earlier_folds(len(state["folds"]), data, state["seed"], scoring)
    return next((folds for folds in candidates if describe(folds) == state["folds"]), Folds())


def _earlier_folds(n_folds: int, data: Dataset, seed: int, scoring: Any) -> Iterator[Folds]:
    """Yield shuffled folds and blocks, with each notion of copies that a release has had."""
    yield Folds(plain_folds(n_folds, data, seed))
    rows = np.arange(data.n_rows)
    same_x = identical_rows(data.table, np.flatnonzero(~data.unselectable))
    for units in data.units, same_x, rows:
        for times in None, rows:
            folds = Folds(default_folds(n_folds, data, seed, needs_of(scoring), units, times)[0])
            folds.are_blocks = times is not None
            yield folds
