"""Steps that prepare each column alone: ours for any table, and fitting them once per fold."""

from deap_fs.engines.preparation._encodings import Bins, respellings
from deap_fs.engines.preparation._folds import Preparation, PreparedFold
from deap_fs.engines.preparation._reading import Reading
from deap_fs.engines.preparation._steps import as_scaler, is_columnwise, sources
from deap_fs.engines.preparation._tabular import is_tabular, tabular

__all__ = [
    "Bins",
    "Preparation",
    "PreparedFold",
    "Reading",
    "as_scaler",
    "is_columnwise",
    "is_tabular",
    "respellings",
    "sources",
    "tabular",
]
