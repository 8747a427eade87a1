"""UMDA and PBIL: a probability for each bit."""

import numpy as np
from numpy.typing import ArrayLike

from deap_fs._arrays import as_floats
from deap_fs._checks import check_integer, check_positive, check_probability
from deap_fs.strategies._base import Seed, Strategy

# A bit counts as fixed when its probability is this near to 0 or 1, which PBIL never quite reaches.
_FIXED = 1e-9


class UMDA(Strategy):
    """The univariate marginal distribution algorithm.

    Bits are sampled independently, and each probability becomes the frequency of its bit among
    the best ``mu`` masks.

    Parameters
    ----------
    n_bits : int
        The length of a mask.
    mu : int
        How many of the best individuals are counted. With several objectives they are the first
        in NSGA-II's order. A NaN fitness ranks last.
    lambda_ : int
        Individuals per generation.
    start : float or sequence of float
        The first probability of all bits, or of each. For a sparse start with about ``k`` ones
        in a mask, pass ``k / n_bits``.
    margin : float, optional
        Probabilities stay this far from 0 and 1, so that no bit is fixed for good. The default
        is ``1 / n_bits``, and at most 1/4.
    seed : int or numpy.random.Generator, optional
        Without one, the strategy follows :func:`numpy.random.seed`.

    Attributes
    ----------
    probabilities : numpy.ndarray
        The current probability of a one, for each bit.
    dim, mu, lambda_ : int
        The sizes.
    stop_reason : {None, "converged", "failed"}
        ``"converged"`` once only one mask can be sampled, which takes ``margin=0``.
        ``"failed"`` if that mask has no finite fitness.

    References
    ----------
    H. Mühlenbein (1997). The equation for response to selection and its use for prediction.
    Evolutionary Computation 5(3).

    Examples
    --------
    >>> from deap import base
    >>> from deap_fs import UMDA, Mask, eaGenerateUpdate
    >>> strategy = UMDA(20, mu=15, lambda_=60, seed=0)
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("evaluate", lambda mask: (20 - sum(mask[:5]), sum(mask[5:])))
    >>> toolbox.register("generate", strategy.generate, Mask)
    >>> toolbox.register("update", strategy.update)
    >>> population, logbook = eaGenerateUpdate(toolbox, ngen=20, verbose=False)
    >>> (strategy.probabilities > 0.5).nonzero()[0]
    array([0, 1, 2, 3, 4])
    """

    def __init__(
        self,
        n_bits: int,
        mu: int,
        lambda_: int,
        *,
        start: ArrayLike = 0.5,
        margin: float | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(check_integer("n_bits", n_bits), mu, lambda_, seed)
        self.margin = check_probability(
            "margin", min(1 / self.dim, 0.25) if margin is None else margin
        )
        if self.margin >= 0.5:
            raise ValueError(f"margin must be below 0.5 to leave room to learn, got {margin!r}.")
        self.start = as_floats("start", start)
        in_range = ((self.start >= 0) & (self.start <= 1)).all()
        if self.start.shape not in ((), (self.dim,)) or not in_range:
            raise ValueError(
                f"start must be a probability from 0 to 1, or {self.dim} of them; got {start!r}."
            )
        self.probabilities = self._within_margins(np.full(self.dim, self.start))

    def _within_margins(self, probabilities: np.ndarray) -> np.ndarray:
        return np.clip(probabilities, self.margin, 1 - self.margin)

    def _sample(self) -> np.ndarray:
        return self.rng.random((self.lambda_, self.dim)) < self.probabilities

    def _learn(self, points: np.ndarray, values: np.ndarray, by_values: bool) -> None:
        self.probabilities = self._within_margins(self._follow(points.mean(axis=0)))
        is_fixed = np.abs(self.probabilities - 0.5).min() > 0.5 - _FIXED
        self.stop_reason = "converged" if is_fixed else None

    def _follow(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the next probabilities, from the frequencies among the best masks."""
        return frequencies


class PBIL(UMDA):
    """Population-based incremental learning.

    Like :class:`UMDA`, it keeps a probability for each bit. Each generation moves the probabilities
    only part of the way to the frequencies among the best masks, and then mutates them.

    Parameters
    ----------
    n_bits, mu, lambda_
        As for :class:`UMDA`. Classic PBIL follows the one best mask; with several objectives,
        raise ``mu`` so that it follows a whole front.
    learning_rate : float
        The share of the way that a probability moves towards its bit's frequency.
    mutation_rate : float
        The chance that a probability is then pulled towards a random bit. That bit is a one with
        probability ``start``, so mutation keeps a sparse search sparse.
    mutation_shift : float
        The share of the way that such a pull goes.
    start, margin, seed
        As for :class:`UMDA`.

    Attributes
    ----------
    probabilities, dim, mu, lambda_, stop_reason
        As for :class:`UMDA`.

    References
    ----------
    S. Baluja (1994). Population-based incremental learning: a method for integrating genetic search
    based function optimization and competitive learning. Technical report CMU-CS-94-163, Carnegie
    Mellon University.

    Examples
    --------
    >>> from deap_fs import PBIL, Mask
    >>> strategy = PBIL(4, learning_rate=0.2, mutation_rate=0.0)
    >>> best = Mask([1, 1, 0, 0])
    >>> best.fitness.values = 0.1, 2
    >>> strategy.update([best])
    >>> strategy.probabilities
    array([0.6, 0.6, 0.4, 0.4])
    """

    def __init__(
        self,
        n_bits: int,
        mu: int = 1,
        lambda_: int = 20,
        *,
        learning_rate: float = 0.3,
        mutation_rate: float = 0.1,
        mutation_shift: float = 0.05,
        start: ArrayLike = 0.5,
        margin: float | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(n_bits, mu, lambda_, start=start, margin=margin, seed=seed)
        check_positive("learning_rate", learning_rate)
        self.learning_rate = check_probability("learning_rate", learning_rate)
        self.mutation_rate = check_probability("mutation_rate", mutation_rate)
        self.mutation_shift = check_probability("mutation_shift", mutation_shift)

    def _follow(self, frequencies: np.ndarray) -> np.ndarray:
        learnt = self.probabilities + self.learning_rate * (frequencies - self.probabilities)
        is_pulled = self.rng.random(self.dim) < self.mutation_rate
        bits = self.rng.random(self.dim) < self.start
        return learnt + is_pulled * self.mutation_shift * (bits - learnt)
