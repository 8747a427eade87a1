"""The one place that reads a scorer. It learns by calling it, on stand-ins or on a few rows."""

import copy
import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import config_context, metrics
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.neighbors import KNeighborsClassifier

from deap_fs._runtime.relay import recorded
from deap_fs.data import (
    Dataset,
    predicting,
    predicting_rows,
    representative_rows,
    take_rows,
    try_scorer,
)
from deap_fs.preparation import final_model

_MADE_SCORER = type(metrics.make_scorer(metrics.accuracy_score))
_STANDARD_SCORES: dict[Any, str] = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
}
# The log loss of perfect probabilities is about 1e-16, since they are clipped.
_NO_LOSS = 1e-12
_TRIAL_ROWS = 100


class Scorer:
    """A scorer in any form, and what the engines and reports need to know of it.

    Parameters
    ----------
    scoring : str, callable or None
        With None, the estimator's own score.
    estimator : estimator
    data : Dataset
    trial : callable, optional
        Returns the estimator fitted on a few rows, and X and y of those rows. It is called only
        for a scorer that looks into the model. Without it, only a declared loss counts as one.

    Attributes
    ----------
    scoring : str, callable or None
        As given, except that an estimator's own score is spelled out where it is a known one.
    metric : callable or None
        The function of targets and responses that the scorer applies. It is None for a scorer that
        may also look at X or at the model. Such a scorer has none of the next three attributes.
    arguments : dict
        The keyword arguments of the metric.
    sign : float
        What the metric's value is multiplied by.
    response_method : str or None
        The method of the estimator whose output the metric gets.
    is_loss : bool
        Whether the score is a negated loss, so that the error is -score and not 1 - score.
    name : str
        The same for every spelling of a scorer, such as "accuracy" or "mean_squared_error".
    passed_trials : set
        The kinds of input that it has accepted, so that each is tried only once.
    """

    def __init__(
        self,
        scoring: Any,
        estimator: Any,
        data: Dataset,
        trial: Callable[[], tuple[Any, Any, Any]] | None = None,
    ) -> None:
        self.scoring = _own_scoring(estimator) if scoring is None else scoring
        self._call = metrics.check_scoring(estimator, self.scoring)
        self.metric: Callable[..., float] | None = None
        self.arguments: dict[str, Any] = {}
        self.sign, self._takes_array = 1.0, False
        self.passed_trials: set[tuple[int, bool]] = set()
        self.response_method: str | None = None
        with recorded(), config_context(enable_metadata_routing=False):
            if type(self._call) is _MADE_SCORER:
                with suppress(Exception):  # The same error comes again when a subset is scored.
                    self._watch_metric(estimator, data)
            is_known = getattr(self.metric, "__module__", "").startswith("sklearn.metrics")
            self.is_loss = self.sign < 0 or (
                not is_known and trial is not None and self._peaks_at_zero(data, trial)
            )
        self.name = self._name(estimator)
        # MultiOutputClassifier's score fails on a polars frame.
        self._takes_array = (
            self.scoring is None and data.y.ndim == 2 and not hasattr(data.given_y, "iloc")
        )
        if is_known and not data.is_single_output:
            self._check_metric(data)
        self._function = self.metric or (estimator.score if self.scoring is None else self._call)

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self._call(model, X, np.asarray(y) if self._takes_array else y, **weights))

    @property
    def error_name(self) -> str:
        """What the error is, such as "1 - accuracy" or "mean_squared_error"."""
        return self.name if self.is_loss else f"1 - {self.name}"

    @property
    def takes_weights(self) -> bool:
        """Whether the scorer can be called with ``sample_weight``."""
        function = self._function
        if hasattr(getattr(function, "__self__", None), "steps"):  # A Pipeline only passes them on.
            function = final_model(function.__self__).score
        parameters = inspect.signature(function).parameters
        has_keywords = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return "sample_weight" in parameters or (has_keywords and self.scoring is not None)

    def errors(self, scores: Any) -> Any:
        """Turn scores, where higher is better, into errors."""
        return 0.0 - scores if self.is_loss else 1.0 - scores

    def _watch_metric(self, estimator: Any, data: Dataset) -> None:
        """Call a copy of the scorer in which the metric only notes how it was called."""
        copied = copy.copy(self._call)
        ((attribute, metric),) = (pair for pair in vars(copied).items() if callable(pair[1]))

        @functools.wraps(metric)
        def watched(truth: Any, response: Any, **arguments: Any) -> float:
            self.arguments = arguments
            return 1.0

        setattr(copied, attribute, watched)
        model = predicting(data.classes, data.target[:2], like=estimator)
        self.sign = float(copied(model, None, data.y[:2]))
        self.metric, self.response_method = metric, model.asked[0]

    def _check_metric(self, data: Dataset) -> None:
        """Refuse a metric of scikit-learn's that is not made for such a target."""
        if self.metric is None or self.response_method != "predict":
            return
        try:
            with recorded():
                self.metric(data.y, data.y, **self.arguments)
        except (TypeError, ValueError) as error:
            if data.has_records:
                remedy = "use a survival model and its own score"
            elif not data.classification:
                remedy = "pass a scoring that takes several outputs, such as 'r2'"
            elif data.is_multilabel:
                remedy = "pass a scoring that takes several labels, such as 'f1_macro'"
            else:
                remedy = (
                    "wrap the model in MultiOutputClassifier, which has a score of its own, or "
                    "pass a function of (estimator, X, y) as scoring"
                )
            raise ValueError(
                f"The scorer {self.name} can't score this y: {remedy}. It raised: {error}"
            ) from error

    def _peaks_at_zero(self, data: Dataset, trial: Callable[[], tuple[Any, Any, Any]]) -> bool:
        """Say whether perfect predictions score at most 0 and others less, as a loss's do."""
        if data.has_records:
            # No prediction of a record is known to be perfect. But on its own training rows, a
            # model scores below 0 only by a loss.
            with suppress(Exception):
                model, X, y = trial()
                return self(model, X, y) < 0
            return False
        rows = representative_rows(data.target, data.classification, _TRIAL_ROWS)
        X, y = take_rows(data.table.X, rows), take_rows(data.given_y, rows)
        if data.is_single_output:
            target = data.target[rows]
            # Every row gets the lowest value, except that the rows with it get the highest.
            wrong = np.where(target == target.min(), target.max(), target.min())
            models = [predicting(data.classes, each) for each in (target, wrong)]
        else:
            models = [predicting_rows(data.y[each]) for each in (rows, np.roll(rows, 1))]
        best, worse = (try_scorer(self._call, model, y, X) for model in models)
        if np.isnan([best, worse]).any():  # The scorer looks into the model.
            with suppress(Exception):
                model, X, y = trial()
                # A model predicts its own predictions perfectly.
                best, worse = (
                    self(model, X, model.predict(X)),
                    self(model, X, take_rows(y, np.arange(y.shape[0])[::-1])),
                )
        return worse < best <= _NO_LOSS * abs(worse)

    def _name(self, estimator: Any) -> str:
        if self.scoring is None:
            return f"{type(final_model(estimator)).__name__}.score"
        function = self.metric or self._call
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        if self.metric is None and isinstance(self.scoring, str):  # The model can't serve it.
            name = self.scoring
        if name == "<lambda>":
            return "loss" if self.is_loss else "score"
        parts = [self.arguments.get("multi_class"), self.arguments.get("average")]
        suffixes = [part for part in parts if isinstance(part, str) and part != "binary"]
        return "_".join([name.removesuffix("_score").removeprefix("neg_"), *suffixes])


