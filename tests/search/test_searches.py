"""What holds for every search."""

import io
import itertools
import random
import sys

import moocore
import numpy as np
import pandas as pd
import pytest
from deap import algorithms, base, tools
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_wine, make_regression
from sklearn.feature_selection import chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import deap_fs
from deap_fs import DAEA, MOFSRFGA, NSGA2, FeatureSelectionProblem, Mask, SparseEA, SparseNSGA2
from deap_fs.ranking import Lookahead

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X, y = X[:200], y[:200]
METHODS = [NSGA2, MOFSRFGA, SparseEA, DAEA, SparseNSGA2, deap_fs.RandomSearch, deap_fs.BinaryPSO]
EVERY = pytest.mark.parametrize("method", METHODS)


class Watched(FeatureSelectionProblem):
    """Keeps every mask that it is asked about."""

    def evaluate_batch(self, masks):
        values = super().evaluate_batch(masks)
        vars(self).setdefault("asked", []).extend(
            zip((Mask(mask).indices for mask in masks), values)
        )
        return values


def outcome(result):
    log = [{key: row[key] for key in row if key != "gen_time"} for row in result.logbook]
    return result.F.tolist(), result.masks.tolist(), log


def best_of(values):
    front = moocore.filter_dominated(np.array(values))
    return sorted(map(tuple, front.tolist()), key=lambda point: point[1])


@EVERY
@pytest.mark.parametrize("budget", [20, 333])
def test_the_front_is_the_best_of_all_within_the_budget(method, budget):
    problem = Watched(X, y)
    result = method(problem, pop_size=20, max_evals=budget, seed=0).run()
    assert result.n_evals == len(problem.asked) == sum(result.logbook.select("nevals")) == budget
    assert problem.n_computed == len(dict(problem.asked))
    assert list(map(tuple, result.F)) == best_of([values for _, values in problem.asked])
    assert [problem(mask) for mask in result.masks] == list(map(tuple, result.F))
    assert (result.stop_reason, result.interrupted) == ("max_evals", False)


@EVERY
def test_a_seed_fixes_the_run_and_spares_the_global_streams(method):
    def run(seed, n_jobs=None):
        problem = FeatureSelectionProblem(X, y, n_jobs=n_jobs)
        return outcome(method(problem, pop_size=20, max_evals=200, seed=seed).run())

    before = random.getstate(), np.random.get_state()[1].tolist()
    assert run(1) == run(np.int64(1), n_jobs=1) != run(2)
    assert run(np.random.default_rng(1)) == run(np.random.default_rng(1))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    random.seed(3)
    unseeded = run(None)
    random.seed(3)
    assert run(None) == unseeded


@EVERY
def test_constraints_hold_for_every_mask_proposed(method):
    costs, group = 1 + np.arange(30) % 4, {3, 4, 20}
    problem = Watched(
        X.assign(**{"mean texture": 7.0}),
        y,
        min_features=3,
        max_features=8,
        required=["worst symmetry"],
        feature_groups=[sorted(group)],
        costs=costs,
        max_cost=15,
    )
    result = method(problem, pop_size=20, max_evals=400, seed=0).run()
    for columns, (_, cost) in problem.asked:
        assert 3 <= len(columns) <= 8
        assert 28 in columns
        assert 1 not in columns
        assert len(group & set(columns)) in (0, 3)
        assert cost == costs[list(columns)].sum() <= 15
    assert any(group <= set(columns) for columns, _ in problem.asked)
    assert "cost" in str(result)


@EVERY
def test_three_features_take_seven_evaluations(method):
    result = method(FeatureSelectionProblem(X.iloc[:, :3], y), seed=0).run()
    assert (result.n_evals, result.stop_reason) == (7, "exhausted")
    assert len(np.unique(result.F, axis=0)) == len(result.F)


@EVERY
def test_only_required_columns(method):
    problem = FeatureSelectionProblem(X.iloc[:, :2], y, required=[0, 1])
    assert method(problem).run().masks.tolist() == [[True, True]]


