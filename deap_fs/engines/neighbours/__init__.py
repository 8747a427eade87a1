"""Exact nearest neighbours for many subsets of columns at once."""

from deap_fs.engines.neighbours._engine import NeighboursPath

__all__ = ["NeighboursPath"]
