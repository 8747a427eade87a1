"""The order of forward selection for a ridge regression, on y or on its one-hot classes."""

import numpy as np

from deap_fs.data import Dataset
from deap_fs.problem import SearchSpace
from deap_fs.ranking._forward import forward
from deap_fs.ranking._lookahead import sample_rows, standardised

# The penalty for columns of variance 1. It keeps near-copies of a chosen column from looking new.
_RIDGE = 0.1


def least_squares_order(
    data: Dataset, space: SearchSpace, pool: np.ndarray, rows: np.ndarray, max_size: int
) -> list[int]:
    """Add, at each step, the gene that most lowers the penalised sum of squared residuals."""
    rows = sample_rows(data, rows)
    target = data.target[rows, None]
    target = (target == np.unique(target)).astype(np.float64) if data.classification else target
    if data.y.ndim > 1:
        target = data.target_matrix(rows)
    weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
    roots = np.sqrt(weights / (weights.sum() or 1.0))
    columns = standardised(data, pool, rows) * roots
    target = (target - (roots**2) @ target) * roots[:, None]
    # This is a Cholesky factorisation of the penalised Gram matrix, one chosen column at a time.
    # `products` and `norms` hold what the chosen columns leave of each other column.
    products, norms = columns @ target, (columns**2).sum(axis=1) + _RIDGE
    factor_rows: list[np.ndarray] = []
    place_of = {column: place for place, column in enumerate(pool.tolist())}

    def step(chosen: list[int], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for place in [place_of.pop(column) for column in chosen if column in place_of]:
            overlap = columns @ columns[place] - sum(row * row[place] for row in factor_rows)
            root = np.sqrt(norms[place])
            factor_rows.append(overlap / root)
            products[:] -= np.outer(factor_rows[-1], products[place] / root)
            norms[:] = np.maximum(norms - factor_rows[-1] ** 2, _RIDGE)
        return places, -(products[places] ** 2).sum(axis=1) / norms[places]

    return forward(space, pool, step, max_size)
