"""Compile the kernels before anyone waits for them: ``python -m deap_fs.warm_up``.

Each kernel is compiled for the kind of job that calls it, so this runs a tiny job of each kind.
"""

from importlib.util import find_spec

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import deap_fs
from deap_fs import indicators


def warm_up() -> None:
    """Run the selector, the searches, the fast engines, the indicators and ACS2 on small inputs."""
    X = np.random.default_rng(0).normal(size=(300, 6))
    amounts = X[:, 0] * X[:, 1] + X[:, 2]
    two, three = (amounts > 0).astype(int), np.digitize(amounts, [-0.5, 0.5])
    for y in amounts, two, three:
        deap_fs.ParetoFeatureSelector(random_state=0, progress=False).fit(X, y)
        deap_fs.SparseNSGA2(deap_fs.FeatureSelectionProblem(X, y), 4, 8, seed=0).run(progress=False)
    deap_fs.relieff(X, two)
    deap_fs.FeatureSelectionProblem(X, two, objectives=["soft_error", "size"])([1] * X.shape[1])

    by_distance = KNeighborsClassifier(weights="distance")
    with_probabilities = LogisticRegression(), LinearDiscriminantAnalysis(), GaussianNB()
    for model in *with_probabilities, deap_fs.KNNClassifier(), by_distance:
        for y, scoring in (two, "roc_auc"), (two, "neg_log_loss"), (three, "roc_auc_ovr"):
            _score(X, y, model, scoring)
    for model in *with_probabilities, by_distance, LinearSVC(), RidgeClassifier():
        for y in two, three:
            _score(X, y, model, "accuracy")
    wide = np.random.default_rng(0).normal(size=(300, 600))
    for model in Ridge(), deap_fs.KNNRegressor():
        _score(wide, amounts, model, "r2")

    front, reference = X[:5, :2], X[5:10, :2]
    for indicator in indicators.gd, indicators.gd_plus, indicators.igd, indicators.igd_plus:
        indicator(front, reference)
    indicators.spacing(front)
    if find_spec("gymnasium"):
        from deap_fs.alcs import ACS2, BooleanMultiplexer

        for generalises in False, True:
            ACS2(do_ga=generalises, seed=0).explore(BooleanMultiplexer(11), 1000)


def _score(X: np.ndarray, y: np.ndarray, model: object, scoring: str) -> None:
    problem = deap_fs.FeatureSelectionProblem(X, y, model, scoring=scoring)
    problem.fold_errors(list(np.random.default_rng(0).random((8, X.shape[1])) < 0.8))


if __name__ == "__main__":
    warm_up()
