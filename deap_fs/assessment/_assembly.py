"""From the results of the outer folds to an `Assessment`."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from deap_fs.assessment._baselines import tested_sizes
from deap_fs.assessment._chance import Chance, best_predictor
from deap_fs.assessment._checkpoint import StoredFolds
from deap_fs.assessment._comparison import CHANCE, ROW_ORDER, SELECTOR, paired_test
from deap_fs.assessment._fold import Selector
from deap_fs.assessment._interval import error_interval, highest_error
from deap_fs.assessment._jackknife import Jackknife
from deap_fs.assessment._leaks import doubts, perfect_columns, picked_counters, subject_notes
from deap_fs.assessment._model import OuterModels
from deap_fs.assessment._notes import model_name, order_note, rival_notes, selector_notes
from deap_fs.assessment._origin import Origin
from deap_fs.assessment._predictions import end_to_end, joined, method_read, positive_class
from deap_fs.assessment._report import Assessment
from deap_fs.assessment._results import FoldResult, RivalResult
from deap_fs.assessment._selectors import AnySelector
from deap_fs.assessment._statistics import merged, near_equivalents, nogueira_stability
from deap_fs.data import Dataset, Folds, changes_with_target, has_wandering_column
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import Scorer
from deap_fs.selector import model_and_scoring

# The most features, of those picked most often, among which near-equivalents are looked for.
_MOST_CORRELATED = 2000


def assembled(
    models: OuterModels,
    selectors: Mapping[str | None, Any],
    done: StoredFolds,
    results: list[FoldResult],
    rivals: Mapping[str, list[RivalResult]],
    origin: Origin,
) -> Assessment:
    """Return the assessment of the main folds, with that of any shuffled ones, which follow."""

    def of_folds(folds: Folds, places: slice) -> Assessment:
        theirs = {name: each[places] for name, each in rivals.items()}
        return _of_folds(models, selectors, done, folds, results[places], theirs, origin)

    report = of_folds(done.folds, slice(n_main := len(done.folds)))
    if len(results) > n_main:
        other = of_folds(done.shuffled, slice(n_main, None))
        report.shuffled, report.doubts = other, tuple(dict.fromkeys(report.doubts + other.doubts))
    if done.shuffled:
        report.notes = (order_note(report), *report.notes)
    return report


def _of_folds(
    models: OuterModels,
    selectors: Mapping[str | None, Any],
    done: StoredFolds,
    drawn: Folds,
    results: list[FoldResult],
    rivals: Mapping[str, list[RivalResult]],
    origin: Origin,
) -> Assessment:
    """Return the assessment of those of the ``drawn`` folds that have a result."""
    problem, own, folds = models.usual.problem, selectors[None], copy.copy(drawn)
    data, features, scorer = problem.data, problem.features, problem.scorer
    del folds[len(results) :]
    notes = [*data.notes, *folds.notes, *selector_notes(models, own, results, len(drawn))]
    rival_counters = {}
    for name, theirs in rivals.items():
        columns = {column for each in theirs for column in each.pick}
        if counters := picked_counters(data, columns, isinstance(selectors[name], AnySelector)):
            rival_counters[name] = data.table.describe(counters)
        notes += rival_notes(name, selectors[name], theirs, rival_counters.get(name))

    chance, picks = Chance(problem), [each.pick for each in results]
    tuned = list(map(chance.tuned_guess_errors, folds))
    baselines = {CHANCE: best_predictor(np.hstack([[each.chance for each in results], tuned]))}
    picked, may_drift = np.array(sorted(set().union(*picks)), dtype=np.intp), False
    if drawn is done.folds and (sequence := data.sequence) is not None:
        places = sequence.argsort()
        baselines[ROW_ORDER] = best_predictor([chance.row_order_errors(f, places) for f in folds])
        may_drift = _may_share_a_drift(data, picked, sequence)
    first = results[0]
    baselines |= {k: np.array([each.baselines[k] for each in results]) for k in first.baselines}
    counts = {k: np.array([each.counts[k] for each in results]) for k in first.baselines}
    costs = {k: np.array([each.costs[k] for each in results]) for k in (SELECTOR, *counts)}
    responses = {k: end_to_end([each.outputs[k] for each in results]) for k in counts}
    for name, theirs in rivals.items():
        # In each fold, a rival is judged by the model that the selector chose there.
        pairs = [(each, ours.model) for each, ours in zip(theirs, results)]
        baselines[name] = np.array([each.errors.get(model, math.nan) for each, model in pairs])
        responses[name] = end_to_end([each.outputs.get(model, {}) for each, model in pairs])
        masks = features.masks([each.pick for each in theirs])
        counts[name], costs[name] = masks.sum(axis=1), masks @ problem.space.feature_costs()

    fold_errors, masks = np.array([each.error for each in results]), features.masks(picks)
    by_method = [each.responses for each in results]
    outputs = joined(data, [test for _, test in folds], by_method, problem.score_weights)
    jackknife = Jackknife(problem.validation.on_folds(folds))
    responses[SELECTOR], errors_of = outputs.responses, baselines | {SELECTOR: fold_errors}
    responses = {
        name: each
        for name, each in responses.items()
        if jackknife.reproduces(each, errors_of[name][-1])
    }
    if SELECTOR in responses and (constants := list(chance.constant_outputs(outputs.rows))):
        responses[CHANCE] = min(constants, key=jackknife.pooled)
        baselines[CHANCE] = chance.or_shuffled(baselines[CHANCE], jackknife, outputs.responses)
    of_chance = float(baselines[CHANCE].mean())
    highest = highest_error(jackknife.validation, fold_errors, of_chance)
    test = paired_test(jackknife, responses, of_chance, highest)
    required = np.minimum.reduce(features.masks([each.required for each in results]))
    equivalents = _equivalents(problem, masks & ~required)
    # Swapping near-equivalent features may change a model little or much, so both indices count.
    stability = (nogueira_stability(masks) + nogueira_stability(merged(masks, equivalents))) / 2
    report = Assessment(
        fold_errors=fold_errors,
        error_interval=error_interval(
            jackknife, responses.get(SELECTOR), fold_errors, test, stability
        ),
        **_by_size(results, done.size_name, _has_same_scorer(own, models)),
        baselines=baselines,
        baseline_sizes=counts,
        rivals=tuple(rivals),
        rival_counters=rival_counters,
        costs=costs if done.size_name == "cost" else {},
        masks=masks,
        required=required,
        supports=np.array([np.isin(np.arange(data.n_columns), pick) for pick in picks]),
        equivalents=equivalents,
        out_of_fold=outputs,
        response_method=method_read(scorer, problem.estimator, data, outputs.responses),
        positive_class=positive_class(scorer, data),
        feature_names=features.names,
        column_names=data.table.names,
        y=data.y,
        task=data.task,
        classes=data.classes if data.is_single_output else data.classes[:0],
        n_groups=None if data.groups is None else len(np.unique(data.groups)),
        units=data.units,
        is_weighted=data.sample_weight is not None,
        selector_name=own.name if isinstance(own, AnySelector) else type(own).__name__,
        model_name=model_name(models, results),
        metric=scorer.error_name,
        is_loss=scorer.is_loss,
        seed=models.seed,
        origin=origin,
        folds=list(folds),
        paired_test=test,
        notes=tuple(notes),
        perfect_columns=tuple(
            data.table.names[column] for column in perfect_columns(data, picked.tolist())
        ),
        may_share_a_drift=may_drift,
    )
    report.doubts = tuple(doubts(report, data, folds, isinstance(own, AnySelector)))
    report.notes += tuple(subject_notes(report, data, folds))
    return report


def _may_share_a_drift(data: Dataset, picked: np.ndarray, sequence: np.ndarray) -> bool:
    """Say whether the picked columns are time series of which none changes with the target."""
    # Consecutive copies of a row would count as steps in which nothing changes.
    rows, table = sequence[data.units[sequence] == sequence], data.table
    are_series = data.dates or has_wandering_column(table, picked, rows)
    return bool(are_series) and not changes_with_target(
        table, picked, rows, data.target, data.classification
    )


def _by_size(results: list[FoldResult], size_name: str, has_search_errors: bool) -> dict[str, Any]:
    sizes = np.empty(0, dtype=int)
    if results[0].sizes:  # Folds may differ in their smallest and largest subsets.
        smallest, largest = (max(each.sizes[end] for each in results) for end in (0, -1))
        sizes = np.array(tested_sizes(smallest, largest, size_name))
    tables = [
        np.array([each.errors, each.search_errors, each.k_best_errors])[
            :, np.searchsorted(each.sizes, sizes, "right") - 1
        ]
        for each in results
    ]
    errors, search_errors, k_best_errors = np.stack(tables, axis=1)
    unknown = 0.0 if has_search_errors else math.nan
    return {
        "fold_search_errors": np.array([each.search_error for each in results]) + unknown,
        "sizes": sizes,
        "errors_by_size": errors,
        "search_errors_by_size": search_errors + unknown,
        "k_best_errors_by_size": k_best_errors,
    }


def _has_same_scorer(own: Selector, models: OuterModels) -> bool:
    """Say whether the selector gives search errors in the metric of the assessment."""
    if isinstance(own, AnySelector) or models.are_those_of(own):
        return models.are_those_of(own)
    estimator, scoring = model_and_scoring(own, models.data, models.seed)
    ours, theirs = models.usual.problem.scorer, Scorer(scoring, estimator, models.data)
    if ours.metric is None:
        return ours.scoring == theirs.scoring and ours.name == theirs.name
    return (ours.metric, ours.sign, repr(ours.arguments)) == (
        theirs.metric,
        theirs.sign,
        repr(theirs.arguments),
    )


def _equivalents(
    problem: FeatureSelectionProblem, masks: np.ndarray
) -> tuple[tuple[int, ...], ...]:
    """Return the sets of picked features that are near-equivalent. A named group stands alone."""
    features, counts = problem.features, masks.sum(axis=0)
    often = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CORRELATED)]
    grouped = [column for each in features.groups.values() if len(each) > 1 for column in each]
    columns = np.setdiff1d(features.columns_of(often.tolist()), grouped).astype(np.intp)
    return tuple(tuple(features.of(each)) for each in near_equivalents(problem.data.table, columns))
