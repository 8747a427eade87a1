"""One fit of the selector: from its parameters and data to a table of subsets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from deap_fs._checks import check_choice, check_integer
from deap_fs._individuals import Mask
from deap_fs._randomness import draw_seed
from deap_fs.data import Table, per_row
from deap_fs.engines import default_estimator, encode_target, is_classification
from deap_fs.problem import FeatureSelectionProblem, describe
from deap_fs.search import DAEA, MOFSRFGA, NSGA2, SparseEA, SparseNSGA2
from deap_fs.search.base import Search
from deap_fs.selector._consensus import Consensus, judged
from deap_fs.selector._splits import (
    is_a_count,
    most_folds,
    seeded_splitter,
    shuffled_folds,
    warn_of_lone_rows,
)
from deap_fs.selector._subsets import Subset, SubsetTable, check_rule
from deap_fs.storage import Journal

SEARCHES: dict[str, type[Search]] = {
    "sparse_nsga2": SparseNSGA2,
    "nsga2": NSGA2,
    "mofs_rfga": MOFSRFGA,
    "sparse_ea": SparseEA,
    "daea": DAEA,
}
CONSTRAINTS = ("min_features", "max_features", "required", "feature_groups", "costs", "max_cost")
_FEWEST_EVALS = 10
_KIND = "selector checkpoint"


class Inputs:
    """A selector's parameters and data, checked before any long work."""

    def __init__(self, selector: Any, X: Any, y: Any, groups: Any, sample_weight: Any) -> None:
        check_choice("search", selector.search, ["consensus", *SEARCHES])
        check_rule(selector.pick)
        pop_size = check_integer("pop_size", selector.pop_size, minimum=2)
        if selector.max_evals is not None:
            check_integer("max_evals", selector.max_evals, max(pop_size, _FEWEST_EVALS))
        self.selector, self.table = selector, Table(X)
        self.y = per_row("y", y, self.table.n_rows)
        self.groups = None if groups is None else per_row("groups", groups, len(self.y))
        self.sample_weight = sample_weight
        self.classification = is_classification(selector.estimator, self.y, selector.scoring)
        if len(self.y) > 1:
            encode_target(self.y, self.classification)
        self.most_folds = most_folds(self.y, self.groups, self.classification)
        self.estimator, self.scoring = selector.estimator, selector.scoring
        if self.estimator is None:
            # A mean of only three neighbours is too noisy to select by.
            k = 3 if self.classification else min(10, max(3, len(self.y) // 30))
            k = min(k, len(self.y) // 2)
            self.estimator = default_estimator(self.classification, self.table.is_sparse, k)
            if self.classification and self.scoring is None:
                self.scoring = "balanced_accuracy"
        if self.classification:
            warn_of_lone_rows(self.y)

    def folds(self, n_folds: int, seed: int) -> list[Any]:
        """Draw shuffled folds."""
        return shuffled_folds(n_folds, self.y, self.groups, self.classification, seed)

    def _problem(self, cv: Any, seed: int, fast_path: bool) -> FeatureSelectionProblem:
        selector = self.selector
        problem = FeatureSelectionProblem(
            self.table,
            self.y,
            _seeded(self.estimator, seed),
            cv=seeded_splitter(cv, seed),
            scoring=self.scoring,
            groups=self.groups,
            n_jobs=selector.n_jobs,
            sample_weight=self.sample_weight,
            fast_path=fast_path,
            **{name: getattr(selector, name) for name in CONSTRAINTS},
        )
        rules = problem.space.rules
        fewest = max(rules.min_features, len(rules.required))
        if not isinstance(selector.pick, str) and selector.pick < fewest:
            raise ValueError(
                f"pick={selector.pick} is below the {fewest} features that min_features and "
                "required demand: raise it."
            )
        return problem

    @contextmanager
    def start(
        self, path: Any, kind: str, cv: Any, default_folds: int, fast_path: bool
    ) -> Iterator[tuple[FeatureSelectionProblem, Journal, dict[str, Any]]]:
        """Yield the problem on ``cv``, its checkpoint, and the state to go on from.

        All that is random follows the state's seed, so an unseeded call can resume too.
        """
        journal, fresh = self._journal(path, kind)
        with journal:
            state = journal.load() or fresh
            if is_a_count(cv):
                n_folds = min(default_folds, self.most_folds) if cv is None else cv
                cv = self.folds(n_folds, state["seed"])
            problem = self._problem(cv, state["seed"], fast_path)
            if journal.path:
                folds = describe(problem.folds)
                if state.setdefault("folds", folds) != folds:
                    raise journal.mismatch("cv gives other folds")
            yield problem, journal, state

    def _journal(self, path: Any, kind: str) -> tuple[Journal, dict[str, Any]]:
        options = self.selector.get_params(deep=False)
        for name in "n_jobs", "checkpoint", "progress":
            del options[name]
        if kind == _KIND:  # a fit stores every subset, but an assessment only tests the pick
            del options["pick"]
        seed = options.pop("random_state")
        if seed is None or hasattr(seed, "random"):
            seed, options["random_state"] = draw_seed(seed or np.random), None
        else:
            seed = options["random_state"] = check_integer("random_state", seed, minimum=0)
        if not (is_a_count(options["cv"]) or hasattr(options["cv"], "split")):
            del options["cv"]  # an iterator, known by the folds that it gave
        data = {"X": self.table, "y": self.y, "groups": self.groups}
        weights = None if self.sample_weight is None else np.asarray(self.sample_weight)
        journal = Journal(path, kind, options | data | {"sample_weight": weights})
        return journal, {"seed": seed, "parts": []}


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a clone whose parts draw from the seed, where they would use NumPy's global stream."""
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed % 2**32))


def beside(journal: Journal, suffix: str) -> Path | None:
    """Return the path at which an unfinished part keeps its own checkpoint.

    Until the journal is first saved, a file there is left from a run that the user gave up.
    """
    if journal.path is None:
        return None
    path = journal.path.with_name(f"{journal.path.name}.{suffix}")
    if not journal.path.exists():
        path.unlink(missing_ok=True)
    return path


def fit(inputs: Inputs) -> tuple[SubsetTable, list[tuple[int, ...]]]:
    """Return the table, and the subsets that the selection frequency counts."""
    selector = inputs.selector
    started = inputs.start(selector.checkpoint, _KIND, selector.cv, 3, selector.fast_path)
    with started as (problem, journal, state):
        part = beside(journal, "search")
        if "subsets" not in state:
            journal.save(lambda: state)
            with problem.running():
                table, voters = _find(inputs, problem, journal, state)
            state.update(subsets=list(map(tuple, table)), hedge=table.hedge, voters=voters)
            journal.save(lambda: state, force=True)
        if part:
            part.unlink(missing_ok=True)
    return SubsetTable([Subset(*row) for row in state["subsets"]], state["hedge"]), state["voters"]


def _find(
    inputs: Inputs, problem: FeatureSelectionProblem, journal: Journal, state: dict[str, Any]
) -> tuple[SubsetTable, list[tuple[int, ...]]]:
    selector, seed = inputs.selector, state["seed"]

    def front_of(search: Search) -> list[Mask]:
        result = search.run(checkpoint=beside(journal, "search"), progress=selector.progress)
        if result.interrupted:  # inside a pipeline or a grid search, Ctrl-C must stop them too
            raise KeyboardInterrupt
        return list(reversed(result.front))

    if selector.search != "consensus":
        budget = selector.max_evals or max(5000, selector.pop_size)
        front = front_of(SEARCHES[selector.search](problem, selector.pop_size, budget, seed=seed))
        return SubsetTable(judged(problem, front)), [mask.indices for mask in front]

    judge = problem
    if is_a_count(selector.cv):  # fresh folds take away what the search gained from its own
        n_folds = selector.cv or min(5, inputs.most_folds)
        repeats = range(1, 3 if n_folds < 10 else 2)
        folds = [fold for repeat in repeats for fold in inputs.folds(n_folds, seed + repeat)]
        judge = problem.on_folds(folds, problem.n_jobs)
    method = Consensus(judge, selector.max_evals or 1000)
    budget = method.search_budget
    search = SparseNSGA2(problem, min(selector.pop_size, budget), budget, seed)
    front = method.with_best_pair(search, front_of(search))
    method.run_trials(state["parts"], lambda: journal.save(lambda: state))
    by_kind = [method.agreed_subsets(state["parts"], kind) for kind in range(len(method.kinds))]
    agreed = [subset for subsets in by_kind for subset in subsets]
    subsets = (agreed + method.challengers(front, agreed)) or judged(problem, front)
    judge.path.close()
    table, voters = SubsetTable(subsets, 1.5 * method.width), [mask.indices for mask in front]
    chosen = table.pick()
    for kind, subsets in enumerate(by_kind):
        if chosen in subsets:
            return table, method.resampled(state["parts"], kind, chosen.size)
    return table, voters
