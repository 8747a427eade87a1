"""The generational loop that every algorithm and search runs on."""

import math
import time
from typing import Any

from deap_fs._fitness import tie_keys
from deap_fs._runtime.pauses import Watch
from deap_fs.algorithms._archive import update_archive
from deap_fs.algorithms._batch import caching_objective, evaluate
from deap_fs.algorithms._checkpoint import Checkpoint
from deap_fs.algorithms._run import Callback, RunState, Scheme, StopRules, check_callback

# Seconds between checkpoints inside a generation. A shorter generation is stored only at its end.
_SECONDS_AT_RISK = 1.0
# Extra seconds for a run that has not evaluated any subset when max_time is reached.
_OVERTIME = 1.0


def evolve(
    scheme: Scheme,
    state: RunState,
    rules: StopRules,
    *,
    callback: Callback | None = None,
    verbose: bool = False,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Advance ``state`` until something stops the run, and name it in ``logbook.stop_reason``."""
    if rules.patience is not None and state.halloffame is None:
        raise ValueError("patience watches the archive: pass halloffame=tools.ParetoFront() too.")
    check_callback(callback)
    reason = checkpoint.resume(scheme, state, rules, callback) if checkpoint else None
    started = time.perf_counter() - state.elapsed

    def finish_generation(n_evaluated: int) -> None:
        _archive(state, watch=rules.patience is not None)
        scheme.survive(state)
        state.gen += 1
        state.n_evals += n_evaluated
        state.elapsed = time.perf_counter() - started
        state.logbook.record(gen=state.gen, nevals=n_evaluated, **scheme.record(state))
        if verbose:
            print(state.logbook.stream)

    while True:
        pending = checkpoint.pending(state) if checkpoint else []
        # The first generation and a resumed one always start. max_time can still cut them short.
        has_begun = bool(pending) or state.gen < 0
        if reason := reason or scheme.stop_reason(state) or rules.reached(state, not has_begun):
            break
        budget = None if rules.max_evals is None else rules.max_evals - state.n_evals
        pending = pending or scheme.propose(state, budget)
        if budget is not None and len(pending) > budget:
            if state.gen < 0:
                raise ValueError(
                    f"max_evals={rules.max_evals} is below the {len(pending)} evaluations of "
                    "the first generation: raise it, or use a smaller population."
                )
            reason = "max_evals"
            break
        if not state.offspring and state.gen >= 0:
            reason = "exhausted"
            break
        if checkpoint:
            checkpoint.before_evaluation(state, pending)
        is_watched = scheme.can_be_cut and (checkpoint or rules.max_time)
        if not is_watched or (problem := caching_objective(scheme.toolbox)) is None:
            evaluate(scheme.toolbox, pending)
        elif not _Evaluation(problem, state, pending, checkpoint, started).run(scheme, rules):
            # The checkpoint holds the whole generation, so it is not written again.
            if known := list(filter(problem.known, pending)):
                evaluate(scheme.toolbox, known)
                state.offspring = [each for each in state.offspring if each.fitness.valid]
                finish_generation(len(known))
            state.logbook.stop_reason = "max_time"
            return
        if checkpoint:
            checkpoint.after_evaluation(pending)
        finish_generation(len(pending))
        if callback is not None and callback(state):
            reason = "callback"
            break
        if checkpoint:
            checkpoint.save(state)
    state.logbook.stop_reason = reason
    if checkpoint:
        checkpoint.save(state, reason)


class _Evaluation:
    """Evaluates a generation with a problem, whose cache allows stopping and saving midway."""

    def __init__(
        self,
        problem: Any,
        state: RunState,
        pending: list[Any],
        checkpoint: Checkpoint | None,
        started: float,
    ) -> None:
        self.problem, self.state, self.pending = problem, state, pending
        self.checkpoint, self.started = checkpoint, started
        self.deadline = math.inf
        self.lateness: float | None = None
        self.n_computed, self.saved_at = problem.n_computed, time.perf_counter()

    def run(self, scheme: Scheme, rules: StopRules) -> bool:
        """Evaluate the pending individuals, and say whether the time sufficed for all."""
        self.deadline = self.started + (rules.max_time or math.inf)
        left = self.deadline - time.perf_counter()
        try:
            with Watch(left, self._overtime, self._save_if_due) as watch:
                evaluate(scheme.toolbox, self.pending)
        except KeyboardInterrupt:
            self._save("interrupted")
            raise
        if watch.has_stopped:
            self._save("max_time")
        return not watch.has_stopped

    def _overtime(self) -> float:
        # Overtime starts when the deadline is first noticed, as compiling may run far past it.
        if self.lateness is None and (now := time.perf_counter()) >= self.deadline:
            self.lateness = now - self.deadline
        return 0.0 if self._has_result() else (self.lateness or 0.0) + _OVERTIME

    def _has_result(self) -> bool:
        known = filter(None, map(self.problem.known, self.pending))
        return self.state.gen >= 0 or any(math.isfinite(values[0]) for values in known)

    def _save_if_due(self) -> None:
        # Save only just after a new result, because other pauses may lie inside a subset's fit.
        before, self.n_computed = self.n_computed, self.problem.n_computed
        if self.n_computed > before and time.perf_counter() - self.saved_at >= _SECONDS_AT_RISK:
            self._save()

    def _save(self, reason: str | None = None) -> None:
        if self.checkpoint and self._has_result():
            self.saved_at = time.perf_counter()
            self.state.elapsed = self.saved_at - self.started
            self.checkpoint.save_unfinished(self.state, self.pending, self.problem, reason)


def _archive(state: RunState, watch: bool) -> None:
    if state.halloffame is None:
        return
    before = [member.fitness for member in state.halloffame] if watch else []
    update_archive(state.halloffame, state.offspring)
    if watch:
        keys = tie_keys([*before, *(member.fitness for member in state.halloffame)])
        is_unchanged = set(keys[: len(before)]) == set(keys[len(before) :])
        state.stagnant = state.stagnant + 1 if is_unchanged else 0
