"""Where the states of a grid world lie, and which way its actions go."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from deap_fs.alcs._toy_text import reachable_moves
from deap_fs.alcs.environments import Corridor, Grid

Cell = tuple[int, int]  # a row and a column
UP, RIGHT, DOWN, LEFT = (-1, 0), (0, 1), (1, 0), (0, -1)


class Layout(NamedTuple):
    """A grid world as a picture needs it."""

    tiles: Sequence[str]  # a row of letters for each row of cells; "." is plain and "O" is solid
    states: dict[Cell, Any]  # the observation in each cell where the agent can act
    actions: Sequence[Cell | str]  # each action's direction, or else its name
    walls: Sequence[Cell] = ()  # the cells that have a thin wall on their right


def layout_of(env: Any, passenger: int | None, destination: int | None) -> Layout:
    """Return the layout of an unwrapped environment."""
    if isinstance(env, TaxiEnv):
        return _taxi(env, passenger, destination)
    if passenger is not None or destination is not None:
        raise ValueError("passenger and destination apply only to Taxi. Leave them out.")
    if isinstance(env, Grid):
        return Layout(*env.layout())
    if isinstance(env, Corridor):
        states = {(0, cell): cell for cell in range(env.size - 1)}
        return Layout(["." * len(states) + "F"], states, [LEFT, RIGHT])
    if isinstance(env, FrozenLakeEnv):
        tiles = ["".join(row).replace("F", ".") for row in np.asarray(env.desc, str)]
        return _numbered(env, tiles, [LEFT, DOWN, RIGHT, UP])
    if isinstance(env, CliffWalkingEnv):
        height, width = env.shape
        tiles = ["." * width] * (height - 1) + ["S" + "O" * (width - 2) + "G"]
        return _numbered(env, tiles, [UP, RIGHT, DOWN, LEFT])
    raise ValueError(
        "env must be a Grid, a Corridor, FrozenLake, CliffWalking or Taxi, in wrappers that at "
        f"most record, limit steps, change rewards or are a TransformObservation; got {env}."
    )


def _numbered(env: Any, tiles: list[str], actions: list[Cell]) -> Layout:
    """Return the layout of a world that numbers its cells row by row."""
    states = {divmod(int(state), len(tiles[0])): state for state, _, _ in reachable_moves(env)}
    return Layout(tiles, states, actions)


def _taxi(env: Any, passenger: int | None, destination: int | None) -> Layout:
    if passenger not in range(5) or destination not in range(4) or passenger == destination:
        raise ValueError(
            "Taxi's policy depends on passenger and destination. Give two different stops from 0 "
            f"to 3 (R, G, Y, B), or passenger=4 for one on board; got {passenger}, {destination}."
        )
    # Inside its frame, the map alternates cells with what parts them.
    rows = ["".join(row) for row in env.desc[1:-1, 1:-1].astype(str)]
    tiles = [row[::2].replace(" ", ".") for row in rows]
    cells = [(row, column) for row, line in enumerate(tiles) for column in range(len(line))]
    walls = [(row, column) for row, column in cells if rows[row][2 * column + 1 :][:1] == "|"]
    states = {cell: env.encode(*cell, passenger, destination) for cell in cells}
    return Layout(tiles, states, [DOWN, UP, RIGHT, LEFT, "pick up", "drop off"], walls)
