"""A scorer in any form, with what its probes found."""

import inspect
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.neighbors import KNeighborsClassifier

from deap_fs.data import Dataset
from deap_fs.preparation import final_model
from deap_fs.scoring._probes import MADE_SCORER, Trial, metric_of, peaks_at_zero, perfect_score

_STANDARD_SCORES: dict[Any, str] = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
}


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
    """

    def __init__(
        self, scoring: Any, estimator: Any, data: Dataset, trial: Trial | None = None
    ) -> None:
        self.scoring = _own_scoring(estimator) if scoring is None else scoring
        self._call = metrics.check_scoring(estimator, self.scoring)
        self.metric, self.arguments, self.sign, self.response_method = metric_of(
            self._call, estimator, data
        )
        self._refusals: dict[tuple[int, bool], str] = {}
        # MultiOutputClassifier's score fails on a polars frame.
        self._takes_array = (
            self.scoring is None and data.y.ndim == 2 and not hasattr(data.given_y, "iloc")
        )
        is_known = getattr(self.metric, "__module__", "").startswith("sklearn.metrics")
        self.is_loss = self.sign < 0 or (
            not is_known and trial is not None and peaks_at_zero(self, data, trial)
        )
        self.name = self._name(estimator)
        if is_known and not data.is_single_output and self.response_method == "predict":
            self._check_target(data)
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

    def refusal(self, classes: np.ndarray, is_weighted: bool) -> str:
        """Return the scorer's complaint about these labels, or "". Each case is tried once."""
        if (key := (len(classes), is_weighted)) not in self._refusals:
            weights = np.ones(len(classes)) if is_weighted else None
            score = perfect_score(self, classes, classes, weights)
            self._refusals[key] = repr(score) if isinstance(score, Exception) else ""
        return self._refusals[key]

    def _check_target(self, data: Dataset) -> None:
        """Refuse a metric of scikit-learn's that is not made for several outputs or records."""
        if not isinstance(error := perfect_score(self, data.y, data.classes[:0]), Exception):
            return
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
    return scoring if isinstance(scoring, str | MADE_SCORER) else None
