"""From the coefficients of a batch of linear models to their responses on the test rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import LANES, aligned, load, plus_product, store, wide, wide_at
from deap_fs._runtime.threads import share_out, threads_for
from deap_fs.engines._base import Subsets, columns_used, flatten
from deap_fs.engines._probabilities import softmax
from deap_fs.engines.linear._gram import PER_SECOND
from deap_fs.scoring import CrossValidation

# The rows that are predicted together. Their running sums fill the registers.
_ROWS = 4 * LANES
# The values of a sparse matrix that are made dense at a time (8 MB).
_UNPACKED_VALUES = 1_000_000
# Two classes' decision values this close are told apart by rounding alone.
_TIE = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-5}


class Batch(NamedTuple):
    """Subsets end to end, as positions among the columns that they use."""

    used: np.ndarray
    members: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, subsets: Subsets) -> "Batch":
        """Gather some subsets."""
        members, edges = flatten(subsets)
        return cls(*columns_used(members), edges)


def fill_decisions(
    batch: Batch,
    source: tuple,
    model: tuple,
    decisions: np.ndarray,
    offset: int,
    n_jobs: int | None,
) -> None:
    """Write ``decisions[subset, output, offset:]`` for some rows.

    ``source`` is the table, those rows, and the origins and factors of the columns in use.
    ``model`` is the coefficients by output and member, and the intercepts by subset and output.
    """
    values, rows, *scaling = source
    model = tuple(map(np.ascontiguousarray, model))
    if sparse.issparse(values):
        values, height = values[batch.used].tocsc(), max(1, _UNPACKED_VALUES // len(batch.used))
        for start in range(0, len(rows), height):
            block = values[:, rows[start : start + height]].toarray(order="C")
            unpacked = block, *map(np.arange, block.shape), *scaling
            _apply(batch, unpacked, model, decisions, offset + start)
        return

    def work(start: int, stop: int) -> None:
        part = values, batch.used, rows[start:stop], *scaling
        _apply(batch, part, model, decisions, offset + start)

    share_out(work, len(rows), threads_for(len(rows) * model[0].size / PER_SECOND, n_jobs))


def _apply(batch: Batch, source: tuple, model: tuple, decisions: np.ndarray, offset: int) -> None:
    """Put every row through the same operations, so that equal rows tie in a ranking.

    A matrix product would not promise that.
    """
    (coefficients, intercepts), n_used = model, len(source[1])
    room = tuple(aligned(np.float64, n_used * _ROWS, _ROWS))
    results = decisions.reshape(-1), decisions.shape[2], offset
    _predict(
        batch.members, batch.edges, source, coefficients.reshape(-1), intercepts, room, results
    )


@kernel
def _predict(
    members: np.ndarray,
    edges: np.ndarray,
    source: tuple,
    by_member: np.ndarray,
    intercepts: np.ndarray,
    room: tuple,
    results: tuple,
) -> None:
    values, places, rows, origins, factors = source
    (n_subsets, n_outputs), (block, last), (flat, n_tested, offset) = (
        intercepts.shape,
        room,
        results,
    )
    for first in range(0, len(rows), _ROWS):
        n = min(_ROWS, len(rows) - first)
        for j in range(len(origins)):
            place, origin, factor = np.uint64(places[j]), origins[j], factors[j]
            for i in range(n):
                value = values[place, np.uint64(rows[np.uint64(first + i)])]
                block[np.uint64(j * _ROWS + i)] = (value - origin) * factor
        for subset in range(n_subsets):
            for output in range(n_outputs):
                a = b = c = d = wide(intercepts[subset, output])
                for member in range(edges[subset], edges[subset + 1]):
                    at = members[np.uint64(member)] * _ROWS
                    coefficient = wide_at(by_member, output * len(members) + member)
                    a = plus_product(a, coefficient, load(block, at))
                    b = plus_product(b, coefficient, load(block, at + LANES))
                    c = plus_product(c, coefficient, load(block, at + 2 * LANES))
                    d = plus_product(d, coefficient, load(block, at + 3 * LANES))
                at = (subset * n_outputs + output) * n_tested + offset + first
                # A last block that is not full would overwrite the next rows, so it is copied.
                target, start = (flat, at) if n == _ROWS else (last, 0)
                store(target, start, a)
                store(target, start + LANES, b)
                store(target, start + 2 * LANES, c)
                store(target, start + 3 * LANES, d)
                for i in range(n % _ROWS):
                    flat[np.uint64(at + i)] = last[i]


def trains_enough_classes(validation: CrossValidation, model: Any) -> bool:
    """Say whether each fold trains two classes or, with a dict of class weights, all of them."""
    trained = validation.class_totals(None) > 0
    if isinstance(model.class_weight, dict):
        return bool(trained.all()) and min(model.class_weight.values(), default=1) > 0
    return bool(trained.sum(axis=1).min() > 1)


def class_responses(decisions: np.ndarray, method: str, dtype: Any, output: Any) -> np.ndarray:
    """Return what a method of the classifier gives, from decision values by subset, class and row.

    With two classes, only the second has values. A class that was not trained has -inf. The
    estimator computes in ``dtype``, and gives probabilities in the dtype ``output``.
    """
    is_binary = decisions.shape[1] == 1
    if method == "predict":
        return _winners(decisions, _TIE[dtype])
    if method == "decision_function":
        return decisions[:, 0] if is_binary else decisions.transpose(0, 2, 1)
    return softmax(decisions, output)


def derived_responses(values: np.ndarray, method: str, dtype: Any, output: Any) -> np.ndarray:
    """Act as `class_responses`, on the output of ``decision_function``, which is left as it is."""
    decisions = values[:, None] if values.ndim == 2 else values.transpose(0, 2, 1)
    is_overwritten = method == "predict_proba" and values.ndim > 2
    return class_responses(decisions.copy() if is_overwritten else decisions, method, dtype, output)


def _winners(decisions: np.ndarray, tie: float) -> np.ndarray:
    """Return the class for each subset and row, or NaN where its lead is no more than ``tie``."""
    if decisions.shape[1] == 1:
        labels, leads = (decisions[:, 0] > 0).view(np.int8), np.abs(decisions[:, 0])
    else:
        labels = np.zeros(decisions[:, 0].shape, dtype=np.intp)
        best = second = np.full(labels.shape, -np.inf)
        for label, value in enumerate(decisions.transpose(1, 0, 2)):
            labels = np.where(value > best, label, labels)
            best, second = np.maximum(best, value), np.maximum(second, np.minimum(best, value))
        leads = best - second
    return labels if leads.min() > tie else np.where(leads > tie, labels, np.nan)
