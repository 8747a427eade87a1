import copy
import random
from collections import Counter
from math import inf, nan

import pytest
from deap import base, tools
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_fs import Mask, selBinaryTournament, selNSGA2


@settings(max_examples=250)
@given(st.integers(1, 5), st.sampled_from([2, 5, 1000]), st.integers(0, 10**6))
def test_survivors_and_distances_are_deaps(with_fitness, n_objectives, levels, seed):
    rng = random.Random(seed)
    weights = [rng.choice([-1.0, 1.0, 2.0, -0.1]) for _ in range(n_objectives)]
    rows = [[rng.randrange(levels) / 10 for _ in weights] for _ in range(rng.randint(1, 60))]
    k = rng.randint(0, len(rows) + 2)

    def outcome(select):
        individuals = with_fitness(rows, weights)
        chosen = select(individuals, k)
        distances = [getattr(each.fitness, "crowding_dist", None) for each in individuals]
        fronts = tools.sortNondominated(individuals, len(individuals))
        rank = {each[0]: number for number, front in enumerate(fronts) for each in front}
        return distances, sorted((rank[each[0]], each.fitness.crowding_dist) for each in chosen)

    assert outcome(selNSGA2) == outcome(tools.selNSGA2)


def test_an_infinite_objective_gives_no_nan(with_fitness):
    front = with_fitness([(inf, 0), (0.5, 1), (0.3, 2), (0.1, 3)])
    selNSGA2(front, 4)
    expected = [inf, 0.2 / 0.8 + 2 / 6, 0.4 / 0.8 + 2 / 6, inf]
    assert [each.fitness.crowding_dist for each in front] == pytest.approx(expected)


def test_nan_ranks_last(with_fitness):
    individuals = with_fitness([(nan, 1), (0.1, 3), (0.2, 2), (inf, inf), (0.0, nan)])
    assert sorted(selNSGA2(individuals, 3)) == [[1], [2], [3]]
    assert len(selNSGA2(with_fitness([(nan, nan)] * 3), 2)) == 2


def test_a_violated_constraint_ranks_last():
    fitness = type("Fitness", (base.ConstrainedFitness,), {"weights": (-1.0, -1.0)})
    violating, feasible = Mask([1]), Mask([0])
    violating.fitness, feasible.fitness = fitness(constraint_violation=[True]), fitness((9, 9))
    assert selNSGA2([violating, feasible], 1) == [feasible]


@pytest.mark.parametrize("k", [0, 5, 9, 10, 23])
def test_tournament_returns_exactly_k_of_clones(with_fitness, k):
    clones = copy.deepcopy(with_fitness([(i, 10 - i) for i in range(10)]))
    assert len(selBinaryTournament(clones, k)) == k


def test_tournament_prefers_rank_then_space(with_fitness):
    # Of the six pairs, each extreme wins two and half a tie, the middle one, the dominated none.
    individuals = with_fitness([(0, 4), (1, 1), (4, 0), (5, 5)])
    winners = selBinaryTournament(individuals, 6000, rng=random.Random(0))
    wins = Counter(each[0] for each in winners)
    assert [wins[i] for i in range(4)] == pytest.approx([2500, 1000, 2500, 0], rel=0.08)


def test_bad_input_is_named(with_fitness):
    with pytest.raises(ValueError, match="evaluate it first"):
        selNSGA2([Mask([1])], 1)
    with pytest.raises(ValueError, match="nd must be"):
        selNSGA2([], 1, nd="fast")
    with pytest.raises(ValueError, match="different numbers of objectives"):
        selNSGA2(with_fitness([(1, 2)]) + with_fitness([(1,)], (1.0,)), 1)
    with pytest.raises(ValueError, match="empty"):
        selBinaryTournament([], 1)
