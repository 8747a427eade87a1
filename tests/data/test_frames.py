"""pandas, polars and Arrow keep their names and dtypes in every public call."""

import datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

import deap_fs
from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector
from deap_fs.data import Table

rng = np.random.default_rng(0)
COLUMNS = {
    "age": rng.integers(20, 80, 90).astype(np.int16),
    "dose": rng.normal(size=90).astype(np.float32),
    "noise": rng.normal(size=90),
    "smokes": rng.random(90) < 0.5,
}
y = (COLUMNS["age"] - 50) / 15 + COLUMNS["dose"] > 0
KINDS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "Arrow": pa.table}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def selector(estimator=None, **options):
    return ParetoFeatureSelector(estimator, **{"max_evals": 60, "random_state": 0} | options)


@each_kind
def test_names_reach_every_result(kind):
    frame = kind(COLUMNS)
    fitted = selector(required=["dose"]).fit(frame, y)
    assert fitted.get_feature_names_out().tolist() == ["age", "dose"]
    assert list(fitted.subsets_) == list(
        selector(required=[1]).fit(pd.DataFrame(COLUMNS), y).subsets_
    )
    assert deap_fs.NSGA2(FeatureSelectionProblem(frame, y)).run().subsets[1] == ["age", "dose"]
    assert deap_fs.assess(selector(), frame, y, cv=2).feature_names == list(COLUMNS)
    assert deap_fs.relieff(frame, y) == pytest.approx(deap_fs.relieff(pd.DataFrame(COLUMNS), y))
    search = deap_fs.MOFSRFGA(
        FeatureSelectionProblem(frame, y), scores=lambda X, y: [len(X.columns)] * 4
    )
    assert len(search.run().F) > 1


@each_kind
def test_reordered_or_renamed_columns_are_refused(kind):
    fitted = selector().fit(kind(COLUMNS), y)
    for other in dict(reversed(COLUMNS.items())), {name.upper(): v for name, v in COLUMNS.items()}:
        with pytest.raises(ValueError, match="feature names should match"):
            fitted.transform(kind(other))


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_transform_keeps_the_frame_and_its_dtypes(kind):
    kept = selector().fit(kind(COLUMNS), y).transform(kind(COLUMNS))
    assert kept.equals(kind({name: COLUMNS[name] for name in ("age", "dose")}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check", ["check_set_output_transform_polars", "check_global_set_output_transform_polars"]
)
def test_scikit_learns_checks_of_polars_output(check):
    getattr(estimator_checks, check)(
        "ParetoFeatureSelector", selector(max_evals=10, pop_size=4, cv=2)
    )


class Watcher(ClassifierMixin, BaseEstimator):
    def __init__(self, note=None):
        self.note = note

    def fit(self, X, y):
        self.note((type(X), type(y), tuple(nw.from_native(X).schema.items())))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[[0] * X.shape[0]]


@pytest.mark.parametrize(
    ("kind", "series"), [(pd.DataFrame, pd.Series), (pl.DataFrame, pl.Series), (pa.table, np.array)]
)
def test_the_estimator_gets_the_frame_and_the_series_that_were_given(kind, series):
    frame, seen = kind(COLUMNS | {"word": ["a", "b", None] * 30}), []
    FeatureSelectionProblem(frame, series(y), Watcher(lambda note: seen.append(note)))(
        [1, 0, 0, 0, 1]
    )
    schema = nw.from_native(frame).schema
    assert seen[-1] == (type(frame), type(series(y)), (("age", nw.Int16), ("word", schema["word"])))


@each_kind
def test_text_dates_and_nulls_are_read_alike(kind):
    day = datetime.datetime(2020, 1, 1)
    table = Table(
        kind(
            {
                "n": [1, None, 3],
                "t": ["b", "a", None],
                "d": [day, None, day.replace(2021)],
                "b": [True, None, False],
            }
        )
    )
    assert table.text.tolist() == [False, True, True, False]
    assert table.missing.all()
    np.testing.assert_equal(
        table.values[[0, 1, 3]], [[1, np.nan, 3], [1, 0, np.nan], [1, np.nan, 0]]
    )
    assert table.values[2, 0] < table.values[2, 2]


def test_nulls_reach_a_model_that_takes_them():
    frame = pl.DataFrame(COLUMNS).with_columns(pl.col("dose").replace(COLUMNS["dose"][0], None))
    tree = DecisionTreeClassifier(random_state=0)
    errors = [
        FeatureSelectionProblem(each, y, tree)([1, 1, 0, 0]) for each in (frame, frame.to_pandas())
    ]
    assert errors[0] == errors[1]


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect it"):
        selector().fit(pl.DataFrame(COLUMNS).lazy(), y)


@pytest.mark.parametrize("labels", [[10, 20, 30, 40], [1, 2, 3, 4], [3, 0, 9, 1]])
def test_integer_labels_name_their_columns(labels):
    def front(frame):
        a, b, c, d = frame.columns
        costs = pd.Series([1, 2, 4, 8], index=[d, c, b, a])
        problem = FeatureSelectionProblem(
            frame, y, required=[d, c], feature_groups=[[d, c]], costs=costs
        )
        return deap_fs.SparseNSGA2(problem, scores=dict(costs)).run().F.tolist()

    frame = pd.DataFrame(COLUMNS)
    assert front(frame.set_axis(labels, axis=1)) == front(frame)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["12,034.50", "7", "-1,000,000"], [12034.5, 7, -1e6]),
        (["$3.10", "-$2", "$-1,000"], [3.1, -2, -1000]),
        (["3.10%", "50 %", None], [0.031, 0.5, np.nan]),
        (["1970/01/02", "1970/01/01 00:01", "1970-01-01"], [86400, 60, 0]),
    ],
)
def test_formatted_amounts_and_dates_are_numbers(texts, numbers):
    table = Table(pd.DataFrame({"c": texts}))
    np.testing.assert_allclose(table.values[0], numbers)
    assert not table.categorical[0]


@pytest.mark.parametrize(
    ("form", "has_note"),
    [
        *((form, True) for form in ("03/{}/2020", "{} Jan 2020", "May {}, 2020", "{},5", "{} kg")),
        *((form, False) for form in ("shop {}", "P0{}")),
    ],
)
def test_other_formats_are_categories_and_get_a_note(form, has_note):
    table = Table(pd.DataFrame({"c": [form.format(day) for day in range(10, 30)]}))
    assert table.categorical[0]
    assert ("column 'c' was read as categories" in " ".join(table.notes)) == has_note


def test_amounts_in_two_currencies_are_not_compared():
    assert Table(pd.DataFrame({"c": ["$3", "€4", "$5"]})).categorical[0]


@pytest.mark.parametrize(
    ("column", "remedy"),
    [(pl.Series([{"a": 1}] * 90), "spread them"), (pl.Series(range(90), dtype=pl.Int128), "cast")],
)
def test_a_dtype_that_cannot_be_read_is_named(column, remedy):
    with pytest.raises(TypeError, match=f"column 'odd'.*{remedy}"):
        selector().fit(pl.DataFrame(COLUMNS | {"odd": column}), y)
