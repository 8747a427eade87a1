"""The report page, read back by an HTML parser and its plots by an XML parser."""

import copy
import errno
import pickle
import re
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import lightgbm
import matplotlib
import numpy as np
import pandas as pd
import pytest
import sklearn
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from deap_fs import ParetoFeatureSelector, assess, tabular
from deap_fs.plots._canvas import literal

SCRIPT, PRICE, LONG = '<script>alert("x")</script>', r"$\oops{ 1_$ & co", "w" * 3000
CLASSES = "</style><b>ill\x01", r"健康 $\oops$"
TAGS = {"html", "head", "meta", "title", "style", "body", "main", "h1", "h2", "section", "div", "p"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "bdi", "span", "dl", "dt", "dd"}
TAGS |= {"figure", "img", "figcaption"}


class Page(HTMLParser):
    """The text of each section, the rows of all tables, and the text in each plot."""

    def __init__(self, html):
        super().__init__()
        self.sections, self.rows, self.plots, self.open = {"top": ""}, [], {}, []
        self.feed(html)
        assert not self.open
        self.text = " ".join(self.sections.values())

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        attributes = dict(attributes)
        assert not any(name.startswith("on") or name == "href" for name in attributes)
        if tag == "img":
            kind, _, content = attributes["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            texts = ElementTree.fromstring(b64decode(content)).iterfind(".//{*}text")
            self.plots[attributes["alt"]] = [each.text for each in texts]
        elif tag != "meta":
            self.open.append(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, text):
        if self.open[-1:] == ["style"]:
            assert "url(" not in text
            assert "@import" not in text
        elif self.open[-1:] == ["h2"]:
            self.sections[text] = ""
        else:
            self.sections[list(self.sections)[-1]] += f"{text} "
            if self.open[-1:] == ["td"]:
                self.rows[-1].append(text)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 6)), columns=[SCRIPT, PRICE, LONG, "τ 蛋白", "a", "b"])
    y = np.where(np.arange(90) % 3 == 0, *CLASSES)
    X.iloc[:, :4] += 1.3 * (y == CLASSES[0])[:, None]
    selector = ParetoFeatureSelector(
        LogisticRegression(), scoring="roc_auc", min_features=4, max_features=4, random_state=73
    ).fit(X, y)
    report = assess(selector, X, y, cv=3, rivals={"<i>$\\mine$": SelectKBest(k=1)})
    return report, selector, X, y


@pytest.fixture
def _no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)


def test_the_page_has_the_whole_report_and_keeps_text_as_text(study, tmp_path):
    report, selector, X, y = study
    title, path = "</title>A & B \ud800", tmp_path / "report.html"
    with matplotlib.rc_context({"text.usetex": True}):
        assert report.to_html(path, title=title, alternatives=selector.alternatives(X, y)) is None
        assert matplotlib.rcParams["text.usetex"]
    assert not pyplot.get_fignums()
    page = Page(path.read_text(encoding="utf-8"))
    for text in "</title>A & B", report.headline, report.verdict, "4 of 6 features":
        assert text in page.sections["top"]
    assert "No leak was found" in page.sections["Checks and settings"]
    for text in "90 rows and 6 columns", f"{CLASSES[0]} 30 (33.3%)", f"{CLASSES[1]} 60 (66.7%)":
        assert text in page.sections["Data"]
    assert f"Selected {', '.join(X.columns[:4])} " in page.sections["The pick"]
    assert "ROC AUC without each feature" in page.sections["Alternatives"]
    for name in X.columns[:4]:
        assert f"{name} 3 of 3" in page.sections["Stability"]
    held_out = {row[0]: row[2].split()[0] for row in page.rows if len(row) > 2}
    for name, errors in report.baselines.items():
        assert held_out[name] == f"{1 - errors.mean():.3f}"
    for text in "3 outer folds", "60 training and 30 test", "seed was 73", "at most 4 features":
        assert text in page.sections["Methods"]
    assert f"scikit-learn {sklearn.__version__}" in page.sections["Methods"]
    assert "max_features=4" in page.sections["Checks and settings"]
    assert "1 - " not in page.text
    *_, confusion, by_size = page.plots.values()
    assert {"ROC AUC", "held-out score", "search score"} <= set(by_size)
    assert len(page.plots) == 5
    assert "<i>$\\mine$" in by_size
    assert {CLASSES[1], CLASSES[0].replace("\x01", "\ufffd")} <= set(confusion)


@pytest.mark.usefixtures("_no_matplotlib")
def test_without_matplotlib_only_the_plots_are_left_out(study):
    page = Page(study[0].to_html())
    assert not page.plots
    assert "'plot' extra" in page.sections["Held-out predictions"]
    assert "search score" in page.sections["Score by size"]
    assert f"{SCRIPT} 3 of 3" in page.sections["Stability"]


