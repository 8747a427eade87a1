"""The feature selection problem: objectives, constraints and the cache."""

from deap_fs.problem._budget import Budget
from deap_fs.problem._by_fold import Columns, FoldErrors
from deap_fs.problem._cache import digest, make_room
from deap_fs.problem._constraints import Constraints
from deap_fs.problem._features import Features
from deap_fs.problem._objectives import MEASURES, Objectives
from deap_fs.problem._problem import FeatureSelectionProblem, problem_on
from deap_fs.problem._space import SearchSpace

__all__ = [
    "MEASURES",
    "Budget",
    "Columns",
    "Constraints",
    "FeatureSelectionProblem",
    "Features",
    "FoldErrors",
    "Objectives",
    "SearchSpace",
    "digest",
    "make_room",
    "problem_on",
]
