"""A smooth trend is sorting, and what stays autocorrelated without it may be a series."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn import datasets

from deap_fs.data import Dataset, changes_with_target


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def order(X, y, **options):
    task = "regression" if np.asarray(y).dtype.kind == "f" else "classification"
    return Dataset(X, y, task=task, **options).structure.order


@pytest.mark.parametrize(("memory", "drift"), [(1, 0), (1, 0.3), (0.8, 0)])
@pytest.mark.parametrize("as_labels", [False, True])
def test_series_are_ambiguous_until_they_are_shuffled(rng, memory, drift, as_labels):
    values = signal.lfilter([1], [1, -memory], rng.normal(drift, size=(300, 7)), axis=0)
    X, y = values[:, 1:], values[:, 0] > np.median(values[:, 0]) if as_labels else values[:, 0]
    shuffle = rng.permutation(300)
    assert (order(X, y), order(X[shuffle], y[shuffle])) == ("ambiguous", "none")
    assert order(X, y, groups=np.arange(300) // 10) == "none"


@pytest.mark.parametrize("drift", [0.5, 1, -2])
def test_random_walks_are_ambiguous_under_a_strong_drift(rng, drift):
    walks = rng.normal(drift, size=(200, 5)).cumsum(axis=0)
    assert order(walks[:, 1:], walks[:, 0]) == "ambiguous"


def test_panels_are_ambiguous_by_subject_and_by_wave(rng):
    panel = rng.normal(size=(60, 5, 4)).cumsum(axis=0)
    for rows in panel.reshape(300, 4), panel.transpose(1, 0, 2).reshape(300, 4):
        assert order(rows[:, 1:], rows[:, 0]) == "ambiguous"
    subjects = np.arange(300) // 6
    names = pd.DataFrame({"name": [f"s{number * 7 % 50}" for number in subjects]})
    assert order(names, rng.normal(size=50)[subjects]) == "ambiguous"


def test_a_series_that_no_column_follows_can_not_leak(rng):
    assert order(rng.normal(size=(300, 6)), np.sin(np.arange(300) / 4)) == "none"


@pytest.mark.parametrize("function", [np.positive, np.exp, np.sin])
@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("by", ["target", "column", "sum"])
def test_sorted_rows_are_not_ambiguous(rng, function, noise, by):
    X = rng.normal(size=(200, 6)) + rng.normal(size=(200, 1))
    y = function(X[:, 0]) + noise * rng.normal(size=200)
    rows = np.argsort({"target": y, "column": X[:, 0], "sum": y + X[:, 1]}[by])
    assert order(X[rows], y[rows]) == "sorted"


def test_a_shared_smooth_trend_is_sorting(rng):
    values = np.linspace(0, 8, 300)[:, None] + rng.normal(size=(300, 7))
    assert order(values[:, 1:], values[:, 0]) == "sorted"


def test_a_sorted_target_of_few_values_is_sorting(rng):
    y = np.sort(rng.integers(8, size=400)).astype(float)
    assert order(y[:, None] + 0.05 * rng.normal(size=(400, 3)), y) == "sorted"


@pytest.mark.parametrize("seed", range(4))
def test_rows_grouped_by_class_show_no_order(seed):
    X, y = datasets.make_classification(300, class_sep=3, random_state=seed)
    rows = np.argsort(y, kind="stable")
    assert order(X[rows], y[rows]) == "none"


@pytest.mark.parametrize("drift", [0, 1])
def test_only_a_related_series_changes_with_the_target(rng, drift):
    walks = rng.normal(drift, size=(300, 20)).cumsum(axis=0)
    table, columns, rows = Dataset(walks, walks[:, 0]).table, np.arange(20), np.arange(300)
    y = walks[:, 0] + rng.normal(size=300)
    assert changes_with_target(table, columns, rows, y, False)
    assert not changes_with_target(table, columns[1:], rows, y, False)


def test_short_random_walks_are_ambiguous_and_short_sorted_tables_are_not(rng):
    walks = rng.normal(size=(50, 40, 4)).cumsum(axis=1)
    assert sum(order(each[:, 1:], each[:, 0]) == "ambiguous" for each in walks) >= 42
    tables = rng.normal(size=(50, 40, 4))
    tables[:, :, 1].sort(axis=1)
    assert sum(order(t[:, 1:], t[:, 1] + t[:, 0] / 2) == "ambiguous" for t in tables) <= 4


@pytest.mark.parametrize("kind", ["dates", "zoned", "periods", "level"])
def test_dates_in_a_pandas_index_count_as_those_in_a_column_do(rng, kind):
    walks, rows = rng.normal(size=(100, 3)).cumsum(axis=0), rng.permutation(100)
    days = pd.date_range("2020", periods=100, tz="UTC" if kind == "zoned" else None)
    index = {"periods": lambda: days.to_period(), "level": lambda: [np.zeros(100), days]}
    X = pd.DataFrame(walks[:, 1:], index=index.get(kind, lambda: days)()).iloc[rows]
    assert rows[Dataset(X, walks[rows, 0]).sequence].tolist() == list(range(100))
