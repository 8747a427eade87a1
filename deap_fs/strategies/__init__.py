"""Estimation-of-distribution strategies for ``eaGenerateUpdate``."""

from deap_fs.strategies._amalgam import AMaLGaM
from deap_fs.strategies._binary import PBIL, UMDA
from deap_fs.strategies._emna import EMNA
from deap_fs.strategies._vector import Vector

# isort: split
# For the other folders of this package. Only the names in __all__ are public.
from deap_fs.strategies._base import Strategy, as_generator
from deap_fs.strategies._gaussian import (
    GaussianStrategy,
    check_centroid,
    check_sigma,
    restart_point,
)
from deap_fs.strategies._incremental import IncrementalAMaLGaM
from deap_fs.strategies._population import as_individuals

__all__ = ["EMNA", "PBIL", "UMDA", "AMaLGaM", "Vector"]