def test_twelve_features_give_the_brute_force_front():
    features, target = make_regression(60, 12, n_informative=6, noise=30, random_state=0)
    problem = FeatureSelectionProblem(features, target)
    every = problem.evaluate_batch(list(itertools.product((0, 1), repeat=12))[1:])
    result = NSGA2(FeatureSelectionProblem(features, target), seed=0).run()
    assert list(map(tuple, result.F)) == best_of(every)
    scores = cross_val_score(problem.estimator, features[:, result.masks[-1]], target, cv=3)
    assert result.F[-1, 0] == pytest.approx(1 - scores.mean())


@EVERY
def test_a_search_beats_as_many_random_masks(method):
    problem = FeatureSelectionProblem(X, y)
    guesses = problem.evaluate_batch(np.random.default_rng(0).random((900, 30)) < 0.5)
    found = method(problem, pop_size=30, max_evals=900, seed=0).run().F
    assert moocore.hypervolume(found, ref=(1, 31)) > moocore.hypervolume(guesses, ref=(1, 31))


@pytest.mark.parametrize("method", [MOFSRFGA, SparseNSGA2])
def test_text_and_gaps_still_get_a_search(method):
    frame = X.iloc[:, 10:20].assign(kind=np.where(y, "benign", "malignant"))
    frame.iloc[::7, 0] = np.nan
    steps = make_column_transformer(
        (OrdinalEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
    )
    problem = FeatureSelectionProblem(frame, y, make_pipeline(steps, Ridge()))
    scores = {"scores": chi2} if method is MOFSRFGA else {}
    result = method(problem, pop_size=10, max_evals=30, seed=0, **scores).run()
    assert "kind" in result.subsets[-1]


def test_scores_can_be_named_computed_or_given():
    problem, given = FeatureSelectionProblem(X, y), chi2(X, y)[0]
    expected = MOFSRFGA(problem, scores=given).scores
    for scores in chi2, pd.Series(given, X.columns)[::-1]:
        assert (MOFSRFGA(problem, scores=scores).scores == expected).all()
    assert MOFSRFGA(problem, scores="mutual_info").scores == pytest.approx(
        deap_fs.mutual_information(X, y)
    )


def test_sparse_nsga2_never_repeats_even_in_a_nearly_spent_space():
    problem = Watched(X.iloc[:, :8], y)
    result = SparseNSGA2(problem, pop_size=20, max_evals=254, seed=0).run()
    assert len(dict(problem.asked)) == len(problem.asked) == result.n_evals > 240


@pytest.mark.parametrize("quantity", [False, True])
def test_sparse_nsga2_finds_a_pair_that_only_acts_jointly(quantity):
    features = np.random.default_rng(0).uniform(-1, 1, (300, 80))
    target = features[:, 11] * features[:, 60]
    problem = FeatureSelectionProblem(features, target if quantity else target > 0)
    assert ["x11", "x60"] in SparseNSGA2(problem, max_evals=1200, seed=0).run().subsets


@pytest.mark.parametrize(("n_rows", "goes_on"), [(40, False), (70, True)])
def test_sparse_nsga2_stops_looking_ahead_only_on_a_wide_table(n_rows, goes_on, monkeypatch):
    def suggestions(self, subset, original=Lookahead.suggestions):
        asked_at.append(problem.n_computed)
        return original(self, subset)

    asked_at, features = [], np.random.default_rng(0).normal(size=(n_rows, 60))
    problem = FeatureSelectionProblem(features, np.arange(n_rows) % 2)
    monkeypatch.setattr(Lookahead, "suggestions", suggestions)
    assert SparseNSGA2(problem, max_evals=1700, seed=0).run().n_evals == 1700
    assert (max(asked_at) > 600) == goes_on


def test_a_sparse_matrix_is_never_made_dense_whole(monkeypatch):
    matrix = sparse.random(400, 6000, density=0.01, format="csr", random_state=0)
    sizes = []
    for kind in sparse.csr_matrix, sparse.csc_matrix:

        def toarray(self, *args, original=kind.toarray, **options):
            sizes.append(np.prod(self.shape))
            return original(self, *args, **options)

        monkeypatch.setattr(kind, "toarray", toarray)
    problem = FeatureSelectionProblem(matrix, np.arange(400) % 2)
    SparseNSGA2(problem, pop_size=20, max_evals=60, seed=0).run()
    assert 0 < max(sizes) < 400 * 6000 / 2


@EVERY
def test_operators_register_in_a_toolbox(method):
    search, toolbox = method(FeatureSelectionProblem(X, y), 20, 200), base.Toolbox()
    search.register(toolbox, random.Random(4))
    front = tools.ParetoFront()
    start = toolbox.population(n=20)
    deap_fs.eaMuPlusLambda(
        start, toolbox, 20, 20, search.pc, 1.0, None, None, front, False, max_evals=200
    )
    search.seed = 4
    assert {each.fitness.values for each in front} == set(map(tuple, search.run().F))


@pytest.mark.parametrize("loop", [deap_fs.eaMuPlusLambda, algorithms.eaMuPlusLambda])
@pytest.mark.parametrize("stock_operators", [False, True])
def test_register_nsga2_runs_under_either_loop(loop, stock_operators):
    random.seed(0)
    problem, toolbox = FeatureSelectionProblem(X.iloc[:, :4], y), base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem, crossover="uniform", pm=0.4)
    if stock_operators:
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=0.4)
    front = tools.ParetoFront()
    population, _ = loop(
        toolbox.population(n=20), toolbox, 20, 20, 0.5, 0.5, 15, None, front, False
    )
    assert all(any(each) for each in population)
    exact = NSGA2(problem).run()
    assert {each.fitness.values for each in front} == set(map(tuple, exact.F))


