"""What a selector keeps of its fit, so that it can work on the same data again.

It keeps no rows. A checksum of each column is enough to recognise the table.
"""

from typing import Any

import numpy as np

from deap_fs._runtime.thread_limits import single_threaded
from deap_fs._tables import name_list
from deap_fs.data import Dataset, Folds, draw_folds, is_a_count, most_folds, sampled_folds
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import needs_of

# Checksums may differ by this share of a column's magnitude, as other CPUs round differently.
_ROUNDING = 1e-12
_DEFAULT_FOLDS = 5
# More rows would tell close subsets apart better, and make each fit slower.
_MAX_ROWS = 10_000


class FitRecord:
    """The scoring, the seed and the identity of the data of one fit.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    cv : object
        The selector's ``cv``.
    seed : int
    """

    def __init__(self, problem: FeatureSelectionProblem, cv: Any, seed: int) -> None:
        data = problem.data
        self.scoring, self.seed, self.names = problem.scoring, seed, data.table.names
        self.task = "classification" if data.classification else "regression"
        self.n_rows, self.checksums = data.n_rows, _checksums(data)
        self.tolerances = _ROUNDING * np.abs(data.table.ranges).max(axis=0)
        self.of_vectors = _vector_checksums(data)
        # Keep the folds that an iterator gave, as it can't give them again.
        self.cv = cv if is_a_count(cv) or hasattr(cv, "split") else problem.folds

    def with_same_columns(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Dataset:
        """Check any rows of the fitted columns, and return them."""
        if sample_weight is None and "sample_weight" in self.of_vectors:
            raise ValueError("The selector was fitted with sample_weight: pass it here too.")
        data = Dataset(X, y, groups=groups, sample_weight=sample_weight, task=self.task)
        if difference := self._column_difference(data):
            raise ValueError(
                f"X is not the table that the selector was fitted on: {difference}. Pass the same "
                "columns in the same order, or fit again."
            )
        return data

    def with_same_rows(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Dataset:
        """Check that the arguments are those of the fit, and return them."""
        if groups is None and "groups" in self.of_vectors:
            raise ValueError("The selector was fitted with groups: pass them here too.")
        data = self.with_same_columns(X, y, groups, sample_weight)
        if difference := self._row_difference(data):
            raise ValueError(
                f"These are not the data that the selector was fitted on: {difference}. Pass the "
                "arguments of fit, or fit again."
            )
        return data

    def matches(self, data: Dataset) -> bool:
        """Say whether these are the data of the fit."""
        return not (self._column_difference(data) or self._row_difference(data))

    def folds(self, data: Dataset) -> Folds:
        """Return the user's folds, or else default ones, which sample the rows of a tall table."""
        if not is_a_count(self.cv):
            return draw_folds(self.cv, data, self.seed, needs=needs_of(self.scoring))
        n_folds = self.cv or min(_DEFAULT_FOLDS, most_folds(data))
        # Use another seed than the search did, which has fitted the noise of its own folds.
        folds = draw_folds(n_folds, data, self.seed + 1, needs=needs_of(self.scoring))
        return sampled_folds(folds, data, _MAX_ROWS)

    def _column_difference(self, data: Dataset) -> str | None:
        names, fitted = set(data.table.names), set(self.names)
        if len(names) != len(fitted):
            return f"it has {data.n_columns} columns, and not {len(self.names)}"
        if lacking := [repr(name) for name in self.names if name not in names]:
            return f"it has no column named {name_list(lacking, 5)}"
        if data.table.names != self.names or self._has_moved_columns(data):
            return "its columns are in another order"
        return None

    def _has_moved_columns(self, data: Dataset) -> bool:
        """Say whether the fitted columns have been reordered, which no names reveal in an array."""
        checksums, order = _checksums(data), self.checksums.argsort()
        is_equal = np.abs(np.sort(checksums) - self.checksums[order]) <= self.tolerances[order]
        return bool(is_equal.all() and len(self._changed(checksums)))

    def _changed(self, checksums: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.abs(checksums - self.checksums) > self.tolerances)

    def _row_difference(self, data: Dataset) -> str | None:
        if data.n_rows != self.n_rows:
            return f"X has {data.n_rows} rows, and not {self.n_rows}"
        if len(changed := self._changed(_checksums(data))):
            return f"X has other values in {data.table.describe(changed)}"
        given = _vector_checksums(data)
        for name in given | self.of_vectors:
            if not abs(given.get(name, np.nan) - self.of_vectors.get(name, np.nan)) <= _ROUNDING:
                return f"{name} differs"
        return None


def _row_weights(n_rows: int) -> np.ndarray:
    # Unequal weights notice a new order of the rows, and small ones keep any sum finite.
    return np.sin(np.arange(1, n_rows + 1) ** 1.5) / (2 * n_rows)


def _checksums(data: Dataset) -> np.ndarray:
    table, weights = data.table, _row_weights(data.n_rows)
    with single_threaded():
        checksums = table.values @ weights
        for column in np.flatnonzero(table.missing):
            checksums[column] = np.nan_to_num(table.dense([column])[0]) @ weights
    return checksums


def _vector_checksums(data: Dataset) -> dict[str, float]:
    groups = None if data.groups is None else np.unique_inverse(data.groups).inverse_indices
    vectors = {"y": data.target, "groups": groups, "sample_weight": data.sample_weight}
    weights = _row_weights(data.n_rows)
    return {
        name: float((values / (np.abs(values).max() or 1) * weights).sum())
        for name, values in vectors.items()
        if values is not None
    }
