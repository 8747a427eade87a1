"""Sensitivity at a fixed specificity, with an interval that allows for dependent rows.

Two things are uncertain: the share of cases above the threshold, and the threshold itself, which is
a quantile of the controls. The first gets Wilson's interval. The second gets Woodruff's, whose ends
are turned into sensitivities. The two margins are squared and added, as in Newcombe's interval for
a difference. Unlike a bootstrap, this draws nothing, and gives a perfect sensitivity a width.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from deap_fs.assessment._statistics import LEVEL

# Sums of weights may miss a share, such as 9 of 10, by this much.
_ROUNDING = 1e-9
# With fewer controls expected above the threshold, the true one often lies beyond them all, and
# the interval would cover under 90% of the time.
_FEWEST_ABOVE = 2


class Sensitivity(NamedTuple):
    """A point on the ROC curve of the out-of-fold outputs."""

    value: float
    """The share of the positive class that is found."""
    interval: tuple[float, float]
    """Its 95% interval. It is NaN if the other classes have too few rows to place the threshold,
    such as under 40 for 95% specificity, or if a class is in a single group."""


class Outputs:
    """The outputs for one class, with their weights and their clusters of dependent rows."""

    def __init__(self, values: np.ndarray, weights: np.ndarray, clusters: np.ndarray) -> None:
        order = values.argsort(kind="stable")
        self.values, self.shares = values[order], weights[order] / weights.sum()
        self.clusters = np.unique_inverse(clusters[order]).inverse_indices
        self.cluster_shares = np.bincount(self.clusters, self.shares)

    def quantile(self, level: float) -> float:
        """Return the lowest output that at least this share of the outputs do not exceed."""
        return self.values[self.shares.cumsum()[:-1].searchsorted(level - _ROUNDING)]

    def share_above(self, threshold: float) -> float:
        """Return the share of the outputs that exceed a threshold."""
        is_above = self.values > threshold
        return 1.0 if is_above.all() else float(self.shares @ is_above)

    def squared_margin(self, threshold: float) -> float:
        """Return t² / n, for the number n of independent rows that `share_above` is worth."""
        share, count = self.share_above(threshold), len(self.cluster_shares)
        if count < 2:
            return math.nan
        # If all rows agree, nothing shows that a cluster is worth more than one row.
        inverse = float(self.cluster_shares @ self.cluster_shares)
        if 0 < share < 1:
            sums = np.bincount(self.clusters, self.shares * ((self.values > threshold) - share))
            variance = float(sums @ sums) * count / (count - 1)
            inverse = max(variance / (share * (1 - share)), float(self.shares @ self.shares))
        return float(special.stdtrit(count - 1, LEVEL / 2) ** 2 * inverse)


def sensitivity_at(
    specificity: float, cases: Outputs, controls: Outputs, n_controls: int
) -> Sensitivity:
    """Return the highest sensitivity of any threshold with at least this specificity."""
    threshold = controls.quantile(specificity)
    value, k = cases.share_above(threshold), cases.squared_margin(threshold)
    reach = math.sqrt(controls.squared_margin(threshold) * specificity * (1 - specificity))
    if math.isnan(k + reach) or n_controls * (1 - specificity) < _FEWEST_ABOVE - _ROUNDING:
        return Sensitivity(value, (math.nan, math.nan))
    signs = np.array([-1, 1])
    wilson = (value + k / 2 + signs * math.sqrt(k * value * (1 - value) + k * k / 4)) / (1 + k)
    woodruff = [cases.share_above(controls.quantile(specificity - sign * reach)) for sign in signs]
    ends = value + signs * np.hypot(wilson - value, np.subtract(woodruff, value))
    low, high = ends.clip(0, 1).tolist()
    return Sensitivity(value, (low, high))
