"""A picture of an agent's policy on a grid."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from deap_fs._checks import require_extra
from deap_fs.alcs._agent import ACS2
from deap_fs.alcs._layouts import Layout, layout_of
from deap_fs.alcs._wrappers import transformed, unwrap


def plot_policy(
    agent: ACS2,
    env: gym.Env,
    *,
    passenger: int | None = None,
    destination: int | None = None,
    ax: Any = None,
) -> Any:
    """Draw the action that an agent takes in each cell of a grid world.

    The colour is ``q * r`` of the best rule. A question mark stands where the agent has no rule
    that predicts a change. Obstacles and cliffs are dark, and letters are those of the map.

    Parameters
    ----------
    agent : ACS2
        An agent that has explored this kind of environment. It is left unchanged.
    env : gymnasium.Env
        A :class:`Grid` such as Maze4, a :class:`Corridor`, FrozenLake, CliffWalking or Taxi.
    passenger, destination : int, optional
        The trip to draw, which Taxi requires. The stops R, G, Y and B are 0 to 3, and
        ``passenger=4`` is on board.
    ax : Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> import gymnasium as gym
    >>> agent, env = ACS2(seed=0), gym.make("deap_fs/Maze4-v0")
    >>> logbook = agent.explore(env, 100)
    >>> plot_policy(agent, env).get_title()
    'Policy'
    """
    if not isinstance(agent, ACS2):
        raise ValueError(f"agent must be an ACS2, got {type(agent).__name__}.")
    inner, transforms = unwrap(env)
    layout = layout_of(inner, passenger, destination)
    observations = transformed(list(layout.states.values()), transforms)
    if observations is None:
        raise ValueError("env transforms a state in more than one way. Pass it without the noise.")
    agent._learned_interface().check_same(env)
    choices = dict(zip(layout.states, map(agent._best, observations)))

    values = np.full((len(layout.tiles), len(layout.tiles[0])), np.nan)
    for cell, (_, value) in choices.items():
        values[cell] = value
    if ax is None:
        height, width = np.multiply(values.shape, min(0.7, 10 / max(values.shape)))
        pyplot = require_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(width + 1.5, max(height + 0.6, 2)), layout="constrained")[1]
    _draw_map(ax, layout, values)
    for (row, column), (action, value) in choices.items():
        move = "?" if math.isnan(value) else layout.actions[action]
        if isinstance(move, str):
            ax.text(column, row, move, ha="center", va="center", fontsize="small")
        else:
            down, right = np.multiply(move, 0.55 / math.hypot(*move))
            style = {"width": 0.04, "head_width": 0.2, "head_length": 0.2, "color": "black"}
            start = column - right / 2, row - down / 2
            ax.arrow(*start, right, down, length_includes_head=True, linewidth=0, **style)
    return ax


def _draw_map(ax: Any, layout: Layout, values: np.ndarray) -> None:
    tiles = np.array([list(row) for row in layout.tiles])
    ax.imshow(np.where(tiles == "O", 0.75, np.nan), cmap="Greys", vmin=0, vmax=1)
    ax.figure.colorbar(ax.imshow(values, cmap="summer"), ax=ax, label="q · r of the best rule")
    for row, column in np.argwhere((tiles != ".") & (tiles != "O")).tolist():
        shift = 0.33 * ((row, column) in layout.states)  # The action takes the middle.
        letter = tiles[row, column]
        ax.text(column - shift, row - shift, letter, ha="center", va="center", weight="bold")
    for row, column in layout.walls:
        ax.plot([column + 0.5] * 2, [row - 0.5, row + 0.5], color="black", linewidth=3)
    ax.set(title="Policy", xticks=[], yticks=[])
