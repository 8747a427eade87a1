"""Reading and fitting any scikit-learn selector, alone or at the end of a Pipeline."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from deap_fs._runtime.relay import recorded
from deap_fs._runtime.thread_limits import single_threaded, thread_limited
from deap_fs.assessment._tracing import columns_behind
from deap_fs.data import (
    Dataset,
    draw_folds,
    is_a_count,
    is_frame,
    take_columns,
    with_text_labels,
)
from deap_fs.engines import WORTH_THREADS
from deap_fs.preparation import seeded, sources, tabular
from deap_fs.problem import Constraints, FeatureSelectionProblem
from deap_fs.scoring import needs_of
from deap_fs.selector import ParetoFeatureSelector

PREPARED, UNWEIGHTED = "prepared", "unweighted"


class Selection(NamedTuple):
    """What a selector made of a fold's training rows."""

    columns: tuple[int, ...]
    """The columns of X that the selected features need."""
    tables: tuple[Any, Any] | None
    """The output of a Pipeline for the training rows and the test rows."""
    remarks: list[str]
    """Which of `PREPARED` and `UNWEIGHTED` apply."""
    required: tuple[int, ...] = ()
    """Those of the columns that the selector had to pick."""


class FixedColumns:
    """A rival that is a list of columns: names, positions or the names of groups."""

    def __init__(self, keys: list[Any], argument: str, problem: FeatureSelectionProblem) -> None:
        if not keys:
            raise ValueError(f"{argument} lists no column: name some, or remove it.")
        self.keys, groups = keys, problem.features.groups
        named = [key for key in keys if isinstance(key, str) and key in groups]
        others = [key for key in keys if not (isinstance(key, str) and key in groups)]
        columns = problem.data.table.positions(argument, others)
        self.columns = tuple(sorted({*columns, *(c for key in named for c in groups[key])}))

    def __repr__(self) -> str:
        return repr(self.keys)


def required_columns(selector: Any, data: Dataset) -> tuple[int, ...]:
    """Return the columns that a selector must pick, with the rest of their groups."""
    if selector.required is None:
        return ()
    rules = Constraints(
        data.table, required=selector.required, feature_groups=selector.feature_groups
    )
    return rules.required


