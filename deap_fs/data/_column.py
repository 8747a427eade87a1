"""What a column of any dtype holds: numbers, times or categories."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Number
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from deap_fs.data._frames import EXACT_LIMIT, each_column, is_frame, is_missing, zoned_columns

# Fewer different numbers than this beside words, as in "1", "2" and "3+", are categories.
_MIN_NUMBERS = 10
# Among numbers, text such as "12,5" or "V45" counts as a typo up to this count, or this share of
# the different numbers. More of it means a format that is not understood, or codes.
_MAX_TYPOS, _TYPO_SHARE = 3, 0.02
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([ T]\d.*)?")
_AMOUNT = re.compile(
    r"\s*(?P<sign>[-+]?)(?P<before>[$€£¥]?) ?"
    r"(?P<digits>-?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?) ?(?P<after>[$€£¥%]?)\s*"
)
# Other ways to write amounts and dates: "12,5", "3 kg", "03/01/2020", "3 Jan 2020", "May 3, 2020".
_LIKE_A_NUMBER = re.compile(r"\W*\d[\d\W]*([^\W\d]{1,9}[\d\W]*)?|[^\W\d]{3,9}\W[\d\W]*\d{4}")
# The number of a column's labels that are matched against that pattern.
_SAMPLED_LABELS = 50
# Text with a digit or a truth value can't be a mark of a missing value, except a bound like "<5".
_UNREAD_VALUE = re.compile(r"(?is)\s*(true|false|yes|no)\s*|(?!\s*[<>≤≥]|.*\+$).*\d.*")
_DIGITS, _INTEGER = re.compile(r"\s*\d+\s*"), re.compile(r"\s*[-+]?\d+\s*")

# The forms that a value can have, as messages name them. Each currency is one more.
_NUMBERS, _DURATIONS = "numbers", "durations or times of day"
_DATES, _ZONED_DATES = "dates without a time zone", "dates with a time zone"
_UNITS = {"": _NUMBERS, "%": "percentages"}
_CURRENCIES = {f"amounts in {sign}" for sign in "$€£¥"}


def read_columns(X: Any) -> Iterator["Column"]:
    """Yield the columns of a dense table."""
    has_dtypes, zoned = is_frame(X), zoned_columns(X)
    for position, (values, is_declared) in enumerate(each_column(X)):
        yield Column(values, is_declared, has_dtypes, position in zoned)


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
    is_zoned : bool
        Whether its datetime64 values had a time zone, which NumPy can't hold.

    Attributes
    ----------
    is_plain : bool
        Whether the dtype is one of numbers, booleans or times, which can hold no words.
    """

    def __init__(
        self, values: np.ndarray, is_declared: bool, has_dtype: bool, is_zoned: bool = False
    ) -> None:
        self.values, self.is_declared, self.has_dtype = values, is_declared, has_dtype
        self.is_zoned = is_zoned
        self.is_plain = values.dtype.kind in "biufmM"

    def take(self, rows: np.ndarray) -> "Column":
        """Return some rows as a column of their own, without parsing their values again.

        What it holds is judged from those rows alone, so test rows tell a fold nothing.
        """
        part = Column(self.values[rows], self.is_declared, self.has_dtype, self.is_zoned)
        if self.is_declared or not self.is_plain:
            codes, labels = self._factorised
            codes = codes[rows]
            seen = np.fromiter(dict.fromkeys(codes[codes >= 0].tolist()), np.intp)
            new_codes = np.full(len(labels) + 1, -1)
            new_codes[seen] = np.arange(len(seen))
            part._factorised = new_codes[codes], labels[seen]
            part._each_value = self._each_value[0][seen], self._each_value[1][seen]
        return part

    @property
    def is_plain_numbers(self) -> bool:
        """Whether it holds numbers that float64 keeps exactly, so there is nothing to interpret."""
        kind = "" if self.is_declared else self.values.dtype.kind
        return kind == "f" or (kind in ("i", "u") and not self.has_long_integers)

    @cached_property
    def is_category(self) -> bool:
        """Whether the values are labels, without order or distance."""
        if self.is_declared or self.is_plain:
            return self.is_declared
        n_numbers = int(np.isfinite(self._parsed).sum())
        if self.words:
            if n_numbers < max(_MIN_NUMBERS, len(self.words) + 1):
                return True
            return len(self.unread_values) > max(_MAX_TYPOS, _TYPO_SHARE * n_numbers)
        labels = self._factorised[1]
        return (
            self.has_dtype
            and n_numbers > 0
            and all(isinstance(label, str) and _DIGITS.fullmatch(label) for label in labels)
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
        is_dates = bool(self.forms) and self.forms.keys() <= {_DATES, _ZONED_DATES}
        return is_dates and not (self.words and self.is_category)

    @property
    def is_time(self) -> bool:
        """Whether some values are dates, durations or times of day."""
        return not self.forms.keys().isdisjoint((_DATES, _ZONED_DATES, _DURATIONS))

    @cached_property
    def forms(self) -> dict[str, bool]:
        """Each form among the values, such as "percentages", and whether it occurs only as text."""
        if not self.is_plain:
            forms: dict[str, bool] = {}
            for label, form in zip(self._factorised[1], self._read[1]):
                if form and forms.get(form, True):
                    forms[form] = isinstance(label, str)
            return forms
        times = {"M": _ZONED_DATES if self.is_zoned else _DATES, "m": _DURATIONS}
        is_empty = is_missing(self.values).all()
        return {} if is_empty else {times.get(self.values.dtype.kind, _NUMBERS): False}

    @property
    def comparable_forms(self) -> set[str]:
        """The forms that give numbers on this column's scale: "$3" is 3, but "3%" is not."""
        forms = set(self.forms)
        if forms & _CURRENCIES:
            return forms | {_NUMBERS}
        return forms | _CURRENCIES if forms == {_NUMBERS} else forms

    @cached_property
    def words(self) -> list[str]:
        """The different values that are neither numbers nor times."""
        if self.is_plain:
            return []
        return [str(label) for label in self._factorised[1][np.isnan(self._parsed)]]

    @cached_property
    def unread_values(self) -> list[str]:
        """The words that are values in an unknown format, such as "03/01/2020" but not "n/a"."""
        return list(filter(_UNREAD_VALUE.fullmatch, self.words))

    @property
    def resembles_numbers(self) -> bool:
        """Whether there are many labels, and most look like amounts or dates in some format."""
        labels = list(map(str, self._factorised[1][:_SAMPLED_LABELS]))
        n_alike = sum(bool(_LIKE_A_NUMBER.fullmatch(label)) for label in labels)
        return n_alike >= max(_MIN_NUMBERS, 0.8 * len(labels))

    @property
    def has_long_integers(self) -> bool:
        """Whether some whole numbers have more digits than a float holds."""
        return any(_as_integer(label) is not None for label in self._long_labels)

    @property
    def has_long_floats(self) -> bool:
        """Whether some floats are so large that they may be rounded whole numbers."""
        return any(isinstance(label, float | np.floating) for label in self._long_labels)

    @property
    def merges_as_floats(self) -> bool:
        """Whether some different values give the same float."""
        numbers = self._parsed[~np.isnan(self._parsed)]
        return len(np.unique(numbers)) < len(numbers)

    @cached_property
    def origin(self) -> int:
        """The lowest of some long integers, if floats can hold their differences, or else 0."""
        if not self.has_long_integers:
            return 0
        if np.nanmax(self._parsed) - np.nanmin(self._parsed) >= EXACT_LIMIT:
            return 0
        return min(each for each in map(_as_integer, self._long_labels) if each is not None)

    def numbers(self, origin: int = 0, forms: Collection[str] | None = None) -> np.ndarray:
        """Return floats: seconds for times, and NaN for missing values and for words.

        ``origin`` is subtracted before they are rounded. Text that has none of the ``forms`` is
        missing too.
        """
        if self.values.dtype.kind in "mM":
            zero = np.zeros(1, dtype=f"{self.values.dtype.kind}8[s]")
            return (self.values - zero) / np.timedelta64(1, "s")
        if self.is_plain and not origin:
            return self.values.astype(np.float64)
        (codes, labels), numbers = self._factorised, self._parsed
        if origin:
            exact = zip(map(_as_integer, labels), numbers)
            numbers = np.array([(x if whole is None else whole) - origin for whole, x in exact])
        if forms is not None:
            numbers = np.where([form in forms for form in self._read[1]], numbers, np.nan)
        return np.append(numbers.astype(np.float64), np.nan)[codes]

    def categories(self) -> tuple[np.ndarray, list[str]]:
        """Return each row's place among the labels, or -1 if it is missing, and the labels."""
        codes, labels = self._factorised
        return codes, [label if type(label) is str else _spelled(label) for label in labels]

    @cached_property
    def _factorised(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code, and the different values in the order in which they first appear."""
        kind = self.values.dtype.kind
        # In nanoseconds, times would become integers.
        values = (self.values.astype(f"{kind}8[us]") if kind in "mM" else self.values).tolist()
        place_of = {value: place for place, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(place_of.__getitem__, values), np.intp, len(values))
        labels = np.fromiter(place_of, object, len(place_of))
        if kind == "O":
            self.values = labels[codes]  # Equal strings now share one object, which saves memory.
        known = ~is_missing(labels)
        return np.where(known, known.cumsum() - 1, -1)[codes], labels[known]

    @cached_property
    def _each_value(self) -> tuple[np.ndarray, np.ndarray]:
        """The number and the form of each different value. A word has NaN, and no form."""
        pairs = np.array(list(map(_read_value, self._factorised[1])), object).reshape(-1, 2)
        return pairs[:, 0].astype(np.float64), pairs[:, 1]

    @cached_property
    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        """The same, but amounts in several units count as words, as they can't be compared."""
        numbers, forms = self._each_value
        units = set(forms) - {"", _NUMBERS, _DURATIONS, _DATES, _ZONED_DATES}
        if len(units) <= 1:
            return numbers, forms
        is_amount = np.isin(forms, list(units))
        return np.where(is_amount, np.nan, numbers), np.where(is_amount, "", forms)

    @property
    def _parsed(self) -> np.ndarray:
        return self._read[0]

    @cached_property
    def _long_labels(self) -> np.ndarray:
        if not self.is_plain:
            return self._factorised[1][np.abs(self._parsed) >= EXACT_LIMIT]
        return self.values[np.abs(self.numbers()) >= EXACT_LIMIT]


def _spelled(label: Any) -> str:
    # A missing value turns a column of integers into floats, which must not rename its labels.
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _as_integer(value: Any) -> int | None:
    """Return the exact value of a whole number, unless it is a float."""
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else None
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else None
    return int(value) if isinstance(value, Integral) else None


def _read_value(value: Any) -> tuple[float, str]:
    """Return a value as a number, and its form."""
    if isinstance(value, str) and not _ISO_DATE.fullmatch(value):
        return _read_text(value)
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, str):
            value = datetime.fromisoformat(value.replace("/", "-"))
        elif isinstance(value, np.datetime64 | np.timedelta64):
            column = Column(np.array([value]), False, True)
            return float(column.numbers()[0]), next(iter(column.forms))
        elif isinstance(value, Number | np.bool_):
            return float(value), _NUMBERS  # type: ignore[arg-type]
        if isinstance(value, time):
            value = datetime.combine(date.min, value, None) - datetime.min
        if isinstance(value, timedelta):
            return value.total_seconds(), _DURATIONS
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
            if moment.tzinfo:
                return moment.timestamp(), _ZONED_DATES
            return moment.replace(tzinfo=UTC).timestamp(), _DATES
        if (pandas := get_pandas()) and isinstance(value, pandas.Period):
            return value.asfreq("us", "start").ordinal / 1e6, _DATES
    return np.nan, ""


def _read_text(text: str) -> tuple[float, str]:
    """Read a number such as "1.5", or an amount such as "$1,200" or "3%"."""
    with suppress(ValueError):
        number = float(text)
        return number, _NUMBERS if number == number else ""
    if not (match := _AMOUNT.fullmatch(text)):
        return np.nan, ""
    unit = match["before"] + match["after"]
    factor = (-1 if match["sign"] == "-" else 1) / (100 if unit == "%" else 1)
    return factor * float(match["digits"].replace(",", "")), _UNITS.get(unit, f"amounts in {unit}")
