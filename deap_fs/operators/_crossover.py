"""Crossovers that also work on NumPy arrays, whose slices are views."""

from typing import Any

import numpy as np

from deap_fs._checks import check_probability
from deap_fs._individuals import Mask, pack_flags, set_positions
from deap_fs._randomness import Stream, bulk_generator, fair_bits, stream


def cxOnePoint(ind1: Any, ind2: Any, *, rng: Stream | None = None) -> tuple[Any, Any]:
    """Swap the genes after a random cut between two individuals, in place.

    Unlike DEAP's operator, it loses no genes of NumPy arrays, and leaves individuals of one gene
    unchanged.

    Parameters
    ----------
    ind1, ind2 : list, array.array, ndarray or Mask
        The parents.
    rng : random.Random or numpy.random.Generator, optional
        The source of randomness. By default it is the global one, which ``random.seed`` controls.

    Returns
    -------
    tuple
        ``ind1`` and ``ind2``, which are now the children.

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
    # Tails of different lengths can be swapped only between sequences that can grow.
    end = None if hasattr(ind1, "append") and hasattr(ind2, "append") else length
    tail = ind1[cut:end]
    if isinstance(tail, np.ndarray):
        tail = tail.copy()  # the slice is a view, about to be overwritten
    ind1[cut:end], ind2[cut:end] = ind2[cut:end], tail
    return ind1, ind2


def cxUniform(
    ind1: Any, ind2: Any, indpb: float = 0.5, *, rng: Stream | None = None
) -> tuple[Any, Any]:
    """Swap each gene of two individuals with probability ``indpb``, in place.

    Parameters
    ----------
    ind1, ind2 : list, array.array, ndarray or Mask
        The parents.
    indpb : float, default 0.5
        The probability that a position is swapped.
    rng : random.Random or numpy.random.Generator, optional
        The source of randomness. By default it is the global one, which ``random.seed`` controls.

    Returns
    -------
    tuple
        ``ind1`` and ``ind2``, which are now the children.

    References
    ----------
    G. Syswerda (1989). Uniform crossover in genetic algorithms. Proceedings of the Third
    International Conference on Genetic Algorithms.

    Examples
    --------
    >>> cxUniform([0, 0, 0], [1, 1, 1], 1.0)
    ([1, 1, 1], [0, 0, 0])
    """
    length = min(len(ind1), len(ind2))
    if indpb == 0.5:
        places = fair_bits(length, stream(rng))
    else:
        draws = bulk_generator(stream(rng)).random(length)
        places = pack_flags(draws < check_probability("indpb", indpb))
    if isinstance(ind1, Mask) and isinstance(ind2, Mask):
        _swap_bits(ind1, ind2, places)
        return ind1, ind2
    positions = set_positions(places, length)
    if isinstance(ind1, np.ndarray) and isinstance(ind2, np.ndarray):
        at = np.asarray(positions, dtype=np.intp)
        ind1[at], ind2[at] = ind2[at], ind1[at]
    else:
        for position in positions:
            ind1[position], ind2[position] = ind2[position], ind1[position]
    return ind1, ind2


def _swap_bits(first: Mask, second: Mask, places: int) -> None:
    """Swap the bits of two masks wherever the integer ``places`` has a one."""
    bits1, bits2 = first.bits, second.bits
    if differing := (bits1 ^ bits2) & places:
        first.bits, second.bits = bits1 ^ differing, bits2 ^ differing
