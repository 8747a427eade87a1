import itertools
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_fs import FeatureSelectionProblem

NAMES = list("abcdefgh")
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 8)), columns=NAMES)
Y = np.arange(12) % 2


@st.composite
def constraints(draw):
    order, cut = draw(st.permutations(range(8))), draw(st.integers(0, 4))
    groups = [order[:cut], order[cut : cut + draw(st.integers(0, 3))]]
    named = {f"group {number}": group for number, group in enumerate(groups) if group}
    return {
        "min_features": draw(st.integers(1, 6)),
        "max_features": draw(st.integers(1, 9)),
        "required": draw(st.lists(st.integers(0, 7), max_size=2)),
        "feature_groups": draw(st.sampled_from([groups, named])),
        "costs": draw(st.lists(st.integers(0, 5), min_size=8, max_size=8)),
        "max_cost": draw(st.none() | st.integers(0, 20)),
    }


def brute_force(min_features, max_features, required, feature_groups, costs, max_cost):
    followers = set()
    if isinstance(feature_groups, dict):  # Only one column of a named group counts.
        feature_groups = feature_groups.values()
        followers = {column for group in feature_groups for column in group[1:]}
    return {
        subset
        for size in range(9)
        for subset in itertools.combinations(range(8), size)
        if min_features <= len(set(subset) - followers) <= max_features
        and set(required) <= set(subset)
        and all(len({column in subset for column in group}) < 2 for group in feature_groups)
        and (max_cost is None or sum(costs[column] for column in subset) <= max_cost)
    }


@settings(max_examples=200)
@given(constraints())
def test_the_space_is_exactly_the_feasible_masks(options):
    feasible = brute_force(**options)
    if not feasible:
        with pytest.raises(ValueError, match=r"min_features|max_features|max_cost"):
            FeatureSelectionProblem(FRAME, Y, fast_path=False, **options)
        return
    space = FeatureSelectionProblem(FRAME, Y, fast_path=False, **options).space
    listed = space.every_mask(len(feasible))
    assert sorted(mask.indices for mask in listed) == sorted(feasible)
    assert space.every_mask(len(feasible) - 1) is None
    rng = random.Random(0)
    for mask in listed[:5]:
        before = mask.indices
        space.repair(mask, rng)
        assert mask.indices == before
        assert space.allows(mask)
    for _ in range(10):
        bits = rng.choices((0, 1), k=8)
        mask, is_feasible = type(listed[0])(bits), tuple(np.flatnonzero(bits)) in feasible
        assert [space.allows(mask)] == space.allowed([mask]) == [is_feasible]
        space.repair(bits, rng)
        assert tuple(np.flatnonzero(bits)) in feasible


def test_names_and_costs():
    costs = pd.Series([0.1, 0.2, 0.3, 1, 1, 1, 1, 1], NAMES)[::-1]
    problem = FeatureSelectionProblem(
        FRAME, Y, required="a", feature_groups={"pair": ["b", "a"]}, costs=costs, max_cost=0.3
    )
    (only,) = problem.space.every_mask(10)
    assert (only.indices, problem(only)[1], problem.objective_names[1]) == ((0, 1), 0.3, "cost")


def test_constant_columns_are_left_out_unless_their_group_moves():
    frame = FRAME.assign(a=1.0, c=np.nan, e=2.0)
    space = FeatureSelectionProblem(frame, Y, feature_groups=[["a", "b"]]).space
    assert {i for mask in space.every_mask(300) for i in mask.indices} == {0, 1, 3, 5, 6, 7}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": ["z"]}, "required has 'z'"),
        ({"required": [8]}, "required has 8"),
        ({"required": [True]}, "required has True"),
        ({"required": ["a"], "X": FRAME.rename(columns={"b": "a"})}, "several columns"),
        ({"required": [1], "X": FRAME.set_axis(range(1, 9), axis=1)}, "position or a column's"),
        ({"feature_groups": [["a", "b"], ["b"]]}, "'b' in two groups"),
        ({"feature_groups": ["a", "b"]}, "a list of columns"),
        ({"costs": [1, 2]}, "each of the 8"),
        ({"costs": {"a": 1}}, "lacks columns 'b'"),
        ({"costs": [1] * 7 + [-1]}, "'h'"),
        ({"max_cost": 3}, "needs costs"),
        ({"costs": [1] * 8, "max_cost": -1}, "max_cost must be"),
        ({"max_features": 0.5}, "max_features must be"),
    ],
)
def test_bad_constraints_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelectionProblem(**{"X": FRAME, "y": Y, **options})
