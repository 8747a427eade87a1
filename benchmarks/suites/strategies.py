"""EMNA against a plain textbook class, and `minimize` and AMaLGaM against two CMA-ES libraries."""

from functools import partial
from operator import attrgetter

import cma
import numpy as np
from deap import algorithms, base, benchmarks, creator, tools
from deap.cma import Strategy
from scipy.stats import ortho_group

import deap_fs
from benchmarks.harness import duration, table, timed

DIM, START, TARGET = 10, 5.0, 1e-8

creator.create("SphereFitness", base.Fitness, weights=(-1.0,))
creator.create("ArrayPoint", np.ndarray, fitness=creator.SphereFitness)
creator.create("ListPoint", list, fitness=creator.SphereFitness)


class TextbookEMNA:
    """Isotropic EMNA, as one would write it from the formulas."""

    def __init__(self, centroid, sigma, mu, lambda_, seed):
        self.mean, self.sigma, self.mu, self.lambda_ = np.array(centroid), sigma, mu, lambda_
        np.random.seed(seed)

    def generate(self, ind_init):
        rows = self.mean + self.sigma * np.random.randn(self.lambda_, len(self.mean))
        return [ind_init(row) for row in rows]

    def update(self, population):
        best = np.array(sorted(population, key=attrgetter("fitness"), reverse=True)[: self.mu])
        self.mean = best.mean(axis=0)
        self.sigma = np.sqrt(((best - self.mean) ** 2).mean())


def sphere(points):
    return np.einsum("ij,ij->i", points, points)


ELLIPSOID_AXES = ortho_group.rvs(DIM, random_state=0) * np.logspace(0, 3, DIM)


def ellipsoid(points):
    return sphere(points @ ELLIPSOID_AXES)


def rosenbrock(points):
    head, tail = points[:, :-1], points[:, 1:]
    return 100 * sphere(tail - head**2) + sphere(1 - head)


def rastrigin(points):
    return sphere(points) + 10 * (1 - np.cos(2 * np.pi * points)).sum(axis=1)


def make_toolbox(strategy, individual, evaluate):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("generate", strategy.generate, individual)
    toolbox.register("update", strategy.update)
    return toolbox


def classic_run(kind, loop, individual, evaluate, ngen):
    toolbox = make_toolbox(kind([START] * 30, 5.0, 250, 1000, seed=0), individual, evaluate)
    best = tools.HallOfFame(1, similar=np.array_equal)
    stats = tools.Statistics(lambda each: each.fitness.values)
    for name, function in (("avg", np.mean), ("std", np.std), ("min", np.min), ("max", np.max)):
        stats.register(name, function)
    loop(toolbox, ngen, halloffame=best, stats=stats, verbose=False)
    return best[0].fitness.values[0]


def classic(options):
    row = table(
        "The classic sphere run: D = 30, λ = 1,000, μ = 250",
        *("Individual", "Objective", "Textbook, DEAP's loop", "deap_fs", "Share", "Ratio", "Best"),
    )
    ngen, repeats = (3, 1) if options.quick else (150, 3)

    def fastest(*setup):
        return min(timed(partial(classic_run, *setup, ngen)) for _ in range(repeats))

    arrays, lists = (
        fastest(TextbookEMNA, algorithms.eaGenerateUpdate, individual, benchmarks.sphere)[0]
        for individual in (creator.ArrayPoint, creator.ListPoint)
    )
    for name, individual, objective, evaluate, baseline in (
        ("creator ndarray", creator.ArrayPoint, "scalar", benchmarks.sphere, arrays),
        ("creator list", creator.ListPoint, "scalar", benchmarks.sphere, lists),
        ("Vector", deap_fs.Vector, "scalar", benchmarks.sphere, arrays),
        ("Vector", deap_fs.Vector, "vectorised", deap_fs.vectorized(sphere), arrays),
    ):
        ours, best = fastest(deap_fs.EMNA, deap_fs.eaGenerateUpdate, individual, evaluate)
        ratio = options.ratio(f"EMNA, {name}, {objective}", ours, {"textbook EMNA": baseline})
        times = duration(baseline), duration(ours)
        row(name, objective, *times, f"{ours / baseline:.2f}", ratio, f"{best:.0e}")


# Each solver returns whether it reached the target, and its evaluations. All get a whole
# generation's values from one call, and all restart with twice the population.


