"""Score tests of whether terms are correlated, given other terms, on weighted and grouped rows."""

import numpy as np
from scipy import sparse, special

# A standardised term with a smaller mean square left is explained by the others, up to rounding.
_EXPLAINED = 1e-9
# The least skew to divide by. It changes no p-value that matters.
_NEGLIGIBLE = 1e-5


class Rows:
    """The rows of a test.

    Parameters
    ----------
    units : ndarray
        A label for each row. Rows with different labels are independent.
    weights : ndarray
        Positive. They say how much a row matters, and not how often it was seen.
    """

    def __init__(self, units: np.ndarray, weights: np.ndarray) -> None:
        _, codes, self.sizes = np.unique(units, return_inverse=True, return_counts=True)
        self.weights, self.n_units = weights / weights.mean(), len(self.sizes)
        self.are_independent = self.n_units == len(units)
        self.members = sparse.csr_array((np.ones(len(units)), (codes, np.arange(len(units)))))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Add up each row of ``values`` within the units."""
        return values if self.are_independent else (self.members @ values.T).T

    def squared_sums(self, terms: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Sum the products of each pair within the units, and add up the squares of those sums."""
        if self.are_independent or not len(others):
            return terms**2 @ others.T**2
        by_row = np.ascontiguousarray(terms.T)
        return np.array([(((self.members * v) @ by_row) ** 2).sum(axis=0) for v in others]).T


class Adjustment:
    """A weighted regression on some terms and a constant, and tests of what it leaves."""

    def __init__(self, rows: Rows, terms: np.ndarray) -> None:
        self.rows, roots = rows, np.sqrt(rows.weights)
        self._terms = np.vstack([np.ones(len(roots)), terms])
        scaled = self._terms * roots
        sizes, directions = np.linalg.eigh(scaled @ scaled.T)
        kept = sizes > _EXPLAINED * len(roots)
        self._whitening = directions[:, kept] / np.sqrt(sizes[kept])
        # The regression uses up degrees of freedom between the units, and the rest within them.
        used = between = kept.sum()
        if not rows.are_independent:
            between = ((self._whitening.T @ rows.sums(scaled)) ** 2 / rows.sizes).sum()
        self._df_between = rows.n_units - between
        self._df_within = len(roots) - rows.n_units - (used - between)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return what the regression leaves of each row of ``values``."""
        slopes = (values * self.rows.weights) @ self._terms.T @ self._whitening @ self._whitening.T
        left = values - slopes @ self._terms
        left[np.vecdot(left, left) < _EXPLAINED * left.shape[1]] = 0
        return left

    def p_values(self, terms: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Test each of some residuals against each of some others, on both sides.

        The variance of a score is the larger of two estimates. That of shuffled rows is too low if
        the spread varies. The sandwich estimate is too low if a rare value has by chance never met
        a rare class. Either alone gives far too many tiny p-values.
        """
        rows, others = self.rows, others * self.rows.weights
        (between, within), (other_between, other_within) = map(self._spread, (terms, others))
        inflation = rows.n_units / max(self._df_between, _EXPLAINED)
        shuffled = np.outer(between, other_between) * inflation / (rows.sizes**2).sum()
        shuffled += np.outer(within, other_within) / max(self._df_within, 1)
        variance = np.maximum(shuffled, rows.squared_sums(terms, others) * inflation)
        z = np.abs(terms @ others.T) / np.sqrt(np.where(variance > 0, variance, np.inf))
        return _two_sided(z)

    def independence_p_values(self, terms: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Like `p_values`, but a spread that varies may count as a relation, which gains power.

        Rows that are independent and weigh the same could be shuffled. The tail of the shuffled
        correlations is approximated from their first four moments.
        """
        if not self.rows.are_independent or np.ptp(self.rows.weights):
            return self.p_values(terms, others)
        n, df = terms.shape[1], max(self._df_between, 1)
        (length, skew, kurtosis), of_others = _moments(terms), _moments(others)
        z = terms @ others.T / np.outer(length, of_others[0]) * df**0.5
        skew = np.outer(skew, of_others[1]) / n**0.5
        kurtosis = np.outer(kurtosis, of_others[2]) / n - 1.5 * skew**2
        # The root of a gamma distribution's deviance undoes the skew on its long side.
        half = np.maximum(skew * np.sign(z) / 2, _NEGLIGIBLE)
        z = np.sqrt(2 * (half * np.abs(z) - np.log1p(half * np.abs(z)))) / half
        # This undoes any kurtosis beyond the gamma's, as in the expansion of Cornish and Fisher.
        bend = np.sqrt(np.maximum(kurtosis / 4, _NEGLIGIBLE**2))
        z = np.arcsinh(bend * z) / bend
        # A correlation is bounded, so that its tail is that of Student's test.
        return _two_sided(np.sqrt(-max(df - 1.5, 0) * np.log1p(-np.minimum(z**2 / df, 1 - 1e-15))))

    def _spread(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the squares of the units' sums, and the sum of squares within the units."""
        squares = self.rows.sums(values) ** 2
        return squares.sum(axis=1), np.vecdot(values, values) - squares @ (1 / self.rows.sizes)


def _moments(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the length, the skewness and the excess kurtosis of each row."""
    n, squares = centred.shape[1], centred**2
    total = np.maximum(squares.sum(axis=1), _EXPLAINED)
    third, fourth = np.vecdot(squares, centred), np.vecdot(squares, squares)
    return total**0.5, n**0.5 * third / total**1.5, n * fourth / total**2 - 3


def _two_sided(z: np.ndarray) -> np.ndarray:
    return np.maximum(2 * special.ndtr(-z), 1e-250)  # Sums of their reciprocals must stay finite.
