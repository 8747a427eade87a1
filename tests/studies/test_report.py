"""The measures, statistics, tables and plots of a study, on runs that are written by hand."""

import math
import pickle
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import stats
from sklearn.datasets import load_wine

from deap_fs import FeatureSelectionProblem, Study, plots
from deap_fs.indicators import friedman
from deap_fs.studies._measures import Scale
from deap_fs.studies._method import Run

X, y = load_wine(return_X_y=True)
TEN_COLUMNS = FeatureSelectionProblem(X[:, :10], y)


def run_of(train, test=None, history=None):
    train, test = np.array(train, float), np.array(train if test is None else test, float)
    history = np.c_[np.full(len(train), 60), train] if history is None else np.array(history)
    sizes = train[:, 1].astype(int)
    columns = list(map(np.arange, sizes))
    return Run(
        train, test, [list(map(str, each)) for each in columns], columns, sizes, history, 200, 1.5
    )


def study_of(runs, problem=TEN_COLUMNS, log_size=False):
    finished = {name: [r for each in runs[name].values() for r in each if r] for name in runs}
    scales = {name: Scale.of(problem, finished[name], log_size) for name in runs}
    n_runs = len(next(iter(next(iter(runs.values())).values())))
    return Study(runs, scales, {}, list(range(n_runs)), {}, ())


def by_error(errors):
    """Return a study whose runs each found one column, with the given error."""
    return study_of(
        {
            name: {m: [e and run_of([[e, 1]]) for e in each] for m, each in by_method.items()}
            for name, by_method in errors.items()
        }
    )


def test_each_measure_by_hand():
    first = run_of([[0.3, 1], [0.2, 2], [0.1, 5]], [[0.4, 1], [0.2, 2], [0.3, 5]])
    second = run_of([[0.3, 4]], [[0.1, 6]])
    values = study_of({"d": {"a": [first], "b": [second]}}).values
    assert {key: each["d"]["a"][0] for key, each in values.items()} == pytest.approx(
        {
            "train_hypervolume": (0.8 * 1.0 + 0.1 * 0.9 + 0.1 * 0.6) / 1.21,
            "test_hypervolume": (0.7 * 1.0 + 0.2 * 0.9) / 1.21,
            "train_igd_plus": 0,
            "test_igd_plus": 0.1 / 3,  # Of three reference points, only (0.1, 0.6) is missed.
            "search_error": 0.1,
            "test_error": 0.3,
            "size": 5,
            "lowest_test_error": 0.2,
            "lowest_test_size": 2,
            "seconds": 1.5,
        }
    )
    distances = [0.3, math.hypot(0.1, 0.2), 0.2]
    assert values["train_igd_plus"]["d"]["b"] == pytest.approx([np.mean(distances)])


def test_a_log_size_and_an_error_above_one():
    scale = study_of({"d": {"a": [run_of([[0.5, 1]], [[4, 1]])]}}, log_size=True).scales["d"]
    assert scale(np.array([[2, 10**0.5]])) == pytest.approx(np.array([[0.5, 0.5]]))


def test_the_unit_of_a_loss_has_no_effect():
    problem = FeatureSelectionProblem(X[:, :10], X[:, 12], scoring="neg_mean_squared_error")
    for unit in 1e-9, 1e9:
        runs = {"d": {"a": [run_of([[4 * unit, 1], [unit, 6]])]}}
        volume = study_of(runs, problem).values["test_hypervolume"]["d"]["a"]
        assert volume == pytest.approx([(0.1 * 1.0 + 0.75 * 0.5) / 1.21])


LOW, MIDDLE, HIGH = (list(start + np.arange(5) / 100) for start in (0.1, 0.2, 0.3))
MIXED = [0.15, 0.195, 0.196, 0.197, 0.215]
ERRORS = {
    "one": {"base": MIDDLE, "good": LOW, "poor": HIGH},
    "two": {"base": MIDDLE, "good": MIXED, "poor": MIDDLE},
    "three": {"base": LOW, "good": MIDDLE, "poor": HIGH},
}


