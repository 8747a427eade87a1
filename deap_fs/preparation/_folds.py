"""A Pipeline's column-wise steps, fitted once per fold. A subset takes its blocks of the result."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from deap_fs._runtime.relay import recorded
from deap_fs.data import (
    WORKING_VALUES,
    Dataset,
    Fold,
    is_frame,
    plain_dtypes,
    stack_rows,
    take_columns,
    take_rows,
)
from deap_fs.preparation._column_settings import has_column_settings
from deap_fs.preparation._steps import (
    dense_dummies,
    n_columnwise_steps,
    sources,
    sparse_outputs,
    treats_columns_alike,
)

# Prepared tables are kept up to 256 MB in all, which is 13 folds of 100,000 rows by 24 columns.
_KEPT_VALUES = 2 * WORKING_VALUES
# Sums may be taken in another order for a column alone, and an optimiser magnifies the rounding.
_SAME = 1e-6


class Preparation:
    """The column-wise steps at the start of a Pipeline, and the tables that they make.

    Parameters
    ----------
    data : Dataset
    model_for, table_of : callable
        Return the unfitted Pipeline, and X, for some columns.
    n_steps : int
        How many steps are column-wise.
    selectable : ndarray
        The columns that a search may select. The others are left out if they spoil the rest.
    fold : (train, test) rows
        The fold on which the steps are tried.
    """

    def __init__(
        self,
        data: Dataset,
        model_for: Callable[[np.ndarray], Pipeline],
        table_of: Callable[[np.ndarray], Any],
        n_steps: int,
        selectable: np.ndarray,
        fold: Fold,
    ) -> None:
        self.data, self.model_for, self.table_of, self.n_steps = data, model_for, table_of, n_steps
        self._selectable, self._first_fold = selectable, fold
        self._kept: dict[tuple[int, int], PreparedFold | None] = {}
        self._too_large: set[tuple[int, int]] = set()

    @staticmethod
    def count_steps(estimator: Any, data: Dataset) -> int:
        """Return how many first steps of an estimator can be fitted once, which is often 0."""
        n_steps = n_columnwise_steps(estimator, data.table.is_sparse)
        # A later setting that names columns would have to follow them through the steps.
        return n_steps if n_steps and not has_column_settings(estimator[n_steps:]) else 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}  # A worker prepares more quickly than it unpickles.

    @cached_property
    def covered(self) -> np.ndarray:
        """Which columns are prepared. It is none if a trial shows that they affect one another."""
        everything = np.arange(self.data.table.n_columns)
        leaves_some = len(self._selectable) < len(everything)
        for columns in [everything, self._selectable] if leaves_some else [everything]:
            prepared = self._prepare(columns, self._first_fold)
            if prepared is not None and self._passes_trial(columns, prepared):
                self._keep(self._first_fold, prepared)
                return np.isin(everything, columns)
        return np.zeros(len(everything), dtype=bool)

    def of(self, fold: Fold, only_kept: bool = False) -> "PreparedFold | None":
        """Return a fold's prepared table, or None if the steps fail on it.

        Once memory is used up, a table is prepared anew for each call, or with ``only_kept`` not.
        """
        columns, key = np.flatnonzero(self.covered), _key(fold)
        if key in self._kept:
            return self._kept[key]
        if not len(columns) or (only_kept and key in self._too_large):
            return None
        self._keep(fold, prepared := self._prepare(columns, fold))
        return prepared

    def kept(self) -> list["PreparedFold"]:
        """Return the prepared tables that are in memory."""
        return list(filter(None, self._kept.values()))

    def _keep(self, fold: Fold, prepared: "PreparedFold | None") -> None:
        if sum(each.size for each in [prepared, *self.kept()] if each) <= _KEPT_VALUES:
            self._kept[_key(fold)] = prepared
        else:
            self._too_large.add(_key(fold))

    def _prepare(self, columns: np.ndarray, fold: Fold) -> "PreparedFold | None":
        steps, table = self.model_for(columns)[: self.n_steps], self.data.table
        if table.n_rows * dense_dummies(steps, table, columns) > _KEPT_VALUES:
            return None
        # Each subset is then fitted whole, and those that fail report the error.
        with suppress(Exception):
            return PreparedFold(self.data, steps, self.table_of(columns), columns, fold)
        return None

    def _passes_trial(self, columns: np.ndarray, prepared: "PreparedFold") -> bool:
        """Compare blocks with what the steps make of half the columns, and of one of each kind.

        A step may treat a column by the dtypes of the others, as in computing in float32.
        """
        table, (train, test) = self.data.table, self._first_fold
        kinds = np.array([table.float_bits, table.text, table.categorical, table.missing])
        examples = columns[np.unique(kinds[:, columns], axis=1, return_index=True)[1]]
        for subset in [columns[int(len(columns) > 1) :: 2][:64], *examples[:, None]]:
            steps, X = self.model_for(subset)[: self.n_steps], self.table_of(subset)
            try:
                with recorded():
                    steps.fit(take_rows(X, train), take_rows(self.data.given_y, train))
                    expected = steps.transform(take_rows(X, test))
            except Exception:  # For one, no step gives an output for these columns.
                continue
            if expected.shape[1] and not _is_same(expected, prepared.tables(subset)[1]):
                return False
        return treats_columns_alike(self.model_for(columns)[: self.n_steps])


class PreparedFold:
    """The output of the steps for a fold's training rows, followed by that for its test rows.

    Attributes
    ----------
    X : ndarray, frame or CSC matrix
    rows : ndarray
        The row of the data that each row of X stands for.
    n_train : int
    sources : ndarray
        The column of the data from which each column of X was made.
    size : int
        How many numbers are stored.
    engines : dict
        Room for fast engines to stay for as long as the table does.
    """

    def __init__(
        self, data: Dataset, steps: Pipeline, X: Any, columns: np.ndarray, fold: Fold
    ) -> None:
        (train, test), last = fold, steps[-1]
        threshold = last.sparse_threshold if type(last) is ColumnTransformer else 0
        if threshold:  # Dummies stay sparse here, as each subset gets a format of its own.
            last.set_params(sparse_threshold=1.0)
        with config_context(enable_metadata_routing=False):
            trained = steps.fit_transform(take_rows(X, train), take_rows(data.given_y, train))
            self.X = stack_rows(trained, steps.transform(take_rows(X, test)))
        self.rows, self.n_train = np.concatenate([train, test]), len(train)
        self.sources = columns[sources(steps, [data.table.names[column] for column in columns])]
        if len(self.sources) != self.X.shape[1]:
            raise ValueError("The outputs of the steps can't be traced to their columns.")
        self.is_sparse, self._n_columns = sparse.issparse(self.X), data.table.n_columns
        self.size = 2 * self.X.nnz if self.is_sparse else self.X.shape[0] * self.X.shape[1]
        self.engines: dict[Any, Any] = {}
        # A ColumnTransformer gives a sparse matrix if a part does and few values are filled.
        self._is_sparse_output = np.full(len(self.sources), self.is_sparse)
        self._surplus = np.full(len(self.sources), -1.0)
        if threshold and self.is_sparse:
            self._is_sparse_output = sparse_outputs(last, len(self.sources)) | data.table.is_sparse
            filled = np.where(self._is_sparse_output, np.diff(trained.tocsc().indptr), len(train))
            self._surplus = filled - threshold * len(train)

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        """Return the positions in X of what some columns of the data became."""
        is_in = np.zeros(self._n_columns, dtype=bool)
        is_in[columns] = True
        return is_in[self.sources].nonzero()[0]

    def gives_sparse(self, outputs: np.ndarray) -> bool:
        """Say whether the steps would give a sparse matrix for a subset with these outputs."""
        return self.is_sparse and bool(
            self._is_sparse_output[outputs].any() and self._surplus[outputs].sum() < -1e-6
        )

    def dense_outputs(self) -> np.ndarray:
        """Return the outputs that some subset gets in a dense table."""
        if not self.is_sparse:
            return np.arange(len(self.sources))
        surplus = np.bincount(self.sources, self._surplus)
        return np.flatnonzero(surplus[self.sources] + surplus.clip(min=0).sum() >= -1e-6)

    def tables(self, columns: np.ndarray) -> tuple[Any, Any]:
        """Return a subset's training and test rows, as the steps would give them."""
        X = take_columns(self.X, outputs := self.outputs(columns))
        if self.is_sparse:
            X = X.tocsr() if self.gives_sparse(outputs) else X.toarray()
        if isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X)
        return take_rows(X, slice(self.n_train)), take_rows(X, slice(self.n_train, None))


def _key(fold: Fold) -> tuple[int, int]:
    return hash(fold[0].tobytes()), hash(fold[1].tobytes())


def _is_same(first: Any, second: Any) -> bool:
    """Say whether two tables have the same form and values, as far as a model could tell."""
    forms = [
        (X.shape, sparse.issparse(X), is_frame(X), set(plain_dtypes(X) or ()) == {np.dtype("f4")})
        for X in (first, second)
    ]
    if forms[0] != forms[1]:
        return False
    if sparse.issparse(first):
        return bool(abs(first - second).max() <= _SAME * abs(first).max())
    try:
        first, second = (np.asarray(X).astype(np.float64) for X in (first, second))
    except (TypeError, ValueError):  # Text is passed on to the model.
        return bool((np.asarray(first).astype(str) == np.asarray(second).astype(str)).all())
    return np.allclose(first, second, _SAME, _SAME, equal_nan=True)
