"""Ways to score and order columns."""

from deap_fs.ranking._lookahead import MAX_POOL, Lookahead
from deap_fs.ranking._scores import (
    column_scores,
    f_scores,
    f_statistic,
    mutual_information,
    relieff,
)

__all__ = [
    "MAX_POOL",
    "Lookahead",
    "column_scores",
    "f_scores",
    "f_statistic",
    "mutual_information",
    "relieff",
]
