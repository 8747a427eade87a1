"""A wrapper that makes continuous observations discrete."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

# Some environments write "unbounded" as the largest float32.
_UNBOUNDED = 1e38


class BinnedObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Replace each value of a ``Box`` observation by the number of its equal-width bin.

    Parameters
    ----------
    env : gymnasium.Env
        An environment with ``Box`` observations.
    bins : int or array-like, default 10
        The number of bins, for all values or for each.
    low, high : float or array-like, optional
        The range to divide. By default it is the space's own, which must then be finite. Values
        beyond it fall in the outer bins.

    Examples
    --------
    >>> import gymnasium as gym
    >>> env = BinnedObservation(gym.make("MountainCar-v0"), bins=[12, 8])
    >>> env.observation_space
    MultiDiscrete([12  8])
    """

    def __init__(
        self,
        env: gym.Env,
        bins: ArrayLike = 10,
        *,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, bins=bins, low=low, high=high)
        gym.ObservationWrapper.__init__(self, env)
        space = env.observation_space
        if not isinstance(space, gym.spaces.Box):
            raise ValueError(f"env must have Box observations to be binned, got {space}.")
        self._bins = _per_value("bins", bins, space)
        if self._bins.dtype.kind not in "iu" or (self._bins < 1).any():
            raise ValueError(f"bins must be integers of at least 1, got {bins!r}.")
        self._low = _per_value("low", space.low if low is None else low, space).astype(float)
        top = _per_value("high", space.high if high is None else high, space).astype(float)
        usable = (self._low > -_UNBOUNDED) & (self._low <= top) & (top < _UNBOUNDED)
        if not usable.all():
            raise ValueError(
                f"Observation values {np.flatnonzero(~usable).tolist()} have no finite range. "
                "Give low and high, with low below high."
            )
        self._width = np.where(top > self._low, top - self._low, np.inf)
        self.observation_space = gym.spaces.MultiDiscrete(self._bins)

    def observation(self, observation: Any) -> np.ndarray:
        """Return the bin of each value."""
        scaled = self._bins * (np.ravel(observation) - self._low) / self._width
        if np.isnan(scaled).any():
            raise ValueError(f"The observation {observation} holds NaN, which has no bin.")
        return np.minimum(np.maximum(scaled, 0), self._bins - 1).astype(np.int64)


def _per_value(name: str, given: Any, space: gym.spaces.Box) -> np.ndarray:
    try:
        return np.broadcast_to(given, space.shape).flatten()
    except ValueError:
        raise ValueError(
            f"{name} must be one number or of shape {space.shape}: {given!r}."
        ) from None