@pytest.mark.parametrize("measure", ["test_hypervolume", "test_error"])
def test_rank_sum_tests_with_holms_correction(measure):
    results = by_error(ERRORS)
    p_values = results.p_values(measure, test="rank_sum")
    # Of the 252 ways to split ten ranks in half, 2 separate the samples fully.
    assert p_values["one"] == pytest.approx({"good": 4 / 252, "poor": 4 / 252})
    raw = stats.mannwhitneyu(MIXED, MIDDLE).pvalue
    assert p_values["two"] == pytest.approx({"good": 2 * raw, "poor": 1})
    assert raw < 0.05 < 2 * raw
    tallies = partial(results.wins_ties_losses, measure, test="rank_sum")
    assert tallies() == {"good": (1, 1, 1), "poor": (0, 1, 2)}
    assert tallies(level=0.1)["good"] == (2, 0, 1)
    assert tallies(baseline="poor")["base"] == (2, 1, 0)
    # Of the 25 pairs of runs, the baseline is better in 2.
    assert results.effect_sizes(measure, test="rank_sum")["two"]["good"] == pytest.approx(21 / 25)


@pytest.mark.parametrize("measure", ["test_hypervolume", "test_error"])
def test_the_default_test_pairs_the_runs_that_both_methods_finished(measure):
    base = np.linspace(0.1, 0.8, 9)
    gains = np.array([2, 3, 4, 5, 6, 7, 8, -1]) / 1000
    results = by_error({"d": {"base": list(base), "b": [None, *(base[1:] - gains)]}})
    # Of the 256 ways to sign eight ranks, 2 at each end have a sum of at most 1.
    assert results.p_values(measure) == {"d": {"b": pytest.approx(4 / 256)}}
    assert results.effect_sizes(measure) == {"d": {"b": pytest.approx(34 / 36)}}
    assert results.wins_ties_losses(measure) == {"b": (1, 0, 0)}
    assert results.wins_ties_losses(measure, baseline="b") == {"base": (0, 0, 1)}
    assert results.wins_ties_losses(measure, test="rank_sum") == {"b": (0, 1, 0)}
    assert "so few runs" not in results.summary().replace("\n", " ")
    assert "so few runs" in by_error(ERRORS).summary().replace("\n", " ")


def in_order(n_datasets):
    errors = {name: [0.1 * (1 + at)] for at, name in enumerate("abcd")}
    return by_error({f"set {number}": errors for number in range(n_datasets)})


def bars(ax):
    return [line.get_xdata().tolist() for line in ax.lines if line.get_color() == "black"]


def test_the_post_hoc_test_and_its_diagram():
    results = in_order(14)
    # Demšar's example has four methods and 14 data sets.
    assert results.critical_difference() == pytest.approx(1.25, abs=0.005)
    assert results.critical_difference(0.1) == pytest.approx(1.12, abs=0.005)
    p_values = results.post_hoc_p_values("test_error")
    assert p_values["a"]["d"] < p_values["a"]["c"] < 0.05 < p_values["a"]["b"] == p_values["b"]["a"]
    assert results.critical_difference(p_values["a"]["b"]) == pytest.approx(1)
    ax = plots.critical_difference(results, "test_error")
    assert bars(ax) == [[1, 2], [2, 3], [3, 4]]
    assert [text.get_text().strip() for text in ax.texts][::3] == ["a (1.00)", "d (4.00)"]
    assert bars(plots.critical_difference(in_order(4))) == [[1, 3], [2, 4]]
    assert bars(plots.critical_difference(in_order(2), level=0.04)) == [[1, 4]]


