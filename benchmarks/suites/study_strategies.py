"""What an evaluation costs in a study if the method is a strategy, beside NSGA2."""

import time
from typing import Any

import numpy as np
from deap import base

import deap_fs
from benchmarks.harness import SMALL, Options, duration, table

_SETS = (*SMALL, "colon", "Yale", "TOX-171")
_POP_SIZE = 60


class Swarm:
    """The swarm of the manual."""

    def __init__(self, problem: Any, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.x = self.rng.random((_POP_SIZE, problem.n_features))
        self.v, self.bests = np.zeros_like(self.x), []

    def generate(self, ind_init: Any) -> list[Any]:
        return [ind_init(row) for row in self.x]

    def update(self, swarm: list[Any]) -> None:
        pairs = zip(self.bests or swarm, swarm)
        self.bests = [old if old.fitness.dominates(new.fitness) else new for old, new in pairs]
        leaders = deap_fs.selBinaryTournament(self.bests, len(swarm), rng=self.rng)
        self.v *= 0.73
        for guides in self.bests, leaders:
            self.v += 1.5 * self.rng.random(self.x.shape) * (np.array(guides) - self.x)
        self.x = np.clip(self.x + self.v, 0, 1)


class Genetic:
    """NSGA-II as a strategy.

    The neighbours kernel is quicker on masks that are alike, as NSGA-II's are. Only this strategy
    gives it the same work, and so shows what the form of a strategy itself costs.
    """

    def __init__(self, problem: Any, seed: int) -> None:
        self.toolbox, self.parents = base.Toolbox(), []
        deap_fs.register_nsga2(self.toolbox, problem, seed=seed)

    def generate(self, ind_init: Any) -> list[Any]:
        if not self.parents:
            return self.toolbox.population(_POP_SIZE)
        return self.toolbox.vary(self.parents, self.toolbox, _POP_SIZE, 0.9, 1.0)

    def update(self, offspring: list[Any]) -> None:
        self.parents = self.toolbox.select(self.parents + offspring, _POP_SIZE)


METHODS = {
    "NSGA2": deap_fs.NSGA2,
    "NSGA-II as a strategy": Genetic,
    "UMDA": lambda problem: deap_fs.UMDA(problem.n_features, _POP_SIZE // 4, _POP_SIZE),
    "PBIL": lambda problem: deap_fs.PBIL(problem.n_features, _POP_SIZE // 4, _POP_SIZE),
    "swarm": Swarm,
}


def _cost(method: Any, data: tuple[Any, Any], max_evals: int, seed: int) -> tuple[float, float]:
    """Return the CPU seconds of a run, and the share of its evaluations that were no repeats."""
    seen: dict[str, Any] = {}

    def timed_method(problem: Any, seed: int) -> Any:
        seen.update(problem=problem, started=time.process_time())
        return method(problem, seed) if method in (Swarm, Genetic) else method(problem)

    settings = {"n_runs": 1, "max_evals": max_evals, "seed": seed, "task": "classification"}
    deap_fs.study({"timed": timed_method}, {"data": data}, **settings)
    return time.process_time() - seen["started"], seen["problem"].n_computed / max_evals


def run(options: Options) -> None:
    max_evals, n_runs = (120, 1) if options.quick else (4800, 3)
    title = "CPU time per evaluation, its ratio to NSGA2's, and the share that is computed"
    row = table(title, "Data set", *METHODS)
    for name in options.available(_SETS):
        data = options.load(name)
        _cost(deap_fs.NSGA2, data, _POP_SIZE, 0)  # This loads the kernels.
        runs = [[_cost(m, data, max_evals, s) for m in METHODS.values()] for s in range(n_runs)]
        costs = np.median(runs, axis=0)
        cells = (
            f"{duration(seconds / max_evals)}, {seconds / costs[0, 0]:.2f}x, {share:.0%}"
            for seconds, share in costs
        )
        row(name, *cells)
