"""Nested cross-validation, against scikit-learn's own, and its report."""

import pickle
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from deap_fs import KNNClassifier, ParetoFeatureSelector, assess, nogueira_stability
from deap_fs.assessment._comparison import PairedTest
from deap_fs.selector import _estimator

X = np.random.default_rng(0).normal(size=(80, 12))
QUANTITY = X[:, 2] + X[:, 7]
y = (QUANTITY > 0).astype(int)
FOLDS = list(splitters.StratifiedKFold(3).split(X, y))


def selector(estimator=None, **options):
    options = {"max_evals": 30, "pop_size": 6, "max_features": 3, "random_state": 0} | options
    return ParetoFeatureSelector(estimator, **options)


@pytest.fixture(scope="module")
def report():
    return assess(selector(), pd.DataFrame(X).add_prefix("<i>"), y, cv=FOLDS)


@pytest.fixture
def inner(monkeypatch):
    """The task of each inner fit."""
    tasks, original = [], _estimator.method_for

    def method_for(selector, problem, seed, runner):
        tasks.append(SimpleNamespace(folds=problem.folds, **vars(problem.data)))
        return original(selector, problem, seed, runner)

    monkeypatch.setattr(_estimator, "method_for", method_for)
    return tasks


def test_errors_equal_those_of_scikit_learn_pipelines(report):
    def error(fold, *steps):
        model = make_pipeline(*steps, StandardScaler(), KNNClassifier(3))
        return 1 - splitters.cross_val_score(model, X, y, cv=[fold], scoring="balanced_accuracy")[0]

    for i, fold in enumerate(FOLDS):
        k_best = SelectKBest(k=int(report.masks[i].sum()))
        assert report.fold_errors[i] == pytest.approx(error(fold, selector(random_state=i)))
        assert report.baselines["all features"][i] == pytest.approx(error(fold))
        assert report.baselines["SelectKBest"][i] == pytest.approx(error(fold, k_best))
        one = selector(random_state=i, pick=1)
        assert report.errors_by_size[i, 0] == pytest.approx(error(fold, one))
        assert report.k_best_errors_by_size[i, 2] == pytest.approx(error(fold, SelectKBest(k=3)))
    assert report.baselines["chance"].tolist() == [0.5] * 3
    assert report.sizes.tolist() == [1, 2, 3]
    assert report.error == pytest.approx(np.mean(report.fold_errors))
    assert report.spread == pytest.approx(np.std(report.fold_errors, ddof=1))


def test_test_rows_change_nothing_but_the_held_out_errors(inner):
    train, test = FOLDS[0]
    data, labels = X.copy(), y.copy()
    data[test], labels[test] = 1e6 * data[test, ::-1], 1 - y[test]
    data[test, 0] = 1e9 * labels[test]
    first, second = (assess(selector(), *pair, cv=FOLDS[:1]) for pair in [(X, y), (data, labels)])
    assert np.array_equal(first.masks, second.masks)
    assert np.array_equal(first.search_errors_by_size, second.search_errors_by_size)
    assert all(np.array_equal(task.table.X, X[train]) for task in inner)
    assert first.error < second.error


@pytest.mark.slow
def test_noise_is_called_chance():
    noise = np.random.default_rng(0).normal(size=(60, 2000))
    result = assess(ParetoFeatureSelector(random_state=0), noise, np.arange(60) % 2)
    assert "no better than chance" in result.verdict
    assert result.search_error < 0.3 < 0.38 < result.error < 0.65
    assert result.stability < 0.3


def test_groups_reach_outer_and_inner_splits(inner):
    groups = np.arange(80) // 4
    assess(selector(), X, y, cv=2, groups=groups, sample_weight=groups + 1.0)
    assert len(inner) == 2
    for task in inner:
        assert set(np.unique(task.groups, return_counts=True)[1]) == {4}
        assert np.array_equal(task.sample_weight, task.groups + 1)
        assert all(set(task.groups[a]).isdisjoint(task.groups[b]) for a, b in task.folds)


