"""The kinds of method that a study takes, and the budget that they share."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest
from deap import base, tools
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import deap_fs
from deap_fs import EMNA, NSGA2, PBIL, UMDA, FeatureSelectionProblem, ParetoFeatureSelector

X, y = load_wine(return_X_y=True)
SINGLES = np.eye(13, dtype=bool)
PULL = 0.5


def study(methods, table=X, **options):
    options = {"n_runs": 1, "max_evals": 40, "seed": 0, "estimator": GaussianNB()} | options
    results = deap_fs.study(methods, {"d": (table, y)}, pop_size=10, **options)
    assert not results.failures
    return results


def run_of(method, **options):
    """Return a method's one run, whose test errors are checked by scikit-learn, and its split."""
    results = study({"m": method}, **options)
    (run,), (split,) = results.runs["d"]["m"], results.splits["d"]
    scores = [cross_val_score(GaussianNB(), X[:, each], y, cv=[split])[0] for each in run.columns]
    assert run.test[:, 0] == pytest.approx(1 - np.array(scores))
    return run, split[0], results


def subsets(run):
    return [each.tolist() for each in run.columns]


class Swarm:
    def __init__(self, problem, seed):
        self.rng = np.random.default_rng(seed)
        self.positions = self.rng.random((10, problem.n_features))

    def generate(self, ind_init):
        return [ind_init(row) for row in self.positions]

    def update(self, population):
        leader = max(population, key=lambda each: each.fitness)
        self.positions += PULL * self.rng.random(self.positions.shape) * (leader - self.positions)


@pytest.mark.parametrize(
    "make",
    [partial(UMDA, 13, 4, 10), partial(PBIL, 13, 4, 10), partial(EMNA, [0.5] * 13, 0.3, 4, 10)],
)
def test_our_strategies_find_what_they_find_in_a_toolbox(make):
    run, train, results = run_of(lambda problem, seed: make(seed=seed), cv=KFold(3))
    toolbox, front = base.Toolbox(), tools.ParetoFront()
    problem = FeatureSelectionProblem(X[train], y[train], GaussianNB(), cv=KFold(3))
    deap_fs.register_eda(toolbox, problem, make(seed=results.seeds[0]))
    deap_fs.eaGenerateUpdate(toolbox, 4, front, verbose=False)
    assert set(map(tuple, run.train)) == {mask.fitness.values for mask in front}
    assert run.n_evals == 40


def test_a_swarm_learns_from_its_own_vectors_and_keeps_to_budget_and_constraints():
    class Watched(Swarm):
        outside_budget = "flies"

        def update(self, population):
            assert np.array_equal(population, self.positions)
            assert all(len(each.fitness.values) == 3 for each in population)
            super().update(population)

    objectives = ["error", "size", "f1_macro"]
    run, _, results = run_of(Watched, max_evals=35, max_features=3, objectives=objectives)
    assert (run.n_evals, results.notes[-1]) == (35, "m: Outside the budget, it flies.")
    assert run.sizes.max() <= 3


def test_a_strategy_may_return_plain_rows_and_end_the_run():
    class Once:
        def generate(self, ind_init):
            return SINGLES.astype(int).tolist()

        def update(self, population):
            self.stop_reason = "done"

    run, *_ = run_of(lambda problem: Once())
    assert (run.n_evals, subsets(run)) == (13, [[6]])


def test_returned_masks_cost_an_evaluation_unless_the_function_has_paid_for_them():
    def best_single(problem):
        return min(SINGLES, key=problem)

    for method in best_single, lambda problem: [*SINGLES, *SINGLES]:
        run, _, results = run_of(method)
        assert (run.n_evals, subsets(run)) == (13, [[6]])
    assert results.notes[-1] == "m: Outside the budget, it runs code of its own."
    run, *_ = run_of(lambda problem: SINGLES[::-1], max_evals=1)
    assert (run.n_evals, subsets(run)) == (1, [[12]])
    ran, *_ = run_of(lambda problem, **settings: NSGA2(problem, **settings).run())
    assert (ran.n_evals, ran.train.tolist()) == (40, run_of(NSGA2)[0].train.tolist())


def test_returned_masks_are_completed_and_kept_only_if_they_are_feasible():
    rules = {"required": [0], "feature_groups": [[5, 6]], "max_features": 4}
    assert subsets(run_of(lambda problem: [SINGLES[6], [1] * 13], **rules)[0]) == [[0, 5, 6]]
    for masks in [], [[1] * 13]:
        with pytest.raises(ValueError, match="no subset that meets the constraints"):
            run_of(lambda problem, masks=masks: masks, **rules)


