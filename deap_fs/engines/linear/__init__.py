"""Linear models, solved from one Gram matrix per fold or by Newton's method."""

from deap_fs.engines.linear._engine import LinearEngine
from deap_fs.engines.linear._newton_engine import NewtonEngine

__all__ = ["LinearEngine", "NewtonEngine"]
