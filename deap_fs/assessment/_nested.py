"""Nested cross-validation of a selector, beside baselines on the same folds."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from deap_fs._checks import check_positive
from deap_fs._individuals import Mask
from deap_fs._runtime.progress import progress_bar
from deap_fs._runtime.relay import Relay, recorded
from deap_fs._runtime.workers import parallel_map, worker_count
from deap_fs.assessment._chance import Chance, best_predictor
from deap_fs.assessment._report import (
    ALL_FEATURES,
    CHANCE,
    K_BEST,
    ROW_ORDER,
    SELECTOR,
    Assessment,
)
from deap_fs.assessment._sizes import KBest, tested_sizes
from deap_fs.assessment._splits import nested_splits
from deap_fs.assessment._statistics import is_clear_gain
from deap_fs.data import Dataset, Fold, Folds, is_a_count, names_groups
from deap_fs.engines import declared_task, final_model
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.selector import (
    DESCRIPTIONS,
    FitCheckpoint,
    ParetoFeatureSelector,
    fit_on,
    model_and_scoring,
)
from deap_fs.storage import FilePath

_SELECTOR_SHARE = 0.75


def assess(
    selector: ParetoFeatureSelector,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
    max_time: float | None = None,
) -> Assessment:
    """Measure the error that a selector's pick has on new rows.

    This is nested cross-validation. In each outer fold, a clone of the selector is fitted on the
    training rows alone, feature scores and scaling included. The estimator is then fitted on the
    columns that it picked, and scored on the fold's test rows.

    Parameters
    ----------
    selector : ParetoFeatureSelector
        It need not be fitted, and is not changed. Its ``random_state`` also seeds the outer folds.
    X, y
        As in `ParetoFeatureSelector.fit`.
    cv : int, splitter or list of (train, test) rows, default 5
        The outer folds. A number gives shuffled folds that keep groups and copies of a row
        together, or blocks if the rows are in time order. If either this or the selector's ``cv``
        always tests on later rows, and the other is a number, then both test on later rows.
    groups : array, optional
        Rows of one group are never on both sides of a split, outer or inner.
    sample_weight : array, optional
        Weighs the rows in the selection, the fits and the scores.
    n_jobs : int, optional
        By default the selector's. Outer folds run in parallel if they fill the workers.
    checkpoint : str or path, optional
        A file from which the same call continues after a crash.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook, and nowhere else.
    max_time : float, optional
        Seconds for the whole assessment. The outer folds share them, and each selector offers its
        best so far.

    Returns
    -------
    Assessment
        The held-out errors of the pick and of the baselines. It prints as a report.

    References
    ----------
    C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine Learning 52, 2003.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise, labels = rng.normal(size=(40, 200)), np.arange(40) % 2
    >>> assess(ParetoFeatureSelector(max_features=5, random_state=0), noise, labels).verdict
    'The selection is no better than chance: nothing shows that it predicts new rows.'
    """
    _check_selector(selector)
    deadline = time.time() + (
        math.inf if max_time is None else check_positive("max_time", max_time)
    )
    task = declared_task(selector.task, selector.estimator, selector.scoring)
    data = Dataset(X, y, groups=groups, sample_weight=sample_weight, task=task)
    n_jobs = selector.n_jobs if n_jobs is None else n_jobs
    with (
        Relay().once(),
        FitCheckpoint(checkpoint, "assessment checkpoint", selector, data) as stored,
    ):
        estimator, scoring = model_and_scoring(selector, data, stored.seed)
        min_train = getattr(final_model(estimator), "n_neighbors", 2)
        outer, inner = nested_splits(cv, selector.cv, data, stored.seed, scoring, min_train)
        problem = _outer_problem(selector, data, estimator, scoring, outer)
        parts = stored.state["parts"]
        parts[:] = takewhile(lambda part: not part.get("cut short"), parts)
        if len(parts) < len(outer) and _count_columns(parts) and _has_own_sizes(problem):
            parts.clear()  # Their errors by size could not be joined with those of the other folds.
        stored.start(problem, cv, is_finished=len(parts) >= len(stored.state.get("folds", outer)))
        if earlier_folds := stored.earlier_folds(problem):
            return _assessment(problem, earlier_folds, parts)
        template = clone(selector).set_params(scoring=scoring, progress=False)
        # Each fold chooses its default model, unless stored folds were all judged by neighbours.
        if selector.estimator is not None or stored.is_of_earlier_method:
            template.estimator = estimator
        n_workers = worker_count(n_jobs)
        template.task = "classification" if data.classification else "regression"
        folds = [
            _OuterFold(
                fold,
                inner[number],
                stored.seed + number,
                stored.side_file(f"fold{number}"),
                deadline,
                math.ceil((len(outer) - number) / n_workers),
            )
            for number, fold in enumerate(outer)
        ]
        with progress_bar(len(folds), "fold", progress) as bar:

            def assess_folds(remaining: Sequence[_OuterFold]) -> Iterator[dict[str, Any]]:
                bar.update(len(folds) - len(remaining))
                for part in parallel_map(_assess_fold, (template, problem), remaining, n_jobs):
                    yield part
                    bar.update()

            return _assessment(problem, outer, stored.parts(assess_folds, folds))


@dataclass
class _OuterFold:
    rows: Fold
    inner_cv: Any
    seed: int
    checkpoint: Path | None
    deadline: float
    """On the clock of ``time.time``, which workers share."""
    n_rounds: int
    """How many folds, this one included, must run one after another before the deadline."""

    def max_time(self, own: float | None) -> float | None:
        """Return the selector's time: most of the fold's share, as the baselines need some too."""
        share = max(_SELECTOR_SHARE * (self.deadline - time.time()) / self.n_rounds, 1e-3)
        return own if share == math.inf else min(share, own or math.inf)


def _check_selector(selector: Any) -> None:
    if not isinstance(selector, ParetoFeatureSelector):
        raise TypeError(
            f"selector must be a ParetoFeatureSelector, got {type(selector).__name__}. To assess "
            "a pipeline, pass its other steps as the selector's estimator."
        )
    cv = selector.cv
    if not is_a_count(cv) and (not hasattr(cv, "split") or isinstance(cv, PredefinedSplit)):
        raise ValueError(
            "The selector's cv lists rows of the whole table, but it is fitted on parts of it: "
            "give the selector a splitter or a number of folds, and pass the list to assess as cv."
        )


def _outer_problem(
    selector: ParetoFeatureSelector, data: Dataset, estimator: Any, scoring: Any, folds: Folds
) -> FeatureSelectionProblem:
    """Return a problem that fits the estimator itself, so that errors are what its user gets."""
    sizing = {"feature_groups": selector.feature_groups, "costs": selector.costs}
    return FeatureSelectionProblem(
        data, None, estimator, cv=folds, scoring=scoring, n_jobs=1, fast_path=False, **sizing
    )


def _assess_fold(
    shared: tuple[ParetoFeatureSelector, FeatureSelectionProblem],
    fold: _OuterFold,
    n_jobs: int | None,
) -> dict[str, Any]:
    """Fit the selector on a fold's training rows, and return the test errors as plain data."""
    (template, problem), (train, test) = shared, fold.rows
    data, space = problem.data, problem.space
    selector = clone(template).set_params(
        cv=fold.inner_cv, random_state=fold.seed, n_jobs=n_jobs, checkpoint=fold.checkpoint
    )
    selector.max_time = fold.max_time(selector.max_time)
    default, was_cut_short = fit_on(selector, trained := data.part(train))
    if default is not None:
        # It is built anew for the whole table, whose test rows may have missing values.
        estimator, scoring = model_and_scoring(template, data, fold.seed, default)
        problem = _outer_problem(template, data, estimator, scoring, Folds([fold.rows]))

    table, pick = selector.subsets_, selector.picked_
    sizes = tested_sizes(table[0].cost, table[-1].cost, space.size_name)
    subsets = [table.within(size) for size in sizes]
    k_best = KBest(problem, trained, pick.columns)
    rivals = {ALL_FEATURES: k_best.first(None), K_BEST: k_best.first(pick.size)}

    def mask_of(columns: Iterable[int]) -> Mask:
        return Mask.from_indices(columns, problem.n_features)

    tester = problem.on_folds(Folds([fold.rows]), 1)

    @cache
    def error(columns: frozenset[int]) -> float:
        return float(tester.fold_errors([mask_of(columns)])[0, 0])

    def error_or_nan(columns: Sequence[int]) -> float:
        with suppress(Exception), recorded():  # A baseline's warnings are not the user's concern.
            return error(frozenset(columns))
        return np.nan

    if not np.isfinite(own_error := error(frozenset(pick.columns))):
        raise ValueError(
            f"The scorer is undefined on an outer fold of {len(test)} test row(s): use a cv with "
            "larger test folds, or another scoring."
        )
    return {
        "pick": pick.columns,
        "model": default,
        "cut short": was_cut_short,
        "error": own_error,
        "search_error": pick.search_error,
        CHANCE: Chance(problem).constant_errors(fold.rows, mask_of(pick.columns)),
        **{name: error_or_nan(columns) for name, columns in rivals.items()},
        "costs": {SELECTOR: pick.cost} | {n: space.size(mask_of(c)) for n, c in rivals.items()},
        "sizes": sizes,
        "errors": [error_or_nan(subset.columns) for subset in subsets],
        "search_errors": [subset.search_error for subset in subsets],
        "k_best_errors": [error_or_nan(k_best.within(size)) for size in sizes],
    }


