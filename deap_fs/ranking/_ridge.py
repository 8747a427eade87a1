"""A ridge regression on the groups, which grows and shrinks by updating a Cholesky factor."""

import copy
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from scipy import linalg

from deap_fs.ranking._lookahead import sample_rows
from deap_fs.ranking._raw_columns import design_matrix
from deap_fs.ranking._sample import Sample

# Limits on the design, which keep it to 80 MB. Rows are dropped first, down to 1,000, then columns.
_MAX_ROWS, _MAX_VALUES = 10_000, 10_000_000
# Below this penalty, the factor of collinear columns would be lost to rounding.
_LEAST_PENALTY = 1e-7
# About the root of the largest size balances the copying of a factor's two blocks.
_NEWEST_ROWS = 20


def model_penalty(sample: Sample) -> float:
    """Return the penalty of the problem's linear model, as one on a mean squared residual."""
    return max(sample.problem.validation.behaviour.penalty / len(sample.rows), _LEAST_PENALTY)


class Design:
    """The pool as a linear model sees it, with the terms of each group side by side.

    Parameters
    ----------
    sample : Sample
    expand : callable
        Turns columns into terms, as `design_matrix` does.

    Attributes
    ----------
    groups : ndarray
    terms : ndarray of shape (terms, rows)
        Centred and weighted, so that their products are covariances. The required ones come last.
    edges : ndarray
        Where each group's terms start, and where the last one's stop.
    required_terms : list of int
    target : ndarray of shape (rows, directions)
    shares : ndarray
        The weights of the rows, with a sum of 1.
    """

    def __init__(
        self, sample: Sample, expand: Callable[..., tuple[np.ndarray, np.ndarray]] = design_matrix
    ) -> None:
        limit = np.clip(_MAX_VALUES // len(sample.pool), 1000, _MAX_ROWS)
        rows = sample_rows(sample.data, sample.rows, limit)
        pool = sample.pool[: _MAX_VALUES // len(rows)]
        self.groups, owners = np.unique(sample.space.group_of[pool], return_inverse=True)
        columns = np.concatenate([pool[np.argsort(owners, kind="stable")], sample.required])
        terms, widths = expand(sample.data, columns, rows)
        self.edges = np.append(0, np.bincount(np.sort(owners), widths[: len(pool)]).cumsum())
        self.edges = self.edges.astype(np.intp)
        self.required_terms = list(range(self.edges[-1], len(terms)))
        self.shares = shares = sample.weights(rows) / len(rows)
        terms -= (terms @ shares)[:, None]
        self.terms = np.multiply(terms, np.sqrt(shares), out=terms)
        target = sample.target(rows)
        self.target = (target - shares @ target) * np.sqrt(shares)[:, None]
        self.n_rows, self._gram_rows = len(rows), dict[int, np.ndarray]()

    def terms_of(self, places: Sequence[int]) -> list[int]:
        """Return the terms of the groups at some places in ``groups``."""
        return [term for at in places for term in range(self.edges[at], self.edges[at + 1])]

    def gram(self, terms: list[int]) -> np.ndarray:
        """Return the covariances of some terms with all. Each row is computed only once."""
        if new := [term for term in terms if term not in self._gram_rows]:
            self._gram_rows.update(zip(new, self.terms[new] @ self.terms.T))
        return np.array([self._gram_rows[term] for term in terms])


class RidgeFit:
    """The fit of some groups of a design, and what each other group would add to it.

    Its loss is the penalised mean squared residual, plus Mallows' penalty for each term. The gain
    of a group with several terms is estimated as the sum of what each would add alone.

    Attributes
    ----------
    places : list of int
        The positions of its groups in ``design.groups``.
    """

    def __init__(self, design: Design, penalty: float) -> None:
        self.design, self.penalty, self.places = design, penalty, list[int]()
        self._terms: list[int] = []
        # The rows of the Cholesky factor, in two blocks, so that a step copies only the newest.
        self._older = self._newest = np.empty((0, len(design.terms)))
        # These are what the fit leaves of each term's variance and covariance with the target.
        self._norms = np.vecdot(design.terms, design.terms) + penalty
        self._products = design.terms @ design.target
        self._fitted = np.empty((0, design.target.shape[1]))
        self.residual = float((design.target**2).sum())
        if design.required_terms:
            self._extend(design.required_terms)

    @property
    def loss(self) -> float:
        """An estimate of the error on new rows."""
        return self.residual + self._price * len(self._terms)

    @property
    def _price(self) -> float:
        return 2 * max(self.residual, 0.0) / self.design.n_rows

    def grown(self, places: Sequence[int]) -> Self:
        """Return the fit with more groups."""
        fit = copy.copy(self)
        fit.places = [*self.places, *places]
        fit._extend(self.design.terms_of(places))
        return fit

    def _extend(self, terms: list[int]) -> None:
        overlaps = self.design.gram(terms)
        overlaps[np.arange(len(terms)), terms] += self.penalty
        for block in filter(len, (self._older, self._newest)):
            overlaps -= block[:, terms].T @ block
        inverse = _inverse_root(overlaps[:, terms])
        rows, fitted = inverse @ overlaps, inverse @ self._products[terms]
        self._terms, self._newest = self._terms + terms, np.concatenate([self._newest, rows])
        if len(self._newest) > _NEWEST_ROWS:
            self._older, self._newest = np.concatenate([self._older, self._newest]), rows[:0]
        self._fitted = np.concatenate([self._fitted, fitted])
        self._norms = np.maximum(self._norms - (rows**2).sum(axis=0), self.penalty)
        self._products = self._products - rows.T @ fitted
        self.residual -= float((fitted**2).sum())

    def gains(self) -> np.ndarray:
        """Return how much each group would lower the loss, or -inf if it is in the fit."""
        return self._by_group((self._products**2).sum(axis=1) / self._norms)

    def swap_gains(self) -> np.ndarray:
        """Return by how much the loss would fall, for each group taken out and each put in."""
        widths = np.diff(self.design.edges)[self.places]
        starts = widths.cumsum() - widths
        factor = np.concatenate([self._older, self._newest])
        # Rows of the inverse factor span what each term alone adds to all the others.
        alone = linalg.inv(factor[:, self._terms], check_finite=False)[-widths.sum() :]
        alone /= np.linalg.norm(alone, axis=1, keepdims=True)
        for start, width in zip(starts[widths > 1], widths[widths > 1]):
            alone[start : start + width] = np.linalg.qr(alone[start : start + width].T)[0].T
        overlaps, fitted = alone @ factor, alone @ self._fitted
        norms = self._norms + np.add.reduceat(overlaps**2, starts)
        squares = sum(
            (products + np.add.reduceat(overlaps * each[:, None], starts)) ** 2
            for products, each in zip(self._products.T, fitted.T)
        )
        lost = np.add.reduceat((fitted**2).sum(axis=1), starts) - self._price * widths
        return self._by_group(squares / norms) - lost[:, None]

    def _by_group(self, gains: np.ndarray) -> np.ndarray:
        edges = self.design.edges
        gains = gains[..., : edges[-1]] - self._price
        if edges[-1] >= len(edges):
            gains = np.add.reduceat(gains, edges[:-1], axis=-1)
        gains[..., self.places] = -np.inf
        return gains


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    if len(matrix) == 1:
        return matrix**-0.5
    return linalg.lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
