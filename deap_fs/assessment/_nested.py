"""Nested cross-validation of a selector, beside baselines and rivals on the same folds."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import cycle, islice
from typing import Any

import numpy as np
from sklearn.base import clone

from deap_fs._checks import check_positive
from deap_fs._runtime.progress import progress_bar
from deap_fs._runtime.relay import Relay
from deap_fs._runtime.threads import check_n_jobs
from deap_fs._runtime.workers import Workers, parallel_map, worker_count
from deap_fs.assessment._assembly import assembled
from deap_fs.assessment._checkpoint import StoredFolds
from deap_fs.assessment._comparison import ALL_FEATURES, CHANCE, ROW_ORDER, SELECTOR
from deap_fs.assessment._fold import Job, Selector, Shared, run_job
from deap_fs.assessment._model import ModelSettings, OuterModels
from deap_fs.assessment._origin import origin_of
from deap_fs.assessment._report import Assessment
from deap_fs.assessment._results import SelectionResult
from deap_fs.assessment._selectors import AnySelector, FixedColumns, check_inner_cv
from deap_fs.assessment._splits import nested_splits, outer_folds
from deap_fs.data import Dataset, Folds, is_a_count
from deap_fs.engines import declared_task
from deap_fs.preparation import final_model
from deap_fs.selector import (
    FitCheckpoint,
    ParetoFeatureSelector,
    check_parameters,
    default_models,
    model_and_scoring,
)
from deap_fs.storage import FilePath, defaults_of

_DEFAULTS = defaults_of(ParetoFeatureSelector)


def assess(
    selector: Any,
    X: Any,
    y: Any,
    *,
    estimator: Any = None,
    scoring: Any = None,
    rivals: Mapping[str, Any] | None = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
    max_time: float | None = None,
) -> Assessment:
    """Measure the score that a selector's pick has on new rows.

    This is nested cross-validation. In each outer fold, a clone of the selector is fitted on the
    training rows alone, feature scores and scaling included. The estimator is then fitted on the
    columns that it picked, and scored on the fold's test rows.

    Parameters
    ----------
    selector : selector or Pipeline
        A `ParetoFeatureSelector`, any other with ``get_support`` or ``support_``, or a Pipeline
        that prepares X and then selects. It need not be fitted, and is not changed. One that fails
        on text or missing values gets X as `tabular` prepares it.
    X, y
        As in `ParetoFeatureSelector.fit`.
    estimator : scikit-learn estimator, optional
        The model to fit on each pick. By default the last step of the Pipeline if that predicts,
        or else the selector's own ``estimator``, or else a default model.
    scoring : str or scorer, optional
        By default the selector's own ``scoring``, or else the estimator's own score.
    rivals : dict, optional
        By name, other selectors or lists of columns, which run on the same folds and with the same
        model. Each becomes a key of ``baselines``. A Pipeline that ends with a model keeps that
        one. A list may hold names, positions and the names of the selector's ``feature_groups``.
    cv : int, splitter or list of (train, test) rows, default 5
        The outer folds. A number gives shuffled folds that keep groups and copies of a row
        together, blocks of dates if y is autocorrelated along them, or both blocks and shuffled
        folds if the order of the rows is ambiguous. If either this or the selector's ``cv`` always
        tests on later rows, and the other is a number, then both test on later rows.
    groups : array, optional
        Rows of one group are never on both sides of a split, outer or inner.
    sample_weight : array, optional
        Weighs the rows in the selection, the fits and the scores.
    random_state : int or generator, optional
        Seeds the outer folds, and whatever has no seed of its own. By default that of a
        `ParetoFeatureSelector`, and 0 for any other selector.
    n_jobs : int, optional
        By default that of a `ParetoFeatureSelector`. Outer folds and rivals run in parallel.
    checkpoint : str or path, optional
        A file from which the same call continues after a crash.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook, and nowhere else.
    max_time : float, optional
        Seconds for the whole assessment. The outer folds share them, and each
        `ParetoFeatureSelector` offers its best so far. Another selector can't be stopped, so its
        later folds are left out.

    Returns
    -------
    Assessment
        The held-out score with its interval, the predictions, and the comparison with baselines
        and rivals. It prints as a report.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.feature_selection import SelectKBest
    >>> rng = np.random.default_rng(0)
    >>> noise, labels = rng.normal(size=(40, 200)), np.arange(40) % 2
    >>> assess(SelectKBest(k=5), noise, labels).verdict
    'The selection is no better than chance: nothing shows that it predicts new rows.'
    """
    deadline = time.time() + (
        math.inf if max_time is None else check_positive("max_time", max_time)
    )
    own, given_rivals = _read(selector, "selector"), _checked_rivals(rivals)
    selectors: dict[str | None, Any] = {None: own}
    for name, each in given_rivals.items():
        selectors[name] = each if isinstance(each, list) else _read(each, f"rivals[{name!r}]")
    settings = _settings(selector, own, estimator, scoring)
    settings |= {} if random_state is None else {"random_state": random_state}
    check_n_jobs(n_jobs := settings["n_jobs"] if n_jobs is None else n_jobs)
    task = declared_task(settings["task"], settings["estimator"], settings["scoring"])
    has_records = getattr(getattr(y, "dtype", None), "names", None) and estimator is not None
    task = declared_task(settings["task"] if has_records else task, estimator, scoring)
    data = Dataset(X, y, groups=groups, sample_weight=sample_weight, task=task)
    with (
        Relay().once(),
        FitCheckpoint(checkpoint, "assessment checkpoint", settings, _DEFAULTS, data) as stored,
    ):
        data, seed, inner = stored.data(cv), stored.seed, dict[str | None, list[Any]]()
        if isinstance(own, AnySelector):
            models = _models_for_any(own, settings, cv, data, seed)
        else:
            own, outer, inner[None] = _inside(own, cv, data, seed, stored.state.get("model"))
            selectors[None], models = own, _models_for(own, estimator, scoring, outer, data, seed)
        for name, each in given_rivals.items():
            if isinstance(each, list):
                selectors[name] = FixedColumns(each, f"rivals[{name!r}]", models.usual.problem)
        done = StoredFolds(stored, models, cv)
        done.check_selector(selector, own)
        for name, each in given_rivals.items():
            if isinstance(each, ParetoFeatureSelector):
                selectors[name], _, inner[name] = _inside(each, done.folds, data, seed)
            done.add_rival(name, each, selectors[name])

        jobs = [
            Job(name, number, fold, seed + number % len(done.folds), deadline)
            for name in selectors
            for number, fold in enumerate([*done.folds, *done.shuffled])
        ]
        for job in jobs:
            job.inner_cv = next(islice(cycle(inner.get(job.rival, [None])), job.number, None))
            job.checkpoint = stored.side_file(f"fold{job.number}") if job.rival is None else None
        remaining = done.remaining(jobs)
        with progress_bar(len(jobs), "fold", progress) as bar:
            bar.update(len(jobs) - len(remaining))
            for count, (job, result) in enumerate(_run((models, selectors), remaining, n_jobs), 1):
                done.add(job, result, is_last=count == len(remaining))
                bar.update()

        given = {"selector": selector, "estimator": estimator, "scoring": scoring, "cv": cv}
        for name, each in given_rivals.items():
            given[f"rival {name}"] = selectors[name] if isinstance(each, list) else each
        are_default = is_a_count(cv) and done.folds is models.folds
        origin = origin_of(models, given | {"max_time": max_time}, selectors, are_default)
        return assembled(models, selectors, done, *done.results(jobs), origin)


def _settings(given: Any, selector: Selector, estimator: Any, scoring: Any) -> dict[str, Any]:
    """Return what identifies an assessment, named as a `ParetoFeatureSelector`'s parameters."""
    if isinstance(selector, AnySelector):
        return _DEFAULTS | {
            "estimator": selector.model if estimator is None else estimator,
            "scoring": selector.scoring if scoring is None else scoring,
            "random_state": 0,
            "selector": given,
        }
    outer = {"outer estimator": estimator, "outer scoring": scoring}
    return selector.get_params(deep=False) | {k: v for k, v in outer.items() if v is not None}


