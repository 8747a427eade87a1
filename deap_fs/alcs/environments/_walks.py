"""Environments in which the agent walks from a random cell to a goal."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from deap_fs._checks import check_integer
from deap_fs._randomness import pick
from deap_fs.alcs._transitions import Transitions
from deap_fs.alcs.environments._base import REWARD, TextEnv

CORRIDOR_CAP = 200  # steps in a trial


class Walk(TextEnv):
    """A walk among numbered cells, where ``moves[cell][action]`` is the next cell."""

    def __init__(
        self,
        moves: list[list[int]],
        goals: set[int],
        max_steps: int | None,
        render_mode: str | None,
    ) -> None:
        super().__init__(len(moves[0]), render_mode)
        self.max_steps = None if max_steps is None else check_integer("max_steps", max_steps)
        self._moves, self._goals = moves, goals
        self._starts = [cell for cell in range(len(moves)) if cell not in goals]
        self._cell, self._steps = self._starts[0], 0

    @abstractmethod
    def _perceive(self, cell: int) -> Any:
        """Return the observation in a cell."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        """Start in a random cell that is not a goal."""
        super().reset(seed=seed)
        self._cell = pick(self._starts, self.np_random)
        self._steps = 0
        return self._perceive(self._cell), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        """Move, or stay if the way is blocked."""
        cell = self._cell = self._moves[self._cell][self._check_action(action)]
        self._steps += 1
        if cell in self._goals:
            return self._perceive(cell), REWARD, True, False, {}
        return self._perceive(cell), 0.0, False, self._steps == self.max_steps, {}

    def transitions(self) -> Transitions:
        """List the moves that change the cell. Moves with the same perceptions count once."""
        return self._transitions

    @cached_property
    def _transitions(self) -> Transitions:
        seen = [np.ravel(self._perceive(cell)).tolist() for cell in range(len(self._moves))]
        return Transitions.of(
            (seen[cell], action, seen[target])
            for cell in self._starts
            for action, target in enumerate(self._moves[cell])
            if target != cell
        )

    @cached_property
    def optimal_steps(self) -> float:
        """The mean length of the shortest way to a goal, over all start cells."""
        return sum(self._distances().values()) / len(self._starts)

    def _distances(self) -> dict[int, int]:
        """Return the steps to the nearest goal, for each cell that has a way there."""
        distances, queue = dict.fromkeys(self._goals, 0), list(self._goals)
        for cell in queue:  # every move can be undone, so the search can start at the goals
            for neighbour in self._moves[cell]:
                if neighbour not in distances:
                    distances[neighbour] = distances[cell] + 1
                    queue.append(neighbour)
        return distances


class Corridor(Walk):
    """A row of cells with the goal at its right end. The observation is the cell's number.

    Action 0 goes left and action 1 goes right.

    Parameters
    ----------
    size : int
        The number of cells, the goal included.
    max_steps : int or None
        The step cap of a trial. With ``gymnasium.make``, set ``max_episode_steps`` instead.
    render_mode : {None, "ansi"}
        Gymnasium's render mode. ``render`` returns text in either.

    Examples
    --------
    >>> env = Corridor(size=5)
    >>> env.reset(seed=0)
    (2, {})
    >>> print(env.render())
    ..A.F
    >>> env.optimal_steps
    2.5
    """

    action_names = ("left", "right")

    def __init__(
        self,
        size: int = 20,
        *,
        max_steps: int | None = CORRIDOR_CAP,
        render_mode: str | None = None,
    ) -> None:
        self.size = size = check_integer("size", size, minimum=2)
        moves = [[max(cell - 1, 0), min(cell + 1, size - 1)] for cell in range(size)]
        super().__init__(moves, {size - 1}, max_steps, render_mode)
        self.observation_space = gym.spaces.Discrete(size)

    def _perceive(self, cell: int) -> int:
        return cell

    def render(self) -> Any:
        """Return the corridor as text, with ``A`` for the agent."""
        cells = ["."] * (self.size - 1) + ["F"]
        cells[self._cell] = "A"
        return "".join(cells)
