import numpy as np
import pytest
from deap import tools
from matplotlib import pyplot

from deap_fs import Mask, Result, indicators, plots
from deap_fs._individuals import fitness_class

POINTS = [[1, 3], [3, 1], [2, 2], [3, 3]]


THREE = ("search error (1 - recall)", "features", "mine"), ("error", "size", "function")


def masks(rows):
    found = [Mask(np.arange(4) <= number) for number in range(len(rows))]
    for mask, row in zip(found, rows):
        mask.fitness = fitness_class(len(row))(row)
    return found


def result(rows, names=("search error", "features"), kinds=()):
    front = tools.ParetoFront()
    front.update(masks(rows))
    return Result(front, [], tools.Logbook(), 0, "", list("abcd"), names, objective_kinds=kinds)


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("rows", [[[0.3, 1], [0.1, 2]], [[0.2, 3]]])
def test_result_has_size_across_with_whole_ticks(rows):
    ax = plots.fronts(result(rows))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("features", "search error")
    assert ax.lines[0].get_xydata().tolist() == [row[::-1] for row in rows]
    low, high = ax.get_xlim()
    assert [x for x in ax.get_xticks() if low <= x <= high] == [size for _, size in rows]
    assert ax.get_legend() is None


def test_only_sizes_that_span_decades_get_a_log_axis():
    wide = [[0.5, 1], [0.001, 900]]
    ax = plots.fronts(result(wide))
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")
    ax = plots.fronts(wide)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")
    assert plots.fronts(result(wide), log_size=False).get_xscale() == "linear"
    assert plots.fronts(result([[0.5, 0], [0.1, 900]])).get_xscale() == "linear"


def test_staircase_joins_the_non_dominated_points():
    dots, steps = plots.fronts(POINTS).lines
    assert dots.get_xydata().tolist() == POINTS
    assert steps.get_xydata().tolist() == [[1, 3], [2, 2], [3, 1]]
    assert plots.fronts(POINTS, maximise=True).lines[1].get_xydata().tolist() == [[3, 3]]


def test_labels_stay_text_and_add_up_on_given_axes():
    _, ax = pyplot.subplots()
    plots.fronts(POINTS, labels=["first"], ax=ax)
    assert plots.fronts({"$^$": POINTS, "_b": POINTS}, reference=[[0, 0]], ax=ax) is ax
    ax.figure.canvas.draw()
    assert legend(ax) == ["first", r"\$^\$", "_b", "reference"]


def test_more_objectives_are_projected():
    ax = plots.fronts([[1, 2, 3]], objectives=(2, 0), objective_names=["a", "b", "c"])
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[3, 1]]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")


@pytest.mark.parametrize("form", [list, np.array, masks, result, lambda rows: result(rows).front])
def test_the_runs_of_a_method_share_a_colour_and_a_label(form):
    first, second = [[0.25, 2], [0.5, 1]], [[0.125, 3], [0.75, 1]]
    ax = plots.fronts({"a": [form(first), form(second)], "b": form(first)}, objectives=(0, 1))
    dots, *steps, other, _ = ax.lines
    assert sorted(dots.get_xydata().tolist()) == sorted(first + second)
    assert [line.get_xydata().tolist() for line in steps] == [first, second]
    assert {line.get_color() for line in steps} == {dots.get_color()} != {other.get_color()}
    assert legend(ax) == ["a", "b"]


def test_a_size_goes_across_wherever_it_stands():
    ax = plots.fronts(result([[1, 0.5], [900, 0.1]], ("features", "loss"), ("size", "error")))
    assert (ax.get_xlabel(), ax.get_xscale(), ax.get_ylabel()) == ("features", "log", "loss")


def test_results_with_their_objectives_in_other_orders_are_not_mixed():
    swapped = result([[1, 0.5]], ("features", "search error"), ("size", "error"))
    for function in plots.fronts, indicators.igd:
        with pytest.raises(ValueError, match="order them"):
            function(result([[0.5, 1]]), swapped)


