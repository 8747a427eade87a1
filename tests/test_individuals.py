import copy
import multiprocessing
import pickle
import random

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

from deap_fs import Mask
from deap_fs._individuals import flip, nth_unset, set_positions, unpack_key

BITS = st.lists(st.integers(0, 1), min_size=3, max_size=90)


@given(st.integers(1, 400).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1)))))
def test_both_forms_agree(case):
    length, chosen = case
    flags = [i in chosen for i in range(length)]
    by_flags, by_indices = Mask(flags), Mask.from_indices(chosen, length)
    assert by_flags.key() == by_indices.key()
    assert unpack_key(by_flags.key(), length).tolist() == sorted(chosen)
    assert list(by_indices) == flags
    assert by_indices.bits == sum(2**i for i in chosen)
    assert by_flags == by_indices == flags
    assert np.sum(by_flags) == by_flags.count(1) == length - by_flags.count(0) == len(chosen)


@pytest.mark.parametrize("n_flips", [0, 3, 60])
def test_flip_in_either_form(n_flips):
    expected = [(i < n_flips) != (i in (1, 70)) for i in range(80)]
    for mask in Mask.from_indices([1, 70], 80), Mask([i in (1, 70) for i in range(80)]):
        flip(mask, range(n_flips))
        assert list(mask) == expected


@given(BITS, st.integers(0, 999))
def test_stock_operators_treat_a_mask_as_a_list(bits, seed):
    def vary(kind):
        random.seed(seed)
        first, second = kind(bits), kind([1 - bit for bit in bits])
        tools.cxOnePoint(first, second)
        tools.cxTwoPoint(first, second)
        tools.cxUniform(first, second, 0.3)
        tools.mutFlipBit(first, 0.2)
        tools.mutShuffleIndexes(second, 0.2)
        tools.mutInversion(first)
        tools.mutUniformInt(second, 0, 1, 0.2)
        return list(first), list(second)

    assert vary(Mask) == vary(list)


@pytest.mark.parametrize("duplicate", [Mask.copy, copy.copy, copy.deepcopy, Mask.__invert__])
def test_a_copy_shares_nothing_that_can_change(duplicate):
    mask = Mask([1, 0, 1])
    mask.fitness.values, mask.history = (0.5, 2), ["born"]
    twin = duplicate(mask)
    twin[0], twin.fitness.values = 0, (0.1, 1)
    twin.history.append("changed")
    assert (mask, mask.fitness.values, mask.history) == ([1, 0, 1], (0.5, 2), ["born"])
    assert not Mask([1]).fitness.valid


def test_a_clone_of_a_derived_mask_keeps_its_own_slots_and_fitness(make_class):
    class Aged(Mask):
        __slots__ = ("age",)

    mask = make_class(Aged, (1.0,))([1, 0])
    mask.fitness.values, mask.age = (1,), [3]
    twin = copy.deepcopy(mask)
    assert (twin.age, twin.fitness.values) == ([3], (1,))
    assert twin.age is not mask.age
    assert twin.fitness is not mask.fitness


def test_inverse_has_no_stale_fitness():
    mask = Mask([1, 0, 1])
    mask.fitness.values = (0.5, 2)
    assert (~mask, (~mask).fitness.valid) == ([0, 1, 0], False)


def test_a_clone_does_not_copy_the_bits():
    mask = Mask(np.ones(100_000, dtype=bool))
    assert copy.deepcopy(mask).bits is mask.bits
    assert len(pickle.dumps(mask)) < 13_000


def test_creator_can_give_other_weights(make_class):
    kind = make_class(Mask, (1.0,))
    mask = kind([1, 1, 0])
    mask.fitness.values = (2,)
    assert copy.deepcopy(mask).fitness.wvalues == (2.0,)
    assert not kind([0]).fitness.valid


def test_round_trip_to_a_spawned_worker():
    mask = Mask.from_indices([5, 99_999], 100_000)
    mask.fitness.values = (0.25, 2)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        returned = pool.apply(copy.deepcopy, (mask,))
    assert (returned.indices, returned.fitness.values) == ((5, 99_999), (0.25, 2))


@pytest.mark.parametrize("archive", [tools.ParetoFront(), tools.HallOfFame(5)])
def test_stock_archives_tell_tied_masks_apart(archive):
    masks = [Mask([1, 0]), Mask([0, 1]), Mask([1, 0])]
    for mask in masks:
        mask.fitness.values = (0.1, 1)
    archive.update(masks)
    assert sorted(member.indices for member in archive) == [(0,), (1,)]


def test_numpy_positions_and_text():
    mask = Mask([0, 0, 0])
    mask[np.int64(1)] = np.True_
    assert (mask[np.int64(1)], mask[-1], repr(mask)) == (True, False, "Mask([0, 1, 0])")
    assert repr(Mask([1] * 70)) == "<Mask of 70 bits, 70 set>"


def test_bad_bits_and_positions_are_refused():
    with pytest.raises(ValueError, match="from_indices"):
        Mask([0, 2, 5])
    with pytest.raises(ValueError, match="0 and 1"):
        Mask([0, 1])[0] = 2
    with pytest.raises(IndexError):
        Mask.from_indices([3], 3)
    with pytest.raises(IndexError):
        Mask([1])[1]


@given(st.integers(0, 120).flatmap(lambda n: st.lists(st.booleans(), min_size=n, max_size=n)))
def test_the_ones_and_the_zeros_of_an_integer_are_found_in_order(flags):
    ones = set_positions(sum(flag << i for i, flag in enumerate(flags)), len(flags))
    assert list(ones) == [i for i, flag in enumerate(flags) if flag]
    zeros = [i for i, flag in enumerate(flags) if not flag]
    assert [nth_unset(ones, n) for n in range(len(zeros))] == zeros
