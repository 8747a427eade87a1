"""Each example beside the same job in DEAP alone, and the knapsack beside pymoo.

Both sides have the same problem, population size and number of evaluations. ``--sets`` takes the
names of the examples, and ``pymoo`` for the second table. The knapsack example was chosen on
instances and seeds below 100.
"""

import itertools
import random
import runpy
from array import array
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from deap import algorithms, base, benchmarks, creator, tools

import deap_fs
from benchmarks import peers
from benchmarks.harness import duration, table, timed
from benchmarks.suites.strategies import TextbookEMNA, make_toolbox
from deap_fs import indicators

FOLDER = Path(__file__).parents[2] / "examples"
FIRST_SEED = 100

# DEAP clones an array.array much faster than a list, so its genetic algorithms get those.
creator.create("StockMaximum", base.Fitness, weights=(1.0,))
creator.create("StockBits", array, typecode="b", fitness=creator.StockMaximum)
creator.create("StockSample", list, fitness=creator.StockMaximum)
creator.create("StockLoad", array, typecode="b", fitness=creator.PeerFitness)
creator.create("StockPoint", array, typecode="d", fitness=creator.PeerFitness)


class TextbookPBIL:
    """PBIL as one would write it from the formulas, with the default rates of ours."""

    def __init__(self, n_bits, lambda_, seed):
        self.chances, self.lambda_ = np.full(n_bits, 0.5), lambda_
        self.rng = np.random.default_rng(seed)

    def generate(self, ind_init):
        rows = self.rng.random((self.lambda_, len(self.chances))) < self.chances
        return list(map(ind_init, rows.tolist()))

    def update(self, population):
        self.chances += 0.3 * (max(population, key=lambda each: each.fitness) - self.chances)
        is_pulled, bits = self.rng.random((2, len(self.chances))) < [[0.1], [0.5]]
        self.chances += 0.05 * is_pulled * (bits - self.chances)


@cache
def load(name):
    return SimpleNamespace(**runpy.run_path(str(FOLDER / f"{name}.py")))


def count_ones(bits):
    return (sum(bits),)


def bit_toolbox(evaluate, n_bits):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / n_bits)
    return toolbox


