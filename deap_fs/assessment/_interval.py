"""The interval for the error that the final model will have on new rows.

Two things make that error differ from the cross-validated one. The rows are a sample, whose
variance a jackknife over the out-of-fold outputs measures with many degrees of freedom. And each
fit picks other columns, which shows as folds that differ by more than their rows explain.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import special

from deap_fs.assessment._predictions import OutOfFold, Responses
from deap_fs.assessment._statistics import standard_error
from deap_fs.assessment._testing import vectorised_errors
from deap_fs.data import Dataset, Folds, StandIn, take_rows, try_scorer
from deap_fs.engines import CrossValidation

_TAIL = 0.025
# The jackknife leaves out so many blocks of rows in turn: more for a vectorised scorer, while all
# its rounds together have at most so many rows, and fewer in time order, so that blocks are long.
_BLOCKS, _VECTORISED_BLOCKS, _TIME_BLOCKS, _VECTORISED_ROWS = 20, 60, 12, 1_000_000
_OF_ROWS, _OF_FOLDS, _OF_STEP = 1.0, 0.5, 0.5


class Sampling(NamedTuple):
    """How the error of all out-of-fold outputs together depends on the rows that were sampled."""

    pooled: float
    deviation: float
    n_blocks: int
    step: float
    """What one more badly predicted row would add."""


def error_interval(
    validation: CrossValidation, outputs: OutOfFold, errors: np.ndarray, chance: float
) -> tuple[float, float]:
    """Return the 95% interval, from the outputs and errors of the validation's folds."""
    folds, data = validation.folds, validation.data
    is_share = data.classification and not validation.scorer.is_loss and 0 < chance < 1
    test_to_train = sum(len(test) for _, test in folds) / sum(len(train) for train, _ in folds)
    return bounds(errors, _sampling(validation, outputs, errors), test_to_train, is_share)


def bounds(
    errors: np.ndarray, sampling: Sampling | None, test_to_train: float, is_share: bool
) -> tuple[float, float]:
    """Return the interval. ``is_share`` says that an error can't exceed 1."""
    error, n_folds = float(errors.mean()), len(errors)
    between = standard_error(errors, test_to_train) if n_folds > 1 else 0.0
    if sampling is None:
        if n_folds < 2:
            return math.nan, math.nan
        sampling = Sampling(error, between, n_folds, 0.0)
    deviation = math.hypot(_OF_ROWS**0.5 * sampling.deviation, _OF_FOLDS**0.5 * between)
    deviation *= special.stdtrit(sampling.n_blocks - 1, _TAIL) / special.ndtri(_TAIL)
    step, is_share = _OF_STEP * sampling.step, is_share and errors.max() <= 1
    if errors.min() < 0:
        return error + special.ndtri(_TAIL) * deviation, error - special.ndtri(_TAIL) * deviation
    low = _quantile(min(error, sampling.pooled), deviation, _TAIL, is_share)
    high = _quantile(error + step, math.hypot(deviation, step), 1 - _TAIL, is_share)
    return min(low, error), max(high, error)


def _quantile(mean: float, deviation: float, level: float, is_share: bool) -> float:
    """Return a quantile of the gamma distribution with these moments, or for a share the beta."""
    if mean <= 0 or deviation <= 1e-9 * mean:
        return max(mean, 0.0)
    if not is_share:
        return float(
            special.gammaincinv((mean / deviation) ** 2, level) * deviation * (deviation / mean)
        )
    if (count := mean * (1 - mean) / deviation**2 - 1) <= 0:
        return float(level > 0.5)
    return float(special.betaincinv(count * mean, count * (1 - mean), level))


