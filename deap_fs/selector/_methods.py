"""From a selector's parameters to the problem that it solves, and to the method that solves it."""

from typing import Any

from deap_fs._checks import check_choice, check_integer, check_positive
from deap_fs.data import Dataset, draw_folds, is_a_count, most_folds
from deap_fs.problem import FeatureSelectionProblem, problem_on
from deap_fs.scoring import needs_of
from deap_fs.search import SEARCHES, Search
from deap_fs.selector._comparison import Comparison
from deap_fs.selector._consensus import Consensus, fallback_subset
from deap_fs.selector._effort import effort_for
from deap_fs.selector._families import family_for
from deap_fs.selector._model import default_models, model_and_scoring, scoring_for
from deap_fs.selector._model_choice import EVALS_PER_MODEL, choose_model
from deap_fs.selector._proposals import Proposals
from deap_fs.selector._resamples import Resamples
from deap_fs.selector._runner import Runner
from deap_fs.selector._selection import Selection
from deap_fs.selector._subsets import Rule, SubsetTable, check_rule, is_share, is_size

PASSED_ON = (
    *("min_features", "max_features", "required", "feature_groups", "costs", "max_cost"),
    *("n_jobs", "fast_path"),
)
_FEWEST_EVALS, _SEARCH_EVALS = 10, 5000
# A search runs on few folds, for speed. Its subsets are then compared on other folds.
_SEARCH_FOLDS = 3


class PlainSearch:
    """One search alone, whose front is offered as it is."""

    def __init__(self, search: Search, rule: Rule, runner: Runner) -> None:
        self.search, self.rule, self.runner = search, rule, runner

    def run(self) -> Selection:
        """Find the best subset of each size."""
        problem, runner = self.search.problem, self.runner
        runner.plan(self.search.max_evals * len(problem.folds))
        front = [mask.indices for mask in reversed(runner.front_of(self.search))]
        comparison = on_all_folds = Comparison(problem, problem.folds, runner)
        if not front:  # Time ran out before the first subset was scored.
            front = [fallback_subset(Proposals(problem))]
            comparison = Comparison(problem, problem.folds[-1:], runner)
        with runner.overtime():
            comparison.cross_validate(front[:1])
        with runner.stage():
            comparison.cross_validate(front)
        if not (rows := comparison.rows(front)):
            problem.raise_first_failure()
        table = SubsetTable(rows, notes=problem.notes)
        with runner.stage():
            table.refer_to(problem, comparison.all_features() if is_share(self.rule) else None)
        order = family_for(problem).orders[0]
        return Selection(table, Resamples(on_all_folds).picks(order, table.pick()))


def check_parameters(selector: Any) -> None:
    """Refuse the parameters that are wrong for any data."""
    check_choice("search", selector.search, ["consensus", *SEARCHES])
    check_rule(selector.pick)
    pop_size = check_integer("pop_size", selector.pop_size, minimum=2)
    if selector.max_time is not None:
        check_positive("max_time", selector.max_time)
    if selector.max_evals is not None:
        check_integer("max_evals", selector.max_evals, max(pop_size, _FEWEST_EVALS))


def problem_for(
    selector: Any, data: Dataset, seed: int, default: str | None, runner: Runner, errors: dict
) -> tuple[FeatureSelectionProblem, str | None]:
    """Return the problem on which a search runs and, if the selector has no estimator, its model.

    That is the named ``default`` model, or else the one that suits the data best. ``errors``
    becomes the problem's cache of errors by fold, which a checkpoint stores.
    """
    data.warn_of_lone_classes()
    cv = min(_SEARCH_FOLDS, most_folds(data)) if selector.cv is None else selector.cv
    folds = draw_folds(cv, data, seed, needs=needs_of(scoring_for(selector, data)))
    options = {name: getattr(selector, name) for name in PASSED_ON}

    def problem_with(name: str) -> FeatureSelectionProblem:
        estimator, scoring = model_and_scoring(selector, data, seed, name)
        problem = problem_on(data, estimator, cv=folds, scoring=scoring, **options)
        problem.record.by_fold = errors
        return _checked(problem, selector)

    if selector.estimator is not None:
        return problem_with(""), None
    names = [default] if default else default_models(data, selector)
    problems = {name: problem_with(name) for name in names}
    name = choose_model(problems, runner) if len(problems) > 1 else next(iter(problems))
    return problems[name], name


def _checked(problem: FeatureSelectionProblem, selector: Any) -> FeatureSelectionProblem:
    space = problem.space
    if is_size(selector.pick) and selector.pick < space.min_size:
        raise ValueError(
            f"pick={selector.pick} is below the {space.min_size} features that "
            "min_features and required demand: raise it."
        )
    return problem


def method_for(
    selector: Any, problem: FeatureSelectionProblem, seed: int, runner: Runner
) -> Consensus | PlainSearch:
    """Return the method that the selector's ``search`` names."""
    budget, models = selector.max_evals, default_models(problem.data, selector)
    if budget and selector.estimator is None and len(models) > 1:
        budget -= EVALS_PER_MODEL * len(models)
    if selector.search != "consensus":
        budget = max(budget or _SEARCH_EVALS, selector.pop_size)
        search = SEARCHES[selector.search](problem, selector.pop_size, budget, seed=seed)
        return PlainSearch(search, selector.pick, runner)
    data, folds = problem.data, problem.folds
    effort = effort_for(problem, budget, is_default_model=selector.estimator is None)
    if is_a_count(selector.cv):
        n_folds = selector.cv or min(effort.n_folds, most_folds(data))
        folds = draw_folds(n_folds, data, seed + 1, needs=needs_of(problem.scoring))
    return Consensus(problem, folds, effort, selector.pop_size, seed, selector.pick, runner)
