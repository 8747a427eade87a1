"""Feature selection by UMDA, PBIL and EMNA: each fills a front of error against size."""

from deap import base, tools
from sklearn.datasets import load_breast_cancer

import deap_fs


def main():
    problem = deap_fs.FeatureSelectionProblem(*load_breast_cancer(return_X_y=True))
    n = problem.n_features
    # All three start with about a sixth of the features. EMNA selects a feature whose coordinate is
    # above 0.5, which is one sigma from its centroid.
    strategies = [
        deap_fs.UMDA(n, mu=15, lambda_=60, start=1 / 6, seed=0),
        deap_fs.PBIL(n, mu=10, lambda_=60, start=1 / 6, seed=0),
        deap_fs.EMNA([0.0] * n, sigma=0.5, mu=15, lambda_=60, seed=0),
    ]
    for strategy in strategies:
        toolbox, front = base.Toolbox(), tools.ParetoFront()
        deap_fs.register_eda(toolbox, problem, strategy)
        deap_fs.eaGenerateUpdate(toolbox, ngen=15, halloffame=front, verbose=False)

        print(type(strategy).__name__)
        for mask in reversed(front):
            print(f"  search error {mask.fitness.values[0]:.3f} with columns {list(mask.indices)}")


if __name__ == "__main__":
    main()
