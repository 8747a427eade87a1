"""Exact nearest neighbours, for many subsets of columns at once and as estimators."""

from deap_fs.engines.neighbours._engine import NeighboursEngine
from deap_fs.engines.neighbours._estimators import KNNClassifier, KNNRegressor

__all__ = ["KNNClassifier", "KNNRegressor", "NeighboursEngine"]
