"""The published methods' operators, against outcomes worked by hand."""

import random
from collections import Counter

import numpy as np
import pytest

from deap_fs import Mask
from deap_fs.operators import mutDuel, selDistinctNSGA2
from deap_fs.operators._duels import duel_winners
from deap_fs.search.daea import cxDifferences, mutBalanced, selDAEA
from deap_fs.search.mofs_rfga import cxMajority, selDominanceTournament
from deap_fs.search.sparse_ea import cxDuel
from deap_fs.search.sparse_nsga2 import cxShare


@pytest.fixture
def shares(bit_string):
    """Return how often an operator makes each first child from parents written as text."""

    def count(operator, *parents, **options):
        rng, children = random.Random(0), Counter()
        for _ in range(1500):
            made = [bit_string([int(bit) for bit in parent]) for parent in parents]
            children["".join(str(int(bit)) for bit in operator(*made, rng=rng, **options)[0])] += 1
        return {child: times / 1500 for child, times in children.items()}

    return count


def about(**expected):
    return pytest.approx({bits.lstrip("_"): share for bits, share in expected.items()}, abs=0.04)


def evaluated(bits, values):
    mask = Mask([int(bit) for bit in bits])
    mask.fitness.values = values
    return mask


def test_duel_mutation(shares):
    assert shares(mutDuel, "1100", scores=[1, 2, 3, 4]) == about(_0100=0.5, _1101=0.5)
    assert shares(mutDuel, "1", scores=[1]) == about(_0=0.5, _1=0.5)
    with pytest.raises(ValueError, match="2 values for 3 bits"):
        mutDuel([0, 1, 0], [1, 2])


def test_majority_crossover(shares):
    # All three hold feature 0, two hold 1 and 2, and one holds 3 and 4.
    children = shares(cxMajority, "11110", "11001", "10100", scores=[0, 2, 1, 3, 4])
    assert children == about(_11000=0.5, _11101=0.5)


def test_sparse_ea_duels_draw_with_replacement(shares):
    children = shares(cxDuel, "1110", "1001", scores=[0, 1, 2, 3])
    assert children == about(_1010=3 / 8, _1100=1 / 8, _1111=1 / 2)


def test_only_a_duel_with_replacement_lets_the_worst_win():
    scores, rng = np.array([3.0, 1.0, 2.0]), random.Random(0)
    assert duel_winners(200, scores, rng).tolist() == [True, False, True]
    assert duel_winners(200, scores, rng, replace=True).all()


def test_crossovers_of_differing_bits(shares):
    assert shares(cxDifferences, "110", "101") == about(_100=0.5, _111=0.5)
    assert shares(cxDifferences, "110", "100") == about(_110=1)
    assert shares(cxShare, "110", "101") == about(_110=1 / 3, _101=1 / 3, _100=1 / 6, _111=1 / 6)


def test_balanced_mutation(shares):
    children = shares(mutBalanced, "1000000000")
    dropped = sum(share for child, share in children.items() if child[0] == "0")
    assert dropped == pytest.approx(0.2 / 2 + 0.8 / 10, abs=0.03)


def test_dominance_tournament():
    population = [evaluated("10", (0.1, 1)), evaluated("11", (0.2, 2))]
    assert selDominanceTournament(population, 20) == [population[0]] * 20


def test_one_survivor_per_objective_vector_and_the_newest():
    old, new, worse = (evaluated(*e) for e in [("10", (0.1, 1)), ("01", (0.1, 1)), ("11", (1, 2))])
    assert selDistinctNSGA2([old, worse, new], 3) == [new, worse]


def test_daea_thins_look_alikes():
    alike = [evaluated(bits, (0.1, 3)) for bits in ("111000000", "110100000", "110010000")]
    unlike = evaluated("000000111", (0.1, 3))
    worse = [evaluated("111100000", (0.2, 4)), evaluated("111110000", (0.3, 5))]
    chosen = selDAEA([*alike, unlike, *worse], 3, rng=random.Random(0))
    assert (sum(mask in alike for mask in chosen), unlike in chosen, worse[0] in chosen) == (1,) * 3


def test_daea_prefers_rare_sizes_and_pads():
    first = [evaluated("1000", (0.3, 1)), evaluated("1110", (0.1, 3))]
    second = [evaluated("0100", (0.5, 1)), evaluated("1100", (0.4, 2)), evaluated("0111", (0.2, 3))]
    assert selDAEA(first + second, 3)[-1] is second[1]
    assert len(selDAEA(first + first, 4)) == 4
