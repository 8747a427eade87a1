"""Tables that are only sorted or designed keep their columns and their shuffled folds."""

from itertools import product

import numpy as np
import pytest

from deap_fs.data import Dataset

rng = np.random.default_rng(0)
NOISE = rng.normal(size=(256, 4))


@pytest.mark.parametrize(("levels", "n_factors"), [(2, 6), (2, 8), (4, 4), (6, 3)])
@pytest.mark.parametrize("interaction", [0, 2])
def test_a_factorial_design(levels, n_factors, interaction):
    X = np.array(list(product(range(levels), repeat=n_factors)), dtype=float)
    y = (
        3 * X[:, 0]
        + 2 * X[:, 1]
        + X[:, -1]
        + interaction * X[:, 0] * X[:, 1]
        + NOISE[: len(X), 0] / 2
    )
    assert Dataset(X, y).structure.order == "sorted"


@pytest.mark.parametrize("as_labels", [False, True])
def test_rows_sorted_by_two_columns(as_labels):
    X = np.c_[np.arange(256) % 4, NOISE[:, 1:]]
    X = X[np.lexsort((X[:, 1], X[:, 0]))]
    y = X[:, 0] + NOISE[:, 0] / 3 > 1.5 if as_labels else X[:, 0] + X[:, 1] + NOISE[:, 0] / 3
    assert Dataset(X, y).structure.order != "time"


@pytest.mark.parametrize("as_labels", [False, True])
@pytest.mark.parametrize("direction", [1, -1])
def test_rows_sorted_by_bands_of_age(as_labels, direction):
    ages = np.random.default_rng(1).integers(40, 90, 256)
    ages = ages[np.argsort(direction * (ages // 10), kind="stable")]
    y = ages / 8 + NOISE[:, 0]
    assert Dataset(np.c_[ages, NOISE[:, 1:]], y > 8 if as_labels else y).structure.order == "sorted"


def test_a_walk_along_year_and_month_is_still_in_time_order():
    X = np.c_[np.arange(256) // 12, np.arange(256) % 12, NOISE[:, 1]]
    assert Dataset(X, NOISE[:, 0].cumsum()).structure.order == "time"


def test_a_steep_function_of_the_sort_key():
    girth = np.sort(rng.uniform(8, 20, 31)).round(1)
    assert (
        Dataset(np.c_[girth, NOISE[:31, 1]], girth**2 / 5 + 2 * NOISE[:31, 0]).structure.order
        == "sorted"
    )


@pytest.mark.parametrize("repeats", [2, 3, 5])
def test_replicates_of_a_measurement_are_no_counter(repeats):
    ages = np.repeat(np.arange(20, 70), repeats)
    X, y = np.c_[ages, NOISE[: len(ages), 1:]], ages + 5 * NOISE[: len(ages), 0]
    assert not Dataset(X, y).unselectable.any()


@pytest.mark.parametrize("transform", [np.log1p, np.sqrt, np.square])
def test_a_transformed_row_number_is_a_counter(transform):
    X = np.c_[transform(np.arange(256.0)), NOISE]
    assert Dataset(X, np.arange(256) < 128).unselectable.tolist() == [True] + [False] * 4


def test_distinct_prices_are_no_ids():
    prices = rng.choice(4000, 256, replace=False)
    assert Dataset(np.c_[prices, NOISE], prices + 99 * NOISE[:, 0]).structure.telling_counters == []


def test_rows_that_differ_in_one_column_were_not_interpolated():
    subjects = rng.permutation(255) // 3
    assert Dataset(np.c_[NOISE[subjects], NOISE[:255, 0]], subjects % 2).structure.parents is None
