"""NSGA-II on ZDT1, with five quality indicators in the logbook and a picture of the front."""

import random
from array import array

import numpy as np
from deap import base, benchmarks, creator, tools
from matplotlib import pyplot

import deap_fs
from deap_fs import indicators, plots
from deap_fs.operators import varTournament

N_VARIABLES = 30
POP_SIZE = 60
MAX_EVALS = POP_SIZE * 151  # the first population, and 150 generations
REF_POINT = (1.2, 1.2)
TRUE_FRONT = np.array([(x, 1 - np.sqrt(x)) for x in np.linspace(0, 1, 100)])

creator.create("TwoCosts", base.Fitness, weights=(-1.0, -1.0))
creator.create("Point", array, typecode="d", fitness=creator.TwoCosts)

unit_box = {"low": 0.0, "up": 1.0}
toolbox = base.Toolbox()
toolbox.register("individual", tools.initRepeat, creator.Point, random.random, N_VARIABLES)
toolbox.register("evaluate", benchmarks.zdt1)
toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=15, **unit_box)
toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, indpb=1 / N_VARIABLES, **unit_box)
toolbox.register("vary", varTournament)  # with this, the (mu + lambda) loop is NSGA-II
toolbox.register("select", deap_fs.selNSGA2)


def solve(seed, max_evals=MAX_EVALS, stats=None):
    """Return the last population and the logbook."""
    random.seed(seed)
    return deap_fs.eaMuPlusLambda(
        [toolbox.individual() for _ in range(POP_SIZE)],
        toolbox,
        mu=POP_SIZE,
        lambda_=POP_SIZE,
        cxpb=0.9,
        mutpb=1.0,
        ngen=None,
        stats=stats,
        verbose=False,
        max_evals=max_evals,
    )


def main():
    population, logbook = solve(seed=0, stats=indicators.statistics(TRUE_FRONT, REF_POINT))

    excerpt = tools.Logbook()
    excerpt.header = logbook.header
    excerpt.extend(logbook[::25])
    print(excerpt)

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    plots.fronts({"NSGA-II": population}, reference=TRUE_FRONT, ax=left)
    plots.indicator_history(logbook, "igd_plus", log=True, ax=right)
    figure.savefig("nsga2_zdt1.png")


if __name__ == "__main__":
    main()
