"""The default method: the model that it chooses, its effort, its time and what it prints."""

import re
import warnings
from collections import Counter
from functools import wraps
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.datasets import make_circles
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from deap_fs import (
    KNNClassifier,
    KNNRegressor,
    ParetoFeatureSelector,
    assess,
)
from deap_fs._runtime import pauses
from deap_fs.selector import Subset, SubsetTable

X = np.random.default_rng(0).normal(size=(400, 12))
NOISE = np.random.default_rng(1).normal(size=400)
y = 2 * X[:, 3] + X[:, 8] + 0.3 * NOISE
COLUMN_OF = {value: column for (_, column), value in np.ndenumerate(X.astype(np.float32))}
CURVED = KNNClassifier, HistGradientBoostingClassifier


class Counted(DecisionTreeRegressor):
    """A slow model, as far as the selector knows, which notes the shape of each of its fits."""

    shapes = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None, check_input=True):
        self.shapes.append(X.shape)
        return super().fit(X, y, sample_weight, check_input)


@pytest.fixture
def fits(monkeypatch):
    """The fits of `Counted`. Each of them takes one second on the selector's clock."""
    monkeypatch.setattr(Counted, "shapes", [])
    clock = SimpleNamespace(perf_counter=lambda: float(len(Counted.shapes)))
    monkeypatch.setattr(pauses, "time", clock)
    return Counted.shapes


def fit(estimator=None, X=X, y=y, **options):
    return ParetoFeatureSelector(estimator, random_state=0, **options).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "kinds", "columns"),
    [
        (y, Ridge, {3, 8}),
        (y > 2, LogisticRegression, {3, 8}),
        (X[:, 3] ** 2 + X[:, 8] ** 2 + 0.1 * NOISE > 2, CURVED, {3, 8}),
        ((X[:, 1] > 0) ^ (X[:, 5] > 0), HistGradientBoostingClassifier, {1, 5}),
    ],
    ids=["trend", "rare class", "ring", "xor"],
)
def test_the_default_model_follows_the_data(target, kinds, columns):
    selector = fit(y=target)
    assert isinstance(selector.estimator_[-1], kinds)
    assert columns <= set(selector.picked_.columns)
    assert selector.picked_.search_error < 0.12
    assert not hasattr(selector.estimator_[0], "n_features_in_")
    assert "judged by" in repr(selector.subsets_)


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [("f1", "balanced"), (get_scorer("accuracy"), None), ("neg_brier_score", None)],
)
def test_classes_are_weighted_unless_the_scorer_rewards_their_true_shares(scoring, expected):
    selector = fit(X=X[:150], y=y[:150] > 2, scoring=scoring, max_evals=50, pop_size=10)
    assert selector.estimator_[-1].class_weight == expected


@pytest.fixture
def n_fitted(monkeypatch):
    """Count the fits of a class of models."""

    def counter(kind):
        calls, fit = [], kind.fit

        @wraps(fit)
        def counted(*args, **options):
            calls.append(None)
            return fit(*args, **options)

        monkeypatch.setattr(kind, "fit", counted)
        return calls

    return counter


@pytest.mark.slow
def test_a_large_budget_is_not_spent_on_a_slow_model_that_the_user_did_not_ask_for(n_fitted):
    xor, fits = (X[:, 1] > 0) ^ (X[:, 5] > 0), n_fitted(HistGradientBoostingClassifier)
    selector = fit(y=xor, max_evals=5000)
    assert isinstance(selector.estimator_[-1], HistGradientBoostingClassifier)
    assert {1, 5} <= set(selector.picked_.columns)
    assert len(fits) < 200


def test_a_search_alone_gets_a_default_model_with_a_fast_engine():
    options = {"search": "nsga2", "max_evals": 200}
    assert isinstance(fit(**options).estimator_[-1], Ridge)
    xor = (X[:, 1] > 0) ^ (X[:, 5] > 0)
    assert not isinstance(fit(y=xor, **options).estimator_[-1], HistGradientBoostingClassifier)
    wide = np.random.default_rng(0).normal(size=(100, 450))
    assert isinstance(fit(X=wide, y=wide[:, 0] > 0, **options).estimator_[-1], KNNClassifier)


def test_logistic_regression_is_fitted_sparingly_where_no_fast_engine_takes_it():
    def sizes(n_classes, **options):
        labels, wide = np.arange(160) % n_classes, np.random.default_rng(0).normal(size=(160, 20))
        return {
            row.size for row in fit(LogisticRegression(), wide, labels, cv=2, **options).subsets_
        }

    assert sizes(40) < sizes(2) == set(range(1, 21))
    assert sizes(40, max_features=8) == set(range(1, 9))


