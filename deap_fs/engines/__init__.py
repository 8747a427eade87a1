"""Ways to cross-validate subsets of columns, behind one contract."""

from deap_fs.engines._choice import fast_path_for
from deap_fs.engines._estimators import (
    default_estimator,
    looks_like_classes,
    may_accept_nan,
    scaler_and_model,
)
from deap_fs.engines._general import GeneralPath
from deap_fs.engines._task import Path, Task, encode_target, is_classification

__all__ = [
    "GeneralPath",
    "Path",
    "Task",
    "default_estimator",
    "encode_target",
    "fast_path_for",
    "is_classification",
    "looks_like_classes",
    "may_accept_nan",
    "scaler_and_model",
]
