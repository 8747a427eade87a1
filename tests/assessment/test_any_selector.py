"""Selectors of other libraries, and rivals, against scikit-learn's own nested cross-validation."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn import feature_selection as fs
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, lars_path
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from deap_fs import ParetoFeatureSelector, assess, tabular
from deap_fs.assessment import _fold
from deap_fs.storage import StorageError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 6))
AMOUNT = X[:, 1] + X[:, 4] + 0.7 * RNG.normal(size=80)
y = (AMOUNT > 0).astype(int)
FOLDS = list(KFold(2).split(X))
RAW = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(
    city=np.where(X[:, 4] > 0, "Oslo", RNG.choice(["Rome", "Bern"], 80))
)
RAW.loc[::9, "b"] = np.nan
MODEL, K_BEST = LogisticRegression(), fs.SelectKBest(k=2)
ENCODER = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["c", "b", "a"]), (OneHotEncoder(), ["city"])
)


def scores(*steps, X=X, y=y, **options):
    return pytest.approx(cross_val_score(make_pipeline(*steps), X, y, cv=FOLDS, **options))


class Bare:
    """Like BorutaPy, it has no get_support. It also has no get_params, and takes only arrays."""

    def fit(self, X, y):
        self.support_ = abs(X[y == 1, :].mean(axis=0) - X[y == 0, :].mean(axis=0)) > 0.5
        return self


class Fragile(fs.SelectKBest):
    """It fails unless the first row is among the test rows."""

    def fit(self, X_train, y):
        if (np.asarray(X_train)[0] == X[0]).all():
            raise RuntimeError("no luck")
        return super().fit(X_train, y)


@pytest.mark.parametrize(
    "selector",
    [
        K_BEST,
        fs.RFE(MODEL, n_features_to_select=2, step=2),
        fs.RFECV(MODEL, cv=2, step=3),
        fs.SelectFromModel(MODEL),
        fs.SequentialFeatureSelector(GaussianNB(), n_features_to_select=1, cv=2),
        make_pipeline(StandardScaler(), fs.VarianceThreshold(), K_BEST),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_scores_and_picks_are_those_of_a_pipeline(selector):
    before = pickle.dumps(selector)
    report = assess(selector, X, y, estimator=MODEL, scoring="roc_auc", cv=FOLDS)
    assert pickle.dumps(selector) == before
    assert report.fold_scores == scores(selector, MODEL, scoring="roc_auc")
    names = clone(selector).fit(X[40:], y[40:]).get_feature_names_out()
    assert np.array(report.column_names)[report.supports[0]].tolist() == names.tolist()
    assert (report.sizes.size, "search error" in repr(report)) == (0, False)


def test_the_model_and_the_scorer_default_to_the_selectors_own():
    selector = fs.RFECV(Ridge(), cv=2, step=3, scoring="neg_mean_absolute_error")
    report = assess(selector, X, AMOUNT, cv=FOLDS)
    assert report.fold_scores == scores(selector, y=AMOUNT, scoring="neg_mean_absolute_error")
    assert (report.selector_name, report.model_name) == ("RFECV", "Ridge")
    whole = make_pipeline(StandardScaler(), K_BEST, KNeighborsClassifier())
    report = assess(whole, X * [1, 1, 999, 1, 1, 1], y, cv=FOLDS)
    assert report.fold_scores == scores(whole)
    assert 1 - report.baselines["all features"] == scores(StandardScaler(), KNeighborsClassifier())


def test_our_selector_can_be_tested_with_another_model_or_scorer():
    ours = ParetoFeatureSelector(GaussianNB(), max_features=2, cv=2, random_state=0)
    report = assess(ours, X, y, estimator=MODEL, scoring="neg_log_loss", cv=FOLDS[:1])
    expected = cross_val_score(
        make_pipeline(ours, MODEL), X, y, cv=FOLDS[:1], scoring="neg_log_loss"
    )
    assert report.score == pytest.approx(expected[0])
    assert np.isnan(report.search_error)


@pytest.mark.parametrize("table", [RAW, pl.from_pandas(RAW), RAW.to_numpy()], ids=type)
def test_a_raw_table_is_prepared_for_a_selector_and_a_model_that_need_numbers(table):
    rivals = {"RFE": fs.RFE(MODEL, n_features_to_select=2, step=4), "bare": Bare()}
    report = assess(fs.SelectKBest(k=3), table, y, estimator=MODEL, cv=FOLDS, rivals=rivals)
    assert report.supports[:, [1, 3]].all()
    (train, test), picked = FOLDS[0], RAW.loc[:, report.supports[0]]
    model = tabular(MODEL).fit(picked.iloc[train], y[train])
    assert report.fold_scores[0] == pytest.approx(model.score(picked.iloc[test], y[test]))
    assert all(report.baselines[name].mean() < 0.35 for name in rivals)
    assert sum("tabular()" in note for note in report.notes) == 4


def test_a_filter_by_variance_sees_the_raw_scale():
    report = assess(fs.VarianceThreshold(4), RAW.assign(c=9 * RAW["c"]), y, cv=FOLDS)
    assert report.supports.tolist() == [[False, False, True, False]] * 2


def test_a_pipeline_that_prepares_a_raw_frame_feeds_the_model():
    selector = make_pipeline(ENCODER, K_BEST)
    report = assess(selector, RAW, y, estimator=MODEL, cv=FOLDS, rivals={"same": selector})
    assert report.fold_scores == scores(selector, MODEL, X=RAW)
    assert 1 - report.baselines["all features"] == scores(ENCODER, MODEL, X=RAW)
    assert report.baselines["same"].tolist() == report.fold_errors.tolist()
    for support, (train, _) in zip(report.supports, FOLDS):
        names = clone(selector).fit(RAW.iloc[train], y[train]).get_feature_names_out()
        assert set(RAW.columns[support]) == {n.partition("__")[2].split("_")[0] for n in names}


@pytest.mark.parametrize(
    ("step", "table", "target", "needed"),
    [
        (PolynomialFeatures(include_bias=False), X, X[:, 0] * X[:, 3], [0, 3]),
        (PolynomialFeatures(include_bias=False), sparse.csr_array(X), X[:, 0] * X[:, 3], [0, 3]),
        (FunctionTransformer(lambda X: X[:, ::-1]), np.c_[X, X**2, X**3], X[:, 2] ** 2, [8]),
        (FunctionTransformer(pd.get_dummies), RAW.drop(columns="b"), X[:, 4], [2]),
        (PCA(2), X, AMOUNT, range(6)),
    ],
)
def test_picks_are_traced_through_any_step(step, table, target, needed):
    selector = make_pipeline(step, fs.SelectKBest(fs.f_regression, k=1))
    report = assess(selector, table, target + X[::-1, 5] / 99, estimator=Ridge(), cv=FOLDS[:1])
    assert np.flatnonzero(report.supports[0]).tolist() == list(needed)


def test_a_value_that_is_missing_only_in_test_rows_stops_no_pipeline():
    table = np.where(np.arange(80)[:, None] == 3, np.nan, X)
    report = assess(make_pipeline(StandardScaler(), K_BEST), table, y, estimator=MODEL, cv=FOLDS)
    assert report.supports[:, [1, 4]].all()
    assert report.error < 0.3


def test_a_row_number_is_named_whoever_picks_it():
    table, labels = np.c_[np.arange(80), X], np.arange(80) // 40
    report = assess(K_BEST, table, labels, cv=2, rivals={"one": fs.SelectKBest(k=1)})
    assert not report.beats("chance")
    assert "one picked column 'x0', which may only number the rows." in report.notes


def test_a_selector_that_takes_only_arrays_gets_one():
    report = assess(Bare(), pd.DataFrame(X), pd.Series(y), estimator=MODEL, cv=FOLDS)
    assert report.supports.tolist() == [Bare().fit(X[t], y[t]).support_.tolist() for t, _ in FOLDS]


def test_a_selector_that_keeps_nothing_guesses():
    report = assess(fs.SelectFromModel(Lasso(99)), X, AMOUNT, cv=FOLDS)
    assert report.size_range == (0, 0)
    assert report.predictions[:40] == pytest.approx(AMOUNT[40:].mean())
    assert "no better than chance" in report.verdict
    assert "kept no column" in repr(report)


class Spy(Ridge):
    """It notes the groups, which are in the first column, and the weights of each fit."""

    fits = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.fits.append((X, sample_weight))
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("is_routing", [False, True])
@pytest.mark.parametrize(
    "selector",
    [
        fs.RFECV(Spy(), cv=2, step=9),
        fs.SequentialFeatureSelector(Spy(), n_features_to_select=1, cv=GroupKFold(2)),
        make_pipeline(FunctionTransformer(), fs.SelectFromModel(Spy())),
    ],
    ids=["count", "splitter", "pipeline"],
)
def test_groups_and_weights_reach_the_fits_inside_a_selector(selector, is_routing):
    groups = np.arange(80) % 20
    table, weights = np.c_[groups, groups].astype(float), groups + 1.0
    Spy.fits.clear()
    with config_context(enable_metadata_routing=is_routing):
        options = {"groups": groups, "sample_weight": weights, "cv": 2}
        assess(selector, table + X[:, :2] / 99, AMOUNT, estimator=Ridge(), **options)
    assert Spy.fits
    for seen, seen_weights in Spy.fits:
        assert set(np.unique_counts(seen[:, 0].round()).counts) == {4}
        assert seen_weights.tolist() == (seen[:, 0].round() + 1).tolist()


def test_weights_reach_the_model_and_the_score_behind_a_filter():
    weights, (train, test) = RNG.exponential(size=80), FOLDS[0]
    selector = make_pipeline(StandardScaler(), K_BEST)
    report = assess(selector, X, y, estimator=MODEL, cv=FOLDS[:1], sample_weight=weights)
    model = make_pipeline(clone(selector), clone(MODEL))
    model.fit(X[train], y[train], logisticregression__sample_weight=weights[train])
    assert report.score == pytest.approx(model.score(X[test], y[test], sample_weight=weights[test]))
    assert "which takes none" in repr(report)


def test_a_selector_that_tests_on_later_rows_gets_outer_folds_that_do():
    report = assess(fs.RFECV(Ridge(), cv=TimeSeriesSplit(2), step=9), X, AMOUNT, cv=2)
    assert all(train.max() < test.min() for train, test in report.folds)


def test_unseeded_parts_follow_the_seed_and_leave_the_global_stream_alone():
    tree = DecisionTreeClassifier(max_features=1)
    rivals = {"information": fs.SelectKBest(fs.mutual_info_classif, k=2)}
    before = pickle.dumps(np.random.get_state())
    first, second, other = (
        assess(fs.SelectFromModel(tree), X.round(), y, cv=2, rivals=rivals, **seed)
        for seed in ({}, {"random_state": 0}, {"random_state": 1})
    )
    assert pickle.dumps(np.random.get_state()) == before
    assert repr(first) == repr(second) != repr(other)


def test_rivals_run_on_the_same_folds_with_the_model_of_each_fold():
    ours = ParetoFeatureSelector(max_features=2, cv=2, random_state=0)
    own_model = make_pipeline(K_BEST, GaussianNB())
    report = assess(ours, X, y, cv=FOLDS, rivals={"twin": ours, "lasso": own_model})
    assert report.rivals == ("twin", "lasso")
    assert report.baselines["twin"].tolist() == report.fold_errors.tolist()
    assert 1 - report.baselines["lasso"] == scores(own_model, scoring="balanced_accuracy")
    assert not report.beats("twin")


def test_the_lasso_baseline_takes_the_first_columns_on_its_path():
    table = X + X[:, [1]]  # Every column now has a high F, but only two are needed.
    selector = fs.SelectKBest(fs.f_regression, k=2)
    report = assess(selector, table, AMOUNT, estimator=Ridge(), cv=FOLDS)
    for error, (train, test) in zip(report.baselines["lasso"], FOLDS):
        scaled = StandardScaler().fit_transform(table[train])
        first = lars_path(scaled, AMOUNT[train], method="lasso", max_iter=2)[1]
        assert 1 - error == pytest.approx(
            cross_val_score(Ridge(), table[:, first], AMOUNT, cv=[(train, test)])
        )


def test_each_class_has_a_lasso_of_its_own():
    labels = np.arange(80) % 3
    table = X + 9 * np.c_[labels == 0, labels == 0, labels == 1, np.zeros((80, 3))]
    table[:, 2] += 1.5 * X[:, 2]
    table[:, 1] = table[:, 0] + X[:, 1] / 99
    report = assess(K_BEST, table, labels, estimator=GaussianNB(), cv=FOLDS)
    assert report.baselines["lasso"].mean() < 0.1 < 0.2 < report.error


def test_a_rival_that_fails_later_is_reported_and_one_that_never_works_is_refused(monkeypatch):
    report = assess(K_BEST, X, y, cv=FOLDS, rivals={"fragile": Fragile(k=1)})
    assert np.isnan(report.baselines["fragile"]).tolist() == [False, True]
    assert "fragile failed in 1 of 2 folds, first with RuntimeError: no luck" in report.notes
    assert not report.beats("fragile")
    monkeypatch.delattr(_fold, "_own_result")
    with pytest.raises(ValueError, match=r"rivals\['bad'\] fails on the first fold.*'k' parameter"):
        assess(K_BEST, X, y, rivals={"bad": fs.SelectKBest(k=-1)})


class NoSupport(BaseEstimator):
    def fit(self, X, y):
        return self


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"selector": MODEL}, TypeError, "selector must be a feature selector.*SelectFromModel"),
        ({"selector": fs.SelectKBest}, TypeError, "must be a feature selector"),
        ({"selector": make_pipeline(StandardScaler(), MODEL)}, TypeError, "must be a feature"),
        ({"selector": NoSupport()}, TypeError, "neither get_support"),
        ({"selector": fs.RFECV(MODEL, cv=FOLDS)}, ValueError, "lists rows of the whole table"),
        ({"selector": make_pipeline(NoSupport(), K_BEST)}, TypeError, "without a transform"),
        ({"selector": fs.SelectKBest(k=-1), "X": RAW}, ValueError, "'k' parameter"),
        ({"selector": make_pipeline(ENCODER, fs.SelectKBest(k=-1)), "X": RAW}, ValueError, "'k'"),
        ({"rivals": [K_BEST]}, TypeError, "rivals must be a dict"),
        ({"rivals": {"chance": K_BEST}}, ValueError, "can't have the name 'chance'"),
        ({"rivals": {"PCA": PCA()}}, TypeError, r"rivals\['PCA'\] must be a feature selector"),
        ({"estimator": LogisticRegression}, TypeError, "estimator must be an instance"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        assess(**{"selector": K_BEST, "X": X, "y": y} | arguments)


def test_max_time_leaves_out_what_it_cannot_stop_and_a_later_call_goes_on(tmp_path):
    options = {"cv": 4, "rivals": {"one": fs.SelectKBest(k=1)}}
    cut = assess(K_BEST, X, y, max_time=1e-9, checkpoint=tmp_path / "run", **options)
    assert "max_time left time for only 2 of 4 folds." in cut.notes
    assert "max_time left no time for one in 2 of 2 folds." in cut.notes
    assert cut.n_tests.sum() == 40
    resumed = assess(K_BEST, X, y, checkpoint=tmp_path / "run", **options)
    assert repr(resumed) == repr(assess(K_BEST, X, y, **options))


def test_a_checkpoint_keeps_each_rival_and_refuses_another_selector(tmp_path, monkeypatch):
    def run(selector=K_BEST, k=1, **options):
        rivals = {"few": fs.SelectKBest(k=k)}
        labels = pd.Series(y).map({0: "no", 1: "yes"})
        return assess(
            selector, X, labels, cv=2, rivals=rivals, checkpoint=tmp_path / "run", **options
        )

    first = run()
    monkeypatch.delattr(_fold, "_own_result")
    assert run(k=5).baseline_sizes["few"].tolist() == [5, 5]
    monkeypatch.delattr(_fold, "_rival_result")
    assert run(k=5).predictions.tolist() == first.predictions.tolist()
    with pytest.raises(StorageError, match="k was 2"):
        run(fs.SelectKBest(k=3))
    with pytest.raises(StorageError, match="estimator"):
        run(estimator=GaussianNB())


def test_an_id_that_tells_little_is_named_too_if_a_foreign_selector_picks_it():
    table, everything = pd.DataFrame(X).assign(id=np.arange(80) * 37 % 80), fs.VarianceThreshold()
    report = assess(everything, table, y, estimator=GaussianNB(), cv=FOLDS)
    assert report.doubts == ("the pick has column 'id', which may only number the rows",)
    assert len(report.leaks) == 1
    assert "own searches select column 'id' only through required=" in repr(report)
    assert "The pick has column 'id'" in repr(replace(report, fold_errors=np.ones(2)))
    ours = ParetoFeatureSelector(GaussianNB(), max_features=2, pick=2, random_state=0)
    report = assess(ours, table, y, cv=4, rivals={"all": everything, "two": K_BEST})
    assert (report.rival_counters, report.doubts) == ({"all": "column 'id'"}, ())
    assert "than all (with column 'id');" in report.verdict
    assert [row[0] for row in report.baseline_table()[1][-2:]] == ["all (with column 'id')", "two"]


def test_a_note_names_a_rivals_own_model():
    rivals = {"whole": make_pipeline(K_BEST, GaussianNB()), "bare": K_BEST}
    notes = assess(K_BEST, X, y, estimator=MODEL, cv=FOLDS, rivals=rivals).notes
    (note,) = (each for each in notes if "its own model" in each)
    assert note.startswith("whole was scored with its own model, GaussianNB")
