"""Checks of lab 3: EMNA."""

import numpy as np
from deap import benchmarks
from scipy.stats import norm, truncnorm

from ._marking import Wrong, attempt, close, compare, exercise, number, numbers, results, show


def _mean_and_sigma(value):
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise Wrong(f"Return two things, the mean and sigma. The answer is {show(value)}.")
    mean = numbers(value[0], "a mean point and sigma").ravel()
    return [*mean, number(value[1], "one sigma for all dimensions")]


@exercise(1)
def fit(function):
    rng = np.random.default_rng(0)
    cases = [(rng.normal(6, np.arange(2, 2 + n), (mu, n)),) for mu, n in [(5, 3), (8, 2)]]

    def having(sigma):
        return lambda best: (best.mean(axis=0), sigma(best - best.mean(axis=0)))

    mistakes = {
        "That is the variance. Take its root.": having(np.var),
        "Divide by the number of dimensions too.": having(lambda d: d.std() * d.shape[1] ** 0.5),
        "Divide by mu, and not by mu - 1.": having(lambda d: d.var(axis=0, ddof=1).mean() ** 0.5),
        "Average the squares first, and take the root last.": having(lambda d: d.std(0).mean()),
        "`best.std()` measures from the mean of all numbers. Measure from the mean point.": (
            lambda best: (best.mean(axis=0), best.std())
        ),
    }
    for (best,), value in zip(cases, results(function, cases)):
        if not close(_mean_and_sigma(value)[:-1], best.mean(axis=0)):
            raise Wrong("The mean comes first. It is a point: average over the rows, with axis=0.")
    otherwise = "The mean is right. For sigma, sum the squares, divide by mu * D and take the root."
    compare(function, cases, having(np.std), mistakes, read=_mean_and_sigma, otherwise=otherwise)


def _tail(share):
    kept = truncnorm(norm.isf(share), np.inf)
    return np.array([kept.mean(), kept.std()])


@exercise(2)
def tail(function):
    mistakes = {
        "That is the lower tail. Keep the largest numbers.": lambda share: _tail(share) * (-1, 1),
        "The shrink is the standard deviation, and not the variance.": (
            lambda share: _tail(share) ** (1, 2)
        ),
        "Return the step first.": lambda share: _tail(share)[::-1],
        "You keep 1 - share of the numbers.": lambda share: _tail(1 - share),
        "`share` is the fraction to keep, and not the value at which to cut.": (
            lambda share: _tail(norm.sf(share))
        ),
        "Use the argument `share`, and not always a quarter.": lambda share: _tail(0.25),
    }
    compare(
        function,
        [(0.25,), (0.6,)],
        _tail,
        mistakes,
        read=lambda value: numbers(value, "the step and the shrink").ravel(),
        tolerance=0.03,  # wide enough for a tenth of the draws that the exercise asks for
        otherwise="Sort the draws, keep the last of them, and return their mean and their std.",
    )


_STEPS_AND_SHRINKS = [(1.271, 0.492), (0.798, 0.603), (1.755, 0.411)]


@exercise(3)
def reach(function):
    mistakes = {
        "The first move is made with sigma = 1, before any shrinking.": (
            lambda step, shrink: step * shrink / (1 - shrink)
        ),
        "That is the sum of the sigmas. Each move is `step` times sigma.": (
            lambda step, shrink: 1 / (1 - shrink)
        ),
        "Sigma is multiplied by `shrink`, and not by 1 - shrink.": (
            lambda step, shrink: step / shrink
        ),
        "`shrink` multiplies sigma itself, so don't square it.": (
            lambda step, shrink: step / (1 - shrink**2)
        ),
    }
    compare(
        function,
        _STEPS_AND_SHRINKS,
        lambda step, shrink: step / (1 - shrink),
        mistakes,
        tolerance=0.02,  # a sum of ten terms passes
        otherwise="Write down the first three moves. They begin a geometric series.",
    )


@exercise(4)
def growth(function):
    mistakes = {
        "That is the factor of the variance. Take its root.": lambda a, b: a**2 + b**2,
        "Squares add, and standard deviations do not.": np.add,
        "That is measured from the new mean. The step must count too.": lambda a, b: b,
    }
    otherwise = "The mean square about the old mean is the variance plus the squared step."
    compare(function, _STEPS_AND_SHRINKS, np.hypot, mistakes, tolerance=0.01, otherwise=otherwise)


@exercise(5)
def solver(function, run):
    start = [5.0] * 5
    (strategy,) = results(function, [(start, 0.5)])
    if isinstance(strategy, type) or not hasattr(strategy, "generate"):
        raise Wrong("Return the strategy itself, such as `deap_fs.EMNA(centroid, sigma)`.")
    if not close(getattr(strategy, "centroid", start), start):
        raise Wrong("Start from the given `centroid`.")
    value, reason = attempt(run, (strategy, benchmarks.rosenbrock, 300), what="Your strategy")
    outcome = f"It reached f = {value:.2g}, and ended by {reason!r}."
    if value < 1e-8:
        return outcome
    if getattr(strategy, "covariance", "full") != "full":
        raise Wrong(f"{outcome} The valley runs across the axes. Which covariance can follow it?")
    raise Wrong(f"{outcome} The shape can follow the valley, but too slowly. Try another cure.")
