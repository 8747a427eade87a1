"""Crossovers that lose no gene, whatever holds the genes."""

from typing import Any

import numpy as np

from deap_fs._checks import check_probability
from deap_fs._individuals import Mask, set_positions
from deap_fs._randomness import Stream, bulk_generator, fair_bits, stream


def cxOnePoint(ind1: Any, ind2: Any, *, rng: Stream | None = None) -> tuple[Any, Any]:
    """Swap the tails that follow a random cut, in place. One-gene parents stay as they are.

    Parameters
    ----------
    ind1, ind2 : list, array.array, ndarray or Mask
    rng : random.Random or numpy.random.Generator, optional
        By default the stream of ``random.seed()``.

    Examples
    --------
    >>> cxOnePoint(np.array([0, 0]), np.array([1, 1]))
    (array([0, 1]), array([1, 0]))
    """
    length1, length2 = len(ind1), len(ind2)
    length = min(length1, length2)
    if length < 2:
        return ind1, ind2
    cut = 1 + int(stream(rng).random() * (length - 1))
    if isinstance(ind1, Mask) and isinstance(ind2, Mask) and length1 == length2:
        _swap_bits(ind1, ind2, -1 << cut)
        return ind1, ind2
    # Only a sequence that can grow takes a tail of another length.
    end = None if hasattr(ind1, "append") and hasattr(ind2, "append") else length
    tail = ind1[cut:end]
    if isinstance(tail, np.ndarray):
        tail = tail.copy()  # the slice is a view, about to be overwritten
    ind1[cut:end], ind2[cut:end] = ind2[cut:end], tail
    return ind1, ind2


def cxUniform(
    ind1: Any, ind2: Any, indpb: float = 0.5, *, rng: Stream | None = None
) -> tuple[Any, Any]:
    """Swap each position with probability ``indpb``, in place.

    Parameters
    ----------
    ind1, ind2 : list, array.array, ndarray or Mask
    indpb : float, default 0.5
    rng : random.Random or numpy.random.Generator, optional
        By default the stream of ``random.seed()``.

    Examples
    --------
    >>> cxUniform([0, 0, 0], [1, 1, 1], 1.0)
    ([1, 1, 1], [0, 0, 0])
    """
    length = min(len(ind1), len(ind2))
    if indpb == 0.5:
        places = fair_bits(length, stream(rng))
    else:
        places = Mask(
            bulk_generator(stream(rng)).random(length) < check_probability("indpb", indpb)
        ).bits
    if isinstance(ind1, Mask) and isinstance(ind2, Mask):
        _swap_bits(ind1, ind2, places)
        return ind1, ind2
    positions = set_positions(places, length)
    if isinstance(ind1, np.ndarray) and isinstance(ind2, np.ndarray):
        ind1[positions], ind2[positions] = ind2[positions], ind1[positions]
    else:
        for position in positions.tolist():
            ind1[position], ind2[position] = ind2[position], ind1[position]
    return ind1, ind2


def _swap_bits(first: Mask, second: Mask, places: int) -> None:
    bits1, bits2 = first.bits, second.bits
    if differing := (bits1 ^ bits2) & places:
        first.bits, second.bits = bits1 ^ differing, bits2 ^ differing
