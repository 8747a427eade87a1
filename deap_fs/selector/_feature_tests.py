"""P-values for whether each feature is related to the target, and whether the pick needs it.

The pick was chosen on these rows. Its lucky features fit the noise, so that beside them any other
lucky feature looks real. A test may therefore lean freely only on *trusted* features: the required
ones, and picked ones that have themselves passed. A test that leans on another picked feature is
corrected for every feature that could have stood in its place.

The tests of a feature are joined by the weighted harmonic mean of their p-values, which allows for
their dependence. Its reciprocal, called *strength* here, is a plain weighted sum.
"""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from deap_fs.problem import Columns, FeatureSelectionProblem
from deap_fs.ranking import Adjustment, Rows, Terms, column_terms, sample_rows, target_terms

# The ways in which a feature is tested, and their shares of its chance of a false alarm.
WAYS = "alone", "given the pick", "in an interaction"
_SHARES = np.array([0.35, 0.5, 0.15])
# Most products of the target with picked terms. More would find more interactions, more slowly.
_MOST_PRODUCTS = 200


class FeatureTests:
    """The tests of the features that a search could pick.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    picked : tuple of int
        The columns of the pick.
    most_rows : int, optional
        With more rows, the tests use a sample.

    Attributes
    ----------
    features, picked, required : ndarray
        Positions in the problem's features.
    rows : Rows
    """

    def __init__(
        self, problem: FeatureSelectionProblem, picked: Columns, most_rows: int | None = None
    ) -> None:
        self._data = data = problem.data
        space, features = problem.space, problem.features
        weights = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        self._used = sample_rows(data, np.arange(data.n_rows), most_rows or data.n_rows)
        self.rows = Rows(data.units[self._used], weights[self._used])
        self._columns = np.union1d(space.columns(space.free_groups), picked).astype(np.intp)
        self._feature_of = features.of_column
        self._widths = np.bincount(self._feature_of)
        self.features, self.picked, self.required = (
            np.unique(self._feature_of[list(each)])
            for each in (self._columns, picked, space.columns([]))
        )
        self._target = target_terms(data, self._used)
        blocks = column_terms(data, np.array(picked), self._used)
        self._pick = Terms(*map(np.concatenate, zip(*blocks)))
        self._owners = self._feature_of[self._pick.columns]
        # The term with the largest share stands for its column in interactions.
        by_share = np.argsort(-self._pick.shares, kind="stable")
        self._leading = by_share[np.unique(self._pick.columns[by_share], return_index=True)[1]]
        self._plain = self._given(self.picked[:0])

    def run(self, fdr: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return for each of `features` its q-value, its best way, and its p-value as needed."""
        n = len(self.features)
        beside_rest = np.array([self.addition(each, self.picked) for each in self.picked])
        trusted, of_pick = self._trusted(beside_rest, fdr)
        strengths = np.zeros((len(self._widths), len(WAYS)))
        test = self._test(trusted, self.picked)
        others = np.setdiff1d(self._columns, self._pick.columns)
        for terms in column_terms(self._data, others, self._used):
            np.add.at(strengths, self._feature_of[terms.columns], test(terms))
        strengths[self.picked] = of_pick
        q_values = np.ones(len(strengths))
        q_values[self.features] = _q_values(strengths[self.features] @ _SHARES, n)
        # Passing beside the trusted features too shows that lucky ones did not make the result.
        beside_trusted = np.array([self.addition(each, trusted) for each in self.picked])
        p_needed = np.full(len(strengths), np.nan)
        p_needed[self.picked] = n / np.minimum(beside_rest, beside_trusted).clip(n)
        # A feature that is needed must also be relevant.
        p_needed, tested = np.maximum(p_needed, q_values), self.features
        return q_values[tested], strengths[tested].argmax(axis=1), p_needed[tested]

    def supported(self, fdr: float, trusted: np.ndarray) -> np.ndarray:
        """Return the picked features that are required, trusted beforehand, or found relevant.

        Unlike `run`, this tests all that have not yet passed at once, so it suits every fit.
        """
        trusted = np.union1d(self.required, np.intersect1d(trusted, self.picked))
        strengths = np.zeros(len(self._widths))
        strengths[trusted] = np.inf
        while len(rest := np.setdiff1d(self.picked, trusted)):
            terms = self._pick.take(np.isin(self._owners, rest))
            found = self._test(trusted, self.picked)(terms) @ _SHARES
            strengths[rest] = np.bincount(self._feature_of[terms.columns], found)[rest]
            passed = self.picked[_q_values(strengths[self.picked], len(self.features)) <= fdr]
            if np.isin(passed, trusted).all():
                break
            trusted = np.union1d(trusted, passed)
        return trusted

    def _trusted(self, beside_rest: np.ndarray, fdr: float) -> tuple[np.ndarray, np.ndarray]:
        """Trust picked features as they pass, and return them with the pick's last strengths."""
        trusted, n = self.required, len(self.features)
        while True:
            strengths = np.zeros((len(self.picked), len(WAYS)))
            for own, feature, strength in zip(strengths, self.picked, beside_rest):
                rest = self.picked[self.picked != feature]
                test = self._test(trusted[trusted != feature], rest)
                own += test(self._pick.take(self._owners == feature)).sum(axis=0)
                # Features that tell something only together can pass in no other way.
                if n_lucky := len(np.setdiff1d(rest, trusted)):
                    own[1] += strength / special.comb(n, n_lucky) / len(self.picked)
            passed = self.picked[_q_values(strengths @ _SHARES, n) <= fdr]
            if np.isin(passed, trusted).all():
                return trusted, strengths
            trusted = np.union1d(trusted, passed)

    def _test(self, trusted: np.ndarray, partners: np.ndarray) -> Callable[[Terms], np.ndarray]:
        """Return the function that gives the strength of each term in each of the `WAYS`."""
        plain, given = self._plain, self._given(trusted)
        target, left = plain.residuals(self._target), given.residuals(self._target)
        products, shares = self._products(left, trusted, partners)
        products = plain.residuals(products)

        def test(terms: Terms) -> np.ndarray:
            centred = plain.residuals(terms.values)
            strengths = [
                (1 / plain.independence_p_values(centred, target)).mean(axis=1),
                (1 / given.independence_p_values(given.residuals(centred), left)).mean(axis=1),
                (1 / plain.p_values(centred, products)) @ shares,
            ]
            return np.transpose(strengths) * self._shares(terms)[:, None]

        return test

    def addition(self, feature: int, others: np.ndarray) -> float:
        """Return the strength of what the other features leave of a picked one and the target."""
        others, terms = others[others != feature], self._pick.take(self._owners == feature)
        given = self._given(others)
        left, own = given.residuals(self._target), given.residuals(terms.values)
        products, shares = self._products(left, others, others)
        direct = (1 / given.p_values(own, left)).mean(axis=1)
        joint = (1 / given.p_values(own, given.residuals(products))) @ shares
        return float(self._shares(terms) @ (direct * (1 - _SHARES[2]) + joint * _SHARES[2]))

    def _products(
        self, left: np.ndarray, trusted: np.ndarray, partners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the products of the target's residuals with picked columns, and their shares."""
        owners = self._owners[self._leading]
        sure, lucky = (self._leading[np.isin(owners, f)] for f in (trusted, partners))
        chosen = np.r_[sure, np.setdiff1d(lucky, sure)][: 1 + _MOST_PRODUCTS // len(left)]
        choices = np.where(np.isin(chosen, sure), min(len(sure), len(chosen)), len(self._columns))
        products = (self._pick.values[chosen, None] * left).reshape(-1, left.shape[1])
        return products, (1 / choices / len(left)).repeat(len(left))

    def _given(self, features: np.ndarray) -> Adjustment:
        return Adjustment(self.rows, self._pick.values[np.isin(self._owners, features)])

    def _shares(self, terms: Terms) -> np.ndarray:
        return terms.shares / self._widths[self._feature_of[terms.columns]]


def _q_values(strengths: np.ndarray, n_tests: int) -> np.ndarray:
    """Adjust as Benjamini and Hochberg do. Tests that are not given count as failed."""
    scale = n_tests / len(strengths)
    return stats.false_discovery_control(scale / strengths.clip(scale))
