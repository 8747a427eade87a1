"""Least squares and ridge models, solved from one Gram matrix per fold."""

from deap_fs.engines.linear._engine import LinearEngine

__all__ = ["LinearEngine"]
