"""Nested cross-validation of a selector, beside baselines and rivals on the same folds."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import cycle, islice, takewhile
from typing import Any

import numpy as np
from sklearn.base import clone

from deap_fs._checks import check_positive
from deap_fs._runtime.progress import progress_bar
from deap_fs._runtime.relay import Relay
from deap_fs._runtime.threads import check_n_jobs
from deap_fs._runtime.workers import Workers, parallel_map, worker_count
from deap_fs.assessment._assembly import assembled, count_columns, has_own_sizes
from deap_fs.assessment._comparison import ALL_FEATURES, CHANCE, ROW_ORDER, SELECTOR
from deap_fs.assessment._fold import (
    Job,
    Part,
    Selector,
    Shared,
    completed,
    run_job,
    without_outputs,
)
from deap_fs.assessment._model import OuterModels
from deap_fs.assessment._origin import origin_of
from deap_fs.assessment._report import Assessment
from deap_fs.assessment._selectors import AnySelector, FixedColumns, check_inner_cv
from deap_fs.assessment._splits import nested_splits, outer_folds, shuffled_folds
from deap_fs.assessment._trials import trial
from deap_fs.data import Dataset, Folds, note_copies_across
from deap_fs.engines import declared_task
from deap_fs.preparation import final_model
from deap_fs.selector import (
    FitCheckpoint,
    ParetoFeatureSelector,
    check_parameters,
    default_models,
    model_and_scoring,
)
from deap_fs.storage import FilePath, describe

Parts = dict[str | None, dict[int, Part]]
"""The finished folds of each rival, and under None those of the selector."""
_EARLIER_FOLDS = "An earlier deap-fs drew these folds by other rules: a new checkpoint redoes them."
_LOST_ROWS = " Their rows can't be recovered, so there are no predictions, and `folds` has others."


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
    given = {"selector": selector, "estimator": estimator, "scoring": scoring, "cv": cv}
    selectors: dict[str | None, Any] = {None: own}
    for name, each in given_rivals.items():
        selectors[name] = each if isinstance(each, list) else _read(each, f"rivals[{name!r}]")
        given[f"rival {name}"] = each
    given["max_time"] = max_time
    # The selector that the checkpoint and the default models go by, and what it does not show.
    settings, others = own, {"outer estimator": estimator, "outer scoring": scoring}
    if isinstance(settings, AnySelector):
        estimator = settings.model if estimator is None else estimator
        scoring = settings.scoring if scoring is None else scoring
        settings = ParetoFeatureSelector(estimator, scoring=scoring, random_state=0)
        others = {"selector": selector}
    if random_state is not None:
        settings = clone(settings).set_params(random_state=random_state)
    check_n_jobs(n_jobs := settings.n_jobs if n_jobs is None else n_jobs)
    task = declared_task(settings.task, settings.estimator, settings.scoring)
    has_records = getattr(getattr(y, "dtype", None), "names", None) and estimator is not None
    task = declared_task(settings.task if has_records else task, estimator, scoring)
    data = Dataset(X, y, groups=groups, sample_weight=sample_weight, task=task)
    others = {name: value for name, value in others.items() if value is not None}
    with (
        Relay().once(),
        FitCheckpoint(checkpoint, "assessment checkpoint", settings, data, others=others) as stored,
    ):
        seed, inner = stored.seed, dict[str | None, list[Any]]()
        data = stored.read_as_stored(data, cv)
        if isinstance(own, AnySelector):
            model, scoring = model_and_scoring(
                settings, data, seed, default_models(data, settings)[0]
            )
            outer = outer_folds(cv, own.cv, data, seed, scoring)
            settings = ParetoFeatureSelector(model, scoring=scoring)
            models = OuterModels(settings, data, seed, outer, own.preparation)
        else:
            # Each fold chooses its default model, unless neighbours judged all stored folds.
            own, outer, inner[None] = _inside(own, cv, data, seed, stored.is_of_earlier_method)
            selectors[None] = settings = own
            changes = {"estimator": estimator, "scoring": scoring}
            if changes := {name: value for name, value in changes.items() if value is not None}:
                settings = clone(own).set_params(**changes)
            models = OuterModels(settings, data, seed, outer, None if estimator is None else [])

        for name, each in given_rivals.items():
            if isinstance(each, list):
                fixed = FixedColumns(each, f"rivals[{name!r}]", models.usual.problem)
                selectors[name] = given[f"rival {name}"] = fixed
        folds, shuffled = _start(stored, models, cv)
        for name in given_rivals:
            if isinstance(each := selectors[name], ParetoFeatureSelector):
                selectors[name], _, inner[name] = _inside(each, folds, data, seed)
        for rival, each in [(None, selector), *given_rivals.items()]:
            is_checked = selectors[rival] is models.settings  # by the start of the checkpoint
            tried = partial(trial, models, selectors[rival], rival)
            if not is_checked and stored.is_edited(rival, each, tried):
                stored.state.get("rivals", {}).pop(rival, None)
        parts = _stored_parts(stored, given_rivals)
        jobs = [
            Job(name, number, fold, seed + number % len(folds), deadline)
            for name in selectors
            for number, fold in enumerate([*folds, *shuffled])
        ]
        for job in jobs:
            job.inner_cv = next(islice(cycle(inner.get(job.rival, [None])), job.number, None))
            job.checkpoint = stored.side_file(f"fold{job.number}") if job.rival is None else None
        remaining = [job for job in jobs if job.number not in parts[job.rival]]
        are_lost = stored.has_other_folds and not stored.stored_folds
        if are_lost and remaining:
            raise ValueError(
                f"The checkpoint {checkpoint} has folds that an earlier deap-fs drew, so no rival "
                "can be added or changed: use another path to assess anew."
            )
        with progress_bar(len(jobs), "fold", progress) as bar:
            bar.update(len(jobs) - len(remaining))
            for count, (job, part) in enumerate(_run((models, selectors), remaining, n_jobs), 1):
                stored.was_cut_short |= part is None or bool(part.get("cut short"))
                if part is not None:
                    parts[job.rival][job.number] = part
                    stored.state["parts"] = _without_gaps(parts[None])
                stored.save(force=count == len(remaining))
                bar.update()
        own_parts = [
            without_outputs(part) if are_lost else completed(models, part, job)
            for part, job in zip(_without_gaps(parts.pop(None)), jobs)
        ]
        origin = origin_of(data, given)
        return assembled(models, selectors, (folds, shuffled), own_parts, parts, origin)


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
    selector: ParetoFeatureSelector, cv: Any, data: Dataset, seed: int, fix_model: bool = False
) -> tuple[ParetoFeatureSelector, Folds, list[Any]]:
    """Return the selector as the outer folds get it, those folds, and its ``cv`` in each."""
    # A survival model may call itself a classifier, a regressor or neither.
    task = "auto" if data.survival else "classification" if data.classification else "regression"
    declared_task(task, selector.estimator, None)
    estimator, scoring = model_and_scoring(selector, data, seed)
    template = clone(selector).set_params(scoring=scoring, progress=False, task=task)
    if selector.estimator is not None or fix_model:
        template.estimator = estimator
    min_train = getattr(final_model(estimator), "n_neighbors", 2)
    return template, *nested_splits(cv, selector.cv, data, seed, scoring, min_train)


def _start(stored: FitCheckpoint, models: OuterModels, cv: Any) -> tuple[Folds, Folds]:
    """Drop stored folds that must be done again. Return the folds, and any shuffled ones."""
    problem, outer, parts = models.usual.problem, models.folds, stored.state["parts"]
    parts[:] = takewhile(lambda part: not part.get("cut short"), parts)
    if len(parts) < len(outer) and count_columns(parts) and has_own_sizes(problem):
        parts.clear()  # Their errors by size could not be joined with those of the other folds.
    is_finished = len(parts) >= len(stored.state.get("folds", outer))
    stored.start(problem, cv, is_finished)
    if stored.has_other_folds:
        folds = stored.stored_folds or Folds(islice(cycle(outer), len(parts)))
        folds.notes = (_EARLIER_FOLDS + _LOST_ROWS * (not stored.stored_folds),)
        note_copies_across(folds, models.data)
        return folds, Folds()
    if stored.has_earlier_rules:  # It finished before there were shuffled folds.
        return outer, Folds()
    return outer, shuffled_folds(outer, models.data, models.seed, problem.scoring)


def _stored_parts(stored: FitCheckpoint, rivals: dict[str, Any]) -> Parts:
    """Return the finished folds. A rival that is new or has changed has none."""
    parts: Parts = {None: dict(enumerate(stored.state["parts"]))}
    for name, rival in rivals.items():
        settings = describe(rival) if "folds" in stored.state else None
        kept = stored.state.setdefault("rivals", {}).get(name)
        folds = kept["parts"].items() if kept and kept["settings"] == settings else ()
        parts[name] = {n: part for n, part in folds if "errors" in part and not part["cut short"]}
        stored.state["rivals"][name] = {"settings": settings, "parts": parts[name]}
    return parts


def _without_gaps(parts: dict[int, Part]) -> list[Part]:
    return [parts[number] for number in takewhile(parts.__contains__, range(len(parts)))]


def _run(shared: Shared, jobs: list[Job], n_jobs: int | None) -> Iterator[tuple[Job, Part | None]]:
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
        # Even if the jobs do not fill the workers: only our own selector could use those inside.
        with closing(Workers(run_job, shared, n_jobs)) as workers:
            yield from zip(jobs, workers.map(jobs, 1), strict=True)
    else:
        yield from zip(jobs, parallel_map(run_job, shared, jobs, n_jobs), strict=True)
