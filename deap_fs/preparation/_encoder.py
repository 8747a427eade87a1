"""The transformer behind `tabular`, which turns any table into numbers."""

import re
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_fs._checks import check_integer
from deap_fs.data import (
    MAX_DUMMIES,
    Column,
    as_floats,
    as_table,
    check_labels,
    read_columns,
    with_text_labels,
)
from deap_fs.preparation._encodings import Bins, Categories, Numbers, target_matrix
from deap_fs.preparation._reading import Reading

_OF_FLOATS = Reading(Column(np.zeros(1), is_declared=False, has_dtype=True))
# LightGBM and XGBoost refuse names with brackets, commas, colons, quotes or "<".
_UNSAFE = re.compile(r"[^\w.+-]+")


class TableEncoder(TransformerMixin, BaseEstimator):
    """Impute, encode and scale each column of a table by what it holds.

    As with scikit-learn's ``TargetEncoder``, ``fit_transform`` differs from ``fit`` and then
    ``transform``: it encodes each training row by the targets of other rows.

    Parameters
    ----------
    impute : bool, default True
        Whether a missing number is replaced by the mean, and flagged in a column of its own.
    scale : bool, default True
        Whether numbers are standardised.
    classification : bool, default False
        Whether y holds classes.
    max_dummies : int, default 30
        A column with more categories is target encoded. If y can't be averaged, as survival
        records can't, its most frequent categories get the dummies.
    max_bins : int, optional
        If set, each output becomes the number of its bin, of at most so many with equal counts.
    """

    def __init__(
        self,
        impute: bool = True,
        scale: bool = True,
        classification: bool = False,
        max_dummies: int = MAX_DUMMIES,
        max_bins: int | None = None,
    ) -> None:
        self.impute = impute
        self.scale = scale
        self.classification = classification
        self.max_dummies = max_dummies
        self.max_bins = max_bins

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's encoding."""
        self._fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn each column's encoding, and return the training rows as numbers."""
        return self._fit_transform(X, y)

    def _fit_transform(self, X: Any, y: Any) -> Any:
        max_dummies = check_integer("max_dummies", self.max_dummies, minimum=2)
        X = self._checked(X, reset=True)
        check_consistent_length(X, y)
        self.categories_: dict[int, Categories] = {}
        self._for_sparse = None
        if sparse.issparse(X):  # Centring or flags would make it dense.
            imputer = SimpleImputer(keep_empty_features=True) if self.impute else None
            scaler = StandardScaler(with_mean=False, with_std=self.scale)
            self._for_sparse = make_pipeline(imputer, scaler).set_output(transform="default")
            return self._for_sparse.fit_transform(X)
        floats = as_floats(X)
        columns = list(read_columns(X)) if floats is None else []
        positions = [place for place, column in enumerate(columns) if column.is_category]
        self._readings = [_OF_FLOATS if each.is_float else Reading(each) for each in columns]
        targets = target_matrix(y, self.classification) if positions else None
        blocks = {}
        for position in positions:
            self.categories_[position] = encoding = Categories(max_dummies)
            blocks[position] = encoding.fit_transform(columns[position], targets)
        values = self._numbers(floats, columns, np.zeros(len(columns), dtype=bool))
        self.numbers_ = Numbers(values, self.impute, self.scale)
        outputs = self._joined(values, blocks)
        self.bins_ = self.max_bins and Bins(outputs, check_integer("max_bins", self.max_bins, 2))
        return (self.bins_.transform(outputs) if self.bins_ else outputs).T

    def transform(self, X: Any) -> Any:
        """Return the rows as numbers. An unknown category gets no dummy and no effect."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if self._for_sparse is not None:
            return self._for_sparse.transform(X)
        X = X.toarray() if sparse.issparse(X) else X
        floats = None if self._readings else as_floats(X)
        columns = list(read_columns(X)) if floats is None else []
        values = self._numbers(floats, columns, self.numbers_.empty)
        blocks = {at: each.transform(columns[at]) for at, each in self.categories_.items()}
        outputs = self._joined(values, blocks)
        return (self.bins_.transform(outputs) if self.bins_ else outputs).T

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each output column, which starts with that of its input column."""
        check_is_fitted(self)
        if input_features is None:
            unnamed = (f"x{position}" for position in range(self.n_features_in_))
            input_features = getattr(self, "feature_names_in_", unnamed)
        input_features = list(map(str, input_features))
        # LightGBM reads a space as an underscore.
        names, taken = [], {name.replace(" ", "_") for name in input_features}
        for position, name in enumerate(input_features):
            suffixes = [""]
            if position in self.categories_:
                suffixes = self.categories_[position].suffixes
            elif self._for_sparse is None and self.numbers_.flagged[position]:
                suffixes = ["", "_missing"]
            for suffix in suffixes:
                made = stem = name + _UNSAFE.sub("_", suffix)
                number = 1
                while suffix and made.replace(" ", "_") in taken:
                    made = f"{stem}_{(number := number + 1)}"
                taken.add(made.replace(" ", "_"))
                names.append(made)
        return np.array(names, dtype=object)

    def _checked(self, X: Any, reset: bool) -> Any:
        X = with_text_labels(as_table(X))
        check_labels(X)
        if isinstance(X, np.ndarray):
            check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _name(self, position: int) -> Any:
        return getattr(self, "feature_names_in_", range(self.n_features_in_))[position]

    def _numbers(self, floats: Any, columns: list[Column], unused: np.ndarray) -> np.ndarray:
        """Return a new array with a row of floats for each column, and zeros for categories."""
        if columns:
            values = np.zeros((len(columns), len(columns[0].values)))
            readings = self._readings or [_OF_FLOATS] * len(columns)
            for position, (column, reading) in enumerate(zip(columns, readings)):
                if position in self.categories_:
                    reading.check(column, self._name(position))
                elif column.is_float and reading is _OF_FLOATS:
                    values[position] = column.values
                elif not unused[position]:
                    values[position] = reading.numbers(column, self._name(position))
        else:
            values = np.array(floats.T, order="C")
        if (infinite := np.isinf(values).any(axis=1)).any():
            name = self._name(int(infinite.argmax()))
            raise ValueError(f"X has an infinite value (inf) in column {name!r}: replace it.")
        return values

    def _joined(self, values: np.ndarray, blocks: dict[int, np.ndarray]) -> np.ndarray:
        """Return a row for each output, in the order of the columns."""
        flagged = self.numbers_.flagged
        flags = np.isnan(values[flagged])
        values = self.numbers_.transform(values)
        widths = 1 + flagged
        widths[list(blocks)] = [len(block) for block in blocks.values()]
        starts = widths.cumsum() - widths
        joined = np.empty((widths.sum(), values.shape[1]))
        joined[starts], joined[starts[flagged] + 1] = values, flags
        for position, block in blocks.items():
            joined[starts[position] : starts[position] + len(block)] = block
        return joined

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.allow_nan = takes.sparse = takes.string = takes.categorical = True
        return tags
