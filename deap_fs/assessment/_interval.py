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

import numpy as np
from scipy import special
from sklearn import metrics

from deap_fs.assessment._comparison import SELECTOR, PairedTest
from deap_fs.assessment._jackknife import Jackknife, standard_error
from deap_fs.assessment._statistics import LEVEL, scaled_spread
from deap_fs.data import Dataset
from deap_fs.scoring import CrossValidation, Responses

# These four trade width for coverage. They were fitted on simulated tables other than those of
# `python -m benchmarks coverage`, for 95% on average and over 90% on each kind.
_FOLDS_SHARE = 0.15  # The share of the variance that comes from the folds, even for stable picks.
_UNSTABLE_ROWS = 0.5  # The share of the rows' variance that wholly unstable picks add.
_MORE_ROWS = 1.3  # What such picks may gain from more rows, in standard errors of the folds.
_EXTRA_ERRORS = 0.5  # The part of one more error that the upper end allows for.
# One split can't show how stable the picks are, so this stands for 1 - stability.
_UNKNOWN_INSTABILITY = 0.5
_ROUNDING = 1e-9
# The highest errors of bounded metrics that `highest_error` can't infer from their values.
_HIGHEST = {metrics.matthews_corrcoef: 2.0, metrics.cohen_kappa_score: 2.0}
_HIGHEST |= {metrics.zero_one_loss: 1.0, metrics.hamming_loss: 1.0}


def highest_error(validation: CrossValidation, errors: np.ndarray, chance: float) -> float:
    """Return the highest error that the metric can have, or infinity if none is known."""
    data, scorer = validation.data, validation.scorer
    if errors.min() < 0:
        return math.inf
    if scorer.metric is metrics.brier_score_loss:
        return 1.0 if len(data.classes) == 2 and errors.max() <= 1 else 2.0
    # A score whose chance level is 0 or less, such as R², has no lower bound.
    is_share = not (scorer.is_loss or chance >= 1 - _ROUNDING)
    is_share &= math.isfinite(chance) or data.has_records
    highest = _HIGHEST.get(scorer.metric, 1.0 if is_share else math.inf)
    return highest if errors.max() <= highest else math.inf


def error_interval(
    jackknife: Jackknife,
    responses: Responses | None,
    errors: np.ndarray,
    test: PairedTest,
    stability: float,
) -> tuple[float, float]:
    """Return the 95% interval, or NaN for one split whose outputs can't be scored.

    ``errors`` and ``responses`` are those of the folds; the latter are None if the scorer needs
    more than outputs. ``stability`` is NaN if every fold kept all columns, or none.
    """
    validation, rows = jackknife.validation, jackknife.rows
    data, error, n_folds = validation.data, float(errors.mean()), len(errors)
    # Repeats test the same rows again, so they do not shrink the standard error.
    of_folds = scaled_spread(errors) * math.sqrt(test.n_passes / n_folds) if n_folds > 1 else 0.0
    pooled, of_rows, n_blocks, step = error, of_folds, n_folds, 0.0
    # Errors within a block of time are correlated, so only the spread of the folds is valid.
    if SELECTOR in test.by_block and not (test.is_in_time_order and n_folds > 1):
        whole, left, _ = test.by_block[SELECTOR]
        if len(left := left[np.isfinite(left)]) > 1 and math.isfinite(whole):
            pooled, of_rows, n_blocks = whole, standard_error(left), len(left)
            # The step is what one more badly predicted row or group would add to the error.
            has_classes = data.classification and data.is_single_output
            step = test.step if has_classes else float(left.mean() - left.min())
    if n_blocks == 1:
        return math.nan, math.nan
    instability = float(np.nan_to_num(1 - stability).clip(0, 1))
    if n_folds == 1:
        of_folds, instability = of_rows, _UNKNOWN_INSTABILITY
    noise = math.hypot(
        of_rows * math.sqrt(1 - _FOLDS_SHARE + _UNSTABLE_ROWS * instability),
        of_folds * math.sqrt(_FOLDS_SHARE + instability),
    )
    noise *= special.stdtrit(n_blocks - 1, LEVEL / 2) / special.ndtri(LEVEL / 2)
    # On small folds, R² is biased down by each fold's own mean, and the pooled value is not.
    best, gain = min(error, pooled), _MORE_ROWS * instability * of_folds
    is_loss = validation.scorer.is_loss
    # Rounding can put a perfect score a little above 1. A higher one has no known bound.
    if min(errors.min(), best) < (0 if is_loss else -_ROUNDING):
        margin = -special.ndtri(LEVEL / 2) * noise
        return float(best - gain - margin), float(error + margin)
    is_share = test.widest == 1
    least_step = is_share / len(np.unique(data.units[rows]))
    step, hit = _EXTRA_ERRORS * max(step, least_step), 0.0
    # Near a score of 0, as when a rare class is never found, the lower end allows for one more hit.
    if is_share and error > 0.5 and data.classification:
        hit = 1 / _fewest_units(data, rows)
        if data.is_single_output:  # Among many classes, or by plain accuracy, a hit counts less.
            worth = jackknife.step(responses, is_hit=True) if responses else 0
            hit = min(hit, worth or 2 * hit / len(data.classes))
        hit *= _EXTRA_ERRORS * (2 * error - 1)
    low = _quantile(max(best - gain - hit, best / 2), math.hypot(noise, hit), LEVEL / 2, is_share)
    high = _quantile(error + step, math.hypot(noise, step), 1 - LEVEL / 2, is_share)
    return min(low, error), max(min(high, test.widest), error)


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
