"""The score, its interval, the predictions, the paired tests, stability and leaks."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics
from sklearn import model_selection as splitters
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from deap_fs import ParetoFeatureSelector, assess, nogueira_stability
from deap_fs.assessment._leaks import perfect_columns
from deap_fs.assessment._wording import metric_label, rounded
from deap_fs.data import Dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 6))
AMOUNT = X[:, 1] + X[:, 4] + 0.7 * RNG.normal(size=120)
y = np.where(AMOUNT > 0.3, "ill", "well")
FOLDS = list(splitters.KFold(3, shuffle=True, random_state=0).split(X))
MODEL, K_BEST, BY_F = LogisticRegression(), SelectKBest(k=2), SelectKBest(f_regression, k=2)
KEEP_ALL = VarianceThreshold()


def report_of(scoring, y=y, cv=FOLDS, **options):
    is_amount = np.asarray(y).dtype.kind == "f"
    selector, model = (BY_F, Ridge()) if is_amount else (K_BEST, MODEL)
    return assess(selector, X, y, estimator=model, scoring=scoring, cv=cv, **options)


def oracle(method, y=y):
    return splitters.cross_val_predict(make_pipeline(K_BEST, MODEL), X, y, cv=FOLDS, method=method)


@pytest.fixture(scope="module")
def report():
    return report_of("roc_auc", rivals={"one": SelectKBest(k=1)})


def test_the_headline_and_what_a_page_needs(report):
    low, high = report.interval
    assert 0.5 < low < report.score < high < 1
    assert report.score == pytest.approx(1 - report.error)
    assert repr(report).startswith(
        f"ROC AUC {report.score:.2f} (95% interval {low:.2f} to {high:.2f}), with 2 of 6 features."
    )
    assert "with 1 to 6 of" in repr(replace(report, masks=np.tri(6, dtype=bool)[[0, 2, 5]]))
    assert report.class_counts == {"ill": (y == "ill").sum(), "well": (y == "well").sum()}
    assert (report.shape, report.seed, report.leaks) == ((120, 6), 0, ())
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_a_loss_keeps_the_scorers_sign_but_reads_as_a_loss():
    report = report_of("neg_mean_squared_error", AMOUNT)
    low, high = report.interval
    assert low < report.score == -report.error < high < 0
    assert report.headline == (
        f"Mean squared error {report.error:.2f} (95% interval {-high:.2f} to {-low:.2f})"
    )
    tiny = report_of("neg_mean_squared_error", AMOUNT * 1e-80)
    assert np.multiply(tiny.interval, 1e160) == pytest.approx(report.interval)


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.8712, 0.8204, 0.9231), ["0.87", "0.82", "0.92"]),
        ((0.8712, 0.8651, 0.8779), ["0.871", "0.865", "0.878"]),
        ((28812.3, 21000.9, 39000.2), ["28812", "21001", "39000"]),
        ((2.54e-14, 2.01e-14, 3.33e-14), ["2.5e-14", "2.0e-14", "3.3e-14"]),
        ((0.0, 0.0, 0.0), ["0", "0", "0"]),
    ],
)
def test_digits_follow_the_width(numbers, expected):
    assert rounded(*numbers) == expected


def test_metrics_are_named_in_words():
    names = ["r2", "f1_macro", "brier_score_loss", "Cox.score"]
    assert [*map(metric_label, names)] == ["R²", "F1 macro", "Brier score loss", "Cox.score"]


def test_with_stable_picks_the_interval_is_about_the_binomial_one():
    table = RNG.normal(size=(1000, 2))
    report = assess(KEEP_ALL, table, table.sum(axis=1) + RNG.normal(size=1000) > 0, estimator=MODEL)
    exact = stats.binomtest(round(1000 * report.score), 1000).proportion_ci()
    assert report.interval == pytest.approx(exact, abs=0.007)


def test_a_perfect_score_leaves_room_for_errors_in_a_rare_class():
    labels = np.arange(120) % 20 == 3
    report = assess(K_BEST, X + 20 * labels[:, None], labels, scoring="recall", cv=3)
    assert report.score == report.interval[1] == 1
    assert report.interval[0] == pytest.approx(0.025 ** (1 / 6), abs=0.18)


def test_a_class_that_is_never_found_leaves_room_for_hits():
    labels = np.arange(120) % 20 == 3
    report = assess(K_BEST, X, labels, estimator=GaussianNB(), scoring="recall", cv=3)
    assert report.score == report.interval[0] == 0
    assert report.interval[1] == pytest.approx(1 - 0.025 ** (1 / 6), abs=0.18)


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "accuracy", "f1_macro"])
def test_a_class_of_one_row_does_not_open_the_interval(scoring):
    labels = np.r_[np.random.default_rng(1).permutation(119) % 6, 6]
    report = assess(K_BEST, X, labels, estimator=MODEL, scoring=scoring)
    assert 0 < report.interval[0] < 1 / 6 < report.interval[1] < 0.4


@pytest.mark.parametrize("seed", range(3))
def test_a_concordance_stays_within_0_and_1(seed):
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis(alpha=0.1)
    rng, records = np.random.default_rng(seed), np.ones(40, [("event", bool), ("time", float)])
    records["event"], records["time"] = rng.random(40) < 0.7, rng.exponential(size=40)
    report = assess(KEEP_ALL, X[:40], records, estimator=cox, cv=2)
    assert 0 <= report.interval[0] < report.score < report.interval[1] <= 1


def test_a_correlation_stays_above_minus_one():
    report = assess(K_BEST, X[:12], np.arange(12) % 2, scoring="matthews_corrcoef", cv=2)
    assert -1 <= report.interval[0] < report.score < report.interval[1] <= 1


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_weighted"])
@pytest.mark.parametrize("n_rows", [90, 113])
def test_no_rounding_error_is_printed_for_a_perfect_column(scoring, n_rows):
    labels = np.arange(n_rows) % 3 == 0
    table = np.c_[X[:n_rows, 0] + 30 * labels, X[:n_rows, 1:4]]
    ours = ParetoFeatureSelector(GaussianNB(), scoring=scoring, random_state=0).fit(table, labels)
    report = assess(ours, table, labels)
    assert report.error == 0
    assert "e-1" not in f"{ours.subsets_} {report}"


def test_a_score_that_rounding_puts_above_one_keeps_its_bound():
    def accuracy(model, X, y):
        return np.mean(model.predict(X) == y) + 3e-16

    table = (
        X
        + 20 * ((y == "ill") & (np.arange(120) != FOLDS[0][1][y[FOLDS[0][1]] == "ill"][0]))[:, None]
    )
    report = assess(K_BEST, table, y, scoring=accuracy, cv=FOLDS)
    assert report.fold_errors.min() == 0 < report.error
    assert 0.9 < report.interval[0] < report.interval[1] <= 1


def test_rows_in_time_order_get_the_interval_of_their_folds():
    walks = X.cumsum(axis=0)
    report = assess(KEEP_ALL, walks, walks[:, 0] + X[::-1, 1] / 9, estimator=Ridge())
    expected = 2 * stats.t.isf(0.025, 4) * stats.sem(report.fold_errors)
    assert "row order" in report.baselines
    assert np.ptp(report.interval) == pytest.approx(expected, rel=0.1)


def test_groups_and_repeats_do_not_count_as_more_rows():
    def width(X, y, **options):
        return np.ptp(
            assess(
                KEEP_ALL, X, y, estimator=Ridge(), scoring="neg_mean_absolute_error", **options
            ).interval
        )

    plain, rows = width(X, AMOUNT), np.arange(120).repeat(9)
    assert width(X[rows], AMOUNT[rows], groups=rows) == pytest.approx(plain, rel=0.3)
    repeated = splitters.RepeatedKFold(n_splits=5, n_repeats=4)
    assert width(X, AMOUNT, cv=repeated) == pytest.approx(plain, rel=0.3)


def test_any_scorer_gets_an_interval():
    def own_auc(model, X, y):
        return metrics.roc_auc_score(y, model.predict_proba(X)[:, 1])

    def looks_inside(model, X, y):
        return own_auc(model, X, y) + 0 * model.coef_.sum()

    def profit(model, X, y):
        return 500 * own_auc(model, X, y)

    usual, function, inside = map(report_of, ["roc_auc", own_auc, looks_inside])
    assert function.interval == pytest.approx(usual.interval, abs=0.03)
    assert function.predictions == pytest.approx(oracle("predict_proba")[:, 1])
    assert inside.interval[0] < inside.score == pytest.approx(usual.score)
    assert report_of(profit).interval == pytest.approx(np.multiply(usual.interval, 500), rel=0.06)
    assert report_of(looks_inside, cv=FOLDS[:1]).headline.count("interval") == 0


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(["accuracy", "recall_macro", "neg_log_loss"]))
def test_the_interval_holds_the_score_and_stays_in_range(seed, scoring):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(24) % rng.integers(2, 4)
    table = rng.normal(size=(24, 4)) + rng.choice([0, 2, 30]) * labels[:, None]
    low, high = (report := assess(K_BEST, table, labels, scoring=scoring, cv=2)).error_interval
    assert 0 <= low <= report.error < high <= (np.inf if report.is_loss else 1)


def test_predictions_are_what_the_scorer_reads(report):
    assert report.predictions == pytest.approx(oracle("decision_function"))
    assert report_of("accuracy").predictions.tolist() == oracle("predict").tolist()
    assert report_of("neg_log_loss").predictions == pytest.approx(oracle("predict_proba")[:, 1])
    of_ill = metrics.make_scorer(
        metrics.average_precision_score, response_method="decision_function", pos_label="ill"
    )
    assert report_of(of_ill).predictions == pytest.approx(-oracle("decision_function"))
    three = np.digitize(AMOUNT, [-0.5, 0.5])
    assert report_of("roc_auc_ovr", three).predictions == pytest.approx(
        oracle("predict_proba", three)
    )


def test_a_class_that_a_fold_never_saw_has_no_probability():
    labels = np.where(np.arange(120) == FOLDS[0][1][0], "a rare one", y)
    shares = report_of("accuracy", labels).out_of_fold.responses["predict_proba"]
    assert shares[:40, 0].max() == 0 < shares[40:, 0].min()
    assert shares.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("target", [AMOUNT, y, (y == "ill") + 0], ids=["amount", "text", "codes"])
def test_rows_that_are_tested_several_times_or_never(target):
    splits = list(splitters.ShuffleSplit(5, test_size=0.3, random_state=0).split(X))
    report, outputs = report_of(None, target, splits), [[] for _ in X]
    for train, test in splits:
        model = make_pipeline(*((BY_F, Ridge()) if target is AMOUNT else (K_BEST, MODEL)))
        for row, value in zip(test, model.fit(X[train], target[train]).predict(X[test])):
            outputs[row].append(value)
    assert report.n_tests.tolist() == list(map(len, outputs))
    assert {0, 3} < set(report.n_tests)
    for own, predicted in zip(outputs, report.predictions):
        if not own:
            assert pd.isna(predicted)
        elif target is AMOUNT:
            assert predicted == pytest.approx(np.mean(own))
        else:
            assert predicted == max(sorted(own), key=own.count)


def test_several_outputs_have_a_column_each():
    amounts = np.c_[AMOUNT, X[:, 0] + X[::-1, 0]]
    report = assess(KEEP_ALL, X, amounts, estimator=Ridge(), cv=FOLDS)
    assert report.predictions == pytest.approx(
        splitters.cross_val_predict(Ridge(), X, amounts, cv=FOLDS)
    )
    assert report.interval[0] < report.score < report.interval[1]
    labels = assess(KEEP_ALL, X, (amounts > 0) + 0, scoring="f1_macro", cv=FOLDS)
    assert np.isin(labels.predictions, [0, 1]).all(axis=0).tolist() == [True, True]


def test_near_equivalent_columns_count_as_one():
    twins = np.c_[X[:, 0], -np.exp(X[:, 0] + X[:, 1] / 9), X[:, 2:]]
    calls = iter([0, 1, 0])

    def by_turns(X, y):
        return np.isin(np.arange(6), [next(calls), 3]) + 0.0

    report = assess(SelectKBest(by_turns, k=2), twins, y, estimator=GaussianNB(), cv=FOLDS)
    assert report.equivalents == ((0, 1),)
    assert report.stability == nogueira_stability(report.masks) == pytest.approx(0.5)
    assert report.merged_stability == 1
    assert (
        "0.50 (Nogueira), and 1.00 with near-equivalent columns counted as one (x0 / x1)"
        in repr(report)
    )


CODES = RNG.integers(12, size=120)


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (AMOUNT, y),
        (np.where(y == "ill", "treated", RNG.choice(["a", "z"], 120)), y),
        (np.where(y == "ill", X[:, 0], np.nan), y),
        (CODES, CODES % 3),
        (-np.exp(AMOUNT), AMOUNT),
        (AMOUNT.round(1), AMOUNT),
        (CODES, np.sin(CODES)),
        (AMOUNT, np.c_[X[::-1, 0], AMOUNT]),
    ],
    ids=["threshold", "text", "missing", "code", "monotone", "rounded", "lookup", "one output"],
)
def test_a_column_that_alone_predicts_perfectly_is_found(column, target):
    assert perfect_columns(Dataset(pd.DataFrame(X).assign(leak=column), target), []) == [6]


def test_no_column_is_called_perfect_by_luck_or_for_being_strong():
    rows, strong = np.arange(40).repeat(3), AMOUNT + X[:, 0] / 5
    ids = pd.DataFrame({"id": [f"p{n}" for n in np.argsort(np.argsort(y))], "strong": strong})
    for table, target, groups in [
        (RNG.normal(size=(10, 3000)), np.arange(10) % 2, None),
        (RNG.normal(size=(120, 3000)), np.arange(120) < 2, None),
        (ids, y, None),
        (ids, AMOUNT, None),
        (X[rows], y[rows], None),
        (np.c_[X[rows, 0], X[:, 1:]], y[rows], rows),
        (sparse.random(120, 500, 0.02, random_state=0), np.arange(120) < 3, None),
    ]:
        assert perfect_columns(Dataset(table, target, groups=groups), []) == []


def test_a_perfect_column_is_reported_as_a_leak_even_if_it_is_not_picked():
    table = pd.DataFrame(X).add_prefix("x").assign(outcome=AMOUNT / 99)
    report = assess(VarianceThreshold(0.1), table, y, cv=2)
    assert not report.supports[:, -1].any()
    assert report.perfect_columns == ("outcome",)
    assert report.leaks[0].startswith("Column 'outcome' alone predicts y perfectly")
    assert report.leaks[0] in repr(report)
