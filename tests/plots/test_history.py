from types import SimpleNamespace

import pytest
from deap import tools

from deap_fs import plots


def logbook(**columns):
    book = tools.Logbook()
    for row in zip(*columns.values()):
        book.record(**{key: value for key, value in zip(columns, row) if value is not None})
    return book


@pytest.mark.parametrize(
    "counts",
    [
        {"nevals": [10, 4, 6]},
        {"evals": [10, 4, 6]},
        {"evals": [10, 14, 20]},
        {"nevals": [0, 4, 6], "evals": [10, 14, 20]},
    ],
)
def test_evaluations_add_up(counts):
    ax = plots.indicator_history(logbook(igd_plus=[3, None, 1], **counts), "igd_plus", log=True)
    assert ax.lines[0].get_xydata().tolist() == [[10, 3], [20, 1]]
    assert (ax.get_ylabel(), ax.get_yscale()) == ("IGD+", "log")


def test_runs_of_different_lengths_give_a_median_and_a_band():
    runs = [
        logbook(nevals=[10, 10], hypervolume=[1, 5]),
        logbook(nevals=[5, 10], hypervolume=[2, 4]),
        SimpleNamespace(logbook=logbook(nevals=[10], hypervolume=[3])),
    ]
    ax = plots.indicator_history({"_all": runs, "one": runs[2]})
    assert ax.lines[0].get_xydata().tolist() == [[10, 2], [15, 3], [20, 4]]
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == (1.5, 4.5)
    assert ax.lines[1].get_marker() == "o"
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ["_all", "one"]


@pytest.mark.parametrize(
    ("runs", "error", "message"),
    [
        ({}, ValueError, "runs is empty"),
        ([], TypeError, "logbooks or results"),
        (logbook(nevals=[1], igd=[1]), ValueError, r"only the fields \['igd', 'nevals'\]"),
        (logbook(hypervolume=[1]), ValueError, "needs nevals"),
        (logbook(nevals=[1], hypervolume=[(1, 2)]), ValueError, "one number"),
    ],
)
def test_bad_runs(runs, error, message):
    with pytest.raises(error, match=message):
        plots.indicator_history(runs)


def test_the_search_error_is_found_under_the_objectives_name():
    book = tools.Logbook()
    book.record(nevals=5, error=0.25)
    ax = plots.indicator_history(book, "search error")
    assert (ax.lines[0].get_xydata().tolist(), ax.get_ylabel()) == ([[5, 0.25]], "search error")