def test_attainment_surfaces_by_hand():
    fronts = [[0.5, 1], [0.1, 4]], [[0.4, 2]], [[0.6, 1], [0.3, 3], [0.9, 5]]
    results = study_of({"d": {"a": [None, *map(run_of, fronts)], "failed": [None] * 4}})
    surfaces = {share: results.attainment("d", percentile=share) for share in (1, 50, 100)}
    assert {share: each["a"].tolist() for share, each in surfaces.items()} == {
        1: [[1, 0.5], [2, 0.4], [3, 0.3], [4, 0.1]],
        50: [[1, 0.6], [2, 0.5], [3, 0.4], [4, 0.3]],
        100: [[2, 0.6], [3, 0.5], [4, 0.4]],
    }
    ax = plots.attainment(results, "d")
    assert ax.lines[0].get_xydata().tolist() == surfaces[50]["a"].tolist()
    assert (len(ax.collections), len(plots.attainment(results, band=None).collections)) == (1, 0)


def test_six_fronts_have_a_style_each_and_a_legend_that_hides_none():
    runs = {name: [run_of([[0.5, 1], [0.1, 10]])] for name in "abcdef"}
    ax = plots.median_fronts(study_of({"d": runs}))
    assert len({line.get_marker() for line in ax.lines[::2]}) == 6
    assert len({line.get_color() for line in ax.lines}) == 6
    ax.figure.canvas.draw()
    assert ax.get_legend().get_window_extent().x0 >= ax.get_window_extent().x1
    assert ax.get_xscale() == "log"


def test_notes_print_once():
    results = by_error(ERRORS)
    results.notes = "one: Blocks.", "two: Blocks.", "good: It guesses."
    assert repr(results).count("Blocks.") == repr(results).count("\none, two: Blocks.\n") == 1
    assert "Blocks." not in results.summary()
    assert "3 note(s)" in results.summary()
    assert results.to_latex(["size", "test_error"]).count("Holm") == 1


@pytest.mark.parametrize("measure", ["test_hypervolume", "test_error"])
def test_friedman_ranks(measure):
    results = by_error(ERRORS)
    assert results.mean_ranks(measure) == pytest.approx(
        {"base": 5.5 / 3, "good": 4 / 3, "poor": 8.5 / 3}
    )
    means = np.array([[np.mean(each) for each in row.values()] for row in ERRORS.values()])
    assert results.friedman_p_value(measure) == friedman(means)


def test_friedmans_test_leaves_out_what_failed():
    nothing, expected = [None] * 5, by_error(ERRORS).friedman_p_value()
    errors = {name: row | {"x": nothing, "y": nothing} for name, row in ERRORS.items()}
    assert by_error(errors).friedman_p_value() == expected
    errors["four"] = errors["one"] | {"poor": nothing}
    assert by_error(errors).friedman_p_value() == expected
    two_left = by_error({name: row | {"poor": nothing} for name, row in errors.items()})
    assert math.isnan(two_left.friedman_p_value())
    assert "Friedman" not in two_left.summary()
    in_turn = {"d": {"a": LOW, "b": nothing}, "e": {"a": nothing, "b": LOW}}
    assert math.isnan(by_error(in_turn).friedman_p_value())


def test_the_printed_table():
    results = by_error(ERRORS)
    assert results.summary("test_error", test="rank_sum").splitlines()[-7:] == [
        "data set          base             good               poor",
        "one               0.2200 ± 0.0158  0.1200 ± 0.0158 +  0.3200 ± 0.0158 -",
        "two               0.2200 ± 0.0158  0.1906 ± 0.0242 =  0.2200 ± 0.0158 =",
        "three             0.1200 ± 0.0158  0.2200 ± 0.0158 -  0.3200 ± 0.0158 -",
        "wins/ties/losses  baseline         1/1/1              0/1/2",
        "mean effect size                   +0.28              -0.67",
        "mean rank         1.83             1.33               2.83",
    ]
    assert "<table" in results.summary()._repr_html_()
    assert repr(results.summary()) == results.summary()
    assert repr(pickle.loads(pickle.dumps(results))).count("mean rank") == len(results.values)


