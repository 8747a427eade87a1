"""One number for each value of a raw column, for feature scores and orders of columns.

The codes of categories mean nothing, and a mean in place of a missing value hides what its absence
tells. So each such column gets a proxy, which is fitted to the target on the given rows alone.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, special

from deap_fs._arrays import safe_range
from deap_fs.data import MAX_DUMMIES, Dataset, cross_fitted_effects, target_matrix
from deap_fs.preparation import with_blocks

# The means of up to this many categories overfit little, and keep the categories apart, so that
# interactions show. With more, each row gets a mean of other rows.
_FEW_CATEGORIES = 8
# The distance between two categories, which is the usual one between two rows of a bell-shaped
# column from 0 to 1. At 1, categories would decide the neighbours and noise would score well.
_APART = 0.25
# A rarer category gets no term, as it would seem to explain any outlier among its rows.
_ROWS_PER_DUMMY = 5
# The chance that values which are missing at random are taken to say something of the target.
_FALSE_ALARM = 0.002
# A column from 0 to 1 with a smaller standard deviation differs only by rounding.
_FLAT = 1e-6


def standardised(values: np.ndarray) -> np.ndarray:
    """Give each row a mean of 0 and a variance of 1, in place. A constant row becomes 0."""
    values -= values.mean(axis=1, keepdims=True)
    deviations = np.sqrt(np.vecdot(values, values) / values.shape[1])
    values /= np.where(deviations > _FLAT, deviations, np.inf)[:, None]
    return values


def proxies(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return some columns as numbers from 0 to 1, one to a row of the result."""
    table = data.table
    block, is_category = table.unit(columns, rows), table.categorical[columns]
    is_incomplete = table.missing[columns] & ~is_category
    if not (is_raw := is_category | is_incomplete).any():
        return block
    basis = _target_basis(data, rows)
    for place in np.flatnonzero(is_category):
        block[place] = _category_proxy(table.label_codes(columns[place], rows), basis)
    parts = _numbers_and_flags(data, columns[is_incomplete], rows)
    block[is_incomplete] = _missing_proxies(*parts, basis)
    low, high = (f(block[is_raw], axis=1, keepdims=True) for f in (np.min, np.max))
    block[is_raw] = (block[is_raw] - low) / safe_range(low, high)
    return block


def proxy_blocks(data: Dataset) -> Iterator[np.ndarray]:
    """Yield the `proxies` of all columns, a few at a time."""
    rows = np.arange(data.n_rows)
    return (proxies(data, columns, rows) for columns in data.table.column_blocks(len(rows)))