def test_ctrl_c_keeps_even_half_a_first_generation():
    calls = itertools.repeat(0)

    def scorer(model, X, y):
        if next(calls) == 3 * 7:
            raise KeyboardInterrupt
        return model.score(X, y)

    problem = FeatureSelectionProblem(X, y, GaussianNB(), scoring=scorer)
    calls = itertools.count()  # the problem has tried the scorer already
    result = NSGA2(problem, seed=0).run()
    assert (result.interrupted, result.n_evals) == (True, 7)
    assert len(result.F) > 0
    assert "interrupted" in str(result)


def test_the_log_has_the_indicators_of_the_population():
    result = NSGA2(FeatureSelectionProblem(X, y), seed=0).run(callback=lambda s: s.gen == 30)
    last, masks = result.logbook[-1], np.array(result.population)
    assert (result.stop_reason, last["evals"]) == ("callback", 31 * 60)
    assert (last["error"], last["size"]) == tuple(result.F[-1])
    assert last["distinct_masks"] == len(np.unique(masks, axis=0))
    assert (last["front_size"], last["left_out"]) == (
        len(result.F),
        pytest.approx(1 - masks.mean()),
    )


@pytest.mark.parametrize("place", ["log", "terminal", "notebook"])
def test_the_bar_shows_only_where_someone_watches(place, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", screen)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    NSGA2(FeatureSelectionProblem(X, y), max_evals=120, seed=0).run()
    assert ("best search error" in screen.getvalue()) == (place != "log")


def test_names_print_as_text():
    features, target = load_wine(return_X_y=True)
    search = NSGA2(FeatureSelectionProblem(features[:, [6]], target, feature_names=["<b>dose</b>"]))
    assert repr(search).startswith("NSGA2(<FeatureSelectionProblem: classification, 178")
    result = search.run()
    assert str(result).splitlines()[-1].split() == ["1", f"{result.F[0, 0]:.4g}", "<b>dose</b>"]
    assert "&lt;b&gt;dose" in result._repr_html_()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (NSGA2, {"max_evals": 59}, "below pop_size"),
        (NSGA2, {"crossover": "two_point"}, "crossover must be"),
        (NSGA2, {"pm": 2}, "pm must be"),
        (NSGA2, {"seed": "lucky"}, "seed must be"),
        (NSGA2, {"popsize": 10}, "popsize"),
        (NSGA2, {"pop_size": 10**10, "max_evals": 10**10}, "lower pop_size"),
        (DAEA, {"problem": X}, "FeatureSelectionProblem"),
        (SparseNSGA2, {"scores": "anova"}, "scores must be"),
        (MOFSRFGA, {"scores": [1, 2]}, "30 columns"),
    ],
)
def test_bad_options_fail_before_the_search(method, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(**{"problem": FeatureSelectionProblem(X, y), **options})
