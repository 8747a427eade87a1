"""The order of a smooth neighbours loss, which overfits far less than the error itself."""

import numpy as np

from deap_fs.ranking._forward import forward
from deap_fs.ranking._joint_lookahead import lookahead_for
from deap_fs.ranking._lookahead import MAX_POOL
from deap_fs.ranking._sample import Sample, Subsets

# Columns kept by the rough screening at each step. More cost time, and seldom change the order.
_SHORTLIST = 32
# The weight of the penalty on a poor univariate rank, tuned for held-out error on wide data.
_RANK_PENALTY = 1.5


def soft_neighbours_order(sample: Sample) -> Subsets:
    """Add, at each step, the group that most lowers the loss of `Lookahead`."""
    pool = sample.pool[:MAX_POOL]
    lookahead = lookahead_for(sample.data, pool, sample.rows)

    def step(chosen: list[int], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, losses = lookahead.shortlist(chosen, places, _SHORTLIST)
        # Penalise columns with a poor univariate rank: among thousands, some fit by chance.
        penalty = _RANK_PENALTY * np.log(places + 10) / len(lookahead.rows) / (len(chosen) + 1)
        return places, losses + penalty

    return forward(sample, pool, step)
