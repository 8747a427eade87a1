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
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from deap_fs.assessment._jackknife import Jackknife, standard_error
from deap_fs.assessment._statistics import LEVEL
from deap_fs.scoring import Responses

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


class Resampled(NamedTuple):
    """A predictor's error on all rows, without each block or fold, and with each counted twice."""

    whole: float
    left_out: np.ndarray
    doubled: np.ndarray | None = None
    """Only the relative statistic needs it."""

    @classmethod
    def of_mean(cls, errors: np.ndarray) -> Self:
        """Resample the mean of several errors."""
        total, n = errors.sum(), len(errors)
        return cls(total / n, (total - errors) / (n - 1), (total + errors) / (n + 1))

    def times(self, scale: float) -> "Resampled":
        """Return the same for errors that are multiplied by a number."""
        doubled = None if self.doubled is None else scale * self.doubled
        return Resampled(scale * self.whole, scale * self.left_out, doubled)


@dataclass(frozen=True, eq=False)
class PairedTest:
    """What the test needs besides the errors by fold. Nothing here depends on who is ahead."""

    by_block: Mapping[str, Resampled]
    """The pooled errors of each predictor whose outputs can be scored."""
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
        by_fold, n_folds = np.array([errors, scale * baseline]), len(errors)
        if not np.isfinite(by_fold).all():
            return Gain(math.nan, (math.nan, math.nan), math.nan)
        means = by_fold.mean(axis=1)
        gain = float(means[1] - means[0]) if np.ptp(means) > self.resolution else 0.0
        # Each sample has both predictors' errors, and a factor for its standard error.
        samples: list[tuple[Resampled, Resampled, float]] = []
        freedom, factor = n_folds - 1, _SHARED_TRAINING if n_folds > 1 else 1.0
        if SELECTOR in self.by_block and name in self.by_block:
            ours, theirs = self.by_block[SELECTOR], self.by_block[name].times(scale)
            if (n_blocks := int(np.isfinite(ours.left_out + theirs.left_out).sum())) > 1:
                samples.append((ours, theirs, factor))
                if not self.is_in_time_order:
                    freedom, factor = n_blocks - 1, 1.0
        if not freedom:
            return Gain(gain, (math.nan, math.nan), math.nan)
        if n_folds > 1:
            ours, theirs = map(Resampled.of_mean, by_fold)
            samples.append((ours, theirs, factor * math.sqrt(self.n_passes)))

        quantile = float(-special.stdtrit(freedom, LEVEL / 2))
        # A score that can exceed 1 gives negative errors, which have no roots.
        if self.is_relative and by_fold.min() >= 0 and (widest := float(means.sum())) > 0:
            noises = np.max([factor * _relative_noises(*pair) for *pair, factor in samples], axis=0)
            noises *= np.sqrt(means).sum() ** 2  # This turns the statistic into the gain.
            # The size of the errors is uncertain too. It stretches the ends, and keeps their signs.
            ours, theirs, _ = samples[0]
            size = _noise(ours.left_out + theirs.left_out) / (ours.whole + theirs.whole)
            stretch = 1 + quantile * size
        else:
            each = [factor * _noise(b.left_out - a.left_out) for a, b, factor in samples]
            noises = np.full(2, max(each[0] + self.step, each[-1]))
            widest, stretch = self.widest, 1.0
        ends = np.clip(gain + quantile * noises * [-1, 1], -widest, widest)
        ends, noise = np.r_[ends * stretch, ends / stretch], noises[int(gain < 0)]
        p_value = 2 * special.stdtr(freedom, -abs(gain) / noise) if noise else gain == 0
        return Gain(gain, (float(ends.min()), float(ends.max())), float(p_value))


def _noise(left_out: np.ndarray) -> float:
    return standard_error(left_out[np.isfinite(left_out)])


def _relative_noises(ours: Resampled, theirs: Resampled) -> np.ndarray:
    """Return the standard errors of the relative gain, downwards and upwards.

    A block moves the statistic one way if it is left out, and the other way if it is doubled. For
    a mean, both give the jackknife's standard error. For a ratio, an outlier's two effects differ.
    """
    n, whole = len(ours.left_out), _relative(ours.whole, theirs.whole)
    left_out = (_relative(ours.left_out, theirs.left_out) - whole) * (n - 1)
    doubled = (_relative(ours.doubled, theirs.doubled) - whole) * (n + 1)
    effects = np.nan_to_num([left_out, doubled, np.zeros(n)])
    return np.linalg.norm([effects.min(axis=0), effects.max(axis=0)], axis=1) / (n * (n - 1)) ** 0.5


def _relative(ours: Any, theirs: Any) -> Any:
    ours, theirs = np.sqrt(np.maximum([ours, theirs], 0))
    return (theirs - ours) / np.maximum(theirs + ours, np.finfo(float).tiny)


def paired_test(
    jackknife: Jackknife, outputs: Mapping[str, Responses], chance: float, widest: float
) -> PairedTest:
    """Return the test for an assessment, from the outputs that its scorer can judge."""
    data, rows = jackknife.validation.data, jackknife.rows
    has_classes = data.classification and data.is_single_output
    is_relative = data.task == "regression"

    def resampled(responses: Responses) -> Resampled:
        doubled = jackknife.doubled(responses) if is_relative else None
        return Resampled(jackknife.pooled(responses), jackknife.left_out(responses), doubled)

    return PairedTest(
        by_block={name: resampled(each) for name, each in outputs.items()},
        is_relative=is_relative,
        is_in_time_order=jackknife.validation.folds.are_blocks,
        n_passes=len(rows) / len(np.unique(rows)),
        step=jackknife.step(outputs[SELECTOR]) if has_classes and SELECTOR in outputs else 0.0,
        resolution=_ROUNDING * abs(float(np.nan_to_num(chance))),
        widest=widest,
    )
