"""The neighbours kernel against scikit-learn, and against exact arithmetic where rows tie."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from deap_fs import FeatureSelectionProblem, KNNClassifier
from deap_fs.engines.neighbours import _engine as engine
from deap_fs.engines.neighbours._plan import make_plan

SPLITTERS = [
    splitters.KFold(3, shuffle=True, random_state=0),
    splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    splitters.ShuffleSplit(2, test_size=0.3, random_state=0),
    splitters.TimeSeriesSplit(2),
]


def relatives(rng, n_masks, n_columns):
    """Masks that share most columns, as the children of one population do."""
    masks = (rng.random(n_columns) < rng.random()) ^ (rng.random((n_masks, n_columns)) < 0.1)
    masks[np.arange(n_masks), rng.integers(n_columns, size=n_masks)] = True
    return masks


def assert_matches(X, y, estimator, cv, masks, **options):
    problem = FeatureSelectionProblem(X, y, estimator, cv=cv, **options)
    assert problem.uses_fast_path
    expected = [1 - splitters.cross_val_score(estimator, X[:, m], y, cv=cv).mean() for m in masks]
    assert [error for error, _ in problem.evaluate_batch(masks)] == pytest.approx(
        expected, abs=1e-9
    )


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.integers(1, 10),
    st.sampled_from([None, StandardScaler(), StandardScaler(with_std=False), MinMaxScaler()]),
    st.sampled_from([KNeighborsClassifier, KNeighborsRegressor]),
    st.sampled_from(SPLITTERS),
)
def test_equals_cross_val_score(seed, k, scaler, model, cv):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(33, 200), rng.integers(1, 150)
    X = rng.normal(size=(n, d)) * 10 ** rng.uniform(-2, 2, d)
    y = rng.integers(rng.integers(2, 7), size=n)
    estimator = make_pipeline(scaler, model(k)) if scaler else model(k)
    assert_matches(X, y, estimator, cv, relatives(rng, 5, d))


def test_leave_one_out_and_all_rows_as_neighbours():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(18, 6)), np.arange(18) % 3
    for k in 3, 17:
        estimator = make_pipeline(StandardScaler(), KNeighborsClassifier(k))
        assert_matches(X, y, estimator, splitters.LeaveOneOut(), relatives(rng, 2, 6))


@pytest.mark.parametrize("gap", [1e-6, 1e-9, 1e-11])
@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_near_ties_are_decided_in_full_precision(gap, unit):
    rng = np.random.default_rng(1)
    base = rng.normal(size=(30, 70))
    X = np.vstack([base + gap * rng.normal(size=base.shape) for _ in range(4)]) * unit
    X[:30] = rng.normal(size=base.shape) * unit
    folds = [(np.arange(30, 120), np.arange(30))]
    exact = KNeighborsClassifier(1, algorithm="kd_tree")
    assert_matches(X, rng.integers(2, size=120), exact, folds, relatives(rng, 6, 70))


def exact_error(X, y, folds, k):
    errors = []
    for train, test in folds:
        wrong = 0
        for row in test:
            distances = ((X[train] - X[row]) ** 2).sum(axis=1)
            cut = np.sort(distances)[k - 1]
            near, tied = y[train][distances < cut], y[train][distances == cut]
            share = Fraction(k - len(near), len(tied))
            votes = [int((near == c).sum()) + share * int((tied == c).sum()) for c in range(3)]
            wrong += votes.index(max(votes)) != y[row]
        errors.append(wrong / len(test))
    return np.mean(errors)


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([np.asarray, sparse.csr_matrix]))
def test_tied_rows_share_the_votes(seed, k, container):
    rng = np.random.default_rng(seed)
    X, y = rng.choice([0, 0, 0, 1, 2], size=(130, 7)), np.sort(rng.integers(3, size=130))
    problem = FeatureSelectionProblem(container(X), y, KNNClassifier(k))
    masks = relatives(rng, 3, 7)
    expected = [exact_error(X[:, mask], y, problem.folds, k) for mask in masks]
    assert [error for error, _ in problem.evaluate_batch(masks)] == pytest.approx(expected)


def test_row_order_never_matters():
    rng = np.random.default_rng(2)
    X, y = rng.integers(3, size=(90, 5)), np.repeat([0, 1], 45)
    order, masks = rng.permutation(90), relatives(rng, 20, 5)
    first = FeatureSelectionProblem(X, y)
    moved = [tuple(np.argsort(order)[rows] for rows in fold) for fold in first.folds]
    second = FeatureSelectionProblem(X[order], y[order], cv=moved)
    assert first.evaluate_batch(masks) == second.evaluate_batch(masks)


@pytest.mark.parametrize("estimator", [None, KNNClassifier(3)])
def test_a_large_offset_changes_nothing(estimator):
    rng = np.random.default_rng(3)
    y = np.arange(150) % 2
    X = rng.normal(size=(150, 16)) + y[:, None]
    plain, shifted = (FeatureSelectionProblem(Z, y, estimator)([1] * 16) for Z in (X, X + 1e9))
    assert plain == shifted
    assert plain[0] < 0.1


def test_batches_and_threads_change_nothing():
    X, y = load_breast_cancer(return_X_y=True)
    masks = relatives(np.random.default_rng(4), 230, 30)
    one_by_one = list(map(FeatureSelectionProblem(X, y, n_jobs=1), masks))
    assert FeatureSelectionProblem(X, y, n_jobs=2).evaluate_batch(masks) == one_by_one


def test_sparse_input_is_unpacked_in_pieces(monkeypatch):
    monkeypatch.setattr(engine, "_MAX_UNPACKED_VALUES", 40 * 60)
    rng = np.random.default_rng(5)
    X = sparse.random(60, 200, density=0.8, format="csr", random_state=0)
    masks = rng.random((12, 200)) < np.array([0.1] * 5 + [0.6] + [0.1] * 6)[:, None]
    estimator = make_pipeline(StandardScaler(with_mean=False), KNeighborsClassifier(3))
    assert_matches(X, np.arange(60) % 2, estimator, 3, masks)


def test_no_rows_by_rows_matrix():
    rng = np.random.default_rng(6)
    X, y = rng.normal(size=(8000, 4)), rng.integers(2, size=8000)
    FeatureSelectionProblem(X[:50], y[:50])([1] * 4)  # compiling allocates too
    tracemalloc.start()
    FeatureSelectionProblem(X, y)([1] * 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # The distances of all pairs would take 256 MB as float32.


def carried_out(subsets, n_columns, max_bundles):
    """Return the columns that a plan sums for each subset, its terms, and its buffers."""
    edges = np.cumsum([0, *map(len, subsets)])
    steps, terms = make_plan(np.concatenate(subsets), edges, n_columns, max_bundles)
    buffers, reached = {0: []}, {}
    for source, target, start, stop, end, subset in steps:
        bundled = [column for buffer in terms[stop:end] for column in buffers[buffer]]
        buffers[target] = reached[subset] = buffers[source] + terms[start:stop].tolist() + bundled
    return [sorted(reached[i]) for i in range(len(subsets))], len(terms), len(buffers)


def crossed(rng, n_masks, n_columns):
    """Return masks that each take ten stretches of columns from four random founders."""
    founders = rng.random((4, n_columns)) < 0.5
    sources = rng.integers(4, size=(n_masks, 10)).repeat(n_columns // 10, axis=1)
    return founders[sources, np.arange(n_columns)]


@given(
    st.integers(0, 10**6),
    st.integers(1, 40),
    st.sampled_from([0, 3, 300]),
    st.sampled_from([relatives, crossed, lambda rng, *shape: rng.random(shape) < 0.5]),
)
def test_the_plan_adds_each_subsets_columns_exactly_once(seed, n_masks, max_bundles, draw):
    subsets = [np.flatnonzero(m) for m in draw(np.random.default_rng(seed), n_masks, 600)]
    sums, _, n_buffers = carried_out(subsets, 600, max_bundles)
    assert sums == [list(each) for each in subsets]
    assert n_buffers <= 3 + np.log2(n_masks) + max_bundles


def test_columns_that_are_inherited_together_are_summed_about_once():
    subsets = list(map(np.flatnonzero, crossed(np.random.default_rng(0), 40, 6000)))
    assert carried_out(subsets, 6000, 300)[1] < 2 * 6000 < carried_out(subsets, 6000, 0)[1] / 3


def test_bundled_columns_give_the_estimators_own_errors():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(70, 1500)), rng.normal(size=70)
    masks = np.vstack([crossed(rng, 15, 1500), rng.random((10, 1500)) < 0.5])
    model, cv = KNeighborsRegressor(3), splitters.KFold(3)
    expected = [1 - splitters.cross_val_score(model, X[:, mask], y, cv=cv) for mask in masks]
    problem = FeatureSelectionProblem(X, y, model, cv=cv)
    assert problem.fold_errors(masks) == pytest.approx(np.array(expected))
    assert "_fitter" not in vars(problem._engine.general)


@pytest.mark.parametrize("spread", [1.0, 1e-2, 1e-3, 1e-5])
def test_tight_clusters_in_a_tall_table_lose_no_neighbour_to_cancellation(spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 110)).repeat(21, axis=0) + spread * rng.normal(size=(420, 110))
    model = KNeighborsRegressor(3, algorithm="ball_tree")
    masks = [*relatives(rng, 3, 110), np.arange(110) < 13, np.ones(110, bool)]
    assert_matches(X, rng.normal(size=420), model, SPLITTERS[0], masks)


def test_queries_that_fill_several_groups_of_blocks_get_their_own_neighbours():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3203, 60)), rng.normal(size=3203)
    model, cv = KNeighborsRegressor(3), [(np.arange(3000), np.arange(3000, 3203))]
    problem = FeatureSelectionProblem(X, y, model, cv=cv, n_jobs=1)
    expected = 1 - splitters.cross_val_score(model, X, y, cv=cv)
    assert problem.fold_errors([[1] * 60])[0] == pytest.approx(expected)
    assert "_fitter" not in vars(problem._engine.general)
