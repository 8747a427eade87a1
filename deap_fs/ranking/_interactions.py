"""Pairs of columns that matter only jointly, which no step of one column can see."""

import numpy as np
from scipy import stats

from deap_fs.ranking._lookahead import sample_rows
from deap_fs.ranking._raw_columns import proxies, standardised
from deap_fs.ranking._sample import Sample, Subsets

# With fewer rows, not even a pure interaction stands out among many pairs.
_MIN_ROWS, _MAX_ROWS = 100, 2000
# All pairs cost rows times columns squared. This many multiplications take about a tenth of a
# second, and cover 1,000 columns of 2,000 rows, or 2,200 of 400.
_MAX_PRODUCTS = 2e9
# The chance that a table without any interaction gives a pair.
_FALSE_ALARM = 0.01
_N_TESTED, _MOST_PAIRS = 20, 3


def interaction_order(sample: Sample) -> Subsets:
    """Take the pairs that stand out, and then the pool. Without such a pair, propose nothing."""
    pairs = _interacting_pairs(sample)
    return sample.prefixes([*np.ravel(pairs), *sample.pool]) if pairs else []


def _interacting_pairs(sample: Sample) -> list[tuple[int, int]]:
    """Return the few pairs of columns whose product clearly follows the target, the best first.

    All products are screened by one matrix product. The best get a robust z test, with
    Bonferroni's correction for all.
    """
    rows = sample_rows(sample.data, sample.rows, _MAX_ROWS)
    pool = sample.pool[: int((_MAX_PRODUCTS / len(rows)) ** 0.5)]
    if len(rows) < _MIN_ROWS or len(pool) < 2:
        return []
    values = proxies(sample.data, pool, rows)
    # Clipping at the deciles tames outliers as ranks would, and is quicker.
    low, high = np.percentile(values[:, :: 1 + len(rows) // 200], [10, 90], axis=1, keepdims=True)
    values = standardised(np.where(low < high, values.clip(low, high), values)).astype(np.float32)
    # A fixed mixture of the directions lets one product serve all classes.
    target = sample.target(rows)
    target = target @ np.sqrt(np.arange(1.0, target.shape[1] + 1))
    target = (target * sample.weights(rows)).astype(np.float32)
    screen = np.abs(np.triu((values * target) @ values.T, 1))
    best = np.argpartition(screen, -min(_N_TESTED, screen.size), axis=None)[-_N_TESTED:]
    first, second = np.unravel_index(best, screen.shape)
    products = values[first] * values[second]
    terms = (products - products.mean(axis=1, keepdims=True)) * target
    z = np.abs(terms.sum(axis=1)) / (np.linalg.norm(terms, axis=1) + 1e-30) * (first < second)
    bar = stats.norm.isf(_FALSE_ALARM / (len(pool) * (len(pool) - 1)))
    found = [place for place in np.argsort(-z, kind="stable")[:_MOST_PAIRS] if z[place] > bar]
    return [(int(pool[first[place]]), int(pool[second[place]])) for place in found]
