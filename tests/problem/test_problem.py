import pickle
from math import inf

import numpy as np
import pandas as pd
import pytest
from deap import base
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from deap_fs import NSGA2, FeatureSelectionProblem, Mask
from deap_fs._individuals import unpack_key
from deap_fs.problem import _cache as cache

X, y = load_wine(return_X_y=True)
MASK = [1, 0, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1]
COLUMNS = np.flatnonzero(MASK)


class Fussy(ClassifierMixin, BaseEstimator):
    def __init__(self, most=3):
        self.most = most

    def fit(self, X, y):
        if X.shape[1] > self.most:
            raise RuntimeError("too many columns")
        self.model_ = GaussianNB().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize("fast_path", [True, False])
def test_the_default_is_scaled_3nn_on_stratified_folds(fast_path):
    default = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
    expected = 1 - splitters.cross_val_score(default, X[:, COLUMNS], y, cv=3).mean()
    problem = FeatureSelectionProblem(X, y, fast_path=fast_path)
    assert problem(MASK) == (pytest.approx(expected, abs=1e-12), 5)
    assert problem.uses_fast_path is fast_path
    assert problem.fold_errors([MASK]).mean() == pytest.approx(expected)


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_error_is_one_minus_a_score_or_a_loss(scoring):
    features, target = load_diabetes(return_X_y=True)
    score = splitters.cross_val_score(
        Lasso(), features[:, :3], target, cv=3, scoring=scoring
    ).mean()
    problem = FeatureSelectionProblem(features, target.astype(int), Lasso(), scoring=scoring)
    assert problem([1] * 3 + [0] * 7)[0] == pytest.approx(-score if scoring else 1 - score)


@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        sparse.coo_matrix,
        sparse.csr_array,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(object),
        lambda a: pd.DataFrame(a, index=range(500, 322, -1)).convert_dtypes(),
    ],
)
def test_data_as_users_hold_it(hold):
    labels = pd.Series(np.array(["a", "b", "c"])[y], dtype="category")
    expected = FeatureSelectionProblem(X, y)(MASK)
    for fast_path in True, False:
        assert FeatureSelectionProblem(hold(X), labels, fast_path=fast_path)(MASK) == expected


def test_any_bit_string_is_a_mask(bit_string):
    problem = FeatureSelectionProblem(X, y[:, None])
    assert problem(bit_string(MASK)) == problem(np.array(MASK, dtype=bool))
    assert problem([0] * 13) == (inf, inf)
    assert problem.n_computed == 1


def test_nothing_of_the_callers_is_changed():
    features, estimator = (
        X.copy(),
        make_pipeline(StandardScaler(copy=False), DecisionTreeClassifier()),
    )
    FeatureSelectionProblem(features, y, estimator)([1] * 13)
    assert (features == X).all()
    assert not hasattr(estimator[-1], "tree_")


def test_unseeded_folds_are_drawn_once():
    twice = np.hstack([X, X])
    problem = FeatureSelectionProblem(twice, y, cv=splitters.KFold(3, shuffle=True))
    assert len({problem(np.roll(MASK + [0] * 13, shift)) for shift in (0, 13)}) == 1


def test_equal_errors_are_equal_whatever_their_order():
    scores = {5: iter([0.9, 0.8, 0.7]), 12: iter([0.7, 0.8, 0.9])}
    problem = FeatureSelectionProblem(X, y, scoring=lambda model, X, y: next(scores[X.shape[1]]))
    assert problem(MASK)[0] == problem([0] + [1] * 12)[0] == 0.2


def test_groups_never_span_a_split():
    groups = np.arange(len(y)) // 4
    for train, test in FeatureSelectionProblem(X, y, groups=groups).folds:
        assert not set(groups[train]) & set(groups[test])


def test_a_sorted_target_is_not_split_in_blocks():
    features, target = load_diabetes(return_X_y=True)
    order = np.argsort(target)
    assert FeatureSelectionProblem(features[order], target[order], Ridge(0.1))([1] * 10)[0] < 0.6


