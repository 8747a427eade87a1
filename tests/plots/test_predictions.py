"""The plots of out-of-fold predictions, and of the picks in column order."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import ShuffleSplit

from deap_fs import ParetoFeatureSelector, assess, plots

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 5))
AMOUNT = X[:, 1] + X[:, 4] + RNG.normal(size=90)
y = np.where(AMOUNT > 0, r"_$\bad$", "Well")
WEIGHTS = RNG.integers(1, 4, size=90)


def classified(y=y, model=None, **options):
    model = model or LogisticRegression()
    return assess(SelectKBest(k=2), X, y, estimator=model, **{"cv": 2} | options)


@pytest.fixture(scope="module")
def report():
    return classified(scoring="neg_log_loss", sample_weight=WEIGHTS)


def legend(ax):
    ax.figure.canvas.draw()  # a name read as a formula would raise here
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_curves_are_those_of_the_weighted_predictions(report):
    given = {"y_true": y == report.positive_class, "sample_weight": WEIGHTS}
    area = metrics.roc_auc_score(y_score=report.predictions, **given)
    ax = plots.roc_curve(report)
    assert metrics.auc(*ax.lines[0].get_data()) == pytest.approx(area)
    assert legend(ax) == [rf"_\$\bad\$ (pooled AUC {area:.2f})", "chance"]
    precision = metrics.average_precision_score(y_score=report.predictions, **given)
    assert f"AP {precision:.2f}" in legend(plots.precision_recall(report))[0]


def test_calibration_counts_a_weight_as_so_many_rows(report):
    truth = (y == report.positive_class).repeat(WEIGHTS)
    observed, predicted = calibration_curve(
        truth, report.predictions.repeat(WEIGHTS), n_bins=1, strategy="quantile"
    )
    points = plots.calibration(report, n_bins=1).lines[0].get_xydata()
    assert points == pytest.approx(np.c_[predicted, observed])
    plain = classified(scoring="neg_log_loss")
    curve = calibration_curve(
        y, plain.predictions, pos_label=plain.positive_class, n_bins=3, strategy="quantile"
    )
    assert plots.calibration(plain).lines[0].get_xydata() == pytest.approx(
        np.transpose(curve)[:, ::-1]
    )


def test_several_classes_get_a_curve_each_and_a_matrix():
    three = np.digitize(AMOUNT, [-0.7, 0.7])
    report = classified(three, RidgeClassifier())
    assert [text[:7] for text in legend(plots.roc_curve(report))] == [
        "class 0",
        "class 1",
        "class 2",
        "chance",
    ]
    matrix = plots.confusion_matrix(report).images[0].get_array()
    assert matrix.tolist() == metrics.confusion_matrix(three, report.predictions).tolist()
    assert plots.calibration not in plots.of_predictions(report)
    with pytest.raises(ValueError, match="This one suits roc_curve, precision"):
        plots.calibration(report)


def test_a_regression_draws_each_test_of_a_row():
    splitter = ShuffleSplit(2, test_size=0.6)
    report = assess(SelectKBest(f_regression, k=2), X, AMOUNT, estimator=Ridge(), cv=splitter)
    points = np.asarray(plots.predicted_vs_true(report).collections[0].get_offsets())
    assert points[:, 0].tolist() == AMOUNT[np.r_[report.folds[0][1], report.folds[1][1]]].tolist()
    assert metrics.r2_score(*points[:54].T) == pytest.approx(report.fold_scores[0])
    assert plots.of_predictions(report) == [plots.predicted_vs_true]
    with pytest.raises(ValueError, match="output must be below 1"):
        plots.predicted_vs_true(report, output=1)
    with pytest.raises(TypeError, match="what assess returns"):
        plots.roc_curve(report.predictions)


def test_errors_of_another_selector_and_its_rival():
    report = classified(rivals={"_all": VarianceThreshold()})
    ax = plots.error_by_size(report)
    assert legend(ax)[-3:] == ["lasso", "_all", "pick"]
    assert ax.lines[0].get_ydata().tolist() == report.fold_errors.tolist()
    assert ax.lines[-2].get_xydata().tolist() == [[5, report.baselines["_all"].mean()]]


def test_picks_lie_at_the_wavelengths_that_name_the_columns(report):
    spectra = pd.DataFrame(X + np.arange(5), columns=[1100, 1050, 1000, 950, 900])
    selector = ParetoFeatureSelector(Ridge(), max_features=2, random_state=0).fit(spectra, AMOUNT)
    ax = plots.picks_by_column(selector, spectra)
    assert ax.lines[0].get_xdata().tolist() == [1050, 900]
    assert ax.xaxis_inverted()
    assert ax.figure.axes[1].lines[0].get_ydata() == pytest.approx(spectra.mean())
    tops = [
        segment[1].tolist()
        for segment in plots.picks_by_column(report).collections[0].get_segments()
    ]
    assert tops == [
        [place, share] for place, share in enumerate(report.selection_frequency) if share
    ]
    with pytest.raises(ValueError, match="a number for each of the 5 columns"):
        plots.picks_by_column(report, positions=[1, 2])
    with pytest.raises(ValueError, match="X has 2 columns"):
        plots.picks_by_column(report, X[:, :2])
