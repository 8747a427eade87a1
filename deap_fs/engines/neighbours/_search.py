"""Feeding batches of subsets to the kernel."""

from collections.abc import Iterator, Sequence

import numpy as np

from deap_fs._runtime.simd import LANES
from deap_fs._runtime.threads import share_out, thread_count
from deap_fs.data import Fold, Table
from deap_fs.engines.neighbours._plan import make_plan, renumber
from deap_fs.engines.neighbours._screen import answer_folds

_MAX_BATCH = 100  # planning is cubic in the batch
_MAX_ANSWERS = 4_000_000
_MAX_UNPACKED_VALUES = 2_000_000  # of a sparse matrix
_WORTH_A_THREAD = 5_000_000  # multiplications


class NearestNeighbours:
    """For each fold, finds every test row's nearest training rows on given subsets of columns.

    ``factors`` has a row per fold, by which the columns are multiplied.
    """

    def __init__(
        self, table: Table, folds: Sequence[Fold], factors: np.ndarray, n_jobs: int | None
    ) -> None:
        self.table, self.factors, self.n_jobs = table, factors, n_jobs
        self.max_columns = table.n_columns
        if table.is_sparse:
            self.max_columns = max(32, _MAX_UNPACKED_VALUES // table.n_rows)
        self.centres = np.asarray(table.values.mean(axis=1)).ravel()
        low, high = table.ranges
        self.reach = np.maximum(high - self.centres, self.centres - low)
        # The kernel skips tiles of rows that are all far; near rows are best spread over tiles.
        shuffle = np.random.default_rng(0).permutation
        self.references = np.concatenate([shuffle(train) for train, _ in folds], dtype=np.int32)
        self.queries = np.concatenate([test for _, test in folds], dtype=np.int32)
        self.n_pairs = sum(len(train) * len(test) for train, test in folds)
        # A row per fold: its number, and its ranges of references and of queries.
        sizes = np.array([[len(train), len(test)] for train, test in folds])
        stops = sizes.cumsum(axis=0)
        ranges = np.stack([stops - sizes, stops], axis=2).reshape(-1, 4)
        self.folds = np.column_stack([np.arange(len(folds)), ranges])
        # Threads share out blocks of queries, a vector's worth each.
        starts = [first for start, stop in ranges[:, 2:] for first in range(start, stop, LANES)]
        self.block_edges = [*starts, len(self.queries)]

    def batches(self, subsets: Sequence[np.ndarray]) -> Iterator[Sequence[np.ndarray]]:
        """Cut subsets into runs that `predict` takes. One past ``max_columns`` comes alone."""
        limit = max(1, min(_MAX_BATCH, _MAX_ANSWERS // len(self.queries)))
        start, in_use = 0, set[int]()
        for position, columns in enumerate(subsets):
            own = set(columns.tolist()) if self.table.is_sparse else set()
            in_use |= own
            if position > start and (position - start == limit or len(in_use) > self.max_columns):
                yield subsets[start:position]
                start, in_use = position, own
        if start < len(subsets):
            yield subsets[start:]

    def predict(
        self, subsets: Sequence[np.ndarray], k: int, target: np.ndarray, n_classes: int
    ) -> np.ndarray:
        """Return the neighbours' vote or, without classes, their mean target.

        There is a row per subset and a column per test row, fold after fold.
        """
        edges = np.cumsum([0, *map(len, subsets)])
        members = np.concatenate(subsets, dtype=np.int32)
        used = renumber(members, self.table.n_columns)
        steps, step_columns = make_plan(members, edges, len(used))
        if self.table.is_sparse:
            values, rows_of_values = self.table.dense(used), np.arange(len(used))
        else:
            values, rows_of_values = self.table.values, used
        factors = np.ascontiguousarray(self.factors[:, used])
        # One common factor keeps squares within float32's range, and changes no ranking.
        factors /= (factors * self.reach[used]).max() or 1.0
        data = values, rows_of_values, self.centres[used], factors
        task = k, target.astype(np.float64), n_classes
        answers = np.empty((len(subsets), len(self.queries)))

        def work(start: int, stop: int) -> None:
            parts = self.folds.copy()
            parts[:, 3:] = parts[:, 3:].clip(self.block_edges[start], self.block_edges[stop])
            rows = parts[parts[:, 3] < parts[:, 4]], self.references, self.queries
            answer_folds(data, rows, (steps, step_columns), (members, edges), task, answers)

        effort = (self.n_pairs + 300 * len(self.queries)) * (len(step_columns) + 5 * len(steps))
        n_threads = min(thread_count(self.n_jobs), effort // _WORTH_A_THREAD)
        share_out(work, len(self.block_edges) - 1, n_threads)
        return answers
