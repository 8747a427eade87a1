"""Copies, time order and row numbers are found where they were planted, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, sparse
from sklearn import datasets

from deap_fs.data import Dataset, Table, _copies
from deap_fs.data._copies import identical_rows

N = 120
SORTED = np.arange(N) // (N // 2)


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
    assert structure(np.c_[months, bills, months * bills], months < 20).parents is None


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
    assert not structure(X, X[:, 0]).has_copies


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_interpolated_rows_are_traced_to_their_parents(rng, dtype):
    X, first = rng.normal(size=(100, 8)), rng.integers(15, size=70)
    second = (first + rng.integers(1, 4, size=70)) % 15
    X = np.vstack([X, X[first] + rng.uniform(0.02, 0.98, (70, 1)) * (X[second] - X[first])])
    found = structure(X.astype(dtype), np.r_[np.arange(100) < 15, [True] * 70])
    assert found.originals.tolist() == list(range(100))
    assert np.array_equal(np.sort(found.parents[100:]), np.sort(np.c_[first, second]))


@pytest.mark.parametrize(("memory", "drift"), [(1, 0), (1, 0.5), (1, 3), (0.8, 0), (0, 0)])
@pytest.mark.parametrize("as_labels", [False, True])
def test_series_are_in_time_order(rng, memory, drift, as_labels):
    values = signal.lfilter([1], [1, -memory], rng.normal(drift, size=(300, 7)), axis=0)
    if not memory:  # a trend under independent noise
        values += np.linspace(0, 8, 300)[:, None]
    y = values[:, 0] > np.median(values[:, 0]) if as_labels else values[:, 0]
    if as_labels and drift == 3:  # These labels are sorted, and the columns rise in even steps.
        values = rng.normal(size=(300, 7)).cumsum(axis=0)
    assert structure(values[:, 1:], y).order == "time"
    shuffle = rng.permutation(300)
    assert structure(values[shuffle, 1:], y[shuffle]).order == "none"


def test_alternating_series_and_running_totals_are_in_time_order(rng):
    panel = rng.normal(size=(60, 5, 4)).cumsum(axis=0).reshape(300, 4)
    totals = rng.exponential(size=(200, 4)).cumsum(axis=0)
    assert [structure(each[:, 1:], each[:, 0]).order for each in (panel, totals)] == ["time"] * 2


@pytest.mark.parametrize("function", [np.positive, np.square, np.sin])
@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("by", ["target", "column"])
def test_sorted_rows_are_not_in_time_order(rng, function, noise, by):
    X = rng.normal(size=(200, 6)) + rng.normal(size=(200, 1))
    y = function(X[:, 0]) + noise * rng.normal(size=200)
    order = np.argsort(y if by == "target" else X[:, 0])
    data = Dataset(X[order], y[order])
    assert data.structure.order == "sorted"
    assert data.counters.certain == data.structure.telling_counters == []


@pytest.mark.parametrize("seed", range(4))
def test_clusters_that_follow_one_another_are_not_in_time_order(seed):
    X, y = datasets.make_classification(300, class_sep=3, shuffle=False, random_state=seed)
    order = np.argsort(y, kind="stable")
    assert structure(X, y).order == structure(X[order], y[order]).order == "none"


COUNTERS = {
    "row number": lambda rng: np.arange(N),
    "falling": lambda rng: 9000 - 7 * np.arange(N),
    "small gaps": lambda rng: 1000 + rng.integers(1, 5, N).cumsum(),
    "random ids": lambda rng: np.sort(rng.choice(10**6, N, replace=False)),
    "scaled": lambda rng: np.linspace(-1, 1, N, dtype=np.float32),
    "restarting": lambda rng: np.r_[:50, :70],
    "one for three rows": lambda rng: np.arange(N) // 3,
    "one missing": lambda rng: np.where(np.arange(N) == 7, np.nan, np.arange(N)),
    "seconds": lambda rng: 1.7e9 + rng.exponential(60, N).cumsum(),
    "dates": lambda rng: pd.Timestamp("2020") + pd.to_timedelta(rng.poisson(1, N).cumsum(), "D"),
    "text": lambda rng: [f"P{number}" for number in range(N)],
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_column_that_counts_the_rows_is_named_and_left_out(rng, kind):
    X = pd.DataFrame(rng.normal(size=(N, 3))).assign(key=COUNTERS[kind](rng))
    data = Dataset(X, SORTED, task="classification")
    assert data.unselectable.tolist() == [False, False, False, True]
    assert "column 'key'" in data.notes[0]


@pytest.mark.parametrize("kind", ["uniform", "age", "income"])
def test_a_measurement_by_which_the_rows_are_sorted_is_kept(rng, kind):
    values = {
        "uniform": rng.random(N),
        "age": rng.integers(18, 66, N),
        "income": rng.lognormal(10, 0.7, N).round(),
    }
    data = Dataset(np.c_[np.sort(values[kind]), rng.normal(size=N)], SORTED)
    assert data.counters.certain == data.structure.telling_counters == []


def test_a_shuffled_numbering_is_an_id_only_by_its_name(rng):
    numbers = rng.permutation(N)
    X = pd.DataFrame({"rank": numbers, "patient_id": numbers + 5, "noise": rng.normal(size=N)})
    data = Dataset(X, numbers >= 60)
    assert (data.counters.certain, data.structure.telling_counters) == ([1], [0, 1])


def test_a_table_of_nothing_but_counters_keeps_them():
    assert Dataset(np.c_[np.arange(N)], SORTED).counters.certain == []


def test_copies_join_groups(rng):
    X, groups = rng.normal(size=(N, 5)), np.arange(N) // 4
    X[116:] = X[:4]
    found = structure(X, groups % 29 % 2, groups=groups)
    assert keeps_together(found.units, groups % 29)


@pytest.mark.parametrize(
    ("n_copied", "jitter", "are_apart"),
    [
        (0, 0, True),
        (400, 0.01, False),
        (400, np.r_[2.0, np.zeros(63)], False),
        (5000, 0.4, False),
    ],
    ids=["none", "a few", "other in one column", "repeated measurements"],
)
def test_bounds_rule_out_near_copies_only_where_there_are_none(rng, n_copied, jitter, are_apart):
    points = rng.normal(size=(10_000, 64))
    points[5000 : 5000 + n_copied] = points[:n_copied] + jitter * rng.normal(size=(n_copied, 64))
    queries, classes = np.sort(rng.permutation(10_000)[:128]), np.zeros(10_000, dtype=int)
    assert _copies._are_apart(points.astype(np.float32), queries, classes) is are_apart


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


def test_names_in_alphabetical_order_are_no_counter(rng):
    names = sorted("".join(rng.choice(list("ghijklmnop"), 9)) for _ in range(N))
    data = Dataset(pd.DataFrame({"name": names, "x": rng.normal(size=N)}), SORTED)
    assert data.counters.certain == []


def test_the_rows_of_one_of_many_labels_are_no_copies(rng):
    shop = rng.permutation(np.arange(600) // 6)
    X = pd.DataFrame(
        {
            "shop": pd.Categorical(shop),
            "town": pd.Categorical(shop // 2),
            "size": rng.normal(size=100)[shop] + 0.2 * rng.normal(size=600),
        }
    )
    assert structure(X, rng.normal(size=100)[shop]).copies is None


def test_near_copies_are_found_beside_labels(rng):
    origins = rng.permutation(np.arange(N) // 2)
    X = pd.DataFrame(rng.normal(size=(N, 6))[origins] + 0.01 * rng.normal(size=(N, 6)))
    X = X.assign(few=pd.Categorical(origins % 3), many=pd.Categorical(origins % 20))
    assert keeps_together(structure(X, origins % 2).copies, origins)


def test_sorted_prices_are_no_counter(rng):
    prices = [f"${price:.2f}" for price in np.sort(rng.lognormal(3, 1, N))]
    data = Dataset(pd.DataFrame({"price": prices, "x": rng.normal(size=N)}), SORTED)
    assert data.counters.certain == []
