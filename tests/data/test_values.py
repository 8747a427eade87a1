"""How the values of a column are read, in each library's dtypes."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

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
