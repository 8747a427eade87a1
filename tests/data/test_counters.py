"""Row numbers are left out, suspects are named, and measurements are neither."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

from deap_fs.data import Dataset, may_name_subjects, may_number_rows

N = 120
ROWS = np.arange(N)
SORTED = ROWS // (N // 2)
rng = np.random.default_rng(0)
NOISE = rng.normal(size=(N, 3))
SHUFFLE = rng.permutation(N)


def with_column(values, name="key", y=SORTED):
    return Dataset(pd.DataFrame(NOISE).assign(**{name: values}), y)


def is_suspect(data):
    return may_number_rows(data.table, 3, ROWS, data.target, data.classification)


COUNTERS = {
    "row number": ROWS,
    "shuffled": SHUFFLE,
    "falling": 9000 - 7 * ROWS,
    "of filtered rows": np.sort(rng.choice(150, N, replace=False)),
    "scaled": np.linspace(-1, 1, N, dtype=np.float32),
    "days": pd.date_range("2020", periods=N),
    "months": pd.date_range("2020", periods=N, freq="MS"),
    "text": [f"P{number}" for number in SHUFFLE],
}
SUSPECTS = {
    "gaps": 1000 + rng.integers(1, 50, N).cumsum(),
    "random ids": np.sort(rng.choice(10**6, N, replace=False)),
    "one missing": np.where(ROWS == 7, np.nan, ROWS),
    "seconds": 1.7e9 + (1 + rng.exponential(60, N)).cumsum(),
}
MEASUREMENTS = {
    "uniform": np.sort(rng.random(N)),
    "age": np.sort(rng.integers(18, 66, N)),
    "age within sex": np.r_[20:80, 20:80],
    "replicates": ROWS // 3,
    "income": np.sort(rng.lognormal(10, 1, N).round()),
    "distinct prices": rng.choice(4000, N, replace=False),
    "sorted prices as text": [f"${price:.2f}" for price in np.sort(rng.lognormal(3, 1, N))],
    "names": sorted("".join(rng.choice(list("ghijklmnop"), 9)) for _ in ROWS),
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_column_that_numbers_the_rows_is_named_and_left_out(kind):
    data = with_column(COUNTERS[kind])
    assert data.unselectable.tolist() == [False, False, False, True]
    assert "column 'key'" in data.notes[-1]


@pytest.mark.parametrize("kind", SUSPECTS)
def test_an_uneven_numbering_is_selectable_but_suspect_if_it_tells_the_target(kind):
    data = with_column(SUSPECTS[kind])
    assert not data.unselectable.any()
    assert is_suspect(data)
    assert not is_suspect(with_column(SUSPECTS[kind], y=ROWS % 2))


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_is_neither(kind):
    data = with_column(MEASUREMENTS[kind])
    assert not data.unselectable.any()
    assert not is_suspect(data)


def test_a_name_makes_an_id_only_of_distinct_whole_numbers():
    assert with_column(MEASUREMENTS["distinct prices"], "patient_id").counters == [3]
    assert with_column(ROWS // 2, "patient_id").counters == []
    assert with_column(MEASUREMENTS["uniform"], "index").counters == []


@given(st.permutations(range(N)), st.sampled_from(["id", "key"]), st.integers(1, N - 1))
def test_one_repeated_value_makes_a_column_selectable(values, name, place):
    values[place] = values[0]
    assert with_column(values, name).counters == []


def test_ranks_and_a_table_of_nothing_but_counters_stay_selectable():
    assert Dataset(rng.random((N, 6)).argsort(axis=0), SORTED).counters == []
    assert Dataset(np.c_[ROWS], SORTED).counters == []


def names_subjects(values, y, name="key", by_name_only=False):
    data, folds = (
        with_column(values, name, y),
        list(KFold(3, shuffle=True, random_state=0).split(y)),
    )
    return may_name_subjects(data.table, 3, data.target, data.classification, folds, by_name_only)


@pytest.mark.parametrize("spell", [int, float, "P{:03}".format, "{:03}".format])
@pytest.mark.parametrize("y", [NOISE[:30, 0], np.arange(30) < 15], ids=["amounts", "by class"])
def test_subjects_are_noticed_in_any_dtype(spell, y):
    ids, y = [spell(number) for number in ROWS // 4], y[ROWS // 4]
    assert names_subjects(ids, y)
    assert not names_subjects(ids, y, by_name_only=True)
    assert names_subjects(ids, y, "patient_id", by_name_only=True)
    assert not names_subjects(ids, NOISE[:, 0], "patient_id")


def test_a_repeated_measurement_names_no_subjects():
    for ages in MEASUREMENTS["age"], ROWS // 3:
        assert not names_subjects(ages, ages + NOISE[:, 0])
    assert not names_subjects(MEASUREMENTS["age"], MEASUREMENTS["age"] > 40)
