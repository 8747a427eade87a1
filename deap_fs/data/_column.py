"""What a column of any dtype holds: numbers, times or categories."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from deap_fs.data._frames import each_column, is_frame, is_missing

# Among at least this many different numbers, up to three words such as "?" mark missing values.
# Fewer numbers, as in "1", "2" and "3+", are categories.
_MIN_NUMBERS, _MAX_MARKS = 10, 3
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([ T]\d.*)?")
_AMOUNT = re.compile(
    r"\s*(?P<sign>[-+]?)(?P<before>[$€£¥]?) ?"
    r"(?P<digits>-?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?) ?(?P<after>[$€£¥%]?)\s*"
)
# Other ways to write amounts and dates: "12,5", "3 kg", "03/01/2020", "3 Jan 2020", "May 3, 2020".
_LIKE_A_NUMBER = re.compile(r"\W*\d[\d\W]*([^\W\d]{1,9}[\d\W]*)?|[^\W\d]{3,9}\W[\d\W]*\d{4}")
# Whether text looks like that is judged by so many of its labels.
_SAMPLED_LABELS = 50
# Text with a digit or a truth value states something. A bound such as "<5" may stand for no value.
_STATEMENT = re.compile(r"(?is)\s*(true|false|yes|no)\s*|(?!\s*[<>≤≥]|.*\+$).*\d.*")
_WHOLE_NUMBER = re.compile(r"\s*\d+\s*")


def read_columns(X: Any) -> Iterator["Column"]:
    """Yield the columns of a dense table."""
    has_dtypes = is_frame(X)
    return (Column(values, is_declared, has_dtypes) for values, is_declared in each_column(X))


class Column:
    """One column, which can be read as numbers or as categories.

    Parameters
    ----------
    values : ndarray
    is_declared : bool
        Whether its dtype is a categorical one.
    has_dtype : bool
        Whether it has a dtype of its own, as in a frame. Someone then chose to keep digits as text,
        so they are codes, such as postcodes. In an array, all columns are text if one is.

    Attributes
    ----------
    is_plain : bool
        Whether the dtype is one of numbers, booleans or times, which can hold no words.
    """

    def __init__(self, values: np.ndarray, is_declared: bool, has_dtype: bool) -> None:
        self.values, self.is_declared, self.has_dtype = values, is_declared, has_dtype
        self.is_plain = values.dtype.kind in "biufmM"

    @cached_property
    def is_category(self) -> bool:
        """Whether the values are labels, without order or distance."""
        if self.is_declared or self.is_plain:
            return self.is_declared
        n_numbers, n_words = int(np.isfinite(self._parsed).sum()), len(self.words)
        if n_words:
            return n_words > _MAX_MARKS or n_numbers < _MIN_NUMBERS
        labels = self._factorised[1]
        return (
            self.has_dtype
            and n_numbers > 0
            and all(isinstance(label, str) and _WHOLE_NUMBER.fullmatch(label) for label in labels)
        )

    @cached_property
    def is_text(self) -> bool:
        """Whether a model for numbers would refuse the values, as it does words and dates."""
        if self.is_plain:
            return self.values.dtype.kind in "mM"
        try:
            self._factorised[1].astype(np.float64)
        except (TypeError, ValueError):
            return True
        return False

    @cached_property
    def is_date(self) -> bool:
        """Whether the values are points in time, and not durations or times of day."""
        if self.is_plain:
            return self.values.dtype.kind == "M"
        if not self.is_text or (self.words and self.is_category):
            return False
        read = self._factorised[1][~np.isnan(self._parsed)]
        return len(read) > 0 and all(map(_is_date, read))

    @cached_property
    def words(self) -> list[str]:
        """The different values that are neither numbers nor times."""
        if self.is_plain:
            return []
        return [str(label) for label in self._factorised[1][np.isnan(self._parsed)]]

    @property
    def has_amounts(self) -> bool:
        """Whether some text is a number with a currency, a percent sign or thousands separators."""
        return not self.is_plain and bool(self._amounts)

    @property
    def resembles_numbers(self) -> bool:
        """Whether there are many words, and most look like amounts or dates in some format."""
        words = self.words[:_SAMPLED_LABELS]
        n_alike = sum(bool(_LIKE_A_NUMBER.fullmatch(word)) for word in words)
        return n_alike >= max(_MIN_NUMBERS, 0.8 * len(words))

    def misread_word(self, had_plain_dtype: bool) -> str | None:
        """Return a word that `numbers` would take for a missing value, though it clearly is none.

        Unless the training rows had a dtype that holds no words, these may be other rows of the
        same column. Any word then passes for a missing value if there are numbers beside it.
        """
        if not self.words or not (had_plain_dtype or np.isnan(self._parsed).all()):
            return None
        clear = (
            self.words if len(self.words) > _MAX_MARKS else filter(_STATEMENT.fullmatch, self.words)
        )
        return next(iter(clear), None)

    def numbers(self) -> np.ndarray:
        """Return floats: seconds for times, and NaN for missing values and for words."""
        if self.values.dtype.kind in "mM":
            origin = np.zeros(1, dtype=f"{self.values.dtype.kind}8[s]")
            return (self.values - origin) / np.timedelta64(1, "s")
        if self.is_plain:
            return self.values.astype(np.float64)
        return np.append(self._parsed, np.nan)[self._factorised[0]]

    def categories(self) -> tuple[np.ndarray, list[str]]:
        """Return each row's place among the labels, or -1 if it is missing, and the labels."""
        codes, labels = self._factorised
        return codes, [label if type(label) is str else _spelled(label) for label in labels]

    @cached_property
    def _factorised(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code, and the different values in the order in which they first appear."""
        values = self.values.tolist()
        place_of = {value: place for place, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(place_of.__getitem__, values), np.intp, len(values))
        labels = np.fromiter(place_of, object, len(place_of))
        known = ~is_missing(labels)
        return np.where(known, known.cumsum() - 1, -1)[codes], labels[known]

    @cached_property
    def _parsed(self) -> np.ndarray:
        numbers = np.fromiter(map(_as_number, self._factorised[1]), np.float64)
        numbers[list(self._amounts)] = list(self._amounts.values())
        return numbers

    @cached_property
    def _amounts(self) -> dict[int, float]:
        """The value of each formatted amount by its place among the labels, if all share a unit."""
        amounts, units = {}, set()
        for place, label in enumerate(self._factorised[1] if self.is_text else ()):
            if isinstance(label, str) and (match := _AMOUNT.fullmatch(label)):
                unit, digits = match["before"] + match["after"], match["digits"]
                if unit or "," in digits:
                    factor = (-1 if match["sign"] == "-" else 1) / (100 if unit == "%" else 1)
                    amounts[place] = factor * float(digits.replace(",", ""))
                    units.add(unit)
        return amounts if len(units - {""}) <= 1 else {}


def _spelled(label: Any) -> str:
    # A missing value turns a column of integers into floats, which must not rename its labels.
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _is_period(value: Any) -> bool:
    return (pandas := get_pandas()) is not None and isinstance(value, pandas.Period)


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_ISO_DATE.fullmatch(value))
    return isinstance(value, date | np.datetime64) or _is_period(value)


def _as_number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if isinstance(value, str):
            if not _ISO_DATE.fullmatch(value):
                return float(value)
            value = datetime.fromisoformat(value.replace("/", "-"))
        elif isinstance(value, np.datetime64 | np.timedelta64):
            return float(Column(np.array([value]), False, True).numbers()[0])
        elif isinstance(value, Number | np.bool_):
            return float(value)  # type: ignore[arg-type]
        elif _is_period(value):
            return float(value.asfreq("us", "start").ordinal / 1e6)
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, time):
            return 3600.0 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan
