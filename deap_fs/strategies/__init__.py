"""Estimation-of-distribution strategies for ``eaGenerateUpdate``."""

from deap_fs.strategies.amalgam import AMaLGaM
from deap_fs.strategies.binary import PBIL, UMDA
from deap_fs.strategies.emna import EMNA
from deap_fs.strategies.vector import Vector

__all__ = ["EMNA", "PBIL", "UMDA", "AMaLGaM", "Vector"]
