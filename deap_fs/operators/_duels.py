"""Operators guided by feature scores.

A duel is a binary tournament between features: two are drawn, and the higher feature score wins.
Sets of features are passed as integers, with a bit for each feature.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._individuals import as_mask, assign_bits, nth_unset, set_positions
from deap_fs._randomness import Stream, bulk_generator, distinct_pair, pick, stream


def _duel(
    bits: int, scores: Sequence[float], rng: Stream, *, winner: bool, replace: bool = False
) -> int:
    """Hold a duel among the set bits, and return the winner's or the loser's bit, or 0 if none."""
    # A negative integer has infinitely many bits set, so list the unset ones instead.
    listed = set_positions(~bits if bits < 0 else bits, len(scores))
    n = len(scores) - len(listed) if bits < 0 else len(listed)
    if not n:
        return 0
    i, j = (pick(range(n), rng), pick(range(n), rng)) if replace else distinct_pair(n, rng)
    i, j = (nth_unset(listed, i), nth_unset(listed, j)) if bits < 0 else (listed[i], listed[j])
    return 1 << (i if (scores[i] > scores[j]) == winner else j)


def duel_winners(
    n_duels: int, scores: np.ndarray, rng: Stream, *, replace: bool = False
) -> np.ndarray:
    """Hold duels among all features, and return a flag for each feature that won at least one."""
    n, generator = len(scores), bulk_generator(rng)
    first = generator.integers(n, size=n_duels)
    second = (first + generator.integers(0 if replace or n == 1 else 1, n, size=n_duels)) % n
    won = np.zeros(n, dtype=bool)
    won[np.where(scores[first] > scores[second], first, second)] = True
    return won


def drop_or_add(
    bits: int, droppable: int, addable: int, scores: Sequence[float], rng: Stream, replace: bool
) -> int:
    """With equal chances, drop the loser among ``droppable`` or add the winner in ``addable``."""
    if rng.random() < 0.5:
        return bits ^ _duel(droppable, scores, rng, winner=False, replace=replace)
    return bits | _duel(addable, scores, rng, winner=True, replace=replace)


def checked_bits(individual: Any, scores: Sequence[float]) -> int:
    """Return a bit string as an integer, after checking that each bit has a feature score."""
    if len(individual) != len(scores):
        raise ValueError(
            f"scores has {len(scores)} values for {len(individual)} bits: give one for each."
        )
    return as_mask(individual).bits


def mutDuel(
    individual: Any, scores: Sequence[float], *, replace: bool = False, rng: Stream | None = None
) -> tuple[Any]:
    """Drop or add one feature, guided by feature scores, in place.

    With equal chances, it draws two selected features and drops the one with the lower feature
    score, or draws two unselected features and adds the one with the higher.

    Parameters
    ----------
    individual : list, array.array, ndarray or Mask
        The bit string to mutate.
    scores : sequence of float
        A feature score for each bit. Higher is better.
    replace : bool, default False
        Whether the same feature may be drawn twice, as in SparseEA.
    rng : random.Random or numpy.random.Generator, optional
        The source of randomness. By default it is the global one, which ``random.seed`` controls.

    Returns
    -------
    tuple
        A tuple that holds ``individual``.

    References
    ----------
    Y. Tian, X. Zhang, C. Wang and Y. Jin (2020). An evolutionary algorithm for large-scale sparse
    multiobjective optimization problems. IEEE Transactions on Evolutionary Computation 24(2).

    Examples
    --------
    >>> mutDuel([1, 1, 0, 0], [1, 2, 3, 4])[0] in ([0, 1, 0, 0], [1, 1, 0, 1])
    True
    """
    bits = checked_bits(individual, scores)
    assign_bits(individual, drop_or_add(bits, bits, ~bits, scores, stream(rng), replace))
    return (individual,)
