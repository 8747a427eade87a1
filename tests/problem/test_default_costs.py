"""A defaultdict gives a cost to the columns that it does not list."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from deap_fs import NSGA2, FeatureSelectionProblem, ParetoFeatureSelector, assess

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 8)), columns=list("abcdefgh"))
y = X["a"] + X["b"] + 2 * X["c"] + rng.normal(0, 0.3, 200)


def problem_with(costs, **options):
    return FeatureSelectionProblem(X, y, Ridge(), costs=costs, **options)


def test_unlisted_columns_and_groups_get_the_default_once():
    costs = defaultdict(lambda: 2, {"a": 5, "listed": 7, "f": 1})
    groups = {"listed": ["b", "c"], "unlisted": ["d", "e"], "partly": ["f", "g"]}
    problem = problem_with(costs, feature_groups=groups)
    found = [problem(X.columns.isin(list(each)))[1] for each in ("a", "bc", "de", "fg", "h")]
    assert found == [5, 7, 2, 3, 2]
    assert list(costs) == ["a", "listed", "f"]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="'z'"):
        problem_with(defaultdict(float, z=1))
    with pytest.raises(ValueError, match=r"lacks columns 'b'.*defaultdict"):
        problem_with({"a": 1})


def test_a_checkpoint_of_a_search_knows_the_default(tmp_path):
    def run(costs):
        return NSGA2(problem_with(costs), 10, 30, seed=0).run(checkpoint=tmp_path / "run")

    run(defaultdict(float, c=3))
    run(dict.fromkeys(X, 0) | {"c": 3})
    with pytest.raises(ValueError, match="other data or settings"):
        run(defaultdict(lambda: 1, c=3))


def test_a_selector_takes_free_columns(tmp_path):
    costs = defaultdict(float, c=3, h=1)
    selector = ParetoFeatureSelector(Ridge(), costs=costs, random_state=0)
    for _ in range(2):
        selector.set_params(checkpoint=tmp_path / "fit").fit(X, y)
        assert set("abc") <= set(selector.get_feature_names_out())
        assert selector.picked_.cost == 3
    assert selector.subsets_[0].cost == 0
    report = assess(selector.set_params(checkpoint=None), X, y, cv=2)
    assert report.costs["selector"].tolist() == [3, 3]
    assert list(costs) == ["c", "h"]
