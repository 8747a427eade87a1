"""The order of the F statistic, which is hard to beat for weak, independent columns."""

import numpy as np

from deap_fs.data import Dataset
from deap_fs.problem import SearchSpace
from deap_fs.ranking._forward import forward


def univariate_order(
    data: Dataset, space: SearchSpace, pool: np.ndarray, rows: np.ndarray, max_size: int
) -> list[int]:
    """Take the genes in the order of the pool."""
    return forward(space, pool, lambda chosen, places: (places, places), max_size)
