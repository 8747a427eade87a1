import numpy as np
import pytest

from deap_fs import PBIL, UMDA

MASKS = [[1, 1, 0, 0, 1], [0, 0, 1, 1, 1], [1, 0, 0, 0, 1]]


def test_umda_takes_frequencies_within_margins(evaluated):
    strategy = UMDA(5, 2, 3)
    strategy.update(evaluated(MASKS, [1, 9, 2]))
    assert strategy.probabilities == pytest.approx([0.8, 0.5, 0.2, 0.2, 0.8])


def test_pbil_moves_part_of_the_way_then_mutates(evaluated):
    strategy = PBIL(50, mutation_rate=1, margin=0, seed=0)
    strategy.update(evaluated([mask * 10 for mask in MASKS], [1, 9, 2]))
    learnt = np.array([0.65, 0.65, 0.35, 0.35, 0.65] * 10)
    assert set(((strategy.probabilities - 0.95 * learnt) / 0.05).round(9)) == {0, 1}


def test_pbil_mutates_a_tenth_of_the_bits_and_keeps_a_sparse_search_sparse(evaluated):
    fair, sparse = PBIL(5000, seed=0), PBIL(5000, start=0.001, seed=0)
    empty = evaluated([[0] * 5000], [0])
    fair.update(empty)
    assert np.mean(~np.isclose(fair.probabilities, 0.35)) == pytest.approx(0.1, abs=0.015)
    for _ in range(20):
        sparse.update(empty)
    assert sparse.probabilities.sum() < 2


@pytest.mark.parametrize(("n_bits", "margin"), [(1, 0.25), (2, 0.25), (50, 0.02)])
def test_the_default_margin_also_bounds_the_start(n_bits, margin):
    assert UMDA(n_bits, 1, 2, start=0).probabilities.tolist() == [margin] * n_bits


def test_bits_follow_their_own_start():
    masks = UMDA(3, 1, 20_000, start=[0.05, 0.5, 1], margin=0, seed=0).generate(list)
    assert np.mean(masks, axis=0) == pytest.approx([0.05, 0.5, 1], abs=0.01)


def test_bits_of_an_array_individual_add_up_without_overflow(make_class):
    [ones] = UMDA(300, 1, 1, start=1, margin=0).generate(make_class(np.ndarray, (1.0,)))
    assert sum(ones) == ones @ ones == 300


@pytest.mark.parametrize("kind", [UMDA, PBIL])
def test_onemax_is_solved_and_margins_keep_the_search_open(run, bit_string, kind):
    best, logbook = run(kind(30, 5, 40, seed=0), lambda x: (-sum(x), -sum(x)), 40, bit_string)
    assert sum(best) == 30
    assert logbook.stop_reason == "ngen"


def test_without_margins_fixation_stops_the_run(run):
    strategy = UMDA(20, 10, 40, margin=0, seed=0)
    assert run(strategy, lambda x: (sum(x),), 99)[1].stop_reason == "converged"
    assert len(set(map(tuple, strategy.generate(list)))) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_bits", 0),
        ("mu", 21),
        *[("start", value) for value in (2, np.nan, [0.5, 0.5], "sparse")],
        *[("margin", value) for value in (-0.1, 0.5)],
        *[("learning_rate", value) for value in (0, 1.5)],
        ("mutation_rate", 2),
        ("mutation_shift", -1),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        PBIL(**{"n_bits": 5, name: value})
