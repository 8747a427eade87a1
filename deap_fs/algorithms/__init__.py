"""DEAP's two loops, with a budget, a callback, batch evaluation and quick archives."""

from deap_fs.algorithms.batch import batch_map, vectorized
from deap_fs.algorithms.loop import RunState
from deap_fs.algorithms.schemes import eaGenerateUpdate, eaMuPlusLambda

__all__ = ["RunState", "batch_map", "eaGenerateUpdate", "eaMuPlusLambda", "vectorized"]
