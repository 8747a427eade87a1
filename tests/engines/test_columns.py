"""Columns that an estimator can't take, and settings that refer to columns."""

import copy
import sys
import types
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, assess, tabular

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd")).assign(
    b=rng.integers(5, size=300)
)
X = FRAME.to_numpy()
AMOUNTS = X[:, 0] + np.array([3, -2, 0, 4, -1])[FRAME.b] - X[:, 2]
LABELS = AMOUNTS > 1
WORDS = np.array(["red", "green", "blue"])[FRAME.b % 3]
LIGHT = {"n_estimators": 5, "verbose": -1}


def boosting(**settings):
    return HistGradientBoostingRegressor(max_iter=5, **settings)


def encoded(columns, model=None, **options):
    encoder = ColumnTransformer(
        [("codes", OneHotEncoder(**options), columns)], remainder="passthrough"
    )
    return make_pipeline(encoder, model or Ridge())


def light(**settings):
    return LGBMRegressor(**LIGHT, **settings)


def extreme(**settings):
    return XGBRegressor(n_estimators=3, **settings)


def for_each(make, name, *values):
    return tuple(make() if value is None else make(**{name: value}) for value in values)


KNOTS = np.array([[-3, 0, -2, -1], [0, 1, 0, 0], [3, 4, 2, 1]])

# Each estimator is written for columns a to d, and again by hand for b and c, and for a and d.
FOLLOWED = {
    "categorical": (
        boosting(categorical_features=[1]),
        boosting(categorical_features=[0]),
        boosting(),
    ),
    "by mask": (
        boosting(categorical_features=[False, True, False, False]),
        boosting(categorical_features=[0]),
        boosting(),
    ),
    "by name": (
        boosting(categorical_features=["b"]),
        boosting(categorical_features=[0]),
        boosting(),
    ),
    "monotonic": (
        boosting(monotonic_cst=[-1, 0, 1, 0]),
        boosting(monotonic_cst=[0, 1]),
        boosting(monotonic_cst=[-1, 0]),
    ),
    "by dict": (boosting(monotonic_cst={"c": 1}), boosting(monotonic_cst=[0, 1]), boosting()),
    "interactions": (
        boosting(interaction_cst=[{1}, {2}, {0, 3}]),
        boosting(interaction_cst=[[0], [1]]),
        boosting(),
    ),
    "tree": tuple(
        DecisionTreeRegressor(random_state=0, monotonic_cst=c)
        for c in ([-1, 0, 1, 0], [0, 1], [-1, 0])
    ),
    "LightGBM": tuple(
        LGBMRegressor(**LIGHT, monotone_constraints=c) for c in ([-1, 0, 1, 0], [0, 1], [-1, 0])
    ),
    "XGBoost": tuple(
        XGBRegressor(n_estimators=3, monotone_constraints=c)
        for c in ("(-1,0,1,0)", (0, 1), (-1, 0))
    ),
    **{
        alias: for_each(light, alias, [1], [0], None)
        for alias in ("cat_feature", "cat_column", "categorical_column", "categorical_features")
    },
    "a bare number": for_each(light, "cat_feature", 1, [0], None),
    "a number as text": for_each(light, "cat_feature", "1", [0], None),
    "a name as text": for_each(light, "cat_feature", "name:b", [0], None),
    "an alias as text": for_each(light, "mc", "-1,0,1,0", [0, 1], [-1, 0]),
    "penalties": for_each(light, "fp", [0, 1, 0, 1], [1, 0], [0, 1]),
    "bins": for_each(light, "max_bin_by_feature", [2, 9, 3, 9], [9, 3], [2, 9]),
    "LightGBM's groups": for_each(light, "interaction_constraints", "[0,1],[2]", "[0],[1]", "[0]"),
    "XGBoost's groups as text": for_each(
        extreme, "interaction_constraints", "[[0, 3], [1], [2]]", "[[0], [1]]", None
    ),
    "XGBoost's groups by name": for_each(
        extreme, "interaction_constraints", [["a", "d"]], "[[0], [1]]", None
    ),
    "a short tuple": for_each(extreme, "monotone_constraints", (-1, 1), (1, 0), (-1, 0)),
    "a short text": for_each(extreme, "monotone_constraints", "(-1,)", None, (-1, 0)),
    "knots": tuple(
        make_pipeline(SplineTransformer(knots=KNOTS[:, own]), Ridge())
        for own in ([0, 1, 2, 3], [1, 2], [0, 3])
    ),
    "length scales": tuple(
        GaussianProcessRegressor(Matern(scales), alpha=1, optimizer=None)
        for scales in ([1, 2, 3, 4], [2, 3], [1, 4])
    ),
    "position": (encoded([1]), encoded([0]), Ridge()),
    "from the end": (encoded([-3]), encoded([0]), Ridge()),
    "name": (encoded(["b"]), encoded([0]), Ridge()),
    "slice": (encoded(slice(1, 2)), encoded([0]), Ridge()),
    "slice of names": (encoded(slice("b", "b")), encoded([0]), Ridge()),
    "categories": (
        encoded(["b"], categories=[[0, 1]], handle_unknown="ignore"),
        encoded([0], categories=[[0, 1]], handle_unknown="ignore"),
        Ridge(),
    ),
    "behind an imputer": (make_pipeline(KNNImputer(), encoded([1])), encoded([0]), Ridge()),
    "dropped category": (encoded(["b"], drop=[2]), encoded([0], drop=[2]), Ridge()),
    "in a search": (GridSearchCV(encoded([1]), {}, cv=2), encoded([0]), Ridge()),
    "in an ensemble": (VotingRegressor([("only", encoded([1]))]), encoded([0]), Ridge()),
}


