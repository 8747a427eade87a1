"""The sizes at which an assessment tests subsets, and the SelectKBest baseline at each."""

import math
from collections.abc import Sequence

import numpy as np

from deap_fs.data import Dataset
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import f_scores

# The report tests these sizes, as far as they lie between the smallest and the largest subset.
_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
# Costs have any unit, so it tests these digits in each of the highest powers of ten.
_DIGITS, _POWERS = (1, 2, 3, 5), 4


def tested_sizes(smallest: float, largest: float, measure: str) -> list[float]:
    """Return both ends and the round numbers between them, of "features" or of "cost"."""
    rounds: Sequence[float] = _SIZES
    if measure == "cost":
        top = math.floor(math.log10(largest or 1))
        rounds = [float(f"{digit}e{top - down}") for digit in _DIGITS for down in range(_POWERS)]
    else:
        smallest, largest = int(smallest), int(largest)
    return sorted({smallest, largest, *(size for size in rounds if smallest < size < largest)})


class KBest:
    """The features in the order of their F statistic. A named group has that of its best column.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    trained : Dataset
        The training rows of an outer fold.
    pick : sequence of int
        The columns that the selector picked on them.
    """

    def __init__(
        self, problem: FeatureSelectionProblem, trained: Dataset, pick: Sequence[int]
    ) -> None:
        self.space, self.features, data = problem.space, problem.features, problem.data
        table = data.table
        self.left_out = table.constant & (table.missing | table.text)
        # A row number would let a baseline read the target, so it gets one only if the pick has it.
        self.left_out[np.setdiff1d(data.counters.certain, pick).astype(int)] = True
        by_f = np.argsort(-f_scores(trained), kind="stable")
        self.order = self.features.of(by_f[~self.left_out[by_f]])

    def first(self, count: int | None) -> list[int]:
        """Return the columns of the best features, or with None of all."""
        return self._columns(self.order[:count])

    def within(self, size: float) -> list[int]:
        """Return the columns of the best features that fit a size, passing over those too dear."""
        if self.space.size_name != "cost":
            return self.first(int(size))
        chosen, spent, costs = [], 0.0, self.space.feature_costs()
        for feature in self.order:
            if (total := spent + costs[feature]) <= size * (1 + 1e-13):
                chosen.append(feature)
                spent = total
        return self._columns(chosen)

    def _columns(self, features: Sequence[int]) -> list[int]:
        return [c for c in self.features.columns_of(features) if not self.left_out[c]]
