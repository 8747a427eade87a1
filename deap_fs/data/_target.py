"""Reading y, which may be one column, several columns, or records such as those of survival."""

import copy
import math
from numbers import Number
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from scipy.stats import rankdata, zscore

from deap_fs._tables import name_list
from deap_fs.data._column import Column
from deap_fs.data._frames import (
    as_series,
    as_table,
    each_column,
    is_frame,
    is_missing,
    with_plain_layout,
)
from deap_fs.data._limits import check_fits
from deap_fs.data._order import MAX_LAG

# Text with at least this many different numbers in it is a column of amounts, not of labels.
_MIN_AMOUNTS = 10


class Output(NamedTuple):
    """One column of y as numbers: positions in ``classes``, or float64 if there are no classes."""

    classes: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, classification: bool) -> "Output":
        """Encode a column as classes or as a regression target."""
        if classification and values.dtype.kind == "f" and (values % 1).any():
            raise ValueError(
                "y is continuous, but the estimator, the scorer or task asks for classification: "
                "use a regressor and a regression metric."
            )
        if classification:
            return cls(*np.unique(values, return_inverse=True))
        if values.dtype.kind not in "biuf":
            raise ValueError(
                "y holds labels, but the estimator, the scorer or task asks for regression: "
                "use a classifier and a classification metric."
            )
        return cls(values[:0], values.astype(np.float64))

    @property
    def varies(self) -> bool:
        """Whether the column has more than one value."""
        return bool(self.target.min() < self.target.max())


def read_target(y: Any, n_rows: int) -> tuple[np.ndarray, Any, list[np.ndarray], list[bool]]:
    """Return copies of y as an array, as given and by column, and which columns are categorical."""
    if sparse.issparse(y):
        what = f"The dense copy of y, of shape {y.shape},"
        check_fits(what, 16 * math.prod(y.shape), "drop its rarest labels")
        y = y.toarray()  # Many estimators and metrics take only that.
    try:
        array = np.asarray(y := with_plain_layout(y))
    except ValueError as error:
        raise ValueError(
            "The rows of y differ in length: turn lists of labels into a table of 0 and 1 with "
            "scikit-learn's MultiLabelBinarizer."
        ) from error
    if array.dtype.names:
        fields = [per_row("y", array[name], n_rows) for name in array.dtype.names]
        array = array.copy()
        return array, array, fields, [False] * len(fields)
    if array.ndim > 2 or 0 in array.shape[1:]:
        raise ValueError(
            f"y should be a 1d array, or a table with a column per output; got shape {array.shape}."
        )
    if array.ndim == 2 and array.shape[1] > 1:
        raw, is_category = zip(*each_column(as_table(y)))
        columns = [per_row("y", column, n_rows) for column in raw]
        is_mixed = len({column.dtype.kind in "biuf" for column in columns}) > 1
        array = np.column_stack([each.astype(object) if is_mixed else each for each in columns])
        return array, copy.deepcopy(y) if is_frame(y) else array, columns, list(is_category)
    vector, series = per_row("y", array, n_rows), as_series(y)
    if series is None:
        return vector, vector, [vector], [False]
    # Indexing copies the Series, which the caller may go on to change.
    given = vector if _needs_converting(array) else series[np.arange(n_rows)].to_native()
    return vector, given, [vector], [series.dtype in (nw.Categorical, nw.Enum)]


def per_row(name: str, values: Any, n_rows: int) -> np.ndarray:
    """Return a private copy of a vector that must have one known value for each row of X."""
    vector = np.asarray(with_plain_layout(values)).copy()
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector.ravel()
    if vector.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array, one value per row; got shape {vector.shape}."
        )
    if len(vector) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n_rows} rows, "
            f"{name} has {len(vector)}. Give one value per row."
        )
    if vector.dtype == object and isinstance(vector[0], list | set | np.ndarray) and name == "y":
        raise ValueError(
            "y has a list in each row: give it a column per output. For lists of labels, "
            "scikit-learn's MultiLabelBinarizer does that."
        )
    unknown = is_missing(vector) | (np.isinf(vector) if vector.dtype.kind == "f" else False)
    if unknown.any():
        raise ValueError(
            f"{name} is missing, NaN or infinite in row {unknown.argmax()}: drop such rows."
        )
    if vector.dtype == object:
        if len({isinstance(value, str) for value in vector}) > 1:
            raise ValueError(f"{name} mixes text and numbers: convert it to one of them.")
        vector = np.array(vector.tolist())
    if vector.dtype == object:  # Decimals are numbers, and other objects, such as bins, labels.
        vector = vector.astype(np.float64 if isinstance(vector[0], Number) else str)
    return vector


def survival_fields(y: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the event and the time of each row, if y holds records of a boolean and a number."""
    fields = sorted((y[name] for name in y.dtype.names or ()), key=lambda f: f.dtype.kind != "b")
    if len(fields) != 2 or fields[0].dtype.kind != "b" or fields[1].dtype.kind not in "iuf":
        return None
    return fields[0], fields[1]


def log_rank_scores(event: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Return each row's event less the Nelson-Aalen cumulative hazard at its time.

    These are the martingale residuals of a model without columns. A column's covariance with them
    is the score of a Cox model at a coefficient of 0, so they can stand in for a regression target.
    """
    _, places, counts = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = counts[::-1].cumsum()[::-1]
    return event - (np.bincount(places, event) / at_risk).cumsum()[places]


def most_telling(outputs: list[Output]) -> Output:
    """Return the output by which to judge how rows depend on one another.

    It is the one that follows the order of the rows most closely, since one such output is enough
    for a leak. If none does, it is the one in which two rows are least often equal by chance.
    """
    if len(outputs) == 1:
        return outputs[0]
    ranks = zscore([rankdata(output.target) for output in outputs], axis=1)
    n = ranks.shape[1]
    lags = range(1, min(MAX_LAG, max(1, n // 10)) + 1)
    serial = np.max([np.vecdot(ranks[:, k:], ranks[:, :-k]) / n for k in lags], axis=0)
    if serial.max() > min(0.6, 4 / n**0.5):  # That is four standard deviations.
        return outputs[serial.argmax()]
    return min(outputs, key=lambda each: (np.unique_counts(each.target).counts ** 2).sum())


def refuse_amounts_as_text(values: np.ndarray) -> None:
    """Refuse a column of y whose amounts are text, as they are after one "?" in a CSV file."""
    if values.dtype.kind not in "UO" or len(labels := np.unique(values)) < _MIN_AMOUNTS:
        return
    column = Column(labels.astype(object), False, True)
    if not column.is_category:
        words = name_list([repr(word) for word in column.words], 3)
        cause, remedy = (f", because of {words}", "drop those rows and ") if words else ("", "")
        raise ValueError(
            f"y holds amounts as text{cause}: {remedy}convert it to numbers, or pass "
            "task='classification' if they are labels."
        )


def _needs_converting(values: np.ndarray) -> bool:
    """Say whether a vector holds objects other than text, which scikit-learn can't read."""
    return values.dtype == object and not isinstance(values.flat[0], str)
