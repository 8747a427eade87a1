"""Feature scores: how promising each column looks before any search. Higher is better."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import feature_selection

from deap_fs._checks import check_choice, check_integer
from deap_fs._runtime.relay import recorded
from deap_fs.data import Table, per_row
from deap_fs.engines import Task, encode_target, looks_like_classes
from deap_fs.ranking._relief import relief_weights


def relieff(
    X: Any, y: Any, *, n_neighbors: int = 10, classification: bool | None = None
) -> np.ndarray:
    """Score columns by ReliefF, or by RReliefF for a quantity. It sees columns that act jointly.

    A column gains by differing between near rows of different classes, and loses by differing
    between near rows of one class. Beyond 3,000 rows, a fixed sample of them is used.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        Text is scored as codes, and a missing value as its column's mean.
    y : array of labels or numbers
    n_neighbors : int, default 10
    classification : bool, optional
        By default it is judged from ``y``.

    Examples
    --------
    >>> relieff([[0, 0], [0, 1], [1, 0], [1, 1]], ["a", "a", "b", "b"], n_neighbors=1)
    array([ 1., -1.])
    """
    k = check_integer("n_neighbors", n_neighbors)
    return relief_weights(*_checked(X, y, classification), k)


def f_statistic(X: Any, y: Any, *, classification: bool | None = None) -> np.ndarray:
    """Score columns by scikit-learn's F statistic. The arguments are as in `relieff`."""
    return f_scores(*_checked(X, y, classification))


def mutual_information(X: Any, y: Any, *, classification: bool | None = None) -> np.ndarray:
    """Score columns by scikit-learn's mutual information. The arguments are as in `relieff`."""
    return _mutual_information(*_checked(X, y, classification))


def column_scores(task: Task, scores: Any, n_jobs: int | None = None) -> np.ndarray:
    """Return a score per column from a name, a function of (X, y), or the scores themselves."""
    table = task.table
    if isinstance(scores, str):
        methods: dict[str, Callable[..., np.ndarray]] = {
            "relieff": partial(relief_weights, n_jobs=n_jobs),
            "f": f_scores,
            "mutual_info": _mutual_information,
        }
        method = methods[check_choice("scores", scores, methods)]
        return method(table, task.target, task.classification)
    if callable(scores):
        clean = table.is_sparse or not (table.text.any() or table.missing.any())
        X = table.X.copy() if clean else np.vstack(list(table.unit_blocks())).T
        scores = scores(X, task.y.copy())
        scores = scores[0] if isinstance(scores, tuple) else scores  # without the p-values
    if hasattr(scores, "items"):
        scores = table.by_column("scores", scores)
    values = np.array(scores, dtype=np.float64)
    if values.shape != (table.n_columns,):
        raise ValueError(
            f"scores has shape {values.shape}: give one for each of the {table.n_columns} columns."
        )
    return np.where(np.isnan(values), -np.inf, values)


def _checked(X: Any, y: Any, classification: bool | None) -> tuple[Table, np.ndarray, bool]:
    table = Table(X)
    y = per_row("y", y, table.n_rows)
    if classification is None:
        classification = looks_like_classes(y)
    return table, encode_target(y, classification)[1], classification


def f_scores(
    table: Table, target: np.ndarray, classification: bool, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return the F statistic of each column, on some rows or on all."""
    target = target if rows is None else target[rows]
    test = feature_selection.f_classif if classification else feature_selection.f_regression
    with recorded():  # it warns of constant columns, which score 0
        scores = np.concatenate([test(block.T, target)[0] for block in table.unit_blocks(rows)])
    # Rounding can make the variance within classes negative, for a column that splits them fully.
    return np.nan_to_num(np.abs(scores))


def _mutual_information(table: Table, target: np.ndarray, classification: bool) -> np.ndarray:
    estimate = (
        feature_selection.mutual_info_classif
        if classification
        else feature_selection.mutual_info_regression
    )
    return np.concatenate([estimate(b.T, target, random_state=0) for b in table.unit_blocks()])
