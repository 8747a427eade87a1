"""Feature scores: how promising each column looks before any search. Higher is better."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from sklearn import feature_selection

from deap_fs._checks import check_choice, check_integer
from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset
from deap_fs.ranking._raw_columns import proxy_blocks, raw_f_scores
from deap_fs.ranking._relief import relief_weights

# A search, the selector's method and the baseline of an assessment all ask for these.
_F_ON_ALL_ROWS: WeakKeyDictionary[Dataset, np.ndarray] = WeakKeyDictionary()


def relieff(
    X: Any, y: Any, *, n_neighbors: int = 10, classification: bool | None = None
) -> np.ndarray:
    """Score columns by ReliefF, or by RReliefF for regression. It sees columns that act jointly.

    A column gains by differing between near rows of different classes, and loses by differing
    between near rows of one class. Beyond 3,000 rows, a fixed sample of them is used.

    Parameters
    ----------
    X : array, frame or sparse matrix
        A category is read as the mean target of its rows, so neither the spelling nor the number of
        labels counts. Where a column is missing counts too.
    y : labels or numbers, a table of them with a column per output, or survival records
        Several outputs give their mean feature score. Records are read as their log-rank scores.
    n_neighbors : int, default 10
    classification : bool, optional
        By default it is judged from the data, as for ``task="auto"``.

    Returns
    -------
    ndarray
        A feature score for each column; higher is better.

    References
    ----------
    I. Kononenko (1994), Estimating attributes: analysis and extensions of RELIEF.

    M. Robnik-Šikonja and I. Kononenko (1997), An adaptation of Relief for attribute estimation in
    regression.

    Examples
    --------
    >>> relieff([[0, 0], [0, 1], [1, 0], [1, 1]], ["a", "a", "b", "b"], n_neighbors=1)
    array([ 1., -1.])
    """
    k = check_integer("n_neighbors", n_neighbors)
    return _relieff(_dataset(X, y, classification), k)


def f_statistic(X: Any, y: Any, *, classification: bool | None = None) -> np.ndarray:
    """Score columns by the F statistic, which sees a shift in the mean or a linear trend.

    Parameters
    ----------
    X, y, classification
        As in `relieff`.

    Returns
    -------
    ndarray
        That of scikit-learn's ``f_classif`` or ``f_regression``, with 0 for a constant column.
        A column of categories gets that of a plain column with the same p-value.

    Examples
    --------
    >>> f_statistic([[1, 5], [2, 5], [3, 5], [4, 5]], ["a", "a", "b", "b"]).round(6)
    array([8., 0.])
    """
    return f_scores(_dataset(X, y, classification))


def mutual_information(X: Any, y: Any, *, classification: bool | None = None) -> np.ndarray:
    """Score columns by their mutual information with y, which sees any dependence on one column.

    Parameters
    ----------
    X, y, classification
        As in `relieff`.

    Returns
    -------
    ndarray
        scikit-learn's estimate from nearest neighbours, in nats, with a fixed seed.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> int(mutual_information(X, X[:, 1] ** 2).argmax())
    1
    """
    return _mutual_information(_dataset(X, y, classification))


def column_scores(data: Dataset, scores: Any, n_jobs: int | None = None) -> np.ndarray:
    """Return a feature score per column from a name, a function of (X, y), or the scores."""
    table = data.table
    if isinstance(scores, str):
        methods: dict[str, Callable[[Dataset], np.ndarray]] = {
            "relieff": partial(_relieff, n_jobs=n_jobs),
            "f": f_scores,
            "mutual_info": _mutual_information,
        }
        return methods[check_choice("scores", scores, methods)](data)
    if callable(scores):
        is_numeric = table.is_sparse or not (table.text | table.categorical | table.missing).any()
        X = copy.deepcopy(table.X) if is_numeric else np.vstack(list(proxy_blocks(data))).T
        scores = scores(X, data.y.copy())
        scores = scores[0] if isinstance(scores, tuple) else scores  # The rest are p-values.
    if hasattr(scores, "items"):
        scores = table.by_column("scores", scores)
    values = np.asarray(scores).astype(np.float64)
    if values.shape != (table.n_columns,):
        raise ValueError(
            f"scores has shape {values.shape}: give one for each of the {table.n_columns} columns."
        )
    return np.where(np.isnan(values), -np.inf, values)


def f_scores(data: Dataset, rows: np.ndarray | None = None) -> np.ndarray:
    """Return the F statistic of each column, on some rows or on all."""
    if rows is not None:
        return _mean_over_outputs(partial(_f_scores, rows=rows), data)
    if data not in _F_ON_ALL_ROWS:
        _F_ON_ALL_ROWS[data] = _mean_over_outputs(_f_scores, data)
    return _F_ON_ALL_ROWS[data].copy()


def _mean_over_outputs(scores_of: Callable[[Dataset], np.ndarray], data: Dataset) -> np.ndarray:
    outputs = data.outputs
    # Dividing first keeps the sum finite, as a perfect column scores the largest float.
    return np.sum([scores_of(output) / len(outputs) for output in outputs], axis=0)


def _f_scores(data: Dataset, rows: np.ndarray | None = None) -> np.ndarray:
    table, scores = data.table, np.zeros(data.n_columns)
    rows = np.arange(data.n_rows) if rows is None else rows
    test = _f_test(data.target[rows], data.classification)
    for columns in table.column_blocks(len(rows)):
        if len(numbers := columns[~table.categorical[columns]]):
            with recorded():  # It warns of constant columns, which get 0.
                found = test(table.unit(numbers, rows))
            # Rounding can make the variance within classes negative, if a column splits them fully.
            scores[numbers] = np.nan_to_num(np.abs(found))
        if len(raw := columns[table.categorical[columns] | table.missing[columns]]):
            scores[raw] = np.maximum(scores[raw], raw_f_scores(data, raw, rows))
    return scores


def _f_test(target: np.ndarray, classification: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that gives the F statistic of each row of a block, and overwrites it."""
    if not classification:
        return lambda block: feature_selection.f_regression(block.T, target)[0]
    # scikit-learn's f_classif would sort the labels again for each block, and copy each class.
    n_rows, sizes = len(target), np.bincount(target)
    members = sparse.csc_array((np.ones(n_rows), target, np.arange(n_rows + 1)))
    n_classes = np.count_nonzero(sizes)

    def test(block: np.ndarray) -> np.ndarray:
        block -= block.mean(axis=1, keepdims=True)
        between = ((members @ block.T) ** 2 / sizes.clip(1)[:, None]).sum(axis=0)
        within = np.einsum("ij,ij->i", block, block) - between
        return (between / (n_classes - 1)) / (within / (n_rows - n_classes))

    return test


def _dataset(X: Any, y: Any, classification: bool | None) -> Dataset:
    task = (
        "auto" if classification is None else "classification" if classification else "regression"
    )
    return Dataset(X, y, task=task)


def _relieff(data: Dataset, k: int = 10, n_jobs: int | None = None) -> np.ndarray:
    return _mean_over_outputs(partial(relief_weights, k=k, n_jobs=n_jobs), data)


def _mutual_information(data: Dataset) -> np.ndarray:
    if data.outputs != [data]:
        return _mean_over_outputs(_mutual_information, data)
    estimate = (
        feature_selection.mutual_info_classif
        if data.classification
        else feature_selection.mutual_info_regression
    )
    blocks = proxy_blocks(data)
    return np.concatenate([estimate(block.T, data.target, random_state=0) for block in blocks])
