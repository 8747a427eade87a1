"""What all searches share: the loop, the seed, the logbook, the progress bar and the result."""

import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from deap import base

from deap_fs._checks import check_integer
from deap_fs._fitness import own_values
from deap_fs._individuals import Mask
from deap_fs._randomness import Stream, draw_seed, fixed_seed, seeded_stream, stream
from deap_fs._runtime.progress import progress_bar
from deap_fs._tables import printable
from deap_fs.algorithms import (
    Callback,
    Checkpoint,
    MuPlusLambda,
    RunState,
    StopRules,
    check_callback,
    evaluate,
    evolve,
    statistics_settings,
    update_archive,
)
from deap_fs.data import check_population_size
from deap_fs.operators import selNSGA2
from deap_fs.problem import MEASURES, FeatureSelectionProblem, Objectives, SearchSpace
from deap_fs.search._result import Result, new_front
from deap_fs.search.registration import fair_mask, register_problem
from deap_fs.storage import FilePath, Tracker, defaults_of

# The logbook's fields before and after the objectives.
_COUNTS = "gen", "nevals", "evals"
_KPIS = "distinct_masks", "front_size", "left_out", "gen_time"


class _Default(int):
    """Marks a default, so that a study can tell it from the same number chosen by the user."""


POP_SIZE: int = _Default(60)
MAX_EVALS: int = _Default(20_000)


