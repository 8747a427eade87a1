"""Checks of lab 7: UMDA, PBIL and deceptive traps."""

from functools import partial
from itertools import product

import numpy as np

from ._marking import Wrong, compare, exercise, numbers, results


def _for_each_bit(value):
    return numbers(value, "a number for each bit").ravel()


@exercise(1)
def frequencies(function):
    rng = np.random.default_rng(0)
    cases = [(rng.integers(2, size=(n, 6)), rng.permutation(n), mu) for n, mu in [(8, 3), (12, 5)]]

    def right(strings, scores, mu):
        return strings[np.argsort(-scores)[:mu]].mean(axis=0)

    mistakes = {
        "Those are the worst rows. A higher score is better.": lambda x, y, mu: right(x, -y, mu),
        "Those are counts. Divide by `mu`.": lambda x, y, mu: mu * right(x, y, mu),
        "That is the share among all rows. Select first.": lambda x, y, mu: x.mean(axis=0),
        "The rows are not sorted. Order them by `scores`.": lambda x, y, mu: x[:mu].mean(axis=0),
    }
    otherwise = "Take the `mu` best rows, and average over the rows, with axis=0."
    compare(function, cases, right, mistakes, read=_for_each_bit, otherwise=otherwise)


@exercise(2)
def nudge(function):
    cases = [(np.array([0.5, 0.2, 0.9]), np.array([1, 0.6, 0]), rate) for rate in (0.1, 0.3)]

    def right(old, shares, rate):
        return (1 - rate) * old + rate * shares

    mistakes = {
        "`rate` is the weight of the new shares, and not of the old probabilities.": (
            lambda old, shares, rate: right(shares, old, rate)
        ),
        "That can only rise. Move by `rate` times the difference.": (
            lambda old, shares, rate: old + rate * shares
        ),
        "That is the step. Add it to the probabilities.": (
            lambda old, shares, rate: rate * (shares - old)
        ),
    }
    otherwise = "A rate of 0 must keep the probabilities, and a rate of 1 must give the shares."
    compare(function, cases, right, mistakes, read=_for_each_bit, otherwise=otherwise)


def _trap(bits, k, block=lambda ones, k: k if ones == k else k - 1 - ones):
    return sum(block(ones, k) for ones in np.reshape(bits, (-1, k)).sum(axis=1).tolist())


def five_bit_traps(bits):
    """Score a string as consecutive traps of five bits."""
    return _trap(bits, 5)


@exercise(3)
def trap(function):
    texts = [("111000", 3), ("11111111", 4), ("0000011110", 5), ("101111001111", 4)]
    cases = [(np.array(list(text), dtype=int), k) for text, k in texts]
    mistakes = {
        "A block of all ones is the exception: it scores k.": (
            partial(_trap, block=lambda ones, k: k - 1 - ones)
        ),
        "A block of all zeros scores k - 1, so that it is only the second best.": (
            partial(_trap, block=lambda ones, k: k if ones == k else k - ones)
        ),
        "That scores only the first block. Add up all.": lambda bits, k: _trap(bits[:k], k),
        "That is one long trap. Cut it into blocks of `k`.": lambda bits, k: _trap(bits, len(bits)),
    }
    otherwise = "Count the ones in bits[0:k], bits[k:2 * k] and so on, and score each count."
    compare(function, cases, _trap, mistakes, otherwise=otherwise)


@exercise(4)
def mean_score(function):
    def scores(bit, k):
        return [_trap([bit, *others], k) for others in product((0, 1), repeat=k - 1)]

    mistakes = {
        "That is the sum. Return the mean.": lambda *case: sum(scores(*case)),
        "That is the best case. Return the mean.": lambda *case: max(scores(*case)),
        "The first bit must be `bit`.": lambda bit, k: np.mean(scores(0, k) + scores(1, k)),
        "You left out that all ones score k.": lambda bit, k: (k - 1) / 2 - bit,
    }
    compare(
        function,
        list(product((0, 1), (3, 4, 5))),
        lambda *case: np.mean(scores(*case)),
        mistakes,
        tolerance=0.01,
        otherwise="Score each of the 2 ** (k - 1) blocks that begin with `bit`, and average.",
    )
    return "With five bits, a zero scores 2 on average, and a one only 1.375."


@exercise(5)
def sample_blocks(function):
    # A quarter of the rows have the pattern's complement, so each block shows where it came from.
    n, pattern = 600, np.array([1, 0, 0, 1, 1, 0, 1, 0, 1, 1, 1, 0])
    best = np.array([pattern, 1 - pattern, pattern, pattern])
    cases = [(best, k, n, np.random.default_rng(0)) for k in (3, 4)]
    for (_, k, _, _), value in zip(cases, results(function, cases)):
        strings = numbers(value, "an array of strings")
        if strings.shape != (n, len(pattern)):
            raise Wrong(
                f"Return `n` rows as long as those of `best`. The shape is {strings.shape}."
            )
        is_rare = (strings != pattern).reshape(n, -1, k)
        if not np.isin(strings, (0, 1)).all() or (is_rare != is_rare[:, :, :1]).any():
            raise Wrong(
                "A block is in no row of `best`. Copy its `k` bits together, to that place."
            )
        is_rare = is_rare[:, :, 0]
        if np.ptp(is_rare.astype(int), axis=0).min() == 0:
            raise Wrong("All new strings have the same block. Draw a row for each new string.")
        if (is_rare == is_rare[:, :1]).all():
            raise Wrong("Those are copies of whole rows. Draw a row anew for every block.")
        if abs(is_rare.mean() - 0.25) > 0.05:
            raise Wrong("Give each row of `best` the same chance, so that common blocks spread.")
