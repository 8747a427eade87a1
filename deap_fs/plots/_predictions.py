"""Plots of an assessment's out-of-fold predictions, drawn by scikit-learn's displays.

They pool the outputs of all folds, so a row appears once for each fold that tested it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.calibration import CalibrationDisplay

from deap_fs._checks import check_integer, require_extra
from deap_fs.assessment import Assessment
from deap_fs.plots._canvas import Axes, axes_or_new, legend_label, literal, shortened

_SQUARE = 5.2, 4.8  # the figure size for square axes, in inches
# With more classes a legend would hide the curves, and numbers would not fit in the matrix.
_MOST_NAMED, _MOST_NUMBERED = 10, 15
# The default number of bins in a calibration curve: one per 40 rows, within these limits.
_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 40, 3, 10
_MOST_POINTS = 2000  # more would hide each other, and enlarge a vector image
# Class names are rotated if they take more characters than this, as they would overlap.
_TICK_CHARACTERS = 35


def roc_curve(report: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curve of the out-of-fold outputs; with more classes, each against the rest.

    The legend has the area under the pooled curve, which differs a little from the mean of the
    folds' own areas.

    Parameters
    ----------
    report : Assessment
        Of a classifier that has ``predict_proba`` or ``decision_function``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from deap_fs import assess
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> roc_curve(assess(SelectKBest(k=2), X, X[:, 4] > 0)).get_xlabel()
    'false positive rate'
    """
    curves, ax = list(_class_curves(report, "roc_curve")), axes_or_new(ax, _SQUARE)
    for name, truth, values, weights in curves:
        display = metrics.RocCurveDisplay.from_predictions(
            truth, values, sample_weight=weights, ax=ax
        )
        display.line_.set_label(f"{name} (pooled AUC {display.roc_auc:.2f})")
    ax.plot([0, 1], [0, 1], ":", color="0.35", label="chance")
    return _finished(ax, len(curves), "false positive rate", "true positive rate", "lower right")


