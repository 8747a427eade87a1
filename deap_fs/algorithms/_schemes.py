"""DEAP's (μ + λ) and generate-update algorithms, as schemes of the one loop."""

from dataclasses import dataclass
from typing import Any

from deap import algorithms

from deap_fs._checks import check_integer, check_probability
from deap_fs.algorithms._checkpoint import Checkpoint
from deap_fs.algorithms._loop import Callback, Limits, RunState, evolve
from deap_fs.storage import FilePath


@dataclass
class _Logged:
    toolbox: Any
    stats: Any

    def record(self, state: RunState) -> dict[str, Any]:
        return {} if self.stats is None else self.stats.compile(state.population)

    def stop_reason(self, state: RunState) -> str | None:
        return None


@dataclass
class MuPlusLambda(_Logged):
    """Generation 0 evaluates the population; later ones vary it, and select from both."""

    mu: int
    lambda_: int
    cxpb: float
    mutpb: float

    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        if state.gen < 0:
            state.offspring = state.population
        else:
            vary = getattr(self.toolbox, "vary", algorithms.varOr)
            offspring = vary(state.population, self.toolbox, self.lambda_, self.cxpb, self.mutpb)
            state.offspring = offspring if budget is None else _affordable(offspring, budget)
        return [individual for individual in state.offspring if not individual.fitness.valid]

    def survive(self, state: RunState) -> None:
        if state.gen >= 0:
            state.population[:] = self.toolbox.select(state.population + state.offspring, self.mu)


def _affordable(offspring: list[Any], budget: int) -> list[Any]:
    if len(offspring) <= budget:
        return offspring
    costly = [i for i, individual in enumerate(offspring) if not individual.fitness.valid]
    return offspring[: costly[budget]] if len(costly) > budget else offspring


class GenerateUpdate(_Logged):
    """Each generation is a new sample, from which the strategy learns."""

    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        state.offspring = self.toolbox.generate()
        return state.offspring

    def survive(self, state: RunState) -> None:
        self.toolbox.update(state.offspring)
        state.population = state.offspring

    def stop_reason(self, state: RunState) -> str | None:
        update = getattr(self.toolbox.update, "func", self.toolbox.update)
        return getattr(getattr(update, "__self__", None), "stop_reason", None)


def eaMuPlusLambda(
    population: list[Any],
    toolbox: Any,
    mu: int,
    lambda_: int,
    cxpb: float,
    mutpb: float,
    ngen: int | None,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = __debug__,
    *,
    max_evals: int | None = None,
    callback: Callback | None = None,
    checkpoint: FilePath | None = None,
    max_time: float | None = None,
    patience: int | None = None,
) -> tuple[list[Any], Any]:
    """Run DEAP's (μ + λ) algorithm, with more ways to stop it.

    With a stock toolbox and the same global seed, the population, archive and logbook are exactly
    DEAP's. The toolbox needs ``evaluate``, ``mate``, ``mutate`` and ``select``. If it has
    ``vary``, that makes the offspring in place of ``varOr``, from the same arguments.

    Parameters
    ----------
    population, toolbox, mu, lambda_, cxpb, mutpb, ngen, stats, halloffame, verbose
        As in DEAP. ``ngen`` may be None if something else ends the run.
    max_evals : int, optional
        Never exceeded: the last generation is cut to fit.
    callback : callable, optional
        Called with a `RunState` after each generation. A true result stops the run.
    checkpoint : str or path, optional
        A file that keeps the run's state. If it exists, the same call continues from it, to
        exactly the result of an unbroken run. A larger ``ngen`` or ``max_time`` extends the run.
    max_time : float, optional
        Seconds after which no new generation starts.
    patience : int, optional
        Stop after this many generations in which the archive's objective values did not change.

    Returns
    -------
    population : list
        The caller's list, updated in place.
    logbook : Logbook
        Its ``stop_reason`` is "ngen", "max_evals", "max_time", "stagnation" or "callback".
    """
    scheme = MuPlusLambda(
        toolbox,
        stats,
        check_integer("mu", mu),
        check_integer("lambda_", lambda_),
        check_probability("cxpb", cxpb),
        check_probability("mutpb", mutpb),
    )
    if not hasattr(toolbox, "vary") and cxpb + mutpb > 1:
        raise ValueError(
            f"cxpb + mutpb is {cxpb + mutpb:g}, but varOr applies only one of the two: lower "
            "them, or register deap_fs.operators.varTournament as toolbox.vary."
        )
    if ngen is None and cxpb == mutpb == 0 and not hasattr(toolbox, "vary"):
        raise ValueError("With cxpb and mutpb at 0 nothing new is evaluated: set ngen.")
    generations = None if ngen is None else check_integer("ngen", ngen, minimum=0) + 1
    limits = Limits(generations, max_evals, max_time, patience)
    return _run(scheme, RunState(population, halloffame), limits, callback, checkpoint, verbose)


