"""Storing a run, and resuming it.

Resuming has three steps. A file is refused if its settings, or the starting state of its operators,
differ from this call's. A few stored individuals are then evaluated again, in a trial that is
undone, to refuse an objective that has changed. Last, the tracker restores the state.

A run is stored between two generations or, with a problem, during an evaluation. The file then says
which offspring are pending, and the problem's cache holds the errors of those that are done.
"""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from deap import base

from deap_fs import storage
from deap_fs.algorithms._batch import evaluate
from deap_fs.algorithms._run import Callback, RunState, Scheme, StopRules
from deap_fs.algorithms._samples import Samples
from deap_fs.storage import FilePath, Journal, Tracker

_COUNTS = ("gen", "n_evals", "elapsed", "stagnant")
# These stop reasons can arise after the next offspring were drawn, so the run can't be extended.
_FINAL = ("max_evals", "exhausted")


@dataclass
class _Origin:
    """A toolbox as it was before its first run, so that a notebook can resume with the same one.

    The toolbox itself holds this, so that both are freed together.
    """

    path: Any
    aliases: dict[str, Any]
    description: Any
    tracker: Tracker

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a copy of the toolbox, as a worker gets it, has had no run


class Checkpoint:
    """The file of one run of the loop. As a context manager, it holds the file's lock.

    Parameters
    ----------
    path, kind, settings, defaults
        As in `Journal`. If the settings hold no ``toolbox``, set ``tracker`` before the run.

    Attributes
    ----------
    seed : int or None
        A seed that was drawn for the run. A resumed run needs it to build its toolbox.
    is_outdated : bool
        Whether the stored errors differ from the present ones through a change of the library.
    """

    tracker: Tracker

    def __init__(
        self, path: FilePath, kind: str, settings: dict[str, Any], defaults: dict[str, Any]
    ) -> None:
        self._path, self._toolbox = storage.as_path("checkpoint", path), settings.get("toolbox")
        self._journal = Journal(path, kind, settings, defaults)
        origin = getattr(self._toolbox, "__dict__", {}).get(storage.ORIGIN)
        if origin and self._path.exists() and self._is_ours(origin):
            self._journal.settings["toolbox"], self.tracker = origin.description, origin.tracker
        elif self._toolbox is not None:
            self.tracker = Tracker(self._toolbox)
        self.is_outdated = self._has_begun = False
        self._samples = Samples()
        self._length: int | None = None  # of every individual so far, if they have one length
        self._written: tuple[int, str | None] = (-1, None)
        self._pending: Sequence[int] = ()  # places in the offspring of an unfinished generation

    def _is_ours(self, origin: _Origin) -> bool:
        return (origin.path, origin.aliases) == (self._path, storage.aliases(self._toolbox))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stored = stack.enter_context(self._journal).load()
            self._exits = stack.pop_all()
        self.seed = self._stored["seed"] if self._stored else None
        return self

    def __exit__(self, *error: object) -> None:
        with self._exits:
            if self._has_begun:
                self.tracker.leave(self._path, self._run_toolbox)
            if self._has_begun and hasattr(self._toolbox, "__dict__"):
                first = storage.aliases(self._toolbox), self._journal.settings["toolbox"]
                vars(self._toolbox)[storage.ORIGIN] = _Origin(self._path, *first, self.tracker)

    def resume(
        self, scheme: Scheme, state: RunState, rules: StopRules, callback: Callback | None
    ) -> str | None:
        """Bring a new run to the stored generation, if any. Return why it is over, if it is."""
        self._run_toolbox = scheme.toolbox
        if (stored := self._stored) is None:
            self._has_begun = True
            return None
        if rules.generations is not None and stored["counts"]["gen"] >= rules.generations:
            raise self._journal.mismatch("it is already past this ngen")
        self._journal.migration.convert_run(stored, self.tracker)
        if edits := self.tracker.load(stored, self._path):
            raise self._journal.mismatch("; ".join(edits[:3]))
        with storage.undone([*self.tracker.inventory.mutable, *self._journal.scope.mutable]):
            trial = RunState(list(state.population), state.halloffame)
            scheme.propose(trial, rules.max_evals)
            self._check_individuals(trial)
            self._check_objective(scheme.toolbox)
        self._has_begun = True
        individuals = self._restore(state)
        reason = stored["stop_reason"]
        self._written, self._pending = (state.gen, reason), stored.get("pending", ())
        if reason == "callback" and callback is not None:
            if callback(state):
                return reason
            individuals = self._restore(state)  # Or the callback would have its effects twice.
        if reason in _FINAL:
            return reason
        if self.is_outdated:
            has_converged = reason is not None and reason == scheme.stop_reason(state)
            if not (has_converged or rules.reached(state, not self._pending)):
                self._rescore(scheme, state, individuals)
        return None

    def amend(self, result: Any) -> None:
        """Say in a search's result if its errors are outdated."""
        if self.is_outdated:
            self._journal.migration.amend(result)

    def pending(self, state: RunState) -> list[Any]:
        """Return the offspring that the stored run was evaluating, until they are evaluated."""
        return [state.offspring[place] for place in self._pending if state.offspring]

    def before_evaluation(self, state: RunState, pending: Sequence[Any]) -> None:
        """Refuse the first individuals if they can't be stored, before any work is spent."""
        if state.gen < 0:
            self._samples = Samples()
            self.tracker.admit(_individuals(state))
            self._length = next(iter(_lengths(state.offspring)), None)
        if self._length and _lengths(state.offspring) != {self._length}:
            self._length = None
        self._samples.expect(pending)

    def after_evaluation(self, evaluated: Sequence[Any]) -> None:
        """Keep a few individuals, by which a resumed run can check its objective."""
        self._samples.note(evaluated)
        self._pending = ()

    def save(self, state: RunState, reason: str | None = None) -> None:
        """Store the run if that is cheap, or if it has ended for a ``reason``."""
        if state.gen >= 0 and (state.gen, reason) != self._written and not self.is_outdated:
            self._write(state, reason, self._samples)

    def save_unfinished(
        self, state: RunState, pending: Sequence[Any], problem: Any, reason: str | None
    ) -> None:
        """Store the run as `save` does, while a problem is evaluating the ``pending`` offspring."""
        places = {id(each): place for place, each in enumerate(state.offspring)}
        self._pending = [places[id(each)] for each in pending]
        samples = self._samples if state.gen >= 0 else Samples.of_known(pending, problem)
        self._write(state, reason, samples)

    def _write(self, state: RunState, reason: str | None, samples: Samples) -> None:
        self._journal.save(lambda: self._content(state, reason, samples), force=reason is not None)

    def _check_individuals(self, trial: RunState) -> None:
        """Learn the individuals' classes from a trial generation, and refuse another length."""
        self.tracker.admit(_individuals(trial))
        self._length, lengths = self._stored["length"], _lengths(trial.offspring)
        if self._length and len(lengths) == 1 and self._length not in lengths:
            raise self._journal.mismatch(f"its individuals have length {self._length}")

    def _check_objective(self, toolbox: Any) -> None:
        try:
            samples = Samples(*self.tracker.restore(self._stored)[0]["samples"])
        except KeyError as error:
            raise self._journal.mismatch(f"it has {error}, which this call lacks") from None
        migration, problems = self._journal.migration, self.tracker.inventory.problems
        if migration.is_outdated and migration.explains_errors():
            self.is_outdated = True
            return
        change = samples.find_change(self.tracker, toolbox)
        self.is_outdated = migration.is_outdated or bool(change)
        if change and not migration.explains_errors():
            # The stored errors may come from fits of the estimator, where a fast engine now runs.
            with ExitStack() as stack:
                for problem in problems:
                    stack.enter_context(problem.checkpoint_fitting())
                if not problems or samples.find_change(self.tracker, toolbox):
                    raise self._journal.changed_objective(change)

    def _rescore(self, scheme: Scheme, state: RunState, individuals: list[Any]) -> None:
        """Replace all outdated errors, so that the run compares none with a new one."""
        warnings.warn(
            f"deap-fs now computes the errors in {self._path} differently, for example on other "
            "folds. The stored subsets are scored again, and the run goes on from them.",
            stacklevel=5,
        )
        # Offspring that are not pending have errors too, and a strategy may hold an elite.
        known = set(map(id, (*state.population, *(state.halloffame or ()))))
        others = [each for each in individuals if each.fitness.valid and id(each) not in known]
        evaluate(scheme.toolbox, others)
        scheme.rescore(state)
        self._samples, self.is_outdated = Samples(), False
        self._samples.expect(state.population)
        self._samples.note(state.population)

    def _content(self, state: RunState, reason: str | None, samples: Samples) -> dict[str, Any]:
        roots = _individuals(state) | {
            "logbook": storage.pack_logbook(state.logbook),
            "samples": (tuple(samples.first), tuple(samples.extremes.items())),
        }
        return {
            "seed": self.seed,
            "stop_reason": reason,
            "length": self._length,
            "counts": {name: getattr(state, name) for name in _COUNTS},
            **({"pending": list(self._pending)} if self._pending else {}),
            **self.tracker.take(roots),
        }

    def _restore(self, state: RunState) -> list[Any]:
        """Bring back the stored run, and return all its individuals, wherever they are held."""
        roots, made = self.tracker.restore(self._stored)
        state.population[:], state.offspring = roots["population"], list(roots["offspring"])
        for name, value in roots["halloffame"]:
            setattr(state.halloffame, name, value)
        state.logbook = storage.unpack_logbook(roots["logbook"])
        vars(state).update(self._stored["counts"])
        self._samples = Samples(*roots["samples"])
        for problem in self.tracker.inventory.problems if self.is_outdated else ():
            problem.checkpoint_forget()
        return [each for each in made if isinstance(getattr(each, "fitness", None), base.Fitness)]


def _individuals(state: RunState) -> dict[str, Any]:
    archive = storage.attributes(state.halloffame)
    return {
        "population": tuple(state.population),
        "offspring": tuple(state.offspring),
        "halloffame": tuple(pair for pair in archive.items() if not callable(pair[1])),
    }


def _lengths(individuals: Sequence[Any]) -> set[int]:
    return {len(each) for each in individuals if hasattr(each, "__len__")}
