"""What can be predicted without the columns, and how much the error of guessing varies."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from deap_fs._runtime.relay import recorded
from deap_fs.data import Fold, Folds, predicting, take_columns, take_rows
from deap_fs.problem import FeatureSelectionProblem

# The row order baseline averages so many of the nearest training rows. Few suit a random walk, and
# many a slow drift under noise.
_NEAREST_ROWS = (1, 5, 25)
# Class shares are rounded to about so many guesses for each row. The other two bound the time.
_GUESSES, _MAX_GUESSED, _MAX_TUNED_ROWS = 20, 200_000, 5000
# A later predictor replaces an earlier one only if its mean error is lower by this share.
_CLEARLY_LOWER = 1e-3


def constant_errors(problem: FeatureSelectionProblem, fold: Fold) -> list[float]:
    """Return a fold's error for each constant prediction. The scorer decides which is best."""
    data, X = problem.data, take_columns(problem.data.table.X, [0])
    if data.classification:
        # The classes are fixed for all folds. The rarest class among a fold's training rows would
        # give away which class its test rows have.
        by_count = data.classes[np.argsort(np.bincount(data.target), kind="stable")]
        models = [DummyClassifier(strategy="prior")]
        models += [DummyClassifier(strategy="constant", constant=by_count[[i]]) for i in (0, -1)]
    else:
        models = [DummyRegressor(strategy="mean"), DummyRegressor(strategy="median")]
    weights = {} if data.sample_weight is None else {"sample_weight": data.sample_weight[fold[0]]}
    return [_error(problem, model, X, fold, **weights) for model in models]


def tuned_guess_errors(problem: FeatureSelectionProblem, fold: Fold) -> list[float]:
    """Return a fold's errors for guesses that some scorers rate above the usual constants.

    Under a macro average, random labels beat any one label. Under a pinball or a logarithmic loss,
    the best constant is neither the mean nor the median.
    """
    data, (train, test) = problem.data, fold
    if data.classification:
        shares = np.bincount(data.target) / data.n_rows
        in_proportion = np.ceil(shares * max(_GUESSES, 2 * len(shares))).astype(int)
        evenly = np.arange(len(shares))
        # Every test row gets every guess, which gives the expected error without any noise.
        guesses = evenly, evenly.repeat(in_proportion)
        test = test[:: 1 + len(test) * len(guesses[1]) // _MAX_GUESSED]
        return [_guess_error(problem, test.repeat(len(g)), np.tile(g, len(test))) for g in guesses]
    train = train[:: 1 + len(train) // _MAX_TUNED_ROWS]
    low, high = data.target[train].min(), data.target[train].max()

    def error(share: float, rows: np.ndarray) -> float:
        return _guess_error(problem, rows, np.full(len(rows), low * (1 - share) + high * share))

    with recorded():
        best = minimize_scalar(error, bounds=(0, 1), args=(train,), options={"maxiter": 25})
    return [error(best.x, test)]


def _guess_error(problem: FeatureSelectionProblem, rows: np.ndarray, guesses: np.ndarray) -> float:
    data = problem.data
    X = take_columns(data.table.X, [0])
    with suppress(Exception), recorded():
        return _error_on(problem, predicting(data.classes, guesses), X, rows)
    return np.nan


def row_order_errors(problem: FeatureSelectionProblem, fold: Fold) -> list[float]:
    """Return a fold's error for each of a few models that know only the number of a row."""
    data = problem.data
    counts = [min(count, len(fold[0])) for count in _NEAREST_ROWS]
    if data.classification:
        models = [KNeighborsClassifier(count) for count in counts]
    else:
        models = [_Interpolation(count, degree) for count in counts for degree in (0, 1)]
    return [_error(problem, model, np.c_[: data.n_rows], fold) for model in models]


class _Interpolation(RegressorMixin, BaseEstimator):
    """A polynomial trend in the row number, plus its smoothed residuals joined by straight lines.

    With a window of 1 this is the best predictor of a random walk, with or without drift.
    """

    def __init__(self, window: int, degree: int) -> None:
        self.window, self.degree = window, degree

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        order = np.argsort(X[:, 0])
        self.rows_, y = X[order, 0], y[order].astype(np.float64)
        self.trend_ = np.polynomial.Polynomial.fit(self.rows_, y, self.degree)
        self.residuals_ = uniform_filter1d(y - self.trend_(self.rows_), self.window)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.trend_(X[:, 0]) + np.interp(X[:, 0], self.rows_, self.residuals_)


def best_predictor(errors: Any) -> np.ndarray:
    """Return the first column with about the lowest mean, from errors with a row for each fold."""
    errors = np.array(errors)
    means = np.nan_to_num(errors.mean(axis=0), nan=np.inf, posinf=np.inf)
    return errors[:, np.argmax(means <= means.min() + _CLEARLY_LOWER * abs(means.min()))]


def _error(
    problem: FeatureSelectionProblem, model: Any, X: Any, fold: Fold, **fit_params: Any
) -> float:
    train, test = fold
    with suppress(Exception), recorded():  # A baseline's warnings are not the user's concern.
        model.fit(take_rows(X, train), problem.data.y[train], **fit_params)
        return _error_on(problem, model, X, test)
    return np.nan


def _error_on(problem: FeatureSelectionProblem, model: Any, X: Any, rows: np.ndarray) -> float:
    """Return a fitted model's error on some rows, by the problem's scorer and weights."""
    y, weights = take_rows(problem.data.given_y, rows), problem.score_weights
    score = problem.scorer(model, take_rows(X, rows), y, None if weights is None else weights[rows])
    return float(problem.scorer.errors(score))


def count_guesses(problem: FeatureSelectionProblem, folds: Folds) -> float:
    """Return how many independent guesses a fold's error averages, or 0 unless it is an accuracy.

    Over several folds that is their mean size. A single split has no spread to correct an error in
    this count, so it gets Kish's effective sample size: a group or a set of copies of one class is
    one guess, and rows with unequal weights are worth fewer.
    """
    data, metric = problem.data, _accuracy_metric(problem)
    if metric is None:
        return 0.0
    if len(folds) > 1:
        return float(np.mean([len(test) for _, test in folds]))
    test = folds[0][1]
    classes, units = data.target[test], data.structure.units[test]
    weights = np.ones(len(test)) if problem.score_weights is None else problem.score_weights[test]
    if metric is balanced_accuracy_score:
        weights = weights / np.bincount(classes, weights).clip(1e-300)[classes]
    is_mixed = np.isin(
        units, data.structure.units[data.target != data.target[data.structure.units]]
    )
    totals = np.bincount(np.where(is_mixed, test, units), weights)
    return float(totals.sum() ** 2 / (totals**2).sum())


def _accuracy_metric(problem: FeatureSelectionProblem) -> Any:
    """Return the plain or the balanced accuracy, if the scorer rates random guesses as it does."""
    data, scorer = problem.data, problem.scorer
    if not data.classification or scorer.scoring is None:
        return None
    rows = np.random.default_rng(0).permutation(data.n_rows)[:500]
    X, y = take_rows(data.table.X, rows), take_rows(data.given_y, rows)
    models = [DummyClassifier(strategy="uniform", random_state=seed) for seed in range(3)]
    with suppress(Exception), recorded():
        errors = [scorer.errors(scorer(model.fit(X, data.y[rows]), X, y)) for model in models]
        for metric in accuracy_score, balanced_accuracy_score:
            if np.allclose(errors, [1 - metric(y, model.predict(X)) for model in models]):
                return metric
    return None