def solve_with(strategy, function, budget):
    toolbox = make_toolbox(strategy, deap_fs.Vector, deap_fs.vectorized(function))
    best = tools.HallOfFame(1)
    _, logbook = deap_fs.eaGenerateUpdate(
        toolbox,
        None,
        best,
        verbose=False,
        max_evals=budget,
        callback=lambda state: best[0].fitness.values[0] <= TARGET,
    )
    return logbook.stop_reason == "callback", sum(logbook.select("nevals"))


def solve_amalgam(function, seed, budget):
    return solve_with(deap_fs.AMaLGaM([START] * DIM, 1.0, seed=seed), function, budget)


def solve_minimize(function, seed, budget):
    objective = deap_fs.vectorized(function)
    result = deap_fs.minimize(
        objective, [START] * DIM, 1.0, max_evals=budget, target=TARGET, seed=seed, progress=False
    )
    return result.fun <= TARGET, result.nfev


def solve_deap(function, seed, budget):
    np.random.seed(seed)
    strategy, spent = Strategy([START] * DIM, 1.0), 0
    while spent + strategy.lambda_ <= budget:
        population = strategy.generate(creator.ListPoint)
        values = function(np.array(population))
        spent += len(values)
        if values.min() <= TARGET:
            return True, spent
        for individual, value in zip(population, values.tolist()):
            individual.fitness.values = (value,)
        strategy.update(population)
        if np.ptp(values) < 1e-11:  # DEAP leaves the stopping rule to the user
            strategy = Strategy([START] * DIM, 1.0, lambda_=2 * strategy.lambda_)
    return False, spent


def solve_pycma(function, seed, budget):
    def start(**more):
        settings = {"seed": seed + 1 + spent, "verbose": -9, **more}
        return cma.CMAEvolutionStrategy([START] * DIM, 1.0, settings)

    spent = 0
    strategy = start()
    while spent + strategy.popsize <= budget:
        points = strategy.ask()
        values = function(np.array(points))
        spent += len(values)
        if values.min() <= TARGET:
            return True, spent
        strategy.tell(points, values.tolist())
        if strategy.stop():
            strategy = start(popsize=2 * strategy.popsize)
    return False, spent


OURS = {"minimize": solve_minimize, "AMaLGaM": solve_amalgam}
PEERS = {"deap.cma": solve_deap, "pycma": solve_pycma}


def to_target(options):
    seeds, budget = (1, 500) if options.quick else (10, 200_000)
    row = table(
        f"To {TARGET:g} within {budget:,} evaluations: D = {DIM}, centroid 5, σ = 1; medians",
        *("Function", "Solver", "Solved", "Evaluations", "Wall time"),
    )
    for function in (sphere, ellipsoid, rosenbrock, rastrigin):
        seconds = {}
        for name, solve in (OURS | PEERS).items():
            times, outcomes = zip(
                *(timed(partial(solve, function, s, budget)) for s in range(seeds))
            )
            solved, evaluations = zip(*outcomes)
            seconds[name] = float(np.median(times))
            row(
                *(function.__name__, name, f"{sum(solved)}/{seeds}"),
                f"{np.median(evaluations):,.0f}",
                duration(seconds[name]),
            )
        for name in OURS:
            theirs = {peer: seconds[peer] for peer in PEERS}
            options.ratio(f"{name}, {function.__name__}", seconds[name], theirs)


def cures(options):
    seeds, budget = (1, 400) if options.quick else (5, 60_000)
    covariances = ("isotropic", "diagonal", "full")
    row = table(
        f"Runs of {seeds} that solve the sphere: D = {DIM}, centroid 5, σ = 1, λ = 200",
        *("Strategy", *covariances),
    )
    emna = partial(deap_fs.EMNA, [START] * DIM, 1.0, 50, 200)
    for name, make in {
        "EMNA": emna,
        "EMNA, reweighted": partial(emna, reweight=True),
        "EMNA, old mean": partial(emna, variance_about="old_mean"),
        "AMaLGaM": partial(deap_fs.AMaLGaM, [START] * DIM, 1.0, lambda_=200),
    }.items():
        runs = [[make(covariance=kind, seed=seed) for seed in range(seeds)] for kind in covariances]
        row(name, *(sum(solve_with(each, sphere, budget)[0] for each in cell) for cell in runs))


def run(options):
    classic(options)
    cures(options)
    to_target(options)
