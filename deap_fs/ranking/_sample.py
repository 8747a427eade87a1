"""The input of an order of columns, with helpers that turn a ranking into feasible subsets."""

import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from deap_fs.data import Dataset
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking._scores import f_scores

# Most directions onto which many classes or outputs are projected. Each costs as much as a target.
_MAX_DIRECTIONS = 8

Subsets = list[list[int]]
"""A list of groups for each size, smallest first. Groups are as in `SearchSpace`."""


class Sample:
    """Some rows of a problem, and the columns to choose from.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    rows : ndarray
        The only rows that an order may look at.
    max_size : int
        The most features that a subset needs.

    Attributes
    ----------
    pool : ndarray
        The candidate columns, each standing for its group, by their F statistic on the rows.
    """

    def __init__(self, problem: FeatureSelectionProblem, rows: np.ndarray, max_size: int) -> None:
        self.problem, self.rows, self.max_size = problem, rows, max_size
        self.data: Dataset = problem.data
        self.space = problem.space
        has_all = len(rows) == self.data.n_rows
        self.pool = self.space.candidates(f_scores(self.data, None if has_all else rows))
        self._shared: dict[Any, Any] = {}

    def up_to(self, max_size: int) -> Self:
        """Return the sample for subsets of another size. What is `shared` stays so."""
        other = copy.copy(self)
        other.max_size = max_size
        return other

    def shared(self, make: Callable[["Sample"], Any]) -> Any:
        """Return ``make(sample)``, computed once for all the orders that need it."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    @cached_property
    def required(self) -> np.ndarray:
        """The columns that are in every subset."""
        return np.array(self.space.columns([]), dtype=np.intp)

    @cached_property
    def has_two_classes(self) -> bool:
        """Whether y has just two values on the rows, so that the logistic loss applies."""
        return self.data.is_single_output and len(np.unique(self.data.target[self.rows])) == 2

    def target(self, rows: np.ndarray) -> np.ndarray:
        """Return y on some rows as centred columns of total variance 1; two classes need one."""
        target = self.data.target_matrix(rows)
        if target.shape[1] > 1:
            left, sizes, _ = np.linalg.svd(target, full_matrices=False)
            target = (left * sizes)[:, : max(1, np.count_nonzero(sizes > 1e-9 * sizes[0]))]
        if target.shape[1] > _MAX_DIRECTIONS:
            mixing = np.random.default_rng(0).normal(size=(target.shape[1], _MAX_DIRECTIONS))
            target = target @ np.linalg.qr(mixing)[0]
        return target / (np.sqrt(target.var(axis=0).sum()) or 1.0)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Return the weights of some rows, with a mean of 1."""
        given = self.data.sample_weight
        weights = np.ones(len(rows)) if given is None else given[rows]
        return weights / (weights.mean() or 1.0)

    def prefixes(self, columns: Iterable[int]) -> Subsets:
        """Return the subsets that add the groups of ranked columns in turn, as far as they fit."""
        groups = self.longest_prefix(columns)
        return [groups[:size] for size in range(1, len(groups) + 1)]

    def longest_prefix(self, columns: Iterable[int]) -> list[int]:
        """Return the last of the `prefixes`."""
        space, groups = self.space, list[int]()
        ranked = list(dict.fromkeys(space.group_of[np.fromiter(columns, np.intp)].tolist()))
        if space.n_selected(ranked) <= self.max_size and space.has_room(ranked):
            return ranked
        for group in ranked:
            if space.n_selected(groups) >= self.max_size:
                break
            if space.has_room([*groups, group]):
                groups.append(group)
        return groups


Order = Callable[[Sample], Subsets]
"""A way to choose a subset of each size. Most rank the columns, and return the prefixes."""