def _models_for(
    selector: ParetoFeatureSelector,
    estimator: Any,
    scoring: Any,
    folds: Folds,
    data: Dataset,
    seed: int,
) -> OuterModels:
    """Return the selector's own model and scorer, unless `assess` was given others."""
    given = {"estimator": estimator, "scoring": scoring}
    changes = {name: value for name, value in given.items() if value is not None}
    settings = ModelSettings.of(selector)._replace(**changes)
    return OuterModels(settings, data, seed, folds, None if estimator is None else [])


def _models_for_any(
    selector: AnySelector, settings: dict[str, Any], cv: Any, data: Dataset, seed: int
) -> OuterModels:
    """Return the given model, or else the preferred default one, for all folds."""
    given = ModelSettings(settings["estimator"], settings["scoring"])
    model, scoring = model_and_scoring(given, data, seed, default_models(data, given)[0])
    folds = outer_folds(cv, selector.cv, data, seed, scoring)
    return OuterModels(ModelSettings(model, scoring), data, seed, folds, selector.preparation)


def _read(selector: Any, argument: str) -> Selector:
    if not isinstance(selector, ParetoFeatureSelector):
        return AnySelector(selector, argument)
    check_parameters(selector)
    check_inner_cv(selector.cv, argument)
    return selector


def _checked_rivals(rivals: Any) -> dict[str, Any]:
    if not isinstance(rivals, Mapping | None):
        raise TypeError(
            f"rivals must be a dict from names to selectors or lists of columns, such as "
            f"{{'RFE': RFE(model)}}, got {type(rivals).__name__}."
        )
    for name in rivals or ():
        if not isinstance(name, str) or name in (SELECTOR, CHANCE, ROW_ORDER, ALL_FEATURES):
            raise ValueError(
                f"rivals can't have the name {name!r}: use text other than {SELECTOR!r}, "
                f"{CHANCE!r}, {ROW_ORDER!r} and {ALL_FEATURES!r}."
            )
    return {name: _as_list(each) for name, each in (rivals or {}).items()}


