"""From a selector's parameters to the problem that it solves, and to the method that solves it."""

from typing import Any

from deap_fs._checks import check_choice, check_integer
from deap_fs.data import Dataset, Folds, draw_folds, is_a_count, most_folds
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.search import SEARCHES, Search
from deap_fs.selector._consensus import Consensus
from deap_fs.selector._model import model_and_scoring
from deap_fs.selector._runner import Runner
from deap_fs.selector._subsets import Selection, SubsetTable, check_rule, cross_validate

_PASSED_ON = (
    *("min_features", "max_features", "required", "feature_groups", "costs", "max_cost"),
    *("n_jobs", "fast_path"),
)
_FEWEST_EVALS, _CONSENSUS_EVALS, _SEARCH_EVALS = 10, 1000, 5000
# The search runs on few folds, for speed. Its results are compared on about ten, for precision.
_SEARCH_FOLDS, _FINAL_FOLDS, _ENOUGH_FOLDS = 3, 5, 10


class PlainSearch:
    """One search alone, whose front is offered as it is."""

    def __init__(self, search: Search) -> None:
        self.search = search

    def run(self, runner: Runner) -> Selection:
        """Find the best subset of each size."""
        problem, front = self.search.problem, runner.front_of(self.search)
        table = SubsetTable(cross_validate(problem, front), notes=problem.notes)
        return Selection(table, [mask.indices for mask in front])


def check_parameters(selector: Any) -> None:
    """Refuse the parameters that are wrong for any data."""
    check_choice("search", selector.search, ["consensus", *SEARCHES])
    check_rule(selector.pick)
    pop_size = check_integer("pop_size", selector.pop_size, minimum=2)
    if selector.max_evals is not None:
        check_integer("max_evals", selector.max_evals, max(pop_size, _FEWEST_EVALS))


def problem_for(selector: Any, data: Dataset, seed: int) -> FeatureSelectionProblem:
    """Return the problem on which the selector's search runs."""
    n_folds = min(_SEARCH_FOLDS, most_folds(data))
    data.warn_of_lone_classes()
    estimator, scoring = model_and_scoring(selector, data, seed)
    folds = draw_folds(n_folds if selector.cv is None else selector.cv, data, seed, scoring)
    options = {name: getattr(selector, name) for name in _PASSED_ON}
    problem = FeatureSelectionProblem(data, None, estimator, cv=folds, scoring=scoring, **options)
    space = problem.space
    if not isinstance(selector.pick, str) and selector.pick < space.min_size:
        raise ValueError(
            f"pick={selector.pick} is below the {space.min_size} features that "
            "min_features and required demand: raise it."
        )
    return problem


def method_for(
    selector: Any, problem: FeatureSelectionProblem, seed: int
) -> Consensus | PlainSearch:
    """Return the method that the selector's ``search`` names."""
    if selector.search != "consensus":
        budget = selector.max_evals or max(_SEARCH_EVALS, selector.pop_size)
        return PlainSearch(SEARCHES[selector.search](problem, selector.pop_size, budget, seed=seed))
    data, scorer, folds = problem.data, problem.scorer, problem.folds
    if is_a_count(selector.cv):
        n_folds = selector.cv or min(_FINAL_FOLDS, most_folds(data))
        seeds = [seed + 1] if n_folds >= _ENOUGH_FOLDS else [seed + 1, seed + 2]
        if data.is_in_time_order:  # Blocks are the same for every seed.
            del seeds[1:]
        drawn = [draw_folds(n_folds, data, each, scorer.scoring) for each in seeds]
        folds = Folds(fold for each in drawn for fold in each)
    return Consensus(
        problem, folds, selector.max_evals or _CONSENSUS_EVALS, selector.pop_size, seed
    )
