"""What counts and shows as one feature: a named group, or a column outside any."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np


class Features:
    """The features that the columns form, in the order of their first columns.

    Parameters
    ----------
    column_names : list of str
    groups : dict
        From the name of each named group to its columns, in ascending order.

    Attributes
    ----------
    names : list of str
    groups : dict
    of_column : ndarray
        The feature of each column.
    """

    def __init__(self, column_names: list[str], groups: Mapping[str, Sequence[int]]) -> None:
        self.names, self.groups = column_names, dict(groups)
        self.of_column = np.arange(len(column_names))
        if groups:
            for columns in groups.values():
                self.of_column[list(columns)] = columns[0]
            firsts, self.of_column = np.unique(self.of_column, return_inverse=True)
            named = {columns[0]: name for name, columns in groups.items()}
            self.names = [named.get(first, column_names[first]) for first in firsts.tolist()]

    def of(self, columns: Iterable[int]) -> list[int]:
        """Return the features of some columns, each once, in the order in which they appear."""
        return list(dict.fromkeys(self.of_column[list(columns)].tolist()))

    def count(self, columns: Collection[int]) -> int:
        """Return how many features some distinct columns form."""
        return len(self.of(columns)) if self.groups else len(columns)

    def names_of(self, columns: Iterable[int]) -> list[str]:
        """Return the names of the features of some columns."""
        return [self.names[feature] for feature in self.of(columns)]

    def columns_of(self, features: Sequence[int]) -> list[int]:
        """Return the columns of some features, in ascending order."""
        return np.flatnonzero(np.isin(self.of_column, features)).tolist()

    def masks(self, subsets: Sequence[Iterable[int]]) -> np.ndarray:
        """Return, for each subset of columns, a row with a boolean per feature."""
        masks = np.zeros((len(subsets), len(self.names)), dtype=bool)
        for mask, columns in zip(masks, subsets):
            mask[self.of(columns)] = True
        return masks

    def sums(self, values: Sequence[float]) -> np.ndarray:
        """Add up a value per column within each feature."""
        return np.bincount(self.of_column, values)
