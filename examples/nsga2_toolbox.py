"""Select features with a DEAP toolbox: fill it, replace an operator, and log the run."""

import random

from deap import base, tools
from sklearn.datasets import load_wine

import deap_fs


def main():
    random.seed(0)
    data = load_wine()
    problem = deap_fs.FeatureSelectionProblem(data.data, data.target)

    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem)
    toolbox.register("mate", tools.cxTwoPoint)

    stats = tools.Statistics(lambda mask: mask.fitness.values[0])
    stats.register("search_error", lambda errors: round(min(errors), 4))
    front = tools.ParetoFront()
    deap_fs.eaMuPlusLambda(
        toolbox.population(n=40),
        toolbox,
        mu=40,
        lambda_=40,
        cxpb=0.9,
        mutpb=1.0,
        ngen=15,
        stats=stats,
        halloffame=front,
    )

    for mask in reversed(front):
        names = ", ".join(data.feature_names[i] for i in mask.indices)
        print(f"search error {mask.fitness.values[0]:.4f} with {names}")
    volume = deap_fs.indicators.hypervolume(front, ref_point=(1.0, problem.n_features + 1))
    print(f"hypervolume {volume:.3f}")


if __name__ == "__main__":
    main()
