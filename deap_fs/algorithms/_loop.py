"""The one generational loop."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from deap import tools

from deap_fs._checks import check_integer, check_positive
from deap_fs.algorithms._archive import update_archive
from deap_fs.algorithms._batch import batch_map, registered
from deap_fs.algorithms._checkpoint import Checkpoint


@dataclass
class RunState:
    """A run so far, as a callback sees it after each generation.

    Attributes
    ----------
    population : list
    halloffame : HallOfFame, ParetoFront or None
    logbook : Logbook
    gen : int
        The generation just finished, counted from 0.
    n_evals : int
        Evaluations so far.
    elapsed : float
        Seconds so far.
    stagnant : int
        Generations since the archive's objective values last changed, if ``patience`` is set.
    offspring : list
        The newest individuals.
    """

    population: list[Any]
    halloffame: Any = None
    logbook: Any = field(default_factory=tools.Logbook)
    gen: int = -1
    n_evals: int = 0
    elapsed: float = 0.0
    stagnant: int = 0
    offspring: list[Any] = field(default_factory=list)


Callback = Callable[[RunState], Any]


def check_callback(callback: Any) -> None:
    """Refuse a callback that can't be called."""
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of the run's state, got {callback!r}.")


@dataclass(frozen=True)
class Limits:
    """When a run ends. ``generations`` counts the logbook's rows."""

    generations: int | None = None
    max_evals: int | None = None
    max_time: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        for name in ("max_evals", "patience"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        if self.max_time is not None:
            check_positive("max_time", self.max_time)

    def reached(self, state: RunState) -> str | None:
        """Return the name of the limit that ends the run here, if any."""
        for name, limit, value in (
            ("ngen", self.generations, state.gen + 1),
            ("max_evals", self.max_evals, state.n_evals),
            ("max_time", self.max_time, state.elapsed),
            ("stagnation", self.patience, state.stagnant),
        ):
            if limit is not None and value >= limit:
                return name
        return None


class Scheme(Protocol):
    """What differs between loops."""

    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        """Set ``state.offspring``, and return those of them that need evaluating."""

    def survive(self, state: RunState) -> None:
        """Set ``state.population``, now that the offspring are evaluated."""

    def record(self, state: RunState) -> dict[str, Any]:
        """Return this generation's fields for the logbook."""

    def stop_reason(self, state: RunState) -> str | None:
        """Say why no more generations should follow, if so."""


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Let a generation's objects come and go without setting off scans of the whole heap."""
    before, roomy = gc.get_threshold(), 50_000
    is_raised = 0 < before[0] < roomy
    if is_raised:
        gc.set_threshold(roomy, *before[1:])
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(*before)


@_rare_collections()
def evolve(
    scheme: Scheme,
    toolbox: Any,
    state: RunState,
    limits: Limits,
    *,
    callback: Callback | None = None,
    verbose: bool = False,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Advance ``state`` until something stops the run, and name it in ``logbook.stop_reason``."""
    if limits.patience is not None and state.halloffame is None:
        raise ValueError("patience watches the archive: pass halloffame=tools.ParetoFront() too.")
    check_callback(callback)
    reason = checkpoint.resume(scheme, state, limits, callback) if checkpoint else None
    started = time.perf_counter() - state.elapsed
    while not (reason := reason or scheme.stop_reason(state) or limits.reached(state)):
        budget = None if limits.max_evals is None else limits.max_evals - state.n_evals
        pending = scheme.propose(state, budget)
        if budget is not None and len(pending) > budget:
            if state.gen < 0:
                raise ValueError(
                    f"max_evals={limits.max_evals} is below the {len(pending)} evaluations of "
                    "the first generation: raise it, or use a smaller population."
                )
            reason = "max_evals"
            break
        if not state.offspring and state.gen >= 0:
            reason = "exhausted"
            break
        if checkpoint and state.gen < 0:
            checkpoint.check(state)
        _evaluate(toolbox, pending)
        _archive(state, watch=limits.patience is not None)
        scheme.survive(state)
        state.gen += 1
        state.n_evals += len(pending)
        state.elapsed = time.perf_counter() - started
        state.logbook.record(gen=state.gen, nevals=len(pending), **scheme.record(state))
        if verbose:
            print(state.logbook.stream)
        if callback is not None and callback(state):
            reason = "callback"
            break
        if checkpoint:
            checkpoint.save(state)
    state.logbook.stop_reason = reason
    if checkpoint:
        checkpoint.save(state, reason)


def _evaluate(toolbox: Any, individuals: Sequence[Any]) -> None:
    mapper = batch_map if registered(toolbox.map) is map else toolbox.map
    for individual, values in zip(individuals, mapper(toolbox.evaluate, individuals)):
        try:
            individual.fitness.values = tuple(map(float, values))
        except (TypeError, AssertionError) as error:
            raise TypeError(
                f"toolbox.evaluate returned {values!r}, but the fitness needs a tuple of "
                f"{len(individual.fitness.weights)} numbers. A single one is written (value,)."
            ) from error


def _archive(state: RunState, watch: bool) -> None:
    def points() -> set[tuple[float, ...]]:
        return {member.fitness.wvalues for member in state.halloffame} if watch else set()

    if state.halloffame is not None:
        before = points()
        update_archive(state.halloffame, state.offspring)
        state.stagnant = state.stagnant + 1 if watch and points() == before else 0
