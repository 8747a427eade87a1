"""Ways to score and to order columns."""

from deap_fs.ranking._interactions import interaction_order
from deap_fs.ranking._joint_lookahead import lookahead_for
from deap_fs.ranking._linear import value_order
from deap_fs.ranking._lookahead import MAX_POOL, Lookahead
from deap_fs.ranking._orders import orders_for
from deap_fs.ranking._raw_columns import design_matrix, proxies
from deap_fs.ranking._sample import Order, Sample, Subsets
from deap_fs.ranking._scores import (
    column_scores,
    f_scores,
    f_statistic,
    mutual_information,
    relieff,
)
from deap_fs.ranking._univariate import univariate_order

__all__ = [
    "MAX_POOL",
    "Lookahead",
    "Order",
    "Sample",
    "Subsets",
    "column_scores",
    "design_matrix",
    "f_scores",
    "f_statistic",
    "interaction_order",
    "lookahead_for",
    "mutual_information",
    "orders_for",
    "proxies",
    "relieff",
    "univariate_order",
    "value_order",
]
