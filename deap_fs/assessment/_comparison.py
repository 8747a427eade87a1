"""The one test of the selector against a baseline, and the interval that agrees with it.

It is a paired, two-sided t-test of the gain in the mean held-out error. Its standard error is the
larger of two jackknife estimates: one leaves out blocks of rows, and the other whole folds. The
rows give many degrees of freedom, where five folds give four. Rows in time order are not
independent, so there only the folds count as degrees of freedom.

In regression, a few rows can set the size of both errors, and hide even a hundredfold gain. The
statistic is then relative, and has the gain's sign: (√b - √e) / (√b + √e) for errors b and e.
Without the roots it saturates too early, and rejects too often under very heavy tails.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from deap_fs.assessment._jackknife import Jackknife, standard_error
from deap_fs.assessment._predictions import Responses
from deap_fs.assessment._statistics import LEVEL

CHANCE, ROW_ORDER, ALL_FEATURES, K_BEST = "chance", "row order", "all features", "SelectKBest"
SELECTOR, LASSO, REQUIRED_ONLY = "selector", "lasso", "required only"
BETTER, WORSE, INCONCLUSIVE, NO_BETTER = "better", "worse", "inconclusive", "no better"

# With several folds, each row also trains the models that predict the others. A pair of rows then
# acts on the error twice, which can double the variance that the test rows alone show. The factor
# for the standard error is a little above √2, as a jackknife of few rows tends to be too low.
_SHARED_TRAINING = 1.5
# Errors that differ by less than this share of the error of guessing differ only by rounding.
_ROUNDING = 1e-14


class Comparison(NamedTuple):
    """The selector against one baseline or rival on the same rows. NaN stands for unknown."""

    score: float
    """The baseline's own held-out score."""
    size: float
    """Its median number of features."""
    gain: float
    """By how much the selector's score is higher, and so its error lower."""
    interval: tuple[float, float]
    """The 95% interval of the gain. It excludes 0 exactly if ``p_value`` is below 0.05."""
    p_value: float
    """Of the two-sided paired test that there is no gain."""

    @property
    def outcome(self) -> str:
        """One of "better", "worse", "inconclusive" and "no better".

        The last two have an interval that includes 0. It is "inconclusive" if the two still differ
        by more than about a standard error, or if no test was possible.
        """
        if self.p_value < LEVEL:
            return BETTER if self.gain > 0 else WORSE
        return NO_BETTER if self.p_value > 2 * special.ndtr(-1) else INCONCLUSIVE


class Gain(NamedTuple):
    """The result of a `PairedTest`, as in `Comparison`."""

    gain: float
    interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True, eq=False)
class PairedTest:
    """What the test needs besides the errors by fold. Nothing here depends on who is ahead."""

    left_out: Mapping[str, np.ndarray]
    """By predictor, the pooled error without each block of rows, if its outputs can be scored."""
    is_relative: bool = False
    """Whether the statistic is relative to the size of both errors."""
    is_in_time_order: bool = False
    n_passes: float = 1.0
    """How often a row was tested. Repeats do not shrink the standard error."""
    step: float = 0.0
    """What one more error in the rarest class would add. As a few rows may agree by luck, it is
    added to the standard error. Without it, 7% of noise tables of 16 rows beat chance by AUC."""
    resolution: float = 0.0
    """A smaller gain is a rounding error."""
    widest: float = math.inf
    """The largest gain or loss that the metric allows."""

    def of(self, errors: np.ndarray, baseline: np.ndarray, name: str, scale: float = 1.0) -> Gain:
        """Test the selector's errors by fold against those of a named baseline, times ``scale``."""
        by_fold = np.array([errors, scale * baseline])
        if not np.isfinite(by_fold).all():
            return Gain(math.nan, (math.nan, math.nan), math.nan)
        means, n_folds = by_fold.mean(axis=1), len(errors)
        gain = float(means[1] - means[0]) if np.ptp(means) > self.resolution else 0.0
        # Each sample has the two errors without each block or fold, and a factor for its noise.
        samples: list[tuple[np.ndarray, float]] = []
        if SELECTOR in self.left_out and name in self.left_out:
            by_block = np.array([self.left_out[SELECTOR], scale * self.left_out[name]])
            if (by_block := by_block[:, np.isfinite(by_block).all(axis=0)]).shape[1] > 1:
                samples.append((by_block, _SHARED_TRAINING if n_folds > 1 else 1.0))
        rests_on_rows = bool(samples) and not self.is_in_time_order
        if n_folds > 1:
            others = (by_fold.sum(axis=1, keepdims=True) - by_fold) / (n_folds - 1)
            factor = 1.0 if rests_on_rows else _SHARED_TRAINING
            samples.append((others, factor * math.sqrt(self.n_passes)))
        elif not rests_on_rows:
            return Gain(gain, (math.nan, math.nan), math.nan)
        freedom = samples[0][0].shape[1] - 1 if rests_on_rows else n_folds - 1
        quantile = float(-special.stdtrit(freedom, LEVEL / 2))

        # A score that can exceed 1 gives negative errors, which have no shares.
        if self.is_relative and by_fold.min() >= 0 and (total := float(means.sum())) > 0:
            noise = max(factor * standard_error(_shares(each)) for each, factor in samples)
            margin = quantile * (noise := noise * float(np.sqrt(means).sum()) ** 2)
            # The sum of the errors is uncertain too. It stretches the ends, and keeps their signs.
            stretch = 1 + quantile * standard_error(samples[0][0].sum(axis=0)) / total
            ends = np.clip([gain - margin, gain + margin], -total, total)
            ends = np.r_[ends * stretch, ends / stretch]
        else:
            noises = [factor * standard_error(each[1] - each[0]) for each, factor in samples]
            margin = quantile * (noise := max(noises[0] + self.step, noises[-1]))
            ends = np.clip([gain - margin, gain + margin], -self.widest, self.widest)
        p_value = 2 * special.stdtr(freedom, -abs(gain) / noise) if noise else gain == 0
        return Gain(gain, (float(ends.min()), float(ends.max())), float(p_value))


def _shares(errors: np.ndarray) -> np.ndarray:
    roots = np.sqrt(errors.clip(0))
    totals = roots.sum(axis=0)
    return np.divide(roots[1] - roots[0], totals, out=np.zeros(len(totals)), where=totals > 0)


def paired_test(
    jackknife: Jackknife, outputs: Mapping[str, Responses], chance: float, widest: float
) -> PairedTest:
    """Return the test for an assessment, from the outputs that its scorer can judge."""
    data, rows = jackknife.validation.data, jackknife.rows
    has_classes = data.classification and data.is_single_output
    return PairedTest(
        left_out={name: jackknife.left_out(each) for name, each in outputs.items()},
        is_relative=data.task == "regression",
        is_in_time_order=data.is_in_time_order,
        n_passes=len(rows) / len(np.unique(rows)),
        step=jackknife.step(outputs[SELECTOR]) if has_classes and SELECTOR in outputs else 0.0,
        resolution=_ROUNDING * abs(float(np.nan_to_num(chance))),
        widest=widest,
    )
