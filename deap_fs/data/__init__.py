"""The caller's data, checked once: the table, the target, folds and size limits."""

from deap_fs.data._folds import Fold, draw_folds, k_fold
from deap_fs.data._limits import WORKING_VALUES, check_fits, check_fold_count, check_population_size
from deap_fs.data._table import Table, as_table, per_row, take

__all__ = [
    "WORKING_VALUES",
    "Fold",
    "Table",
    "as_table",
    "check_fits",
    "check_fold_count",
    "check_population_size",
    "draw_folds",
    "k_fold",
    "per_row",
    "take",
]