def _sampling(
    validation: CrossValidation, outputs: OutOfFold, errors: np.ndarray
) -> Sampling | None:
    """Apply the jackknife, unless the scorer needs more of the model than its outputs."""
    data, rows, responses = validation.data, outputs.rows, outputs.responses
    everything, last = np.arange(len(rows)), np.arange(len(rows))[-len(validation.folds[-1][1]) :]
    is_quick = vectorised_errors(validation) is not None
    if not (
        is_quick or np.isclose(_errors(validation, rows, responses, [last])[0], errors[-1], atol=0)
    ):
        return None
    count = np.clip(
        _VECTORISED_ROWS // len(rows), _TIME_BLOCKS, _VECTORISED_BLOCKS if is_quick else _BLOCKS
    )
    is_in_time = data.is_in_time_order or validation.folds.forward is not None
    blocks = _blocks(data, rows, _TIME_BLOCKS if is_in_time else int(count), is_in_time)
    kept = [everything[blocks != block] for block in range(blocks.max() + 1)]
    pooled, *others = _errors(validation, rows, responses, [everything, *kept])
    shifts = np.array(others) - pooled
    if len(shifts := shifts[np.isfinite(shifts)]) < 2:
        return None
    shifts -= shifts.mean()
    deviation = math.hypot(*shifts) * math.sqrt((len(shifts) - 1) / len(shifts))
    return Sampling(pooled, deviation, len(shifts), _step(validation, outputs, pooled, shifts))


def _blocks(data: Dataset, rows: np.ndarray, count: int, is_in_time: bool) -> np.ndarray:
    """Return the block of each test. A block holds whole groups, and every test of its rows."""
    _, firsts, units = np.unique(data.units[rows], return_index=True, return_inverse=True)
    count = min(count, len(firsts))
    if is_in_time:
        return units * count // len(firsts)
    return np.random.default_rng(0).permutation(len(firsts))[units] % count


def _step(
    validation: CrossValidation, outputs: OutOfFold, pooled: float, shifts: np.ndarray
) -> float:
    data, rows = validation.data, outputs.rows
    largest = float(-shifts.min())
    if not (data.classification and data.is_single_output):
        return largest
    # A row of the rarest class gets the outputs of a row of the commonest.
    target = data.target[rows]
    labels, counts = np.unique_counts(target)
    by_count = labels[counts.argsort(kind="stable")]
    rare, common = (np.flatnonzero(target == label) for label in by_count[[0, -1]])
    picks = np.linspace(0, 1, 5, endpoint=False)
    steps = []
    wrong = {method: values.copy() for method, values in outputs.responses.items()}
    changed = np.isin(rows, rows[rare[(picks * len(rare)).astype(int)]])
    for values in wrong.values():
        values[changed] = values[np.resize(common, changed.sum())]
    steps = _errors(validation, rows, wrong, [np.arange(len(rows))])[0] - pooled
    return float(np.fmax(steps / len(np.unique(rows[changed])), 0))


def _errors(
    validation: CrossValidation, rows: np.ndarray, responses: Responses, sets: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the error of each set of outputs, or NaN where the scorer can't judge it."""
    data, scorer, weights = validation.data, validation.scorer, validation.weights.of_score
    errors = np.full(len(sets), np.nan)
    of_each_class = np.unique(data.target, return_index=True)[1] if data.classification else rows
    quick = vectorised_errors(validation.on_folds(Folds((of_each_class, rows[s]) for s in sets)))
    with suppress(ValueError, KeyError):
        if quick is not None:
            errors = quick(responses[str(scorer.response_method)][np.concatenate(sets)])
    classes = data.classes
    if not data.is_single_output:
        classes = np.tile([0, 1], (data.y.shape[1], 1)) if data.is_multilabel else classes[:0]
    for number in np.flatnonzero(~np.isfinite(errors)).tolist():
        own = sets[number]
        model = StandIn(classes, {method: values[own] for method, values in responses.items()})
        X = None if scorer.metric else take_rows(validation.X, rows[own])
        weighted = None if weights is None else weights[rows[own]]
        score = try_scorer(
            scorer, model, take_rows(data.given_y, rows[own]), X, sample_weight=weighted
        )
        errors[number] = scorer.errors(score)
    return errors
