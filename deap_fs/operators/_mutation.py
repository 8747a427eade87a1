"""Mutation of bit strings."""

from typing import Any

from deap_fs._checks import check_probability
from deap_fs._individuals import flip
from deap_fs._randomness import Stream, bernoulli_positions, stream


def mutFlipBit(
    individual: Any, indpb: float | None = None, *, rng: Stream | None = None
) -> tuple[Any]:
    """Flip each bit with probability ``indpb``, in place.

    Parameters
    ----------
    individual : list, array.array, ndarray or Mask
        The bit string to mutate.
    indpb : float, optional
        The probability that a bit is flipped. By default it is one over the number of bits.
    rng : random.Random or numpy.random.Generator, optional
        The source of randomness. By default it is the global one, which ``random.seed`` controls.

    Returns
    -------
    tuple
        A tuple that holds ``individual``.

    Examples
    --------
    >>> mutFlipBit([0, 1, 1], 1.0)
    ([1, 0, 0],)
    """
    length = len(individual)
    rate = 1 / (length or 1) if indpb is None else check_probability("indpb", indpb)
    if positions := bernoulli_positions(length, rate, stream(rng)):
        flip(individual, positions)
    return (individual,)
