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
    Parsed,
    as_table,
    check_labels,
    parse,
    target_matrix,
    with_text_labels,
)
from deap_fs.preparation._encodings import Bins, Categories, Numbers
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
        If set, each output becomes the number of its bin. There are at most this many bins,
        with equal counts.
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
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn each column's encoding, and return the training rows as numbers."""
        max_dummies = check_integer("max_dummies", self.max_dummies, minimum=2)
        X = self._checked(X, reset=True)
        self.categories_: dict[int, Categories] = {}
        self._for_sparse = None
        if sparse.issparse(X):  # Centring or flags would make it dense.
            check_consistent_length(X, y)
            imputer = SimpleImputer(keep_empty_features=True) if self.impute else None
            scaler = StandardScaler(with_mean=False, with_std=self.scale)
            self._for_sparse = make_pipeline(imputer, scaler).set_output(transform="default")
            return self._for_sparse.fit_transform(X)
        parsed = X if isinstance(X, Parsed) else parse(X)
        check_consistent_length(parsed.numbers.T, y)
        self._readings = {position: Reading(column) for position, column in parsed.others.items()}
        categories = {at: column for at, column in parsed.others.items() if column.is_category}
        targets = self._targets(y) if categories else None
        blocks = {}
        for position, column in categories.items():
            self.categories_[position] = encoding = Categories(max_dummies)
            blocks[position] = encoding.fit_transform(column, targets)
        values = self._numbers(parsed, np.zeros(self.n_features_in_, dtype=bool))
        self.numbers_ = Numbers(values, self.impute, self.scale)
        outputs = self.numbers_.transform(values, blocks)
        self.bins_ = self.max_bins and Bins(outputs, check_integer("max_bins", self.max_bins, 2))
        return (self.bins_.transform(outputs) if self.bins_ else outputs).T

    def transform(self, X: Any) -> Any:
        """Return the rows as numbers. An unknown category gets no dummy and no effect."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if self._for_sparse is not None:
            return self._for_sparse.transform(X)
        X = X.toarray() if sparse.issparse(X) else X
        parsed = X if isinstance(X, Parsed) else parse(X, keeps_booleans=bool(self.categories_))
        blocks = {at: each.transform(parsed.column(at)) for at, each in self.categories_.items()}
        values = self._numbers(parsed, self.numbers_.empty)
        outputs = self.numbers_.transform(values, blocks)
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

    def widths(self) -> np.ndarray:
        """Return how many outputs each column of a dense table has."""
        widths = 1 + self.numbers_.flagged
        widths[list(self.categories_)] = [len(each.outputs) for each in self.categories_.values()]
        return widths

    def _checked(self, X: Any, reset: bool) -> Any:
        if isinstance(X, Parsed):  # It is part of a `Table`, which has been checked.
            self.n_features_in_ = len(X.numbers)
            if X.names:
                self.feature_names_in_ = np.array(X.names, dtype=object)
            return X
        X = with_text_labels(as_table(X))
        check_labels(X)
        if isinstance(X, np.ndarray):
            check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _targets(self, y: Any) -> np.ndarray | None:
        """Return y as columns that can be averaged, or None for no y or for survival records."""
        y = np.asarray(y.toarray() if sparse.issparse(y) else y)
        return target_matrix(y, self.classification) if y.ndim and not y.dtype.names else None

    def _name(self, position: int) -> Any:
        return getattr(self, "feature_names_in_", range(self.n_features_in_))[position]

    def _numbers(self, parsed: Parsed, unused: np.ndarray) -> np.ndarray:
        """Return a row of floats for each column, with zeros for categories and unused ones."""
        values = parsed.numbers
        for position in sorted(self._readings.keys() | parsed.others.keys()):
            reading, column = self._readings.get(position, _OF_FLOATS), parsed.column(position)
            if position in self.categories_:
                reading.check(column, self._name(position))
            is_read = not (position in self.categories_ or unused[position])
            values[position] = reading.numbers(column, self._name(position)) if is_read else 0.0
        if (infinite := np.isinf(values).any(axis=1)).any():
            name = self._name(int(infinite.argmax()))
            raise ValueError(f"X has an infinite value (inf) in column {name!r}: replace it.")
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.allow_nan = takes.sparse = takes.string = takes.categorical = True
        return tags