@pytest.mark.parametrize("estimators", FOLLOWED.values(), ids=FOLLOWED)
def test_a_setting_follows_its_column(estimators):
    whole, *by_hand = estimators
    before, problem = repr(whole), FeatureSelectionProblem(FRAME, AMOUNTS, whole)
    for names, model in zip(("bc", "ad"), by_hand):
        expected = cross_val_score(model, FRAME[list(names)], AMOUNTS, cv=problem.folds)
        assert problem.fold_errors([FRAME.columns.isin(list(names))])[0] == pytest.approx(
            1 - expected
        )
    assert repr(whole) == repr(problem.estimator) == before


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (
            make_pipeline(PCA(), boosting(categorical_features=[1])),
            "'categorical_features'.*an earlier step",
        ),
        (encoded([1], boosting(monotonic_cst=[1] * 8)), "'monotonic_cst'.*an earlier step"),
        (
            GridSearchCV(boosting(), {"categorical_features": [None, [1]]}),
            "grid.*varies 'categorical_features'",
        ),
        (GridSearchCV(light(), {"cat_feature": [1, 2]}), "grid.*varies 'cat_feature'"),
        (
            GridSearchCV(Pipeline([("last", Ridge())]), {"last": [light()], "last__mc": ["1,0"]}),
            "grid.*varies 'last__mc'",
        ),
        (
            GridSearchCV(Pipeline([("last", Ridge())]), {"last": [light(cat_feature=1)]}),
            "grid.*varies 'last'",
        ),
        (light(forced_splits="splits.json"), "'forced_splits'.*leave it out"),
        (light(mc=[1, 0]), "'mc'.*does not fit the 4 columns"),
        (light(cat_feature=-1), "'cat_feature'.*does not fit the 4 columns"),
        (extreme(monotone_constraints=(1,) * 5), "does not fit the 4 columns"),
        (boosting(monotonic_cst=[1, 0]), "does not fit the 4 columns"),
        (encoded(["z"]), "does not fit the 4 columns.*'z'"),
    ],
)
def test_a_setting_that_cannot_follow_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelectionProblem(FRAME, AMOUNTS, estimator)


@pytest.mark.parametrize(
    "labels", [range(4), [7, 3, 0, 1], [(0, "a"), (0, "b"), (1, "a"), (1, "b")]]
)
def test_any_labels_give_what_text_labels_give(labels):
    frame = FRAME.astype({"b": "category"})
    model = encoded(make_column_selector(dtype_include="category"))
    errors = [
        FeatureSelectionProblem(each, AMOUNTS, model)([0, 1, 1, 0])
        for each in (frame, frame.set_axis(labels, axis=1))
    ]
    assert errors[0] == errors[1]
    assert errors[0][0] < 0.2


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(model, {}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
    ],
)
def test_a_wrapper_takes_what_its_model_takes(wrap):
    frame = FRAME[["a", "c"]].mask(FRAME.d > 1).assign(word=pd.Categorical(WORDS))
    model = wrap(HistGradientBoostingClassifier(max_iter=3, categorical_features="from_dtype"))
    problem = FeatureSelectionProblem(frame, LABELS, model)
    assert problem([1, 1, 1])[0] == pytest.approx(
        1 - cross_val_score(model, frame, LABELS, cv=problem.folds).mean()
    )
    selector = ParetoFeatureSelector(model, max_evals=10, pop_size=4, cv=2, random_state=0)
    assert len(selector.fit(frame[["a", "c"]], LABELS).transform(frame[["a", "c"]])) == 300