def eaGenerateUpdate(
    toolbox: Any,
    ngen: int | None,
    halloffame: Any = None,
    stats: Any = None,
    verbose: bool = __debug__,
    *,
    max_evals: int | None = None,
    callback: Callback | None = None,
    checkpoint: FilePath | None = None,
    max_time: float | None = None,
    patience: int | None = None,
) -> tuple[list[Any], Any]:
    """Run DEAP's generate-update algorithm, with more ways to stop it.

    With a stock toolbox and the same global seeds, the population, archive and logbook are
    exactly DEAP's. The toolbox needs ``generate``, ``evaluate`` and ``update``. The run also ends
    when the strategy behind ``update`` has a ``stop_reason``.

    Parameters
    ----------
    toolbox, ngen, halloffame, stats, verbose
        As in DEAP. ``ngen`` may be None if something else ends the run.
    max_evals : int, optional
        Never exceeded. A strategy needs whole generations, so one that doesn't fit is not run.
    callback, checkpoint, max_time, patience
        As in `eaMuPlusLambda`.

    Returns
    -------
    population : list
        The last generation.
    logbook : Logbook
        Its ``stop_reason`` names the limit that was reached, or is the strategy's.
    """
    generations = None if ngen is None else check_integer("ngen", ngen, minimum=0)
    limits = Limits(generations, max_evals, max_time, patience)
    return _run(
        GenerateUpdate(toolbox, stats),
        RunState([], halloffame),
        limits,
        callback,
        checkpoint,
        verbose,
    )


def _run(
    scheme: MuPlusLambda | GenerateUpdate,
    state: RunState,
    limits: Limits,
    callback: Callback | None,
    path: FilePath | None,
    verbose: bool,
) -> tuple[list[Any], Any]:
    if limits == Limits() and callback is None:
        raise ValueError("Nothing would end the run: set ngen, max_evals, max_time or a callback.")
    state.logbook.header = ["gen", "nevals", *(scheme.stats.fields if scheme.stats else [])]
    checkpoint = None
    if path is not None:
        kind, settings = f"ea{type(scheme).__name__} checkpoint", _settings(scheme, state, limits)
        checkpoint = Checkpoint.of_toolbox(path, kind, settings, scheme.toolbox)
    evolve(
        scheme,
        scheme.toolbox,
        state,
        limits,
        callback=callback,
        verbose=verbose,
        checkpoint=checkpoint,
    )
    return state.population, state.logbook


def _settings(scheme: _Logged, state: RunState, limits: Limits) -> dict[str, Any]:
    """Return what a resumed run must share with the stored one, besides its toolbox."""
    stats, archive = scheme.stats, state.halloffame
    chapters = stats if isinstance(stats, dict) else {"": stats}
    return {name: value for name, value in vars(scheme).items() if name != "toolbox"} | {
        "stats": {name: getattr(each, "fields", None) for name, each in chapters.items()},
        "halloffame": [type(archive), getattr(archive, "maxsize", None)],
        "max_evals": limits.max_evals,
        "patience": limits.patience,
    }