@pytest.mark.usefixtures("_no_matplotlib")
def test_the_methods_are_those_of_the_run(study, monkeypatch, tmp_path):
    report, selector, X, y = study
    version, stored = sklearn.__version__, pickle.dumps(report)
    later = pickle.loads(stored)
    with monkeypatch.context() as patch:
        patch.setattr(sklearn, "__version__", "99.0")
        assert f"scikit-learn {version}" in later.to_html()
    selector = pickle.loads(pickle.dumps(selector)).set_params(checkpoint=tmp_path / "fit.ckpt")
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1)
    page = Page(
        assess(
            selector, X[9:].set_axis([*"uvwxyz"], axis=1), y[9:], estimator=model, cv=2
        ).to_html()
    )
    assert "The pick" not in page.sections
    assert "fit.ckpt" not in page.text
    assert f"lightgbm {lightgbm.__version__}" in page.sections["Methods"]


def test_a_wide_regression_with_a_leak_and_another_selector():
    X = np.random.default_rng(0).normal(size=(40, 3000))
    report = assess(SelectKBest(f_regression, k=40), X, 2 * X[:, 7], estimator=Ridge(), cv=2)
    html = report.to_html()
    page = Page(html)
    assert 'class="verdict doubtful"' in html
    assert "'x7' alone predicts y perfectly" in page.sections["top"]
    assert page.text.count("'x7' alone") == 1
    assert "No leak" not in page.text
    assert "Sensitivity" not in page.text
    assert "set up as SelectKBest(k=40" in page.sections["Methods"]
    assert "3,000 columns. The task is regression" in page.sections["Data"]
    assert page.sections["Stability"].count(" of 2 ") == 30
    assert [*page.plots] == ["Predicted against true values", "Score by number of features"]
    assert "The picks, by position" in Page(report.to_html(positions=np.arange(3000) / 2)).plots
    assert len(html) < 200_000
    assert "nan" not in page.text.split()
    assert html == report.to_html()


def test_several_classes_in_groups_on_one_split():
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 4)) + y[:, None]
    fold = np.arange(42), np.arange(42, 60)
    options = {"estimator": RidgeClassifier(), "groups": np.arange(60) // 6, "cv": [fold]}
    rivals = {"misread \udce9": SelectKBest(k=1)}
    page = Page(assess(SelectKBest(k=2), X, y, rivals=rivals, **options).to_html())
    assert r"misread \udce9" in page.plots["Score by number of features"]
    assert "60 rows in 10 groups" in page.sections["Data"]
    assert "one split, with 42 training and 18 test rows" in page.sections["Methods"]
    for untrue in "share training rows", "between folds", "at random", "Nogueira":
        assert untrue not in page.text
    assert [row[0] for row in page.rows if len(row) == 4 and "%" in row[1]] == [*"012"]
    assert "Calibration" not in page.plots
    assert sum("AUC" in text for text in page.plots["ROC curve"]) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"path": 3}, "path must be"), ({"alternatives": []}, r"selector\.alternatives")],
)
def test_wrong_arguments_are_named(study, options, message):
    with pytest.raises(TypeError, match=message):
        study[0].to_html(**options)


def test_a_notebook_reads_no_markup_and_no_formula(study):
    report, selector, X, y = study
    for result in report, selector.subsets_, selector.alternatives(X, y):
        html = result._repr_html_()
        assert html.startswith('<div class="tex2jax_ignore mathjax_ignore"')
        assert SCRIPT in Page(html).text
        assert PRICE in Page(html).text


@pytest.mark.usefixtures("_no_matplotlib")
@pytest.mark.parametrize(
    ("change", "is_shown"),
    [({"n_jobs": 1}, True), ({"estimator__C": 9}, False), ({"pick": "knee"}, False)],
)
def test_a_pick_of_other_settings_is_left_out(study, change, is_shown):
    _, selector, X, y = study
    report = assess(copy.deepcopy(selector).set_params(**change), X, y, cv=2)
    assert ("The pick" in Page(report.to_html()).sections) == is_shown


