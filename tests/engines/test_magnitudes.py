"""No value of X crashes a kernel, or changes the error of a subset that lacks its column."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import deap_fs
from deap_fs import FeatureSelectionProblem, KNNClassifier

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).normal(size=(90, 5))
y = (X[:, 0] + X[:, 1] > 0) * 1
LARGEST = np.finfo(float).max
ODD_COLUMNS = {
    "one replaced inf": np.r_[LARGEST, X[1:, 4]],
    "both signs": np.r_[LARGEST, -LARGEST, X[2:, 4]],
    "subnormal": np.exp(X[:, 4] - 720),
    "huge": X[:, 4] * 1e200,
    "large": X[:, 4] * 1e55,
    "constant and huge": np.full(90, 1e59),
    "tiny but for one": np.r_[1.0, X[1:, 4] * 1e-150],
    "empty": np.full(90, np.nan),
}
MODELS = [
    KNNClassifier(),
    KNeighborsClassifier(3),
    RidgeClassifier(),
    LinearRegression(),
    GaussianNB(),
]
each_column = pytest.mark.parametrize("column", ODD_COLUMNS.values(), ids=ODD_COLUMNS)


@each_column
@pytest.mark.parametrize("scaler", [None, StandardScaler(), MinMaxScaler()], ids=repr)
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_an_error_never_depends_on_its_batch(model, scaler, column):
    estimator, masks = make_pipeline(scaler, model), [[1, 1, 0, 0, 0], [1, 0, 1, 1, 0]]
    problem = FeatureSelectionProblem(np.c_[X[:, :4], column], y, estimator)
    clean = FeatureSelectionProblem(X, y, estimator, cv=problem.folds)
    assert problem.uses_fast_path
    assert problem.evaluate_batch([[1] * 5, *masks, [0, 0, 0, 0, 1]])[1:3] == clean.evaluate_batch(
        masks
    )


@pytest.mark.parametrize("column", list(ODD_COLUMNS.values())[:-1], ids=list(ODD_COLUMNS)[:-1])
@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_subset_with_the_odd_column_gets_the_estimators_answer(container, model, column):
    table = container(np.c_[X[:, :4], column])
    problem = FeatureSelectionProblem(table, y, model)
    expected = 1 - cross_val_score(model, table, y, cv=problem.folds).mean()
    assert problem([1] * 5)[0] == pytest.approx(expected)


def test_a_subset_with_an_empty_column_fails_as_it_does_in_scikit_learn():
    problem = FeatureSelectionProblem(np.c_[X[:, :4], ODD_COLUMNS["empty"]], y)
    with pytest.raises(ValueError, match="NaN"):
        problem.fold_errors([[1] * 5])


@each_column
def test_searches_give_a_result_or_name_the_column(column):
    table = np.c_[X[:, :4], column]
    for scores in deap_fs.relieff, deap_fs.f_statistic, deap_fs.mutual_information:
        assert set(scores(table, y).argsort()[-2:]) == {0, 1}
    selector = deap_fs.ParetoFeatureSelector(max_evals=40, pop_size=10, random_state=0)
    scaled = StandardScaler().fit_transform(column[:60, None])
    if np.isfinite(column).all() and np.isnan(scaled).any():  # The scaler's variance overflows.
        with pytest.raises(ValueError, match="extreme magnitude in column 'x4': rescale"):
            selector.fit(table, y)
        selector.set_params(estimator=deap_fs.tabular(KNNClassifier()))
    assert selector.fit(table, y).subset(2).tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("unit", [1e-310, 1e-170, 1e170, 1e305])
def test_a_whole_table_of_any_magnitude(unit):
    expected = FeatureSelectionProblem(X, y, KNNClassifier())([1, 1, 0, 0, 0])
    assert FeatureSelectionProblem(X * unit, y, KNNClassifier())([1, 1, 0, 0, 0]) == expected
    assert deap_fs.relieff(X * unit, y) == pytest.approx(deap_fs.relieff(X, y), abs=1e-9)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_a_float32_range_that_the_scaler_takes_for_none(model):
    table, estimator = (
        (X * [1e-7, 1e-7, 1, 1, 1]).astype(np.float32),
        make_pipeline(MinMaxScaler(), model),
    )
    problem = FeatureSelectionProblem(table, y, estimator)
    assert problem([1] * 5)[0] == pytest.approx(
        1 - cross_val_score(estimator, table, y, cv=3).mean()
    )
    assert problem([1] * 5)[0] > 0.3


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_a_target_of_extreme_magnitude(unit):
    pick = deap_fs.ParetoFeatureSelector(LinearRegression(), max_evals=60, random_state=0)
    assert pick.fit(X, (X[:, 2] + X[:, 3]) * unit).picked_.columns == (2, 3)
