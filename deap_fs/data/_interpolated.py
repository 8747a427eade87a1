"""Notice a class that was filled up with points between its own rows, as SMOTE does."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from deap_fs.data._copies import MIN_SETS
from deap_fs.data._samples import representative_rows, sampled_columns
from deap_fs.data._table import Table

# This many rows of each class are tried against this many neighbours. More would cost time, and
# notice a smaller share of interpolated rows than the one that counts.
_TRIED_ROWS, _NEIGHBOURS, _LEAST_SHARE = 64, 64, 1 / 16
# Of this many sampled columns, this many of those with the most distinct values are used.
_SAMPLED_COLUMNS, _DIMENSIONS = 256, 16


def interpolated_classes(table: Table, columns: np.ndarray, classes: np.ndarray) -> list[int]:
    """Return the classes in which many rows lie exactly between two others."""
    columns = columns[~(table.text | table.categorical | table.missing)[columns]]
    columns = sampled_columns(columns, _SAMPLED_COLUMNS)
    some = table.unit(columns, representative_rows(classes, True, 4 * _TRIED_ROWS))
    finest = np.argsort((np.diff(np.sort(some)) == 0).sum(axis=1), kind="stable")[:_DIMENSIONS]
    columns, some = columns[finest], some[finest].T
    labels = np.flatnonzero(np.bincount(classes) >= MIN_SETS)
    if len(columns) < 3 or np.linalg.matrix_rank(some - some[0], rtol=1e-6) < 3:
        return []  # In a plane, three rows are often on one line by chance.
    points = table.unit(columns, np.arange(table.n_rows)).T
    shares = (_share_between(table, columns, points, np.flatnonzero(classes == c)) for c in labels)
    return [label for label, share in zip(labels.tolist(), shares) if share >= _LEAST_SHARE]


def _share_between(table: Table, columns: np.ndarray, points: np.ndarray, own: np.ndarray) -> float:
    """Return the share of a sample of a class's rows that lie on a segment between two others."""
    rows = own[representative_rows(own, False, _TRIED_ROWS)]
    tried, points = points[rows], points[own]
    index = NearestNeighbors(algorithm="brute").fit(points)
    rays = points[index.kneighbors(tried, min(_NEIGHBOURS, len(points)), False)] - tried[:, None]
    # Whole or rounded numbers line up by chance. An interpolated row has fractions that no other
    # row has, in three columns or more.
    is_new = (table.block(columns, rows).T % 1 != 0) & ((rays == 0).sum(axis=1) == 1)
    rays /= np.sqrt(np.vecdot(rays, rays)).clip(1e-12)[:, :, None]
    # Two rays must point in opposite directions, to within the rounding of single precision.
    is_between = (rays @ rays.transpose(0, 2, 1)).min(axis=(1, 2)) < -1 + 1e-9
    n_found = np.count_nonzero(is_between & (is_new.sum(axis=1) >= 3))
    return n_found / len(tried) if n_found > 1 else 0.0