@pytest.mark.usefixtures("_no_matplotlib")
def test_alternatives_must_be_of_the_assessed_pick(study):
    X, y = study[2:]
    selector = ParetoFeatureSelector(RidgeClassifier(), max_features=3, cv=2, random_state=0)
    before = assess(selector, X, y, cv=2)
    table = selector.fit(X, y).alternatives(X, y)
    after = assess(selector, X, y, cv=2)
    for report in before, after:
        assert "without each feature" in report.to_html(alternatives=table)
    others = {
        "other data": clone(selector).fit(X[::-1], y[::-1]).alternatives(X[::-1], y[::-1]),
        "another cv": clone(selector).set_params(cv=3).fit(X, y).alternatives(X, y),
        "another pick": selector.repick(1).alternatives(X, y),
    }
    for words, table in others.items():
        for report in before, after:
            with pytest.raises(ValueError, match=f"alternatives does not belong.*{words}"):
                report.to_html(alternatives=table)


@pytest.mark.usefixtures("_no_matplotlib")
def test_the_final_model_is_named_beside_that_of_the_folds(study):
    X, y = study[2:]
    selector = ParetoFeatureSelector(max_evals=12, pop_size=4, random_state=0).fit(X, y)
    page = Page(assess(selector, X, y, estimator=RidgeClassifier(), cv=2).to_html())
    for section in "The pick", "Methods":
        assert "nearest neighbours" in page.sections[section]
        assert "RidgeClassifier" in page.sections[section]


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 5)), columns=["age", SCRIPT, "a", "b", "c"])
    y = np.where(X["age"] + 2 * X[SCRIPT] + rng.logistic(size=120) > 0, "case", "control")
    options = {"required": ["age"], "max_features": 3, "random_state": 0}
    selector = ParetoFeatureSelector(LogisticRegression(), scoring="roc_auc", **options).fit(X, y)
    return assess(selector, X, y, cv=3, rivals={"known": ["a", "b"]}), selector, X, y


@pytest.mark.usefixtures("_no_matplotlib")
def test_required_features_are_marked_and_alternatives_are_in_the_metric(clinic):
    report, selector, X, y = clinic
    table = selector.alternatives(X, y)
    page = Page(report.to_html(alternatives=table))
    assert f"Required age Selected {SCRIPT}" in page.sections["The pick"]
    without, change = 1 - table["age"].search_error_without, -table["age"].increase
    assert ["age (required)", f"{without:.3f}", f"{change:+.3f}"] in page.rows
    for text in "include age.", "at most 3 features, including", "“known” (the fixed list a, b)":
        assert text in page.sections["Methods"]
    unfitted = Page(assess(clone(selector), X, y, cv=2).to_html())
    assert unfitted.sections["The pick"].split() == ["Required", "age"]


@pytest.mark.usefixtures("_no_matplotlib")
@pytest.mark.parametrize(
    ("name", "options", "sentence"),
    [
        ("evidence", {"fdr": 0.1}, "false discovery rate of 10%"),
        ("coefficients", {}, "in the columns' own units"),
    ],
)
def test_evidence_and_coefficients_are_shown_if_they_belong(clinic, name, options, sentence):
    report, selector, X, y = clinic
    table = getattr(selector, name)(X, y, **options)
    page = Page(report.to_html(**{name: table}))
    assert Page(table._repr_html_()).text.strip() in page.sections[name.title()]
    assert SCRIPT in page.sections[name.title()]
    assert sentence in page.sections["Methods"]
    assert sentence not in Page(report.to_html()).text
    other = getattr(copy.deepcopy(selector).repick(1), name)(X, y)
    with pytest.raises(ValueError, match=f"{name} does not belong.*another pick"):
        report.to_html(**{name: other})
    with pytest.raises(TypeError, match=rf"selector\.{name}"):
        report.to_html(**{name: selector.alternatives(X, y)})


@pytest.mark.usefixtures("_no_matplotlib")
def test_evidence_names_every_relevant_feature():
    rng = np.random.default_rng(0)
    y = rng.normal(size=100)
    X = rng.normal(size=(100, 40)) + y[:, None]
    selector = ParetoFeatureSelector(Ridge(), max_features=2, random_state=0).fit(X, y)
    page = Page(assess(selector, X, y, cv=2).to_html(evidence=selector.evidence(X, y)))
    assert sorted(re.findall(r"x\d+", page.sections["Evidence"])) == sorted(
        selector.features_.names
    )


@pytest.mark.usefixtures("_no_matplotlib")
def test_sensitivity_is_for_the_named_class(clinic):
    report = clinic[0]
    for given, label in (None, "control"), ("case", "case"):
        found = [report.sensitivity(each, label) for each in (0.8, 0.9, 0.95)]
        cells = [f"{value:.0%} ({low:.0%} to {high:.0%})" for value, (low, high) in found]
        assert [label, *cells] in Page(report.to_html(positive_class=given)).rows
    with pytest.raises(ValueError, match=r"positive_class.*'case', 'control'"):
        report.to_html(positive_class="ill")


