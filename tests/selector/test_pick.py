"""The pick: at any size, without noise, and beside all features."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from deap_fs import ParetoFeatureSelector, assess, plots
from deap_fs.selector import Subset, SubsetTable

FOLDS = KFold(3, shuffle=True, random_state=0)
TREE = DecisionTreeRegressor(min_samples_leaf=5, random_state=0)


def fit(model, X, y, **options):
    return ParetoFeatureSelector(model, **{"random_state": 0, "n_jobs": 1, **options}).fit(X, y)


def fading(n_rows=600, n_columns=40, seed=0):
    """Return a table in which each column matters less than the one before."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X @ 0.8 ** np.arange(n_columns) + 0.3 * rng.normal(size=n_rows)


def score(model, X, y, columns, scoring=None):
    return cross_val_score(model, X[:, list(columns)], y, cv=FOLDS, scoring=scoring).mean()


@pytest.mark.parametrize(
    ("scoring", "effects"),
    [("accuracy", [1, 1, 1, 1]), ("accuracy", [2, -1.5, 1, 0.9]), ("roc_auc", [1, 1, 1, 1])],
)
def test_four_true_columns_come_with_hardly_any_noise(scoring, effects):
    masks = []
    for seed in range(100, 120):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(500, 20))
        y = X[:, :4] @ effects + rng.logistic(size=500) > 0
        masks.append(fit(LogisticRegression(), X, y, scoring=scoring).support_)
    assert np.all(np.array(masks)[:, :4])
    assert np.array(masks)[:, 4:].sum(axis=1).mean() <= 0.5


def test_sizes_go_on_while_the_error_falls():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 300))
    y = X[:, :90].sum(axis=1) + rng.normal(size=900)
    assert set(range(90)) <= set(picked := fit(Ridge(), X, y).picked_.columns)
    assert len(picked) <= 100


def test_every_column_is_picked_if_every_column_matters():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(450, 100))
    assert fit(Ridge(), X, X.sum(axis=1) + rng.normal(size=450)).support_.all()


@pytest.mark.parametrize("model", [Ridge(), TREE], ids=repr)
def test_the_last_row_is_all_features(model):
    X, y = fading(200, 120)
    table = fit(model, X, y, cv=FOLDS).subsets_
    assert table[-1] is table.all_features
    assert table[-1].search_error == pytest.approx(1 - score(model, X, y, range(120)))
    assert "all features" in repr(table)


def test_all_features_are_no_row_and_no_work_under_a_size_limit():
    table = fit(Ridge(), *fading(), max_features=5).subsets_
    assert (table.all_features, table[-1].size) == (None, 5)
    with pytest.raises(ValueError, match=r"fit with pick=0\.01"):
        table.pick(0.01)


def test_a_model_that_fails_on_all_features_still_gets_a_pick_in_silence():
    def at_most_fifty(X):
        if X.shape[1] > 50:
            raise ValueError("too wide")
        return X

    X, noise = np.split(fading(n_columns=61)[0], [60], axis=1)
    y = X[:, 7] + noise.ravel()
    with warnings.catch_warnings(action="error"):
        fitted = fit(make_pipeline(FunctionTransformer(at_most_fifty), Ridge()), X, y)
    assert (fitted.picked_.columns, fitted.subsets_.all_features) == ((7,), None)


def test_the_products_of_all_features_are_never_built():
    X, _ = fading(100, 300)
    fitted = fit(make_pipeline(PolynomialFeatures(), Ridge()), X, X[:, 7], max_evals=60)
    assert (fitted.picked_.columns, fitted.subsets_.all_features) == ((7,), None)


@pytest.mark.parametrize("search", ["consensus", "sparse_nsga2"])
@pytest.mark.parametrize("scoring", ["r2", "neg_root_mean_squared_error"])
@pytest.mark.parametrize("share", [0.01, 0.2])
def test_a_share_picks_the_smallest_subset_near_the_score_of_all_features(share, scoring, search):
    X, y = fading(2000, 25)
    fitted = fit(Ridge(), X, y, cv=FOLDS, scoring=scoring, pick=share, search=search)
    whole = score(Ridge(), X, y, range(25), scoring)
    least, size = whole - share * abs(whole), fitted.picked_.size
    assert score(Ridge(), X, y, fitted.picked_.columns, scoring) >= least
    assert score(Ridge(), X, y, range(size - 2), scoring) < least
    assert f"within {share:.0%} of the score of all features" in repr(fitted.subsets_)


def test_a_share_that_no_allowed_subset_reaches_gives_the_best_and_says_so():
    fitted = fit(Ridge(), *fading(), pick=0.01, max_features=3)
    assert fitted.picked_.columns == (0, 1, 2)
    assert "none is within 1%" in repr(fitted.subsets_)


