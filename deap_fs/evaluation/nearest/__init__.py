"""Exact nearest neighbours for many subsets of columns at once."""

from deap_fs.evaluation.nearest.search import NearestNeighbours

__all__ = ["NearestNeighbours"]
