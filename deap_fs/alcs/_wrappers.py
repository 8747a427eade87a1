"""Reading an environment's attributes through its wrappers, and undoing its random draws."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import SystemRandom
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium import wrappers
from gymnasium.utils.env_checker import data_equivalence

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
    return any(_steps_like(wrapper, kind) for kind in known)


def _steps_like(wrapper: gym.Wrapper, kind: Any) -> bool:
    return type(wrapper).step is kind.step and type(wrapper).reset is kind.reset


def unwrap(env: Any) -> tuple[Any, tuple[Any, ...]]:
    """Take off the wrappers that keep the transitions or apply a function to each observation.

    Return what is left, and the wrappers of the second kind, innermost first.
    """
    transforms: tuple[Any, ...] = ()
    for layer in layers(env):
        kind = wrappers.TransformObservation
        if isinstance(layer, kind) and _steps_like(layer, kind):
            transforms = (layer, *transforms)
        elif not isinstance(layer, gym.Wrapper) or not _keeps(layer, "transitions"):
            break
    return layer, transforms


def transformed(observations: list[Any], transforms: Sequence[Any]) -> list[Any] | None:
    """Pass observations through wrappers. Return None if a wrapper is seen to add noise."""
    for wrapper in transforms:
        with generators_restored(wrapper):
            first, second = ([*map(wrapper.observation, observations)] for _ in range(2))
        if not all(map(data_equivalence, first, second)):
            return None
        observations = first
    return observations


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
