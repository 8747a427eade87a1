"""Random draws for operators, from ``random``, a ``random.Random`` or a NumPy generator."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, Protocol, TypeVar

import numpy as np

from deap_fs._checks import check_integer

T = TypeVar("T")

# Above this many expected positions, one NumPy draw for every bit is faster than a Python loop.
_MANY_POSITIONS = 100


class Stream(Protocol):
    """A random generator. Operators need nothing from it but uniform numbers in [0, 1)."""

    def random(self) -> float: ...


def stream(rng: Stream | None) -> Stream:
    """Return ``rng``, or the global stream that DEAP's operators follow."""
    if rng is None:
        return random
    if not hasattr(rng, "random"):
        raise TypeError(
            f"rng must be a generator, got {rng!r}: a bare seed would repeat one draw at every "
            "call. Pass random.Random(seed) or numpy.random.default_rng(seed)."
        )
    return rng


def fixed_seed(seed: Any) -> int | None:
    """Return an integer seed, or None if ``seed`` is None or a generator to draw one from."""
    if seed is None or hasattr(seed, "random"):
        return None
    if not isinstance(seed, Integral):
        raise ValueError(f"seed must be an integer, a generator or None, got {seed!r}.")
    return check_integer("seed", seed, minimum=0)


def seeded_stream(seed: Any) -> random.Random | None:
    """Return a run's own generator. Without a seed, return None, which selects the global one."""
    if seed is None:
        return None
    fixed = fixed_seed(seed)
    return random.Random(draw_seed(seed) if fixed is None else fixed)


def draw_seed(rng: Stream) -> int:
    """Draw a seed for another generator."""
    return int(rng.random() * 2**53)


def bulk_generator(rng: Stream) -> np.random.Generator:
    """Return a NumPy generator seeded from ``rng``, for drawing whole arrays."""
    return np.random.default_rng(draw_seed(rng))


def pick(items: Sequence[T], rng: Stream) -> T:
    """Draw one item."""
    return items[int(rng.random() * len(items))]


def distinct_pair(n: int, rng: Stream) -> tuple[int, int]:
    """Draw two different numbers below ``n``. If ``n`` is 1, return (0, 0)."""
    first = int(rng.random() * n)
    return first, (first + 1 + int(rng.random() * (n - 1))) % n


def shuffled(items: Sequence[T], rng: Stream) -> Iterator[T]:
    """Yield the items in random order. The cost is proportional to the number taken."""
    moved: dict[int, int] = {}  # a Fisher-Yates shuffle that stores only what it displaced
    for done in range(len(items)):
        position = done + int(rng.random() * (len(items) - done))
        yield items[moved.get(position, position)]
        moved[position] = moved.get(done, done)


def sample(items: Sequence[T], k: int, rng: Stream) -> list[T]:
    """Draw ``k`` items without replacement."""
    return list(islice(shuffled(items, rng), k))


def log_uniform(low: int, high: int, rng: Stream) -> int:
    """Draw an integer from ``low`` to ``high`` whose logarithm is about uniform."""
    return min(high, int(low * ((high + 1) / low) ** rng.random()))


def bernoulli_positions(n: int, probability: float, rng: Stream) -> list[int]:
    """Keep each of 0..n-1 with the given probability, at a cost proportional to the number kept."""
    if n * probability > _MANY_POSITIONS:
        return np.flatnonzero(bulk_generator(rng).random(n) < probability).tolist()
    if not 0.0 < probability < 1.0:
        return list(range(n * int(probability)))
    scale = math.log1p(-probability)
    positions, position = [], 0
    # The number of positions skipped before each kept one has a geometric distribution.
    while (skipped := math.log(1.0 - rng.random()) / scale) < n - position:
        position += int(skipped) + 1
        positions.append(position - 1)
    return positions


def fair_bits(n: int, rng: Stream) -> int:
    """Draw ``n`` fair bits as one integer."""
    source: Any = rng if hasattr(rng, "getrandbits") else random.Random(draw_seed(rng))
    return source.getrandbits(n)
