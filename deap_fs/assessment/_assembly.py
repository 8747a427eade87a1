"""From the results of the outer folds to an `Assessment`."""

import copy
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from deap_fs.assessment._chance import Chance, best_predictor
from deap_fs.assessment._comparison import (
    ALL_FEATURES,
    CHANCE,
    K_BEST,
    LASSO,
    REQUIRED_ONLY,
    ROW_ORDER,
    SELECTOR,
    paired_test,
)
from deap_fs.assessment._fold import Part, Selector
from deap_fs.assessment._interval import error_interval, highest_error
from deap_fs.assessment._jackknife import Jackknife
from deap_fs.assessment._leaks import doubts, perfect_columns, picked_counters
from deap_fs.assessment._model import OuterModels
from deap_fs.assessment._origin import Origin
from deap_fs.assessment._predictions import end_to_end, joined, method_read, positive_class
from deap_fs.assessment._report import Assessment
from deap_fs.assessment._selectors import PREPARED, UNWEIGHTED, AnySelector
from deap_fs.assessment._sizes import tested_sizes
from deap_fs.assessment._statistics import merged, near_equivalents, nogueira_stability
from deap_fs.data import Folds, changes_with_target
from deap_fs.preparation import final_model
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import Scorer
from deap_fs.selector import DESCRIPTIONS, model_and_scoring

# Near-equivalents are looked for among at most so many features, those picked most often.
_MOST_CORRELATED = 2000


def assembled(
    models: OuterModels,
    selectors: Mapping[str | None, Any],
    folds: tuple[Folds, Folds],
    parts: list[Part],
    rivals: Mapping[Any, dict[int, Part]],
    origin: Origin,
) -> Assessment:
    """Return the assessment of the main folds, with that of any shuffled ones, which follow."""
    (main, shuffled), n_main = folds, len(folds[0])
    report = _of_folds(models, selectors, main, parts[:n_main], rivals, origin)
    if len(parts) > n_main:
        later = {name: {n - n_main: p for n, p in each.items()} for name, each in rivals.items()}
        other = _of_folds(models, selectors, shuffled, parts[n_main:], later, origin, False)
        report.shuffled, report.doubts = other, tuple(dict.fromkeys(report.doubts + other.doubts))
    if shuffled:
        report.notes = (_order_note(report), *report.notes)
    return report


