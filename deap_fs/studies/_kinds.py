"""The kinds of method that a study takes."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs.algorithms import RunState
from deap_fs.assessment import AnySelector
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.search import Result, Search, fill_defaults
from deap_fs.selector import ParetoFeatureSelector
from deap_fs.strategies import Strategy
from deap_fs.studies._method import Method, Task
from deap_fs.studies._outcomes import (
    Outcome,
    all_features,
    best_of,
    configured,
    own_pick,
    returned_masks,
    selected_by,
    table_of,
)
from deap_fs.studies._strategy import StrategySearch, is_strategy


def method_for(given: Any, settings: dict[str, Any]) -> Method:
    """Return the kind of method that runs what the user gave."""
    if isinstance(given, ParetoFeatureSelector):
        return _OurSelector(given, settings)
    if given is all_features:
        return _AllFeatures(given, settings)
    if hasattr(given, "fit"):
        return _Selector(given, settings)
    return _Function(given, settings)


class _AllFeatures(Method):
    """The reference, whose one subset is scored whatever the constraints."""

    def _begin(self, task: Task) -> Outcome:
        return Outcome(all_features(task.problem))

    def _outcome(self, task: Task) -> Outcome:
        task.budget.spent = 1
        return self._begin(task)

    def _scored(
        self, outcome: Outcome, problem: FeatureSelectionProblem, tester: FeatureSelectionProblem
    ) -> tuple[Outcome, np.ndarray, np.ndarray]:
        train, test = (np.array(each.recompute(outcome.masks)) for each in (problem, tester))
        for each, values in (problem, train), (tester, test):
            if not np.isfinite(values).all():
                each.fold_errors(outcome.masks)  # This raises the model's own error.
                raise ValueError("An objective has no finite value for all features together.")
        return outcome, train, test


class _Selector(Method):
    """A scikit-learn selector, or a Pipeline that ends in one."""

    def __init__(self, factory: Any, settings: dict[str, Any]) -> None:
        super().__init__(factory, settings)
        self._selector = AnySelector(factory, "A method with fit")

    def _begin(self, task: Task) -> list[Mask]:
        return selected_by(self._selector, task.problem, task.seed)

    def _outcome(self, task: Task) -> Outcome:
        masks = None
        with task.budget:
            masks = self._begin(task)
        return Outcome(task.best_of(masks), None, f"fits {self._selector.name}")


class _OurSelector(Method):
    """A `ParetoFeatureSelector`, which offers its whole table of subsets."""

    @property
    def _max_evals(self) -> float:
        return self.settings["max_evals"] if self.factory.max_evals is None else math.inf

    def _begin(self, task: Task, **settings: Any) -> Outcome:
        selector = configured(self.factory, task.problem, task.benchmark.selector_options)
        return table_of(selector.set_params(**settings), task.problem)

    def _outcome(self, task: Task) -> Outcome:
        # Given max_evals, it spends them all on a search, so its default plan is tried first.
        with task.budget as budget:
            return self._begin(task)
        # That plan did not fit. Its work is dropped, and the selector plans for the budget.
        max_evals, budget.limit, budget.spent = int(budget.limit), math.inf, 0
        with budget:
            pop_size = min(self.factory.pop_size, max(2, max_evals))
            outcome = self._begin(task, max_evals=max_evals, pop_size=pop_size)
        return outcome


class _Function(Method):
    """A class or a function of the problem, which gives a search, a strategy or masks."""

    def __init__(self, factory: Callable[..., Any], settings: dict[str, Any]) -> None:
        super().__init__(factory, settings)
        if not callable(factory):
            raise TypeError(
                "A method must be a search class such as NSGA2, a scikit-learn selector, or a "
                "function that makes a search, a strategy or masks from a problem; got an instance "
                f"of {type(factory).__name__}."
            )
        self._bound = factory.keywords if isinstance(factory, partial) else {}
        if isinstance(self._source, type) and issubclass(self._source, Strategy):
            raise TypeError(
                f"{self._source.__name__} is not made from a problem. Pass a function that makes "
                "it, such as lambda problem: UMDA(problem.n_features, mu=15, lambda_=60)."
            )
        signature = inspect.signature(factory)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        self._unbound = [key for key in (*settings, "seed") if key not in self._bound]
        self._passed = [key for key in self._unbound if takes_any or key in signature.parameters]
        try:
            signature.bind(None, **dict.fromkeys(self._passed))
        except TypeError as error:
            raise TypeError(
                "A method must take a problem, and may take the keywords max_evals and seed "
                f"({error}). Bind its other arguments with functools.partial."
            ) from None

    @property
    def _max_evals(self) -> float:
        return self._bound.get("max_evals", self.settings["max_evals"])

    def _begin(self, task: Task) -> None:
        if isinstance(made := self._made(task), StrategySearch):
            made.run(progress=False)  # Only a first generation shows whether it fits the problem.

    def _outcome(self, task: Task) -> Outcome:
        made, result, budget, found = None, None, task.budget, dict[bytes, int]()

        def note_front(state: RunState) -> Any:
            budget.spent = max(budget.spent, state.n_evals)  # Other processes can't charge it.
            for mask in state.halloffame:
                found.setdefault(mask.key(), budget.n_evals)
            return task.callback and task.callback(state)

        with budget:
            if isinstance(made := self._made(task), Search):
                budget.limit = made.max_evals
                result = _finished(made.run(callback=note_front, progress=False))
        if not isinstance(made, Search):
            outside = getattr(self._source, "outside_budget", "runs code of its own")
            return Outcome(task.best_of(made), None, outside)
        own = made.problem
        masks = best_of(task.evaluated(), own) if result is None else list(map(Mask, result.masks))
        pick = own_pick(masks, own) if masks and own is not task.problem else None
        return Outcome(masks, pick, made.outside_budget, found)

    def _made(self, task: Task) -> Search | list[Mask]:
        problem, settings = task.problem, self.settings | {"seed": task.seed}
        made = self.factory(problem, **{key: settings[key] for key in self._passed})
        if is_strategy(made):
            made = StrategySearch(problem, made)
            fill_defaults(made, {"max_evals": self._max_evals, "seed": task.seed})
        elif isinstance(made, Search):
            fill_defaults(made, {k: settings[k] for k in self._unbound if k not in self._passed})
        else:
            return returned_masks(_finished(made), problem)
        if made.problem.data is not problem.data:
            raise ValueError(
                "A method must search the problem that it is given, which holds the training "
                "rows, or a copy from problem.with_objectives. Pass its other options to study."
            )
        return made


def _finished(result: Any) -> Any:
    """Pass on a Ctrl-C that a search has caught, so that no unfinished run is kept."""
    if isinstance(result, Result) and result.interrupted:
        raise KeyboardInterrupt
    return result