def _own_scoring(estimator: Any) -> Any:
    """Return the scorer that an estimator's ``score`` method applies, or None if it is its own."""
    model = final_model(estimator)
    if (name := _STANDARD_SCORES.get(getattr(type(model), "score", None))) is not None:
        return name
    parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    if not {"estimator", "scoring", "refit"} <= parameters.keys():
        return None
    # A parameter search scores with its own scorer, and with one of several by the name in refit.
    scoring, refit = parameters["scoring"], parameters["refit"]
    if isinstance(scoring, dict | list | tuple | set):
        return scoring.get(refit) if isinstance(scoring, dict) else refit
    if scoring is None:
        return _own_scoring(parameters["estimator"])
    # A function is given the best estimator, and may look into it, so the search must call it.
    return scoring if isinstance(scoring, str | _MADE_SCORER) else None


def task_of_scoring(scoring: Any) -> str:
    """Return the task that a scorer is made for, or "auto" if trying it does not tell."""
    scorer, no_classes = metrics.get_scorer(scoring), np.empty(0)

    def score(classes: np.ndarray, predicted: np.ndarray, truth: np.ndarray) -> float:
        return try_scorer(scorer, predicting(classes, predicted), truth)

    # A regression metric grades a miss by its size, whether the prediction is too high or too low.
    amounts = np.linspace(10.25, 20.75, 6)
    misses = np.array([0.1, 0.2, 0.11, 0.19, 0.12, 0.15])
    exact, *others = (
        score(no_classes, amounts + size * misses, amounts) for size in (0, 1, 20, -1, -20)
    )
    near_high, far_high, near_low, far_low = np.array(others) - exact
    is_graded = far_high != near_high or far_low != near_low
    if np.isfinite([exact, *others]).all() and is_graded and far_high * far_low > 0:
        return "regression"
    labels = np.arange(6) % 2
    refuses_amounts = np.isnan(exact)
    return (
        "classification"
        if refuses_amounts and np.isfinite(score(labels[:2], labels, labels))
        else "auto"
    )
