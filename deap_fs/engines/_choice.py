"""Fast paths: models whose cross-validation is computed without fitting them."""

import numpy as np
from sklearn.base import clone

from deap_fs._runtime.relay import recorded
from deap_fs.engines._base import FastPath
from deap_fs.engines._bayes import BayesPath
from deap_fs.engines._estimators import scaler_and_model
from deap_fs.engines._metrics import prediction_scorer
from deap_fs.engines._scaling import is_affine
from deap_fs.engines._task import Task
from deap_fs.engines.linear import LinearPath
from deap_fs.engines.neighbours import NeighboursPath

PATHS: tuple[type[FastPath], ...] = (NeighboursPath, LinearPath, BayesPath)


def fast_path_for(task: Task, n_jobs: int | None) -> FastPath | None:
    """Return a path that gives the estimator's own scores, if there is one."""
    table = task.table
    if table.text.any() or (table.missing & ~table.constant).any():
        return None
    scaler, model = scaler_and_model(task.estimator)
    path = next((path for path in PATHS if type(model) in path.models), None)
    if path and _is_valid(task) and is_affine(scaler, task) and path.supports(task, scaler, model):
        score = prediction_scorer(task)
        return path(task, scaler, model, score, n_jobs) if score else None
    return None


def _is_valid(task: Task) -> bool:
    """Fit a toy table, so that scikit-learn judges the parameters, and raises later if it must."""
    y = np.tile(task.classes, 3) if task.classification else np.arange(3.0)
    try:
        with recorded():
            clone(task.estimator).fit(np.arange(len(y), dtype=np.float64)[:, None], y)
    except Exception:
        return False
    return True
