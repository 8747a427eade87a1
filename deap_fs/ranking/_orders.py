"""The orders of columns that the selector tries for each family of models."""

from pkgutil import resolve_name

from deap_fs.ranking._sample import Order

# For each family: its orders, the most useful first, and how many of the first ones overfit so
# little that they can be compared untested on a wide table. A new order needs only its name here.
ORDERS = {
    "neighbours": (
        ["_soft_neighbours:soft_neighbours", "_univariate:univariate", "_linear:forward"],
        2,
    ),
    "linear": (
        ["_linear:lasso", "_linear:forward", "_linear:best_subset", "_logistic:elimination"],
        2,
    ),
    "trees": (["_boosting:elimination", "_additive:additive", "_boosting:residual"], 2),
    "bayes": (["_bayes:bayes", "_linear:forward"], 2),
    "other": (["_linear:forward", "_soft_neighbours:soft_neighbours", "_boosting:residual"], 2),
}


def orders_for(family: str, only_stable: bool = False) -> list[Order]:
    """Return the orders that suit a family of models, the most useful first."""
    names, n_stable = ORDERS[family]
    names = names[:n_stable] if only_stable else names
    return [resolve_name(f"deap_fs.ranking.{name}_order") for name in names]
