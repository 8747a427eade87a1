"""The indicators against published values, pymoo, moocore and brute force."""

import itertools
import subprocess
import sys

import moocore
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymoo.indicators.gd import GD
from pymoo.indicators.gd_plus import GDPlus
from pymoo.indicators.hv import HV
from pymoo.indicators.igd import IGD
from pymoo.indicators.igd_plus import IGDPlus
from pymoo.indicators.spacing import SpacingIndicator

from deap_fs import indicators as ind

PEERS = {ind.gd: GD, ind.gd_plus: GDPlus, ind.igd: IGD, ind.igd_plus: IGDPlus}
X = np.linspace(0, 1, 100)
ZDT1 = np.column_stack([X, 1 - np.sqrt(X)])
THREE = [[0.1, 0.5], [0.2, 0.3], [0.6, 0.2]]


@st.composite
def cases(draw, largest=40):
    """Two minimised sets, often with ties, and weights of mixed signs and sizes."""
    weight = st.sampled_from([-2.0, -1.0, -0.25, 0.5, 1.0, 4.0])
    weights = np.array(draw(st.lists(weight, min_size=2, max_size=6)))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    decimals = draw(st.sampled_from([0, 8]))
    sizes = draw(st.tuples(st.integers(2, largest), st.integers(1, largest)))
    front, reference = (rng.uniform(-3, 3, (n, len(weights))).round(decimals) for n in sizes)
    return front, reference, weights, -np.sign(weights)


def test_zdt1_values_from_every_kind_of_set(archive, individuals, result):
    kinds = [
        np.array,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda rows: rows.astype(object),
        lambda rows: np.fromiter(individuals(rows), dtype=object),
        archive,
        lambda rows: archive(rows, size=100),
        individuals,
        result,
    ]
    expected = [0.05497689467314528, 0.05497689467314528, 0.06690908300327662, 0.06466828842775944]
    fronts, references = ([kind(rows) for kind in kinds] for rows in (ZDT1[::10] * 1.1, ZDT1))
    for front, reference in itertools.product(fronts, references):
        assert [score(front, reference) for score in PEERS] == pytest.approx(expected, rel=1e-13)
        assert ind.hypervolume(front, (1.2, 1.2)) == pytest.approx(0.9631646448182305, rel=1e-13)


@given(cases())
def test_agrees_with_pymoo_in_any_directions(individuals, case):
    front, reference, weights, signs = case
    members = individuals(front * signs, weights)
    for score, peer in PEERS.items():
        expected = pytest.approx(peer(reference)(front))
        assert score(members, reference * signs) == expected
        assert score(front * signs, individuals(reference * signs, weights)) == expected
        assert score(front * signs, reference * signs, maximise=weights > 0) == expected
    corner = np.full(len(signs), 2.5)
    assert ind.hypervolume(members, corner * signs) == pytest.approx(HV(ref_point=corner)(front))
    n = len(front)
    assert ind.spacing(members) == pytest.approx(SpacingIndicator()(front) * np.sqrt(n / (n - 1)))


@given(cases(largest=7))
def test_agrees_with_brute_force_in_any_directions(individuals, case):
    front, reference, weights, signs = case
    members, own = individuals(front * signs, weights), reference * signs
    excess = front[:, None] - reference
    for plus, inverted in itertools.product([False, True], repeat=2):
        lengths = np.linalg.norm(excess.clip(0) if plus else excess, axis=2)
        found = ind.nearest_distances(members, own, plus=plus, inverted=inverted)
        assert found == pytest.approx(lengths.min(axis=0 if inverted else 1))
    assert ind.additive_epsilon(members, own) == pytest.approx(excess.max(axis=2).min(axis=0).max())
    assert ind.coverage(members, own) == (excess <= 0).all(axis=2).any(axis=0).mean()
    by_inclusion_and_exclusion = sum(
        (-1) ** (size + 1) * (2.5 - np.max(subset, axis=0)).clip(0).prod()
        for size in range(1, len(front) + 1)
        for subset in itertools.combinations(front, size)
    )
    assert ind.hypervolume(members, 2.5 * signs) == pytest.approx(by_inclusion_and_exclusion)
    kept = {
        tuple(row * signs)
        for row in front
        if not ((front <= row).all(axis=1) & (front < row).any(axis=1)).any()
    }
    assert list(map(tuple, ind.non_dominated(members))) == sorted(kept)


@pytest.mark.parametrize("width", [2, 3, 7, 40])
@pytest.mark.parametrize("size", [1, 255, 256, 257, 700])
def test_agrees_with_moocore_across_tiles_and_far_from_the_origin(width, size):
    rng = np.random.default_rng(size)
    a, b = 1e9 + rng.random((size, width)), 1e9 + rng.random((300, width))
    assert ind.igd(a, b) == pytest.approx(moocore.igd(a, b))
    assert ind.igd_plus(a, b) == pytest.approx(moocore.igd_plus(a, b))
    assert ind.gd(a, b) == pytest.approx(moocore.igd(b, a))
    assert ind.gd_plus(a, b) == pytest.approx(moocore.igd_plus(-b, -a))


def test_one_objective(archive):
    best = archive([[5], [3]], weights=(1.0,), size=2)
    assert ind.hypervolume(best, [1]) == 4
    assert ind.additive_epsilon(best, [[7], [4], [0]]) == 2
    assert ind.additive_epsilon(best, [[1], [2]]) == -3
    assert [score(best, [[7], [4], [0]]) for score in PEERS] == [1, 0, 2, 2 / 3]
    assert ind.non_dominated(best).tolist() == [[5]]


