"""`minimize` against pycma with IPOP restarts, on the 24 noiseless BBOB functions.

``--sets 5 10`` runs only those dimensions.
"""

import time

import cma
import ioh
import numpy as np

import deap_fs
from benchmarks.harness import duration, table

DIMENSIONS = (5, 10, 20)
INSTANCES = (4, 5, 6)  # minimize was tuned on instances 1 to 3
EVALS_PER_DIMENSION = 2000
TARGETS = np.logspace(2, -8, 51)  # distances from the optimal value
SIGMA = 2.0
GROUPS = {
    "f1–5": range(1, 6),
    "f6–9": range(6, 10),
    "f10–14": range(10, 15),
    "f15–19": range(15, 20),
    "f20–24": range(20, 25),
}


# Neither solver is given the box, since pycma's handling of bounds would add to its time.
def solve_ours(problem, x0, budget, target, seed):
    deap_fs.minimize(problem, x0, SIGMA, max_evals=budget, target=target, seed=seed, progress=False)


def solve_pycma(problem, x0, budget, target, seed):
    settings = {"maxfevals": budget, "ftarget": target, "seed": seed, "verbose": -9, "verb_log": 0}
    cma.fmin2(problem, x0, SIGMA, settings, restarts=9, incpopsize=2)


SOLVERS = {"minimize": solve_ours, "pycma": solve_pycma}


def trial(solve, function, instance, dim, budget):
    """Return the share of the targets that one run reaches, and its CPU time."""
    problem = ioh.get_problem(function, instance, dim)
    seed = 100 * instance + function
    x0 = np.random.default_rng(seed).uniform(-4, 4, dim)
    start = time.process_time()
    solve(problem, x0, budget, problem.optimum.y + TARGETS[-1], seed)
    seconds = time.process_time() - start
    return np.mean(problem.state.current_best.y <= problem.optimum.y + TARGETS), seconds


def run(options):
    instances, evals = (INSTANCES[:1], 10) if options.quick else (INSTANCES, EVALS_PER_DIMENSION)
    row = table(
        f"Share of 51 BBOB targets reached in {evals:,}·D evaluations, instances {instances}",
        *("D", "Solver", "All", *GROUPS, "CPU time", "Share of pycma's time"),
    )
    for dim in [dim for dim in DIMENSIONS if str(dim) in options.sets] or DIMENSIONS:
        shares = {name: np.zeros(25) for name in SOLVERS}
        seconds = dict.fromkeys(SOLVERS, 0.0)
        for function in range(1, 25):
            for instance in instances:
                for name, solve in SOLVERS.items():
                    share, spent = trial(solve, function, instance, dim, evals * dim)
                    shares[name][function] += share / len(instances)
                    seconds[name] += spent
        for name in SOLVERS:
            means = (shares[name][group].mean() for group in (range(1, 25), *GROUPS.values()))
            times = duration(seconds[name]), f"{seconds[name] / seconds['pycma']:.2f}"
            row(dim, name, *(f"{mean:.3f}" for mean in means), *times)
        options.ratio(f"minimize, BBOB at D = {dim}", seconds.pop("minimize"), seconds)