def test_counts_read_through_a_toolbox_and_a_pickle_travels_light():
    problem, toolbox = FeatureSelectionProblem(X, y), base.Toolbox()
    toolbox.register("evaluate", problem)
    value = toolbox.evaluate(MASK)
    assert toolbox.evaluate.func.n_computed == 1
    assert not hasattr(toolbox.evaluate, "n_computed")
    copy = pickle.loads(pickle.dumps(problem))
    assert (len(copy.cache), copy(MASK)) == (0, value)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "CAPACITY", 100)
    bounded = FeatureSelectionProblem(X, y)
    result = NSGA2(bounded, max_evals=1200, seed=0).run()
    assert len(bounded.cache) <= 160 < bounded.n_computed
    assert [bounded(mask) for mask in result.masks] == list(map(tuple, result.F))


def test_failing_subsets_rank_last_with_one_warning():
    problem = FeatureSelectionProblem(X, y, Fussy())
    with pytest.warns(FitFailedWarning, match=r"on \d+ of .* too many columns") as caught:
        result = NSGA2(problem, pop_size=20, max_evals=200, seed=0).run()
    assert len(caught) == 1
    assert 0 < result.F[:, 1].max() <= 3


def test_if_all_fail_the_original_error_is_raised():
    problem = FeatureSelectionProblem(X, y, Fussy(most=0))
    for _ in range(2):
        with pytest.raises(RuntimeError, match="too many columns"):
            NSGA2(problem, max_evals=5000, seed=0).run()
    assert problem.n_computed <= 120


def with_value(value):
    frame = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).astype(object)
    frame.loc[5, "b"] = value
    return frame


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_value(inf)}, "inf.*'b'"),
        ({"X": sparse.csr_matrix(with_value(-inf).astype(float))}, "inf.*'x1'"),
        ({"X": with_value(None), "estimator": GaussianNB()}, "NaN.*'b'.*tabular"),
        ({"X": with_value(pd.NA), "estimator": GaussianNB()}, "NaN.*'b'"),
        ({"X": np.ma.masked_equal(X, X[0, 0]), "estimator": GaussianNB()}, "NaN.*'x0'"),
        ({"X": with_value("high"), "estimator": GaussianNB()}, "text.*'b'.*tabular"),
        ({"X": np.ones_like(X)}, "Every column of X is constant"),
        ({"X": X[:50]}, "50 rows, y has 178"),
        ({"X": X[:, 0]}, "Reshape"),
        ({"X": X * 1j}, "Complex"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"y": np.zeros(178)}, "only one class"),
        ({"y": np.zeros((178, 2, 2))}, "1d"),
        ({"y": np.where(y == 1, np.nan, y)}, "row 59"),
        ({"y": np.array([1, "a"] * 89, dtype=object)}, "mixes text and numbers"),
        ({"y": y + 0.5, "estimator": GaussianNB()}, "use a regressor"),
        ({"y": y.astype(str), "estimator": Ridge()}, "use a classifier"),
        ({"estimator": GaussianNB}, "instance"),
        ({"cv": 1}, "cv must be"),
        ({"cv": "three"}, "cv must be"),
        ({"cv": []}, "at least one split"),
        ({"cv": splitters.KFold(3), "groups": y}, "ignores groups"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"feature_names": ["a"]}, "1 names for 13 columns"),
        ({"sample_weight": -np.ones(178)}, "sample_weight"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FeatureSelectionProblem(**{"X": X, "y": y, **arguments})


def test_bad_masks_are_refused():
    problem = FeatureSelectionProblem(X, y)
    with pytest.raises(ValueError, match="3 bits, but X has 13"):
        problem(Mask([1, 0, 1]))
    with pytest.raises(ValueError, match="empty mask"):
        problem.fold_errors([[0] * 13])


@pytest.mark.parametrize("length", [1, 8, 13, 100, 256, 300])
@pytest.mark.parametrize("share", [0.02, 0.5])
def test_a_key_gives_back_its_columns(length, share):
    flags = np.random.default_rng(0).random((20, length)) < share
    subsets = [unpack_key(Mask(row).key(), length) for row in flags]
    assert [each.tolist() for each in subsets] == [np.flatnonzero(row).tolist() for row in flags]
