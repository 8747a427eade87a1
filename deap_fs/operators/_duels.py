"""Operators led by feature scores. In a duel, two features are drawn and the higher score wins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._individuals import as_mask, assign_bits, set_positions
from deap_fs._randomness import Stream, bulk_generator, distinct_pair, pick, stream


def duel(
    bits: int, scores: Sequence[float], rng: Stream, *, winner: bool, replace: bool = False
) -> int:
    """Return, as a single bit, the winner or loser of a duel among the set bits; 0 if none is."""
    candidates: Any = set_positions(bits, len(scores))
    if not len(candidates):
        return 0
    if replace:
        first, second = pick(candidates, rng), pick(candidates, rng)
    else:
        first, second = (candidates[i] for i in distinct_pair(len(candidates), rng))
    return 1 << int(first if (scores[first] > scores[second]) == winner else second)


def duel_winners(
    n_duels: int, scores: np.ndarray, rng: Stream, *, replace: bool = False
) -> np.ndarray:
    """Hold duels among all features, and return which features won at least one."""
    n, generator = len(scores), bulk_generator(rng)
    first = generator.integers(n, size=n_duels)
    second = (first + generator.integers(0 if replace or n == 1 else 1, n, size=n_duels)) % n
    won = np.zeros(n, dtype=bool)
    won[np.where(scores[first] > scores[second], first, second)] = True
    return won


def drop_or_add(
    bits: int, droppable: int, addable: int, scores: Sequence[float], rng: Stream, replace: bool
) -> int:
    """On the toss of a coin, drop the loser of one duel or add the winner of another."""
    if rng.random() < 0.5:
        return bits ^ duel(droppable, scores, rng, winner=False, replace=replace)
    return bits | duel(addable, scores, rng, winner=True, replace=replace)


def checked_bits(individual: Any, scores: Sequence[float]) -> int:
    """Return a bit string as an integer, if there is a score for each of its bits."""
    if len(individual) != len(scores):
        raise ValueError(
            f"scores has {len(scores)} values for {len(individual)} bits: give one for each."
        )
    return as_mask(individual).bits


def mutDuel(
    individual: Any, scores: Sequence[float], *, replace: bool = False, rng: Stream | None = None
) -> tuple[Any]:
    """Drop the loser of a duel among the selected features, or add the winner among the others.

    Parameters
    ----------
    individual : list, array.array, ndarray or Mask
    scores : sequence of float
        One per bit; higher is better.
    replace : bool, default False
        Whether a feature may be drawn against itself, as in SparseEA.
    rng : random.Random or numpy.random.Generator, optional

    Examples
    --------
    >>> mutDuel([1, 1, 0, 0], [1, 2, 3, 4])[0] in ([0, 1, 0, 0], [1, 1, 0, 1])
    True
    """
    bits = checked_bits(individual, scores)
    assign_bits(individual, drop_or_add(bits, bits, ~bits, scores, stream(rng), replace))
    return (individual,)
