"""The orders of columns and the soft neighbours loss, against plain implementations."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, zscore
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge, lasso_path
from sklearn.naive_bayes import GaussianNB

from deap_fs import FeatureSelectionProblem
from deap_fs.ranking import Lookahead, Sample, interaction_order, value_order
from deap_fs.ranking._additive import additive_order
from deap_fs.ranking._bayes import bayes_order
from deap_fs.ranking._boosting import boosted_elimination_order, residual_order
from deap_fs.ranking._boosting_kernel import boost
from deap_fs.ranking._linear import best_subset_order, forward_order, lasso_order
from deap_fs.ranking._logistic import logistic_elimination_order as logistic_order
from deap_fs.ranking._soft_neighbours import soft_neighbours_order
from deap_fs.ranking._univariate import univariate_order

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 9)) @ (np.eye(9) + 0.3 * rng.normal(size=(9, 9)))
AMOUNTS = X @ rng.normal(size=9) + rng.normal(size=40)
LABELS = AMOUNTS.argsort().argsort() ** 2 // 600
POOL, ROWS = np.array([4, 0, 7, 2, 8, 1, 3, 6, 5]), np.arange(40)
# Logistic elimination and naive Bayes need classes, and have tests of their own.
EVERY_ORDER = [
    *(soft_neighbours_order, univariate_order, forward_order, lasso_order, best_subset_order),
    *(boosted_elimination_order, additive_order, residual_order),
]
each_target = pytest.mark.parametrize("y", [AMOUNTS, LABELS], ids=["regression", "classes"])


def order_of(order, y, rows=ROWS, size=9, X=X, **options):
    sample = Sample(FeatureSelectionProblem(X, y, **options), rows, size)
    sample.pool = POOL
    return order(sample)[-1]


def subsets_of(order, X, y, size, estimator=None, **options):
    problem = FeatureSelectionProblem(X, y, estimator, **options)
    return order(Sample(problem, np.arange(len(y)), size))


def greedy(loss, size, pool=POOL):
    chosen = []
    for _ in range(size):
        rest = [column for column in pool.tolist() if column not in chosen]
        chosen.append(min(rest, key=lambda column: loss([*chosen, column])))
    return chosen


@each_target
def test_the_forward_order_is_forward_selection_for_ridge(y):
    Z, target = zscore(X), np.eye(3)[y] if y is LABELS else y

    def penalised_loss(columns):
        model = Ridge(alpha=0.1 * 40).fit(Z[:, columns], target)
        return ((target - model.predict(Z[:, columns])) ** 2).sum() + 4 * (model.coef_**2).sum()

    assert order_of(forward_order, y) == greedy(penalised_loss, 9)


def test_the_additive_order_is_forward_selection_for_ridge_on_parabolas_of_the_ranks():
    rng = np.random.default_rng(1)
    X = np.c_[rng.lognormal(sigma=3, size=(300, 5)), rng.integers(2, size=300), np.arange(300) % 3]
    ranks = zscore(rankdata(X, axis=0))
    y = zscore(ranks**2 @ [3, 0, 1, 0, 0, 0, 2] + ranks @ [0, 2, 0, 1, 0.5, 1.5, 0])

    def penalised_loss(columns):
        bases = [np.vander(ranks[:, c], min(3, len(set(X[:, c]))), True) for c in columns]
        terms = np.hstack([np.linalg.qr(basis)[0][:, 1:] for basis in bases]) * 300**0.5
        model = Ridge(alpha=0.2 * 300).fit(terms, y)
        residual = ((y - model.predict(terms)) ** 2).sum() + 60 * (model.coef_**2).sum()
        return residual * (1 + 2 * terms.shape[1] / 300)

    expected = greedy(penalised_loss, 7, np.arange(7))
    assert subsets_of(additive_order, X, y, 7)[-1] == expected
    assert subsets_of(additive_order, np.log1p(X), y, 7)[-1] == expected
    assert subsets_of(forward_order, X, y, 7)[-1] != expected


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


@pytest.mark.parametrize("order", EVERY_ORDER)
def test_an_order_looks_only_at_its_rows(order):
    other = np.r_[X[:30], 50 * X[:10, ::-1]]
    assert order_of(order, AMOUNTS, ROWS[:30]) == order_of(
        order, np.r_[AMOUNTS[:30], AMOUNTS[:10]], ROWS[:30], X=other
    )


@pytest.mark.parametrize("order", EVERY_ORDER)
def test_an_order_keeps_to_groups_and_adds_to_the_required_columns(order):
    y = 3 * X[:, 0] + X[:, 5]
    subsets = subsets_of(order, X, y, 5, required=[0], feature_groups=[[1, 2]], max_features=5)
    assert all(0 not in groups and 2 not in groups for groups in subsets)
    assert all(1 + len(groups) + (1 in groups) <= 5 for groups in subsets)
    if order in (forward_order, best_subset_order):
        assert subsets[0] == [5]


@pytest.mark.parametrize("seed", range(3))
def test_no_single_swap_improves_a_best_subset(seed):
    rng = np.random.default_rng(seed)
    spectra = rng.normal(size=(60, 12)).cumsum(axis=1)
    y, Z = (
        spectra[:, 8] - spectra[:, 7] + spectra[:, 2] + 0.3 * rng.normal(size=60),
        zscore(spectra),
    )

    def loss(columns):
        model = Ridge(alpha=0.5).fit(Z[:, columns], y)
        return ((y - model.predict(Z[:, columns])) ** 2).sum() + 0.5 * (model.coef_**2).sum()

    subsets = subsets_of(best_subset_order, spectra, y, 4, Ridge(alpha=0.5))
    assert set(subsets[2]) == {2, 7, 8}
    for groups in subsets[1:]:
        others = set(range(12)) - set(groups)
        swaps = [[*set(groups) - {out}, new] for out in groups for new in others]
        assert loss(groups) <= min(map(loss, swaps)) * (1 + 1e-5)


def test_a_category_is_judged_by_what_it_adds_to_the_chosen_columns():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(6, size=(2, 300))
    effect = np.array([0, 1, -1, 0, 1, -1])[codes]
    # The number hides the categories' effect, so their mean targets are all about the same.
    number = rng.normal(size=300) * 3 - effect
    frame = pd.DataFrame({"a": pd.Categorical(noise), "b": pd.Categorical(codes), "c": number})
    y = number + effect + 0.1 * rng.normal(size=300)
    assert subsets_of(best_subset_order, frame, y, 2)[-1] == [2, 1]


def test_the_lasso_order_follows_scikit_learns_path():
    path = lasso_path(zscore(X), AMOUNTS - AMOUNTS.mean(), alphas=np.geomspace(5, 1e-3, 2000))[1]
    supports = [set(np.flatnonzero(coefficients)) for coefficients in path.T]
    subsets = subsets_of(lasso_order, X, AMOUNTS, 5)
    assert list(map(len, subsets)) == [1, 2, 3, 4, 5]
    assert all(set(groups) in supports for groups in subsets)


def skewed_table(seed):
    rng = np.random.default_rng(seed)
    X = zscore(rng.lognormal(size=(600, 9)) @ (np.eye(9) + 0.2 * rng.random((9, 9))))
    return X, X @ (1.5 ** rng.permutation(9) / 8) + rng.logistic(size=600) > 0


@pytest.mark.parametrize("seed", range(3))
def test_logistic_elimination_is_scikit_learns_rfe(seed):
    (X, y), model = skewed_table(seed), LogisticRegression(tol=1e-8)
    expected = RFE(model, n_features_to_select=1).fit(X, y).ranking_.argsort()
    assert subsets_of(logistic_order, X, y, 9, model)[-1] == expected.tolist()
    assert subsets_of(logistic_order, X[:40], y[:40], 9, model) == []
    assert subsets_of(logistic_order, X, X[:, 0], 9, Ridge()) == []


def test_logistic_elimination_keeps_to_its_rows_groups_and_required_columns():
    X, y = skewed_table(0)
    options = {"required": [0], "feature_groups": [[1, 2]], "estimator": LogisticRegression()}
    own, other = (
        logistic_order(Sample(FeatureSelectionProblem(X, labels, **options), np.arange(400), 9))[-1]
        for labels in (y, np.r_[y[:400], ~y[400:]])
    )
    assert own == other
    assert sorted(own) == [1, 3, 4, 5, 6, 7, 8]


def test_the_bayes_order_is_forward_selection_by_the_models_brier_score():
    def brier_score(columns):
        chances = GaussianNB().fit(X[:30, columns], LABELS[:30]).predict_proba(X[:30, columns])
        return ((chances - (LABELS[:30, None] == np.unique(LABELS[:30]))) ** 2).sum()

    pool = POOL[:6]
    sample = Sample(FeatureSelectionProblem(X, LABELS), ROWS[:30], 6)
    sample.pool = pool
    assert bayes_order(sample)[-1] == greedy(brier_score, 6, pool)


def test_the_bayes_order_finds_a_column_that_differs_only_in_variance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 200)), np.arange(400) % 2
    X[:, 150] *= 1 + y
    X[:, :2] += y[:, None]
    assert sorted(subsets_of(bayes_order, X, y, 3, required=[0])[-1]) == [1, 150]


def test_the_value_order_starts_with_what_is_cheap_for_its_worth():
    y = 3 * zscore(X[:, 0]) + zscore(X[:, 1])
    assert subsets_of(forward_order, X, y, 1) == [[0]]
    assert subsets_of(value_order, X, y, 1, costs=[100, 1, *[100] * 7]) == [[1]]


def test_the_stand_in_is_gradient_boosting():
    rng = np.random.default_rng(0)
    bins = rng.integers(8, size=(3, 200), dtype=np.uint8)
    y = np.sin(bins[0] + 1.0) * bins[1] + rng.normal(size=200)
    outputs, gains = np.full((1, 200), y.mean()), np.zeros(3)
    data = y[None], np.ones(200), False
    boost(bins, np.tile(np.arange(3), (5, 1)), data, (3, 0.5, 1e-9), outputs, gains)
    model = GradientBoostingRegressor(n_estimators=5, max_depth=3, learning_rate=0.5).fit(bins.T, y)
    assert outputs[0] == pytest.approx(model.predict(bins.T))
    assert gains / gains.sum() == pytest.approx(model.feature_importances_)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_boosted_orders_see_curves_and_forward_steps_skip_a_copy(n_classes):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(600, 30))
    table[:, 9] = table[:, 4] + 0.05 * rng.normal(size=600)
    y = 2 * np.abs(table[:, 4]) + np.abs(table[:, 20])
    y = y.argsort().argsort() * n_classes // 600 if n_classes else y
    assert set(subsets_of(boosted_elimination_order, table, y, 3)[-1]) == {4, 9, 20}
    assert set(subsets_of(residual_order, table, y, 2)[-1]) in ({4, 20}, {9, 20})


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_is_found_among_hundreds_of_columns_and_none_in_noise(seed):
    table = np.random.default_rng(seed).lognormal(size=(400, 500))
    y = (table[:, 7] > 1) ^ (table[:, 250] > 1)
    assert set(subsets_of(interaction_order, table, y, 2)[-1]) == {7, 250}
    assert subsets_of(interaction_order, table, y[::-1], 2) == []
