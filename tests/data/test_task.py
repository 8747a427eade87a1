"""Classification or regression: who decides, and how the choice is shown."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error

import deap_fs
from deap_fs import FeatureSelectionProblem, KNNRegressor, ParetoFeatureSelector

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 12))
SIGNAL = X[:, 0] + X[:, 1] + rng.normal(size=600)
AGES = (41 + 7 * SIGNAL).round().clip(18, 65).astype(int)
AMOUNTS = {
    "ages": AGES,
    "years": 1990.0 + SIGNAL.argsort().argsort() // 20,
    "counts": rng.poisson(np.exp(1 + X[:, 0] / 2)),
    "skewed counts": rng.poisson(np.exp(2 + X[:, 0])),
    "evenly filled scores from 0": SIGNAL.argsort().argsort() // 12,
    "ages without a signal": rng.integers(18, 66, 600),
    "a product of columns": (8 * X[:, 0] * X[:, 1]).round().clip(-15, 15),
}


def task(X, y, estimator=None, **options):
    return FeatureSelectionProblem(X, y, estimator, **options).task


@pytest.mark.parametrize("y", AMOUNTS.values(), ids=AMOUNTS)
def test_amounts_are_regression(y):
    assert task(X, y) == "regression"


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("n_classes", [2, 5, 6, 15, 26, 60])
@pytest.mark.parametrize("spacing", [1, 10])
def test_class_codes_stay_classes(n_classes, spacing):
    table, codes = datasets.make_classification(
        600, 30, n_informative=10, n_classes=n_classes, n_clusters_per_class=1, random_state=0
    )
    assert task(table, 1 + codes * spacing) == "classification"


def test_codes_without_a_signal_and_the_bundled_data():
    assert task(X, np.arange(600) % 30) == "classification"
    for load in datasets.load_iris, datasets.load_wine, datasets.load_digits:
        assert task(*load(return_X_y=True)) == "classification"
    assert task(*datasets.load_diabetes(return_X_y=True)) == "regression"


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_user_the_estimator_the_scorer_and_the_dtype_come_before_the_data():
    codes = AGES % 3
    for scoring in get_scorer("r2"), make_scorer(mean_absolute_error), "neg_max_error":
        assert task(X, codes, scoring=scoring) == "regression"
    assert task(X, codes, Ridge()) == task(X, codes, task="regression") == "regression"
    for options in (
        {"scoring": "accuracy"},
        {"estimator": RidgeClassifier()},
        {"task": "classification"},
    ):
        assert task(X, AGES, **options) == "classification"
    assert (
        task(X, pd.Series(AGES, dtype="category")) == task(X, AGES.astype(str)) == "classification"
    )
    assert FeatureSelectionProblem(X, codes, task="regression").notes == ()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (AGES, {"task": "ranking"}, "task must be one of"),
        (AGES, {"task": "classification", "estimator": Ridge()}, "made for regression"),
        (SIGNAL, {"task": "classification"}, "y is continuous"),
        (SIGNAL, {"scoring": "accuracy"}, "y is continuous"),
        (AGES.astype(str), {"scoring": "r2"}, "y holds labels"),
    ],
)
def test_contradictions_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        task(X, y, **options)


def test_the_choice_prints_and_the_signal_is_picked():
    selector = ParetoFeatureSelector(max_evals=100, random_state=0).fit(X, AGES)
    problem = FeatureSelectionProblem(X[:, :4], AGES)
    assert (selector.task_, selector.picked_.columns) == ("regression", (0, 1))
    assert isinstance(problem.estimator[-1], KNNRegressor)
    for result in (
        selector.subsets_,
        deap_fs.NSGA2(problem).run(),
        deap_fs.assess(selector, X, AGES, cv=2),
    ):
        assert "taken for regression" in repr(result)
        assert "taken for regression" in result._repr_html_()
    assert "classification into 3 classes" in repr(selector.fit(X, AGES % 3).subsets_)


def test_targets_of_less_usual_kinds():
    assert task(X[:15], 115 + 3 * np.arange(15)) == "regression"
    assert task(X, pd.Series(AGES / 2, dtype="category")) == "regression"
    assert task(X, pd.Series([Decimal(age) / 4 for age in AGES.tolist()])) == "regression"
    bins = pd.Series(pd.qcut(SIGNAL, 3))
    errors = [
        FeatureSelectionProblem(X, y, fast_path=False)([1] * 12) for y in (bins, bins.astype(str))
    ]
    assert errors[0] == errors[1]


def test_amounts_with_few_values_are_regression():
    schooling = (12 + 2 * SIGNAL).round().clip(0, 18)
    assert task(np.c_[X, np.abs(schooling - 12) + X[:, 5]], schooling) == "regression"
    plates = pd.DataFrame({"plate": np.array(list("abcdef"))[np.arange(600) % 6]})
    assert task(plates, 18 + np.arange(600) % 6 + rng.integers(4, size=600)) == "regression"
    assert task(plates, np.arange(600) % 6) == "classification"


@pytest.mark.parametrize("options", [{}, {"estimator": Ridge()}])
@pytest.mark.parametrize("amounts", [SIGNAL.round(2), AGES])
def test_amounts_that_one_word_turned_into_text_are_refused(amounts, options):
    y = pd.Series(amounts.astype(str)).mask(np.arange(600) == 7, "?")
    with pytest.raises(ValueError, match=r"amounts as text, because of '\?': drop those rows"):
        task(X, y, **options)


def test_decimals_as_text_are_labels_only_on_request():
    y = (AGES // 3 / 10).astype(str)
    with pytest.raises(ValueError, match="amounts as text: convert"):
        task(X, y)
    assert task(X, y, task="classification") == task(X, pd.Series(y, dtype="category"))
