import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from deap_fs.indicators import friedman, holm, rank_sum


def test_rank_sum_gives_the_exact_p_value_and_the_direction_of_the_ranks():
    assert rank_sum([5, 6, 7, 8], [1, 2, 3, 4]) == pytest.approx((2 / 70, 1))
    # One large value raises the mean, but not the ranks.
    assert rank_sum([1, 2, 3, 1000], [5, 6, 7, 8])[1] == -1
    assert rank_sum([1, 1], [1, 1]) == rank_sum([], [1, 2]) == (1, 0)


def test_rank_sum_is_exact_with_ties():
    assert rank_sum([5, 5, 5], [8, 8, 8]) == pytest.approx((0.1, -1))
    # With two values, the test is Fisher's exact one.
    fisher = stats.fisher_exact([[30, 0], [25, 5]]).pvalue
    assert rank_sum([5] * 30, [5] * 25 + [8] * 5)[0] == pytest.approx(fisher)


SAMPLES = st.lists(st.integers(0, 6), min_size=1, max_size=6)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SAMPLES, SAMPLES)
def test_rank_sum_counts_the_permutations(first, second):
    ranks = stats.rankdata(first + second)
    sums = np.array([sum(each) for each in combinations(ranks, len(first))])
    expected = min(1, 2 * np.mean(sums <= sums[0]), 2 * np.mean(sums >= sums[0]))
    assert rank_sum(first, second)[0] == pytest.approx(expected)


def test_rank_sum_of_many_runs_is_scipys():
    first, second = np.random.default_rng(0).integers(20, size=(2, 400))
    assert rank_sum(first, second)[0] == stats.mannwhitneyu(first, second).pvalue


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=6))
def test_holm_rejects_what_the_step_down_procedure_rejects(p_values):
    rejected = []
    for p_value in sorted(p_values):
        if p_value * (len(p_values) - len(rejected)) >= 0.05:
            break
        rejected.append(p_value)
    assert sorted(p for p, q in zip(p_values, holm(p_values)) if q < 0.05) == rejected


def test_friedman_by_hand():
    ranks, p_value = friedman(np.array([[1, 2, 3], [1, 5, 9], [4, 2, 6], [0, 1, math.inf]]))
    assert ranks.tolist() == [1.25, 1.75, 3]
    # The statistic is 12 / 48 × (25 + 49 + 144) − 48 = 6.5, with two degrees of freedom.
    assert p_value == pytest.approx(math.exp(-6.5 / 2))


def test_friedman_with_ties_or_too_few_values():
    ranks, p_value = friedman(np.ones((3, 3)))
    assert (ranks.tolist(), p_value) == ([2, 2, 2], 1)
    assert math.isnan(friedman(np.array([[1, 2], [1, 2]]))[1])
    assert math.isnan(friedman(np.array([[1, 2, 3]]))[1])
