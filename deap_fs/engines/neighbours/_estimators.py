"""Nearest neighbours as scikit-learn estimators, in which tied neighbours share the vote."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_fs._checks import check_integer
from deap_fs.data import ORDINARY_MAGNITUDE, WORKING_VALUES
from deap_fs.engines.neighbours._search import NearestNeighbours
from deap_fs.engines.neighbours._settle import Rounding

# Sums of squares of values up to this size stay finite.
_LARGEST = 1e149
# A sparse matrix that is too large to unpack is searched this many queries at a time.
_SPARSE_QUERIES = 64
_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class _KNN(BaseEstimator):
    """What the classifier and the regressor share: the training rows, and the search."""

    def __init__(self, n_neighbors: int = 3) -> None:
        self.n_neighbors = n_neighbors

    def _store(self, X: Any, target: np.ndarray) -> Self:
        check_integer("n_neighbors", self.n_neighbors)
        self._exponent = _common_exponent(X)
        self._X, self._target = _rescaled(X, self._exponent), np.array(target, dtype=np.float64)
        self._unit = float(np.finfo(X.dtype).eps) / 2
        self.n_samples_fit_ = X.shape[0]
        return self

    def _responses(self, X: Any, wants_shares: bool = False) -> np.ndarray:
        check_is_fitted(self)
        X = _rescaled(validate_data(self, X, reset=False, **_CHECKS), self._exponent)
        if self.n_neighbors > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} is above the {self.n_samples_fit_} sample(s) that "
                "the model was fitted on: lower it."
            )
        is_sparse = sparse.issparse(X) or sparse.issparse(self._X)
        if not is_sparse or (self.n_samples_fit_ + X.shape[0]) * X.shape[1] <= WORKING_VALUES:
            return self._vote(slice(None), X, wants_shares)
        X = sparse.csr_array(X)
        size = max(1, min(_SPARSE_QUERIES, WORKING_VALUES // self.n_samples_fit_))
        blocks = (X[rows] for rows in gen_batches(X.shape[0], size))
        return np.concatenate([self._vote(self._near(b), b, wants_shares) for b in blocks])

    def _near(self, queries: Any) -> np.ndarray:
        """Return training rows that include all neighbours of the queries, and all their ties."""
        squares = euclidean_distances(queries, self._X, squared=True)
        cuts = np.partition(squares, self.n_neighbors - 1, axis=1)[:, self.n_neighbors - 1]
        # This is far wider than the tolerance for ties and the rounding of these distances.
        margins = (1e-9 + 100 * self._unit) * (cuts + row_norms(queries, squared=True))
        return np.flatnonzero((squares <= (cuts + margins)[:, None]).any(axis=0))

    def _vote(self, rows: Any, queries: Any, wants_shares: bool) -> np.ndarray:
        """Let some training rows vote on the queries."""
        both, target = [self._X[rows], queries], self._target[rows]
        if any(map(sparse.issparse, both)):
            stacked = sparse.vstack(list(map(sparse.csr_array, both)), format="csr")
            values = stacked[:, np.union1d(stacked.indices, [0])].T.toarray()
        else:
            values = np.concatenate([part.T for part in both], axis=1)
        fold = np.split(np.arange(values.shape[1]), [len(target)])
        search = NearestNeighbours(values, [(fold[0], fold[1])], Rounding(ties=self._unit))
        vote = int(self.n_neighbors), target, len(getattr(self, "classes_", ()))
        return search.responses([np.arange(len(values))], *vote, wants_shares)[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KNNClassifier(ClassifierMixin, _KNN):
    """Classify by the vote of the nearest rows, in which tied neighbours share the places left.

    With three neighbours, two clearly nearest rows and four rows tied for third place, each of the
    four has a quarter of a vote. So the order of the rows never matters, as it does in
    ``KNeighborsClassifier`` on discrete columns. Distances are Euclidean, and they tie if only
    rounding tells them apart. Among classes with equal votes, the first in ``classes_`` wins.

    Parameters
    ----------
    n_neighbors : int, default 3

    Attributes
    ----------
    classes_ : ndarray
    n_features_in_, feature_names_in_, n_samples_fit_
        As in scikit-learn.

    Examples
    --------
    >>> model = KNNClassifier(n_neighbors=1).fit([[0], [0], [0], [0], [5]], list("abbba"))
    >>> model.predict_proba([[1]])
    array([[0.25, 0.75]])
    """

    _predicts_by_vote = True

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows, a dense or sparse table of numbers, and their labels."""
        X, y = validate_data(self, X, y, **_CHECKS)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._store(X, codes)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most votes for each row."""
        winners = self._responses(X)
        return self.classes_[winners.astype(np.intp)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's share of the votes, with a column for each of ``classes_``."""
        shares = self._responses(X, wants_shares=True)
        return shares if len(self.classes_) > 1 else np.ones_like(shares)


class KNNRegressor(RegressorMixin, _KNN):
    """Predict the mean target of the nearest rows, in which tied neighbours share the places left.

    The rule for ties is that of `KNNClassifier`.

    Parameters
    ----------
    n_neighbors : int, default 3

    Attributes
    ----------
    n_features_in_, feature_names_in_, n_samples_fit_
        As in scikit-learn.

    Examples
    --------
    >>> KNNRegressor(n_neighbors=2).fit([[0], [-1], [1], [7]], [10, 0, 4, 99]).predict([[0]])
    array([6.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows, a dense or sparse table of numbers, and their targets."""
        return self._store(*validate_data(self, X, y, y_numeric=True, **_CHECKS))

    def predict(self, X: Any) -> np.ndarray:
        """Return the neighbours' mean target for each row."""
        return self._responses(X)


def _common_exponent(X: Any) -> int:
    """Return the power of two that brings an extreme table to ordinary magnitudes, or else 0."""
    magnitudes = np.abs(X.data if sparse.issparse(X) else X).astype(np.float64, copy=False)
    if 1 / ORDINARY_MAGNITUDE < magnitudes.max(initial=0) < ORDINARY_MAGNITUDE:
        return 0
    # Medians keep one huge value from pushing all other distances below the smallest float.
    columns = [magnitudes] if sparse.issparse(X) else magnitudes.T
    return -int(max((np.median(np.frexp(c[c > 0])[1]) for c in columns if c.any()), default=0))


def _rescaled(X: Any, exponent: int) -> Any:
    """Return a float64 copy times ``2**exponent``, which changes no ranking of distances."""
    X = X.astype(np.float64)
    values = X.data if sparse.issparse(X) else X
    if exponent:
        with np.errstate(over="ignore"):
            np.ldexp(values, exponent, out=values)
    values.clip(-_LARGEST, _LARGEST, out=values)
    return X