class Search(ABC):
    """The base of all searches. A subclass only has to `register` its operators.

    A checkpoint compares the attributes of a search, so keep its arguments in them, and keep
    whatever a run changes in the operators.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    pop_size : int, default 60
        The size of the population, and the number of offspring in a generation.
    max_evals : int, default 20000
        The budget. Every offspring counts, though a mask seen before is not computed again.
    seed : int or generator, optional
        Without one, the run follows ``random.seed()``.

    Attributes
    ----------
    pc : float
        The probability of crossover.
    enumerates : bool
        Whether every feasible mask is evaluated in turn, if the budget covers them all.
    outside_budget : str
        Any work beside evaluations, such as "scores every feature", for a `study` to report.
    """

    pc = 1.0
    enumerates = True
    outside_budget = ""
    _left_open: tuple[str, ...] = ()  # the settings that the user has neither passed nor assigned

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        seed: Any = None,
    ) -> None:
        if not isinstance(problem, FeatureSelectionProblem):
            raise TypeError(
                f"problem must be a FeatureSelectionProblem(X, y), got {type(problem).__name__}."
            )
        self.problem = problem
        self.pop_size = check_integer("pop_size", pop_size, minimum=2)
        check_population_size(pop_size, problem.n_features)
        self.max_evals = check_integer("max_evals", max_evals)
        _check_budget(self)
        fixed_seed(seed)  # refuses a bad seed now
        self.seed = seed
        given = {"pop_size": pop_size, "max_evals": max_evals, "seed": seed}
        self._left_open = tuple(
            name for name, value in given.items() if value is None or isinstance(value, _Default)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._left_open:
            self._left_open = tuple(each for each in self._left_open if each != name)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        settings = f"pop_size={self.pop_size}, max_evals={self.max_evals}, seed={self.seed!r}"
        return f"{type(self).__name__}({self.problem!r}, {settings})"

    @abstractmethod
    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        """Register this method's operators, for `eaMuPlusLambda` with ``mutpb=1.0``.

        Parameters
        ----------
        toolbox : deap.base.Toolbox
        rng : generator, optional
            The source of every random draw. Without one, the operators follow ``random.seed()``.
        """

    def run(
        self,
        *,
        callback: Callback | None = None,
        checkpoint: FilePath | None = None,
        progress: bool | None = None,
        max_time: float | None = None,
        patience: int | None = None,
        stats: Any = None,
    ) -> Result:
        """Search until the budget is spent. Ctrl-C returns the result so far.

        If the budget covers every feasible mask, a search that ``enumerates`` evaluates them in
        turn instead, and the front is exact.

        Parameters
        ----------
        callback : callable, optional
            Called with a `RunState` after each generation. A true result stops the run.
        checkpoint : str or path, optional
            A file that keeps the run's state. If it exists, the same call continues from it, to
            exactly the result of an unbroken run; a finished run returns its result.
        progress : bool, optional
            By default a bar shows on a terminal or in a notebook, and nowhere else.
        max_time : float, optional
            Seconds after which the run ends, also in the middle of a generation. It stops within
            two seconds or one fit of the model. If not even one subset was evaluated, the front is
            empty, with a warning.
        patience : int, optional
            Stop after this many generations in which the front did not improve.
        stats : deap.tools.Statistics or MultiStatistics, optional
            Compiled on the population after each generation, and added to the logbook.

        Returns
        -------
        Result
        """
        started = time.perf_counter()
        rules = StopRules(None, self.max_evals, max_time, patience)
        check_callback(callback)
        state = RunState([], new_front())
        state.logbook.header = _log_fields(self.problem.objectives, stats)
        with (
            nullcontext()
            if checkpoint is None
            else self._checkpoint(checkpoint, patience, stats) as file,
            self.problem.running() as is_outermost,
            progress_bar(self.max_evals, "eval", progress) as bar,
        ):

            def after_generation(state: RunState) -> Any:
                if not bar.disable:
                    best = _best_so_far(self.problem.objectives, state.logbook[-1])
                    bar.set_postfix_str(best, refresh=False)
                    bar.update(state.n_evals - bar.n)
                return callback is not None and callback(state)

            scheme = None
            try:
                scheme = self._scheme(file, stats)
                bar.reset(len(scheme.every_mask or ()) or self.max_evals)
                state.elapsed = time.perf_counter() - started
                evolve(scheme, state, rules, callback=after_generation, checkpoint=file)
            except KeyboardInterrupt:
                self._salvage(state, scheme)
            bar.update(state.n_evals - bar.n)
            result = Result.of_run(state, self.problem)
            if file:
                file.amend(result)
            if not len(result.front) and not result.interrupted:
                self.problem.raise_first_failure()
                if result.stop_reason == "max_time" and is_outermost:
                    warnings.warn(
                        "max_time ran out before any subset was evaluated, so the search's "
                        "front is empty: allow more time, or use fewer rows or a quicker model.",
                        stacklevel=2,
                    )
        return result

    def _checkpoint(self, path: FilePath, patience: int | None, stats: Any) -> Checkpoint:
        options = vars(self) | {"seed": fixed_seed(self.seed)}
        options.pop("_left_open", None)
        settings = {"method": type(self), "patience": patience} | options
        if stats is not None:
            settings["statistics"] = statistics_settings(stats)
        defaults = defaults_of(type(self)) | defaults_of(StopRules)
        defaults |= {key: int(each) for key, each in defaults.items() if isinstance(each, _Default)}
        return Checkpoint(path, "search checkpoint", settings, defaults)

    def _scheme(self, checkpoint: Checkpoint | None = None, stats: Any = None) -> "_SearchScheme":
        if (seed := fixed_seed(self.seed)) is None:
            seed = draw_seed(stream(self.seed))
        if checkpoint:
            seed = checkpoint.seed = seed if checkpoint.seed is None else checkpoint.seed
        rng = seeded_stream(seed)
        toolbox = base.Toolbox()
        every_mask = self.problem.space.every_mask(self.max_evals) if self.enumerates else None
        if every_mask is None:
            self.register(toolbox, rng)
        else:
            register_problem(toolbox, self.problem, fair_mask)
            toolbox.register("select", selNSGA2)
        if checkpoint:
            checkpoint.tracker = Tracker(toolbox)
        size, own = self.pop_size, (self.problem.space, self.problem.objectives, every_mask)
        return _SearchScheme(toolbox, stats, size, size, self.pc, 1.0, *own)

    def _salvage(self, state: RunState, scheme: "_SearchScheme | None") -> None:
        """After Ctrl-C, add the offspring that were already evaluated to the front."""
        pending = [mask for mask in state.offspring if not mask.fitness.valid]
        if scheme and (known := list(filter(self.problem.known, pending))):
            evaluate(scheme.toolbox, known)  # The user's wrapper may change the cached values.
            state.n_evals += len(known)
        update_archive(state.halloffame, [mask for mask in state.offspring if mask.fitness.valid])
        state.logbook.stop_reason = "interrupted"


def fill_defaults(search: Search, settings: dict[str, Any]) -> None:
    """Set a search's ``pop_size``, ``max_evals`` or ``seed``, unless the user has chosen it."""
    for name, value in settings.items():
        if name in search._left_open:
            setattr(search, name, value)
    _check_budget(search)


def _check_budget(search: Search) -> None:
    if search.max_evals < search.pop_size:
        raise ValueError(
            f"max_evals={search.max_evals} is below pop_size={search.pop_size}, so not even the "
            "first population could be evaluated: raise max_evals or lower pop_size."
        )


def _log_fields(objectives: Objectives, stats: Any) -> list[str]:
    """Return the logbook's header, or raise an error if two fields would share a name."""
    if stats is not None and not (hasattr(stats, "compile") and hasattr(stats, "fields")):
        raise TypeError(f"stats must be a deap.tools.Statistics or MultiStatistics, got {stats!r}.")
    fields = [*_COUNTS, *_KPIS]
    for argument, own in ("objectives", objectives.fields), ("stats", getattr(stats, "fields", ())):
        if taken := [name for name in own if name in fields]:
            raise ValueError(
                f"{argument} has the name {taken[0]!r}, which a search's logbook already uses: "
                "choose another."
            )
        fields += own
    return [*_COUNTS, *objectives.fields, *_KPIS, *getattr(stats, "fields", ())]


def _best_so_far(objectives: Objectives, row: dict[str, Any]) -> str:
    """Describe the subset that leads the front, for the progress bar."""
    lead = objectives.leading
    measures = [
        f"{kind} {row[field]:g}"
        for position, (kind, field) in enumerate(zip(objectives.kinds, objectives.fields))
        if kind in MEASURES and position != lead
    ]
    best = f"best {objectives.names[lead]} {row[objectives.fields[lead]]:.4g}"
    return printable(f"{best} at {', '.join(measures)}" if measures else best)


@dataclass
class _SearchScheme(MuPlusLambda):
    """A (μ + λ) scheme that makes its own first population, or evaluates ``every_mask`` in turn."""

    space: SearchSpace
    objectives: Objectives
    every_mask: list[Mask] | None
    _started: float = field(default=0.0, init=False)

    def propose(self, state: RunState, budget: int | None) -> list[Any]:
        self._started = time.perf_counter()
        if self.every_mask is not None:
            state.offspring = self.every_mask[state.n_evals : state.n_evals + self.lambda_]
        elif state.gen < 0:
            state.offspring = self.toolbox.population(self.mu)
        else:
            return super().propose(state, budget)
        return state.offspring

    def stop_reason(self, state: RunState) -> str | None:
        listed = self.every_mask is not None and state.n_evals >= len(self.every_mask)
        return "exhausted" if listed else None

    def rescore(self, state: RunState) -> None:
        if self.every_mask is not None:  # the front is exact only if every mask is evaluated anew
            for part in state.population, state.offspring, state.halloffame, state.logbook:
                part.clear()
            state.gen, state.n_evals, state.stagnant = -1, 0, 0
            return
        rng = seeded_stream(0)
        for mask in (*state.halloffame, *state.population):
            self.space.repair(mask, rng)  # a column may no longer be selectable
        super().rescore(state)

    def record(self, state: RunState) -> dict[str, Any]:
        population = state.population
        n_bits = len(population) * len(population[0])
        return {
            "evals": state.n_evals,
            **dict(zip(self.objectives.fields, self._logged_values(state.halloffame))),
            "distinct_masks": len(set(map(Mask.key, population))),
            "front_size": len(state.halloffame),
            "left_out": 1 - sum(map(Mask.sum, population)) / n_bits,
            "gen_time": time.perf_counter() - self._started,
        } | super().record(state)

    def _logged_values(self, front: Any) -> Sequence[float]:
        """Return each objective's lowest value. Size and cost are those of the best subset."""
        if self.objectives.is_default:
            return front[0].fitness.values
        values = own_values(front)
        is_measure = [kind in MEASURES for kind in self.objectives.kinds]
        keys = *values.T[is_measure][::-1], values[:, self.objectives.leading]
        leader = values[np.lexsort(keys)[0]]
        return np.where(is_measure, leader, values.min(axis=0)).tolist()
