"""Orders in which to add features. They follow smooth losses, which overfit far less than error."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from deap_fs.problem import FeatureSelectionProblem, SearchSpace
from deap_fs.ranking import Lookahead

# By a soft neighbours loss; by the pool's own ranking, which is hard to beat for weak, independent
# columns; and by least squares.
KINDS = ("neighbours", "ranking", "linear")
_SHORTLIST = 32
_DOUBT = 1.5
_RIDGE = 0.1

# From the columns chosen so far and those ruled out: places in the pool, and the loss with each.
Step = Callable[[Sequence[int], Sequence[int]], tuple[np.ndarray, np.ndarray]]


def forward_order(
    problem: FeatureSelectionProblem,
    pool: np.ndarray,
    rows: np.ndarray,
    max_size: int,
    kind: str,
) -> list[int]:
    """Add genes of a pool, ranked best first, one at a time, looking at these rows only."""
    if not len(pool):
        return []
    if kind == "ranking":
        return _grow(problem.space, pool, partial(_next_in_rank, pool), max_size)
    lookahead = Lookahead(problem.task, pool, rows, follow_folds=False)
    if kind == "linear":
        step = _least_squares_step(problem, lookahead)
    else:

        def step(chosen: Sequence[int], skip: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
            places, losses = lookahead.shortlist(chosen, _SHORTLIST, skip=skip)
            # The first picks are the best of thousands, so a low rank must be paid for.
            doubt = _DOUBT * np.log(places + 10) / len(lookahead.rows) / (len(chosen) + 1)
            return places, losses + doubt

    return _grow(problem.space, pool, step, max_size)


def _grow(space: SearchSpace, pool: np.ndarray, step: Step, max_size: int) -> list[int]:
    genes: list[int] = []
    too_large: list[int] = []
    while len(columns := space.columns(genes)) < max_size:
        places, losses = step(columns, too_large)
        if not len(places):
            break
        for gene in pool[places[np.argsort(losses, kind="stable")]].tolist():
            if space.has_room([*genes, gene]):
                genes.append(gene)
                break
            too_large.append(gene)
    return genes


def _next_in_rank(
    pool: np.ndarray, chosen: Sequence[int], skip: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(~np.isin(pool, [*chosen, *skip]))
    return places, places


def _least_squares_step(problem: FeatureSelectionProblem, lookahead: Lookahead) -> Step:
    """Judge a column by how much it lowers a ridge fit's residual, to y or to its classes."""
    task, columns = problem.task, lookahead.values.astype(np.float64)
    target = task.target[lookahead.rows, None]
    target = (target == np.unique(target)).astype(np.float64) if task.classification else target
    weights = (
        np.ones(len(target)) if task.sample_weight is None else task.sample_weight[lookahead.rows]
    )
    roots = np.sqrt(weights / (weights.sum() or 1.0))
    columns *= roots
    target = (target - (roots**2) @ target) * roots[:, None]
    # Gram-Schmidt in the space of the ridge problem, one chosen column at a time.
    products, norms = columns @ target, (columns**2).sum(axis=1) + _RIDGE
    basis: list[np.ndarray] = []
    done: set[int] = set()
    place_of = {column: place for place, column in enumerate(lookahead.pool.tolist())}

    def step(chosen: Sequence[int], skip: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        for place in [place_of[c] for c in chosen if c in place_of and c not in done]:
            overlap = columns @ columns[place] - sum(vector * vector[place] for vector in basis)
            root = np.sqrt(norms[place])
            basis.append(overlap / root)
            products[:] -= np.outer(basis[-1], products[place] / root)
            norms[:] = np.maximum(norms - basis[-1] ** 2, _RIDGE)
        done.update(chosen)
        places = np.flatnonzero(~np.isin(lookahead.pool, [*chosen, *skip]))
        return places, -(products[places] ** 2).sum(axis=1) / norms[places]

    return step
