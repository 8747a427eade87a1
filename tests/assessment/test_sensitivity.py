"""Sensitivity at a specificity, against scikit-learn's ROC curve and a known truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from deap_fs import assess

y = np.arange(240) % 2
X = np.random.default_rng(0).normal(size=(240, 3)) + y[:, None]
WEIGHTS = np.random.default_rng(1).integers(0, 4, 240).astype(float)


def assessed(model=None, table=X, target=y, **options):
    return assess(SelectKBest(k=2), table, target, estimator=model or RidgeClassifier(), **options)


def with_outputs(report, values):
    responses = {"decision_function": values[report.out_of_fold.rows]}
    return replace(report, out_of_fold=replace(report.out_of_fold, responses=responses))


@pytest.mark.parametrize(
    ("model", "weights"),
    [(RidgeClassifier(), None), (KNeighborsClassifier(), None), (LogisticRegression(), WEIGHTS)],
)
def test_the_value_is_the_best_point_of_the_roc_curve(model, weights):
    report = assessed(model, scoring="roc_auc", sample_weight=weights)
    for label, sign in (1, 1), (0, -1):
        false, true, _ = roc_curve(
            y == label, sign * report.predictions, sample_weight=weights, drop_intermediate=False
        )
        for specificity in 0.8, 0.9, 0.95:
            value, (low, high) = report.sensitivity(specificity, label)
            assert value == pytest.approx(true[false <= 1 - specificity + 1e-9].max())
            assert 0 <= low <= value < high <= 1


@pytest.mark.parametrize("size", [1, 6])
def test_the_interval_covers_the_truth_also_in_groups(size):
    groups, rng = np.arange(240) // size, np.random.default_rng(0)
    report, truth = assessed(target=groups % 2, groups=groups), stats.norm.sf(0.8416 - 1.5)
    covered = []
    for _ in range(300):
        noise = 0.9**0.5 * rng.normal(size=240)[groups] + 0.1**0.5 * rng.normal(size=240)
        low, high = with_outputs(report, 1.5 * (groups % 2) + noise).sensitivity(0.8).interval
        covered.append(low <= truth <= high)
    assert 0.92 < np.mean(covered) < 1


def test_blocks_of_rows_in_order_count_as_groups():
    report = assessed()
    by_fold = np.zeros(240, dtype=int)
    for number, (_, test) in enumerate(report.folds):
        by_fold[test] = number
    in_order = replace(report, paired_test=replace(report.paired_test, is_in_time_order=True))
    assert in_order.sensitivity(0.8) == replace(report, units=by_fold).sensitivity(0.8)
    assert np.ptp(in_order.sensitivity(0.8).interval) > np.ptp(report.sensitivity(0.8).interval)


def test_too_few_rows_give_no_interval():
    report = assessed(table=X[:60], target=y[:60])
    assert np.isfinite(report.sensitivity(0.9).interval).all()
    assert np.isnan(report.sensitivity(0.95).interval).all()
    assert np.isnan(replace(report, units=y[:60]).sensitivity(0.8).interval).all()
    assert np.isnan(replace(report, y=np.zeros(60)).sensitivity(0.8).value)


def test_decision_values_for_pairs_of_classes_are_refused():
    report = assessed(SVC(decision_function_shape="ovo"), target=np.arange(240) % 4, cv=2)
    with pytest.raises(ValueError, match="decision_function for each class"):
        report.sensitivity(0.9, 0)
    assert "specificity" not in report.to_html()


def test_wrong_calls_are_explained():
    report = assessed(target=np.arange(240) % 3)
    for specificity in 90, 1:
        with pytest.raises(ValueError, match="specificity"):
            report.sensitivity(specificity, 0)
    with pytest.raises(ValueError, match=r"positive_class must be one of \[0, 1, 2\]"):
        report.sensitivity(0.9)
    with pytest.raises(ValueError, match="needs one column of classes"):
        assess(SelectKBest(f_regression, k=1), X, X.sum(axis=1)).sensitivity(0.9)
