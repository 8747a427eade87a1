"""The work of one selector in one outer fold. Its result is plain data, which can be stored."""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from deap_fs._individuals import Mask
from deap_fs._runtime.relay import recorded
from deap_fs.assessment._chance import Chance
from deap_fs.assessment._comparison import (
    ALL_FEATURES,
    CHANCE,
    K_BEST,
    LASSO,
    REQUIRED_ONLY,
    SELECTOR,
)
from deap_fs.assessment._model import OuterModel, OuterModels
from deap_fs.assessment._selectors import AnySelector, FixedColumns, Selection
from deap_fs.assessment._sizes import Ranking, by_f_statistic, by_lasso, tested_sizes
from deap_fs.assessment._testing import Outcome, Tester
from deap_fs.data import Dataset, Fold, take_rows
from deap_fs.scoring import Responses
from deap_fs.selector import ParetoFeatureSelector, fit_on

# The selector gets this share of its fold's time, as the baselines need some too.
_SELECTOR_SHARE = 0.75

Part = dict[str, Any]
Selector = ParetoFeatureSelector | AnySelector
Shared = tuple[OuterModels, dict[str | None, Any]]
"""The models, and by name each rival, which may be `FixedColumns`. None names the selector."""


@dataclass
class Job:
    """One outer fold, for the selector or for one rival."""

    rival: str | None
    number: int
    rows: Fold
    seed: int
    deadline: float
    """On the clock of ``time.time``, which workers share."""
    inner_cv: Any = None
    checkpoint: Path | None = None
    n_rounds: int = 1
    """How many jobs, this one included, must run one after another before the deadline."""

    def max_time(self, own: float | None = None) -> float | None:
        """Return the selector's time."""
        share = max(_SELECTOR_SHARE * (self.deadline - time.time()) / self.n_rounds, 1e-3)
        return own if share == math.inf else min(share, own or math.inf)


def run_job(shared: Shared, job: Job, n_jobs: int | None) -> Part | None:
    """Fit a selector on a fold's training rows, and test its pick. None means that time ran out."""
    models, selector = shared[0], shared[1][job.rival]
    # A selector of another kind can't be stopped, but it need not start. Two folds make a report.
    can_skip = job.rival is not None or (isinstance(selector, AnySelector) and job.number > 1)
    if can_skip and time.time() > job.deadline:
        return None
    if job.rival is None:
        return _own_part(models, selector, job, n_jobs)
    try:
        return _rival_part(models, selector, job, n_jobs)
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0]
        if job.number == 0:
            raise ValueError(
                f"rivals[{job.rival!r}] fails on the first fold: mend or remove it. "
                f"It raised {cause}"
            ) from error
        return {"failure": cause}


def completed(models: OuterModels, part: Part, job: Job) -> Part:
    """Add to a fold of an earlier version what it lacks. That takes no new selection."""
    if "outputs" in part:
        return part
    model = models.named(part.get("model"), job.seed)
    tester, trained = Tester(model.problem.validation, job.rows), models.data.part(job.rows[0])
    selection = Selection(part["pick"], None, [], models.required)
    k_best = _k_best(model, trained, selection)
    added = _baselines(model, tester, k_best, trained, selection)
    if "responses" not in part:
        added["responses"] = tester.outcome(selection.columns)[1]
    if "costs" not in part:  # Its sizes count columns.
        del added["costs"]
    if not models.required:
        return added | part | {key: added[key] for key in ("costs", "counts") if key in added}
    # The stored baselines lacked the required features.
    within = k_best.within if "costs" in part else k_best.first
    return part | added | {"k_best_errors": [tester.error(within(each)) for each in part["sizes"]]}


def without_outputs(part: Part) -> Part:
    """Return a stored fold whose rows are unknown, so that only its errors can be used."""
    return {"required": []} | part | {"responses": {}, "outputs": {name: {} for name in part}}


