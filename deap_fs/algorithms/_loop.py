"""The generational loop that every algorithm and search runs on."""

import time

from deap_fs.algorithms._archive import update_archive
from deap_fs.algorithms._batch import evaluate
from deap_fs.algorithms._checkpoint import Checkpoint
from deap_fs.algorithms._run import Callback, RunState, Scheme, StopRules, check_callback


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
    while not (reason := reason or scheme.stop_reason(state) or rules.reached(state)):
        budget = None if rules.max_evals is None else rules.max_evals - state.n_evals
        pending = scheme.propose(state, budget)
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
        evaluate(scheme.toolbox, pending)
        if checkpoint:
            checkpoint.after_evaluation(pending)
        _archive(state, watch=rules.patience is not None)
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


def _archive(state: RunState, watch: bool) -> None:
    def points() -> set[tuple[float, ...]]:
        return {member.fitness.wvalues for member in state.halloffame} if watch else set()

    if state.halloffame is not None:
        before = points()
        update_archive(state.halloffame, state.offspring)
        state.stagnant = state.stagnant + 1 if watch and points() == before else 0
