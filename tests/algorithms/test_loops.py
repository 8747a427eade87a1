import functools
import random
from math import nan

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, cma, tools
from hypothesis import given
from hypothesis import strategies as st

import deap_fs
from deap_fs.algorithms._archive import update_archive


def halves(bits):
    return sum(bits[:7]), sum(bits[4:])


@pytest.fixture
def toolbox(make_class):
    kind = make_class(list, (1.0, -2.0))
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: kind(random.choices((0, 1), k=12)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", halves)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    toolbox.register("select", tools.selNSGA2)
    return toolbox


@pytest.fixture
def cma_toolbox(make_class):
    def build():
        np.random.seed(0)
        strategy = cma.Strategy([3.0] * 4, 1.0, lambda_=10)
        toolbox = base.Toolbox()
        toolbox.register("evaluate", benchmarks.sphere)
        toolbox.register("generate", strategy.generate, make_class(list, (-1.0,)))
        toolbox.register("update", strategy.update)
        return toolbox

    return build


def run(toolbox, ngen=None, **options):
    random.seed(0)
    start = toolbox.population(10)
    return deap_fs.eaMuPlusLambda(start, toolbox, 10, 10, 0.5, 0.5, ngen, verbose=False, **options)


def described(individuals):
    return [(list(each), each.fitness.values) for each in individuals]


def statistics():
    stats = tools.Statistics(lambda individual: individual.fitness.values)
    stats.register("mean", np.mean)
    return tools.MultiStatistics(fitness=stats)


ARCHIVES = [tools.ParetoFront, functools.partial(tools.HallOfFame, 4)]


@pytest.mark.parametrize("make_archive", ARCHIVES)
@pytest.mark.parametrize("seed", range(3))
def test_mu_plus_lambda_is_deaps(toolbox, make_archive, seed, capsys):
    def outcome(loop):
        random.seed(seed)
        archive, start = make_archive(), toolbox.population(12)
        population, log = loop(start, toolbox, 10, 15, 0.5, 0.3, 12, statistics(), archive)
        assert population is start
        printed = capsys.readouterr().out
        return (
            described(population),
            described(archive),
            log,
            log.chapters,
            printed,
            random.random(),
        )

    assert outcome(deap_fs.eaMuPlusLambda) == outcome(algorithms.eaMuPlusLambda)


@pytest.mark.parametrize("make_archive", ARCHIVES)
def test_generate_update_is_deaps(cma_toolbox, make_archive, capsys):
    def outcome(loop):
        archive = make_archive()
        population, log = loop(cma_toolbox(), 15, archive, statistics())
        return described(population), described(archive), log, log.chapters, capsys.readouterr().out

    assert outcome(deap_fs.eaGenerateUpdate) == outcome(algorithms.eaGenerateUpdate)


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from(ARCHIVES))
def test_archives_end_as_deap_leaves_them(with_fitness, seed, n_objectives, make_archive):
    rng, ours, theirs = random.Random(seed), make_archive(), make_archive()
    weights = [rng.choice([-1.0, 3.0]) for _ in range(n_objectives)]
    for _ in range(5):
        rows = [[rng.randrange(4) for _ in weights] for _ in range(rng.randrange(9))]
        update_archive(ours, with_fitness(rows, weights))
        theirs.update(with_fitness(rows, weights))
        assert (described(ours), ours.keys) == (described(theirs), theirs.keys)


@pytest.mark.parametrize("make_archive", ARCHIVES)
def test_nan_never_enters_an_archive(with_fitness, make_archive):
    archive = make_archive()
    update_archive(archive, with_fitness([(nan, 0)]))
    update_archive(archive, with_fitness([(0.1, 3), (0.2, 2), (nan, 1)]))
    assert [each.fitness.values for each in archive] == [(0.1, 3), (0.2, 2)]


def test_ndarray_individuals_have_float_fitness_and_fit_a_stock_front(toolbox, make_class):
    kind = make_class(np.ndarray, (1.0, -1.0))
    toolbox.register("population", lambda n: [kind(random.choices((0, 1), k=4)) for _ in range(n)])
    toolbox.register("evaluate", lambda bits: (bits.sum(), bits.sum()))
    toolbox.register("mate", deap_fs.cxOnePoint)
    toolbox.register("mutate", deap_fs.mutFlipBit)
    front = tools.ParetoFront()
    run(toolbox, 5, halloffame=front)
    assert {type(value) for each in front for value in each.fitness.values} == {float}
    assert len({tuple(each) for each in front}) == len(front) > 5


@pytest.mark.parametrize("budget", [10, 37, 40])
def test_the_budget_is_spent_exactly(toolbox, budget):
    calls = []
    toolbox.register("evaluate", lambda bits: calls.append(bits) or halves(bits))
    _, log = run(toolbox, max_evals=budget)
    assert (len(calls), sum(log.select("nevals")), log.stop_reason) == (budget, budget, "max_evals")


def test_a_strategy_gets_whole_generations(cma_toolbox):
    population, log = deap_fs.eaGenerateUpdate(cma_toolbox(), None, verbose=False, max_evals=35)
    assert log.select("nevals") == [10, 10, 10]
    assert all(each.fitness.valid for each in population)
    assert deap_fs.eaGenerateUpdate(cma_toolbox(), 0) == ([], [])


def test_other_ways_to_stop(toolbox):
    _, log = run(toolbox, callback=lambda state: state.n_evals >= 30)
    assert (len(log), log.stop_reason) == (3, "callback")
    _, log = run(toolbox, max_time=1e-9)
    assert (len(log), log.stop_reason) == (1, "max_time")
    toolbox.register("evaluate", lambda bits: (1, 1))
    _, log = run(toolbox, patience=4, halloffame=tools.ParetoFront())
    assert (len(log), log.stop_reason) == (5, "stagnation")


def test_a_batch_objective_is_called_once_a_generation_unless_decorated(toolbox):
    sizes = []

    def objective(rows):
        sizes.append(len(rows))
        return np.column_stack([rows[:, :7].sum(axis=1), rows[:, 4:].sum(axis=1)])

    expected = described(run(toolbox, 3)[0])
    toolbox.register("evaluate", deap_fs.vectorized(objective))
    assert (described(run(toolbox, 3)[0]), sizes) == (expected, [10] * 4)
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda bits: False, (7, 7)))
    assert {each.fitness.values for each in run(toolbox, 1)[0]} == {(7, 7)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_evals": 9}, "max_evals=9 is below"),
        ({}, "Nothing would end"),
        ({"patience": 2}, "halloffame"),
        ({"max_time": -1}, "max_time"),
        ({"ngen": 2, "callback": 3}, "callback must be"),
    ],
)
def test_bad_options_fail_before_any_evaluation(toolbox, options, message):
    toolbox.register("evaluate", pytest.fail)
    with pytest.raises((ValueError, TypeError), match=message):
        run(toolbox, **options)


def test_bad_rates_and_values_are_explained(toolbox):
    with pytest.raises(ValueError, match="varTournament"):
        deap_fs.eaMuPlusLambda([], toolbox, 4, 4, 0.9, 1.0, 3)
    with pytest.raises(ValueError, match="set ngen"):
        deap_fs.eaMuPlusLambda([], toolbox, 4, 4, 0, 0, None, max_evals=50)
    toolbox.register("evaluate", sum)
    with pytest.raises(TypeError, match="a tuple of 2 numbers"):
        run(toolbox, 1)
