import math
from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from deap_fs.indicators import (
    critical_difference,
    friedman,
    holm,
    nemenyi,
    rank_sum,
    row_ranks,
    signed_rank,
)


def test_rank_sum_gives_the_exact_p_value_and_the_direction_of_the_ranks():
    assert rank_sum([5, 6, 7, 8], [1, 2, 3, 4]) == pytest.approx((2 / 70, 1))
    # One large value raises the mean, but not the ranks.
    assert rank_sum([1, 2, 3, 1000], [5, 6, 7, 8])[1] == (4 - 12) / 16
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


def test_signed_rank_by_hand():
    # The differences 1, -1, 2, 3 have the ranks 1.5, 1.5, 3, 4. Of the 16 ways to sign them, 3
    # have negative ranks that sum to at most 1.5.
    assert signed_rank([1, 0, 2, 3, 7], [0, 1, 0, 0, 7]) == pytest.approx((6 / 16, 7 / 10))
    assert signed_rank([0.1 + 0.2], [0.3]) == signed_rank([], []) == (1, 0)
    assert signed_rank([0.2, 0.1], [0.3, 0.0]) == (1, 0)


@pytest.mark.parametrize(("n", "method"), [(6, "exact"), (30, "exact"), (300, "approx")])
def test_signed_rank_equals_scipys_without_ties(n, method):
    first, second = np.random.default_rng(n).normal(size=(2, n)) + np.array([[0.2], [0]])
    expected = stats.wilcoxon(first, second, method=method).pvalue
    assert signed_rank(first, second)[0] == pytest.approx(expected)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([-3, -2, -1, 1, 2, 3]), min_size=1, max_size=8))
def test_signed_rank_counts_the_signs_with_ties(differences):
    ranks = stats.rankdata(np.abs(differences))
    sums = np.abs(np.array(list(product((-1, 1), repeat=len(ranks)))) @ ranks)
    observed = np.sign(differences) @ ranks
    expected = np.mean(sums >= abs(observed)), observed / ranks.sum()
    assert signed_rank(differences, [0] * len(ranks)) == pytest.approx(expected)


def test_ranks_by_hand():
    losses = np.array([[1, 5, 9], [4, 2, math.inf], [0.1 + 0.2, 0.3, 0]])
    assert row_ranks(losses).tolist() == [[1, 2, 3], [2, 1, 3], [2.5, 2.5, 1]]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(3, 3), (6, 3), (3, 4)])
def test_friedmans_p_is_the_chance_that_all_rows_agree(n_rows, n_columns):
    losses = np.tile(np.arange(n_columns), (n_rows, 1))
    assert friedman(losses) == pytest.approx(math.factorial(n_columns) ** (1 - n_rows))


def test_friedmans_p_equals_brute_force_with_ties():
    losses = [[1, 2, 3], [1, 1, 3], [2, 1, 3], [1, 2, 2]]
    statistics = [
        stats.friedmanchisquare(*np.transpose([losses[0], *rows])).statistic
        for rows in product(*map(permutations, losses[1:]))
    ]
    expected = np.mean(np.array(statistics) >= statistics[0] - 1e-9)
    assert friedman(np.array(losses)) == pytest.approx(expected)


def test_friedmans_p_on_many_rows_repeats_and_nears_the_chi_square():
    losses = np.random.default_rng(0).normal(size=(40, 5)) + np.linspace(0, 0.5, 5)
    expected = stats.friedmanchisquare(*losses.T).pvalue
    assert friedman(losses) == friedman(losses) == pytest.approx(expected, abs=0.015)


def test_friedman_with_ties_or_too_few_values():
    assert friedman(np.ones((3, 3))) == 1
    assert math.isnan(friedman(np.array([[1, 2], [1, 2]])))
    assert math.isnan(friedman(np.array([[1, 2, 3]])))


def test_nemenyis_test_of_two_methods_is_the_normal_sign_test():
    # Winning 12 of 16 data sets is two standard deviations from half of them.
    assert nemenyi(np.array([1.25, 1.75]), 16)[0] == pytest.approx([1, 2 * stats.norm.sf(2)])
    assert critical_difference(2, 16, 0.05) == pytest.approx(stats.norm.isf(0.025) / 4)
