"""Find rows that are copies of one another: exact, jittered or interpolated.

A model that has trained on a copy of a test row recalls its target, even if the columns are noise.
Each search first screens a sample, so that a table without copies costs little, and none of them
builds a matrix of rows by rows.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from deap_fs.data._samples import representative_rows
from deap_fs.data._table import Table

# Copies count once they make up this share of some class. Fewer move an error by less than that
# share, which is no reason to depart from scikit-learn's folds.
MIN_SHARE = 0.02
# With fewer sets than this, rows are clusters or categories: holding one out would hide its signal.
_MIN_SETS = 12
# Equal or near rows are copies if there are so many times more than chance would give.
_EXCESS = 3.0
# Hashing so many values costs about as much as one more round of it.
_HASHED_VALUES = 3000
# Distances are taken in a random projection of at most so many columns to so many dimensions.
_MAX_COLUMNS = 1024
_DIMENSIONS = 96
_SCREENED_ROWS = 256
# The labels of a column lie in so many of the dimensions. With more, they would be closer to
# equally far apart, but slower to compare.
_LABEL_DIMENSIONS = 8
# The neighbours listed for each row, and for a screened row. The latter bounds a set of copies.
_NEIGHBOURS, _SCREENED_NEIGHBOURS = 64, 256
# Past this many rows, neighbours are sought within cells of rows, not among all of them.
_CELL_ROWS = 2000
# The distances to so many rows at a time stay in the processor's cache.
_BLOCK_ROWS = 1000
# Near-copies are so many times nearer to each other than to any other row. The weaker ratio counts
# only for small sets that hold most rows of a class, as repeated measurements do.
_RATIO, _WEAK_RATIO, _SMALL_SET = 4.0, 1.5, 10
# The least -log probability of such a gap among independent rows.
_SURPRISE = 6.0
# In a table of so many rows, near-copies are first ruled out by bounds: from a sample of the rows,
# in a few of the dimensions, and for a few rows of each class. Less of the first two would be
# quicker, but rule out fewer tables. The last misses a class that is half copies once in 2 ** 16.
_TALL_ROWS, _BOUND_ROWS, _BOUND_DIMENSIONS, _BOUND_QUERIES = 20_000, 4096, 24, 16


def identical_rows(table: Table, columns: np.ndarray) -> np.ndarray:
    """Return, for each row, the first row that equals it in ``columns``."""
    rows = np.arange(table.n_rows)
    first, hashes = np.zeros_like(rows), np.zeros(table.n_rows, dtype=np.uint64)
    start, width = 0, len(columns) if table.is_sparse else max(2, _HASHED_VALUES // len(rows))
    # Rows drop out as soon as they are unique, so continuous data need only a few columns.
    while start < len(columns) and len(rows):
        part = columns[start : start + width]
        values = table.values[part] if table.is_sparse else table.values[np.ix_(part, rows)]
        hashes[rows] += _hash_terms(values, part).sum(axis=0, dtype=np.uint64)
        if np.diff(np.sort(hashes[rows])).all():  # Sorting alone is much quicker than np.unique.
            first[rows] = rows
            break
        _, at, inverse, counts = np.unique(hashes[rows], True, True, True)
        first[rows] = rows[at][inverse]
        rows, start = rows[counts[inverse] > 1], start + width
        width = min(4 * width, max(8, 1_000_000 // (len(rows) + 1)))
    return first


def _hash_terms(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a 64-bit term for each value, whose sum over columns is the hash of a row."""
    if sparse.issparse(values):
        entries = sparse.coo_array(values)
        entries.eliminate_zeros()
        sums = np.zeros((1, values.shape[1]), dtype=np.uint64)
        np.add.at(sums[0], entries.col, _hash_terms(entries.data[:, None], entries.row)[:, 0])
        return sums
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)  # one NaN, one zero
    bits += (columns.astype(np.uint64)[:, None] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):  # SplitMix64
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def find_copies(
    table: Table, target: np.ndarray, classification: bool, columns: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return a label for each row that its copies share, and the parents of interpolated rows.

    ``first`` is `identical_rows` of ``columns``. The parents are two rows for each row: the ends of
    the segment on which it lies, or twice the row itself. Either result is None if there are none.
    """
    classes = target if classification else np.zeros(len(target), dtype=int)
    rows = np.flatnonzero(first == np.arange(len(first)))
    if len(rows) < _MIN_SETS:  # This includes a table without any column that varies.
        return None, None
    repeated = np.bincount(first)[first] > 1
    exact = highest_share(repeated, classes) >= MIN_SHARE and not _are_expected(
        table, target, classification, columns, first
    )
    labels = first if exact else None
    places = np.searchsorted(rows, first)
    if classification and (continuous := _continuous(table, columns, rows)).shape[1] >= 3:
        parents = _parents(continuous, target[rows])
        if parents is not None:
            return labels, rows[parents][places]

    def near_in(some: np.ndarray) -> np.ndarray | None:
        return _near_copies(partial(_projection, table, some, rows), target[rows], classification)

    if (near := near_in(columns)) is not None:
        # A column of many labels sets each label's few rows apart, which makes no copies of them.
        labelled = columns[table.categorical[columns]]
        many = [c for c in labelled if table.label_codes(c, rows).max() >= _LABEL_DIMENSIONS]
        if many and (len(many) == len(columns) or near_in(np.setdiff1d(columns, many)) is None):
            near = None
    # Many independent rows have a common profile, such as zero in every count. If chance explains
    # that, the other columns alone must show the copies.
    shared = columns[:0] if near is None else _profile(table, columns, rows, near)
    if len(shared) and _are_expected(
        table, target, classification, shared, identical_rows(table, shared)
    ):
        near = near_in(np.setdiff1d(columns, shared)) if len(shared) < len(columns) else None
    return labels if near is None else rows[near][places], None


def _profile(table: Table, columns: np.ndarray, rows: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return the columns in which the rows of large sets mostly equal their set's first row."""
    members = np.flatnonzero(np.bincount(near)[near] > _SMALL_SET)
    if not len(members) or len(columns) > _MAX_COLUMNS:
        return columns[:0]
    members = members[:: 1 + len(members) // _CELL_ROWS]
    own, firsts = np.split(table.unit(columns, rows[np.r_[members, near[members]]]), 2, axis=1)
    return columns[(own == firsts).mean(axis=1) > 0.5]


def highest_share(flags: np.ndarray, classes: np.ndarray) -> float:
    """Return the highest share of flagged rows in a class. A small class counts as a fifth."""
    sizes = np.maximum(np.bincount(classes), min(len(classes) / 5, 200))
    return float((np.bincount(classes, flags) / sizes).max())


def agreement(target: np.ndarray, classification: bool, a: np.ndarray, b: np.ndarray) -> float:
    """Return 1 if rows ``a`` have the targets of rows ``b``, and about 0 if these are unrelated."""
    if classification:
        by_chance = 1 - (np.bincount(target) / len(target))[target[a]].mean()
        return 1 - np.mean(target[a] != target[b]) / by_chance if by_chance else 0.0
    ranks = np.searchsorted(np.sort(target), target).astype(float)
    return 1 - np.mean((ranks[a] - ranks[b]) ** 2) / (2 * ranks.var()) if ranks.any() else 0.0


def _are_expected(
    table: Table, target: np.ndarray, classification: bool, columns: np.ndarray, first: np.ndarray
) -> bool:
    """Say whether independent rows would repeat about as often as these do."""
    counts = np.bincount(first)
    distinct, later = np.flatnonzero(counts), np.flatnonzero(first != np.arange(len(first)))
    sample = np.random.default_rng(0).permutation(distinct)[:500]
    columns = _some(columns)
    values = table.unit(columns, sample).T
    for place in np.flatnonzero(table.categorical[columns]):
        values[:, place] = table.label_codes(columns[place], sample)
    if _is_continuous(values.T, 0.9).any():
        return False
    # Rows of one profile whose targets differ as any two rows' do are different cases.
    if agreement(target, classification, later, first[later]) < 0.5:
        return True
    classes = target if classification else np.zeros(len(target), dtype=int)
    scale = len(distinct) / len(sample)
    repeats = np.unique(first * (classes.max() + 1) + classes, return_counts=True)[1]
    expected = 0.0
    for label in np.unique(classes[sample]):
        own = classes[sample] == label
        weights = counts[sample[own]].astype(float)
        pairs = np.outer(weights, weights)
        codes = rankdata(values[own], method="dense", axis=0).T.astype(np.intp)
        # The chance that two rows of the class agree, in each column.
        agree = np.array([(np.bincount(c, weights) ** 2).sum() for c in codes]) / pairs.sum()
        # Dependent columns repeat more than their shares suggest, but then rows also just miss
        # more often: they differ in one column, or in two if the columns are one-hot.
        differences = squareform(pdist(values[own], "hamming") * values.shape[1]).round()
        near_misses = pairs[differences == 1].sum() or pairs[differences == 2].sum()
        odds = max((1 / agree - 1).sum(), 1.0)
        expected += scale**2 * max(agree.prod() * pairs.sum(), near_misses / odds)
    return bool((repeats * (repeats - 1)).sum() <= _EXCESS * (expected + 1))


def _some(columns: np.ndarray) -> np.ndarray:
    if len(columns) <= _MAX_COLUMNS:
        return columns
    return np.sort(np.random.default_rng(0).choice(columns, _MAX_COLUMNS, replace=False))


def _is_continuous(values: np.ndarray, share: float) -> np.ndarray:
    """Return which columns have at least this share of distinct values."""
    return (np.diff(np.sort(values, axis=1), axis=1) > 0).mean(axis=1) >= share


def standardised(
    table: Table, columns: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the centred values of a few columns at a time, and the factors that scale them."""
    width = max(1, 100_000 // len(rows))  # Such a block stays in the processor's cache.
    is_plain = len(rows) == table.n_rows and not (table.missing | table.extreme)[columns].any()
    for part in np.split(columns, range(width, len(columns), width)):
        block = table.dense(part) if is_plain else table.unit(part, rows)
        low, high = (each[part] for each in table.ranges) if is_plain else (0.0, 1.0)
        means = block.mean(axis=1)
        block -= means[:, None]
        variances = np.vecdot(block, block) / len(rows)
        # A standardised rare 1 would outweigh all else, and the rows with it would look alike.
        # Only a column of two values has the highest variance that its mean and range allow.
        is_binary = variances >= (1 - 1e-6) * (means - low) * (high - means)
        yield block, 1 / np.where(is_binary, (high - low) / 2, np.sqrt(variances))


def _continuous(table: Table, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the standardised rows in a few of the continuous columns."""
    found = np.empty((0, len(rows)))
    if not table.is_sparse or len(columns) <= _MAX_COLUMNS:
        columns = _some(columns)
        columns = columns[~(table.text | table.categorical | table.missing)[columns]]
        for block, factors in standardised(table, columns, rows) if len(columns) else ():
            kept = np.flatnonzero(_is_continuous(block[:64, :: max(1, len(rows) // 200)], 0.3))
            found = np.vstack([found, block[kept] * factors[kept, None]])[:16]
            if len(found) == 16:
                break
    return np.ascontiguousarray(found.T)


def _projection(
    table: Table, columns: np.ndarray, rows: np.ndarray, dtype: type = float, shuffle: bool = False
) -> np.ndarray:
    """Return the standardised rows in few dimensions, by adding each column to one of them.

    ``shuffle`` permutes each column by itself, which shows how near rows come by chance.
    """
    rng = np.random.default_rng(0)
    if table.is_sparse and len(columns) > _MAX_COLUMNS:
        # A sample of sparse columns would miss most of a row, so all are projected.
        values = table.values[columns][:, rows]
        values.data = np.nan_to_num(values.data)
        if shuffle:
            values.indices[:] = rng.integers(len(rows), size=values.nnz)
            values = values.tocoo().tocsr()
        scales = np.maximum(abs(values).max(axis=1).toarray().ravel(), 1e-300)
        places, signs = _sketch(len(columns), rng)
        sketch = sparse.coo_array((signs / scales, (places, np.arange(len(columns)))))
        return (sketch @ values).toarray().T
    columns = _some(columns)
    labelled, numeric = columns[table.categorical[columns]], columns[~table.categorical[columns]]
    n_terms = len(numeric) + _LABEL_DIMENSIONS * len(labelled)
    points: np.ndarray = np.zeros((min(n_terms, _DIMENSIONS), len(rows)), dtype)
    sketch = zip(*_sketch(n_terms, rng))
    for block, factors in standardised(table, numeric, rows) if len(numeric) else ():
        block *= factors[:, None]
        block = rng.permuted(block, axis=1) if shuffle else block
        for values, (place, sign) in zip(block.astype(dtype, copy=False), sketch):
            (np.add if sign > 0 else np.subtract)(points[place], values, out=points[place])
    for column in labelled:
        codes = table.label_codes(column, rows)
        codes = rng.permutation(codes) if shuffle else codes
        for values, (place, sign) in zip(_label_points(codes.max() + 1), sketch):
            points[place] += (sign * values)[codes]
    return points.T


def _label_points(n_labels: int) -> np.ndarray:
    """Return a point for each label, as a column, all about as far apart as a standardised 0 and 1.

    A few labels are one-hot. More of them get random directions, which are nearly orthogonal.
    """
    if n_labels <= _LABEL_DIMENSIONS:
        return np.sqrt(2) * np.eye(_LABEL_DIMENSIONS, n_labels)
    points = np.random.default_rng(0).normal(size=(_LABEL_DIMENSIONS, n_labels))
    return np.sqrt(2) * points / np.linalg.norm(points, axis=0)


def _sketch(n_columns: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return for each column the dimension to which it is added, and a random sign."""
    return rng.permutation(n_columns) % _DIMENSIONS, rng.choice([-1.0, 1.0], n_columns)


def _squares(points: np.ndarray, queries: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the squared distances to all other points, for a few queries at a time."""
    # With two more coordinates, one product gives |a|² - 2ab + |b|².
    norms, ones = np.einsum("ij,ij->i", points, points), np.ones(len(points), points.dtype)
    others = np.vstack([points.T, norms, ones])
    step = max(32, 50_000 // len(points))
    for part in np.split(queries, range(step, len(queries), step)):
        squares = np.column_stack([-2 * points[part], ones[part], norms[part]]) @ others
        squares[np.arange(len(part)), part] = np.inf
        yield squares


def _roots(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(squares.clip(1e-12))  # The floor is above the rounding error of the squares.


def _distances(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """Return the distances of `_nearest`, which are much quicker to find than the points."""
    smallest = []
    for squares in _squares(points, queries):
        squares.partition(count - 1)
        smallest.append(squares[:, :count].copy())
    return _roots(np.sort(np.vstack(smallest)))


def _nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest other points of each query, nearest first, and their distances."""
    found, distances = [], []
    for squares in _squares(points, queries):
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        squares = np.take_along_axis(squares, near, axis=1)
        order = np.argsort(squares, axis=1)
        found.append(np.take_along_axis(near, order, axis=1))
        distances.append(_roots(np.take_along_axis(squares, order, axis=1)))
    return np.vstack(found), np.vstack(distances)


def _are_apart(points: np.ndarray, queries: np.ndarray, classes: np.ndarray) -> bool:
    """Say whether bounds on the distances already rule out the gaps that near-copies make.

    A neighbour's distance in a sample of the points bounds that of the same neighbour among all of
    them, so a near-copy lies within a known radius. A distance in some of the dimensions is at most
    the whole, so those dimensions find every point that could lie within it.
    """
    sample = np.union1d(queries, np.arange(0, len(points), len(points) // _BOUND_ROWS))
    bounds = _distances(points[sample], sample.searchsorted(queries), _SCREENED_NEIGHBOURS)
    # The weaker ratio needs half of a class, so a few rows of each class are enough to show it.
    few = representative_rows(classes[queries], True, _BOUND_QUERIES * (classes.max() + 1))
    radii = bounds[few, _SMALL_SET] / _WEAK_RATIO
    if _have_neighbours(points, queries[few], radii, points.shape[1], 1):
        return False
    return not _have_neighbours(points, queries, bounds[:, -1] / _RATIO, _BOUND_DIMENSIONS, 4)


def _have_neighbours(
    points: np.ndarray, queries: np.ndarray, radii: np.ndarray, dimensions: int, least: int
) -> bool:
    """Say whether at least ``least`` of the queries may have another point within their radius."""
    own, first = points[queries], points[:, :dimensions]
    # The margin is far above the rounding error of single precision.
    reach = 1.01 * radii**2 + 1e-4 * np.vecdot(own, own)
    limits = (reach - np.vecdot(own[:, :dimensions], own[:, :dimensions]))[:, None]
    factors, has_one = -2 * own[:, :dimensions], np.zeros(len(queries), dtype=bool)
    for start in range(0, len(points), _BLOCK_ROWS):
        block = first[start : start + _BLOCK_ROWS]
        squares = factors @ block.T
        squares += np.einsum("ij,ij->i", block, block)
        query, other = np.divmod(np.flatnonzero(squares <= limits), len(block))
        if len(query) > len(block):  # so many that checking them would cost more than it saves
            return True
        steps = points[start + other] - own[query]
        is_near = (np.vecdot(steps, steps) <= reach[query]) & (start + other != queries[query])
        has_one[query[is_near]] = True
    return bool(np.count_nonzero(has_one) >= least)


def _gaps(distances: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how many neighbours come before each row's widest gap, and the ratio across it."""
    ratios = distances[:, 1:] / distances[:, :-1]
    ratios[np.arange(1, distances.shape[1]) > most[:, None]] = 1.0
    # Two of several copies can be very near by chance, so the last wide gap is the one to take.
    wide = ratios >= np.minimum(ratios.max(axis=1, keepdims=True), _RATIO)
    counts = ratios.shape[1] - wide[:, ::-1].argmax(axis=1)
    return counts, ratios[np.arange(len(counts)), counts - 1]


def _near_copies(
    project: Callable[..., np.ndarray], target: np.ndarray, classification: bool
) -> np.ndarray | None:
    """Return for each point the first of its near-copies, or None if too few points have any.

    Among independent points in d dimensions, the ratio r of the distances to neighbours m + 1 and m
    has P(ratio > r) = r ** (-d * m). Near-copies are neighbours before a gap that is both wide and
    improbable. The dimension is estimated from further neighbours (Levina and Bickel, 2004).
    """
    n = len(target)
    classes = target if classification else np.zeros(n, dtype=int)
    count = min(_NEIGHBOURS, n - 1)
    # A cluster that holds much of its class is that class, and not one row repeated.
    most = np.minimum(np.bincount(classes)[classes] / 4, n / 8) - 1
    queries = representative_rows(classes, True, _SCREENED_ROWS // (1 + (n > _TALL_ROWS)))
    if n > _TALL_ROWS and _are_apart(project(np.float32), queries, classes):
        return None
    points = project()
    distances = _distances(points, queries, min(_SCREENED_NEIGHBOURS, max(count, n // 8)))
    counts, ratios = _gaps(distances, most[queries])
    growth = np.median(np.log(distances[:, count // 2] / distances[:, count // 8]))
    dimension = np.log((count // 2 + 1) / (count // 8 + 1)) / max(growth, 1e-3)
    dimension = min(dimension, points.shape[1])
    improbable = dimension * counts * np.log(ratios) >= _SURPRISE
    tight = improbable & (ratios >= _RATIO)
    loose = tight | (improbable & (ratios >= _WEAK_RATIO) & (counts < _SMALL_SET))
    if highest_share(loose, classes[queries]) >= 0.5:
        tight, least_ratio = loose, _WEAK_RATIO
    elif np.count_nonzero(tight) >= 4 and highest_share(tight, classes[queries]) >= 2 * MIN_SHARE:
        least_ratio = _RATIO
    else:
        return None
    nearest = _nearest(points, queries[tight], 1)[0][:, 0]
    if agreement(target, classification, queries[tight], nearest) < 0.5:
        return None

    # A few discrete columns, or columns that are mostly zero, make tight sets by themselves.
    reach = np.median(distances[tight, 0])
    by_chance = _distances(project(shuffle=True), queries, 1) <= reach
    if _EXCESS * np.count_nonzero(by_chance) > np.count_nonzero(distances[:, 0] <= reach):
        return None

    # Copies that lie near other rows show no gap, but are as close together as those that do.
    inner, outer = (np.median(distances[tight, counts[tight] - side]) for side in (1, 0))
    radius = min(3 * inner, np.sqrt(inner * outer))
    links = []
    for cell in _cells(points):
        found, distances = _nearest(points[cell], np.arange(len(cell)), min(count, len(cell) - 1))
        counts, ratios = _gaps(distances, most[cell])
        before_gap = np.arange(found.shape[1]) < (counts * (ratios >= least_ratio))[:, None]
        a, place = np.nonzero((distances <= radius) | (before_gap & (distances <= outer)))
        links.append([cell[a], cell[found[a, place]], before_gap[a, place]])
    a, b, before_gap = np.hstack(links)
    for kept in classes[a] == classes[b], (classes[a] == classes[b]) & (before_gap > 0):
        labels = components(n, a[kept], b[kept])
        if np.bincount(labels).max() <= max(n / 6, 2):  # or else a dense region has been chained
            return labels if len(np.unique(labels)) >= _MIN_SETS else None
    return None


def _cells(points: np.ndarray) -> list[np.ndarray]:
    """Return overlapping sets of points, such that near-copies almost surely share one of them."""
    if len(points) <= _CELL_ROWS:
        return [np.arange(len(points))]
    rng, cells = np.random.default_rng(0), []
    pending = [np.arange(len(points))] * 4  # four trees of random cuts
    while pending:
        cell = pending.pop()
        if len(cell) <= _CELL_ROWS / 4:
            cells.append(cell)
        else:
            heights = points[cell] @ rng.normal(size=points.shape[1])
            pending += np.array_split(cell[np.argsort(heights)], 2)
    return cells


def components(n: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return for each of ``n`` rows the first row that links between ``a`` and ``b`` lead to."""
    graph = sparse.coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(n, n))
    labels = connected_components(graph, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


def _parents(points: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
    """Return the two ends of the segment on which each point lies, as SMOTE's points do."""
    parents = np.repeat(np.arange(len(points))[:, None], 2, axis=1)
    sizes = np.bincount(classes)
    for label in np.flatnonzero(sizes >= _MIN_SETS):
        rows = np.flatnonzero(classes == label)
        own = points[rows]
        sample = representative_rows(rows, False, max(8, 48 // len(sizes)))
        if np.count_nonzero(_ends(own, sample)[:, 0] != sample) < max(2, len(sample) / 16):
            continue
        every = np.arange(len(rows))
        ends = _ends(own, every)
        # The ends found may be other points of the same segment: look again without those.
        for _ in range(3):
            inner = ends[:, 0] != every
            outer = np.flatnonzero(~inner)
            again = _ends(own, every, outer)
            ends = np.where((again[:, 0] != every)[:, None], again, ends)
        if len(outer) >= 3:  # with two, the class lies on a line
            parents[rows] = rows[ends]
    return parents if (parents[:, 0] != parents[:, 1]).any() else None


def _ends(points: np.ndarray, queries: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """Return two points between which each query lies, or the query twice if there are none."""
    among = np.arange(len(points)) if among is None else among
    ends = np.repeat(queries[:, None], 2, axis=1)
    count = min(_NEIGHBOURS, len(among))
    others = points[among]
    norms = np.einsum("ij,ij->i", others, others)
    for start in range(0, len(queries), 64):
        part = points[queries[start : start + 64]]
        squares = norms - 2 * part @ others.T
        near = among[np.argpartition(squares, count - 1, axis=1)[:, :count]]
        rays = points[near] - part[:, None]
        # Rows that differ in one column lie on a line, as do those that differ in it and its total.
        is_oblique = (rays != 0) @ np.ones(rays.shape[2]) > 2
        rays *= (is_oblique / np.sqrt(np.vecdot(rays, rays)).clip(1e-12))[:, :, None]
        # The copy makes this a general product, which is quicker at this size than a symmetric one.
        cosines = (rays @ rays.transpose(0, 2, 1).copy()).reshape(len(part), -1)
        # Opposite directions, to within the rounding of single precision.
        hits = np.flatnonzero(cosines.min(axis=1) < -1 + 1e-9)
        pairs = np.column_stack(np.divmod(cosines[hits].argmin(axis=1), count))
        ends[start + hits] = np.take_along_axis(near[hits], pairs, axis=1)
    return ends
