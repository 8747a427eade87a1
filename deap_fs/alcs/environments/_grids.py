"""Mazes and woods, read from text maps."""

from typing import Any

import gymnasium as gym
import numpy as np

from deap_fs.alcs.environments._walks import Walk

GRID_CAP = 50  # steps in a trial, as is usual for these mazes
FREE, OBSTACLE, GOAL = SYMBOLS = ".OF"
_COMPASS = {
    "N": (-1, 0),
    "NE": (-1, 1),
    "E": (0, 1),
    "SE": (1, 1),
    "S": (1, 0),
    "SW": (1, -1),
    "W": (0, -1),
    "NW": (-1, -1),
}
MAPS = {
    "Maze4": """
        OOOOOOOO
        O..O..FO
        OO..O..O
        OO.O..OO
        O......O
        OO.O...O
        O....O.O
        OOOOOOOO
    """,
    "Maze5": """
        OOOOOOOOO
        O......FO
        O..O.OO.O
        O.O.....O
        O...OO..O
        O.O.O..OO
        O.O..O..O
        O.....O.O
        OOOOOOOOO
    """,
    "Woods1": """
        .....
        .OOF.
        .OOO.
        .OOO.
        .....
    """,
}


class Grid(Walk):
    """A maze from a text map: ``O`` is an obstacle, ``.`` is free and ``F`` is a goal.

    The observation lists the neighbours N, NE, E, SE, S, SW, W and NW, as 0 (free), 1 (obstacle)
    or 2 (goal). Actions 0 to 7 move in that same order.

    Parameters
    ----------
    text : str
        The map, north at the top. Indentation and blank lines around it are ignored.
    wrap : bool
        Whether opposite edges are joined. Otherwise all beyond the map is an obstacle.
    max_steps : int or None
        The step cap of a trial. With ``gymnasium.make``, set ``max_episode_steps`` instead.
    render_mode : {None, "ansi"}
        Gymnasium's render mode. ``render`` returns text in either.

    Examples
    --------
    >>> env = Grid('''
    ...     .OF
    ...     ...
    ... ''')
    >>> env.optimal_steps
    1.5
    """

    symbol_names = ("free", "obstacle", "goal")
    action_names = tuple(_COMPASS)

    def __init__(
        self,
        text: str,
        *,
        wrap: bool = False,
        max_steps: int | None = GRID_CAP,
        render_mode: str | None = None,
    ) -> None:
        first_line, self._rows = _parse(text)
        tiles = np.array([[SYMBOLS.index(tile) for tile in row] for row in self._rows])
        free = tiles != SYMBOLS.index(OBSTACLE)
        self._places = np.argwhere(free).tolist()
        cells = np.full(tiles.shape, -1)
        cells[free] = own = np.arange(len(self._places))

        self._perceptions = _neighbours(tiles, free, wrap, outside=SYMBOLS.index(OBSTACLE))
        targets = _neighbours(cells, free, wrap, outside=-1)
        moves = np.where(targets < 0, own[:, None], targets).tolist()
        goals = set(cells[tiles == SYMBOLS.index(GOAL)].tolist())
        super().__init__(moves, goals, max_steps, render_mode)
        self.observation_space = gym.spaces.MultiDiscrete([len(SYMBOLS)] * len(_COMPASS))

        if cut_off := set(self._starts) - self._distances().keys():
            row, column = self._places[min(cut_off)]
            raise ValueError(
                f"Map line {first_line + row}: the free cell in column {column + 1} has no way "
                f"to a goal. Open a way, or fill it with {OBSTACLE!r}."
            )

    def _perceive(self, cell: int) -> np.ndarray:
        return self._perceptions[cell].copy()

    def layout(self) -> tuple[list[str], dict[Any, np.ndarray], list[tuple[int, int]]]:
        """Return the map, the observation at each free (row, column), and each action's step."""
        seen = {tuple(self._places[cell]): self._perceive(cell) for cell in self._starts}
        return list(self._rows), seen, list(_COMPASS.values())

    def render(self) -> Any:
        """Return the map, with ``A`` for the agent."""
        rows = [list(row) for row in self._rows]
        row, column = self._places[self._cell]
        rows[row][column] = "A"
        return "\n".join(map("".join, rows))


def _neighbours(values: np.ndarray, where: np.ndarray, wrap: bool, outside: int) -> np.ndarray:
    """Return the eight values around each chosen place."""
    padded = np.pad(values, 1, "wrap") if wrap else np.pad(values, 1, constant_values=outside)
    rows, columns = np.nonzero(where)
    around = [padded[rows + 1 + down, columns + 1 + right] for down, right in _COMPASS.values()]
    return np.stack(around, axis=1)


def _parse(text: str) -> tuple[int, list[str]]:
    """Return the line number of a map's first row, and its rows."""
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"text must be a map, as a string with a line per row, got {text!r}.")
    lines = [line.strip() for line in text.rstrip().splitlines()]
    blank = next(number for number, line in enumerate(lines) if line)
    rows = lines[blank:]
    for number, row in enumerate(rows, start=blank + 1):
        if unknown := [tile for tile in row if tile not in SYMBOLS]:
            raise ValueError(
                f"Map line {number}: {unknown[0]!r} in {row!r} is not one of "
                f"{OBSTACLE!r} (obstacle), {FREE!r} (free) and {GOAL!r} (goal)."
            )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"Map line {number}: {row!r} has {len(row)} cells, and the first row has "
                f"{len(rows[0])}. Give every row the same length."
            )
    for tile, name in ((GOAL, "goal"), (FREE, "free cell")):
        if tile not in text:
            raise ValueError(f"Map lines {blank + 1} to {len(lines)} hold no {name}: add {tile!r}.")
    return blank + 1, rows
