"""The verdict on rows that depend on one another, under a skewed loss, and on one split."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as splitters
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import QuantileRegressor, Ridge
from sklearn.metrics import accuracy_score, get_scorer, make_scorer, mean_pinball_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from deap_fs import ParetoFeatureSelector, assess, tabular
from deap_fs.assessment._splits import nested_splits
from deap_fs.data import Dataset

NOISE = np.random.default_rng(0).normal(size=(240, 6))
WALKS = NOISE.cumsum(axis=0)
MIXED = splitters.KFold(3, shuffle=True, random_state=0)
SQUARED_ERROR = {"estimator": Ridge(), "scoring": "neg_mean_squared_error"}


def report_on(X, y, cv=5, **options):
    selector = ParetoFeatureSelector(max_evals=12, pop_size=4, random_state=0, **options)
    return assess(selector, X, y, cv=cv)


@pytest.mark.slow
@pytest.mark.parametrize("origins", [np.r_[:80, np.arange(60) % 10], np.arange(150) // 3])
def test_copies_of_noise_are_chance_and_folds_that_split_them_get_no_verdict(origins):
    X, y = NOISE[origins] + NOISE[: len(origins), ::-1] / 100, origins < (10 if origins[1] else 25)
    report = report_on(X, y)
    assert "no better than chance" in report.verdict
    assert "copies or near-copies" in repr(report)
    leaky = report_on(X, y, MIXED)
    assert leaky.error < 0.2 < 0.35 < report.error
    assert not leaky.beats("chance")
    assert leaky.verdict.endswith("train on copies of their test rows.")


def test_a_few_copies_do_not_cast_doubt_on_a_large_gain():
    X = NOISE[np.r_[:110, :8]]
    report = report_on(X, X[:, 0], MIXED, **SQUARED_ERROR)
    assert "have a copy" in repr(report)
    assert report.beats("chance")


def test_a_format_1_run_on_folds_that_split_copies_keeps_its_errors(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format1.copies.ckpt"), tmp_path)
    origins = np.arange(120) // 3
    X = np.random.default_rng(0).normal(size=(120, 5))[origins]
    selector = ParetoFeatureSelector(max_evals=12, pop_size=4, random_state=0)
    report = assess(selector, X, origins % 2, cv=3, checkpoint=path)
    assert report.error == pytest.approx(5 / 24)
    assert report.doubts == ("the folds of cv train on copies of their test rows",)


def test_a_row_number_helps_neither_the_pick_nor_a_baseline():
    X, y = np.c_[np.arange(90), NOISE[:90]], np.arange(90) // 45
    report = report_on(X, y, 3)
    assert "no better than chance" in report.verdict
    assert "column 'x0'" in repr(report)
    assert not report.masks[:, 0].any()
    assert min(errors.mean() for errors in report.baselines.values()) > 0.35
    assert not report.leaks
    required = report_on(X, y, 3, required=[0])
    assert not required.beats("chance")
    assert "column 'x0', which may only number the rows" in required.verdict


@pytest.mark.parametrize("as_labels", [False, True])
@pytest.mark.parametrize("cv", [5, MIXED, splitters.KFold(5)], ids=["number", "mixed", "blocks"])
def test_unrelated_random_walks_never_beat_chance(as_labels, cv):
    y = WALKS[:, 0] > np.median(WALKS[:, 0]) if as_labels else WALKS[:, 0]
    report = report_on(WALKS[:, 1:], y, cv)
    assert not report.beats("chance")
    assert "order of the rows" in report.verdict or "no better than chance" in report.verdict
    assert bool(report.scores_by_folds) == (cv == 5)


def test_an_ambiguous_order_gives_the_scores_of_both_kinds_of_folds():
    X, y, model = WALKS[:, 1:], WALKS[:, 0], KNeighborsRegressor()
    report = assess(SelectKBest(f_regression, k=3), X, y, estimator=model, rivals={"one": [0]})
    whole = make_pipeline(SelectKBest(f_regression, k=3), model)
    kinds = {"blocks": {}, "shuffled": {"shuffle": True, "random_state": 0}}
    expected = {
        name: splitters.cross_val_score(whole, X, y, cv=splitters.KFold(**options)).mean()
        for name, options in kinds.items()
    }
    assert report.scores_by_folds == pytest.approx(expected)
    assert report.score == report.scores_by_folds["blocks"]
    assert report.headline.endswith("on shuffled rows")
    assert "beats chance on shuffled rows, but not in blocks" in report.verdict
    assert report.shuffled.beats("one")
    assert report.beats("one") == (report.comparisons["one"].outcome == "better")
    assert "both with blocks" in report.to_html()


def test_both_kinds_of_folds_resume_from_one_checkpoint(tmp_path, monkeypatch):
    selector = ParetoFeatureSelector(Ridge(), max_evals=12, pop_size=4, random_state=0)
    first = assess(selector, WALKS[:, 1:], WALKS[:, 0], checkpoint=tmp_path / "run")
    monkeypatch.delattr(ParetoFeatureSelector, "_fit")
    again = assess(selector, WALKS[:, 1:], WALKS[:, 0], checkpoint=tmp_path / "run")
    assert repr(again) == repr(first)
    assert len(again.scores_by_folds) == 2


def test_shuffled_rows_with_dates_are_tested_in_blocks_of_dates():
    rows = np.random.default_rng(1).permutation(240)
    X = pd.DataFrame(WALKS[:, 1:]).add_prefix("x").assign(day=pd.date_range("2020", periods=240))
    report = report_on(X.iloc[rows], WALKS[rows, 0])
    assert [np.ptp(rows[test]) for _, test in report.folds] == [47] * 5
    assert not report.beats("chance")
    assert not report.scores_by_folds


@pytest.mark.parametrize("cv", [5, MIXED])
def test_a_real_relation_between_series_beats_chance_on_any_folds(cv):
    report = report_on(WALKS[:, 1:], WALKS[:, 1] + NOISE[::-1, 0], cv, **SQUARED_ERROR)
    assert report.beats("chance")
    assert "shuffled rows" not in report.headline


def test_a_smooth_trend_is_signal_unless_dates_show_it():
    trends = NOISE + np.c_[:240] / 20
    X, y = pd.DataFrame(trends[:, 1:]).add_prefix("x"), trends[:, 0]
    assert report_on(X, y, **SQUARED_ERROR).beats("chance")
    dated = X.assign(day=pd.date_range("2020", periods=240))
    report = report_on(dated, y, estimator=tabular(Ridge()), scoring="neg_mean_squared_error")
    assert report.baselines["row order"].mean() == pytest.approx(NOISE[:, 0].var(), abs=0.25)
    assert not report.beats("chance")


def test_interpolated_rows_are_all_tested_and_withhold_the_verdict():
    rng = np.random.default_rng(1)
    a, b, share = *rng.integers(12, size=(2, 76)), rng.random((76, 1))
    X = np.vstack([NOISE[:100], share * NOISE[a] + (1 - share) * NOISE[(a + 1 + b % 2) % 12]])
    report = report_on(X, (np.arange(176) < 12) | (np.arange(176) >= 100))
    assert report.n_tests.tolist() == [1] * 176
    assert "oversampler inside the model" in report.doubts[0]
    assert not report.beats("chance")


@pytest.mark.parametrize("spell", [int, "P{:03}".format])
def test_the_ids_of_subjects_withhold_the_verdict_in_any_dtype(spell):
    subjects = np.random.default_rng(1).permutation(240) // 4
    X = pd.DataFrame({"patient_id": map(spell, subjects), "x": NOISE[:, 0]})
    report = report_on(X, NOISE[subjects, 1], estimator=tabular(DecisionTreeRegressor()))
    assert report.score > 0.5
    assert "'patient_id' share their target" in report.verdict


def test_a_large_gain_under_a_skewed_loss_beats_chance():
    X = np.exp(2 * NOISE)
    report = report_on(X, 3 * X[:, 0] + NOISE[::-1, 1] / 10, **SQUARED_ERROR)
    assert report.baselines["chance"].std() > report.baselines["chance"].mean()
    assert "is better than chance" in report.verdict


def test_every_spelling_of_accuracy_gives_one_verdict_on_one_split():
    X, y, split = NOISE[:90], NOISE[:90, 0] > 0, [(np.r_[:60], np.r_[60:90])]
    spellings = [None, "accuracy", get_scorer("accuracy"), make_scorer(accuracy_score)]
    spellings.append(lambda model, X, y: np.mean(model.predict(X) == y))
    reports = [report_on(X[:, :2], y, split, estimator=GaussianNB(), scoring=s) for s in spellings]
    assert {report.verdict for report in reports} == {reports[0].verdict}
    assert reports[0].beats("chance")


def test_one_split_of_rows_in_time_order_is_inconclusive():
    report = report_on(WALKS[:, 1:], WALKS[:, 1] + NOISE[::-1, 0], [(np.r_[:160], np.r_[160:240])])
    assert "One split can't tell" in report.verdict
    assert not report.beats("chance")


def test_three_positives_are_assessed_without_an_undefined_fold():
    y = np.arange(90) % 30 == 7
    report = report_on(np.c_[y, NOISE[:90]], y, scoring="roc_auc")
    assert report.fold_errors.tolist() == [0, 0, 0]


class Sliding:
    """Trains on 50 rows, skips 4, and tests on the next 10."""

    def split(self, X, y=None, groups=None):
        for end in range(len(X) - 20, len(X) + 1, 10):
            yield np.arange(max(0, end - 64), end - 14), np.arange(end - 10, end)


def test_a_splitter_is_known_to_go_forward_by_its_folds():
    splitter = Sliding()
    outer, inner = nested_splits(5, splitter, Dataset(NOISE[:, 1:], NOISE[:, 0]), 0, None, 8)
    assert inner == [splitter] * 5
    assert [(len(a), b[0] - a[-1] - 1, len(b)) for a, b in outer] == [(50, 4, 10)] * 5


@pytest.mark.parametrize("given_to", ["assess", "selector"])
def test_a_wide_gap_leaves_room_for_the_inner_split(given_to):
    gapped = splitters.TimeSeriesSplit(5, gap=10)
    selector = ParetoFeatureSelector(max_evals=12, pop_size=4, random_state=0)
    selector.set_params(cv=gapped if given_to == "selector" else None)
    report = assess(selector, NOISE, NOISE[:, 0], cv=gapped if given_to == "assess" else 5)
    assert len(report.fold_errors) == 5
    assert report.beats("chance")


def test_an_inner_split_that_cannot_fit_is_named():
    gapped = splitters.TimeSeriesSplit(5, gap=10)
    with pytest.raises(ValueError, match=r"inner split.*gap=10.*30 training rows"):
        assess(ParetoFeatureSelector(cv=gapped), NOISE, NOISE[:, 0], cv=gapped)


@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["f1_macro", "precision_macro", "f1_weighted"])
def test_random_labels_are_chance_under_an_averaged_scorer(scoring):
    report = report_on(NOISE, np.random.default_rng(1).permutation(240) % 3, scoring=scoring)
    assert report.baselines["chance"] == pytest.approx(2 / 3)
    assert not report.beats("chance")


def test_chance_is_the_constant_that_the_scorer_rates_best():
    y = np.random.default_rng(1).normal(size=240)
    scoring = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    model = QuantileRegressor(quantile=0.9, alpha=0)
    report = report_on(NOISE[:, :2], y, 3, estimator=model, scoring=scoring)
    lowest = mean_pinball_loss(y, np.full(240, np.quantile(y, 0.9)), alpha=0.9)
    assert report.baselines["chance"].mean() == pytest.approx(lowest, rel=0.1)
    assert not report.beats("chance")


@pytest.mark.slow
@pytest.mark.parametrize("n_shared", [1, 4])
def test_columns_that_name_subjects_withhold_the_verdict_until_groups_are_given(n_shared):
    subjects = np.random.default_rng(1).permutation(240) // 4
    X, y = np.c_[NOISE[subjects, :n_shared], NOISE[:, 4:]], NOISE[subjects, 5] > 0
    report = report_on(X, y)
    assert report.error < 0.25
    assert "pass groups" in report.verdict
    selector = ParetoFeatureSelector(max_evals=12, pop_size=4, random_state=0)
    assert "no better than chance" in assess(selector, X, y, groups=subjects).verdict


def test_a_repeated_measurement_that_fixes_the_target_is_signal():
    ages = np.random.default_rng(1).integers(20, 70, 240)
    assert report_on(np.c_[ages, NOISE], ages > 45).beats("chance")


def test_a_numbering_that_repeats_is_selectable_but_never_beats_chance():
    report = report_on(np.c_[np.arange(240) // 2, NOISE], np.arange(240) < 120)
    assert report.masks[:, 0].all()
    assert not report.beats("chance")


def test_rows_sorted_by_two_keys_get_the_verdict_of_the_callers_folds():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sex": rng.integers(2, size=400), "age": rng.integers(20, 80, size=400)})
    X = X.assign(noise=rng.normal(size=400)).sort_values(["sex", "age"])
    report = report_on(X, X.age + 5 * rng.normal(size=400), MIXED, estimator=Ridge())
    assert "row order" in report.baselines
    assert report.beats("chance")


def test_the_callers_folds_get_a_note_if_they_may_split_subjects():
    rng = np.random.default_rng(1)
    subjects = rng.permutation(np.repeat(np.arange(60), 4))
    X = pd.DataFrame({"noise": NOISE[:, 0], "USUBJID": [f"P{each}" for each in subjects]})
    report = report_on(X, rng.normal(size=60)[subjects], MIXED, estimator=tabular(Ridge()))
    assert any("'USUBJID'" in note and "pass groups" in note for note in report.notes)
    assert not report.doubts