def precision_recall(report: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw precision against recall; with more than two classes, each against the rest.

    Parameters
    ----------
    report : Assessment
        Of a classifier that has ``predict_proba`` or ``decision_function``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from deap_fs import assess
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> precision_recall(assess(SelectKBest(k=2), X, X[:, 4] > 0)).get_ylabel()
    'precision'
    """
    curves, ax = list(_class_curves(report, "precision_recall")), axes_or_new(ax, _SQUARE)
    for name, truth, values, weights in curves:
        draw = metrics.PrecisionRecallDisplay.from_predictions
        display = draw(truth, values, sample_weight=weights, ax=ax)
        display.line_.set_label(f"{name} (pooled AP {display.average_precision:.2f})")
        if len(curves) == 1:
            ax.axhline(np.average(truth, weights=weights), ls=":", color="0.35", label="chance")
    return _finished(ax, len(curves), "recall", "precision", "lower left")


def calibration(report: Assessment, *, n_bins: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw how often a class occurs against the probability that the model gave it.

    Parameters
    ----------
    report : Assessment
        Of a classifier that has ``predict_proba``.
    n_bins : int, optional
        The number of bins, which hold equally many rows. By default 3 to 10, more for more rows.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from deap_fs import assess
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> calibration(assess(SelectKBest(k=2), X, X[:, 4] > 0)).get_xlabel()
    'predicted probability'
    """
    curves = list(_class_curves(report, "calibration"))
    if n_bins is None:
        n_bins = int(np.clip(len(report.y) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    levels, ax = np.linspace(0, 1, check_integer("n_bins", n_bins) + 1), axes_or_new(ax, _SQUARE)
    for name, truth, values, weights in curves:
        # scikit-learn's calibration_curve takes no weights.
        weights = np.ones(len(truth)) if weights is None else weights
        bins = np.quantile(values, levels)[1:-1].searchsorted(values)
        totals, hits, expected = (np.bincount(bins, weights * each) for each in (1, truth, values))
        observed, predicted = (each[totals > 0] / totals[totals > 0] for each in (hits, expected))
        display = CalibrationDisplay(observed, predicted, values).plot(
            ax=ax, name="-", ref_line=False
        )
        display.line_.set(label=name, markersize=4)
    ax.plot([0, 1], [0, 1], ":", color="0.35", label="perfectly calibrated")
    return _finished(ax, len(curves), "predicted probability", "observed share", "best")


def confusion_matrix(
    report: Assessment, *, normalize: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw how many rows of each class were predicted as each class.

    Parameters
    ----------
    report : Assessment
        Of a classifier with one output. Any weights count.
    normalize : {"true", "pred", "all"}, optional
        Show shares of each true class, of each predicted class, or of all rows.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from deap_fs import assess
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> int(confusion_matrix(assess(SelectKBest(k=2), X, X[:, 4] > 0)).images[0].get_array().sum())
    60
    """
    predicted, outputs = _outputs(report, "confusion_matrix"), report.out_of_fold
    truth = report.y[outputs.rows]
    # A model may predict a label that is not in y, such as one for outliers.
    labels = list(dict.fromkeys([*report.classes.tolist(), *predicted.tolist()]))
    places = {label: place for place, label in enumerate(labels)}
    names = [literal(shortened(str(label))) for label in labels]
    side = min(9.0, 3.6 + 0.25 * len(labels) + 0.05 * max(map(len, names)))
    is_count = normalize is None and outputs.weights is None
    display = metrics.ConfusionMatrixDisplay.from_predictions(
        *([places[label] for label in each.tolist()] for each in (truth, predicted)),
        labels=range(len(labels)),
        sample_weight=outputs.weights,
        normalize=normalize,
        display_labels=names,
        include_values=len(labels) <= _MOST_NUMBERED,
        values_format="d" if is_count else ".2f" if normalize else ".3g",
        cmap="Blues",
        colorbar=len(labels) > _MOST_NUMBERED,
        ax=axes_or_new(ax, (side, side)),
    )
    if len(labels) * max(map(len, names)) > _TICK_CHARACTERS:
        display.ax_.set_xticks(
            range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor"
        )
    display.ax_.set(xlabel="predicted class", ylabel="true class")
    return display.ax_


def predicted_vs_true(report: Assessment, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """Draw a regression's out-of-fold predictions against the true target.

    Parameters
    ----------
    report : Assessment
        Of a regression. Of more than 2,000 rows, a sample is drawn.
    output : int, default 0
        Which column of y to draw, if it has several.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest, f_regression
    >>> from deap_fs import assess
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> predicted_vs_true(assess(SelectKBest(f_regression, k=2), X, X[:, 4])).get_ylabel()
    'predicted'
    """
    predicted, rows = _outputs(report, "predicted_vs_true"), report.out_of_fold.rows
    truth, predicted = (each.reshape(len(rows), -1) for each in (report.y[rows], predicted))
    if check_integer("output", output, minimum=0) >= truth.shape[1]:
        raise ValueError(f"output must be below {truth.shape[1]}, the number of columns in y.")
    shown = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS])
    # The display puts its second argument on the x axis.
    display = metrics.PredictionErrorDisplay(
        y_true=predicted[shown, output], y_pred=truth[shown, output]
    )
    points = {"s": 14, "alpha": 0.5, "linewidths": 0}
    ax = display.plot(
        axes_or_new(ax, _SQUARE), kind="actual_vs_predicted", scatter_kwargs=points
    ).ax_
    ax.set(xlabel="true", ylabel="predicted")
    ticker = require_extra("matplotlib.ticker", "plot")
    for axis in ax.xaxis, ax.yaxis:  # The display puts ticks at numbers such as 15.78.
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    return ax


def of_predictions(report: Assessment) -> list[Any]:
    """Return those of the five plots of predictions that suit an assessment's task and model.

    Parameters
    ----------
    report : Assessment

    Returns
    -------
    list of functions

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest, f_regression
    >>> from deap_fs import assess
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> report = assess(SelectKBest(f_regression, k=2), X, X[:, 4])
    >>> [plot.__name__ for plot in of_predictions(report)]
    ['predicted_vs_true']
    """
    every = roc_curve, precision_recall, calibration, confusion_matrix, predicted_vs_true
    return [plot for plot in every if _method(report, plot.__name__)]


_GRADED = (
    "a classifier with predict_proba or decision_function",
    "predict_proba",
    "decision_function",
)
# What each plot needs, and the methods of the model that it can draw.
_NEEDS = {
    "roc_curve": _GRADED,
    "precision_recall": _GRADED,
    "calibration": ("a classifier with predict_proba", "predict_proba"),
    "confusion_matrix": ("a classifier with one output", "predict"),
    "predicted_vs_true": ("a regression", "predict"),
}


def _method(report: Assessment, plot: str) -> str | None:
    """Return the model's method whose outputs a plot draws, or None if the plot does not suit."""
    if not isinstance(report, Assessment):
        raise TypeError(f"report must be what assess returns, got {type(report).__name__}.")
    responses = report.out_of_fold.responses
    methods = [method for method in _NEEDS[plot][1:] if method in responses]
    if plot == "predicted_vs_true":
        suits = report.task == "regression" and not report.y.dtype.names
    else:
        has_labels = report.y.ndim == 2 and bool(np.isin(report.y, (0, 1)).all())
        suits = len(report.classes) > 0 or (has_labels and plot != "confusion_matrix")
    if not (suits and methods):
        return None
    return report.response_method if report.response_method in methods else methods[0]


def _outputs(report: Assessment, plot: str) -> np.ndarray:
    if (method := _method(report, plot)) is None:
        others = (
            ", ".join(each.__name__ for each in of_predictions(report)) or "none of these plots"
        )
        raise ValueError(
            f"{plot} needs the assessment of {_NEEDS[plot][0]}. This one suits {others}."
        )
    return report.out_of_fold.responses[method]


def _class_curves(report: Assessment, plot: str) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield each class's name, a flag for its rows, the outputs for it, and the weights."""
    values, outputs = _outputs(report, plot), report.out_of_fold
    y, labels = report.y[outputs.rows], report.classes.tolist()
    if values.ndim == 1:
        values = np.column_stack([-values, values])
    truths = y.astype(bool) if y.ndim == 2 else y[:, None] == report.classes
    for place, truth in enumerate(truths.T):
        is_drawn = report.positive_class is None or labels[place] == report.positive_class
        if is_drawn and 0 < truth.sum() < len(truth):
            name = f"class {labels[place]}" if labels else f"label {place}"
            name = labels[place] if labels and isinstance(labels[place], str) else name
            yield legend_label(shortened(name)), truth, values[:, place], outputs.weights


def _finished(ax: Axes, n_curves: int, xlabel: str, ylabel: str, place: Any) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.grid(visible=True, alpha=0.25)
    ax.legend(loc=place, fontsize="small").set_visible(n_curves <= _MOST_NAMED)
    return ax