@pytest.mark.usefixtures("_no_matplotlib")
@pytest.mark.parametrize(
    ("settings", "arguments", "true", "untrue"),
    [
        ({}, {}, ["at random, stratified", "lasso path"], ["evolutionary", "required", "Subsets"]),
        ({"search": "top_k", "pick": 2}, {}, ["search TopK", "at most 2 features"], ["Rankings"]),
        ({"costs": [1, 2, 3, 4, 5], "max_cost": 6}, {}, ["at most 6", "cheapest"], ["smallest"]),
        ({"estimator": None}, {}, ["kind of model", "evolutionary"], ["lasso path"]),
        ({}, {"cv": TimeSeriesSplit(2)}, ["by TimeSeriesSplit(", "came after"], ["at random"]),
        ({}, {"cv": RepeatedKFold(n_splits=2, n_repeats=2)}, ["up to 2 times"], ["stratified"]),
        ({}, {"groups": np.arange(120) // 2}, ["60 groups", "of groups"], ["sampling of rows"]),
        ({}, {"max_time": 100}, ["time limit"], ["reported features"]),
        ({}, {"scoring": lambda m, X, y: m.score(X, y)}, ["from the folds"], ["jackknife"]),
    ],
)
def test_the_methods_follow_the_settings(clinic, settings, arguments, true, untrue):
    selector = ParetoFeatureSelector(LogisticRegression(), random_state=0, pop_size=4)
    selector.set_params(max_evals=12 if settings else None, **settings)
    text = Page(assess(selector, *clinic[2:], **{"cv": 2} | arguments).to_html()).sections[
        "Methods"
    ]
    assert [each for each in true if each not in text] == []
    assert [each for each in untrue if each in text] == []


@pytest.mark.usefixtures("_no_matplotlib")
def test_the_methods_name_blocks_and_copies():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)).cumsum(axis=0)
    y = X[:, 0] + rng.normal(size=200).cumsum()
    rivals = {"own": make_pipeline(SelectKBest(f_regression, k=2), Ridge())}
    text = assess(SelectKBest(f_regression, k=1), X, y, rivals=rivals).to_html()
    for true in "each fold tested a block", "and with shuffled rows", "scored with Ridge)":
        assert true in text
    assert "drawn at random" not in text
    X = rng.normal(size=(40, 3))[rng.permutation(120) % 40]
    assert "Copies and near" in assess(SelectKBest(f_regression, k=1), X, X.sum(axis=1)).to_html()


@pytest.mark.usefixtures("_no_matplotlib")
def test_a_long_pick_is_never_cut_short():
    X = np.random.default_rng(0).normal(size=(80, 40))
    selector = ParetoFeatureSelector(Ridge(), min_features=35, cv=2, random_state=0)
    names = ", ".join(selector.fit(X, X.sum(axis=1)).picked_.names)
    page = assess(selector, X, X.sum(axis=1), cv=2).to_html()
    assert all(names in text for text in (repr(selector.subsets_), selector._repr_html_(), page))


def test_a_failed_write_keeps_the_earlier_page(tmp_path, monkeypatch):
    table, path = np.random.default_rng(0).normal(size=(40, 3)), tmp_path / "page.html"
    report = assess(SelectKBest(f_regression, k=1), table, table[:, 0] + table[:, 1], cv=2)
    path.write_text("earlier")
    path.chmod(0o600)
    mode = path.stat().st_mode

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        with pytest.raises(OSError, match=r"page\.html.*have room"):
            report.to_html(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
    report.to_html(path)
    assert (path.read_bytes().decode(), path.stat().st_mode) == (report.to_html(), mode)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, r"\$a_1"), ({"text.parse_math": False}, "$a_1"), ({"text.usetex": True}, r"\$a\_1")],
)
def test_a_name_is_escaped_only_as_far_as_matplotlib_would_read_it(settings, expected):
    with matplotlib.rc_context(settings):
        assert literal("$a_1") == expected
        assert literal("Ж\nb") == "Ж\nb"


@pytest.mark.usefixtures("_no_matplotlib")
def test_the_methods_give_the_models_settings_and_only_the_preparation_that_it_gets():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=[*"abc"])
    y, X.loc[:5, "b"] = X["a"].copy(), np.nan

    def text(model, X):
        selector = ParetoFeatureSelector(model, max_evals=12, pop_size=4, random_state=0)
        return Page(assess(selector, X, y, cv=2).to_html()).sections["Methods"]

    prepared, plain = text(tabular(Ridge(alpha=3)), X), text(Ridge(), X.fillna(0))
    assert "Ridge(alpha=3" in prepared
    assert "standardised; missing numbers were replaced by the mean." in prepared
    assert "Before each fit" not in plain
