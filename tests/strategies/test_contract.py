"""What holds for every strategy."""

import array
import gc
import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, creator

from deap_fs import EMNA, PBIL, UMDA, AMaLGaM, Mask, Vector, eaGenerateUpdate

MAKERS = {
    "EMNA": partial(EMNA, [1.0] * 6, 2.0, 15, 60),
    "EMNA-full": partial(EMNA, [1.0] * 6, 2.0, 15, 60, covariance="full", bounds=(-9, 9)),
    "AMaLGaM": partial(AMaLGaM, [1.0] * 6, 2.0),
    "UMDA": partial(UMDA, 6, 15, 60),
    "PBIL": partial(PBIL, 6),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def squares(individual):
    return (sum(x * x for x in individual),)


@pytest.mark.parametrize("loop", [algorithms.eaGenerateUpdate, eaGenerateUpdate])
@pytest.mark.parametrize("container", [list, np.ndarray, Vector])
@pytest.mark.parametrize("weight", [-1.0, 2.0])
def test_any_loop_individual_and_direction_give_the_same_run(
    make, run, make_class, loop, container, weight
):
    expected, strategy = make(seed=1), make(seed=1)
    run(expected, squares, 6)
    kind = make_class(container, (weight,))
    best, _ = run(strategy, lambda x: (-np.sign(weight) * squares(x)[0],), 6, kind, loop)
    assert type(best) is kind
    assert best.fitness.weights == (weight,)
    np.testing.assert_array_equal(strategy.generate(list), expected.generate(list))


def test_update_leaves_the_population_alone(make):
    strategy = make(seed=0)
    population = strategy.generate(Vector)
    for individual in population:
        individual.fitness.values = squares(individual)
    identities, points = list(map(id, population)), np.array(population)
    strategy.update(population)
    strategy.generate(Vector)
    assert list(map(id, population)) == identities
    np.testing.assert_array_equal(population, points)


@pytest.mark.parametrize("seed", [None, 3])
def test_a_pickled_strategy_continues_identically(make, run, seed):
    strategy = make(seed=seed)
    run(strategy, squares, 3)
    twin = pickle.loads(pickle.dumps(strategy))
    run(strategy, squares, 3)
    run(twin, squares, 3)
    assert strategy.generate(list) == twin.generate(list)


def test_state_is_plain_data(make, run):
    strategy = make(seed=0)
    run(strategy, squares, 3)
    plain = int | float | str | np.ndarray | np.random.Generator | None
    assert all(isinstance(value, plain) for value in vars(strategy).values())


def test_a_seed_leaves_the_global_streams_alone(make, run):
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    run(make(seed=np.random.default_rng(0)), squares, 3)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before


def test_without_a_seed_numpy_global_seed_decides(make):
    def sample(seed):
        strategy = make()
        np.random.seed(seed)
        return strategy.generate(list)

    assert sample(1) == sample(1) != sample(2)


def test_individuals_are_independent_of_each_other(make, make_class):
    for kind in (Vector, make_class(np.ndarray, (-1.0,))):
        first, second, *_ = make(seed=0).generate(kind)
        before = second.tolist()
        first[:] = 7
        first.fitness.values = (1.0,)
        assert second.tolist() == before
        assert not second.fitness.valid


def test_typed_arrays_and_functions_serve_as_ind_init(make):
    expected = make(seed=0).generate(list)
    typed = creator.MetaCreator("Typed", creator.class_replacers[array.array], {"typecode": "d"})
    assert list(map(list, make(seed=0).generate(typed))) == expected
    assert make(seed=0).generate(lambda row: row.tolist()) == expected


def test_the_loop_restores_the_garbage_collector_even_on_an_error(run):
    before = gc.get_threshold()
    with pytest.raises(ValueError, match="mask"):
        run(MAKERS["EMNA"](), squares, 1, Mask)
    assert gc.get_threshold() == before


@pytest.mark.parametrize("weight", [-1.0, 1.0])
def test_nan_ranks_after_even_the_worst_infinity(evaluated, weight):
    strategy = EMNA([0.0], 1.0, 2, 4)
    values = [np.nan, -weight * np.inf, np.nan, 5.0]
    strategy.update(evaluated([[100], [2], [100], [4]], values, (weight,)))
    assert strategy.centroid == [3]


def test_several_objectives_select_by_front_then_crowding(evaluated):
    # The lexicographic best three would include the dominated (0, 9) and (1, 8).
    values = [(0, 9), (0, 5), (1, 8), (np.nan, 0), (1, 4.9), (2, 3), (6, 0)]
    population = evaluated(np.eye(7).tolist(), values, (-1.0, -1.0))
    expected = np.array([0, 1, 0, 0, 0, 1, 1]) / 3
    emna, amalgam = EMNA([0] * 7, 1, 3, 7), AMaLGaM([0] * 7, 1, lambda_=9)
    umda, pbil = UMDA(7, 3, 7, margin=0), PBIL(7, 3, learning_rate=1, mutation_rate=0, margin=0)
    for strategy in (emna, amalgam, umda, pbil):
        strategy.update(population)
    for learnt in (emna.centroid, amalgam.centroid, umda.probabilities, pbil.probabilities):
        np.testing.assert_allclose(learnt, expected)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 0]], "at least mu=2"),
        ([[0], [1]], "2 finite numbers"),
        ([[0, np.nan], [1, 1]], "2 finite numbers"),
        ([[0, 0], [1]], "rows of one length"),
    ],
)
def test_a_wrong_population_is_refused(evaluated, points, message):
    with pytest.raises(ValueError, match=message):
        EMNA([0, 0], 1, 2, 4).update(evaluated(points, range(len(points))))


def test_an_unevaluated_population_is_refused(make):
    strategy = make()
    with pytest.raises(ValueError, match="evaluate it first"):
        strategy.update(strategy.generate(Vector))
