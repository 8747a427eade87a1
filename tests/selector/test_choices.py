"""Constraints, searches, the budget, who decides, and the rules that pick a subset."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from deap_fs import ParetoFeatureSelector
from deap_fs.engines._base import FastEngine
from deap_fs.selector import Subset, SubsetTable

X = np.random.default_rng(0).normal(size=(80, 200))
y = X[:, 2] + X[:, 7] > 0
SEARCHES = ["consensus", "sparse_nsga2", "nsga2", "mofs_rfga", "sparse_ea", "daea"]
COSTS = 1.0 + np.arange(200) % 3


def fit(X=X, y=y, estimator=None, sample_weight=None, **options):
    options = {"max_evals": 100, "pop_size": 10, "random_state": 0} | options
    return ParetoFeatureSelector(estimator, **options).fit(X, y, sample_weight=sample_weight)


@pytest.fixture
def evaluated(monkeypatch):
    """Each subset that is cross-validated, and on how many folds."""
    seen, original = [], FastEngine.fold_scores

    def fold_scores(engine, subsets):
        seen.extend(
            (frozenset(columns.tolist()), len(engine.validation.folds)) for columns in subsets
        )
        return original(engine, subsets)

    monkeypatch.setattr(FastEngine, "fold_scores", fold_scores)
    return seen


TOGETHER = {
    "min_features": 4,
    "max_features": 7,
    "required": [11],
    "feature_groups": [[2, 3], [11, 12], range(20, 40)],
    "costs": COSTS,
    "max_cost": 12,
}


@pytest.mark.parametrize(
    "options",
    [
        {"max_features": 5},
        {"min_features": 70},
        {"min_features": 200},
        {"required": [5, 9]},
        {"required": [5, 9], "max_features": 2},
        {"required": range(200)},
        {"feature_groups": [range(70), range(70, 140)]},
        {"feature_groups": [range(70), range(70, 200)], "estimator": RidgeClassifier()},
        {"costs": COSTS, "max_cost": 5},
        {"costs": COSTS * 0},
        {**TOGETHER, "estimator": GaussianNB()},
        *({**TOGETHER, "search": name} for name in SEARCHES),
    ],
)
def test_no_subset_breaks_a_constraint(options, evaluated):
    selector = fit(**options, cv=2)
    offered = {frozenset(row.columns) for row in selector.subsets_}
    assert offered <= {columns for columns, _ in evaluated}
    for columns, _ in evaluated:
        assert options.get("min_features", 1) <= len(columns) <= options.get("max_features", 200)
        assert columns.issuperset(options.get("required", ()))
        assert COSTS[list(columns)].sum() <= options.get("max_cost", np.inf)
        for group in options.get("feature_groups", ()):
            assert columns.issuperset(group) or columns.isdisjoint(group)
    assert selector.selection_frequency_.shape == (200,)
    assert (selector.selection_frequency_[list(options.get("required", ()))] == 1).all()


def test_of_two_equal_columns_the_cheaper_is_picked():
    selector = fit(X[:, [2, 2, 3]], X[:, 2] > 0, costs=[9, 2, 1])
    assert (selector.picked_.columns, selector.picked_.cost) == ((1,), 2)
    assert repr(selector.subsets_).split()[:2] == ["cost", "features"]


@pytest.mark.parametrize("search", SEARCHES)
def test_every_search_finds_the_signal_within_its_budget(search, evaluated):
    selector = fit(X[:, :14], search=search, max_evals=400, pop_size=20)
    assert selector.subset(2).nonzero()[0].tolist() == [2, 7]
    assert selector.selection_frequency_[[2, 7]].min() >= 0.5
    if search != "consensus":
        assert len({columns for columns, _ in evaluated}) <= 400


@pytest.mark.parametrize("budget", [10, 11, 37, 200])
@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_the_steps_of_the_default_method_share_the_budget(budget, estimator, evaluated):
    selector = fit(estimator=estimator, max_evals=budget, cv=StratifiedKFold(4))
    assert selector.subsets_[0].size == 1
    assert budget / 2 <= sum(n_folds for _, n_folds in evaluated) / 4 <= budget


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (None, (0, 1)),
        (KNeighborsClassifier(), (0, 1)),
        (DecisionTreeClassifier(), (0, 1)),
        (RidgeClassifier(), (4, 5)),
    ],
)
def test_the_estimator_decides(estimator, columns):
    data = np.random.default_rng(1).normal(size=(200, 12))
    labels = (data[:, 0] > 0) ^ (data[:, 1] > 0)
    data[:, :2] += np.sign(data[:, :2])
    data[:, 4:6] += 1.3 * labels[:, None]
    assert fit(data, labels, estimator, pick=2, cv=2, max_evals=200).picked_.columns == columns


def test_a_pair_that_matters_only_jointly_is_found_among_many():
    data = np.random.default_rng(1).normal(size=(200, 100))
    selector = fit(data, (data[:, 0] > 0) ^ (data[:, 1] > 0), max_evals=None, pop_size=60)
    assert selector.picked_.columns == (0, 1)
    assert selector.selection_frequency_[:2].min() >= 0.5


@pytest.mark.parametrize("label", [0, 1])
def test_the_scorer_decides(label):
    labels, data = np.arange(200) % 2, np.random.default_rng(1).normal(size=(200, 6))
    for column in 0, 1:  # one class is huddled in it, so all its rows are recalled
        data[labels == column, column] /= 20
    scoring = make_scorer(recall_score, pos_label=label)
    assert fit(data, labels, GaussianNB(), scoring=scoring, pick=1).picked_.columns == (label,)


@pytest.mark.parametrize("heavy", [0, 1])
def test_the_weights_decide(heavy):
    half = np.arange(80) % 2
    labels = X[np.arange(80), half] > 0
    weights = np.where(half == heavy, 1.0, 0.01)
    assert fit(X[:, :9], labels, GaussianNB(), weights, pick=1).picked_.columns == (heavy,)


def row(size, error, allowance=0.0):
    names = tuple(f"<b>{i}" for i in range(size))
    return Subset(tuple(range(size)), names, size, error, 0.04, 0.02, allowance, 0.02)


ROWS = [row(1, 0.5), row(2, 0.2), row(4, 0.13), row(6, 0.115), row(9, 0.1, 0.1), row(2, 0.3)]


@pytest.mark.parametrize(
    ("rule", "size"),
    [("knee", 2), ("lowest_error", 9), ("one_standard_error", 6), ("auto", 6), (5, 4), (99, 6)],
)
def test_rules_worked_by_hand(rule, size):
    assert SubsetTable(ROWS, max_loss=0.01).pick(rule).size == size


def test_the_table_prints_and_names_stay_text():
    table = SubsetTable(ROWS)
    assert repr(table).splitlines()[2].split() == ["2", "0.2", "0.04", "0.2", "<b>0,", "<b>1"]
    assert "&lt;b&gt;0" in table._repr_html_()
    assert "<b>" not in table._repr_html_()
    assert len(table) == len(pd.DataFrame(list(table))) == 5


def test_picking_again_needs_no_search(evaluated):
    selector = fit(min_features=2)
    evaluated.clear()
    lowest = min(row.search_error for row in selector.subsets_)
    assert selector.repick("lowest_error").picked_.search_error == lowest
    assert np.array_equal(selector.repick(2).transform(X), X[:, [2, 7]])
    assert all(2 <= selector.subset(n).sum() <= n for n in (2, 5, 10, 1000))
    with pytest.raises(ValueError, match="the smallest has 2"):
        selector.subset(1)
    with pytest.raises(ValueError, match="pick must be"):
        selector.repick(0)
    assert (selector.pick, evaluated) == (2, [])


def test_weak_independent_columns_are_found_as_well_as_by_ranking():
    hits = []
    for seed in range(4):
        rng, labels = np.random.default_rng(seed), np.arange(80) % 2
        features = rng.normal(size=(80, 500))
        features[:, :5] += 1.2 * labels[:, None]
        selector = ParetoFeatureSelector(max_features=5, random_state=seed).fit(features, labels)
        hits.append(selector.subset(5)[:5].sum())
    assert np.mean(hits) >= 4.5


def test_a_pick_is_never_beaten_by_a_smaller_subset_on_search_error():
    rows = [row(1, 0.3), row(7, 0.08, 0.05), row(12, 0.08), row(19, 0.09, -0.05)]
    assert SubsetTable(rows).pick().size == 7


@pytest.mark.parametrize("seed", range(3))
def test_allowances_are_never_negative(seed):
    table = fit(X[:, :12], estimator=GaussianNB(), random_state=seed).subsets_
    assert min(each.allowance for each in table) >= 0


def test_max_features_is_reached_even_if_it_rules_nothing_out():
    def largest(bound):
        return fit(X[:, :150], max_features=bound, cv=2).subsets_.curve[-1].size

    assert largest(None) < 149
    assert list(map(largest, (149, 150, 151))) == [149, 150, 150]
