"""Estimation-of-distribution strategies for ``eaGenerateUpdate``."""

from deap_fs.strategies._amalgam import AMaLGaM
from deap_fs.strategies._base import Strategy as Strategy
from deap_fs.strategies._binary import PBIL, UMDA
from deap_fs.strategies._emna import EMNA
from deap_fs.strategies._gaussian import GaussianStrategy as GaussianStrategy
from deap_fs.strategies._population import as_individuals as as_individuals
from deap_fs.strategies._vector import Vector

__all__ = ["EMNA", "PBIL", "UMDA", "AMaLGaM", "Vector"]