def test_a_method_without_a_finished_run_ranks_last_and_is_not_tested():
    nothing = [None] * 5
    results = by_error({"d": {"a": HIGH, "b": nothing}, "e": {"a": nothing, "b": nothing}})
    assert results.mean_ranks() == {"a": 1.25, "b": 1.75}
    assert results.wins_ties_losses() == {"b": (0, 0, 0)}
    assert str(results.summary()).count("failed") == 3
    for plot in plots.median_fronts, plots.convergence:
        assert [ax.get_legend() is not None for ax in plot(results)] == [True, False]


def test_latex_escapes_names_and_marks_the_best():
    results = by_error({"[x]_1 & 50%": {"a\\b<": [1e-7, 3e-7], "$#{~^}": [0.5e-7, None]}})
    lines = results.to_latex("test_error").splitlines()
    assert r"worse than a\textbackslash{}b\textless{}," in lines[2]
    assert r"5\% level" in lines[2]
    assert lines[3:8] == [
        r"\begin{tabular}{lcc}",
        r"\hline",
        r"data set & a\textbackslash{}b\textless{} & "
        r"\$\#\{\textasciitilde{}\textasciicircum{}\} \\",
        r"\hline",
        r"{[}x{]}\_1 \& 50\% & $2.000 \times 10^{-7} \pm 1.414 \times 10^{-7}$ & "
        r"$\mathbf{5.000 \times 10^{-8}}$ ($=$) \\",
    ]
    assert "a\\b&lt;" in results._repr_html_()


NAMES = {
    "(μ+λ)": r"(\ensuremath{\mu}+\ensuremath{\lambda})",
    "5 µm²": r"5 \ensuremath{\mu}m\textsuperscript{2}",
    "Pe\u0301rez–Größe": r"P\'{e}rez--Gr\"{o}\ss{}e",
    "k≥3\t\x00": r"k\ensuremath{\geq}3  ",
    "酒": r"\ifdefined\Umathchar\symbol{37202}\else{[U+9152]}\fi{}",
}


