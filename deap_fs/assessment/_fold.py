"""The work of one selector in one outer fold."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from deap_fs.assessment._baselines import Baselines, Ranking, tested_sizes
from deap_fs.assessment._chance import Chance
from deap_fs.assessment._model import OuterModel, OuterModels
from deap_fs.assessment._results import FoldResult, RivalResult, SelectionResult
from deap_fs.assessment._selectors import AnySelector, FixedColumns, Selection
from deap_fs.assessment._testing import Outcome, Tester
from deap_fs.data import Dataset, Fold, take_rows
from deap_fs.scoring import Responses
from deap_fs.selector import ParetoFeatureSelector, fit_on

# The selector gets this share of its fold's time, as the baselines need some too.
_SELECTOR_SHARE = 0.75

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


def run_job(shared: Shared, job: Job, n_jobs: int | None) -> SelectionResult | None:
    """Fit a selector on a fold's training rows, and test its pick. None means that time ran out."""
    models, selector = shared[0], shared[1][job.rival]
    # A selector of another kind can't be stopped, but it need not start. Two folds make a report.
    can_skip = job.rival is not None or (isinstance(selector, AnySelector) and job.number > 1)
    if can_skip and time.time() > job.deadline:
        return None
    if job.rival is None:
        return _own_result(models, selector, job, n_jobs)
    try:
        return _rival_result(models, selector, job, n_jobs)
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0]
        if job.number == 0:
            raise ValueError(
                f"rivals[{job.rival!r}] fails on the first fold: mend or remove it. "
                f"It raised {cause}"
            ) from error
        return RivalResult(failure=cause)


def _own_result(
    models: OuterModels, selector: Selector, job: Job, n_jobs: int | None
) -> FoldResult:
    trained, fitted, default, was_cut_short = models.data.part(job.rows[0]), None, None, False
    if isinstance(selector, AnySelector):
        selection = selector.select(trained, _test_table(models, job), job.seed, job.max_time())
    else:
        fitted, default, was_cut_short = _fitted(selector, trained, job, n_jobs)
        selection = Selection(fitted.picked_.columns, None, [], models.required)
    default = default if models.are_chosen_by_folds else None
    model, pick = models.named(default, job.seed), selection.columns
    tester = Tester(model.problem.validation, job.rows)
    error, responses = _outcome(tester, model.estimator, selection)
    chance = Chance(model.problem).constant_errors(job.rows, model.mask(pick or [0]))
    if not pick and math.isnan(error):
        error = chance[-1]
    if not np.isfinite(error):
        raise ValueError(
            f"The scorer is undefined on an outer fold of {len(job.rows[1])} test row(s): use a cv "
            "with larger test folds, or another scoring."
        )
    baselines = Baselines(model, tester, trained, pick, selection.required)
    return FoldResult(
        pick=pick,
        remarks=selection.remarks,
        was_cut_short=was_cut_short,
        error=error,
        responses=responses,
        chance=chance,
        model=default,
        **baselines.tested(),
        **({} if fitted is None else _by_size(fitted, model, tester, baselines.k_best)),
    )


def _by_size(
    fitted: ParetoFeatureSelector, model: OuterModel, tester: Tester, k_best: Ranking
) -> dict[str, Any]:
    """Test the selector's and SelectKBest's subsets of several sizes, for a `FoldResult`."""
    table = fitted.subsets_
    sizes = tested_sizes(table[0].cost, table.curve[-1].cost, model.problem.space.size_name)
    subsets = [table.within(size) for size in sizes]
    ours, theirs = [each.columns for each in subsets], [*map(k_best.within, sizes)]
    errors = tester.errors([*ours, *theirs], fitted.fast_path)
    return {
        "search_error": fitted.picked_.search_error,
        "sizes": sizes,
        "errors": errors[: len(ours)],
        "search_errors": [subset.search_error for subset in subsets],
        "k_best_errors": errors[len(ours) :],
    }


def _rival_result(
    models: OuterModels, selector: Selector | FixedColumns, job: Job, n_jobs: int | None
) -> RivalResult:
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
    return RivalResult(
        pick=selection.columns,
        remarks=selection.remarks,
        was_cut_short=was_cut_short,
        errors=errors,
        outputs=outputs,
    )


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
        with suppress(Exception):  # The model may name columns of X, which the output lacks.
            return tester.outcome_on(estimator, *selection.tables)
    return tester.outcome(selection.columns)
