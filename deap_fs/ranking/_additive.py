"""Forward selection for trees, by an additive model of the columns' ranks.

Trees see only the order of a column's values, and can follow a bend in its effect. A parabola in
the ranks does both. It has so few parameters that its choices vary far less than those of trees,
which matters most where rows are few.
"""

import numpy as np
from scipy import stats

from deap_fs.data import Dataset
from deap_fs.ranking._linear import stepwise
from deap_fs.ranking._raw_columns import proxies, standardised
from deap_fs.ranking._ridge import Design
from deap_fs.ranking._sample import Sample, Subsets

# Ridge penalty for terms of variance 1. Wide tables favour a higher one, and tall ones a lower one.
_PENALTY = 0.2


def additive_order(sample: Sample) -> Subsets:
    """Add, at each step, the group whose parabola most lowers the loss of a ridge regression."""
    return stepwise(sample, Design(sample, _parabolas), _PENALTY)


def _parabolas(
    data: Dataset, columns: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms of some columns, and how many each has: one, if it has only two values."""
    line = standardised(stats.rankdata(proxies(data, columns, rows), axis=1))
    bend = standardised(line**2 - line * (line**3).mean(axis=1, keepdims=True))
    is_used = np.column_stack([np.ones(len(columns), dtype=bool), bend.any(axis=1)])
    return np.stack([line, bend], axis=1)[is_used], is_used.sum(axis=1)
