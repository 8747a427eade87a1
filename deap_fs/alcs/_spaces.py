"""Translating Gymnasium's spaces into the positions, symbols and actions of ACS2."""

import math
from collections.abc import Sequence
from itertools import chain
from operator import contains
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from deap_fs.alcs._wrappers import env_attribute

WILDCARD = "#"
# Each symbol and each action costs a bit for every rule, so these bound the memory of a population.
MAX_SYMBOLS = 65_536
MAX_ACTIONS = 4_096


def _ranges(space: gym.Space) -> list[range]:
    """Return the values that each position of a discrete space can take."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return [values for part in parts for values in _ranges(part)]
    if isinstance(space, spaces.Discrete):
        return [range(int(space.start), int(space.start) + int(space.n))]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.start.flat, space.nvec.flat)
        return [range(int(start), int(start) + int(count)) for start, count in pairs]
    if isinstance(space, spaces.Box) and space.low.dtype.kind in "iub":
        return [
            range(int(low), int(high) + 1) for low, high in zip(space.low.flat, space.high.flat)
        ]
    raise ValueError(
        f"ACS2 needs discrete observations, got {space}. "
        "Wrap a continuous environment in deap_fs.alcs.BinnedObservation."
    )


def flatten(space: gym.Space, observation: Any) -> list[Any]:
    """Return the values of a nested observation as a flat list, one for each position."""
    if isinstance(space, spaces.Dict):
        return [value for key, part in space.items() for value in flatten(part, observation[key])]
    if isinstance(space, spaces.Tuple):
        return [value for pair in zip(space, observation, strict=True) for value in flatten(*pair)]
    return np.ravel(observation).tolist()


class Interface:
    """The observations and actions of an environment, numbered and named."""

    def __init__(self, env: gym.Env) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.ranges = _ranges(env.observation_space)
        n_symbols = sum(values.stop - values.start for values in self.ranges)
        if n_symbols > MAX_SYMBOLS:
            raise ValueError(
                f"ACS2 takes at most {MAX_SYMBOLS:,} symbols over all positions, and "
                f"{env.observation_space} has {n_symbols:,}. Use fewer bins, or split a large "
                "state number into several positions."
            )
        shape = env.observation_space.shape
        self.nested = shape is None or len(shape) > 1
        # The wildcard comes last, because the engine's number for it is -1.
        self.symbols = np.array([*chain(*self.ranges), WILDCARD], dtype=object)
        self.actions = _actions(env.action_space)
        self.action_values = [
            action if isinstance(action, int) else tuple(action.ravel().tolist())
            for action in self.actions
        ]
        self.symbol_names: Sequence[str] | None = env_attribute(env, "symbol_names")
        self.action_names: tuple[str, ...] | None = env_attribute(env, "action_names")

    def spell(self, pattern: Sequence[Any]) -> str:
        """Write a condition or an effect, with spaces if a symbol can take several characters."""
        digits = all(values.start >= 0 and values.stop <= 10 for values in self.ranges)
        return ("" if digits else " ").join(map(str, pattern))

    def key(self) -> list[str]:
        """Return lines that say what the numbers stand for, where the environment names them."""
        named: dict[str, list[tuple[Any, str]]] = {
            "Symbols": list(enumerate(self.symbol_names or ())),
            "Actions": list(zip(self.action_values, self.action_names or ())),
        }
        return [
            f"{title}: {', '.join(f'{value} {name}' for value, name in pairs)}"
            for title, pairs in named.items()
            if pairs
        ]

    def read(self, observation: Any) -> list[Any]:
        """Return the value at each position of an observation that a user has passed."""
        try:
            values = flatten(self.observation_space, observation)
        except (LookupError, TypeError, ValueError):
            values = []
        if len(values) != len(self.ranges) or not all(map(contains, self.ranges, values)):
            raise ValueError(
                f"observation must be one element of {self.observation_space}, got "
                f"{observation!r}. It is the first item that env.reset and env.step return."
            )
        return values

    def check_same(self, env: gym.Env) -> None:
        """Refuse an environment on which the rules learned so far would mean nothing."""
        for name in ("observation_space", "action_space"):
            known, given = getattr(self, name), getattr(env, name)
            if given is not known and given != known:
                raise ValueError(
                    f"This agent learned on the {name} {known}, and env has {given}. "
                    "Use a new agent."
                )


def _actions(space: gym.Space) -> list[Any]:
    """List the actions of a space. Actions with several parts come in lexicographic order."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise ValueError(
            f"ACS2 needs Discrete, MultiDiscrete or MultiBinary actions, got {space}. "
            "Map a few chosen actions with gymnasium.wrappers.TransformAction."
        )
    ranges = _ranges(space)
    counts = [len(values) for values in ranges]
    if math.prod(counts) > MAX_ACTIONS:
        raise ValueError(f"ACS2 takes at most {MAX_ACTIONS:,} actions, and {space} has more.")
    if isinstance(space, spaces.Discrete):
        return list(ranges[0])
    starts = [values.start for values in ranges]
    return [
        np.add(starts, at).astype(space.dtype).reshape(space.shape) for at in np.ndindex(*counts)
    ]
