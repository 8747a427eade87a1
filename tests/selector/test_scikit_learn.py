"""The selector as scikit-learn and its users expect it to behave."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from deap_fs import ParetoFeatureSelector

X, y = load_wine(return_X_y=True, as_frame=True)
QUICK = {"max_evals": 10, "pop_size": 4, "cv": 2, "random_state": 0}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "selector",
    [
        ParetoFeatureSelector(),
        ParetoFeatureSelector(GaussianNB(), **QUICK),
        ParetoFeatureSelector(Ridge(), **QUICK),
    ],
    ids=["default", "classifier", "regressor"],
)
def test_check_estimator(selector):
    reason = "Repeating a row changes the folds, so a weight can't be the same as a repeat."
    expected = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }
    results = estimator_checks.check_estimator(
        selector, expected_failed_checks=expected, on_fail=None
    )
    assert "check_sample_weights_shape" in [r["check_name"] for r in results]
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_feature_name_and_output_checks(check):
    getattr(estimator_checks, check)("ParetoFeatureSelector", ParetoFeatureSelector(**QUICK))


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_weights_arrive_through_a_grid_search(routing):
    groups, weights = np.arange(len(y)) % 9, np.linspace(1, 2, len(y))
    options = {**QUICK, "cv": GroupKFold(2)}  # it raises without groups
    with sklearn.config_context(enable_metadata_routing=routing):
        model, scorer = GaussianNB(), make_scorer(accuracy_score)
        params = {"select__groups": groups, "select__sample_weight": weights}
        if routing:
            model.set_fit_request(sample_weight=False)
            scorer.set_score_request(sample_weight=True)
            params = {"sample_weight": weights}
        pipeline = Pipeline([("select", ParetoFeatureSelector(**options)), ("model", model)])
        grid = GridSearchCV(
            pipeline,
            {"select__pick": [1, 3]},
            scoring=scorer,
            cv=GroupKFold(2),
            error_score="raise",
        )
        grid.fit(X, y, groups=groups, **params)
        options["pick"] = grid.best_params_["select__pick"]
        direct = ParetoFeatureSelector(**options).fit(X, y, groups, sample_weight=weights)
    unweighted = ParetoFeatureSelector(**options).fit(X, y, groups)
    assert list(grid.best_estimator_[0].subsets_) == list(direct.subsets_)
    assert list(direct.subsets_) != list(unweighted.subsets_)
    assert grid.best_score_ > 0.75  # the folds differ between versions of scikit-learn


def test_a_pickle_holds_no_training_data():
    data = np.random.default_rng(0).normal(size=(300, 10))
    selector = ParetoFeatureSelector(**QUICK).fit(data, data[:, 3] > 0)
    pickled = pickle.dumps(selector)
    assert len(pickled) < 5000
    assert np.array_equal(pickle.loads(pickled).transform(data), data[:, [3]])


def test_a_refit_forgets_the_first_data_even_if_it_fails():
    selector = ParetoFeatureSelector(**QUICK).fit(X, y)
    noise = np.random.default_rng(0).normal(size=X.shape)
    fresh = ParetoFeatureSelector(**QUICK).fit(noise, y)
    assert list(selector.fit(noise, y).subsets_) == list(fresh.subsets_)
    assert not hasattr(selector, "feature_names_in_")
    with pytest.raises(ValueError, match="one class"):
        selector.fit(X, y * 0)
    with pytest.raises(NotFittedError):
        selector.transform(X)


@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": DecisionTreeClassifier(max_features=1), "cv": KFold(2, shuffle=True)}],
)
def test_a_seed_fixes_the_result_and_leaves_all_else_alone(options):
    def streams():
        return pickle.dumps((random.getstate(), np.random.get_state(), options))

    data, before = X.copy(), streams()
    first, second = (ParetoFeatureSelector(**QUICK | options).fit(data, y) for _ in range(2))
    assert streams() == before
    assert list(first.subsets_) == list(second.subsets_)
    pd.testing.assert_frame_equal(data, X)


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_is_a_seed(kind):
    fits = [ParetoFeatureSelector(**QUICK | {"random_state": kind(1)}).fit(X, y) for _ in range(2)]
    assert list(fits[0].subsets_) == list(fits[1].subsets_)