def test_hypervolume_ignores_the_size_of_weights(archive):
    assert ind.hypervolume(archive([[1, 1]], weights=(-2, -1)), (3, 3)) == 4


def test_gd_plus_is_not_igd_plus_with_swapped_arguments():
    assert ind.gd_plus([[3, 4]], [[0, 0]]) == 5
    assert ind.gd_plus([[3, 4]], [[0, 0]], maximise=True) == 0


@pytest.mark.parametrize(("p", "expected"), [(1, 3.5), (2, 2.5), (2000, 2.0)])
def test_power_form(p, expected):
    assert ind.igd([[0, 0]], [[3, 0], [0, 4]], p=p) == pytest.approx(expected)
    assert ind.gd(THREE, THREE, p=p) == 0


def test_dominated_members_of_a_hall_of_fame_are_scored(archive):
    fame = archive([[0.1, 9], [0.2, 10], [0.3, 1]], size=2)
    assert ind.gd(fame, [[0.1, 9]]) == pytest.approx(np.hypot(0.1, 1) / 2)
    assert ind.gd(ind.non_dominated(fame), [[0.1, 9]]) == 0


def test_platemo_values():
    assert ind.normalised_hypervolume(THREE, [[1, 1]]) == pytest.approx(0.68595, abs=5e-6)
    assert ind.normalised_hypervolume(THREE, THREE) == pytest.approx(0.34711, abs=5e-6)
    assert ind.normalised_hypervolume([], THREE) == 0
    assert ind.spacing(THREE) == pytest.approx(0.11547, abs=5e-6)
    assert ind.coverage(THREE, THREE) == 1


def test_normalised_hypervolume_orders_fronts_of_maximised_objectives():
    reference = [[1.0, 0.2], [0.2, 1.0]]
    good, poor, outside = (
        ind.normalised_hypervolume([[value, value]], reference, maximise=True)
        for value in (0.56, 0.34, 0.1)
    )
    assert (good, poor, outside) == pytest.approx((0.25, 0.0625, 0))


def test_extremes_count_by_default():
    extremes = [[0, 1], [1, 0]]
    assert ind.normalised_hypervolume(extremes, extremes) == pytest.approx(0.21 / 1.21)
    assert ind.hypervolume(extremes, ind.reference_point(extremes)) == pytest.approx(0.21)


def test_reference_point_serves_every_front():
    corner = ind.reference_point([[0, 0], [50, 50]], [[9, 9]], margin=1)
    assert corner.tolist() == [18, 18]
    assert ind.reference_point([[3, 4]], maximise=(True, False)) == pytest.approx([2.9, 4.1])


@given(cases())
def test_normalising_removes_units(individuals, case):
    front, reference, weights, signs = case
    units = signs * 10.0 ** np.arange(len(signs))
    members = individuals((front + 3) * units, weights)
    box = {"ideal": 0 * units, "nadir": 6 * units}
    front, reference, own = (front + 3) / 6, (reference + 3) / 6, (reference + 3) * units
    assert ind.normalise(members, **box) == pytest.approx(front)
    for score in [*PEERS, ind.additive_epsilon]:
        assert score(members, own, **box) == pytest.approx(score(front, reference))
    assert ind.spacing(members, **box) == pytest.approx(ind.spacing(front))
    assert ind.hypervolume(members, 6 * units, **box) == pytest.approx(
        ind.hypervolume(front, signs**2)
    )


def test_an_objective_of_zero_range_is_shifted_to_zero():
    front = [[0, 7, 4], [2, 7, 0]]
    ideal, nadir = ind.ideal_and_nadir(front)
    assert ind.normalise(front, ideal, nadir).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert ind.normalise([[1, 7.5, 2]], ideal, nadir).tolist() == [[0.5, 0.5, 0.5]]


def test_rounding_by_the_weights_is_no_difference(archive):
    front = archive([[0.7, 3]], weights=(2, -0.1))
    assert front[0].fitness.values[1] > 3
    assert ind.coverage(front, [[0.7, 3]]) == 1
    assert ind.coverage(front, [[0.7, 3 - 1e-12]]) == 0
    ideal, nadir = ind.ideal_and_nadir(front, [[0.5, 3]])
    assert ind.normalise(front, ideal, nadir)[0] == pytest.approx([0, 0])


def test_ideal_and_nadir_follow_the_weights(archive):
    ideal, nadir = ind.ideal_and_nadir(archive([[0.9, 5], [0.5, 1]], (1, -1)), [[0.1, 9]])
    assert (ideal.tolist(), nadir.tolist()) == ([0.9, 1], [0.5, 5])


def test_import_loads_neither_scikit_learn_nor_matplotlib():
    code = "import sys, deap_fs.indicators; print({'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("worst", [0, 0.5])
def test_normalised_hypervolume_rises_with_accuracy(worst):
    for accuracy in 0.6, 0.75, 0.99:
        found = ind.normalised_hypervolume([[accuracy, 0]], [[worst, 1]], maximise=(True, False))
        assert found == pytest.approx(1 - (1 - accuracy) / (1.1 * (1 - worst)))


def test_normalised_hypervolume_tells_apart_fronts_beyond_the_reference():
    better, good = (ind.normalised_hypervolume([[loss, 0]], [[1, 1]]) for loss in (-2.2, -1.1))
    assert (better, good) == pytest.approx((3, 2))
