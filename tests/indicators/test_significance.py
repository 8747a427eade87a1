import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_fs.indicators import friedman, holm, rank_sum


def test_rank_sum_gives_the_exact_p_value_and_the_direction_of_the_ranks():
    assert rank_sum([5, 6, 7, 8], [1, 2, 3, 4]) == pytest.approx((2 / 70, 1))
    # One large value raises the mean, but not the ranks.
    assert rank_sum([1, 2, 3, 1000], [5, 6, 7, 8])[1] == -1
    assert rank_sum([1, 1], [1, 1]) == rank_sum([], [1, 2]) == (1, 0)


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