def _of_folds(
    models: OuterModels,
    selectors: Mapping[str | None, Any],
    folds: Folds,
    parts: list[Part],
    rivals: Mapping[Any, dict[int, Part]],
    origin: Origin,
    judges_order: bool = True,
) -> Assessment:
    """Return the assessment of the first folds, as many as have a part.

    Without ``judges_order``, the order of the rows is taken to mean nothing.
    """
    problem, own, n_drawn = models.usual.problem, selectors[None], len(folds)
    data, features, scorer = problem.data, problem.features, problem.scorer
    folds = copy.copy(folds)
    del folds[len(parts) :]
    by_rival = {name: [each.get(n, {}) for n in range(len(parts))] for name, each in rivals.items()}
    notes = [*data.notes, *folds.notes, *_notes(models, own, parts, n_drawn)]
    rival_counters = {}
    for name, each in by_rival.items():
        theirs = {column for part in each for column in part.get("pick", ())}
        if counters := picked_counters(data, theirs, isinstance(selectors[name], AnySelector)):
            rival_counters[name] = data.table.describe(counters)
        notes += _rival_notes(name, selectors[name], each, rival_counters.get(name))
    measure = problem.space.size_name
    if count_columns(parts) and has_own_sizes(problem):
        measure = "features"
        notes.append("An earlier deap-fs computed these errors, and its sizes count columns.")

    def by_fold(key: str, name: str | None = None) -> np.ndarray:
        return np.array([part[key] if name is None else part[key][name] for part in parts])

    chance, picks = Chance(problem), [part["pick"] for part in parts]
    tuned = list(map(chance.tuned_guess_errors, folds))
    baselines = {CHANCE: best_predictor(np.hstack([by_fold(CHANCE), tuned]))}
    picked, is_related = np.array(sorted(set().union(*picks)), dtype=np.intp), False
    if judges_order and (sequence := data.sequence) is not None:
        places = sequence.argsort()
        baselines[ROW_ORDER] = best_predictor([chance.row_order_errors(f, places) for f in folds])
        # Copies that follow one another do not change at all.
        sequence = sequence[data.units[sequence] == sequence]
        is_related = changes_with_target(
            data.table, picked, sequence, data.target, data.classification
        )
    subsets = [REQUIRED_ONLY, ALL_FEATURES, K_BEST, LASSO]
    subsets = [name for name in subsets if all(name in part for part in parts)]
    responses = {name: end_to_end([part["outputs"][name] for part in parts]) for name in subsets}
    baselines |= {name: by_fold(name) for name in subsets}
    counts = {name: by_fold("counts", name) for name in subsets}
    costs = {name: by_fold("costs", name) for name in [SELECTOR, *subsets] * (measure == "cost")}
    for name, each in by_rival.items():
        judged_by = [part.get("model") for part in parts]
        errors = [part.get("errors", {}).get(n, math.nan) for part, n in zip(each, judged_by)]
        responses[name] = end_to_end(
            [part.get("outputs", {}).get(n, {}) for part, n in zip(each, judged_by)]
        )
        masks = features.masks([part.get("pick", ()) for part in each])
        baselines[name], counts[name] = np.array(errors), masks.sum(axis=1)
        if costs:
            costs[name] = masks @ np.asarray(problem.space.feature_costs())

    fold_errors, masks = by_fold("error"), features.masks(picks)
    by_method = [part["responses"] for part in parts]
    outputs = joined(data, [test for _, test in folds], by_method, problem.score_weights)
    jackknife = Jackknife(problem.validation.on_folds(folds))
    responses[SELECTOR], errors_of = outputs.responses, baselines | {SELECTOR: fold_errors}
    responses = {
        name: each
        for name, each in responses.items()
        if jackknife.can_judge(each, errors_of[name][-1])
    }
    if SELECTOR in responses and (constants := list(chance.constant_outputs(outputs.rows))):
        responses[CHANCE] = min(constants, key=jackknife.pooled)
        baselines[CHANCE] = chance.or_shuffled(baselines[CHANCE], jackknife, outputs.responses)
    of_chance = float(baselines[CHANCE].mean())
    highest = highest_error(jackknife.validation, fold_errors, of_chance)
    required = np.minimum.reduce(features.masks([part["required"] for part in parts]))
    n_train, n_test = np.mean([[len(train), len(test)] for train, test in folds], axis=0)
    equivalents = _equivalents(problem, masks & ~required)
    # Swapping near-equivalents may change a model little, or much, as it does with spectra.
    stability = (nogueira_stability(masks) + nogueira_stability(merged(masks, equivalents))) / 2
    report = Assessment(
        fold_errors=fold_errors,
        error_interval=error_interval(
            jackknife, responses.get(SELECTOR), fold_errors, highest, stability
        ),
        **_by_size(parts, measure, _has_same_scorer(own, models)),
        baselines=baselines,
        baseline_sizes=counts,
        rivals=tuple(rivals),
        rival_counters=rival_counters,
        costs=costs,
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
        is_weighted=data.sample_weight is not None,
        selector_name=own.name if isinstance(own, AnySelector) else type(own).__name__,
        model_name=_model_name(models, parts),
        metric=scorer.error_name,
        is_loss=scorer.is_loss,
        seed=models.seed,
        origin=origin,
        folds=list(folds),
        n_train=float(n_train),
        n_test=float(n_test),
        paired_test=paired_test(jackknife, responses, of_chance, highest),
        notes=tuple(notes),
        perfect_columns=tuple(
            data.table.names[column] for column in perfect_columns(data, picked.tolist())
        ),
        changes_with_target=is_related,
    )
    report.doubts = tuple(doubts(report, data, folds, isinstance(own, AnySelector)))
    return report


def count_columns(parts: list[Part]) -> bool:
    """Say whether stored folds are of an earlier version, whose sizes always count columns."""
    return any("costs" not in part for part in parts)


def has_own_sizes(problem: FeatureSelectionProblem) -> bool:
    """Say whether sizes are costs, or count named groups."""
    return problem.space.size_name == "cost" or bool(problem.features.groups)


