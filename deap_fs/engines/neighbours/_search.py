"""Feeding batches of subsets to the kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from deap_fs._runtime.simd import LANES
from deap_fs._runtime.threads import share_out, threads_for
from deap_fs.data import Fold
from deap_fs.engines._base import Subsets, flatten
from deap_fs.engines.neighbours._plan import make_plan, renumber
from deap_fs.engines.neighbours._screen import answer_folds
from deap_fs.engines.neighbours._settle import Rounding

# Multiplications per second on an ordinary core.
PER_SECOND = 1e10
# Finding a pair's rank costs about as much as this many columns.
STEP_COLUMNS = 5
# The buffers of bundles hold at most this many values (4 MB) in each thread.
_BUNDLE_VALUES = 1_000_000


class NearestNeighbours:
    """For each fold, finds every test row's nearest training rows on given subsets of columns.

    Parameters
    ----------
    values : ndarray or CSR matrix of shape (columns, rows)
        Finite float64 values whose squares don't overflow. A first axis gives each fold its own.
    folds : sequence of (train, test) rows
    rounding : Rounding
    scaling : pair of ndarray of shape (folds, columns), optional
        Origins and factors: distances are those between ``(value - origin) * factor``.
    """

    def __init__(
        self,
        values: Any,
        folds: Sequence[Fold],
        rounding: Rounding,
        scaling: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.values, self.rounding, self.n_columns = values, rounding, values.shape[-2]
        if not sparse.issparse(values):
            self.values = np.ascontiguousarray(values).reshape(-1, *values.shape[-2:])
            self.extents = _extents(self.values)
        neutral = np.zeros((1, self.n_columns)), np.ones((1, self.n_columns))
        self.scaling = tuple(map(np.ascontiguousarray, scaling or neutral))
        # The kernel skips tiles of far rows, which works best if the near rows are scattered.
        shuffle = np.random.default_rng(0).permutation
        self.references = np.concatenate([shuffle(train) for train, _ in folds], dtype=np.int32)
        self.queries = np.concatenate([test for _, test in folds], dtype=np.int32)
        self.n_pairs = sum(len(train) * len(test) for train, test in folds)
        # Each fold has a row with its number, and its ranges of references and of queries.
        sizes = np.array([[len(train), len(test)] for train, test in folds])
        self.max_bundles = _BUNDLE_VALUES // (LANES * (int(sizes[:, 0].max()) + LANES))
        stops = sizes.cumsum(axis=0)
        ranges = np.stack([stops - sizes, stops], axis=2).reshape(-1, 4)
        self.folds = np.column_stack([np.arange(len(folds)), ranges])
        # Threads share out blocks of queries, a vector's worth each.
        starts = [first for start, stop in ranges[:, 2:] for first in range(start, stop, LANES)]
        self.block_edges = [*starts, len(self.queries)]

    def responses(
        self,
        subsets: Subsets,
        k: int,
        target: np.ndarray,
        n_classes: int,
        wants_shares: bool = False,
        n_jobs: int | None = None,
        by_distance: bool = False,
    ) -> np.ndarray:
        """Return the winning class, each class's share of the vote or, without classes, the mean.

        There is a row per subset and a column per test row, fold after fold. An answer is NaN if
        the estimator's own rounding, or its way to break a tie, could change it.
        """
        members, edges = flatten(subsets, np.int32)
        used = renumber(members, self.n_columns)
        steps, terms = make_plan(members, edges, len(used), self.max_bundles)
        if sparse.issparse(self.values):
            values = self.values[used].toarray(order="C")[None]
            data = values, np.arange(len(used)), _extents(values), used, *self.scaling
        else:
            data = self.values, used, self.extents, used, *self.scaling
        vote = k, target.astype(np.float64), n_classes, tuple(map(float, self.rounding))
        answers = np.empty((len(subsets), len(self.queries), n_classes if wants_shares else 1))

        def work(start: int, stop: int) -> None:
            parts = self.folds.copy()
            parts[:, 3:] = parts[:, 3:].clip(self.block_edges[start], self.block_edges[stop])
            rows = parts[parts[:, 3] < parts[:, 4]], self.references, self.queries
            answer_folds(data, rows, (steps, terms), (members, edges), vote, by_distance, answers)

        n_added = len(terms) + STEP_COLUMNS * len(steps)
        seconds = (self.n_pairs + 300 * len(self.queries)) * n_added / PER_SECOND
        share_out(work, len(self.block_edges) - 1, threads_for(seconds, n_jobs), seconds)
        return answers if wants_shares else answers[:, :, 0]


def _extents(values: np.ndarray) -> np.ndarray:
    """Return the mean of each column, and how far its values lie from that at most."""
    centres = values.mean(axis=2)
    reaches = np.maximum(values.max(axis=2) - centres, centres - values.min(axis=2))
    return np.stack([centres, reaches], axis=2)
