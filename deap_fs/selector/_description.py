"""How a selector works with its settings, in sentences for the methods of a paper."""

from collections.abc import Iterator
from typing import Any

from deap_fs.data import Dataset, is_a_count
from deap_fs.scoring import Behaviour
from deap_fs.search import SEARCHES
from deap_fs.selector._families import family_of
from deap_fs.selector._subsets import RULES, is_share

_RULES = {
    "auto": "the {least} subset whose inner error was close to the lowest",
    "knee": "the subset at the knee of the curve of inner errors",
    "lowest_error": "the subset with the lowest inner error",
    "one_standard_error": "the {least} subset within one standard error of the lowest inner error",
}


def method_in_words(selector: Any, data: Dataset) -> Iterator[str]:
    """Yield the limits, the source of the subsets, and the rule that picks one.

    The plan of a fit follows its rows and its budget, so the words hold for any such plan.
    """
    has_costs = selector.costs is not None
    limits = [f"at least {selector.min_features:,}"] * (selector.min_features > 1)
    if selector.max_features is not None:
        limits.append(f"at most {selector.max_features:,}")
    included = ", including those required" * (selector.required is not None)
    if limits:
        noun = "feature" if selector.max_features == 1 else "features"
        yield f"Subsets had {' and '.join(limits)} {noun}{included}."
    if selector.max_cost is not None:
        yield f"The features of a subset cost at most {selector.max_cost:g} in all{included}."
    if selector.search == "consensus":
        yield from _consensus(selector, data, has_costs)
    else:
        yield f"Candidate subsets came from the search {SEARCHES[selector.search].__name__}."
    folds = f" with at most {selector.cv or 5} folds" if is_a_count(selector.cv) else ""
    yield f"The candidates were compared by an inner cross-validation{folds}."
    rule = _RULES.get(selector.pick, "the recommended subset of at most {pick} features")
    if is_share(selector.pick):
        share = f"{100 * selector.pick:g}%"
        rule = f"the {{least}} subset whose inner score was within {share} of that of all features"
    rule = rule.format(least="cheapest" if has_costs else "smallest", pick=selector.pick)
    is_adjusted = selector.search == "consensus" and selector.pick not in RULES[1:]
    yield f"The pick was {rule}{', after any allowance for overfitting' * is_adjusted}."
    if is_adjusted and selector.pick == "auto":
        yield (
            "Its size was corrected by score tests of its features, at a false discovery rate of "
            "5%, unless that clearly raised the inner error."
        )


def _consensus(selector: Any, data: Dataset, has_costs: bool) -> Iterator[str]:
    family = None if selector.estimator is None else family_of(Behaviour(selector.estimator, data))
    kinds = f", drawn from {family.description}," if family else ""
    yield f"Rankings suited to the model{kinds} proposed candidate subsets of several sizes."
    if family is None or family.seeks_pairs:
        yield "Where the budget allowed, pairs of features were screened for joint effects."
    if family is None or family.searches or has_costs or selector.max_evals:
        yield "An evolutionary search could add further candidates."
