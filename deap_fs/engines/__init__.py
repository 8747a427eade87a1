"""Ways to cross-validate subsets of columns, behind one contract: `Engine`."""

from deap_fs.engines._base import Engine, FastEngine
from deap_fs.engines._defaults import declared_task, default_estimator
from deap_fs.engines._estimators import cloning, final_model, parts
from deap_fs.engines._families import family_of, is_quick_to_fit
from deap_fs.engines._general import WORTH_THREADS, GeneralEngine
from deap_fs.engines._metrics import batch_scorer, calls_scorer
from deap_fs.engines._outputs import check_outputs
from deap_fs.engines._prepared import engine_for
from deap_fs.engines._scorer import Scorer
from deap_fs.engines._trial import check_columns
from deap_fs.engines._validation import CrossValidation
from deap_fs.engines._weights import weight_keyword
from deap_fs.engines.neighbours import KNNClassifier, KNNRegressor
from deap_fs.engines.preparation import (
    Bins,
    Reading,
    is_columnwise,
    is_tabular,
    respellings,
    sources,
    tabular,
)

__all__ = [
    "WORTH_THREADS",
    "Bins",
    "CrossValidation",
    "Engine",
    "FastEngine",
    "GeneralEngine",
    "KNNClassifier",
    "KNNRegressor",
    "Reading",
    "Scorer",
    "batch_scorer",
    "calls_scorer",
    "check_columns",
    "check_outputs",
    "cloning",
    "declared_task",
    "default_estimator",
    "engine_for",
    "family_of",
    "final_model",
    "is_columnwise",
    "is_quick_to_fit",
    "is_tabular",
    "parts",
    "respellings",
    "sources",
    "tabular",
    "weight_keyword",
]
