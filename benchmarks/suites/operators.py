"""Operators and the loop, where evaluation costs nothing."""

import random
from functools import partial
from typing import Any

import numpy as np
from deap import base, creator, tools

import deap_fs
from benchmarks import peers
from benchmarks.harness import Options, duration, median_time, table


def _free_objective(individual: Any) -> tuple[float, float]:
    return random.random(), random.random()


def _our_loop(problem: Any, n_evals: int) -> None:
    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem, seed=0)
    toolbox.register("evaluate", _free_objective)
    size, front = peers.POP_SIZE, tools.ParetoFront()
    start, ngen = toolbox.population(n=size), n_evals // size - 1
    deap_fs.eaMuPlusLambda(start, toolbox, size, size, 0.9, 1.0, ngen, None, front, False)


def _survival(n: int) -> tuple[Any, dict[str, Any]]:
    from pymoo.algorithms.moo.nsga2 import RankAndCrowding
    from pymoo.core.population import Population
    from pymoo.core.problem import Problem

    values = np.random.default_rng(0).random((n, 2))
    individuals = [creator.PeerIndividual() for _ in values]
    for individual, row in zip(individuals, values.tolist()):
        individual.fitness.values = row
    theirs = Problem(n_obj=2), Population.new(F=values)
    return partial(deap_fs.selNSGA2, individuals, n // 2), {
        "DEAP": partial(tools.selNSGA2, individuals, n // 2),
        'DEAP nd="log"': partial(tools.selNSGA2, individuals, n // 2, nd="log"),
        "pymoo": partial(RankAndCrowding().do, *theirs, n_survive=n // 2),
    }


def run(options: Options) -> None:
    row = table("Operators and the loop", "Work", "Ours", "Each peer", "Against the fastest")

    def compare(work: str, ours: Any, rivals: dict[str, Any]) -> None:
        ours()
        seconds, times = median_time(ours), {name: median_time(f) for name, f in rivals.items()}
        each = ", ".join(f"{name} {time / seconds:,.1f}x" for name, time in times.items())
        row(work, duration(seconds), each, options.ratio(work, seconds, times))

    for n in (200,) if options.quick else (200, 2000):
        compare(f"selNSGA2 of {n:,}", *_survival(n))
    n_evals = 240 if options.quick else 3000
    for n_bits in 100, 10_000:
        X = np.random.default_rng(0).normal(size=(12, n_bits))
        problem = deap_fs.FeatureSelectionProblem(X, np.arange(12) % 2)
        theirs = partial(peers.deap_nsga2, _free_objective, n_bits, n_evals, 0)
        compare(f"loop, {n_bits:,} bits", partial(_our_loop, problem, n_evals), {"DEAP": theirs})
        first, second = (random.choices((0, 1), k=n_bits) for _ in range(2))
        for name, arguments in (
            ("mutFlipBit", (first, 1 / n_bits)),
            ("cxUniform", (first, second, 0.5)),
        ):
            ours, theirs = (partial(getattr(home, name), *arguments) for home in (deap_fs, tools))
            compare(f"{name}, list of {n_bits:,}", ours, {"DEAP": theirs})
