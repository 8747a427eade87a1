"""The folds that a checkpoint may hold if the library drew them by earlier rules.

A checkpoint has only a digest of its folds, so they are recovered by trying each way of drawing.
"""

from collections.abc import Iterator

import numpy as np

from deap_fs.data._copies import identical_rows
from deap_fs.data._dataset import Dataset
from deap_fs.data._default_folds import default_folds, plain_folds
from deap_fs.data._folds import Folds
from deap_fs.data._strata import Needs


def earlier_folds(n_folds: int, data: Dataset, seed: int, *, needs: Needs) -> Iterator[Folds]:
    """Yield shuffled folds and blocks, with each notion of copies that a release has had."""
    yield Folds(plain_folds(n_folds, data, seed))
    rows = np.arange(data.n_rows)
    same_x = identical_rows(data.table, np.flatnonzero(~data.unselectable))
    for units in data.units, same_x, rows:
        for times in None, rows:
            folds = Folds(default_folds(n_folds, data, seed, needs, units, times)[0])
            folds.are_blocks = times is not None
            yield folds