def one_row(value, row=250):
    return FRAME.abs().assign(d=FRAME.d.abs().where(FRAME.index != row, value))


STRICT = make_column_transformer(
    (OrdinalEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
)


@pytest.mark.parametrize(
    ("frame", "estimator", "message"),
    [
        (
            FRAME.assign(u=WORDS, v=WORDS[::-1]),
            LGBMClassifier(**LIGHT),
            "text in columns 'u', 'v': pass deap_fs.tabular",
        ),
        (
            FRAME.rename(columns={"c": "dose[mg]"}),
            XGBClassifier(n_estimators=2),
            r"column 'dose\[mg\]': rename",
        ),
        (FRAME.rename(columns={"c": 'a"b'}), LGBMClassifier(**LIGHT), "column 'a\"b': rename"),
        (
            one_row(np.nan),
            GridSearchCV(LogisticRegression(), {}),
            r"\(NaN\) in column 'd'.*tabular",
        ),
        (one_row(-1), MultinomialNB(), "column 'd'.*Negative values"),
        (
            FRAME.assign(u=np.r_[WORDS[:-1], ["rare"]]),
            make_pipeline(STRICT, LogisticRegression()),
            "column 'u'.*unknown categories",
        ),
        (
            one_row(np.nan).assign(u=WORDS),
            make_pipeline(StandardScaler(), LogisticRegression()),
            "(?s)text in column 'u'.*NaN.*column 'd'",
        ),
        (FRAME.mask(np.eye(300, 4) > 0), LogisticRegression(), "NaN.*columns 'a', 'b', 'c', 'd'"),
    ],
)
def test_a_column_on_which_the_estimator_always_fails_is_named(frame, estimator, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelectionProblem(frame, LABELS, estimator)


@pytest.mark.filterwarnings("ignore:The estimator failed")
@pytest.mark.parametrize(
    "estimator",
    [KNeighborsClassifier(150, p=1), make_pipeline(PCA(3), LogisticRegression())],
    ids=["rows", "columns"],
)
def test_needing_more_rows_or_columns_is_no_fault_of_a_column(estimator):
    assert FeatureSelectionProblem(FRAME, LABELS, estimator)([1] * 4)[0] < 0.5


def test_a_wide_table_is_tried_in_blocks():
    widths = []

    def note(X):
        widths.append(X.shape[1])
        return X

    wide = np.random.default_rng(1).normal(size=(60, 1000))
    wide[7, [3, 990]] = np.nan
    with pytest.raises(ValueError, match="columns 'x3', 'x990'"):
        FeatureSelectionProblem(
            wide, LABELS[:60], make_pipeline(FunctionTransformer(note), LogisticRegression())
        )
    assert max(widths) <= 65


def test_a_frozen_part_is_never_changed():
    frozen = encoded([1])[0].fit(X)
    FeatureSelectionProblem(
        X, AMOUNTS, make_pipeline(FrozenEstimator(frozen), Ridge())
    ).fold_errors([[1, 1, 1, 1], [0, 1, 1, 1]], on_failure="rank_last")
    assert frozen.transformers[0][2] == [1]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.String])
def test_lightgbm_never_gets_a_polars_column_that_would_end_the_process(dtype):
    frame = pl.from_pandas(FRAME).with_columns(word=pl.Series(list(WORDS), dtype=dtype))
    for model in LGBMClassifier(**LIGHT), GridSearchCV(LGBMClassifier(**LIGHT), {}):
        with pytest.raises(ValueError, match=r"column 'word': pass deap_fs\.tabular"):
            FeatureSelectionProblem(frame, LABELS, model)


