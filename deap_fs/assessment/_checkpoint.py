"""The checkpoint of an assessment: the finished folds of the selector and of each rival."""

import math
import random
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from deap_fs._runtime.relay import recorded
from deap_fs.assessment import _migrations as migrations
from deap_fs.assessment._fold import Job, run_job
from deap_fs.assessment._model import ModelSettings, OuterModels
from deap_fs.assessment._results import FoldResult, RivalResult, SelectionResult, Stored
from deap_fs.assessment._splits import shuffled_folds
from deap_fs.data import Folds, take_rows
from deap_fs.selector import FitCheckpoint, ParetoFeatureSelector
from deap_fs.storage import describe, has_changed, holds_users_function, undone


class StoredFolds:
    """The results that an assessment has so far. Making it starts or resumes the checkpoint.

    Parameters
    ----------
    stored : FitCheckpoint
    models : OuterModels
    cv : object
        The argument of `assess`.

    Attributes
    ----------
    folds : Folds
        The outer folds.
    shuffled : Folds
        A second set of outer folds if the order of the rows is ambiguous, and else empty.
    size_name : {"features", "cost"}
        What the sizes in the results measure.
    """

    def __init__(self, stored: FitCheckpoint, models: OuterModels, cv: Any) -> None:
        self._stored, self._models = stored, models
        problem, parts = models.usual.problem, stored.state["parts"]
        parts[:] = takewhile(lambda part: not part.get("cut short"), parts)
        if len(parts) < len(models.folds) and migrations.has_other_sizes(parts, models):
            parts.clear()
        stored.start(problem, cv, len(parts) >= len(stored.state.get("folds", models.folds)))
        parts = stored.state["parts"]
        self._parts: dict[str | None, dict[int, Stored]] = {None: dict(enumerate(parts))}
        self.folds, self.shuffled = migrations.folds_to_report(stored, models), Folds()
        if not migrations.lacks_shuffled_folds(stored):
            self.shuffled = shuffled_folds(self.folds, models.data, models.seed, problem.scoring)
        counts_columns = migrations.has_other_sizes(parts, models)
        self.size_name = "features" if counts_columns else problem.space.size_name

    def check_selector(self, given: Any, selector: Any) -> None:
        """Refuse to go on if a function in the selector was edited since the folds were stored."""
        # `FitCheckpoint.start` has checked the assessment's own model and scorer.
        if not self._models.are_those_of(selector) and self._is_edited(None, given, selector):
            raise self._stored.journal.changed_objective(
                "the selector now judges the features otherwise"
            )

    def add_rival(self, name: str, given: Any, selector: Any) -> None:
        """Take up a rival's stored folds. One that is new or has changed has none."""
        rivals = self._stored.state.setdefault("rivals", {})
        settings = describe(given) if self._stored.journal.path else None
        is_edited, kept = self._is_edited(name, given, selector), rivals.get(name)
        parts = kept["parts"] if kept and kept["settings"] == settings and not is_edited else {}
        self._parts[name] = {
            number: part
            for number, part in parts.items()
            if part.get("errors") and not part["cut short"]
        }
        rivals[name] = {"settings": settings, "parts": self._parts[name]}

    def remaining(self, jobs: list[Job]) -> list[Job]:
        """Return the jobs that have no result yet."""
        if jobs := [job for job in jobs if job.number not in self._parts[job.rival]]:
            migrations.check_rivals_can_run(self._stored)
        return jobs

    def add(self, job: Job, result: SelectionResult | None, is_last: bool) -> None:
        """Store the result of a job. None means that no time was left for it."""
        self._stored.was_cut_short |= result is None or result.was_cut_short
        if result is not None:
            own = self._parts[None]
            self._parts[job.rival][job.number] = result.as_stored()
            # The file has the selector's folds as a list, which must have no gaps.
            first = takewhile(own.__contains__, range(len(own)))
            self._stored.state["parts"] = [own[number] for number in first]
        self._stored.save(force=is_last)

    def results(self, jobs: list[Job]) -> tuple[list[FoldResult], Mapping[str, list[RivalResult]]]:
        """Return the selector's finished folds, and each rival's results on the same folds."""
        own = [
            migrations.upgraded(
                part, self._models, job.rows if self._stored.folds else None, job.seed
            )
            for part, job in zip(self._stored.state["parts"], jobs)
        ]
        return own, {
            name: [RivalResult.from_stored(parts.get(number, {})) for number in range(len(own))]
            for name, parts in self._parts.items()
            if name is not None
        }

    def _is_edited(self, rival: str | None, given: Any, selector: Any) -> bool:
        """Say whether a selector with a function of the user's gives other values than before."""
        journal = self._stored.journal
        if journal.path is None or not holds_users_function(given):
            return False
        trial = partial(_trial, self._models, selector, rival)
        with undone(journal.scope.mutable), recorded():
            values, trials = trial(), self._stored.state.setdefault("trials", {})
            before = trials.get(rival) or values  # A trial that failed has no values.
            is_edited = has_changed(before, values, trial)
        trials[rival] = values if is_edited and rival is not None else before
        return is_edited


def _trial(models: OuterModels, selector: Any, rival: str | None) -> list[float]:
    """Return numbers that depend on what a selector does on the first outer fold."""
    data, seed, fold = models.data, models.seed, models.folds[0]
    with suppress(Exception):  # The fold itself will fail, and say why.
        if isinstance(selector, ParetoFeatureSelector):  # A whole fit would take too long.
            own = OuterModels(ModelSettings.of(selector), data, seed, models.folds, None)
            problem, space = own.usual.problem, own.usual.problem.space
            return [problem(space.mask(space.free_groups[:n], random.Random(0)))[0] for n in (1, 3)]
        if rival is None:
            tested = take_rows(data.X, fold[1])
            return list(selector.select(data.part(fold[0]), tested, seed, None).columns)
        job = Job(rival, 0, fold, seed, math.inf)
        result: Any = run_job((models, {rival: selector}), job, 1)
        return [*result.pick, *result.errors.values()]
    return []
