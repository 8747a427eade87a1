"""X, y, groups and weights, checked once."""

import warnings
from functools import cached_property
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from deap_fs._checks import check_choice
from deap_fs._runtime.threads import single_threaded
from deap_fs.data._counters import find_counters
from deap_fs.data._frames import as_series, is_missing, take_rows
from deap_fs.data._structure import Structure
from deap_fs.data._table import Table
from deap_fs.data._task import holds_classes

TASKS = ("auto", "classification", "regression")


class Dataset:
    """The rows that a problem, a selector or an assessment works on.

    Parameters
    ----------
    X, y, groups, sample_weight, feature_names
        As in `FeatureSelectionProblem`.
    task : {"auto", "classification", "regression"}
        With "auto", the dtype of y decides, and for whole numbers the data.
    counters : pair of lists, optional
        The `counters` of a larger table from which these rows were taken.

    Attributes
    ----------
    table : Table
    y : ndarray
        A private copy of the target.
    given_y : Series or ndarray
        The target as estimators and scorers get it: a Series stays one.
    classification : bool
    classes : ndarray
        The sorted labels; empty for regression.
    target : ndarray
        y as numbers: positions in ``classes``, or float64 for regression.
    groups, sample_weight : ndarray or None
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        task: str = "auto",
        feature_names: Any = None,
        counters: tuple[list[int], list[int]] | None = None,
    ) -> None:
        check_choice("task", task, TASKS)
        self.table = Table(X, feature_names)
        self.n_rows = self.table.n_rows
        self.y = self._per_row("y", y)
        series = as_series(y)
        is_category = series is not None and series.dtype in (nw.Categorical, nw.Enum)
        if series is not None and _needs_converting(np.asarray(y)):
            series = None
        # Indexing copies the Series, which the caller may go on to change.
        self.given_y = self.y if series is None else series[np.arange(self.n_rows)].to_native()
        self.groups = None if groups is None else self._per_row("groups", groups)
        self.sample_weight = None if sample_weight is None else self._weights(sample_weight)
        self._task_notes: tuple[str, ...] = ()
        if task == "auto":
            self.classification = self._looks_like_classes(is_category)
        else:
            self.classification = task == "classification"
        self.classes, self.target = self._encode_target()
        if counters is not None:
            self.counters = counters

    @cached_property
    def counters(self) -> tuple[list[int], list[int]]:
        """The columns that count the rows, and those that may be either ids or measurements."""
        return find_counters(self.table, self.target)

    @cached_property
    def structure(self) -> Structure:
        """Which rows depend on one another. Only default folds and checks for leaks need it."""
        with single_threaded():
            return Structure(
                self.table, self.target, self.classification, self.groups, self.counters
            )

    @property
    def unselectable(self) -> np.ndarray:
        """Which columns a search leaves out unless they are required."""
        return self.table.constant | np.isin(np.arange(self.table.n_columns), self.counters[0])

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided for the user, in sentences that results print."""
        if not (counters := self.counters[0]):
            return self._task_notes
        return (
            *self._task_notes,
            f"Row numbers, ids and timestamps say nothing of new rows, so "
            f"{self.table.describe(counters)} can be selected only through required=.",
        )

    def arguments(self, rows: np.ndarray) -> dict[str, Any]:
        """Return X, y and any groups and weights of some rows, as keyword arguments of ``fit``."""
        given = {"X": self.table.X, "y": self.given_y}
        given |= {"groups": self.groups, "sample_weight": self.sample_weight}
        return {name: take_rows(each, rows) for name, each in given.items() if each is not None}

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return "classification" if self.classification else "regression"

    def warn_of_lone_classes(self) -> None:
        """Warn of classes that can never be both trained and tested on."""
        if self.classification and len(lone := self.classes[np.bincount(self.target) == 1]):
            warnings.warn(
                f"The least populated classes in y, {lone.tolist()[:5]}, have only 1 member, which "
                "no fold can predict: merge or drop them.",
                stacklevel=3,
            )

    def _looks_like_classes(self, is_category: bool) -> bool:
        if self.y.dtype.kind not in "iuf":
            return True
        if (self.y % 1).any():
            return False
        if is_category:
            return True
        # BLAS threads keep spinning after a product, and would slow the search that follows.
        with single_threaded():
            answer = holds_classes(self.table, self.y)
        choice = f"classification into {len(np.unique(self.y))} classes" if answer else "regression"
        self._task_notes = (
            f"The whole numbers in y were taken for {choice}; task= overrides this.",
        )
        return answer

    def _encode_target(self) -> tuple[np.ndarray, np.ndarray]:
        y = self.y
        values, codes = np.unique(y, return_inverse=True)
        if len(values) == 1:
            raise ValueError(
                f"y has only one class or value, {values.tolist()[0]!r}, in {len(y)} sample(s), so "
                "there is nothing to predict: include rows with another."
            )
        if self.classification and y.dtype.kind == "f" and (y % 1).any():
            raise ValueError(
                "y is continuous, but the estimator, the scorer or task asks for classification: "
                "use a regressor and a regression metric."
            )
        if not self.classification and y.dtype.kind not in "biuf":
            raise ValueError(
                "y holds labels, but the estimator, the scorer or task asks for regression: "
                "use a classifier and a classification metric."
            )
        return (values, codes) if self.classification else (values[:0], y.astype(np.float64))

    def _weights(self, sample_weight: Any) -> np.ndarray:
        weights = self._per_row("sample_weight", sample_weight).astype(np.float64)
        if (weights < 0).any() or not weights.any():
            raise ValueError("sample_weight must not be negative, nor zero in every row.")
        return weights

    def _per_row(self, name: str, values: Any) -> np.ndarray:
        """Return a private copy of a vector that must have one known value for each row of X."""
        vector = np.asarray(values).copy()
        if vector.ndim == 2 and vector.shape[1] == 1:
            vector = vector.ravel()
        if vector.ndim != 1:
            raise ValueError(
                f"{name} should be a 1d array, one value per row; got shape {vector.shape}."
            )
        if len(vector) != self.n_rows:
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: X has {self.n_rows} rows, "
                f"{name} has {len(vector)}. Give one value per row."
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


def _needs_converting(values: np.ndarray) -> bool:
    """Say whether a vector holds objects other than text, which scikit-learn can't read."""
    return values.dtype == object and not isinstance(values.flat[0], str)
