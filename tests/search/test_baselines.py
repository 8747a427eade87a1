"""The baselines, beside scikit-learn's selectors where those do the same."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector, f_regression
from sklearn.linear_model import Ridge

from deap_fs import BinaryPSO, FeatureSelectionProblem, ForwardSelection, RandomSearch, TopK

X, y = load_diabetes(return_X_y=True)
IN_ORDER = -np.arange(10)


def proposed(search):
    masks = []
    result = search.run(callback=lambda state: masks.extend(state.offspring))
    assert result.n_evals == len(masks)
    return masks


def columns(search):
    return [mask.indices for mask in proposed(search)]


def test_top_k_proposes_the_subsets_of_select_k_best():
    expected = [SelectKBest(f_regression, k=k).fit(X, y).get_support(True) for k in range(1, 11)]
    assert columns(TopK(FeatureSelectionProblem(X, y), pop_size=4)) == list(map(tuple, expected))


def test_top_k_skips_what_breaks_the_constraints():
    rules = {"required": [9], "feature_groups": [[1, 5]], "costs": [1, 1, 9] + [1] * 7}
    problem = FeatureSelectionProblem(X, y, min_features=3, max_cost=5, **rules)
    assert columns(TopK(problem, scores=IN_ORDER)) == [(0, 1, 5, 9), (0, 1, 3, 5, 9)]


def test_forward_selection_takes_scikit_learns_steps():
    masks = proposed(ForwardSelection(FeatureSelectionProblem(X, y, Ridge(0.1)), pop_size=4))
    assert np.bincount([mask.sum() for mask in masks]).tolist() == [0, *range(10, 0, -1)]
    for size in 1, 4:
        best = min((m for m in masks if m.sum() == size), key=lambda mask: mask.fitness.values)
        peer = SequentialFeatureSelector(Ridge(0.1), n_features_to_select=size, cv=3).fit(X, y)
        assert list(best) == peer.get_support().tolist()


def test_forward_selection_with_few_candidates_starts_from_the_required_features():
    problem = FeatureSelectionProblem(X, y, required=[4], max_features=3)
    assert columns(ForwardSelection(problem, n_candidates=1, scores=IN_ORDER)) == [
        (4,),
        (0, 4),
        (0, 1, 4),
    ]


@pytest.mark.parametrize("method", [TopK, ForwardSelection])
def test_with_only_required_features_there_is_one_subset(method):
    assert columns(method(FeatureSelectionProblem(X[:, :2], y, required=[0, 1]))) == [(0, 1)]


@pytest.mark.parametrize("method", [TopK, ForwardSelection, RandomSearch, BinaryPSO])
def test_a_stopped_run_resumes_exactly(method, tmp_path):
    def search():
        return method(FeatureSelectionProblem(X, y, min_features=2), 3, 40, seed=0)

    search().run(checkpoint=tmp_path / "run", callback=lambda state: state.gen == 1)
    resumed, unbroken = search().run(checkpoint=tmp_path / "run"), search().run()
    assert (resumed.population, resumed.n_evals) == (unbroken.population, unbroken.n_evals)


def test_random_sizes_are_uniform_in_their_logarithm():
    wide = np.random.default_rng(0).normal(size=(12, 999))
    problem = FeatureSelectionProblem(wide, np.arange(12) % 2)
    sizes = [mask.sum() for mask in proposed(RandomSearch(problem, max_evals=900, seed=0))]
    assert np.histogram(sizes, [1, 10, 100, 1000])[0] == pytest.approx([300] * 3, abs=45)


def test_a_swarm_finds_a_target_that_random_masks_would_miss():
    target = np.arange(40) % 3 == 0
    objectives = [("wrong", lambda mask: (mask != target).sum()), ("flat", lambda mask: 0)]
    wide = np.random.default_rng(0).normal(size=(12, 40))
    problem = FeatureSelectionProblem(wide, np.arange(12) % 2, objectives=objectives)
    assert BinaryPSO(problem, 20, 2000, seed=0).run().masks.tolist() == [target.tolist()]


@pytest.mark.parametrize(
    ("method", "argument"),
    [
        *((BinaryPSO, name) for name in ("inertia", "acceleration", "max_velocity")),
        (ForwardSelection, "n_candidates"),
        (TopK, "scores"),
    ],
)
def test_bad_options(method, argument):
    with pytest.raises(ValueError, match=argument):
        method(FeatureSelectionProblem(X, y), **{argument: -1})