def _own_part(models: OuterModels, selector: Selector, job: Job, n_jobs: int | None) -> Part:
    trained, part = models.data.part(job.rows[0]), dict[str, Any]()
    if isinstance(selector, AnySelector):
        selection = selector.select(trained, _test_table(models, job), job.seed, job.max_time())
    else:
        fitted, default, part["cut short"] = _fitted(selector, trained, job, n_jobs)
        selection = Selection(fitted.picked_.columns, None, [], models.required)
        part["model"] = default if models.are_chosen_by_folds else None
    model, pick = models.named(part.get("model"), job.seed), selection.columns
    tester = Tester(model.problem.validation, job.rows)
    error, responses = _outcome(tester, model.estimator, selection)
    chance = Chance(model.problem).constant_errors(job.rows, _mask(model, pick or [0]))
    if not pick and math.isnan(error):
        error = chance[-1]
    if not np.isfinite(error):
        raise ValueError(
            f"The scorer is undefined on an outer fold of {len(job.rows[1])} test row(s): use a cv "
            "with larger test folds, or another scoring."
        )
    k_best = _k_best(model, trained, selection)
    part |= {"pick": pick, "error": error, "responses": responses, CHANCE: chance}
    part |= _baselines(model, tester, k_best, trained, selection)
    if not isinstance(selector, AnySelector):
        table = fitted.subsets_
        sizes = tested_sizes(table[0].cost, table[-1].cost, model.problem.space.size_name)
        subsets = [table.within(size) for size in sizes]
        by_size: dict[str, list[Any]] = {
            "errors": [each.columns for each in subsets],
            "k_best_errors": [*map(k_best.within, sizes)],
        }
        if fitted.fast_path:
            tester.compute_quickly([*chain(*by_size.values())])
        part |= {key: list(map(tester.error, each)) for key, each in by_size.items()}
        part |= {"sizes": sizes, "search_errors": [subset.search_error for subset in subsets]}
        part["search_error"] = fitted.picked_.search_error
    return part | {"remarks": selection.remarks}


def _rival_part(
    models: OuterModels, selector: Selector | FixedColumns, job: Job, n_jobs: int | None
) -> Part:
    trained, own_model, was_cut_short = models.data.part(job.rows[0]), None, False
    if isinstance(selector, FixedColumns):
        selection = Selection(selector.columns, None, [])
    elif isinstance(selector, AnySelector):
        selection = selector.select(trained, _test_table(models, job), job.seed, job.max_time())
        own_model = None if selector.final_model is None else models.seeded(selector.final_model)
    else:
        fitted, _, was_cut_short = _fitted(selector, trained, job, n_jobs)
        selection = Selection(fitted.picked_.columns, None, [])
    # The selector may be choosing this fold's model in another worker, so all are tested.
    errors: dict[str | None, float] = {}
    outputs: dict[str | None, Responses] = {}
    for name in models.choices(trained):
        model = models.named(name, job.seed) if own_model is None else models.of_rival(own_model)
        tester = Tester(model.problem.validation, job.rows)
        errors[name], responses = _outcome(tester, model.estimator, selection)
        outputs[name] = tester.scored(responses)
    return {
        "pick": selection.columns,
        "errors": errors,
        "outputs": outputs,
        "remarks": selection.remarks,
        "cut short": was_cut_short,
    }


def _fitted(
    template: ParetoFeatureSelector, trained: Dataset, job: Job, n_jobs: int | None
) -> tuple[ParetoFeatureSelector, str | None, bool]:
    selector = clone(template).set_params(
        cv=job.inner_cv, random_state=job.seed, n_jobs=n_jobs, checkpoint=job.checkpoint
    )
    selector.max_time = job.max_time(selector.max_time)
    return selector, *fit_on(selector, trained)


def _test_table(models: OuterModels, job: Job) -> Any:
    return take_rows(models.data.X, job.rows[1])


def _outcome(tester: Tester, estimator: Any, selection: Selection) -> Outcome:
    """Test the model on a Pipeline's output or, if it needs a table like X, on the columns."""
    if selection.tables is not None:
        with suppress(Exception):
            return tester.outcome_on(estimator, *selection.tables)
    return tester.outcome(selection.columns)


def _k_best(model: OuterModel, trained: Dataset, selection: Selection) -> Ranking:
    return Ranking(model.problem, by_f_statistic(trained), selection.columns, selection.required)


def _baselines(
    model: OuterModel, tester: Tester, k_best: Ranking, trained: Dataset, selection: Selection
) -> Part:
    """Return the errors and outputs of the baselines that are subsets, and all subsets' sizes."""
    problem, pick, required = model.problem, selection.columns, selection.required
    size = problem.features.count(pick)
    subsets: dict[str, Sequence[int]] = {REQUIRED_ONLY: required} if required else {}
    subsets |= {ALL_FEATURES: k_best.first(None), K_BEST: k_best.first(size)}
    outcomes = {name: tester.baseline(each) for name, each in subsets.items()}
    if not trained.has_records:
        subsets[LASSO], outcomes[LASSO] = [], (math.nan, {})
        with suppress(Exception), recorded():
            by_penalty = by_lasso(trained, k_best.columns, len(pick), required)
            subsets[LASSO] = Ranking(problem, by_penalty, pick, required).first(size)
            outcomes[LASSO] = tester.baseline(subsets[LASSO])
    subsets[SELECTOR] = pick
    return {
        **{name: error for name, (error, _) in outcomes.items()},
        "outputs": {name: responses for name, (_, responses) in outcomes.items()},
        "required": required,
        "costs": {name: problem.space.size(_mask(model, each)) for name, each in subsets.items()},
        "counts": {name: problem.features.count(each) for name, each in subsets.items()},
    }


def _mask(model: OuterModel, columns: Iterable[int]) -> Mask:
    return Mask.from_indices(columns, model.problem.n_features)
