import numpy as np
import pytest

from deap_fs import indicators as ind


def test_one_reference_front_and_point_serve_all_runs():
    table = ind.compare({"far": [[[9, 9]]], "near": [[[0, 0]]]})
    assert table.reference.tolist() == [[0, 0]]
    assert table.ref_point == pytest.approx([9.9, 9.9])
    assert table.medians("hypervolume") == pytest.approx({"far": 0.81, "near": 98.01})
    assert table.medians("igd") == pytest.approx({"far": 162**0.5, "near": 0})
    assert {table.best(name) for name in table.values} == {"near"}


def test_each_run_scores_as_it_does_alone(archive):
    rng = np.random.default_rng(0)
    runs = [archive(rng.random((9, 2)), weights=(2, -1)) for _ in range(6)]
    names = ["gd", "gd_plus", "igd", "igd_plus", "additive_epsilon", "hypervolume"]
    table = ind.compare({"a": runs[:4], "b": iter(runs[4:])}, ref_point=(0, 1), indicators=names)
    assert sorted(table.reference.tolist()) == ind.non_dominated(*runs).tolist()
    assert table.ref_point.tolist() == [0, 1]
    for name in names:
        against = (0, 1) if name == "hypervolume" else table.reference
        expected = [getattr(ind, name)(run, against) for run in runs]
        assert [*table.values[name]["a"], *table.values[name]["b"]] == pytest.approx(expected)


def test_normalised_by_a_given_reference():
    table = ind.compare(
        {"a": np.array([[[0.5, 500]]])},
        reference=[[0, 1000], [1, 0]],
        ref_point=(1, 1000),
        normalise=True,
    )
    assert table.values["gd"]["a"] == pytest.approx([0.5**0.5])
    assert table.values["hypervolume"]["a"] == pytest.approx([0.25])


def test_a_poor_run_does_not_set_the_normalised_reference_point():
    runs = {"good": [[[0.1, 11], [0.2, 6], [0.3, 1]]], "poor": [[[0.3, 3000]]]}
    table = ind.compare(runs, normalise=True)
    assert table.ref_point == pytest.approx([0.32, 12])
    # The scaled points are (0, 1), (0.5, 0.5) and (1, 0).
    assert table.medians("hypervolume") == pytest.approx({"good": 0.05 + 0.3 + 0.11, "poor": 0})


def test_the_normalised_reference_point_of_one_maximised_point():
    table = ind.compare({"a": [[[0.9, 4]]]}, normalise=True, maximise=(True, False))
    assert table.ref_point == pytest.approx([-0.2, 5.1])
    assert table.medians("hypervolume") == pytest.approx({"a": 1.21})


def test_rank_sum_against_the_best():
    runs = [[[value, 0]] for value in range(8)]
    table = ind.compare({"worse": runs[4:], "better": runs[:4]}, indicators="gd")
    # Of the 70 ways to split 8 ranks in half, 2 separate the groups fully.
    assert table.p_values("gd") == pytest.approx({"worse": 2 / 70})
    assert str(table).splitlines()[1].split() == ["gd", "worse", "4", "5.5", "1.5", "0.029"]
    with pytest.raises(ValueError, match="indicator must be one of 'gd'"):
        table.best("igd")


def test_identical_runs_do_not_differ_and_names_stay_text():
    table = ind.compare({"<b>": [[[1, 1]]] * 3, "same": [[[1, 1]]] * 3})
    assert table.p_values("hypervolume") == {"same": 1}
    assert "&lt;b&gt;" in table._repr_html_()


def test_bad_arguments(result, archive):
    run = [[1, 2]]
    for methods, options, message in [
        ({}, {}, "methods must map"),
        ([run], {}, "methods must map"),
        ({"a": []}, {}, "one or more runs"),
        ({"a": result(run)}, {}, "one or more runs"),
        ({"a": archive(run)}, {}, "one individual"),
        ({"a": [run, [[np.nan, 1]]]}, {}, "run 1 of 'a'"),
        ({"a": [run]}, {"indicators": ["hv"]}, "must be one of"),
        ({"a": [run]}, {"indicators": []}, "indicators is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            ind.compare(methods, **options)


@pytest.mark.parametrize("reference", [None, [[0.1, 2]]])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_normalising_removes_units_when_one_point_dominates_all(reference, unit):
    def measured(units):
        runs = {"best": [0.1, 2], "small": [0.5, 3], "accurate": [0.2, 6]}
        runs = {name: [np.array([point]) * units] for name, point in runs.items()}
        given = reference and np.multiply(reference, units)
        table = ind.compare(runs, reference=given, normalise=True)
        ideal, nadir = ind.ideal_and_nadir(*(run for (run,) in runs.values()))
        by_hand = ind.gd(runs["small"][0], runs["best"][0], ideal=ideal, nadir=nadir)
        return [by_hand, *table.medians("gd").values(), *table.medians("hypervolume").values()]

    far = np.hypot(1, 0.25)
    assert measured([1, unit]) == pytest.approx([far, 0, far, far, 1.21, 0.085, 0.085])
