"""One way from raw columns to numbers: `tabular`, and the steps of any estimator."""

from deap_fs.preparation._caps import Caps
from deap_fs.preparation._column_settings import (
    follow_columns,
    has_column_settings,
    without_column_settings,
)
from deap_fs.preparation._encodings import Bins, respellings, with_blocks
from deap_fs.preparation._estimators import (
    check_estimator,
    cloning,
    final_model,
    fitted_steps,
    is_made_of_trees,
    parts,
    scaler_and_model,
    seeded,
)
from deap_fs.preparation._folds import Preparation, PreparedFold
from deap_fs.preparation._linear import Effect, raw_effects
from deap_fs.preparation._needs import check_lightgbm, refuses_negatives
from deap_fs.preparation._portable import chain, portable_steps
from deap_fs.preparation._reading import Reading
from deap_fs.preparation._steps import as_scaler, cores, is_columnwise, n_columnwise_steps, sources
from deap_fs.preparation._tabular import is_tabular, preparation_in_words, tabular

__all__ = [
    "Bins",
    "Caps",
    "Effect",
    "Preparation",
    "PreparedFold",
    "Reading",
    "as_scaler",
    "chain",
    "check_estimator",
    "check_lightgbm",
    "cloning",
    "cores",
    "final_model",
    "fitted_steps",
    "follow_columns",
    "has_column_settings",
    "is_columnwise",
    "is_made_of_trees",
    "is_tabular",
    "n_columnwise_steps",
    "parts",
    "portable_steps",
    "preparation_in_words",
    "raw_effects",
    "refuses_negatives",
    "respellings",
    "scaler_and_model",
    "seeded",
    "sources",
    "tabular",
    "with_blocks",
    "without_column_settings",
]
