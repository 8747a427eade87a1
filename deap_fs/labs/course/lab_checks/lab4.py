"""Checks of lab 4: search error against held-out error."""

import numpy as np
from scipy.stats import binom
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ._marking import Wrong, attempt, close, exercise, number, results


@exercise(1)
def new_error(answer, model, best, old_rows, new_rows):
    def error(train, test, columns=best):
        fitted = clone(model).fit(train[0][:, columns], train[1])
        return 1 - fitted.score(test[0][:, columns], test[1])

    given, right = number(answer), error(old_rows, new_rows)
    if close(given, right, 1e-4) or close(given, round(right, 2), 1e-9):
        return "The subset is no better than a coin."
    mistakes = {
        "That is the accuracy. The error is 1 - accuracy.": 1 - right,
        "Give the error as a share from 0 to 1, and not in percent.": 100 * right,
        "That is the number of mistakes. Divide by the number of rows.": len(new_rows[1]) * right,
        "That is the error on the training rows. Score on `X_new`.": error(old_rows, old_rows),
        "The model was fitted on the new rows. Fit it on `X`.": error(new_rows, new_rows),
        "That is with all columns. Take those of `best`.": error(old_rows, new_rows, slice(None)),
    }
    hints = (hint for hint, value in mistakes.items() if close(given, value, 1e-4))
    raise Wrong(next(hints, "Fit on `X[:, best]`, then score on `X_new[:, best]` and `y_new`."))


def _is_lowest_of(n, errors):
    """Say whether the errors could each be the lowest of n, by their exact distribution."""
    values = np.arange(61) / 60
    at_most = 1 - binom.sf(np.arange(61), 60, 0.5) ** n
    chances = np.diff(at_most, prepend=0)
    mean = chances @ values
    deviation = np.sqrt(chances @ (values - mean) ** 2)
    # A function that seeds its own generator gives a single draw, however often it is called.
    n_draws = len(errors) if np.ptp(errors) > 0 else 1
    return abs(errors.mean() - mean) < 5 * deviation / np.sqrt(n_draws)


@exercise(2)
def luckiest(function):
    draws = {
        n: np.array([number(value) for value in results(function, [(n,)] * n_calls)])
        for n, n_calls in [(1, 100), (10, 100), (1000, 10)]
    }

    def passes(repair):
        return all(_is_lowest_of(n, repair(errors)) for n, errors in draws.items())

    means = (
        f"The best of 10 errs {draws[10].mean():.2f}, the best of 1,000 {draws[1000].mean():.2f}."
    )
    if passes(lambda errors: errors):
        return means
    if passes(lambda errors: errors / 60):
        raise Wrong("That is the number of mistakes. Divide by the 60 rows.")
    if passes(lambda errors: 1 - errors):
        raise Wrong("That is the highest error, or the best accuracy. Return the lowest error.")
    if all(abs(errors.mean() - 0.5) < 0.1 for errors in draws.values()):
        raise Wrong(f"{means} Draw an error for each of the n, and take the lowest, not the mean.")
    raise Wrong(f"{means} One classifier makes `rng.binomial(60, 0.5)` mistakes in 60 rows.")


def _parts(fitted):
    """Yield an estimator and the fitted estimators inside it."""
    yield fitted
    if isinstance(fitted, Pipeline):
        inner = [step for _, step in fitted.steps]
    else:
        inner = [getattr(fitted, name, None) for name in ("best_estimator_", "estimator_")]
    for part in inner:
        if part is not None:
            yield from _parts(part)


@exercise(3)
def honest(estimator):
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise Wrong("Give the estimator itself, and not its class, its scores or a table.")
    if not hasattr(estimator, "predict"):
        raise Wrong("That cannot predict. Join a selector and `model` with `make_pipeline`.")
    # Only an estimator that chooses its columns in `fit` can find the signal in a new table.
    X, y = np.random.default_rng(1).normal(size=(120, 1000)), np.arange(120) % 2
    X[:, 500:520] += 3 * y[:, np.newaxis]
    fitted = attempt(lambda: clone(estimator).fit(X[:60], y[:60]), what="Fitting it")
    parts = [(part, getattr(part, "n_features_in_", 1000)) for part in _parts(fitted)]
    if any(hasattr(part, "components_") and width == 1000 for part, width in parts):
        raise Wrong("That does not leak, but it mixes all the columns. Choose 20 of them.")
    widths = [width for _, width in parts]
    if min(widths) == 1000:
        raise Wrong("The model gets all 1,000 columns. Put a selector before it, in a Pipeline.")
    if 20 not in widths:
        raise Wrong(f"The model gets {min(widths)} columns, and not 20.")
    if np.mean(attempt(fitted.predict, [X[60:]]) == y[60:]) < 0.8:
        raise Wrong(
            "It misses a clear signal in another table. If its columns were chosen beforehand, "
            "the leak is still there: `fit` must choose them."
        )


@exercise(4)
def shift(answer, assess_with):
    size = number(answer)
    if abs(size) > 2:
        raise Wrong("The shift may be at most 2.")
    report = assess_with(size)
    errors = f"The search error is {report.search_error:.2f}, the held-out error {report.error:.2f}"
    if not report.beats("chance"):
        raise Wrong(
            f"{errors}: no better than chance. Among 1,000 columns it takes a larger shift."
        )
    return f"{errors}, and the stability {report.stability:.2f}."