def test_assess_chooses_the_model_again_in_each_fold():
    report = assess(ParetoFeatureSelector(max_evals=60, random_state=0), X[:200], y[:200], cv=3)
    assert "Each fold chose its own model: a linear model in 3." in report.notes
    assert report.error == pytest.approx(0.09 / 5.09, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [SVC(), make_pipeline(PolynomialFeatures(), LogisticRegression())], ids=["svc", "poly"]
)
def test_a_model_that_tells_nothing_gets_a_pair_from_among_many_columns(model):
    wide = np.random.default_rng(2).normal(size=(300, 200))
    selector = fit(model, wide, wide[:, 17] * wide[:, 140] > 0, max_features=4, cv=3)
    assert selector.picked_.columns == (17, 140)
    assert selector.selection_frequency_[[17, 140]].tolist() == [1, 1]


def test_racing_saves_a_slow_model_fits_and_its_errors_stay_its_own(fits, monkeypatch):
    n_fits, original = Counter(), Counted.fit

    def counted(model, X, *args, **options):
        n_fits[frozenset(COLUMN_OF[value] for value in X[0].astype(np.float32))] += 1
        return original(model, X, *args, **options)

    monkeypatch.setattr(Counted, "fit", counted)
    plain, cv = DecisionTreeRegressor(random_state=0), KFold(5)
    selector = fit(Counted(random_state=0), cv=cv)
    assert selector.picked_.columns == (3, 8)
    assert any(1 < n < 5 for n in n_fits.values())
    for row in selector.subsets_:
        scores = cross_val_score(plain, X[:, row.columns], y, cv=cv)
        assert row.search_error == pytest.approx(1 - scores.mean())


def test_a_tall_table_is_judged_on_a_sample_that_grows_until_the_pick_stays(fits):
    tall = np.random.default_rng(3).normal(size=(100_000, 3))
    selector = fit(Counted(max_depth=2), tall, tall[:, 1] + tall[:, 2])
    assert selector.picked_.columns == (1, 2)
    (shown,) = re.findall(r"a sample of ([\d,]+) rows", repr(selector.subsets_))
    n_rows, n_trained = int(shown.replace(",", "")), [rows for rows, _ in fits]
    assert n_rows / 2 < max(n_trained) < n_rows < len(tall) / 2
    assert np.median(n_trained) < max(n_trained) / 2


@pytest.mark.parametrize(
    ("search", "seconds"), [("consensus", 0.5), ("consensus", 25), ("nsga2", 0.1), ("nsga2", 1e-6)]
)
def test_max_time_returns_the_best_so_far(search, seconds, fits):
    options = {"search": search, "pop_size": 4, "max_time": seconds, "cv": 3}
    selector = fit(Counted(max_depth=4), **options)
    assert "max_time ended the fit early" in repr(selector.subsets_)
    if search == "consensus":
        assert {3, 8} <= set(selector.picked_.columns)
        assert len(fits) <= seconds + 2


def test_a_search_that_gets_no_time_does_not_warn_of_a_front_that_the_user_never_sees(fits):
    with warnings.catch_warnings(action="error"):
        assert fit(Counted(random_state=0), search="nsga2", max_time=1e-6).support_.any()


def test_neighbours_are_not_the_default_under_the_log_loss():
    # Neighbours are perfect on these rings, until a new row falls between them.
    rings, labels = make_circles(120, noise=0.03, factor=0.5, random_state=0)
    models = [fit(None, rings, labels, scoring=s).estimator_[-1] for s in (None, "neg_log_loss")]
    assert [type(model).__name__ for model in models] == ["KNNClassifier", "LogisticRegression"]


def test_the_allowance_keeps_growing_with_the_size():
    wide = np.random.default_rng(0).normal(size=(500, 400))
    rows = fit(Ridge(), wide, wide[:, 0] + np.sin(9 * wide[:, 1]), max_features=200).subsets_
    by_size = {row.size: row.allowance for row in rows}
    assert by_size[200] > max(each for size, each in by_size.items() if size <= 50)
    assert rows.pick().size < 5


def test_ample_time_changes_nothing():
    assert list(fit(Ridge(), max_time=1e6).subsets_) == list(fit(Ridge()).subsets_)


