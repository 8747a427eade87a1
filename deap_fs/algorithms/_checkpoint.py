"""Storing a run between two generations, and resuming it.

Resuming has four steps. The journal refuses a file whose settings differ from this call's. The
tracker finds what the user has edited since. A few stored individuals are evaluated again, in a
trial that is then undone, to refuse an objective that has changed. Last, the state is restored.
"""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from deap_fs import storage
from deap_fs.algorithms._run import Callback, RunState, Scheme, StopRules
from deap_fs.algorithms._samples import Samples
from deap_fs.storage import GLOBAL_STREAMS, FilePath, Journal, Tracker

_COUNTS = ("gen", "n_evals", "elapsed", "stagnant")
# These can end a run after its next offspring were drawn, so it can't be continued exactly.
_FINAL = ("max_evals", "exhausted")
# Individuals of varying length, such as trees, may differ between calls. If a first generation of
# at least this size has a single length, the length is fixed and can be compared.
_ENOUGH_FOR_LENGTH = 10


@dataclass
class _Origin:
    """A toolbox as it was before its first run, so that a notebook can resume with the same one.

    The toolbox itself holds this, so that both are freed together.
    """

    path: Any
    aliases: dict[str, Any]
    description: Any
    sources: list[Any]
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
        Whether the run's values are from an earlier version of this library, and now differ.
    """

    tracker: Tracker

    def __init__(
        self, path: FilePath, kind: str, settings: dict[str, Any], defaults: dict[str, Any]
    ) -> None:
        self._path, self._toolbox = storage.as_path("checkpoint", path), settings.get("toolbox")
        origin = getattr(self._toolbox, "__dict__", {}).get(storage.ORIGIN)
        if origin and self._path.exists() and self._is_ours(origin):
            self._journal = Journal(
                path, kind, settings | {"toolbox": origin.description}, defaults
            )
            self._journal.upgrade.sources += origin.sources
            self.tracker = origin.tracker
        else:
            self._journal = Journal(path, kind, settings, defaults)
            if self._toolbox is not None:
                self.tracker = Tracker(self._toolbox)
        self.is_outdated = self._has_begun = False
        self._samples = Samples()
        self._length: int | None = None
        self._written: tuple[int, str | None] = (-1, None)

    def _is_ours(self, origin: _Origin) -> bool:
        return (origin.path, origin.aliases) == (self._path, storage.aliases(self._toolbox))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stored = stack.enter_context(self._journal).load()
            self._exits = stack.pop_all()
        self.seed = self._stored["seed"] if self._stored else None
        if self._toolbox is not None:
            self.tracker.inventory.objects["toolbox"] = self._toolbox
        return self

    def __exit__(self, *error: object) -> None:
        with self._exits:
            if self._has_begun:
                self.tracker.leave(self._path)
            if self._toolbox is not None:
                self.tracker.inventory.objects["toolbox"] = None  # avoids a reference cycle
            if self._has_begun and hasattr(self._toolbox, "__dict__"):
                first = self._journal.settings["toolbox"], self._journal.upgrade.sources
                origin = _Origin(self._path, storage.aliases(self._toolbox), *first, self.tracker)
                vars(self._toolbox)[storage.ORIGIN] = origin

    def resume(
        self, scheme: Scheme, state: RunState, rules: StopRules, callback: Callback | None
    ) -> str | None:
        """Bring a new run to the stored generation, if any. Return why it is over, if it is."""
        stored, self._stored = self._stored, None
        if stored is None:
            self._untouched, self._has_begun = _global_streams(), True
            return None
        if self._journal.format == 1:
            storage.upgrade_run(stored, self.tracker.inventory)
        if rules.generations is not None and stored["counts"]["gen"] >= rules.generations:
            raise self._journal.mismatch("it is already past this ngen")
        kept, undone = self.tracker.compare(stored["objects"], self._path)
        with self.tracker.trial():
            self._check(stored, scheme, RunState(list(state.population), state.halloffame), rules)
        self._warn(kept, "The run goes on with the new value")
        self._warn(undone, "The run changes it too, so the stored value is restored")
        self.tracker.adopt()
        self._has_begun = True
        self._restore(stored, state)
        reason = stored["stop_reason"]
        self._written = state.gen, reason
        if reason == "callback" and callback is not None:
            if callback(state):
                return reason
            self._restore(stored, state)  # the callback has now had its effects twice
        reason = reason if reason in _FINAL else None
        if self.is_outdated and not (reason or rules.reached(state)):
            scheme.rescore(state)
            self._samples, self.is_outdated = Samples(), False
            self._samples.note(state.population)
        return reason

    def before_evaluation(self, state: RunState, pending: Sequence[Any]) -> None:
        """Refuse the first individuals if they can't be stored, before any work is spent."""
        if state.gen < 0:
            self._admit(state)
        self._samples.expect(pending)

    def after_evaluation(self, evaluated: Sequence[Any]) -> None:
        """Keep a few individuals, by which a resumed run can check its objective."""
        # A run that began in format 1 has no first samples, and its cache may hold older values.
        if self._samples.first or not self.tracker.inventory.problems:
            self._samples.note(evaluated)

    def save(self, state: RunState, reason: str | None = None) -> None:
        """Store the run if that is cheap, or if it has ended for a ``reason``."""
        if state.gen >= 0 and (state.gen, reason) != self._written and not self.is_outdated:
            self._journal.save(lambda: self._content(state, reason), force=reason is not None)

    def _admit(self, state: RunState) -> None:
        self.tracker.admit(_individuals(state))
        lengths = {len(each) for each in state.offspring if hasattr(each, "__len__")}
        is_fixed = len(lengths) == 1 and len(state.offspring) >= _ENOUGH_FOR_LENGTH
        self._length = lengths.pop() if is_fixed else None

    def _check(self, stored: Any, scheme: Scheme, state: RunState, rules: StopRules) -> None:
        """Refuse a file whose individuals or objective are not this call's."""
        scheme.propose(state, rules.max_evals)  # the file names classes, which only a sample has
        self._admit(state)
        if stored["length"] and self._length and stored["length"] != self._length:
            raise self._journal.mismatch(f"its individuals have length {stored['length']}")
        snapshot, upgrade = stored["objects"], self._journal.upgrade
        try:
            roots = self.tracker.restore(snapshot)
        except KeyError as error:
            raise self._journal.mismatch(f"it has {error}, which this call lacks") from None
        samples, toolbox = _samples(roots, upgrade.some_differ), upgrade.former(scheme.toolbox)
        change = samples.find_change(toolbox, self.tracker, snapshot, upgrade.some_differ)
        if change and not upgrade.may_differ:
            causes = self.tracker.edited_numbers(snapshot)[:3] or [
                "the objective, the scorer or the estimator's class may have been edited, or a "
                "global that one of them reads"
            ]
            raise self._journal.mismatch(
                f"the objective has changed: {'; '.join([change, *causes])}"
            )
        self.is_outdated = upgrade.differs or bool(change)
        if upgrade.some_differ and not self.is_outdated:
            self.is_outdated = bool(samples.find_change(toolbox, self.tracker, snapshot))

    def _warn(self, names: list[str], consequence: str) -> None:
        if names:
            warnings.warn(
                f"Changed since the run in {self._path} began: {', '.join(names[:5])}. "
                f"{consequence}. To start anew, use another path or remove the file.",
                stacklevel=6,
            )

    def _content(self, state: RunState, reason: str | None) -> dict[str, Any]:
        roots = _individuals(state) | {
            "logbook": storage.pack_logbook(state.logbook),
            "samples": (tuple(self._samples.first), tuple(self._samples.extremes.items())),
        }
        return {
            "seed": self.seed,
            "stop_reason": reason,
            "length": self._length,
            "counts": {name: getattr(state, name) for name in _COUNTS},
            # A run that leaves a global stream alone must also do so when it resumes.
            "streams": {
                name: storage.content(GLOBAL_STREAMS[name])
                for name, now in _global_streams().items()
                if now != self._untouched.get(name)
            },
            "objects": self.tracker.take(roots),
        }

    def _restore(self, stored: dict[str, Any], state: RunState) -> None:
        roots = self.tracker.restore(stored["objects"])
        state.population[:], state.offspring = roots["population"], list(roots["offspring"])
        for name, value in roots["halloffame"]:
            setattr(state.halloffame, name, value)
        state.logbook, self._samples = storage.unpack_logbook(roots["logbook"]), _samples(roots)
        vars(state).update(stored["counts"])
        for name, value in stored["streams"].items():
            storage.fill(GLOBAL_STREAMS[name], value)
        self._untouched = {k: v for k, v in _global_streams().items() if k not in stored["streams"]}
        for problem in self.tracker.inventory.problems if self.is_outdated else ():
            problem.checkpoint_forget()


def _samples(roots: dict[str, Any], every_member: bool = False) -> Samples:
    if "samples" in roots:
        return Samples(*roots["samples"])
    # Format 1 has none. The archive is preferred, as selection may have altered other fitnesses.
    archive, population = dict(roots["halloffame"]).get("items", []), roots["population"]
    if every_member:
        return Samples((), enumerate([*archive, *population]))
    samples = Samples()
    samples.note([each for each in archive or population if each.fitness.wvalues])
    return samples


def _individuals(state: RunState) -> dict[str, Any]:
    archive = storage.attributes(state.halloffame)
    return {
        "population": tuple(state.population),
        "offspring": tuple(state.offspring),
        "halloffame": tuple(pair for pair in archive.items() if not callable(pair[1])),
    }


def _global_streams() -> dict[str, Any]:
    """Return the state of each global stream, in a form that ``==`` can compare."""
    numbers = storage.describe(storage.content(GLOBAL_STREAMS["numpy.random"]))
    return {"random": storage.content(GLOBAL_STREAMS["random"]), "numpy.random": numbers}
