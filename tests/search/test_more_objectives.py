"""Searches, results and checkpoints under other objectives than the default two."""

import random
from functools import cache
from itertools import product

import moocore
import numpy as np
import pytest
from deap import algorithms, base, tools
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB

import deap_fs
from deap_fs import DAEA, MOFSRFGA, NSGA2, FeatureSelectionProblem, Result, SparseEA, SparseNSGA2
from deap_fs.storage import StorageError

WIDE, y = (part[::3] for part in load_breast_cancer(return_X_y=True))
X, COSTS = WIDE[:, [0, 1, 4, 8, 9, 11, 14]], np.array([9, 4, 3, 2, 1.5, 1, 0.5])
SPECIFICITY = make_scorer(recall_score, pos_label=0)
THREE = ["recall", ("1 - specificity", SPECIFICITY), "cost"]
EVERY = pytest.mark.parametrize("method", [NSGA2, MOFSRFGA, SparseEA, DAEA, SparseNSGA2])
OFFSET = 0


def seven(objectives=THREE, **options):
    return FeatureSelectionProblem(
        X, y, GaussianNB(), objectives=objectives, costs=COSTS, **options
    )


def position(mask):
    return mask.nonzero()[0].mean() + OFFSET


def wide(objectives, **options):
    return FeatureSelectionProblem(WIDE, y, GaussianNB(), objectives=objectives, **options)


def best_of(values):
    return sorted(moocore.filter_dominated(np.round(list(values), 10)).tolist())


def rows(values):
    return sorted(np.round(list(values), 10).tolist())


@cache
def brute_force():
    def both(model, X, y):
        is_right = model.predict(X) == y
        return {"positive": is_right[y == 1].mean(), "negative": is_right[y == 0].mean()}

    values = []
    for mask in np.array(list(product([False, True], repeat=7)))[1:]:
        scores = cross_validate(GaussianNB(), X[:, mask], y, cv=3, scoring=both)
        errors = [1 - scores[f"test_{name}"].mean() for name in ("positive", "negative")]
        values.append([*errors, COSTS[mask].sum()])
    return best_of(values)


@EVERY
def test_the_front_of_three_objectives_is_the_brute_force_one(method):
    problem = seven()
    assert rows(method(problem, seed=0).run().F) == brute_force()
    # That run lists every mask. The method's own operators find the same front.
    # MOFSRFGA never adds the column with the lowest feature score, so it gets equal ones.
    search = method(problem, scores=np.ones(7)) if method is MOFSRFGA else method(problem)
    toolbox, front = base.Toolbox(), tools.ParetoFront()
    search.register(toolbox, random.Random(0))
    population = toolbox.population(40)
    deap_fs.eaMuPlusLambda(population, toolbox, 40, 40, search.pc, 1.0, 40, None, front, False)
    assert rows({mask.fitness.values for mask in front}) == brute_force()


@pytest.mark.parametrize("loop", [deap_fs.eaMuPlusLambda, algorithms.eaMuPlusLambda])
def test_deaps_nsga3_finds_the_brute_force_front(loop):
    toolbox, front = base.Toolbox(), tools.ParetoFront()
    random.seed(0)
    np.random.seed(0)
    deap_fs.register_nsga2(toolbox, seven())
    toolbox.register("select", tools.selNSGA3, ref_points=tools.uniform_reference_points(3, 8))
    loop(toolbox.population(48), toolbox, 48, 48, 0.4, 0.6, 40, halloffame=front, verbose=False)
    assert rows({mask.fitness.values for mask in front}) == brute_force()


@EVERY
@pytest.mark.parametrize(
    "objectives",
    [
        ["size", "error"],
        ["recall", SPECIFICITY],
        [("position", position), "size"],
        ["size", "cost", ("position", position), "roc_auc"],
    ],
)
def test_the_front_is_the_best_of_all_that_keep_the_constraints(method, objectives):
    problem = wide(objectives, costs=np.arange(30), max_cost=60, required=[3], max_features=6)
    seen = []
    result = method(problem, pop_size=12, max_evals=100, seed=0).run(
        callback=lambda state: seen.extend(mask.fitness.values for mask in state.offspring)
    )
    assert np.isfinite(seen).all()
    assert rows(result.F) == best_of(seen)
    assert problem.evaluate_batch(result.masks) == list(map(tuple, result.F))


def test_a_strategy_gets_masks_with_the_problems_fitness():
    toolbox, front = base.Toolbox(), tools.ParetoFront()
    deap_fs.register_eda(toolbox, problem := seven(), deap_fs.UMDA(7, mu=5, lambda_=20, seed=0))
    deap_fs.eaGenerateUpdate(toolbox, 2, front, verbose=False)
    assert len(front[0].fitness.values) == 3
    assert front[0].fitness.values == problem(front[0])


def test_a_fitness_of_another_length_is_explained():
    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, seven())
    with pytest.raises(TypeError, match=r"problem\.fitness_class"):
        deap_fs.eaMuPlusLambda([deap_fs.Mask([1] * 7)], toolbox, 1, 1, 0.5, 0.5, 1)


