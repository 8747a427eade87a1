"""Features for nearest neighbours: NSGA-II trades the error against the number of features."""

import random

from deap import base, tools
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deap_fs

WINE = load_wine()
MODEL = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
POP_SIZE = 60
MAX_EVALS = 1200
REF_POINT = (0.5, len(WINE.feature_names) + 1)


def solve(seed, max_evals=MAX_EVALS):
    """Return the front of search error against size."""
    random.seed(seed)
    # Its error is 1 minus the mean of cross_val_score, but is computed far more quickly.
    problem = deap_fs.FeatureSelectionProblem(WINE.data, WINE.target, MODEL, cv=FOLDS)

    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem)
    toolbox.register("mate", tools.cxTwoPoint)  # any alias can be replaced

    front = tools.ParetoFront()
    deap_fs.eaMuPlusLambda(
        toolbox.population(n=POP_SIZE),
        toolbox,
        mu=POP_SIZE,
        lambda_=POP_SIZE,
        cxpb=0.9,
        mutpb=1.0,
        ngen=None,
        halloffame=front,
        verbose=False,
        max_evals=max_evals,
    )
    return front


def main():
    front = solve(seed=0)
    for mask in reversed(front):
        names = ", ".join(WINE.feature_names[i] for i in mask.indices)
        print(f"search error {mask.fitness.values[0]:.4f} with {names}")
    print(f"hypervolume {deap_fs.indicators.hypervolume(front, REF_POINT):.3f}")
    print("The search chose by these errors, so they flatter. deap_fs.assess gives held-out ones.")


if __name__ == "__main__":
    main()
