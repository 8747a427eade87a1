"""Sample weights reach what ``cross_val_score`` would bring them to."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, StackingRegressor
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import FeatureSelectionProblem, tabular

X = np.random.default_rng(0).normal(size=(120, 2)) * [1, 30]
IS_HEAVY = np.arange(120) % 2 == 0
y = np.where(IS_HEAVY, 3, -3) * X[:, 0]
WEIGHTS = np.where(IS_HEAVY, 1.0, 1e-3)
each_engine = pytest.mark.parametrize("fast_path", [True, False])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        TransformedTargetRegressor(Ridge()),
        TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge())),
        GridSearchCV(Ridge(), {"alpha": [0.1, 1]}),
        GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, scoring="r2"),
        make_pipeline(StandardScaler(), GridSearchCV(make_pipeline(Ridge()), {})),
        StackingRegressor([("only", Ridge())], final_estimator=Ridge()),
        BaggingRegressor(Ridge(), random_state=0),
    ],
    ids=lambda estimator: " ".join(repr(estimator).split())[:60],
)
def test_weights_reach_a_model_inside_wrappers(estimator):
    assert FeatureSelectionProblem(X, y, estimator, sample_weight=WEIGHTS)([1, 1])[0] < 0.05


def test_a_wrapped_model_without_weights_is_only_scored_with_them():
    errors = [
        FeatureSelectionProblem(X, y, model, sample_weight=WEIGHTS)([1, 0])[0]
        for model in (GridSearchCV(KNeighborsRegressor(), {}), KNeighborsRegressor())
    ]
    assert errors[0] == pytest.approx(errors[1])


@each_engine
@pytest.mark.parametrize(
    ("scaler", "model"),
    [(None, True), (None, False), (True, True), (True, False), (False, True), (False, False)],
)
@pytest.mark.parametrize(("own_score", "score"), [(True, True), (False, True), (False, False)])
def test_requests_decide_under_metadata_routing(scaler, model, score, own_score, fast_path):
    with config_context(enable_metadata_routing=True):
        estimator = (
            Ridge(40).set_fit_request(sample_weight=model).set_score_request(sample_weight=score)
        )
        if scaler is not None:
            estimator = make_pipeline(
                StandardScaler().set_fit_request(sample_weight=scaler), estimator
            )
        # cross_val_score itself can't route to the own score of a Pipeline in every version.
        own_score = own_score and scaler is None
        scoring = None if own_score else get_scorer("r2").set_score_request(sample_weight=score)
        options = {"scoring": scoring, "sample_weight": WEIGHTS, "fast_path": fast_path}
        problem = FeatureSelectionProblem(X, y, estimator, **options)
        params = {"sample_weight": WEIGHTS} if scaler or model or score else {}
        expected = cross_val_score(
            estimator, X, y, cv=problem.folds, scoring=scoring, params=params, error_score="raise"
        )
    assert problem.fold_errors([[1, 1]])[0] == pytest.approx(1 - expected)


def test_groups_reach_an_inner_splitter_under_metadata_routing():
    groups, search = (
        np.arange(120) // 5,
        GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=GroupKFold(2)),
    )
    with config_context(enable_metadata_routing=True):
        problem = FeatureSelectionProblem(X, y, search, groups=groups)
        expected = cross_val_score(search, X, y, cv=problem.folds, params={"groups": groups})
    assert problem.fold_errors([[1, 1]])[0] == pytest.approx(1 - expected)


def plain(model, X, y):
    return model.score(X, y)


@pytest.mark.parametrize(
    ("estimator", "scoring", "name"),
    [
        (Ridge(), plain, "plain"),
        (Ridge(), "neg_max_error", "max_error"),
        (GridSearchCV(PoissonRegressor(), {}), None, "GridSearchCV.score"),
    ],
)
def test_a_scorer_that_takes_no_weights_is_named(estimator, scoring, name):
    with pytest.raises(ValueError, match=f"the scorer {name} takes no weights"):
        FeatureSelectionProblem(X, np.abs(y), estimator, scoring=scoring, sample_weight=WEIGHTS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(Ridge(), {}, cv=2),
        tabular(GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {}, cv=2)),
        TransformedTargetRegressor(Ridge()),
    ],
    ids=["search", "nested", "target"],
)
def test_routing_without_requests_changes_nothing(estimator):
    def error():
        return FeatureSelectionProblem(X, y, estimator, scoring="r2", sample_weight=WEIGHTS)([1, 1])

    with config_context(enable_metadata_routing=True):
        routed = error()
    # From scikit-learn 1.10 on, a scaler requests weights by itself, which changes little.
    assert routed == pytest.approx(error(), abs=1e-3)
    assert routed[0] < 0.05


def test_a_request_inside_a_wrapper_withholds_the_weights():
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(Ridge().set_fit_request(sample_weight=False), {}, cv=2)
        problem = FeatureSelectionProblem(X, y, search, scoring="r2", sample_weight=WEIGHTS)
    assert problem([1, 1])[0] > 0.5