def _count_columns(parts: list[dict[str, Any]]) -> bool:
    """Say whether stored folds are of an earlier version, whose sizes always count columns."""
    return any("costs" not in part for part in parts)


def _has_own_sizes(problem: FeatureSelectionProblem) -> bool:
    """Say whether sizes are costs, or count named groups."""
    space, features = problem.space, problem.features
    return space.size_name == "cost" or bool(features.groups)


def _assessment(
    problem: FeatureSelectionProblem, folds: Folds, parts: list[dict[str, Any]]
) -> Assessment:
    def by_fold(key: str) -> np.ndarray:
        return np.array([part[key] for part in parts])

    data, space, features, scorer = problem.data, problem.space, problem.features, problem.scorer
    measure, notes = space.size_name, data.notes + folds.notes
    if _count_columns(parts) and _has_own_sizes(problem):
        measure = "features"
        notes += ("An earlier deap-fs computed these errors, and its sizes count columns.",)
    if models := Counter(part["model"] for part in parts if part.get("model")):
        counts = ", ".join(f"{DESCRIPTIONS[name]} in {n}" for name, n in models.most_common())
        notes += (f"Each fold chose its own model: {counts}.",)
    if n_cut := sum(part.get("cut short", False) for part in parts):
        notes += (f"max_time ended the selection early in {n_cut} of {len(parts)} folds.",)
    # Folds may differ in their smallest and largest subsets.
    smallest, largest = (max(part["sizes"][end] for part in parts) for end in (0, -1))
    sizes = np.array(tested_sizes(smallest, largest, measure))
    priced = parts[0]["costs"] if measure == "cost" else ()

    def by_size(key: str) -> np.ndarray:
        places = (np.searchsorted(part["sizes"], sizes, "right") - 1 for part in parts)
        return np.array([np.array(part[key])[at] for part, at in zip(parts, places)])

    chance, picks = Chance(problem), [part["pick"] for part in parts]
    tuned = list(map(chance.tuned_guess_errors, folds))
    baselines = {CHANCE: best_predictor(np.hstack([by_fold(CHANCE), tuned]))}
    if data.is_in_time_order:
        baselines[ROW_ORDER] = best_predictor(list(map(chance.row_order_errors, folds)))
    n_train, n_test = np.mean([[len(train), len(test)] for train, test in folds], axis=0)
    report = Assessment(
        fold_errors=by_fold("error"),
        fold_search_errors=by_fold("search_error"),
        baselines=baselines | {name: by_fold(name) for name in (ALL_FEATURES, K_BEST)},
        masks=features.masks(picks),
        supports=np.array([np.isin(np.arange(data.n_columns), pick) for pick in picks]),
        sizes=sizes,
        errors_by_size=by_size("errors"),
        search_errors_by_size=by_size("search_errors"),
        k_best_errors_by_size=by_size("k_best_errors"),
        feature_names=features.names,
        metric=scorer.error_name,
        n_train=float(n_train),
        n_test=float(n_test),
        n_guesses=chance.count_guesses(folds),
        notes=notes,
        costs={name: np.array([part["costs"][name] for part in parts]) for name in priced},
    )
    report.doubts = tuple(_doubts(report, data, folds))
    return report


