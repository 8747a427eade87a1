"""A named group is one feature; with costs, tables and plots run by cost."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

from deap_fs import (
    MOFSRFGA,
    FeatureSelectionProblem,
    ParetoFeatureSelector,
    Result,
    assess,
    nogueira_stability,
    plots,
)
from deap_fs.search import SEARCHES
from deap_fs.storage import StorageError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 14)), columns=list("abcdefghijklmn")).assign(b=1.0)
y = 3 * X["e"] + 2 * X["c"] + X["n"] + 0.1 * RNG.normal(size=90)
GROUPS = {"panel": ["b", "d", "e", "f"], "pair": ["g", "h"]}
FEATURES = ["a", "panel", "c", "pair", *"ijklmn"]
COSTS = dict.fromkeys(FEATURES, 1.5) | {"panel": 40, "c": 0.25, "n": 6}


def problem(**options):
    return FeatureSelectionProblem(X, y, Ridge(), **{"feature_groups": GROUPS} | options)


def selector(**options):
    settings = {"feature_groups": GROUPS, "max_evals": 120, "pop_size": 10, "random_state": 0}
    return ParetoFeatureSelector(Ridge(), **settings | options)


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("search", SEARCHES.values())
def test_a_search_counts_and_shows_a_group_once(search, tmp_path):
    result = search(problem(required="panel", max_features=4), 10, 120, seed=0).run()
    assert result.subsets[:2] == [["panel"], ["panel", "c"]]
    assert result.F[:, 1].tolist() == [len(names) for names in result.subsets]
    assert X.columns[result.masks[1]].tolist() == list("bcdef")
    result.save(tmp_path / "result")
    assert repr(Result.load(tmp_path / "result")) == repr(result)
    assert texts(plots.subset_membership(result).get_yticklabels())[:2] == ["panel", "c"]


def test_a_list_of_groups_counts_columns_and_cannot_resume_a_dict(tmp_path):
    listed, mask = problem(feature_groups=list(GROUPS.values())), X.columns.isin(list("bcdef"))
    assert (problem()(mask)[1], listed(mask)[1]) == (2, 5)
    MOFSRFGA(problem(), 10, 20, seed=0).run(checkpoint=tmp_path / "run")
    with pytest.raises(StorageError, match="named groups"):
        MOFSRFGA(listed, 10, 20, seed=0).run(checkpoint=tmp_path / "run")


def test_the_selector_speaks_of_features_and_transforms_columns(tmp_path):
    fitted = selector(max_features=3, checkpoint=tmp_path / "run").fit(X, y)
    assert (fitted.picked_.names, fitted.picked_.size) == (("panel", "c", "n"), 3)
    assert fitted.get_feature_names_out().tolist() == list("bcdefn")
    assert np.array_equal(fitted.transform(X), X[list("bcdefn")])
    assert X.columns[fitted.subset(1)].tolist() == GROUPS["panel"]
    assert fitted.features_.names == FEATURES
    assert fitted.selection_frequency_.tolist() == [
        name in ("panel", "c", "n") for name in FEATURES
    ]
    assert texts(plots.selection_frequency(fitted).get_yticklabels()) == ["panel", "c", "n"]
    assert list(fitted.subsets_) == list(fitted.fit(X, y).subsets_)


def test_an_order_sees_a_group_by_the_column_that_helps():
    table = np.random.default_rng(0).normal(size=(150, 90))
    groups = {f"g{i}": range(3 * i, 3 * i + 3) for i in range(30)}
    # Column 32 has no linear trend, so that only the order of the neighbours can find it.
    options = {"feature_groups": groups, "max_features": 1, "max_evals": 10, "pop_size": 4}
    fitted = ParetoFeatureSelector(random_state=0, **options).fit(table, table[:, 32] ** 2)
    assert fitted.picked_.names == ("g10",)
    assert fitted.selection_frequency_[10] == 1


def test_an_assessment_counts_groups():
    report = assess(selector(max_features=2), X, y, cv=KFold(3))
    assert report.feature_names == FEATURES
    assert (report.sizes.tolist(), report.masks.sum(axis=1).tolist()) == ([1, 2], [2, 2, 2])
    assert X.columns[report.supports[0]].tolist() == list("bcdef")
    assert report.stability == nogueira_stability(report.masks)
    expected = 1 - cross_val_score(Ridge(), X[GROUPS["panel"]], y, cv=3)
    assert report.k_best_errors_by_size[:, 0] == pytest.approx(expected)
    assert "panel (100%), c (100%)." in repr(report)


def test_a_cost_or_a_score_may_be_given_for_a_group_or_for_its_columns():
    mask = X.columns.isin(list("bcdef"))
    by_column = dict.fromkeys(X, 1.0)
    assert problem(costs=COSTS)(mask)[1] == problem(costs=pd.Series(COSTS))(mask)[1] == 40.25
    assert problem(costs=by_column)(mask)[1] == 5
    # A group may have the name of one of its columns.
    same_name = {"e": GROUPS["panel"]}
    assert problem(feature_groups=same_name, costs=by_column)(mask)[1] == 5
    assert problem(feature_groups=same_name, costs=dict.fromkeys("aceghijklmn", 1))(mask)[1] == 2
    assert MOFSRFGA(problem(), scores=COSTS).scores.argmax() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_groups": {"a": ["b", "c"]}}, "name of a column outside it"),
        ({"feature_groups": {"none": []}}, "no columns in 'none'"),
        ({"feature_groups": {"p": ["a", "c"], "q": ["c"]}}, "'c' in two groups, 'p' and 'q'"),
        ({"feature_groups": {1: ["a"], "1": ["c"]}}, "read the same"),
        ({"feature_groups": {0: ["c", "d"]}, "required": [0]}, "write '0' for the group"),
        ({"costs": COSTS | {"g": 1}}, "both the group 'pair' and its column 'g'"),
        ({"costs": {"panel": 1}}, "costs lacks columns 'a', 'c'"),
        ({"costs": COSTS | {"panel": -1}}, "not negative: see 'panel'"),
        ({"min_features": 11}, "the 10 feature"),
        ({"required": ["panel", "g"], "max_features": 1}, "required has 2 features"),
    ],
)
def test_bad_groups_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        problem(**options)


def test_the_table_and_the_plots_of_a_selector_run_by_cost():
    fitted = selector(costs=COSTS, max_evals=None).fit(X, y)
    costs = [sum(COSTS[name] for name in row.names) for row in fitted.subsets_]
    assert costs == sorted(costs) == [row.cost for row in fitted.subsets_]
    assert fitted.subsets_.within(6.5).names == ("c", "n")
    ax = plots.error_by_size(fitted)
    drawn = sorted(cost for line in ax.lines[:-2] for cost in line.get_xdata())
    assert (ax.get_xlabel(), drawn) == ("cost", costs)
    assert (np.diff(ax.lines[0].get_ydata()) <= 0).all()
    assert fitted.subsets_.pick(1).names == ("panel",)
    assert ("n",) not in [row.names for row in fitted.subsets_]
    ax = plots.subset_membership(fitted)
    assert (ax.get_xlabel(), texts(ax.get_xticklabels())[0]) == ("subsets, by their cost", "0.25")


def test_budgets_that_buy_nothing_more_are_not_printed():
    report = assess(selector(costs={"c": 0, "e": 40}, feature_groups=None), X[["c", "e"]], y, cv=2)
    rows = repr(report).partition("cost at most")[2].splitlines()[1:]
    assert [row.split()[0] for row in rows if "±" in row] == ["0", "40"]


def test_an_assessment_runs_by_cost():
    report = assess(selector(costs=COSTS, max_cost=47), X, y, cv=KFold(3))
    assert report.sizes[:-1].tolist() == [0.25, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 30]
    cheapest = 1 - cross_val_score(Ridge(), X[["c"]], y, cv=3)
    assert report.errors_by_size[:, 0] == pytest.approx(cheapest)
    assert report.k_best_errors_by_size[:, 0] == pytest.approx(cheapest)
    assert report.costs["selector"].tolist() == [46.25] * 3
    assert "cost at most" in repr(report)
    ax = plots.error_by_size(report)
    assert (ax.get_xlabel(), ax.lines[-1].get_xdata()[0]) == ("highest cost allowed", 46.25)
