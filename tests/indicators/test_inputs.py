"""Bad input gets an error that names it, and good input is left as it was."""

import numpy as np
import pandas as pd
import pytest
from deap import tools

from deap_fs import indicators as ind

GOOD = [[1.0, 2.0], [2.0, 1.0]]
OF_TWO_SETS = [
    ind.gd,
    ind.gd_plus,
    ind.igd,
    ind.igd_plus,
    ind.additive_epsilon,
    ind.coverage,
    ind.nearest_distances,
]


@pytest.mark.parametrize("score", OF_TWO_SETS)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([], "is empty"),
        (tools.ParetoFront(), "is empty"),
        (np.empty((0, 2)), "is empty"),
        ([[]], "is empty"),
        ([[1, 2], [np.nan, 1]], "Point 1 of .* NaN"),
        (np.array([[-np.inf, 1]]), "Point 0 of .* infinity"),
        ([[1, 2, 3]], "the same objectives"),
        ([1, 2], "a row for each point"),
        ([[1, 2], [3]], "rows of one length"),
        ([["low", "high"]], "only numbers"),
    ],
)
def test_bad_set_on_either_side(score, bad, message):
    for pair in [(bad, GOOD), (GOOD, bad)]:
        with pytest.raises(ValueError, match=message):
            score(*pair)


def test_bad_individuals(individuals):
    unevaluated = individuals(GOOD)
    del unevaluated[1].fitness.values
    for bad, message in [
        (unevaluated, "front: Individual 1 has no fitness values"),
        (individuals([[np.nan, 1]]), "NaN"),
        (individuals(GOOD)[0], "one individual"),
        (individuals(GOOD) + individuals(GOOD, (1, -1)), "the same weights"),
        (individuals(GOOD, (0, -1)), "weight of 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            ind.hypervolume(bad, (3, 3))
    with pytest.raises(TypeError, match=r"reference must be an archive.* NoneType"):
        ind.gd(GOOD, None)


def test_directions_must_agree(individuals, result):
    mixed = individuals(GOOD, (1, -1))
    assert ind.gd(mixed, GOOD, maximise=(True, False)) == 0
    for reference, maximise in [(individuals(GOOD), None), (result(GOOD), None), (GOOD, False)]:
        with pytest.raises(ValueError, match="disagree on which objectives are maximised"):
            ind.gd(mixed, reference, maximise=maximise)


@pytest.mark.parametrize("maximise", [(-1.0, 1.0), -1, (True,), "yes"])
def test_maximise_takes_flags_and_not_weights(maximise):
    with pytest.raises(ValueError, match="weight > 0"):
        ind.hypervolume(GOOD, (3, 3), maximise=maximise)


@pytest.mark.parametrize("empty", [[], np.empty((0, 2)), tools.ParetoFront()])
def test_hypervolume_of_nothing_is_zero(empty):
    assert ind.hypervolume(empty, (1, 1), maximise=(True, False)) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ind.hypervolume(GOOD, (3, 3, 3)), "ref_point must be 2 finite"),
        (lambda: ind.hypervolume(GOOD, (3, np.nan)), "ref_point must be 2 finite"),
        (lambda: ind.hypervolume(GOOD, None), "ref_point must be 2 finite"),
        (lambda: ind.normalised_hypervolume(GOOD, []), "reference is empty"),
        (lambda: ind.gd(GOOD, GOOD, p=0), "p must be"),
        (lambda: ind.gd(GOOD, GOOD, ideal=(0, 0)), "both ideal and nadir"),
        (lambda: ind.normalise(GOOD, (0, 5), (3, 3)), "worse than nadir in objective 1"),
        (lambda: ind.gd([[1e300, 0]], GOOD), "overflow"),
        (lambda: ind.spacing([[1, 2]]), "at least two"),
        (lambda: ind.non_dominated(), "at least one front"),
        (lambda: ind.reference_point(GOOD, margin=0), "margin must be"),
    ],
)
def test_bad_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_frames_with_reordered_columns_are_refused():
    frame = pd.DataFrame(GOOD, columns=["front", "F"])
    assert ind.gd(frame, frame) == 0
    with pytest.raises(ValueError, match="order them as in front"):
        ind.gd(frame, frame[["F", "front"]])


def test_unsigned_and_single_precision_values():
    assert ind.gd_plus(np.uint8([[0, 0]]), np.float32([[3, 4]]), maximise=True) == 5


@pytest.mark.parametrize("maximise", [None, (True, False)])
@pytest.mark.parametrize("writeable", [True, False])
def test_arrays_are_left_unchanged(maximise, writeable):
    front, reference = np.array(GOOD[::-1]), np.array(GOOD) / 2
    front.flags.writeable = writeable
    for score in [*OF_TWO_SETS, ind.normalised_hypervolume, ind.non_dominated]:
        score(front, reference, maximise=maximise)
    ind.hypervolume(front, reference[0], maximise=maximise)
    ind.spacing(front, maximise=maximise)
    assert front.tolist() == GOOD[::-1]
    assert (2 * reference).tolist() == GOOD


@pytest.mark.parametrize("labelled", [pd.Series, dict])
def test_labelled_points_are_read_by_label(labelled, individuals):
    frame = pd.DataFrame([[0.9, 2.0]], columns=["accuracy", "size"])
    maximise = labelled({"size": False, "accuracy": True})
    corner, ideal = labelled({"size": 10, "accuracy": 0.5}), labelled({"size": 0, "accuracy": 1})
    assert ind.hypervolume(frame, corner, maximise=maximise) == pytest.approx(3.2)
    scale = {"ideal": ideal, "nadir": corner, "maximise": maximise}
    assert ind.normalise(frame, **scale) == pytest.approx(np.array([[0.2, 0.2]]))
    assert ind.gd([[1, 2]], frame, **scale) == pytest.approx(0.2)
    assert ind.hypervolume(frame, (0.5, 10), **scale) == pytest.approx(0.64)
    table = ind.compare({"a": [frame]}, ref_point=corner, maximise=maximise)
    assert table.ref_point.tolist() == [0.5, 10]
    record = ind.statistics(frame, corner).compile(individuals([[0.9, 2]], (1, -1)))
    assert record["hypervolume"] == pytest.approx(3.2)
    assert ind.hypervolume(frame, labelled({0: 1, 1: 3})) == pytest.approx(0.1)
    with pytest.raises(ValueError, match=r"ref_point has no value for \['accuracy'\]"):
        ind.hypervolume(frame, labelled({"size": 10, "acc": 0.5}))


def test_series_of_individuals_may_come_in_any_order(individuals):
    series = pd.Series(individuals([[1, 2], [2, 1]]))
    assert ind.gd(series, series[::-1]) == 0
