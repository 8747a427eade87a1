"""What can be predicted without the columns."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier

from deap_fs._individuals import Mask
from deap_fs._runtime.relay import recorded
from deap_fs.assessment._jackknife import Jackknife
from deap_fs.data import Fold, take_columns, take_rows
from deap_fs.preparation import final_model
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import (
    GRADED_METRICS,
    PREDICT,
    FoldScorer,
    Responses,
    or_nan,
    predicting,
    responses_of,
)

# The numbers of nearest training rows that the row order baseline averages. Few suit a random walk,
# and many a slow drift under noise.
_NEAREST_ROWS = (1, 5, 25)
# The number of random guesses for each row. More of them give a steadier error, and take longer.
_GUESSES = 20
# Rows are sampled down to these totals of guesses, and of rows on which a constant is tuned.
_MAX_GUESSED, _MAX_TUNED_ROWS = 200_000, 5000
# A later predictor replaces an earlier one only if its mean error is lower by this share.
_CLEARLY_LOWER = 1e-3
# The number of constant predictions that are compared, for several outputs or records.
_CONSTANTS = 12
# One of these, or the mean, is near the best constant under any usual loss.
_QUANTILES = (0.1, 0.5, 0.9)


class Chance:
    """The errors, by a problem's scorer and weights, of predictors that ignore the columns.

    An error is NaN where the scorer fails on the predictor.
    """

    def __init__(self, problem: FeatureSelectionProblem) -> None:
        self.problem, self.data, self.scorer = problem, problem.data, problem.scorer
        self.X = take_columns(self.data.X, [0])
        # By a metric of probabilities or ranks, no constant beats the class frequencies.
        self._prior_is_best = self.data.is_single_output and self.scorer.metric in GRADED_METRICS

    def constant_errors(self, fold: Fold, pick: Mask) -> list[float]:
        """Return a fold's error for each constant prediction. The scorer decides which is best."""
        data = self.data
        models = [DummyRegressor(strategy="mean"), DummyRegressor(strategy="median")]
        if data.classification:
            models = [DummyClassifier(strategy="prior")]
        if data.classification and data.is_single_output and not self._prior_is_best:
            # The classes are fixed for all folds. The rarest class among a fold's training rows
            # would give away which class its test rows have.
            by_count = data.classes[np.argsort(np.bincount(data.target), kind="stable")]
            models += [
                DummyClassifier(strategy="constant", constant=by_count[[i]]) for i in (0, -1)
            ]
        weights = data.sample_weight
        params = {} if weights is None else {"sample_weight": weights[fold[0]]}
        errors = [self._fitted_error(model, self.X, fold, **params) for model in models]
        errors *= 3 if self._prior_is_best else 1  # Stored folds have three errors, too.
        if not data.is_single_output:
            errors.append(or_nan(lambda: self._one_row_error(fold, pick)))
        return errors

    def _one_row_error(self, fold: Fold, pick: Mask) -> float:
        """Return the error of the estimator itself if it is shown the same row for all test rows.

        That is a constant prediction which even a model's own score can take. A concordance index
        gives it 0.5. Of a few rows, the one that does best on the training rows is used.
        """
        train, test = fold
        model, X = self.problem.fitted(pick, train)

        def error(row: int, rows: np.ndarray) -> float:
            return self._error(model, rows, take_rows(X, np.full(len(rows), row)))

        by_target = train[np.argsort(self.data.target[train], kind="stable")]
        shown = by_target[np.linspace(0, len(train) - 1, _CONSTANTS).astype(int)]
        return error(shown[_lowest([error(row, _sampled(train)) for row in shown])], test)

    def tuned_guess_errors(self, fold: Fold) -> list[float]:
        """Return a fold's errors for guesses that some scorers rate above the usual constants.

        Under a macro average, random labels beat any one label. Under a pinball or a logarithmic
        loss, the best constant is neither the mean nor the median.
        """
        data, train, test = self.data, _sampled(fold[0]), fold[1]
        if data.has_records or self._prior_is_best:
            return []
        if data.classification:
            return (
                self._label_errors(test)
                if data.is_single_output
                else self._table_errors(train, test)
            )
        y = data.y[train].astype(np.float64)
        low, high = y.min(axis=0), y.max(axis=0)

        def error(share: float, rows: np.ndarray) -> float:
            if data.is_single_output:
                return self._guess_error(rows, np.full(len(rows), low * (1 - share) + high * share))
            return self._guess_error(rows, np.tile(np.quantile(y, share, axis=0), (len(rows), 1)))

        with recorded():
            best = minimize_scalar(error, bounds=(0, 1), args=(train,), options={"maxiter": 25})
        return [error(best.x, test)]

    def or_shuffled(
        self, guessed: np.ndarray, jackknife: Jackknife, responses: Responses
    ) -> np.ndarray:
        """Return the errors of guessing, or of a model's outputs in a random order if lower.

        By average precision, say, a random ranking of a small fold beats any constant.
        """
        cannot_gain = self.scorer.metric in (roc_auc_score, log_loss, brier_score_loss)
        if cannot_gain or not self.data.classification or self.scorer.response_method == PREDICT:
            return guessed
        errors = jackknife.shuffled(responses, _GUESSES)
        # The noise of the shuffles must not replace a guess that is just as good.
        noise = errors.mean(axis=1).std(ddof=1) / _GUESSES**0.5
        return errors.mean(axis=0) if errors.mean() + 3 * noise < guessed.mean() else guessed

    def _label_errors(self, test: np.ndarray) -> list[float]:
        shares = np.bincount(self.data.target) / self.data.n_rows
        in_proportion = np.ceil(shares * max(_GUESSES, 2 * len(shares))).astype(int)
        evenly = np.arange(len(shares))
        # Every test row gets every guess, which gives the expected error without any noise.
        guesses = evenly, evenly.repeat(in_proportion)
        test = test[:: 1 + len(test) * len(guesses[1]) // _MAX_GUESSED]
        return [self._guess_error(test.repeat(len(g)), np.tile(g, len(test))) for g in guesses]

    def _table_errors(self, train: np.ndarray, test: np.ndarray) -> list[float]:
        """Return the errors of the best constant row of labels, and of two kinds of random ones."""
        y, rng = self.data.y[train], np.random.default_rng(0)
        uniques = [np.unique_all(column) for column in y.T]
        codes = np.column_stack([each.inverse_indices for each in uniques])
        _, firsts, counts = np.unique(codes, axis=0, return_index=True, return_counts=True)
        constants = [y[firsts[counts.argmax()]]]
        if self.data.is_multilabel:  # An F score is best for some number of the commonest labels.
            ranks = np.argsort(-y.sum(axis=0, dtype=int), kind="stable").argsort()
            lengths = np.unique(np.geomspace(1, len(ranks), _CONSTANTS).round())
            constants += [(ranks < length).astype(y.dtype) for length in lengths]
        errors = [self._guess_error(train, np.tile(each, (len(train), 1))) for each in constants]
        rows = _sampled(test.repeat(_GUESSES))
        evenly = np.column_stack([rng.choice(each.values, len(rows)) for each in uniques])
        return [
            self._guess_error(test, np.tile(constants[_lowest(errors)], (len(test), 1))),
            self._guess_error(rows, rng.choice(y, len(rows))),
            self._guess_error(rows, evenly.astype(y.dtype)),
        ]

    def row_order_errors(self, fold: Fold, places: np.ndarray) -> list[float]:
        """Return a fold's error for each of a few models that know only each row's position."""
        data = self.data
        counts = [min(count, len(fold[0])) for count in _NEAREST_ROWS]
        if data.classification:
            models = [KNeighborsClassifier(count) for count in counts]
        else:
            models = [_Interpolation(count, degree) for count in counts for degree in (0, 1)]
        if not data.is_single_output:
            models = models if data.classification else list(map(MultiOutputRegressor, models))
            # If the scorer is the estimator's own score, it takes no other kind of model.
            models.append(clone(final_model(self.problem.estimator)))
        return [self._fitted_error(model, places[:, None], fold) for model in models]

    def constant_outputs(self, rows: np.ndarray) -> Iterator[Responses]:
        """Yield the outputs of some constants. The best stands for chance in the jackknife."""
        data, X = self.data, np.zeros((len(rows), 1))
        if data.classification:
            models = [DummyClassifier(strategy="prior")]
            if data.is_single_output and not self._prior_is_best:
                rarest = data.classes[[np.bincount(data.target).argmin()]]
                models.append(DummyClassifier(strategy="constant", constant=rarest))
        else:
            models = [DummyRegressor(strategy="quantile", quantile=each) for each in _QUANTILES]
            models.append(DummyRegressor())
        for model in () if data.has_records else models:
            with recorded():
                model.fit(np.zeros((data.n_rows, 1)), data.y)
            yield responses_of(model, X, data)

    def _guess_error(self, rows: np.ndarray, guesses: np.ndarray) -> float:
        return self._error(predicting(self.data.classes, guesses), rows, take_rows(self.X, rows))

    def _fitted_error(self, model: Any, X: Any, fold: Fold, **fit_params: Any) -> float:
        def error() -> float:
            model.fit(take_rows(X, fold[0]), self.data.y[fold[0]], **fit_params)
            return self._error(model, fold[1], take_rows(X, fold[1]))

        return or_nan(error)

    def _error(self, model: Any, rows: np.ndarray, X: Any) -> float:
        """Return a fitted model's error on some rows, for which it is shown X."""
        scores = FoldScorer(self.problem.validation.on_tests([rows]))
        return self.scorer.errors(or_nan(lambda: scores.of_model(model, X)))


def _sampled(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // _MAX_TUNED_ROWS]


def _lowest(errors: list[float]) -> int:
    return int(np.nan_to_num(errors, nan=np.inf).argmin())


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