class AnySelector:
    """A selector of any library, with the steps of a Pipeline around it.

    Parameters
    ----------
    given : selector or Pipeline
    argument : str
        What error messages call it.

    Attributes
    ----------
    selector : selector or Pipeline
        Without any final model.
    core : selector
        The last step that selects.
    preparation : list of (name, step)
        The steps that neither select nor predict.
    final_model : estimator or None
        The last step of a Pipeline that goes on to predict.
    """

    def __init__(self, given: Any, argument: str) -> None:
        self.selector, self.argument, self.final_model = given, argument, None
        steps = list(_steps(given))
        if len(steps) > 1 and hasattr(steps[-1], "predict") and not _selects(steps[-1]):
            self.final_model = steps.pop()
        if not (selecting := list(filter(_selects, steps))):
            raise TypeError(
                f"{argument} must be a feature selector, such as SelectKBest() or RFE(model), or a "
                f"Pipeline with one; got {given!r}. To select by a model's coefficients or "
                "importances, wrap it in SelectFromModel. A rival may also be a list of columns."
            )
        # A step of another library may as well prepare as select, unless it wraps a model.
        sure = [s for s in selecting if hasattr(s, "get_support") or hasattr(s, "estimator")]
        self.core = (sure or selecting)[-1]
        for step in steps if len(steps) > 1 else ():
            if not hasattr(step, "transform"):
                raise TypeError(
                    f"{argument} has a step without a transform method, {type(step).__name__}: "
                    "move it into the estimator, or remove it."
                )
        named = [(f"step{number}", step) for number, step in enumerate(steps)]
        self.preparation = [
            (name, step)
            for name, step in named
            if step is not self.core and not hasattr(step, "get_support")
        ]
        self.selector = Pipeline(named) if len(steps) > 1 else self.core
        self._place = next(place for place, step in enumerate(steps) if step is self.core)
        self.name = type(self.core).__name__
        check_inner_cv(self.cv, argument)

    @property
    def model(self) -> Any:
        """The model that the selector comes with, if any."""
        inner = _setting(self.core, "estimator")
        own = inner if hasattr(inner, "predict") and hasattr(inner, "get_params") else None
        return own if self.final_model is None else self.final_model

    @property
    def scoring(self) -> Any:
        """The scorer by which it compares subsets, if any."""
        return _setting(self.core, "scoring")

    @property
    def cv(self) -> Any:
        """The folds on which it compares subsets, if any."""
        return _setting(self.core, "cv")

    def select(self, trained: Dataset, X_test: Any, seed: int, max_time: float | None) -> Selection:
        """Fit a copy on the training rows, behind `tabular`'s encoder if it fails on them raw."""
        is_small = trained.table.values.size < WORTH_THREADS
        with single_threaded() if is_small else nullcontext():
            return self._select(trained, X_test, seed, max_time)

    def _select(
        self, trained: Dataset, X_test: Any, seed: int, max_time: float | None
    ) -> Selection:
        X, X_test = (_as_given(each) for each in (trained.X, X_test))
        fit, table = partial(self._fitted, trained, seed, max_time), trained.table
        is_raw = bool((table.text | table.missing).any())
        encoder = None
        try:
            fitted = fit(X, trained.given_y)
        except Exception as error:
            # A selector of another library may take nothing but arrays.
            if not (is_raw or is_frame(X) or hasattr(trained.given_y, "iloc")):
                raise
            try:
                if is_raw:
                    encoder = self._encoder(trained)
                    X, X_test = encoder.fit_transform(X, trained.given_y), None
                else:
                    X, X_test = np.asarray(X), np.asarray(X_test)
                fitted = fit(X, trained.y)
            except Exception as second:
                # Without steps of its own, the first error only says that X is not all numbers.
                if is_raw and not self.preparation:
                    raise second from None
                error.add_note(f"On an array of numbers it raised {second!r}")
                raise error from None
        picked = self._selection(*fitted, X, X_test)
        picked = picked._replace(required=self._required(fitted[0], X, trained))
        if encoder is None:
            return picked
        origins = sources(encoder, table.names)
        columns, required = (
            tuple(np.unique(origins[list(each)]).tolist())
            for each in (picked.columns, picked.required)
        )
        return Selection(columns, None, [PREPARED, *picked.remarks], required)

    def _required(self, steps: list[Any], X: Any, trained: Dataset) -> tuple[int, ...]:
        """Return the columns of X behind the features that our selector in a Pipeline requires."""
        *before, core = steps[: self._place + 1]
        if not isinstance(core, ParetoFeatureSelector) or core.required is None:
            return ()

        def prepared(X: Any) -> Any:
            return reduce(lambda table, step: step.transform(table), before, X)

        seen = Dataset(prepared(X), trained.given_y, task=trained.task)
        if not (places := list(required_columns(core, seen))):
            return ()
        kept = SimpleNamespace(support_=places)
        return columns_behind([*before, kept], lambda X: take_columns(prepared(X), places), X)

    def _encoder(self, data: Dataset) -> Pipeline:
        inner = _setting(self.core, "estimator")
        described = [each for each in (inner, self.core) if hasattr(each, "get_params")]
        encoder = tabular([*described, DummyRegressor()][0])[:-1]
        # Scaling would hide the very differences that a filter by variance looks for.
        scale = encoder[0].scale and inner is not None
        encoder[0].set_params(classification=data.classification, scale=scale, impute=True)
        return encoder.set_output(transform="default")

    def _fitted(
        self, trained: Dataset, seed: int, max_time: float | None, X: Any, y: Any
    ) -> tuple[list[Any], Any, list[str]]:
        """Return the fitted steps, the output for X if there are several, and any remarks."""
        # A clone would share a frozen model with the original, and seeding would change that.
        steps = [copy.deepcopy(clone(step, safe=False)) for step in _steps(self.selector)]
        steps = list(map(thread_limited, steps))
        remarks = []
        for place, step in enumerate(steps):
            seeded(step, seed)
            if isinstance(step, ParetoFeatureSelector):
                limit = min(filter(None, [max_time, step.max_time]), default=None)
                step.set_params(progress=False, checkpoint=None, max_time=limit)
            if place != self._place and not hasattr(step, "get_support"):
                X = (
                    step.fit_transform(X, y)
                    if hasattr(step, "fit_transform")
                    else step.fit(X, y).transform(X)
                )
                continue
            if not _fit_selector(step, X, y, trained, seed) and place == self._place:
                remarks.append(UNWEIGHTED)
            if len(steps) > 1:
                if not _support(step, X.shape[1], self.argument).any():
                    return steps[: place + 1], None, remarks
                X = step.transform(X)
        return steps, X, remarks

    def _selection(
        self, steps: list[Any], output: Any, remarks: list[str], X: Any, X_test: Any
    ) -> Selection:
        if output is None:
            return Selection((), None, remarks)
        if len(steps) == 1:
            support = _support(steps[0], X.shape[1], self.argument)
            return Selection(tuple(np.flatnonzero(support).tolist()), None, remarks)

        def transform(X: Any, n_steps: int | None = None) -> Any:
            for step in steps[:n_steps]:
                X = step.transform(X)
            return X

        columns = columns_behind(
            steps[: self._place + 1], partial(transform, n_steps=self._place + 1), X
        )
        # The test rows may have the only missing values. The model then gets the columns of X.
        with suppress(Exception):
            return Selection(
                columns, None if X_test is None else (output, transform(X_test)), remarks
            )
        return Selection(columns, None, remarks)