def test_a_fit_that_ran_out_of_time_goes_on_from_its_checkpoint(fits, tmp_path):
    model, path = Counted(max_depth=4), tmp_path / "fit"
    expected, n_fits = list(fit(model).subsets_), len(fits)
    assert list(fit(model, checkpoint=path, max_time=45).subsets_) != expected
    fits.clear()
    assert list(fit(model, checkpoint=path).subsets_) == expected
    assert len(fits) < n_fits - 15


def test_a_fit_goes_on_although_its_search_had_started_from_fewer_subsets(monkeypatch, tmp_path):
    options, ticks = {"max_evals": 600, "pop_size": 10}, count()
    expected, n_stopped_in_search = list(fit(KNNRegressor(), **options).subsets_), 0
    # Each look at the clock takes a second, so that early steps run out of their share of the time.
    monkeypatch.setattr(pauses, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    for seconds in 60, 120, 240:
        path = tmp_path / f"fit{seconds}"
        fit(KNNRegressor(), checkpoint=path, max_time=seconds, **options)
        n_stopped_in_search += path.with_suffix(".search").exists()
        assert list(fit(KNNRegressor(), checkpoint=path, **options).subsets_) == expected
    assert n_stopped_in_search


def test_a_subset_that_fails_is_counted_without_another_fit(fits, monkeypatch):
    failed, original = [], Counted.fit

    def fails_on_pairs(model, X, *args, **options):
        if X.shape[1] == 2:
            failed.append(frozenset(COLUMN_OF[value] for value in X[0].astype(np.float32)))
            raise ValueError("no pairs")
        return original(model, X, *args, **options)

    monkeypatch.setattr(Counted, "fit", fails_on_pairs)
    with pytest.warns(FitFailedWarning, match="no pairs") as caught:
        selector = fit(Counted(max_depth=3), cv=KFold(3), max_features=3)
    assert f"failed on {len(set(failed))} of" in str(caught[0].message)
    assert max(Counter(failed).values()) <= 3
    assert [row.size for row in selector.subsets_] == [1, 3]


def test_workers_give_the_same_subsets_and_failures():
    def fails_on_pairs(model, X, y):
        if X.shape[1] == 2:
            raise ValueError("no pairs")
        return model.score(X, y)

    results = []
    for n_jobs in 1, 2:
        options = {"scoring": fails_on_pairs, "max_features": 3, "n_jobs": n_jobs}
        with parallel_config("threading"), pytest.warns(FitFailedWarning) as caught:
            table = fit(DecisionTreeRegressor(max_depth=3), **options).subsets_
        results.append((list(table), [str(each.message) for each in caught]))
    assert results[0] == results[1]


def test_assess_shares_its_time_among_the_folds():
    report = assess(ParetoFeatureSelector(KNNRegressor(), random_state=0), X, y, max_time=1e-6)
    assert "max_time ended the selection early in 5 of 5 folds." in report.notes
    assert report.masks[:, 3].all()


@pytest.mark.parametrize("seconds", [0, -1, "soon"])
def test_a_bad_max_time_is_named(seconds):
    with pytest.raises((TypeError, ValueError), match="max_time"):
        fit(max_time=seconds)
    with pytest.raises((TypeError, ValueError), match="max_time"):
        assess(ParetoFeatureSelector(), X, y, max_time=seconds)


def test_one_bar_covers_the_whole_fit(capsys):
    fit(progress=True)
    shown = [int(number) for number in re.findall(r"(\d+)%\|", capsys.readouterr().err)]
    assert shown == sorted(shown)
    assert (shown[0], shown[-1]) == (0, 100)


def test_the_table_marks_the_pick_and_shows_what_it_was_chosen_by():
    errors = [(0.5, 0.0), (0.2, 0.002), (0.19, 0.01), (0.18, 0.05)]
    rows = [
        Subset(tuple(range(n)), tuple("abcd"[:n]), n, error, 0.1, 0.05, allowance, 0.05)
        for n, (error, allowance) in enumerate(errors, 1)
    ]
    table = SubsetTable(rows, max_loss=0.015)
    lines = repr(table).splitlines()
    assert lines[2].split() == ["2", "*", "0.2", "0.1", "0.202", "a,", "b"]
    assert "adjusted error is at most 0.203, which is 0.2 plus a margin" in lines[5]
    table.rule = "lowest_error"
    assert repr(table).splitlines()[4].split()[:4] == ["4", "*", "0.18", "0.1"]
    assert "adjusted" not in repr(table)
