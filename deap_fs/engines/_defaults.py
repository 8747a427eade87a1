"""The task and the estimator, where the user leaves them open."""

from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs._checks import check_choice
from deap_fs.data import TASKS, Dataset
from deap_fs.engines._outputs import for_outputs
from deap_fs.engines.neighbours import KNNClassifier, KNNRegressor
from deap_fs.preparation import check_estimator, cloning, tabular
from deap_fs.scoring import task_of_scoring


def declared_task(task: str, estimator: Any, scoring: Any, *others: Any) -> str:
    """Return the task that the user, the estimator or the scorers state, or else "auto"."""
    check_choice("task", task, TASKS)
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(
            "scoring must be one scorer: a name such as 'accuracy', or a callable. Several go in "
            "the objectives of a FeatureSelectionProblem."
        )
    if estimator is not None:
        check_estimator(estimator)
        with cloning():
            clone(estimator)
        if is_classifier(estimator) or is_regressor(estimator):
            own = "classification" if is_classifier(estimator) else "regression"
            if task not in ("auto", own):
                raise ValueError(
                    f"task={task!r}, but the estimator is made for {own}: change one of them."
                )
            return own
    if task != "auto":
        return task
    tasks = {task_of_scoring(each) for each in (scoring, *others) if each is not None} - {"auto"}
    if len(tasks) > 1:
        raise ValueError(
            "objectives has scorers for both classification and regression: keep one kind, or "
            "set task."
        )
    return tasks.pop() if tasks else task


def default_estimator(data: Dataset, n_neighbors: int = 3) -> Pipeline:
    """Return nearest neighbours on standardised columns, imputed and encoded if need be."""
    kind, table = KNNClassifier if data.classification else KNNRegressor, data.table
    model = for_outputs(kind(n_neighbors), data)
    if (table.text | table.categorical | table.recoded | table.missing & ~table.constant).any():
        return tabular(model)
    # Centring changes no distance, and would make a sparse matrix dense.
    return make_pipeline(StandardScaler(with_mean=not table.is_sparse), model)