def assert_as_by_hand(estimator, by_hand, names, frame=FRAME, target=AMOUNTS):
    problem = FeatureSelectionProblem(frame, target, estimator)
    scores = cross_val_score(by_hand, frame[list(names)], target, cv=problem.folds)
    assert problem.fold_errors([frame.columns.isin(list(names))])[0] == pytest.approx(1 - scores)


@pytest.mark.parametrize("make", [light, extreme])
@pytest.mark.parametrize("groups", [[[0, 1]], "[[0, 1]]"], ids=str)
def test_a_forbidden_pair_stays_forbidden_without_any_listed_column(make, groups):
    product = X[:, 2] * X[:, 3]
    free, bound = (
        FeatureSelectionProblem(
            X,
            product,
            make(learning_rate=0.5, interaction_constraints=each).set_params(n_estimators=20),
        )([0, 0, 1, 1])[0]
        for each in (None, groups)
    )
    assert free < 0.7
    assert bound > 0.95


def test_a_setting_with_a_value_for_each_class_or_draw_is_left_alone():
    model = make_pipeline(KBinsDiscretizer(strategy="uniform"), Ridge(alpha=np.ones(1)))
    search = RandomizedSearchCV(
        model, {"kbinsdiscretizer__n_bins": stats.randint(2, 5)}, n_iter=1, cv=2, random_state=0
    )
    assert_as_by_hand(search, search, "bc")


def test_length_scales_may_be_those_of_components():
    model = make_pipeline(PCA(2), GaussianProcessRegressor(Matern([1, 2]), alpha=1, optimizer=None))
    assert_as_by_hand(model, model, "bcd")


def test_naive_bayes_keeps_each_columns_smoothing():
    whole, by_hand = (MultinomialNB(alpha=alpha) for alpha in ([1, 1e4, 1, 5], [1e4, 1]))
    assert_as_by_hand(whole, by_hand, "bc", FRAME.abs(), LABELS)


ONCE = np.r_[1.0, [np.nan] * 299]


@pytest.mark.parametrize(
    ("imputer", "column"),
    [
        (SimpleImputer(), np.nan),
        (SimpleImputer(), ONCE),
        (KNNImputer(), np.nan),
        (SimpleImputer(missing_values=-99), -99),
        (make_pipeline(StandardScaler(), SimpleImputer()), ONCE),
    ],
)
@pytest.mark.parametrize(
    "model",
    [boosting(categorical_features=[0]), encoded([1]), encoded([-4]), light(mc=[1, 0, 0, 0])],
)
def test_a_setting_behind_a_dropped_column_is_refused(imputer, column, model):
    with pytest.raises(ValueError, match="keep_empty_features=True"):
        FeatureSelectionProblem(FRAME.assign(a=column), AMOUNTS, make_pipeline(imputer, model))


def test_an_imputer_drops_columns_of_a_sparse_matrix_too():
    model = make_pipeline(SimpleImputer(), light(cat_feature=1))
    with pytest.raises(ValueError, match="keep_empty_features=True"):
        FeatureSelectionProblem(sparse.csr_matrix(FRAME.assign(a=ONCE)), AMOUNTS, model)


@pytest.mark.parametrize(
    "name",
    ["categorical_feature", "monotone_constraints", "feature_contri", "forcedsplits_filename"],
)
def test_every_alias_in_lightgbms_own_list_is_known(name):
    for alias in pytest.importorskip("lightgbm.basic")._ConfigAliases.get(name):
        with pytest.raises(ValueError, match=f"'{alias}'.*an earlier step changes the columns"):
            FeatureSelectionProblem(X, AMOUNTS, make_pipeline(PCA(), light(**{alias: [1]})))


def test_a_setting_is_kept_behind_an_imputer_that_drops_no_column():
    model = make_pipeline(SimpleImputer(keep_empty_features=True), encoded([1]))
    assert_as_by_hand(model, encoded([0]), "bc", FRAME.assign(a=np.nan))


def test_a_target_encoder_keeps_the_columns_only_for_two_classes():
    model = make_pipeline(TargetEncoder(), LGBMClassifier(**LIGHT, mc=[1, 0]))
    frame = FRAME[["a", "b"]].round()
    assert FeatureSelectionProblem(frame, LABELS, model)([0, 1])[0] < 0.3
    with pytest.raises(ValueError, match="an earlier step changes the columns"):
        FeatureSelectionProblem(frame, WORDS, model)


