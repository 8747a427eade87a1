"""The test of a gain, against values worked by hand, SciPy and simulation."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, assess
from deap_fs.assessment._comparison import _SHARED_TRAINING, PairedTest, Resampled
from deap_fs.assessment._wording import number_format, rounded

SQUARED_ERROR = {"estimator": Ridge(), "scoring": "neg_mean_squared_error"}
of_mean = Resampled.of_mean


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_one_split_gets_the_paired_t_test_of_its_rows(scale):
    ours, theirs = np.random.default_rng(0).random((2, 30))
    test = PairedTest({"selector": of_mean(scale * ours), "b": of_mean(scale * theirs)})
    found = test.of(scale * ours.mean(keepdims=True), scale * theirs.mean(keepdims=True), "b")
    expected = stats.ttest_rel(theirs, ours)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert np.divide(found.interval, scale) == pytest.approx(expected.confidence_interval())


def test_folds_raise_the_noise_and_rows_in_time_order_add_no_freedom():
    gains = np.tile([0.1, 0.3], 10)
    by_block = {"selector": of_mean(np.zeros(20)), "b": of_mean(gains)}
    for is_in_time_order, freedom in (False, 19), (True, 4):
        test = PairedTest(by_block, is_in_time_order=is_in_time_order)
        expected = stats.t.interval(0.95, freedom, 0.2, _SHARED_TRAINING * stats.sem(gains))
        assert test.of(np.zeros(5), np.full(5, 0.2), "b").interval == pytest.approx(expected)


def test_without_outputs_the_folds_are_tested():
    gains = np.array([0.02, 0.03, 0.025])
    expected = stats.t.interval(0.95, 2, 0.025, _SHARED_TRAINING * 0.005 / 3**0.5)
    assert PairedTest({}).of(np.zeros(3), gains, "b").interval == pytest.approx(expected)


def test_a_rounding_error_is_no_gain():
    errors = np.full(5, 0.3)
    assert PairedTest({}, resolution=1e-14).of(errors, errors + 1e-16, "b")[::2] == (0, 1)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.booleans(), st.sampled_from([0.1, 1, 3]), st.floats(-2, 2))
def test_the_printed_interval_excludes_zero_exactly_if_the_test_rejects(seed, relative, skew, lead):
    ours, theirs = np.random.default_rng(seed).lognormal([[0], [lead]], skew, (2, 40))
    test = PairedTest({"selector": of_mean(ours), "b": of_mean(theirs)}, relative)
    gain, interval, p_value = test.of(*(e.reshape(5, 8).mean(axis=1) for e in (ours, theirs)), "b")
    assert interval[0] <= gain <= interval[1]
    for low, high in interval, map(float, rounded(gain, *interval, keep_signs=True)[1:]):
        assert (low > 0 or high < 0) == (p_value < 0.05)


@pytest.mark.parametrize("skew", [0.1, 1, 3])
def test_an_equally_good_predictor_is_seldom_beaten(skew):
    def is_beaten(ours, theirs):
        test = PairedTest({"selector": of_mean(ours), "b": of_mean(theirs)}, True)
        return test.of(*(e.reshape(5, 8).mean(axis=1) for e in (ours, theirs)), "b").interval[0] > 0

    pairs = np.random.default_rng(0).lognormal(sigma=skew, size=(400, 2, 40))
    assert np.mean([is_beaten(*pair) for pair in pairs]) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_rows", "n_positive", "scoring", "n_groups"),
    [
        (20, 10, "roc_auc", 0),
        (100, 5, "roc_auc", 0),
        (100, 8, "average_precision", 0),
        (120, 60, "accuracy", 10),
    ],
)
def test_noise_seldom_beats_chance(n_rows, n_positive, scoring, n_groups):
    def passes(seed):
        rng, rows = np.random.default_rng(seed), np.arange(n_rows)
        X, groups = rng.normal(size=(n_rows, 8)), rows * n_groups // n_rows if n_groups else None
        if n_groups:
            X += 2 * rng.normal(size=(n_groups, 8))[groups]
        options = {"estimator": GaussianNB(), "scoring": scoring, "groups": groups}
        return assess(SelectKBest(k=1), X, rows < n_positive, **options).beats("chance")

    assert sum(map(passes, range(100))) <= stats.binom.ppf(0.9, 100, 0.05)


def test_chance_under_average_precision_is_a_random_ranking():
    X, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) % 20 == 0
    report = assess(SelectKBest(k=1), X, y, estimator=GaussianNB(), scoring="average_precision")
    # A fold's one positive is equally likely at each of 20 ranks. A constant scores only 0.05.
    assert report.comparisons["chance"].score == pytest.approx(np.mean(1 / np.r_[1:21]), abs=0.04)


def test_a_gain_shows_under_a_skewed_target():
    def beats_chance(seed):
        X = np.random.default_rng(seed).normal(size=(200, 6))
        y = np.exp(X[:, 0] + 0.3 * X[::-1, 1])
        return assess(SelectKBest(f_regression, k=1), X, y, **SQUARED_ERROR).beats("chance")

    assert sum(map(beats_chance, range(10))) >= 8


def test_one_bad_fold_does_not_hide_a_gain_in_all_and_quiet_folds_do_not_hide_a_loss():
    test, baseline = PairedTest({}, is_relative=True), np.array([20.0, 35, 60, 25, 1300])
    assert stats.ttest_1samp(baseline, 0).pvalue > 0.2
    assert test.of(baseline * [0.01, 0.1, 0.02, 0.05, 0.2], baseline, "b").interval[0] > 0
    assert test.of(baseline * [0.01, 0.01, 0.01, 0.01, 1.1], baseline, "b").p_value > 0.05


@pytest.mark.parametrize(
    ("error", "is_loss", "expected"),
    [
        (0.13, False, "0.870"),
        (0.0004, False, "0.99960"),
        (0.0, False, "1.000"),
        (0.17, True, "0.170"),
        (25432.1, True, "25,432"),
        (3e-9, True, "3.00e-09"),
    ],
)
def test_a_table_of_scores_keeps_the_digits_that_differ(error, is_loss, expected):
    assert format(error if is_loss else 1 - error, number_format(error, is_loss)) == expected


def test_the_verdict_says_worse_where_the_table_does():
    X = np.random.default_rng(0).normal(size=(200, 5))
    report = assess(SelectKBest(f_regression, k=1), X, X[:, :4].sum(axis=1) + 0.4 * X[::-1, 4])
    assert "better than chance; worse than all features; no better than" in report.verdict
    (row,) = (row for row in report.baseline_table()[1] if row[0] == "all features")
    assert re.fullmatch(r"-0\.\d+ \(-0\.\d+ to -0\.\d+\)", row[-2])


def test_a_scorer_that_no_fold_can_serve_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(Ridge, "fit", lambda *_: pytest.fail("It was fitted."))
    X = np.random.default_rng(0).normal(size=(40, 3))
    for call in (
        lambda: ParetoFeatureSelector(Ridge(), cv=LeaveOneOut()).fit(X, X[:, 0]),
        lambda: assess(VarianceThreshold(), X, X[:, 0], estimator=Ridge(), cv=LeaveOneOut()),
        lambda: FeatureSelectionProblem(X, X[:, 0] > 0, cv=LeaveOneOut(), scoring="roc_auc"),
    ):
        with pytest.raises(ValueError, match=r"undefined on a fold of 1 test row.*larger"):
            call()