def distance_blocks(data: Dataset, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield `proxies` for Manhattan distances, and the column that each of their rows stands for.

    A few categories become dummies that put any two equally far apart. An order by their means
    would put rows of one class nearer each other, even in a column of noise.
    """
    for columns in data.table.column_blocks(len(rows)):
        block = proxies(data, columns, rows)
        # A jump to the missing values must not be so wide that no neighbour ever crosses it.
        incomplete = data.table.missing[columns]
        deviations = block[incomplete].std(axis=1, keepdims=True)
        block[incomplete] /= np.maximum(1, 2 * deviations / _APART)
        dummies = _dummies(data, columns, rows, _FEW_CATEGORIES)
        block, widths = with_blocks(block, {at: each * _APART / 2 for at, each in dummies})
        yield block, columns.repeat(widths)


def design_matrix(
    data: Dataset, columns: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms of some columns in a linear model, and how many each has.

    They are the standardised `proxies`, or dummies where `tabular` would make them.
    """
    common = {}
    for place, dummies in _dummies(data, columns, rows, MAX_DUMMIES):
        counts = dummies.sum(axis=1)
        common[place] = dummies[counts >= min(_ROWS_PER_DUMMY, counts.max())]
    return with_blocks(standardised(proxies(data, columns, rows)), common)


def raw_f_scores(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return F statistics for categories, and for numbers jointly with where they are missing.

    Each is that of a plain column with the same p-value, so having more categories is no advantage.
    """
    basis, is_category = _target_basis(data, rows), data.table.categorical[columns]
    explained, n_terms = np.zeros((2, len(columns)))
    for place in np.flatnonzero(is_category):
        codes = data.table.label_codes(columns[place], rows)
        # A category of one row explains that row exactly, and says nothing of any other.
        codes = np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)
        counts = np.bincount(codes)
        sums = np.array([np.bincount(codes, direction) for direction in basis.T])
        explained[place] = (sums**2 / np.maximum(counts, 1)).sum()
        n_terms[place] = np.count_nonzero(counts) - 1
    for part in _numbers_and_flags(data, columns[~is_category], rows):
        explained[~is_category] += ((part @ basis) ** 2).sum(axis=1)
        n_terms[~is_category] += part.any(axis=1)
    return _equivalent_f(explained, n_terms, *basis.shape)


def _dummies(
    data: Dataset, columns: np.ndarray, rows: np.ndarray, most: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the place and the dummies of each column with from three to ``most`` categories."""
    for place in np.flatnonzero(data.table.categorical[columns]).tolist():
        codes = data.table.label_codes(columns[place], rows)
        if 2 < codes.max() + 1 <= most:
            yield place, codes == np.arange(codes.max() + 1)[:, None]


def _category_proxy(codes: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the mean target of each row's category, along the direction in which they differ."""
    counts = np.bincount(codes)
    sums = np.column_stack([np.bincount(codes, direction) for direction in basis.T])
    target = basis @ np.linalg.eigh(sums.T @ (sums / counts[:, None]))[1][:, -1]
    if len(counts) > _FEW_CATEGORIES:
        return cross_fitted_effects(codes, len(counts), target[:, None])[:, 0]
    # The tiny offsets keep categories apart whose means are equal, as in a pure interaction.
    return (np.bincount(codes, target) / counts + 1e-12 * np.arange(len(counts)))[codes]


def _missing_proxies(numbers: np.ndarray, flags: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Give missing values the number that predicts their rows' target, if it is significant."""
    of_numbers, of_flags = numbers @ basis, flags @ basis
    slopes, steps = (np.linalg.norm(each, axis=1, keepdims=True) for each in (of_numbers, of_flags))
    steps = np.copysign(steps, np.vecdot(of_numbers, of_flags)[:, None])
    is_telling = len(basis) * steps**2 > special.chdtri(basis.shape[1], _FALSE_ALARM)
    plain = np.where(numbers.any(axis=1, keepdims=True), numbers, flags)
    return np.where(is_telling, slopes * numbers + steps * flags, plain)


def _numbers_and_flags(
    data: Dataset, columns: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return mean-filled columns and their missing flags, centred and of length 1 or 0.

    The two are orthogonal, as a centred column is 0 wherever it was filled.
    """
    flags = np.isnan(data.table.dense(columns)[:, rows]).astype(np.float64)
    length = len(rows) ** 0.5
    return standardised(data.table.unit(columns, rows)) / length, standardised(flags) / length


def _target_basis(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span the centred target or classes, or zeros if none vary."""
    target = data.target[rows]
    if not data.classification or len(np.unique(target)) <= 2:
        return target_matrix(target, False) / len(rows) ** 0.5
    _, codes, counts = np.unique(target, return_inverse=True, return_counts=True)
    return (linalg.null_space([counts**0.5]) / counts[:, None] ** 0.5)[codes]


def _equivalent_f(explained: np.ndarray, n_terms: np.ndarray, n_rows: int, rank: int) -> np.ndarray:
    """Turn Pillai's trace of several terms into the F statistic of one that is as significant.

    By chance alone, a trace's share of its maximum is about Beta(df / 2, residual df / 2), and
    -log(1 - share) is a multiple of a chi-square. The root of any chi-square has the same variance,
    so shifting the root changes the degrees of freedom. Unlike a p-value, this never underflows.
    """

    def null(n_terms: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of the root, and the factor that gives the chi-square."""
        df = n_terms * rank
        residual = np.maximum(np.minimum(n_terms, rank) * (n_rows - 1) - df, 1)
        mean_log = special.digamma((df + residual) / 2) - special.digamma(residual / 2)
        return np.sqrt(df - 0.5), df / mean_log

    terms = np.maximum(n_terms, 1)
    share = (explained / np.minimum(terms, rank)).clip(0, 1 - 1e-15)
    (centre, factor), (plain_centre, plain_factor) = null(terms), null(1)
    root = (np.sqrt(-factor * np.log1p(-share)) - centre + plain_centre).clip(min=0)
    return (n_terms > 0) * np.expm1(root**2 / plain_factor) * max(0, n_rows - 1 - rank) / rank