def _doubts(report: Assessment, data: Dataset, folds: Folds) -> Iterator[str]:
    """Yield each cause, other than real signal, that could give the pick a low error."""
    # Recalling copies removes their share of the error, or twice that if pairs of rows are scored.
    recalling = report.baselines[CHANCE] * max(0.0, 1 - 2 * folds.copied_share)
    if folds.copied_share and not is_clear_gain(
        report.fold_errors, recalling, report.n_test / report.n_train
    ):
        yield "the folds of cv train on copies of their test rows"
    if folds.mix_time and not report.beats(ROW_ORDER):
        yield "the rows seem to be in time order, and the folds of cv mix them"
    by_order = report.baselines.get(ROW_ORDER, ())
    if not data.is_single_output and not np.isfinite(by_order).all():
        yield "the rows seem to be in time order, and the scorer can't judge the order alone"
    picked, structure, table = report.supports.sum(axis=0), data.structure, data.table
    if suspects := [column for column in structure.telling_counters if picked[column]]:
        yield f"the pick has {table.describe(suspects)}, which may only number the rows"
    judged = table, data.target, data.classification
    suspects = [c for c in np.flatnonzero(picked).tolist() if names_groups(*judged, c, folds)]
    if suspects and not folds.copied_share:
        yield (
            f"rows with the same value in {table.describe(suspects)} share their target and "
            "were both trained and tested on, so pass groups if they are of one subject"
        )
