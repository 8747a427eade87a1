"""The interval for the error that the final model will have on new rows.

Three things make that error differ from the cross-validated one.

- The rows are a sample. A jackknife over the out-of-fold outputs measures this with many degrees of
  freedom, where the spread of five folds has four.
- Each fit picks other columns, and the final fit is one more such draw. This matters as far as the
  picks are unstable, and shows in the spread of the folds.
- The final fit has more rows, which helps most where the picks are unstable.

The ends are quantiles of a gamma distribution, or for a share of a beta, so they stay in range and
follow the skew of a few large errors. As in Fay and Feuer's interval for a weighted sum of counts,
the upper end allows for part of one more error, so a perfect score still gets a width.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import special

from deap_fs.assessment._predictions import OutOfFold, Responses
from deap_fs.assessment._statistics import LEVEL, scaled_spread
from deap_fs.assessment._testing import vectorised_errors
from deap_fs.data import Dataset, StandIn, take_rows, try_scorer
from deap_fs.engines import CrossValidation

# These four trade width for coverage. They were fitted on simulated tables other than those of
# `python -m benchmarks coverage`, for 95% on average and over 90% on each kind.
_FOLDS_SHARE = 0.15  # of the variance, which the folds give even if the picks are stable
_UNSTABLE_ROWS = 0.5  # times the rows' variance, which wholly unstable picks add to the folds'
_MORE_ROWS = 1.3  # times the folds' standard error, which they may gain from more rows
_EXTRA_ERRORS = 0.5
# One split can't show how stable the picks are, so this stands for 1 - stability.
_UNKNOWN_INSTABILITY = 0.5
# The jackknife leaves out so many blocks of rows in turn. A vectorised scorer gets more, while all
# rounds together have at most so many rows. Rows in time order get the fewest, which are longest.
_FEWEST_BLOCKS, _BLOCKS, _VECTORISED_BLOCKS, _VECTORISED_ROWS = 12, 20, 60, 1_000_000
# The effect of one more error is the mean over so many rows.
_SPOILT_ROWS = 5
_ROUNDING = 1e-9


class Sampling(NamedTuple):
    """How the error of all out-of-fold outputs together depends on the rows that were sampled."""

    pooled: float
    standard_error: float
    n_blocks: int
    step: float
    """What one more badly predicted row or group would add."""


def error_interval(
    validation: CrossValidation,
    outputs: OutOfFold,
    errors: np.ndarray,
    chance: float,
    stability: float,
) -> tuple[float, float]:
    """Return the 95% interval, or NaN for one split whose outputs the scorer can't judge.

    ``errors`` and ``outputs`` are those of the validation's folds, and ``chance`` is the error of
    guessing. ``stability`` is NaN if every fold kept all columns, or none.
    """
    data, error, n_folds = validation.data, float(errors.mean()), len(errors)
    # Whole stretches of time are good or bad together, which only the folds' own errors show.
    has_stretches = data.is_in_time_order and n_folds > 1
    sampling = None if has_stretches else jackknife(validation, outputs, errors[-1])
    if n_folds > 1:
        # Repeats test the same rows again, so they do not shrink the standard error.
        n_passes = len(outputs.rows) / len(np.unique(outputs.rows))
        of_folds = scaled_spread(errors) * math.sqrt(n_passes / n_folds)
        instability = float(np.nan_to_num(1 - stability).clip(0, 1))
        sampling = sampling or Sampling(error, of_folds, n_folds, 0.0)
    elif sampling is None:
        return math.nan, math.nan
    else:
        of_folds, instability = sampling.standard_error, _UNKNOWN_INSTABILITY
    noise = math.hypot(
        sampling.standard_error * math.sqrt(1 - _FOLDS_SHARE + _UNSTABLE_ROWS * instability),
        of_folds * math.sqrt(_FOLDS_SHARE + instability),
    )
    noise *= special.stdtrit(sampling.n_blocks - 1, LEVEL / 2) / special.ndtri(LEVEL / 2)
    # On small folds, R² is biased down by each fold's own mean, and the pooled value is not.
    best, gain = min(error, sampling.pooled), _MORE_ROWS * instability * of_folds
    is_loss = validation.scorer.is_loss
    # Rounding can put a perfect score a little above 1. A higher one has no known bound.
    if min(errors.min(), best) < (0 if is_loss else -_ROUNDING):
        margin = -special.ndtri(LEVEL / 2) * noise
        return float(best - gain - margin), float(error + margin)
    # A correlation or a kappa, which can fall below 0, is known by its chance level of 0.
    is_share = data.classification and not is_loss and chance < 1 - _ROUNDING and errors.max() <= 1
    least_step = is_share / len(np.unique(data.units[outputs.rows]))
    step = _EXTRA_ERRORS * max(sampling.step, least_step)
    # Near a score of 0, as when a rare class is never found, one more hit is allowed for likewise.
    hit = (
        _EXTRA_ERRORS * max(0, 2 * error - 1) / _fewest_units(data, outputs.rows) if is_share else 0
    )
    low = _quantile(max(best - gain - hit, best / 2), math.hypot(noise, hit), LEVEL / 2, is_share)
    high = _quantile(error + step, math.hypot(noise, step), 1 - LEVEL / 2, is_share)
    return min(low, error), max(high, error)


def _fewest_units(data: Dataset, rows: np.ndarray) -> int:
    """Return in how many rows or groups the rarest class was tested."""
    pairs = np.unique(data.target[rows] * data.n_rows + data.units[rows])
    return int(np.unique_counts(pairs // data.n_rows).counts.min())


def _quantile(mean: float, deviation: float, level: float, is_share: bool) -> float:
    """Return a quantile of the gamma distribution with these moments, or for a share the beta."""
    if mean <= 0 or deviation <= 1e-9 * mean:
        return max(float(mean), 0.0)
    if not is_share:
        shape = (mean / deviation) ** 2
        return float(special.gammaincinv(shape, level) * mean / shape)
    if (count := mean * (1 - mean) / deviation**2 - 1) <= 0:
        return float(level > 0.5)
    return float(special.betaincinv(count * mean, count * (1 - mean), level))


def jackknife(
    validation: CrossValidation, outputs: OutOfFold, last_error: float
) -> Sampling | None:
    """Leave out blocks of rows in turn. None means that the scorer needs more than the outputs."""
    data, rows, responses = validation.data, outputs.rows, outputs.responses
    everything = np.arange(len(rows))
    last = everything[-len(validation.folds[-1][1]) :]
    if not np.isclose(_errors(validation, rows, responses, [last])[0], last_error, 1e-5, 0):
        return None
    most = _VECTORISED_BLOCKS if vectorised_errors(validation) else _BLOCKS
    is_in_time = data.is_in_time_order or validation.folds.forward is not None
    count = max(_FEWEST_BLOCKS, 0 if is_in_time else min(most, _VECTORISED_ROWS // len(rows)))
    blocks = _blocks(data, rows, count, is_in_time)
    kept = [everything[blocks != block] for block in range(blocks.max() + 1)]
    if len(kept) < 2:
        return None
    pooled, *others = _errors(validation, rows, responses, [everything, *kept]).tolist()
    if len(left := np.array(others)[np.isfinite(others)]) < 2 or not math.isfinite(pooled):
        return None
    standard_error = scaled_spread(left) * (len(left) - 1) / math.sqrt(len(left))
    step = float(left.mean() - left.min())
    if data.classification and data.is_single_output:
        step = _one_more_error(validation, outputs, pooled)
    return Sampling(pooled, standard_error, len(left), step)


def _blocks(data: Dataset, rows: np.ndarray, count: int, is_in_time: bool) -> np.ndarray:
    """Return the block of each test. A block holds whole groups, and every test of its rows."""
    names, units = np.unique_inverse(data.units[rows])
    count = min(count, len(names))
    if is_in_time:
        return units * count // len(names)
    return np.random.default_rng(0).permutation(len(names))[units] % count


def _one_more_error(validation: CrossValidation, outputs: OutOfFold, pooled: float) -> float:
    """Return what it costs if a row or a group of the rarest class looks like the commonest."""
    rows = outputs.rows
    target, units = validation.data.target[rows], validation.data.units[rows]
    labels, counts = np.unique_counts(target)
    is_rare, is_common = target == labels[counts.argsort(kind="stable")[[0, -1]], None]
    spoilt = np.random.default_rng(0).permutation(np.unique(units[is_rare]))[:_SPOILT_ROWS]
    sources, is_spoilt = np.arange(len(rows)), is_rare & np.isin(units, spoilt)
    sources[is_spoilt] = np.resize(np.flatnonzero(is_common), is_spoilt.sum())
    responses = {method: values[sources] for method, values in outputs.responses.items()}
    (error,) = _errors(validation, rows, responses, [np.arange(len(rows))])
    return float(np.fmax(error - pooled, 0)) / len(spoilt)


def _errors(
    validation: CrossValidation, rows: np.ndarray, responses: Responses, sets: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the error of each set of outputs, or NaN where the scorer can't judge it."""
    data, scorer, weights = validation.data, validation.scorer, validation.weights.of_score
    errors = np.full(len(sets), np.nan)
    with suppress(ValueError, KeyError):
        if quick := vectorised_errors(validation, [rows[own] for own in sets]):
            errors = quick(responses[str(scorer.response_method)][np.concatenate(sets)])
    classes = data.classes
    if not data.is_single_output:
        classes = np.tile([0, 1], (data.y.shape[1], 1)) if data.is_multilabel else classes[:0]
    for number in np.flatnonzero(~np.isfinite(errors)).tolist():
        own, tested = sets[number], rows[sets[number]]
        model = StandIn(classes, {method: values[own] for method, values in responses.items()})
        X = None if scorer.metric else take_rows(validation.X, tested)
        weighted = {"sample_weight": None if weights is None else weights[tested]}
        score = try_scorer(scorer, model, take_rows(data.given_y, tested), X, **weighted)
        errors[number] = scorer.errors(score)
    return errors
