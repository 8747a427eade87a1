"""The checkpoint of a selector's fit or of an assessment.

Its state holds the seed, a fit's errors so far and then its result, or an assessment's finished
folds. A search or a fold that is still running keeps a checkpoint of its own in a file beside it.
"""

import glob
import random
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from deap_fs._checks import check_integer
from deap_fs._individuals import Mask
from deap_fs._randomness import draw_seed, sample
from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset, Folds, is_a_count
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.selector import _migrations as migrations
from deap_fs.storage import FilePath, Journal, describe, has_changed, same_values, undone

_NO_EFFECT_ON_RESULTS = ("n_jobs", "checkpoint", "progress", "max_time")
# A subset of each of these sizes is scored when a run starts, and again whenever it resumes.
_CHECKED_SIZES = (1, 3, 10)


class FitCheckpoint:
    """The stored work of a run. As a context manager, it locks and reads its file.

    Parameters
    ----------
    path : str, path or None
        With None, nothing is stored.
    kind : str
        What writes the file.
    settings : dict
        A selector's parameters, and any other values that must be the same for a run to resume.
    defaults : dict
        The defaults of those parameters.
    data : Dataset

    Attributes
    ----------
    seed : int
        All that is random follows it, so a call without a ``random_state`` can resume too.
    folds : Folds
        Those of the stored work, once `start` has run.
    state : dict
    errors : dict
        The errors that a fit has computed so far. They are part of the state.
    was_cut_short : bool
        Set by the caller if time ran out, so that the unfinished work is kept.
    journal : Journal
    """

    def __init__(
        self,
        path: FilePath | None,
        kind: str,
        settings: dict[str, Any],
        defaults: dict[str, Any],
        data: Dataset,
    ) -> None:
        settings = {k: v for k, v in settings.items() if k not in _NO_EFFECT_ON_RESULTS}
        seed, self._search = settings["random_state"], settings["search"]
        if seed is None or hasattr(seed, "random"):
            seed, settings["random_state"] = draw_seed(seed or np.random), None
        else:
            seed = check_integer("random_state", seed, minimum=0)
        if not (is_a_count(settings["cv"]) or hasattr(settings["cv"], "split")):
            del settings["cv"]  # An iterator is known by the folds that it gave.
        settings |= {"X": data.table, "y": data.y, "groups": data.groups}
        settings["sample_weight"] = data.sample_weight
        self.journal = Journal(path, kind, settings, defaults)
        self._given_data, self.folds, self.was_cut_short = data, Folds(), False
        self.state: dict[str, Any] = {"seed": seed, "parts": [], "errors": {}}
        self.state[migrations.PRESENT_FOLDS] = True

    def __enter__(self) -> Self:
        self.journal.__enter__()
        try:
            if (stored := self.journal.load()) is None:
                self._remove_side_files()  # They are left from a run that the user gave up.
            else:
                self.state = stored
                save = partial(self.save, force=True)
                migrations.upgrade_state(stored, self._search, self.side_file("search"), save)
        except BaseException:
            self.journal.__exit__()
            raise
        self.seed, self.errors = self.state["seed"], self.state["errors"]
        return self

    def __exit__(self, error_type: Any, *error: object) -> None:
        try:
            if error_type is None and not self.was_cut_short:
                self._remove_side_files()
            elif error_type in (None, KeyboardInterrupt) and "checks" in self.state:
                self.save(force=True)
        finally:
            self.journal.__exit__()

    def data(self, cv: Any) -> Dataset:
        """Return the data, with the task that the stored run had."""
        return migrations.with_stored_task(self.state, self._given_data, cv)

    def start(self, problem: FeatureSelectionProblem, cv: Any, is_finished: bool) -> None:
        """Begin a run, or refuse a stored one whose folds or errors the problem doesn't give."""
        state, self.folds = self.state, problem.folds
        if self.journal.path is None:
            return
        if "folds" in state:
            self.folds = migrations.folds_of_stored_work(
                state, problem, cv, is_finished, self._start_anew
            )
        if not self.folds:
            return
        if state.setdefault("folds", digests := describe(self.folds)) != digests:
            raise self.journal.mismatch("cv gives other folds")
        if "checks" in state:
            self._check_errors(problem.on_folds(self.folds, 1), *state["checks"])
        elif not is_finished:
            space, rng = problem.space, random.Random(self.seed)
            subsets = [
                space.mask(sample(space.free_groups, n, rng), rng).indices for n in _CHECKED_SIZES
            ]
            with undone(self.journal.scope.mutable):
                state["checks"] = subsets, _errors(problem, subsets)
            self.save()

    def _start_anew(self) -> None:
        """Forget all that was computed on the stored folds."""
        for key in "folds", "checks", "rivals":
            self.state.pop(key, None)
        self.errors.clear()
        self.state["parts"] = []
        self._remove_side_files()

    def save(self, force: bool = False) -> None:
        """Write the state, if that is cheap or ``force`` is set, once a resume could check it."""
        if "folds" in self.state:
            self.journal.save(lambda: self.state, force)

    def side_file(self, suffix: str) -> Path | None:
        """Return the path at which an unfinished part keeps its own checkpoint."""
        path = self.journal.path
        return path and path.with_name(f"{path.name}.{suffix}")

    def search_file(self, start: str | None) -> Path | None:
        """Return the path of the search's checkpoint, and remove one that had another start.

        That happens if ``max_time`` cut short the steps that give the search its first subsets.
        """
        path = self.side_file("search")
        if path and self.state.get(migrations.SEARCH_START) != start:
            path.unlink(missing_ok=True)
            self.state[migrations.SEARCH_START] = start
            self.save(force=True)
        return path

    def _check_errors(self, problem: FeatureSelectionProblem, subsets: Any, stored: Any) -> None:
        compute = partial(_errors, problem, subsets)
        with undone(self.journal.scope.mutable):
            is_edited = has_changed(stored, compute(), compute)
            if is_edited:  # The stored errors may be the estimator's own, and not a fast engine's.
                with problem.checkpoint_fitting():
                    is_edited = not same_values(stored, compute())
        if is_edited:
            raise self.journal.changed_objective("the same subsets now get other errors")

    def _remove_side_files(self) -> None:
        if (path := self.journal.path) is not None:
            for side in path.parent.glob(f"{glob.escape(path.name)}.*"):
                if re.fullmatch(r"\.search|\.fold\d+(\.search)?", side.name[len(path.name) :]):
                    side.unlink(missing_ok=True)


def _errors(problem: FeatureSelectionProblem, subsets: Sequence[Sequence[int]]) -> list[float]:
    masks = [Mask.from_indices(columns, problem.n_features) for columns in subsets]
    with recorded():  # A new problem is used, so that the run still gives its own warnings.
        return [error for error, _ in problem.on_folds(problem.folds, 1).recompute(masks)]
