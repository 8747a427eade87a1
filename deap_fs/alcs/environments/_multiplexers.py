"""Single-step problems: answer with the data bit that the address bits point at."""

import math
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from deap_fs._checks import check_integer, check_probability
from deap_fs.alcs._transitions import Transitions
from deap_fs.alcs.environments._base import REWARD, TextEnv

MAX_TRANSITIONS = 2**22  # listing more would take hundreds of megabytes


class RealMultiplexer(TextEnv):
    """A multiplexer whose inputs are uniform on [0, 1), and read as 1 above a threshold.

    The observation ends with a validation bit, which turns from 0 to 1 after a right answer.
    That gives an anticipatory agent a change to predict.

    Parameters
    ----------
    size : int, default 3
        The number of inputs: k for the address and 2**k for the data, so 3, 6, 11, 20 and so on.
    bins : int or None, default 10
        The agent sees in which of this many equal bins each input lies. With ``None`` it sees the
        inputs themselves.
    threshold : float, default 0.5
        The value above which an input reads as 1. Knowledge can be measured only if it lies on the
        edge of a bin.
    render_mode : {None, "ansi"}
        Gymnasium's render mode. ``render`` returns text in either.

    References
    ----------
    S. W. Wilson (2000). Get real! XCS with continuous-valued inputs. Learning Classifier Systems:
    From Foundations to Applications.

    Examples
    --------
    >>> env = RealMultiplexer(size=3, bins=10)
    >>> env.reset(seed=0)[0].tolist()
    [6, 2, 0, 0]
    >>> observation, reward, *_ = env.step(0)
    >>> observation.tolist(), reward
    ([6, 2, 0, 1], 1000.0)
    """

    def __init__(
        self,
        size: int = 3,
        *,
        bins: int | None = 10,
        threshold: float = 0.5,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(2, render_mode)
        self.size = size = check_integer("size", size, minimum=3)
        self._n_address = size.bit_length() - 1
        if self._n_address + 2**self._n_address != size:
            raise ValueError(f"size must be k + 2**k, such as 3, 6, 11 or 20, got {size}.")
        self.threshold = check_probability("threshold", threshold)
        self.bins = None if bins is None else check_integer("bins", bins, minimum=2)
        if self.bins is None:
            self.observation_space = gym.spaces.Box(0, 1, (size + 1,), np.float64)
        else:
            self.observation_space = gym.spaces.MultiDiscrete([self.bins] * size + [2])
        self.n_transitions = 2 * (self.bins or 0) ** size
        self._weights = 2 ** np.arange(self._n_address)[::-1]
        self._state = np.zeros(size + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        """Draw new inputs."""
        super().reset(seed=seed)
        self._state = self.np_random.random(self.size + 1)
        self._state[-1] = 0
        return self._perceive(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        """Answer 0 or 1, which ends the trial."""
        inputs, address = self._state.tolist(), 0
        for value in inputs[: self._n_address]:
            address = 2 * address + (value > self.threshold)
        right = self._check_action(action) == (inputs[self._n_address + address] > self.threshold)
        observation = self._perceive()
        observation[-1] = self._state[-1] = right
        return observation, REWARD * right, True, False, {}

    def _perceive(self) -> np.ndarray:
        return (self._state * self.bins).astype(np.int64) if self.bins else self._state.copy()

    def transitions(self) -> Transitions | None:
        """List each input with both answers, or return None if too many or a bin is ambiguous."""
        return self._transitions

    @cached_property
    def _transitions(self) -> Transitions | None:
        if self.bins is None or self.n_transitions > MAX_TRANSITIONS:
            return None
        edge = self.bins * self.threshold
        if not math.isclose(edge, round(edge)):
            return None
        table = np.indices((2, *[self.bins] * self.size, 1), np.min_scalar_type(self.bins))
        table = table.reshape(self.size + 2, -1)
        actions, before, bits = table[0], table[1:], table[1:] >= round(edge)
        addresses = self._weights @ bits[: self._n_address]
        after = before.copy()
        after[-1] = actions == bits[self._n_address + addresses, np.arange(len(actions))]
        return Transitions(before.T, actions[:, None], after.T)

    def render(self) -> Any:
        """Return the address, the data and the validation bit as text."""
        inputs = list(map(self._spell, self._state[:-1]))
        address, data = " ".join(inputs[: self._n_address]), " ".join(inputs[self._n_address :])
        return f"address {address} | data {data} | validation {self._state[-1]:.0f}"

    def _spell(self, value: float) -> str:
        return f"{value:.3f}"


class BooleanMultiplexer(RealMultiplexer):
    """A multiplexer on random bits: the address, most significant bit first, then the data.

    The observation ends with a validation bit, which turns from 0 to 1 after a right answer.

    Parameters
    ----------
    size : int, default 6
        The number of bits: k for the address and 2**k for the data, so 3, 6, 11, 20 and so on.
    render_mode : {None, "ansi"}
        Gymnasium's render mode. ``render`` returns text in either.

    Examples
    --------
    >>> env = BooleanMultiplexer(size=6)
    >>> observation, info = env.reset(seed=0)
    >>> print(env.render())
    address 1 0 | data 0 0 1 1 | validation 0
    >>> len(env.transitions())
    128
    """

    def __init__(self, size: int = 6, *, render_mode: str | None = None) -> None:
        super().__init__(size, bins=2, render_mode=render_mode)

    def _spell(self, value: float) -> str:
        return str(int(2 * value))
