from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError

from deap_fs import NSGA2, FeatureSelectionProblem, ParetoFeatureSelector, assess, plots

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 100))).add_prefix(r"$\bad$ ")
X = X.rename(columns={X.columns[2]: "a" * 40 + "z" * 40})
y = X.iloc[:, 2] > 0


@pytest.fixture(scope="module")
def selector():
    return ParetoFeatureSelector(max_evals=120, cv=2, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def report():
    return assess(ParetoFeatureSelector(max_evals=60, max_features=3, random_state=0), X, y, cv=2)


def curves(ax):
    return {line.get_label(): list(line.get_ydata()) for line in ax.lines}


def names(ax):
    ax.figure.canvas.draw()  # a name read as a formula would raise here
    return [label.get_text() for label in ax.get_yticklabels()]


def test_errors_of_an_assessment(report):
    ax = pyplot.subplots()[1]
    assert plots.error_by_size(report, ax=ax) is ax
    assert curves(ax) == {
        "held-out error": list(report.errors_by_size.mean(axis=0)),
        "search error": list(report.search_errors_by_size.mean(axis=0)),
        "SelectKBest, held-out": list(report.k_best_errors_by_size.mean(axis=0)),
        "all features": [report.baselines["all features"].mean()] * 2,
        "chance": [0.5, 0.5],
        "lasso": [report.baselines["lasso"].mean()],
        "pick": [report.error],
    }
    failed = replace(report, baselines=report.baselines | {"chance": np.full(2, np.nan)})
    assert "chance" not in curves(plots.error_by_size(failed))


def test_an_assessment_in_its_own_metric(report, selector):
    errors = curves(plots.error_by_size(report))
    scores = curves(ax := plots.error_by_size(report, in_metric=True))
    assert ax.get_ylabel() == "Balanced accuracy"
    assert scores == {k.replace("error", "score"): [1 - e for e in v] for k, v in errors.items()}
    with pytest.raises(ValueError, match="in_metric needs an assessment"):
        plots.error_by_size(selector, in_metric=True)


def test_a_selector_shows_search_error_alone(selector):
    ax = plots.error_by_size(selector)
    *errors, of_all = [row.search_error for row in selector.subsets_]
    assert curves(ax) == {
        "search error": errors,
        "all features": [of_all, of_all],
        "pick": [selector.picked_.search_error],
    }
    assert [label.get_text() for label in ax.get_xticklabels()][:4] == ["1", "2", "5", "10"]


def test_membership_shows_the_commonest_features(selector):
    ax = plots.subset_membership(selector, top=5)
    assert names(ax)[0] == "a" * 14 + "…" + "z" * 15
    rows = selector.subsets_[:-1]  # All features would fill a column and tell nothing.
    assert ax.images[0].get_array().shape == (5, len(rows))
    assert ax.images[0].get_array()[0].tolist() == [2 in row.columns for row in rows]
    assert ax.get_ylabel().startswith("top 5 of")


def test_membership_of_a_result():
    result = NSGA2(FeatureSelectionProblem(X.iloc[:, 3:7], y)).run()
    drawn = plots.subset_membership(result).images[0].get_array()
    assert drawn.sum(axis=0).tolist() == result.F[:, 1].tolist()
    with pytest.raises(ValueError, match="no subsets"):
        plots.subset_membership(replace(result, front=[]))


def test_frequencies_come_highest_first(selector, report):
    pairs = (selector, selector.selection_frequency_), (report, report.selection_frequency)
    for source, shares in pairs:
        ax = plots.selection_frequency(source)
        assert [bar.get_width() for bar in ax.patches] == sorted(shares[shares > 0])[::-1][:30]
        assert names(ax)[0].startswith("aaa")


@pytest.mark.parametrize("name", ["error_by_size", "subset_membership", "selection_frequency"])
def test_other_sources_are_refused(name):
    with pytest.raises(TypeError, match="source must be"):
        getattr(plots, name)(X)
    with pytest.raises(NotFittedError):
        getattr(plots, name)(ParetoFeatureSelector())
