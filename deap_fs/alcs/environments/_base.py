"""The base class of the environments."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym

from deap_fs._checks import check_choice

REWARD = 1000.0  # the usual payoff in the literature on classifier systems


class TextEnv(gym.Env, ABC):
    """An environment that pays 1000 for success, and renders as text."""

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012
    optimal_reward = REWARD

    def __init__(self, n_actions: int, render_mode: str | None) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.action_space = gym.spaces.Discrete(n_actions)
        self._n_actions = n_actions

    def _check_action(self, action: Any) -> int:
        if not 0 <= action < self._n_actions or action != int(action):
            raise ValueError(f"action must be from 0 to {self._n_actions - 1}, got {action!r}.")
        return int(action)

    @abstractmethod
    def render(self) -> Any:
        """Return the present state as text."""