def test_names_in_the_table_the_frame_and_the_logbook(capsys):
    result = NSGA2(seven()).run(progress=True)
    names = ["search error (1 - recall)", "1 - specificity", "cost"]
    assert str(result).splitlines()[1].split() == " ".join(["cost", *names[:2], "names"]).split()
    assert str(result).splitlines()[2].split()[::3] == ["0.5", "x6"]
    assert result.F[:, 2].tolist() == sorted(COSTS @ result.masks.T)
    frame = result.to_frame()
    assert (frame[names].to_numpy() == result.F).all()
    assert frame["names"].tolist() == result.subsets
    best = result.F[result.pick(0)]
    assert result.logbook.header[3:6] == names
    assert [result.logbook[-1][name] for name in names] == [best[0], result.F[:, 1].min(), best[2]]
    assert f"best {names[0]} {best[0]:.4g} at cost {best[2]:g}" in capsys.readouterr().err


def test_a_pick_is_the_lowest_within_the_bounds():
    result = NSGA2(seven()).run()
    row = result.pick("1 - specificity", at_most={"cost": 6, 0: 0.3})
    expected = min(each[1] for each in brute_force() if each[2] <= 6 and each[0] <= 0.3)
    assert result.F[row, 1] == pytest.approx(expected)
    with pytest.raises(ValueError, match="No subset"):
        result.pick(0, at_most={"cost": 0.1})
    with pytest.raises(ValueError, match="no objective 'error'"):
        result.pick("error")


@pytest.mark.parametrize("objectives", [THREE, ["size", "error"], ["error", ("cost", position)]])
def test_a_result_is_saved_with_its_objectives(objectives, tmp_path):
    result = NSGA2(problem := seven(objectives)).run()
    result.save(tmp_path / "result")
    loaded = Result.load(tmp_path / "result")
    assert (loaded.F.tolist(), str(loaded)) == (result.F.tolist(), str(result))
    assert loaded.objective_kinds == problem.objective_kinds
    assert {type(mask.fitness) for mask in loaded.population} == {problem.fitness_class}


@EVERY
def test_a_run_resumes_exactly(method, tmp_path):
    def run(**options):
        problem = wide(["size", ("position", position), "error"])
        result = method(problem, pop_size=10, max_evals=80, seed=0).run(**options)
        return result.F.tolist(), result.subsets, result.logbook.select("position"), problem.cache

    run(checkpoint=tmp_path / "run", callback=lambda state: state.gen == 2)
    assert run(checkpoint=tmp_path / "run") == run()


def test_a_checkpoint_refuses_other_objectives(tmp_path, monkeypatch):
    def run(objectives, name="run"):
        return NSGA2(wide(objectives), 10, 30, seed=0).run(checkpoint=tmp_path / name).F.tolist()

    first = ["error", "recall", ("position", position)]
    run(first)
    edited = [*first[:2], ("position", lambda mask: 0)]
    for other in None, first[::-1], first[:2], ["error", "f1", first[2]], edited:
        with pytest.raises(StorageError, match="objectives"):
            run(other)
    monkeypatch.setitem(globals(), "OFFSET", 1)
    with pytest.raises(StorageError, match="OFFSET was 0 and is now 1"):
        run(first)
    assert run(None, "default") == run(["error", "size"], "default")
    with pytest.raises(StorageError, match="objectives"):
        run(["size", "error"], "default")


def test_stats_are_logged_resumed_and_saved(tmp_path):
    sizes, path = tools.Statistics(sum), tmp_path / "run"
    sizes.register("largest", max)
    search, expected = NSGA2(wide(None), 10, 60, seed=0), []
    plain = search.run(callback=lambda state: expected.append(max(map(sum, state.population))))
    search.run(stats=sizes, checkpoint=path, callback=lambda state: state.gen == 2)
    result = search.run(stats=sizes, checkpoint=path)
    assert (result.logbook.select("largest"), result.F.tolist()) == (expected, plain.F.tolist())
    assert result.logbook.header == [*plain.logbook.header, "largest"]
    with pytest.raises(StorageError, match="statistics"):
        search.run(checkpoint=path)
    search.run(stats=tools.MultiStatistics(bits=sizes)).save(tmp_path / "result")
    assert Result.load(tmp_path / "result").logbook.chapters["bits"].select("largest") == expected


def test_a_name_that_the_logbook_uses_is_refused_before_the_run():
    problem = wide(None)
    with pytest.raises(ValueError, match="stats has the name 'size'"):
        NSGA2(problem).run(stats=tools.MultiStatistics(size=tools.Statistics(sum)))
    with pytest.raises(TypeError, match="stats must be"):
        NSGA2(problem).run(stats=np.mean)
    with pytest.raises(ValueError, match="objectives has the name 'gen'"):
        NSGA2(wide(["error", ("gen", position)])).run()
    assert problem.n_computed == 0
