"""The notes of a report on how its folds went."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from deap_fs.assessment._figures import Figures
from deap_fs.assessment._model import OuterModels
from deap_fs.assessment._results import FoldResult, RivalResult, SelectionResult
from deap_fs.assessment._selectors import PREPARED, UNWEIGHTED, AnySelector
from deap_fs.assessment._wording import metric_label
from deap_fs.preparation import final_model
from deap_fs.selector import DESCRIPTIONS


def model_name(models: OuterModels, results: Sequence[FoldResult]) -> str:
    """Return the name of the user's model, or those of the default models that the folds chose."""
    return (
        " or ".join(_chosen_models(results)) or type(final_model(models.usual.estimator)).__name__
    )


def selector_notes(
    models: OuterModels, selector: Any, results: Sequence[FoldResult], n_drawn: int
) -> Iterator[str]:
    """Yield the notes on the model and on the selector's own folds."""
    if chosen := _chosen_models(results):
        counts = ", ".join(f"{name} in {count}" for name, count in chosen.items())
        yield f"Each fold chose its own model: {counts}."
    elif isinstance(selector, AnySelector):
        yield f"The model was {model_name(models, results)}; estimator= sets it."
    if models.usual.is_prepared:
        yield "The model can't take text or missing values, so it was put behind tabular()."
    if len(results) < n_drawn:
        yield f"max_time left time for only {len(results)} of {n_drawn} folds."
    yield from _selection_notes("the selection", results, len(results))


def rival_notes(
    name: str, rival: Any, results: Sequence[RivalResult], counters: str | None
) -> Iterator[str]:
    """Yield the notes on a rival. ``counters`` describes any row numbers that it picked."""
    n_folds, finished = len(results), [each for each in results if each.errors]
    failures = [each.failure for each in results if each.failure]
    if n_skipped := n_folds - len(finished) - len(failures):
        yield f"max_time left no time for {name} in {n_skipped} of {n_folds} folds."
    if failures:
        yield f"{name} failed in {len(failures)} of {n_folds} folds, first with {failures[0]}"
    if counters:
        yield f"{name} picked {counters}, which may only number the rows."
    if isinstance(rival, AnySelector) and rival.final_model is not None:
        yield (
            f"{name} was scored with its own model, {type(rival.final_model).__name__}, so a gain "
            "may come from the model. To compare the picks alone, drop its Pipeline's last step."
        )
    yield from _selection_notes(name, finished, n_folds)


def order_note(report: Figures) -> str:
    """Return the note for rows whose order is ambiguous."""
    opening = "Neighbouring rows resemble each other, as those of a series or a panel do."
    if report.shuffled is None:
        return f"{opening} Each fold tests a block of rows; max_time left none for shuffled rows."
    blocks, shuffled = (report.in_metric(each.error) for each in (report, report.shuffled))
    return (
        f"{opening} {metric_label(report.metric)} is {blocks:z.3g} for blocks of consecutive rows, "
        f"which the other figures describe, and {shuffled:z.3g} for shuffled rows."
    )


def _chosen_models(results: Sequence[FoldResult]) -> dict[str, int]:
    return dict(Counter(DESCRIPTIONS[each.model] for each in results if each.model).most_common())


def _selection_notes(name: str, finished: Sequence[SelectionResult], n_folds: int) -> Iterator[str]:
    remarks = {remark for each in finished for remark in each.remarks}
    if n_cut := sum(each.was_cut_short for each in finished):
        yield f"max_time ended {name} early in {n_cut} of {n_folds} folds."
    if PREPARED in remarks:
        yield (
            f"X was encoded for {name} in each fold, as tabular() does. A column counts as picked "
            "if any of its dummies is."
        )
    if UNWEIGHTED in remarks:
        yield f"The weights reach the model and the score, but not {name}, which takes none."
    if n_empty := sum(not each.pick for each in finished):
        yield f"In {n_empty} of {n_folds} folds {name} kept no column, so the model guessed."
