"""What each kind of method hands to the study: its subsets, and the one that it picks."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import moocore
import numpy as np
from sklearn.base import clone

from deap_fs._individuals import Mask, as_mask, unpack_key
from deap_fs.assessment import AnySelector
from deap_fs.indicators import tied
from deap_fs.problem import Budget, FeatureSelectionProblem
from deap_fs.search import Result
from deap_fs.selector import PASSED_ON, ParetoFeatureSelector, fit_on
from deap_fs.storage import defaults_of


@dataclass
class Outcome:
    """The subsets that a method offers.

    Attributes
    ----------
    masks : list of Mask
    pick : int or None
        The position of the method's own choice, unless it goes by the study's search error.
    outside_budget : str
        The work that was not counted, as the rest of a sentence about the method.
    found : dict
        By key, the masks that were on a search's front, with the evaluations by then.
    """

    masks: list[Mask]
    pick: int | None = None
    outside_budget: str = ""
    found: dict[bytes, int] = field(default_factory=dict)


def all_features(problem: FeatureSelectionProblem) -> list[Mask]:
    """Return the mask of all features: the method of a `study` that selects nothing.

    As a reference, it is exempt from ``max_features`` and ``max_cost``. Like the searches, it
    leaves out columns that are constant or only number the rows.

    Parameters
    ----------
    problem : FeatureSelectionProblem

    Returns
    -------
    list of Mask

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from deap_fs import study
    >>> results = study({"all": all_features}, {"iris": load_iris(return_X_y=True)}, n_runs=2)
    >>> results.values["size"]["iris"]["all"]
    array([4., 4.])
    """
    space = problem.space
    return [Mask.from_indices(space.columns(space.free_groups), space.n_features)]


def masks_of(keys: Iterable[bytes], length: int) -> list[Mask]:
    """Return the mask of each key."""
    flags, masks = np.zeros(length, dtype=bool), []
    for key in keys:
        flags[:] = False
        flags[unpack_key(key, length)] = True
        masks.append(Mask(flags))
    return masks


def best_of(masks: Sequence[Mask], problem: FeatureSelectionProblem) -> list[Mask]:
    """Return the masks that work and that no other dominates, smallest first."""
    with problem.running():
        values = np.reshape(problem.evaluate_batch(masks), (-1, len(problem.objective_names)))
    works = np.isfinite(values[:, 0])
    kept = moocore.is_nondominated(values[works]) if works.any() else ()
    return sorted(compress(compress(masks, works), kept), key=problem.space.size)


def own_pick(masks: Sequence[Mask], problem: FeatureSelectionProblem) -> int:
    """Return the position of the smallest mask that is lowest in a problem's leading objective."""
    errors = [values[problem.objectives.leading] for values in problem.evaluate_batch(masks)]
    return int(np.lexsort((np.array(list(map(problem.space.count, masks))), tied(errors)))[0])


def returned_masks(returned: Any, problem: FeatureSelectionProblem) -> list[Mask]:
    """Read what a function returned: one mask, several, or a search's result."""
    try:
        rows = list(returned.masks if isinstance(returned, Result) else returned)
        masks = list(map(as_mask, [rows] if rows and np.isscalar(rows[0]) else rows))
    except TypeError:
        raise TypeError(
            "A method must return a search that has not run, such as NSGA2(problem), a strategy "
            f"with generate and update, or masks; got {type(returned).__name__}."
        ) from None
    if wrong := set(map(len, masks)) - {problem.n_features}:
        raise ValueError(
            f"A returned mask has {min(wrong)} bits, but X has {problem.n_features} columns: give "
            "one bit per column. For column numbers, use Mask.from_indices(indices, length)."
        )
    return [_completed(mask.indices, problem) for mask in masks]


def pay_for(masks: Sequence[Mask], budget: Budget) -> list[Mask]:
    """Charge the masks that the method has not evaluated, and drop those beyond the limit."""
    paid, distinct = set(budget.asked), {mask.key(): mask for mask in masks}
    unpaid = [mask for key, mask in distinct.items() if key not in paid]
    with budget:
        budget.charge(unpaid)
    paid = set(budget.asked)
    return [mask for key, mask in distinct.items() if key in paid]


def selected_by(selector: AnySelector, problem: FeatureSelectionProblem, seed: int) -> list[Mask]:
    """Return the one subset of a scikit-learn selector."""
    columns = selector.select(problem.data, problem.data.X, seed, None).columns
    return [_completed(columns, problem)]


def _completed(columns: Sequence[int], problem: FeatureSelectionProblem) -> Mask:
    """Return the mask of some columns, the rest of their groups and the required ones."""
    space = problem.space
    flags = np.isin(space.group_of, space.group_of[list(columns)])
    flags[space.columns(())] = True
    return Mask(flags)


def configured(
    given: ParetoFeatureSelector, problem: FeatureSelectionProblem, options: dict[str, Any]
) -> ParetoFeatureSelector:
    """Return a copy of our selector, with the study's model and options where it has no own."""
    defaults, own = defaults_of(type(given)), given.get_params(deep=False)
    offered = {name: value for name, value in options.items() if name in (*PASSED_ON, "cv")}
    offered |= {"estimator": problem.estimator, "scoring": problem.scoring}
    offered |= {"random_state": random.getrandbits(32)}
    is_open = {
        name: type(own[name]) is type(defaults[name]) and own[name] == defaults[name]
        for name in offered
    }
    settings = {name: value for name, value in offered.items() if is_open[name]}
    return clone(given).set_params(**settings, n_jobs=1, progress=False, checkpoint=None)


def table_of(selector: ParetoFeatureSelector, problem: FeatureSelectionProblem) -> Outcome:
    """Fit our selector, and return its whole table of subsets."""
    fit_on(selector, problem.data)
    rows = selector.subsets_.with_pick
    masks, pick = [_completed(row.columns, problem) for row in rows], rows.index(selector.picked_)
    return Outcome(masks, pick, "orders the features, and cross-validates on folds of its own")


def usable(outcome: Outcome, problem: FeatureSelectionProblem) -> Outcome:
    """Drop the subsets that break the study's constraints, or on which its model fails."""
    with problem.running():
        works = [math.isfinite(values[0]) for values in problem.evaluate_batch(outcome.masks)]
        if not any(works):
            problem.raise_first_failure()
            raise ValueError(
                "The method found no subset that meets the constraints within its budget."
            )
    at = outcome.pick
    pick = sum(works[:at]) if at is not None and works[at] else None
    return Outcome(
        list(compress(outcome.masks, works)), pick, outcome.outside_budget, outcome.found
    )
