from types import SimpleNamespace

import numpy as np
import pytest
from deap import tools
from matplotlib import pyplot

from deap_fs import plots

POINTS = [[1, 3], [3, 1], [2, 2], [3, 3]]


def result(rows):
    names = ("search error", "features")
    return SimpleNamespace(front=tools.ParetoFront(), F=np.array(rows), objective_names=names)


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
        (lambda: plots.dominated_region([[1, 2, 3]], (4, 4, 4)), "2 objectives"),
    ],
)
def test_bad_arguments_open_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not pyplot.get_fignums()
