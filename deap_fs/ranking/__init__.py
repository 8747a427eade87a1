"""Ways to score, order and test columns."""

from deap_fs.ranking._additive import additive_order
from deap_fs.ranking._association import Adjustment, Rows
from deap_fs.ranking._bayes import bayes_order
from deap_fs.ranking._boosting import boosted_elimination_order, residual_order
from deap_fs.ranking._interactions import interaction_order
from deap_fs.ranking._joint_lookahead import lookahead_for
from deap_fs.ranking._linear import best_subset_order, forward_order, lasso_order, value_order
from deap_fs.ranking._logistic import logistic_elimination_order
from deap_fs.ranking._lookahead import MAX_POOL, Lookahead, sample_rows
from deap_fs.ranking._raw_columns import design_matrix, proxies
from deap_fs.ranking._sample import Order, Sample, Subsets
from deap_fs.ranking._scores import (
    column_scores,
    f_scores,
    f_statistic,
    mutual_information,
    relieff,
)
from deap_fs.ranking._soft_neighbours import soft_neighbours_order
from deap_fs.ranking._terms import Terms, column_terms, target_terms
from deap_fs.ranking._univariate import univariate_order

__all__ = [
    "MAX_POOL",
    "Adjustment",
    "Lookahead",
    "Order",
    "Rows",
    "Sample",
    "Subsets",
    "Terms",
    "additive_order",
    "bayes_order",
    "best_subset_order",
    "boosted_elimination_order",
    "column_scores",
    "column_terms",
    "design_matrix",
    "f_scores",
    "f_statistic",
    "forward_order",
    "interaction_order",
    "lasso_order",
    "logistic_elimination_order",
    "lookahead_for",
    "mutual_information",
    "proxies",
    "relieff",
    "residual_order",
    "sample_rows",
    "soft_neighbours_order",
    "target_terms",
    "univariate_order",
    "value_order",
]
