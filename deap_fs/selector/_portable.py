"""A final model with nothing of this package in it."""

import io
import pickle
from collections.abc import Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset, is_frame, take_rows
from deap_fs.engines import KNNClassifier, KNNRegressor
from deap_fs.preparation import chain, final_model, is_tabular, portable_steps
from deap_fs.selector._final_model import fit_final_model

# The two models are compared on this many rows. More would find rarer differences, more slowly.
_COMPARED_ROWS = 500
# Ties are sought among this many neighbours, beyond those that equal rows can fill. All rows would
# be exact, but the memory for a prediction grows with their number.
_TIED_ROWS = 1000
# Distances tie within this share of their size, as they do in `KNNClassifier`.
_TIE = 1e-10


def fit_portable_model(
    data: Dataset, estimator: Any, scoring: Any, columns: Sequence[int]
) -> Pipeline:
    """Fit the final model, restate it in scikit-learn's steps, and check that it predicts alike."""
    if is_frame(data.X) and not (is_pandas_dataframe(data.X) or is_polars_dataframe(data.X)):
        raise TypeError(
            "scikit-learn's steps find columns by name only in pandas and polars frames: for a "
            "portable model, convert X to one, as with X.to_pandas()."
        )
    stand_in = _with_plain_neighbours(estimator, data, columns)
    has_encoder = is_tabular(estimator)
    _refuse_own_parts(stand_in[1:] if has_encoder else stand_in)
    usual = fit_final_model(data, estimator, scoring, columns)
    fitted = usual if stand_in is estimator else fit_final_model(data, stand_in, scoring, columns)
    first = portable_steps(fitted[1] if has_encoder else None, data.table, list(columns))
    rest = fitted.steps[1 + has_encoder :]
    taken = {name for name, _ in rest}
    model = Pipeline([(f"portable_{n}" if n in taken else n, step) for n, step in first] + rest)
    _compare(model, usual, data)
    return model


def _refuse_own_parts(estimator: Any) -> None:
    class Finder(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if str(getattr(part, "__module__", "")).partition(".")[0] == "deap_fs":
                name = getattr(part, "__name__", type(part).__name__)
                raise ValueError(
                    f"The estimator holds deap_fs's {name} where scikit-learn's steps can't take "
                    "its place, so the model can't be portable: put tabular outermost, as in "
                    "tabular(GridSearchCV(model, grid)), and use no other part of deap_fs inside."
                )
            # Pickle stores a function by its name, which a lambda lacks.
            return (str, ()) if "<" in str(getattr(part, "__qualname__", "")) else NotImplemented

    Finder(io.BytesIO()).dump(estimator)


def _compare(model: Pipeline, usual: Pipeline, data: Dataset) -> None:
    rows = np.unique(np.linspace(0, data.n_rows - 1, _COMPARED_ROWS, dtype=np.intp))
    X = take_rows(data.X, rows)
    method = "predict_proba" if hasattr(usual, "predict_proba") else "predict"
    message = (
        f"Behind scikit-learn's steps, {type(usual[-1]).__name__} does not predict as the usual "
        "final model does, so it can't be portable: select with tabular(model), for a model of "
        "scikit-learn's such as KNeighborsClassifier, or leave out portable=True."
    )
    with recorded():
        expected = getattr(usual, method)(X)
        try:
            found = getattr(model, method)(X)
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(f"{message} It raised: {error}") from error
    # A classifier of several outputs gives a list of tables.
    found, expected = (
        np.hstack(x) if type(x) is list else np.asarray(x) for x in (found, expected)
    )
    if expected.dtype.kind == "f":
        is_same = np.allclose(found, expected, rtol=0, atol=1e-6 * np.abs(expected).max())
    else:
        is_same = np.array_equal(found, expected)
    if not is_same:
        raise ValueError(message)


def _with_plain_neighbours(estimator: Any, data: Dataset, columns: Sequence[int]) -> Any:
    """Put scikit-learn's nearest neighbours in the place of ours. Other estimators are returned."""
    last = final_model(estimator)
    is_wrapped = not data.is_single_output and hasattr(last, "estimator")
    own = last.estimator if is_wrapped else last
    if type(own) not in (KNNClassifier, KNNRegressor):
        return estimator
    # Rows that differ only in their labels can tie too, as all other dummies are equally far away.
    values = np.nan_to_num(data.table.dense(list(columns)))
    values[data.table.categorical[list(columns)]] = 0
    n_equal = np.unique(values, axis=1, return_counts=True)[1].max()
    # A new row may lie midway between two groups of equal rows.
    n_candidates = int(min(data.n_rows, own.n_neighbors + 2 * n_equal + _TIED_ROWS))
    is_single = not is_tabular(estimator) and data.table.float_bits[list(columns)].max() == 32
    votes = _votes(own.n_neighbors, n_candidates, np.finfo("f4" if is_single else "f8").eps)
    kind = KNeighborsClassifier if is_classifier(own) else KNeighborsRegressor
    # A brute-force search, which sparse rows would get, rounds too much to recognise ties.
    plain = kind(n_candidates, weights=votes.transform, algorithm="kd_tree")
    plain = clone(last).set_params(estimator=plain) if is_wrapped else plain
    steps = clone(estimator).steps[:-1] if last is not estimator else []
    if data.table.is_sparse:
        steps.append(("dense", ColumnTransformer([], remainder="passthrough", sparse_threshold=0)))
    return Pipeline([*steps, *make_pipeline(plain).steps])


def _votes(k: int, n: int, eps: Any) -> Pipeline:
    """Return steps from n sorted distances to votes, in which ties share the last of k places.

    A nearer row weighs the number of tied rows, and a tied row the number of places left. These
    are whole numbers, so equal votes stay equal. Only steps can say so, as a function of ours
    would have to be imported wherever the model is loaded.
    """

    def combined(reduce: Any, first: Any, second: Any) -> Pipeline:
        pairs = make_union(chain(first), chain(second)), methodcaller("reshape", -1, 2, n)
        return chain(*pairs, partial(reduce, axis=1))

    def at(place: int) -> Any:
        return partial(np.take, indices=np.full(n, place - 1), axis=1)

    # On this scale, one tolerance covers both a share of the distance and the data's rounding.
    logarithm = chain(partial(np.add, float(6 * eps / _TIE)), np.log)
    gaps = combined(np.sum, np.asarray, chain(at(k), np.negative))
    is_nearer, is_tied = partial(np.greater, -_TIE), chain(np.abs, partial(np.greater, _TIE))
    ties_so_far = chain(is_tied, partial(np.cumsum, axis=1))
    of_nearer = combined(np.prod, is_nearer, chain(ties_so_far, at(n)))
    of_tied = combined(np.prod, is_tied, chain(ties_so_far, at(k)))
    return chain(logarithm, gaps, combined(np.sum, of_nearer, of_tied)).fit(np.zeros((1, n)))
