"""Registering a problem, and operators that keep to its constraints, in a toolbox."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from deap_fs._individuals import Mask, clone
from deap_fs._randomness import Stream, fair_bits, stream
from deap_fs.algorithms import batch_map
from deap_fs.operators import selNSGA2
from deap_fs.problem import FeatureSelectionProblem, SearchSpace
from deap_fs.ranking import column_scores


def register_problem(
    toolbox: Any, problem: FeatureSelectionProblem, individual: Callable[..., Mask], **options: Any
) -> None:
    """Register ``individual``, ``population``, ``evaluate``, ``clone`` and ``map``.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    problem : FeatureSelectionProblem
    individual : callable
        Returns a feasible mask for the first population, as `fair_mask` does.
    **options
        Its arguments.
    """
    toolbox.register("individual", individual, **options)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", problem)
    toolbox.register("clone", clone)
    toolbox.register("map", batch_map)


def register_proposer(toolbox: Any, problem: FeatureSelectionProblem, proposer: Any) -> None:
    """Register a search that proposes whole generations, without crossover or mutation.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    problem : FeatureSelectionProblem
    proposer : object
        ``start(n)`` returns the first feasible masks, and ``step(population, n)`` the next, or none
        to end the run. The population holds the best so far, by NSGA-II's survival.
    """
    register_problem(toolbox, problem, fair_mask, space=problem.space, rng=None)
    toolbox.register("population", proposer.start)
    toolbox.register("vary", _next_generation, proposer.step)
    toolbox.register("select", selNSGA2)


def _next_generation(
    step: Callable[..., Any], population: Any, toolbox: Any, lambda_: int, cxpb: float, mutpb: float
) -> list[Mask]:
    return step(population, lambda_)


def register_feasible(
    toolbox: Any, alias: str, operator: Callable[..., Any], space: SearchSpace, **options: Any
) -> None:
    """Register an operator whose children are repaired to meet the constraints.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    alias : str
    operator : callable
        Returns a tuple or a list of children.
    space : SearchSpace
        The problem's ``space``.
    **options
        The operator's keyword arguments. They must include ``rng``, which the repair uses too.
    """
    # A user's decorator of the alias must see only the individuals, so the other arguments are
    # bound first. Setting an attribute stops Python from merging this partial with the toolbox's.
    bound: Any = partial(_repaired, operator, space, **options)
    bound.__name__ = alias
    toolbox.register(alias, bound)


def _repaired(
    operator: Callable[..., Any], space: SearchSpace, *args: Any, **options: Any
) -> tuple[Any, ...]:
    if space.has_followers:
        # Required columns and the rest of each group come back in the repair. Clearing them here
        # keeps the operator from wasting its moves on them.
        for parent in args:
            if isinstance(parent, Mask):
                space.strip(parent)
    children = operator(*args, **options)
    space.repair_all(children, options["rng"])
    return children


def fair_mask(space: SearchSpace, rng: Stream | None) -> Mask:
    """Return a mask whose bits are each set with probability 1/2, and which is then repaired."""
    mask = Mask.from_indices((), space.n_features)
    mask.bits = fair_bits(len(mask), stream(rng))
    space.repair(mask, rng)
    return mask


def feature_scores(problem: FeatureSelectionProblem, scores: Any) -> np.ndarray:
    """Return a feature score for each column, and -inf for those that a search can't switch."""
    space = problem.space
    return space.by_group(
        column_scores(problem.data, space.by_column("scores", scores), problem.n_jobs)
    )


def ranked_groups(problem: FeatureSelectionProblem, scores: Any) -> list[int]:
    """Return the groups that a search decides on, best feature score first."""
    groups = np.array(problem.space.free_groups, dtype=int)
    return groups[np.argsort(-feature_scores(problem, scores)[groups], kind="stable")].tolist()
