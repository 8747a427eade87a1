"""DEAP's two loops, with a budget, a callback, batch evaluation and quick archives."""

from deap_fs.algorithms._archive import update_archive as update_archive
from deap_fs.algorithms._batch import batch_map, vectorized
from deap_fs.algorithms._checkpoint import Checkpoint as Checkpoint
from deap_fs.algorithms._loop import Callback as Callback
from deap_fs.algorithms._loop import Limits as Limits
from deap_fs.algorithms._loop import RunState
from deap_fs.algorithms._loop import check_callback as check_callback
from deap_fs.algorithms._loop import evolve as evolve
from deap_fs.algorithms._schemes import MuPlusLambda as MuPlusLambda
from deap_fs.algorithms._schemes import eaGenerateUpdate, eaMuPlusLambda

__all__ = ["RunState", "batch_map", "eaGenerateUpdate", "eaMuPlusLambda", "vectorized"]
