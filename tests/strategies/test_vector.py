import copy
import pickle

import numpy as np
import pytest
from deap import creator, tools

from deap_fs import EMNA, Vector


@pytest.fixture
def point():
    point = Vector(x for x in (3, 4))
    point.fitness.values = (25,)
    return point


def test_fitness_behaves_as_deaps(point, make_class):
    stock = make_class(list, (-1.0,))().fitness
    stock.values = (25,)
    assert (point.fitness.values, point.fitness.wvalues) == (stock.values, stock.wvalues)
    del point.fitness.values
    assert (point.fitness.valid, point.fitness.values) == (False, ())
    with pytest.raises(TypeError, match="one objective"):
        point.fitness.values = (1, 2)


def test_arithmetic_gives_plain_arrays_and_numbers(point):
    assert type(point * 2) is np.ndarray
    for number in (point.sum(), point.mean(), point.max(), point @ point, np.linalg.norm(point)):
        assert isinstance(number, float)


def test_rows_of_a_reshaped_vector_are_arrays():
    weights, bias = Vector(range(4)).reshape(2, 2)
    assert (weights + bias).tolist() == [2, 4]


def test_an_in_place_operator_keeps_the_individual(point):
    same = point
    point += 1
    assert point is same
    assert list(point) == [4, 5]


@pytest.mark.parametrize("derive", [Vector.copy, lambda point: point[:1]])
def test_a_copy_or_slice_has_its_own_empty_fitness(point, derive):
    other = derive(point)
    assert not other.fitness.valid
    other.fitness.values = (1,)
    assert point.fitness.values == (25,)
    assert not Vector([0]).fitness.valid


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda point: pickle.loads(pickle.dumps(point))])
def test_a_clone_keeps_its_fitness_and_shares_nothing(point, clone):
    twin = clone(point)
    point[0], point.fitness.values = 0, (16,)
    assert (twin.tolist(), twin.fitness.values) == ([3, 4], (25,))


def test_stock_archives_take_ties(point):
    other = Vector([4, 3])
    other.fitness.values = (25,)
    for archive in (tools.HallOfFame(3), tools.ParetoFront()):
        archive.update([point, copy.deepcopy(point), other])
        assert len(archive) == 2
    assert point != other
    assert ((point == 3).tolist(), (point != 3).tolist()) == ([True, False], [False, True])


def test_a_derived_class_keeps_its_weights_in_copies(make_class):
    assert make_class(Vector, (1.0, -1.0))([1, 2]).copy().fitness.weights == (1.0, -1.0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda point: pickle.loads(pickle.dumps(point))])
def test_a_clone_keeps_other_attributes(point, clone):
    point.steps = [1]
    twin = clone(point)
    point.steps.append(2)
    assert twin.steps == [1]


@pytest.mark.parametrize("container", [list, creator.class_replacers[np.ndarray]])
@pytest.mark.parametrize("extra", [{}, {"steps": list}, {"age": 0}])
def test_sampled_individuals_are_as_their_constructor_makes_them(container, extra, make_class):
    kind = creator.MetaCreator(
        "Point", container, {"fitness": make_class(list, (1,)).fitness} | extra
    )
    first, second = EMNA([0.0] * 3, 1.0, 2, 2, seed=0).generate(kind)
    made = kind(list(first))
    assert (type(first), list(first), vars(first)) == (kind, list(made), vars(made))
    assert type(first.fitness) is type(made.fitness)
    assert first.fitness is not second.fitness
