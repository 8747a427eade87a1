"""Storing a run between two generations, and taking it up again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from deap_fs.storage import (
    GLOBAL_STREAMS,
    FilePath,
    Inventory,
    Journal,
    aliases,
    describe,
    pack_logbook,
    unpack_logbook,
)
from deap_fs.storage import _files as files
from deap_fs.storage import _shapes as shapes
from deap_fs.storage import _snapshots as snapshots

if TYPE_CHECKING:
    from deap_fs.algorithms._loop import Callback, Limits, RunState, Scheme

_COUNTS = ("gen", "n_evals", "elapsed", "stagnant")
# These can end a run after its next offspring were drawn, so nothing exact could follow.
_FINAL = ("max_evals", "exhausted")

# A run changes its toolbox. To resume with the same one, we need to know how it first looked.
_origins: WeakKeyDictionary[Any, tuple[Any, ...]] = WeakKeyDictionary()


class Checkpoint:
    """The file of one run of the loop. Set ``inventory`` before the run."""

    inventory: Inventory

    def __init__(self, path: FilePath, kind: str, settings: dict[str, Any]) -> None:
        self._journal = Journal(path, kind, settings)
        self._stored = self._journal.load()
        # A seed that was drawn for this run, and that a resumed one needs before its toolbox.
        self.seed = self._stored["seed"] if self._stored else None
        self._written: tuple[int, str | None] = (-1, None)

    @classmethod
    def of_toolbox(
        cls, path: FilePath, kind: str, settings: dict[str, Any], toolbox: Any
    ) -> Checkpoint:
        """Return the checkpoint of a run whose settings include all that a toolbox holds."""
        path = files.as_path("checkpoint", path)
        origin = _origins.get(toolbox)
        if not (origin and path.exists() and origin[:2] == (path, aliases(toolbox))):
            origin = path, aliases(toolbox), Inventory(toolbox), describe(toolbox)
        checkpoint = cls(path, kind, settings | {"toolbox": origin[3]})
        checkpoint.inventory = origin[2]
        _origins[toolbox] = origin
        return checkpoint

    def resume(
        self, scheme: Scheme, state: RunState, limits: Limits, callback: Callback | None
    ) -> str | None:
        """Bring a new run to the stored generation, if any. Return why it is over, if it is."""
        stored = self._stored
        if stored is None:
            self._untouched = _global_streams()
            return None
        done = stored["counts"]["gen"] + 1
        if limits.generations is not None and done > limits.generations:
            raise self._journal.mismatch("it is already past this ngen")
        scheme.propose(state, limits.max_evals)  # the file names classes, which only a sample has
        self.check(state)
        self._restore(state)
        reason = stored["stop_reason"]
        self._written = done - 1, reason
        if reason == "callback" and callback is not None:
            if callback(state):
                return reason
            self._restore(state)  # the callback has now had its effects twice
        self._stored = None
        return reason if reason in _FINAL else None

    def check(self, state: RunState) -> None:
        """Refuse the first individuals, before they are evaluated, if they can't be stored."""
        snapshots.take(self.inventory, _individuals(state), admit=True)
        lengths = {len(each) for each in state.offspring if hasattr(each, "__len__")}
        # Among this many individuals, one length is no coincidence.
        self._length = lengths.pop() if len(lengths) == 1 and len(state.offspring) >= 10 else None

    def save(self, state: RunState, reason: str | None = None) -> None:
        """Store the run if that is cheap, or if it has ended for a ``reason``."""
        if state.gen >= 0 and (state.gen, reason) != self._written:
            self._journal.save(lambda: self._content(state, reason), force=reason is not None)

    def _content(self, state: RunState, reason: str | None) -> dict[str, Any]:
        roots = _individuals(state) | {"logbook": pack_logbook(state.logbook)}
        return {
            "seed": self.seed,
            "stop_reason": reason,
            "length": self._length,
            "counts": {name: getattr(state, name) for name in _COUNTS},
            # A run that leaves a global stream alone must also do so when it resumes.
            "streams": {
                name: shapes.content(GLOBAL_STREAMS[name])
                for name, now in _global_streams().items()
                if now != self._untouched.get(name)
            },
            "objects": snapshots.take(self.inventory, roots),
        }

    def _restore(self, state: RunState) -> None:
        stored = self._stored
        if stored["length"] and self._length and stored["length"] != self._length:
            raise self._journal.mismatch(f"its individuals have length {stored['length']}")
        try:
            roots = snapshots.restore(self.inventory, stored["objects"])
        except KeyError as error:
            raise self._journal.mismatch(f"it has {error}, which this call lacks") from None
        state.population[:], state.offspring = roots["population"], list(roots["offspring"])
        for name, value in roots["halloffame"]:
            setattr(state.halloffame, name, value)
        state.logbook = unpack_logbook(roots["logbook"])
        vars(state).update(stored["counts"])
        for name, value in stored["streams"].items():
            shapes.fill(GLOBAL_STREAMS[name], value)
        self._untouched = {k: v for k, v in _global_streams().items() if k not in stored["streams"]}


def _individuals(state: RunState) -> dict[str, Any]:
    archive = shapes.attributes(state.halloffame)
    return {
        "population": tuple(state.population),
        "offspring": tuple(state.offspring),
        "halloffame": tuple(pair for pair in archive.items() if not callable(pair[1])),
    }


def _global_streams() -> dict[str, Any]:
    numbers = shapes.content(GLOBAL_STREAMS["numpy.random"])
    return {"random": shapes.content(GLOBAL_STREAMS["random"]), "numpy.random": describe(numbers)}
