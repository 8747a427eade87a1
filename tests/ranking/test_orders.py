"""The orders of columns and the soft neighbours loss, against plain implementations."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

from deap_fs import FeatureSelectionProblem
from deap_fs.ranking import Lookahead, orders_for
from deap_fs.ranking._least_squares import least_squares_order
from deap_fs.ranking._soft_neighbours import soft_neighbours_order
from deap_fs.ranking._univariate import univariate_order

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 9)) @ (np.eye(9) + 0.3 * rng.normal(size=(9, 9)))
AMOUNTS = X @ rng.normal(size=9) + rng.normal(size=40)
LABELS = AMOUNTS.argsort().argsort() ** 2 // 600
POOL, ROWS = np.array([4, 0, 7, 2, 8, 1, 3, 6, 5]), np.arange(40)
each_target = pytest.mark.parametrize("y", [AMOUNTS, LABELS], ids=["regression", "classes"])


def order_of(order, y, rows=ROWS, size=9, X=X, **options):
    problem = FeatureSelectionProblem(X, y, **options)
    return order(problem.data, problem.space, POOL, rows, size)


def greedy(loss, size):
    chosen = []
    for _ in range(size):
        rest = [column for column in POOL.tolist() if column not in chosen]
        chosen.append(min(rest, key=lambda column: loss([*chosen, column])))
    return chosen


@each_target
def test_the_least_squares_order_is_forward_selection_for_ridge(y):
    Z, target = zscore(X), np.eye(3)[y] if y is LABELS else y

    def penalised_loss(columns):
        model = Ridge(alpha=0.1 * 40).fit(Z[:, columns], target)
        return ((target - model.predict(Z[:, columns])) ** 2).sum() + 4 * (model.coef_**2).sum()

    assert order_of(least_squares_order, y) == greedy(penalised_loss, 9)


def soft_loss(y, columns):
    """The loss as `Lookahead` describes it, with every other row as a neighbour."""
    squares = cdist(zscore(X)[:, columns], zscore(X)[:, columns], "sqeuclidean")
    before = cdist(zscore(X)[:, columns[:-1]], zscore(X)[:, columns[:-1]], "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    np.fill_diagonal(before, np.inf)
    excess = (squares - before.min(axis=1, keepdims=True)) / len(columns) ** 0.5
    kernel = np.maximum(1 - excess / 64, 0.5) ** 64 * (1 - np.eye(40))
    kernel /= kernel.sum(axis=1, keepdims=True)
    if y is AMOUNTS:
        return np.mean((kernel @ zscore(y) - zscore(y)) ** 2)
    alike = y[:, None] == y
    hit, miss = (
        np.sort(np.where(side, squares, np.inf))[:, :3].mean(axis=1) + 0.1
        for side in (alike, ~alike)
    )
    losses = hit**3 / (hit**3 + miss**3) - np.log((kernel * alike).sum(axis=1) + 0.3)
    return np.average(losses, weights=np.bincount(y)[y] ** -0.5)


@each_target
@pytest.mark.parametrize("subset", [[], [2], [7, 1, 5]])
def test_the_soft_neighbours_loss(y, subset):
    lookahead = Lookahead(FeatureSelectionProblem(X, y).data, POOL, ROWS)
    places, losses = lookahead.shortlist(subset, np.flatnonzero(~np.isin(POOL, subset)), 9)
    assert len(places) == 9 - len(subset)
    assert losses == pytest.approx(
        [soft_loss(y, [*subset, POOL[place]]) for place in places], rel=2e-3
    )


@each_target
def test_the_soft_neighbours_order_is_greedy_with_a_penalty_on_rank(y):
    def loss(columns):
        return soft_loss(y, columns) + 1.5 * np.log(
            POOL.tolist().index(columns[-1]) + 10
        ) / 40 / len(columns)

    assert order_of(soft_neighbours_order, y, size=5) == greedy(loss, 5)


def test_the_univariate_order_skips_what_the_constraints_have_no_room_for():
    options = {"costs": [1, 1, 1, 1, 1, 1, 1, 9, 1], "max_cost": 4}
    assert order_of(univariate_order, AMOUNTS, **options) == [4, 0, 2, 8]


@pytest.mark.parametrize("order", orders_for(GaussianNB()))
def test_an_order_looks_only_at_its_rows(order):
    other = np.r_[X[:30], 50 * X[:10, ::-1]]
    assert order_of(order, AMOUNTS, ROWS[:30]) == order_of(
        order, np.r_[AMOUNTS[:30], AMOUNTS[:10]], ROWS[:30], X=other
    )