def check_inner_cv(cv: Any, argument: str) -> None:
    """Refuse a selector's ``cv`` that can't follow it into an outer fold."""
    if not is_a_count(cv) and (not hasattr(cv, "split") or isinstance(cv, PredefinedSplit)):
        raise ValueError(
            f"The cv of {argument} lists rows of the whole table, but it is fitted on parts of it: "
            "give it a splitter or a number of folds, and pass the list to assess as cv."
        )


def _as_given(X: Any) -> Any:
    return X.tocsr() if sparse.issparse(X) else with_text_labels(X)


def _steps(estimator: Any) -> Iterator[Any]:
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _steps(step)
    elif not (estimator is None or (isinstance(estimator, str) and estimator == "passthrough")):
        yield estimator


def _selects(step: Any) -> bool:
    """Say whether a step may be a selector. Outside scikit-learn, only a fit can tell."""
    if isinstance(step, type) or not hasattr(step, "fit"):
        return False
    is_known = type(step).__module__.startswith(("sklearn.", "deap_fs."))
    return hasattr(step, "get_support") or not (is_known or hasattr(step, "predict"))


def _setting(step: Any, name: str) -> Any:
    return (step.get_params(deep=False) if hasattr(step, "get_params") else vars(step)).get(name)


def _support(selector: Any, n_columns: int, argument: str) -> np.ndarray:
    has_method = hasattr(selector, "get_support")
    support = selector.get_support() if has_method else getattr(selector, "support_", None)
    if support is None:
        raise TypeError(
            f"{argument} must be a feature selector, but {type(selector).__name__} has neither "
            "get_support() nor, once it is fitted, support_."
        )
    support = np.asarray(support)
    return support if support.dtype == bool else np.isin(np.arange(n_columns), support)


def _fit_selector(selector: Any, X: Any, y: Any, trained: Dataset, seed: int) -> bool:
    """Fit a selector with the groups and the weights. Return False if it can't take the weights."""
    arguments, params = inspect.signature(selector.fit).parameters, dict[str, Any]()
    if trained.groups is not None:
        is_ours = isinstance(selector, ParetoFeatureSelector)
        if (is_ours or not _set_folds(selector, trained, seed)) and "groups" in arguments:
            params["groups"] = trained.groups
    weights, is_routed = trained.sample_weight, False
    if weights is not None and ("sample_weight" in arguments or (is_routed := _route(selector))):
        params["sample_weight"] = weights
    with config_context(enable_metadata_routing=is_routed or None):
        selector.fit(X, y, **params)
    return weights is None or "sample_weight" in params


def _set_folds(part: Any, trained: Dataset, seed: int) -> bool:
    """Draw the outermost ``cv`` in a selector with the groups, and say whether there is one.

    Passing groups to ``fit`` would not do: a number of folds ignores them.
    """
    settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    if "cv" not in settings:
        return "estimator" in settings and _set_folds(settings["estimator"], trained, seed)
    if is_a_count(cv := settings["cv"]):
        # Without a number, RidgeCV leaves out single rows, and the others use five folds.
        count = min(cv or 5, len(np.unique(np.asarray(trained.groups))))
        part.set_params(
            cv=list(draw_folds(count, trained, seed, needs=needs_of(settings.get("scoring"))))
        )
    elif not isinstance(cv, str) and hasattr(cv, "split"):
        with recorded():  # It may warn that it ignores groups, which is the user's choice.
            part.set_params(cv=list(cv.split(trained.X, trained.y, trained.groups)))
    return True


def _route(selector: Any) -> bool:
    """Ask for the weights wherever the user has not answered, and say whether any part takes them.

    Metadata routing is the only way to the model and the scorer inside ``RFECV`` and
    ``SequentialFeatureSelector``.
    """
    if not hasattr(selector, "get_metadata_routing"):
        return False
    with suppress(NotImplementedError), config_context(enable_metadata_routing=True):
        inner = [each for each in selector.get_params().values() if hasattr(each, "fit")]
        for part in selector, *inner:
            settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
            if {"scoring", "estimator"} <= settings.keys():
                own = "accuracy" if is_classifier(settings["estimator"]) else "r2"
                part.scoring = get_scorer(settings["scoring"] or own)
            elif isinstance(settings.get("scoring"), str):
                part.scoring = get_scorer(settings["scoring"])
            _request(getattr(part, "scoring", None), "score", True)
            for method in "fit", "score":
                _request(part, method, hasattr(part, "predict"))
        return bool(get_routing_for_object(selector).consumes("fit", ["sample_weight"]))
    return False


def _request(consumer: Any, method: str, answer: bool) -> None:
    with suppress(AttributeError, TypeError):  # It has no such request.
        requests = getattr(consumer.get_metadata_routing(), method, None)
        if getattr(requests, "requests", {}).get("sample_weight") is None:
            getattr(consumer, f"set_{method}_request")(sample_weight=answer)
