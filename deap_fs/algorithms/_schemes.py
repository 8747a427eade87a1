"""DEAP's (μ + λ) and generate-update algorithms, as schemes of the one loop."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

from deap import algorithms

from deap_fs._checks import check_integer, check_probability
from deap_fs.algorithms._checkpoint import Checkpoint
from deap_fs.algorithms._loop import evolve
from deap_fs.algorithms._run import Callback, RunState, Scheme, StopRules
from deap_fs.algorithms._stop_reason import stop_reason_behind
from deap_fs.storage import FilePath, defaults_of


@dataclass
class MuPlusLambda(Scheme):
    """Generation 0 evaluates the population; later ones vary it, and select from both."""

    mu: int
    lambda_: int
    cxpb: float
    mutpb: float
    can_be_cut: ClassVar[bool] = True

    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        if state.gen < 0:
            state.offspring = state.population
        else:
            vary = getattr(self.toolbox, "vary", algorithms.varOr)
            offspring = vary(state.population, self.toolbox, self.lambda_, self.cxpb, self.mutpb)
            state.offspring = offspring if budget is None else _affordable(offspring, budget)
        return [individual for individual in state.offspring if not individual.fitness.valid]

    def survive(self, state: RunState) -> None:
        if state.gen < 0:
            state.population[:] = state.offspring
        else:
            state.population[:] = self.toolbox.select(state.population + state.offspring, self.mu)


def _affordable(offspring: list[Any], budget: int) -> list[Any]:
    """Return the longest prefix of the offspring that needs at most ``budget`` evaluations."""
    if len(offspring) <= budget:
        return offspring
    costly = [i for i, individual in enumerate(offspring) if not individual.fitness.valid]
    return offspring[: costly[budget]] if len(costly) > budget else offspring


class GenerateUpdate(Scheme):
    """Each generation is a new sample, from which the strategy learns."""

    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        state.offspring = self.toolbox.generate()
        return state.offspring

    def survive(self, state: RunState) -> None:
        self.toolbox.update(state.offspring)
        state.population = state.offspring

    def stop_reason(self, state: RunState) -> str | None:
        return stop_reason_behind(self.toolbox.update)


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
        Seconds after which no new generation starts. If ``evaluate`` is a
        `FeatureSelectionProblem`, the current one also ends, with the individuals evaluated so
        far. If that is generation 0, the population keeps only those; if there are none, it
        stays as it is, and the logbook is empty.
    patience : int, optional
        Stop after this many generations in which the archive's objective values did not change.

    Returns
    -------
    population : list
        The caller's list, updated in place.
    logbook : Logbook
        Its ``stop_reason`` is "ngen", "max_evals", "max_time", "stagnation" or "callback".

    Examples
    --------
    >>> from deap import base
    >>> from sklearn.datasets import load_wine
    >>> import deap_fs
    >>> problem = deap_fs.FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> toolbox = base.Toolbox()
    >>> deap_fs.register_nsga2(toolbox, problem, seed=0)
    >>> population, logbook = eaMuPlusLambda(
    ...     toolbox.population(20), toolbox, 20, 20, 0.9, 1.0, None, verbose=False, max_evals=50
    ... )
    >>> logbook.select("nevals"), logbook.stop_reason
    ([20, 20, 10], 'max_evals')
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
    rules = StopRules(generations, max_evals, max_time, patience)
    return _run(scheme, RunState(population, halloffame), rules, callback, checkpoint, verbose)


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
    when the strategy behind ``update`` has a ``stop_reason``, even inside a decorator or a lambda.

    Parameters
    ----------
    toolbox, ngen, halloffame, stats, verbose
        As in DEAP. ``ngen`` may be None if something else ends the run.
    max_evals : int, optional
        Never exceeded. A strategy needs whole generations, so one that doesn't fit is not run.
    callback, checkpoint, max_time, patience
        As in `eaMuPlusLambda`, except that a generation is never cut short.

    Returns
    -------
    population : list
        The last generation.
    logbook : Logbook
        Its ``stop_reason`` names the rule that ended the run, or is the strategy's.

    Examples
    --------
    >>> from deap import base, benchmarks
    >>> from deap_fs import EMNA, Vector
    >>> strategy, toolbox = EMNA([1.0, 1.0], 1.0, mu=5, lambda_=20, seed=0), base.Toolbox()
    >>> toolbox.register("generate", strategy.generate, Vector)
    >>> toolbox.register("update", strategy.update)
    >>> toolbox.register("evaluate", benchmarks.sphere)
    >>> population, logbook = eaGenerateUpdate(toolbox, None, verbose=False, max_evals=50)
    >>> logbook.select("nevals"), logbook.stop_reason
    ([20, 20], 'max_evals')
    """
    generations = None if ngen is None else check_integer("ngen", ngen, minimum=0)
    rules = StopRules(generations, max_evals, max_time, patience)
    scheme = GenerateUpdate(toolbox, stats)
    return _run(scheme, RunState([], halloffame), rules, callback, checkpoint, verbose)


def _run(
    scheme: Scheme,
    state: RunState,
    rules: StopRules,
    callback: Callback | None,
    path: FilePath | None,
    verbose: bool,
) -> tuple[list[Any], Any]:
    if rules == StopRules() and callback is None:
        raise ValueError("Nothing would end the run: set ngen, max_evals, max_time or a callback.")
    state.logbook.header = ["gen", "nevals", *(scheme.stats.fields if scheme.stats else [])]
    with nullcontext() if path is None else _checkpoint(path, scheme, state, rules) as checkpoint:
        evolve(scheme, state, rules, callback=callback, verbose=verbose, checkpoint=checkpoint)
    return state.population, state.logbook


def statistics_settings(stats: Any) -> dict[str, Any]:
    """Return what a checkpoint compares of a ``Statistics`` or a ``MultiStatistics``: its names."""
    chapters = stats if isinstance(stats, dict) else {"": stats}
    return {name: getattr(each, "fields", None) for name, each in chapters.items()}


def _checkpoint(path: FilePath, scheme: Scheme, state: RunState, rules: StopRules) -> Checkpoint:
    archive = state.halloffame
    settings = vars(scheme) | {
        "stats": statistics_settings(scheme.stats),
        "halloffame": [type(archive), getattr(archive, "maxsize", None)],
        "max_evals": rules.max_evals,
        "patience": rules.patience,
    }
    defaults = defaults_of(type(scheme)) | defaults_of(StopRules)
    return Checkpoint(path, f"ea{type(scheme).__name__} checkpoint", settings, defaults)