def stock_nsga2(population, toolbox, n_evals, nd):
    """Run NSGA-II with DEAP's selections, which no loop of DEAP's puts together."""

    def evaluated(individuals):
        for individual in individuals:
            individual.fitness.values = toolbox.evaluate(individual)
        return individuals

    size = len(population)
    population = tools.selNSGA2(evaluated(population), size, nd)
    for _ in range(n_evals // size - 1):
        children = algorithms.varAnd(tools.selTournamentDCD(population, size), toolbox, 0.9, 1.0)
        population = tools.selNSGA2(population + evaluated(children), size, nd)
    return population


def best_sample(strategy, individual, evaluate, n_evals):
    toolbox = make_toolbox(strategy, individual, evaluate)
    best = tools.HallOfFame(1, similar=np.array_equal)
    algorithms.eaGenerateUpdate(toolbox, n_evals // strategy.lambda_, best, verbose=False)
    return best[0]


# Each job returns our solver and DEAP's, which take a seed and a budget, and then the name of a
# measure of quality and its function, which takes a seed and a solver's result.


def onemax(example):
    def stock(seed, n_evals):
        random.seed(seed)
        n_bits, size, best = example.N_BITS, example.POP_SIZE, tools.HallOfFame(1)
        toolbox = bit_toolbox(count_ones, n_bits)
        toolbox.register("select", tools.selTournament, tournsize=3)
        start = [creator.StockBits(random.choices((0, 1), k=n_bits)) for _ in range(size)]
        ngen = n_evals // size - 1
        algorithms.eaMuPlusLambda(start, toolbox, size, size, 0.6, 0.4, ngen, None, best, False)
        return best[0]

    return example.solve, stock, f"ones of {example.N_BITS}", lambda seed, best: sum(best)


def knapsack(example, nd):
    def ours(seed, n_evals):
        sack = example.Knapsack(seed)
        return example.solve(sack, sack.first_loads(seed + 1000), seed, n_evals)

    def stock(seed, n_evals):
        random.seed(seed)
        sack = example.Knapsack(seed)
        weights, values = sack.weights.tolist(), sack.values.tolist()
        capacity, total = int(sack.capacity), sum(values)

        def costs(bits):
            weight = sum(itertools.compress(weights, bits))
            return weight, total - (weight <= capacity) * sum(itertools.compress(values, bits))

        start = list(map(creator.StockLoad, sack.first_loads(seed + 1000).tolist()))
        return stock_nsga2(start, bit_toolbox(costs, len(weights)), n_evals, nd)

    def share(seed, front):
        return example.Knapsack(seed).hypervolume_share(front)

    return ours, stock, "share of the true hypervolume", share


def nsga2(example, nd):
    def stock(seed, n_evals):
        random.seed(seed)
        new = partial(tools.initRepeat, creator.StockPoint, random.random, example.N_VARIABLES)
        # The example's evaluate, mate and mutate are DEAP's own, and no other alias of it is used.
        return stock_nsga2([new() for _ in range(example.POP_SIZE)], example.toolbox, n_evals, nd)

    def distance(seed, front):
        return indicators.igd_plus(front, example.TRUE_FRONT)

    return lambda *run: example.solve(*run)[0], stock, "IGD+, lower is better", distance


def emna(example):
    def stock(seed, n_evals):
        strategy = TextbookEMNA(example.START, example.SIGMA, example.MU, example.LAMBDA, seed)
        return best_sample(strategy, creator.ListPoint, benchmarks.sphere, n_evals)

    def value(seed, best):
        return best.fitness.values[0]

    return lambda *run: example.solve(*run)[0], stock, "lowest value", value


def pbil(example):
    def stock(seed, n_evals):
        strategy = TextbookPBIL(example.N_BITS, example.LAMBDA, seed)
        return best_sample(strategy, creator.StockSample, count_ones, n_evals)

    measure = f"ones of {example.N_BITS}"
    return lambda *run: example.solve(*run)[0], stock, measure, lambda seed, best: sum(best)


def evoknn(example):
    X, y, model, folds = example.WINE.data, example.WINE.target, example.MODEL, example.FOLDS
    every_subset = list(itertools.product((0, 1), repeat=X.shape[1]))[1:]
    costs = deap_fs.batch_map(deap_fs.FeatureSelectionProblem(X, y, model, cv=folds), every_subset)
    best = indicators.hypervolume(list(costs), example.REF_POINT)

    def stock(seed, n_evals):
        return peers.deap_run(X, y, model, folds, n_evals, seed)

    def share(seed, front):
        return indicators.hypervolume(front, example.REF_POINT) / best

    return example.solve, stock, "share of the true hypervolume", share


def race(solvers, seeds, n_evals, warm_up):
    """Return the median time of each solver, and its results. They take turns on each seed."""
    for solver in solvers:
        solver(0, warm_up)
    turns = [[timed(partial(solver, seed, n_evals)) for solver in solvers] for seed in seeds]
    return [
        (np.median([seconds for seconds, _ in runs]), [result for _, result in runs])
        for runs in zip(*turns)
    ]


def against_deap(options, jobs):
    row = table(
        "The examples against DEAP alone: median times, and mean quality",
        *("Example", "Evaluations", "Seeds", "DEAP", "Ours", "Ratio", "Quality", "DEAP", "Ours"),
    )
    for job, *nd in jobs:
        example = load(job.__name__)
        name = f'{job.__name__}, nd="{nd[0]}"' if nd else job.__name__
        ours, stock, measure, quality = job(example, *nd)
        two_generations = 2 * (getattr(example, "POP_SIZE", None) or example.LAMBDA)
        n_evals = two_generations if options.quick else example.MAX_EVALS
        n_seeds = 1 if options.quick else 3 if job is evoknn else 10
        seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
        times, results = zip(*race([stock, ours], seeds, n_evals, two_generations))
        ratio = options.ratio(f"example {name}", times[1], {"DEAP": times[0]})
        means = [f"{np.mean(list(map(quality, seeds, each))):.3g}" for each in results]
        row(name, f"{n_evals:,}", n_seeds, *map(duration, times), ratio, measure, *means)


def pymoo_nsga2(sack, first_loads, seed, n_evals, eliminate_duplicates=True):
    """Run the NSGA-II of pymoo's manual for bit strings, on the example's own objective."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.optimize import minimize

    class Loads(Problem):
        def _evaluate(self, loads, out, *args, **kwargs):
            out["F"] = sack.costs(loads)

    method = NSGA2(
        pop_size=len(first_loads),
        sampling=first_loads,
        crossover=TwoPointCrossover(),
        mutation=BitflipMutation(),
        eliminate_duplicates=eliminate_duplicates,
    )
    problem = Loads(n_var=len(sack.weights), n_obj=2, xl=0, xu=1, vtype=bool)
    return minimize(problem, method, ("n_eval", n_evals), seed=seed).F


def against_pymoo(options):
    example = load("knapsack")
    n_evals, n_seeds = (400, 2) if options.quick else (example.MAX_EVALS, 20)
    seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)

    def ours(*run):
        return np.array([each.fitness.values for each in example.solve(*run)])

    def solver(method, start, seed, n_evals):
        sack = example.Knapsack(seed)
        loads = sack.first_loads(seed + 1000)
        if start == "fair coins":  # pymoo's BinaryRandomSampling
            loads = np.random.default_rng(seed + 1000).random(loads.shape) < 0.5
        return method(sack, loads, seed, n_evals)

    setups = [
        ("the example", ours, "all sizes"),
        ("pymoo", pymoo_nsga2, "fair coins"),
        ("pymoo", pymoo_nsga2, "all sizes"),
        ("pymoo, duplicates kept", partial(pymoo_nsga2, eliminate_duplicates=False), "fair coins"),
        ("the example", ours, "fair coins"),
    ]
    row = table(
        f"{n_seeds} knapsacks of 100 items, at {n_evals:,} evaluations",
        *("Method", "First loads", "Share of the true hypervolume, ± standard error"),
        *("Lightest load", "Time", "The example's time over it"),
    )
    runs = race([partial(solver, *setup[1:]) for setup in setups], seeds, n_evals, 200)
    for (name, _, start), (seconds, fronts) in zip(setups, runs):
        shares = [example.Knapsack(s).hypervolume_share(front) for s, front in zip(seeds, fronts)]
        share = f"{np.mean(shares):.4f} ± {np.std(shares, ddof=1) / n_seeds**0.5:.4f}"
        lightest = f"{np.mean([front[:, 0].min() for front in fronts]):.0f}"
        row(name, start, share, lightest, duration(seconds), f"{runs[0][0] / seconds:.2f}")
    options.ratio("example knapsack", runs[0][0], {"pymoo": runs[1][0]})


def run(options):
    # DEAP's selNSGA2 runs with its default sort, and with the faster one that it offers.
    jobs = [(onemax,), *itertools.product((knapsack, nsga2), ("standard", "log"))]
    jobs += [(emna,), (pbil,), (evoknn,)]
    if jobs := [job for job in jobs if not options.sets or job[0].__name__ in options.sets]:
        against_deap(options, jobs)
    if not options.sets or "pymoo" in options.sets:
        against_pymoo(options)
