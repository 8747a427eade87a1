"""Registering a problem, and operators that keep to its constraints, in a toolbox."""

from collections.abc import Callable
from typing import Any

import numpy as np
from deap import tools

from deap_fs._individuals import Mask, clone
from deap_fs._randomness import Stream, fair_bits, stream
from deap_fs.algorithms import batch_map
from deap_fs.problem import FeatureSelectionProblem, SearchSpace
from deap_fs.ranking import column_scores


def check_problem(problem: Any) -> FeatureSelectionProblem:
    """Return the problem, if it is one."""
    if not isinstance(problem, FeatureSelectionProblem):
        raise TypeError(
            f"problem must be a FeatureSelectionProblem(X, y), got {type(problem).__name__}."
        )
    return problem


def register_problem(
    toolbox: Any, problem: FeatureSelectionProblem, individual: Callable[..., Mask], **options: Any
) -> None:
    """Register ``individual``, ``population``, ``evaluate``, ``clone`` and ``map``."""
    toolbox.register("individual", individual, **options)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", problem)
    toolbox.register("clone", clone)
    toolbox.register("map", batch_map)


def register_feasible(
    toolbox: Any, alias: str, operator: Callable[..., Any], space: SearchSpace, **options: Any
) -> None:
    """Register an operator whose children are repaired to meet the constraints."""
    toolbox.register(alias, _repaired, operator, space, **options)


def _repaired(
    operator: Callable[..., Any], space: SearchSpace, *args: Any, **options: Any
) -> tuple[Any, ...]:
    if space.has_followers:  # the operator should spend its choices on genes
        for parent in args:
            if isinstance(parent, Mask):
                space.strip(parent)
    children = operator(*args, **options)
    for child in children:
        space.repair(child, options["rng"])
    return children


def fair_mask(space: SearchSpace, rng: Stream | None) -> Mask:
    """Return a feasible mask from fair random bits."""
    mask = Mask.from_indices((), space.n_features)
    mask.bits = fair_bits(len(mask), stream(rng))
    space.repair(mask, rng)
    return mask


def gene_scores(problem: FeatureSelectionProblem, scores: Any) -> np.ndarray:
    """Return a score per column, by which no other column outranks a gene."""
    return problem.space.by_gene(column_scores(problem.data, scores, problem.n_jobs))
