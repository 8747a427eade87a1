"""EMNA on the 30-dimensional sphere: it fits a normal distribution to its best samples."""

from deap import base, tools

import deap_fs

START = [5.0] * 30
SIGMA, MU, LAMBDA = 5.0, 250, 1000
MAX_EVALS = 150_000


def sphere(points):
    return (points**2).sum(axis=1)


def solve(seed, max_evals=MAX_EVALS, stats=None):
    """Return the best point and the logbook."""
    strategy = deap_fs.EMNA(START, SIGMA, mu=MU, lambda_=LAMBDA, seed=seed)

    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, deap_fs.Vector)
    toolbox.register("evaluate", deap_fs.vectorized(sphere))  # or deap.benchmarks.sphere
    toolbox.register("update", strategy.update)

    best = tools.HallOfFame(1)
    _, logbook = deap_fs.eaGenerateUpdate(
        toolbox, ngen=None, halloffame=best, stats=stats, verbose=False, max_evals=max_evals
    )
    return best[0], logbook


def main():
    stats = tools.Statistics(lambda point: point.fitness.values[0])
    stats.register("lowest", min)
    stats.register("highest", max)
    best, logbook = solve(seed=0, stats=stats)

    for record in logbook[::15]:
        print("generation {gen:3}: values from {lowest:.1e} to {highest:.1e}".format(**record))
    print(f"Best value {best.fitness.values[0]:.1e}; stopped by {logbook.stop_reason}")


if __name__ == "__main__":
    main()
