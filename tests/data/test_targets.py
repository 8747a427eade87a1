"""Targets of several columns and survival records: how they are read, split and scored."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from deap_fs import FeatureSelectionProblem, tabular
from deap_fs.data import Dataset, draw_folds
from deap_fs.ranking import f_statistic
from deap_fs.selector._model import mean_balanced_accuracy

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 6))
AMOUNTS = X[:, :3] + 0.3 * RNG.normal(size=(90, 3))
LABELS = (AMOUNTS > 0).astype(int)
CLASSES = np.array(list("abc"))[np.digitize(AMOUNTS, [-0.5, 0.5])]
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
MASK = np.array([1, 1, 0, 0, 1, 0], dtype=bool)


def records(event, time):
    return np.array(list(zip(event, time)), dtype=[("event", bool), ("time", float)])


@pytest.mark.parametrize(
    ("y", "estimator", "scoring"),
    [
        (AMOUNTS, Ridge(), None),
        (AMOUNTS.tolist(), Ridge(), "neg_mean_absolute_error"),
        (pd.DataFrame(AMOUNTS), None, None),
        (pl.DataFrame(AMOUNTS), Ridge(), "r2"),
        (LABELS, TREE, "roc_auc"),
        (pd.DataFrame(LABELS > 0), None, "f1_micro"),
        (sparse.csr_matrix(LABELS), OneVsRestClassifier(GaussianNB()), "f1_macro"),
        (sparse.csr_array(LABELS), None, None),
        (pd.DataFrame(CLASSES), MultiOutputClassifier(GaussianNB()), None),
        (CLASSES, None, None),
    ],
)
def test_the_error_is_that_of_cross_val_score(y, estimator, scoring):
    problem = FeatureSelectionProblem(X, y, estimator, scoring=scoring)
    y = y.toarray() if sparse.issparse(y) else np.array(y)
    score = cross_val_score(problem.estimator, X[:, MASK], y, cv=3, scoring=scoring).mean()
    assert problem(MASK) == pytest.approx((-score if "neg" in str(scoring) else 1 - score, 3))


def test_containers_that_scikit_learn_cannot_score_give_the_error_of_their_array():
    for y, array, estimator, scoring in [
        (pl.DataFrame(CLASSES), CLASSES, MultiOutputClassifier(GaussianNB()), None),
        (sparse.coo_array(LABELS), LABELS, TREE, "roc_auc"),
    ]:
        first, second = (
            FeatureSelectionProblem(X, t, estimator, scoring=scoring) for t in (y, array)
        )
        assert first(MASK) == second(MASK)


def test_a_scorer_gets_a_private_copy_of_the_frame_and_may_be_a_loss():
    def loss(model, X, y):
        return -np.abs(y["b"] - model.predict(X)[:, 1]).mean()

    frame = pd.DataFrame(AMOUNTS.copy(), columns=list("abc"))
    expected = -cross_val_score(Ridge(), X[:, MASK], frame, cv=3, scoring=loss).mean()
    problem = FeatureSelectionProblem(X, frame, Ridge(), scoring=loss)
    frame.iloc[:, 1] = 0.0
    assert problem(MASK)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (LABELS, "classification"),
        (np.c_[LABELS, np.zeros(90, int)], "classification"),
        (np.c_[LABELS[:, 0], AMOUNTS[:, 1]], "regression"),
        ((20 * AMOUNTS).round(), "regression"),
        (pd.DataFrame((20 * AMOUNTS).astype(int)).astype("category"), "classification"),
        (records(LABELS[:, 0], np.exp(X[:, 0])), "survival"),
    ],
)
def test_the_task_follows_from_all_outputs(y, task):
    assert Dataset(X, y).task == task


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (records(LABELS[:, 0], np.exp(X[:, 0])), {}, "no default model: pass one as estimator"),
        (records(LABELS[:, 0], np.exp(X[:, 0])), {"estimator": Ridge()}, "use a survival model"),
        (records(np.zeros(90), np.exp(X[:, 0])), {}, "Every record in y is censored"),
        (records(LABELS[:, 0], np.full(90, np.nan)), {}, "y is missing"),
        (AMOUNTS, {"estimator": BayesianRidge()}, "wrap it in MultiOutputRegressor"),
        (LABELS, {"estimator": LogisticRegression()}, "wrap it in MultiOutputClassifier"),
        (CLASSES, {"estimator": TREE}, "wrap the model in MultiOutputClassifier"),
        (LABELS, {"scoring": "f1"}, "such as 'f1_macro'"),
        ([[1], [1, 2]] * 45, {}, "MultiLabelBinarizer"),
        (pd.Series([["a"], ["a", "b"]] * 45), {}, "MultiLabelBinarizer"),
        (pd.DataFrame({"a": CLASSES[:, 0], "b": LABELS[:, 0]}), {}, "text and of numbers"),
        (np.where(np.eye(90, 3), np.nan, AMOUNTS), {}, "missing, NaN or infinite in row 0"),
        (np.ones((90, 2)), {}, "nothing to predict"),
        (
            np.c_[LABELS, np.arange(90) == 7],
            {"scoring": "roc_auc"},
            "1 in column 3 of y has a sing",
        ),
    ],
)
def test_what_cannot_work_names_its_remedy(y, options, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelectionProblem(X, y, **options)


def test_the_f_statistic_is_the_mean_over_outputs():
    for y, test in (AMOUNTS, f_regression), (LABELS, f_classif), (CLASSES, f_classif):
        expected = np.mean([test(X, column)[0] for column in y.T], axis=0)
        assert f_statistic(X, y) == pytest.approx(expected)


def test_survival_records_are_ranked_by_their_log_rank_scores():
    # The hazard is 1/5 at time 1, 1/4 at time 2 and 1/2 at time 3.
    y = records([True, True, False, True, False], [1, 2, 2, 3, 4])
    assert Dataset(X[:5], y).target == pytest.approx([0.8, 0.55, -0.45, 0.05, -0.95])


def test_the_default_scorer_is_the_mean_balanced_accuracy():
    model, weights = MultiOutputClassifier(GaussianNB()).fit(X, CLASSES), np.arange(90.0)
    pairs = zip(CLASSES.T, model.predict(X).T)
    expected = np.mean([balanced_accuracy_score(*pair, sample_weight=weights) for pair in pairs])
    assert mean_balanced_accuracy(model, X, CLASSES, weights) == pytest.approx(expected)


SEEDS = st.none() | st.integers(0, 99)


@given(st.lists(st.integers(0, 89), min_size=2, max_size=6, unique=True), SEEDS, st.booleans())
def test_each_fold_has_an_event_that_another_test_row_outlasts(places, seed, has_groups):
    time = np.argsort(X[:, 5]) + 1.0
    event = np.isin(time, np.array(places) // 2 + 1) | (time < 3)
    groups = np.arange(90) // 2 if has_groups else None
    folds = draw_folds(5, Dataset(X, records(event, time), groups=groups), seed)
    for train, test in folds:
        assert event[train].any()
        assert time[test][event[test]].min() < time[test].max()
        assert seed is None or time[train].max() == 90
        assert not has_groups or not set(groups[train]) & set(groups[test])


@given(st.lists(st.sets(st.integers(0, 89), min_size=1, max_size=4), min_size=1, max_size=4), SEEDS)
def test_every_fold_trains_on_every_rare_label(rare, seed):
    y = np.column_stack([LABELS, *(np.isin(np.arange(90), list(rows)) for rows in rare)])
    folds = draw_folds(3, Dataset(X, y), seed)
    assert len(folds) == 3
    assert all(y[train].any(axis=0).all() for train, _ in folds)
    assert len(np.concatenate([test for _, test in folds])) >= 90 - len(rare)


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc"])
def test_rare_labels_leave_no_fold_undefined(scoring):
    y = np.column_stack(
        [np.isin(np.arange(90), rows) for rows in ([0, 1, 2], [2, 3, 4, 5], range(40))]
    )
    table = np.c_[y, X]
    problem = FeatureSelectionProblem(table, y, MultiOutputClassifier(TREE), cv=5, scoring=scoring)
    assert len(problem.folds) == 3
    assert problem(np.arange(9) < 3)[0] == 0


def test_one_output_in_time_order_makes_the_order_ambiguous():
    walks = np.random.default_rng(1).normal(size=(200, 4)).cumsum(axis=0)
    y = np.c_[np.random.default_rng(2).normal(size=200), walks[:, 0]]
    assert Dataset(walks[:, 1:], y).has_ambiguous_order


@pytest.mark.parametrize("model", [Ridge(), KNeighborsRegressor()])
def test_weights_reach_the_model_of_each_output_if_it_takes_them(model):
    weights = np.arange(90.0) % 4
    errors = [
        FeatureSelectionProblem(X, y, estimator, sample_weight=weights)(MASK)[0]
        for y, estimator in [
            (AMOUNTS, MultiOutputRegressor(model)),
            *((y, model) for y in AMOUNTS.T),
        ]
    ]
    assert errors[0] == pytest.approx(np.mean(errors[1:]))


def test_a_boolean_beside_amounts_is_a_regression_target():
    days = (100 * AMOUNTS[:, 0]).round().astype(int)
    y = pd.DataFrame({"event": LABELS[:, 1] > 0, "days": days})
    problem = FeatureSelectionProblem(X, y)
    assert problem.task == "regression"
    assert problem(MASK) == FeatureSelectionProblem(X, y.astype(float))(MASK)
    assert Dataset(X, y.assign(days=days % 3)).task == "classification"


@pytest.mark.parametrize("form", ["frame", "integer event", "times"])
def test_a_survival_model_with_another_y_does_not_blame_a_column(form):
    model = tabular(pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis(alpha=1))
    frame, y = pd.DataFrame({"ward": CLASSES[:, 2]}), records(LABELS[:, 0], abs(AMOUNTS[:, 1]))
    y = {
        "frame": pd.DataFrame(y),
        "integer event": y.astype([("event", int), ("time", float)]),
        "times": y["time"],
    }[form]
    with pytest.raises(ValueError, match="structured array") as raised:
        FeatureSelectionProblem(frame, y, model)([1])
    assert "ward" not in str(raised.value)
