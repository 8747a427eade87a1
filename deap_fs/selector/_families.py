"""The families of models, and what the default method does for each."""

import math
from typing import NamedTuple

from deap_fs.engines import KNNClassifier, KNNRegressor
from deap_fs.preparation import cores, final_model, is_made_of_trees
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import (
    Order,
    additive_order,
    bayes_order,
    best_subset_order,
    boosted_elimination_order,
    forward_order,
    lasso_order,
    logistic_elimination_order,
    residual_order,
    soft_neighbours_order,
    univariate_order,
)
from deap_fs.scoring import Behaviour


class Family(NamedTuple):
    """A row of the default method's plan."""

    orders: tuple[Order, ...]
    """The most useful first. The first two overfit least, and are all that a wide table may get."""
    description: str
    """The orders, as the methods of a paper name them."""
    rows_for_labels: float = 0
    """With fewer rows per group than this, class labels get only those two. Labels carry less
    information per row than a numeric target, so greedy orders overfit them sooner."""
    seeks_pairs: bool = True
    """Whether the model can use two columns that matter only jointly."""
    searches: bool = True
    """Whether a short search improves on the orders, if fits are quick and the table is tall."""
    is_noisy: bool = False
    """Whether the error jumps from one size to the next. Every size is then compared on a wide
    table, and the pick gives up no further error for fewer features."""
    suits_log_loss: bool = True
    """Whether the model never gives the true class a probability of zero."""
    tested_below: float = 2
    """With fewer rows per group than this, the orders are tested in the folds even if fits are
    slow."""


LINEAR = Family(
    (lasso_order, forward_order, best_subset_order, logistic_elimination_order),
    "the lasso path, forward selection, swaps and (for two classes) backward elimination",
    rows_for_labels=1,
    seeks_pairs=False,
    searches=False,  # The swaps of `best_subset_order` are a search already.
    tested_below=10,
)
NEIGHBOURS = Family(
    (soft_neighbours_order, univariate_order, forward_order),
    "forward selection by soft neighbours or by regression, and a univariate ranking",
    rows_for_labels=math.inf,
    is_noisy=True,
    suits_log_loss=False,
)
BAYES = Family(
    (bayes_order, forward_order),
    "forward selection by naive Bayes or by regression",
    seeks_pairs=False,
)
TREES = Family(
    (boosted_elimination_order, additive_order, residual_order),
    "backward elimination by boosted trees, and forward selection by simpler models",
)
OTHER = Family(
    (forward_order, soft_neighbours_order, residual_order),
    "forward selection by regression, by soft neighbours or by trees",
)

_BY_SHAPE = {"linear": LINEAR, "neighbours": NEIGHBOURS, "bayes": BAYES, "trees": TREES}


def family_for(problem: FeatureSelectionProblem) -> Family:
    """Return the family of a problem's estimator."""
    return family_of(problem.validation.behaviour)


def family_of(behaviour: Behaviour) -> Family:
    """Return the family of a model, by how it responds to its columns once it is fitted."""
    # A trial would compile a kernel for these neighbours, and grow hundreds of trees for a forest.
    if type(final_model(behaviour.estimator)) in (KNNClassifier, KNNRegressor):
        return NEIGHBOURS
    if any(map(is_made_of_trees, list(cores(behaviour.estimator))[-1:])):
        return TREES
    return _BY_SHAPE.get(behaviour.shape, OTHER)