def in_a_thread(problem, mask):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(problem, mask).result()


@pytest.mark.parametrize(
    "ask",
    [
        lambda problem, mask: problem(mask),
        lambda problem, mask: problem.fold_errors([mask]),
        lambda problem, mask: problem.recompute([mask]),
        lambda problem, mask: problem.with_objectives(["f1_macro", "size"])(mask),
        lambda problem, mask: FeatureSelectionProblem(X[::3], y[::3], GaussianNB())(mask),
        in_a_thread,
    ],
)
def test_a_function_is_stopped_at_the_budget_however_it_evaluates(ask):
    def greedy(problem):
        answered.clear()
        for mask in SINGLES:
            with suppress(Exception):
                answered.append(ask(problem, mask))
        pytest.fail("The budget was exceeded.")

    answered = []
    run, *_ = run_of(greedy, max_evals=7)
    assert (len(answered), run.n_evals, subsets(run)) == (7, 7, [[6]])


def test_the_evaluations_of_an_operator_count():
    class Memetic(NSGA2):
        def register(self, toolbox, rng=None):
            super().register(toolbox, rng)
            toolbox.register("mutate", lambda mask: (max([mask, ~mask], key=self.problem),))

    def make(problem):
        problems.append(problem)
        return Memetic(problem)

    problems = []
    run, _, results = run_of(make, max_evals=35)
    # The first generation takes 10, and the mutations of the second 20, so 5 children are scored.
    assert run.n_evals == results.convergence("d")["m"][0][-1]["evals"] == 35
    assert problems[-1].n_computed <= 35
    assert len(problems[-1].evaluate_batch([SINGLES[0]] * 99)) == 99  # The budget has ended.


@pytest.mark.slow
def test_a_search_on_its_own_objectives_is_judged_on_the_studys():
    def own(problem):
        problems.append(problem)
        return NSGA2(problem.with_objectives(["size", "neg_log_loss"]))

    problems = []
    run, _, results = run_of(own, max_evals=100, scoring="accuracy")
    problem = problems[-1]
    other = FeatureSelectionProblem(
        problem.data.X, problem.data.y, GaussianNB(), cv=problem.folds, scoring="neg_log_loss"
    )
    expected = NSGA2(other, 10, 100, seed=results.seeds[0]).run()
    assert subsets(run) == [np.flatnonzero(mask).tolist() for mask in expected.masks]
    assert list(map(tuple, run.train)) == problem.evaluate_batch(expected.masks)
    assert results.values["test_error"]["d"]["m"] == run.test[expected.pick("error"), 0]
    assert run.n_evals == 100
    assert set(map(tuple, run.train)) <= set(map(tuple, run.history[:, 1:]))


def test_a_strategy_may_have_its_own_objectives_and_so_its_own_pick():
    class Greedy(Swarm):
        def __init__(self, problem, seed):
            super().__init__(problem, seed)
            self.problem = problem.with_objectives([("left out", lambda m: -m.sum()), "size"])

    run, _, results = run_of(Greedy)
    assert results.values["size"]["d"]["m"] == run.sizes.max() > run.sizes.min()


def test_a_copy_with_other_objectives_keeps_the_rest():
    options = {"scoring": "f1_macro", "cv": 4, "required": [2], "costs": range(1, 14)}
    problem, objectives = FeatureSelectionProblem(X, y, **options), ["size", "error", "cost"]
    masks = SINGLES | SINGLES[2], SINGLES[:2]
    for each in masks:
        expected = FeatureSelectionProblem(X, y, objectives=objectives, **options)
        assert problem.with_objectives(objectives).evaluate_batch(each) == expected.evaluate_batch(
            each
        )
    assert (problem.objective_names, problem.n_computed) == (("search error", "cost"), 0)


@pytest.mark.parametrize(
    "selector",
    [
        SelectKBest(k=3),
        RFE(LinearSVC(), n_features_to_select=3, step=5),
        make_pipeline(StandardScaler(), RFE(LinearSVC(), n_features_to_select=3, step=5)),
    ],
)
def test_a_scikit_learn_selector_is_fitted_on_the_training_rows(selector):
    run, train, results = run_of(selector)
    last = selector[-1] if hasattr(selector, "steps") else selector
    assert not hasattr(last, "n_features_in_")
    selector.fit(X[train], y[train])
    assert (run.n_evals, subsets(run)) == (1, [last.get_support(indices=True).tolist()])
    assert results.notes[-1] == f"m: Outside the budget, it fits {type(last).__name__}."


