"""The family that a model belongs to, which says how its columns are best put in order."""

from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.svm import LinearSVC, LinearSVR

from deap_fs.data import Dataset
from deap_fs.engines._choice import FAST_ENGINES
from deap_fs.engines.linear import MAX_COEFFICIENTS
from deap_fs.preparation import final_model, is_made_of_trees, parts

# Behind these steps, a linear model is not linear in the columns.
_MIXING_STEPS = Nystroem, PolynomialFeatures, RBFSampler, SplineTransformer


def family_of(estimator: Any) -> str:
    """Return "trees", "neighbours", "bayes", "linear" or "other", looking inside wrappers."""
    models = list(parts(final_model(estimator)))
    if any(map(is_made_of_trees, models)):
        return "trees"
    if any(hasattr(model, "n_neighbors") for model in models):
        return "neighbours"
    if any(isinstance(part, _MIXING_STEPS) for part in parts(estimator)):
        return "other"
    if any(isinstance(model, GaussianNB) for model in models):
        return "bayes"
    return "linear" if any(map(_is_linear, models)) else "other"


def is_quick_to_fit(model: type, data: Dataset, size: int) -> bool:
    """Say whether a fast engine stands in for a class of models, on subsets of this size."""
    if model is LogisticRegression and (len(data.classes) - 1) * size > MAX_COEFFICIENTS:
        return False
    return data.is_single_output and any(model in kind.models for kind in FAST_ENGINES)


def _is_linear(model: Any) -> bool:
    return (
        any(".linear_model" in kind.__module__ for kind in type(model).__mro__)
        or isinstance(model, LinearDiscriminantAnalysis | LinearSVC | LinearSVR)
        or getattr(model, "kernel", None) == "linear"
    )
