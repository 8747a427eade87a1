"""The checkpoint of a selector's fit or of an assessment.

Its state holds the seed, a fit's errors so far and then its result, or an assessment's finished
folds. A search or a fold that is still running keeps a checkpoint of its own in a file beside it.
"""

import glob
import random
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from deap_fs._checks import check_integer
from deap_fs._individuals import Mask
from deap_fs._randomness import draw_seed, sample
from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset, Folds, earlier_folds, is_a_count
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import needs_of
from deap_fs.storage import (
    FilePath,
    Journal,
    defaults_of,
    describe,
    holds_users_function,
    is_repeatable,
    read,
    same_values,
    stored_front,
    undone,
)

_NO_EFFECT_ON_RESULTS = ("n_jobs", "checkpoint", "progress", "max_time")
# A subset of each of these sizes is scored when a run starts, and again whenever it resumes.
_CHECKED_SIZES = (1, 3, 10)
# A file without this key is from before only facts decided the folds.
_RULES = "folds follow facts"


class FitCheckpoint:
    """The stored work of a run. As a context manager, it locks and reads its file.

    Parameters
    ----------
    path : str, path or None
        With None, nothing is stored.
    kind : str
        What writes the file.
    selector : ParetoFeatureSelector
    data : Dataset
    may_change : sequence of str
        Further parameters of the selector that need not be the same for a run to resume.
    others : dict, optional
        Further settings that must be.

    Attributes
    ----------
    seed : int
        All that is random follows it, so a call without a ``random_state`` can resume too.
    state : dict
    errors : dict
        The errors that a fit has computed so far. They are part of the state.
    was_cut_short : bool
        Set by the caller if time ran out, so that the unfinished work is kept.
    has_other_folds : bool
        Whether a finished run has folds that the library would no longer draw.
    stored_folds : Folds or None
        Those folds, if they could be recovered.
    is_of_earlier_method : bool
        Whether the file is from before the default model was chosen from the data.
    """

    def __init__(
        self,
        path: FilePath | None,
        kind: str,
        selector: Any,
        data: Dataset,
        may_change: Sequence[str] = (),
        others: dict[str, Any] | None = None,
    ) -> None:
        settings = selector.get_params(deep=False)
        for name in *_NO_EFFECT_ON_RESULTS, *may_change:
            settings.pop(name, None)
        seed = settings["random_state"]
        if seed is None or hasattr(seed, "random"):
            seed, settings["random_state"] = draw_seed(seed or np.random), None
        else:
            seed = check_integer("random_state", seed, minimum=0)
        if not (is_a_count(settings["cv"]) or hasattr(settings["cv"], "split")):
            del settings["cv"]  # An iterator is known by the folds that it gave.
        settings |= {"X": data.table, "y": data.y, "groups": data.groups}
        settings |= {"sample_weight": data.sample_weight, **(others or {})}
        self._journal = Journal(path, kind, settings, defaults_of(type(selector)))
        self.has_other_folds = self.was_cut_short = False
        self.errors: dict[Any, list[float]] = {}
        self.stored_folds: Folds | None = None
        self.state: dict[str, Any] = {"seed": seed, "parts": [], "errors": self.errors}
        self.state[_RULES] = True

    def __enter__(self) -> Self:
        self._journal.__enter__()
        try:
            stored = self._journal.load()
        except BaseException:
            self._journal.__exit__()
            raise
        if stored is None:  # Any files beside it are left from a run that the user gave up.
            self._remove_side_files()
        self.state = stored or self.state
        self.seed, self.is_of_earlier_method = self.state["seed"], "errors" not in self.state
        self.errors = self.state.get("errors", self.errors)
        return self

    def __exit__(self, error_type: Any, *error: object) -> None:
        try:
            if error_type is None and not self.was_cut_short:
                self._remove_side_files()
            elif error_type in (None, KeyboardInterrupt) and "checks" in self.state:
                self.save(force=True)
        finally:
            self._journal.__exit__()

    @property
    def has_earlier_rules(self) -> bool:
        """Whether a number of folds stood for other folds when the file was written."""
        return _RULES not in self.state

    def read_as_stored(self, data: Dataset, cv: Any) -> Dataset:
        """Return the data for the task of the stored run, whose folds show if it had classes."""
        other = data.as_other_task() if self.has_earlier_rules and is_a_count(cv) else None
        is_other = other and self._recovered(other, None) and not self._recovered(data, None)
        return other if other and is_other else data

    def start(self, problem: FeatureSelectionProblem, cv: Any, is_finished: bool) -> None:
        """Begin a run, or refuse a stored one whose folds or errors the problem doesn't give."""
        if self._journal.path is None:
            return
        state, folds = self.state, describe(problem.folds)
        if state.setdefault("folds", folds) != folds:
            is_as_many = is_a_count(cv) and len(state["folds"]) in (cv, len(folds))
            if not (self.has_earlier_rules and is_as_many):
                raise self._journal.mismatch("cv gives other folds")
            self.has_other_folds = is_finished
            if is_finished:
                self.stored_folds = self._recovered(problem.data, problem.scoring)
            else:
                self._start_anew(folds)
        if not is_finished:
            state[_RULES] = True
        if "checks" in state and not self.has_other_folds:
            self._check_errors(problem, *state["checks"])
        elif "checks" in state and self.stored_folds:
            self._check_errors(problem.on_folds(self.stored_folds, 1), *state["checks"])
        elif not is_finished:
            space, rng = problem.space, random.Random(self.seed)
            subsets = [
                space.mask(sample(space.free_groups, n, rng), rng).indices for n in _CHECKED_SIZES
            ]
            with undone(self._journal.scope.mutable):
                state["checks"] = subsets, _errors(problem, subsets)
            self.save()

    def is_edited(self, rival: str | None, selector: Any, trial: Callable[[], Any]) -> bool:
        """Say whether a selector with a function of the user's now gives other values in a trial.

        Such an edit is refused, unless it is to a rival.
        """
        if self._journal.path is None or not holds_users_function(selector):
            return False
        with undone(self._journal.scope.mutable), recorded():
            values = trial()
            trials = self.state.setdefault("trials", {})
            stored = trials[rival] = trials.get(rival) or values  # One that failed has no values.
            if same_values(stored, values) or not is_repeatable(values, trial):
                return False
        if rival is None:
            raise self._journal.changed_objective("the selector now judges the features otherwise")
        trials[rival] = values
        return True

    def begin_fit(self, is_default_method: bool) -> list[tuple[int, ...]]:
        """Return what an earlier default method had found: the front of its search."""
        if self.is_of_earlier_method:
            self.state.update(parts=[], errors=self.errors)
            if is_default_method and (side := self.side_file("search")) and side.exists():
                self.state["found"] = stored_front(read(side, "search checkpoint").content)
                self.save(force=True)
                side.unlink()
        return self.state.get("found", [])

    def _recovered(self, data: Dataset, scoring: Any) -> Folds | None:
        stored = self.state["folds"]
        candidates = earlier_folds(len(stored), data, self.seed, needs=needs_of(scoring))
        return next((folds for folds in candidates if describe(folds) == stored), None)

    def _start_anew(self, folds: Any) -> None:
        for key in "checks", "rivals":
            self.state.pop(key, None)
        self.errors.clear()
        self.state.update(parts=[], folds=folds)
        self._remove_side_files()

    def save(self, force: bool = False) -> None:
        """Write the state, if that is cheap or ``force`` is set, once a resume could check it."""
        if "folds" in self.state:
            self._journal.save(lambda: self.state, force)

    def side_file(self, suffix: str) -> Path | None:
        """Return the path at which an unfinished part keeps its own checkpoint."""
        path = self._journal.path
        return path and path.with_name(f"{path.name}.{suffix}")

    def _check_errors(self, problem: FeatureSelectionProblem, subsets: Any, stored: Any) -> None:
        compute = partial(_errors, problem, subsets)
        with undone(self._journal.scope.mutable):
            errors = compute()
            # An estimator whose errors vary from call to call can't be checked.
            has_changed = not same_values(stored, errors) and is_repeatable(errors, compute)
            if has_changed:  # They may be from before a fast engine stood in for the estimator.
                with problem.checkpoint_fitting():
                    has_changed = not same_values(stored, compute())
        if has_changed:
            raise self._journal.changed_objective("the same subsets now get other errors")

    def _remove_side_files(self) -> None:
        if (path := self._journal.path) is not None:
            for side in path.parent.glob(f"{glob.escape(path.name)}.*"):
                if re.fullmatch(r"\.search|\.fold\d+(\.search)?", side.name[len(path.name) :]):
                    side.unlink(missing_ok=True)


def _errors(problem: FeatureSelectionProblem, subsets: Sequence[Sequence[int]]) -> list[float]:
    masks = [Mask.from_indices(columns, problem.n_features) for columns in subsets]
    with recorded():  # A new problem is used, so that the run still gives its own warnings.
        return [error for error, _ in problem.on_folds(problem.folds, 1).recompute(masks)]
