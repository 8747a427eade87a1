"""DEAP's two loops, with a budget, a callback, checkpoints and batch evaluation."""

from deap_fs.algorithms._archive import update_archive as update_archive
from deap_fs.algorithms._batch import batch_map, vectorized
from deap_fs.algorithms._batch import evaluate as evaluate
from deap_fs.algorithms._checkpoint import Checkpoint as Checkpoint
from deap_fs.algorithms._loop import evolve as evolve
from deap_fs.algorithms._run import Callback as Callback
from deap_fs.algorithms._run import RunState
from deap_fs.algorithms._run import StopRules as StopRules
from deap_fs.algorithms._run import check_callback as check_callback
from deap_fs.algorithms._schemes import MuPlusLambda as MuPlusLambda
from deap_fs.algorithms._schemes import eaGenerateUpdate, eaMuPlusLambda
from deap_fs.algorithms._schemes import statistics_settings as statistics_settings

__all__ = ["RunState", "batch_map", "eaGenerateUpdate", "eaMuPlusLambda", "vectorized"]
