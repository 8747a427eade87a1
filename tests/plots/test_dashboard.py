import math
from types import SimpleNamespace

import pytest
from deap import tools
from matplotlib import pyplot

from deap_fs.plots import kpi_dashboard


def logbook(**columns):
    book = tools.Logbook()
    for values in zip(*columns.values()):
        book.record(**dict(zip(columns, values)))
    return book


def agent_log(steps=(9, 7, 3)):
    return logbook(
        trial=[10, 20, 30],
        phase=["explore", "explore", "exploit"],
        steps=steps,
        knowledge=[math.nan] * 3,
        optimal_steps=[2.5] * 3,
    )


def search_log():
    fields = "gen nevals evals error size distinct_masks front_size left_out gen_time"
    return logbook(**{name: [0, 1] for name in fields.split()})


def named(artists, label):
    (artist,) = (artist for artist in artists if artist.get_label() == label)
    return artist


def test_mean_band_optimum_and_phases():
    knowledge, steps = kpi_dashboard(
        [agent_log(), agent_log((11, 3, 3))], kpis=["knowledge", "steps"]
    )
    assert steps.lines[0].get_xydata().tolist() == [[10, 10], [20, 5], [30, 3]]
    corners = set(map(tuple, steps.collections[0].get_paths()[0].vertices))
    assert corners == {(10, 9), (10, 11), (20, 3), (20, 7), (30, 3)}
    assert list(named(steps.lines, "optimum").get_ydata()) == [2.5, 2.5]
    for phase, span in {"explore": {10, 20}, "exploit": {20, 30}}.items():
        assert set(named(steps.collections, phase).get_paths()[0].vertices[:, 0]) == span
    assert [text.get_text() for text in knowledge.texts] == ["unavailable"]
    assert not knowledge.lines


@pytest.mark.parametrize(
    "source",
    [search_log(), [search_log()] * 2, [SimpleNamespace(logbook=search_log())], [*search_log()]],
)
def test_feature_searches(source):
    panels = kpi_dashboard(source)
    titles = ["Distinct masks", "Front size", "Share of features left out"]
    assert [panel.get_title() for panel in panels] == [*titles, "Time per generation (s)"]
    assert panels[0].get_xlabel() == "Generation"


@pytest.mark.parametrize(
    ("columns", "titles"),
    [
        ({"knowledge": [math.nan] * 2, "generalization": [0, 0], "steps": [1, 1]}, []),
        ({"numerosity": [3, 4]}, []),
        ({"numerosity": [3, 9]}, ["Population (micro)"]),
        ({"knowledge": [0, 0], "reward": [0, 0]}, ["Knowledge", "Mean reward"]),
        ({"steps": [50, 50], "optimal_steps": [3, 3]}, ["Steps per trial"]),
    ],
)
def test_panels_that_show_nothing_are_left_out(columns, titles):
    panels = kpi_dashboard(logbook(trial=[1, 2], population=[3, 4], **columns))
    assert [panel.get_title() for panel in panels] == ["Population (macro)", *titles]


def test_a_single_row_shows_what_it_has():
    (panel,) = kpi_dashboard(logbook(trial=[1], steps=[4], knowledge=[math.nan]))
    assert panel.get_title() == "Steps per trial"


def test_runs_of_different_lengths_count_while_they_last():
    runs = [logbook(gen=[0, 2], mine=[0, 4]), logbook(gen=[0, 1, 2, 3], mine=[2, 2, None, 2])]
    (panel,) = kpi_dashboard(runs)
    assert panel.lines[0].get_xydata().tolist() == [[0, 1], [1, 2], [2, 3], [3, 2]]


def test_labels_stay_text_on_the_callers_axes():
    _, ax = pyplot.subplots()
    runs = {r"$\bad$": logbook(gen=[0], **{r"$\odd$": [1]}), "_b": logbook(gen=[0], other=[1])}
    assert kpi_dashboard(runs, kpis=r"$\odd$", optimum={r"$\odd$": 2}, ax=ax).tolist() == [ax]
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$\bad\$", "optimum"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (tools.Logbook(), {}, "no numbers"),
        (3, {}, "logbooks must be"),
        (logbook(mine=[1]), {}, "x must be"),
        (logbook(gen=[1]), {}, "no KPI"),
        (agent_log(), {"kpis": ["step"]}, "kpis must be one of"),
        (agent_log(), {"optimum": {"step": 1}}, "optimum must be one of"),
        (search_log(), {"ax": []}, "4 axes"),
    ],
)
def test_bad_input_is_named_before_a_figure_opens(source, options, message):
    with pytest.raises(ValueError, match=message):
        kpi_dashboard(source, **options)
    assert not pyplot.get_fignums()
