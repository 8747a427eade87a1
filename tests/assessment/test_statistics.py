"""The test of a gain, against values worked by hand, SciPy and simulation."""

import numpy as np
import pytest
from scipy import stats

from deap_fs.assessment._statistics import is_clear_gain

BASELINE = np.full(5, 10.0)
DEVIATIONS = np.array([-1.0, -1.0, 0.0, 1.0, 1.0]) / 10  # Their standard deviation is 0.1.


@pytest.mark.parametrize(("gain", "expected"), [(0.1, False), (0.1429, False), (0.1431, True)])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_bar_has_the_term_of_nadeau_and_bengio(gain, expected, scale):
    # t(0.95, 4) = 2.1318, and 2.1318 * 0.1 * sqrt(1/5 + 1/4) = 0.14301. Without 1/4 it is 0.0953.
    errors = BASELINE - gain + DEVIATIONS
    assert is_clear_gain(scale * errors, scale * BASELINE, 1 / 4) is expected


def test_without_shared_rows_it_is_the_paired_t_test():
    for errors in BASELINE - np.random.default_rng(0).normal(0.1, 0.1, size=(50, 5)):
        p_value = stats.ttest_rel(BASELINE, errors, alternative="greater").pvalue
        assert is_clear_gain(errors, BASELINE, 0) == (p_value < 0.05)


def test_one_split_is_a_z_test():
    # z(0.95) = 1.645
    assert is_clear_gain(np.array([0.417]), np.array([0.5]), 1, least_spread=0.05)
    assert not is_clear_gain(np.array([0.418]), np.array([0.5]), 1, least_spread=0.05)
    assert not is_clear_gain(np.array([0.0]), np.array([0.5]), 1)


def test_a_large_gain_is_clear_however_the_folds_differ_in_scale():
    baseline = np.array([20.0, 35.0, 60.0, 25.0, 1300.0])
    assert stats.ttest_1samp(baseline, 0, alternative="greater").pvalue > 0.1
    assert is_clear_gain(baseline * [0.01, 0.1, 0.02, 0.05, 0.2], baseline, 1 / 4)
    # Large gains in the quiet folds do not make up for a loss in the fold that counts.
    assert not is_clear_gain(baseline * [0.01, 0.01, 0.01, 0.01, 1.1], baseline, 1 / 4)


@pytest.mark.parametrize("sigma", [0.1, 1, 3])
def test_the_level_holds_between_equally_good_predictors(sigma):
    pairs = np.random.default_rng(0).lognormal(sigma=sigma, size=(600, 2, 5))
    assert np.mean([is_clear_gain(*pair, 1 / 4) for pair in pairs]) <= 0.05
