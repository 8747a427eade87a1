"""Default folds, against scikit-learn's own, and the checks on folds that the user gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets
from sklearn import model_selection as splitters
from sklearn.naive_bayes import GaussianNB

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector
from deap_fs.data import Dataset, draw_folds
from deap_fs.scoring import needs_of

NOISE = np.random.default_rng(0).normal(size=(90, 6))
WALKS = np.random.default_rng(0).normal(size=(240, 6)).cumsum(axis=0)


def labelled(X, y, **options):
    return Dataset(X, y, task="classification", **options)


def as_lists(folds):
    return [(train.tolist(), test.tolist()) for train, test in folds]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
@pytest.mark.parametrize("seed", [None, 3])
def test_clean_data_get_the_folds_of_scikit_learn(name, seed):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    data = Dataset(X, y, task="regression" if name == "diabetes" else "classification")
    kind = splitters.KFold if name == "diabetes" else splitters.StratifiedKFold
    expected = kind(5, shuffle=seed is not None, random_state=seed).split(X, y)
    folds = draw_folds(5, data, seed)
    assert as_lists(folds) == as_lists(expected)
    assert folds.notes == data.notes == ()


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("grouped", [False, True])
def test_copies_stay_on_one_side(seed, grouped):
    origins = np.r_[:90, np.arange(60) % 12]
    groups = np.arange(150) // 2 if grouped else None
    folds = draw_folds(3, labelled(NOISE[origins], origins < 12, groups=groups), seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(150))
    for train, test in folds:
        assert set(origins[train]).isdisjoint(origins[test])
        assert not grouped or set(groups[train]).isdisjoint(groups[test])
        assert (origins[test] < 12).sum() == 24
    assert "60 rows are copies" in folds.notes[0]


def test_interpolated_rows_are_all_tested_and_noted():
    first = np.arange(60) % 15
    second = (first + 1 + np.arange(60) // 30) % 15
    shares = np.random.default_rng(1).uniform(0.1, 0.9, (60, 1))
    X = np.vstack([NOISE, NOISE[first] + shares * (NOISE[second] - NOISE[first])])
    folds = draw_folds(5, labelled(X, np.r_[np.arange(90) < 15, [True] * 60]), 0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(150))
    assert "Many rows of class True lie between two others" in folds.notes[-1]


@pytest.mark.parametrize("drift", [0, 0.5])
@pytest.mark.parametrize("seed", [None, 1])
def test_an_order_without_dates_changes_no_fold(drift, seed):
    values = WALKS + drift * np.c_[:240]
    data = Dataset(values[:, 1:], values[:, 0])
    usual = splitters.KFold(3, shuffle=seed is not None, random_state=seed)
    assert as_lists(draw_folds(3, data, seed)) == as_lists(usual.split(values))
    blocks = draw_folds(3, data, 1, in_row_order=True)
    assert as_lists(blocks) == as_lists(splitters.KFold(3).split(values))


def dated(X, days):
    return pd.DataFrame(X).assign(day=pd.Timestamp("2020") + pd.to_timedelta(days, "D"))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 4), st.integers(2, 6), st.booleans())
def test_folds_follow_dates_in_whatever_order_the_rows_come(seed, per_day, n_folds, as_text):
    rows = np.random.default_rng(seed).permutation(240)
    X = dated(WALKS[rows, 1:], days := rows // per_day)
    X = X.astype({"day": str}) if as_text else X
    folds = draw_folds(n_folds, Dataset(X, WALKS[rows, 0]), seed)
    assert np.concatenate([np.sort(days[test]) for _, test in folds]).tolist() == sorted(days)
    assert all(set(days[train]).isdisjoint(days[test]) for train, test in folds)
    assert "autocorrelated along 'day'" in folds.notes[0]


def test_dates_change_no_fold_of_a_problem_of_groups_or_of_an_unrelated_target():
    rows = np.random.default_rng(0).permutation(240)
    X, y, groups = dated(WALKS[rows, 1:], rows), WALKS[rows, 0], np.arange(240) // 4
    assert as_lists(draw_folds(3, Dataset(X, y))) == as_lists(splitters.KFold(3).split(X))
    by_group = splitters.GroupKFold(3, shuffle=True, random_state=1).split(X, y, groups)
    assert as_lists(draw_folds(3, Dataset(X, y, groups=groups), 1)) == as_lists(by_group)
    shuffled = splitters.KFold(3, shuffle=True, random_state=1).split(X)
    assert as_lists(draw_folds(3, Dataset(X, y[rows]), 1)) == as_lists(shuffled)


def test_rows_without_a_date_are_tested_too():
    X = dated(WALKS[:, 1:], np.where(np.arange(240) % 5, np.arange(240), np.nan))
    folds = draw_folds(4, Dataset(X, WALKS[:, 0]), 0)
    assert folds.are_blocks
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(240))


def test_blocks_of_labels_have_every_class():
    for y, n_pieces in (np.sin(np.arange(240) / 6) > 0, 1), (np.arange(240) // 60 % 2, 4):
        for _, test in draw_folds(5, labelled(dated(WALKS, np.arange(240)), y), 0):
            assert np.count_nonzero(np.diff(test) > 1) < n_pieces
            assert len(set(y[test])) == 2


def test_a_problem_shuffles_a_sorted_target():
    X = NOISE[np.argsort(NOISE[:, 2] + NOISE[:, 3] / 3)]
    problem = FeatureSelectionProblem(X, X[:, 2])
    assert problem([0, 0, 1, 0, 0, 0])[0] < 0.3
    assert "taken as sorted" in problem.notes[0]


def test_a_row_number_is_picked_only_if_it_is_required():
    X, y = np.c_[np.arange(90), NOISE], np.arange(90) // 45
    selector = ParetoFeatureSelector(max_evals=20, pop_size=6, random_state=0)
    assert all(0 not in subset.columns for subset in selector.fit(X, y).subsets_)
    assert "column 'x0'" in repr(selector.subsets_)
    assert selector.set_params(required=[0]).fit(X, y).support_[0]


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "balanced_accuracy", "average_precision"])
def test_three_positives_get_three_folds(scoring):
    y = np.arange(90) % 30 == 7
    X = np.c_[y + NOISE[:, 0] / 100, NOISE[:, 1:]]
    problem = FeatureSelectionProblem(X, y, GaussianNB(), cv=5, scoring=scoring)
    assert [y[test].sum() for _, test in problem.folds] == [1, 1, 1]
    assert "3 folds, not 5" in problem.notes[0]
    assert len(draw_folds(5, problem.data, needs=needs_of("accuracy"))) == 5


def test_the_selector_finds_no_error_in_a_perfect_column_for_three_positives():
    y = np.arange(90) % 30 == 7
    selector = ParetoFeatureSelector(scoring="f1", max_evals=20, pop_size=6, random_state=0)
    picked = selector.fit(np.c_[y, NOISE], y).picked_
    assert (picked.columns, picked.search_error) == ((0,), 0)


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_classes_of_one_or_two_rows_leave_no_fold_undefined(scoring):
    y = np.r_[np.arange(87) % 2, 2, 2, 3]
    problem = FeatureSelectionProblem(NOISE, y, GaussianNB(), cv=5, scoring=scoring)
    assert np.isfinite(problem([1, 1, 0, 0, 0, 0])[0])
    assert "leave out class 3" in " ".join(problem.notes)
    assert len(draw_folds(5, problem.data, 0, needs=needs_of("balanced_accuracy"))) == 5
    with pytest.raises(ValueError, match="class True has a single row"):
        draw_folds(5, labelled(NOISE, y == 3), 0, needs=needs_of(scoring))


def test_a_regression_target_varies_in_every_fold():
    y = np.zeros(90)
    y[[3, 9, 20]] = 1.5, 2.5, 3.5
    assert [np.count_nonzero(y[test]) for _, test in draw_folds(5, Dataset(NOISE, y))] == [1, 1, 1]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 18), min_size=5, max_size=5), st.integers(2, 6), st.integers(0, 99))
def test_five_groups_of_one_class_each_give_usable_folds(sizes, n_folds, seed):
    groups = np.repeat(np.arange(5), sizes)
    data = labelled(NOISE[: len(groups)], groups % 2, groups=groups)
    for scoring, n_tested in ("accuracy", 1), ("roc_auc", 2):
        folds = draw_folds(min(n_folds, len(groups)), data, seed, needs=needs_of(scoring))
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
        for train, test in folds:
            assert set(groups[train]).isdisjoint(groups[test])
            assert len(set(data.y[train])) == 2
            assert len(set(data.y[test])) >= n_tested


def test_shuffled_folds_of_groups_are_stratified():
    groups = np.arange(90) // 3
    data = labelled(NOISE, groups < 10, groups=groups)
    for seed in range(5):
        assert [data.y[test].sum() for _, test in draw_folds(5, data, seed)] == [6] * 5


class EveryThird:
    def split(self, X, y, groups):
        return ((np.arange(len(y)) % 3 != k, np.arange(k, len(y), 3)) for k in range(3))


@pytest.mark.parametrize(
    "cv", [EveryThird(), list(splitters.KFold(4).split(NOISE)), [(np.r_[:44], np.r_[44:90])]]
)
def test_any_folds_that_split_a_group_are_refused(cv):
    with pytest.raises(ValueError, match="both trains and tests on group"):
        draw_folds(cv, labelled(NOISE, np.arange(90) % 2, groups=np.arange(90) // 3))


@pytest.mark.filterwarnings("error")
def test_any_folds_that_keep_groups_whole_are_accepted():
    data = labelled(NOISE, np.arange(90) % 2, groups=np.arange(90) // 3)
    cv = splitters.KFold(3)
    assert as_lists(draw_folds(cv, data)) == as_lists(cv.split(NOISE))


def test_given_folds_that_leak_are_kept_and_noted():
    origins, mixed = np.arange(180) // 2, splitters.KFold(3, shuffle=True, random_state=0)
    copied = labelled(NOISE[origins], origins % 2)
    walks = Dataset(dated(WALKS[:, 1:], np.arange(240)), WALKS[:, 0])
    assert as_lists(draw_folds(mixed, copied)) == as_lists(mixed.split(origins))
    assert "have a copy" in draw_folds(mixed, copied, 0).notes[0]
    assert "neighbours in time" in draw_folds(mixed, walks, 0).notes[0]
    for data in copied, walks:
        assert draw_folds(splitters.KFold(3), data, 0).notes == ()
