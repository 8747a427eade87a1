import random
from collections import Counter

import numpy as np
import pytest
from deap import base

from deap_fs import Mask, cxOnePoint, cxUniform, mutFlipBit
from deap_fs.operators import varTournament


@pytest.mark.parametrize("crossover", [cxOnePoint, cxUniform])
def test_crossover_loses_no_gene(bit_string, crossover):
    rng = random.Random(0)
    for _ in range(20):
        first, second = bit_string([0] * 40), bit_string([1] * 40)
        children = crossover(first, second, rng=rng)
        assert children[0] is first
        assert children[1] is second
        assert [int(a) + int(b) for a, b in zip(first, second)] == [1] * 40
        assert 0 < sum(first) < 40


def test_one_point_cuts_everywhere_equally(bit_string):
    rng = np.random.default_rng(0)
    tails = Counter(
        tuple(cxOnePoint(bit_string([0] * 4), bit_string([1] * 4), rng=rng)[0]) for _ in range(900)
    )
    assert set(tails) == {(0, 1, 1, 1), (0, 0, 1, 1), (0, 0, 0, 1)}
    assert min(tails.values()) > 250


def test_one_bit_parents_stay(bit_string):
    assert [list(child) for child in cxOnePoint(bit_string([0]), bit_string([1]))] == [[0], [1]]


def test_parents_of_different_lengths():
    assert cxOnePoint([0, 0], [1, 1, 1]) == ([0, 1, 1], [1, 0])
    assert cxOnePoint(Mask([0, 0]), Mask([1, 1, 1])) == ([0, 1], [1, 0, 1])


@pytest.mark.parametrize("rate", [0.0, 0.004, 0.2, 0.5, 1.0])
def test_rates_are_honoured(bit_string, rate):
    rng, zeros = np.random.default_rng(1), [0] * 1000
    flips = [sum(map(int, mutFlipBit(bit_string(zeros), rate, rng=rng)[0])) for _ in range(40)]
    swaps = [
        sum(map(int, cxUniform(bit_string(zeros), bit_string([1] * 1000), rate, rng=rng)[0]))
        for _ in range(40)
    ]
    tolerance = 4 * (1000 * rate * (1 - rate) / 40) ** 0.5
    assert [np.mean(flips), np.mean(swaps)] == pytest.approx([1000 * rate] * 2, abs=tolerance)


def test_default_mutation_flips_each_bit_once_in_d(bit_string):
    rng = random.Random(2)
    flips = np.mean([list(mutFlipBit(bit_string([0] * 5), rng=rng)[0]) for _ in range(2000)], 0)
    assert flips == pytest.approx([0.2] * 5, abs=0.035)


@pytest.mark.parametrize("operator", [cxOnePoint, cxUniform, lambda a, b, **o: mutFlipBit(a, **o)])
def test_global_seed_is_followed_unless_a_generator_is_given(operator):
    def child(seed, **options):
        random.seed(seed)
        return operator([0] * 500, [1] * 500, **options)[0]

    assert child(1) == child(1) != child(3)
    assert child(1, rng=random.Random(5)) == child(3, rng=random.Random(5))
    assert random.getstate() == random.Random(3).getstate()


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="indpb"):
        mutFlipBit([0], 5)
    with pytest.raises(TypeError, match="rng must be a generator"):
        mutFlipBit([0], rng=0)


@pytest.mark.parametrize("lambda_", [1, 6, 7])
def test_children_never_alias_parents(bit_string, lambda_):
    toolbox = base.Toolbox()
    toolbox.register("mate", cxOnePoint)
    toolbox.register("mutate", mutFlipBit)
    parents = [bit_string([1, 0, 1]) for _ in range(3)]
    for parent in parents:
        parent.fitness.values = (0.5, 2)
    children = varTournament(parents, toolbox, lambda_, 0.0, 0.0)
    assert len({id(each) for each in parents + children}) == 3 + lambda_
    assert [each.fitness.valid for each in parents + children] == [True] * 3 + [False] * lambda_
