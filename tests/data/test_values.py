"""How the values of a column are read, in each library's dtypes."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from deap_fs import FeatureSelectionProblem, KNNRegressor, ParetoFeatureSelector, tabular
from deap_fs.data import Table

DAYS = [date(2024, 3, 1), date(1969, 12, 31), date(2001, 9, 9), date(2024, 2, 29)]
MOMENTS = [datetime.combine(day, time(), UTC) for day in DAYS]
DATES = {
    "datetime64": pd.DataFrame({"a": pd.to_datetime(DAYS)}),
    "zoned": pd.DataFrame({"a": pd.to_datetime(MOMENTS).tz_convert("Asia/Tokyo")}),
    "objects": pd.DataFrame({"a": DAYS}),
    "periods": pd.DataFrame({"a": pd.to_datetime(DAYS).to_period("D")}),
    "categorical": pd.DataFrame({"a": pd.Categorical(pd.to_datetime(DAYS))}),
    "text": pd.DataFrame({"a": [day.isoformat() for day in DAYS]}),
    "array": np.array(DAYS, dtype="M8[D]")[:, None],
    "polars dates": pl.DataFrame({"a": DAYS}),
    "polars moments": pl.DataFrame({"a": MOMENTS}),
    "arrow dates": pa.table({"a": DAYS}),
    "arrow moments": pa.table({"a": MOMENTS}),
}


@pytest.mark.parametrize("X", DATES.values(), ids=DATES)
def test_points_in_time_are_dates_and_read_as_seconds(X):
    table = Table(X)
    assert table.dates.tolist() == [True]
    assert table.dense([0])[0].tolist() == [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_durations_times_of_day_numbers_and_words_are_no_dates(frame):
    X = {
        "wait": [timedelta(days=1), timedelta(days=2)],
        "hour": [time(9), time(10)],
        "year": [2023, 2024],
        "word": ["2024-03-01", "never"],
        "day": [None, DAYS[0]],
    }
    assert Table(frame(X)).dates.tolist() == [False, False, False, False, True]


rng = np.random.default_rng(0)
LEVELS, NOISE = rng.integers(6, size=90), rng.integers(1000, size=90)
y = LEVELS + rng.normal(0, 0.1, 90)


def with_gap(values):
    return [*values[:-1], None]


def beside_noise(column, frame=pd.DataFrame):
    return frame({"code": column, "noise": NOISE})


def final_model(X, model=None):
    selector = ParetoFeatureSelector(model or tabular(Ridge()), required=[0], max_features=1, cv=2)
    return selector.fit(X, y).final_model(X, y)


CONTAINERS = {
    "integers": beside_noise,
    "negative": lambda codes: beside_noise([-code for code in codes]),
    "categorical": lambda codes: beside_noise(pd.Categorical(with_gap(codes))),
    "digits": lambda codes: beside_noise(list(map(str, codes))),
    "decimals": lambda codes: beside_noise(list(map(Decimal, codes))),
    "past 64 bits": lambda codes: beside_noise([code + 10**9 * min(codes) for code in codes]),
    "nullable": lambda codes: beside_noise(pd.array(with_gap(codes), "Int64")),
    "polars": lambda codes: beside_noise(with_gap(codes), pl.DataFrame),
    "arrow": lambda codes: beside_noise(with_gap(codes), pa.table),
    "array": lambda codes: np.column_stack([codes, NOISE]),
    "rows": lambda codes: [[code, noise / 7] for code, noise in zip(codes, NOISE)],
    "rows of text": lambda codes: [[str(code), noise] for code, noise in zip(codes, NOISE)],
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_long_codes_are_as_good_as_short_ones(container):
    short, long = (container([first + int(k) for k in LEVELS]) for first in (0, 202401010000000001))
    assert len(np.unique(Table(long).values[0, :-1])) == 6
    for model in None, tabular(Ridge()):
        errors = [FeatureSelectionProblem(X, y, model)([1, 0])[0] for X in (short, long)]
        assert errors[1] == pytest.approx(errors[0], rel=1e-6)


def test_the_selector_picks_long_codes():
    X = beside_noise(pd.Categorical(202401010000000001 + LEVELS))
    selector = ParetoFeatureSelector(tabular(Ridge()), random_state=0).fit(X, y)
    assert selector.picked_.names == ("code",)


def test_the_selector_hands_long_integers_on_unrounded():
    X = pd.DataFrame({"code": 202401010000000001 + LEVELS, "noise": NOISE / 7})
    selector = ParetoFeatureSelector(tabular(Ridge()), random_state=0)
    assert make_pipeline(selector, tabular(Ridge())).fit(X, y).score(X, y) > 0.99


def test_dates_as_categories_are_known_in_any_resolution():
    model = tabular(Ridge()).fit(beside_noise(FORMS["date labels"]), y)
    assert model.score(beside_noise(NAIVE.dt.as_unit("s")), y) > 0.9


def test_a_model_without_preparation_is_scored_on_the_floats_that_it_makes():
    X = beside_noise(202401010000000001 + LEVELS)
    problem = FeatureSelectionProblem(X, y, KNNRegressor())
    expected = cross_val_score(KNNRegressor(), X[["code"]], y, cv=problem.folds).mean()
    assert problem([1, 0])[0] == pytest.approx(1 - expected)
    assert problem.uses_fast_path


@pytest.mark.parametrize("first", [20240101, 202401010001, 2024010100000001])
def test_trees_get_codes_that_float32_can_tell_apart(first):
    model = tabular(DecisionTreeRegressor()).fit(first + LEVELS[:, None], LEVELS)
    assert model.predict(first + np.arange(6)[:, None]).tolist() == [0, 1, 2, 3, 4, 5]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([0, 7, 2**53, 2**53 + 1, 2**63, 2**64 - 2, 2**64 - 1]), min_size=1))
def test_two_rows_have_one_value_only_if_they_have_one_label(codes):
    for column in pd.Categorical(np.array(codes, np.uint64)), list(map(str, codes)):
        (values,) = Table(pd.DataFrame({"code": column})).values
        assert [[a == b for a in values] for b in values] == [
            [a == b for a in codes] for b in codes
        ]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_a_missing_hash_changes_no_other_row(dtype):
    hashes = np.iinfo(dtype).max - rng.integers(2**62, size=6).astype(dtype)
    codes = with_gap(hashes[LEVELS].tolist())
    X = beside_noise(pd.Categorical(hashes[LEVELS]))
    model, arrow_type = final_model(X), pa.from_numpy_dtype(dtype)
    expected = model.predict(X)[:-1]
    assert np.abs(expected - LEVELS[:-1]).max() < 0.5
    arrow = beside_noise(pa.array(codes, arrow_type), pa.table)
    categorical = beside_noise(X["code"].where(X.index < 89))
    np.testing.assert_allclose(model[1:].predict(categorical[["code"]])[:-1], expected)
    for new in categorical, beside_noise(np.array(codes, object)), arrow, pl.from_arrow(arrow):
        np.testing.assert_allclose(model.predict(new)[:-1], expected)
    on_arrow = final_model(beside_noise(pa.array(hashes[LEVELS]).dictionary_encode(), pa.table))
    np.testing.assert_allclose(on_arrow.predict(categorical)[:-1], expected)
    for each in model, model[1:]:
        with pytest.raises(ValueError, match=r"floats in column 'code'.*Int64"):
            each.predict(pd.DataFrame({"code": hashes.astype(float)}))


DECIMALS = [f"{number / 8:.3f}" for number in range(396)]


@pytest.mark.parametrize(
    "words",
    [
        ["?", "-", "n.d.", "pending"],
        ["", " ", "NA", "n/a", "#N/A", "null", "refused", "<0.1", ">50", "lost"],
        ["1.2.3", "12,5", "3 kg", "see note 1"],
    ],
)
def test_words_among_many_numbers_are_missing_values(words):
    X = pd.DataFrame({"dose": DECIMALS + words})
    table, amounts = Table(X), np.r_[np.arange(396) / 8, [np.nan] * len(words)]
    np.testing.assert_array_equal(table.values[0], amounts)
    assert "column 'dose' were read as missing" in table.notes[0]
    target = np.nan_to_num(amounts, nan=-5)
    model = tabular(LinearRegression()).fit(X, target)
    for rows in slice(None), slice(396, None), slice(-1, None):
        np.testing.assert_allclose(model.predict(X[rows]), target[rows], atol=1e-9)


@pytest.mark.parametrize(
    "others", [[f"V{n}" for n in range(40)], [f"{n},5" for n in range(40)]], ids=["codes", "commas"]
)
def test_many_values_that_are_not_understood_make_categories_and_a_note(others):
    table = Table(pd.DataFrame({"code": DECIMALS + others}))
    assert table.categorical.tolist() == [True]
    assert "column 'code' was read as categories" in table.notes[0]


NAIVE = pd.Series(pd.to_datetime(19000 + LEVELS, unit="D"))
ZONED = NAIVE.dt.tz_localize("Asia/Tokyo")
FORMS = {
    "numbers": 12.5 + LEVELS,
    "integers": (19000 + LEVELS) * 86_400_000,
    "decimal text": [f"{12.5 + k}" for k in LEVELS],
    "percentages": [f"{12.5 + k}%" for k in LEVELS],
    "dollars": [f"${12.5 + k}" for k in LEVELS],
    "euros": [f"{12.5 + k} €" for k in LEVELS],
    "dates": NAIVE,
    "date labels": NAIVE.dt.as_unit("ns").astype("category"),
    "date text": NAIVE.dt.strftime("%Y-%m-%d"),
    "periods": NAIVE.dt.to_period("D"),
    "zoned": ZONED,
    "other zone": ZONED.dt.tz_convert("America/Lima"),
    "zoned text": [moment.isoformat() for moment in ZONED],
    "durations": pd.to_timedelta(LEVELS, unit="h"),
    "times": [time(k) for k in LEVELS],
}


def in_each_library(form):
    X = beside_noise(FORMS[form])
    return (
        [X]
        if form in ("periods", "date labels")
        else [X, pl.from_pandas(X), pa.Table.from_pandas(X)]
    )


@pytest.mark.parametrize(
    ("trained", "served"),
    [
        ("dates", "integers"),
        ("date text", "integers"),
        ("date labels", "integers"),
        ("periods", "numbers"),
        ("integers", "dates"),
        ("percentages", "numbers"),
        ("percentages", "decimal text"),
        ("numbers", "percentages"),
        ("dollars", "euros"),
        ("zoned", "dates"),
        ("zoned text", "date text"),
        ("dates", "zoned"),
        ("date text", "zoned text"),
        ("durations", "numbers"),
        ("times", "dates"),
    ],
)
def test_values_on_another_scale_are_refused_by_name(trained, served):
    for X in in_each_library(trained)[:2]:
        for model in final_model(X), tabular(Ridge()).fit(X, y):
            for new in in_each_library(served)[:2]:
                with pytest.raises(ValueError, match=r"in column 'code', which held .*: convert"):
                    model.predict(new)


@pytest.mark.parametrize(
    ("trained", "served"),
    [
        ("dollars", "numbers"),
        ("numbers", "euros"),
        ("decimal text", "numbers"),
        ("dates", "date text"),
        ("periods", "dates"),
        ("zoned", "other zone"),
        ("zoned", "zoned text"),
        ("zoned text", "zoned"),
        ("durations", "times"),
    ],
)
def test_the_same_values_in_another_form_predict_the_same(trained, served):
    for X in in_each_library(trained):
        model = final_model(X)
        for new in in_each_library(served):
            np.testing.assert_allclose(model.predict(new), model.predict(X))


def test_one_row_on_another_scale_is_never_read_as_it_stands():
    model = tabular(Ridge()).fit(pd.DataFrame({"rate": FORMS["percentages"]}), y)
    with pytest.raises(ValueError, match="numbers in column 'rate', which held percentages"):
        model.predict(pd.DataFrame({"rate": ["13.5%", 12.5]}))
    # Text may be another row of the training column, which must not make a fold fail.
    with pytest.warns(UserWarning, match=r"column 'rate'.*read as missing"):
        predicted = model.predict(pd.DataFrame({"rate": ["13.5%", "12.5"]}))
    assert predicted.tolist() == model.predict(pd.DataFrame({"rate": ["13.5%", None]})).tolist()


def days_since_1970(X):
    return (pd.to_datetime(X["code"]) - pd.Timestamp(0)).dt.days.to_frame()


def test_the_final_model_guards_the_dates_of_any_estimator():
    model = final_model(
        beside_noise(NAIVE), make_pipeline(FunctionTransformer(days_since_1970), Ridge())
    )
    with pytest.raises(ValueError, match="numbers in column 'code', which held dates"):
        model.predict(beside_noise(FORMS["integers"]))


def test_the_final_model_gets_the_time_zone_of_its_training_rows():
    for X in in_each_library("zoned"):
        for new in in_each_library("other zone"):
            given = nw.from_native(final_model(X)[0].transform(new))["code"]
            assert given.dt.hour().to_list() == [0] * 90


@pytest.mark.parametrize(
    "X",
    [
        pl.DataFrame({"lap": [time(0, 0, 9), time(0, 0, 9, 890_000)]}),
        pa.table({"lap": pa.array([9000, 9890], pa.time32("ms"))}),
        pa.table({"lap": pa.array([9_000_000_001, 9_890_000_001], pa.time64("ns"))}),
    ],
)
def test_a_time_of_day_keeps_its_fraction_of_a_second(X):
    assert Table(X).values.tolist() == [[9, 9.89]]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "h"])
def test_a_period_is_read_as_its_start(frequency):
    periods = pd.period_range("1968-03-01", periods=4, freq=frequency)
    table = Table(pd.DataFrame({"period": [*periods, None]}))
    assert not table.categorical[0]
    assert table.values[0, :4].tolist() == [each.start_time.timestamp() for each in periods]


WORDS = [f"level {k}" for k in LEVELS]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(WORDS, pa.string_view()),
        pa.array([word.encode() for word in WORDS], pa.binary_view()),
        pc.run_end_encode(pa.array(WORDS)),
    ],
    ids=lambda column: str(column.type)[:11],
)
@pytest.mark.parametrize("in_pandas", [False, True])
def test_any_arrow_layout_of_text_works(column, in_pandas):
    X = beside_noise(column, pa.table)
    if in_pandas:
        X = pd.DataFrame({name: pd.arrays.ArrowExtensionArray(X[name]) for name in X.column_names})
    expected = FeatureSelectionProblem(beside_noise(WORDS), y)([1, 0])
    assert FeatureSelectionProblem(X, y)([1, 0]) == expected
    selector = ParetoFeatureSelector(tabular(Ridge()), random_state=0).fit(X, y)
    picked = selector.transform(X)
    picked = (
        pa.table({name: pa.array(picked[name].array) for name in picked}) if in_pandas else picked
    )
    assert picked.equals(pa.table({"code": column}))
    assert selector.final_model(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: pd.Series(pd.arrays.ArrowExtensionArray(x))]
)
def test_labels_may_be_arrow_views(wrap):
    labels = wrap(pa.chunked_array([WORDS], pa.string_view()))
    assert FeatureSelectionProblem(LEVELS[:, None], labels, fast_path=False)([1])[0] == 0