def test_selectors_take_text_and_missing_values():
    frame = pd.DataFrame(X[:, :4]).add_prefix("c").assign(kind=np.where(X[:, 6] > 1.5, "a", "b"))
    frame.iloc[::9, 0] = np.nan
    runs = study({"k": SelectKBest(k=1), "all": deap_fs.all_features}, frame, estimator=None).runs
    assert [each[0].subsets for each in runs["d"].values()] == [[["kind"]], [list(frame)]]


def test_our_selector_enters_with_its_whole_table_and_its_pick():
    given = ParetoFeatureSelector(random_state=1, pick=2)
    run, train, results = run_of(given, max_evals=5000, max_features=6)
    assert given.estimator is None
    given.set_params(estimator=GaussianNB(), max_features=6).fit(X[train], y[train])
    assert subsets(run) == [list(row.columns) for row in given.subsets_]
    assert results.values["size"]["d"]["m"] == 2
    assert len(given.subsets_) < run.n_evals < 5000


@pytest.mark.parametrize("budget", [20, 100])
def test_our_selector_plans_for_a_budget_that_is_too_small_for_its_default(budget):
    assert run_of(ParetoFeatureSelector(), max_evals=budget)[0].n_evals <= budget
    assert run_of(ParetoFeatureSelector(max_evals=200), max_evals=budget)[0].n_evals > budget


def test_all_features_are_a_reference_whatever_the_constraints():
    run, *_ = run_of(deap_fs.all_features, max_features=2)
    assert (run.n_evals, subsets(run)) == (1, [list(range(13))])
    objectives = ["error", ("odd", lambda mask: np.nan if mask.all() else 0)]
    with pytest.raises(ValueError, match="no finite value for all features"):
        run_of(deap_fs.all_features, objectives=objectives)


def test_the_report_names_the_work_outside_the_budget():
    report = repr(study({"a": NSGA2, "b": deap_fs.SparseNSGA2, "c": deap_fs.TopK}))
    assert report.count("Outside the budget") == 2
    assert "b: Outside the budget, it scores every feature, and looks ahead" in report


def random_masks(problem):
    return np.random.random((5, problem.n_features)) < PULL


def every_kind():
    return {
        "swarm": Swarm,
        "UMDA": lambda problem: UMDA(problem.n_features, 4, 10),
        "masks": random_masks,
        "k": SelectKBest(k=2),
        "ours": ParetoFeatureSelector(),
        "all": deap_fs.all_features,
    }


def content(results):
    return {name: list(map(subsets, runs)) for name, runs in results.runs["d"].items()}


@pytest.mark.slow
def test_every_kind_gives_the_same_in_workers():
    # A worker can't import this module.
    methods = {name: each for name, each in every_kind().items() if name != "swarm"}
    methods["masks"] = lambda problem: np.random.random((5, 13)) < 0.5
    call = partial(study, methods, n_runs=2)
    assert content(call(n_jobs=2)) == content(call())


@pytest.mark.slow
def test_every_kind_resumes_and_an_edit_is_noticed(tmp_path, monkeypatch):
    first = study(every_kind(), checkpoint=tmp_path / "study")
    again = study(every_kind(), checkpoint=tmp_path / "study")
    assert again.to_frame().equals(first.to_frame())
    assert again.notes == first.notes
    monkeypatch.setitem(globals(), "PULL", 0.2)
    methods = every_kind() | {"k": SelectKBest(k=3)}
    with pytest.warns(UserWarning, match="The runs of 'swarm', 'masks', 'k' start anew"):
        edited = study(methods, checkpoint=tmp_path / "study")
    assert content(edited) == content(study(methods))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (UMDA, "UMDA is not made from a problem"),
        (UMDA(13, 4, 10), "function that makes a search, a strategy or masks"),
        (lambda problem: UMDA(12, 4, 10), "each of the 13 columns"),
        (lambda problem: UMDA(13, 4, 50), "max_evals=40 is below the 50"),
        (lambda problem: [[2, 5]], "Mask.from_indices"),
        (lambda problem: [0, 1], "has 2 bits, but X has 13"),
        (GaussianNB(), "must be a feature selector"),
        (SelectKBest, "must be a feature selector"),
        (ParetoFeatureSelector(pick="best"), "pick must be"),
    ],
)
def test_a_bad_method_is_refused_before_any_run(method, message):
    def first(problem):
        problem(SINGLES[0])
        pytest.fail("A method was run.")

    with pytest.raises((TypeError, ValueError), match=rf"methods\['bad'\]: .*{message}"):
        study({"first": first, "bad": method})
