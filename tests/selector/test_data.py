"""Data as users hold it, and the inputs on which other selectors go wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from deap_fs import ParetoFeatureSelector

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 8))
y = (X[:, 2] > 0).astype(int)
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))
TREE = DecisionTreeClassifier(max_depth=2)
SLOW_MODEL = {"max_evals": 12, "cv": splitters.StratifiedKFold(2)}


def fit(X=X, y=y, estimator=None, groups=None, **options):
    options = {"max_evals": 60, "pop_size": 6, "random_state": 0} | options
    return ParetoFeatureSelector(estimator, **options).fit(X, y, groups)


def test_the_default_scales_inside_the_fold():
    assert fit(*load_wine(return_X_y=True)).picked_.search_error < 0.07


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (X + 1e9, y),
        (X.tolist(), y.tolist()),
        (np.asfortranarray(X), np.array(["no", "yes"])[y]),
        (FRAME.astype("Float64"), pd.Series(y, index=np.arange(90, 0, -1), dtype="category")),
        (sparse.csr_array(X), y > 0),
        (sparse.coo_matrix(X), y[:, None]),
    ],
)
def test_the_form_of_the_data_does_not_matter(data, labels):
    selector = fit(data, labels)
    assert selector.picked_.columns == (2,)
    assert selector.picked_.search_error == fit().picked_.search_error
    assert selector.transform(data).shape == (90, 1)


def test_a_rare_class_is_found():
    data, labels = np.random.default_rng(1).normal(size=(300, 30)), np.arange(300) < 15
    data[:15, [4, 9]] += 2.5
    assert set(fit(data, labels).picked_.columns) >= {4, 9}


def test_many_small_classes():
    labels = np.arange(120) // 4
    data = np.random.default_rng(1).normal(size=(120, 20))
    data[:, [3, 5]] = data[:, [3, 5]] / 20 + np.column_stack(divmod(labels, 6))
    assert fit(data, labels).picked_.columns == (3, 5)


def test_groups_reach_every_split():
    patients = np.arange(120) // 4
    data = np.random.default_rng(1).normal(size=(30, 10))[patients] + rng.normal(0, 0.01, (120, 10))
    mixed = splitters.KFold(shuffle=True)
    assert fit(data, patients % 2, cv=mixed).picked_.search_error < 0.1
    assert min(row.search_error for row in fit(data, patients % 2, groups=patients).subsets_) > 0.2


def test_a_shuffling_splitter_is_drawn_once():
    tested = set()

    def scorer(model, X, y):
        if len(y) == 45:  # The scorer is also tried on a sample, to learn its sign.
            tested.add(tuple(y))
        return model.score(X, y)

    cv = splitters.KFold(2, shuffle=True)
    fit(X, X[:, 2], Ridge(), cv=cv, scoring=scorer, max_evals=12, random_state=None)
    assert len(tested) == 2


class Fussy(GaussianNB):
    def __init__(self, most=1):
        super().__init__()
        self.most = most

    def fit(self, X, y):
        if X.shape[1] > self.most:
            raise ArithmeticError("too wide")
        return super().fit(X, y)


@pytest.mark.parametrize("cv", [2, splitters.KFold(2)])
def test_failing_subsets_rank_last_with_one_warning(cv):
    with pytest.warns(FitFailedWarning, match=r"on \d+ of.*too wide") as caught:
        selector = fit(estimator=Fussy(), cv=cv, max_evals=30)
    assert len(caught) == 1
    assert [row.columns for row in selector.subsets_] == [(2,)]


def test_if_all_subsets_fail_the_original_error_is_raised():
    with pytest.raises(ArithmeticError, match="too wide"):
        fit(estimator=Fussy(0))


@pytest.mark.parametrize("estimator", [make_pipeline(SimpleImputer(), GaussianNB()), TREE])
def test_gaps_reach_an_estimator_that_takes_them(estimator):
    data = X.copy()
    data[::20, 1:3] = np.nan
    selector = fit(data, estimator=estimator, pick=1, **SLOW_MODEL)
    assert np.array_equal(selector.transform(data), data[:, [2]], equal_nan=True)


@pytest.mark.parametrize(
    "values",
    [
        np.array(["no", "yes"])[y],
        pd.Categorical(np.array(["no", "yes"])[y]),
        pd.to_datetime(np.array(["2020-01-01", "2024-01-01"])[y]),
    ],
    ids=["text", "category", "datetime"],
)
def test_frames_are_sliced_with_their_types(values):
    frame = FRAME[["a", "b"]].assign(key=values)
    others = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer((OrdinalEncoder(), others), remainder="passthrough")
    selector = fit(frame, estimator=make_pipeline(encoder, TREE), **SLOW_MODEL)
    assert selector.picked_.search_error == 0
    pd.testing.assert_frame_equal(selector.transform(frame), frame[["key"]])


@pytest.mark.parametrize("estimator", [TREE, KNeighborsClassifier()])
def test_sparse_input_stays_sparse(estimator):
    data = sparse.csr_matrix(X * (X > 0))
    kept = fit(data, estimator=estimator, **SLOW_MODEL).transform(data)
    assert np.array_equal(kept.toarray(), data[:, [2]].toarray())


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_constant_and_empty_columns_are_never_selected(kind):
    data = kind(np.column_stack([np.ones(90), np.full(90, np.nan), X[:, :3]]))
    selector = fit(data)
    assert {column for row in selector.subsets_ for column in row.columns} == {2, 3, 4}
    assert np.array_equal(selector.transform(data), X[:, [2]])


def test_a_class_of_one_row_warns_once():
    with pytest.warns(UserWarning, match="only 1 member") as caught:
        fit(y=np.r_[2, y[1:]])
    assert len(caught) == 1


def test_integer_targets_follow_the_estimator():
    counts = (2 * X[:, 1] + 2 * X[:, 5]).round().astype(int)
    row = fit(y=counts, estimator=Ridge(), pick=2).picked_
    assert row.columns == (1, 5)
    assert row.search_error < 0.02


@pytest.mark.parametrize("shape", [(80, 500), (1100, 8)])
@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_regression(shape, estimator):
    data = np.random.default_rng(2).normal(size=shape)
    target = data[:, 3] - data[:, 7] + 0.1 * np.random.default_rng(3).normal(size=len(data))
    assert fit(data, target, estimator, max_evals=None, pop_size=60).picked_.columns == (3, 7)


@pytest.mark.parametrize("n", [4, 5, 6, 9])
@pytest.mark.parametrize("quantity", [False, True])
def test_tiny_tables(n, quantity):
    labels = np.arange(n) % 2
    data = np.column_stack([np.zeros(n), labels + X[:n, 0] / 100])
    assert fit(data, data[:, 1] if quantity else labels).picked_.columns == (1,)


@pytest.mark.parametrize(
    "make_cv",
    [
        splitters.LeaveOneOut,
        splitters.TimeSeriesSplit,
        lambda: splitters.TimeSeriesSplit(20, test_size=1),
        lambda: splitters.RepeatedStratifiedKFold(n_splits=4, n_repeats=4, random_state=0),
        lambda: [(np.arange(60), np.arange(60, 90))],
        lambda: splitters.KFold(3).split(X),
    ],
)
def test_the_table_is_cross_validation_on_the_given_folds(make_cv):
    model = KNeighborsClassifier(3)
    selector = fit(estimator=model, cv=make_cv())
    row = selector.subsets_[-1]
    cv = splitters.check_cv(make_cv())
    scores = splitters.cross_val_score(model, X[:, row.columns], y, cv=cv)
    assert row.search_error == pytest.approx(1 - scores.mean())
    assert row.spread == pytest.approx(scores.std(ddof=1) if len(scores) > 1 else 0)
    assert 2 in selector.picked_.columns


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": FRAME.assign(d=np.r_[np.inf, X[1:, 3]])}, "inf.*column 'd'"),
        (
            {"X": FRAME.assign(d=np.r_[np.nan, X[1:, 3]]), "estimator": KNeighborsClassifier()},
            "NaN.*column 'd'.*tabular",
        ),
        ({"X": FRAME.assign(d=list("xy") * 45), "estimator": TREE}, "text in column 'd'.*tabular"),
        ({"X": np.ones((90, 3))}, "Every column of X is constant"),
        ({"y": y * 0}, "only one class"),
        ({"X": X[:50]}, "X has 50 rows, y has 90"),
        ({"X": X[:2], "y": [0, 1]}, "too few"),
        ({"search": "nsga"}, "search must be one of"),
        ({"pick": "best"}, "pick must be one of"),
        ({"pick": 1, "min_features": 2}, "pick=1 is below"),
        ({"max_evals": 20, "pop_size": 30}, "max_evals must be an integer of at least 30"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"cv": 1}, "cv must be"),
        ({"random_state": "one"}, "random_state"),
        ({"cv": splitters.KFold(), "groups": np.arange(90) // 4}, "ignores groups"),
        ({"cv": splitters.TimeSeriesSplit(), "groups": np.arange(90) % 3}, "no earlier rows"),
    ],
)
def test_bad_input_is_refused_before_the_search(arguments, message, monkeypatch):
    monkeypatch.delattr("deap_fs.search.base.Search.run")
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


def test_a_misspelt_keyword_of_fit_is_refused():
    with pytest.raises(TypeError, match="sample_weights"):
        ParetoFeatureSelector().fit(X, y, sample_weights=y)


@pytest.mark.parametrize("dtype", ["string", "object", "category", "datetime64[s]"])
def test_a_frame_with_more_than_numbers_stays_a_frame_even_if_only_numbers_are_picked(dtype):
    other = pd.Series(["2020-01-01", "2021-01-01", None] * 30).astype(dtype)
    frame = pd.DataFrame({"key": (10 * X[:, 2]).astype(np.int16), "other": other})
    frame.index = frame.index[::-1]
    selector = fit(frame, max_features=1)
    pd.testing.assert_frame_equal(selector.transform(frame), frame[["key"]])
    pd.testing.assert_frame_equal(fit(frame, min_features=2).transform(frame), frame)
    numbers = frame[["key"]].assign(gaps=np.where(X[:, 0] > 0, np.nan, X[:, 0]))
    assert isinstance(fit(numbers).transform(numbers), np.ndarray)
