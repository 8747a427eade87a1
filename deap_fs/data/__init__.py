"""The caller's data, checked once: the table, the target, folds and size limits."""

from deap_fs.data._column import Column, read_columns
from deap_fs.data._copies import identical_rows
from deap_fs.data._counters import may_name_subjects, may_number_rows
from deap_fs.data._dataset import TASKS, Dataset
from deap_fs.data._default_folds import Fold, default_folds, plain_folds
from deap_fs.data._effects import MAX_DUMMIES, category_effects, cross_fitted_effects, target_matrix
from deap_fs.data._folds import (
    Folds,
    draw_folds,
    is_a_count,
    most_folds,
    note_copies_across,
    sampled_folds,
    trial_fold,
)
from deap_fs.data._frames import (
    arrow_non_numbers,
    as_table,
    check_labels,
    column_labels,
    each_column,
    is_frame,
    is_missing,
    is_plain_numbers,
    mix_rows,
    plain_dtypes,
    stack_rows,
    take_columns,
    take_rows,
    with_text_labels,
    zoned_columns,
)
from deap_fs.data._limits import WORKING_VALUES, check_fits, check_population_size
from deap_fs.data._order import changes_with_target, has_wandering_column
from deap_fs.data._parsed import Parsed, parse
from deap_fs.data._samples import representative_rows
from deap_fs.data._strata import Needs
from deap_fs.data._table import ORDINARY_MAGNITUDE, Table

__all__ = [
    "MAX_DUMMIES",
    "ORDINARY_MAGNITUDE",
    "TASKS",
    "WORKING_VALUES",
    "Column",
    "Dataset",
    "Fold",
    "Folds",
    "Needs",
    "Parsed",
    "Table",
    "arrow_non_numbers",
    "as_table",
    "category_effects",
    "changes_with_target",
    "check_fits",
    "check_labels",
    "check_population_size",
    "column_labels",
    "cross_fitted_effects",
    "default_folds",
    "draw_folds",
    "each_column",
    "has_wandering_column",
    "identical_rows",
    "is_a_count",
    "is_frame",
    "is_missing",
    "is_plain_numbers",
    "may_name_subjects",
    "may_number_rows",
    "mix_rows",
    "most_folds",
    "note_copies_across",
    "parse",
    "plain_dtypes",
    "plain_folds",
    "read_columns",
    "representative_rows",
    "sampled_folds",
    "stack_rows",
    "take_columns",
    "take_rows",
    "target_matrix",
    "trial_fold",
    "with_text_labels",
    "zoned_columns",
]
