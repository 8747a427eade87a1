"""The parts of a run: its state, the rules that stop it, and the scheme that it follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from deap import tools

from deap_fs._checks import check_integer, check_positive
from deap_fs.algorithms._archive import update_archive
from deap_fs.algorithms._batch import evaluate


@dataclass
class RunState:
    """A run so far, as a callback sees it after each generation.

    Attributes
    ----------
    population : list
        The individuals that survived the generation.
    halloffame : HallOfFame, ParetoFront or None
        The archive of the best individuals so far.
    logbook : Logbook
        A row for each generation.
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

    Examples
    --------
    A callback that stops a run after 500 evaluations:

    >>> def enough(state):
    ...     return state.n_evals >= 500
    >>> enough(RunState([], n_evals=520))
    True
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
class StopRules:
    """The rules that end a run. ``generations`` includes generation 0."""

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

    def reached(self, state: RunState, by_time: bool = True) -> str | None:
        """Return the name of the rule that ends the run here, if any."""
        for name, bound, value in (
            ("ngen", self.generations, state.gen + 1),
            ("max_evals", self.max_evals, state.n_evals),
            ("max_time", self.max_time if by_time else None, state.elapsed),
            ("stagnation", self.patience, state.stagnant),
        ):
            if bound is not None and value >= bound:
                return name
        return None


@dataclass
class Scheme(ABC):
    """The steps of a generation that differ between algorithms."""

    toolbox: Any
    stats: Any
    can_be_cut: ClassVar[bool] = False
    """Whether `survive` works when only some of the offspring were evaluated."""

    @abstractmethod
    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        """Set ``state.offspring``, and return those of them that need evaluating."""

    @abstractmethod
    def survive(self, state: RunState) -> None:
        """Set ``state.population``, now that the offspring are evaluated."""

    def record(self, state: RunState) -> dict[str, Any]:
        """Return this generation's fields for the logbook."""
        return {} if self.stats is None else self.stats.compile(state.population)

    def stop_reason(self, state: RunState) -> str | None:
        """Return the reason why no more generations should follow, or None."""
        return None

    def rescore(self, state: RunState) -> None:
        """Evaluate the population and the archive again, because their values are outdated."""
        individuals = [*(state.halloffame or ()), *state.population]
        evaluate(self.toolbox, individuals)
        if state.halloffame is not None:
            state.halloffame.clear()
            update_archive(state.halloffame, individuals)
