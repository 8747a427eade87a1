"""Converting the outer folds that deap-fs 0.1.0 or 0.2.0 stored. It takes no new selection."""

from itertools import cycle, islice

from deap_fs.assessment._baselines import Baselines
from deap_fs.assessment._comparison import ALL_FEATURES, K_BEST, LASSO, SELECTOR
from deap_fs.assessment._model import OuterModels
from deap_fs.assessment._results import FoldResult, Stored
from deap_fs.assessment._testing import Tester
from deap_fs.data import Fold, Folds, note_copies_across
from deap_fs.selector import PRESENT_FOLDS, FitCheckpoint

_EARLIER_FOLDS = "An earlier deap-fs drew these folds by other rules: a new checkpoint redoes them."
_LOST_ROWS = " Their rows can't be recovered, so there are no predictions, and `folds` has others."
_SIZES_COUNT_COLUMNS = "An earlier deap-fs computed these errors, and its sizes count columns."


def has_other_sizes(parts: list[Stored], models: OuterModels) -> bool:
    """Say whether stored sizes count columns, where they now are costs or count named groups."""
    problem = models.usual.problem
    is_other = problem.space.size_name == "cost" or bool(problem.features.groups)
    return is_other and any("costs" not in part for part in parts)


def lacks_shuffled_folds(stored: FitCheckpoint) -> bool:
    """Say whether a run finished before an ambiguous order of the rows got two sets of folds."""
    return PRESENT_FOLDS not in stored.state


def folds_to_report(stored: FitCheckpoint, models: OuterModels) -> Folds:
    """Return the folds of the stored results, with notes on how those results differ from ours."""
    parts, folds = stored.state["parts"], stored.folds
    if folds is not models.usual.problem.folds:
        folds = folds or Folds(islice(cycle(models.folds), len(parts)))
        folds.notes = (_EARLIER_FOLDS + _LOST_ROWS * (not stored.folds),)
        note_copies_across(folds, models.data)
    if has_other_sizes(parts, models):
        folds.notes = (*folds.notes, _SIZES_COUNT_COLUMNS)
    return folds


def check_rivals_can_run(stored: FitCheckpoint) -> None:
    """Refuse to run a rival beside stored results whose folds are lost."""
    if not stored.folds:
        raise ValueError(
            f"The checkpoint {stored.journal.path} has folds that an earlier deap-fs drew, so no "
            "rival can be added or changed: use another path to assess anew."
        )


def upgraded(part: Stored, models: OuterModels, fold: Fold | None, seed: int) -> FoldResult:
    """Return a stored fold with whatever it lacks. Without its rows, only its errors are used."""
    if fold is None:
        size, names = len(part["pick"]), (SELECTOR, ALL_FEATURES, K_BEST, LASSO)
        counts = dict.fromkeys(names, size) | {ALL_FEATURES: models.data.n_columns}
        outputs: Stored = {"responses": {}, "outputs": {name: {} for name in names}}
        part = {"required": (), "counts": counts, "costs": counts} | part | outputs
    elif "outputs" not in part:
        model = models.named(part.get("model"), seed)
        tester, trained = Tester(model.problem.validation, fold), models.data.part(fold[0])
        baselines = Baselines(model, tester, trained, part["pick"], models.required)
        added = baselines.tested()
        errors = added.pop("baselines")
        if models.required:  # The stored baselines lacked the required features.
            of_size = baselines.k_best.within if "costs" in part else baselines.k_best.first
            sizes = part.get("sizes", ())
            errors["k_best_errors"] = tester.errors([*map(of_size, sizes)])
        if "responses" not in part:
            added["responses"] = tester.outcome(part["pick"])[1]
        part = part | errors | added if models.required else errors | part | added
    return FoldResult.from_stored(part)
