"""Categories and missing values as numbers that feature scores and orders can read fairly.

The codes of categories mean nothing, and a mean in place of a missing value hides what its absence
tells. So each such column gets a proxy, which is fitted to the target on the given rows alone.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special, stats

from deap_fs._arrays import safe_range
from deap_fs.data import MAX_DUMMIES, Dataset, cross_fitted_effects

# The means of up to this many categories overfit little, and keep the categories apart, so that
# interactions show. With more, each row gets a mean of other rows.
_FEW_CATEGORIES = 8
# Two categories are as far apart as two rows of a bell-shaped column from 0 to 1 usually are. At 1,
# the usual choice, they would decide the neighbours, and noise would outscore telling numbers.
_APART = 0.25
# A rarer category gets no term, as it would seem to explain any outlier among its rows.
_ROWS_PER_DUMMY = 5
# The chance that values which are missing at random are taken to say something of the target.
_FALSE_ALARM = 0.002


def proxies(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return some columns as numbers from 0 to 1, one to a row of the result."""
    return _with_proxies(data.table.unit(columns, rows), data, columns, rows)


def proxy_blocks(data: Dataset, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Yield the `proxies` of all columns, a few at a time."""
    rows = np.arange(data.n_rows) if rows is None else rows
    return (proxies(data, columns, rows) for columns in data.table.column_blocks(len(rows)))


def distance_blocks(data: Dataset, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield `proxies` for Manhattan distances, and the column that each of their rows stands for.

    A few categories become dummies that put any two equally far apart. An order by their means
    would put rows of one class nearer each other, even in a column of noise.
    """
    for columns in data.table.column_blocks(len(rows)):
        block, dummies = proxies(data, columns, rows), {}
        # A jump to the missing values must not be so wide that no neighbour ever crosses it.
        incomplete = data.table.missing[columns]
        deviations = block[incomplete].std(axis=1, keepdims=True)
        block[incomplete] /= np.maximum(1, 2 * deviations / _APART)
        for column in columns[data.table.categorical[columns]]:
            codes = _codes(data, column, rows)
            if 2 < codes.max() + 1 <= _FEW_CATEGORIES:
                dummies[column] = (codes == np.arange(codes.max() + 1)[:, None]) * _APART / 2
        if dummies:
            plain = ~np.isin(columns, list(dummies))
            block = np.vstack([block[plain], *dummies.values()])
            columns = np.r_[columns[plain], np.repeat([*dummies], [*map(len, dummies.values())])]
        yield block, columns


def design_matrix(
    data: Dataset, columns: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return columns as `tabular` gives them to a linear model, and how many terms each has."""
    terms = proxies(data, columns, rows)
    deviations = terms.std(axis=1, keepdims=True)
    terms /= np.where(deviations > 0, deviations, 1.0)
    blocks: list[np.ndarray] = list(terms[:, None])
    for place in np.flatnonzero(data.table.categorical[columns]):
        codes = _codes(data, columns[place], rows)
        if 2 < codes.max() + 1 <= MAX_DUMMIES:
            counts = np.bincount(codes)
            common = np.flatnonzero(counts >= min(_ROWS_PER_DUMMY, counts.max()))
            blocks[place] = (codes == common[:, None]).astype(np.float64)
    widths = np.array(list(map(len, blocks)))
    return terms if widths.max() == 1 else np.concatenate(blocks), widths


def raw_f_scores(data: Dataset, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return F statistics for categories, and for numbers jointly with where they are missing.

    Each is that of a plain column which is as significant, so more categories earn nothing.
    """
    basis, is_category = _target_basis(data, rows), data.table.categorical[columns]
    explained, n_terms = np.zeros((2, len(columns)))
    for place in np.flatnonzero(is_category):
        codes = _codes(data, columns[place], rows)
        # A category of one row explains that row exactly, and says nothing of any other.
        codes = np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)
        counts = np.bincount(codes)
        sums = np.array([np.bincount(codes, direction) for direction in basis.T])
        explained[place] = (sums**2 / np.maximum(counts, 1)).sum()
        n_terms[place] = np.count_nonzero(counts) - 1
    numbers = columns[~is_category]
    for part in _numbers_and_flags(data.table.unit(numbers, rows), data, numbers, rows):
        explained[~is_category] += ((part @ basis) ** 2).sum(axis=1)
        n_terms[~is_category] += part.any(axis=1)
    return _equivalent_f(explained, n_terms, len(rows), _rank(data, basis))


def _with_proxies(
    block: np.ndarray, data: Dataset, columns: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    table = data.table
    is_category = table.categorical[columns]
    is_incomplete = table.missing[columns] & ~is_category
    if not (is_raw := is_category | is_incomplete).any():
        return block
    basis = _target_basis(data, rows)
    for place in np.flatnonzero(is_category):
        block[place] = _category_proxy(_codes(data, columns[place], rows), basis)
    if is_incomplete.any():
        numbers, flags = _numbers_and_flags(
            block[is_incomplete], data, columns[is_incomplete], rows
        )
        block[is_incomplete] = _missing_proxies(numbers, flags, basis, _rank(data, basis))
    low, high = (f(block[is_raw], axis=1, keepdims=True) for f in (np.min, np.max))
    block[is_raw] = (block[is_raw] - low) / safe_range(low, high)
    return block


def _category_proxy(codes: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the mean target of each row's category, along the direction in which they differ."""
    counts = np.bincount(codes)
    sums = np.column_stack([np.bincount(codes, direction) for direction in basis.T])
    target = basis @ np.linalg.eigh(sums.T @ (sums / counts[:, None]))[1][:, -1]
    if len(counts) > _FEW_CATEGORIES:
        return cross_fitted_effects(codes, len(counts), target[:, None])[:, 0]
    # In a balanced design, the means of an interaction's factors are all equal.
    return (np.bincount(codes, target) / counts + 1e-12 * np.arange(len(counts)))[codes]


def _missing_proxies(
    numbers: np.ndarray, flags: np.ndarray, basis: np.ndarray, rank: int
) -> np.ndarray:
    """Put missing values where the column's trend predicts their target, if that stands out."""
    of_numbers, of_flags = numbers @ basis, flags @ basis
    slopes, steps = (np.linalg.norm(each, axis=1, keepdims=True) for each in (of_numbers, of_flags))
    steps = np.copysign(steps, np.vecdot(of_numbers, of_flags)[:, None])
    is_telling = len(basis) * steps**2 > stats.chi2.isf(_FALSE_ALARM, rank)
    plain = np.where(numbers.any(axis=1, keepdims=True), numbers, flags)
    return np.where(is_telling, slopes * numbers + steps * flags, plain)


def _numbers_and_flags(
    filled: np.ndarray, data: Dataset, columns: np.ndarray, rows: np.ndarray
) -> list[np.ndarray]:
    """Return mean-filled columns and their missing flags, centred and of length 1 or 0.

    The two are orthogonal, as a centred column is 0 wherever it was filled.
    """
    parts = []
    for part in filled, np.isnan(data.table.dense(columns)[:, rows]):
        centred = part - part.mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        parts.append(centred / np.where(lengths > 0, lengths, np.inf))
    return parts


def _codes(data: Dataset, column: int, rows: np.ndarray) -> np.ndarray:
    """Number the categories, missing values among them, in the order of their first rows."""
    _, firsts, codes = np.unique(data.table.values[column, rows], True, True)
    return firsts.argsort().argsort()[codes]


def _target_basis(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return columns B for which B Bᵀ projects onto the centred target, or onto its classes."""
    target = data.target[rows, None]
    if data.classification:
        dummies = target == np.unique(target)
        return (dummies - dummies.mean(axis=0)) / np.sqrt(dummies.sum(axis=0))
    target = target / (np.abs(target).max() or 1.0)
    return (target - target.mean()) / (target.std() * len(rows) ** 0.5 or 1.0)


def _rank(data: Dataset, basis: np.ndarray) -> int:
    return max(1, basis.shape[1] - data.classification)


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
