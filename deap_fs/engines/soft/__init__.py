"""Soft neighbours, in which every row votes with a weight that falls with its distance."""

from deap_fs.engines.soft._kernel import add_squared_distances, try_columns
from deap_fs.engines.soft._loss import SoftNeighbours

__all__ = ["SoftNeighbours", "add_squared_distances", "try_columns"]
