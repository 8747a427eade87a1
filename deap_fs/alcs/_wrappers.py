"""Reading an environment's attributes through its wrappers, and undoing its random draws."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import SystemRandom
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

from deap_fs.storage import GENERATORS, undone

# Wrappers that pass every action, observation and reward through unchanged.
_TRANSPARENT = (
    *(gym.Wrapper, wrappers.TimeLimit, wrappers.Autoreset, wrappers.OrderEnforcing),
    *(wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics, wrappers.RecordVideo),
    *(wrappers.RenderCollection, wrappers.HumanRendering),
)
_REWARDING = (gym.RewardWrapper, wrappers.NormalizeReward)


def layers(env: Any) -> Iterator[Any]:
    """Yield the wrappers from the outermost on, and then the environment itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def env_attribute(env: Any, name: str, default: Any = None) -> Any:
    """Return an attribute of an environment or of one that it wraps.

    The default is returned where a wrapper may change what the attribute describes.
    """
    for layer in layers(env):
        if hasattr(layer, name) or not isinstance(layer, gym.Wrapper) or not _keeps(layer, name):
            break
    return getattr(layer, name, default)


def _keeps(wrapper: gym.Wrapper, name: str) -> bool:
    """Say whether an attribute of the wrapped environment still holds outside the wrapper."""
    if (
        isinstance(wrapper, gym.ObservationWrapper | gym.ActionWrapper)
        or wrapper.observation_space is not wrapper.env.observation_space
        or wrapper.action_space is not wrapper.env.action_space
    ):
        return False
    if name in ("symbol_names", "action_names"):  # They describe only the spaces.
        return True
    known: Any = _TRANSPARENT if name == "optimal_reward" else (*_TRANSPARENT, *_REWARDING)
    own = type(wrapper)
    return any(own.step is kind.step and own.reset is kind.reset for kind in known)


@contextmanager
def generators_restored(env: Any) -> Iterator[None]:
    """Undo the block's draws from the global streams, and from the generators in attributes.

    Copying the environment would be simpler, but a wrapper that records must see the trials.
    """
    found, holders, seen = [], [env], {id(env)}
    for holder in holders:
        attributes = getattr(holder, "__dict__", {})
        for name, value in attributes.items():
            if isinstance(value, GENERATORS) and not isinstance(value, SystemRandom):
                found.append((attributes, name, value))
            elif id(value) not in seen and not isinstance(value, type | ModuleType):
                seen.add(id(value))
                holders.append(value)
    try:
        with undone([value for *_, value in found]):
            yield
    finally:
        for attributes, name, value in found:  # A reset with a seed may have made new ones.
            attributes[name] = value
