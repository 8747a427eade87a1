"""Ways to cross-validate subsets of columns, behind one contract: `Engine`."""

from deap_fs.engines._base import Engine, FastEngine
from deap_fs.engines._choice import is_quick_to_fit
from deap_fs.engines._defaults import declared_task, default_estimator
from deap_fs.engines._general import WORTH_THREADS, GeneralEngine
from deap_fs.engines._outputs import check_outputs
from deap_fs.engines._prepared import engine_for
from deap_fs.engines._trial import check_columns
from deap_fs.engines.neighbours import KNNClassifier, KNNRegressor
from deap_fs.engines.soft import SoftNeighbours, add_squared_distances, try_columns

__all__ = [
    "WORTH_THREADS",
    "Engine",
    "FastEngine",
    "GeneralEngine",
    "KNNClassifier",
    "KNNRegressor",
    "SoftNeighbours",
    "add_squared_distances",
    "check_columns",
    "check_outputs",
    "declared_task",
    "default_estimator",
    "engine_for",
    "is_quick_to_fit",
    "try_columns",
]
