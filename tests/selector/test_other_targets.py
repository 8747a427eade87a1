"""Searches, the selector and `assess` on targets of several columns and on survival records."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, assess, plots
from deap_fs.search import SEARCHES
from deap_fs.storage import StorageError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 300))
INFORMATIVE = [7, 120, 250]
NARROW = X[:, [*INFORMATIVE, 0, 1, 2]]
AMOUNTS = X[:, INFORMATIVE] + 0.3 * RNG.normal(size=(120, 3))
LABELS = (AMOUNTS > 0.5).astype(int)
TIME, CENSORED = (
    RNG.exponential(np.exp(-1.5 * X[:, INFORMATIVE].sum(axis=1))),
    RNG.exponential(9, 120),
)
RECORDS = np.array(
    list(zip(TIME < CENSORED, np.minimum(TIME, CENSORED))), dtype=[("event", bool), ("time", float)]
)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


def selector(estimator=None, **options):
    settings = {"max_evals": 10, "pop_size": 4, "max_features": 3, "cv": 2, "random_state": 0}
    return ParetoFeatureSelector(estimator, **settings | options)


@pytest.fixture(scope="module")
def models():
    pytest.importorskip("sksurv")
    from sksurv import ensemble, linear_model, metrics

    cox = linear_model.CoxPHSurvivalAnalysis(alpha=0.1)
    times = np.quantile(RECORDS["time"], [0.3, 0.4, 0.5])
    return {
        "cox": cox,
        "forest": ensemble.RandomSurvivalForest(3, max_depth=3, random_state=0),
        "ipcw": metrics.as_concordance_index_ipcw_scorer(cox, tau=times[-1]),
        "ipcw without tau": metrics.as_concordance_index_ipcw_scorer(cox),
        "brier": metrics.as_integrated_brier_score_scorer(cox, times),
    }


@pytest.mark.parametrize(
    "y",
    [AMOUNTS * [1, 1e4, 1e-4], sparse.csr_array(LABELS), np.digitize(AMOUNTS, [-0.5, 0.5])],
    ids=["regression", "multilabel", "multiclass"],
)
def test_the_default_finds_the_column_of_each_output(y):
    assert list(selector().fit(X, y).picked_.columns) == INFORMATIVE


def test_a_cox_model_finds_the_columns_of_the_hazard(models):
    fitted = selector(models["cox"]).fit(X, RECORDS)
    assert (list(fitted.picked_.columns), fitted.task_) == (INFORMATIVE, "survival")


@pytest.mark.parametrize("name", ["cox", "forest", "ipcw", "brier"])
def test_a_survival_error_is_that_of_cross_val_score(models, name):
    score = cross_val_score(models[name], NARROW[:, :2], RECORDS, cv=3).mean()
    error, _ = FeatureSelectionProblem(NARROW, RECORDS, models[name])(np.arange(6) < 2)
    assert error == pytest.approx(-score if name == "brier" else 1 - score)


@pytest.mark.parametrize("search", SEARCHES.values())
@pytest.mark.parametrize("kind", ["multilabel", "survival"])
def test_every_search_takes_such_targets(search, kind, request):
    y, model = LABELS, TREE
    if kind == "survival":
        y, model = RECORDS, request.getfixturevalue("models")["cox"]
    result = search(FeatureSelectionProblem(NARROW, y, model, cv=2), 4, 8, seed=0).run()
    score = cross_val_score(model, NARROW[:, result.masks[-1]], y, cv=2).mean()
    assert result.F[-1, 0] == pytest.approx(1 - score)


def test_chance_concordance_is_a_half_and_a_checkpoint_knows_the_records(models, tmp_path):
    y, path = RECORDS.copy(), tmp_path / "run"
    y["event"][y["time"].argmax()] = True  # No fold could weigh this event by its training rows.
    unfitted = selector(models["ipcw without tau"])
    report = assess(unfitted, NARROW, y, cv=3, checkpoint=path)
    assert report.baselines["chance"] == pytest.approx(0.5)
    assert report.beats("chance")
    assert repr(assess(unfitted, NARROW, y, cv=3, checkpoint=path)) == repr(report)
    assert plots.error_by_size(report).get_ylabel() == report.metric
    y["time"][0] *= 2
    with pytest.raises(StorageError, match="y"):
        assess(unfitted, NARROW, y, cv=3, checkpoint=path)


def test_survival_noise_is_chance(models):
    assert (
        "no better than chance"
        in assess(selector(models["cox"]), X[:, 8:99], RECORDS, cv=2).verdict
    )


def test_chance_under_an_f_score_is_to_predict_every_label():
    halves = np.arange(120).reshape(2, 60)
    report = assess(
        selector(TREE, scoring="f1_macro"), X[:, 8:99], LABELS, cv=[halves, halves[::-1]]
    )
    shares = LABELS[halves[::-1]].mean(axis=1)
    assert report.baselines["chance"] == pytest.approx(1 - (2 * shares / (1 + shares)).mean(axis=1))
    assert not report.beats("chance")


def test_a_trend_that_several_outputs_share_with_the_columns_is_chance():
    walks = (np.random.default_rng(0).normal(size=(150, 6)) + 0.5).cumsum(axis=0)
    report = assess(selector(Ridge(), scoring="neg_mean_squared_error"), walks[:, 2:], walks[:, :2])
    assert report.baselines["row order"].mean() < report.baselines["chance"].mean()
    assert not report.beats("chance")


def test_a_survival_model_that_calls_itself_a_classifier_can_be_assessed():
    ranker = pytest.importorskip("sksurv.svm").NaiveSurvivalSVM(random_state=0)
    regressor = pytest.importorskip("sksurv.linear_model").IPCRidge()
    rng, records = np.random.default_rng(0), np.ones(50, [("event", bool), ("time", float)])
    table = rng.normal(size=(50, 2))
    records["event"], records["time"] = (
        rng.random(50) < 0.9,
        rng.exponential(np.exp(3 * table[:, 0])),
    )
    for inner, outer in (ranker, None), (regressor, ranker):
        selector = ParetoFeatureSelector(inner, cv=2, random_state=0)
        report = assess(selector, table, records, estimator=outer, cv=2)
        assert report.task == "survival"
        assert report.score > 0.8
