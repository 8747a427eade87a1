"""Copies and interpolated rows are found where they were planted, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets

from deap_fs.data import Dataset, Table
from deap_fs.data._copies import identical_rows

N = 120


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def structure(X, y, **options):
    task = "regression" if np.asarray(y).dtype.kind == "f" else "classification"
    return Dataset(X, y, task=task, **options).structure


def keeps_together(labels, origins):
    """Say whether rows of one origin share a label, and hardly any two origins do."""
    return len(set(zip(labels, origins))) == len(set(origins)) <= 1.02 * len(set(labels))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 40), st.booleans())
def test_identical_rows_agree_with_a_dictionary(seed, n_columns, is_sparse):
    rng = np.random.default_rng(seed)
    X = rng.choice([0.0, -0.0, 1.0, np.nan], size=(8, n_columns))[rng.integers(8, size=30)]
    X[rng.integers(30, size=5), -1] = 2.0
    firsts = {}
    expected = [firsts.setdefault(str(row + 0.0), i) for i, row in enumerate(X)]
    table = Table(sparse.csr_array(X) if is_sparse else X)
    assert identical_rows(table, np.arange(n_columns)).tolist() == expected


@pytest.mark.parametrize(
    ("n_sets", "size", "n_columns", "jitter"),
    [(50, 3, 20, 0), (50, 3, 20, 0.1), (50, 2, 3000, 0.4), (15, 12, 8, 0.01), (800, 3, 12, 0.01)],
)
@pytest.mark.parametrize("is_regression", [False, True])
def test_repeated_rows_are_found(rng, n_sets, size, n_columns, jitter, is_regression):
    origins = rng.permutation(np.repeat(np.arange(n_sets), size))
    X = rng.normal(size=(n_sets, n_columns))[origins]
    y = rng.normal(size=n_sets)[origins] if is_regression else origins % 2
    assert keeps_together(structure(X + jitter * rng.normal(size=X.shape), y).copies, origins)


@pytest.mark.parametrize(
    "form", ["sparse", "wide sparse", "missing", "text", "ids", "huge", "tiny"]
)
def test_an_oversampled_minority_is_found_in_any_table(rng, form):
    origins = np.r_[:100, rng.integers(15, size=70)]
    X = rng.normal(size=(100, 2000 if form == "wide sparse" else 20))
    if "sparse" in form or form == "missing":
        X[rng.random(X.shape) < {"sparse": 0.5, "wide sparse": 0.98, "missing": 0.1}[form]] = 0
    X = X[origins] * rng.normal(1, 0.001, size=(170, X.shape[1]))
    X = {
        "missing": np.where(X == 0, np.nan, X),
        "text": pd.DataFrame(X).assign(city=np.array(list("abc"))[origins % 3]),
        "ids": np.c_[X, np.arange(170)],
        "huge": X * 1e300,
        "tiny": X * 1e-300,
    }.get(form, sparse.csr_array(X))
    assert keeps_together(structure(X, origins < 15).copies, origins)


def test_copies_among_discrete_columns_count_if_chance_does_not_explain_them(rng):
    X = rng.integers(2, size=(400, 10))
    assert structure(X, X[:, 0]).copies is None
    assert structure(np.hstack([X[:, :5], 1 - X[:, :5]]), X[:, 0]).copies is None
    assert structure(np.c_[X[:, :5], rng.normal(size=400)], X[:, 0]).copies is None
    origins = np.r_[:400, rng.integers(30, size=300)]
    copies = structure(X[origins], origins < 30).copies
    assert np.array_equal(copies, copies[origins])


@pytest.mark.parametrize("seed", range(3))
def test_the_many_rows_of_a_common_profile_are_no_copies(seed):
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=1500)
    rates = rng.choice([0.02, 0.05, 0.2, 0.95], (3, 12))[kind]
    flags, length = rng.random((1500, 12)) < rates, rng.lognormal(kind / 2, 1.2)
    X = np.c_[flags, length, (20 * length * rng.lognormal(0, 0.2, 1500)).round()]
    assert structure(X, kind == 0).copies is None


@pytest.mark.parametrize("is_discrete", [False, True])
def test_many_visits_that_differ_in_one_column_are_copies(rng, is_discrete):
    origins = rng.permutation(np.repeat(np.arange(30), 15))
    baseline = rng.integers(2, size=(30, 40)) if is_discrete else rng.normal(size=(30, 40))
    X = np.c_[baseline[origins], rng.normal(size=450)]
    assert keeps_together(structure(X, origins % 2).copies, origins)


def test_a_first_bill_that_equals_the_total_is_not_interpolated(rng):
    months = np.where(rng.random(600) < 0.3, 1, rng.integers(2, 300, size=600))
    bills = rng.uniform(20, 100, 600)
    assert structure(np.c_[months, bills, months * bills], months < 20).interpolated == []


def test_a_shared_profile_with_unrelated_targets_is_no_copy(rng):
    X = rng.integers(9, size=(100, 30))[rng.integers(100, size=400)]
    assert structure(X, rng.integers(2, size=400)).copies is None


@pytest.mark.parametrize(("n_clusters", "n_classes"), [(3, 3), (30, 30), (8, 2)])
def test_tight_clusters_that_make_up_the_classes_are_no_copies(n_clusters, n_classes):
    X, y = datasets.make_blobs(300, 5, centers=n_clusters, cluster_std=0.01, random_state=0)
    assert structure(X, y % n_classes).copies is None


@pytest.mark.parametrize("n_columns", [1, 2, 3])
def test_near_rows_in_few_dimensions_are_no_copies(rng, n_columns):
    X = rng.lognormal(size=(300, n_columns))
    assert structure(X, X[:, 0]).copies is None


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_interpolated_class_is_noticed(rng, dtype):
    X, first = rng.normal(size=(100, 8)), rng.integers(15, size=70)
    second = (first + rng.integers(1, 4, size=70)) % 15
    X = np.vstack([X, X[first] + rng.uniform(0.02, 0.98, (70, 1)) * (X[second] - X[first])])
    y = np.r_[np.arange(100) < 15, [True] * 70]
    assert structure(X.astype(dtype), y).interpolated == [1]
    assert structure(X[:100], y[:100]).interpolated == []


@pytest.mark.parametrize("unit", [1, 0.1])
@pytest.mark.parametrize("top", [8, 40, 300])
@pytest.mark.parametrize("n_free", [2, 3])
def test_rows_on_a_lattice_were_not_interpolated(rng, unit, top, n_free):
    free = rng.integers(top, size=(400, n_free))
    X = unit * np.c_[free, free[:, 0] - free[:, 1]]
    assert structure(X, X[:, -1] > top * unit / 4).interpolated == []


def test_equal_rows_with_other_targets_are_no_copies(rng):
    X = rng.normal(size=(60, 5))[np.arange(180) % 60]
    assert structure(X, rng.normal(size=180)).copies is None
    y = np.r_[np.tile(rng.normal(size=60), 3)[:170], rng.normal(size=10)]
    assert structure(X, y).copies.tolist() == [*np.arange(170) % 60, *range(170, 180)]


def test_a_rounded_column_and_a_rounded_target_repeat_by_chance(rng):
    x = rng.uniform(1.5, 5, 272).round(1)
    assert structure(np.c_[x], (10 * x + rng.normal(scale=6, size=272)).round()).copies is None


def test_copies_in_a_tall_narrow_table_are_found(rng):
    origins = np.r_[:30_000, :3000]
    X = rng.normal(size=(30_000, 2))[origins]
    assert np.array_equal(structure(X, X[:, 0] > 0).copies, origins)


def test_copies_join_groups(rng):
    X, groups = rng.normal(size=(N, 5)), np.arange(N) // 4
    X[116:] = X[:4]
    found = structure(X, groups % 29 % 2, groups=groups)
    assert keeps_together(found.units, groups % 29)


def passengers(rng, n=400):
    """Return independent rows whose names start with their family and end with their title."""
    family, sex = rng.integers(n // 2, size=n), rng.integers(2, size=n)
    names = np.char.add(np.array([f"{number:03}" for number in family]), np.array(["m", "s"])[sex])
    deck = np.array(["first", "second", "third"])[family % 3]
    X = pd.DataFrame({"name": names, "deck": deck, "sex": sex, "age": rng.integers(70, size=n)})
    return X, (sex + (family % 3 == 0) + rng.random(n) > 1.2).astype(int)


@pytest.mark.parametrize("by", [None, "name", "deck"])
@pytest.mark.parametrize("is_regression", [False, True])
def test_the_spelling_of_labels_changes_no_structure(rng, by, is_regression):
    X, y = passengers(rng)
    y = y + 0.3 * rng.random(len(y)) if is_regression else y
    rows = np.argsort(X[by].to_numpy(), kind="stable") if by else np.arange(len(X))
    X, y, found = X.iloc[rows], y[rows], []
    for spell in str, lambda label: label[::-1], lambda label: label[1:] + label[0]:
        # Letters that no hexadecimal number has keep the names from looking like serial ids.
        labels = X[["name", "deck"]].map(spell)
        labels = labels.map(
            lambda label: label.translate(str.maketrans("0123456789", "GHIJKLMNOP"))
        )
        each = structure(X.assign(**labels), y)
        found.append((each.order, each.units.tolist()))
    assert found[0] == found[1] == found[2]
    assert found[0][1] == list(range(len(X)))


def test_near_copies_are_found_beside_labels(rng):
    origins = rng.permutation(np.arange(N) // 2)
    X = pd.DataFrame(rng.normal(size=(N, 6))[origins] + 0.01 * rng.normal(size=(N, 6)))
    X = X.assign(few=pd.Categorical(origins % 3), many=pd.Categorical(origins % 20))
    assert keeps_together(structure(X, origins % 2).copies, origins)


def test_near_rows_with_other_labels_are_no_copies(rng):
    origins = rng.permutation(np.arange(N) // 2)
    X = pd.DataFrame(rng.normal(size=(N, 6))[origins] + 0.01 * rng.normal(size=(N, 6)))
    assert structure(X.assign(kind=rng.choice(list("abc"), N)), origins % 2).copies is None
