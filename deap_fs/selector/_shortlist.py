"""Which columns are worth trying in the place of a picked one, judged by correlations alone."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from deap_fs.data import Dataset, representative_rows
from deap_fs.ranking import proxies

# Correlations over more rows would hardly change the ranking.
_MAX_ROWS = 3000
# The chance that some column of noise passes one of the tests. A higher one finds weaker
# replacements, and lists more that fit the folds by luck.
_FALSE_ALARM = 0.01
# A column with less of its variance left is a linear function of those that were taken out.
_NOTHING_LEFT = 1e-10


class Shortlist:
    """Ranks all columns as replacements for some of the picked ones.

    A column is a candidate if it correlates with the columns that it would replace or, given the
    rest of the pick, with them or with the target. The correlation must be beyond chance: among
    thousands of columns, some would otherwise make up for a weak feature by luck.

    Parameters
    ----------
    data : Dataset
    picked : sequence of int
    """

    def __init__(self, data: Dataset, picked: Sequence[int]) -> None:
        rows = representative_rows(data.target, data.classification, _MAX_ROWS)
        weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight[rows]
        self._weights = weights / weights.sum() if weights.any() else weights + 1 / len(rows)
        self._picked, self._n_rows = np.array(picked), 1 / (self._weights**2).sum()
        own = self._standardised(proxies(data, self._picked, rows))
        known = np.vstack([own, self._standardised(data.target_matrix(rows).T)])
        # These are correlations with the picked columns, followed by those with the target.
        self._of_known = known @ known.T
        self._of_all = np.vstack(
            [
                self._standardised(proxies(data, columns, rows)) @ known.T
                for columns in data.table.column_blocks(len(rows))
            ]
        )

    def for_columns(self, replaced: Sequence[int], available: np.ndarray) -> list[int]:
        """Return the candidates among the available columns, the most promising first."""
        is_replaced = np.isin(self._picked, replaced)
        own, rest = np.flatnonzero(is_replaced), np.flatnonzero(~is_replaced)
        plain = self._of_all[available]
        partial = self._partial(plain, rest)
        tests = [
            (partial[:, own], len(rest)),
            (partial[:, len(self._picked) :], len(rest)),
            (plain[:, own], 0),
        ]
        ranks = np.full(len(available), np.inf)
        for correlations, n_given in tests if len(available) else ():
            # By chance alone, a squared correlation follows this beta distribution.
            chance = stats.beta(0.5, max(self._n_rows - 2 - n_given, 1) / 2)
            squares = (correlations**2).max(axis=1)
            passes = squares >= min(chance.isf(_FALSE_ALARM / correlations.size), 1 - _NOTHING_LEFT)
            ranks[passes] = np.minimum(ranks, stats.rankdata(-squares, "ordinal"))[passes]
        return available[ranks.argsort(kind="stable")[: np.isfinite(ranks).sum()]].tolist()

    def _partial(self, plain: np.ndarray, given: np.ndarray) -> np.ndarray:
        """Return the correlations that are left once some picked columns are regressed out."""
        known = self._of_known
        inverse = np.linalg.pinv(known[np.ix_(given, given)], _NOTHING_LEFT, hermitian=True)

        def deviation_left(correlations: np.ndarray) -> np.ndarray:
            left = 1 - np.vecdot(correlations[:, given] @ inverse, correlations[:, given])
            return np.sqrt(np.where(left > _NOTHING_LEFT, left, np.inf))

        covariances = plain - plain[:, given] @ (inverse @ known[given])
        return covariances / deviation_left(plain)[:, None] / deviation_left(known)

    def _standardised(self, block: np.ndarray) -> np.ndarray:
        """Scale rows so that the product of two is their weighted correlation."""
        block = (block - (block @ self._weights)[:, None]) * np.sqrt(self._weights)
        lengths = np.linalg.norm(block, axis=1, keepdims=True)
        return block / np.where(lengths > _NOTHING_LEFT, lengths, np.inf)
