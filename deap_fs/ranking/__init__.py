"""Ways to score and to order columns."""

from deap_fs.ranking._forward import Order
from deap_fs.ranking._joint_lookahead import lookahead_for
from deap_fs.ranking._lookahead import MAX_POOL, Lookahead
from deap_fs.ranking._orders import orders_for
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
    "Order",
    "column_scores",
    "f_scores",
    "f_statistic",
    "lookahead_for",
    "mutual_information",
    "orders_for",
    "relieff",
]
