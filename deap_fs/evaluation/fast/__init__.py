"""Fast paths: models whose cross-validation is computed without fitting them."""

from deap_fs.evaluation.estimators import scaler_and_model
from deap_fs.evaluation.fast.metrics import prediction_scorer
from deap_fs.evaluation.fast.neighbours import NeighboursPath
from deap_fs.evaluation.task import Path, Task

PATHS = (NeighboursPath,)


def fast_path_for(task: Task, n_jobs: int | None) -> Path | None:
    """Return a path that gives the estimator's own scores, if there is one."""
    table = task.table
    if table.text.any() or (table.missing & ~table.constant).any():
        return None
    scaler, model = scaler_and_model(task.estimator)
    for path in PATHS:
        if path.supports(task, scaler, model) and (score := prediction_scorer(task)):
            return path(task, scaler, model, score, n_jobs)
    return None