@pytest.mark.parametrize(("name", "source"), NAMES.items())
def test_latex_spells_other_characters_in_ascii(name, source):
    latex = by_error({name: {name: LOW, "b": HIGH}}).to_latex()
    assert latex.isascii()
    assert latex.count(source) == 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_any_names(tmp_path):
    characters = "".join(map(chr, [*range(0x500), *range(0x1E00, 0x2300), 0x1F600]))
    names = [*NAMES, *(characters[at : at + 8] for at in range(0, len(characters), 8))]
    table = by_error({name: dict.fromkeys(NAMES, LOW) for name in names}).to_latex()
    document = rf"\documentclass{{article}}\begin{{document}}\listoftables{table}\end{{document}}"
    (tmp_path / "study.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "study.tex"]
    for _ in range(2):  # The second pass reads the caption back.
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_a_frame_has_a_row_per_run(backend):
    frame = by_error({"d": {"a": [0.1, 0.2], "b": [None, 0.4]}}).to_frame(backend)
    assert type(frame).__module__.startswith(backend)
    assert np.asarray(frame["method"]).tolist() == ["a", "a", "b", "b"]
    np.testing.assert_equal(np.asarray(frame["test_error"]), [0.1, 0.2, np.nan, 0.4])


def test_the_median_front_is_a_runs_own_without_its_dominated_points():
    runs = [run_of([[0.5, 1], [a, 2]], [[b, 1], [0.9, 2]]) for a, b in ((0.1, 0.3), (0.2, 0.1))]
    results = study_of({"d": {"a": [None, *runs, run_of([[0.5, 1]])]}})
    assert results.median_fronts("d")["a"].tolist() == [[0.3, 1]]
    assert results.median_fronts("d", "train")["a"].tolist() == [[0.2, 2], [0.5, 1]]
    ax = plots.median_fronts(results, rows="train")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("features", "search error")
    assert ax.lines[0].get_xydata().tolist() == [[2, 0.2], [1, 0.5]]


def test_convergence_ends_at_the_final_hypervolume():
    run = run_of([[0.1, 1]], history=[[60, 0.6, 6], [120, 0.1, 1]])
    results = study_of({"d": {"a": [run]}})
    expected = np.array([[60, 0.25 / 1.21], [120, 1 / 1.21], [200, 1 / 1.21]])
    assert plots.convergence(results).lines[0].get_xydata() == pytest.approx(expected)
    assert results.values["train_hypervolume"]["d"]["a"] == pytest.approx([1 / 1.21])


def test_several_data_sets_get_a_panel_each_and_one_legend():
    axes = plots.median_fronts(by_error(ERRORS | {"$4$": ERRORS["one"], "five": ERRORS["one"]}))
    assert [ax.get_title() for ax in axes[0].figure.axes] == [*ERRORS, r"\$4\$", "five"]
    (legend,) = axes[0].figure.legends
    assert [text.get_text() for text in legend.get_texts()] == ["base", "good", "poor"]


@pytest.mark.parametrize("plot", [plots.median_fronts, plots.attainment, plots.convergence])
def test_more_methods_than_colours_all_look_different(plot):
    ax = plot(by_error({"d": {f"method {at}": [0.1] for at in range(23)}}))
    lines = ax.get_legend().get_lines()
    looks = {(to_hex(each.get_color()), each.get_marker(), each.get_linestyle()) for each in lines}
    assert len(looks) == 23


def test_bad_arguments():
    results = by_error(ERRORS)
    for call, message in [
        (lambda: results.summary("hv"), "measure must be one of"),
        (lambda: results.to_latex(baseline="best"), "baseline must be one of 'base'"),
        (lambda: results.wins_ties_losses(level=5), "level must be"),
        (lambda: plots.fronts(results.runs["one"]), "median_fronts"),
        (lambda: plots.fronts(results.runs["one"]["base"][0]), "median_fronts"),
        (lambda: results.p_values(test="t"), "test must be one of 'signed_rank'"),
        (lambda: results.summary(test="t"), "test must be one of 'signed_rank'"),
        (lambda: results.attainment("one", percentile=0), "percentile must be"),
        (lambda: plots.attainment(results, band=50), "band must be"),
        (lambda: plots.critical_difference(results.runs), "what deap_fs.study returns"),
        (lambda: plots.critical_difference(by_error({"d": {"a": LOW}})), "one method"),
        (lambda: results.to_frame("excel"), "backend must be"),
        (lambda: plots.median_fronts(results, rows="all"), "rows must be"),
        (lambda: plots.convergence(results, "four"), "dataset must be one of 'one'"),
        (lambda: plots.convergence(results, ax=object()), "room for one data set"),
        (lambda: plots.convergence(results.values), "what deap_fs.study returns"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


@pytest.mark.parametrize("measure", ["test_error", "test_hypervolume", "test_igd_plus"])
def test_values_that_differ_only_by_rounding_are_ties(measure):
    row = {"a": [0.3] * 5, "b": [0.1 + 0.2] * 5, "c": [0.3 + 3e-13] * 5}
    results = by_error({"d": row, "e": row})
    assert results.mean_ranks(measure) == {"a": 2, "b": 2, "c": 2}
    assert results.friedman_p_value(measure) == 1
    assert results.p_values(measure)["d"] == {"b": 1, "c": 1}
    assert results.to_latex(measure).count("mathbf") == 6


def test_small_values_beside_a_huge_one_are_not_ties():
    results = by_error({"d": {"a": [2e-15], "b": [1e-15], "c": [1e15]}})
    assert results.mean_ranks("test_error") == {"a": 2, "b": 1, "c": 3}
