"""Gymnasium environments on which classifier systems are usually measured."""

import gymnasium as gym

from deap_fs.alcs.environments._binning import BinnedObservation
from deap_fs.alcs.environments._grids import GRID_CAP, MAPS, Grid
from deap_fs.alcs.environments._multiplexers import BooleanMultiplexer, RealMultiplexer
from deap_fs.alcs.environments._walks import CORRIDOR_CAP, Corridor

__all__ = ["BinnedObservation", "BooleanMultiplexer", "Corridor", "Grid", "RealMultiplexer"]


def _register(name: str, kind: str, cap: int | None = None, **arguments: object) -> None:
    # Under gymnasium.make the cap is left to its TimeLimit, so that max_episode_steps can raise it.
    kwargs = {**arguments, "max_steps": None} if cap else arguments
    gym.register(f"deap_fs/{name}-v0", f"{__name__}:{kind}", max_episode_steps=cap, kwargs=kwargs)


_register("Corridor", "Corridor", CORRIDOR_CAP)
_register("Grid", "Grid", GRID_CAP)
_register("Maze4", "Grid", GRID_CAP, text=MAPS["Maze4"])
_register("Maze5", "Grid", GRID_CAP, text=MAPS["Maze5"])
_register("Woods1", "Grid", GRID_CAP, text=MAPS["Woods1"], wrap=True)
_register("BooleanMultiplexer", "BooleanMultiplexer")
_register("RealMultiplexer", "RealMultiplexer")
