"""Trials by which a resumed assessment notices an edit to a function in one of its selectors."""

import math
import random
from contextlib import suppress
from typing import Any

from deap_fs.assessment._fold import Job, run_job
from deap_fs.assessment._model import OuterModels
from deap_fs.data import take_rows
from deap_fs.selector import ParetoFeatureSelector


def trial(models: OuterModels, selector: Any, rival: str | None) -> list[float]:
    """Return numbers that depend on what a selector does on the first outer fold."""
    data, seed, fold = models.data, models.seed, models.folds[0]
    with suppress(Exception):  # The fold itself will fail, and say why.
        if isinstance(selector, ParetoFeatureSelector):  # A whole fit would take too long.
            problem = OuterModels(selector, data, seed, models.folds, None).usual.problem
            space = problem.space
            return [problem(space.mask(space.free_groups[:n], random.Random(0)))[0] for n in (1, 3)]
        if rival is None:
            tested = take_rows(data.X, fold[1])
            return list(selector.select(data.part(fold[0]), tested, seed, None).columns)
        part: Any = run_job((models, {rival: selector}), Job(rival, 0, fold, seed, math.inf), 1)
        return [*part["pick"], *part["errors"].values()]
    return []
