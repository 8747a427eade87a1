"""A Pipeline's column-wise steps, fitted once per fold. A subset takes its blocks of the result."""

import math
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
from deap_fs.preparation._estimators import parts
from deap_fs.preparation._steps import dense_dummies, sources
from deap_fs.preparation._tabular import is_tabular

# Prepared tables are kept up to 256 MB in all, which is 13 folds of 100,000 rows by 24 columns.
_KEPT_VALUES = 2 * WORKING_VALUES
# The tolerance of the trial. A step may sum a lone column in another order, and an optimiser, as in
# PowerTransformer, magnifies the rounding.
_SAME = 1e-6


class Preparation:
    """The column-wise steps at the start of a Pipeline, and the tables that they make.

    Parameters
    ----------
    data : Dataset
    model_for : callable
        Returns the unfitted Pipeline for some columns.
    n_steps : int
        How many steps are column-wise.
    fold : (train, test) rows
        The fold on which the steps are tried.
    """

    def __init__(
        self, data: Dataset, model_for: Callable[[np.ndarray], Pipeline], n_steps: int, fold: Fold
    ) -> None:
        self.data, self.model_for, self.n_steps, self._first_fold = data, model_for, n_steps, fold
        self._kept: dict[tuple[int, int], PreparedFold | None] = {}
        self._too_large: set[tuple[int, int]] = set()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}  # Preparing again is quicker than unpickling.

    @cached_property
    def covered(self) -> np.ndarray:
        """Which columns are prepared: none, if a trial shows that they affect one another."""
        everything, unselectable = np.arange(self.data.n_columns), self.data.unselectable
        # A column that no search selects, such as an id, may be all that the steps fail on.
        for columns in [everything, everything[~unselectable]][: 1 + unselectable.any()]:
            prepared = self._prepare(columns, self._first_fold)
            if prepared is not None and self._passes_trial(columns, prepared):
                self._keep(self._first_fold, prepared)
                return np.isin(everything, columns)
        return np.zeros(len(everything), dtype=bool)

    def of(self, fold: Fold) -> "PreparedFold | None":
        """Return a fold's prepared table, or None if the steps fail on it.

        Once the memory for tables is used up, each call prepares the fold again.
        """
        columns, key = np.flatnonzero(self.covered), _key(fold)
        if key in self._kept or not len(columns):
            return self._kept.get(key)
        self._keep(fold, prepared := self._prepare(columns, fold))
        return prepared

    def tables(self, fold: Fold, columns: np.ndarray) -> tuple[Any, Any] | None:
        """Return exactly what the steps make of a subset's training and test rows.

        None means that the steps must be fitted on the subset, or that this is quicker.
        """
        if not self.covered[columns].all() or _key(fold) in self._too_large:
            return None
        prepared = self.of(fold)
        if prepared is None or prepared.format_varies or not len(prepared.outputs(columns)):
            return None
        return prepared.tables(columns)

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
        # If this fails, each subset is fitted whole, and those that fail report the error.
        with suppress(Exception):
            if is_tabular(steps) and not table.is_sparse:
                train, test = (table.parsed(columns, rows) for rows in fold)
            else:
                X = table.given(columns)
                train, test = (take_rows(X, rows) for rows in fold)
            return PreparedFold(self.data, steps, train, test, columns, fold)
        return None

    def _passes_trial(self, columns: np.ndarray, prepared: "PreparedFold") -> bool:
        """Fit the steps on half the columns, and on one of each kind, and compare the outputs.

        A step may treat a column by the dtypes of the others, as in computing in float32. The
        encoder of `tabular` never does, and gives later steps only float64.
        """
        if is_tabular(self.model_for(columns)):
            return True
        table, (train, test) = self.data.table, self._first_fold
        kinds = np.array([table.float_bits, table.text, table.categorical, table.missing])
        examples = columns[np.unique(kinds[:, columns], axis=1, return_index=True)[1]]
        for subset in [columns[int(len(columns) > 1) :: 2][:64], *examples[:, None]]:
            steps, X = self.model_for(subset)[: self.n_steps], table.given(subset)
            try:
                with recorded():
                    steps.fit(take_rows(X, train), take_rows(self.data.given_y, train))
                    expected = steps.transform(take_rows(X, test))
            except Exception:  # For example, no step gives an output for these columns.
                continue
            if prepared.format_varies and sparse.issparse(prepared.X):
                expected = sparse.csr_matrix(expected)
            if expected.shape[1] and not _is_same(expected, prepared.tables(subset)[1]):
                return False
        return True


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
    format_varies : bool
        Whether a ColumnTransformer joins sparse parts. It then gives some subsets a sparse matrix
        and others an array, so X serves only models that treat both alike.
    engines : dict
        The fast engines on this table, which are kept and dropped with it.
    """

    def __init__(
        self, data: Dataset, steps: Pipeline, train: Any, test: Any, columns: np.ndarray, fold: Fold
    ) -> None:
        for part in parts(steps):
            if type(part) is ColumnTransformer and part.sparse_threshold:
                part.sparse_threshold = 1.0  # The output is then sparse if any subset's could be.
        with config_context(enable_metadata_routing=False):
            trained = steps.fit_transform(train, take_rows(data.given_y, fold[0]))
            self.X = stack_rows(trained, steps.transform(test))
        self.format_varies = any(getattr(part, "sparse_output_", False) for part in parts(steps))
        self.rows, self.n_train = np.concatenate(fold), len(fold[0])
        self.sources = columns[sources(steps, [data.table.names[column] for column in columns])]
        if len(self.sources) != self.X.shape[1]:
            raise ValueError("The outputs of the steps can't be traced to their columns.")
        self.size = 2 * self.X.nnz if sparse.issparse(self.X) else math.prod(self.X.shape)
        self.engines: dict[Any, Any] = {}
        self._n_columns = data.table.n_columns

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        """Return the positions in X of what some columns of the data became."""
        is_in = np.zeros(self._n_columns, dtype=bool)
        is_in[columns] = True
        return is_in[self.sources].nonzero()[0]

    def tables(self, columns: np.ndarray) -> tuple[Any, Any]:
        """Return a subset's training and test rows."""
        X = take_columns(self.X, self.outputs(columns))
        if sparse.issparse(X):
            X = X.tocsr()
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
