"""Feature selection as users of other libraries write it. Each returns rows of (error, size)."""

import random
from typing import Any

import numpy as np
from deap import algorithms, base, creator, tools
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

POP_SIZE = 60
# What moofs has built in.
MOOFS_MODEL = KNeighborsClassifier(3)
MOOFS_FOLDS = KFold(3, shuffle=True, random_state=64)

creator.create("PeerFitness", base.Fitness, weights=(-1.0, -1.0))
creator.create("PeerIndividual", list, fitness=creator.PeerFitness)


def scaled_neighbours(task: str, X: Any) -> Pipeline:
    """Return scikit-learn's counterpart of our default estimator."""
    model = KNeighborsClassifier if task == "classification" else KNeighborsRegressor
    return make_pipeline(StandardScaler(with_mean=not sparse.issparse(X)), model(3))


def cross_validated(X: Any, y: Any, estimator: Any, cv: Any, scoring: Any = None) -> Any:
    """Return the usual objective: cross_val_score on the selected columns."""

    def objective(bits: Any) -> tuple[float, float]:
        mask = np.array(bits, dtype=bool)
        if not mask.any():
            return 1e30, len(mask)
        scores = cross_val_score(estimator, X[:, mask], y, cv=cv, scoring=scoring)
        return 1 - scores.mean(), int(mask.sum())

    return objective


def deap_nsga2(objective: Any, n_bits: int, n_evals: int, seed: int) -> np.ndarray:
    """Run NSGA-II from DEAP's stock parts, on list individuals."""
    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", objective)
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / n_bits)
    toolbox.register("select", tools.selNSGA2)
    start = [creator.PeerIndividual(random.choices((0, 1), k=n_bits)) for _ in range(POP_SIZE)]
    front, ngen = tools.ParetoFront(), n_evals // POP_SIZE - 1
    algorithms.eaMuPlusLambda(
        start, toolbox, POP_SIZE, POP_SIZE, 0.6, 0.4, ngen, halloffame=front, verbose=False
    )
    return np.array([member.fitness.values for member in front])


def deap_run(
    X: Any, y: Any, estimator: Any, cv: Any, n_evals: int, seed: int, scoring: Any = None
) -> np.ndarray:
    """Run raw DEAP with cross_val_score."""
    return deap_nsga2(cross_validated(X, y, estimator, cv, scoring), X.shape[1], n_evals, seed)


def pymoo_run(
    X: Any, y: Any, estimator: Any, cv: Any, n_evals: int, seed: int, scoring: Any = None
) -> np.ndarray:
    """Run pymoo's NSGA-II with cross_val_score."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import ElementwiseProblem
    from pymoo.operators.crossover.pntx import SinglePointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    objective = cross_validated(X, y, estimator, cv, scoring)

    class Selection(ElementwiseProblem):
        def _evaluate(self, x: Any, out: dict, *args: Any, **kwargs: Any) -> None:
            out["F"] = list(objective(x))

    method = NSGA2(
        pop_size=POP_SIZE,
        sampling=BinaryRandomSampling(),
        crossover=SinglePointCrossover(prob=0.9),
        mutation=BitflipMutation(),
        eliminate_duplicates=False,
    )
    problem = Selection(n_var=X.shape[1], n_obj=2, xl=0, xu=1, vtype=bool)
    return minimize(problem, method, ("n_gen", n_evals // POP_SIZE), seed=seed).F


def moofs_run(X: Any, y: Any, n_evals: int, seed: int, method: str = "NSGA2") -> np.ndarray:
    """Run one of moofs' searches."""
    import moofs
    import pandas as pd

    problem = moofs.FeatureSelectionProblem(pd.DataFrame(X), pd.Series(y))
    search = getattr(moofs, method)(problem, pop_size=POP_SIZE, max_evals=n_evals, seed=seed)
    return search.run().F / (100, 1)
