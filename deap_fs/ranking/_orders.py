"""The orders of columns that the selector tries."""

from pkgutil import resolve_name
from typing import Any

from sklearn.neighbors import KNeighborsClassifier

from deap_fs.engines import KNNClassifier, final_model
from deap_fs.ranking._forward import Order

# Each order, with the models that gain nothing from it. A small budget uses only the first ones.
# A new order needs only its line here.
ORDERS: dict[Order, tuple[type, ...]] = {
    resolve_name("deap_fs.ranking._soft_neighbours:soft_neighbours_order"): (),
    resolve_name("deap_fs.ranking._univariate:univariate_order"): (),
    resolve_name("deap_fs.ranking._least_squares:least_squares_order"): (
        KNNClassifier,
        KNeighborsClassifier,
    ),
}


def orders_for(estimator: Any) -> list[Order]:
    """Return the orders that suit an estimator, the most useful first."""
    model = final_model(estimator)
    return [order for order, unsuited in ORDERS.items() if not isinstance(model, unsuited)]
