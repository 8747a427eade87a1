"""Columns that an estimator can't take, and settings that refer to columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector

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