def test_objectives_are_chosen_by_name_or_kind():
    ax = plots.fronts(result([[0.5, 1, 7]], *THREE), objectives=("mine", "size"))
    assert ax.lines[0].get_xydata().tolist() == [[7, 1]]


def test_each_pair_of_objectives_has_a_panel():
    panels = plots.front_pairs({"a": [[1, 2, 3, 4]]})
    drawn = [panel.lines[0].get_xydata().tolist()[0] for panel in panels]
    assert drawn == [[1, 2], [1, 3], [2, 3], [1, 4], [2, 4], [3, 4]]
    assert legend(panels[0]) == ["a"]
    (own,) = plots.front_pairs([[1, 2, 3]], objectives=[2, 0], ax=(ax := pyplot.subplots()[1]))
    assert (own, own.get_xlabel()) == (ax, "objective 3")


def heights(ax, group=0):
    return np.array(ax.collections[group].get_segments())[:, :, 1].tolist()


def test_parallel_axes_run_from_best_to_worst():
    points = [[0.0, 10, 7], [0.25, 30, 7], [1.0, 50, 7]]
    ax = plots.parallel_coordinates(points[:2], reference=points[2:], maximise=(False, True, False))
    assert (heights(ax), heights(ax, 1)) == ([[0, 1, 0.5], [0.25, 0.5, 0.5]], [[1, 0, 0.5]])
    ticks = {(text.xy[0], text.get_text()): text.xy[1] for text in ax.texts}
    assert (ticks[1, "20"], ticks[2, "7"]) == (0.75, 0.5)
    assert legend(ax) == ["front 1", "reference"]


def test_a_result_of_three_objectives_shows_all_of_them():
    ax = plots.fronts(result([[0.5, 1, 2], [0.3, 10, 4], [0.1, 100, 3]], *THREE))
    names = [label.get_text() for label in ax.get_xticklabels()]
    assert names == ["features", "search error\n(1 - recall)", "mine"]
    assert np.allclose(heights(ax), [[0, 1, 0], [0.5, 0.5, 1], [1, 0, 0.5]])


def test_membership_counts_features_if_size_is_no_objective():
    ax = plots.subset_membership(result([[0.1, 0.5], [0.5, 0.1]], ("a", "b"), ("error", "error")))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2"]


@pytest.mark.parametrize(
    ("front", "corner", "maximise", "area"),
    [
        (POINTS, (4, 5), None, 9),
        (POINTS, (2.5, 5), None, 3.5),
        (POINTS, (0, 0), None, 0),
        (POINTS, (0, 4), (True, False), 9),
        (result([[0.5, 1], [0.25, 3]]), (1, 5), None, 2.5),
    ],
)
def test_shaded_area_is_the_hypervolume(front, corner, maximise, area):
    ax = plots.dominated_region(front, corner, maximise=maximise)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(area)
    assert f"hypervolume {area}" in legend(ax)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.fronts({}), "at least one"),
        (lambda: plots.fronts(POINTS, labels=["a", "b"]), "labels must be"),
        (lambda: plots.fronts(POINTS, objectives=(0, 2)), "objectives must be"),
        (lambda: plots.fronts(POINTS, objective_names=["a"]), "objective_names must be"),
        (lambda: plots.fronts(POINTS, objectives=(0, "size")), "objectives must be"),
        (lambda: plots.fronts({"a": [POINTS, []]}), "run 1 of front 1 is empty"),
        (lambda: plots.parallel_coordinates(POINTS, objectives=[1]), "two or more"),
        (lambda: plots.front_pairs([[1, 2, 3]], ax=[None]), "must hold 3"),
        (lambda: plots.dominated_region([[1, 2, 3]], (4, 4, 4)), "2 objectives"),
    ],
)
def test_bad_arguments_open_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not pyplot.get_fignums()
