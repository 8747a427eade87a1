"""EMNA on the 30-dimensional sphere, with a hall of fame and statistics."""

import numpy as np
from deap import base, tools

import deap_fs


def sphere(points):
    return (points**2).sum(axis=1)


def main():
    strategy = deap_fs.EMNA(centroid=[5.0] * 30, sigma=5.0, mu=250, lambda_=1000, seed=0)

    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, deap_fs.Vector)
    toolbox.register("evaluate", deap_fs.vectorized(sphere))  # or deap.benchmarks.sphere
    toolbox.register("update", strategy.update)

    stats = tools.Statistics(lambda individual: individual.fitness.values)
    for name, function in {"avg": np.mean, "std": np.std, "min": np.min, "max": np.max}.items():
        stats.register(name, function)
    best = tools.HallOfFame(1)

    deap_fs.eaGenerateUpdate(toolbox, ngen=150, halloffame=best, stats=stats, verbose=True)
    print(f"Best value {best[0].fitness.values[0]:.1e}, final sigma {strategy.sigma:.1e}")


if __name__ == "__main__":
    main()
