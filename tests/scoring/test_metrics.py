"""Scores from predictions, against scikit-learn's scorers."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import KFold

from deap_fs.data import Dataset, draw_folds
from deap_fs.scoring import CrossValidation, FoldScorer

pytestmark = pytest.mark.filterwarnings("ignore")

AVERAGED = ["f1", "precision", "recall", "jaccard"]
ANY_CLASSES = [None, "accuracy", "balanced_accuracy", "matthews_corrcoef"]
ANY_CLASSES += [f"{name}_{kind}" for name in AVERAGED for kind in ("macro", "micro", "weighted")]
ANY_CLASSES += [get_scorer("recall_macro")]
ANY_CLASSES += [make_scorer(metrics.f1_score, average="macro", pos_label=None, zero_division=0)]
REGRESSION = [None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"]
REGRESSION += ["neg_mean_absolute_error", "neg_mean_absolute_percentage_error"]
REGRESSION += [get_scorer("neg_mean_squared_error"), make_scorer(metrics.mean_absolute_error)]
each_weighting = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def make_task(labels, scoring, weighted=False, y=None):
    rng = np.random.default_rng(0)
    if y is None:
        y = rng.normal(size=24) if labels is None else rng.choice(labels, 24)
    model = DummyRegressor() if labels is None else DummyClassifier()
    weights = rng.integers(0, 4, 24) / 3 if weighted else None
    task = "regression" if labels is None else "classification"
    data = Dataset(np.arange(24.0)[:, None], y, sample_weight=weights, task=task)
    scoring = scoring or ("r2" if labels is None else "accuracy")
    return CrossValidation(data, model, scoring, draw_folds(KFold(2), data))


def assert_matches(validation, quick):
    data, rng = validation.data, np.random.default_rng(1)
    X, n_classes = data.table.X, len(data.classes)
    guess = rng.integers(n_classes, size=24) if n_classes else rng.normal(size=24)
    predicted = np.array([guess, data.target, np.zeros(24, dtype=data.target.dtype)])
    assert (FoldScorer(validation).vectorised is not None) == quick
    for row, scores in zip(predicted, FoldScorer(validation)(predicted)):
        for (train, test), score in zip(validation.folds, scores):
            model = validation.estimator.fit(X[train], data.y[train])
            model.predict = always(data.classes[row[test]] if n_classes else row[test])
            weights = None if data.sample_weight is None else data.sample_weight[test]
            scorer = get_scorer(validation.scoring)
            expected = scorer(model, X[test], data.y[test], sample_weight=weights)
            assert score == pytest.approx(expected, abs=1e-12)


def always(answer):
    def predict(X):
        return answer

    return predict


@each_weighting
@pytest.mark.parametrize("scoring", ANY_CLASSES, ids=str)
def test_many_classes_some_absent_from_a_fold(scoring, weighted):
    assert_matches(make_task(list("abcdefgh"), scoring, weighted), quick=True)


@each_weighting
@pytest.mark.parametrize("scoring", AVERAGED)
@pytest.mark.parametrize("labels", [[0, 1], [1, 2], [False, True]], ids=str)
def test_the_positive_class_is_the_label_one(labels, scoring, weighted):
    assert_matches(make_task(labels, scoring, weighted), quick=True)


def test_a_named_positive_class():
    scorer = make_scorer(metrics.recall_score, pos_label="ill")
    assert_matches(make_task(["ill", "well"], scorer), quick=True)


@each_weighting
@pytest.mark.parametrize("scoring", REGRESSION, ids=str)
def test_regression(scoring, weighted):
    assert_matches(make_task(None, scoring, weighted), quick=True)


def accuracy_score(y, predicted, sample_weight=None):
    """A namesake of scikit-learn's metric."""
    return np.mean(y != predicted)


@each_weighting
@pytest.mark.parametrize(
    ("labels", "scoring"),
    [
        (None, "explained_variance"),
        (None, "neg_median_absolute_error"),
        (list("abc"), make_scorer(metrics.cohen_kappa_score)),
        (list("abc"), make_scorer(accuracy_score)),
        (list("abc"), make_scorer(metrics.balanced_accuracy_score, adjusted=True)),
        (
            list("abc"),
            make_scorer(metrics.precision_score, average="macro", pos_label=None, zero_division=1),
        ),
        (list("abc"), make_scorer(metrics.f1_score, average="macro", pos_label=None, labels=["a"])),
    ],
    ids=str,
)
def test_other_scorers_of_predictions_are_called(labels, scoring, weighted):
    assert_matches(make_task(labels, scoring, weighted), quick=False)


def test_r2_of_a_fold_in_which_y_is_constant():
    assert_matches(make_task(None, None, y=np.r_[[0.1] * 12, range(12)]), quick=False)


@pytest.mark.parametrize(
    ("labels", "scoring"),
    [
        ([0, 1, 2], "roc_auc"),
        ([0, 1, 2], "top_k_accuracy"),
        ([0, 1], lambda model, X, y: 1.0),
        ([0, 1, 2], "f1"),
        (["no", "yes"], "precision"),
    ],
)
def test_scorers_that_need_more_or_raise_are_not_vectorised(labels, scoring):
    assert FoldScorer(make_task(labels, scoring)).vectorised is None


def test_a_fold_without_weight_is_left_to_the_scorer():
    task = make_task([0, 1], "accuracy")
    task.weights.of_score = np.arange(24) // 12 * 1.0
    assert FoldScorer(task).vectorised is None