@pytest.mark.skipif(
    "categorical_features" not in DecisionTreeRegressor().get_params(),
    reason="Trees take categories from scikit-learn 1.10 on.",
)
@pytest.mark.parametrize("dtype", ["category", float])
def test_a_tree_reads_categories_from_the_dtype(dtype):
    tree = DecisionTreeRegressor(max_depth=1, categorical_features="from_dtype", random_state=0)
    for model in tree, make_pipeline(FunctionTransformer(), tree):
        assert_as_by_hand(model, model, "ab", FRAME.astype({"b": dtype}))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("knots", ["uniform", KNOTS], ids=["uniform", "given"])
def test_a_step_that_treats_its_first_column_differently(nested, knots):
    def splines(own):
        given = knots if isinstance(knots, str) else knots[:, own]
        return SplineTransformer(degree=1, extrapolation="linear", knots=given)

    model = make_pipeline(splines([0, 1, 2, 3]), Ridge())
    if nested:
        model = make_pipeline(make_column_transformer((splines([0, 2]), [0, 2])), Ridge())
    # The first fold has no test row beyond the range of its training rows.
    frame, folds = FRAME.assign(c=np.r_[X[:200, 2].clip(-1, 1), 3 * X[200:, 2]]), KFold(3)
    problem = FeatureSelectionProblem(frame, AMOUNTS, model, cv=folds)
    scores = cross_val_score(make_pipeline(splines([2]), Ridge()), frame[["c"]], AMOUNTS, cv=folds)
    assert problem.fold_errors([[0, 0, 1, 0]])[0] == pytest.approx(1 - scores)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("cat_features", [(1,), (0,), None]),
        ("cat_features", [("b",), (0,), None]),
        ("ignored_features", [(0, 1), (0,), (0,)]),
        ("ignored_features", [("0-1",), (0,), (0,)]),
        ("ignored_features", [2, (1,), None]),
        ("monotone_constraints", ["(-1)", None, "(-1,0)"]),
        ("monotone_constraints", ["c:1", "(0,1)", None]),
        ("feature_weights", ["0:0.1,2:0.2", "(1,0.2)", "(0.1,1)"]),
        ("first_feature_use_penalties", ["1:1e4", "0:1e4", None]),
    ],
    ids=str,
)
def test_catboosts_settings_follow_their_columns(name, values):
    model = pytest.importorskip("catboost").CatBoostRegressor
    quiet = partial(model, iterations=5, verbose=0, thread_count=1, allow_writing_files=False)
    whole, *by_hand = for_each(quiet, name, *values)
    for names, expected in zip(("bc", "ad"), by_hand):
        assert_as_by_hand(whole, expected, names)


class Copying(RegressorMixin, BaseEstimator):
    """Like CatBoost, it hands out copies of its settings, and leaves out those that are None."""

    def __init__(self, ignored_features=None, feature_weights=None):
        self.ignored_features, self.feature_weights = ignored_features, feature_weights

    def get_params(self, deep=True):
        return copy.deepcopy({k: v for k, v in super().get_params().items() if v is not None})

    def fit(self, X, y):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_catboost_gets_settings_with_which_it_can_be_cloned(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", types.SimpleNamespace(CatBoost=Copying))
    model = Copying(ignored_features=("0-1",), feature_weights="d:3")
    for required, ignored, weights in ("bd", (0,), "(1,3)"), ("c", (), "(1)"):
        selector = ParetoFeatureSelector(model, required=list(required), max_features=len(required))
        fitted = selector.fit(FRAME, AMOUNTS).final_model(FRAME, AMOUNTS)[-1]
        assert fitted.get_params() == {"ignored_features": ignored, "feature_weights": weights}


def test_a_list_that_prevents_cloning_is_named():
    model = tabular(Copying(ignored_features=[1]))
    for call in (
        partial(FeatureSelectionProblem, estimator=model),
        ParetoFeatureSelector(model).fit,
        partial(assess, ParetoFeatureSelector(model), random_state=0),
    ):
        with pytest.raises(TypeError, match=r"parameter ignored_features.*pass a tuple"):
            call(FRAME, AMOUNTS)