@pytest.mark.parametrize("pick", [1.0, 2.5, -0.1, float("nan"), True])
def test_other_numbers_are_refused(pick):
    with pytest.raises(ValueError, match=r"such as 0\.01"):
        fit(Ridge(), *fading(), pick=pick)


def test_the_methods_name_the_share():
    report = assess(ParetoFeatureSelector(Ridge(), pick=0.02, random_state=0), *fading(100, 6))
    assert "within 2% of that of all features" in report.to_html()


@pytest.fixture(scope="module")
def falling():
    """A selector whose error falls at every size, also past those that are all compared."""
    X, y = fading(3000)
    y = y + X.sum(axis=1) / 10
    return fit(Ridge(), X, y, cv=FOLDS), X, y


def test_every_size_has_an_answer_and_its_errors_are_about_right(falling):
    fitted, X, y = falling
    skipped = sorted(set(range(1, 30)) - {row.size for row in fitted.subsets_})
    assert skipped
    for size in skipped:
        row = fitted.subsets_.pick(size)
        assert row.size == fitted.subset(size).sum() == size
        assert row.search_error == pytest.approx(1 - score(Ridge(), X, y, row.columns), abs=0.01)


def test_a_pick_between_two_rows_prints_plots_and_pickles(falling):
    fitted = pickle.loads(pickle.dumps(falling[0])).repick(22)
    assert "interpolated" in repr(fitted.subsets_)
    labels = plots.subset_membership(fitted).images[0].get_array().shape
    assert labels[1] == len(fitted.subsets_) + 1
    assert plots.error_by_size(fitted).lines[-1].get_xdata() == [22]


def test_a_size_that_is_asked_for_is_cross_validated(falling):
    fitted, X, y = falling
    row = fit(fitted.estimator, X, y, cv=FOLDS, pick=22).picked_
    assert row.size == 22
    assert row.search_error == pytest.approx(1 - score(Ridge(), X, y, row.columns))


def test_a_checkpoint_keeps_every_pick(tmp_path):
    X, y = fading(60, 40)
    first, again = (fit(TREE, X, y, checkpoint=tmp_path / "fit") for _ in range(2))
    for rule in "auto", 0.05, *range(1, 41):
        assert repr(first.repick(rule).subsets_) == repr(again.repick(rule).subsets_)


def test_free_text_behind_a_vectoriser_is_judged_by_the_model():
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.5
    X = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("x")
    X["x3"] += y
    filler = [" ".join(f"w{word}" for word in row) for row in rng.integers(0, 40, (300, 4))]
    moods = np.where(y ^ (rng.random(300) < 0.1), "good", "bad")
    X["review"] = [f"{words} {mood}" for words, mood in zip(filler, moods)]
    X["footer"] = filler[::-1]
    joined = FunctionTransformer(lambda frame: frame.agg(" ".join, axis=1))
    text = make_pipeline(joined, CountVectorizer()), make_column_selector(dtype_exclude="number")
    model = make_pipeline(
        make_column_transformer(text, remainder="passthrough"), LogisticRegression()
    )
    names = fit(model, X, y, scoring="roc_auc").picked_.names
    assert "review" in names
    assert "footer" not in names


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_a_real_column_that_the_model_never_reads_is_not_picked(scoring):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "c"])
    y = X @ [2, 1.5, 0.7] > 0
    model = make_pipeline(
        make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression()
    )
    with warnings.catch_warnings(action="ignore"):  # The model fails on c alone.
        assert fit(model, X, y, scoring=scoring).picked_.names == ("a", "b")


def test_on_a_wide_table_the_adjusted_error_alone_decides_and_is_shown():
    small = Subset((0,), ("a",), 1, 0.10, 0.0, 0.0, 0.10, 0.0)
    large = Subset((0, 1), ("a", "b"), 2, 0.11, 0.0, 0.0, 0.02, 0.0)
    table = SubsetTable([small, large])
    assert table.pick() == small
    table.is_wide = True
    assert table.pick() == large
    assert "whose adjusted error is at most 0.13" in repr(table)
    assert [fit(TREE, *fading(n, 40)).subsets_.is_wide for n in (70, 90)] == [True, False]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.sets(st.integers(0, 11), max_size=3), st.integers(0, 99))
def test_dropping_luck_keeps_to_the_constraints(fewest, required, seed):
    X, _ = fading(80, 12, seed)
    y = np.random.default_rng(seed + 1).normal(size=80)
    options = {"min_features": fewest, "required": sorted(required)}
    for row in fit(Ridge(), X, y, feature_groups=[[4, 5]], **options).subsets_:
        assert row.size >= fewest
        assert required <= set(row.columns)
        assert (4 in row.columns) == (5 in row.columns)