@pytest.mark.parametrize("groups", [None, np.arange(80) // 3])
@pytest.mark.parametrize("given_to", ["assess", "selector"])
def test_time_order_holds_in_outer_and_inner_splits(inner, given_to, groups):
    ordered = splitters.TimeSeriesSplit(2, gap=1)
    outer, cv = (ordered, None) if given_to == "assess" else (2, ordered)
    assess(selector(Ridge(), cv=cv), X, QUANTITY, cv=outer, groups=groups)
    assert len(inner) == 2
    for task in inner:
        assert np.array_equal(task.y, QUANTITY[: len(task.y)])
        for train, test in task.folds:
            assert train.max() + 1 < test.min()
            assert groups is None or groups[train.max()] < groups[test.min()]


def test_chance_is_a_half_under_leave_one_out():
    labels = np.arange(12) % 2
    data = X[:12, :1] + 9 * labels[:, None]
    result = assess(selector(cv=2), data, labels, cv=splitters.LeaveOneOut())
    assert (result.error, result.baselines["chance"].mean()) == (0, 0.5)
    assert result.beats("chance")


@pytest.mark.parametrize(
    ("estimator", "target", "scoring", "metric", "chance"),
    [
        (None, QUANTITY, None, "1 - r2", 1.0),
        (Ridge(), QUANTITY, "neg_mean_squared_error", "mean_squared_error", QUANTITY.var()),
        (GaussianNB(), np.array(["a", "b"])[y], None, "1 - accuracy", 0.5),
        (GaussianNB(), y, "roc_auc", "1 - roc_auc", 0.5),
        (GaussianNB(), y, "f1", "1 - f1", 1 / 3),
    ],
)
def test_metrics_and_their_chance_levels(estimator, target, scoring, metric, chance):
    result = assess(selector(estimator, scoring=scoring, cv=2), X[:, 2:8], target, cv=3)
    assert result.metric == metric
    assert result.baselines["chance"].mean() == pytest.approx(chance, rel=0.2)
    assert result.error < chance / 2


def test_sparse_input_and_empty_columns_change_nothing(report):
    for data in sparse.coo_array(X), np.column_stack([X, np.full(80, np.nan)]):
        result = assess(selector(), data, y, cv=iter(FOLDS))
        assert result.baselines["all features"] == pytest.approx(report.baselines["all features"])
        assert result.error == pytest.approx(report.error)


def test_a_baseline_that_fails_is_reported_as_failed():
    def narrow_only(model, X, y):
        return model.score(X, y) / (X.shape[1] < 4)

    result = assess(selector(GaussianNB(), scoring=narrow_only, cv=2, max_evals=10), X, y, cv=2)
    assert "all features  12        failed" in repr(result)


def test_a_seed_leaves_the_streams_and_the_selector_alone():
    given = selector(DecisionTreeClassifier(), cv=2, max_evals=10)
    before = pickle.dumps((random.getstate(), np.random.get_state(), given))
    assess(given, X, y, cv=splitters.ShuffleSplit(1))
    assert pickle.dumps((random.getstate(), np.random.get_state(), given)) == before


@pytest.mark.filterwarnings("ignore:R.2 score is not well-defined")
def test_bad_arguments():
    with pytest.raises(ValueError, match="lists rows of the whole table"):
        assess(selector(cv=FOLDS), X, y)
    with pytest.raises(ValueError, match="undefined on a fold of 1 test row"):
        assess(selector(), X, QUANTITY, cv=splitters.LeaveOneOut())


def test_the_report_as_text_and_html(report):
    text, html = repr(report), report._repr_html_()
    assert text.startswith(f"{report.headline}, with ")
    assert f"Held-out error {report.error:.3g} ± {report.spread:.2g} (1 - balanced" in text
    assert "Selected most often: <i>2 (100%), <i>7 (100%)" in text
    assert all(report.verdict in form for form in (text, html))
    assert "&lt;i&gt;2 (100%)" in html
    assert "<i>" not in html


def test_verdicts(report):
    errors, noise = np.array([0.1, 0.2, 0.15]), np.array([0.01, -0.01, 0])
    gains = {"chance": 0.3, "worse": -0.09, "close": 0.001, "ahead": 0.02, "behind": -0.02}
    baselines = {name: errors + gain + noise for name, gain in gains.items()}
    result = replace(report, fold_errors=errors, baselines=baselines, paired_test=PairedTest({}))
    assert result.verdict == (
        "The selection is better than chance; worse than worse; no better than close. "
        "It is inconclusive against ahead, behind: more rows or folds may decide."
    )
    for rise, words in (
        (0.28, "inconclusive"),
        (0.3, "nothing shows"),
        (0.4, "worse than chance"),
    ):
        verdict = replace(result, fold_errors=errors + rise).verdict
        assert words in verdict
        assert "It is worse than worse; worse than close" in verdict


def test_a_single_split_claims_only_what_it_can():
    assert "is better than chance" in repr(assess(selector(), X, y, cv=FOLDS[:1]))
    text = repr(assess(selector(), X, QUANTITY, cv=FOLDS[:1]))
    assert "is better than chance" in text
    assert "Stability undefined" in text


def test_stability_equals_mean_overlap_corrected_for_chance():
    # For subsets of one size, Nogueira's index is Kuncheva's.
    masks = np.random.default_rng(0).permuted(np.tile(np.arange(10) < 3, (6, 1)), axis=1)
    overlap = (masks.astype(int) @ masks.T)[np.triu_indices(6, 1)].mean()
    assert nogueira_stability(masks) == pytest.approx((overlap - 0.9) / (3 - 0.9))
    assert nogueira_stability(masks[[0, 0]]) == 1
    assert np.isnan(nogueira_stability(np.ones((3, 4))))
    with pytest.raises(ValueError, match="a row of booleans per subset"):
        nogueira_stability([1, 0])


@pytest.mark.parametrize("selector", [ParetoFeatureSelector(), SelectKBest(k=1)])
def test_outer_folds_that_train_on_their_test_rows_are_refused(selector):
    table, rows = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40)
    with pytest.raises(ValueError, match="Split 0 of cv both trains and tests on 10 row"):
        assess(selector, table, rows % 2, cv=[(rows, rows[30:])])