def _by_size(parts: list[Part], measure: str, has_search_errors: bool) -> dict[str, Any]:
    sizes = np.empty(0, dtype=int)
    if "sizes" in parts[0]:  # Folds may differ in their smallest and largest subsets.
        smallest, largest = (max(part["sizes"][end] for part in parts) for end in (0, -1))
        sizes = np.array(tested_sizes(smallest, largest, measure))

    def by_size(key: str) -> np.ndarray:
        places = (np.searchsorted(part.get("sizes", ()), sizes, "right") - 1 for part in parts)
        return np.array([np.array(part.get(key, ()))[at] for part, at in zip(parts, places)])

    unknown = 0.0 if has_search_errors else math.nan
    return {
        "fold_search_errors": np.array([part.get("search_error", 0) for part in parts]) + unknown,
        "sizes": sizes,
        "errors_by_size": by_size("errors"),
        "search_errors_by_size": by_size("search_errors") + unknown,
        "k_best_errors_by_size": by_size("k_best_errors"),
    }


def _has_same_scorer(own: Selector, models: OuterModels) -> bool:
    """Say whether the selector gives search errors in the metric of the assessment."""
    if isinstance(own, AnySelector) or own is models.settings:
        return own is models.settings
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


def _model_name(models: OuterModels, parts: list[Part]) -> str:
    chosen = Counter(part["model"] for part in parts if part.get("model"))
    names = [DESCRIPTIONS[name] for name, _ in chosen.most_common()]
    return " or ".join(names) or type(final_model(models.usual.estimator)).__name__


def _notes(models: OuterModels, own: Selector, parts: list[Part], n_drawn: int) -> Iterator[str]:
    if chosen := Counter(part["model"] for part in parts if part.get("model")):
        counts = ", ".join(f"{DESCRIPTIONS[name]} in {n}" for name, n in chosen.most_common())
        yield f"Each fold chose its own model: {counts}."
    elif isinstance(own, AnySelector):
        yield f"The model was {_model_name(models, parts)}; estimator= sets it."
    if models.usual.is_prepared:
        yield "The model can't take text or missing values, so it was put behind tabular()."
    if len(parts) < n_drawn:
        yield f"max_time left time for only {len(parts)} of {n_drawn} folds."
    yield from _selector_notes("the selection", parts)


def _rival_notes(name: str, rival: Any, parts: list[Part], counters: str | None) -> Iterator[str]:
    if n_skipped := parts.count({}):
        yield f"max_time left no time for {name} in {n_skipped} of {len(parts)} folds."
    if failures := [part["failure"] for part in parts if "failure" in part]:
        yield f"{name} failed in {len(failures)} of {len(parts)} folds, first with {failures[0]}"
    if counters:
        yield f"{name} picked {counters}, which may only number the rows."
    if isinstance(rival, AnySelector) and rival.final_model is not None:
        yield (
            f"{name} was scored with its own model, {type(rival.final_model).__name__}, so a gain "
            "may come from the model. To compare the picks alone, drop its Pipeline's last step."
        )
    yield from _selector_notes(name, parts)


def _selector_notes(name: str, parts: list[Part]) -> Iterator[str]:
    remarks = {remark for part in parts for remark in part.get("remarks", ())}
    if n_cut := sum(part.get("cut short", False) for part in parts):
        yield f"max_time ended {name} early in {n_cut} of {len(parts)} folds."
    if PREPARED in remarks:
        yield (
            f"X was encoded for {name} in each fold, as tabular() does. A column counts as picked "
            "if any of its dummies is."
        )
    if UNWEIGHTED in remarks:
        yield f"The weights reach the model and the score, but not {name}, which takes none."
    if n_empty := sum("pick" in part and not part["pick"] for part in parts):
        yield f"In {n_empty} of {len(parts)} folds {name} kept no column, so the model guessed."


def _order_note(report: Assessment) -> str:
    opening = "Neighbouring rows resemble each other, as those of a series or a panel do."
    if report.shuffled is None:
        return f"{opening} Each fold tests a block of rows; max_time left none for shuffled rows."
    blocks, shuffled = (report.in_metric(each.error) for each in (report, report.shuffled))
    return (
        f"{opening} {report.metric_name} is {blocks:z.3g} for blocks of consecutive rows, which "
        f"the other figures describe, and {shuffled:z.3g} for shuffled rows."
    )