def _as_list(rival: Any) -> Any:
    """Return any collection of columns as a list, and anything else as it is."""
    if hasattr(rival, "fit") or isinstance(rival, str | Mapping) or not np.iterable(rival):
        return rival
    keys = sorted(rival, key=str) if isinstance(rival, set | frozenset) else rival
    return [key.item() if isinstance(key, np.generic) else key for key in keys]


def _inside(
    selector: ParetoFeatureSelector, cv: Any, data: Dataset, seed: int, default: str | None = None
) -> tuple[ParetoFeatureSelector, Folds, list[Any]]:
    """Return the selector as the outer folds get it, those folds, and its ``cv`` in each.

    Without an estimator, each fold chooses a default model, unless a checkpoint names one.
    """
    # A survival model may call itself a classifier, a regressor or neither.
    task = "auto" if data.survival else "classification" if data.classification else "regression"
    declared_task(task, selector.estimator, None)
    estimator, scoring = model_and_scoring(selector, data, seed)
    template = clone(selector).set_params(scoring=scoring, progress=False, task=task)
    if selector.estimator is not None or default:
        template.estimator = estimator
    min_train = getattr(final_model(estimator), "n_neighbors", 2)
    return template, *nested_splits(cv, selector.cv, data, seed, scoring, min_train)


def _run(
    shared: Shared, jobs: list[Job], n_jobs: int | None
) -> Iterator[tuple[Job, SelectionResult | None]]:
    """Yield each job with its result."""
    n_workers, n_own = worker_count(n_jobs), sum(job.rival is None for job in jobs)
    if all(job.deadline == math.inf for job in jobs):
        # A rival that can't work then fails before the long work.
        jobs = sorted(jobs, key=lambda job: job.rival is None or job.number > 0)
    for place, job in enumerate(jobs):
        # The selector comes first, and takes half of the time if rivals need the rest.
        n_left = (
            len(jobs) - place
            if job.rival is not None
            else n_own - place + min(n_own, len(jobs) - n_own)
        )
        job.n_rounds = max(1, math.ceil(n_left / n_workers))
    if n_workers > 1 and any(isinstance(each, AnySelector) for each in shared[1].values()):
        # Such a selector can't use spare workers inside a fold, so the folds get them all.
        with closing(Workers(run_job, shared, n_jobs)) as workers:
            yield from zip(jobs, workers.map(jobs, 1), strict=True)
    else:
        yield from zip(jobs, parallel_map(run_job, shared, jobs, n_jobs), strict=True)
